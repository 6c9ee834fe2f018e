//! Waits for new nodes until `nodeReadyTimeout`, then replaces those that failed or ends the roll.

use crate::decide::candidates::{candidates, has_too_many_away, is_held_for_now, start_drain};
use crate::decide::capacity::bounds::eks_wait;
use crate::decide::due::await_boots;
use crate::decide::policy::{Policy, is_kept};
use crate::decide::prelude::*;
use crate::decide::retire;
use crate::decide::view::{GroupView, InstanceView};

/// Per group, unless a tenth of it is more.
const MOST_FAILED_NODES: u32 = 3;

/// Says what the group's new capacity waits for, and acts when `nodeReadyTimeout` has passed.
pub fn await_nodes(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
    mut waiting: Vec<(Subject, Reason)>,
) -> Asked<()> {
    let (now, timeout) = (input.now(), input.request.of(&view.name).node_ready_timeout);
    let missing = view.expected.saturating_sub(view.live());
    if missing > 0 && view.doubt.is_none() {
        let mut reason = Reason::NotLaunched { missing };
        if has_lasted(roll.group(&view.name).capacity.changed_at, READ_LAG, now)
            && let Some(message) = input.launch_failure(view.name.clone(), roll.started_at)?
        {
            reason = Reason::LaunchFails { missing, message: message.clone() };
        }
        waiting.push((view.subject(), reason));
    }
    let managed = roll.groups[&view.name].managed.as_ref().filter(|it| it.is_awaited);
    let follows_others = view.role.receives() && view.stage == Stage::Rolling && view.is_settled();
    let has_own_deadline =
        has_other_deadline(roll, input, view) || (follows_others && managed.is_none());
    if !has_own_deadline {
        waiting.extend(
            managed.map(eks_wait).or(retire::hold(roll, view)).map(|it| (view.subject(), it)),
        );
    }
    let record = roll.group(&view.name);
    if has_own_deadline {
        record.progress_at = now;
    }
    let deadline = after(record.progress_at, timeout);
    await_boots(roll, out, view, now);
    if waiting.is_empty() && !has_own_deadline && candidates(roll, input, view).is_none() {
        let reason =
            Reason::NoRoom { usable: view.count(InstanceView::is_free), floor: view.floor() };
        waiting.push((view.subject(), reason));
    }
    for (subject, reason) in &waiting {
        out.wait(subject.clone(), reason.clone(), deadline);
    }

    let overdue = now >= deadline;
    let is_frozen = Policy::of(roll, input).is_frozen();
    if is_frozen || replace_failed(roll, input, out, view, overdue) || !overdue {
        return Ok(());
    }
    let has_capacity = view.count(InstanceView::is_free) >= view.floor() + view.limits.unavailable;
    if view.stage == Stage::Returning {
        roll.group(&view.name).enter(GroupPhase::Done, now);
    } else if view.to_replace() == 0 && has_capacity && view.role == Role::Rolls {
        // Only an extra for the zones is missing.
        roll.group(&view.name).enter(GroupPhase::Shrinking, now);
    } else {
        if view.count(InstanceView::is_booting) > 0 {
            roll.group(&view.name).blame_new_nodes();
        }
        let (subject, why) =
            waiting.into_iter().next().unwrap_or((view.subject(), Reason::TotalSurge));
        out.end(Cause::NoUsableNode { group: view.name.clone(), timeout, subject, why });
    }
    out.again_in(0);
    Ok(())
}

/// Whether the group waits for something other than new nodes.
fn has_other_deadline(roll: &Roll, input: &Input, view: &GroupView) -> bool {
    let Some(record) = roll.groups.get(&view.name) else { return false };
    let is_resting = |it: &Drain| is_kept(it, view.stage, view.limits) && it.is_drained();
    // One that may never come back has no deadline.
    let is_expected = |it: &Disruption| {
        it.awaited_by.contains(&view.name) && !it.stranded && it.returns != Returns::Perhaps
    };
    Policy::of(roll, input).is_frozen()
        || !record.drains.values().all(is_resting)
        || record.held_since.is_some()
        || view.count(|it| awaits_hook(record, it)) > 0
        || is_held_for_now(roll, input, view)
        || record.canary.phase.bake_until().is_some()
        || roll.disruptions.iter().any(|it| it.troubled || is_expected(it))
        || has_too_many_away(roll, view)
}

/// It would be usable but for a hook, which has the deadline.
fn awaits_hook(record: &GroupRecord, instance: &InstanceView) -> bool {
    let is_waiting = record.members.get(&instance.id).is_some_and(|it| it.hooks.is_waiting());
    is_waiting && instance.unusable == Some(Reason::Unchecked)
}

/// One failure among good new instances is bad luck, and gets replaced.
fn replace_failed(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
    overdue: bool,
) -> bool {
    let (now, timeout) = (input.now(), input.request.of(&view.name).node_ready_timeout);
    let has_good =
        view.count(|it| it.new && it.outdated.is_none() && it.unproven_since.is_none()) > 0;
    if view.stage == Stage::Returning {
        return false;
    }
    let record = roll.group(&view.name);
    let is_failed = |instance: &&InstanceView| {
        let too_slow = instance.unproven_since.is_some_and(|since| has_lasted(since, timeout, now));
        let is_broken =
            !matches!(instance.unusable, None | Some(Reason::Cordoned | Reason::HeldForCanary));
        let has_failed = if instance.new {
            // A group that takes pods has no deadline of its own once its nodes have come.
            let is_lost = view.role.receives()
                && instance.unproven_since.is_none()
                && instance.has_been_dead(timeout, now);
            has_good && is_broken && (too_slow || overdue || is_lost)
        } else {
            // Up to date but long dead, it takes the place of a node that the roll needs.
            overdue
                && view.count(InstanceView::is_booting) == 0
                && instance.has_been_dead(timeout, now)
        };
        has_failed && !instance.kept && !instance.draining && !awaits_hook(record, instance)
    };
    let allowed =
        MOST_FAILED_NODES.max(view.baseline / 10).saturating_sub(record.failed_nodes_replaced);
    let failed_nodes: Vec<_> =
        view.instances.iter().filter(is_failed).take(allowed as usize).collect();
    for it in &failed_nodes {
        out.note(Notice::NodeFailed(it.id.clone()));
        record.failed_nodes_replaced += 1;
        start_drain(record, &input.request.of(&view.name), it, Purpose::Replace, now);
    }
    !failed_nodes.is_empty()
}
