//! What the first node of a roll finds out for the others.

use roll::Outcome;
use simulation::{Image, World, daemon_set, deployment, group, request, span};

use crate::shop::{CART, OLD_NODES, shop, web};
use crate::verdict::*;

#[test]
fn an_image_on_which_pods_crash_stops_at_the_canary_and_the_old_node_takes_them_back() {
    let mut world = shop(web(3).new_image(Image::PodsCrash)).build();

    let report = world.roll(request().max_surge(3));

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &[CART]);
    assert_eq!(world.peak_instances("web"), 4);
    assert_eq!(world.nodes_of("web"), OLD_NODES);
    assert_eq!(world.cluster().fewest_ready_pods(CART), 2);
    world.run_for("1m");
    assert_eq!(world.cluster().ready_pods(CART), 3);
    assert_no_harm(&mut world);
}

#[test]
fn an_alarm_during_the_bake_stops_every_group() {
    let mut world = World::builder()
        .group(group("batch").outdated_nodes(3))
        .group(web(3))
        .workload(deployment(CART).replicas(6))
        .build();
    world.set_alarm("checkout-errors", false);
    let run = world.start(request().alarms(["checkout-errors"]));
    world.run_until(|world| !world.evictions().is_empty());
    world.run_for("1m");

    world.set_alarm("checkout-errors", true);
    let report = world.finish(run);

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &["checkout-errors"]);
    let old = [world.outdated_nodes("batch"), world.outdated_nodes("web")].concat();
    assert_eq!(old.len(), 6);
    assert_eq!(cordoned(&world).iter().filter(|node| old.contains(node)).count(), 1);
    assert_no_harm(&mut world);
}

#[test]
fn a_new_template_version_in_mid_roll_gets_a_canary_of_its_own() {
    let mut world = shop(web(8)).build();
    let run = world.start(request().max_surge(2).bake_time("10m"));
    world.run_until(|world| world.terminations().len() >= 2);

    world.publish_image("web", Image::Good);
    let report = world.finish(run);

    assert_rolled(&world, &report, 8);
    // The first bake came before any termination.
    let pairs = world.terminations().windows(2);
    let bakes = pairs.filter(|pair| pair[1].at >= pair[0].at + span("10m"));
    assert_eq!(bakes.count(), 1, "{:#?}", world.terminations());
    assert_no_harm(&mut world);
}

#[test]
fn pods_or_daemons_that_fail_their_probes_during_the_bake_fail_the_canary() {
    let late = span("40s");
    for (image, culprit) in [
        (Image::PodsFailAfter(late), CART),
        (Image::PodsUnready, CART),
        (Image::DaemonsFailAfter(late), "kube-system/agent"),
    ] {
        let mut world =
            shop(web(3).new_image(image)).workload(daemon_set("kube-system/agent")).build();

        let report = world.roll(request());

        assert_ended(&world, &report, Outcome::Failed, 1);
        assert_summary_names(&report, &[culprit]);
        assert_eq!(world.nodes_of("web"), OLD_NODES);
        assert_no_harm(&mut world);
        assert_eq!(world.cluster().ready_pods(CART), 3);
    }
}

#[test]
fn an_abort_during_the_bake_gives_up_the_unproven_node() {
    let mut world = shop(web(3)).build();
    let run = world.start(request().bake_time("1h"));
    world.run_until(|world| world.waited_for("baking"));

    world.abort();
    let report = world.finish(run);

    assert_ended(&world, &report, Outcome::Aborted, 1);
    assert_eq!(world.nodes_of("web"), OLD_NODES);
    assert_no_harm(&mut world);
}

#[test]
fn an_unproven_node_that_cannot_be_drained_costs_no_good_one() {
    let mut world = shop(web(3)).build();
    let run = world.start(request().bake_time("1h"));
    world.run_until(|world| world.waited_for("baking"));
    let guarded = deployment("shop/guarded").annotation("noderoll/do-not-evict", "true");
    world.cluster_mut().add_workload(guarded.on_node("web-4"));

    world.abort();
    let report = world.finish(run);

    assert_a_note_names(&report.left_behind, &["group web", "4 instead of 3"]);
    assert_eq!(world.outdated_nodes("web"), OLD_NODES);
}
