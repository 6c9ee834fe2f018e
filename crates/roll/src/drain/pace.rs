//! Whether a pod's workload can spare it now (promise 3).

use std::collections::{BTreeMap, BTreeSet};

use super::treatment::Block;
use super::{Flight, budgets_of};
use crate::journal::{Move, Returns};
use crate::model::{Budget, Pod, Workload};
use crate::pass::Pass;
use crate::reason::Reason;
use crate::workloads::{Tallies, is_starting, members};

/// The disruptions that one round of evictions has used.
#[derive(Clone, Default)]
pub(super) struct Spent {
    by_budget: BTreeMap<String, u32>,
    /// By the index of the move.
    by_move: BTreeMap<usize, u32>,
}

/// An operator's pod that was ready may be unready only for want of a quorum.
fn is_member(pod: &Pod) -> bool {
    pod.is_controlled_by("StatefulSet") || (pod.relapsed && !pod.is_controlled_by("ReplicaSet"))
}

impl Pass<'_> {
    /// Whether the pod's eviction leaves its workload short of something.
    pub(super) fn counts(&self, flight: &Flight, pod: &Pod) -> bool {
        pod.ready || (pod.running && is_member(pod) && flight.is_alive)
    }

    /// Why the pod may not leave now. If it may, its share is added to `spent`.
    pub(super) fn hold(
        &self,
        flight: &Flight,
        pod: &Pod,
        budgets: &[Budget],
        tallies: &Tallies,
        spent: &mut Spent,
    ) -> Option<Reason> {
        let index = self.move_of(pod);
        let workload = index.map(|index| &self.roll.moves[index]);
        let going = index.and_then(|it| spent.by_move.get(&it)).copied().unwrap_or(0);
        let paced =
            |it: &Move| Some(Reason::Paced { pod: pod.id.clone(), workload: it.workload.clone() });
        // An eviction whose reply was lost has had its allowance.
        let is_repeat = workload.is_some_and(|it| it.evicting.contains_key(&pod.id.uid));
        let is_uncounted = workload.is_none() && pod.has_successor() && self.counts(flight, pod);
        if !pod.ready {
            if is_uncounted {
                return Some(Reason::ManyMoving(pod.id.clone()));
            }
            // Kubernetes decides if its budget minds.
            let it = workload.filter(|_| pod.running && flight.is_alive && !is_repeat)?;
            if self.is_needed_unready(pod, it, going, tallies) {
                return paced(it);
            }
            spent.by_move.extend(index.filter(|_| is_member(pod)).map(|it| (it, going + 1)));
            return None;
        }
        match self.awaits_extra_replica(flight, pod, tallies) {
            Some(Reason::ExtraReplicaRemoved { .. }) if flight.forced => {}
            Some(reason) => return Some(reason),
            None => {}
        }
        if is_repeat {
            return None;
        }

        let budget = budgets_of(pod, budgets).next();
        let used = budget.and_then(|it| spent.by_budget.get(&it.to_string())).copied().unwrap_or(0);
        let budget_in_force = budget.filter(|_| !flight.forced);
        let warming = workload.map_or(0, |it| it.warming(tallies.pods(&it.workload), self.now()));
        if let Some(budget) = budget_in_force.filter(|it| it.disruptions_allowed <= used + warming)
        {
            let (needs, has) =
                (budget.desired_healthy, budget.current_healthy.saturating_sub(used + warming));
            return Some(Reason::BudgetClosed {
                pod: pod.id.clone(),
                budget: budget.to_string(),
                needs,
                has,
            });
        }
        if is_uncounted {
            return Some(Reason::ManyMoving(pod.id.clone()));
        }
        if let Some(it) = workload {
            if it.allowance(budget_in_force.is_some()) <= going {
                return paced(it);
            }
            if let Some(owner) = &it.owner {
                let family =
                    self.roll.moves.iter().enumerate().filter(|(_, other)| other.owner == it.owner);
                let family: Vec<_> = family
                    .map(|(index, it)| (it, spent.by_move.get(&index).copied().unwrap_or(0)))
                    .collect();
                if !it.suits_owner(budget_in_force.is_some(), &family) {
                    return Some(Reason::Paced { pod: pod.id.clone(), workload: owner.clone() });
                }
            }
        }
        if let Some(block) = self.member_block(pod, tallies).filter(|_| !flight.forced) {
            return Some(Reason::PodBlocks { pod: pod.id.clone(), why: block.to_string() });
        }
        spent.by_budget.extend(budget.map(|it| (it.to_string(), used + 1)));
        spent.by_move.extend(index.map(|it| (it, going + 1)));
        None
    }

    /// A pod that runs may be unready only because a fellow is away, and then it is no spare.
    fn is_needed_unready(&self, pod: &Pod, it: &Move, going: u32, tallies: &Tallies) -> bool {
        let (pods, now) = (tallies.pods(&it.workload), self.now());
        if going > 0 && is_member(pod) {
            return true;
        }
        if it.missing > 0 && it.is_successor(pod) && !pod.relapsed {
            return false;
        }
        let is_expecting =
            it.is_expecting(pods) || (it.missing > 0 && !tallies.is_listed(&it.workload));
        if !it.is_stateful() {
            let is_moving = |other: &Pod| {
                it.evicting.contains_key(&other.id.uid)
                    || other.deletion_due.is_some_and(|due| now < due)
                    || (other.is_active() && !other.running && is_starting(other, now))
            };
            return (is_expecting && pod.relapsed && !it.unready_before.contains(&pod.id.uid))
                || (is_member(pod) && pods.iter().any(is_moving));
        }
        // Someone else may just have taken a member. If that lasts, moving this one may mend it.
        let is_there = |other: &Pod| other.running || members::is_long_sick(other, now);
        let set = tallies.owners.lineage_of(it.workload.clone()).workload;
        let is_shaken = set.is_some_and(|set| {
            let absent =
                members::sick(&set, pods.iter(), |other| other.is_active() && is_there(other));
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

    /// What keeps a ready member of a StatefulSet on its node.
    pub(super) fn member_block(&self, pod: &Pod, tallies: &Tallies) -> Option<Block> {
        let (set, sick) = self.set_of(pod, tallies)?;
        members::block(pod, &set, &sick)
    }

    /// Whether the pod is a member that its ordered set would not make again for now.
    pub(super) fn is_behind_sick_member(&self, pod: &Pod, tallies: &Tallies) -> bool {
        self.set_of(pod, tallies)
            .is_some_and(|(set, sick)| members::sick_below(pod, &set, &sick).is_some())
    }

    fn set_of(&self, pod: &Pod, tallies: &Tallies) -> Option<(Workload, BTreeSet<u32>)> {
        let it = &self.roll.moves[self.move_of(pod)?];
        if !it.is_stateful() || !tallies.is_listed(&it.workload) {
            return None;
        }
        let set = tallies.owners.lineage_of(it.workload.clone()).workload?;
        let sick = members::sick(&set, tallies.pods(&it.workload).iter(), |pod| {
            pod.ready && pod.is_active()
        });
        Some((set, sick))
    }
}
