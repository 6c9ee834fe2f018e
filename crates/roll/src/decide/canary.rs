//! The canary and the alarms: what has to stay healthy for the roll to go on.

use crate::decide::back::blame_all_new_nodes;
use crate::decide::head_start::give_head_start;
use crate::decide::policy::Policy;
use crate::decide::prelude::*;
use crate::decide::usable::shortcomings;
use crate::decide::vetting::revisit_all;
use crate::decide::view::{GroupView, InstanceView};

/// A bake starts over when its nodes or pods fail and recover, but only so often.
const MOST_RELAPSES: u32 = 3;

fn is_on_trial(policy: Policy<'_>, view: &GroupView) -> bool {
    view.stage == Stage::Canary && !policy.is_frozen()
}

pub fn is_verdict_due(roll: &Roll, input: &Input, view: &GroupView) -> bool {
    let until = roll.groups.get(&view.name).and_then(|it| it.canary.phase.bake_until());
    is_on_trial(Policy::of(roll, input), view) && until.is_some_and(|until| input.now() >= until)
}

/// Pods that have failed on the canary's new nodes count against it, whoever put them there.
pub fn revisit_canary(
    roll: &mut Roll,
    input: &Input,
    _: &mut Decision,
    view: &GroupView,
) -> Asked<()> {
    revisit_all(roll, input, std::slice::from_ref(view.supplier()))?;
    let is_new = |it: &Origin| view.supplier().instance(&it.instance).is_some_and(|it| it.new);
    let awaited = roll.disruptions.iter_mut().filter(|it| it.is_awaited());
    for it in awaited.filter(|it| it.origins.iter().any(is_new)) {
        it.watched_by.insert(view.name.clone());
    }
    Ok(())
}

/// What shows that the group's new nodes do not work.
fn canary_fault(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
    is_baking: bool,
) -> Asked<Option<(Subject, Option<Reason>)>> {
    let troubled =
        roll.disruptions.iter().find(|it| it.troubled && it.watched_by.contains(&view.name));
    let supplier = view.supplier();
    let new = || {
        supplier.instances.iter().filter(|it| {
            it.new && it.outdated.is_none() && it.unproven_since.is_none() && !it.draining
        })
    };
    // Someone's cordon is no fault of a node's, as long as another takes the pods.
    let is_broken = |it: &&InstanceView| {
        it.is_dead() || (is_baking && !it.is_free() && !new().any(InstanceView::is_free))
    };
    let broken = new().find(is_broken).map(|it| Subject::Node(it.label()));
    let fault = troubled.map(|it| Subject::Workload(it.workload.clone())).or(broken);
    if fault.is_some() || !is_baking {
        return Ok(fault.map(|it| (it, None)));
    }
    let (instances, nodes): (Vec<_>, Vec<_>) =
        new().filter_map(|it| Some((it, it.node.as_deref()?))).unzip();
    let shortcomings = shortcomings(roll, input, &supplier.name, &nodes)?;
    let first = instances.into_iter().zip(shortcomings).find_map(|(it, why)| Some((it, why?)));
    let Some((instance, why)) = first else { return Ok(None) };
    roll.group(&supplier.name).member(&instance.id).phase =
        NodePhase::Starting { since: input.now() };
    out.again_in(0);
    Ok(Some((Subject::Node(instance.label()), Some(why))))
}

/// It passes if its nodes and the workloads that moved have been well for the whole bake.
/// `now` is from before the count that a verdict takes.
pub fn bake(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
    now: Timestamp,
) -> Asked<()> {
    if !is_on_trial(Policy::of(roll, input).at(now), view) {
        return Ok(());
    }
    let (name, bake_time) = (&view.name, input.request.of(&view.name).bake_time);
    let bake_until = roll.group(name).canary.phase.bake_until();
    let failing = canary_fault(roll, input, out, view, bake_until.is_some())?;
    let is_short = roll.awaited().any(|it| it.watched_by.contains(name));
    // One that may never come back has no deadline, so the bake must not wait for it.
    let mut expected = roll.disruptions.iter().filter(|it| it.returns != Returns::Perhaps);
    let pods_moving = expected.any(|it| it.awaited_by.contains(name));
    let record = roll.group(name);

    if let Some((culprit, why)) = failing {
        record.canary.relapses += u32::from(bake_until.is_some());
        record.canary.phase.stop_baking();
        if record.canary.head_start == HeadStart::Given {
            record.canary.head_start = HeadStart::CalledOff;
            out.again_in(0);
        }
        if record.canary.relapses >= MOST_RELAPSES {
            record.blame_new_nodes();
            let (group, relapses) = (name.clone(), MOST_RELAPSES);
            out.end(Cause::UnstableCanary { group, culprit, why, relapses });
        }
        return Ok(());
    }
    if bake_until.is_none() {
        let has_subject = view.count(|it| it.new && it.outdated.is_none()) > 0;
        if !has_subject && record.drains.is_empty() && view.is_settled() {
            // The group has shrunk, so the first canary brought no new node.
            record.canary.phase.set_chosen(false);
        }
        let mut canaries = record.drains.values().filter(|it| it.purpose == Purpose::Canary);
        let is_drained = canaries.all(|it| it.is_drained() && view.limits.surge > 0);
        // Instances that have a head start are no part of the canary.
        let is_proven = view.head_start == HeadStart::Given || view.is_proven();
        if !(record.canary.phase.is_chosen() && !pods_moving && is_proven) {
            return Ok(());
        }
        if !is_drained {
            if !is_short {
                give_head_start(roll, input, out, view);
            }
            return Ok(());
        }
    }
    let (until, is_chosen) =
        (bake_until.unwrap_or(after(now, bake_time)), record.canary.phase.is_chosen());
    record.canary.phase = CanaryPhase::Baking { until, is_chosen };
    if now < until {
        out.wait(view.subject(), Reason::Baking, until);
        let kept = record.drains.values().filter(|it| it.purpose == Purpose::Canary);
        for node in kept.filter_map(|it| it.node.clone()) {
            out.wait(Subject::Node(node), Reason::KeptForBake, until);
        }
        out.again_at(until, input.now());
        if !is_short {
            give_head_start(roll, input, out, view);
        }
        return Ok(());
    }
    // The workload has the deadline.
    if is_short {
        return Ok(());
    }
    record.canary.phase = CanaryPhase::Passed;
    record.enter(GroupPhase::Rolling, now);
    roll.group(&view.supplier().name).canary.phase = CanaryPhase::Passed;
    roll.canary_passed = true;
    out.again_in(0);
    Ok(())
}

pub fn watch_alarms(roll: &mut Roll, input: &Input, out: &mut Decision) -> Asked<()> {
    if input.request.alarms.is_empty() || roll.goes_back {
        return Ok(());
    }
    let alarms = input.alarms(input.request.alarms.clone())?;
    if let Some(alarm) = alarms.iter().find(|alarm| alarm.firing) {
        blame_all_new_nodes(roll, input);
        out.end(Cause::Alarm(alarm.clone()));
    }
    Ok(())
}

#[cfg(test)]
mod tests;
