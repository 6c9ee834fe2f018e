//! Why a node does not take a pod, and the words for it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle<'a> {
    NotReady,
    Cordoned,
    Taint(&'a str),
    Selector,
    VolumeZone,
    VolumeElsewhere,
    Lacks(&'a str),
    TooManyPods,
    HostPort(u16),
    Spread(&'a str),
    AntiAffinity,
    /// By another pod's anti-affinity.
    Shunned,
    Affinity,
}

impl Obstacle<'_> {
    fn predicate(self, nodes: usize) -> String {
        let verb = |one: &'static str, many: &'static str| if nodes == 1 { one } else { many };
        let (is, has, does) = (verb("is", "are"), verb("has", "have"), verb("does", "do"));
        match self {
            Self::NotReady => format!("{is} not ready"),
            Self::Cordoned => format!("{is} cordoned"),
            Self::Taint(key) => format!("{has} the untolerated taint {key}"),
            Self::Selector => format!("{does} not match its node selector or affinity"),
            Self::VolumeZone => format!("{is} in another zone than its volume"),
            Self::VolumeElsewhere => "cannot reach its volume".to_owned(),
            Self::Lacks(resource) => format!("{} {resource}", verb("lacks", "lack")),
            Self::TooManyPods => format!("{has} too many pods"),
            Self::HostPort(port) => format!("{has} its host port {port} in use"),
            Self::Spread(key) => format!("{is} ruled out by its topology spread over {key}"),
            Self::AntiAffinity => format!("{is} ruled out by its pod anti-affinity"),
            Self::Shunned => format!("{is} ruled out by another pod's anti-affinity"),
            Self::Affinity => format!("{does} not match its pod affinity"),
        }
    }
}

/// Takes one obstacle per node: `2 nodes lack cpu, 1 is cordoned`.
pub(super) fn explain(obstacles: &[Obstacle<'_>]) -> String {
    if obstacles.is_empty() {
        return "there is no other node".to_owned();
    }
    let mut counts = BTreeMap::new();
    for &obstacle in obstacles {
        *counts.entry(obstacle).or_insert(0_usize) += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, nodes)| Reverse(*nodes));
    let clauses = counts.into_iter().enumerate().map(|(position, (obstacle, nodes))| {
        let noun = match (position, nodes) {
            (0, 1) => " node",
            (0, _) => " nodes",
            _ => "",
        };
        format!("{nodes}{noun} {}", obstacle.predicate(nodes))
    });
    clauses.collect::<Vec<_>>().join(", ")
}
