//! Pods that do not simply leave when they are evicted.

use simulation::{
    Call, World, daemon_set, deployment, finished_pod, job, mirror_pod, request, span, stateful_set,
};

use crate::shop::{CART, shop, web};
use crate::verdict::*;

#[test]
fn the_namesake_of_a_stateful_pod_that_was_reborn_elsewhere_is_neither_evicted_nor_awaited() {
    let database = stateful_set("data/db").on_node("web-1");
    let mut world = World::builder().group(web(1)).workload(database).build();
    world.before_call(
        |call| matches!(call, Call::Evict(_)),
        |world| world.cluster_mut().replace_pod("data/db-0"),
    );

    let report = world.roll(request().canary(0));

    assert_rolled(&world, &report, 1);
    assert!(world.evictions().is_empty());
    assert_eq!(world.cluster().pods_created("data/db"), 2);
    assert!(terminated_at(&world, "web-1") < cordoned_at(&world, "web-1") + span("30s"));
    assert_no_harm(&mut world);
}

#[test]
fn daemon_set_mirror_and_finished_pods_stay_and_block_nothing() {
    let mut world = shop(web(3))
        .workload(daemon_set("kube-system/logs"))
        .workload(mirror_pod("kube-system/proxy").on_node("web-1"))
        .workload(finished_pod("shop/migration").on_node("web-2"))
        .build();

    let report = world.roll(request());

    assert_rolled(&world, &report, 3);
    assert!(world.evictions().iter().all(|it| it.workload == CART), "{:#?}", world.evictions());
    assert_no_harm(&mut world);
}

#[test]
fn a_job_with_five_minutes_left_finishes_and_its_node_goes_last() {
    for node in ["web-1", "web-3"] {
        let mut world = shop(web(3)).workload(job("shop/import", "5m").on_node(node)).build();

        let report = world.roll(request().canary(0));

        assert_rolled(&world, &report, 3);
        assert_eq!(world.cluster().completions("shop/import"), 1);
        assert!(world.evictions_of("shop/import").is_empty());
        assert_eq!(cordoned(&world)[2], node);
        assert_no_harm(&mut world);
    }
}

#[test]
fn an_unreachable_node_goes_first_and_its_pods_count_as_gone_after_their_grace() {
    let mut world = shop(web(3)).build();
    world.cluster_mut().make_unreachable("web-2");

    let run = world.start(request().canary(0));
    world.run_until(|world| world.termination_of("web-2").is_some());

    assert_eq!(cordoned(&world)[0], "web-2");
    let stuck = world.cluster().pods_on("web-2");
    assert_eq!(stuck.len(), 1);
    assert!(stuck[0].deletion_due.is_some_and(|due| due <= world.now()), "{stuck:#?}");
    let report = world.finish(run);
    assert_rolled(&world, &report, 3);
    assert_no_harm(&mut world);
}

#[test]
fn a_pod_that_tolerates_the_cordon_is_evicted_once_and_then_goes_with_its_node() {
    let agent = deployment("ops/agent").tolerates_cordon().on_node("web-1");
    let mut world = World::builder().group(web(1).current_nodes(2)).workload(agent).build();

    let report = world.roll(request());

    assert_rolled(&world, &report, 3);
    assert_eq!(world.evictions().len(), 1);
    assert_eq!(world.terminations()[0].pods_lost.len(), 1);
    world.assert_everything_put_back();
    assert_eq!(world.cluster().ready_pods("ops/agent"), 1);
}

#[test]
fn termination_waits_for_a_volume_that_detaches_late() {
    let database = stateful_set("data/db").volume("40s").on_node("web-1");
    let mut world = World::builder().group(web(3)).workload(database).build();

    let report = world.roll(request().canary(0));

    assert_rolled(&world, &report, 3);
    assert_eq!(world.termination_of("web-1").unwrap().volumes_attached, 0);
    assert!(terminated_at(&world, "web-1") >= world.evictions()[0].at + span("40s"));
    assert_no_harm(&mut world);
}

#[test]
fn two_replicas_that_come_back_past_the_cordon_do_not_go_down_together() {
    let agent = deployment("ops/agent").replicas(2).tolerates_cordon().on_node("web-1");
    let mut world = World::builder().group(web(1).current_nodes(2)).workload(agent).build();

    world.roll(request());

    assert!(
        world.terminations().iter().all(|it| it.pods_lost.len() < 2),
        "{}",
        world.recent_trace()
    );
    assert_eq!(world.cluster().fewest_ready_pods("ops/agent"), 1);
}
