//! An operator's commands, one after the other.

use std::fs;
use std::process::Command;

use anyhow::Result;
use sandbox::{Image, World, tools};
use serde_json::{Value, json};

use crate::rig::Test;
use crate::rig::cli::{Finished, Launch, noderoll};
use crate::rig::scene::{
    GROUP, desired_capacity, endless_bake, ensure_rolled, ensure_unharmed, has_cordoned_node,
    hold_launches, shop,
};
use crate::rig::stack::{deploy, ensure_executions};

#[test]
fn every_command_works_in_this_process() -> Test {
    let world = shop(1).build()?;

    try_every_command(&world, &[])?;
    roll_while_nobody_reads_standard_error(&world)
}

#[test]
fn every_command_works_through_the_stack() -> Test {
    let world = shop(1).build()?;
    let stack = deploy(&world, json!({}), &[])?;

    try_every_command(&world, &["--stack", stack.name.as_str()])?;

    // The roll, the aborted roll and the restore.
    ensure_executions(&stack, 3)?;
    Ok(())
}

/// The reader of standard error goes away after one line, while the roll has more to say.
fn with_log_cut_short(world: &World, command: &Command) -> Command {
    let mut shell = world.command("/bin/bash");
    shell.args(["-c", r#"exec "$0" "$@" 2> >(head -n 1 >&2)"#]).env("NODEROLL_LOG", "info");
    shell.arg(command.get_program()).args(command.get_args());
    shell
}

/// The log is on, and standard error is a full pipe throughout, as behind a pager.
pub fn with_stalled_log(world: &World, command: &Command) -> Result<Command> {
    const STALLED: &str = "
import fcntl, os, signal, sys
signal.signal(signal.SIGHUP, signal.SIG_DFL)
reader, writer = os.pipe()
os.set_inheritable(reader, True)
os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
os.dup2(writer, 2)
os.execv(sys.argv[1], sys.argv[1:])";
    let mut python = world.command(tools::tool("python")?);
    python.args(["-c", STALLED]).env("NODEROLL_LOG", "trace");
    python.arg(command.get_program()).args(command.get_args());
    Ok(python)
}

/// A hook and the kubeconfig's exec plugin each write more than a pipe or the CLI's queue holds.
fn roll_while_nobody_reads_standard_error(world: &World) -> Test {
    const NOISE: &str = "head -c 5000000 /dev/zero >&2";
    const VERSION: &str = "client.authentication.k8s.io/v1";
    let mut config: Value = serde_json::from_slice(&fs::read(world.product_kubeconfig())?)?;
    let user = &mut config["users"][0]["user"];
    let status = json!({"token": user["token"]});
    let credential = json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status});
    let args = json!(["-c", format!("{NOISE} && echo \"$0\""), credential.to_string()]);
    *user = json!({"exec": {"apiVersion": VERSION, "command": "/bin/sh", "args": args}});
    let kubeconfig = world.folder().join("noisy.kubeconfig");
    fs::write(&kubeconfig, config.to_string())?;
    let asked = world.folder().join("noisy-hook-was-asked");
    let hook = json!(["/bin/sh", "-c", format!("{NOISE} && touch \"$0\""), asked]);
    let request = json!({"hooks": [{"at": "beforeDrain", "command": hook}]});
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    let mut cli = noderoll(world, &["run"], request)?;
    cli.arg("--kubeconfig").arg(&kubeconfig);
    with_stalled_log(world, &cli)?.finish()?.ends(0, "rolled")?;

    ensure_rolled(world, &observer)?;
    assert!(asked.exists(), "the hook did not get to its end");
    Ok(())
}

/// Leaves the signs of all three rival rollers on the group. None of them stops a roll.
fn add_rivals(world: &World) {
    let mut account = world.account();
    account.add_instance_refresh(GROUP, "Successful");
    account.edit_group(GROUP, |group| {
        *group = group.clone().tagged("aws:cloudformation:stack-name", "prod-nodes");
        group.max_instance_lifetime = Some(7 * 86_400);
    });
}

#[track_caller]
fn assert_names_rivals(entries: &Value) {
    for (sign, switch) in [
        ("had an instance refresh on 2", "instance_refresh = {}"),
        ("stack prod-nodes", "AutoScalingRollingUpdate"),
        ("lifetime of 7d", "--max-instance-lifetime 0"),
    ] {
        let mut texts = entries.as_array().into_iter().flatten().map(Value::to_string);
        let is_named = texts.any(|it| [GROUP, sign, switch].iter().all(|part| it.contains(*part)));
        assert!(is_named, "nothing names {sign:?} in {entries:#}");
    }
}

fn try_every_command(world: &World, route: &[&str]) -> Test {
    let command = |args: &[&str], fields: Value| noderoll(world, &[args, route].concat(), fields);
    let ask = |args: &[&str]| -> Result<Finished> { command(args, json!({}))?.finish() };
    add_rivals(world);
    let observer = world.observe()?;
    world.publish_template_version(Image::Good)?;

    let checkup = ask(&["doctor"])?.exits(0)?;
    assert_eq!(checkup["passed"], true, "{checkup:#}");
    assert_names_rivals(&checkup["checks"]);
    let plan = ask(&["plan"])?.ends(0, "planned")?;
    assert_eq!(plan["plan"]["outdated"], 1, "{plan:#}");
    assert_names_rivals(&plan["plan"]["warnings"]);
    assert_eq!(ask(&["status"])?.exits(0)?["running"], Value::Null);

    // The new node becomes ready during the pause, and no drain follows until the resume.
    hold_launches(world, true);
    let mut run = with_log_cut_short(world, &command(&["run"], json!({}))?).start()?;
    run.until("the surge to be asked for", || Ok(desired_capacity(world) == 2))?;
    let roll_id = ask(&["pause"])?.exits(0)?["rollId"].clone();
    hold_launches(world, false);
    run.until("the new node to be ready", || {
        let fleet = observer.score()?.fleet;
        Ok(fleet.last().is_some_and(|(_, now)| now.ready_nodes == 2))
    })?;
    let mut heartbeats = Vec::new();
    run.until("the roll to look twice more", || {
        let running = ask(&["status"])?.exits(0)?["running"].clone();
        assert_eq!((&running["phase"], &running["rollId"]), (&json!("paused"), &roll_id));
        heartbeats.push(running["heartbeat"].clone());
        heartbeats.dedup();
        Ok(heartbeats.len() > 2)
    })?;
    assert!(!has_cordoned_node(world)?, "a drain began during the pause");
    assert_eq!(ask(&["resume"])?.exits(0)?["rollId"], roll_id);
    let watched = ask(&["status", "--watch"])?.ends(0, "rolled")?;
    assert_eq!(watched["rollId"], roll_id, "{watched:#}");
    run.wait()?.ends(0, "rolled")?;
    ensure_rolled(world, &observer)?;
    let events = world.kubernetes().list("/api/v1/namespaces/default/events")?;
    assert!(events.iter().any(|event| event["source"]["component"] == "noderoll"), "{events:#?}");

    world.publish_template_version(Image::Good)?;
    let mut run = command(&["run"], endless_bake())?.start()?;
    run.until("a cordon", || has_cordoned_node(world))?;
    ask(&["abort"])?.exits(0)?;
    run.wait()?.ends(1, "aborted")?;
    ensure_unharmed(&observer)?;
    assert_eq!(ask(&["status"])?.exits(0)?["lastReport"]["outcome"], "aborted");

    // Only a roll in the CLI's own process dies with it.
    world.publish_template_version(Image::Good)?;
    let mut run = noderoll(world, &["run"], endless_bake())?.start()?;
    run.until("a cordon", || has_cordoned_node(world))?;
    run.kill()?;
    ask(&["restore"])?.ends(4, "locked")?;
    ask(&["restore", "--take-over"])?.ends(0, "restored")?;
    ensure_unharmed(&observer)?;
    Ok(())
}
