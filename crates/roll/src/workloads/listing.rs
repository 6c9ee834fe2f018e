//! Lists the pods of the workloads that a roll disturbs, and begins to count them.
//!
//! The count comes from a current list of pods. An owner's status lags behind an eviction, and would
//! let a second one through.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Owners, is_failing};
use crate::journal::{Move, Returns};
use crate::model::{NodeName, Pod, Readiness, Uid, WorkloadId};
use crate::pass::Pass;
use crate::{PodQuery, Result};

/// Workloads in motion at once. Each takes some 600 bytes of the journal, and a list per pass.
pub(super) const MOST_MOVES: usize = 400;

/// The pods of each workload that has a [`Move`], as listed in this pass.
#[derive(Default)]
pub(crate) struct Tallies {
    pub owners: Owners,
    /// Pods that are their workload's only replica, and are to get an extra one first.
    pub single: BTreeSet<Uid>,
    pods: BTreeMap<WorkloadId, Vec<Pod>>,
    /// Not listed in this pass: their last count stands.
    resting: BTreeSet<WorkloadId>,
}

impl Tallies {
    pub fn pods(&self, workload: &WorkloadId) -> &[Pod] {
        self.pods.get(workload).map_or(&[], Vec::as_slice)
    }

    pub fn is_listed(&self, workload: &WorkloadId) -> bool {
        self.pods.contains_key(workload)
    }
}

impl Pass<'_> {
    /// Lists the pods of the moves that are wanted.
    pub async fn tally(&mut self, is_wanted: impl Fn(&Move) -> bool) -> Result<Tallies> {
        let resting = self.roll.moves.iter().filter(|it| !is_wanted(it));
        let resting = resting.map(|it| it.workload.clone()).collect();
        let mut tallies = Tallies { resting, ..Tallies::default() };
        self.list_moves(&mut tallies).await?;
        Ok(tallies)
    }

    /// Makes sure that the workloads of these pods have a move, counted in this pass.
    pub async fn open_moves(&mut self, tallies: &mut Tallies, pods: &[&Pod]) -> Result<()> {
        let pods = || pods.iter().copied().filter(|pod| pod.has_successor());
        let strangers: Vec<_> = pods().filter(|pod| self.move_of(pod).is_none()).collect();
        // A StatefulSet's own state decides whether it can spare a member.
        let members = pods().filter(|pod| pod.is_controlled_by("StatefulSet"));
        tallies.owners.read(self.context.cluster, strangers.iter().copied().chain(members)).await?;

        let (first_new, now) = (self.roll.moves.len(), self.now());
        for pod in strangers {
            let Some((lineage, owner)) = tallies.owners.lineage(pod).zip(pod.controller.as_ref())
            else {
                continue;
            };
            let known = self.roll.moves.iter().position(|it| it.workload == lineage.id);
            if known.is_none() && self.roll.moves.len() >= MOST_MOVES {
                continue;
            }
            let index = known.unwrap_or_else(|| {
                self.roll.moves.push(Move {
                    selector: lineage.selector(pod),
                    replicas: lineage.replicas(),
                    min_ready_seconds: lineage.workload.map_or(0, |it| it.min_ready_seconds),
                    workload: lineage.id,
                    owner: lineage.owner,
                    progress_at: now,
                    listed_at: now,
                    ..Move::default()
                });
                self.roll.moves.len() - 1
            });
            self.roll.moves[index].controllers.insert(owner.uid.clone());
        }
        let listed = self.list_moves(tallies).await;
        for mut it in self.roll.moves.split_off(first_new).into_iter().filter(|_| listed.is_ok()) {
            let pods = tallies.pods(&it.workload);
            it.rebase(pods, self.roll.most_owed(&it));
            self.count_relapses(&mut it, pods);
            it.set_missing(it.lacks(pods, now));
            self.roll.moves.push(it);
        }
        listed
    }

    /// Pods that came back on a new node and have failed since are still away (promise 8).
    fn count_relapses(&self, it: &mut Move, pods: &[Pod]) {
        let known = self.roll.shortfall(it).map_or(0, |short| short.unready);
        let wanted = it.replicas.unwrap_or(u32::MAX).min(self.roll.most_owed(it));
        let lost = (it.unready_before.len() as u32)
            .saturating_sub(known)
            .min(wanted.saturating_sub(it.ready_before));
        let failing =
            pods.iter().filter(|pod| is_failing(pod, self.now()) && !self.roll.is_restoring());
        let on_new_nodes =
            failing.filter_map(|pod| Some((pod, self.new_instance_at(pod.node.as_ref()?)?)));
        for (pod, (group, instance)) in on_new_nodes.take(lost as usize) {
            it.unready_before.remove(&pod.id.uid);
            (it.ready_before, it.troubled, it.returns) =
                (it.ready_before + 1, true, Returns::AtOnce);
            it.add_missing(group, instance);
        }
    }

    /// The pods that are about to claim room, for those that we have evicted.
    pub fn arriving<'t>(&self, tallies: &'t Tallies) -> Vec<&'t Pod> {
        let moves = self.roll.moves.iter().filter(|it| it.is_awaited());
        moves.flat_map(|it| it.arriving(tallies.pods(&it.workload), self.now())).collect()
    }

    pub fn move_of(&self, pod: &Pod) -> Option<usize> {
        let owner = &pod.controller.as_ref().filter(|_| pod.has_successor())?.uid;
        self.roll.moves.iter().position(|it| it.controllers.contains(owner))
    }

    /// The nodes of instances that are terminating.
    pub fn dying_nodes(&self) -> BTreeSet<&NodeName> {
        let members = self.roll.groups.values().flat_map(|record| &record.members);
        let dying = members.filter(|(_, it)| it.gone && !it.vanished);
        dying.filter_map(|(id, _)| Some(&self.nodes.of(id)?.name)).collect()
    }

    /// Lists the pods of the moves that have not been listed in this pass.
    async fn list_moves(&mut self, tallies: &mut Tallies) -> Result<()> {
        let cluster = self.context.cluster;
        let dying: BTreeSet<_> = self.dying_nodes().into_iter().cloned().collect();
        let is_unlisted = |it: &Move| {
            !tallies.pods.contains_key(&it.workload) && !tallies.resting.contains(&it.workload)
        };
        let queries: Vec<_> = (self.roll.moves.iter().filter(|it| is_unlisted(it)))
            .map(|it| PodQuery::Matching {
                namespace: &it.workload.namespace,
                selector: &it.selector,
            })
            .collect();
        let lists = self.read_pods(&queries).await?;

        let mut unlisted: Vec<_> =
            self.roll.moves.iter_mut().filter(|it| is_unlisted(it)).collect();
        let is_known = |it: &Move, pod: &Pod| {
            pod.has_successor()
                && pod.controller.as_ref().is_some_and(|owner| it.controllers.contains(&owner.uid))
        };
        let strangers: Vec<_> = (unlisted.iter().zip(&lists))
            .flat_map(|(it, pods)| {
                pods.iter().filter(|pod| pod.has_successor() && !is_known(it, pod))
            })
            .collect();
        tallies.owners.read(cluster, strangers.into_iter()).await?;

        for (it, mut pods) in unlisted.iter_mut().zip(lists) {
            for pod in &pods {
                if let Some(owner) = &pod.controller
                    && tallies.owners.workload_of(pod).is_some_and(|id| id == it.workload)
                {
                    it.controllers.insert(owner.uid.clone());
                }
            }
            // An older journal, which has no `newest_before`, also awaits pods with no successor.
            let is_ours = |pod: &Pod| {
                pod.controller.as_ref().is_some_and(|owner| it.controllers.contains(&owner.uid))
            };
            let has_ended = matches!(it.workload.kind.as_str(), "Job" | "CronJob")
                || pods.iter().any(|pod| is_ours(pod) && !pod.has_successor());
            pods.retain(|pod| is_known(it, pod));
            if has_ended && it.newest_before == Timestamp::default() {
                it.ready_before = it.ready_before.min(pods.len() as u32);
            }
            for pod in &mut pods {
                let Some(name) = &pod.node else { continue };
                // A pod that goes down with its node reads as ready for a while yet.
                if dying.contains(name) {
                    pod.deletion_due.get_or_insert(pod.created_at);
                }
                // And as running for good.
                pod.running &= pod.ready
                    || self.nodes.named(name).is_none_or(|it| it.readiness == Readiness::Ready);
            }
            tallies.pods.insert(it.workload.clone(), pods);
        }
        Ok(())
    }
}
