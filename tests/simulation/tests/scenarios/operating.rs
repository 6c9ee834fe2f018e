//! Stopping, pausing and scheduling a roll.

use roll::Outcome;
use serde_json::json;
use simulation::{Image, RunId, World, deployment, group, request};

use crate::shop::{shop, web};
use crate::verdict::*;

const AUTOSCALER: &str = "kube-system/cluster-autoscaler";

/// `end` returns the run that gives the report.
fn end_after_one_node(end: impl FnOnce(&mut World, RunId) -> RunId) {
    let mut world = shop(web(3).max_size(3)).build();
    let run = world.start(request());
    world.run_until(|world| world.terminations().len() == 1);

    let last = end(&mut world, run);
    let report = world.finish(last);

    assert_ended(&world, &report, Outcome::Aborted, 1);
    assert!(!world.outdated_nodes("web").is_empty());
    assert_eq!(world.nodes_of("web").len(), 3);
    for name in world.nodes_of("web") {
        let node = world.cluster().node(&name).unwrap();
        assert!(!node.unschedulable && node.annotations.is_empty(), "{node:#?}");
        assert!(node.taints.iter().all(|taint| !taint.key.starts_with("noderoll")), "{node:#?}");
    }
    assert_no_harm(&mut world);
}

#[test]
fn ctrl_c_after_one_node_leaves_no_mark_and_no_surplus() {
    end_after_one_node(|world, run| {
        world.interrupt(run);
        run
    });
}

#[test]
fn abort_after_one_node_leaves_no_mark_and_no_surplus() {
    end_after_one_node(|world, run| {
        assert_eq!(world.abort().as_deref(), Some("roll-1"));
        run
    });
}

#[test]
fn stopping_the_execution_after_one_node_leaves_no_mark_and_no_surplus() {
    end_after_one_node(World::stop);
}

#[test]
fn a_paused_autoscaler_gets_its_own_count_back_after_success_and_after_failure() {
    let endings = [(Image::Good, Outcome::Rolled), (Image::NeverJoins, Outcome::Failed)];
    for (replicas, (image, outcome)) in [1, 3].into_iter().flat_map(|n| endings.map(|it| (n, it))) {
        let autoscaler = deployment(AUTOSCALER).replicas(replicas);
        let mut world = shop(web(3).new_image(image)).workload(autoscaler).build();

        let run = world.start(request().pause_autoscaler(AUTOSCALER));
        world.run_until(|world| world.nodes_of("web").len() == 4);
        assert_eq!(world.cluster().replicas(AUTOSCALER), 0);
        let report = world.finish(run);

        assert_ended(&world, &report, outcome, outcome.exit_code());
        assert_eq!(world.cluster().replicas(AUTOSCALER), replicas);
        assert_no_harm(&mut world);
    }
}

#[test]
fn a_pause_of_an_hour_lets_the_node_in_flight_finish_and_times_nothing_out() {
    let mut world = shop(web(3)).build();
    let run = world.start(request().canary(0));
    world.run_until(|world| !world.cordons().is_empty());

    world.pause();
    world.run_for("1h");

    assert!(world.is_running(run), "{}", world.recent_trace());
    assert_eq!(cordoned(&world).len(), 1);
    assert_eq!(world.terminated_nodes(), cordoned(&world));
    world.resume();
    let report = world.finish(run);
    assert_rolled(&world, &report, 3);
    assert_no_harm(&mut world);
}

#[test]
fn a_window_that_closes_in_mid_roll_ends_it_tidily_and_the_next_roll_does_only_the_rest() {
    let mut world =
        shop(group("web").current_nodes(10)).starting_at("2026-01-05T09:55:00Z").build();
    let first_nodes = world.nodes_of("web");
    let remaining = |world: &World| {
        world.nodes_of("web").iter().filter(|node| first_nodes.contains(node)).count() as u32
    };
    let window = json!({"from": "09:00", "to": "10:00", "timeZone": "UTC"});
    let daily = request().replace_all(true).max_surge(1).canary(0).window(window);

    let monday = world.roll(daily.clone());

    assert_ended(&world, &monday, Outcome::Incomplete, 1);
    let left = remaining(&world);
    assert!((1..10).contains(&left), "{left} nodes are left");
    // An instance that is still booting is given back, and needs no cordon.
    let old = world.terminated_nodes().into_iter().filter(|it| first_nodes.contains(it));
    assert_eq!(cordoned(&world), old.collect::<Vec<_>>());
    assert_no_harm(&mut world);

    world.run_for("23h");
    let tuesday = world.roll(daily);

    assert_rolled(&world, &tuesday, 10);
    assert_eq!((tuesday.replaced, remaining(&world)), (left, 0));
    assert_no_harm(&mut world);
}
