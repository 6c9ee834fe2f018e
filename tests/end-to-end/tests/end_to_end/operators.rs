//! Pods that belong to custom resources, or that answer to an operator's rules.

use std::time::Duration;

use sandbox::{Image, Workload, World};
use serde_json::json;

use crate::rig::Test;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::scene::{
    CART, GROUP, cart, desired_capacity, ensure_rolled, hold_launches, live_instances, serving, web,
};

#[test]
fn each_deployment_of_one_custom_resource_keeps_a_ready_pod() -> Test {
    let part = |number: u32| {
        Workload::deployment(&format!("shop/part-{number}")).replicas(2).owned_by("suite")
    };
    let world = World::builder().group(web(1)).workloads((0..6).map(part)).build()?;
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    noderoll(&world, &["run"], json!({}))?.finish()?.ends(0, "rolled")?;

    let score = ensure_rolled(&world, &observer)?;
    assert!(score.gaps().is_empty(), "{score}");
    assert_eq!(score.workloads["shop/suite"].replicas, 12, "{score}");
    Ok(())
}

#[test]
fn an_operator_that_has_hung_loses_one_pod_and_is_named() -> Test {
    const BROKERS: &str = "data/brokers";
    let brokers = Workload::pod_set(BROKERS).replicas(3);
    let world = World::builder().group(web(1)).workload(brokers).build()?;
    world.hang_operator();
    world.publish_template_version(Image::Good)?;
    let old = live_instances(&world, GROUP);
    let observer = world.observe()?;

    // Long enough for the operator's silence to pass for a wish to have fewer pods.
    let run = noderoll(&world, &["run"], json!({"workloadTimeout": "36s"}))?.finish()?;

    let score = observer.score()?;
    assert_eq!((score.evicted.len(), serving(&world, BROKERS)), (1, 2), "{score}");
    assert!(score.harm_to_workloads().is_empty(), "{score}");
    assert!(live_instances(&world, GROUP).is_superset(&old), "{score}");
    run.ends(1, "failed")?;
    run.fails_naming(BROKERS)?;
    Ok(())
}

#[test]
fn a_workflows_pod_gets_time_to_finish_and_one_that_is_cut_short_is_named() -> Test {
    const ENDLESS: &str = "ci/soak-0";
    let world = World::builder().group(web(1)).build()?;
    world.publish_template_version(Image::Good)?;
    world.start_workload(&Workload::workflow("ci/build", Duration::from_secs(18)))?;
    let observer = world.observe()?;

    let report = noderoll(&world, &["run"], json!({}))?.finish()?.ends(0, "rolled")?;

    let score = ensure_rolled(&world, &observer)?;
    assert_eq!(score.cut_short, Vec::<String>::new());
    assert_eq!(report["lost"], json!([]), "{report:#}");

    world.start_workload(&Workload::workflow("ci/soak", Duration::from_secs(3600)))?;
    world.publish_template_version(Image::Good)?;
    let plan = noderoll(&world, &["plan"], json!({}))?.finish()?.ends(0, "planned")?;
    assert!(plan["plan"]["warnings"].to_string().contains(ENDLESS), "{plan:#}");

    // With no spare no drain begins, so only the plan's warning can have named the pod.
    hold_launches(&world, true);
    let mut run = noderoll(&world, &["run"], json!({"drainTimeout": "6s"}))?.start()?;
    run.until("the surge to be asked for", || Ok(desired_capacity(&world) == 2))?;
    assert!(run.stderr().contains(ENDLESS), "{}", run.stderr());
    hold_launches(&world, false);

    let report = run.wait()?.ends(0, "rolled")?;
    assert_eq!(ensure_rolled(&world, &observer)?.cut_short, [ENDLESS]);
    assert!(report["lost"].to_string().contains(ENDLESS), "{report:#}");
    Ok(())
}

#[test]
fn a_workload_of_which_only_the_leader_is_ready_rolls() -> Test {
    const CONTROLLER: &str = "flux/source-controller";
    let controller = Workload::deployment(CONTROLLER).replicas(2).leader_only();
    let world = World::builder().group(web(1)).workload(controller).build()?;
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    noderoll(&world, &["run"], json!({"workloadTimeout": "15s"}))?.finish()?.ends(0, "rolled")?;

    let score = ensure_rolled(&world, &observer)?;
    assert_eq!(serving(&world, CONTROLLER), 1, "{score}");
    Ok(())
}

#[test]
fn storage_agents_whose_budgets_open_on_a_bare_node_are_a_warning_and_go_last() -> Test {
    let agents = ["storage/engine", "storage/replica"];
    let world = World::builder()
        .group(web(2))
        .workload(cart().one_per_node())
        .workload(Workload::storage_agent(agents[0]))
        .workload(Workload::storage_agent(agents[1]).requiring_hostname())
        .build()?;
    world.publish_template_version(Image::Good)?;
    let pods = agents.map(|agent| world.pods_of(agent)).concat();
    let observer = world.observe()?;

    let plan = noderoll(&world, &["plan"], json!({}))?.finish()?.ends(0, "planned")?;
    for agent in agents {
        assert!(plan["plan"]["warnings"].to_string().contains(agent), "{plan:#}");
    }
    let request = json!({"workloadTimeout": "15s", "drainTimeout": "20s"});
    noderoll(&world, &["run"], request)?.finish()?.ends(0, "rolled")?;

    // An eviction, unlike a deletion, has to wait for the budget to be lifted.
    let score = ensure_rolled(&world, &observer)?;
    for pod in pods {
        assert!(score.evicted.contains(&pod.qualified_name()), "{pod:?}\n{score}");
    }
    assert!(score.evicted[0].starts_with(CART), "{:?}", score.evicted);
    Ok(())
}
