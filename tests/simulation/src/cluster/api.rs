//! The API server's answers, as the adapter would hand them on.

use std::collections::{BTreeMap, BTreeSet};

use roll::model::{
    Attachment, DaemonSet, Labels, NodeName, NodeTerm, Operator, Pod, Selector, Uid, Volume,
    Workload, WorkloadId, WorkloadLookup,
};
use roll::{Error, NodePatch, Patched, Result};

use super::app::APP_LABEL;
use super::nodes::{HOSTNAME, ZONE};
use super::{App, AppKey, Kind, MemoryCluster};

const CSI_DRIVER: &str = "ebs.csi.aws.com";
const LARGEST_CONFIG_MAP: usize = 1 << 20;

/// A `roll::PodQuery` that owns its parts, so that it can travel.
pub(super) enum PodFilter {
    All,
    OnNode(NodeName),
    Matching(String, Selector),
}

fn merge(map: &mut Labels, patch: &BTreeMap<String, Option<String>>) {
    for (key, value) in patch {
        match value {
            Some(value) => map.insert(key.clone(), value.clone()),
            None => map.remove(key),
        };
    }
}

impl MemoryCluster {
    pub(super) fn allows(&self, verb: &str, resource: &str) -> bool {
        !self.withheld.iter().any(|withheld| withheld.0 == verb && withheld.1 == resource)
    }

    pub(super) fn permit(&self, verb: &str, resource: &str) -> Result<()> {
        if self.allows(verb, resource) {
            return Ok(());
        }
        let cause = format!("{resource} is forbidden");
        Err(Error::Denied { action: format!("{verb} {resource}"), cause })
    }

    pub(super) fn patch_node(&mut self, name: &NodeName, patch: &NodePatch) -> Result<Patched> {
        self.permit("patch", "nodes")?;
        let Some(state) = self.nodes.get(name) else { return Ok(Patched::Gone) };
        let version = &patch.resource_version;
        if !version.is_empty() && *version != state.node.resource_version {
            return Ok(Patched::Conflict);
        }
        self.change_node(name, false, |node| {
            merge(&mut node.labels, &patch.labels);
            merge(&mut node.annotations, &patch.annotations);
            if let Some(taints) = &patch.taints {
                node.taints.clone_from(taints);
            }
            node.unschedulable = patch.unschedulable.unwrap_or(node.unschedulable);
        });
        Ok(Patched::Applied(Box::new(self.nodes[name].node.clone())))
    }

    pub(super) fn csi_drivers(&self) -> Result<BTreeMap<NodeName, BTreeSet<String>>> {
        self.permit("list", "csinodes")?;
        let drivers = |present: bool| BTreeSet::from_iter(present.then(|| CSI_DRIVER.to_owned()));
        Ok(self.nodes.iter().map(|(name, it)| (name.clone(), drivers(it.has_csi_driver))).collect())
    }

    pub(super) fn list_pods(&mut self, filter: &PodFilter) -> Result<Vec<Pod>> {
        self.permit("list", "pods")?;
        let mut pods: Vec<Pod> = match filter {
            PodFilter::All => self.pods.values().map(|state| state.pod.clone()).collect(),
            PodFilter::OnNode(node) => self.pods_on(node.as_str()).into_iter().cloned().collect(),
            PodFilter::Matching(namespace, selector) => self
                .apps_matching(namespace, selector)
                .into_iter()
                .flat_map(|app| &app.pods)
                .map(|key| self.pods[key].pod.clone())
                .collect(),
        };
        pods.sort_by(|left, right| left.id.cmp(&right.id));
        self.pods_read += pods.len() as u64;
        Ok(pods)
    }

    fn apps_matching(&self, namespace: &str, selector: &Selector) -> Vec<&App> {
        let by_name =
            selector.0.iter().find(|it| it.key == APP_LABEL && it.operator == Operator::In);
        let mut apps: Vec<&App> = match by_name {
            Some(requirement) => requirement
                .values
                .iter()
                .filter_map(|name| self.find_app(&format!("{namespace}/{name}")))
                .map(|app| &self.apps[app])
                .collect(),
            None => self.apps.iter().collect(),
        };
        apps.retain(|app| {
            app.spec.namespace_and_name().0 == namespace && selector.matches(&app.template.labels)
        });
        apps
    }

    pub(super) fn list_workloads(&self) -> Result<Vec<Workload>> {
        for resource in ["deployments", "replicasets", "statefulsets"] {
            self.permit("list", resource)?;
        }
        let is_listed = |app: &&App| {
            matches!(app.spec.kind, Kind::Deployment | Kind::Rollout | Kind::StatefulSet)
        };
        Ok(self.apps.iter().filter(is_listed).flat_map(App::objects).collect())
    }

    pub(super) fn list_daemon_sets(&self) -> Option<Vec<DaemonSet>> {
        let apps = self.apps.iter().filter(|app| app.spec.kind == Kind::DaemonSet);
        let object = |app: &App| DaemonSet {
            name: app.spec.name.clone(),
            needs: (*app.template.needs).clone(),
        };
        self.allows("list", "daemonsets").then(|| apps.map(object).collect())
    }

    pub(super) fn latest_warning(&self, object: &Uid) -> Option<String> {
        let state = self.pods.values().find(|state| state.pod.id.uid == *object)?;
        state.warning.filter(|_| self.allows("list", "events")).map(str::to_owned)
    }

    pub(super) fn get_workload(&self, id: &WorkloadId) -> WorkloadLookup {
        let found = self.find_object(id);
        let is_readable = match &found {
            Some((app, _)) => self.apps[*app].spec.readable,
            None => id.api_version == "apps/v1",
        };
        if !is_readable || !self.allows("get", &resource_of(id)) {
            return WorkloadLookup::Unreadable;
        }
        found.map_or(WorkloadLookup::Gone, |(_, object)| WorkloadLookup::Found(Box::new(object)))
    }

    pub(super) fn get_scale(&self, id: &WorkloadId) -> Result<Option<u32>> {
        self.permit("get", &format!("{}/scale", resource_of(id)))?;
        Ok(self.find_object(id).and_then(|(_, object)| object.replicas))
    }

    pub(super) fn patch_scale(&mut self, id: &WorkloadId, replicas: u32) -> Result<()> {
        let resource = format!("{}/scale", resource_of(id));
        self.permit("patch", &resource)?;
        let Some((app, _)) = self.find_object(id) else { return Ok(()) };
        if self.apps[app].replicas != replicas {
            self.resize(app, replicas);
        }
        Ok(())
    }

    fn find_object(&self, id: &WorkloadId) -> Option<(AppKey, Workload)> {
        let name = match id.kind.as_str() {
            "ReplicaSet" => id.name.rsplit_once('-')?.0,
            _ => id.name.as_str(),
        };
        let app = self.find_app(&format!("{}/{name}", id.namespace))?;
        Some((app, self.apps[app].objects().into_iter().find(|object| object.id == *id)?))
    }

    pub(super) fn list_autoscaled(&self) -> Result<Vec<WorkloadId>> {
        self.permit("list", "horizontalpodautoscalers")?;
        let targets = self.apps.iter().filter(|app| app.spec.autoscaled);
        Ok(targets.filter_map(|app| Some(app.objects().into_iter().next()?.id)).collect())
    }

    pub(super) fn list_volumes(&self) -> Result<Vec<Volume>> {
        self.permit("list", "persistentvolumes")?;
        let mut volumes = Vec::new();
        for app in &self.apps {
            let zonal = app.volume_zones.iter().map(|(slot, zone)| (slot, ZONE, zone.clone()));
            let local = app.disks.iter().map(|(slot, node)| (slot, HOSTNAME, node.to_string()));
            for (slot, key, value) in zonal.chain(local) {
                let labels = Selector::from_labels(&Labels::from([(key.to_owned(), value)]));
                volumes.push(Volume {
                    name: app.volume(*slot),
                    claim_namespace: app.spec.namespace_and_name().0.to_owned(),
                    claim_name: app.claim(*slot),
                    csi_driver: (key == ZONE).then(|| CSI_DRIVER.to_owned()),
                    is_host_disk: key == HOSTNAME,
                    node_terms: vec![NodeTerm { labels, fields: Selector::default() }],
                });
            }
        }
        Ok(volumes)
    }

    pub(super) fn list_attachments(&self) -> Result<Vec<Attachment>> {
        self.permit("list", "volumeattachments")?;
        let attachment = |(volume, node): (&String, &NodeName)| Attachment {
            node: node.clone(),
            volume: volume.clone(),
        };
        Ok(self.attachments.iter().map(attachment).collect())
    }

    pub(super) fn write_record(
        &mut self,
        name: &str,
        text: &str,
        replaces: Option<&str>,
    ) -> Result<String> {
        let verb = if replaces.is_some() { "update" } else { "create" };
        self.permit(verb, "configmaps")?;
        if self.records.get(name).map(|record| record.version.as_str()) != replaces {
            return Err(Error::Conflict(format!("ConfigMap noderoll/{name}")));
        }
        if text.len() > LARGEST_CONFIG_MAP {
            let cause = format!("Too long: may not be more than {LARGEST_CONFIG_MAP} bytes");
            return Err(Error::Refused { call: format!("{verb} configmaps"), cause });
        }
        // An update that changes nothing keeps the resourceVersion, and so claims nothing.
        if self.record(name) != Some(text) {
            self.set_record(name, text);
        }
        Ok(self.records[name].version.clone())
    }
}

fn resource_of(id: &WorkloadId) -> String {
    format!("{}s", id.kind.to_lowercase())
}
