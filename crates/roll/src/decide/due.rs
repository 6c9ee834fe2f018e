//! When a boot, a pod's start or its shutdown is due, so that the roll looks then and not all along.
//!
//! Each goes by the quickest that has been seen. A wrong guess costs at most one `pollInterval`,
//! and nothing is decided by it.

use crate::decide::draining::DrainingNode;
use crate::decide::prelude::*;
use crate::decide::view::GroupView;

/// Kubernetes cuts its times to whole seconds, so a guess may be early by this much.
const NEAR_MISS: SignedDuration = SignedDuration::from_secs(2);
/// The state machine waits whole seconds, and rounds this up.
const SOON: SignedDuration = SignedDuration::from_millis(250);

/// Looks when it is due, and often from then on.
pub fn look_when(out: &mut Decision, due: Timestamp, now: Timestamp) {
    if has_lasted(due, NEAR_MISS, now) {
        out.again_in(FAST_POLL_SECONDS);
    } else {
        out.again_at(due.max(after(now, SOON)), now);
    }
}

/// Clocks that disagree can make a time negative.
fn note_quickest(quickest: &mut Option<SignedDuration>, from: Timestamp, until: Timestamp) {
    let taken = Some(until.duration_since(from)).filter(|it| !it.is_negative());
    *quickest = quickest.iter().copied().chain(taken).min();
}

/// For a new node that has been found usable.
pub fn note_boot(record: &mut GroupRecord, instance: &InstanceId, node: &Node) {
    if let Some((asked, ready)) = record.member(instance).asked_at.take().zip(node.readiness_since)
    {
        note_quickest(&mut record.boot_time, asked, ready);
    }
}

/// The group's own, or else the quickest of the other groups'.
pub fn boot_time(roll: &Roll, group: &GroupName) -> Option<SignedDuration> {
    let others = || roll.groups.values().filter_map(|it| it.boot_time).min();
    roll.groups.get(group)?.boot_time.or_else(others)
}

/// Boots differ by minutes, so one that is overdue is looked at ever less often.
pub fn await_boots(roll: &Roll, out: &mut Decision, view: &GroupView, now: Timestamp) {
    let boot = boot_time(roll, &view.name);
    for instance in view.instances.iter().filter(|it| it.is_booting() && it.is_dead()) {
        let member = roll.groups.get(&view.name).and_then(|it| it.members.get(&instance.id));
        let expected = member.and_then(|it| Some(after(it.asked_at?, boot?)));
        let registered_at = instance.node.as_ref().and_then(|it| it.readiness_since);
        let Some(due) = expected.or(registered_at) else { continue };
        match u32::try_from(now.duration_since(due).as_secs() / 2) {
            Ok(seconds) if seconds > FAST_POLL_SECONDS => out.again_in(seconds),
            _ => look_when(out, due, now),
        }
    }
}

/// When the first of the workload's missing pods can be ready, by how long its fellows took.
/// `unmade`: when a replacement that is not among `pods` is made, if one is expected.
pub fn expect_back(it: &mut Disruption, pods: &[Pod], unmade: Option<Timestamp>) {
    let mut quickest = None;
    for (pod, at) in pods.iter().filter_map(|pod| Some((pod, pod.readiness_since?))) {
        if pod.ready {
            note_quickest(&mut quickest, pod.created_at, at);
        }
    }
    let made_at = it.replacements(pods).map(|pod| pod.created_at).chain(unmade).min();
    it.back_at = made_at.zip(quickest).map(|(at, start)| after(at, start)).unwrap_or_default();
}

/// A bake, and the end of a roll, wait for the last workload. A drain has its own look.
pub fn await_recovery(roll: &Roll, out: &mut Decision, now: Timestamp) {
    let is_lively =
        |it: &&Disruption| it.is_hopeful() && !has_lasted(it.progress_at, POD_STARTS, now);
    let coming = || roll.awaited().filter(is_lively);
    let of_canaries = coming().filter(|it| !it.awaited_by.is_empty()).map(|it| it.back_at).max();
    for due in coming().map(|it| it.back_at).max().into_iter().chain(of_canaries) {
        look_when(out, due, now);
    }
}

/// For a node that has been found empty.
pub fn note_stop(roll: &mut Roll, evicted_at: Option<Timestamp>, now: Timestamp) {
    evicted_at.into_iter().for_each(|at| note_quickest(&mut roll.stop_time, at, now));
}

/// Looks again when the node's next pod can go, or its last will be gone.
pub fn await_drain(roll: &Roll, out: &mut Decision, host: &DrainingNode, now: Timestamp) {
    let staying = host.pods.iter().map(|it| &it.pod).filter(|pod| !host.is_leaving(pod));
    let back_at = |pod| roll.disruption(pod).filter(|it| it.is_awaited()).map(|it| it.back_at);
    let turn = staying.map(|pod| back_at(pod).unwrap_or(roll.recovered_at)).min();
    let emptied = || {
        let drain = roll.groups.get(&host.group)?.drains.get(&host.instance)?;
        Some(after(drain.evicted_at?, roll.stop_time?).min(drain.empty_by?))
    };
    let due = turn.or_else(emptied).filter(|_| host.wait_reason.is_none());
    look_when(out, due.unwrap_or_default(), now);
}

#[cfg(test)]
mod tests;
