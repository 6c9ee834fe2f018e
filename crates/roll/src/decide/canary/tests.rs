use super::*;
use crate::decide::tests::*;

/// Its old node is empty, and its new one works.
fn moved() -> Scene {
    Scene::new("oon").with(|it| {
        it.empty(1).purpose = Purpose::Canary;
        (it.record().phase, it.record().canary.phase) = (GroupPhase::Canary, CanaryPhase::Moving);
    })
}

fn baked() -> Scene {
    moved()
        .with(|it| it.record().canary.phase = CanaryPhase::Baking { until: NOW, is_chosen: true })
}

fn judged(scene: &mut Scene) -> String {
    let view = scene.view();
    if is_verdict_due(&scene.roll, &scene.input(), &view) {
        ask!(scene, revisit_canary(&view));
    }
    ask!(scene, bake(&view, NOW));
    format!("{} {}", kind(&scene.record().canary.phase), scene.said()).trim().to_owned()
}

#[test]
fn the_bake_begins_once_the_moved_pods_are_ready_on_a_working_node() {
    table(
        moved,
        judged,
        &[
            (|_| {}, "Baking Baking KeptForBake"),
            (|it| it.drain(1).phase.refill(), "Moving"),
            (|it| _ = it.disruption().awaited_by.insert(web()), "Moving"),
            (|it| it.kill(3), "Moving"),
            (Scene::pause, "Moving"),
        ],
    );
}

#[test]
fn the_canary_passes_only_if_all_is_well_at_the_end_of_the_bake() {
    table(
        baked,
        judged,
        &[
            (|_| {}, "Passed"),
            (
                |it| {
                    it.record().canary.phase =
                        CanaryPhase::Baking { until: ago(-1), is_chosen: true }
                },
                "Baking Baking KeptForBake",
            ),
            (|it| _ = it.disruption().watched_by.insert(web()), "Baking"),
            (|it| it.kill(3), "Moving"),
            (
                |it| {
                    it.workload("DaemonSet", "cni", &[3]);
                    it.pod(0).ready = false;
                },
                "Moving",
            ),
            (
                |it| {
                    it.cart(&[2, 3]);
                    (it.pod(1).ready, it.pod(1).relapsed) = (false, true);
                },
                "Moving",
            ),
            (
                |it| {
                    it.kill(3);
                    it.record().canary.relapses = 2;
                },
                "Moving UnstableCanary",
            ),
        ],
    );
}

#[test]
fn an_alarm_that_fires_ends_the_roll() {
    let base = || {
        Scene::new("o").with(|it| {
            it.request.alarms.push("errors".to_owned());
            it.alarms.push(Alarm {
                name: "errors".to_owned(),
                firing: true,
                reason: String::new(),
            });
        })
    };
    table(
        base,
        |it| {
            ask!(it, watch_alarms());
            it.said()
        },
        &[
            (|_| {}, "Alarm"),
            (|it| it.alarms[0].firing = false, ""),
            (|it| it.request.alarms.clear(), ""),
        ],
    );
}
