//! Records how far each drain has got, and acts on its deadline.

use crate::decide::back::blame_failing_pods;
use crate::decide::draining::{DrainingNode, PodToMove};
use crate::decide::due::{await_drain, note_stop};
use crate::decide::managed::past_hook;
use crate::decide::pods::Turn;
use crate::decide::policy::Policy;
use crate::decide::prelude::*;
use crate::decide::workloads::events::why_unready;

/// Returns the problem with a node that is to be given up on.
pub fn settle_drain(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    host: &DrainingNode,
) -> Asked<Option<Incident>> {
    let policy = Policy::of(roll, input);
    let (now, timeout) = (input.now(), input.request.of(&host.group).drain_timeout);
    let has_node = input.nodes.named(&host.node).is_some();
    let Some(drain) = roll.drain_of(&host.group, &host.instance) else { return Ok(None) };
    let left = host.pods.len() as u32;
    // That wait has an end of its own.
    let is_fading = matches!(host.wait_reason, Some(Reason::NewConnections { .. }));
    if host.has_progressed || is_fading || drain.pods_left.is_some_and(|before| left < before) {
        drain.progress_at = now;
    }
    drain.pods_left = Some(left.min(drain.pods_left.unwrap_or(left)));
    let is_failing =
        |it: &&Reason| matches!(it, Reason::ExtraReplica { trouble, .. } if !trouble.is_empty());
    let failing_extra = host.pod_waits.iter().find(is_failing);
    drain.troubled = failing_extra.is_some();
    let is_closed = drain.phase.cordoned_at().is_some_and(|at| has_lasted(at, CORDON_SETTLES, now));
    if left == 0 && (!has_node || is_closed) {
        drain.phase.empty(now);
        if host.is_kept {
            out.again_in(0);
        }
        let evicted_at = drain.evicted_at;
        note_stop(roll, evicted_at, now);
        return Ok(None);
    }

    let first_turn = host.pods.iter().map(|it| it.turn).min();
    drain.parked = host.is_kept
        && first_turn == Some(Turn::WithNode)
        && host.pods.iter().all(|it| it.pod.is_active());
    if drain.parked {
        // The bake has the deadline.
        drain.progress_at = now;
        return Ok(None);
    }

    let pods = || host.pods.iter().map(|PodToMove { pod, .. }| pod);
    let grace_ends = pods().filter_map(|pod| pod.deletion_due).max();
    let empty_by = host.empty_by(now);
    if host.is_kept && empty_by.is_some() && drain.empty_by.is_none() {
        // Other groups' canaries may boot now.
        out.again_in(FAST_POLL_SECONDS);
    }
    drain.empty_by = empty_by;
    let has_job = pods().any(|pod| pod.is_active() && pod.runs_once);
    let job_ends = has_job.then(|| after(drain.started_at, timeout));
    let deadline =
        after(drain.progress_at.max(grace_ends.max(job_ends).unwrap_or_default()), timeout);
    let reason = failing_extra.or(host.pod_waits.first()).or(host.wait_reason.as_ref());
    let mut reason = reason.cloned().unwrap_or(Reason::CordonSettling);
    let is_lively = !has_lasted(drain.progress_at, POD_STARTS, now);
    let deadline = past_hook(roll, input, &reason, deadline);
    if let Reason::PodStarting { pod: id, trouble } = &mut reason
        && let Some(pod) = pods().find(|pod| pod.id == *id)
    {
        *trouble = why_unready(input, pod)?;
    }
    if let Reason::NewConnections { until, .. } = reason {
        out.again_at(until, now);
        out.wait(Subject::Node(host.node.clone()), reason, until);
        return Ok(None);
    }
    if now < deadline {
        let until = job_ends.filter(|_| matches!(reason, Reason::RunsOnce(_))).unwrap_or(deadline);
        if is_lively && !matches!(reason, Reason::RunsOnce(_) | Reason::PodBlocks { .. }) {
            await_drain(roll, out, host, now);
        }
        out.wait(Subject::Node(host.node.clone()), reason, until);
        return Ok(None);
    }

    out.again_in(0);
    if failing_extra.is_some() && !roll.is_restoring() {
        // Skipping the node would only carry the fault to the next one.
        roll.group(&host.group).blame_new_nodes();
        let (group, node) = (host.group.clone(), host.node.clone());
        out.end(Cause::ExtraReplicaFails { group, node, why: reason });
        return Ok(None);
    }

    let Some(drain) = roll.drain_of(&host.group, &host.instance) else { return Ok(None) };
    if policy.may_force(&host.group, drain.purpose) && !drain.forced {
        drain.forced = true;
        drain.progress_at = now;
        out.note(Notice::Node(host.node.clone(), NodeNews::Forcing(reason)));
        return Ok(None);
    }
    let problem = Incident::NoProgress(timeout, reason);
    out.note(Notice::Node(host.node.clone(), NodeNews::Blocked(problem.clone())));
    Ok(Some(problem))
}

/// Passes over a blocked node. Unless the request says to skip such nodes, the roll ends.
pub fn give_up_on(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    group: &GroupName,
    instance: &InstanceId,
    problem: Incident,
) {
    let (now, policy) = (input.now(), Policy::of(roll, input));
    let record = roll.group(group);
    let known = record.drains.get(instance).and_then(|it| it.node.clone());
    let node = known.unwrap_or_else(|| input.nodes.label(instance));
    record.pass_over(instance);
    record.note_progress(now);
    if policy.skips_blocked(group, record.stage()) {
        out.note(Notice::Skipped((Subject::Node(node), problem)));
    } else {
        blame_failing_pods(roll);
        out.end(Cause::NodeBlocked { group: group.clone(), node, problem });
    }
}

#[cfg(test)]
mod tests;
