//! What the journal holds of one node's way past its hooks.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::model::{Hook, HookPoint};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Gate {
    /// The keys of the hooks that have said to go on.
    #[serde(skip_serializing_if = "is_default")]
    pub passed: BTreeSet<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub wait: Option<HookWait>,
}

/// The node has reached a point, and the next hook there has not let it pass.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HookWait {
    pub at: HookPoint,
    /// `hookTimeout` runs from here.
    pub since: Timestamp,
    pub answered_at: Option<Timestamp>,
    pub words: String,
    /// It is not asked again.
    pub failed: bool,
}

impl HookWait {
    pub fn new(at: HookPoint, since: Timestamp) -> Self {
        Self { at, since, answered_at: None, words: String::new(), failed: false }
    }
}

impl Gate {
    /// The first hook at this point that has not been passed.
    pub fn next<'h>(&self, hooks: &'h [Hook], at: HookPoint) -> Option<&'h Hook> {
        hooks.iter().find(|it| it.at == at && !self.passed.contains(&it.key()))
    }

    pub fn is_waiting(&self) -> bool {
        self.wait.as_ref().is_some_and(|it| !it.failed)
    }
}
