//! Gives a one-replica workload a second pod, and holds the first until that one is ready.

use crate::decide::draining::{DrainingNode, PodOnNode};
use crate::decide::prelude::*;
use crate::decide::replicas::{can_add_replica, no_longer_needed};
use crate::decide::workloads::listing::{WorkloadPods, count_workloads};

pub fn plan_extra_replicas(
    roll: &mut Roll,
    input: &Input,
    _: &mut Decision,
    due: &[PodOnNode],
    workloads: &mut WorkloadPods,
) -> Asked<()> {
    // Only these can have one, so no other pod's owners are read.
    let may_surge = |it: &&PodOnNode| it.pod.ready && it.pod.is_controlled_by("ReplicaSet");
    let is_asked = |it: &&PodOnNode| it.host.surges_workloads;
    let candidates: Vec<_> = due.iter().filter(is_asked).filter(may_surge).collect();
    workloads.owners.read(input, candidates.iter().map(|it| it.pod))?;

    for PodOnNode { host, pod } in candidates {
        let Some(chain) = workloads.owners.chain_of(pod) else { continue };
        if !can_add_replica(roll, pod, &chain, || input.autoscaled())? {
            continue;
        }
        workloads.single.insert(pod.id.uid.clone());
        if roll.scaled.iter().any(|it| it.workload == chain.id && it.state == Scaling::Applied) {
            workloads.scaled_back.insert(pod.id.uid.clone());
        }

        if !roll.is_scaling(&chain.id)
            && let Some(drain) = roll.drain_of(&host.group, &host.instance)
            && drain.surged.insert(pod.id.uid.clone())
        {
            roll.scaled.push(Scaled::planned(chain.id, 1, Some(&pod.id.uid), input.now()));
        }
    }
    Ok(())
}

/// Those whose pod has left.
pub fn spent_replicas(roll: &Roll, hosts: &[DrainingNode]) -> Vec<Scaled> {
    let staying = || hosts.iter().flat_map(|it| &it.pods).filter(|it| it.pod.is_active());
    no_longer_needed(roll, |pod| pod.is_none_or(|uid| staying().any(|it| it.pod.id.uid == *uid)))
}

pub fn has_stand_in(roll: &Roll, pod: &Pod) -> bool {
    roll.scaled.iter().any(|it| it.for_pod.as_ref() == Some(&pod.id.uid))
}

pub fn count_surging(
    roll: &mut Roll,
    input: &Input,
    due: &[PodOnNode],
    workloads: &mut WorkloadPods,
) -> Asked<()> {
    let surging = |pod: &&Pod| workloads.single.contains(&pod.id.uid) || has_stand_in(roll, pod);
    let surging: Vec<_> = due.iter().map(|it| it.pod).filter(surging).collect();
    count_workloads(roll, input, workloads, &surging)
}

pub fn awaits_extra_replica(
    roll: &Roll,
    input: &Input,
    PodOnNode { host, pod }: PodOnNode,
    workloads: &WorkloadPods,
) -> Option<Reason> {
    let it = roll.disruption(pod)?;
    let (id, workload) = (pod.id.clone(), it.workload.clone());
    let Some(scaled) =
        roll.scaled.iter().find(|scaled| scaled.workload == workload && scaled.for_pod.is_some())
    else {
        let was_surged =
            roll.groups.get(&host.group)?.drains.get(&host.instance)?.surged.contains(&id.uid);
        return (was_surged && workloads.single.contains(&id.uid))
            .then_some(Reason::ExtraReplicaRemoved { pod: id, workload });
    };
    if workloads.scaled_back.contains(&id.uid) {
        return Some(Reason::ExtraReplicaRemoved { pod: id, workload });
    }
    let others = || {
        workloads.pods(&it.workload).iter().filter(|other| other.id != pod.id && other.is_active())
    };
    let is_its_turn = scaled.for_pod.as_ref() == Some(&id.uid) && scaled.state == Scaling::Applied;
    // While the count reads 1, the second pod is one that its ReplicaSet is about to remove.
    if is_its_turn && !workloads.single.contains(&id.uid) && others().any(|other| other.ready) {
        return None;
    }
    if let Some(error) = input.refusals.get(&Subject::Workload(workload.clone())) {
        return Some(Reason::Retrying(error.clone()));
    }
    let trouble = others().find_map(|other| other.trouble.clone()).unwrap_or_default();
    Some(Reason::ExtraReplica { pod: id, workload, trouble })
}
