//! `noderoll nodes`, on a real API server.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use roll::report::NodeList;
use sandbox::{CLUSTER, Image, World};
use serde_json::{Value, json};

use super::ask;
use crate::{
    scale::nodes::add_nodes,
    stopwatch::{Output, time},
    table::{Row, row, scaled},
};

pub const CASE: &str = "nodes";

const NODES: usize = 1_000;
/// How many run each image. These leave the three zones even.
const BY_IMAGE: [usize; 3] = [300, 300, NODES - 600];
/// Room for pages, and none for a call per instance.
const HANDFUL: f64 = 10.0;

pub fn measure(world: &World) -> Result<Value> {
    for count in BY_IMAGE {
        world.publish_template_version(Image::Good)?;
        add_nodes(world, count)?;
    }

    world.aws().take_calls();
    let earlier = world.audit_log()?.len();
    let list: NodeList = serde_json::from_value(ask(world, &["nodes"])?)?;
    let (calls, requests) = (world.aws().take_calls(), world.audit_log()?.len() - earlier);
    let named = list.nodes.iter().filter(|it| it.image_name.is_some()).count();
    let outdated = list.nodes.iter().filter(|it| !it.outdated.is_empty()).count();
    ensure!(
        (named, outdated) == (NODES, world.outdated_instances().len()),
        "it lists {named} nodes with an image's name, and {outdated} outdated ones: {:?}",
        list.unseen
    );
    let mut by_action: BTreeMap<&str, usize> = BTreeMap::new();
    for call in &calls {
        *by_action.entry(call.action.as_str()).or_default() += 1;
    }

    let mut table = world.noderoll(["nodes", "--cluster", CLUSTER])?;
    let seconds = time(&mut table, "nodes", Output::Logged)?;
    Ok(json!({
        "nodes": NODES,
        "seconds": seconds,
        "awsCalls": calls.len(),
        "awsCallsByAction": by_action,
        "kubernetesCalls": requests,
    }))
}

pub fn rows(figures: &Value) -> [Row; 3] {
    let of = |measure: &str| format!("{NODES} nodes listed: {measure}");
    let figure = |pointer: &str| scaled(figures, pointer, 1.0);
    [
        row(of("time"), figure("/seconds"), "s").under(3.0),
        row(of("AWS calls"), figure("/awsCalls"), "").at_most(HANDFUL),
        row(of("Kubernetes calls"), figure("/kubernetesCalls"), "").at_most(HANDFUL),
    ]
}
