//! Gives a one-replica workload a second pod, and holds the first until that one is ready.

use super::Flight;
use super::round::Seat;
use crate::Result;
use crate::journal::Scaling;
use crate::model::{Pod, WorkloadId};
use crate::pass::Pass;
use crate::reason::{Reason, detail};
use crate::workloads::Tallies;

impl Pass<'_> {
    pub(super) async fn start_extra_replicas(
        &mut self,
        flights: &[Flight],
        due: &[Seat<'_>],
        tallies: &mut Tallies,
    ) -> Result<()> {
        let may_surge = |it: &&Seat<'_>| {
            it.pod.ready && it.pod.is_controlled_by("ReplicaSet") && it.pod.claims.is_empty()
        };
        let candidates: Vec<_> =
            due.iter().filter(|_| self.request.surge_workloads).filter(may_surge).collect();
        tallies.owners.read(self.context.cluster, candidates.iter().map(|it| it.pod)).await?;
        let mut autoscaled: Option<Vec<WorkloadId>> = None;
        for Seat { flight, pod } in candidates {
            let Some(lineage) = tallies.owners.lineage(pod).filter(|it| it.can_surge(pod)) else {
                continue;
            };
            // It had no room for one replica.
            if self.roll.shortfalls.iter().any(|it| it.workload == lineage.id && it.placed == 0) {
                continue;
            }
            if autoscaled.is_none() {
                autoscaled = Some(self.context.cluster.autoscaled().await?);
            }
            if autoscaled.iter().flatten().any(|it| it.is_same(&lineage.id)) {
                continue;
            }
            tallies.single.insert(pod.id.uid.clone());
            let flight = &flights[*flight];
            if self.roll.scaled.iter().all(|it| it.workload != lineage.id)
                && let Some(drain) = self.drain_of(&flight.group, &flight.instance)
                && drain.surged.insert(pod.id.uid.clone())
            {
                self.plan_extra_replica(&lineage.id, &pod.id.uid);
            }
        }
        self.apply_replicas().await?;
        let surging = due.iter().map(|it| it.pod).filter(|pod| {
            tallies.single.contains(&pod.id.uid)
                || self.roll.scaled.iter().any(|it| it.for_pod.as_ref() == Some(&pod.id.uid))
        });
        let surging: Vec<_> = surging.collect();
        self.open_moves(tallies, &surging).await
    }

    pub(super) fn awaits_extra_replica(
        &self,
        flight: &Flight,
        pod: &Pod,
        tallies: &Tallies,
    ) -> Option<Reason> {
        let it = &self.roll.moves[self.move_of(pod)?];
        let (id, workload) = (pod.id.clone(), it.workload.clone());
        let Some(scaled) = self
            .roll
            .scaled
            .iter()
            .find(|scaled| scaled.workload == workload && scaled.for_pod.is_some())
        else {
            let was_surged = self
                .roll
                .groups
                .get(&flight.group)?
                .drains
                .get(&flight.instance)?
                .surged
                .contains(&id.uid);
            return (was_surged && tallies.single.contains(&id.uid))
                .then_some(Reason::ExtraReplicaRemoved { pod: id, workload });
        };
        let others = || {
            tallies
                .pods(&it.workload)
                .iter()
                .filter(|other| other.id != pod.id && other.is_active())
        };
        let is_its_turn =
            scaled.for_pod.as_ref() == Some(&id.uid) && scaled.state == Scaling::Applied;
        // While the count reads 1, the second pod is one that its ReplicaSet is about to remove.
        if is_its_turn && !tallies.single.contains(&id.uid) && others().any(|other| other.ready) {
            return None;
        }
        let refusal = self.refusals.get(&workload.to_string());
        if let Some(error) = refusal {
            return Some(Reason::Retrying(error.to_string()));
        }
        let trouble =
            others().find_map(|other| other.trouble.as_deref()).map(detail).unwrap_or_default();
        Some(Reason::ExtraReplica { pod: id, workload, trouble })
    }
}
