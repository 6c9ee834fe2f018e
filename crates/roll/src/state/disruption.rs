//! One workload's count of ready pods, while the roll disturbs it.
//!
//! Health is counted, not diagnosed. A workload has recovered when it has as many ready pods as
//! before, whichever they are.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::model::timing::{UNCLEAR_CALL, has_lasted};
use crate::model::{GroupName, InstanceId, Pod, Selector, Uid, WorkloadId};

/// A workload whose evicted pods have not all been replaced, or that a canary watches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Disruption {
    /// The pods' own Deployment, Rollout or StatefulSet, or else their top-level owner.
    pub workload: WorkloadId,
    /// The top-level owner, if that is another.
    #[serde(skip_serializing_if = "is_default")]
    pub owner: Option<WorkloadId>,
    pub selector: Selector,
    /// Direct owners known to lead to it.
    pub controllers: BTreeSet<Uid>,
    /// The owner's `spec.replicas` when we came.
    pub replicas: Option<u32>,
    /// How many pods were ready before we came, and so should be again.
    pub ready_before: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub unready_before: BTreeSet<Uid>,
    /// Written before each eviction, so that it counts even if its reply is lost.
    #[serde(skip_serializing_if = "is_default")]
    pub evicting: BTreeMap<Uid, Timestamp>,
    /// `workloadTimeout` runs from here.
    pub progress_at: Timestamp,
    /// The name of its budget, whose status saves most of the lists of its pods.
    #[serde(skip_serializing_if = "is_default")]
    pub budget: Option<String>,
    pub listed_at: Timestamp,
    /// Ready pods that it is short of.
    pub missing: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub troubled: bool,
    /// Its pods fail on nodes of a failed version, whose replacement is the cure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stranded: bool,
    /// The groups on whose new nodes its replacements fail.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fails_in: BTreeSet<GroupName>,
    /// Groups whose bake starts once it has recovered, and whose bake it has to outlast.
    #[serde(skip_serializing_if = "is_default")]
    pub awaited_by: BTreeSet<GroupName>,
    #[serde(skip_serializing_if = "is_default")]
    pub watched_by: BTreeSet<GroupName>,
    #[serde(skip_serializing_if = "is_default")]
    pub min_ready_seconds: u32,
    /// How many pods were running before we came, ready or not.
    #[serde(skip_serializing_if = "is_default")]
    pub running_before: u32,
    /// When the newest of them was made, by the cluster's clock. Later ones are successors.
    #[serde(skip_serializing_if = "is_default")]
    pub newest_before: Timestamp,
    /// Where the missing pods were, the earliest first.
    #[serde(skip_serializing_if = "is_default")]
    pub origins: Vec<Origin>,
    /// A replacement has no node yet, or has not been made.
    #[serde(skip_serializing_if = "is_default")]
    pub unplaced: bool,
    /// The scheduler has found no node for a replacement.
    #[serde(skip_serializing_if = "is_default")]
    pub unschedulable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub returns: Returns,
    /// The latest warning Event of a replacement that gives no reason itself, and when we asked.
    #[serde(skip_serializing_if = "is_default")]
    pub warning: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub warning_read_at: Timestamp,
    /// The soonest that a missing pod is expected back.
    #[serde(skip_serializing_if = "is_default")]
    pub back_at: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Origin {
    pub group: GroupName,
    pub instance: InstanceId,
    pub pods: u32,
}

/// When an evicted pod can be back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Returns {
    #[default]
    AtOnce,
    /// It has no place until its old node is gone.
    AfterTermination,
    /// Its volume goes with the node. It counts as missing, and the roll does not wait for it.
    Perhaps,
}

impl Disruption {
    pub fn is_stateful(&self) -> bool {
        self.workload.kind == "StatefulSet"
    }

    pub fn controls(&self, pod: &Pod) -> bool {
        pod.controller.as_ref().is_some_and(|owner| self.controllers.contains(&owner.uid))
    }

    /// Whether the roll waits for it.
    pub fn is_awaited(&self) -> bool {
        self.missing > 0 && self.returns != Returns::Perhaps
    }

    pub fn is_hopeful(&self) -> bool {
        !self.troubled || self.returns == Returns::AfterTermination
    }

    /// A replacement has no node, and the end of a drained one would not give it any.
    pub fn awaits_room(&self) -> bool {
        self.missing > 0 && self.unschedulable && self.returns == Returns::AtOnce
    }

    pub fn staying<'p>(&self, pods: &'p [Pod]) -> impl Iterator<Item = &'p Pod> {
        pods.iter().filter(|pod| pod.is_active() && !self.evicting.contains_key(&pod.id.uid))
    }

    /// Ready pods that have not been so for `minReadySeconds`. A budget counts them all the same.
    pub fn warming(&self, pods: &[Pod], now: Timestamp) -> u32 {
        // Kubernetes cuts its times to whole seconds.
        let time = SignedDuration::from_secs(i64::from(self.min_ready_seconds) + 1);
        let is_recent =
            |pod: &&Pod| pod.readiness_since.is_some_and(|at| !has_lasted(at, time, now));
        self.staying(pods)
            .filter(|pod| pod.ready && self.min_ready_seconds > 0)
            .filter(is_recent)
            .count() as u32
    }

    pub fn ready(&self, pods: &[Pod], now: Timestamp) -> u32 {
        self.staying(pods).filter(|pod| pod.ready).count() as u32 - self.warming(pods, now)
    }

    fn running(&self, pods: &[Pod]) -> u32 {
        self.staying(pods).filter(|pod| pod.running).count() as u32
    }

    /// A member of a StatefulSet is away until its successor runs, even if it was not ready.
    pub fn lacks(&self, pods: &[Pod], now: Timestamp) -> u32 {
        let members = self.running_before.saturating_sub(self.running(pods));
        let members = if self.is_stateful() { members } else { 0 };
        self.ready_before.saturating_sub(self.ready(pods, now)).max(members)
    }

    /// Whether a missing pod's replacement has no node, or has not been made. One that waits for its
    /// predecessor to go does not count: that may take the end of the node.
    pub fn has_unplaced(&self, pods: &[Pod], now: Timestamp) -> bool {
        let placed = self.replacements(pods).filter(|pod| pod.node.is_some()).count() as u32;
        let leaving = pods
            .iter()
            .filter(|pod| pod.deletion_due.is_some() && !pod.is_controlled_by("ReplicaSet"))
            .count() as u32;
        self.lacks(pods, now) > placed + leaving + self.warming(pods, now)
    }

    /// The pods that are about to claim room: replacements with no node yet, and for each that has
    /// not been made, a pod that is shutting down.
    pub fn arriving<'p>(&self, pods: &'p [Pod], now: Timestamp) -> Vec<&'p Pod> {
        let made = self.replacements(pods).count() as u32 + self.warming(pods, now);
        let unmade = self.lacks(pods, now).saturating_sub(made);
        let leaving =
            pods.iter().filter(|pod| pod.deletion_due.is_some() && !pod.containers_stopped);
        let unbound = self.replacements(pods).filter(|pod| pod.node.is_none() && self.missing > 0);
        unbound.chain(leaving.take(unmade as usize)).collect()
    }

    pub fn is_successor(&self, pod: &Pod) -> bool {
        pod.created_at > self.newest_before
    }

    /// Whether a pod that left has yet to come back. Its fellows may be unready just for that.
    pub fn is_expecting(&self, pods: &[Pod]) -> bool {
        let is_coming = |pod: &Pod| self.is_successor(pod) && !pod.relapsed;
        self.missing > 0
            && (self.running(pods) < self.running_before || self.replacements(pods).any(is_coming))
    }

    pub fn size(&self) -> u32 {
        self.ready_before.min(self.replicas.unwrap_or(u32::MAX))
    }

    pub fn begin_eviction(
        &mut self,
        pod: &Pod,
        group: &GroupName,
        instance: &InstanceId,
        now: Timestamp,
    ) {
        if self.evicting.insert(pod.id.uid.clone(), now).is_none() {
            self.unplaced = true;
            self.add_missing(group, instance);
        }
    }

    pub fn add_missing(&mut self, group: &GroupName, instance: &InstanceId) {
        self.missing += 1;
        let (group, instance) = (group.clone(), instance.clone());
        match self.origins.last_mut().filter(|it| it.instance == instance) {
            Some(origin) => origin.pods += 1,
            None => self.origins.push(Origin { group, instance, pods: 1 }),
        }
    }

    /// The eviction is known to have had no effect.
    pub fn retract_eviction(&mut self, pod: &Pod, instance: &InstanceId) {
        if self.evicting.remove(&pod.id.uid).is_some() {
            self.missing = self.missing.saturating_sub(1);
            if let Some(origin) =
                self.origins.iter_mut().rfind(|it| it.instance == *instance && it.pods > 0)
            {
                origin.pods -= 1;
            }
            self.origins.retain(|it| it.pods > 0);
        }
    }

    /// Pods are alike, so the first to have left is taken to be the first back.
    pub fn set_missing(&mut self, missing: u32) {
        self.missing = missing;
        let mut left = missing;
        for origin in self.origins.iter_mut().rev() {
            origin.pods = origin.pods.min(left);
            left -= origin.pods;
        }
        self.origins.retain(|it| it.pods > 0);
    }

    /// Whether its `spec.replicas` is its number of pods. A blue-green Rollout has twice as many.
    pub fn counts_pods(&self) -> bool {
        self.workload.api_version.starts_with("apps/")
    }

    /// Starts counting afresh, from no more than `most` pods.
    pub fn rebase(&mut self, pods: &[Pod], most: u32) {
        self.ready_before = (self.staying(pods).filter(|pod| pod.ready).count() as u32).min(most);
        self.running_before = self.running(pods).min(most);
        self.newest_before = pods.iter().map(|pod| pod.created_at).max().unwrap_or_default();
        let unready = pods.iter().filter(|pod| !pod.ready && pod.is_active());
        self.unready_before = unready.map(|pod| pod.id.uid.clone()).collect();
        (self.returns, self.warning) = (Returns::AtOnce, None);
    }

    pub fn recount(&mut self, pods: &[Pod], now: Timestamp) {
        self.listed_at = now;
        self.evicting.retain(|uid, since| {
            !has_lasted(*since, UNCLEAR_CALL, now)
                && pods.iter().any(|it| it.id.uid == *uid && it.is_active())
        });
        self.unready_before.retain(|uid| pods.iter().any(|pod| pod.id.uid == *uid && !pod.ready));
    }

    /// The unready pods that were not so before.
    pub fn replacements<'p>(&self, pods: &'p [Pod]) -> impl Iterator<Item = &'p Pod> {
        pods.iter().filter(|pod| {
            !pod.ready && pod.is_active() && !self.unready_before.contains(&pod.id.uid)
        })
    }

    /// A replacement that is known to be failing.
    pub fn failing<'p>(&self, pods: &'p [Pod]) -> Option<&'p Pod> {
        let relapsed =
            || self.replacements(pods).find(|pod| pod.relapsed && !self.is_expecting(pods));
        self.replacements(pods).find(|pod| pod.trouble.is_some()).or_else(relapsed)
    }
}

#[cfg(test)]
mod tests;
