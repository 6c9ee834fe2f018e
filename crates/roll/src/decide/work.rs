//! Whether a step has anything to do, so that an idle one costs no invocation.

use crate::decide::candidates::candidates;
use crate::decide::prelude::*;
use crate::decide::terminate::is_ready_to_terminate;
use crate::decide::view::GroupView;

pub fn has_work(roll: &Roll, input: &Input, step: Step, views: &[GroupView]) -> bool {
    let mut groups = views.iter().map(|view| (view, &roll.groups[&view.name]));
    match step {
        Step::ValidateNodes => {
            !input.request.alarms.is_empty()
                || groups.any(|(view, record)| {
                    let is_busy = record.drains.values().any(|it| it.purpose != Purpose::Canary);
                    let has_unproven = view.count(|it| it.new && it.unproven_since.is_some()) > 0;
                    record.is_active()
                        && (view.stage == Stage::Canary
                            || !is_busy
                            || has_unproven
                            || !view.is_settled())
                })
        }
        Step::CordonAndDrain => {
            !roll.disruptions.is_empty()
                || roll.scaled.iter().any(|it| it.for_pod.is_some())
                || roll.drains().any(|it| !it.is_emptied())
                || groups.any(|(view, record)| {
                    record.held_since.is_some() || candidates(roll, input, view).is_some()
                })
        }
        Step::Terminate => groups.any(|(view, record)| {
            let is_due = |it| is_ready_to_terminate(it, view) || it.is_terminating();
            record.drains.values().any(is_due)
        }),
        Step::Snapshot | Step::ScaleUp | Step::Restore => true,
    }
}

/// Whether ValidateNodes would find nothing to read: no alarm, no node to check, and no verdict.
pub fn only_waits(roll: &Roll, input: &Input, views: &[GroupView]) -> bool {
    let has_check = |view: &GroupView| {
        let is_baking = roll.groups[&view.name].canary.phase.bake_until().is_some();
        is_baking || view.count(|it| it.unusable == Some(Reason::Unchecked) && !it.draining) > 0
    };
    let mut active = views.iter().filter(|view| roll.groups[&view.name].is_active());
    input.request.alarms.is_empty() && roll.phase.ending().is_none() && !active.any(has_check)
}

#[cfg(test)]
mod tests;
