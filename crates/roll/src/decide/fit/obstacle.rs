//! Why a node does not take a pod.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Each with its number of nodes, the commonest first.
pub type Obstacles = Vec<(Obstacle<String>, usize)>;

/// `S` is the type of a name, which is borrowed while nodes are judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle<S> {
    NotReady,
    Cordoned,
    Taint(S),
    Selector,
    VolumeZone,
    VolumeElsewhere,
    Lacks(S),
    TooManyPods,
    HostPort(u16),
    Spread(S),
    AntiAffinity,
    /// By another pod's anti-affinity.
    Shunned,
    Affinity,
}

impl Obstacle<&str> {
    fn owned(self) -> Obstacle<String> {
        match self {
            Self::NotReady => Obstacle::NotReady,
            Self::Cordoned => Obstacle::Cordoned,
            Self::Taint(key) => Obstacle::Taint(key.to_owned()),
            Self::Selector => Obstacle::Selector,
            Self::VolumeZone => Obstacle::VolumeZone,
            Self::VolumeElsewhere => Obstacle::VolumeElsewhere,
            Self::Lacks(resource) => Obstacle::Lacks(resource.to_owned()),
            Self::TooManyPods => Obstacle::TooManyPods,
            Self::HostPort(port) => Obstacle::HostPort(port),
            Self::Spread(key) => Obstacle::Spread(key.to_owned()),
            Self::AntiAffinity => Obstacle::AntiAffinity,
            Self::Shunned => Obstacle::Shunned,
            Self::Affinity => Obstacle::Affinity,
        }
    }
}

/// Takes one obstacle per node.
pub(super) fn count_obstacles(obstacles: &[Obstacle<&str>]) -> Obstacles {
    let mut counts = BTreeMap::new();
    obstacles.iter().for_each(|it| *counts.entry(*it).or_default() += 1);
    let mut counts: Obstacles = counts.into_iter().map(|(it, nodes)| (it.owned(), nodes)).collect();
    counts.sort_by_key(|(_, nodes)| Reverse(*nodes));
    counts
}
