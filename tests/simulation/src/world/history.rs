//! What a world remembers: a trace for people, and records for tests.

use std::collections::BTreeMap;

use aws_model::Cause;
use jiff::{SignedDuration, Timestamp};
use roll::report::Wait;

use crate::{Call, Evicted, RunId, World};

/// How much goes into the trace. It never changes what happens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Silent,
    /// Actions, faults, and what happened to instances.
    Story,
    /// Also every read, every step and every wait.
    Everything,
}

/// A write of a roll that took effect.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub at: Timestamp,
    pub run: RunId,
    pub call: Call,
}

/// The start of an instance's termination, by anyone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terminated {
    pub at: Timestamp,
    pub instance: String,
    /// The name that its node has, or would have had.
    pub node: String,
    pub group: String,
    pub cause: Cause,
    pub by_roll: bool,
    /// Pods that should have moved, and were still there.
    pub pods_lost: Vec<String>,
    pub volumes_attached: usize,
}

/// What the runs so far would have cost in Step Functions and in calls.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Costs {
    /// Of handlers, retries included.
    pub invocations: u64,
    pub longest_invocation: SignedDuration,
    /// Invocations of ScaleUp or Restore, each of which begins one.
    pub passes: u64,
    pub transitions: u64,
    /// Executions that ended by starting a successor.
    pub hand_overs: u64,
    /// In any one execution.
    pub most_history_events: u64,
    pub largest_payload_bytes: usize,
    pub largest_journal_bytes: usize,
    /// By [`Call::kind`].
    pub calls: BTreeMap<&'static str, u64>,
    /// Between two runs of ScaleUp, the preflight aside.
    pub most_pods_read_in_a_pass: u64,
}

impl Costs {
    pub fn total_calls(&self) -> u64 {
        self.calls.values().sum()
    }

    /// Step Functions and Lambda on x86 at us-east-1 list prices, with no free tier. Virtual time
    /// knows nothing of a processor, so each invocation is billed a second at the default 1 GB.
    pub fn dollars(&self) -> f64 {
        const PER_TRANSITION: f64 = 0.025 / 1e3;
        const PER_INVOCATION: f64 = 0.20 / 1e6 + 0.000_016_666_7;
        self.transitions as f64 * PER_TRANSITION + self.invocations as f64 * PER_INVOCATION
    }
}

pub(crate) struct History {
    pub start: Timestamp,
    pub detail: Detail,
    pub trace: Vec<String>,
    pub writes: Vec<Write>,
    pub evictions: Vec<Evicted>,
    pub terminations: Vec<Terminated>,
    /// The latest of each subject and reason.
    pub waits: BTreeMap<(String, String), Wait>,
    pub costs: Costs,
    /// How often each fault, actor and ending occurred.
    pub tally: BTreeMap<&'static str, u64>,
    /// For each group, its live instances at the start and at their most.
    pub sizes: BTreeMap<String, (usize, usize)>,
    pub peak_total_surge: usize,
    pub peak_surging_groups: usize,
}

impl History {
    pub fn new(start: Timestamp, detail: Detail) -> Self {
        Self {
            start,
            detail,
            trace: Vec::new(),
            writes: Vec::new(),
            evictions: Vec::new(),
            terminations: Vec::new(),
            waits: BTreeMap::new(),
            costs: Costs::default(),
            tally: BTreeMap::new(),
            sizes: BTreeMap::new(),
            peak_total_surge: 0,
            peak_surging_groups: 0,
        }
    }
}

impl World {
    pub(crate) fn note(&mut self, line: impl FnOnce() -> String) {
        self.note_at(Detail::Story, line);
    }

    pub(crate) fn note_at(&mut self, detail: Detail, line: impl FnOnce() -> String) {
        if self.history.detail >= detail {
            let line = format!("{:9.3}s  {}", self.elapsed().as_secs_f64(), line());
            self.history.trace.push(line);
        }
    }

    pub(crate) fn count(&mut self, what: &'static str) {
        *self.history.tally.entry(what).or_default() += 1;
    }

    pub(crate) fn measure_start(&mut self) {
        for group in self.account.groups() {
            let size = group.live().count().max(group.desired as usize);
            self.history.sizes.insert(group.name.clone(), (size, size));
        }
        (self.history.peak_total_surge, self.history.peak_surging_groups) = (0, 0);
    }

    pub(super) fn measure_sizes(&mut self) {
        let (mut surge, mut surging) = (0, 0);
        for group in self.account.groups() {
            let live = group.live().count();
            if let Some((first, peak)) = self.history.sizes.get_mut(&group.name) {
                *peak = live.max(*peak);
                surge += live.saturating_sub(*first);
                surging += usize::from(live > *first);
            }
        }
        self.history.peak_total_surge = self.history.peak_total_surge.max(surge);
        self.history.peak_surging_groups = self.history.peak_surging_groups.max(surging);
    }
}
