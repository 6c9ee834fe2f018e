//! Boots instances while a canary bakes, and keeps pods off them until it has passed.
//!
//! They are launched so as to turn Ready no sooner than the verdict. Should the verdict be late,
//! they are cordoned as they join; should the canary falter, they are given back.

use crate::decide::candidates::start_drain;
use crate::decide::due::look_when;
use crate::decide::policy::Policy;
use crate::decide::prelude::*;
use crate::decide::view::{GroupView, InstanceView, group_views};

/// How much sooner than the canary's node another may register.
const BOOTS_DIFFER: SignedDuration = SignedDuration::from_secs(5);

/// For a canary that is well. `verdict_at` is the soonest that it can pass.
pub fn give_head_start(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
    verdict_at: Timestamp,
) {
    let (now, record) = (input.now(), roll.group(&view.name));
    let Some(boot) = record.boot_seconds.map(|it| SignedDuration::from_secs(it.into())) else {
        return;
    };
    let is_plain = view.role == Role::Rolls && view.limits.surge > 0 && view.extras == 0;
    if !is_plain || view.head_start != HeadStart::None || !view.is_proven() {
        return;
    }
    let launch_at = after(verdict_at, BOOTS_DIFFER - boot);
    if now < launch_at {
        return out.again_at(launch_at, now);
    }
    record.canary.head_start = HeadStart::Given;
    out.again_in(0);
}

/// For a group that waits. `is_next`: only for the first canary. Returns whether it boots its own.
pub fn follow_first_canary(
    roll: &mut Roll,
    input: &Input,
    view: &GroupView,
    is_next: bool,
) -> bool {
    let is_ahead =
        |it: &GroupRecord| it.stage() == Stage::Canary && it.canary.head_start == HeadStart::Given;
    let has_canary = view.role == Role::Rolls && input.request.of(&view.name).canary > 0;
    let may_follow = is_next && has_canary && roll.groups.values().any(is_ahead);
    let canary = &mut roll.group(&view.name).canary;
    canary.head_start = match canary.head_start {
        HeadStart::None if may_follow && canary.phase != CanaryPhase::Passed => HeadStart::Given,
        HeadStart::Given if !may_follow => HeadStart::CalledOff,
        same => same,
    };
    canary.head_start == HeadStart::Given
}

/// Decides which instances are held, and gives them back once the canary has faltered.
pub fn hold_early_instances(roll: &mut Roll, input: &Input, out: &mut Decision) {
    let is_concerned = |it: &GroupRecord| {
        it.canary.head_start != HeadStart::None || it.members.values().any(|it| it.is_early)
    };
    if !roll.groups.values().any(is_concerned) {
        return;
    }
    for view in group_views(roll, input) {
        hold(roll, input, out, &view);
    }
}

fn hold(roll: &mut Roll, input: &Input, out: &mut Decision, view: &GroupView) {
    let (now, is_restoring) = (input.now(), roll.is_restoring());
    let is_frozen = Policy::of(roll, input).is_frozen();
    let boot = roll.groups.values().filter_map(|it| it.boot_seconds).min();
    let record = roll.group(&view.name);
    if view.head_start == HeadStart::Given
        && view.stage == Stage::Canary
        && !record.canary.phase.is_chosen()
    {
        record.canary.head_start = HeadStart::CalledOff;
        out.again_in(0);
    }
    let (head_start, is_called_off) =
        (record.canary.head_start, record.canary.head_start == HeadStart::CalledOff);

    let mut booting: Vec<_> = view.instances.iter().filter(|it| it.is_booting()).collect();
    booting.sort_by_key(|it| (it.is_early, it.is_dead()));
    // The group's own size comes first, whoever has raised it and whatever it has lost.
    let size = view.floor() + view.limits.unavailable;
    let is_own = |it: &InstanceView| it.is_free() || (it.draining && !it.is_early);
    let lacking = match head_start {
        // A canary that starts over needs a node beside the group's own.
        HeadStart::CalledOff if view.stage == Stage::Canary => {
            (view.goal() + view.limits.canary + view.extras)
                .saturating_sub(view.count(|it| !it.is_booting() && (!it.new || is_own(it))))
        }
        _ => 0,
    };
    let lacking = lacking.max(size.saturating_sub(view.count(InstanceView::is_free)));
    for (place, it) in booting.into_iter().enumerate() {
        let is_held = match head_start {
            _ if it.is_early && it.is_to_replace() => true,
            _ if is_restoring => it.is_early && view.stage != Stage::Done,
            HeadStart::None => false,
            _ => place >= lacking as usize && (it.is_early || it.node.is_none()),
        };
        let member = record.member(&it.id);
        if it.is_early && !is_held && it.node.is_some() {
            // The time that it was held is not its own.
            (member.phase, member.asked_at) = (NodePhase::Starting { since: now }, None);
        }
        member.is_early = is_held;
        let registers_at = member.asked_at.zip(boot).map(|(asked_at, boot)| {
            after(asked_at, SignedDuration::from_secs(boot.into()) - 2 * BOOTS_DIFFER)
        });
        if is_held && it.node.is_none() && !has_lasted(registers_at.unwrap_or(now), POD_STARTS, now)
        {
            look_when(out, registers_at.unwrap_or(now), now);
        }
        if is_held && is_called_off && !is_restoring && !is_frozen && !it.kept {
            start_drain(record, &input.request.of(&view.name), it, Purpose::Surplus, now);
        }
    }
}

#[cfg(test)]
mod tests;
