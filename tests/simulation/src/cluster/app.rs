//! One workload: its objects, its pod template and the state of its pods.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use roll::model::{
    HostPort, Labels, MIRROR, NodeName, Owner, Pod, PodTerm, Selector, SpreadConstraint,
    Toleration, Uid, Workload,
};

use super::nodes::{GPU, HOSTNAME};
use super::{Kind, Pin, PodKey, WorkloadSpec};

pub(super) const APP_LABEL: &str = "app";

pub(crate) struct App {
    pub spec: WorkloadSpec,
    pub template: Pod,
    pub selector: Selector,
    pub replicas: u32,
    /// What `replicas` would be if no roll had touched it.
    pub owner_wants: u32,
    pub pods: BTreeSet<PodKey>,
    /// Ready, and not being deleted.
    pub serving: BTreeSet<PodKey>,
    pub fewest_serving: usize,
    pub created: u32,
    pub completions: u32,
    /// By slot, like `last_nodes`.
    pub volume_zones: BTreeMap<u32, String>,
    pub last_nodes: BTreeMap<u32, NodeName>,
    /// When its owner last changed its size.
    pub scaled_at: Timestamp,
    /// When it last lost a pod or changed its size, other than by a call of a roll.
    pub disturbed_at: Timestamp,
    pub(super) controller_is_due: bool,
    /// Its controller makes no pods.
    pub is_hung: bool,
    /// When one of its pods last stopped serving, for any reason.
    pub last_loss: Timestamp,
    /// How many served at the start, and how many had no node.
    pub serving_at_start: usize,
    pub unplaced_at_start: usize,
    /// By slot: the node whose disk holds the volume.
    pub disks: BTreeMap<u32, NodeName>,
    pub(super) leader: Option<PodKey>,
    pub(super) revision: u32,
    pub(super) is_updating: bool,
    /// The healthy pods, as a budget whose status lags has them.
    pub(super) reported_healthy: u32,
    pub(super) is_budget_lifted: bool,
    pub(super) finished_job: Option<PodKey>,
}

impl App {
    pub(super) fn new(spec: WorkloadSpec) -> Self {
        let (namespace, name) = spec.namespace_and_name();
        let labels = Labels::from([(APP_LABEL.to_owned(), name.to_owned())]);
        let selector = Selector::from_labels(&labels);
        let mut template = Pod {
            labels: labels.into(),
            annotations: spec.annotations.clone().into(),
            controller: owners(&spec).pop().map(Into::into),
            priority: spec.priority,
            grace_seconds: spec.grace.as_secs() as u32,
            has_empty_dir: spec.empty_dir,
            runs_once: spec.runs_for.is_some(),
            named_its_node: spec.pin == Some(Pin::NodeName),
            ..Pod::default()
        };
        let needs = &mut *template.needs;
        needs.requests.insert("cpu".to_owned(), spec.cpu);
        needs.requests.extend((spec.gpus > 0).then(|| (GPU.to_owned(), spec.gpus)));
        needs.node_selector = spec.node_selector.clone().into();
        if spec.tolerates_cordon || spec.stays_on_its_node() {
            needs.tolerations.push(Toleration { any_value: true, ..Toleration::default() });
        }
        let own_pods = |key: &str| PodTerm {
            selector: selector.clone(),
            namespaces: vec![namespace.to_owned()],
            topology_key: key.to_owned(),
            ..PodTerm::default()
        };
        needs.anti_affinity.extend(spec.anti_affinity.then(|| own_pods(HOSTNAME)));
        needs.spreads.extend(spec.spread.map(|(key, max_skew)| SpreadConstraint {
            term: own_pods(key),
            max_skew,
            ..SpreadConstraint::default()
        }));
        needs
            .host_ports
            .extend(spec.host_port.map(|port| HostPort { port, ..HostPort::default() }));
        if spec.kind == Kind::Mirror {
            template.annotations.insert(MIRROR.to_owned(), "5d9f".to_owned());
        }
        Self {
            template,
            selector,
            replicas: spec.replicas,
            owner_wants: spec.replicas,
            pods: BTreeSet::new(),
            serving: BTreeSet::new(),
            fewest_serving: 0,
            created: 0,
            completions: 0,
            volume_zones: BTreeMap::new(),
            last_nodes: BTreeMap::new(),
            scaled_at: Timestamp::MIN,
            disturbed_at: Timestamp::MIN,
            controller_is_due: false,
            is_hung: false,
            last_loss: Timestamp::MIN,
            serving_at_start: 0,
            unplaced_at_start: 0,
            disks: BTreeMap::new(),
            leader: None,
            revision: 0,
            is_updating: false,
            reported_healthy: 0,
            is_budget_lifted: false,
            finished_job: None,
            spec,
        }
    }

    pub fn claim(&self, slot: u32) -> String {
        format!("data-{}-{slot}", self.spec.namespace_and_name().1)
    }

    pub fn volume(&self, slot: u32) -> String {
        format!("pv-{}-{}", self.spec.namespace_and_name().0, self.claim(slot))
    }

    /// Its objects, from the top-level owner down to the one that owns the pods.
    pub fn objects(&self) -> Vec<Workload> {
        let namespace = self.spec.namespace_and_name().0;
        let has_replicas = !matches!(self.spec.kind, Kind::Job | Kind::DaemonSet | Kind::Mirror);
        let mut above = self.spec.owner.as_ref().map(|name| Owner {
            api_version: "example.com/v1".to_owned(),
            kind: "Stack".to_owned(),
            name: name.clone(),
            uid: Uid::new(format!("Stack-{name}")),
        });
        let object = |owner: Owner| Workload {
            id: owner.in_namespace(namespace),
            replicas: has_replicas.then_some(self.replicas),
            selector: Some(self.selector.clone()),
            recreates: self.spec.recreates && owner.kind != "ReplicaSet",
            min_ready_seconds: self.spec.min_ready.as_secs() as u32,
            is_ordered: self.spec.ordered,
            first_ordinal: 0,
            is_updating: self.is_updating,
            controller: above.replace(owner),
        };
        owners(&self.spec).into_iter().map(object).collect()
    }
}

fn owners(spec: &WorkloadSpec) -> Vec<Owner> {
    let name = spec.namespace_and_name().1;
    let owner = |api_version: &str, kind: &str, name: &str| Owner {
        api_version: api_version.to_owned(),
        kind: kind.to_owned(),
        name: name.to_owned(),
        uid: Uid::new(format!("{kind}-{}", spec.name)),
    };
    let replica_set = || owner("apps/v1", "ReplicaSet", &format!("{name}-5d9f"));
    match spec.kind {
        Kind::Deployment => vec![owner("apps/v1", "Deployment", name), replica_set()],
        Kind::Rollout => vec![owner("argoproj.io/v1alpha1", "Rollout", name), replica_set()],
        Kind::Custom => vec![owner("example.com/v1", "Widget", name)],
        Kind::StatefulSet => vec![owner("apps/v1", "StatefulSet", name)],
        Kind::DaemonSet => vec![owner("apps/v1", "DaemonSet", name)],
        Kind::Job => vec![owner("batch/v1", "Job", name)],
        Kind::Mirror => vec![owner("v1", "Node", name)],
        Kind::Bare => Vec::new(),
    }
}
