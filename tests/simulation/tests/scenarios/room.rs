//! Hard spread, host ports and full nodes: drains that have to be foreseen.

use roll::Outcome;
use simulation::{GroupSpec, Image, Launch, WorkloadSpec, World, deployment, request, span};

use crate::shop::{CART, OLD_NODES, web};
use crate::verdict::*;

fn cart(replicas: u32) -> WorkloadSpec {
    deployment(CART).replicas(replicas).max_unavailable(1)
}

fn world(group: GroupSpec, workload: WorkloadSpec, seed: u64) -> World {
    World::builder().seed(seed).group(group).workload(workload).build()
}

fn never_leave_a_pod_without_a_node(world: &mut World) {
    world.watch(|world| {
        assert!(!world.cluster().has_unschedulable_pods(), "{}", world.recent_trace());
    });
}

#[test]
fn a_hard_spread_over_zones_rolls_wherever_aws_puts_the_spares() {
    for seed in 0..12 {
        // A launch configuration rules out a launch in a chosen zone.
        let launch = if seed % 2 == 0 { Launch::Latest } else { Launch::Configuration };
        for (nodes, workload) in [(3, cart(3)), (2, cart(2).anti_affinity())] {
            let group = web(nodes).zones(nodes as usize).launch(launch);
            let mut world = world(group, workload.spread_over_zones(1), seed);
            never_leave_a_pod_without_a_node(&mut world);

            let report = world.roll(request());

            assert_rolled(&world, &report, nodes as usize);
            assert_no_harm(&mut world);
        }
    }
}

#[test]
fn a_hard_spread_over_nodes_rolls_and_the_last_pod_goes_with_its_node() {
    for (replicas, canary) in [(6, 1), (6, 0), (9, 1)] {
        let mut world = world(web(3), cart(replicas).spread_over_nodes(1), 0);

        let report = world.roll(request().canary(canary));

        assert_rolled(&world, &report, 3);
        assert_eq!(world.cluster().fewest_ready_pods(CART) as u32, replicas - 1);
        assert_eq!(world.peak_instances("web"), 4);
        assert_no_harm(&mut world);
    }
}

#[test]
fn a_hard_spread_over_nodes_gives_up_no_good_node_for_a_bad_image() {
    let group = web(3).new_image(Image::PodsFailAfter(span("1m")));
    let mut world = world(group, cart(6).spread_over_nodes(1), 0);

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_eq!(world.nodes_of("web"), OLD_NODES);
    assert_no_harm(&mut world);
    assert_eq!(world.cluster().ready_pods(CART), 6);
}

#[test]
fn a_spread_that_no_order_of_drains_can_keep_is_refused() {
    let mut world = world(web(3), cart(12).spread_over_nodes(1), 0);

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Blocked, 3);
    assert_a_finding_names(&plan_of(&report).blockers, &[CART, "nodeTaintsPolicy"]);
    assert_untouched(&mut world);
}

#[test]
fn pods_that_want_one_host_port_each_wait_for_a_node_of_their_own() {
    let pods = deployment(CART).replicas(4).max_unavailable(2).host_port(443);
    let mut world = world(web(4), pods, 0);
    never_leave_a_pod_without_a_node(&mut world);

    let report = world.roll(request().max_surge(1).max_unavailable(1));

    assert_rolled(&world, &report, 4);
}

#[test]
fn a_large_pod_gets_a_node_though_small_ones_move_while_it_waits_its_turn() {
    let large = cart(2).cpu(7200).on_nodes(&["web-1", "web-2"]).startup_time("30s");
    let small = |number| deployment(&format!("shop/small{number}")).cpu(1000).on_node("web-3");
    let builder = World::builder().group(web(3).cpu(8000)).workload(large);
    for canary in [0, 1] {
        let mut world =
            (0..7).fold(builder.clone(), |it, number| it.workload(small(number))).build();
        never_leave_a_pod_without_a_node(&mut world);

        let report = world.roll(request().max_surge("100%").canary(canary));

        assert_rolled(&world, &report, 3);
        assert_no_harm(&mut world);
        assert_eq!(world.cluster().ready_pods(CART), 2);
    }
}

#[test]
fn a_pod_that_had_no_node_at_the_start_needs_no_room_and_is_not_awaited() {
    let mut world = world(web(2), deployment(CART).replicas(3).anti_affinity(), 0);

    let report = world.roll(request());

    assert_rolled(&world, &report, 2);
    assert_no_harm(&mut world);
    assert_eq!(world.cluster().ready_pods(CART), 2);
}
