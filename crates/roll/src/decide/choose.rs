//! Looks at the pods of the nodes that may go, and starts their drains or holds them back.

use crate::decide::candidates::{Candidates, candidates, start_drain};
use crate::decide::capacity::resize::add_extra;
use crate::decide::managed::past_hook;
use crate::decide::placement::{Known, depends_on_fellows, lack_of_room};
use crate::decide::pods::{budget_block, budgets_of, must_leave, outlasts_budget, own_block};
use crate::decide::policy::Policy;
use crate::decide::prelude::*;
use crate::decide::replicas::can_add_replica;
use crate::decide::settle::give_up_on;
use crate::decide::view::{GroupView, InstanceView};
use crate::decide::volumes::local_volumes;
use crate::decide::workloads::listing::count_workloads;
use crate::decide::workloads::members::member_block;
use crate::decide::workloads::shortfalls::may_have_borrowed_room;

/// Nodes whose pods are read in vain before a pass leaves the choice to the next.
const MOST_LOOKS: usize = 12;
/// Nodes compared to find the one that is the least trouble.
const RIVALS: usize = 8;
/// The nodes whose drains have begun, and why each goes.
pub type Started = Vec<(NodeName, Option<Outdated>)>;

/// One step's search for the nodes of a group that can go.
pub struct Search {
    view: GroupView,
    held: Vec<(InstanceId, NodeName, Reason)>,
    looks: usize,
}

impl Search {
    pub fn new(view: GroupView) -> Self {
        Self { view, held: Vec::new(), looks: 0 }
    }
}

#[derive(Debug, PartialEq)]
#[allow(clippy::large_enum_variant)] // There is one at a time.
pub enum Look {
    NoMore,
    /// The next pass goes on with those that have not had their look.
    Later,
    /// With what holds the node back.
    At(InstanceId, Purpose, DrainOrder, Option<Reason>),
}

/// Most of those that there is room for will go, so they are read in one go.
pub fn read_likely(
    roll: &Roll,
    input: &Input,
    _: &mut Decision,
    view: &GroupView,
    pods: &mut PodsByNode,
) -> Asked<()> {
    let all = candidates(roll, input, view).into_iter().flat_map(|it| it.instances);
    let likely = all.take(view.room() as usize);
    input.read_missing(likely.filter_map(|it| Some(&it.node.as_ref()?.name)), pods)
}

/// Reads the pods of the most promising instance.
pub fn look(
    roll: &mut Roll,
    input: &Input,
    _: &mut Decision,
    search: &Search,
    known: &mut Known,
) -> Asked<Look> {
    let found = candidates(roll, input, &search.view);
    let Some(Candidates { purpose, instances: mut open }) = found else { return Ok(Look::NoMore) };
    open.retain(|it| search.held.iter().all(|(id, ..)| *id != it.id));
    let Some(&best) = open.first() else { return Ok(Look::NoMore) };
    if search.looks >= MOST_LOOKS {
        return Ok(if best.order < DrainOrder::PassedOver { Look::Later } else { Look::NoMore });
    }
    if best.node.is_none() {
        return Ok(Look::At(best.id.clone(), purpose, DrainOrder::Normal, None));
    }
    let Some((instance, node)) = cheapest(roll, input, &open, purpose, known)? else {
        return Ok(Look::NoMore);
    };
    let all = Rc::clone(&known.pods[&node.name]);
    let pods: Vec<_> = all.iter().filter(|pod| must_leave(pod)).collect();
    let needs_count = |pod: &&Pod| {
        pod.is_controlled_by("StatefulSet")
            || depends_on_fellows(pod)
            || may_have_borrowed_room(roll, pod)
    };
    let counted: Vec<_> =
        pods.iter().copied().filter(needs_count).filter(|_| !instance.is_dead()).collect();
    count_workloads(roll, input, &mut known.workloads, &counted)?;

    let (policy, group) = (Policy::of(roll, input), &search.view.name);
    let blocked = blocked_pod(roll, input, &input.request.of(group), &pods, known)?;
    let order = blocked
        .as_ref()
        .map_or_else(|| drain_order(roll, &pods, &known.budgets), |_| DrainOrder::BudgetClosed);
    let mut hold = blocked.filter(|_| !policy.may_force(group, purpose));
    if !policy.may_delete_volumes(group, instance.new) {
        let all: Vec<_> = all.iter().collect();
        let local = local_volumes(known.spares.volumes(input)?, node, &all, &BTreeSet::new());
        hold = local.first().map(|it| Reason::LocalVolume(it.id())).or(hold);
    }
    // Pods that serve nobody lose nothing by waiting for a node.
    if hold.is_none() && !instance.is_dead() && instance.health != Health::Broken {
        hold = lack_of_room(roll, input, &search.view, instance, known)?;
        if hold.is_some() && search.view.awaits_room() {
            // That wait has its own reason and deadline.
            return Ok(Look::NoMore);
        }
    }
    let order = if hold.is_some() { DrainOrder::PassedOver } else { order };
    Ok(Look::At(instance.id.clone(), purpose, order, hold))
}

/// Of the first instance and those that rank with it, the one whose pods are the least trouble.
fn cheapest<'v>(
    roll: &Roll,
    input: &Input,
    open: &[&'v InstanceView],
    purpose: Purpose,
    Known { budgets, pods, .. }: &mut Known,
) -> Asked<Option<(&'v InstanceView, &'v Node)>> {
    let (best, is_surplus) = (open[0], purpose == Purpose::Surplus);
    // Nothing else tries the new group with real pods, and its zones do not turn on the choice.
    let is_trial = purpose == Purpose::Canary && roll.groups.values().any(|it| it.role.empties());
    let rivals = open.iter().filter(|it| {
        (it.order, it.health) == (best.order, best.health)
            && (is_surplus || is_trial || it.zone == best.zone)
    });
    let draining = roll.drains().filter_map(|drain| pods.get(drain.node.as_ref()?));
    let mut leaving: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for pod in draining.flat_map(|it| it.iter()) {
        leaving.entry(&pod.id.namespace).or_default().push(pod);
    }
    let is_contested = |budget: &&Budget| {
        leaving.get(&budget.namespace).is_some_and(|pods| pods.iter().any(|pod| budget.covers(pod)))
    };
    let contested: Vec<_> = budgets.iter().filter(is_contested).collect();
    let mut costs = Vec::new();
    for &instance in rivals.take(RIVALS) {
        let Some(node) = instance.node.as_deref() else { continue };
        input.read_missing(std::iter::once(&node.name), pods)?;
        let moving = || pods[&node.name].iter().filter(|pod| must_leave(pod));
        // A canary with no pod to move would show nothing.
        let is_idle =
            purpose == Purpose::Canary && !moving().any(|pod| pod.ready && pod.has_successor());
        let is_trouble = |pod: &&Pod| is_surplus || contested.iter().any(|it| it.covers(pod));
        let cost = (is_idle, moving().filter(is_trouble).count());
        costs.push((cost, (instance, node)));
        if cost == (false, 0) {
            break;
        }
    }
    Ok(costs.into_iter().min_by_key(|(cost, _)| *cost).map(|(_, it)| it))
}

/// Starts the drain, unless the look found the node harder than was thought. Returns whether to
/// look on.
pub fn start_or_hold(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    look: Look,
    search: &mut Search,
    started: &mut Started,
) -> bool {
    let Look::At(id, purpose, order, hold) = look else {
        if look == Look::Later {
            search.held.clear();
            out.again_in(0);
        }
        return false;
    };
    let record = roll.group(&search.view.name);
    let Some(seen) = search.view.instances.iter_mut().find(|it| it.id == id) else { return false };
    let is_as_hoped = order <= seen.order && hold.is_none();
    (seen.order, record.member(&id).order) = (order, order);
    if is_as_hoped {
        seen.draining = true;
        let settings = input.request.of(&search.view.name);
        let has_begun = start_drain(record, &settings, seen, purpose, input.now());
        if purpose == Purpose::Canary {
            record.canary.phase.set_chosen(true);
        }
        let node = seen.node.as_ref().filter(|_| has_begun);
        started.extend(node.map(|node| (node.name.clone(), seen.outdated.clone())));
        if node.is_none() {
            out.again_in(FAST_POLL_SECONDS);
        }
    } else {
        search.looks += 1;
        search.held.extend(hold.map(|reason| (id, seen.label(), reason)));
    }
    true
}

/// After the cordons. Pods may have arrived before them, so the nodes' lists are dropped.
pub fn announce(out: &mut Decision, started: Started, pods: &mut PodsByNode) {
    for (node, why) in started {
        pods.remove(&node);
        out.note(Notice::Node(node, NodeNews::Draining(why)));
    }
}

fn blocked_pod(
    roll: &Roll,
    input: &Input,
    settings: &GroupSettings,
    pods: &[&Pod],
    known: &mut Known,
) -> Asked<Option<Reason>> {
    let Known { budgets, workloads, .. } = known;
    for &pod in pods {
        let mut surges = false;
        // Owners are read only where an extra replica would open the budget.
        if settings.surge_workloads
            && budget_block(pod, budgets, true) != budget_block(pod, budgets, false)
        {
            workloads.owners.read(input, std::iter::once(pod))?;
            if let Some(chain) = workloads.owners.chain_of(pod) {
                surges = roll.is_scaling(&chain.id)
                    || can_add_replica(roll, pod, &chain, || input.autoscaled())?;
            }
        }
        let lasts = |block: &Block| {
            pod.ready && (!outlasts_budget(pod) || matches!(block, Block::TwoBudgets(..)))
        };
        // A member that we took is on its way back, and the pace sees to that.
        let is_own_doing = roll.disruption(pod).is_some_and(Disruption::is_awaited);
        let block = own_block(pod, settings)
            .or_else(|| budget_block(pod, budgets, surges).filter(lasts))
            .or_else(|| member_block(roll, pod, workloads).filter(|_| pod.ready && !is_own_doing));
        if let Some(block) = block {
            return Ok(Some(Reason::PodBlocks { pod: pod.id.clone(), block }));
        }
    }
    Ok(None)
}

fn drain_order(roll: &Roll, pods: &[&Pod], budgets: &[Budget]) -> DrainOrder {
    let is_ours = |budget: &Budget| {
        roll.disruptions.iter().any(|it| it.workload.namespace == budget.namespace)
    };
    let is_closed = |budget: &Budget| {
        budget.disruptions_allowed == 0 && !budget.never_allows() && !is_ours(budget)
    };
    let mut serving = pods.iter().filter(|pod| pod.ready && !outlasts_budget(pod));
    if serving.any(|pod| budgets_of(pod, budgets).any(is_closed)) {
        DrainOrder::BudgetClosed
    } else if pods.iter().any(|pod| pod.runs_once) {
        DrainOrder::HasJob
    } else {
        DrainOrder::Normal
    }
}

/// When every node that could go is held back: asks for an extra, waits, then gives up.
pub fn handle_held(roll: &mut Roll, input: &Input, out: &mut Decision, search: Search) {
    let Search { view, held, .. } = &search;
    let (now, settings) = (input.now(), input.request.of(&view.name));
    let record = roll.group(&view.name);
    let is_place =
        |reason: &Reason| !matches!(reason, Reason::PodBlocks { .. } | Reason::LocalVolume(_));
    let Some((_, _, reason)) = held.iter().find(|(.., reason)| is_place(reason)).or(held.first())
    else {
        record.held_since = None;
        return;
    };
    let timeout = match (view.stage, is_place(reason)) {
        (Stage::Returning, _) => SURPLUS_HELD,
        (_, true) => settings.workload_timeout,
        (_, false) => settings.drain_timeout,
    };
    let is_stuck = record.drains.is_empty() && view.is_settled();
    if is_stuck && is_place(reason) && add_extra(roll, input, out, view, reason) {
        return;
    }
    let record = roll.group(&view.name);
    record.held_since = is_stuck.then(|| record.held_since.unwrap_or(now));
    let deadline = after(record.held_since.unwrap_or(now), timeout);
    let deadline = past_hook(roll, input, reason, deadline);
    if now < deadline {
        for (_, label, reason) in held {
            out.wait(Subject::Node(label.clone()), reason.clone(), deadline);
        }
        return;
    }
    for (instance, _, reason) in held {
        let problem = Incident::NotStarted(timeout, reason.clone());
        give_up_on(roll, input, out, &view.name, instance, problem);
    }
    out.again_in(0);
}

#[cfg(test)]
mod tests;
