//! Instances boot while a canary bakes, and no pod lands on them before it has passed.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use roll::Outcome;
use simulation::{GroupSpec, Image, World, deployment, group, request, span};

use crate::shop::{CART, shop, web};
use crate::verdict::*;

/// The canary is `web-9`, and the rest of the surge `web-10` to `web-12`.
fn slow(web: GroupSpec) -> World {
    shop(web.boot_time("150s")).workload(deployment("shop/front").replicas(8)).build()
}

fn has_joined(world: &World) -> bool {
    world.cluster().node("web-12").is_some_and(|_| world.cluster().is_ready("web-12"))
}

/// The nodes that have had a pod at any time from now on.
fn watch_hosts(world: &mut World) -> Rc<RefCell<BTreeSet<String>>> {
    let hosts = Rc::new(RefCell::new(BTreeSet::new()));
    let seen = Rc::clone(&hosts);
    world.watch(move |world| {
        let names = world.cluster().nodes().map(|it| it.name.to_string());
        seen.borrow_mut().extend(names.filter(|it| !world.cluster().pods_on(it).is_empty()));
    });
    hosts
}

fn assert_only_the_canary_had_pods(hosts: &RefCell<BTreeSet<String>>) {
    let hosts = hosts.borrow();
    let early = ["web-10", "web-11", "web-12"].map(|it| hosts.contains(it));
    assert!(hosts.contains("web-9") && early == [false; 3], "{hosts:?}");
}

#[test]
fn the_next_wave_turns_ready_just_after_the_bake_however_long_that_is() {
    for bake in ["2m", "20m"] {
        let mut world = slow(web(8));
        let run = world.start(request().max_surge(4).bake_time(bake));
        world.run_until(|world| !world.terminations().is_empty());

        assert!(world.peak_instances("web") == 12 && !has_joined(&world), "{bake}");
        world.run_for("45s");
        assert!(has_joined(&world), "{bake}");
        let report = world.finish(run);
        assert_rolled(&world, &report, 8);
        assert_eq!(world.peak_instances("web"), 12);
        assert_no_harm(&mut world);
    }
}

#[test]
fn nodes_that_join_before_a_late_verdict_take_no_pod_of_a_workload_that_grows() {
    for is_aborted in [false, true] {
        let mut world = slow(web(8));
        let hosts = watch_hosts(&mut world);
        let run = world.start(request().max_surge(4));
        world.run_until(|world| world.peak_instances("web") == 12);
        world.pause();
        world.run_until(has_joined);

        world.cluster_mut().scale("shop/front", 16);
        // Longer than nodeReadyTimeout, which is not theirs to use up.
        world.run_for("20m");

        assert_only_the_canary_had_pods(&hosts);
        assert!(world.waited_for("takes no pods until the canary has passed"));
        _ = if is_aborted { world.abort() } else { world.resume() };
        let report = world.finish(run);
        if is_aborted {
            assert_ended(&world, &report, Outcome::Aborted, 1);
            assert_eq!((world.outdated_nodes("web").len(), world.nodes_of("web").len()), (8, 8));
            assert_only_the_canary_had_pods(&hosts);
        } else {
            assert_rolled(&world, &report, 8);
            assert_eq!(world.terminations().len(), 8);
        }
        assert_no_harm(&mut world);
    }
}

#[test]
fn a_canary_that_falters_has_the_next_wave_given_back_before_it_serves() {
    let mut world = slow(web(8).new_image(Image::PodsFailAfter(span("60s"))));
    let hosts = watch_hosts(&mut world);

    let report = world.roll(request().max_surge(4));

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_eq!(world.peak_instances("web"), 12);
    assert!(terminated_at(&world, "web-12") + span("5m") < terminated_at(&world, "web-9"));
    assert_only_the_canary_had_pods(&hosts);
    assert_eq!((world.outdated_nodes("web").len(), world.nodes_of("web").len()), (8, 8));
    assert_no_harm(&mut world);
}

#[test]
fn no_more_than_the_canary_is_launched_while_its_pods_are_not_ready() {
    for image in [Image::PodsStuck, Image::PodsUnready, Image::PodsCrash] {
        let mut world = slow(web(8).new_image(image));

        let report = world.roll(request().max_surge(4));

        assert_ended(&world, &report, Outcome::Failed, 1);
        assert_eq!(world.peak_instances("web"), 9, "{image:?}");
        assert_no_harm(&mut world);
    }
}

#[test]
fn a_group_that_is_grown_during_the_bake_gets_its_nodes() {
    let mut world = slow(web(8));
    let run = world.start(request().max_surge(4));
    world.run_until(|world| world.peak_instances("web") == 12);
    world.pause();
    world.run_until(has_joined);

    world.grow("web", 2);
    world.run_for("1m");

    let nodes = ["web-10", "web-11", "web-12"];
    assert_eq!(nodes.iter().filter(|it| world.cluster().is_cordoned(it)).count(), 1);
    world.resume();
    let report = world.finish(run);
    assert_rolled(&world, &report, 10);
    assert_no_harm(&mut world);
}

#[test]
fn other_groups_boot_their_canaries_during_the_first_bake_and_move_no_pod_if_that_fails() {
    for image in [Image::Good, Image::PodsStuck] {
        let api = group("api").outdated_nodes(3).boot_time("150s").new_image(image);
        let mut world = shop(web(3).boot_time("150s"))
            .group(api)
            .workload(deployment("shop/api").replicas(3).in_group("api"))
            .build();
        let hosts = watch_hosts(&mut world);

        let report = world.roll(request());

        if image == Image::Good {
            assert_ended(&world, &report, Outcome::Rolled, 0);
            let passed_at = world.terminations()[0].at;
            let moved_at = world.evictions_of(CART)[0].at;
            assert!(passed_at <= moved_at && moved_at < passed_at + span("30s"));
        } else {
            assert_ended(&world, &report, Outcome::Failed, 1);
            assert!(world.evictions_of(CART).is_empty() && !hosts.borrow().contains("web-4"));
            assert_eq!((world.outdated_nodes("web").len(), world.nodes_of("web").len()), (3, 3));
        }
        assert_no_harm(&mut world);
    }
}

#[test]
fn a_long_poll_interval_leaves_no_early_node_open() {
    let mut world = shop(web(8).boot_time("90s")).build();
    let run = world.start(request().max_surge(4).poll_interval("25s"));
    world.run_until(|world| world.peak_instances("web") == 12);

    world.pause();
    world.run_until(has_joined);

    assert!(["web-10", "web-11", "web-12"].iter().all(|it| world.cluster().is_cordoned(it)));
    world.resume();
    let report = world.finish(run);
    assert_rolled(&world, &report, 8);
    assert_no_harm(&mut world);
}

#[test]
fn a_version_that_is_published_just_before_the_head_start_gets_no_more_than_a_canary() {
    let mut world = slow(web(8));
    let hosts = watch_hosts(&mut world);
    let run = world.start(request().max_surge(4));
    world.run_until(|world| !world.evictions().is_empty());

    world.publish_image("web", Image::PodsCrash);
    let report = world.finish(run);

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_eq!(world.peak_instances("web"), 12);
    assert_only_the_canary_had_pods(&hosts);
    assert_no_harm(&mut world);
}
