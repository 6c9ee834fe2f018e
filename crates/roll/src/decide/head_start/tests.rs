use super::*;
use crate::decide::tests::*;

/// Four nodes with a surge of three, whose canary took 100 s to boot and has 60 s left to bake.
fn baking(more: &str) -> Scene {
    Scene::new(&format!("oooon{more}")).with(|it| {
        it.request.defaults.max_surge = Count(3);
        it.empty(1).purpose = Purpose::Canary;
        let record = it.record();
        record.phase = GroupPhase::Canary;
        record.canary.phase = CanaryPhase::Baking { until: ago(-60), is_chosen: true };
        record.boot_time = Some(SignedDuration::from_secs(100));
    })
}

fn bakes_for(scene: &mut Scene, seconds: i64) {
    scene.record().canary.phase = CanaryPhase::Baking { until: ago(-seconds), is_chosen: true };
}

#[test]
fn the_surge_boots_once_it_would_turn_ready_only_after_the_verdict() {
    let given = |it: &mut Scene| {
        let view = it.view();
        decide!(it, give_head_start(&view));
        format!("{} {:?}", kind(&it.record().canary.head_start), it.out.soonest)
    };
    table(
        || baking(""),
        given,
        &[
            (|_| {}, "Given Some(0)"),
            (|it| bakes_for(it, 600), "None Some(503)"),
            (|it| it.record().boot_time = None, "None None"),
            (|it| it.disruption().troubled = true, "None None"),
            (|it| it.record().canary.head_start = HeadStart::CalledOff, "CalledOff None"),
        ],
    );
}

#[test]
fn another_group_boots_its_canary_only_while_the_first_is_well() {
    let follows = |it: &mut Scene| {
        let mut view = it.view();
        view.name = GroupName::new("api");
        let record = it.roll.groups.entry(view.name.clone()).or_default();
        record.phase = GroupPhase::Queued;
        decide!(it, follow_first_canary(&view, true));
        kind(&it.roll.group(&view.name).canary.head_start)
    };
    fn began(it: &mut Scene) {
        let record = it.roll.groups.entry(GroupName::new("api")).or_default();
        record.canary.head_start = HeadStart::Given;
    }
    table(
        || baking(""),
        follows,
        &[
            (|_| {}, "Given"),
            (|it| bakes_for(it, 600), "None"),
            (|it| it.request.defaults.canary = 0, "None"),
            (|it| it.record().canary.relapses = 1, "None"),
            (
                |it| {
                    began(it);
                    it.disruption().troubled = true;
                },
                "CalledOff",
            ),
        ],
    );
}

#[test]
fn early_instances_are_held_until_the_verdict_and_given_back_if_the_canary_falters() {
    let base = || {
        baking("sb").with(|it| {
            it.record().canary.head_start = HeadStart::Given;
            it.member(6).is_early = true;
        })
    };
    let held = |it: &mut Scene| {
        decide!(it, hold_early_instances());
        let record = it.record();
        let early = record.members.iter().filter(|(_, it)| it.is_early).map(|(id, _)| id);
        format!("{}; {}", names(early), names(record.drains.keys()))
    };
    table(
        base,
        held,
        &[
            (|_| {}, "i-6 i-7; i-1"),
            (|it| it.record().enter(GroupPhase::Rolling, NOW), "; i-1"),
            (|it| it.record().capacity.baseline += 1, "i-6; i-1"),
            (|it| (it.record().capacity.baseline, it.member(7).is_early) = (5, true), "i-7; i-1"),
            (|it| it.record().canary.head_start = HeadStart::CalledOff, "i-6 i-7; i-1 i-6 i-7"),
            (Scene::restore, "i-6; i-1"),
        ],
    );
}
