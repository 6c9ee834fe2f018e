//! A retirement into an empty group, against the same roll in place.

use anyhow::{Result, ensure};
use roll::Outcome;
use serde_json::{Value, json};
use simulation::{GroupSpec, RequestSpec, World, group, production, request};

use crate::table::{Row, ratio, row, scaled};

pub const CASE: &str = "retire30";

const NODES: u32 = 30;
const PODS_PER_NODE: u32 = 10;
/// Room for eleven pods. On roomier nodes, a retirement would win by launching fewer.
const MILLICORES: i64 = 1_100;

pub fn measure(seed: u64) -> Result<Value> {
    let old = || group("old").cpu(MILLICORES).outdated_nodes(NODES);
    let new = group("new").cpu(MILLICORES).max_size(2 * NODES);
    let retire = json!({"groups": ["old"], "into": "new"});

    let in_place = rolled(vec![old()], request(), seed)?;
    let retired = rolled(vec![old(), new], request().set("retire", retire), seed)?;

    ensure!(retired.group("old").desired == 0, "the old group is not empty");
    Ok(json!({
        "nodes": NODES,
        "podsPerNode": PODS_PER_NODE,
        "secondsInPlace": in_place.elapsed().as_secs_f64(),
        "seconds": retired.elapsed().as_secs_f64(),
        "newNodes": retired.group("new").desired,
    }))
}

fn rolled(groups: Vec<GroupSpec>, request: RequestSpec, seed: u64) -> Result<World> {
    let mut world = production::world(groups, NODES * PODS_PER_NODE).seed(seed).build();
    // A long bake is the same for both, and would flatter the ratio.
    let report = world.roll(request.bake_time("10s"));
    ensure!(report.outcome == Outcome::Rolled, "the roll did not finish: {}", report.summary);
    world.assert_no_pod_lost();
    Ok(world)
}

pub fn rows(figures: &Value) -> [Row; 4] {
    let of = |measure: &str| format!("{NODES} nodes retired: {measure}");
    let minutes = |pointer: &str| scaled(figures, pointer, 60.0);
    let (retired, in_place) = (minutes("/seconds"), minutes("/secondsInPlace"));
    [
        row(of("time"), retired, "min"),
        row(of("the same roll in place"), in_place, "min"),
        row(of("against that roll"), ratio(retired, in_place), "x").at_most(1.1),
        row(of("new nodes"), scaled(figures, "/newNodes", 1.0), "").at_most(f64::from(NODES)),
    ]
}
