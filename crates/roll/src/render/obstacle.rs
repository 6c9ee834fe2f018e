//! The words for why no node takes a pod.

use crate::decide::fit::{Obstacle, Obstacles};

fn predicate(obstacle: &Obstacle<String>, nodes: usize) -> String {
    let verb = |one: &'static str, many: &'static str| if nodes == 1 { one } else { many };
    let (is, has, does) = (verb("is", "are"), verb("has", "have"), verb("does", "do"));
    match obstacle {
        Obstacle::NotReady => format!("{is} not ready"),
        Obstacle::Cordoned => format!("{is} cordoned"),
        Obstacle::Taint(key) => format!("{has} the untolerated taint {key}"),
        Obstacle::Selector => format!("{does} not match its node selector or affinity"),
        Obstacle::VolumeZone => format!("{is} in another zone than its volume"),
        Obstacle::VolumeElsewhere => "cannot reach its volume".to_owned(),
        Obstacle::Lacks(resource) => format!("{} {resource}", verb("lacks", "lack")),
        Obstacle::TooManyPods => format!("{has} too many pods"),
        Obstacle::HostPort(port) => format!("{has} its host port {port} in use"),
        Obstacle::Spread(key) => format!("{is} ruled out by its topology spread over {key}"),
        Obstacle::AntiAffinity => format!("{is} ruled out by its pod anti-affinity"),
        Obstacle::Shunned => format!("{is} ruled out by another pod's anti-affinity"),
        Obstacle::Affinity => format!("{does} not match its pod affinity"),
    }
}

/// Such as `2 nodes lack cpu, 1 is cordoned`.
pub fn explain(obstacles: &Obstacles) -> String {
    if obstacles.is_empty() {
        return "there is no other node".to_owned();
    }
    let clauses = obstacles.iter().enumerate().map(|(position, (obstacle, nodes))| {
        let noun = match (position, nodes) {
            (0, 1) => " node",
            (0, _) => " nodes",
            _ => "",
        };
        format!("{nodes}{noun} {}", predicate(obstacle, *nodes))
    });
    clauses.collect::<Vec<_>>().join(", ")
}
