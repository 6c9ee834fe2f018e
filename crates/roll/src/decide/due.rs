//! When a boot, a pod's start or its shutdown is due, so that the roll looks then and not all along.
//!
//! Each goes by the quickest that has been seen. A wrong guess costs at most one `pollInterval`,
//! and nothing is decided by it.

use crate::decide::draining::DrainingNode;
use crate::decide::prelude::*;
use crate::decide::view::{GroupView, InstanceView};

/// Looks when it is due, and often from then on.
pub fn look_when(out: &mut Decision, due: Timestamp, now: Timestamp) {
    if now < due { out.again_at(due, now) } else { out.again_in(FAST_POLL_SECONDS) }
}

/// Keeps the quickest, in whole seconds. Clocks that disagree can make it negative.
fn note_quickest(quickest: &mut Option<u32>, from: Timestamp, until: Timestamp) {
    let seconds = u32::try_from(until.duration_since(from).as_secs()).ok();
    *quickest = quickest.iter().copied().chain(seconds).min();
}

fn seconds_after(start: Timestamp, seconds: u32) -> Timestamp {
    after(start, SignedDuration::from_secs(seconds.into()))
}

/// For a new node that has been found usable.
pub fn note_boot(record: &mut GroupRecord, instance: &InstanceId, node: &Node) {
    if let Some((asked, ready)) = record.member(instance).asked_at.take().zip(node.readiness_since)
    {
        note_quickest(&mut record.boot_seconds, asked, ready);
    }
}

/// When the instance will be a Ready node.
pub fn boot_due(record: &GroupRecord, instance: &InstanceView) -> Option<Timestamp> {
    let asked_at = record.members.get(&instance.id)?.asked_at?;
    Some(seconds_after(asked_at, record.boot_seconds? + 1))
}

/// Boots differ by minutes, so one that is overdue is looked at ever less often.
pub fn await_boots(record: &GroupRecord, out: &mut Decision, view: &GroupView, now: Timestamp) {
    let booting = view.instances.iter().filter(|it| it.is_booting() && it.is_dead());
    for instance in booting {
        let registered_at = instance.node.as_ref().and_then(|it| it.readiness_since);
        let Some(due) = boot_due(record, instance).or(registered_at) else { continue };
        let overdue = u32::try_from(now.duration_since(due).as_secs()).unwrap_or(0);
        if now < due {
            out.again_at(due, now);
        } else {
            out.again_in((overdue / 2).max(FAST_POLL_SECONDS));
        }
    }
}

/// When the first of the workload's missing pods can be ready, by how long its fellows took.
/// `unmade`: when a replacement that is not among `pods` is made, if one is expected.
pub fn expect_back(it: &mut Disruption, pods: &[Pod], unmade: Option<Timestamp>) {
    let mut quickest = None;
    for pod in pods.iter().filter(|pod| pod.ready) {
        pod.readiness_since
            .into_iter()
            .for_each(|at| note_quickest(&mut quickest, pod.created_at, at));
    }
    let made_at = it.replacements(pods).map(|pod| pod.created_at).chain(unmade).min();
    let due = made_at.zip(quickest).map(|(at, seconds)| seconds_after(at, seconds + 1));
    it.back_at = due.unwrap_or_default();
}

/// For a node that has been found empty. It may have been so for a while, so the next look is
/// a second sooner.
pub fn note_stop(quickest: &mut Option<u32>, evicted_at: Option<Timestamp>, now: Timestamp) {
    evicted_at.into_iter().for_each(|at| note_quickest(quickest, at, now));
}

/// Looks again when the node's next pod can go, or its last will be gone.
pub fn await_drain(roll: &Roll, out: &mut Decision, host: &DrainingNode, now: Timestamp) {
    let is_leaving = |pod: &Pod| {
        host.pod_waits.iter().any(|it| matches!(it, Reason::ShuttingDown(id) if *id == pod.id))
    };
    let pods = || host.pods.iter().map(|it| &it.pod);
    let back_at = |pod| roll.disruption(pod).filter(|it| it.is_awaited()).map(|it| it.back_at);
    let turn = pods().filter(|pod| !is_leaving(pod)).map(|pod| back_at(pod).unwrap_or(now)).min();
    let emptied = || {
        let evicted_at = roll.groups.get(&host.group)?.drains.get(&host.instance)?.evicted_at?;
        let grace_ends = pods()
            .map(|pod| pod.deletion_due.unwrap_or(seconds_after(evicted_at, pod.grace_seconds)));
        Some(seconds_after(evicted_at, roll.stop_seconds?).min(grace_ends.max()?))
    };
    let due = turn.or_else(emptied).filter(|_| host.wait_reason.is_none());
    look_when(out, due.unwrap_or(now), now);
}

#[cfg(test)]
mod tests;
