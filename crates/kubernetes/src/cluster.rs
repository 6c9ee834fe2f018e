//! The [`Cluster`] trait: plain calls are here, and the others have a module each.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use futures::try_join;
use http::Method;
use jiff::Timestamp;
use roll::model::{
    Attachment, Budget, DaemonSet, Node, NodeName, Pod, PodId, PodPool, Uid, Volume, Workload,
    WorkloadId, WorkloadLookup,
};
use roll::{
    Cluster, ClusterSize, Error, Eviction, NodeEvent, NodePatch, Patched, Permission, PodQuery,
    Record, Result,
};
use serde_json::{Value, json};

use crate::api::Call;
use crate::objects::{
    AttachmentObject, AutoscalerObject, BudgetObject, CsiNodeObject, DaemonSetObject, EventObject,
    NodeObject, VolumeObject, merge_patch,
};
use crate::{Kubernetes, eviction, path, records, rights, workloads};

const NODES: &str = "/api/v1/nodes";
const PODS: &str = "/api/v1/pods";

#[async_trait(?Send)]
impl Cluster for Kubernetes {
    async fn server_version(&self) -> Result<String> {
        let version: Value = self.send(Call::get("/version", "/version")).await?.parse()?;
        Ok(version["gitVersion"].as_str().unwrap_or_default().to_owned())
    }

    async fn size(&self) -> Result<ClusterSize> {
        let (nodes, pods) = try_join!(self.count("nodes", NODES), self.count("pods", PODS))?;
        Ok(ClusterSize { nodes, pods })
    }

    async fn allows(&self, permission: &Permission) -> Result<bool> {
        rights::allows(self, permission).await
    }

    async fn nodes(&self) -> Result<Vec<Node>> {
        self.list("nodes", NODES, |it: NodeObject| Some(it.into_model())).await
    }

    async fn node(&self, name: &NodeName) -> Result<Option<Node>> {
        let reply = self.send(Call::get("nodes", &path::node(name)?)).await?;
        Ok(reply.parse_if_found()?.map(NodeObject::into_model))
    }

    async fn patch_node(&self, name: &NodeName, patch: &NodePatch) -> Result<Patched> {
        let call = Call::write(Method::PATCH, "nodes", &path::node(name)?, merge_patch(patch));
        let reply = self.send(call).await?;
        if reply.failed_with(409) {
            return Ok(Patched::Conflict);
        }
        let node = reply.parse_if_found::<NodeObject>()?;
        Ok(node.map_or(Patched::Gone, |it| Patched::Applied(Box::new(it.into_model()))))
    }

    async fn csi_drivers(&self) -> Result<BTreeMap<NodeName, BTreeSet<String>>> {
        let path = "/apis/storage.k8s.io/v1/csinodes";
        let nodes = self.list("csinodes", path, |it: CsiNodeObject| Some(it.into_model())).await?;
        Ok(nodes.into_iter().collect())
    }

    async fn record_event(&self, event: &NodeEvent) -> Result<()> {
        let now = Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
        let severity = if event.warning { "Warning" } else { "Normal" };
        let body = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": { "generateName": "noderoll-" },
            // The name stands for the UID, as in the kubelet's events: kubectl looks for that.
            "involvedObject": { "kind": "Node", "name": event.node, "uid": event.node },
            "type": severity,
            "reason": event.reason,
            "message": event.message,
            "source": { "component": "noderoll" },
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let path = "/api/v1/namespaces/default/events";
        self.send(Call::write(Method::POST, "events in default", path, body)).await?.check()
    }

    async fn pods(&self, query: PodQuery<'_>) -> Result<Vec<Pod>> {
        let (path, selector) = match query {
            PodQuery::All => (PODS.to_owned(), None),
            PodQuery::OnNode(node) => (path::pods_on(node), None),
            PodQuery::Matching { namespace, selector } => {
                (path::pods_narrowed_by(namespace, selector)?, Some(selector))
            }
        };
        let wanted = |pod: &Pod| selector.is_none_or(|it| it.matches(&pod.labels));
        let pool = RefCell::new(PodPool::default());
        let share = |pod| pool.borrow_mut().share(pod);
        self.list_pods(&path, |it| Some(it.into_model()).filter(wanted).map(share)).await
    }

    async fn latest_warning(&self, namespace: &str, object: &Uid) -> Result<Option<String>> {
        let path = path::warnings_about(namespace, object)?;
        let events = self.list("events", &path, |it: EventObject| Some(it.into_model())).await;
        Ok(unless_denied(events)?.into_iter().flatten().max().map(|(_, words)| words))
    }

    async fn budgets(&self) -> Result<Vec<Budget>> {
        let path = "/apis/policy/v1/poddisruptionbudgets";
        self.list("poddisruptionbudgets", path, |it: BudgetObject| Some(it.into_model())).await
    }

    async fn evict(&self, pod: &PodId) -> Result<Eviction> {
        eviction::evict(self, pod).await
    }

    async fn delete_pod(&self, pod: &PodId) -> Result<()> {
        eviction::delete(self, pod).await
    }

    async fn workloads(&self) -> Result<Vec<Workload>> {
        workloads::list(self).await
    }

    async fn workload(&self, id: &WorkloadId) -> Result<WorkloadLookup> {
        workloads::find(self, id).await
    }

    async fn daemon_sets(&self) -> Result<Option<Vec<DaemonSet>>> {
        let path = "/apis/apps/v1/daemonsets";
        unless_denied(self.list("daemonsets", path, DaemonSetObject::into_model).await)
    }

    async fn autoscaled(&self) -> Result<Vec<WorkloadId>> {
        let path = "/apis/autoscaling/v1/horizontalpodautoscalers";
        self.list("horizontalpodautoscalers", path, |it: AutoscalerObject| Some(it.into_target()))
            .await
    }

    async fn replicas(&self, id: &WorkloadId) -> Result<Option<u32>> {
        workloads::replicas(self, id).await
    }

    async fn set_replicas(&self, id: &WorkloadId, replicas: u32) -> Result<()> {
        workloads::set_replicas(self, id, replicas).await
    }

    async fn volumes(&self) -> Result<Vec<Volume>> {
        self.list("persistentvolumes", "/api/v1/persistentvolumes", VolumeObject::into_model).await
    }

    async fn attachments(&self) -> Result<Vec<Attachment>> {
        let path = "/apis/storage.k8s.io/v1/volumeattachments";
        self.list("volumeattachments", path, AttachmentObject::into_model).await
    }

    async fn read_record(&self, name: &str) -> Result<Option<Record>> {
        records::read(self, name).await
    }

    async fn write_record(&self, name: &str, text: &str, replaces: Option<&str>) -> Result<String> {
        records::write(self, name, text, replaces).await
    }
}

/// For the rights that an older release's RBAC lacks.
fn unless_denied<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Denied { .. }) => Ok(None),
        other => other.map(Some),
    }
}
