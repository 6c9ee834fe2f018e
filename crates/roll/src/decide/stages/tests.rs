use super::*;
use crate::decide::tests::*;

/// Adds a group that is in its canary.
fn leader(scene: &mut Scene) {
    let other = GroupRecord { phase: GroupPhase::Canary, ..scene.record().clone() };
    scene.roll.groups.insert(GroupName::new("api"), other);
}

fn advanced(scene: &mut Scene) -> String {
    decide!(scene, advance_stages());
    format!("{} {}", kind(&scene.record().phase), scene.said()).trim().to_owned()
}

#[test]
fn a_queued_group_starts_when_its_turn_has_come() {
    table(
        || Scene::new("oo").with(|it| it.record().phase = GroupPhase::Queued),
        advanced,
        &[
            (|_| {}, "Canary"),
            (|it| it.request.defaults.canary = 0, "Rolling"),
            (|it| it.record().canary.phase = CanaryPhase::Passed, "Rolling"),
            (Scene::pause, "Queued"),
            (leader, "Queued FirstCanary"),
            (
                |it| {
                    leader(it);
                    it.roll.canary_passed = true;
                },
                "Canary",
            ),
            (
                |it| {
                    leader(it);
                    it.request.max_parallel_groups = Some(1);
                },
                "Queued Turn",
            ),
        ],
    );
}

#[test]
fn a_group_with_nothing_left_to_replace_shrinks_and_is_done() {
    table(
        || Scene::new("nn"),
        advanced,
        &[
            (|_| {}, "Done"),
            (|it| it.record().capacity.baseline = 1, "Shrinking"),
            (|it| *it = Scene::new("nb"), "Rolling"),
            (|it| _ = it.drain(1), "Rolling"),
            (|it| it.record().tracked.differs_since = Some(NOW), "Done TargetDiffers"),
            (
                |it| {
                    *it = Scene::new("oo");
                    it.record().phase = GroupPhase::Done;
                    it.pause();
                },
                "Queued",
            ),
        ],
    );
}

#[test]
fn a_roll_is_over_once_its_groups_are_done_and_their_pods_are_back() {
    let base = || Scene::new("nn").with(|it| it.record().phase = GroupPhase::Done);
    table(
        base,
        |it| {
            ask!(it, see_if_over());
            it.said()
        },
        &[
            (|_| {}, "Rolled"),
            (|it| _ = it.disruption(), ""),
            (
                |it| {
                    it.cart(&[1, 2]);
                    (it.pod(0).ready, it.pod(0).relapsed) = (false, true);
                },
                "",
            ),
            (Scene::pause, "Paused"),
            (|it| it.roll.phase.pause(ago(86_400)), "PausedTooLong Paused"),
            (
                |it| {
                    *it = Scene::new("on");
                    it.close_window();
                },
                "WindowClosed",
            ),
            (
                |it| {
                    *it = Scene::new("on");
                    it.close_window();
                    it.drain(1);
                },
                "",
            ),
        ],
    );
}

#[test]
fn a_group_waits_until_those_of_a_lower_order_are_done_and_their_pods_are_back() {
    fn api(scene: &mut Scene) -> &mut GroupRecord {
        scene.roll.group(&GroupName::new("api"))
    }
    let base = || {
        Scene::new("oo").with(|it| {
            it.record().phase = GroupPhase::Queued;
            leader(it);
            it.roll.canary_passed = true;
            it.set(serde_json::json!({"overrides": [{"groups": "a*", "order": -1}]}));
        })
    };
    table(
        base,
        advanced,
        &[
            (|_| {}, "Queued EarlierGroup"),
            (|it| api(it).phase = GroupPhase::Shrinking, "Queued EarlierGroup"),
            (|it| api(it).phase = GroupPhase::Done, "Canary"),
            (
                |it| {
                    api(it).phase = GroupPhase::Done;
                    it.disruption().origins[0].group = GroupName::new("api");
                },
                "Queued EarlierGroup",
            ),
            (|it| it.request.defaults.order = -1, "Canary"),
        ],
    );
}
