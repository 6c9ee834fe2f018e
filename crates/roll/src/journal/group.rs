//! What the journal holds for each group.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Drain, Losses, Purpose, is_default};
use crate::model::{InstanceId, Zone};
use crate::progress::Stage;
use crate::target::Target;
use crate::timing::{UNCLEAR_CALL, has_lasted};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct GroupRecord {
    pub stage: Stage,
    /// `nodeReadyTimeout` runs from here.
    pub progress_at: Timestamp,
    pub missing_since: Option<Timestamp>,
    pub aim: Aim,
    pub capacity: Capacity,
    pub settings: Settings,
    /// eks-rolling-update left something here, which is now ours to undo.
    pub inherits: bool,
    pub usable_at_start: u32,
    pub zones_at_start: BTreeMap<Zone, u32>,
    pub profile: Profile,
    pub members: BTreeMap<InstanceId, Member>,
    pub drains: BTreeMap<InstanceId, Drain>,
    pub canary: Canary,
    /// Instances on top of the surge, for pods that have no place.
    pub extras: u32,
    /// Where the next extra should go.
    pub zone_wanted: Option<Zone>,
    /// Since when no node could be chosen for a drain.
    pub held_since: Option<Timestamp>,
    pub duds_replaced: u32,
    /// The new nodes caused the failure, so Restore removes them first.
    pub suspects: bool,
    pub replaced: u32,
    pub remaining: u32,
    pub booting: u32,
    /// Set once Restore has seen everything back, with what stays on purpose.
    pub put_back: Option<Leftover>,
    /// When an instance that we drained last went.
    #[serde(default, skip_serializing_if = "is_default")]
    pub terminated_at: Timestamp,
}

/// The target that instances are judged by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Aim {
    pub target: Target,
    pub since: Timestamp,
    pub checked_at: Timestamp,
    pub differs_since: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Capacity {
    /// The size that the group ends at.
    pub baseline: u32,
    /// The last desired capacity that we asked for or saw.
    pub expected: u32,
    /// While a call has no known outcome, the desired capacity if it had no effect.
    pub unsure: Option<u32>,
    pub changed_at: Timestamp,
    pub differs_since: Option<Timestamp>,
}

/// The group's settings as far as they are ours to undo.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Settings {
    pub lifted_max: Option<LiftedMax>,
    /// The group protected new instances before we came.
    pub protected_new_before: bool,
    /// We may have protected instances.
    pub protecting: bool,
    pub suspended_rebalance: bool,
    /// Processes that eks-rolling-update suspended, and its tags.
    pub inherited_suspensions: Vec<String>,
    pub inherited_tags: Vec<String>,
    pub changed_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LiftedMax {
    pub original: u32,
    pub written: BTreeSet<u32>,
}

/// What had to stay on purpose. The group's next roll takes it over.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Leftover {
    pub surplus: Option<Surplus>,
    pub lifted_max: Option<LiftedMax>,
    /// If AZRebalance stays suspended, the spread over zones that it may be resumed at.
    pub zones_at_start: Option<BTreeMap<Zone, u32>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Surplus {
    pub baseline: u32,
    pub desired: u32,
}

/// What the old nodes were like, which new ones have to match.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Profile {
    pub taints: BTreeSet<String>,
    pub csi_drivers: BTreeSet<String>,
    pub resources: BTreeSet<String>,
    /// DaemonSets, as `namespace/name`, that ran on every old node.
    pub daemons: BTreeSet<String>,
    /// Those that fail on most of the old nodes, and are not held against new ones.
    pub failing_daemons: BTreeSet<String>,
}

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
    #[serde(skip_serializing_if = "is_default")]
    pub reluctance: Reluctance,
    #[serde(skip_serializing_if = "is_default")]
    pub was_draining: bool,
    /// A decrement for it may have been applied, so none may follow.
    #[serde(skip_serializing_if = "is_default")]
    pub decrement_spent: bool,
    /// eks-rolling-update cordoned it.
    #[serde(skip_serializing_if = "is_default")]
    pub inherited_cordon: bool,
    /// Has not passed ValidateNodes.
    #[serde(skip_serializing_if = "is_default")]
    pub unproven_since: Option<Timestamp>,
    /// Terminating or terminated, whatever a stale reading says.
    #[serde(skip_serializing_if = "is_default")]
    pub gone: bool,
    /// Left the group without being seen to terminate, so it may have been detached.
    #[serde(skip_serializing_if = "is_default")]
    pub vanished: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub missing_since: Option<Timestamp>,
}

impl Member {
    /// New, and not yet told apart by EC2 from one that is outdated at birth.
    pub fn is_unexamined(&self, now: Timestamp) -> bool {
        let is_young = self.unproven_since.is_some_and(|at| !has_lasted(at, UNCLEAR_CALL, now));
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
}

/// What the last look at a node's pods found. Lower goes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Reluctance {
    #[default]
    None,
    Job,
    Closed,
    Held,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Canary {
    /// Its old nodes have been picked.
    pub chosen: bool,
    pub bake_until: Option<Timestamp>,
    pub relapses: u32,
    pub passed: bool,
}

impl GroupRecord {
    pub fn new(target: Target, desired: u32, now: Timestamp) -> Self {
        Self {
            stage: Stage::Queued,
            progress_at: now,
            missing_since: None,
            aim: Aim { target, since: now, checked_at: now, differs_since: None },
            capacity: Capacity { baseline: desired, expected: desired, ..Capacity::default() },
            settings: Settings::default(),
            inherits: false,
            usable_at_start: 0,
            zones_at_start: BTreeMap::new(),
            profile: Profile::default(),
            members: BTreeMap::new(),
            drains: BTreeMap::new(),
            canary: Canary::default(),
            extras: 0,
            zone_wanted: None,
            held_since: None,
            duds_replaced: 0,
            suspects: false,
            replaced: 0,
            remaining: 0,
            booting: 0,
            put_back: None,
            terminated_at: Timestamp::default(),
        }
    }

    pub fn is_active(&self) -> bool {
        matches!(self.stage, Stage::Canary | Stage::Rolling | Stage::Returning)
    }

    pub fn member(&mut self, instance: &InstanceId) -> &mut Member {
        self.members.entry(instance.clone()).or_default()
    }

    pub fn enter(&mut self, stage: Stage, now: Timestamp) {
        self.stage = stage;
        self.extras = 0;
        self.note_progress(now);
    }

    /// Restarts the group's deadlines. Nodes that were held back deserve another look.
    pub fn note_progress(&mut self, now: Timestamp) {
        self.progress_at = now;
        self.held_since = None;
        for member in self.members.values_mut().filter(|it| it.reluctance == Reluctance::Held) {
            member.reluctance = Reluctance::None;
        }
    }

    /// Calls a drain off, unless its instance may be terminating. The marks follow.
    pub fn cancel_drain(&mut self, instance: &InstanceId) {
        if self.drains.get(instance).is_some_and(|drain| drain.terminating_since.is_none())
            && let Some(drain) = self.drains.remove(instance)
        {
            self.member(instance).was_draining = true;
            if drain.purpose == Purpose::Canary && !self.canary.passed {
                self.canary.chosen = self.drains.values().any(|it| it.purpose == Purpose::Canary);
            }
        }
    }

    pub fn cancel_drains(&mut self) {
        for instance in self.drains.keys().cloned().collect::<Vec<_>>() {
            self.cancel_drain(&instance);
        }
    }

    /// The instance is terminating, by our doing or not.
    pub fn note_gone(&mut self, instance: &InstanceId, lost: &mut Losses, now: Timestamp) {
        let member = self.member(instance);
        (member.gone, member.unproven_since) = (true, None);
        if let Some(drain) = self.drains.remove(instance) {
            drain.loses.into_iter().for_each(|note| lost.add(note));
            self.terminated_at = now;
            self.replaced += u32::from(drain.outdated);
            self.remaining = self.remaining.saturating_sub(u32::from(drain.outdated));
            self.extras = 0;
            self.note_progress(now);
        }
    }
}
