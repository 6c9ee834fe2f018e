//! Guards on calls, pods read, transitions and virtual time. None looks at the wall clock.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use roll::Outcome;
use simulation::{Call, Detail, World, group, production, request, span};

use crate::shop::{shop, web};
use crate::verdict::*;

const PODS_PER_NODE: u32 = 9;

fn production(nodes: u32) -> World {
    production::world([web(nodes)], nodes * PODS_PER_NODE).build()
}

/// Runs the first three waves of six nodes. Returns the AWS calls per pass after the first.
fn aws_calls_per_steady_pass(world: &mut World) -> f64 {
    let run = world.start(request().max_surge(6).canary(0));
    world.run_until(|world| world.terminations().len() >= 6 || !world.is_running(run));
    let (calls, passes_before) = (Rc::new(Cell::new(0_u32)), world.costs().passes);
    let counter = Rc::clone(&calls);
    world.before_call(
        move |call| {
            counter.set(counter.get() + u32::from(call.is_aws()));
            false
        },
        |_| {},
    );
    world.run_until(|world| world.terminations().len() >= 18 || !world.is_running(run));

    assert!(world.is_running(run), "{:#?}", world.report(run));
    world.assert_no_pod_lost();
    f64::from(calls.get()) / (world.costs().passes - passes_before) as f64
}

#[test]
fn a_steady_pass_makes_a_handful_of_aws_calls_however_many_instances_there_are() {
    let small = aws_calls_per_steady_pass(&mut production(30));
    let large = aws_calls_per_steady_pass(&mut production(300));

    assert!(small >= 1.0 && large <= 6.0, "{small} calls at 30 nodes, {large} at 300");
    assert!(large <= small + 0.5, "{small} calls at 30 nodes, {large} at 300");
}

#[test]
fn ten_times_the_cluster_at_most_doubles_the_pods_read_in_a_pass() {
    let [small, large] = [60, 600].map(|nodes| {
        let mut world = production(nodes);
        let run = world.start(request().max_surge(6).canary(0));
        world.run_until(|world| world.terminations().len() >= 18 || !world.is_running(run));
        assert!(world.is_running(run), "{:#?}", world.report(run));
        world.assert_no_pod_lost();
        world.costs().most_pods_read_in_a_pass
    });

    assert!(small > 0 && large <= 2 * small, "{small} pods at 60 nodes, {large} at 600");
}

#[test]
fn one_list_of_all_pods_replaces_many_that_would_each_be_slow() {
    let [quick, slow] = ["1ms", "2s"].map(|time| {
        let mut world = shop(web(300)).detail(Detail::Silent).build();
        world.slow_down_pod_lists(time);
        world.start(request().max_surge(30).canary(0));
        world.run_until(|world| world.cordons().len() >= 30);
        world.assert_promises_kept();
        world.costs().calls["pods"]
    });

    assert!(quick >= 60 && slow <= quick / 2, "{quick} quick lists, and {slow} slow ones");
}

fn pools(nodes: u32, groups: u32, pods: u32) -> World {
    let pool = |it| group(&format!("pool{it}")).outdated_nodes(nodes / groups);
    production::world((0..groups).map(pool), pods).build()
}

#[test]
fn the_default_roll_of_100_nodes_is_cheap_and_near_the_floor_and_moves_each_pod_once() {
    for (groups, most_dollars, most_ratio) in [(1, 0.035, 1.4), (5, 0.045, 1.62)] {
        let mut world = pools(100, groups, 100 * PODS_PER_NODE);

        let report = world.roll(request());

        assert_ended(&world, &report, Outcome::Rolled, 0);
        let costs = world.costs();
        assert!(costs.dollars() <= most_dollars, "${:.3} for {costs:#?}", costs.dollars());
        let ratio = took(&report).as_secs_f64() / f64::from(production::floor_seconds(100, 25));
        assert!(ratio <= most_ratio, "{groups} groups take {ratio:.2} times the floor");
        assert_eq!(world.evictions().len() as u32, 100 * PODS_PER_NODE);
        assert_no_harm(&mut world);
    }
}

#[test]
fn fifty_groups_make_at_most_100_calls_to_aws_in_any_10_seconds() {
    let mut world = pools(100, 50, 99);
    let by_second = Rc::new(RefCell::new(vec![0_u32]));
    let (counted, opened) = (Rc::clone(&by_second), Rc::clone(&by_second));
    let count = move |call: &Call| {
        *counted.borrow_mut().last_mut().unwrap() += u32::from(call.is_aws());
        false
    };
    world.before_call(count, |_| {});
    world.every("1s", move |_| {
        opened.borrow_mut().push(0);
        true
    });

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Rolled, 0);
    let busiest = by_second.borrow().windows(10).map(|it| it.iter().sum::<u32>()).max().unwrap();
    assert!((50..=100).contains(&busiest), "{busiest} calls");
    assert_no_harm(&mut world);
}

#[test]
fn a_roll_of_100_nodes_takes_at_most_a_quarter_more_than_the_floor() {
    let mut world = production(100);
    // The default surge of 25% makes four waves.
    let floor = production::floor_seconds(100, 25);

    let report = world.roll(request().canary(0));

    assert_rolled(&world, &report, 100);
    let ratio = took(&report).as_secs_f64() / f64::from(floor);
    assert!(ratio <= 1.25, "{:#} is {ratio:.2} times the floor", took(&report));
    assert_no_harm(&mut world);
}

#[test]
fn random_ties_between_zones_cost_no_extra_instance_and_move_no_pod_twice() {
    for (seed, surge) in (0..12).zip([4, 5, 11].into_iter().cycle()) {
        let mut world = production::world([web(12)], 12 * PODS_PER_NODE).seed(seed).build();

        let report = world.roll(request().max_surge(surge).canary(0));

        assert_rolled(&world, &report, 12);
        assert_eq!(world.terminations().len(), 12, "seed {seed}");
        assert_eq!(world.evictions().len() as u32, 12 * PODS_PER_NODE, "seed {seed}");
        assert_no_harm(&mut world);
    }
}

#[test]
fn an_invocation_stops_at_its_deadline_and_the_next_goes_on() {
    let [unhurried, hurried] = ["45s", "1s"].map(|time| {
        let mut world = shop(web(1500)).detail(Detail::Silent).build();
        let run = world.start(request().max_surge(5).canary(0));
        world.set_invocation_time(run, time);

        world.run_until(|world| !world.terminations().is_empty() || !world.is_running(run));

        assert!(world.is_running(run), "{:#?}", world.report(run));
        for name in world.outdated_nodes("web") {
            let taints = &world.cluster().node(&name).unwrap().taints;
            assert!(taints.iter().any(|taint| taint.key == "noderoll/outdated"), "{name}");
        }
        world.assert_no_pod_lost();
        world.costs().longest_invocation
    });

    assert!(unhurried > span("2s"), "marking the nodes took only {unhurried:#}");
    assert!(hurried < span("1500ms"), "an invocation that had 1s took {hurried:#}");
}
