//! The phases as the journal stores them: flags and times beside their owner's other fields.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::*;
use crate::report::Stage;

macro_rules! stored_as {
    ($($Phase:ty => $Stored:ty),*) => {$(
        impl Serialize for $Phase {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                <$Stored>::from(Clone::clone(self)).serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $Phase {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$Stored>::deserialize(deserializer).map(Self::from)
            }
        }
    )*};
}

stored_as!(RollPhase => StoredRoll, GroupPhase => StoredGroup, CanaryPhase => StoredCanary);
stored_as!(NodePhase => StoredNode, DrainPhase => StoredDrain, Traffic => StoredTraffic);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredRoll {
    paused_since: Option<Timestamp>,
    ending: Option<Ending>,
    restore_until: Option<Timestamp>,
}

impl From<StoredRoll> for RollPhase {
    fn from(StoredRoll { paused_since, ending, restore_until }: StoredRoll) -> Self {
        match (ending, restore_until) {
            (Some(ending), Some(until)) => Self::Restoring { ending, until },
            (Some(ending), None) => Self::Stopping { ending, paused_since },
            (None, _) => paused_since.map_or(Self::Rolling, |since| Self::Paused { since }),
        }
    }
}

impl From<RollPhase> for StoredRoll {
    fn from(phase: RollPhase) -> Self {
        let (paused_since, restore_until) = (phase.paused_since(), phase.restore_until());
        Self { paused_since, ending: phase.ending().cloned(), restore_until }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredGroup {
    stage: Stage,
    put_back: Option<Leftover>,
}

impl From<StoredGroup> for GroupPhase {
    fn from(stored: StoredGroup) -> Self {
        match stored.stage {
            Stage::Queued => Self::Queued,
            Stage::Canary => Self::Canary,
            Stage::Rolling => Self::Rolling,
            Stage::Returning => Self::Shrinking,
            Stage::Done => stored.put_back.map_or(Self::Done, Self::Restored),
        }
    }
}

impl From<GroupPhase> for StoredGroup {
    fn from(phase: GroupPhase) -> Self {
        Self { stage: phase.stage(), put_back: phase.leftover().cloned() }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredCanary {
    chosen: bool,
    bake_until: Option<Timestamp>,
    passed: bool,
}

impl From<StoredCanary> for CanaryPhase {
    fn from(stored: StoredCanary) -> Self {
        match stored.bake_until {
            _ if stored.passed => Self::Passed,
            Some(until) => Self::Baking { until, is_chosen: stored.chosen },
            None if stored.chosen => Self::Moving,
            None => Self::Choosing,
        }
    }
}

impl From<CanaryPhase> for StoredCanary {
    fn from(phase: CanaryPhase) -> Self {
        let passed = phase == CanaryPhase::Passed;
        Self { chosen: phase.is_chosen(), bake_until: phase.bake_until(), passed }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredNode {
    #[serde(skip_serializing_if = "is_default")]
    unproven_since: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "is_default")]
    gone: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    vanished: bool,
}

impl From<StoredNode> for NodePhase {
    fn from(stored: StoredNode) -> Self {
        match stored.unproven_since {
            _ if stored.gone => Self::Gone { maybe_detached: stored.vanished },
            Some(since) => Self::Starting { since },
            None => Self::Checked,
        }
    }
}

impl From<NodePhase> for StoredNode {
    fn from(phase: NodePhase) -> Self {
        let vanished = phase == NodePhase::Gone { maybe_detached: true };
        Self { unproven_since: phase.unproven_since(), gone: phase.is_gone(), vanished }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredDrain {
    #[serde(default, skip_serializing_if = "is_default")]
    awaiting_hook: bool,
    cordoned_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    emptied_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    terminating_since: Option<Timestamp>,
}

impl From<StoredDrain> for DrainPhase {
    fn from(stored: StoredDrain) -> Self {
        let mut phase = if stored.awaiting_hook { Self::AwaitingHook } else { Self::Chosen };
        stored.cordoned_at.into_iter().for_each(|at| phase.cordon(at));
        stored.emptied_at.into_iter().for_each(|at| phase.empty(at));
        stored.terminating_since.into_iter().for_each(|at| phase.terminate(at));
        phase
    }
}

impl From<DrainPhase> for StoredDrain {
    fn from(phase: DrainPhase) -> Self {
        let (cordoned_at, emptied_at) = (phase.cordoned_at(), phase.emptied_at());
        let awaiting_hook = phase == DrainPhase::AwaitingHook;
        Self {
            awaiting_hook,
            cordoned_at,
            emptied_at,
            terminating_since: phase.terminating_since(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredTraffic {
    #[serde(skip_serializing_if = "is_default")]
    last_target_since: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    left_balancers_at: Option<Timestamp>,
}

impl From<StoredTraffic> for Traffic {
    fn from(stored: StoredTraffic) -> Self {
        match (stored.left_balancers_at, stored.last_target_since) {
            (Some(at), _) => Self::Left { at },
            (None, Some(since)) => Self::LastTarget { since },
            (None, None) => Self::Serving,
        }
    }
}

impl From<Traffic> for StoredTraffic {
    fn from(traffic: Traffic) -> Self {
        let left_balancers_at = traffic.left_at();
        Self { last_target_since: traffic.last_target_since(), left_balancers_at }
    }
}
