//! Moves groups from stage to stage, and sees when the roll is over.

use crate::decide::candidates::{candidates, is_held_for_now};
use crate::decide::capacity::surge_wanted;
use crate::decide::cooldown::note_cooldown;
use crate::decide::head_start::follow_first_canary;
use crate::decide::policy::Policy;
use crate::decide::prelude::*;
use crate::decide::retire;
use crate::decide::vetting::revisit_all;
use crate::decide::view::{GroupView, InstanceView, group_views};

pub fn advance_stages(roll: &mut Roll, input: &Input, out: &mut Decision) {
    let views = group_views(roll, input);
    for view in &views {
        note_cooldown(roll, input, out, view);
        advance(roll, input, out, view);
    }
    if !roll.is_restoring() {
        admit(roll, input, out, &views);
    }
    note_doubts(roll, input, out);
}

fn advance(roll: &mut Roll, input: &Input, out: &mut Decision, view: &GroupView) {
    let (now, restoring) = (input.now(), roll.is_restoring());
    let has_canary = input.request.of(&view.name).canary > 0;
    let most_extras = input.request.max_total_surge;
    let is_stuck = view.stage == Stage::Returning
        && view.expected == view.live()
        && view.is_settled()
        && !Policy::of(roll, input).is_frozen()
        && !is_held_for_now(roll, input, view)
        && candidates(roll, input, view).is_none();
    let has_work = (view.to_replace() > 0 || retire::has_work(roll, view)) && !restoring;
    let record = roll.group(&view.name);
    record.remaining = view.count(|it| it.outdated.is_some());
    record.booting = view.count(InstanceView::is_booting);

    let is_idle = record.drains.is_empty() && view.doubt.is_none();
    // All that a retiring group has is its goal, so it has only to cover its instances.
    let is_exposed = view.is_retiring() && view.expected < view.live();
    let is_at_goal = is_idle && !is_exposed && view.expected.max(view.live()) <= view.goal();
    // Without a surge, the last replacement is still to come after the last termination.
    let has_replacements =
        view.is_settled() && view.live() >= view.goal() + surge_wanted(view, 0, 0).min(most_extras);
    let has_replacements = has_replacements || view.role != Role::Rolls;
    let next = match view.stage {
        Stage::Queued | Stage::Canary if has_work && view.role.receives() => GroupPhase::Rolling,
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

/// Lower orders go first, and one group's canary passes before the others start.
fn admit(roll: &mut Roll, input: &Input, out: &mut Decision, views: &[GroupView]) {
    let mut queued: Vec<_> = views
        .iter()
        .filter(|it| roll.groups[&it.name].stage() == Stage::Queued && !it.role.receives())
        .collect();
    if queued.is_empty() || Policy::of(roll, input).is_frozen() {
        return;
    }
    let settings: BTreeMap<_, _> =
        roll.groups.keys().map(|name| (name.clone(), input.request.of(name))).collect();
    queued.sort_by_key(|it| (settings[&it.name].order, settings[&it.name].canary == 0));
    let mut following = 0;
    for view in queued {
        // A group that takes pods only follows those that give them.
        let (own, records) =
            (&settings[&view.name], || roll.groups.values().filter(|it| !it.role.receives()));
        let is_ahead = |(name, it): &(&GroupName, &GroupRecord)| {
            settings[*name].order < own.order
                && !it.role.receives()
                && (it.stage() != Stage::Done || roll.awaits_pods_of(name))
        };
        let ahead =
            roll.groups.iter().filter(is_ahead).min_by_key(|(name, _)| settings[*name].order);
        let active = records().filter(|it| it.is_active()).count() as u32;
        let held_by = if let Some((name, _)) = ahead {
            Some(Reason::EarlierGroup(name.clone()))
        } else if input.request.max_parallel_groups.is_some_and(|most| active >= most) {
            Some(Reason::Turn)
        } else {
            let has_leader = records().any(|it| it.stage() == Stage::Canary);
            (has_leader && !roll.canary_passed).then_some(Reason::FirstCanary)
        };
        if let Some(reason) = held_by {
            let has_turn =
                input.request.max_parallel_groups.is_none_or(|it| active + following < it);
            let is_next = reason == Reason::FirstCanary && has_turn;
            following += u32::from(follow_first_canary(roll, input, out, view, is_next));
            // It lasts as long as the other groups make progress, or wait within their deadlines.
            let progress = roll
                .groups
                .iter()
                .map(|(name, it)| after(it.progress_at, settings[name].node_ready_timeout));
            let waits = roll.waits.values().flatten().map(|it| it.until);
            out.wait(view.subject(), reason, progress.chain(waits).max().unwrap_or(input.now()));
            continue;
        }
        let record = roll.group(&view.name);
        let is_due = own.canary > 0 && record.canary.phase != CanaryPhase::Passed;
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
