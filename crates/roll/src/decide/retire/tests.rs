use serde_json::json;

use super::growth::{grow, keep_growth};
use super::*;
use crate::decide::action::Action;
use crate::decide::capacity::bounds::close_group;
use crate::decide::preflight::receiver::vet_first_node;
use crate::decide::preflight::selection::select;
use crate::decide::restore::settings::plan_undo;
use crate::decide::tests::*;

fn next() -> GroupName {
    GroupName::new("next")
}

/// The outdated instances stay in `web`, which retires with a surge of two. The others make up
/// `next`, and are its surge. Each node has one core, and each old one a pod of 400 thousandths.
fn retiring(instances: &str) -> Scene {
    let mut scene = Scene::new(instances);
    scene.set(json!({"retire": {"groups": "web", "into": "next"}, "maxSurge": 2}));
    let old = instances.matches('o').count();
    let mut group = Group { name: next(), ..scene.group().clone() };
    let mut record = scene.record().clone();
    group.instances = scene.group().instances.split_off(old);
    let (size, surge) = (old as u32, group.instances.len() as u32);
    (scene.group().desired, group.desired) = (size, surge);
    record.members.retain(|_, it| it.new);
    record.capacity = Capacity { expected: surge, ..Capacity::default() };
    record.role = Role::Receives(Intake { surge, credit: 0, is_vetted: true });
    let sizes = Sizes { min: 0, max: 10, desired: size };
    scene.record().role =
        Role::Retires(Retirement { into: Some(next()), sizes, ..Retirement::default() });
    scene.record().members.retain(|_, it| !it.new);
    scene.record().capacity.expected = size;
    scene.observed.groups.insert(next(), group);
    scene.roll.groups.insert(next(), record);
    scene.cart(&(1..=old).collect::<Vec<_>>());
    demand(&mut scene, 400);
    scene
}

fn demand(scene: &mut Scene, cpu: i64) {
    scene
        .cluster
        .pods
        .iter_mut()
        .for_each(|pod| *pod.needs.requests = [("cpu".to_owned(), cpu)].into());
}

fn intake(scene: &mut Scene) -> Intake {
    scene.roll.group(&next()).role.intake().unwrap()
}

fn set_max(scene: &mut Scene, max: u32) {
    scene.observed.groups.get_mut(&next()).unwrap().max = max;
}

fn without_receiver(scene: &mut Scene) {
    scene.record().role = Role::Retires(Retirement::default());
}

#[test]
fn the_new_group_grows_by_what_the_next_wave_needs() {
    let judge = |it: &mut Scene| {
        ask!(it, grow());
        format!("{} {}", intake(it).surge, it.said()).trim().to_owned()
    };
    table(
        || retiring("oooon"),
        judge,
        &[
            (|_| {}, "1"),
            (|it| demand(it, 600), "2"),
            (
                |it| {
                    demand(it, 600);
                    set_max(it, 1);
                },
                "1",
            ),
            (
                |it| {
                    demand(it, 600);
                    it.pause();
                },
                "1",
            ),
            (
                |it| {
                    demand(it, 600);
                    it.record().phase = GroupPhase::Canary;
                },
                "1",
            ),
            // They belong in a third group.
            (
                |it| {
                    it.cluster
                        .pods
                        .iter_mut()
                        .for_each(|pod| *pod.needs.node_selector = label("pool", "gpu"))
                },
                "1",
            ),
            (|it| *it = retiring("oooo"), "2"),
            (|it| *it = retiring("oooo").with(|it| it.record().phase = GroupPhase::Canary), "1"),
            (|it| *it = retiring("o"), "1"),
        ],
    );
    let mut scene = retiring("oon");
    scene.roll.groups.remove(&next());
    ask!(scene, grow());
    assert_eq!(scene.said(), "ReceiverDeleted");
}

#[test]
fn a_new_node_stays_only_for_a_retired_one_and_with_pods_on_it() {
    fn retired(scene: &mut Scene, gone: u32, hosts: &[usize]) {
        scene.workload("Deployment", "moved", hosts);
        let Role::Retires(it) = &mut scene.record().role else { panic!() };
        it.gone = gone;
    }
    let judge = |it: &mut Scene| {
        ask!(it, keep_growth());
        ask!(it, keep_growth());
        (it.roll.group(&next()).capacity.baseline, intake(it).surge, intake(it).credit)
    };
    table(
        || retiring("onn"),
        judge,
        &[
            (|it| retired(it, 0, &[2, 3]), (0, 2, 0)),
            (|it| retired(it, 1, &[2, 3]), (1, 1, 0)),
            (|it| retired(it, 2, &[2]), (1, 1, 1)),
            (|it| retired(it, 3, &[2, 3]), (2, 0, 1)),
            (
                |it| {
                    retired(it, 2, &[2, 3]);
                    set_max(it, 1);
                },
                (1, 1, 1),
            ),
            (
                |it| {
                    retired(it, 2, &[2, 3]);
                    it.kill(2);
                },
                (1, 1, 1),
            ),
        ],
    );
}

#[test]
fn no_drain_starts_until_the_group_may_shrink_and_its_pods_have_somewhere_to_go() {
    table(
        || retiring("oon"),
        |it| kinds(hold(&it.roll, &it.view())),
        &[
            (|_| {}, ""),
            (|it| _ = it.drain(1), ""),
            (|it| it.group().min = 2, "MinSize"),
            (
                |it| it.roll.group(&next()).change_intake(|it| it.is_vetted = false),
                "AwaitsReceiver",
            ),
            (|it| _ = it.observed.groups.remove(&next()), "AwaitsReceiver"),
            (without_receiver, "MaxSize"),
            (
                |it| {
                    without_receiver(it);
                    it.group().max = 2;
                },
                "",
            ),
            (
                |it| {
                    without_receiver(it);
                    it.drain(1);
                },
                "OneAtATime",
            ),
        ],
    );
}

#[test]
fn the_first_node_shows_whether_the_new_group_suits_the_pods() {
    fn wants_old_group(scene: &mut Scene) {
        scene.node(1, |node| node.labels.extend(label("pool", "web")));
        *scene.pod(0).needs.node_selector = label("pool", "web");
    }
    let judge = |it: &mut Scene| {
        it.roll.group(&next()).change_intake(|it| it.is_vetted = false);
        ask!(it, vet_first_node());
        let why = match &it.out.end {
            Some(Cause::Unsuitable(found)) => kind(&found.1),
            _ => it.said(),
        };
        format!("{} {why}", intake(it).is_vetted).trim().to_owned()
    };
    table(
        || retiring("oon"),
        judge,
        &[
            (|_| {}, "true"),
            (|it| *it = retiring("oos"), "false"),
            (wants_old_group, "true NewGroupRefuses"),
            (
                |it| {
                    wants_old_group(it);
                    it.node(3, |node| node.readiness_since = Some(ago(30)));
                },
                "false",
            ),
            (
                |it| {
                    wants_old_group(it);
                    it.pod(0).controller.as_mut().unwrap().kind = "DaemonSet".to_owned();
                    let needs = (*it.pod(0).needs).clone();
                    it.cluster.daemon_sets.push(DaemonSet { name: "shop/cart".to_owned(), needs });
                },
                "true LeftWithOldGroup",
            ),
            (
                |it| {
                    wants_old_group(it);
                    it.request.defaults.on_blocked = OnBlocked::Skip;
                },
                "true Found",
            ),
            (|it| demand(it, 1200), "true NewGroupRefuses"),
            (
                |it| {
                    demand(it, 600);
                    set_max(it, 1);
                },
                "true TooSmall",
            ),
            (
                |it| {
                    demand(it, 600);
                    set_max(it, 2);
                },
                "true",
            ),
            (|it| it.node(3, |node| node.kubelet_version = "v1.34.0".into()), "true Skew"),
            (|it| it.node(3, |node| node.kubelet_version = "v1.29.9".into()), "true Skew"),
            (|it| it.node(3, |node| node.kubelet_version = "v1.30.0".into()), "true"),
        ],
    );
}

#[test]
fn the_old_group_cannot_grow_and_stays_closed_only_once_it_is_empty() {
    let close = |it: &mut Scene| {
        let view = it.view();
        decide!(it, close_group(&view)).map(|action| match action {
            Action::Change(_, GroupChange::Bounds(it)) | Action::Update(_, _, it) => {
                (it.min, it.max)
            }
            other => panic!("{other:?}"),
        })
    };
    table(
        || retiring("oon"),
        close,
        &[
            (|_| {}, Some((None, Some(2)))),
            (|it| it.group().min = 2, Some((Some(0), Some(2)))),
            (|it| it.group().max = 2, None),
            (|it| it.group().desired = 3, None),
            (|it| *it = retiring("n"), Some((None, Some(0)))),
            (|it| *it = retiring("n").with(Scene::manage), Some((None, Some(1)))),
            (Scene::restore, None),
        ],
    );

    let undo = |instances| {
        let mut scene = retiring(instances).with(|it| it.group().min = 2);
        close(&mut scene);
        (scene.group().min, scene.group().max) = (0, scene.group().desired);
        scene.restore();
        let view = scene.view();
        decide!(scene, plan_undo(&view)).unwrap().safe_changes().cloned().collect::<Vec<_>>()
    };
    assert_eq!(undo("on"), [GroupChange::Bounds(Bounds { min: Some(1), max: Some(10) })]);
    assert_eq!(undo("n"), []);
}

#[test]
fn a_retirement_selects_its_own_groups() {
    let judge = |it: &mut Scene| match it
        .decide(|_, input, out| select(input.request, input.groups.values(), out))
    {
        Ok(found) => names(found.groups.iter().map(|it| &it.name).chain(&found.into)),
        Err(mistake) => kind(&mistake),
    };
    table(
        || retiring("on"),
        judge,
        &[
            (|_| {}, "next web next"),
            (|it| it.set(json!({"retire": {"groups": "*", "into": "next"}})), "next web next"),
            (|it| it.set(json!({"retire": {"groups": "web"}})), "web"),
            (
                |it| {
                    it.manage();
                    it.set(json!({"retire": {"groups": "next", "into": "front"}}));
                },
                "next web web",
            ),
            (
                |it| {
                    it.manage();
                    it.set(json!({"retire": {"groups": "web", "into": "front"}}));
                },
                "IntoItself",
            ),
            (|it| it.set(json!({"retire": {"groups": "web", "into": "nxt"}})), "Group"),
            (|it| it.set(json!({"retire": {"groups": "web", "into": "*"}})), "SeveralReceivers"),
            (|it| it.set(json!({"excludeGroups": "web"})), "ExcludedFromRetiring"),
        ],
    );
}

#[test]
fn a_group_is_still_to_retire_while_it_has_a_node_or_room_for_one() {
    table(
        || retiring("n"),
        |it| crate::decide::preflight::is_to_retire(&it.input(), &it.view()),
        &[
            (|_| {}, true),
            (|it| it.group().max = 0, false),
            (
                |it| {
                    it.manage();
                    it.group().max = 1;
                },
                false,
            ),
            (|it| *it = retiring("on").with(|it| it.group().max = 0), true),
        ],
    );
}

#[test]
fn a_group_that_keeps_being_grown_back_ends_the_retirement() {
    let said = |regrown| {
        let mut scene = retiring("on");
        scene.record().role = Role::Retires(Retirement { regrown, ..Retirement::default() });
        decide!(scene, watch_regrowth());
        scene.said()
    };
    assert_eq!([said(5), said(6)], ["", "Regrown"]);
}
