//! Turns the history into a score. It replays every watch event, so no dip is too short to see.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    allowances::{Allowances, Budget},
    score::{BalancerScore, Score, WorkloadScore},
};
use crate::{
    history::{Entry, Fleet, Happening},
    pod::Pod,
};

/// What came before `start` only sets the scene.
pub(super) fn score(
    history: &[Entry],
    start: Instant,
    end: Instant,
    allowances: &Allowances,
) -> Score {
    let (earlier, later) = history.split_at(history.partition_point(|entry| entry.at < start));
    let mut replay = Replay::new(allowances);
    for entry in earlier {
        replay.apply(&entry.happening, Duration::ZERO);
    }
    replay.begin_scoring();
    for entry in later {
        replay.apply(&entry.happening, entry.at.min(end) - start);
    }
    Score { duration: end - start, ..replay.score }
}

struct Replay<'a> {
    allowances: &'a Allowances,
    /// The pods that serve, by UID.
    serving: BTreeMap<String, Arc<Pod>>,
    serving_per_workload: BTreeMap<String, usize>,
    /// When a pod of each workload last turned ready.
    last_gain: BTreeMap<String, Duration>,
    /// The UIDs of movable pods that have a node and have not begun to leave it.
    placed: BTreeSet<String>,
    killed: BTreeSet<String>,
    evicted: BTreeSet<String>,
    fleet: Fleet,
    healthy_targets: BTreeMap<String, usize>,
    score: Score,
}

impl<'a> Replay<'a> {
    fn new(allowances: &'a Allowances) -> Self {
        Self {
            allowances,
            serving: BTreeMap::new(),
            serving_per_workload: BTreeMap::new(),
            last_gain: BTreeMap::new(),
            placed: BTreeSet::new(),
            killed: BTreeSet::new(),
            evicted: BTreeSet::new(),
            fleet: Fleet::default(),
            healthy_targets: BTreeMap::new(),
            score: Score::default(),
        }
    }

    fn begin_scoring(&mut self) {
        self.last_gain.clear();
        let mut score = Score {
            pods_at_start: self.placed.len(),
            fleet: vec![(Duration::ZERO, self.fleet)],
            breakdowns: std::mem::take(&mut self.score.breakdowns),
            ..Score::default()
        };
        for (name, workload) in &self.allowances.workloads {
            let ready = self.serving_per_workload.get(name).copied().unwrap_or(0);
            let member = self.serving.values().find(|pod| pod.workload == *name);
            let mut budgets = self.allowances.budgets.iter();
            let budget = member.and_then(|pod| budgets.find(|budget| budget.covers(pod)));
            let loss = budget.map_or(workload.loss_without_budget(), |budget| {
                self.serving_under(budget).saturating_sub(budget.pods_needed)
            });
            let figures = WorkloadScore {
                replicas: workload.replicas,
                lowest_ready: ready,
                lowest_allowed: ready.min(workload.replicas).saturating_sub(loss),
                shortest_rest: None,
            };
            score.workloads.insert(name.clone(), figures);
        }
        for (name, count) in &self.healthy_targets {
            let figures = BalancerScore { healthy_at_start: *count, lowest_healthy: *count };
            score.balancers.insert(name.clone(), figures);
        }
        self.score = score;
    }

    fn apply(&mut self, happening: &Happening, time: Duration) {
        match happening {
            Happening::PodSeen(pod) => self.pod_changed(pod, pod.terminating, time),
            Happening::PodGone(pod) => {
                self.score.timeline.pods_gone.push(time);
                self.pod_changed(pod, true, time);
            }
            Happening::PodKilled(pod) => {
                self.killed.insert(pod.uid.clone());
                let node = pod.node.as_deref().unwrap_or_default();
                let pod_and_node = format!("{} on {node}", pod.qualified_name());
                self.score.pods_killed.push(pod_and_node);
                self.pod_changed(pod, true, time);
            }
            Happening::NodeCordoned => self.score.timeline.cordons.push(time),
            Happening::Fleet(fleet) => {
                self.fleet = *fleet;
                self.score.fleet.push((time, *fleet));
            }
            Happening::HealthyTargets { balancer, count } => {
                self.healthy_targets.insert(balancer.clone(), *count);
                if let Some(figures) = self.score.balancers.get_mut(balancer) {
                    figures.lowest_healthy = figures.lowest_healthy.min(*count);
                }
            }
            Happening::DeadTarget { balancer, instance } => {
                let target = format!("{instance} in {balancer}, at {:.1}s", time.as_secs_f64());
                self.score.dead_targets.push(target);
            }
            Happening::Breakdown(cause) => self.score.breakdowns.push(cause.clone()),
        }
    }

    fn pod_changed(&mut self, pod: &Arc<Pod>, leaving: bool, time: Duration) {
        let leaving = leaving || self.killed.contains(&pod.uid);
        if pod.evicted && self.evicted.insert(pod.uid.clone()) {
            self.score.evicted.push(pod.qualified_name());
            self.score.timeline.evictions.push(time);
        }

        if leaving {
            if self.placed.remove(&pod.uid) {
                self.score.moved.push(pod.qualified_name());
                if pod.runs_once && !pod.finished {
                    self.score.cut_short.push(pod.qualified_name());
                }
            }
        } else if pod.is_movable() && pod.node.is_some() {
            self.placed.insert(pod.uid.clone());
        } else {
            self.placed.remove(&pod.uid);
        }

        if pod.is_serving() && !leaving {
            if self.serving.insert(pod.uid.clone(), pod.clone()).is_none() {
                self.score.timeline.pods_ready.push(time);
                for workload in self.allowances.workloads_of(pod) {
                    self.last_gain.insert(workload.clone(), time);
                    *self.serving_per_workload.entry(workload).or_default() += 1;
                }
            }
        } else if self.serving.remove(&pod.uid).is_some() {
            for workload in self.allowances.workloads_of(pod) {
                self.count_loss(&workload, time);
            }
            // A pod that crashes or finishes by itself breaks no budget.
            if leaving {
                self.check_budgets(pod);
            }
        }
    }

    fn count_loss(&mut self, workload: &str, time: Duration) {
        let ready = self.serving_per_workload.entry(workload.to_owned()).or_default();
        *ready = ready.saturating_sub(1);
        if let Some(figures) = self.score.workloads.get_mut(workload) {
            figures.lowest_ready = figures.lowest_ready.min(*ready);
            let rest = self.last_gain.get(workload).map(|gain| time.saturating_sub(*gain));
            figures.shortest_rest = figures.shortest_rest.into_iter().chain(rest).min();
        }
    }

    fn check_budgets(&mut self, pod: &Pod) {
        let budgets = &self.allowances.budgets;
        for budget in budgets.iter().filter(|budget| budget.covers(pod)) {
            let left = self.serving_under(budget);
            if left < budget.pods_needed {
                self.score.budgets_broken.push(format!(
                    "{} needs {} ready pods and had {left} once {} left",
                    budget.name, budget.pods_needed, pod.name
                ));
            }
        }
    }

    fn serving_under(&self, budget: &Budget) -> usize {
        let serving = self.serving.values();
        serving.filter(|pod| budget.covers(pod)).count()
    }
}

#[cfg(test)]
mod tests;
