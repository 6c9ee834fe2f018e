//! Each contestant rolls a fresh copy of the same cluster, and the observer scores it.

mod chart;
mod timeline;

use std::{
    fs,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use sandbox::{CLUSTER, Image, NodeGroup, Score, Stack, Timings, Workload, World, tools};
use serde_json::{Value, json};

use crate::{
    Suite,
    runs::{Runs, total},
    stopwatch::{Output, time},
    table::{Row, ratio, row},
};

const NODES: u32 = 30;
const DEPLOYMENTS: u32 = 100;
const REPLICAS: u32 = 3;
const BOOT: Duration = Duration::from_secs(30);
const POD_START: Duration = Duration::from_secs(5);
const POD_STOP: Duration = Duration::from_secs(3);
const SHUTDOWN: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Peer,
    Cli,
    StateMachine,
}

struct Contestant {
    name: &'static str,
    title: &'static str,
    tool: Tool,
    surge: u32,
}

/// The peer always adds one instance for each outdated node before it drains any.
const PEER: Contestant =
    Contestant { name: "peer", title: "eks-rolling-update", tool: Tool::Peer, surge: NODES };
const CLI_30: Contestant =
    Contestant { name: "cli-30", title: "noderoll, surge 30", tool: Tool::Cli, surge: 30 };
const CLI_10: Contestant =
    Contestant { name: "cli-10", title: "noderoll, surge 10", tool: Tool::Cli, surge: 10 };
const MACHINE: Contestant = Contestant {
    name: "state-machine",
    title: "state machine, surge 30",
    tool: Tool::StateMachine,
    surge: 30,
};
const CONTESTANTS: [Contestant; 4] = [PEER, CLI_30, CLI_10, MACHINE];

pub fn suite() -> Suite {
    Suite { name: "race", cases: CONTESTANTS.map(|it| it.name).to_vec(), measure, report }
}

fn floor_seconds(surge: u32) -> f64 {
    let waves = (BOOT + POD_STOP) * NODES.div_ceil(surge);
    waves.max(BOOT + POD_START * REPLICAS).as_secs_f64()
}

fn start_world() -> Result<World> {
    let timings = Timings {
        boot: BOOT,
        pod_start: POD_START,
        pod_stop: POD_STOP,
        shutdown: SHUTDOWN,
        ..Timings::default()
    };
    let mut builder = World::builder().timings(timings).group(NodeGroup::new("web", NODES));
    for index in 0..DEPLOYMENTS {
        let deployment = Workload::deployment(&format!("shop/app-{index}"));
        builder = builder.workload(deployment.replicas(REPLICAS as usize).max_unavailable(1));
    }
    builder.build()
}

fn measure(case: &str, runs: &mut Runs) -> Result<()> {
    let contestant = CONTESTANTS.into_iter().find(|it| it.name == case).context("no such case")?;
    runs.repeat(|| {
        let world = start_world()?;
        race(&world, &contestant).inspect_err(|_| world.keep_logs())
    })
}

fn race(world: &World, contestant: &Contestant) -> Result<Value> {
    let deploy = || world.deploy(&[("TemplateChangeTrigger", "false")]);
    let stack = (contestant.tool == Tool::StateMachine).then(deploy).transpose()?;
    world.publish_template_version(Image::Good)?;
    let old = world.outdated_instances();

    let observer = world.observe()?;
    let start = Timestamp::now();
    let seconds = match &stack {
        Some(stack) => run_state_machine(stack, contestant)?,
        None if contestant.tool == Tool::Peer => run_peer(world)?,
        None => run_cli(world, contestant)?,
    };
    eprintln!("  {} took {seconds:.1} s", contestant.title);
    let score = observer.score()?;
    let left = world.outdated_instances().len();
    ensure!(left == 0, "{} left {left} outdated instances", contestant.title);

    let mut terminations = Vec::new();
    for call in world.aws().calls() {
        if call.action == "autoscaling:TerminateInstanceInAutoScalingGroup"
            && old.iter().any(|id| call.parameter("InstanceId") == Some(id.as_str()))
        {
            terminations.push(call.at.duration_since(start).as_secs_f64());
        }
    }
    let mut instances: Vec<(f64, usize)> =
        score.fleet.iter().map(|(at, fleet)| (at.as_secs_f64(), fleet.instances)).collect();
    instances.dedup_by_key(|(_, count)| *count);
    let remaining = (0..old.len()).rev();
    let mut outdated = vec![(0.0, old.len())];
    outdated.extend(terminations.iter().copied().zip(remaining));
    Ok(json!({
        "seconds": seconds,
        "floorSeconds": floor_seconds(contestant.surge),
        "lastTerminationSeconds": terminations.last(),
        "movesPerPod": score.moves_per_pod(),
        "extraInstanceMinutes": extra_instance_minutes(&score),
        "peakInstances": score.peak_instances(),
        "harm": score.harm(),
        "timeline": timeline::of(world, &score, start, &terminations, seconds),
        "instances": instances,
        "outdated": outdated,
    }))
}

/// Tuned for speed: one wait just over the boot time, and none for a shutdown.
fn run_peer(world: &World) -> Result<f64> {
    let mut command = world.peer()?;
    command
        .env("CLUSTER_HEALTH_WAIT", (BOOT.as_secs() + 1).to_string())
        .env("GLOBAL_HEALTH_WAIT", "1")
        .env("GLOBAL_MAX_RETRY", "60")
        .env("INSTANCE_WAIT_FOR_STOPPING", "true");
    time(&mut command, PEER.name, Output::Logged)
}

fn run_cli(world: &World, contestant: &Contestant) -> Result<f64> {
    let file = world.folder().join("request.json");
    fs::write(&file, request(contestant).to_string())?;
    time(world.noderoll(["run", "--request"])?.arg(file), contestant.name, Output::Logged)
}

fn run_state_machine(stack: &Stack<'_>, contestant: &Contestant) -> Result<f64> {
    let start = Instant::now();
    let execution = stack.state_machine.run(&request(contestant))?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(execution.outcome() == "rolled", "the execution did not roll: {execution:?}");
    Ok(seconds)
}

fn request(contestant: &Contestant) -> Value {
    json!({"cluster": CLUSTER, "maxSurge": contestant.surge, "canary": 0, "pollInterval": "1s"})
}

/// Instances above the first count. A dip below it earns nothing back.
fn extra_instance_minutes(score: &Score) -> f64 {
    let ends = score.fleet.iter().skip(1).map(|(at, _)| *at).chain([score.duration]);
    let mut seconds = 0.0;
    for ((start, fleet), end) in score.fleet.iter().zip(ends) {
        let extra = fleet.instances.saturating_sub(NODES as usize);
        seconds += end.saturating_sub(*start).as_secs_f64() * extra as f64;
    }
    seconds / 60.0
}

fn report(cases: &Value) -> Result<Vec<Row>> {
    let charted = [PEER, CLI_30, CLI_10].map(|it| (it.title, &cases[it.name]));
    if charted.iter().all(|(_, figures)| figures["seconds"].is_number()) {
        let folder = tools::checkout().join("docs");
        fs::write(folder.join("race.svg"), chart::draw(&charted)?)?;
    }

    let figure = |who: &Contestant, name: &str| cases[who.name][name].as_f64();
    let seconds = |who: &Contestant| figure(who, "seconds");
    let to_floor = |who: &Contestant| ratio(seconds(who), figure(who, "floorSeconds"));
    let extra = |who: &Contestant| figure(who, "extraInstanceMinutes");
    let mut rows = vec![
        row("Surge 30, faster than the peer", ratio(seconds(&PEER), seconds(&CLI_30)), "x")
            .at_least(3.5),
        row("Surge 30, against the floor", to_floor(&CLI_30), "x").at_most(1.15),
        row("Surge 10, against the floor", to_floor(&CLI_10), "x").at_most(1.2),
        row("The peer, against the floor", to_floor(&PEER), "x"),
        row("State machine, against the CLI", ratio(seconds(&MACHINE), seconds(&CLI_30)), "x")
            .at_most(1.15),
        row("Surge 10, extra instances against the peer", ratio(extra(&CLI_10), extra(&PEER)), "x")
            .at_most(0.5),
    ];
    for who in &CONTESTANTS {
        let of = |measure: &str| format!("{}: {measure}", who.title);
        let harm = total(&cases[who.name], |run| Some(run["harm"].as_array()?.len() as f64));
        let moves = row(of("moves per pod"), figure(who, "movesPerPod"), "");
        let harm = row(of("harm seen in all runs"), harm, "");
        rows.extend([
            row(of("time"), seconds(who), "s"),
            row(of("last termination call"), figure(who, "lastTerminationSeconds"), "s"),
            row(of("extra instances"), extra(who), "min"),
        ]);
        rows.extend(match who.tool {
            Tool::Peer => [moves, harm],
            Tool::Cli | Tool::StateMachine => [moves.at_most(1.02), harm.at_most(0.0)],
        });
    }
    Ok(rows)
}
