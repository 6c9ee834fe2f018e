//! Terminates an emptied instance, once its connections and volumes are off and the proof holds.

use crate::decide::action::Action;
use crate::decide::back::failing::keeps_node;
use crate::decide::capacity::should_decrement;
use crate::decide::hooks::passes;
use crate::decide::policy::{Policy, is_kept};
use crate::decide::prelude::*;
use crate::decide::proof::{EmptyProof, Proof, prove_empty};
use crate::decide::settle::give_up_on;
use crate::decide::view::{GroupView, group_view, group_views};
use crate::decide::workloads::listing::{WorkloadPods, list_workloads};

/// An instance that is ready to be terminated, with its drain as the step found it.
pub struct Emptied {
    pub group: GroupName,
    pub instance: InstanceId,
    pub drain: Drain,
}

impl Emptied {
    fn label(&self) -> NodeName {
        self.drain.node.clone().unwrap_or_else(|| NodeName::new(self.instance.as_str()))
    }
}

pub fn is_ready_to_terminate(drain: &Drain, view: &GroupView) -> bool {
    drain.is_emptied() && !drain.is_terminating() && !is_kept(drain, view.stage, view.limits)
}

pub fn emptied_nodes(roll: &Roll, input: &Input, out: &mut Decision) -> Vec<Emptied> {
    let mut ready = Vec::new();
    for view in group_views(roll, input) {
        for (instance, drain) in &roll.groups[&view.name].drains {
            if let DrainPhase::Terminating { since, .. } = drain.phase {
                let subject = Subject::Instance(instance.clone());
                // A roll that takes over late finds it unlisted, and has yet to confirm that.
                let missing =
                    roll.groups[&view.name].members.get(instance).and_then(|it| it.missing_since);
                out.wait(
                    subject,
                    Reason::UnclearCall,
                    after(since.max(missing.unwrap_or(since)), UNCLEAR_CALL),
                );
                out.again_in(FAST_POLL_SECONDS);
            } else if is_ready_to_terminate(drain, &view) {
                let (group, instance) = (view.name.clone(), instance.clone());
                ready.push(Emptied { group, instance, drain: drain.clone() });
            }
        }
    }
    ready
}

/// Each volume that moved with its pod, and is still attached to the node.
pub fn attached_volumes(
    input: &Input,
    emptied: &[Emptied],
    volumes: &[Volume],
) -> Asked<Vec<Attachment>> {
    if emptied.iter().all(|it| it.drain.claims.is_empty()) {
        return Ok(Vec::new());
    }
    let claims: BTreeMap<_, _> = volumes.iter().map(|it| (&it.name, it.claim())).collect();
    let is_moved = |it: &&Attachment| {
        let mut own = emptied.iter().filter(|own| own.drain.node.as_ref() == Some(&it.node));
        claims.get(&it.volume).is_some_and(|claim| own.any(|it| it.drain.claims.contains(claim)))
    };
    Ok(input.attachments()?.iter().filter(is_moved).cloned().collect())
}

/// Whether connections or volumes are still on their way off the instance.
pub fn lingers(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    it: &Emptied,
    traffic: Option<(Reason, Timestamp)>,
    attached: &[Attachment],
) -> bool {
    // Past the deadline the termination itself detaches them.
    let until = after(it.drain.phase.emptied_at().unwrap_or_default(), VOLUMES_DETACH);
    let volume = attached.iter().find(|at| it.drain.node.as_ref() == Some(&at.node));
    let volume = volume.filter(|_| input.now() < until);
    let volume = volume.map(|it| (Reason::VolumeAttached(it.volume.clone()), until));
    let Some((reason, until)) = traffic.or(volume) else { return false };
    if matches!(reason, Reason::LastHealthyTarget(_) | Reason::Retrying(_)) {
        wait_or_give_up(roll, input, out, it, reason);
        return true;
    }
    // That takes minutes, and each look costs a call per balancer.
    match reason {
        Reason::ConnectionsDraining(_) => {}
        Reason::NewConnections { .. } => out.again_at(until, input.now()),
        _ => out.again_in(FAST_POLL_SECONDS),
    }
    out.wait(Subject::Node(it.label()), reason, until);
    true
}

/// An instance that brings no replacement is not given back while a moved pod has no node: if that
/// lasts, the node can still take it.
pub fn keeps_room(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
    emptied: &Emptied,
    all: &[Emptied],
    workloads: &mut Option<WorkloadPods>,
) -> Asked<bool> {
    let alive =
        view.instance(&emptied.instance).filter(|it| !it.is_dead() && it.health != Health::Broken);
    if !alive.is_some_and(|it| should_decrement(view, it, Policy::of(roll, input).is_frozen())) {
        return Ok(false);
    }
    let is_from = |it: &Disruption, from: &Emptied| {
        it.missing > 0
            && it.returns == Returns::AtOnce
            && it.origins.iter().any(|it| it.instance == from.instance)
    };
    let away = roll.awaited().find(|it| is_from(it, emptied)).map(|it| it.workload.clone());
    if let Some(workload) = away.filter(|_| view.role.relies_on_provisioner()) {
        let reason = Reason::KeptUntilReady(workload);
        wait_or_give_up(roll, input, out, emptied, reason);
        return Ok(true);
    }
    let workloads = match workloads {
        Some(listed) => listed,
        None => workloads
            .insert(list_workloads(roll, input, |it| all.iter().any(|from| is_from(it, from)))?),
    };
    let is_unplaced = |it: &&Disruption| {
        let is_fresh = is_from(it, emptied) && workloads.is_listed(&it.workload);
        let pods = workloads.pods(&it.workload);
        if is_fresh { it.has_unplaced(pods, input.now()) } else { it.awaits_room() }
    };
    let Some(it) = roll.disruptions.iter().find(is_unplaced) else { return Ok(false) };
    let reason = Reason::KeptForRoom(it.workload.clone());
    wait_or_give_up(roll, input, out, emptied, reason);
    Ok(true)
}

pub fn wait_or_give_up(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    it: &Emptied,
    reason: Reason,
) {
    let since = it.drain.phase.emptied_at().unwrap_or_default().max(it.drain.progress_at);
    let deadline = after(since, input.request.of(&it.group).drain_timeout);
    if input.now() < deadline {
        if !matches!(reason, Reason::Retrying(_) | Reason::LocalVolume(_)) {
            out.again_in(FAST_POLL_SECONDS);
        }
        out.wait(Subject::Node(it.label()), reason, deadline);
    } else {
        give_up_on(roll, input, out, &it.group, &it.instance, Incident::NotTerminated(reason));
        out.again_in(0);
    }
}

pub fn terminate_if_empty(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
    it: &Emptied,
    volumes: &[Volume],
) -> Asked<Option<Action>> {
    if keeps_node(roll, input, out, &it.group, &it.instance)
        || !passes(roll, input, out, &it.group, &it.instance, HookPoint::BeforeTerminate)
    {
        return Ok(None);
    }
    match prove_empty(roll, input, view, &it.instance, &it.drain, volumes)? {
        Proof::Empty(proof, loses) => {
            let why = match view.instance(&it.instance).and_then(|it| it.outdated.clone()) {
                Some(outdated) => Removal::Outdated(outdated),
                None if it.drain.purpose == Purpose::Surplus => Removal::Surplus,
                None => Removal::Unusable,
            };
            out.note(Notice::GoesWith(it.group.clone(), it.instance.clone(), why, loses));

            return Ok(intend_termination(roll, input, view, proof));
        }
        Proof::NotEmpty => {
            roll.drain_of(&it.group, &it.instance).into_iter().for_each(|it| it.phase.refill());
            out.again_in(1);
        }
        Proof::NotYet(reason) => wait_or_give_up(roll, input, out, it, reason),
    }
    Ok(None)
}

/// Most terminations unlock nothing until a replacement has booted, or the other drains are done.
pub fn follow_up(roll: &Roll, input: &Input, out: &mut Decision, before: &GroupView) {
    let is_idle = group_view(roll, input, &before.name).is_some_and(|view| {
        let is_routine = view.stage == Stage::Rolling && view.role == Role::Rolls;
        let has_next = view.room() > 0
            || view.count(|it| it.is_to_replace() && !it.is_free() && !it.draining) > 0;
        let is_replaced = view.expected == before.expected && view.to_replace() > 0;
        // Another group may be waiting for the surge that it gives back.
        let has_more = roll.groups.len() == 1 && view.count(|it| it.draining) > 0;
        is_routine && !has_next && (is_replaced || has_more)
    });
    if !is_idle {
        out.again_in(0);
    }
}

/// At most one decrement is ever sent for an instance (promise 4).
fn intend_termination(
    roll: &mut Roll,
    input: &Input,
    view: &GroupView,
    proof: EmptyProof,
) -> Option<Action> {
    // A reading that lacks the instance is too old to count it by.
    let seen = view.instance(proof.instance())?;
    let is_surplus = should_decrement(view, seen, Policy::of(roll, input).is_frozen());
    let (record, now) = (roll.group(&view.name), input.now());
    let (member, changed_at) = (record.members.get_mut(&seen.id)?, record.capacity.changed_at);
    let decrement = is_surplus && !member.decrement_spent;
    member.decrement_spent |= decrement;
    record.drains.entry(seen.id.clone()).and_modify(|it| it.phase.terminate(now));
    record.capacity.intend(view.expected - u32::from(decrement), now);
    Some(Action::Terminate { group: view.name.clone(), proof, decrement, changed_at })
}

#[cfg(test)]
mod tests;
