//! What `nodes` costs on a large cluster, and what the history of large rolls takes up.

mod nodes;
mod records;

use anyhow::{Context, Result, ensure};
use sandbox::{CLUSTER, NodeGroup, World};
use serde_json::Value;

use crate::{Suite, runs::Runs, scale::nodes::GROUP, table::Row};

pub fn suite() -> Suite {
    Suite { name: "evidence", cases: vec![nodes::CASE, records::CASE], measure, report }
}

fn measure(case: &str, runs: &mut Runs) -> Result<()> {
    runs.repeat(|| measure_once(case))
}

fn measure_once(case: &str) -> Result<Value> {
    let world = World::builder().api_server_only().group(NodeGroup::new(GROUP, 0)).build()?;
    let figures =
        if case == nodes::CASE { nodes::measure(&world) } else { records::measure(&world) };
    figures.inspect_err(|_| world.keep_logs())
}

fn report(cases: &Value) -> Result<Vec<Row>> {
    let rows = nodes::rows(&cases[nodes::CASE]).into_iter();
    Ok(rows.chain(records::rows(&cases[records::CASE])).collect())
}

/// A command's answer, in JSON.
fn ask(world: &World, args: &[&str]) -> Result<Value> {
    let output = world.noderoll(args)?.args(["--cluster", CLUSTER, "--output", "json"]).output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{args:?} ended with {}: {errors}", output.status);
    serde_json::from_slice(&output.stdout).with_context(|| format!("{args:?} printed no JSON"))
}
