//! Ctrl-C, SIGTERM and SIGHUP during a roll.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use aws_wire::Fault;
use rustix::process::Signal;
use sandbox::{Image, World, node_name, wait_until};
use serde_json::{Value, json};

use crate::commands::with_stalled_log;
use crate::rig::calls::{UPDATE, spoil_once, unanswered};
use crate::rig::cli::{Launch, Running, noderoll};
use crate::rig::scene::{
    GROUP, cart, endless_bake, ensure_unharmed, has_cordoned_node, live_instances, web,
};
use crate::rig::{PATIENCE, Test};

#[test]
fn one_signal_puts_everything_back_and_a_second_leaves_that_to_restore() -> Test {
    let slow = cart().stop_time(Duration::from_secs(4));
    let world = World::builder().group(web(2).max_size(2)).workload(slow).build()?;

    ctrl_c_in_mid_drain(&world)?;
    sigterm(&world)?;
    stalled_output_and_a_hangup(&world)?;
    two_signals(&world)
}

fn node_path(instance: &str) -> String {
    format!("/api/v1/nodes/{}", node_name(instance))
}

fn set_finalizers(world: &World, instance: &str, finalizers: &Value) -> Result<()> {
    let patch = json!({"metadata": {"finalizers": finalizers}});
    world.kubernetes().patch(&node_path(instance), &patch).map(drop)
}

fn ctrl_c_in_mid_drain(world: &World) -> Test {
    let theirs = json!(["example.com/inventory"]);
    let mut held = live_instances(world, GROUP);
    for instance in &held {
        set_finalizers(world, instance, &theirs)?;
    }
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    let mut run = noderoll(world, &["run"], json!({}))?.start()?;
    run.until("an eviction", || Ok(world.pods().iter().any(|pod| pod.terminating)))?;
    run.signal(Signal::INT)?;
    wait_until("the roll to end", PATIENCE, || {
        let has_ended = run.has_ended()?;
        // The finalizer's owner lets go of a node once its instance is leaving.
        let gone: BTreeSet<String> = &held - &live_instances(world, GROUP);
        for instance in gone {
            set_finalizers(world, &instance, &Value::Null)?;
            held.remove(&instance);
        }
        Ok(has_ended)
    })?;

    run.wait()?.ends(1, "aborted")?;
    ensure_unharmed(&observer)?;
    assert!(!held.is_empty(), "the roll went on to its end");
    for instance in &held {
        let node = world.kubernetes().get(&node_path(instance))?;
        assert_eq!(node["metadata"]["finalizers"], theirs, "{node:#}");
        set_finalizers(world, instance, &Value::Null)?;
    }
    Ok(())
}

fn roll_until_a_cordon(world: &World) -> Result<Running> {
    world.publish_template_version(Image::Good)?;
    let mut run = noderoll(world, &["run"], endless_bake())?.start()?;
    run.until("a cordon", || has_cordoned_node(world))?;
    Ok(run)
}

fn sigterm(world: &World) -> Test {
    let observer = world.observe()?;
    let mut run = roll_until_a_cordon(world)?;

    run.signal(Signal::TERM)?;

    run.wait()?.ends(1, "aborted")?;
    ensure_unharmed(&observer)?;
    Ok(())
}

fn stalled_output_and_a_hangup(world: &World) -> Test {
    let observer = world.observe()?;
    world.publish_template_version(Image::Good)?;
    let cli = noderoll(world, &["run"], endless_bake())?;
    let mut run = with_stalled_log(world, &cli)?.start()?;
    run.until("a cordon", || has_cordoned_node(world))?;

    run.signal(Signal::HUP)?;

    run.wait()?.ends(1, "aborted")?;
    ensure_unharmed(&observer)?;
    let story = world.kubectl(["describe", "nodes"])?;
    for reason in ["NoderollDraining", "NoderollUncordoned"] {
        assert!(story.contains(reason), "{story}");
    }
    Ok(())
}

fn two_signals(world: &World) -> Test {
    let ask = |args: &[&str]| noderoll(world, args, json!({}))?.finish();
    let observer = world.observe()?;
    let mut run = roll_until_a_cordon(world)?;
    // Restore gets no reply when it puts max size back, so it cannot end before the second signal.
    spoil_once(world, Fault::Hang, |call| (call.action == UPDATE).then(String::new));

    run.signal(Signal::TERM)?;
    run.until("the restore to be under way", || Ok(!unanswered(world).is_empty()))?;
    run.signal(Signal::INT)?;

    let report = run.wait()?.ends(5, "aborted")?;
    assert!(report["nextStep"].to_string().contains("restore"), "{report:#}");
    let status = ask(&["status"])?.exits(0)?;
    assert!(report["rollId"].is_string(), "{report:#}");
    assert_eq!(status["running"]["rollId"], report["rollId"], "{status:#}");

    ask(&["restore", "--take-over"])?.ends(0, "restored")?;
    ensure_unharmed(&observer)?;
    assert_eq!(ask(&["status"])?.exits(0)?["running"], Value::Null);
    Ok(())
}
