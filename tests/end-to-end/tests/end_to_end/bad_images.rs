//! New nodes that look well, and on which pods fail with no error in their status.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use sandbox::{Fate, Image, Workload, World, node_name};
use serde_json::{Value, json};

use crate::rig::Test;
use crate::rig::cli::{Finished, Launch, noderoll};
use crate::rig::scene::{
    CART, GROUP, cart, endless_bake, ensure_unharmed, live_instances, serving, web,
};

const STUCK_REASON: &str = "FailedCreatePodSandBox";

/// Whichever node is the canary, its pod can only go to the new one.
fn one_cart_on_each_of_two_nodes() -> Result<World> {
    World::builder().group(web(2)).workload(cart().one_per_node()).build()
}

fn serves_on_a_new_node(world: &World, old: &BTreeSet<String>) -> bool {
    let is_new = |node: &String| old.iter().all(|instance| node_name(instance) != *node);
    world.pods().iter().any(|pod| pod.is_serving() && pod.node.as_ref().is_some_and(is_new))
}

/// The roll has to fail, keep every old node, and leave no trace.
fn roll_in_vain(world: &World, image: Image, request: Value) -> Result<Finished> {
    world.publish_template_version(image)?;
    let old = live_instances(world, GROUP);
    let observer = world.observe()?;

    let run = noderoll(world, &["run"], request)?.finish()?;

    run.ends(1, "failed")?;
    let live = live_instances(world, GROUP);
    ensure!(live == old, "{image:?}: the group had {old:?}, and has {live:?}");
    world.wait_until("every pod to run again", |world| serving(world, CART) == 2)?;
    ensure_unharmed(&observer)?;
    Ok(run)
}

#[test]
fn pods_that_turn_unready_during_the_bake_fail_the_canary() -> Test {
    let world = one_cart_on_each_of_two_nodes()?;
    let request = json!({"canary": 1, "bakeTime": "9s", "workloadTimeout": "12s"});

    roll_in_vain(&world, Image::PodsFailLate, request)?.fails_naming(CART)?;
    Ok(())
}

#[test]
fn pods_that_never_turn_ready_fail_the_canary_and_their_event_says_why() -> Test {
    let world = one_cart_on_each_of_two_nodes()?;
    let request = json!({"canary": 1, "bakeTime": "1s", "workloadTimeout": "10s"});

    roll_in_vain(&world, Image::PodsUnready, request.clone())?.fails_naming(CART)?;
    roll_in_vain(&world, Image::PodsStuckCreating, request)?.fails_naming(STUCK_REASON)?;
    Ok(())
}

#[test]
fn an_abort_during_the_bake_gives_up_the_unproven_node() -> Test {
    let world = one_cart_on_each_of_two_nodes()?;
    world.publish_template_version(Image::Good)?;
    let old = live_instances(&world, GROUP);
    let observer = world.observe()?;
    let mut run = noderoll(&world, &["run"], endless_bake())?.start()?;
    run.until("a pod to serve on the new node", || Ok(serves_on_a_new_node(&world, &old)))?;

    noderoll(&world, &["abort"], json!({}))?.finish()?.exits(0)?;

    run.wait()?.ends(1, "aborted")?;
    assert_eq!(live_instances(&world, GROUP), old);
    ensure_unharmed(&observer)?;
    Ok(())
}

#[test]
fn a_daemon_set_that_is_only_starting_on_a_young_node_is_not_excused_on_the_new_ones() -> Test {
    const AGENT: &str = "kube-system/log-agent";
    let agent = Workload::daemon_set(AGENT).requests(json!({"cpu": "1"}));
    let world = World::builder().group(web(2)).workload(cart()).workload(agent).build()?;
    for machine in world.machines() {
        let node = format!("/api/v1/nodes/{}", machine.node);
        world.backdate_readiness(&node, Duration::from_secs(3600))?;
    }
    world.set_fate(AGENT, Fate::SlowToStart(Duration::from_secs(10)));
    world.account().set_desired_capacity(GROUP, 3)?;
    world.wait_until("the young node to have its agent", |world| {
        world.pods_of(AGENT).iter().filter(|pod| pod.node.is_some()).count() == 3
    })?;
    // An outdated node that takes no pods yet would be replaced ahead of the canary.
    world.wait_until("the young node to lose its first taints", |world| {
        let nodes = world.kubernetes().list("/api/v1/nodes");
        nodes.is_ok_and(|nodes| nodes.iter().all(|node| node["spec"]["taints"].is_null()))
    })?;
    let request = json!({"nodeReadyTimeout": "12s"});

    roll_in_vain(&world, Image::DaemonSetsNeverRun, request.clone())?.fails_naming("log-agent")?;
    // Here its pod is made, but never gets the node.
    roll_in_vain(&world, Image::LittleRoom, request)?.fails_naming("log-agent")?;
    Ok(())
}

#[test]
fn pods_that_stop_coming_back_after_the_canary_cost_at_most_two_more_nodes() -> Test {
    // Each fills a node.
    let service = |number: u32| {
        Workload::deployment(&format!("shop/service-{number}")).requests(json!({"cpu": "3"}))
    };
    let world = World::builder().group(web(5).zones(1)).workloads((0..5).map(service)).build()?;
    world.publish_template_version(Image::Good)?;
    let old = live_instances(&world, GROUP);
    let observer = world.observe()?;
    let request = json!({
        "maxSurge": 1,
        "canary": 1,
        "bakeTime": "3s",
        "workloadTimeout": "25s",
        "drainTimeout": "25s",
    });
    let mut run = noderoll(&world, &["run"], request)?.start()?;
    run.until("the canary's pod to serve", || Ok(serves_on_a_new_node(&world, &old)))?;

    world.set_fate("shop/", Fate::StuckCreating);

    let run = run.wait()?;
    run.ends(1, "failed")?;
    let score = observer.score()?;
    let terminated = old.difference(&live_instances(&world, GROUP)).count();
    assert!(terminated <= 3, "{terminated} old nodes went\n{score}");
    let up = world.pods().iter().filter(|pod| pod.is_serving()).count();
    assert!(up >= 3, "only {up} services are up\n{score}");
    assert!(score.harm_to_workloads().is_empty(), "{score}");
    run.fails_naming(STUCK_REASON)?;
    Ok(())
}
