use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::report::Outcome;

const EARLY: Timestamp = Timestamp::constant(60, 0);
const LATE: Timestamp = Timestamp::constant(120, 0);

fn ending(outcome: Outcome) -> Ending {
    Ending { outcome, cause: None, next_step: None }
}

#[track_caller]
fn assert_stored<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(
    rows: impl IntoIterator<Item = (T, Value)>,
) {
    for (phase, stored) in rows {
        let mut written = json!(phase);
        written.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        assert_eq!(written, stored);
        assert_eq!(serde_json::from_value::<T>(stored).unwrap(), phase);
    }
}

#[test]
fn each_phase_is_stored_as_flags_and_times() {
    let failed = || ending(Outcome::Failed);
    assert_stored([
        (RollPhase::Rolling, json!({})),
        (RollPhase::Paused { since: EARLY }, json!({"pausedSince": EARLY})),
        (
            RollPhase::Stopping { ending: failed(), paused_since: Some(EARLY) },
            json!({"pausedSince": EARLY, "ending": failed()}),
        ),
        (
            RollPhase::Restoring { ending: failed(), until: LATE },
            json!({"ending": failed(), "restoreUntil": LATE}),
        ),
    ]);
    assert_stored([
        (GroupPhase::Queued, json!({"stage": "queued"})),
        (GroupPhase::Canary, json!({"stage": "canary"})),
        (GroupPhase::Rolling, json!({"stage": "rolling"})),
        (GroupPhase::Shrinking, json!({"stage": "returning"})),
        (GroupPhase::Done, json!({"stage": "done"})),
        (
            GroupPhase::Restored(Leftover::default()),
            json!({"stage": "done", "putBack": Leftover::default()}),
        ),
    ]);
    assert_stored([
        (CanaryPhase::Choosing, json!({"chosen": false, "passed": false})),
        (CanaryPhase::Moving, json!({"chosen": true, "passed": false})),
        (
            CanaryPhase::Baking { until: LATE, is_chosen: true },
            json!({"chosen": true, "bakeUntil": LATE, "passed": false}),
        ),
        (CanaryPhase::Passed, json!({"chosen": true, "passed": true})),
    ]);
    assert_stored([
        (NodePhase::Starting { since: EARLY }, json!({"unprovenSince": EARLY})),
        (NodePhase::Checked, json!({})),
        (NodePhase::Gone { maybe_detached: false }, json!({"gone": true})),
        (NodePhase::Gone { maybe_detached: true }, json!({"gone": true, "vanished": true})),
    ]);
    let empty = || DrainPhase::Empty { cordoned: None, since: EARLY };
    assert_stored([
        (DrainPhase::AwaitingHook, json!({"awaitingHook": true})),
        (DrainPhase::Chosen, json!({})),
        (DrainPhase::Evicting { cordoned: EARLY }, json!({"cordonedAt": EARLY})),
        (empty(), json!({"emptiedAt": EARLY})),
        (
            DrainPhase::Terminating { since: LATE, back_to: empty().into() },
            json!({"emptiedAt": EARLY, "terminatingSince": LATE}),
        ),
    ]);
    assert_stored([
        (Traffic::Serving, json!({})),
        (Traffic::LastTarget { since: EARLY }, json!({"lastTargetSince": EARLY})),
        (Traffic::Left { at: LATE }, json!({"leftBalancersAt": LATE})),
    ]);
}

#[test]
fn the_first_ending_stands_and_only_an_ended_roll_is_restored() {
    let mut phase = RollPhase::Rolling;
    phase.restore(LATE);
    phase.pause(EARLY);
    phase.pause(LATE);
    assert_eq!(phase, RollPhase::Paused { since: EARLY });
    phase.end(ending(Outcome::Failed));
    phase.end(ending(Outcome::Aborted));
    phase.restore(LATE);
    phase.pause(LATE);
    assert_eq!(phase, RollPhase::Restoring { ending: ending(Outcome::Failed), until: LATE });
}

#[test]
fn nothing_that_happens_to_a_node_ends_its_termination() {
    let mut phase = DrainPhase::Chosen;
    phase.cordon(EARLY);
    phase.empty(EARLY);
    phase.terminate(LATE);
    phase.uncordon();
    phase.cordon(LATE);
    assert_eq!(phase.terminating_since(), Some(LATE));
    phase.retract_termination();
    assert_eq!(phase, DrainPhase::Evicting { cordoned: LATE });
}
