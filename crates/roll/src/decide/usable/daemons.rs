//! The DaemonSet pods that a node needs, and the DaemonSets that are excused.

use crate::decide::prelude::*;

/// With the DaemonSet's `namespace/name`.
#[derive(Debug, PartialEq)]
pub enum Unready<'p> {
    Pod(String, &'p Pod),
    Absent(String),
}

pub fn daemon_name(pod: &Pod) -> Option<String> {
    let owner = pod.controller.as_ref().filter(|owner| owner.kind == "DaemonSet")?;
    Some(format!("{}/{}", pod.id.namespace, owner.name))
}

pub fn is_newly_ready(node: &Node, now: Timestamp) -> bool {
    node.readiness_since.is_some_and(|at| !has_lasted(at, CONTROLLER_REACTS, now))
}

/// It has been up for long enough to show what it is like.
pub fn is_settled(node: &Node, now: Timestamp) -> bool {
    node.readiness_since.is_none_or(|at| has_lasted(at, POD_STARTS, now))
}

/// The best pod of each DaemonSet that belongs on the node, if it has one.
fn daemons_of<'p>(
    node: &Node,
    pods: impl Iterator<Item = &'p Pod>,
    sets: &[DaemonSet],
) -> BTreeMap<String, Option<&'p Pod>> {
    let belonging = sets.iter().filter(|it| it.belongs_on(node));
    let mut daemons: BTreeMap<_, Option<&Pod>> =
        belonging.map(|it| (it.name.clone(), None)).collect();
    for (name, pod) in
        pods.filter(|pod| pod.is_active()).filter_map(|pod| Some((daemon_name(pod)?, pod)))
    {
        let best = daemons.entry(name).or_default();
        *best = best.filter(|it| it.ready).or(Some(pod));
    }
    daemons
}

pub fn unready_daemon<'p>(
    node: &Node,
    pods: &'p [Pod],
    sets: &[DaemonSet],
    profile: &Profile,
    now: Timestamp,
) -> Option<Unready<'p>> {
    let mut daemons = daemons_of(node, pods.iter(), sets);
    // The label that selects the node may be yet to come, or we may not list DaemonSets.
    for name in profile.daemons.iter().filter(|_| is_newly_ready(node, now)) {
        daemons.entry(name.clone()).or_default();
    }
    daemons.retain(|name, pod| {
        !pod.is_some_and(|it| it.ready) && !profile.failing_daemons.contains(name)
    });
    let (name, pod) = daemons.pop_first()?;
    Some(pod.map_or(Unready::Absent(name.clone()), |pod| Unready::Pod(name, pod)))
}

/// The DaemonSets that fail on most of the settled nodes that they belong on. Each node comes with
/// its pods, and those that are waiting for room on it.
pub fn failing_daemons(
    nodes: &[(&Node, Vec<&Pod>)],
    sets: &[DaemonSet],
    now: Timestamp,
) -> BTreeSet<String> {
    let is_settled = |node: &Node| is_settled(node, now);
    let has_settled = nodes.iter().any(|(node, _)| is_settled(node));
    let mut balance: BTreeMap<String, i32> = BTreeMap::new();
    for (node, pods) in nodes.iter().filter(|(node, _)| is_settled(node) || !has_settled) {
        for (name, pod) in daemons_of(node, pods.iter().copied(), sets) {
            let fails = pod.map_or(is_settled(node), |pod| !pod.ready && !pod.is_starting(now));
            *balance.entry(name).or_default() += if fails { 1 } else { -1 };
        }
    }
    balance.into_iter().filter(|(_, balance)| *balance > 0).map(|(name, _)| name).collect()
}

#[cfg(test)]
mod tests;
