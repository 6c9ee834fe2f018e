//! The journal and lock: one ConfigMap that holds each original before we change it.
//!
//! Users' clusters store this. A field may be added with a default; any other change needs a new
//! format number, a migration and a fixture. docs/journal.md describes it.

mod drain;
mod group;
mod losses;
mod store;
#[cfg(test)]
mod tests;
mod workload;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(crate) use self::drain::*;
pub(crate) use self::group::*;
pub(crate) use self::losses::Losses;
pub(crate) use self::store::Store;
pub(crate) use self::workload::*;
use crate::model::{Balancer, GroupName};
use crate::progress::Wait;
use crate::report::Note;
use crate::timing::{SILENT_HOLDER, has_lasted};
use crate::{Error, Outcome, Report, Result, Step};

pub const RECORD: &str = "journal";
const FORMAT: u32 = 1;
/// Keeps the journal small however many nodes are skipped.
const MOST_NOTES: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Journal {
    format: u32,
    /// The unfinished roll, whose id is the lock.
    pub(crate) roll: Option<Roll>,
    #[serde(flatten)]
    pub(crate) history: History,
}

/// What outlives a roll.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct History {
    pub last_report: Option<Report>,
    pub leftovers: BTreeMap<GroupName, Leftover>,
    /// The cut-off of a `replaceAll` that its window interrupted.
    pub replace_all_before: Option<Timestamp>,
    /// Groups that were rolling when an earlier journal was deleted, with their originals.
    #[serde(skip_serializing_if = "is_default")]
    pub originals_lost: BTreeSet<GroupName>,
}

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
    pub calm_at: Timestamp,
    /// The holder gave up, so anyone may take over.
    pub released: bool,
    pub paused_since: Option<Timestamp>,
    pub ending: Option<Ending>,
    /// Restore's deadline, once it has begun.
    pub restore_until: Option<Timestamp>,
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
    pub groups: BTreeMap<GroupName, GroupRecord>,
    pub moves: Vec<Move>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shortfalls: Vec<Shortfall>,
    pub scaled: Vec<Scaled>,
    /// Those that target the groups' instances.
    pub balancers: Vec<Balancer>,
    pub deregistered: Vec<Deregistered>,
    pub skipped: Vec<Note>,

    #[serde(default, skip_serializing_if = "is_default")]
    pub lost: Losses,
    pub waits: BTreeMap<Step, Vec<Wait>>,
}

/// Why a roll goes to Restore.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ending {
    pub outcome: Outcome,
    pub cause: Option<String>,
    pub next_step: Option<String>,
}

impl Ending {
    pub fn plain(outcome: Outcome) -> Self {
        Self { outcome, cause: None, next_step: None }
    }

    pub fn failed(cause: impl ToString, next_step: &str) -> Self {
        Self::because(Outcome::Failed, cause, next_step)
    }

    pub fn aborted(cause: impl ToString) -> Self {
        Self::because(Outcome::Aborted, cause, "To replace the remaining nodes, run again.")
    }

    pub fn because(outcome: Outcome, cause: impl ToString, next_step: &str) -> Self {
        Self { outcome, cause: Some(cause.to_string()), next_step: Some(next_step.to_owned()) }
    }
}

impl History {
    pub fn remember(&mut self, group: &GroupName, leftover: Leftover) {
        if leftover == Leftover::default() {
            self.leftovers.remove(group);
        } else {
            self.leftovers.insert(group.clone(), leftover);
        }
    }
}

impl Roll {
    pub fn is_abandoned(&self, now: Timestamp) -> bool {
        self.released || has_lasted(self.heartbeat, SILENT_HOLDER, now)
    }

    /// A pod that we caused to start is failing, so no further drain may begin.
    pub fn has_trouble(&self) -> bool {
        self.moves.iter().any(|it| it.troubled) || self.drains().any(|it| it.troubled)
    }

    pub fn is_restoring(&self) -> bool {
        self.restore_until.is_some()
    }

    /// The first cause stands.
    pub fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert(ending);
    }

    pub fn note_skipped(&mut self, note: Note) {
        if self.skipped.len() < MOST_NOTES && !self.skipped.contains(&note) {
            self.skipped.push(note);
        }
    }

    pub fn drains(&self) -> impl Iterator<Item = &Drain> {
        self.groups.values().flat_map(|record| record.drains.values())
    }
}

impl Default for Journal {
    fn default() -> Self {
        Self { format: FORMAT, roll: None, history: History::default() }
    }
}

impl Journal {
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let damaged = |error: serde_json::Error| Error::JournalUnreadable {
            problem: format!("is damaged ({error})"),
            instructions: "Save a copy, check the groups' sizes, scale-in protection and suspended \
                processes against it, delete it with `kubectl -n noderoll delete configmap \
                journal`, then run `noderoll restore`",
        };
        match serde_json::from_str::<Header>(text).map_err(damaged)?.format {
            FORMAT => serde_json::from_str(text).map_err(damaged),
            other => Err(Error::JournalUnreadable {
                problem: format!("has format {other}, and this release reads format {FORMAT}"),
                instructions: "Use the release of noderoll that wrote it, or a later one",
            }),
        }
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
