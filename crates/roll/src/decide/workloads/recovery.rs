//! Awaits the replacements of evicted pods, and ends the roll when one is overdue (promise 8).

use super::listing::*;
use super::shortfalls::most_owed;
use crate::decide::back::failing::doomed_nodes;
use crate::decide::due::{await_recovery, expect_back};
use crate::decide::managed::hook_ends;
use crate::decide::prelude::*;

/// Its owner may want fewer by now. One that cannot be asked still wants them.
fn follow_owner(own: &mut Disruption, replicas: Option<u32>, pods: &[Pod], now: Timestamp) {
    let Some(replicas) = replicas else { return };
    let is_idle = pods.iter().all(|pod| pod.finished || (pod.ready && pod.is_active()))
        && own.evicting.is_empty()
        && has_lasted(own.progress_at, CONTROLLER_REACTS, now);
    if own.counts_pods() || Some(replicas) < own.replicas || replicas == 0 || is_idle {
        own.ready_before = own.ready_before.min(replicas);
        own.running_before = own.running_before.min(replicas);
    }
}

fn shortage(own: &Disruption) -> Reason {
    let (ready, wanted) = (own.ready_before.saturating_sub(own.missing), own.ready_before);
    match own.warning.clone() {
        Some(warning) => Reason::Stalled { ready, wanted, warning },
        None => Reason::Replacing { ready, wanted },
    }
}

/// Whether its budget shows that no replacement has turned ready since a recent list.
fn shows_no_change(own: &Disruption, budgets: &[Budget], now: Timestamp) -> bool {
    let is_own = |it: &&Budget| {
        it.namespace == own.workload.namespace && Some(&it.name) == own.budget.as_ref()
    };
    let ready = own.ready_before.saturating_sub(own.missing);
    own.missing > 0
        && !own.troubled
        && !own.stranded
        && !own.unplaced
        && !has_lasted(own.listed_at, TROUBLE_SHOWS, now)
        && budgets.iter().find(is_own).is_some_and(|it| it.current_healthy == ready)
}

pub fn recount_workloads(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    budgets: &[Budget],
) -> Asked<WorkloadPods> {
    let awaited_before = roll.awaited().count();
    let canaries = |roll: &Roll| -> BTreeSet<_> {
        roll.disruptions.iter().flat_map(|it| it.awaited_by.iter().cloned()).collect()
    };
    let canaries_before = canaries(roll);
    let now = input.now();
    let mut workloads = list_workloads(roll, input, |it| !shows_no_change(it, budgets, now))?;
    let mut unexplained = Vec::new();
    for it in roll.disruptions.iter_mut().filter(|it| workloads.is_listed(&it.workload)) {
        let pods = workloads.pods(&it.workload);
        it.recount(pods, now);
        let is_coming = it.replacements(pods).any(|pod| pod.is_starting(now));
        if it.lacks(pods, now) > 0 && !is_coming {
            unexplained.push(it.workload.clone());
        }
    }
    workloads.owners.read_ids(input, unexplained.clone())?;

    let doomed = doomed_nodes(roll, input);
    let mut disruptions = std::mem::take(&mut roll.disruptions);
    for it in disruptions.iter_mut().filter(|it| workloads.is_listed(&it.workload)) {
        let pods = workloads.pods(&it.workload);
        if unexplained.contains(&it.workload) {
            let replicas = workloads.owners.chain_from(it.workload.clone()).replicas();
            follow_owner(it, replicas, pods, now);
        }
        count_ready(roll, input, it, pods);
        place_failures(roll, input, it, pods, &doomed);
    }
    roll.disruptions = disruptions;
    let has_recovered = roll.awaited().count() < awaited_before;
    if has_recovered {
        roll.recovered_at = input.now();
    }
    // A bake may begin now, or the roll end.
    let is_at_rest = roll.awaited().next().is_none() && roll.drains().next().is_none();
    if canaries(roll) != canaries_before || (has_recovered && is_at_rest) {
        out.again_in(0);
    }
    Ok(workloads)
}

fn count_ready(roll: &Roll, input: &Input, it: &mut Disruption, pods: &[Pod]) {
    let now = input.now();
    let missing = it.lacks(pods, now);
    let drain_under = |pod: &Pod| roll.drains().find(|it| it.node.is_some() && it.node == pod.node);
    // A StatefulSet makes no replacement until the old pod is gone.
    let is_leaving = |pod: &Pod| pod.deletion_due.is_some() && drain_under(pod).is_some();
    it.unschedulable = missing > 0 && it.replacements(pods).any(Pod::is_unschedulable);
    it.unplaced = !it.arriving(pods, now).is_empty();
    // A drained node is a domain to the last, so keeping it would keep the pod Pending.
    let is_spread = |pod: &Pod| {
        pod.is_held_by_spread()
            && pod.needs.spreads.iter().any(|it| it.term.is_per_node() || roll.is_restoring())
    };
    if it.replacements(pods).any(|pod| pod.is_unschedulable() && is_spread(pod)) {
        it.returns = it.returns.max(Returns::AfterTermination);
    }
    // The drains in its way have deadlines of their own.
    let is_behind_a_node = it.returns == Returns::AfterTermination
        && it.unschedulable
        && (roll.drains().any(|it| it.purpose != Purpose::Canary || !it.is_drained())
            || hook_ends(roll, input).is_some());

    // That pod goes only with its node, which a canary keeps until after the bake.
    let lingers = |pod: &Pod| is_leaving(pod) && drain_under(pod).is_some_and(Drain::is_drained);
    // A ReplicaSet does not wait for the old pod.
    let is_unmade = it.replacements(pods).next().is_none()
        && !pods.iter().any(|pod| pod.is_controlled_by("ReplicaSet"));
    let is_in_the_way = |pod: &Pod| is_leaving(pod) && (is_unmade || !lingers(pod));
    if missing < it.missing || it.missing == 0 || pods.iter().any(is_in_the_way) || is_behind_a_node
    {
        it.progress_at = now;
    }
    // A pod that tolerates every taint may be sent to one terminated node after another.
    if missing > 0 && pods.iter().any(|pod| pod.deletion_due.is_some()) {
        let dying = dying_nodes(roll, input);
        let astray =
            pods.iter().filter(|pod| pod.node.as_ref().is_some_and(|it| dying.contains(it)));
        let sent_at = astray.map(|pod| pod.created_at).filter(|at| *at <= now).max();
        it.progress_at = it.progress_at.max(sent_at.unwrap_or_default());
    }
    it.set_missing(missing);
    expect_back(it, pods, None);

    if pods.iter().any(lingers) && is_unmade && missing > it.warming(pods, now) {
        it.awaited_by.clear();
        it.watched_by.clear();
    }
    it.troubled = it.is_awaited() && it.failing(pods).is_some();
    // With every pod gone for good, and no fellows under an owner, the count protects nothing.
    let is_over = it.returns == Returns::Perhaps
        && it.owner.is_none()
        && it.evicting.is_empty()
        && pods.iter().all(|pod| pod.node.is_none());
    if missing == 0 || is_over {
        it.awaited_by.clear();
        it.rebase(pods, most_owed(roll, it));
        it.set_missing(it.lacks(pods, now));
    }
}

/// Pods that fail on new nodes accuse them. Those on nodes of a failed version only await their turn.
fn place_failures(
    roll: &Roll,
    input: &Input,
    it: &mut Disruption,
    pods: &[Pod],
    doomed: &BTreeSet<NodeName>,
) {
    let failing =
        it.replacements(pods).filter(|pod| it.is_awaited() && pod.is_failing(input.now()));
    let nodes: Vec<_> = failing.filter_map(|pod| pod.node.as_ref()).collect();
    it.fails_in = nodes
        .iter()
        .filter_map(|node| Some(new_instance_at(roll, input, node)?.0.clone()))
        .collect();
    let is_on_doomed =
        it.replacements(pods).filter_map(|pod| pod.node.as_ref()).any(|node| doomed.contains(node));
    it.stranded =
        it.is_awaited() && is_on_doomed && nodes.iter().all(|node| doomed.contains(*node));
    if it.stranded {
        (it.troubled, it.progress_at) = (false, input.now());
    }
}

/// The longest of those of the groups that its pods left.
fn timeout_of(input: &Input, it: &Disruption) -> SignedDuration {
    let timeouts = it.origins.iter().map(|it| input.request.of(&it.group).workload_timeout);
    timeouts.max().unwrap_or(input.request.defaults.workload_timeout)
}

pub fn deadline_of(input: &Input, it: &Disruption) -> Timestamp {
    let warming = SignedDuration::from_secs(it.min_ready_seconds.into());
    after(it.progress_at, timeout_of(input, it).saturating_add(warming))
}

/// Whether Restore should wait for it: the next roll knows nothing of these evictions.
pub fn is_on_its_way(input: &Input, it: &Disruption) -> bool {
    it.returns != Returns::Perhaps && it.is_hopeful() && input.now() < deadline_of(input, it)
}

pub fn await_replacements(roll: &mut Roll, input: &Input, out: &mut Decision, pods: &WorkloadPods) {
    for index in 0..roll.disruptions.len() {
        await_workload(roll, input, out, index, pods);
    }
    await_recovery(roll, out, input.now());
}

fn await_workload(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    index: usize,
    workloads: &WorkloadPods,
) {
    let (it, now) = (&roll.disruptions[index], input.now());
    if !it.is_awaited() {
        return;
    }
    let (workload, deadline) = (it.workload.clone(), deadline_of(input, it));
    let pods = workloads.pods(&workload);
    let reason = match it.failing(pods).filter(|pod| pod.trouble.is_some() || it.warning.is_none())
    {
        Some(pod) => Reason::ReplacementFails { pod: pod.id.clone(), trouble: pod.trouble.clone() },
        None => shortage(it),
    };
    let is_listed = workloads.is_listed(&workload);
    if now < deadline || !is_listed {
        out.wait(Subject::Workload(workload), reason, deadline);
    } else if !roll.is_restoring() {
        let timeout = timeout_of(input, it);
        let nodes = it.replacements(pods).filter_map(|pod| pod.node.as_ref());
        let mut groups: Vec<_> =
            nodes.filter_map(|node| Some(new_instance_at(roll, input, node)?.0.clone())).collect();
        let accused = groups.clone();
        // Its other pods cannot leave their old nodes, so the new ones are the surplus.
        let origins = it.origins.iter().map(|it| it.group.clone());
        groups.extend(origins.filter(|it| roll.groups.contains_key(it)));
        groups.iter().for_each(|group| roll.group(group).new_nodes_at_fault = true);
        accused.iter().for_each(|group| roll.group(group).blame_new_nodes());
        out.end(Cause::NotRecovered { workload, timeout, why: reason });
    }
}

/// Forgets the workloads that have recovered, unless a canary still watches them.
pub fn forget_recovered(roll: &mut Roll) {
    let groups = &roll.groups;
    let has_room = roll.disruptions.len() < MOST_DISRUPTIONS;
    let is_canary =
        |name: &GroupName| groups.get(name).is_some_and(|it| it.stage() == Stage::Canary);
    roll.disruptions.retain_mut(|it| {
        it.watched_by.retain(is_canary);
        it.missing > 0 || !it.evicting.is_empty() || (!it.watched_by.is_empty() && has_room)
    });
}
