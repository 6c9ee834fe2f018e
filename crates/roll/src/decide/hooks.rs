//! Holds a node at each point until the operator's hooks have let it pass.
//!
//! The rule that reaches a point only notes the wait. The hooks are asked at the end of the next
//! ScaleUp, so that a slow one never comes between a reading and the call that relies on it.

use crate::decide::action::Action;
use crate::decide::pods::must_leave;
use crate::decide::policy::Policy;
use crate::decide::prelude::*;
use crate::decide::view::{GroupView, InstanceView, group_views};

/// Characters of a hook's reason that are kept.
const MOST_WORDS: usize = 200;

/// `None` where no hook has a say: for an old node's usability, or an instance that is no node.
fn gate_of<'r>(
    roll: &'r mut Roll,
    group: &GroupName,
    instance: &InstanceId,
    at: HookPoint,
) -> Option<&'r mut Gate> {
    let record = roll.groups.get_mut(group)?;
    if at == HookPoint::NodeUsable {
        return record.members.get_mut(instance).filter(|it| it.new).map(|it| &mut it.hooks);
    }
    let drain = record.drains.get_mut(instance).filter(|it| it.node.is_some() && !it.skips_hooks);
    drain.map(|it| &mut it.hooks)
}

/// Whether every hook at this point has said to go on. If not, they are asked from now on.
pub fn passes(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    group: &GroupName,
    instance: &InstanceId,
    at: HookPoint,
) -> bool {
    let Some(gate) = gate_of(roll, group, instance, at) else { return true };
    let is_open = gate.next(&input.request.of(group).hooks, at).is_none();
    if !is_open && gate.wait.as_ref().is_none_or(|it| it.at != at) {
        gate.wait = Some(HookWait::new(at, input.now()));
        out.again_in(0);
    }
    is_open
}

/// Begins the drains that `beforeDrain` has let pass, and returns their nodes and why each goes.
pub fn release_drains(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    pods: &mut PodsByNode,
) -> Asked<Vec<(NodeName, Option<Outdated>)>> {
    let mut started = Vec::new();
    if roll.drains().all(|it| it.phase != DrainPhase::AwaitingHook) {
        return Ok(started);
    }
    for view in group_views(roll, input) {
        for instance in &view.instances {
            let drain = roll.drain_of(&view.name, &instance.id);
            let Some(purpose) =
                drain.filter(|it| it.phase == DrainPhase::AwaitingHook).map(|it| it.purpose)
            else {
                continue;
            };
            if may_not_begin(roll, input, &view, instance, purpose) {
                roll.group(&view.name).cancel_drain(&instance.id);
                continue;
            }
            let skips_hooks = roll.is_restoring() && !is_serving(input, instance, pods)?;
            roll.drain_of(&view.name, &instance.id)
                .into_iter()
                .for_each(|it| it.skips_hooks = skips_hooks);
            if passes(roll, input, out, &view.name, &instance.id, HookPoint::BeforeDrain)
                && let Some(drain) = roll.drain_of(&view.name, &instance.id)
            {
                drain.begin(instance.node.as_deref(), input.now());
                started.extend(
                    instance.node.as_ref().map(|it| (it.name.clone(), instance.outdated.clone())),
                );
                out.again_in(FAST_POLL_SECONDS);
            }
        }
    }
    Ok(started)
}

/// A drain that waits for its hook has not begun, so what stops new drains stops it too.
fn may_not_begin(
    roll: &Roll,
    input: &Input,
    view: &GroupView,
    instance: &InstanceView,
    purpose: Purpose,
) -> bool {
    let is_old_and_alive = !instance.new && !instance.is_dead();
    let is_excluded = |node: &Node| input.request.of(&view.name).excluding_label(node).is_some();
    // The node that was to take its place may have been lost meanwhile.
    let is_needed = match purpose {
        Purpose::Surplus => view.count(|it| !it.draining) < view.goal(),
        _ => view.count(InstanceView::is_free) < view.floor(),
    };
    Policy::of(roll, input).is_frozen()
        || (is_needed && instance.unusable.is_none())
        || (is_old_and_alive && purpose != Purpose::Surplus && roll.has_trouble())
        || (!instance.new && instance.node.as_deref().is_some_and(is_excluded))
}

/// A new node that holds no pod to move has served nobody, so Restore takes it back unasked.
fn is_serving(input: &Input, instance: &InstanceView, pods: &mut PodsByNode) -> Asked<bool> {
    let Some(node) = instance.node.as_ref().filter(|_| !instance.is_dead()) else {
        return Ok(false);
    };
    input.read_missing(std::iter::once(&node.name), pods)?;
    Ok(!instance.new || pods[&node.name].iter().any(must_leave))
}

/// A node that waits for a hook.
struct Held {
    question: HookQuestion,
    hook: Hook,
    wait: HookWait,
}

/// Forgets the waits that are over, or whose node is no longer at that point.
fn held_nodes(roll: &mut Roll, input: &Input, out: &mut Decision) -> Vec<Held> {
    let mut held = Vec::new();
    for (group, record) in &mut roll.groups {
        let starting = record.members.iter_mut().filter(|(_, it)| it.hooks.wait.is_some());
        let mut gates: Vec<_> = starting
            .map(|(id, it)| {
                let is_there =
                    it.phase.unproven_since().is_some() && !record.drains.contains_key(id);
                (id.clone(), &mut it.hooks, is_there.then_some(HookPoint::NodeUsable))
            })
            .collect();
        let draining = record.drains.iter_mut().filter(|(_, it)| it.hooks.wait.is_some());
        gates.extend(draining.map(|(id, it)| (id.clone(), &mut it.hooks, it.phase.hook_point())));
        for (instance, gate, at) in gates {
            let settings = input.request.of(group);
            let wait = gate.wait.take().filter(|it| Some(it.at) == at);
            let Some((hook, wait)) =
                wait.and_then(|it| Some((gate.next(&settings.hooks, it.at)?.clone(), it)))
            else {
                out.again_in(0);
                continue;
            };
            gate.wait = Some(wait.clone());
            // A stale reading may lack it.
            let mut listed = input.groups.get(group).into_iter().flat_map(|it| &it.instances);
            let Some(zone) = listed.find(|it| it.id == instance).map(|it| it.zone.clone()) else {
                continue;
            };
            let question = HookQuestion {
                at: wait.at,
                cluster: input.request.cluster.clone(),
                roll_id: roll.id.clone(),
                group: group.clone(),
                node: input.nodes.label(&instance),
                instance,
                zone,
            };
            held.push(Held { question, hook, wait });
        }
    }
    held
}

/// One for each node whose last answer was a whole `pollInterval` before `began`, the longest
/// unasked first.
pub fn questions(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    began: Timestamp,
) -> Vec<Action> {
    let mut held = held_nodes(roll, input, out);
    if !roll.is_restoring() && held.iter().any(|it| it.wait.failed) {
        return Vec::new();
    }
    let is_frozen = Policy::of(roll, input).is_frozen();
    held.retain(|Held { wait, .. }| {
        let is_due =
            wait.answered_at.is_none_or(|at| has_lasted(at, input.request.poll_interval, began));
        is_due && !wait.failed && !(is_frozen && wait.at == HookPoint::BeforeDrain)
    });
    held.sort_by_key(|it| it.wait.answered_at);
    held.into_iter().map(|it| Action::Ask(it.hook, it.question)).collect()
}

/// Whether the steps' other work has kept a hook from being asked, while its deadline runs.
pub fn are_overdue(roll: &mut Roll, input: &Input, out: &mut Decision) -> bool {
    let mut due = questions(roll, input, out, input.now() - HOOK_ANSWERS * 2).into_iter();
    let is_old = |wait: &HookWait| {
        has_lasted(wait.since, HOOK_ANSWERS * 2 + input.request.poll_interval, input.now())
    };
    due.any(|action| match action {
        Action::Ask(_, it) => gate_of(roll, &it.group, &it.instance, it.at)
            .and_then(|it| it.wait.as_ref())
            .is_some_and(is_old),
        _ => false,
    })
}

pub fn note_answer(
    roll: &mut Roll,
    out: &mut Decision,
    hook: &Hook,
    question: &HookQuestion,
    answer: HookAnswer,
    now: Timestamp,
) {
    let HookQuestion { at, group, instance, .. } = question;
    // The hook has the deadline.
    roll.drain_of(group, instance).into_iter().for_each(|it| it.progress_at = now);
    let Some(Gate { passed, wait: Some(wait) }) = gate_of(roll, group, instance, *at) else {
        return;
    };
    wait.failed = matches!(answer, HookAnswer::Fail(_));
    out.has_intent |= !matches!(answer, HookAnswer::Wait(_));
    match answer {
        HookAnswer::Proceed => {
            passed.insert(hook.key());
            *wait = HookWait::new(*at, now);
        }
        HookAnswer::Wait(words) | HookAnswer::Fail(words) => {
            let mut text = words.trim().chars().map(|it| if it.is_control() { ' ' } else { it });
            wait.words = text.by_ref().take(MOST_WORDS).collect();
            wait.words.extend(text.next().map(|_| "..."));
            wait.answered_at = Some(now);
        }
    }
}

/// Says what each hook waits for, and acts on a `fail` or on `hookTimeout`.
pub fn await_hooks(roll: &mut Roll, input: &Input, out: &mut Decision) {
    for Held { question, hook, wait } in held_nodes(roll, input, out) {
        let HookQuestion { group, instance, node, .. } = question;
        let timeout = input.request.of(&group).hook_timeout;
        let (deadline, words) = (after(wait.since, timeout), wait.words);
        if !wait.failed && input.now() < deadline {
            out.wait(Subject::Node(node), Reason::Hook { hook, words }, deadline);
            continue;
        }
        let is_about_new_node = wait.at == HookPoint::NodeUsable;
        let waits = gate_of(roll, &group, &instance, wait.at).and_then(|it| it.wait.as_mut());
        waits.into_iter().for_each(|it| it.failed = true);
        let problem =
            Incident::HeldByHook { hook, words, waited: (!wait.failed).then_some(timeout) };
        if !roll.is_restoring() {
            // Restore then gives back the newest node, and not another old one that the hook may want kept.
            roll.group(&group).new_nodes_at_fault = true;
            if is_about_new_node {
                roll.group(&group).blame_new_nodes();
            }
            out.end(Cause::HookFailed { group, node, problem });
        } else if !is_about_new_node {
            // The surplus stays: to try the next node would set off the hook on each in turn.
            let record = roll.group(&group);
            record.cancel_drain(&instance);
            record.members.values_mut().for_each(|it| it.blocked = true);
            out.note(Notice::Skipped((Subject::Node(node), problem)));
            out.again_in(0);
        }
    }
}

#[cfg(test)]
mod tests;
