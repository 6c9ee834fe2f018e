//! Moves groups from stage to stage, and sees when the roll is over.

use crate::decide::candidates::candidates;
use crate::decide::capacity::surge_wanted;
use crate::decide::policy::Policy;
use crate::decide::prelude::*;
use crate::decide::vetting::revisit_all;
use crate::decide::view::{GroupView, InstanceView, group_views};

pub fn advance_stages(roll: &mut Roll, input: &Input, out: &mut Decision) {
    let views = group_views(roll, input);
    for view in &views {
        advance(roll, input, out, view);
    }
    if !roll.is_restoring() {
        admit(roll, input, out, &views);
    }
    note_doubts(roll, input, out);
}

fn advance(roll: &mut Roll, input: &Input, out: &mut Decision, view: &GroupView) {
    let (now, restoring, has_canary) = (input.now(), roll.is_restoring(), input.request.canary > 0);
    let most_extras = input.request.max_total_surge;
    let is_stuck = view.stage == Stage::Returning
        && view.expected == view.live()
        && view.is_settled()
        && !Policy::of(roll, input).is_frozen()
        && candidates(roll, input, view).is_none();
    let record = roll.group(&view.name);
    record.remaining = view.count(|it| it.outdated.is_some());
    record.booting = view.count(InstanceView::is_booting);
    let has_work = view.to_replace() > 0 && !restoring;
    let is_idle = record.drains.is_empty() && view.doubt.is_none();
    let is_at_goal = is_idle && view.expected.max(view.live()) <= view.goal();
    // Without a surge, the last replacement is still to come after the last termination.
    let has_replacements =
        view.is_settled() && view.live() >= view.goal() + surge_wanted(view, 0, 0).min(most_extras);
    let next = match view.stage {
        Stage::Queued if !has_work => GroupPhase::Shrinking,
        Stage::Canary if !has_canary || (!has_work && !record.canary.phase.is_chosen()) => {
            GroupPhase::Rolling
        }
        Stage::Rolling if !has_work && is_idle && has_replacements => GroupPhase::Shrinking,
        Stage::Returning | Stage::Done if has_work => GroupPhase::Queued,
        Stage::Returning if is_at_goal || (is_idle && is_stuck) => GroupPhase::Done,
        _ => return,
    };
    let is_done = next == GroupPhase::Shrinking && is_at_goal;
    record.enter(if is_done { GroupPhase::Done } else { next }, now);
    out.again_in(0);
}

/// One group's canary passes before the others start.
fn admit(roll: &mut Roll, input: &Input, out: &mut Decision, views: &[GroupView]) {
    for view in views {
        if roll.group(&view.name).stage() != Stage::Queued || Policy::of(roll, input).is_frozen() {
            continue;
        }
        let records = || roll.groups.values();
        let active = records().filter(|it| it.is_active()).count() as u32;
        let held_by = if input.request.max_parallel_groups.is_some_and(|most| active >= most) {
            Some(Reason::Turn)
        } else {
            let has_leader = records().any(|it| it.stage() == Stage::Canary);
            (has_leader && !roll.canary_passed).then_some(Reason::FirstCanary)
        };
        if let Some(reason) = held_by {
            // It lasts as long as the active groups make progress.
            let latest = records().map(|it| it.progress_at).max().unwrap_or(input.now());
            let until = after(latest, input.request.node_ready_timeout);
            out.wait(view.subject(), reason, until);
            continue;
        }
        let record = roll.group(&view.name);
        let is_due = input.request.canary > 0 && record.canary.phase != CanaryPhase::Passed;
        record.enter(if is_due { GroupPhase::Canary } else { GroupPhase::Rolling }, input.now());
    }
}

pub fn see_if_over(roll: &mut Roll, input: &Input, out: &mut Decision) -> Asked<()> {
    let is_done =
        |it: &GroupRecord| it.stage() == Stage::Done && it.tracked.differs_since.is_none();
    if roll.groups.values().all(is_done) && roll.awaited().next().is_none() {
        revisit_all(roll, input, &group_views(roll, input))?;
    }
    let pods_moving = roll.awaited().next().is_some();
    if let Some(since) = roll.phase.paused_since() {
        if has_lasted(since, LONGEST_PAUSE, input.now()) {
            out.end(Cause::PausedTooLong);
        }
        out.wait(Subject::Roll, Reason::Paused, after(since, LONGEST_PAUSE));
    } else if !pods_moving && roll.groups.values().all(is_done) {
        out.end(Cause::Rolled);
    } else if !pods_moving
        && Policy::of(roll, input).is_outside_window()
        && roll.drains().all(|it| it.purpose == Purpose::Canary && it.is_drained())
    {
        out.end(Cause::WindowClosed);
    }
    Ok(())
}

fn note_doubts(roll: &Roll, input: &Input, out: &mut Decision) {
    for (name, record) in &roll.groups {
        let missing = record.missing_since.map(|since| (Reason::GroupMissing, since));
        let differs = record.tracked.differs_since.map(|since| (Reason::TargetDiffers, since));
        let Some((reason, since)) = missing.or(differs) else { continue };
        let until = after(since, CONFIRM_CHANGE_AFTER);
        out.wait(Subject::Group(name.clone()), reason, until);
        out.again_at(until, input.now());
    }
}

#[cfg(test)]
mod tests;
