//! Boots instances while a canary bakes, and keeps pods off them until it has passed.
//!
//! They are launched so as to turn Ready no sooner than the verdict. Should the verdict be late,
//! they are cordoned as they join; should the canary falter, they are given back.

use crate::decide::candidates::start_drain;
use crate::decide::due::{boot_time, look_when};
use crate::decide::policy::Policy;
use crate::decide::prelude::*;
use crate::decide::view::{GroupView, InstanceView, group_views};

/// How much sooner than the canary's node another may register.
const BOOTS_DIFFER: SignedDuration = SignedDuration::from_secs(3);

/// The longest wait while an early instance has yet to join, whatever `pollInterval` is.
const JOIN_POLL_SECONDS: u32 = 10;

/// From when an instance that is launched would turn Ready only after the group's verdict.
/// `None` until the canary's last pod has been evicted, and once it has faltered.
fn launch_time(roll: &Roll, input: &Input, name: &GroupName) -> Option<Timestamp> {
    let record = roll.groups.get(name).filter(|it| it.stage() == Stage::Canary)?;
    let canary = &record.canary;
    let is_in_doubt = roll.has_trouble() || record.tracked.differs_since.is_some();
    if canary.head_start == HeadStart::CalledOff || !canary.phase.is_chosen() || is_in_doubt {
        return None;
    }
    let drained_by = || {
        let drains = record.drains.values().filter(|it| it.purpose == Purpose::Canary);
        let ends: Option<Vec<_>> = drains.map(|it| it.phase.emptied_at().or(it.empty_by)).collect();
        // A pod that outstays its grace period may take any time.
        ends?.into_iter().max().filter(|at| !has_lasted(*at, BOOTS_DIFFER, input.now()))
    };
    let baked_by = || Some(after(drained_by()?, input.request.of(name).bake_time));
    let boot = record.boot_time?;
    Some(after(canary.phase.bake_until().or_else(baked_by)?, BOOTS_DIFFER - boot))
}

fn has_come(time: Option<Timestamp>, out: &mut Decision, now: Timestamp) -> bool {
    time.filter(|at| now < *at).into_iter().for_each(|at| out.again_at(at, now));
    time.is_some_and(|at| now >= at)
}

/// Lets the rest of the surge boot. For a canary whose pods are ready.
pub fn give_head_start(roll: &mut Roll, input: &Input, out: &mut Decision, view: &GroupView) {
    let is_plain = view.role == Role::Rolls && view.limits.surge > 0 && view.extras == 0;
    if is_plain
        && view.head_start == HeadStart::None
        && view.is_proven()
        && has_come(launch_time(roll, input, &view.name), out, input.now())
    {
        roll.group(&view.name).canary.head_start = HeadStart::Given;
        out.again_in(0);
    }
}

/// Lets a waiting group boot its canary, and returns whether it does. `is_next`: it waits for
/// nothing but the roll's first canary.
pub fn follow_first_canary(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
    is_next: bool,
) -> bool {
    let has_canary = view.role == Role::Rolls && input.request.of(&view.name).canary > 0;
    let leaders = || roll.groups.iter().filter(|(_, it)| it.stage() == Stage::Canary);
    let time = leaders().filter_map(|(name, _)| launch_time(roll, input, name)).min();
    let has_faltered = roll.has_trouble()
        || leaders().any(|(_, it)| it.canary.relapses > 0 || !it.canary.phase.is_chosen());
    let is_due = is_next && has_canary && !has_faltered && has_come(time, out, input.now());
    let canary = &mut roll.group(&view.name).canary;
    canary.head_start = match canary.head_start {
        HeadStart::None if is_due && canary.phase != CanaryPhase::Passed => HeadStart::Given,
        HeadStart::Given if has_faltered || !is_next => HeadStart::CalledOff,
        same => same,
    };
    canary.head_start == HeadStart::Given
}

/// Decides which instances are held, and gives them back once the canary has faltered. Returns
/// whether any is held.
pub fn hold_early_instances(roll: &mut Roll, input: &Input, out: &mut Decision) -> bool {
    let is_concerned = |it: &GroupRecord| {
        it.canary.head_start != HeadStart::None || it.members.values().any(|it| it.is_early)
    };
    if !roll.groups.values().any(is_concerned) {
        return false;
    }
    for view in group_views(roll, input) {
        hold(roll, input, out, &view);
    }
    roll.groups.values().flat_map(|it| it.members.values()).any(|it| it.is_early && !it.is_gone())
}

fn hold(roll: &mut Roll, input: &Input, out: &mut Decision, view: &GroupView) {
    let (now, is_restoring) = (input.now(), roll.is_restoring());
    let is_frozen = Policy::of(roll, input).is_frozen();
    let boot = boot_time(roll, &view.name);
    let record = roll.group(&view.name);
    if view.head_start == HeadStart::Given
        && view.stage == Stage::Canary
        && !record.canary.phase.is_chosen()
    {
        record.canary.head_start = HeadStart::CalledOff;
        out.again_in(0);
    }
    let head_start = record.canary.head_start;
    // While its size is in doubt, an instance may be someone else's.
    let gives_back =
        head_start == HeadStart::CalledOff && view.doubt.is_none() && !is_restoring && !is_frozen;
    if head_start == HeadStart::Given && !is_frozen {
        out.again_in(JOIN_POLL_SECONDS);
    }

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
            member.phase = NodePhase::Starting { since: now };
        }
        member.is_early = is_held;
        if is_held && it.node.is_none() {
            watch_for_node(out, member.asked_at.zip(boot).map(|(at, boot)| after(at, boot)), now);
        }
        if is_held && gives_back && !it.kept {
            start_drain(record, &input.request.of(&view.name), it, Purpose::Surplus, now);
        }
    }
}

/// A node has to be cordoned between its registering and its turning Ready.
fn watch_for_node(out: &mut Decision, ready_at: Option<Timestamp>, now: Timestamp) {
    out.again_in(JOIN_POLL_SECONDS);
    let registers_at = ready_at.map(|at| after(at, -2 * BOOTS_DIFFER));
    if let Some(at) = registers_at.filter(|at| !has_lasted(*at, POD_STARTS, now)) {
        look_when(out, at, now);
    }
}

#[cfg(test)]
mod tests;
