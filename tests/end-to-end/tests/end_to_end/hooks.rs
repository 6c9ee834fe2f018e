//! Hooks that hang, and the metrics gate of docs/recipes.md.

use anyhow::Context;
use sandbox::{Image, Prometheus, tools};
use serde_json::{Value, json};

use crate::rig::Test;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::hook::Hook;
use crate::rig::scene::{ensure_rolled, has_cordoned_node, shop};
use crate::rig::stack::deploy;

#[test]
fn a_function_that_hangs_costs_no_handler_its_deadline() -> Test {
    let world = shop(1).build()?;
    let hook = Hook::new(&world)?;
    let hooks = hook.as_function(&world, "beforeTerminate")?;
    let stack = deploy(&world, json!({"hooks": hooks}), &[("HookFunctions", &Hook::arn())])?;
    let ask = |args: &[&str]| noderoll(&world, args, json!({}));
    let observer = world.observe()?;
    ask(&["run", "--stack", &stack.name])?.finish()?.ends(0, "nothingToDo")?;
    world.publish_template_version(Image::Good)?;
    hook.let_pass(&world.machines()[0].node)?;
    hook.hang(true)?;

    // A watch that begins at once has to find this roll, which has no lock yet.
    let started = ask(&["start"])?.finish()?.exits(0)?;
    let mut watch = ask(&["status", "--watch"])?.start()?;
    watch.until("the roll to give up on one call", || {
        Ok(ask(&["status"])?.finish()?.stdout().contains("it gave no answer in 30s"))
    })?;
    assert_eq!(world.outdated_instances().len(), 1);
    hook.hang(false)?;

    assert_eq!(watch.wait()?.ends(0, "rolled")?["rollId"], started["rollId"]);
    ensure_rolled(&world, &observer)?;
    let history = stack.state_machine.history(started["execution"].as_str().context("no ARN")?)?;
    let has_failed = |it: &&Value| it["type"] == "TaskFailed" || it["type"] == "TaskTimedOut";
    assert_eq!(history.iter().find(has_failed), None);
    Ok(())
}

#[test]
fn the_metrics_gate_holds_a_drain_until_prometheus_shows_few_errors() -> Test {
    let world = shop(1).build()?;
    let mut prometheus = Prometheus::start(world.folder())?;
    prometheus.set("checkout_error_ratio", 0.2)?;
    let recipes = include_str!("../../../../docs/recipes.md");
    let recipe = recipes.rsplit("```json").next().and_then(|it| it.split("```").next());
    let recipe = recipe.context("no recipe")?.replace("http://localhost:9090", &prometheus.url);
    let mut request: Value = serde_json::from_str(&recipe)?;
    request["cluster"].take();
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    let mut run = noderoll(&world, &["run"], request)?.current_dir(tools::checkout()).start()?;
    run.until("the gate to say why it waits", || {
        let status = noderoll(&world, &["status"], json!({}))?.finish()?;
        Ok(status.stdout().contains("checkout_error_ratio"))
    })?;
    assert!(!has_cordoned_node(&world)?);
    prometheus.set("checkout_error_ratio", 0.001)?;

    run.wait()?.ends(0, "rolled")?;
    ensure_rolled(&world, &observer)?;
    Ok(())
}
