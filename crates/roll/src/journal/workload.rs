//! What the journal holds for each workload that we disturb.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::model::{GroupName, InstanceId, Selector, Uid, WorkloadId};

/// A workload whose evicted pods have not all been replaced, or that a canary watches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Move {
    /// The pods' own Deployment, Rollout or StatefulSet, or else their top-level owner.
    pub workload: WorkloadId,
    /// The top-level owner, if that is another.
    #[serde(skip_serializing_if = "is_default")]
    pub owner: Option<WorkloadId>,
    pub selector: Selector,
    /// Direct owners known to lead to it.
    pub controllers: BTreeSet<Uid>,
    /// The owner's `spec.replicas` when we came.
    pub replicas: Option<u32>,
    /// How many pods were ready before we came, and so should be again.
    pub ready_before: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub unready_before: BTreeSet<Uid>,
    /// Written before each eviction, so that it counts even if its reply is lost.
    #[serde(skip_serializing_if = "is_default")]
    pub evicting: BTreeMap<Uid, Timestamp>,
    /// `workloadTimeout` runs from here.
    pub progress_at: Timestamp,
    /// The name of its budget, whose status saves most of the lists of its pods.
    #[serde(skip_serializing_if = "is_default")]
    pub budget: Option<String>,
    pub listed_at: Timestamp,
    /// Ready pods that it is short of.
    pub missing: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub troubled: bool,
    /// Groups whose bake starts once it is whole again, and whose bake it has to outlast.
    #[serde(skip_serializing_if = "is_default")]
    pub awaited_by: BTreeSet<GroupName>,
    #[serde(skip_serializing_if = "is_default")]
    pub watched_by: BTreeSet<GroupName>,
    #[serde(skip_serializing_if = "is_default")]
    pub min_ready_seconds: u32,
    /// How many pods were running before we came, ready or not.
    #[serde(skip_serializing_if = "is_default")]
    pub running_before: u32,
    /// When the newest of them was made, by the cluster's clock. Later ones are successors.
    #[serde(skip_serializing_if = "is_default")]
    pub newest_before: Timestamp,
    /// Where the missing pods were, the earliest first.
    #[serde(skip_serializing_if = "is_default")]
    pub origins: Vec<Origin>,
    /// A replacement has no node yet, or has not been made.
    #[serde(skip_serializing_if = "is_default")]
    pub unplaced: bool,
    /// The scheduler has found no node for a replacement.
    #[serde(skip_serializing_if = "is_default")]
    pub unschedulable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub returns: Returns,
    /// The latest warning Event of a replacement that gives no reason itself, and when we asked.
    #[serde(skip_serializing_if = "is_default")]
    pub warning: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub warning_read_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Origin {
    pub group: GroupName,
    pub instance: InstanceId,
    pub pods: u32,
}

/// When an evicted pod can be back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Returns {
    #[default]
    AtOnce,
    /// It has no place until its old node is gone.
    AfterTermination,
    /// Its volume goes with the node. It counts as missing, and the roll does not wait for it.
    Perhaps,
}

/// What a workload lacked when the roll began, which is not the roll's doing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Shortfall {
    pub workload: WorkloadId,
    /// Pods that had a node.
    pub placed: u32,
    /// Pods that were not ready, and those of them that had no node.
    pub unready: u32,
    pub unschedulable: u32,
}

/// A replica count that we changed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Scaled {
    pub workload: WorkloadId,
    pub original: u32,
    pub ours: u32,
    pub state: Scaling,
    /// When the patch to our count was last about to be sent.
    pub sent_at: Timestamp,
    /// The pod that the extra replica stands in for. `None` for the paused autoscaler.
    pub for_pod: Option<Uid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Scaling {
    Planned,
    Applied,
    /// Kept until no call of ours can still take effect.
    TakenBack,
}
