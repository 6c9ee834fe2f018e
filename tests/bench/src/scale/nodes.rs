//! A large cluster's nodes.

use std::time::Duration;

use anyhow::Result;
use aws_model::Seed;
use sandbox::{World, ZONES, node_name, wait_until};
use serde_json::Value;

pub const GROUP: &str = "web";
pub const PATIENCE: Duration = Duration::from_secs(300);
const NODES_AT_ONCE: usize = 50;

/// A few at a time, or their kubelets would open a thousand connections. Returns their names.
pub fn add_nodes(world: &World, count: usize) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for first in (0..count).step_by(NODES_AT_ONCE) {
        for index in first..count.min(first + NODES_AT_ONCE) {
            let seed = Seed::in_zone(ZONES[index % ZONES.len()]);
            names.push(node_name(&world.account().seed_instance(GROUP, seed).id));
        }
        for name in &names[first..] {
            let path = format!("/api/v1/nodes/{name}");
            wait_until(&format!("{name} to be ready"), PATIENCE, || {
                Ok(world.kubernetes().find(&path)?.is_some_and(|node| is_ready(&node)))
            })?;
        }
    }
    Ok(names)
}

/// A terminated instance's node lingers, and could put the next roll over the product's limit.
pub fn await_count(world: &World, count: usize) -> Result<()> {
    wait_until(&format!("the cluster to have {count} nodes again"), PATIENCE, || {
        Ok(world.kubernetes().list("/api/v1/nodes")?.len() == count)
    })
}

pub fn is_ready(node: &Value) -> bool {
    let mut conditions = node["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}
