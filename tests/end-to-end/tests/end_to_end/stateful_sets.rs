//! Members of a StatefulSet, which depend on each other and on their disks.

use std::time::Duration;

use anyhow::{Context, Result};
use sandbox::{Fate, Image, Pod, Workload, World};
use serde_json::json;

use crate::rig::Test;
use crate::rig::calls::Since;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::scene::{GROUP, ensure_rolled, live_instances, serving, web};

const SET: &str = "data/store";

fn members(count: usize) -> Workload {
    Workload::stateful_set(SET).replicas(count).without_volumes()
}

fn member(world: &World, ordinal: usize) -> Result<Pod> {
    let name = format!("{SET}-{ordinal}");
    let found = world.pods().into_iter().find(|pod| pod.qualified_name() == name);
    found.with_context(|| format!("there is no pod {name}"))
}

#[test]
fn a_healthy_member_stays_while_a_sick_one_would_keep_it_from_being_made_again() -> Test {
    let set = members(2).ordered().one_per_node();
    let world = World::builder().group(web(2)).workload(set).build()?;
    let is_sick = |world: &World| member(world, 0).is_ok_and(|pod| pod.running && !pod.ready);
    world.set_fate(&format!("{SET}-0"), Fate::Crashes);
    world.crash_pod(&member(&world, 0)?)?;
    world.wait_until("the first member to be sick", is_sick)?;
    world.publish_template_version(Image::Good)?;
    let healthy = member(&world, 1)?;
    let node = healthy.node.clone().context("the healthy member has no node")?;
    let observer = world.observe()?;
    let request = json!({"drainTimeout": "8s", "workloadTimeout": "30s"});

    let run = noderoll(&world, &["run"], request.clone())?.finish()?;

    let score = observer.score()?;
    let is_untouched = |pod: Pod| pod.uid == healthy.uid && pod.is_serving();
    assert!(member(&world, 1).is_ok_and(is_untouched), "{score}");
    assert!(score.harm_to_workloads().is_empty(), "{score}");
    run.exits(1)?;
    run.fails_naming(SET)?;
    run.fails_naming(&node)?;

    // Once the shortage has lasted, the roll does not start.
    world.wait_until("the first member to be sick", is_sick)?;
    world.backdate_readiness(&member(&world, 0)?.path(), Duration::from_secs(600))?;
    let since = Since::now(&world)?;
    let report = noderoll(&world, &["run"], request)?.finish()?.ends(3, "blocked")?;
    let blockers = report["plan"]["blockers"].to_string();
    assert!(blockers.contains(SET) && blockers.contains(&node), "{report:#}");
    assert_eq!(since.aws_writes(), Vec::<String>::new());
    Ok(())
}

#[test]
fn the_next_member_of_a_quorum_waits_for_min_ready_seconds() -> Test {
    const MIN_READY: Duration = Duration::from_secs(8);
    // Kubernetes keeps the time of a transition in whole seconds, and the observer hears of it late.
    const SLACK: Duration = Duration::from_secs(2);
    let set = members(3).quorum(2).min_ready(MIN_READY);
    let world = World::builder().group(web(1)).workload(set).build()?;
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    noderoll(&world, &["run"], json!({}))?.finish()?.ends(0, "rolled")?;

    let rest = ensure_rolled(&world, &observer)?.workloads[SET].shortest_rest;
    assert!(rest.is_some_and(|rest| rest + SLACK >= MIN_READY), "the next went after {rest:?}");
    Ok(())
}

#[test]
fn a_set_in_its_own_rollout_loses_no_second_member() -> Test {
    let set = members(3);
    let world = World::builder().group(web(1)).workload(set.clone()).build()?;
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;
    // The rollout then outlasts the new node's boot by far.
    world.set_fate(SET, Fate::SlowToStart(Duration::from_secs(6)));
    let template = json!({"metadata": {"annotations": {"example.com/release": "2"}}});
    world.kubernetes().patch(&set.path(), &json!({"spec": {"template": template}}))?;
    world.wait_until("the rollout to begin", |world| serving(world, SET) == 2)?;

    noderoll(&world, &["run"], json!({}))?.finish()?.ends(0, "rolled")?;

    let score = ensure_rolled(&world, &observer)?;
    assert_eq!(score.workloads[SET].lowest_ready, 2, "{score}");
    Ok(())
}

#[test]
fn a_local_volume_blocks_its_node_in_every_mode_until_the_request_gives_it_up() -> Test {
    let set = Workload::stateful_set(SET).local_volumes();
    let volume = set.volume_name(0);
    let world = World::builder().group(web(1)).workload(set).build()?;
    world.publish_template_version(Image::Good)?;
    let old = live_instances(&world, GROUP);
    let observer = world.observe()?;

    for mut request in [
        json!({"maxSurge": 0, "maxUnavailable": 1}),
        json!({"maxSurge": 1}),
        json!({"onBlocked": "force"}),
    ] {
        request["drainTimeout"] = json!("5s");
        request["workloadTimeout"] = json!("10s");
        let run = noderoll(&world, &["run"], request.clone())?.finish()?;
        let score = observer.score()?;
        assert!(score.harm().is_empty() && score.moved.is_empty(), "{request}\n{score}");
        assert_eq!(live_instances(&world, GROUP), old, "{request}");
        run.fails_naming(&volume)?;
        if request["onBlocked"].is_null() {
            run.ends(3, "blocked")?;
        }
    }

    let request = json!({"deleteLocalVolumes": true, "workloadTimeout": "15s"});
    let plan = noderoll(&world, &["plan"], request.clone())?.finish()?.ends(0, "planned")?;
    assert!(plan["plan"]["warnings"].to_string().contains(&volume), "{plan:#}");
    let report = noderoll(&world, &["run"], request)?.finish()?.ends(0, "rolled")?;
    assert!(report["lost"].to_string().contains(&volume), "{report:#}");
    world.wait_until("the old machine to lose power", |world| {
        world.machines().iter().all(|machine| !old.contains(&machine.instance))
    })?;
    assert_eq!(observer.score()?.volumes_lost, [volume]);
    Ok(())
}
