//! Sets whose members count on each other.

use roll::Outcome;
use simulation::{WorkloadSpec, World, custom_workload, request, span, stateful_set};

use crate::shop::web;
use crate::verdict::*;

const DB: &str = "data/db";

fn world(nodes: u32, set: WorkloadSpec) -> World {
    World::builder().group(web(nodes)).workload(set).build()
}

fn pair() -> WorkloadSpec {
    stateful_set(DB).replicas(2).ordered().on_nodes(&["web-1", "web-2"])
}

#[test]
fn a_set_that_has_long_been_short_blocks_the_node_of_its_healthy_member() {
    let mut world = world(2, pair().crashing(1));

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Blocked, 3);
    assert_a_finding_names(&plan_of(&report).blockers, &["data/db-1", "web-2", "db-0"]);
    assert_untouched(&mut world);

    let report = world.roll(request().on_blocked("force"));

    assert_eq!(world.evictions_of(DB)[0].pod.name, "db-0", "{report:#?}");
    assert_eq!(world.evictions_of(DB)[1].pod.name, "db-1", "{report:#?}");
}

#[test]
fn a_member_that_has_just_fallen_sick_goes_first_and_the_healthy_one_stays() {
    let mut world = world(2, pair());
    world.cluster_mut().set_crashing(DB, 1);

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &["web-2", "data/db-1"]);
    world.assert_never_evicted_ready_pods_of(DB);
    assert_eq!(world.cluster().fewest_ready_pods(DB), 1);
    assert_no_harm(&mut world);
}

#[test]
fn a_set_of_five_with_one_sick_member_rolls_and_keeps_its_majority() {
    let mut world = world(5, stateful_set(DB).replicas(5).crashing(1));

    let report = world.roll(request().max_surge(5));

    assert_rolled(&world, &report, 5);
    assert_eq!(world.cluster().fewest_ready_pods(DB), 3);
}

#[test]
fn a_member_on_a_dead_node_is_no_reason_to_refuse_the_roll_that_mends_it() {
    let mut world = world(3, stateful_set(DB).replicas(3));
    world.cluster_mut().make_unreachable("web-1");
    world.run_for("10m");

    let report = world.roll(request());

    assert_rolled(&world, &report, 3);
    assert_eq!(world.cluster().fewest_ready_pods(DB), 2);
}

#[test]
fn the_next_member_waits_for_min_ready_seconds() {
    let mut world = world(3, stateful_set(DB).replicas(3).min_ready("25s"));

    let report = world.roll(request().max_surge(3).canary(0));

    assert_rolled(&world, &report, 3);
    assert!(world.evictions().windows(2).all(|it| it[1].at >= it[0].at + span("30s")));
}

#[test]
fn members_that_turn_unready_while_one_is_away_are_not_taken_for_broken() {
    for set in [stateful_set(DB), custom_workload(DB)] {
        let mut world = world(3, set.replicas(3).quorum(3).startup_time("20s"));

        let report = world.roll(request().max_surge(3).canary(0));

        assert_rolled(&world, &report, 3);
        assert!(world.evictions().iter().all(|it| it.was_ready), "{:#?}", world.evictions());
    }
}

#[test]
fn a_set_in_its_own_rollout_loses_no_second_member() {
    let mut world = world(3, stateful_set(DB).replicas(3).startup_time("30s"));
    world.when(|world| world.cluster().is_ready("web-4"), |world| world.cluster_mut().update(DB));

    let report = world.roll(request().max_surge(3).canary(0));

    assert_rolled(&world, &report, 3);
    assert_eq!(world.cluster().fewest_ready_pods(DB), 2);
}

#[test]
fn an_ordered_set_whose_members_were_all_sick_holds_no_node() {
    let set = stateful_set("data/sick").replicas(3).ordered().unready(3);
    let mut world = World::builder().group(web(3)).workload(set).build();
    world.run_for("5m");

    let report = world.roll(request());

    assert_rolled(&world, &report, 3);
}
