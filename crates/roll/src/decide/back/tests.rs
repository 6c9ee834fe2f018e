use serde_json::json;

use super::failing::find_broken_nodes;
use super::versions::{unpinned, weigh_versions};
use super::*;
use crate::decide::target::{target_of, templates_of};
use crate::decide::tests::*;

/// The roll from version 1 to 2 has failed by its new nodes.
fn failed() -> Scene {
    Scene::new("oonn").with(|it| {
        it.set(json!({"onFailure": "rollBack"}));
        (it.record().verdict, it.record().memory.good) = (Verdict::OnTrial, vec![template("1")]);
        it.record().blame_new_nodes();
        it.end(Outcome::Failed);
    })
}

/// It has gone back, and the pin is in place.
fn pinned() -> Scene {
    failed().with(|it| {
        ask!(it, turn_back());
        let (record, reading) = (it.roll.group(&web()), it.observed.groups.get_mut(&web()));
        note_swapped(record, reading, NOW);
    })
}

#[test]
fn a_failed_roll_turns_back_if_it_is_asked_to_and_can() {
    let judge = |it: &mut Scene| {
        let has_turned = has_suspect(&it.roll) && ask!(it, turn_back());
        let said = it.said();
        let swaps = decide!(it, pending_swaps()).len();
        assert_eq!(has_turned, it.roll.phase.ending().is_none());
        format!("{swaps} {} {said}", it.view().to_replace())
    };
    table(
        || failed().with(|it| it.instance(2).source = template("2")),
        judge,
        &[
            (|_| {}, "1 3 "),
            (|it| it.set(json!({"onFailure": "stop"})), "0 1 "),
            (|it| it.record().verdict = Verdict::OnTrial, "0 1 "),
            (|it| it.image_floats = true, "0 1 NoWayBack"),
            (|it| it.launchable = Launchable::Denied(String::new()), "0 1 NoWayBack"),
            (|it| it.version = 3, "0 1 NoWayBack"),
        ],
    );
}

#[test]
fn a_pin_stays_is_lifted_or_is_forgotten() {
    let judge = |it: &mut Scene| {
        let groups = [it.group().clone()];
        it.roll.goes_back = false;
        let target = target_of(&groups[0], &it.versions(&templates_of(&groups)));
        it.record().tracked.target = target;
        it.set(json!({"onFailure": "stop"}));
        ask!(it, weigh_versions(&groups, &Options::default()));
        format!("{} {} {}", it.record().swaps.len(), it.view().to_replace(), it.said())
    };
    table(
        pinned,
        judge,
        &[
            (|_| {}, "0 2 Warning:Pinned"),
            (|it| it.version = 3, "1 4 Adopted:PinLifts"),
            (|it| (it.version, it.digests) = (3, vec!["", "a", "b", "a"]), "1 2 Adopted:PinLifts"),
            (|it| (it.version, it.launchable) = (3, Launchable::Gone), "0 2 Warning:Pinned"),
            (|it| it.group().source = template("2"), "0 2 Warning:TargetFailed"),
            (
                |it| (it.group().source, it.roll.is_triggered) = (template("2"), true),
                "0 0 Skipped:TargetFailed",
            ),
        ],
    );

    let (mut scene, mut history) = (pinned(), History::default());
    history.note_versions(&scene.roll);
    assert_eq!(unpinned(scene.group(), &history).source, template("$Latest"));
}

#[test]
fn a_node_of_the_failed_version_that_serves_nobody_goes_at_once() {
    let judge = |it: &mut Scene| {
        ask!(it, find_broken_nodes());
        kinds([1, 3].map(|number| it.member(number).health))
    };
    table(
        || pinned().with(|it| it.cart(&[1, 3, 3])),
        judge,
        &[
            (|it| it.pod(0).ready = false, "Well Well"),
            (|it| it.pod(1).ready = false, "Well Ailing"),
            (|it| (it.pod(1).ready, it.pod(2).ready) = (false, false), "Well Broken"),
            (|it| it.member(3).phase = NodePhase::Starting { since: ago(600) }, "Well Broken"),
        ],
    );
}
