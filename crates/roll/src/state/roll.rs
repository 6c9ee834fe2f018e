//! The unfinished roll, and its phase.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Deregistered, Disruption, Drain, GroupRecord, Ledger, Losses, Scaled, Shortfall, Step,
    is_default,
};
use crate::model::timing::{SILENT_HOLDER, has_lasted};
use crate::model::{Balancer, GroupName, InstanceId, Pod, WorkloadId};
use crate::report::{Note, Outcome, Wait};

/// Keeps the journal small however many nodes are skipped.
const MOST_NOTES: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Roll {
    pub id: String,
    pub started_at: Timestamp,
    pub heartbeat: Timestamp,
    /// The last writer had changes under way. If that is still so when a step starts, it died or
    /// is running yet.
    pub in_flight: bool,
    /// Until then, a call of ours may still take effect unseen.
    #[serde(rename = "calmAt")]
    pub calls_settle_at: Timestamp,
    /// The holder gave up, so anyone may take over.
    pub released: bool,
    #[serde(flatten)]
    pub phase: RollPhase,
    /// What Restore could not undo.
    pub unfinished: Vec<Note>,
    /// What may be left, when the originals were lost.
    pub unknown: Vec<Note>,
    pub replace_all_before: Option<Timestamp>,
    pub oldest_node_seconds: Option<u64>,
    /// Outdated nodes in groups that had nothing we could replace.
    pub outdated_elsewhere: u32,
    pub server_version: String,
    pub canary_passed: bool,
    /// A trigger started it, so it never rolls to a target that has failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_triggered: bool,
    /// No window and no alarm holds it back then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub goes_back: bool,
    /// What it goes back from, unless a person asked it to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failure: Option<Ending>,
    pub groups: BTreeMap<GroupName, GroupRecord>,
    #[serde(rename = "moves")]
    pub disruptions: Vec<Disruption>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shortfalls: Vec<Shortfall>,
    pub scaled: Vec<Scaled>,
    /// Those that target the groups' instances.
    pub balancers: Vec<Balancer>,
    /// Those of them that belong to a network load balancer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub network_balancers: BTreeSet<Balancer>,
    /// The last whose targets have been read, while others are still to be.
    #[serde(default, skip_serializing_if = "is_default")]
    pub balancer_search: Option<Balancer>,
    pub deregistered: Vec<Deregistered>,
    pub skipped: Vec<Note>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: Losses,
    /// In words, that LaunchInstances was not allowed. Only the report reads it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub launch_denied: Option<String>,
    /// The least time from a node's last eviction to its being empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stop_time: Option<SignedDuration>,
    /// When a workload was last found to have recovered. Its budget opens a moment later.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recovered_at: Timestamp,
    /// When a list of one node's pods last took long.
    #[serde(default, skip_serializing_if = "is_default")]
    pub slow_list_at: Option<Timestamp>,
    pub waits: BTreeMap<Step, Vec<Wait>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub ledger: Ledger,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum RollPhase {
    #[default]
    Rolling,
    Paused {
        since: Timestamp,
    },
    /// Restore comes next. A pause holds until then.
    Stopping {
        ending: Ending,
        paused_since: Option<Timestamp>,
    },
    Restoring {
        ending: Ending,
        until: Timestamp,
    },
}

/// Why a roll goes to Restore.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ending {
    pub outcome: Outcome,
    pub cause: Option<String>,
    pub next_step: Option<String>,
}

impl RollPhase {
    pub fn ending(&self) -> Option<&Ending> {
        match self {
            Self::Rolling | Self::Paused { .. } => None,
            Self::Stopping { ending, .. } | Self::Restoring { ending, .. } => Some(ending),
        }
    }

    pub fn ends_as(&self, outcome: Outcome) -> bool {
        self.ending().is_some_and(|it| it.outcome == outcome)
    }

    pub fn paused_since(&self) -> Option<Timestamp> {
        match *self {
            Self::Paused { since } => Some(since),
            Self::Stopping { paused_since, .. } => paused_since,
            Self::Rolling | Self::Restoring { .. } => None,
        }
    }

    pub fn restore_until(&self) -> Option<Timestamp> {
        let Self::Restoring { until, .. } = self else { return None };
        Some(*until)
    }

    pub fn pause(&mut self, now: Timestamp) {
        if *self == Self::Rolling {
            *self = Self::Paused { since: now };
        }
    }

    pub fn resume(&mut self) {
        match self {
            Self::Paused { .. } => *self = Self::Rolling,
            Self::Stopping { paused_since, .. } => *paused_since = None,
            Self::Rolling | Self::Restoring { .. } => {}
        }
    }

    /// Takes the ending back, and returns it. A pause holds.
    pub fn turn_back(&mut self) -> Option<Ending> {
        let ending = self.ending().cloned();
        *self = self.paused_since().map_or(Self::Rolling, |since| Self::Paused { since });
        ending
    }

    /// The first cause stands.
    pub fn end(&mut self, ending: Ending) {
        if self.ending().is_none() {
            *self = Self::Stopping { ending, paused_since: self.paused_since() };
        }
    }

    /// Only a roll that has ended is restored.
    pub fn restore(&mut self, until: Timestamp) {
        if let Self::Stopping { ending, .. } = self {
            *self = Self::Restoring { ending: ending.clone(), until };
        }
    }

    pub fn restart_restore(&mut self) {
        if let Self::Restoring { ending, .. } = self {
            *self = Self::Stopping { ending: ending.clone(), paused_since: None };
        }
    }
}

impl Roll {
    pub fn is_abandoned(&self, now: Timestamp) -> bool {
        self.released || has_lasted(self.heartbeat, SILENT_HOLDER, now)
    }

    /// A pod that we caused to start is failing, so no further drain may begin.
    pub fn has_trouble(&self) -> bool {
        self.disruptions.iter().any(|it| it.troubled) || self.drains().any(|it| it.troubled)
    }

    pub fn has_failed_version(&self) -> bool {
        self.groups.values().any(|it| !it.memory.failed.is_empty())
    }

    pub fn is_restoring(&self) -> bool {
        matches!(self.phase, RollPhase::Restoring { .. })
    }

    /// The workloads whose evicted pods the roll waits for.
    pub fn awaited(&self) -> impl Iterator<Item = &Disruption> {
        self.disruptions.iter().filter(|it| it.is_awaited())
    }

    pub fn awaits_pods_of(&self, group: &GroupName) -> bool {
        self.awaited()
            .filter(|it| !it.stranded)
            .flat_map(|it| &it.origins)
            .any(|it| it.group == *group)
    }

    pub fn is_scaling(&self, workload: &WorkloadId) -> bool {
        self.scaled.iter().any(|it| it.workload == *workload)
    }

    pub fn note_skipped(&mut self, note: Note) {
        if self.skipped.len() < MOST_NOTES && !self.skipped.contains(&note) {
            self.skipped.push(note);
        }
    }

    pub fn drains(&self) -> impl Iterator<Item = &Drain> {
        self.groups.values().flat_map(|record| record.drains.values())
    }

    /// For a name that was taken from the journal in this step.
    pub fn group(&mut self, name: &GroupName) -> &mut GroupRecord {
        self.groups.get_mut(name).expect("the name was taken from the journal in this step")
    }

    pub fn drain_of(&mut self, group: &GroupName, instance: &InstanceId) -> Option<&mut Drain> {
        self.groups.get_mut(group)?.drains.get_mut(instance)
    }

    pub fn disruption(&self, pod: &Pod) -> Option<&Disruption> {
        self.disruptions.get(self.disruption_of(pod)?)
    }

    pub fn disruption_mut(&mut self, pod: &Pod) -> Option<&mut Disruption> {
        self.disruption_of(pod).map(|index| &mut self.disruptions[index])
    }

    /// The index of the pod's workload among the disruptions.
    pub fn disruption_of(&self, pod: &Pod) -> Option<usize> {
        self.disruptions.iter().position(|it| it.controls(pod)).filter(|_| pod.has_successor())
    }
}
