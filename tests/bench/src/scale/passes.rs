//! Chains the handlers as the state machine does, and counts what each pass reads.

use std::{
    collections::BTreeMap,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use aws_wire::Call;
use sandbox::World;
use serde_json::{Value, json};

use super::{lambda::Functions, population::Population};

/// The same at every size. It is small, because on the pinned etcd the API server answers each
/// list of one node's pods by reading all pods.
const SURGE: usize = 2;
const PATIENCE: Duration = Duration::from_secs(1_800);
/// How often Restore drains by itself, before the benchmark empties its nodes for it.
const UNAIDED_RESTORES: usize = 2;
/// After this, loading another cluster is the quicker way to the next run.
const RESTORE_TIME: Duration = Duration::from_secs(300);
const TERMINATE: &str = "autoscaling:TerminateInstanceInAutoScalingGroup";

/// From one ScaleUp to the next.
struct Pass {
    handlers: Vec<&'static str>,
    pod_bytes: f64,
    aws_calls: Vec<Call>,
}

struct Execution<'a, 'world> {
    name: String,
    world: &'world World,
    functions: &'a mut Functions<'world>,
    population: &'a mut Population<'world>,
    state: Value,
    start: Instant,
}

/// The first wave also marks and protects every node, so the second is the steady one. After it
/// the roll is aborted, which gives Restore its turn.
pub fn roll_two_waves<'world>(
    run: usize,
    world: &'world World,
    functions: &mut Functions<'world>,
    population: &mut Population<'world>,
) -> Result<Value> {
    let request = json!({"maxSurge": SURGE, "canary": 0, "pollInterval": "3s"});
    let name = format!("two-waves-{run}");
    let mut execution = Execution::start(name, &request, world, functions, population)?;

    let (mut steady, mut terminated) = (Vec::new(), 0);
    while terminated < 2 * SURGE {
        let pass = execution.pass()?;
        let is_steady = terminated >= SURGE;
        terminated += pass.terminations();
        if is_steady {
            steady.push(pass);
        }
    }

    let restored = execution.abort()?;

    let most_calls = |is_write: bool| {
        let count =
            |pass: &Pass| pass.aws_calls.iter().filter(|it| it.is_write == is_write).count();
        steady.iter().map(count).max()
    };
    let most_pod_bytes = steady.iter().map(|pass| pass.pod_bytes).fold(0.0, f64::max);
    ensure!(most_pod_bytes > 0.0, "the API server's metrics show no read of pods");
    Ok(json!({
        "surge": SURGE,
        "restored": restored,
        "mostPodBytes": most_pod_bytes,
        "mostAwsReads": most_calls(false),
        "mostAwsWrites": most_calls(true),
        "passes": steady.iter().map(Pass::to_json).collect::<Vec<_>>(),
    }))
}

/// The heaviest passes of a roll: those in which its whole surge is being drained. After the
/// first termination the roll is aborted.
pub fn begin_at_default_surge<'world>(
    run: usize,
    world: &'world World,
    functions: &mut Functions<'world>,
    population: &mut Population<'world>,
) -> Result<Value> {
    let request = json!({"canary": 0, "pollInterval": "3s"});
    let name = format!("default-surge-{run}");
    let mut execution = Execution::start(name, &request, world, functions, population)?;
    let mut passes: Vec<Pass> = Vec::new();
    while passes.last().is_none_or(|pass| pass.terminations() == 0) {
        passes.push(execution.pass()?);
    }
    let most_pod_bytes = passes.iter().map(|pass| pass.pod_bytes).fold(0.0, f64::max);
    ensure!(most_pod_bytes > 0.0, "the API server's metrics show no read of pods");
    let restored = execution.abort()?;
    Ok(json!({
        "restored": restored,
        "mostPodBytes": most_pod_bytes,
        "passes": passes.iter().map(Pass::to_json).collect::<Vec<_>>(),
    }))
}

impl<'a, 'world> Execution<'a, 'world> {
    fn start(
        name: String,
        request: &Value,
        world: &'world World,
        functions: &'a mut Functions<'world>,
        population: &'a mut Population<'world>,
    ) -> Result<Self> {
        let (state, start) = (json!({"input": request}), Instant::now());
        let mut execution = Self { name, world, functions, population, state, start };
        while matches!(execution.state["next"].as_str(), None | Some("Snapshot" | "WaitToSnapshot"))
        {
            execution.step()?;
        }
        Ok(execution)
    }

    fn pass(&mut self) -> Result<Pass> {
        let bytes_before = self.world.pod_bytes_served()?;
        self.world.aws().take_calls();
        let mut handlers = vec![self.step()?];
        while !matches!(self.state["next"].as_str(), Some("ScaleUp" | "Wait")) {
            handlers.push(self.step()?);
        }
        let pod_bytes = self.world.pod_bytes_served()? - bytes_before;
        let (time, megabytes) = (self.start.elapsed(), pod_bytes / 1e6);
        eprintln!("  {} at {time:.0?}: that pass read {megabytes:.1} MB of pods", self.name);
        Ok(Pass { handlers, pod_bytes, aws_calls: self.world.aws().take_calls() })
    }

    /// Returns whether Restore came to its end, which leaves the cluster fit for another roll.
    fn abort(&mut self) -> Result<bool> {
        self.state["next"] = json!("Restore");
        self.state["caught"] = json!({"abort": "the benchmark has seen enough"});
        let (start, mut invocations) = (Instant::now(), 0);
        while self.state["output"].is_null() {
            if start.elapsed() > RESTORE_TIME {
                eprintln!("  Restore has not ended in {RESTORE_TIME:?}, and is left there");
                return Ok(false);
            }
            if invocations >= UNAIDED_RESTORES {
                self.population.empty_cordoned_nodes()?;
            }
            self.step()?;
            invocations += 1;
        }
        let report = &self.state["output"]["report"];
        ensure!(report["outcome"] == "aborted", "Restore ended otherwise: {report}");
        Ok(true)
    }

    /// Returns the handler that ran.
    fn step(&mut self) -> Result<&'static str> {
        ensure!(self.start.elapsed() < PATIENCE, "the roll is stuck at {}", self.state);
        let handler = match self.state["next"].as_str() {
            None | Some("Snapshot" | "WaitToSnapshot") => "snapshot",
            Some("ScaleUp" | "Wait") => "scale_up",
            Some("ValidateNodes") => "validate_nodes",
            Some("CordonAndDrain") => "cordon_and_drain",
            Some("Terminate") => "terminate",
            Some("Restore" | "WaitToRestore") => "restore",
            Some(_) => bail!("the roll ended early: {}", self.state["output"]["report"]["summary"]),
        };
        if matches!(handler, "scale_up" | "restore") {
            self.population.replace_evicted_pods()?;
        }
        thread::sleep(Duration::from_secs(self.state["waitSeconds"].as_u64().unwrap_or(0)));
        let event = json!({"execution": self.name, "state": self.state});
        self.state = self.functions.invoke(handler, &event)?;
        Ok(handler)
    }
}

impl Pass {
    fn terminations(&self) -> usize {
        self.aws_calls.iter().filter(|call| call.action == TERMINATE).count()
    }

    fn to_json(&self) -> Value {
        let mut calls: BTreeMap<&str, usize> = BTreeMap::new();
        for call in &self.aws_calls {
            *calls.entry(call.action.as_str()).or_default() += 1;
        }
        json!({"handlers": self.handlers, "podBytes": self.pod_bytes, "awsCalls": calls})
    }
}
