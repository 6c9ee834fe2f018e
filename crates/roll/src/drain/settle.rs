//! Records how far each drain has got, and acts on its deadline.

use super::treatment::Turn;
use super::{Flight, Resident};
use crate::journal::{Ending, Purpose};
use crate::model::{GroupName, InstanceId};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::reason::Reason;
use crate::report::Note;
use crate::request::{OnBlocked, format_duration};
use crate::timing::{BRIEFLY, CORDON_SETTLES, POD_STARTS, after, has_lasted};

impl Pass<'_> {
    pub(super) async fn settle(&mut self, flight: Flight) {
        let (now, timeout) = (self.now(), self.request.drain_timeout);
        let has_node = self.nodes.named(&flight.node).is_some();
        let Some(drain) = self.drain_of(&flight.group, &flight.instance) else { return };
        let left = flight.pods.len() as u32;
        if flight.has_progressed || drain.pods_left.is_some_and(|before| left < before) {
            drain.progress_at = now;
        }
        drain.pods_left = Some(left.min(drain.pods_left.unwrap_or(left)));
        let failing_extra = flight
            .holds
            .iter()
            .find(|it| matches!(it, Reason::ExtraReplica { trouble, .. } if !trouble.is_empty()));
        drain.troubled = failing_extra.is_some();
        if left == 0
            && (!has_node
                || drain.cordoned_at.is_some_and(|at| has_lasted(at, CORDON_SETTLES, now)))
        {
            drain.emptied_at = Some(now);
            return;
        }

        let first_turn = flight.pods.iter().map(|it| it.turn).min();
        drain.parked = flight.is_kept
            && first_turn == Some(Turn::WithNode)
            && flight.pods.iter().all(|it| it.pod.is_active());
        if drain.parked {
            // The bake has the deadline.
            drain.progress_at = now;
            return;
        }

        let pods = || flight.pods.iter().map(|Resident { pod, .. }| pod);
        let grace_ends = pods().filter_map(|pod| pod.deletion_due).max();
        let has_job = pods().any(|pod| pod.is_active() && pod.runs_once);
        let job_ends = has_job.then(|| after(drain.started_at, timeout));
        let deadline =
            after(drain.progress_at.max(grace_ends.max(job_ends).unwrap_or_default()), timeout);
        let mut reason = failing_extra
            .or(flight.holds.first())
            .or(flight.gate.as_ref())
            .cloned()
            .unwrap_or(Reason::CordonSettling);
        let is_lively = !has_lasted(drain.progress_at, POD_STARTS, now);
        if let Reason::PodStarting { pod: id, trouble } = &mut reason
            && let Some(pod) = pods().find(|pod| pod.id == *id)
        {
            *trouble = self.why_unready(pod).await;
        }
        if now < deadline {
            let until =
                job_ends.filter(|_| matches!(reason, Reason::RunsOnce(_))).unwrap_or(deadline);
            self.wait(&flight.node, &reason, until);
            if is_lively && !matches!(reason, Reason::RunsOnce(_) | Reason::PodBlocks { .. }) {
                self.again_in(BRIEFLY);
            }
            return;
        }

        self.again_in(0);
        if failing_extra.is_some() && !self.roll.is_restoring() {
            // Skipping the node would only carry the fault to the next one.
            self.record(&flight.group).suspects = true;
            let cause = format!("node {} ({}) did not drain: {reason}", flight.node, flight.group);
            return self
                .roll
                .end(Ending::failed(cause, "Fix the image or the workload, then run again."));
        }
        let may_force = self.request.on_blocked == OnBlocked::Force && !self.roll.is_restoring();
        let Some(drain) = self.drain_of(&flight.group, &flight.instance) else { return };
        if may_force && !drain.forced && drain.purpose != Purpose::Surplus {
            drain.forced = true;
            drain.progress_at = now;
            self.tell(
                &flight.node,
                true,
                "NoderollForcing",
                &format!("deleting the pods that block it: {reason}"),
            )
            .await;
            return;
        }
        let problem =
            format!("did not drain; no progress for {}: {reason}", format_duration(timeout));
        self.tell(&flight.node, true, "NoderollBlocked", &problem).await;
        self.give_up_on(&flight.group, &flight.instance, flight.node.as_str(), &problem);
    }

    /// Passes over a blocked node. Unless the request says to skip such nodes, the roll ends.
    pub fn give_up_on(
        &mut self,
        group: &GroupName,
        instance: &InstanceId,
        label: &str,
        problem: &str,
    ) {
        let now = self.now();
        let record = self.record(group);
        let is_surplus = record.stage == Stage::Returning;
        record.cancel_drain(instance);
        record.member(instance).blocked = true;
        record.note_progress(now);
        if is_surplus || self.roll.is_restoring() || self.request.on_blocked == OnBlocked::Skip {
            self.roll.note_skipped(Note::new(format!("node {label}"), problem));
        } else {
            self.roll.end(Ending::failed(
                format!("node {label} ({group}) {problem}"),
                "Fix that and run again, or roll the rest with onBlocked: skip.",
            ));
        }
    }
}
