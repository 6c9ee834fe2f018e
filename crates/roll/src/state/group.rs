//! What the journal holds for each group.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::*;
use crate::model::{GroupName, InstanceId, Swap, Zone};
use crate::report::Stage;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct GroupRecord {
    #[serde(flatten)]
    pub phase: GroupPhase,
    /// `nodeReadyTimeout` runs from here.
    pub progress_at: Timestamp,
    pub missing_since: Option<Timestamp>,
    #[serde(rename = "aim")]
    pub tracked: TrackedTarget,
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
    #[serde(rename = "dudsReplaced")]
    pub failed_nodes_replaced: u32,
    /// The new nodes caused the failure, so Restore removes them first.
    #[serde(rename = "suspects")]
    pub new_nodes_at_fault: bool,
    pub replaced: u32,
    pub remaining: u32,
    pub booting: u32,
    /// When an instance that we drained last went.
    #[serde(default, skip_serializing_if = "is_default")]
    pub terminated_at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub cooldown: Cooldown,
    /// Each write of the journal copies it to the history.
    #[serde(default, skip_serializing_if = "is_default")]
    pub memory: Memory,
    #[serde(default, skip_serializing_if = "is_default")]
    pub verdict: Verdict,
    /// Still to be made, before anything is launched.
    #[serde(default, skip_serializing_if = "is_default")]
    pub swaps: Vec<Swap>,
    /// When the nodes of failed versions were last searched for failing pods.
    #[serde(default, skip_serializing_if = "is_default")]
    pub searched_at: Timestamp,
    /// The failure points at the new nodes, so one may be kept to be looked at.
    #[serde(default, skip_serializing_if = "is_default")]
    pub may_keep_node: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub role: Role,
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed: Option<Managed>,
    /// The least time from asking for an instance to its node's being Ready.
    #[serde(default, skip_serializing_if = "is_default")]
    pub boot_time: Option<SignedDuration>,
}

/// Where the group stands in its `pauseBetweenNodes`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Cooldown {
    #[default]
    NotDue,
    /// It begins when the last node's pods are back.
    Due,
    Since(Timestamp),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum GroupPhase {
    #[default]
    Queued,
    Canary,
    Rolling,
    /// Giving back surplus instances.
    Shrinking,
    Done,
    /// Restore has seen everything back, but for what stays on purpose.
    Restored(Leftover),
}

/// The target that instances are judged by.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TrackedTarget {
    pub target: Target,
    pub since: Timestamp,
    pub checked_at: Timestamp,
    pub differs_since: Option<Timestamp>,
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Canary {
    #[serde(flatten)]
    pub phase: CanaryPhase,
    pub relapses: u32,
    /// Its old nodes that have gone already, as they do with no surge.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gone: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub head_start: HeadStart,
}

/// Whether the group boots its next instances while a canary bakes: its own, or the roll's first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum HeadStart {
    #[default]
    None,
    Given,
    /// The canary has faltered, and gets no second one.
    CalledOff,
}

/// Apart from the group's phase, since a canary that has passed is not run again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CanaryPhase {
    #[default]
    Choosing,
    /// Its old nodes have been picked.
    Moving,
    /// Not `is_chosen` once the drain of its old node was called off.
    Baking {
        until: Timestamp,
        is_chosen: bool,
    },
    Passed,
}

impl GroupPhase {
    pub fn stage(&self) -> Stage {
        match self {
            Self::Queued => Stage::Queued,
            Self::Canary => Stage::Canary,
            Self::Rolling => Stage::Rolling,
            Self::Shrinking => Stage::Returning,
            Self::Done | Self::Restored(_) => Stage::Done,
        }
    }

    pub fn leftover(&self) -> Option<&Leftover> {
        let Self::Restored(leftover) = self else { return None };
        Some(leftover)
    }

    /// Leaves the group for another Restore to look at.
    pub fn take_leftover(&mut self) -> Option<Leftover> {
        self.leftover().cloned().inspect(|_| *self = Self::Done)
    }
}

impl CanaryPhase {
    pub fn is_chosen(self) -> bool {
        !matches!(self, Self::Choosing | Self::Baking { is_chosen: false, .. })
    }

    pub fn bake_until(self) -> Option<Timestamp> {
        let Self::Baking { until, .. } = self else { return None };
        Some(until)
    }

    pub fn set_chosen(&mut self, chosen: bool) {
        match self {
            Self::Choosing | Self::Moving => {
                *self = if chosen { Self::Moving } else { Self::Choosing }
            }
            Self::Baking { is_chosen, .. } => *is_chosen = chosen,
            Self::Passed => {}
        }
    }

    pub fn stop_baking(&mut self) {
        if let Self::Baking { is_chosen, .. } = *self {
            *self = if is_chosen { Self::Moving } else { Self::Choosing };
        }
    }
}

impl GroupRecord {
    pub fn new(target: Target, desired: u32, now: Timestamp) -> Self {
        let tracked = TrackedTarget { target, since: now, checked_at: now, differs_since: None };
        let capacity = Capacity { baseline: desired, expected: desired, ..Capacity::default() };
        Self { progress_at: now, tracked, capacity, ..Self::default() }
    }

    pub fn stage(&self) -> Stage {
        self.phase.stage()
    }

    /// Unless it is gone.
    pub fn present(&self, instance: &InstanceId) -> Option<&Member> {
        self.members.get(instance).filter(|it| !it.is_gone())
    }

    pub fn is_active(&self) -> bool {
        matches!(self.phase, GroupPhase::Canary | GroupPhase::Rolling | GroupPhase::Shrinking)
    }

    /// Whether it holds what a reader of format 1 would drop, to a node's harm.
    pub fn needs_format_2(&self) -> bool {
        let is_hooked =
            |it: &Drain| it.phase == DrainPhase::AwaitingHook || it.hooks != Gate::default();
        self.cooldown != Cooldown::NotDue
            || !self.follows_template()
            || self.drains.values().any(is_hooked)
            || self
                .members
                .values()
                .any(|it| it.hooks != Gate::default() || it.health != Health::Well || it.is_early)
    }

    /// Whether its launch template says which nodes are outdated.
    pub fn follows_template(&self) -> bool {
        self.role == Role::Rolls && self.managed.is_none()
    }

    /// While EKS replaces its nodes, we only take our own settings out of the way.
    pub fn left_to_eks(&self) -> Option<&Leftover> {
        self.managed.as_ref()?.left_to_eks.as_ref()
    }

    pub fn change_intake(&mut self, change: impl FnOnce(&mut Intake)) {
        if let Role::Receives(intake) = &mut self.role {
            change(intake);
        }
    }

    /// Whether Restore has anything to do for the group, what was left on purpose aside.
    pub fn has_changes(&self) -> bool {
        self.settings.protecting
            || self.inherits
            || !self.drains.is_empty()
            || !self.swaps.is_empty()
    }

    /// It was to go back, and its pin is not known to have been made.
    pub fn is_pin_pending(&self) -> bool {
        self.verdict == Verdict::Left && !self.swaps.is_empty()
    }

    /// The roll's failure points at the new nodes.
    pub fn blame_new_nodes(&mut self) {
        self.new_nodes_at_fault = true;
        self.may_keep_node |= self.verdict != Verdict::Left;
        if self.verdict == Verdict::OnTrial {
            self.verdict = Verdict::Suspect;
            self.memory.note_failed(&self.tracked.target);
        }
    }

    /// The failed node that stays for `keepFailedNode`.
    pub fn kept_node(&self) -> Option<&InstanceId> {
        self.members
            .iter()
            .find(|(_, it)| it.health == Health::Kept && !it.is_gone())
            .map(|(id, _)| id)
    }

    pub fn member(&mut self, instance: &InstanceId) -> &mut Member {
        self.members.entry(instance.clone()).or_default()
    }

    pub fn enter(&mut self, phase: GroupPhase, now: Timestamp) {
        if self.phase != phase {
            self.canary.head_start = HeadStart::None;
        }
        self.phase = phase;
        self.extras = 0;
        self.note_progress(now);
    }

    /// Restarts the group's deadlines. Nodes that were held back deserve another look.
    pub fn note_progress(&mut self, now: Timestamp) {
        self.progress_at = now;
        self.held_since = None;
        for member in self.members.values_mut().filter(|it| it.order == DrainOrder::PassedOver) {
            member.order = DrainOrder::Normal;
        }
    }

    /// Calls a drain off, unless its instance may be terminating. The marks follow.
    pub fn cancel_drain(&mut self, instance: &InstanceId) {
        if self.drains.get(instance).is_some_and(|drain| !drain.is_terminating())
            && let Some(drain) = self.drains.remove(instance)
        {
            self.member(instance).was_draining = true;
            if drain.purpose == Purpose::Canary {
                let has_other = self.drains.values().any(|it| it.purpose == Purpose::Canary);
                self.canary.phase.set_chosen(has_other);
            }
        }
    }

    pub fn cancel_drains(&mut self, which: impl Fn(&Drain) -> bool) {
        let drains = self.drains.iter().filter(|(_, it)| which(it));
        for instance in drains.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            self.cancel_drain(&instance);
        }
    }

    /// The roll replaces no more of its nodes, and only gives its surplus back.
    pub fn leave_out(&mut self, now: Timestamp) {
        self.cancel_drains(|_| true);
        self.members.values_mut().for_each(|member| member.excluded |= !member.new);
        if let Role::Retires(it) = &mut self.role {
            it.is_called_off = true;
        }
        self.enter(GroupPhase::Shrinking, now);
    }

    /// Leaves the instance alone for the rest of the roll.
    pub fn pass_over(&mut self, instance: &InstanceId) {
        self.cancel_drain(instance);
        self.member(instance).blocked = true;
    }

    /// The instance is terminating, by our doing or not.
    pub fn note_gone(
        &mut self,
        group: &GroupName,
        instance: &InstanceId,
        (lost, ledger): (&mut Losses, &mut Ledger),
        now: Timestamp,
    ) {
        let member = self.member(instance);
        (member.hooks, member.network_exit) = Default::default();
        if !member.is_gone() {
            member.phase = NodePhase::Gone { maybe_detached: false };
        }
        if let Some(drain) = self.drains.remove(instance) {
            ledger.note_removed(group, instance, self.member(instance), &drain);
            drain.loses.into_iter().for_each(|note| lost.add(note));
            self.terminated_at = now;
            self.canary.gone += u32::from(
                drain.purpose == Purpose::Canary && self.canary.phase != CanaryPhase::Passed,
            );
            self.replaced += u32::from(drain.outdated);
            if let Role::Retires(it) = &mut self.role {
                *if drain.outdated { &mut it.gone } else { &mut it.regrown } += 1;
            }
            self.remaining = self.remaining.saturating_sub(u32::from(drain.outdated));
            self.extras = 0;
            self.note_progress(now);
        }
    }
}
