//! What `plan` and the handlers cost on a real API server, up to the largest cluster allowed.

mod etcd;
mod lambda;
mod mould;
pub mod nodes;
mod passes;
mod population;
mod report;

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use sandbox::{CLUSTER, Image, NodeGroup, World, tools};
use serde_json::{Value, json};

use self::{etcd::Etcd, lambda::Functions, nodes::GROUP, population::Population};
use crate::{
    Suite,
    runs::Runs,
    stopwatch::{Output, time},
};

#[derive(Clone, Copy)]
enum Kind {
    /// Dispatch plans, and a roll at the default surge runs up to its first termination.
    DefaultSurge,
    /// The CLI plans, and a roll at a small surge runs for two waves.
    Steady,
    /// The CLI plans, and kubectl lists all pods.
    Kubectl,
}

struct Case {
    name: &'static str,
    nodes: usize,
    kind: Kind,
}

const STEADY_SMALL: &str = "steady-100";
const STEADY_LARGE: &str = "steady-1000";
const CASES: [Case; 6] = [
    Case { name: "100-nodes", nodes: 100, kind: Kind::DefaultSurge },
    Case { name: "1000-nodes", nodes: 1_000, kind: Kind::DefaultSurge },
    Case { name: "5000-nodes", nodes: 5_000, kind: Kind::DefaultSurge },
    Case { name: STEADY_SMALL, nodes: 100, kind: Kind::Steady },
    Case { name: STEADY_LARGE, nodes: 1_000, kind: Kind::Steady },
    Case { name: "kubectl", nodes: 1_000, kind: Kind::Kubectl },
];

pub fn suite() -> Suite {
    let cases = CASES.map(|case| case.name).to_vec();
    Suite { name: "scale", cases, measure, report: report::rows }
}

fn measure(name: &str, runs: &mut Runs) -> Result<()> {
    let case = CASES.into_iter().find(|case| case.name == name).context("no such case")?;
    while !runs.are_done() {
        let mut builder = World::builder().large().group(NodeGroup::new(GROUP, 0));
        if let Some(etcd) = &runs.etcd {
            builder = builder.etcd(etcd.clone());
        }
        let world = builder.build()?;
        measure_in(&world, &case, runs).inspect_err(|_| world.keep_logs())?;
    }
    Ok(())
}

/// Makes runs in one cluster, for as long as each leaves it restored.
fn measure_in(world: &World, case: &Case, runs: &mut Runs) -> Result<()> {
    let etcd = Etcd::new(world.etcd_url()).version()?;
    eprintln!("  loading {} nodes, on etcd {etcd}", case.nodes);
    let start = Instant::now();
    let mut population = Population::load(world, case.nodes)?;
    eprintln!("  loaded them and {} pods in {:.0?}", population.pods(), start.elapsed());
    loop {
        // This outdates the nodes of earlier runs too.
        world.publish_template_version(Image::Good)?;
        let start = Instant::now();
        let mut figures = match case.kind {
            Kind::DefaultSurge => default_surge(world, &mut population, case.nodes, runs.done())?,
            Kind::Steady => steady(world, &mut population, runs.done())?,
            Kind::Kubectl => against_kubectl(world)?,
        };
        figures["seconds"] = json!(start.elapsed().as_secs_f64());
        figures["etcd"] = json!(etcd);
        figures["nodes"] = json!(case.nodes);
        figures["pods"] = json!(population.pods());
        figures["podBytes"] = json!(population.pod_bytes);
        let is_spoilt = figures["roll"]["restored"] == false;
        runs.keep(figures)?;
        if runs.are_done() || is_spoilt {
            return Ok(());
        }
        population.replace_evicted_pods()?;
        nodes::await_count(world, case.nodes)?;
    }
}

fn default_surge<'world>(
    world: &'world World,
    population: &mut Population<'world>,
    nodes: usize,
    run: usize,
) -> Result<Value> {
    let mut functions = Functions::new(world);
    // The least work that reaches AWS and the cluster, so it shows what a cold start costs.
    functions.invoke("dispatch", &json!({"command": "history", "query": {}}))?;
    let planned = functions.invoke("dispatch", &json!({"command": "plan", "request": {}}))?;
    let report = &planned["report"];
    ensure!(report["plan"]["outdated"] == nodes, "dispatch planned wrongly: {}", report["summary"]);
    let roll = passes::begin_at_default_surge(run, world, &mut functions, population)?;
    let mut figures = functions.figures()?;
    figures["roll"] = roll;
    Ok(figures)
}

fn steady<'world>(
    world: &'world World,
    population: &mut Population<'world>,
    run: usize,
) -> Result<Value> {
    let plan_seconds = plan(world)?;
    let mut functions = Functions::new(world);
    let roll = passes::roll_two_waves(run, world, &mut functions, population)?;
    let mut figures = functions.figures()?;
    figures["roll"] = roll;
    figures["planSeconds"] = json!(plan_seconds);
    Ok(figures)
}

fn against_kubectl(world: &World) -> Result<Value> {
    let plan_seconds = plan(world)?;
    let mut kubectl = world.command(tools::tool("kubectl")?);
    kubectl.args(["get", "pods", "-A", "-o", "json"]).env("KUBECONFIG", world.admin_kubeconfig());
    let kubectl_seconds = time(&mut kubectl, "kubectl", Output::Discarded)?;
    Ok(json!({"planSeconds": plan_seconds, "kubectlSeconds": kubectl_seconds}))
}

fn plan(world: &World) -> Result<f64> {
    time(&mut world.noderoll(["plan", "--cluster", CLUSTER])?, "plan", Output::Logged)
}
