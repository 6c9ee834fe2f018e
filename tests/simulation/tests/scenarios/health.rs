//! Health is counted: pods that fail without a word, and owners that say nothing.

use roll::Outcome;
use simulation::{Image, World, custom_workload, daemon_set, deployment, request, span};

use crate::shop::{CART, OLD_NODES, shop, web};
use crate::verdict::*;

const AGENT: &str = "kube-system/agent";

fn singles(nodes: u32, apps: u32) -> World {
    let app = |number| deployment(&format!("shop/app{number}"));
    (0..apps)
        .fold(World::builder().group(web(nodes)), |it, number| it.workload(app(number)))
        .build()
}

#[test]
fn pods_that_never_start_after_the_canary_cost_two_more_nodes_and_their_event_says_why() {
    let mut world = singles(9, 18);
    world.spoil_launches("web", 1, Image::PodsStuck);

    let report = world.roll(request().max_surge(1));

    assert_eq!(report.outcome, Outcome::Failed, "{}", world.recent_trace());
    assert_summary_names(&report, &["FailedCreatePodSandBox"]);
    assert!(world.waited_for("FailedCreatePodSandBox"), "{:#?}", world.waits());
    assert!(world.outdated_nodes("web").len() >= 6, "{:?}", world.nodes_of("web"));
}

#[test]
fn pods_that_fail_long_after_the_bake_stop_the_roll() {
    let mut world = singles(12, 24);
    world.spoil_launches("web", 0, Image::PodsFailAfter(span("4m")));

    let report = world.roll(request().max_surge(1));

    assert_eq!(report.outcome, Outcome::Failed, "{}", world.recent_trace());
    assert!(world.outdated_nodes("web").len() >= 6, "{:?}", world.nodes_of("web"));
}

#[test]
fn a_daemon_set_that_is_starting_on_a_young_node_is_not_excused_on_the_new_ones() {
    let mut world =
        shop(web(6).current_nodes(0)).workload(daemon_set(AGENT).startup_time("5m")).build();
    world.grow("web", 1);
    world.run_until(|world| world.cluster().is_ready("web-7"));
    world.publish_image("web", Image::DaemonsStuck);
    world.run_for("20s");

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &[AGENT, "FailedCreatePodSandBox"]);
    assert_eq!(world.outdated_nodes("web").len(), 7);
    assert_no_harm(&mut world);
}

#[test]
fn a_daemon_pod_that_has_no_room_or_is_never_made_keeps_a_node_from_counting() {
    for (image, is_hung) in [(Image::LessCpu(500), false), (Image::Good, true)] {
        let mut world = shop(web(3).new_image(image)).workload(daemon_set(AGENT).cpu(900)).build();
        world.cluster_mut().set_hung(AGENT, is_hung);

        let report = world.roll(request());

        assert_ended(&world, &report, Outcome::Failed, 1);
        assert_summary_names(&report, &[AGENT]);
        assert_eq!(
            (world.nodes_of("web"), world.evictions().len()),
            (OLD_NODES.map(String::from).into(), 0)
        );
    }
}

#[test]
fn the_plan_says_which_daemon_set_is_excused() {
    let mut world = shop(web(3)).workload(daemon_set(AGENT).crashing(1)).build();

    let planned = world.roll(request().dry_run(true));
    let report = world.roll(request());

    assert_a_finding_names(&plan_of(&planned).warnings, &[AGENT, "group web"]);
    assert_rolled(&world, &report, 3);
}

#[test]
fn without_the_rights_to_list_events_and_daemon_sets_a_roll_goes_on() {
    let slow = deployment("shop/slow").startup_time("1m");
    let mut world = shop(web(3)).workload(daemon_set(AGENT)).workload(slow).build();
    world.cluster_mut().withhold("list", "events");
    world.cluster_mut().withhold("list", "daemonsets");

    let report = world.roll(request());

    assert_rolled(&world, &report, 3);
    assert_no_harm(&mut world);
}

#[test]
fn each_deployment_of_one_custom_resource_keeps_a_ready_pod_and_the_whole_keeps_three_quarters() {
    let names: Vec<_> = (0..6).map(|number| format!("shop/part{number}")).collect();
    let part = |name: &String| deployment(name).replicas(2).owned_by("suite").on_node("web-1");
    let mut world = names
        .iter()
        .fold(World::builder().group(web(3)), |it, name| it.workload(part(name)))
        .build();
    let watched = names.clone();
    world.watch(move |world| {
        assert!(watched.iter().map(|it| world.cluster().ready_pods(it)).sum::<usize>() >= 9);
    });

    let report = world.roll(request());

    assert_rolled(&world, &report, 3);
    assert!(names.iter().all(|name| world.cluster().fewest_ready_pods(name) == 1));
}

#[test]
fn an_operator_that_has_hung_loses_one_pod_and_is_named() {
    let mut world =
        World::builder().group(web(3)).workload(custom_workload("data/kafka").replicas(3)).build();
    world.cluster_mut().set_hung("data/kafka", true);

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &["Widget data/kafka"]);
    assert_eq!(world.evictions().len(), 1);
    assert_no_harm(&mut world);
}

#[test]
fn a_workload_of_which_only_the_leader_is_ready_rolls() {
    for canary in [0, 1] {
        let pair = deployment("flux/source").replicas(2).leader_only();
        let mut world = World::builder().group(web(2)).workload(pair).build();

        let report = world.roll(request().canary(canary));

        assert_rolled(&world, &report, 2);
        assert_no_harm(&mut world);
        assert_eq!(world.cluster().ready_pods("flux/source"), 1);
    }
}

#[test]
fn a_budget_lets_no_pod_go_on_the_strength_of_one_within_min_ready_seconds() {
    let cart = deployment(CART).replicas(3).max_unavailable(1).min_ready("1m").on_node("web-1");
    let mut world = World::builder().group(web(3)).workload(cart).build();

    let report = world.roll(request());

    assert_rolled(&world, &report, 3);
    assert!(world.evictions().windows(2).all(|it| it[1].at >= it[0].at + span("1m")));
}

#[test]
fn pods_that_fail_after_the_last_drain_has_begun_keep_the_roll_from_succeeding() {
    let slow = deployment("shop/slow").shutdown_time("100s").on_node("web-2");
    let cart = deployment(CART).on_node("web-2");
    let mut world = World::builder().group(web(2)).workload(slow).workload(cart).build();
    world.spoil_launches("web", 0, Image::PodsFailAfter(span("30s")));

    let report = world.roll(request().canary(0).max_surge(2));

    assert_eq!(report.outcome, Outcome::Failed, "{}", world.recent_trace());
    assert_summary_names(&report, &["still lacks ready pods"]);
}

#[test]
fn a_pod_that_lingers_on_the_canary_s_node_does_not_put_off_its_successor_s_deadline() {
    let cart = deployment(CART).finalizer("24h").on_nodes(&OLD_NODES).replicas(3);
    let group = web(3).new_image(Image::PodsUnready);
    let mut world = World::builder().group(group).workload(cart).build();

    let report = world.roll(request());

    assert_eq!(report.outcome, Outcome::Failed, "{}", world.recent_trace());
    assert!(world.elapsed() < span("1h"), "{:?}", world.elapsed());
    assert_eq!(world.outdated_nodes("web"), OLD_NODES);
}
