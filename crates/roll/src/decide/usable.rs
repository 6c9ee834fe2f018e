//! Whether a new node can take pods.

pub mod daemons;
pub mod deadline;

use self::daemons::{Unready, is_newly_ready, unready_daemon};
use crate::decide::due::note_boot;
use crate::decide::hooks::passes;
use crate::decide::prelude::*;
use crate::decide::view::GroupView;
use crate::decide::workloads::events::why_unready;

/// Checks the nodes that are not proven yet. Returns what each of the others still waits for.
pub fn prove_nodes(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
) -> Asked<Vec<(Subject, Reason)>> {
    let unproven = view.instances.iter().filter(|it| it.unproven_since.is_some() && !it.draining);
    let (ready, not_ready): (Vec<_>, Vec<_>) =
        unproven.partition(|it| it.unusable == Some(Reason::Unchecked));
    let mut waiting: Vec<_> = (not_ready.iter())
        .filter(|instance| instance.new)
        .filter_map(|instance| Some((Subject::Node(instance.label()), instance.unusable.clone()?)))
        .collect();
    let ready: Vec<_> =
        ready.into_iter().filter_map(|it| Some((it, it.node.as_deref()?))).collect();
    if ready.is_empty() {
        return Ok(waiting);
    }

    let nodes: Vec<_> = ready.iter().map(|(_, node)| *node).collect();
    let shortcomings = shortcomings(roll, input, &view.name, &nodes)?;
    for ((instance, node), shortcoming) in ready.into_iter().zip(shortcomings) {
        if instance.new && !roll.is_restoring() && refuses_kubelet(roll, input, out, view, node)? {
            return Ok(waiting);
        }
        let (now, needs_protection) = (input.now(), !roll.is_restoring());
        let unprotected = (needs_protection && !instance.protected).then_some(Reason::Unprotected);
        match shortcoming.or(unprotected) {
            Some(reason) => {
                if is_newly_ready(node, now) {
                    out.again_in(FAST_POLL_SECONDS);
                }
                waiting.push((Subject::Node(instance.label()), reason));
            }
            None if !passes(roll, input, out, &view.name, &instance.id, HookPoint::NodeUsable) => {}
            None => {
                let record = roll.group(&view.name);
                record.member(&instance.id).phase = NodePhase::Checked;
                note_boot(record, &instance.id, node);
                record.note_progress(now);
                if instance.new {
                    roll.ledger.note_added(&view.name, &instance.id, Some(&node.name), now);
                }
                // Otherwise a drain follows in this pass.
                if view.to_replace() == 0 || view.role != Role::Rolls || !instance.new {
                    out.again_in(0);
                }
            }
        }
    }
    Ok(waiting)
}

/// For each Ready node, what it lacks of what the old ones offered.
pub fn shortcomings(
    roll: &Roll,
    input: &Input,
    group: &GroupName,
    nodes: &[&Node],
) -> Asked<Vec<Option<Reason>>> {
    let (profile, none) = (&roll.groups[group].profile, BTreeMap::new());
    let sets = input.daemon_sets()?.as_deref().unwrap_or_default();
    let pods = input.pods(nodes.iter().map(|node| PodSet::OnNode(node.name.clone())))?;
    let drivers = if profile.csi_drivers.is_empty() { &none } else { input.csi_drivers()? };
    let mut found = Vec::new();
    for (node, pods) in nodes.iter().zip(pods) {
        let lacking = lacking(node, drivers.get(&node.name), profile);
        found.push(match (lacking, unready_daemon(node, pods, sets, profile, input.now())) {
            (Some(what), _) => Some(Reason::Lacks(what.clone())),
            (None, Some(Unready::Pod(name, pod))) => {
                Some(Reason::DaemonNotReady { name, trouble: why_unready(input, pod)? })
            }
            (None, Some(Unready::Absent(name))) => Some(Reason::DaemonAbsent(name)),
            (None, None) => None,
        });
    }
    Ok(found)
}

/// Ends the roll if the kubelet is newer than the API server, which Kubernetes does not support.
fn refuses_kubelet(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
    node: &Node,
) -> Asked<bool> {
    let is_newer = |server: &str| {
        minor_version(&node.kubelet_version).zip(minor_version(server)).is_some_and(|(a, b)| a > b)
    };
    if !is_newer(&roll.server_version) {
        return Ok(false);
    }
    // The control plane may have been upgraded since the start.
    roll.server_version.clone_from(input.server_version()?);
    if !is_newer(&roll.server_version) {
        return Ok(false);
    }
    roll.group(&view.name).blame_new_nodes();
    let (kubelet, server) = (node.kubelet_version.clone(), roll.server_version.clone());
    let (group, node) = (view.name.clone(), node.name.clone());
    out.end(Cause::KubeletTooNew { group, node, kubelet, server });
    Ok(true)
}

/// What the pods on the old nodes use, and the node does not offer.
fn lacking<'p>(
    node: &Node,
    drivers: Option<&BTreeSet<String>>,
    profile: &'p Profile,
) -> Option<&'p String> {
    let no_driver =
        profile.csi_drivers.iter().find(|it| !drivers.is_some_and(|all| all.contains(*it)));
    no_driver
        .or(profile.resources.iter().find(|it| node.allocatable.get(*it).is_none_or(|n| *n <= 0)))
}

pub fn minor_version(version: &str) -> Option<(u32, u32)> {
    let mut parts = version.trim_start_matches('v').split(|it: char| !it.is_ascii_digit());
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests;
