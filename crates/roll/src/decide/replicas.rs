//! Replica counts that we change: one-replica workloads' extra pod, and the paused autoscaler.

use crate::decide::action::Action;
use crate::decide::prelude::*;
use crate::decide::workloads::owners::OwnerChain;

/// Whether a second replica can run beside the only one. `autoscaled` is asked last: it costs a read.
pub fn can_add_replica<'a>(
    roll: &Roll,
    pod: &Pod,
    chain: &OwnerChain,
    autoscaled: impl FnOnce() -> Asked<&'a Vec<WorkloadId>>,
) -> Asked<bool> {
    // An operator or an autoscaler would take the second replica away.
    Ok(chain.owner.is_none()
        && matches!(chain.id.kind.as_str(), "Deployment" | "Rollout")
        && pod.has_successor()
        && pod.claims.is_empty()
        && chain.workload.as_ref().is_some_and(|it| it.replicas == Some(1) && !it.recreates)
        // It had no room for one replica.
        && !roll.shortfalls.iter().any(|it| it.workload == chain.id && it.placed == 0)
        && !autoscaled()?.iter().any(|it| it.is_same(&chain.id)))
}

pub fn intend_scaling(roll: &mut Roll, input: &Input, out: &mut Decision) {
    for planned in roll.scaled.iter_mut().filter(|it| it.state == Scaling::Planned) {
        (planned.sent_at, out.has_intent) = (input.now(), true);
    }
}

pub fn next_scaling(roll: &mut Roll, input: &Input, _: &mut Decision) -> Asked<Option<Action>> {
    let is_due = |it: &Scaled| {
        it.state == Scaling::Planned
            && !input.refusals.contains_key(&Subject::Workload(it.workload.clone()))
    };
    while let Some(index) = roll.scaled.iter().position(is_due) {
        let scaled = &mut roll.scaled[index];
        match *input.replicas(scaled.workload.clone())? {
            Some(found) if found == scaled.original => {
                return Ok(Some(Action::Scale(scaled.clone())));
            }
            Some(found) if found == scaled.ours => scaled.state = Scaling::Applied,
            // Its owner got there first.
            _ => drop(roll.scaled.remove(index)),
        }
    }
    Ok(None)
}

/// `is_needed` takes the pod that a count is for, or `None` for the autoscaler's.
pub fn no_longer_needed(roll: &Roll, is_needed: impl Fn(Option<&Uid>) -> bool) -> Vec<Scaled> {
    // While an eviction may yet arrive, the extra replica is all that stands in the gap.
    let is_evicting = |pod: &Uid| roll.disruptions.iter().any(|it| it.evicting.contains_key(pod));
    let is_needed = |pod: Option<&Uid>| is_needed(pod) || pod.is_some_and(is_evicting);
    let is_spent = |it: &&Scaled| it.state == Scaling::TakenBack || !is_needed(it.for_pod.as_ref());
    roll.scaled.iter().filter(is_spent).cloned().collect()
}

/// Only a count that is still ours goes back (promise 5).
pub fn scale_back(input: &Input, scaled: &Scaled) -> Asked<Option<Action>> {
    let is_ours = *input.replicas(scaled.workload.clone())? == Some(scaled.ours);
    Ok(is_ours.then(|| Action::ScaleBack(scaled.clone())))
}

pub fn forget_scaling(roll: &mut Roll, input: &Input, out: &mut Decision, scaled: &Scaled) {
    // A late patch from a superseded invocation could still arrive.
    let settles_at = roll.calls_settle_at.min(after(scaled.sent_at, UNCLEAR_CALL));
    if input.now() >= settles_at {
        roll.scaled.retain(|it| it != scaled);
    } else if let Some(it) = roll.scaled.iter_mut().find(|it| *it == scaled) {
        it.state = Scaling::TakenBack;
        out.again_at(settles_at, input.now());
    }
}

#[cfg(test)]
mod tests;
