use super::*;
use crate::decide::preflight::managed::{cover, refusal, releases};
use crate::decide::restore::settings::plan_undo;
use crate::decide::tests::*;

fn managed() -> Scene {
    Scene::new("oon").with(Scene::manage)
}

fn set_status(scene: &mut Scene, status: &str) {
    scene.nodegroup = Ok(Some(Nodegroup { status: status.to_owned(), ..Nodegroup::default() }));
}

fn eks_updates(scene: &mut Scene) {
    set_status(scene, Nodegroup::UPDATING);
    scene.version_update = Some("u-1".to_owned());
}

fn lift(scene: &mut Scene) {
    scene.record().settings.intend_max(3, 10);
}

#[test]
fn only_an_update_of_the_nodes_ends_the_roll() {
    let judge = |it: &mut Scene| {
        ask!(it, watch_nodegroups());
        let (now, managed) = (it.now, it.record().managed.clone().unwrap());
        let surplus = managed
            .left_to_eks
            .as_ref()
            .and_then(|it| it.surplus)
            .map(|it| it.desired - it.baseline);
        format!("{} {surplus:?} {}", managed.is_busy(now), it.said()).trim().to_owned()
    };
    table(
        managed,
        judge,
        &[
            (|_| {}, "false None"),
            (|it| set_status(it, Nodegroup::UPDATING), "true None"),
            (|it| set_status(it, "DEGRADED"), "false None"),
            (eks_updates, "true Some(1) EksUpdate"),
            (|it| it.nodegroup = Err(denied()), "false None Error"),
        ],
    );
}

#[test]
fn only_a_group_that_is_well_and_may_be_written_to_is_rolled() {
    let judge = |it: &mut Scene, may_write_managed| {
        let (group, options) =
            (it.group().clone(), Options { may_write_managed, ..Options::default() });
        kinds(it.ask(|roll, input, _| refusal(roll.group(&web()), input, &group, &options)))
    };
    table(
        managed,
        |it| judge(it, None),
        &[
            (|_| {}, ""),
            (|it| set_status(it, Nodegroup::UPDATING), ""),
            (|it| set_status(it, "DEGRADED"), "NotActive"),
            (|it| it.nodegroup = Ok(None), "NotActive"),
            (eks_updates, "EksUpdating"),
            (|it| it.nodegroup = Err(denied()), "Unreadable"),
        ],
    );
    assert_eq!(judge(&mut managed(), Some(false)), "StackLacksManaged");
}

#[test]
fn sizes_go_back_through_eks_unless_it_will_not_have_them() {
    let judge = |it: &mut Scene| {
        ask!(it, watch_nodegroups());
        let view = it.view();
        let undo = decide!(it, plan_undo(&view));
        undo.map_or(it.said(), |it| kinds(it.safe_changes()))
    };
    let base = || {
        managed().with(lift).with(Scene::restore).with(|it| it.record().phase = GroupPhase::Done)
    };
    table(
        base,
        judge,
        &[
            (|_| {}, "Bounds"),
            (|it| set_status(it, Nodegroup::UPDATING), "AwaitsEks"),
            (|it| note_update(it.record(), Some(&refused()), ago(60)), "Bounds"),
            (|it| note_update(it.record(), Some(&refused()), ago(200)), ""),
            (eks_updates, ""),
        ],
    );
}

#[test]
fn a_plan_names_the_pods_that_would_fail_an_update_by_eks() {
    let judge = |it: &mut Scene| {
        let groups = [it.group().clone()];
        assert_eq!(it.ask(|_, input, _| releases(input, &groups))[0].blockers, []);
        let covered = it.ask(|_, input, _| cover(input, &groups));
        kinds(covered[0].blockers.iter().map(|(_, concern)| concern))
    };
    table(
        || managed().with(|it| it.cart(&[1])),
        judge,
        &[
            (|_| {}, ""),
            (|it| _ = it.budget(1), ""),
            (|it| _ = it.budget(0), "Blocks"),
            (|it| it.budget(0).expected_pods = 2, "BudgetShort"),
            (|it| (0..2).for_each(|_| _ = it.budget(1)), "Blocks"),
            (|it| it.pod(0).grace_seconds = 1800, "LongGrace"),
            // EKS heeds no annotation.
            (|it| *it.pod(0).annotations = label(DO_NOT_EVICT, "true"), ""),
        ],
    );
}
