//! What dispatch remembers of each group's target, and which groups are therefore due to roll.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use jiff::Timestamp;
use roll::model::GroupName;
use serde::{Deserialize, Serialize};

use crate::names;

/// How often a target is tried again after a roll that failed before it took the lock.
const MOST_FALSE_STARTS: u32 = 3;

/// The fingerprint of what each selected group launches now.
pub type Targets = BTreeMap<GroupName, String>;

pub enum Occasion {
    Sweep,
    RollEnded,
    Change { groups: Vec<GroupName>, time: Option<Timestamp> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Triggers {
    /// Keeps names apart from those that a deleted record gave out.
    since: Timestamp,
    /// Keeps names apart when a group returns to an earlier target.
    rolls: u64,
    groups: BTreeMap<GroupName, Memory>,
    /// Written before the execution is started, and kept until that is seen to have ended.
    pub launch: Option<Launch>,
    #[serde(default)]
    false_starts: BTreeMap<GroupName, FalseStarts>,
    /// The failed version that each group launches again, of which people have been told.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    relapses: BTreeMap<GroupName, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct FalseStarts {
    target: String,
    count: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Memory {
    FirstSeen {
        target: String,
        at: Timestamp,
    },
    Attempted {
        target: String,
    },
    /// Due, whatever its target.
    Owed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub name: String,
    pub groups: Vec<GroupName>,
}

impl Triggers {
    pub fn new(now: Timestamp) -> Self {
        Self {
            since: now,
            rolls: 0,
            groups: BTreeMap::new(),
            launch: None,
            false_starts: BTreeMap::new(),
            relapses: BTreeMap::new(),
        }
    }

    /// Whether the next sweep would take every group as it finds it.
    pub fn is_blank(&self) -> bool {
        self.groups.is_empty() && self.launch.is_none()
    }

    /// Only a sweep takes a new group as it finds it: another group's event must not, since this
    /// group's own may be right behind.
    pub fn notice(&mut self, occasion: &Occasion, targets: &Targets, now: Timestamp) {
        match occasion {
            Occasion::RollEnded => {}
            Occasion::Sweep => {
                self.groups.retain(|group, _| targets.contains_key(group));
                self.false_starts.retain(|group, it| targets.get(group) == Some(&it.target));
                for (group, target) in targets {
                    let seen = Memory::FirstSeen { target: target.clone(), at: now };
                    self.groups.entry(group.clone()).or_insert(seen);
                }
            }
            Occasion::Change { groups, time } => {
                for group in groups {
                    let has_no_earlier_target = match self.groups.get(group) {
                        None => true,
                        // A sweep came between the change and its event, whose time is in seconds.
                        Some(Memory::FirstSeen { at, .. }) => {
                            time.is_some_and(|time| time.as_second() < at.as_second())
                        }
                        Some(Memory::Attempted { .. } | Memory::Owed) => false,
                    };
                    if has_no_earlier_target {
                        self.groups.insert(group.clone(), Memory::Owed);
                    }
                }
            }
        }
    }

    /// Returns those that are news.
    pub fn note_relapses(&mut self, all: BTreeMap<GroupName, String>) -> Vec<(GroupName, String)> {
        let told = std::mem::replace(&mut self.relapses, all.clone());
        all.into_iter().filter(|(group, version)| told.get(group) != Some(version)).collect()
    }

    /// Empty while a launch is open.
    pub fn due(&self, targets: &Targets) -> Vec<GroupName> {
        let is_due = |group: &GroupName, current: &String| match self.groups.get(group) {
            None => false,
            Some(Memory::Owed) => true,
            Some(Memory::FirstSeen { target, .. } | Memory::Attempted { target }) => {
                target != current
            }
        };
        let due = targets.iter().filter(|(group, target)| is_due(group, target));
        due.filter(|_| self.launch.is_none()).map(|(group, _)| group.clone()).collect()
    }

    /// Takes these groups' targets as dealt with, whatever comes of them.
    pub fn settle(&mut self, groups: &[GroupName], targets: &Targets) {
        for (group, target) in targets.iter().filter(|(group, _)| groups.contains(group)) {
            self.groups.insert(group.clone(), Memory::Attempted { target: target.clone() });
        }
    }

    pub fn open_launch(&mut self, groups: Vec<GroupName>, targets: &Targets) -> Launch {
        self.settle(&groups, targets);
        self.rolls = self.rolls.saturating_add(1);
        let source = format!("{} {targets:?}", self.since);
        let name = names::derived("template", &self.rolls.to_string(), &source);
        let launch = Launch { name, groups };
        self.launch = Some(launch.clone());
        launch
    }

    /// A roll that was put off, by the lock or the window, is no attempt.
    pub fn close_launch(&mut self, was_put_off: bool) {
        if let Some(launch) = self.launch.take()
            && was_put_off
        {
            self.groups.extend(launch.groups.into_iter().map(|group| (group, Memory::Owed)));
        }
    }

    /// Nor is one that failed before it took the lock, unless that keeps happening.
    pub fn close_false_start(&mut self) {
        let Some(launch) = self.launch.take() else { return };
        for group in launch.groups {
            let Some(Memory::Attempted { target }) = self.groups.get(&group).cloned() else {
                continue;
            };
            let earlier = self.false_starts.remove(&group).filter(|it| it.target == target);
            let count = earlier.map_or(0, |it| it.count);
            if count < MOST_FALSE_STARTS {
                self.false_starts.insert(group.clone(), FalseStarts { target, count: count + 1 });
                self.groups.insert(group, Memory::Owed);
            }
        }
    }
}
