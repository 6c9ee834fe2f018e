//! What is remembered of the versions that a group has launched, so that it can go back.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Target, is_default};
use crate::model::{Group, Source, Swap};

const MOST_FAILED: usize = 5;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Memory {
    /// What the serving nodes ran before the last change of target: one version of each template,
    /// the most common first.
    #[serde(skip_serializing_if = "is_default")]
    pub good: Vec<Source>,
    /// The target that it was left for. The last few nodes of a roll say nothing new.
    #[serde(skip_serializing_if = "is_default")]
    pub left_for: Option<Target>,
    /// When the roll began that left it.
    #[serde(skip_serializing_if = "is_default")]
    pub left_at: Timestamp,
    /// The last target that a roll saw through.
    #[serde(skip_serializing_if = "is_default")]
    pub proven: Option<Target>,
    /// The latest last.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: Vec<Target>,
    /// Recorded before it is made, so only a reading tells whether it is in place.
    #[serde(skip_serializing_if = "is_default")]
    pub pin: Vec<Swap>,
}

impl Memory {
    pub fn note_failed(&mut self, target: &Target) {
        self.proven.take_if(|it| it == target);
        self.failed.retain(|it| it != target);
        self.failed.push(target.clone());
        self.failed.drain(..self.failed.len().saturating_sub(MOST_FAILED));
    }

    pub fn note_proven(&mut self, target: &Target) {
        self.failed.retain(|it| it != target);
        self.proven = Some(target.clone());
    }

    pub fn note_good(&mut self, serving: Vec<Source>, target: &Target) {
        if !serving.is_empty() && self.left_for.as_ref() != Some(target) {
            (self.good, self.left_for) = (serving, Some(target.clone()));
        }
    }

    /// The swaps that would lift what is still in place of the pin.
    pub fn lifting(&self, group: &Group) -> Vec<Swap> {
        self.pin.iter().map(Swap::reversed).filter(|it| it.applies_to(group)).collect()
    }

    /// Whether the pin is gone, and the group launches a failed target again.
    pub fn has_relapsed(&self, group: &Group, target: &Target) -> bool {
        !self.pin.is_empty() && self.lifting(group).is_empty() && self.failed.contains(target)
    }

    /// Whether an older release would do harm by dropping it.
    pub fn needs_format_2(&self) -> bool {
        !self.failed.is_empty() || !self.pin.is_empty()
    }
}

/// What one roll knows of a group's target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Verdict {
    /// The serving nodes ran it before this roll, so a failure is not its doing.
    #[default]
    Unchanged,
    OnTrial,
    /// The roll's failure points at the new nodes.
    Suspect,
    /// The group is going back, or has gone.
    Left,
}
