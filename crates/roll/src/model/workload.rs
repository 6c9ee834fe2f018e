//! The owners of pods, and their disruption budgets.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Needs, Node, Pod, Selector, Uid};

/// An owner reference with `controller: true`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Owner {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: Uid,
}

impl Owner {
    pub fn in_namespace(&self, namespace: &str) -> WorkloadId {
        WorkloadId {
            namespace: namespace.to_owned(),
            name: self.name.clone(),
            kind: self.kind.clone(),
            api_version: self.api_version.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadId {
    pub namespace: String,
    pub name: String,
    pub kind: String,
    pub api_version: String,
}

impl WorkloadId {
    /// References to one object may name different API versions.
    pub fn is_same(&self, other: &Self) -> bool {
        (&self.namespace, &self.name, &self.kind) == (&other.namespace, &other.name, &other.kind)
    }

    pub fn deployment(namespace: &str, name: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            kind: "Deployment".to_owned(),
            api_version: "apps/v1".to_owned(),
        }
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workload {
    pub id: WorkloadId,
    pub controller: Option<Owner>,
    /// `spec.replicas`, if the kind has it.
    pub replicas: Option<u32>,
    /// `spec.selector`, if the kind has it in the form of a label selector.
    pub selector: Option<Selector>,
    /// `strategy: Recreate`: two of its pods must never run at once.
    pub recreates: bool,
    /// `minReadySeconds`.
    pub min_ready_seconds: u32,
    /// A StatefulSet that makes no pod while one of a lower number is missing or unready.
    pub is_ordered: bool,
    /// The number of a StatefulSet's first member.
    pub first_ordinal: u32,
    /// A StatefulSet whose own rolling update has pods left to replace.
    pub is_updating: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct DaemonSet {
    /// `namespace/name`.
    pub name: String,
    /// Those of its pod template.
    pub needs: Needs,
}

impl DaemonSet {
    pub fn belongs_on(&self, node: &Node) -> bool {
        // Its controller adds tolerations for the taints that tell a node's state.
        let mut taints = node.taints.iter().filter(|it| it.keeps_pods_off());
        self.needs.selects(node)
            && taints
                .all(|it| it.key.starts_with("node.kubernetes.io/") || self.needs.tolerates(it))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkloadLookup {
    Found(Box<Workload>),
    /// Deleted, or being deleted.
    Gone,
    /// We may not read this kind, or the server does not serve it.
    Unreadable,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    pub namespace: String,
    pub name: String,
    /// `None` matches no pod.
    pub selector: Option<Selector>,
    /// Has an owner reference.
    pub operator_owned: bool,
    /// `minAvailable`, if it is a count and not a percentage.
    pub min_available: Option<u32>,
    pub min_available_percent: Option<u32>,
    /// Kubernetes cannot count its pods, as with `maxUnavailable` over an owner without `scale`.
    pub sync_failed: bool,
    pub disruptions_allowed: u32,
    pub current_healthy: u32,
    pub desired_healthy: u32,
    pub expected_pods: u32,
}

impl Budget {
    pub fn covers(&self, pod: &Pod) -> bool {
        self.namespace == pod.id.namespace
            && self.selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels))
    }

    /// Even with every pod ready, none may leave.
    pub fn never_allows(&self) -> bool {
        self.sync_failed || (self.expected_pods > 0 && self.desired_healthy >= self.expected_pods)
    }

    pub fn opens_with_two_replicas(&self) -> bool {
        !self.sync_failed
            && (self.min_available == Some(1)
                || self.min_available_percent.is_some_and(|it| it <= 50))
    }
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
