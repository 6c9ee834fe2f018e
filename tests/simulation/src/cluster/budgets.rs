//! Disruption budgets, as their controller computes them.

use roll::model::{Budget, NodeName};

use super::spec::Limit;
use super::{App, AppKey, MemoryCluster};

impl App {
    pub fn budgets(&self) -> Vec<Budget> {
        let limits = self.spec.budgets.iter().filter(|_| !self.is_budget_lifted);
        limits.enumerate().map(|(index, limit)| self.budget(index, *limit)).collect()
    }

    fn budget(&self, index: usize, limit: Limit) -> Budget {
        let (namespace, name) = self.spec.namespace_and_name();
        let healthy = if self.spec.budget_lag.is_some() {
            self.reported_healthy
        } else {
            self.serving.len() as u32
        };
        let share = |percent: u32| (self.replicas * percent).div_ceil(100);
        let mut budget = Budget {
            namespace: namespace.to_owned(),
            name: if index == 0 { name.to_owned() } else { format!("{name}-{}", index + 1) },
            selector: Some(self.selector.clone()),
            operator_owned: self.spec.operator.is_some(),
            current_healthy: healthy,
            expected_pods: self.replicas,
            ..Budget::default()
        };
        budget.desired_healthy = match limit {
            // With a count in minAvailable, the controller counts pods and asks no owner.
            Limit::MinAvailable(count) => {
                (budget.expected_pods, budget.min_available) =
                    (self.pods.len() as u32, Some(count));
                count
            }
            Limit::MinAvailablePercent(percent) => {
                budget.min_available_percent = Some(percent);
                share(percent)
            }
            Limit::MaxUnavailable(count) => self.replicas.saturating_sub(count),
            Limit::MaxUnavailablePercent(percent) => self.replicas - share(percent),
        };
        // A failed sync keeps the figures of the last good one.
        budget.sync_failed = self.finished_job.is_some() && budget.min_available.is_none();
        if budget.expected_pods > 0 && !budget.sync_failed {
            budget.disruptions_allowed = healthy.saturating_sub(budget.desired_healthy);
        }
        budget
    }
}

impl MemoryCluster {
    pub(super) fn sync_budgets(&mut self, app: AppKey) {
        self.apps[app].reported_healthy = self.apps[app].serving.len() as u32;
    }

    pub(super) fn alert_storage_operators(&mut self, name: &NodeName) {
        let Some(node) = self.nodes.get(name) else { return };
        let lifts = |app: AppKey| self.apps[app].spec.lifts_budget;
        let agents: Vec<_> =
            node.residents.iter().map(|(_, app)| *app).filter(|app| lifts(*app)).collect();
        let is_bare = || {
            self.movable_pods(name).all(|it| {
                self.apps[it.app].spec.pin.is_some()
                    || it.ignored_cordon
                    || it.pod.containers_stopped
            })
        };
        let is_lifted = !agents.is_empty() && node.node.unschedulable && is_bare();
        for app in agents {
            self.apps[app].is_budget_lifted = is_lifted;
        }
    }
}
