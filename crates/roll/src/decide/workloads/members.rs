//! When a StatefulSet that is short of members, by anyone's doing, may lose another (promise 3).

use super::listing::WorkloadPods;
use crate::decide::prelude::*;

const MOST_MEMBERS: u32 = 150_000;

fn ordinal(pod: &Pod) -> Option<u32> {
    pod.id.name.rsplit_once('-')?.1.parse().ok()
}

/// It has been unready for too long to be starting.
pub fn is_long_sick(pod: &Pod, now: Timestamp) -> bool {
    !pod.ready
        && pod.is_active()
        && has_lasted(pod.readiness_since.unwrap_or(pod.created_at), POD_STARTS, now)
}

/// The numbers of the members that the set should have, and that have no pod that `is_well`.
pub fn sick<'p>(
    set: &Workload,
    pods: impl Iterator<Item = &'p Pod>,
    is_well: impl Fn(&Pod) -> bool,
) -> BTreeSet<u32> {
    let well: BTreeSet<_> = pods.filter(|pod| is_well(pod)).filter_map(ordinal).collect();
    // The count is anyone's to set, and no set is larger than a cluster.
    let all = (0..set.replicas.unwrap_or(0).min(MOST_MEMBERS))
        .map(|index| index.saturating_add(set.first_ordinal));
    all.filter(|number| !well.contains(number)).collect()
}

/// A sick member that would keep this one from being made again.
pub fn sick_below(pod: &Pod, set: &Workload, sick: &BTreeSet<u32>) -> Option<u32> {
    sick.first().copied().filter(|first| set.is_ordered && Some(*first) < ordinal(pod))
}

/// Why a ready member has to stay.
pub fn block(pod: &Pod, set: &Workload, sick: &BTreeSet<u32>) -> Option<Block> {
    // Its controller takes the next member the moment that the last is back.
    let updating = set.is_updating.then(|| Block::Updating(set.id.to_string()));
    let Some(first) = sick.first() else { return updating };
    let (size, sick_pod) = (set.replicas.unwrap_or(0), format!("{}-{first}", set.id.name));
    if sick_below(pod, set, sick).is_some() {
        Some(Block::BehindSickMember(sick_pod))
    } else {
        let left = size.saturating_sub(sick.len() as u32 + 1);
        (left <= size / 2)
            .then(|| Block::NeededForMajority { set: set.id.to_string(), sick: sick_pod })
            .or(updating)
    }
}

/// What keeps a ready member of a StatefulSet on its node.
pub fn member_block(roll: &Roll, pod: &Pod, workloads: &WorkloadPods) -> Option<Block> {
    let (set, sick) = set_of(roll, pod, workloads)?;
    block(pod, &set, &sick)
}

/// Whether the pod is a member that its ordered set would not make again for now.
pub fn is_behind_sick_member(roll: &Roll, pod: &Pod, workloads: &WorkloadPods) -> bool {
    set_of(roll, pod, workloads).is_some_and(|(set, sick)| sick_below(pod, &set, &sick).is_some())
}

fn set_of(roll: &Roll, pod: &Pod, workloads: &WorkloadPods) -> Option<(Workload, BTreeSet<u32>)> {
    let it = roll.disruption(pod)?;
    if !it.is_stateful() || !workloads.is_listed(&it.workload) {
        return None;
    }
    let set = workloads.owners.chain_from(it.workload.clone()).workload?;
    let sick = sick(&set, workloads.pods(&it.workload).iter(), |pod| pod.ready && pod.is_active());
    Some((set, sick))
}

#[cfg(test)]
mod tests;
