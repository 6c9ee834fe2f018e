//! Lists the pods of the workloads that a roll disturbs, and begins to count them.
//!
//! The count comes from a current list of pods. An owner's status lags behind an eviction, and would
//! let a second one through.

use super::owners::Owners;
use super::shortfalls::{may_have_borrowed_room, most_owed, shortfall};
use crate::decide::prelude::*;

/// Workloads in motion at once. Each takes some 600 bytes of the journal, and a list per pass.
pub const MOST_DISRUPTIONS: usize = 400;

/// The pods of each workload that has a [`Disruption`], as listed in this step.
#[derive(Clone, Default)]
pub struct WorkloadPods {
    pub owners: Owners,
    /// Pods that are their workload's only replica, and are to get an extra one first.
    pub single: BTreeSet<Uid>,
    /// Those of them that had got it, and whose count someone has put back.
    pub scaled_back: BTreeSet<Uid>,
    pods: BTreeMap<WorkloadId, PodList>,
    /// Not listed in this step: their last count stands.
    resting: BTreeSet<WorkloadId>,
}

impl WorkloadPods {
    pub fn pods(&self, workload: &WorkloadId) -> &[Pod] {
        self.pods.get(workload).map_or(&[], |it| it.as_slice())
    }

    pub fn is_listed(&self, workload: &WorkloadId) -> bool {
        self.pods.contains_key(workload)
    }
}

/// Lists the pods of the disturbed workloads that are wanted.
pub fn list_workloads(
    roll: &mut Roll,
    input: &Input,
    is_wanted: impl Fn(&Disruption) -> bool,
) -> Asked<WorkloadPods> {
    let resting = roll.disruptions.iter().filter(|it| !is_wanted(it));
    let resting = resting.map(|it| it.workload.clone()).collect();
    let mut workloads = WorkloadPods { resting, ..WorkloadPods::default() };
    list_unlisted(roll, input, &mut workloads)?;
    Ok(workloads)
}

/// Makes sure that the workloads of these pods are on record, and counted in this step.
pub fn count_workloads(
    roll: &mut Roll,
    input: &Input,
    workloads: &mut WorkloadPods,
    pods: &[&Pod],
) -> Asked<()> {
    let pods = || pods.iter().copied().filter(|pod| pod.has_successor());
    let strangers: Vec<_> = pods().filter(|pod| roll.disruption_of(pod).is_none()).collect();
    // A StatefulSet's own state decides whether it can spare a member.
    let members = pods().filter(|pod| pod.is_controlled_by("StatefulSet"));
    workloads.owners.read(input, strangers.iter().copied().chain(members))?;

    let (first_new, now) = (roll.disruptions.len(), input.now());
    for pod in strangers {
        let Some((chain, owner)) = workloads.owners.chain_of(pod).zip(pod.controller.as_ref())
        else {
            continue;
        };
        let known = roll.disruptions.iter().position(|it| it.workload == chain.id);
        if known.is_none() && roll.disruptions.len() >= MOST_DISRUPTIONS {
            continue;
        }
        let index = known.unwrap_or_else(|| {
            roll.disruptions.push(Disruption {
                selector: chain.selector(pod),
                replicas: chain.replicas(),
                min_ready_seconds: chain.workload.map_or(0, |it| it.min_ready_seconds),
                workload: chain.id,
                owner: chain.owner,
                progress_at: now,
                listed_at: now,
                ..Disruption::default()
            });
            roll.disruptions.len() - 1
        });
        roll.disruptions[index].controllers.insert(owner.uid.clone());
    }
    let listed = list_unlisted(roll, input, workloads);
    for mut it in roll.disruptions.split_off(first_new).into_iter().filter(|_| listed.is_ok()) {
        let pods = workloads.pods(&it.workload);
        it.rebase(pods, most_owed(roll, &it));
        count_relapses(roll, input, &mut it, pods);
        it.set_missing(it.lacks(pods, now));
        roll.disruptions.push(it);
    }
    listed
}

/// Pods that came back on a new node and have failed since are still away (promise 8).
fn count_relapses(roll: &Roll, input: &Input, it: &mut Disruption, pods: &[Pod]) {
    let known = shortfall(roll, it).map_or(0, |short| short.unready);
    let wanted = it.replicas.unwrap_or(u32::MAX).min(most_owed(roll, it));
    let lost = (it.unready_before.len() as u32)
        .saturating_sub(known)
        .min(wanted.saturating_sub(it.ready_before));
    let failing = pods.iter().filter(|pod| pod.is_failing(input.now()) && !roll.is_restoring());
    let on_new_nodes =
        failing.filter_map(|pod| Some((pod, new_instance_at(roll, input, pod.node.as_ref()?)?)));
    for (pod, (group, instance)) in on_new_nodes.take(lost as usize) {
        it.unready_before.remove(&pod.id.uid);
        (it.ready_before, it.troubled, it.returns) = (it.ready_before + 1, true, Returns::AtOnce);
        it.add_missing(group, instance);
    }
}

/// The pods that are about to claim room, for those that we have evicted.
pub fn arriving<'t>(roll: &Roll, input: &Input, workloads: &'t WorkloadPods) -> Vec<&'t Pod> {
    roll.awaited().flat_map(|it| it.arriving(workloads.pods(&it.workload), input.now())).collect()
}

/// The nodes of instances that are terminating.
pub fn dying_nodes<'i>(roll: &Roll, input: &Input<'i>) -> BTreeSet<&'i NodeName> {
    let members = roll.groups.values().flat_map(|record| &record.members);
    let dying = members.filter(|(_, it)| it.is_terminating());
    dying.filter_map(|(id, _)| Some(&input.nodes.of(id)?.name)).collect()
}

/// Lists the pods of the workloads that have not been listed in this step.
fn list_unlisted(roll: &mut Roll, input: &Input, workloads: &mut WorkloadPods) -> Asked<()> {
    let dying = dying_nodes(roll, input);
    let is_unlisted = |it: &Disruption| {
        !workloads.pods.contains_key(&it.workload) && !workloads.resting.contains(&it.workload)
    };
    let set =
        |it: &Disruption| PodSet::Matching(it.workload.namespace.clone(), it.selector.clone());
    let lists = input.pods(roll.disruptions.iter().filter(|it| is_unlisted(it)).map(set))?;

    let mut unlisted: Vec<_> = roll.disruptions.iter_mut().filter(|it| is_unlisted(it)).collect();
    let is_known = |it: &Disruption, pod: &Pod| pod.has_successor() && it.controls(pod);
    let strangers: Vec<_> = (unlisted.iter().zip(lists))
        .flat_map(|(it, pods)| pods.iter().filter(|pod| pod.has_successor() && !is_known(it, pod)))
        .collect();
    workloads.owners.read(input, strangers.into_iter())?;

    for (it, pods) in unlisted.iter_mut().zip(lists) {
        for pod in pods.iter() {
            if let Some(owner) = &pod.controller
                && workloads.owners.workload_of(pod).is_some_and(|id| id == it.workload)
            {
                it.controllers.insert(owner.uid.clone());
            }
        }
        // An older journal, which has no `newest_before`, also awaits pods with no successor.
        let has_ended = matches!(it.workload.kind.as_str(), "Job" | "CronJob")
            || pods.iter().any(|pod| it.controls(pod) && !pod.has_successor());
        let mut pods: Vec<_> = pods.iter().filter(|pod| is_known(it, pod)).cloned().collect();
        if has_ended && it.newest_before == Timestamp::default() {
            it.ready_before = it.ready_before.min(pods.len() as u32);
        }
        for pod in &mut pods {
            let Some(name) = &pod.node else { continue };
            // A pod that goes down with its node reads as ready for a while yet.
            if dying.contains(name) {
                pod.deletion_due.get_or_insert(pod.created_at);
            }
            // And as running for good.
            pod.running &= pod.ready
                || input.nodes.named(name).is_none_or(|it| it.readiness == Readiness::Ready);
        }
        workloads.pods.insert(it.workload.clone(), Rc::new(pods));
    }
    Ok(())
}

/// The node's group and instance, if this roll launched it.
pub fn new_instance_at<'r>(
    roll: &'r Roll,
    input: &Input,
    node: &NodeName,
) -> Option<(&'r GroupName, &'r InstanceId)> {
    let is_it = |id: &InstanceId| input.nodes.of(id).is_some_and(|it| it.name == *node);
    let own = input.nodes.named(node)?.instance().filter(is_it);
    roll.groups.iter().find_map(|(group, record)| {
        let found = match &own {
            Some(id) => record.members.get_key_value(id).filter(|(_, member)| member.new),
            // It may have been matched by its address.
            None => record.members.iter().find(|&(id, member)| member.new && is_it(id)),
        };
        found.map(|(id, _)| (group, id))
    })
}

/// Those of the pods that are more than their workloads are owed, and so need no room.
pub fn borrowers(roll: &Roll, pods: &[&Pod], workloads: &WorkloadPods) -> BTreeSet<Uid> {
    let mut spare = BTreeMap::new();
    let is_borrower = |pod: &&&Pod| {
        let Some(it) = roll.disruption(pod).filter(|_| may_have_borrowed_room(roll, pod)) else {
            return false;
        };
        let placed = || {
            it.staying(workloads.pods(&it.workload)).filter(|pod| pod.node.is_some()).count() as u32
        };
        let spare = spare
            .entry(&it.workload)
            .or_insert_with(|| placed().saturating_sub(most_owed(roll, it)));
        spare.checked_sub(1).map(|left| *spare = left).is_some()
    };
    pods.iter().filter(is_borrower).map(|pod| pod.id.uid.clone()).collect()
}
