//! What the journal holds for each instance.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Gate, is_default};
use crate::model::Balancer;
use crate::model::timing::{UNCLEAR_CALL, has_lasted};

/// One instance. Defaults are left out, so that 5,000 fit the ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Member {
    /// Launched during the roll.
    #[serde(skip_serializing_if = "is_default")]
    pub new: bool,
    /// Its scale-in protection is not ours.
    #[serde(skip_serializing_if = "is_default")]
    pub own_protection: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub due: Option<Due>,
    #[serde(skip_serializing_if = "is_default")]
    pub image: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub excluded: bool,
    /// Cannot be drained, and is passed over.
    #[serde(skip_serializing_if = "is_default")]
    pub blocked: bool,
    #[serde(rename = "reluctance", skip_serializing_if = "is_default")]
    pub order: DrainOrder,
    #[serde(skip_serializing_if = "is_default")]
    pub was_draining: bool,
    /// A decrement for it may have been applied, so none may follow.
    #[serde(skip_serializing_if = "is_default")]
    pub decrement_spent: bool,
    /// eks-rolling-update cordoned it.
    #[serde(skip_serializing_if = "is_default")]
    pub inherited_cordon: bool,
    #[serde(flatten)]
    pub phase: NodePhase,
    #[serde(skip_serializing_if = "is_default")]
    pub missing_since: Option<Timestamp>,
    /// Those at `nodeUsable`.
    #[serde(skip_serializing_if = "is_default")]
    pub hooks: Gate,
    /// Not in its drain, since the connections outlast one that is called off.
    #[serde(skip_serializing_if = "is_default")]
    pub network_exit: Option<NetworkExit>,
    /// It runs the last good version, and the target has the same launch data.
    #[serde(skip_serializing_if = "is_default")]
    pub as_good_as_new: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub health: Health,
    /// It is new, and has become part of the size of a group that takes a retiring one's pods.
    #[serde(skip_serializing_if = "is_default")]
    pub stays: bool,
    /// Among the ledger's images.
    #[serde(rename = "ami", skip_serializing_if = "is_default")]
    pub image_number: Option<usize>,
    /// It was launched while a canary baked, and stays cordoned until that has passed.
    #[serde(rename = "early", skip_serializing_if = "is_default")]
    pub is_early: bool,
    /// When it was asked for, until it is usable.
    #[serde(skip_serializing_if = "is_default")]
    pub asked_at: Option<Timestamp>,
}

/// Of a node that runs a failed version.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Health {
    #[default]
    Well,
    /// Some of its pods fail, so it goes before the others.
    Ailing,
    /// It serves nobody, so it goes at once.
    Broken,
    /// It is drained, and stays for `keepFailedNode`.
    Kept,
}

/// An instance's way out of a network load balancer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NetworkExit {
    pub balancer: Balancer,
    /// When it was first seen to be a healthy target of none.
    pub deregistered_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum NodePhase {
    /// Has not passed ValidateNodes.
    Starting { since: Timestamp },
    #[default]
    Checked,
    /// Terminating or terminated, whatever a stale reading says. One that left its group without
    /// being seen to terminate may have been detached.
    Gone { maybe_detached: bool },
}

impl NodePhase {
    pub fn unproven_since(self) -> Option<Timestamp> {
        let Self::Starting { since } = self else { return None };
        Some(since)
    }

    pub fn is_gone(self) -> bool {
        matches!(self, Self::Gone { .. })
    }
}

impl Member {
    /// It was kept for `keepFailedNode`, and is now due to go.
    pub fn release(&mut self) {
        (self.health, self.due, self.excluded) = (Health::Broken, Some(Due::Kept), false);
    }

    pub fn is_gone(&self) -> bool {
        self.phase.is_gone()
    }

    pub fn is_terminating(&self) -> bool {
        self.phase == NodePhase::Gone { maybe_detached: false }
    }

    /// New, and not yet told apart by EC2 from one that was launched outdated.
    pub fn is_unexamined(&self, now: Timestamp) -> bool {
        let is_young =
            self.phase.unproven_since().is_some_and(|at| !has_lasted(at, UNCLEAR_CALL, now));
        self.new && self.image.is_none() && is_young
    }
}

/// A reason in the request to replace an instance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Due {
    Age,
    Named,
    All,
    /// An earlier roll kept it for `keepFailedNode`.
    Kept,
}

/// What the last look at a node's pods found. Lower goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum DrainOrder {
    #[default]
    #[serde(rename = "none")]
    Normal,
    #[serde(rename = "job")]
    HasJob,
    #[serde(rename = "closed")]
    BudgetClosed,
    /// It could not be drained when it was last looked at.
    #[serde(rename = "held")]
    PassedOver,
}
