//! What the journal holds for each instance on its way out.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Gate, is_default};
use crate::model::{Balancer, HookPoint, InstanceId, Node, NodeName, Uid};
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
    #[serde(flatten)]
    pub phase: DrainPhase,
    #[serde(flatten)]
    pub traffic: Traffic,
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
    /// Those at `beforeDrain` and `beforeTerminate`, which a later drain asks again.
    #[serde(skip_serializing_if = "is_default")]
    pub hooks: Gate,
    /// Restore takes back a node that serves nobody.
    #[serde(skip_serializing_if = "is_default")]
    pub skips_hooks: bool,
    /// For the history, from its termination on.
    #[serde(skip_serializing_if = "is_default")]
    pub why: String,
    /// When its latest pod was evicted.
    #[serde(skip_serializing_if = "is_default")]
    pub evicted_at: Option<Timestamp>,
    /// When the last grace period ends, once every pod is shutting down.
    #[serde(skip_serializing_if = "is_default")]
    pub empty_by: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum DrainPhase {
    /// The node has its turn, and is left as it is until `beforeDrain` has let it pass.
    AwaitingHook,
    #[default]
    Chosen,
    Evicting {
        cordoned: Timestamp,
    },
    /// An instance that is no node needs no cordon.
    Empty {
        cordoned: Option<Timestamp>,
        since: Timestamp,
    },
    /// Written before the call. From then on the node is never uncordoned, unless the call is
    /// known to have had no effect.
    Terminating {
        since: Timestamp,
        back_to: Box<DrainPhase>,
    },
}

/// Apart from the drain's phase, since a node may leave its load balancers after its pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Traffic {
    #[default]
    Serving,
    LastTarget {
        since: Timestamp,
    },
    Left {
        at: Timestamp,
    },
}

impl Drain {
    /// Its deadlines run from here.
    pub fn begin(&mut self, node: Option<&Node>, now: Timestamp) {
        (self.phase, self.started_at, self.progress_at) = (DrainPhase::Chosen, now, now);
        // Someone else's cordon serves as well as ours.
        if node.is_some_and(|it| it.unschedulable) {
            self.phase.cordon(now);
        }
    }

    pub fn is_emptied(&self) -> bool {
        self.phase.emptied_at().is_some()
    }

    /// Its pods are to leave now.
    pub fn is_under_way(&self) -> bool {
        !self.is_emptied() && self.phase != DrainPhase::AwaitingHook
    }

    pub fn is_terminating(&self) -> bool {
        matches!(self.phase, DrainPhase::Terminating { .. })
    }

    pub fn has_left(&self) -> bool {
        matches!(self.traffic, Traffic::Left { .. })
    }

    /// Every pod has left that can before the termination is due.
    pub fn is_drained(&self) -> bool {
        self.is_emptied() || self.parked
    }
}

impl DrainPhase {
    pub fn cordoned_at(&self) -> Option<Timestamp> {
        match self {
            Self::AwaitingHook | Self::Chosen => None,
            Self::Evicting { cordoned } => Some(*cordoned),
            Self::Empty { cordoned, .. } => *cordoned,
            Self::Terminating { back_to, .. } => back_to.cordoned_at(),
        }
    }

    pub fn emptied_at(&self) -> Option<Timestamp> {
        match self {
            Self::AwaitingHook | Self::Chosen | Self::Evicting { .. } => None,
            Self::Empty { since, .. } => Some(*since),
            Self::Terminating { back_to, .. } => back_to.emptied_at(),
        }
    }

    pub fn terminating_since(&self) -> Option<Timestamp> {
        let Self::Terminating { since, .. } = self else { return None };
        Some(*since)
    }

    /// The hooks that stand between this phase and the next.
    pub fn hook_point(&self) -> Option<HookPoint> {
        match self {
            Self::AwaitingHook => Some(HookPoint::BeforeDrain),
            Self::Empty { .. } => Some(HookPoint::BeforeTerminate),
            Self::Chosen | Self::Evicting { .. } | Self::Terminating { .. } => None,
        }
    }

    /// What happens to the node ends no termination: only the call's outcome does.
    fn of_node(&mut self) -> &mut Self {
        match self {
            Self::Terminating { back_to, .. } => back_to,
            other => other,
        }
    }

    pub fn cordon(&mut self, now: Timestamp) {
        match self.of_node() {
            chosen @ Self::Chosen => *chosen = Self::Evicting { cordoned: now },
            Self::Empty { cordoned, .. } => *cordoned = cordoned.or(Some(now)),
            Self::AwaitingHook | Self::Evicting { .. } | Self::Terminating { .. } => {}
        }
    }

    pub fn uncordon(&mut self) {
        if *self != Self::AwaitingHook {
            *self.of_node() = Self::Chosen;
        }
    }

    pub fn empty(&mut self, now: Timestamp) {
        *self.of_node() = Self::Empty { cordoned: self.cordoned_at(), since: now };
    }

    /// A pod has turned up after all.
    pub fn refill(&mut self) {
        let cordoned = self.cordoned_at();
        *self.of_node() = cordoned.map_or(Self::Chosen, |cordoned| Self::Evicting { cordoned });
    }

    pub fn terminate(&mut self, now: Timestamp) {
        *self = Self::Terminating { since: now, back_to: Box::new(self.of_node().clone()) };
    }

    pub fn retract_termination(&mut self) {
        *self = self.of_node().clone();
    }
}

impl Traffic {
    pub fn last_target_since(self) -> Option<Timestamp> {
        let Self::LastTarget { since } = self else { return None };
        Some(since)
    }

    pub fn left_at(self) -> Option<Timestamp> {
        let Self::Left { at } = self else { return None };
        Some(at)
    }

    /// Gives the load balancers their time to react once more.
    pub fn restart(&mut self, now: Timestamp) {
        if let Self::Left { at } = self {
            *at = now;
        }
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
