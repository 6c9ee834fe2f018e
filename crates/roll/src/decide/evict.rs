//! Journals one round of evictions, and takes in what came of them.

pub mod extra_replica;
pub mod pace;
pub mod round;

use self::extra_replica::count_surging;
use self::round::Round;
use crate::decide::action::{Action, Effect};
use crate::decide::back::failing::{doomed_nodes, may_be_standby};
use crate::decide::capacity::resize::add_extra;
use crate::decide::draining::{DrainingNode, PodOnNode, PodToMove, PodWaits};
use crate::decide::due::expect_back;
use crate::decide::placement::Known;
use crate::decide::pods::{Treatment, Turn, budgets_of, may_return, pod_loss};
use crate::decide::prelude::*;
use crate::decide::view::{InstanceView, group_view};
use crate::decide::workloads::listing::count_workloads;
use crate::decide::workloads::members::is_behind_sick_member;

/// The pods whose own turn has come, and why the others stay.
pub fn due_pods<'p>(input: &Input, hosts: &'p [DrainingNode]) -> (Vec<PodOnNode<'p>>, PodWaits) {
    let now = input.now();
    let may_follow = |it: &PodToMove| it.turn > Turn::First || !it.pod.needs.affinity.is_empty();
    let (mut due, mut waits) = (Vec::new(), Vec::new());
    for host in hosts {
        let first_turn = host.pods.iter().map(|it| it.turn).min().unwrap_or(Turn::First);
        // Pods with affinity to a critical one have no place until it has moved.
        let is_awaited_elsewhere = host.pods.iter().all(may_follow);
        for PodToMove { pod, treatment, turn } in &host.pods {
            let id = pod.id.clone();
            let hold = match treatment {
                Treatment::Leaving => Some(Reason::ShuttingDown(id)),
                Treatment::Blocks(block) if !host.forced => {
                    Some(Reason::PodBlocks { pod: id, block: block.clone() })
                }
                Treatment::RunsOnce => Some(Reason::RunsOnce(id)),
                _ if *turn == Turn::WithNode && (first_turn < *turn || host.is_kept) => {
                    Some(Reason::GoesWithNode(id))
                }
                _ if first_turn < *turn && !(*turn == Turn::Critical && is_awaited_elsewhere) => {
                    Some(Reason::GoesLast(id))
                }
                // It could turn ready between our list and the eviction, and go uncounted.
                _ if host.is_alive && pod.has_successor() && pod.is_starting(now) => {
                    Some(Reason::PodStarting { pod: id, trouble: String::new() })
                }
                _ => None,
            };
            match hold {
                Some(reason) => waits.push((host.instance.clone(), reason)),
                None => due.push(PodOnNode { host, pod }),
            }
        }
    }
    // A set's unready members go first.
    due.sort_by_key(|it| it.pod.ready);
    waits.extend(due.iter().filter_map(|it| Some(it.waits_for(it.host.wait_reason.clone()?))));
    (due, waits)
}

/// Owners are read only for pods that their budget would let go.
pub fn count_hopeful(
    roll: &mut Roll,
    input: &Input,
    _: &mut Decision,
    due: &[PodOnNode],
    known: &mut Known,
) -> Asked<()> {
    count_surging(roll, input, due, &mut known.workloads)?;
    let is_open = |pod: &Pod| budgets_of(pod, &known.budgets).all(|it| it.disruptions_allowed > 0);
    let counted = due.iter().filter(|it| it.host.wait_reason.is_none() && it.counts());
    let hopeful = counted.filter(|it| it.host.forced || !it.pod.ready || is_open(it.pod));
    let pods: Vec<_> = hopeful.map(|it| it.pod).collect();
    count_workloads(roll, input, &mut known.workloads, &pods)
}

/// Each counts from now on, even if its reply is lost.
pub fn intend_evictions(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    round: &Round,
    known: &Known,
) -> Vec<Action> {
    let (mut actions, doomed) = (Vec::new(), doomed_nodes(roll, input));
    for &(entry @ PodOnNode { host, pod }, returns) in &round.departures {
        note_departure(roll, input, out, entry, returns, known);
        let (pod, node, instance) =
            (Box::new(pod.clone()), host.node.clone(), host.instance.clone());
        // A budget that is short refuses even a pod that serves nobody, whose move alone can mend it.
        let or_delete = host.forced
            || (doomed.contains(&node) && pod.is_failing(input.now()) && !may_be_standby(&pod));
        if host.forced {
            out.note(Notice::Forced(pod.id.clone(), node.clone()));
        }
        actions.push(Action::Evict { pod, node, instance, or_delete, is_forced: host.forced });
    }
    for PodOnNode { host, pod } in &round.with_node {
        let drain = roll.drain_of(&host.group, &host.instance);
        drain.into_iter().for_each(|it| it.with_node.extend([pod.id.uid.clone()]));
        out.again_in(1);
    }
    out.has_intent = !actions.is_empty();
    actions
}

fn note_departure(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    entry @ PodOnNode { host, pod }: PodOnNode,
    returns: Returns,
    known: &Known,
) {
    let is_behind = is_behind_sick_member(roll, pod, &known.workloads);
    if input.request.of(&host.group).is_one_at_a_time() && !roll.is_restoring() {
        roll.group(&host.group).cooldown = Cooldown::Due;
    }
    let Some(drain) = roll.drain_of(&host.group, &host.instance) else { return };
    let is_watched = drain.purpose == Purpose::Canary && returns != Returns::Perhaps;
    if may_return(pod) {
        drain.returning_owners.extend(pod.controller.iter().map(|owner| owner.uid.clone()));
    }
    out.notices.extend(pod_loss(pod, &host.node).map(Notice::Lost));
    if is_behind && pod.ready {
        out.note(Notice::Lost((Subject::Pod(pod.id.clone()), Incident::ForcedBehindSickMember)));
    }
    let Some(index) = roll.disruption_of(pod).filter(|_| entry.counts()) else { return };
    let it = &mut roll.disruptions[index];
    it.begin_eviction(pod, &host.group, &host.instance, input.now());
    expect_back(it, known.workloads.pods(&it.workload), Some(input.now()));

    // A sick member keeps its set from making this one again, and is not ours to mend.
    it.returns = it.returns.max(if is_behind { Returns::Perhaps } else { returns });
    // An extra replica is judged by the list itself.
    let is_surged = roll.scaled.iter().any(|scaled| scaled.workload == it.workload);
    let budget = budgets_of(pod, &known.budgets).next().filter(|_| !is_surged && !host.forced);
    it.budget = budget.map(|it| it.name.clone());
    if is_watched && !is_behind {
        it.awaited_by.insert(host.group.clone());
        it.watched_by.insert(host.group.clone());
    }
}

/// `effects` are those of the departures that were sent. Returns why pods stay, and the nodes whose
/// deadline starts over.
pub fn after_round(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    mut round: Round,
    effects: Vec<Effect>,
    known: &Known,
) -> (PodWaits, Vec<InstanceId>) {
    let mut accepted = Vec::new();
    for ((entry, _), effect) in std::mem::take(&mut round.departures).into_iter().zip(effects) {
        let pod = entry.pod.id.clone();
        if let Effect::Refused(Error::Refused { cause: message, .. }) = effect {
            round.queue(entry, Reason::EvictionRefused { pod, message });
        } else {
            round.waits.push(entry.waits_for(Reason::ShuttingDown(pod)));
            accepted.push(entry);
        }
    }
    let mut progressed = progressed_nodes(roll, input, &round.queued, &accepted, known);
    for (host, lack) in &round.short_of_room {
        let (now, timeout) = (input.now(), input.request.of(&host.group).node_ready_timeout);
        let is_coming = |it: &InstanceView| {
            it.is_booting() && it.unproven_since.is_some_and(|at| !has_lasted(at, timeout, now))
        };
        let Some(view) = group_view(roll, input, &host.group) else { continue };
        if view.limits.surge > 0
            && (add_extra(roll, input, out, &view, lack) || view.supplier().count(is_coming) > 0)
        {
            progressed.push(host.instance.clone());
        }
    }
    (round.waits, progressed)
}

pub fn note_round(hosts: &mut [DrainingNode], mut waits: PodWaits, progressed: &[InstanceId]) {
    // What blocks a node says more than what is merely on its way out.
    waits.sort_by_key(|(_, it)| {
        matches!(it, Reason::ShuttingDown(_) | Reason::GoesLast(_) | Reason::GoesWithNode(_))
    });
    for host in hosts {
        let own = waits.extract_if(.., |(instance, _)| *instance == host.instance);
        host.pod_waits = own.map(|(_, reason)| reason).collect();
        host.has_progressed = progressed.contains(&host.instance);
    }
}

/// Waiting in a queue that moves is progress too.
fn progressed_nodes(
    roll: &Roll,
    input: &Input,
    queued: &[PodOnNode],
    accepted: &[PodOnNode],
    Known { budgets, workloads, .. }: &Known,
) -> Vec<InstanceId> {
    let now = input.now();
    // A controller that we cannot tell from the last may put pods past the cordon without end.
    let came_back = |PodOnNode { host, pod }: &&PodOnNode| {
        let drain = roll.groups.get(&host.group).and_then(|it| it.drains.get(&host.instance));
        let cordoned_at = drain.and_then(|it| it.phase.cordoned_at());
        cordoned_at.is_some_and(|at| pod.created_at > after(at, CONTROLLER_REACTS))
    };
    let moved: BTreeSet<_> =
        accepted.iter().filter_map(|it| Some(&roll.disruption(it.pod)?.workload)).collect();
    let in_grace = |pod: &Pod| pod.deletion_due.is_some_and(|due| now < due);
    let is_leaving =
        |it: &Disruption| it.missing > 0 && workloads.pods(&it.workload).iter().any(in_grace);
    let spent: Vec<_> =
        budgets.iter().filter(|budget| accepted.iter().any(|it| budget.covers(it.pod))).collect();
    let is_moving = |PodOnNode { pod, .. }: &&PodOnNode| {
        let is_open = || budgets_of(pod, budgets).all(|it| it.disruptions_allowed > 0);
        match roll.disruption(pod) {
            Some(it) if moved.contains(&it.workload) || is_leaving(it) => true,
            // Its own workload lacks no pod, so it waits for others: of its owner, or in its way.
            own if own.is_none_or(|it| it.missing == 0) && is_open() => !accepted.is_empty(),
            _ => spent.iter().any(|budget| budget.covers(pod)),
        }
    };
    let accepted = accepted.iter().filter(|it| !came_back(it));
    queued.iter().filter(is_moving).chain(accepted).map(|it| it.host.instance.clone()).collect()
}

#[cfg(test)]
mod tests;
