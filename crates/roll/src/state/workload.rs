//! What the journal holds of workloads as we found them, and of the replica counts that we change.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Uid, WorkloadId};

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

impl Scaled {
    /// To one more for a pod, and to none for the autoscaler.
    pub fn planned(workload: WorkloadId, original: u32, pod: Option<&Uid>, now: Timestamp) -> Self {
        let (ours, state) = (pod.map_or(0, |_| original + 1), Scaling::Planned);
        Self { workload, original, ours, state, sent_at: now, for_pod: pod.cloned() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Scaling {
    Planned,
    Applied,
    /// Kept until no call of ours can still take effect.
    TakenBack,
}
