use super::ties::note_ties;
use super::*;
use crate::decide::tests::*;

fn found(scene: &mut Scene) -> String {
    let view = scene.view();
    let found = candidates(&scene.roll, &scene.input(), &view);
    names(
        found.map(|it| format!("{:?} {}", it.purpose, names(it.instances.iter().map(|it| &it.id)))),
    )
}

#[test]
fn outdated_nodes_go_while_there_is_room_and_nothing_is_wrong() {
    table(
        || Scene::new("oon"),
        found,
        &[
            (|_| {}, "Replace i-1 i-2"),
            (|it| it.record().phase = GroupPhase::Canary, "Canary i-1 i-2"),
            (|it| it.member(1).order = DrainOrder::HasJob, "Replace i-2 i-1"),
            (|it| it.member(1).excluded = true, "Replace i-2"),
            (|it| *it = Scene::new("oos"), ""),
            (
                |it| {
                    *it = Scene::new("oos");
                    it.kill(2);
                },
                "Replace i-2",
            ),
            (|it| _ = it.drain(1), ""),
            (Scene::pause, ""),
            (|it| it.group().desired = 9, ""),
            (|it| it.record().tracked.differs_since = Some(NOW), ""),
            (|it| it.disruption().troubled = true, ""),
            (|it| _ = it.disruption(), "Replace i-1 i-2"),
            (|it| it.disruption().add_missing(&web(), &id(9)), ""),
        ],
    );
}

#[test]
fn surplus_goes_from_the_nodes_that_are_worth_least() {
    table(
        || Scene::new("oon").with(|it| it.record().phase = GroupPhase::Shrinking),
        found,
        &[
            (|_| {}, "Surplus i-1 i-2"),
            (|it| it.record().new_nodes_at_fault = true, "Surplus i-3"),
            (|it| it.member(2).was_draining = true, "Surplus i-2"),
            (|it| it.kill(1), "Surplus i-1"),
            (|it| it.record().capacity.baseline = 3, ""),
            // Its uncordon was refused.
            (
                |it| {
                    (it.record().new_nodes_at_fault, it.member(1).was_draining) = (true, true);
                    it.node(1, |node| node.unschedulable = true);
                },
                "",
            ),
        ],
    );
}

#[test]
fn the_last_drains_wait_to_see_where_aws_launches() {
    let base = || {
        Scene::new("onn").with(|it| {
            it.group().zones.push(Zone::new("b"));
            it.instance(3).zone = Zone::new("b");
            it.request.defaults.max_unavailable = Count(1);
            it.group().desired = 4;
            it.record().capacity =
                Capacity { baseline: 3, expected: 4, changed_at: NOW, ..Capacity::default() };
        })
    };
    table(
        base,
        |it| {
            decide!(it, note_ties());
            it.said()
        },
        &[
            (|_| {}, "ZonesUndecided"),
            (|it| it.record().capacity.changed_at = ago(30), ""),
            (|it| _ = it.group().zones.pop(), ""),
        ],
    );
}

#[test]
fn with_no_surge_a_canary_that_has_gone_still_counts() {
    let is_open = |gone| {
        let mut scene = Scene::new("ooooo");
        scene.set(serde_json::json!({"maxSurge": 0, "maxUnavailable": 2, "canary": 2}));
        scene.record().phase = GroupPhase::Canary;
        scene.record().canary = Canary { phase: CanaryPhase::Moving, gone, ..Canary::default() };
        (scene.drain(1).purpose, scene.drain(1).phase) = (Purpose::Canary, DrainPhase::default());
        candidates(&scene.roll, &scene.input(), &scene.view()).is_some()
    };
    assert_eq!((is_open(0), is_open(1)), (true, false));
}
