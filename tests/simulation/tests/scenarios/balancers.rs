//! Nodes that load balancers target as instances.

use aws_model::{Balancer, BalancerKind, TargetState};
use simulation::{World, balancer, request, span};

use crate::shop::{CART, shop, web};
use crate::verdict::*;

#[test]
fn a_node_leaves_its_load_balancer_before_evictions_and_lives_until_connections_have_drained() {
    let front = || balancer("front").drains_for("120s");
    for front in [front(), front().attached_to("web")] {
        let mut world = shop(web(1).current_nodes(2)).balancer(front).build();
        let is_draining =
            |world: &World| world.target_state("front", "web-1") == Some(TargetState::Draining);
        let run = world.start(request().canary(0));

        world.run_until(|world| is_draining(world) || !world.is_running(run));
        let left_at = world.now();
        assert!(world.evictions().is_empty());
        let report = world.finish(run);

        assert_rolled(&world, &report, 3);
        assert!(terminated_at(&world, "web-1") >= left_at + span("120s"));
        assert_no_harm(&mut world);
    }
}

#[test]
fn the_last_healthy_target_stays_while_new_ones_are_slow_to_turn_healthy() {
    let front = || balancer("front").healthy_after("5m");
    for front in [front(), front().attached_to("web")] {
        let mut world = shop(web(3)).balancer(front).build();

        let report = world.roll(request().max_surge(3).canary(0));

        assert_rolled(&world, &report, 3);
        assert!(world.fewest_healthy_targets("front") >= 1);
        assert_no_harm(&mut world);
    }
}

#[test]
fn pods_move_first_when_only_a_node_with_one_of_them_can_be_a_healthy_target() {
    let mut world = shop(web(1)).balancer(balancer("front").local_to(CART)).build();

    let report = world.roll(request());

    assert_rolled(&world, &report, 1);
    assert_eq!(world.target_state("front", "web-2"), Some(TargetState::Healthy));
    assert_eq!(world.cluster().fewest_ready_pods(CART), 2);
    assert_no_harm(&mut world);
}

#[test]
fn a_group_that_goes_by_its_load_balancers_health_checks_keeps_its_targets_until_termination() {
    let mut world = shop(web(3)).balancer(balancer("front").attached_to("web")).build();
    world.meddle(|account| account.edit_group("web", |group| group.checks_balancers = true));

    let report = world.roll(request());

    assert_rolled(&world, &report, 3);
    assert_only_the_roll_terminated(&world);
    assert_no_harm(&mut world);
}

#[test]
fn with_no_surge_the_last_healthy_target_still_stays_until_its_pods_have_moved() {
    let proxy = simulation::deployment("edge/proxy").replicas(1);
    let front = balancer("front").local_to("edge/proxy");
    let mut world = shop(web(3)).workload(proxy).balancer(front).build();
    world.watch(|world| {
        let pods = world.cluster().pods_of("edge/proxy");
        for node in pods.iter().filter(|pod| pod.is_active()).filter_map(|pod| pod.node.as_ref()) {
            assert_ne!(world.target_state("front", node.as_str()), Some(TargetState::Draining));
        }
    });

    let report = world.roll(request().max_surge(0).max_unavailable(1));

    assert_rolled(&world, &report, 3);
    assert_no_harm(&mut world);
}

#[test]
fn no_pod_is_evicted_while_a_network_load_balancer_still_sends_its_node_connections() {
    let front = || balancer("front").network().drains_for("5s");
    for front in [front(), front().attached_to("web")] {
        let mut world = shop(web(1).current_nodes(2)).balancer(front).build();
        let run = world.start(request().canary(0).drain_timeout("1m"));

        world.run_until(|world| world.target_state("front", "web-1") != Some(TargetState::Healthy));
        let left_at = world.now();
        let report = world.finish(run);

        assert_rolled(&world, &report, 3);
        let waited = world.evictions()[0].at.duration_since(left_at);
        assert!((span("2m")..span("150s")).contains(&waited), "{waited:#}");
        assert!(world.waited_for("still sends it new connections"));
        assert_no_harm(&mut world);
    }
}

#[test]
fn no_drain_starts_before_the_last_of_2000_target_groups_has_been_searched() {
    let mut world = shop(web(3)).balancer(balancer("zz-front").drains_for("30s")).build();
    world.meddle(|account| {
        for number in 0..2_000 {
            account
                .add_balancer(Balancer::new(&format!("other-{number}"), BalancerKind::TargetGroup));
        }
    });

    let run = world.start(request());
    world.run_until(|world| world.peak_instances("web") > 3);
    world.run_for("5s");
    let status = format!("{:?}", world.status());
    assert!(status.contains("have yet to be searched"), "{status}");
    let report = world.finish(run);

    assert_rolled(&world, &report, 3);
    assert_no_harm(&mut world);
}
