//! What others do to a roll that has begun.

use anyhow::Context;
use aws_model::{Account, Balancer, BalancerKind};
use aws_wire::Identity;
use jiff::SignedDuration;
use sandbox::{Image, NodeGroup, World};
use serde_json::json;

use crate::rig::Test;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::scene::{
    GROUP, cart, desired_capacity, endless_bake, ensure_unharmed, has_cordoned_node, hold_launches,
    live_instances, web,
};

#[test]
fn a_denied_call_a_rival_refresh_and_a_deleted_journal_each_end_the_roll_by_name() -> Test {
    let world = World::builder()
        .group(web(1))
        .group(NodeGroup::new("workers", 1).zones(1))
        .workload(cart().in_group(GROUP))
        .prepare_account(attach_a_target_group)
        .build()?;

    a_denied_deregistration(&world)?;
    an_instance_refresh(&world)?;
    a_deleted_journal(&world)
}

fn attach_a_target_group(account: &mut Account) {
    let target_group = account.add_balancer(Balancer {
        health_delay: SignedDuration::from_secs(1),
        deregistration_delay: SignedDuration::from_secs(1),
        ..Balancer::new("shop", BalancerKind::TargetGroup)
    });
    account.edit_group(GROUP, |group| group.target_groups.push(target_group));
}

/// The second group still awaits its turn.
fn a_denied_deregistration(world: &World) -> Test {
    const DEREGISTER: &str = "elasticloadbalancing:DeregisterTargets";
    let restricted = Identity::new("restricted").with_policy(json!({"Statement": [
        {"Effect": "Allow", "Action": "*", "Resource": "*"},
        {"Effect": "Deny", "Action": DEREGISTER, "Resource": "*"},
    ]}));
    world.admit(restricted.clone());
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    let mut command = noderoll(world, &["run"], json!({"maxParallelGroups": 1}))?;
    let run = command.envs(world.environment_of(&restricted)).finish()?;

    let report = run.ends(1, "failed")?;
    run.fails_naming(DEREGISTER)?;
    assert_eq!(report["leftBehind"], json!([]), "{report:#}");
    ensure_unharmed(&observer)?;
    Ok(())
}

fn an_instance_refresh(world: &World) -> Test {
    world.publish_template_version(Image::Good)?;
    let old = live_instances(world, GROUP);
    let observer = world.observe()?;
    hold_launches(world, true);
    let mut run = noderoll(world, &["run"], json!({"groups": [GROUP]}))?.start()?;
    run.until("the surge to be asked for", || Ok(desired_capacity(world) == 2))?;

    world.account().add_instance_refresh(GROUP, "InProgress");
    hold_launches(world, false);

    let run = run.wait()?;
    run.ends(1, "failed")?;
    let refresh = world.account().group(GROUP).map(|group| group.refreshes[0].id.clone());
    run.fails_naming(&refresh.context("the group is gone")?)?;
    let score = ensure_unharmed(&observer)?;
    assert!(score.moved.is_empty(), "{score}");
    assert_eq!(live_instances(world, GROUP), old);
    world.account().edit_group(GROUP, |group| group.refreshes.clear());
    Ok(())
}

fn a_deleted_journal(world: &World) -> Test {
    let ask = |command: &str| noderoll(world, &[command], json!({}))?.finish();
    world.publish_template_version(Image::Good)?;
    let mut request = endless_bake();
    request["groups"] = json!([GROUP]);
    let mut run = noderoll(world, &["run"], request)?.start()?;
    run.until("a cordon", || has_cordoned_node(world))?;

    world.kubernetes().delete("/api/v1/namespaces/noderoll/configmaps/journal")?;

    for ending in [run.wait()?, ask("restore")?] {
        ending.fails_naming(GROUP)?;
        ending.fails_naming("AZRebalance")?;
    }
    let plan = ask("plan")?.ends(0, "planned")?;
    assert!(plan["plan"]["warnings"].to_string().contains("AZRebalance"), "{plan:#}");
    Ok(())
}
