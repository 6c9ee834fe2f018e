//! Replica counts that we change: one-replica workloads' extra pod, and the paused autoscaler.

use crate::Result;
use crate::journal::{Scaled, Scaling};
use crate::model::{Uid, WorkloadId};
use crate::pass::Pass;
use crate::timing::{UNCLEAR_CALL, after};

impl Pass<'_> {
    /// Journals the original count. [`Self::apply_replicas`] then changes it.
    pub fn plan_extra_replica(&mut self, workload: &WorkloadId, pod: &Uid) {
        let for_pod = Some(pod.clone());
        self.roll.scaled.push(Scaled {
            workload: workload.clone(),
            original: 1,
            ours: 2,
            state: Scaling::Planned,
            sent_at: self.now(),
            for_pod,
        });
    }

    pub async fn apply_replicas(&mut self) -> Result<()> {
        if self.roll.scaled.iter().all(|it| it.state != Scaling::Planned) {
            return Ok(());
        }
        let now = self.now();
        for planned in self.roll.scaled.iter_mut().filter(|it| it.state == Scaling::Planned) {
            planned.sent_at = now;
        }
        self.commit().await?;
        let is_due = |it: &Scaled, pass: &Self| {
            it.state == Scaling::Planned && !pass.refusals.contains_key(&it.workload.to_string())
        };
        while let Some(index) = self.roll.scaled.iter().position(|it| is_due(it, self)) {
            let Scaled { workload, original, ours, for_pod, .. } = self.roll.scaled[index].clone();
            let found = self.context.cluster.replicas(&workload).await?;
            if found == Some(original) {
                self.fence().await?;
                tracing::info!(%workload, replicas = ours, "scaling");
                let scaled = self.context.cluster.set_replicas(&workload, ours).await;
                // The whole roll counts on a paused autoscaler.
                if for_pod.is_none() {
                    scaled?;
                } else if !self.unless_refused(&workload, scaled)? {
                    continue;
                }
            } else if found != Some(ours) {
                // Its owner got there first.
                self.roll.scaled.remove(index);
                continue;
            }
            self.roll.scaled[index].state = Scaling::Applied;
        }
        Ok(())
    }

    /// Puts back the counts that are no longer needed, unless their owners have changed them since.
    pub async fn take_back_replicas(&mut self, is_needed: impl Fn(&Scaled) -> bool) -> Result<()> {
        // While an eviction may yet arrive, the extra replica is all that stands in the gap.
        let is_evicting =
            |pod: &Uid| self.roll.moves.iter().any(|it| it.evicting.contains_key(pod));
        let is_needed = |it: &Scaled| is_needed(it) || it.for_pod.as_ref().is_some_and(is_evicting);
        let spent: Vec<_> = self
            .roll
            .scaled
            .iter()
            .filter(|it| it.state == Scaling::TakenBack || !is_needed(it))
            .cloned()
            .collect();
        for scaled in spent {
            if self.context.cluster.replicas(&scaled.workload).await? == Some(scaled.ours) {
                self.fence().await?;
                tracing::info!(workload = %scaled.workload, replicas = scaled.original, "scaling back");
                let result =
                    self.context.cluster.set_replicas(&scaled.workload, scaled.original).await;
                if !self.unless_refused(&scaled.workload, result)? {
                    continue;
                }
            }
            // A late patch from a superseded invocation could still arrive.
            let calm_at = self.roll.calm_at.min(after(scaled.sent_at, UNCLEAR_CALL));
            if self.now() >= calm_at {
                self.roll.scaled.retain(|it| *it != scaled);
            } else if let Some(it) = self.roll.scaled.iter_mut().find(|it| **it == scaled) {
                it.state = Scaling::TakenBack;
                self.again_at(calm_at);
            }
        }
        Ok(())
    }
}
