use super::search::*;
use super::*;
use crate::decide::tests::*;
use TargetHealth::{Draining, Healthy, Initial, Unhealthy};

fn front() -> Balancer {
    Balancer::Classic("front".to_owned())
}

fn target() -> Deregistered {
    Deregistered { balancer: front(), instance: id(1), port: None }
}

fn balanced() -> Scene {
    Scene::new("on").with(|it| {
        it.drain(1);
        (it.roll.balancers, it.group().balancers) = (vec![front()], vec![front()]);
        it.targets = [1, 2]
            .map(|number| BalancerTarget { instance: id(number), port: None, health: Healthy })
            .into();
    })
}

#[test]
fn a_node_leaves_its_load_balancers_unless_it_is_their_last_target() {
    fn left(scene: &mut Scene, health: TargetHealth, seconds: i64) {
        (scene.targets[0].health, scene.drain(1).traffic) =
            (health, Traffic::Left { at: ago(seconds) });
    }
    fn last(scene: &mut Scene, other: TargetHealth, seconds: i64) {
        (scene.targets[1].health, scene.drain(1).traffic) =
            (other, Traffic::LastTarget { since: ago(seconds) });
    }
    // The calls, then what evictions wait for, then what the termination does.
    let judge = |it: &mut Scene| {
        let (host, targets) = (it.hosts().remove(0), ask!(it, read_targets()));
        let mut left = || {
            decide!(it, leave(&web(), &id(1), &targets))
                .map_or_else(|needed| needed, |exit| Left::At(exit.at))
        };
        let (first, second) = (left(), left());
        let evictions = kinds(eviction_wait(&mut it.roll, &host, first, &targets, NOW));
        let termination =
            kinds(termination_wait(&it.roll, &web(), &id(1), second, &targets, NOW).map(|it| it.0));
        format!("{} {evictions}/{termination}", it.roll.deregistered.len())
    };
    table(
        balanced,
        judge,
        &[
            (|_| {}, "1 StillTarget/StillTarget"),
            (|it| it.group().balancers.clear(), "0 StillTarget/StillTarget"),
            (|it| left(it, Healthy, 120), "1 /"),
            (|it| left(it, Unhealthy, 0), "1 /StillTarget"),
            (|it| left(it, Draining, 120), "0 /ConnectionsDraining"),
            (|it| last(it, Unhealthy, 59), "0 LastHealthyTarget/LastHealthyTarget"),
            (|it| last(it, Unhealthy, 60), "0 /LastHealthyTarget"),
            (|it| last(it, Initial, 60), "0 LastHealthyTarget/LastHealthyTarget"),
        ],
    );
}

#[test]
fn a_target_goes_back_if_its_drain_is_called_off() {
    let base = || {
        balanced().with(|it| {
            it.roll.deregistered.push(target());
            it.record().drains.clear();
        })
    };
    let judge = |it: &mut Scene| {
        let survives = called_off(&it.roll).pop().map(|(_, survives)| survives);
        survives
            .into_iter()
            .for_each(|survives| forget_target(&mut it.roll, &target(), survives, NOW));
        (survives, it.roll.deregistered.len())
    };
    table(
        base,
        judge,
        &[
            (|_| {}, (Some(true), 0)),
            (|it| it.roll.calls_settle_at = ago(-1), (Some(true), 1)),
            (|it| it.record().members.clear(), (Some(false), 0)),
            (|it| it.drain(1).traffic = Traffic::Left { at: NOW }, (None, 1)),
        ],
    );
    table(
        base,
        |it| it.ask(|_, input, _| is_registered(input, &target())),
        &[(|_| {}, true), (|it| it.targets[0].health = Draining, false)],
    );
}

#[test]
fn the_roll_minds_the_load_balancers_that_target_its_instances() {
    table(
        || among_others(1),
        |it| {
            ask!(it, find_balancers());
            it.roll.balancers.len()
        },
        &[
            (|_| {}, 2),
            (|it| it.targets.clear(), 1),
            (|it| it.request.dry_run = true, 1),
            (|it| it.group().checks_balancers = true, 1),
        ],
    );
}

/// Each of them targets the instances too.
fn among_others(count: usize) -> Scene {
    let other = |number| Balancer::TargetGroup(format!("other-{number}"));
    let listed = (0..count).map(|it| ListedBalancer { balancer: other(it), is_network: it == 0 });
    balanced().with(|it| it.balancers = listed.collect())
}

#[test]
fn a_long_list_is_searched_over_several_steps_up_to_a_limit() {
    let steps = |count| {
        let mut scene = among_others(count);
        ask!(scene, find_balancers());
        let mut found = vec![scene.roll.balancers.len()];
        while scene.roll.balancer_search.is_some() {
            ask!(scene, find_more_balancers());
            found.push(scene.roll.balancers.len());
        }
        assert_eq!(scene.roll.network_balancers.len(), 1);
        format!("{} {}", names(found), scene.said())
    };
    assert_eq!(steps(30), "31 ");
    assert_eq!(steps(200), "31 131 201 ");
    assert_eq!(steps(400), "31 131 231 250 TooManyBalancers FindingBalancers");
}

#[test]
fn evictions_wait_two_minutes_for_a_network_load_balancer_that_no_longer_lists_the_node() {
    let mut scene = balanced().with(|it| it.roll.network_balancers = [front()].into());
    let wait_after = |it: &mut Scene, seconds: i64| {
        it.now = ago(-seconds);
        let (host, targets) = (it.hosts().remove(0), ask!(it, read_targets()));
        let left = Left::At(decide!(it, leave(&web(), &id(1), &targets)).ok().unwrap().at);
        kinds(eviction_wait(&mut it.roll, &host, left, &targets, it.now))
    };
    assert_eq!(wait_after(&mut scene, 0), "StillTarget");
    scene.targets.remove(0);
    let waits = [10, 129, 130].map(|seconds| wait_after(&mut scene, seconds));
    assert_eq!(waits, ["NewConnections", "NewConnections", ""]);
    let targets = ask!(scene, read_targets());
    assert!(concerns(&scene.roll, &web(), &id(1), &targets));
}
