//! Pods, cut down to what eviction and placement depend on.

use std::fmt;

use jiff::Timestamp;

use super::timing::{POD_STARTS, has_lasted};
use super::{Labels, Needs, NodeName, Owner, PodLabels, Shared, Uid};

/// The only annotations that [`Pod::annotations`] has to carry.
pub const POD_ANNOTATIONS: [&str; 4] = [DO_NOT_EVICT, DO_NOT_DISRUPT, SAFE_TO_EVICT, MIRROR];
pub const DO_NOT_EVICT: &str = "noderoll/do-not-evict";
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
pub const MIRROR: &str = "kubernetes.io/config.mirror";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodId {
    pub namespace: String,
    pub name: String,
    pub uid: Uid,
}

impl fmt::Display for PodId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// A long list of them goes through a [`PodPool`](super::PodPool).
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub id: PodId,
    pub node: Option<NodeName>,
    pub created_at: Timestamp,
    /// `deletionTimestamp`: the end of the grace period.
    pub deletion_due: Option<Timestamp>,
    pub labels: PodLabels,
    pub annotations: Shared<Labels>,
    pub controller: Option<Shared<Owner>>,
    /// Succeeded or Failed.
    pub finished: bool,
    /// In the phase Running, whether or not its containers work.
    pub running: bool,
    pub ready: bool,
    /// The Ready condition's last transition.
    pub readiness_since: Option<Timestamp>,
    /// Not ready, after it had been.
    pub relapsed: bool,
    /// Its `restartPolicy` is not Always.
    pub runs_once: bool,
    /// Its creator set `nodeName`, and no scheduler was asked.
    pub named_its_node: bool,
    /// Every container has a status, and none of them is running.
    pub containers_stopped: bool,
    /// The scheduler's or the kubelet's words for a pod that is not ready and not merely starting:
    /// unschedulable, crashing, or unable to pull its image or create a container.
    pub trouble: Option<String>,
    pub priority: i32,
    /// `terminationGracePeriodSeconds`.
    pub grace_seconds: u32,
    /// Or a generic ephemeral volume.
    pub has_empty_dir: bool,
    /// Names of PersistentVolumeClaims, those of ephemeral volumes aside.
    pub claims: Vec<String>,
    pub ephemeral_claims: Vec<String>,
    pub needs: Shared<Needs>,
}

impl Pod {
    pub fn is_controlled_by(&self, kind: &str) -> bool {
        self.controller.as_ref().is_some_and(|owner| owner.kind == kind)
    }

    /// Belongs to its node, and never moves.
    pub fn is_node_bound(&self) -> bool {
        self.is_controlled_by("DaemonSet") || self.annotations.contains_key(MIRROR)
    }

    /// Has to be evicted, and can have no successor elsewhere. A run-once pod is that first.
    pub fn is_made_for_its_node(&self) -> bool {
        (self.named_its_node || self.needs.only_host().is_some())
            && !self.runs_once
            && !self.is_node_bound()
    }

    /// Whether a successor elsewhere is to take its place.
    pub fn has_successor(&self) -> bool {
        self.controller.is_some()
            && !self.runs_once
            && !self.is_node_bound()
            && !self.is_made_for_its_node()
    }

    /// The scheduler has tried, and found no node.
    pub fn is_unschedulable(&self) -> bool {
        self.node.is_none() && self.trouble.is_some() && self.is_active()
    }

    /// By the scheduler's own words.
    pub fn is_held_by_spread(&self) -> bool {
        self.trouble.as_ref().is_some_and(|it| it.contains("topology spread"))
    }

    pub fn is_starting(&self, now: Timestamp) -> bool {
        !self.ready
            && !self.relapsed
            && self.trouble.is_none()
            && !has_lasted(self.created_at, POD_STARTS, now)
    }

    /// Unready, and not for being new. One that has stopped with its node is the node's matter.
    pub fn is_failing(&self, now: Timestamp) -> bool {
        !self.ready
            && self.is_active()
            && !self.is_starting(now)
            && (self.running || !self.relapsed)
    }

    /// Neither finished nor on its way out.
    pub fn is_active(&self) -> bool {
        !self.finished && self.deletion_due.is_none()
    }
}
