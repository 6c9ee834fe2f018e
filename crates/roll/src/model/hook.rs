//! The operator's own checks, which a roll asks before it goes on with a node.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{GroupName, InstanceId, NodeName, Zone};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookPoint {
    /// A new node, before it counts.
    NodeUsable,
    /// Before the cordon.
    BeforeDrain,
    /// Before the last proof of emptiness.
    BeforeTerminate,
}

impl HookPoint {
    pub const ALL: [Self; 3] = [Self::NodeUsable, Self::BeforeDrain, Self::BeforeTerminate];

    pub const fn name(self) -> &'static str {
        match self {
            Self::NodeUsable => "nodeUsable",
            Self::BeforeDrain => "beforeDrain",
            Self::BeforeTerminate => "beforeTerminate",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Hook {
    pub at: HookPoint,
    #[serde(flatten)]
    pub program: Program,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Program {
    /// A Lambda function's name or ARN.
    Function(String),
    /// Never empty.
    Command(Vec<String>),
}

impl Hook {
    /// What the journal knows it by, since a roll that takes over may have other hooks. FNV-1a,
    /// which unlike the standard hasher is the same in every release.
    pub fn key(&self) -> u32 {
        let text = serde_json::to_vec(self).unwrap_or_default();
        text.iter()
            .fold(0x811c_9dc5, |hash, byte| (hash ^ u32::from(*byte)).wrapping_mul(0x0100_0193))
    }
}

/// Without a command's arguments, which may hold a secret.
impl fmt::Display for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match &self.program {
            Program::Function(name) => name.rsplit("function:").next(),
            Program::Command(words) => words.first().map(String::as_str),
        };
        write!(f, "{} hook {}", self.at.name(), name.unwrap_or_default())
    }
}

/// What a hook is given, as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HookQuestion {
    pub at: HookPoint,
    pub cluster: String,
    pub roll_id: String,
    pub group: GroupName,
    pub instance: InstanceId,
    pub node: NodeName,
    pub zone: Zone,
}

/// With the hook's own words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookAnswer {
    Proceed,
    Wait(String),
    Fail(String),
}
