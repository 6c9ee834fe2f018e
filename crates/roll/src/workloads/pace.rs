//! One workload's count: how many pods it lacks, and how many more may go (promise 3).
//!
//! Health is counted, not diagnosed. A workload has recovered when it has as many ready pods as
//! before, whichever they are.

use jiff::{SignedDuration, Timestamp};

use crate::journal::{Move, Origin, Returns};
use crate::model::{Budget, GroupName, InstanceId, Pod};
use crate::timing::{POD_STARTS, TROUBLE_SHOWS, UNCLEAR_CALL, has_lasted};

pub(crate) fn is_starting(pod: &Pod, now: Timestamp) -> bool {
    !pod.ready
        && !pod.relapsed
        && pod.trouble.is_none()
        && !has_lasted(pod.created_at, POD_STARTS, now)
}

/// Unready, and not for being new. One that has stopped with its node is the node's matter.
pub(crate) fn is_failing(pod: &Pod, now: Timestamp) -> bool {
    !pod.ready && pod.is_active() && !is_starting(pod, now) && (pod.running || !pod.relapsed)
}

/// How many of a workload's `size` pods may be away at a time, with all the others ready.
pub(crate) fn most_away(pod: &Pod, budget: Option<&Budget>, size: u32) -> u32 {
    let allowed = budget.map(|it| it.expected_pods.saturating_sub(it.desired_healthy));
    if pod.is_controlled_by("StatefulSet") {
        allowed.unwrap_or(1).min(1)
    } else {
        allowed.unwrap_or(quarter(size))
    }
}

fn quarter(size: u32) -> u32 {
    (size / 4).max(1)
}

impl Move {
    pub fn is_stateful(&self) -> bool {
        self.workload.kind == "StatefulSet"
    }

    /// Whether the roll waits for it.
    pub fn is_awaited(&self) -> bool {
        self.missing > 0 && self.returns != Returns::Perhaps
    }

    /// A replacement has no node, and the end of a drained one would not give it any.
    pub fn awaits_room(&self) -> bool {
        self.missing > 0 && self.unschedulable && self.returns == Returns::AtOnce
    }

    pub(super) fn staying<'p>(&self, pods: &'p [Pod]) -> impl Iterator<Item = &'p Pod> {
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
    pub(super) fn lacks(&self, pods: &[Pod], now: Timestamp) -> u32 {
        let members = if self.is_stateful() {
            self.running_before.saturating_sub(self.running(pods))
        } else {
            0
        };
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

    /// How many more of its pods may be evicted now, its budget aside.
    pub fn allowance(&self, has_budget: bool) -> u32 {
        let limit = match (self.is_stateful(), has_budget) {
            (true, _) => 1,
            (false, true) => u32::MAX,
            (false, false) => quarter(self.size()),
        };
        limit.saturating_sub(self.missing)
    }

    pub fn size(&self) -> u32 {
        self.ready_before.min(self.replicas.unwrap_or(u32::MAX))
    }

    /// Whether its top-level owner may lose one more. `family` has each workload of that owner that
    /// is being moved, and the pods that it is about to lose. The rest would only raise the limit.
    pub fn suits_owner(&self, has_budget: bool, family: &[(&Move, u32)]) -> bool {
        let away = |counts: fn(&Move) -> bool| -> u32 {
            family.iter().filter(|(it, _)| counts(it)).map(|(it, going)| it.missing + going).sum()
        };
        let size = family.iter().map(|(it, _)| it.size()).sum();
        (!self.is_stateful() || away(Move::is_stateful) == 0)
            && (has_budget || away(|it| it.budget.is_none()) < quarter(size))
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

    pub(super) fn add_missing(&mut self, group: &GroupName, instance: &InstanceId) {
        self.missing += 1;
        match self.origins.last_mut().filter(|it| it.instance == *instance) {
            Some(origin) => origin.pods += 1,
            None => self.origins.push(Origin {
                group: group.clone(),
                instance: instance.clone(),
                pods: 1,
            }),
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
    pub(super) fn set_missing(&mut self, missing: u32) {
        self.missing = missing;
        let mut left = missing;
        for origin in self.origins.iter_mut().rev() {
            origin.pods = origin.pods.min(left);
            left -= origin.pods;
        }
        self.origins.retain(|it| it.pods > 0);
    }

    /// Whether its `spec.replicas` is its number of pods. A blue-green Rollout has twice as many.
    pub(super) fn counts_pods(&self) -> bool {
        self.workload.api_version.starts_with("apps/")
    }

    /// Whether its budget shows that no replacement has turned ready since a recent list.
    pub(super) fn is_unchanged(&self, budgets: &[Budget], now: Timestamp) -> bool {
        let is_own = |it: &&Budget| {
            it.namespace == self.workload.namespace && Some(&it.name) == self.budget.as_ref()
        };
        let ready = self.ready_before.saturating_sub(self.missing);
        self.missing > 0
            && !self.troubled
            && !self.unplaced
            && !has_lasted(self.listed_at, TROUBLE_SHOWS, now)
            && budgets.iter().find(is_own).is_some_and(|it| it.current_healthy == ready)
    }

    /// Starts counting afresh, from no more than `most` pods.
    pub(super) fn rebase(&mut self, pods: &[Pod], most: u32) {
        self.ready_before = (self.staying(pods).filter(|pod| pod.ready).count() as u32).min(most);
        self.running_before = self.running(pods).min(most);
        self.newest_before = pods.iter().map(|pod| pod.created_at).max().unwrap_or_default();
        let unready = pods.iter().filter(|pod| !pod.ready && pod.is_active());
        self.unready_before = unready.map(|pod| pod.id.uid.clone()).collect();
        (self.returns, self.warning) = (Returns::AtOnce, None);
    }

    pub(super) fn recount(&mut self, pods: &[Pod], now: Timestamp) {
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

    /// A replacement that is known to be failing, with the words for it.
    pub(super) fn failing<'p>(&self, pods: &'p [Pod]) -> Option<(&'p Pod, String)> {
        let in_trouble = self.replacements(pods).find_map(|pod| Some((pod, pod.trouble.clone()?)));
        let relapsed =
            || self.replacements(pods).find(|pod| pod.relapsed && !self.is_expecting(pods));
        in_trouble
            .or_else(|| Some((relapsed()?, "it was, and now fails its readiness probe".to_owned())))
    }
}

#[cfg(test)]
mod tests;
