//! What the journal holds for each instance on its way out.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::model::{Balancer, InstanceId, NodeName, Uid};
use crate::report::Note;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Purpose {
    #[default]
    Replace,
    /// Kept, drained, until the bake has passed.
    Canary,
    Surplus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Drain {
    pub purpose: Purpose,
    pub outdated: bool,
    /// `None` while the instance has never been seen as a node.
    pub node: Option<NodeName>,
    pub started_at: Timestamp,
    /// `drainTimeout` runs from here.
    pub progress_at: Timestamp,
    pub cordoned_at: Option<Timestamp>,
    pub pods_left: Option<u32>,
    /// An extra replica for one of its pods is failing.
    #[serde(skip_serializing_if = "is_default")]
    pub troubled: bool,
    /// The deadline has passed under `onBlocked: force`.
    #[serde(skip_serializing_if = "is_default")]
    pub forced: bool,
    /// Controllers whose evicted pod can come back past the cordon, and such pods from before that.
    #[serde(skip_serializing_if = "is_default")]
    pub returning_owners: BTreeSet<Uid>,
    #[serde(skip_serializing_if = "is_default")]
    pub residents: BTreeSet<Uid>,
    /// Pods that have had their extra replica.
    #[serde(skip_serializing_if = "is_default")]
    pub surged: BTreeSet<Uid>,
    /// The claims of pods that move, as `namespace/name`.
    #[serde(skip_serializing_if = "is_default")]
    pub claims: BTreeSet<String>,
    /// Likewise, those of generic ephemeral volumes.
    #[serde(skip_serializing_if = "is_default")]
    pub ephemeral_claims: BTreeSet<String>,
    /// Pods that have no place until the node is gone, and so leave just before it does.
    #[serde(skip_serializing_if = "is_default")]
    pub with_node: BTreeSet<Uid>,
    /// Only such pods are left on a canary's node, and they serve there through the bake.
    #[serde(skip_serializing_if = "is_default")]
    pub parked: bool,
    /// The local volumes that its termination deletes.
    #[serde(skip_serializing_if = "is_default")]
    pub loses: Vec<Note>,
    #[serde(skip_serializing_if = "is_default")]
    pub last_target_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub left_balancers_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub emptied_at: Option<Timestamp>,
    /// Written before the call. From then on the node is never uncordoned, unless the call is
    /// known to have had no effect.
    #[serde(skip_serializing_if = "is_default")]
    pub terminating_since: Option<Timestamp>,
}

impl Drain {
    /// Every pod has left that can before the termination is due.
    pub fn is_drained(&self) -> bool {
        self.emptied_at.is_some() || self.parked
    }
}

/// A target that we took out of a balancer attached to the group.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Deregistered {
    pub balancer: Balancer,
    pub instance: InstanceId,
    pub port: Option<u16>,
}
