//! Whole rolls at the default settings, on the simulation's virtual clock.

mod rates;
mod retirement;

use std::{num::NonZeroUsize, thread};

use anyhow::{Context, Result, anyhow, ensure};
use roll::{Outcome, Request};
use serde_json::{Value, json};
use simulation::{CLUSTER, World, group, production, request};

use crate::{
    Suite,
    runs::Runs,
    table::{Row, ratio, row, scaled},
};

/// The default `maxSurge` is a quarter of a group.
const NODES_PER_SPARE: u32 = 4;

/// Half the rate at which EC2 refills an account's reads. Auto Scaling publishes no figure.
const AWS_CALLS_PER_SECOND: f64 = 10.0;

struct Case {
    /// Nodes and groups.
    name: &'static str,
    nodes: u32,
    groups: u32,
    pods_per_node: u32,
}

const CASES: [Case; 6] = [
    Case { name: "100x1", nodes: 100, groups: 1, pods_per_node: 10 },
    Case { name: "100x5", nodes: 100, groups: 5, pods_per_node: 10 },
    Case { name: "500x50", nodes: 500, groups: 50, pods_per_node: 1 },
    Case { name: "1000x1", nodes: 1_000, groups: 1, pods_per_node: 3 },
    Case { name: "1000x20", nodes: 1_000, groups: 20, pods_per_node: 3 },
    Case { name: "5000x50", nodes: 5_000, groups: 50, pods_per_node: 1 },
];

pub fn suite() -> Suite {
    let cases = CASES.iter().map(|case| case.name).chain([retirement::CASE]).collect();
    Suite { name: "rolls", cases, measure, report }
}

impl Case {
    /// Each group has a launch template of its own.
    fn world(&self, seed: u64) -> World {
        let pool = |it| group(&format!("pool{it}")).outdated_nodes(self.nodes / self.groups);
        production::world((0..self.groups).map(pool), self.nodes * self.pods_per_node)
            .seed(seed)
            .build()
    }

    fn surge(&self) -> u32 {
        let per_group = (self.nodes / self.groups).div_ceil(NODES_PER_SPARE);
        (per_group * self.groups).min(Request::new(CLUSTER).max_total_surge)
    }
}

/// The clock is virtual, so seeds may share the machine.
fn measure(name: &str, runs: &mut Runs) -> Result<()> {
    let seeds: Vec<u64> = (0..runs.wanted as u64).collect();
    // One more than the cores, so that three seeds on two cores leave neither idle.
    let at_once = thread::available_parallelism().map_or(1, NonZeroUsize::get) + 1;
    for seeds in seeds.chunks(at_once) {
        thread::scope(|scope| {
            let mut rolls = Vec::new();
            for &seed in seeds {
                rolls.push((seed, scope.spawn(move || measure_seed(name, seed))));
            }
            for (seed, roll) in rolls {
                let ended =
                    roll.join().map_err(|_| anyhow!("seed {seed} panicked, as shown above"))?;
                let mut figures = ended.with_context(|| format!("seed {seed}"))?;
                // As text, since a number would get a median.
                figures["seed"] = json!(seed.to_string());
                runs.keep(figures)?;
            }
            anyhow::Ok(())
        })?;
    }
    Ok(())
}

fn measure_seed(name: &str, seed: u64) -> Result<Value> {
    if name == retirement::CASE {
        return retirement::measure(seed);
    }
    let case = CASES.into_iter().find(|case| case.name == name).context("no such case")?;
    let mut world = case.world(seed);
    let log = rates::log_calls(&mut world);
    let report = world.roll(request());
    ensure!(report.outcome == Outcome::Rolled, "the roll did not finish: {}", report.summary);
    world.assert_no_pod_lost();

    let seconds = world.elapsed().as_secs_f64();
    let log = log.take();
    let costs = world.costs();
    Ok(json!({
        "nodes": case.nodes,
        "groups": case.groups,
        "podsPerNode": case.pods_per_node,
        "surge": case.surge(),
        "seconds": seconds,
        "floorSeconds": production::floor_seconds(case.nodes, case.surge()),
        "evictions": world.evictions().len(),
        "awsCallsPerSecond": rates::figures(&log.aws, seconds),
        "clusterCallsPerSecond": rates::figures(&log.cluster, seconds),
        "calls": costs.calls,
        "invocations": costs.invocations,
        "transitions": costs.transitions,
        "executions": costs.hand_overs + 1,
        "mostHistoryEvents": costs.most_history_events,
        "largestPayloadBytes": costs.largest_payload_bytes,
        "largestJournalBytes": costs.largest_journal_bytes,
        "dollars": costs.dollars(),
    }))
}

fn report(cases: &Value) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for case in &CASES {
        let figure = |pointer: &str, unit: f64| scaled(&cases[case.name], pointer, unit);
        let of = |measure: &str| format!("{} nodes in {}: {measure}", case.nodes, case.groups);
        let to_floor = ratio(figure("/seconds", 1.0), figure("/floorSeconds", 1.0));
        let to_floor = row(of("against the floor"), to_floor, "x");
        let price = row(of("price"), figure("/dollars", 1.0), "USD");
        let (to_floor, price) = match (case.nodes, case.groups) {
            (100, 1) => (to_floor.at_most(1.35), price.at_most(0.1)),
            (100, 5) => (to_floor.at_most(1.55), price.at_most(0.04)),
            _ => (to_floor, price),
        };
        rows.extend([
            row(of("time"), figure("/seconds", 60.0), "min"),
            to_floor,
            row(of("AWS calls"), figure("/awsCallsPerSecond/mean", 1.0), "/s"),
            row(of("AWS calls, busiest 10 s"), figure("/awsCallsPerSecond/peak", 1.0), "/s")
                .at_most(AWS_CALLS_PER_SECOND),
            row(of("Kubernetes calls"), figure("/clusterCallsPerSecond/mean", 1.0), "/s"),
            row(of("history events"), figure("/mostHistoryEvents", 1.0), "").under(20_000.0),
            row(of("largest payload"), figure("/largestPayloadBytes", 1e3), "KB").under(32.0),
            price,
        ]);
    }
    rows.extend(retirement::rows(&cases[retirement::CASE]));
    Ok(rows)
}
