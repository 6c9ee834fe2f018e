//! The journal and its lock: who may act, and what happens when it is damaged or lost.

use roll::state::RECORD;
use roll::{Next, Outcome};
use serde_json::{Value, json};
use simulation::{RunId, World, request};

use crate::shop::{OLD_NODES, shop, web};
use crate::verdict::*;

const DAMAGED: &str = r#"{"format": 1, "roll": {"id": "#;
const NEWER: &str = r#"{"format": 99, "roll": null}"#;

/// A roll that has surged, lifted the max size and cordoned its first node.
fn in_mid_drain() -> (World, RunId) {
    let mut world = shop(web(3).max_size(3)).build();
    let run = world.start(request());
    world.run_until(|world| !world.evictions().is_empty());
    (world, run)
}

#[test]
fn a_damaged_or_newer_journal_is_refused_and_never_overwritten() {
    for text in [DAMAGED, NEWER] {
        let mut world = shop(web(3)).build();
        world.cluster_mut().set_record(RECORD, text);

        for request in [request(), request().take_over(), request().restore_only().take_over()] {
            let report = world.roll(request);

            assert_ended(&world, &report, Outcome::Blocked, 3);
            assert_summary_names(&report, &["noderoll/journal"]);
        }
        assert_eq!(world.cluster().record(RECORD), Some(text));
        assert_untouched(&mut world);
    }
}

#[test]
fn a_journal_that_is_damaged_in_mid_roll_stops_the_roll_and_is_not_overwritten() {
    let (mut world, run) = in_mid_drain();

    world.cluster_mut().set_record(RECORD, DAMAGED);
    let report = world.finish(run);

    assert_ended(&world, &report, Outcome::Failed, 5);
    assert_summary_names(&report, &["noderoll/journal"]);
    assert_eq!(world.cluster().record(RECORD), Some(DAMAGED));
    assert!(world.terminations().is_empty());
    world.assert_promises_kept();
}

#[test]
fn a_journal_that_is_deleted_in_mid_roll_frees_the_nodes_and_says_what_may_remain() {
    let (mut world, run) = in_mid_drain();

    world.delete_journal();
    let report = world.finish(run);
    world.run_for("2m");

    assert_ended(&world, &report, Outcome::Failed, 5);
    assert_a_note_names(&report.left_behind, &["AZRebalance"]);
    assert!(world.terminations().is_empty());
    for node in world.cluster().nodes() {
        let is_free = !node.unschedulable && node.taints.is_empty() && node.annotations.is_empty();
        assert!(is_free, "{node:#?}");
    }
    world.assert_promises_kept();
}

#[test]
fn a_second_roll_is_refused_while_the_first_is_alive_however_long_it_runs() {
    let mut world = shop(web(3)).build();
    let first = world.start(request().bake_time("30m"));
    world.run_for("20m");

    for request in [request(), request().restore_only()] {
        let refused = world.roll(request);

        assert_ended(&world, &refused, Outcome::Locked, 4);
        assert_summary_names(&refused, &["roll-1"]);
    }
    let report = world.finish(first);
    assert_rolled(&world, &report, 3);
    assert!(world.writes().iter().all(|write| write.run == first));
    assert_no_harm(&mut world);
}

#[test]
fn a_dead_roll_is_taken_over_at_once_only_on_request() {
    let (mut world, run) = in_mid_drain();
    world.kill(run);

    let refused = world.roll(request());
    let report = world.roll(request().take_over());

    assert_ended(&world, &refused, Outcome::Locked, 4);
    assert_rolled(&world, &report, 3);
    assert_eq!(replaced(&world), OLD_NODES);
    assert_no_harm(&mut world);
}

#[test]
fn a_dead_roll_is_taken_over_unasked_after_ten_minutes_of_silence() {
    let (mut world, run) = in_mid_drain();
    world.kill(run);

    world.run_for("9m30s");
    let refused = world.roll(request());
    world.run_for("31s");
    let report = world.roll(request());

    assert_ended(&world, &refused, Outcome::Locked, 4);
    assert_rolled(&world, &report, 3);
    assert_eq!(world.peak_instances("web"), 4);
    assert_no_harm(&mut world);
}

#[test]
fn a_live_roll_that_is_taken_over_stops_and_leaves_the_rest_to_the_new_holder() {
    let (mut world, first) = in_mid_drain();

    let report = world.roll(request().take_over());
    let ousted = world.finish(first);

    assert_ended(&world, &ousted, Outcome::Locked, 4);
    assert_rolled(&world, &report, 3);
    assert_eq!(replaced(&world), OLD_NODES);
    assert_no_harm(&mut world);
}

#[test]
fn restore_undoes_a_dead_roll_without_going_on_with_it() {
    let (mut world, run) = in_mid_drain();
    world.kill(run);
    assert!(!world.leftovers().is_empty());

    let restored = world.roll(request().restore_only().take_over());
    let again = world.roll(request().restore_only());

    assert_ended(&world, &restored, Outcome::Restored, 0);
    assert_ended(&world, &again, Outcome::NothingToDo, 0);
    assert_eq!(world.terminations().len(), 1, "only the surplus goes");
    assert_eq!((world.group("web").desired, world.group("web").max), (3, 3));
    assert_no_harm(&mut world);
}

#[test]
fn a_redriven_step_of_a_finished_roll_changes_nothing() {
    let (mut world, run) = in_mid_drain();
    world.abort();
    world.finish(run);
    assert!(!world.outdated_nodes("web").is_empty(), "a step would have nothing to do anyway");
    let writes = world.writes().len();

    for step in [
        Next::Snapshot,
        Next::ScaleUp,
        Next::ValidateNodes,
        Next::CordonAndDrain,
        Next::Terminate,
        Next::Restore,
    ] {
        let redriven = world.redrive(run, step);
        world.finish(redriven);

        assert_eq!(world.writes().len(), writes, "{step:?}\n{}", world.recent_trace());
    }
    assert_no_harm(&mut world);
}

#[test]
fn a_job_that_an_older_journal_awaits_does_not_fail_the_roll() {
    let (mut world, run) = in_mid_drain();
    world.kill(run);
    let mut journal: Value = serde_json::from_str(world.cluster().record(RECORD).unwrap()).unwrap();
    let job = json!({
        "workload": {"apiVersion": "batch/v1", "kind": "Job", "namespace": "ci", "name": "report"},
        "controllers": ["job-uid"],
        "readyBefore": 1,
        "missing": 1,
    });
    journal["roll"]["moves"].as_array_mut().unwrap().push(job);
    world.cluster_mut().set_record(RECORD, &journal.to_string());

    let report = world.roll(request().take_over());

    assert_eq!(report.outcome, Outcome::Rolled, "{}", report.summary);
}
