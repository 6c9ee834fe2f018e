//! Disruption budgets that Kubernetes has to work out.

use std::time::Duration;

use anyhow::Context;
use sandbox::{Image, Workload, World, wait_until};
use serde_json::json;

use crate::rig::calls::Since;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::scene::{cart, ensure_rolled, web};
use crate::rig::{PATIENCE, Test};

const BUDGET: &str = "/apis/policy/v1/namespaces/shop/poddisruptionbudgets/cart";

#[test]
fn a_budget_that_a_finished_job_keeps_from_being_computed_blocks_until_the_job_is_gone() -> Test {
    let workload = cart().replicas(4).max_unavailable_percent(50);
    let world = World::builder().group(web(1)).workload(workload).build()?;
    let until_the_budget_says = |reason: &str| {
        wait_until(&format!("the budget to say {reason}"), PATIENCE, || {
            Ok(world.kubernetes().get(BUDGET)?["status"]["conditions"][0]["reason"] == reason)
        })
    };
    let job = Workload::job("shop/migrate", Duration::ZERO)
        .pod_template(json!({"metadata": {"labels": {"app": "cart"}}}));
    world.add_workload(&job)?;
    world.wait_until("the Job to finish", |world| {
        world.pods_of("shop/migrate").iter().any(|pod| pod.finished)
    })?;
    until_the_budget_says("SyncFailed")?;
    let culprit = world.pods_of("shop/migrate").pop().context("the Job has no pod")?;
    world.publish_template_version(Image::Good)?;
    let request = json!({"drainTimeout": "15s"});
    let since = Since::now(&world)?;

    let report = noderoll(&world, &["run"], request.clone())?.finish()?.ends(3, "blocked")?;

    since.ensure_nothing_changed()?;
    let blockers = report["plan"]["blockers"].to_string();
    assert!(blockers.contains("shop/cart") && blockers.contains(&culprit.name), "{report:#}");

    world.kubectl(["delete", "job", "migrate", "--namespace=shop"])?;
    until_the_budget_says("SufficientPods")?;
    let observer = world.observe()?;
    noderoll(&world, &["run"], request)?.finish()?.ends(0, "rolled")?;
    ensure_rolled(&world, &observer)?;
    Ok(())
}
