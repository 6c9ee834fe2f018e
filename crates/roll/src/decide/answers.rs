//! Takes in a call's answer: confirms the intent, retracts it, or leaves it for readings to settle.

use crate::decide::action::{Action, Answer, Effect};
use crate::decide::back::note_swapped;
use crate::decide::hooks::note_answer;
use crate::decide::managed::note_update;
use crate::decide::pods::pod_loss;
use crate::decide::prelude::*;

/// An error that is handed back ends the step.
pub fn answered(
    roll: &mut Roll,
    observed: &mut Observed,
    out: &mut Decision,
    action: &Action,
    answer: Result<Answer>,
    now: Timestamp,
) -> Result<Effect> {
    if let Action::Change(group, change) = action
        && !is_undoing(observed.groups.get(group), change)
    {
        roll.group(group).settings.changed_at = now;
    }
    if let Action::Update(group, ..) = action {
        note_update(roll.group(group), answer.as_ref().err(), now);
    }
    match answer {
        Ok(answer) => {
            confirm(roll, observed, out, action, answer, now);
            Ok(Effect::Made)
        }
        Err(error) => {
            if error.had_no_effect() {
                retract(roll, out, action, &error);
            }
            go_on(roll, out, action, error)
        }
    }
}

fn confirm(
    roll: &mut Roll,
    observed: &mut Observed,
    out: &mut Decision,
    action: &Action,
    answer: Answer,
    now: Timestamp,
) {
    // The rest of the step need not wait for a reading to show the new size.
    let mut resized = |record: &mut GroupRecord, group| {
        record.capacity.confirm(now);
        if let Some(reading) = observed.groups.get_mut(group) {
            reading.desired = record.capacity.expected;
        }
    };
    match (action, answer) {
        (Action::Change(group, GroupChange::Launches(_)), _) => {
            note_swapped(roll.group(group), observed.groups.get_mut(group), now);
            out.has_intent = true;
        }
        (Action::Resize(group, _), _) => resized(roll.group(group), group),
        // AWS does not document what this does to desired capacity, so the readings decide.
        (Action::Launch(..), _) => out.again_in(1),
        (Action::Terminate { group, proof, .. }, answer) => {
            let (Some(record), id) = (roll.groups.get_mut(group), proof.instance()) else { return };
            if let Answer::AlreadyGone = answer {
                record.capacity.retract();
            }
            record.note_gone(group, id, (&mut roll.lost, &mut roll.ledger), now);
            resized(record, group);
            if let Some(node) = observed.nodes.of(id) {
                out.note(Notice::Node(node.name.clone(), NodeNews::Terminated(id.clone())));
            }
        }
        (Action::Mark { node: name, wants_cordon, .. }, Answer::Node(node)) => {
            let was_cordoned = observed.nodes.named(name).is_some_and(|it| it.unschedulable);
            if was_cordoned && !wants_cordon && node.as_ref().is_some_and(|it| !it.unschedulable) {
                out.note(Notice::Node(name.clone(), NodeNews::Uncordoned));
            }
            observed.nodes.update(name, node.map(|it| *it));
        }
        (Action::Evict { pod, node, instance, is_forced, .. }, answer) => {
            let drain = roll.groups.values_mut().find_map(|it| it.drains.get_mut(instance));
            drain.into_iter().for_each(|it| it.evicted_at = Some(now));
            if matches!(answer, Answer::Deleted) && !is_forced {
                out.note(Notice::Forced(pod.id.clone(), node.clone()));
            }
            roll.disruption_mut(pod).into_iter().for_each(|it| it.progress_at = now);
        }
        (Action::Ask(hook, question), Answer::Hook(answer)) => {
            note_answer(roll, out, hook, question, answer, now)
        }
        (Action::Scale(scaled), _) => {
            let planned = roll.scaled.iter_mut().find(|it| *it == scaled);
            planned.into_iter().for_each(|it| it.state = Scaling::Applied);
        }
        _ => {}
    }
}

fn retract(roll: &mut Roll, out: &mut Decision, action: &Action, error: &Error) {
    match action {
        Action::Resize(group, _) | Action::Launch(group, _) => roll.group(group).capacity.retract(),
        Action::Terminate { group, proof, decrement, changed_at } => {
            let (record, instance) = (roll.group(group), proof.instance());
            record.capacity.retract();
            // Nothing has changed, so no deadline moves.
            record.capacity.changed_at = *changed_at;
            record.member(instance).decrement_spent &= !decrement;
            record.drains.entry(instance.clone()).and_modify(|it| it.phase.retract_termination());
        }
        // One that is throttled is sent again, and keeps its place in the count.
        Action::Evict { pod, node, instance, is_forced, .. } if is_final(error) => {
            roll.disruption_mut(pod).into_iter().for_each(|it| it.retract_eviction(pod, instance));
            out.notices.extend(pod_loss(pod, node).map(Notice::NotLost));
            out.notices.extend(is_forced.then(|| Notice::NotForced(pod.id.clone(), node.clone())));
        }
        _ => {}
    }
}

/// Whether the step goes on after a call that failed.
fn go_on(roll: &mut Roll, out: &mut Decision, action: &Action, error: Error) -> Result<Effect> {
    let is_refused = matches!(error, Error::Refused { .. });
    match action {
        // An instance has left service meanwhile, which the next reading will show.
        Action::Change(_, GroupChange::Protection { .. }) if is_refused => {
            out.again_in(FAST_POLL_SECONDS)
        }
        // Surplus has to go all the same, and its group drains it at the termination.
        Action::Deregister(target) if is_final(&error) && roll.is_restoring() => {
            roll.balancers.retain(|it| *it != target.balancer);
            return Ok(Effect::Made);
        }
        Action::Launch(..) if matches!(error, Error::Denied { .. }) => {
            out.note(Notice::LaunchDenied(error.clone()))
        }
        Action::Launch(..) | Action::Register(_) if is_final(&error) => {}
        Action::Update(..)
        | Action::Terminate { .. }
        | Action::Deregister(_)
        | Action::Evict { .. }
            if is_refused => {}
        Action::Mark { node, .. } => {
            out.go_on_without(Subject::Node(node.clone()), error.clone())?
        }
        // The whole roll counts on a paused autoscaler.
        Action::Scale(it) if it.for_pod.is_none() => return Err(error),
        Action::Scale(it) | Action::ScaleBack(it) => {
            out.go_on_without(Subject::Workload(it.workload.clone()), error.clone())?
        }
        _ => return Err(error),
    }
    Ok(Effect::Refused(error))
}

fn is_final(error: &Error) -> bool {
    matches!(error, Error::Refused { .. } | Error::Denied { .. })
}

/// A stale reading can hide a setting that we made, but an undone one only shows once more.
fn is_undoing(group: Option<&Group>, change: &GroupChange) -> bool {
    match change {
        GroupChange::MaxSize(max) => group.is_some_and(|it| *max < it.max),
        GroupChange::ProtectNewInstances(on) | GroupChange::Protection { protected: on, .. } => !on,
        GroupChange::Resume(_) | GroupChange::DeleteTags(_) => true,
        GroupChange::Bounds(_)
        | GroupChange::DesiredCapacity(_)
        | GroupChange::Suspend(_)
        | GroupChange::Launches(_) => false,
    }
}

#[cfg(test)]
mod tests;
