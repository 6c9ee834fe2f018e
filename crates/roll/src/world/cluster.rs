//! What a roll needs from Kubernetes. Every read is current, and every list is complete.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;

use crate::model::*;

/// A source of bearer tokens for the cluster.
#[async_trait]
pub trait Tokens: Send + Sync {
    /// A token with time left on it.
    async fn token(&self) -> Result<String>;
    /// Called after a 401, so that the next token is signed anew.
    fn discard(&self);
}

#[async_trait(?Send)]
pub trait Cluster {
    /// Such as `v1.33.4-eks-1a2b3c`.
    async fn server_version(&self) -> Result<String>;
    /// Counts without listing.
    async fn size(&self) -> Result<ClusterSize>;
    async fn allows(&self, permission: &Permission) -> Result<bool>;

    async fn nodes(&self) -> Result<Vec<Node>>;
    async fn node(&self, name: &NodeName) -> Result<Option<Node>>;
    async fn patch_node(&self, name: &NodeName, patch: &NodePatch) -> Result<Patched>;
    /// The drivers in each CSINode.
    async fn csi_drivers(&self) -> Result<BTreeMap<NodeName, BTreeSet<String>>>;
    async fn record_event(&self, event: &NodeEvent) -> Result<()>;

    async fn pods(&self, query: PodQuery<'_>) -> Result<Vec<Pod>>;
    /// The latest warning Event about this object, in words. `None` also if we may not list Events.
    async fn latest_warning(&self, namespace: &str, object: &Uid) -> Result<Option<String>>;

    async fn budgets(&self) -> Result<Vec<Budget>>;
    /// Through the Eviction API, on the condition of the UID.
    async fn evict(&self, pod: &PodId) -> Result<Eviction>;
    /// Past any budget, with the pod's own grace period, on the condition of the UID.
    async fn delete_pod(&self, pod: &PodId) -> Result<()>;

    /// Every Deployment, ReplicaSet, StatefulSet and, where they exist, Argo Rollout.
    async fn workloads(&self) -> Result<Vec<Workload>>;
    /// `None` if we may not list them.
    async fn daemon_sets(&self) -> Result<Option<Vec<DaemonSet>>>;

    /// An owner of any kind.
    async fn workload(&self, id: &WorkloadId) -> Result<WorkloadLookup>;
    /// The targets of HorizontalPodAutoscalers.
    async fn autoscaled(&self) -> Result<Vec<WorkloadId>>;
    /// From the `scale` subresource. `None` if the workload is gone.
    async fn replicas(&self, id: &WorkloadId) -> Result<Option<u32>>;
    /// A merge patch of `scale`, with no resourceVersion.
    async fn set_replicas(&self, id: &WorkloadId, replicas: u32) -> Result<()>;

    /// PersistentVolumes that are bound to a claim, or retained after one.
    async fn volumes(&self) -> Result<Vec<Volume>>;
    async fn attachments(&self) -> Result<Vec<Attachment>>;

    async fn read_record(&self, name: &str) -> Result<Option<Record>>;
    /// Creates the record (and its namespace, if need be) or replaces the given version of it, and
    /// returns the new version. `Error::Conflict` if it exists, has changed or was deleted.
    async fn write_record(&self, name: &str, text: &str, replaces: Option<&str>) -> Result<String>;
}
