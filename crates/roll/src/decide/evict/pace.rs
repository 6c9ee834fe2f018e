//! Whether a pod's workload can spare it now (promise 3).

use super::extra_replica::awaits_extra_replica;
use crate::decide::draining::PodOnNode;
use crate::decide::pods::{budgets_of, is_member};
use crate::decide::prelude::*;
use crate::decide::workloads::allowance::{allowance, suits_owner};
use crate::decide::workloads::listing::WorkloadPods;
use crate::decide::workloads::members::{self, member_block};

/// The disruptions that one round of evictions has used.
#[derive(Clone, Default)]
pub struct Spent {
    by_budget: BTreeMap<String, u32>,
    /// By the index of the disruption.
    by_workload: BTreeMap<usize, u32>,
}

/// Why the pod may not leave now. If it may, its share is added to `spent`.
pub fn hold(
    roll: &Roll,
    input: &Input,
    entry @ PodOnNode { host, pod }: PodOnNode,
    budgets: &[Budget],
    workloads: &WorkloadPods,
    spent: &mut Spent,
) -> Option<Reason> {
    let index = roll.disruption_of(pod);
    let workload = index.map(|index| &roll.disruptions[index]);
    let going = index.and_then(|it| spent.by_workload.get(&it)).copied().unwrap_or(0);
    let paced = |it: &Disruption| {
        Some(Reason::Paced { pod: pod.id.clone(), workload: it.workload.clone() })
    };
    // An eviction whose reply was lost has had its allowance.
    let is_repeat = workload.is_some_and(|it| it.evicting.contains_key(&pod.id.uid));
    let is_uncounted = workload.is_none() && pod.has_successor() && entry.counts();
    if !pod.ready {
        if is_uncounted {
            return Some(Reason::ManyMoving(pod.id.clone()));
        }
        // Kubernetes decides if its budget minds.
        let it = workload.filter(|_| pod.running && host.is_alive && !is_repeat)?;
        if is_needed_unready(input, pod, it, going, workloads) {
            return paced(it);
        }
        spent.by_workload.extend(index.filter(|_| is_member(pod)).map(|it| (it, going + 1)));
        return None;
    }
    match awaits_extra_replica(roll, input, entry, workloads) {
        Some(Reason::ExtraReplicaRemoved { .. }) if host.forced => {}
        Some(reason) => return Some(reason),
        None => {}
    }
    if is_repeat {
        return None;
    }

    let budget = budgets_of(pod, budgets).next();
    let used = budget.and_then(|it| spent.by_budget.get(&it.to_string())).copied().unwrap_or(0);
    let budget_in_force = budget.filter(|_| !host.forced);
    let warming = workload.map_or(0, |it| it.warming(workloads.pods(&it.workload), input.now()));
    if let Some(budget) = budget_in_force.filter(|it| it.disruptions_allowed <= used + warming) {
        return Some(Reason::budget_closed(pod, budget, used + warming));
    }
    if is_uncounted {
        return Some(Reason::ManyMoving(pod.id.clone()));
    }
    if let Some(it) = workload {
        if allowance(it, budget_in_force.is_some()) <= going {
            return paced(it);
        }
        if let Some(owner) = &it.owner {
            let going = |index| spent.by_workload.get(&index).copied().unwrap_or(0);
            let all = roll.disruptions.iter().enumerate().map(|(index, it)| (it, going(index)));
            let family: Vec<_> = all.filter(|(other, _)| other.owner == it.owner).collect();
            if !suits_owner(it, budget_in_force.is_some(), &family) {
                return Some(Reason::Paced { pod: pod.id.clone(), workload: owner.clone() });
            }
        }
    }
    if let Some(block) = member_block(roll, pod, workloads).filter(|_| !host.forced) {
        return Some(Reason::PodBlocks { pod: pod.id.clone(), block });
    }
    spent.by_budget.extend(budget.map(|it| (it.to_string(), used + 1)));
    spent.by_workload.extend(index.map(|it| (it, going + 1)));
    None
}

/// A pod that runs may be unready only because a fellow is away, and then it is no spare.
fn is_needed_unready(
    input: &Input,
    pod: &Pod,
    it: &Disruption,
    going: u32,
    workloads: &WorkloadPods,
) -> bool {
    let (pods, now) = (workloads.pods(&it.workload), input.now());
    if going > 0 && is_member(pod) {
        return true;
    }
    if it.missing > 0 && it.is_successor(pod) && !pod.relapsed {
        return false;
    }
    let is_expecting =
        it.is_expecting(pods) || (it.missing > 0 && !workloads.is_listed(&it.workload));
    if !it.is_stateful() {
        let is_moving = |other: &Pod| {
            it.evicting.contains_key(&other.id.uid)
                || other.deletion_due.is_some_and(|due| now < due)
                || (other.is_active() && !other.running && other.is_starting(now))
        };
        return (is_expecting && pod.relapsed && !it.unready_before.contains(&pod.id.uid))
            || (is_member(pod) && pods.iter().any(is_moving));
    }
    // Someone else may just have taken a member. If that lasts, moving this one may mend it.
    let is_there = |other: &Pod| other.running || members::is_long_sick(other, now);
    let set = workloads.owners.chain_from(it.workload.clone()).workload;
    let is_shaken = set.is_some_and(|set| {
        let absent = members::sick(&set, pods.iter(), |other| other.is_active() && is_there(other));
        let sick = members::sick(&set, pods.iter(), |other| {
            other.ready || members::is_long_sick(other, now)
        });
        (!absent.is_empty() || members::sick_below(pod, &set, &sick).is_some())
            && !members::is_long_sick(pod, now)
    });
    // Its ordered set will not make the last one again, and this one was no help before.
    let is_beyond_help = it.returns == Returns::Perhaps
        && it.unready_before.contains(&pod.id.uid)
        && members::is_long_sick(pod, now);
    (is_expecting && !is_beyond_help) || is_shaken
}
