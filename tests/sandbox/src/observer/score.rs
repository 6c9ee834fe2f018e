//! The observer's and the prober's figures for one run.

use std::{collections::BTreeMap, fmt, time::Duration};

use crate::history::Fleet;

#[derive(Clone, Debug, Default)]
pub struct Score {
    pub duration: Duration,
    /// Pods that had to move and died with their instance, as `namespace/name on node`.
    pub pods_killed: Vec<String>,
    pub budgets_broken: Vec<String>,
    /// Local persistent volumes whose machine lost power.
    pub volumes_lost: Vec<String>,
    /// Run-once pods that left before they had finished. It is no harm once they have had their time.
    pub cut_short: Vec<String>,
    /// Pods that the Eviction API ended, as `namespace/name`, in order.
    pub evicted: Vec<String>,
    /// Pods that left a node in any way, in order. DaemonSet and finished pods do not count.
    pub moved: Vec<String>,
    /// Pods that could move.
    pub pods_at_start: usize,
    /// Each change in the number of machines, with the time since the start.
    pub fleet: Vec<(Duration, Fleet)>,
    pub timeline: Timeline,
    /// Deployments, StatefulSets, Rollouts and custom resources that keep pods, by `namespace/name`.
    pub workloads: BTreeMap<String, WorkloadScore>,
    pub balancers: BTreeMap<String, BalancerScore>,
    /// Instances that lost power while a load balancer still used them.
    pub dead_targets: Vec<String>,
    /// Every difference in groups, nodes and replica counts between the start and now.
    pub differences: Vec<String>,
    /// Failures of the sandbox itself.
    pub breakdowns: Vec<String>,
}

/// When things happened, since the start and in order.
#[derive(Clone, Debug, Default)]
pub struct Timeline {
    pub cordons: Vec<Duration>,
    pub evictions: Vec<Duration>,
    pub pods_gone: Vec<Duration>,
    pub pods_ready: Vec<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WorkloadScore {
    pub replicas: usize,
    pub lowest_ready: usize,
    /// What its budget needs; without one, all but one replica or a quarter of them.
    pub lowest_allowed: usize,
    /// The least time from one of its pods turning ready to the loss of the next.
    pub shortest_rest: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BalancerScore {
    pub healthy_at_start: usize,
    pub lowest_healthy: usize,
}

impl Score {
    /// One line for each thing that a roll must never do. Empty after a clean run.
    pub fn harm(&self) -> Vec<String> {
        let mut harm = self.harm_to_workloads();
        let changes = self.differences.iter();
        harm.extend(changes.map(|change| format!("not as before: {change}")));
        harm
    }

    /// [`Self::harm`] without the differences, for runs in which others change things too.
    pub fn harm_to_workloads(&self) -> Vec<String> {
        let lists = [
            ("the sandbox broke down", &self.breakdowns),
            ("pod killed", &self.pods_killed),
            ("budget broken", &self.budgets_broken),
            ("local volume lost", &self.volumes_lost),
            ("requests routed to a dead instance", &self.dead_targets),
        ];
        let mut harm = Vec::new();
        for (kind, cases) in lists {
            harm.extend(cases.iter().map(|case| format!("{kind}: {case}")));
        }
        for (name, figures) in &self.workloads {
            if figures.lowest_ready < figures.lowest_allowed {
                harm.push(format!(
                    "{name} fell to {} ready pods, below the {} allowed",
                    figures.lowest_ready, figures.lowest_allowed
                ));
            }
        }
        for (name, figures) in &self.balancers {
            if figures.lowest_healthy == 0 && figures.healthy_at_start > 0 {
                harm.push(format!("{name} lost its last healthy target"));
            }
        }
        harm
    }

    /// Workloads that had a moment with no ready pod. `surgeWorkloads` is meant to leave none.
    pub fn gaps(&self) -> Vec<String> {
        self.workloads
            .iter()
            .filter(|(_, figures)| figures.replicas > 0 && figures.lowest_ready == 0)
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub fn moves_per_pod(&self) -> f64 {
        self.moved.len() as f64 / self.pods_at_start.max(1) as f64
    }

    pub fn peak_instances(&self) -> usize {
        let counts = self.fleet.iter().map(|(_, fleet)| fleet.instances);
        counts.max().unwrap_or(0)
    }

    pub fn instance_seconds(&self) -> f64 {
        let ends = self.fleet.iter().skip(1).map(|(time, _)| *time);
        self.fleet
            .iter()
            .zip(ends.chain([self.duration]))
            .map(|((start, fleet), end)| {
                end.saturating_sub(*start).as_secs_f64() * fleet.instances as f64
            })
            .sum()
    }
}

impl fmt::Display for Score {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let harm = self.harm();
        let seconds = self.duration.as_secs();
        if harm.is_empty() {
            writeln!(out, "The observer saw no harm in {seconds}s.")?;
        } else {
            writeln!(out, "The observer saw harm in {seconds}s:")?;
        }
        for line in harm {
            writeln!(out, "  {line}")?;
        }

        writeln!(out)?;
        let figures = [
            ("Pods killed", self.pods_killed.len().to_string()),
            ("Budgets broken", self.budgets_broken.len().to_string()),
            ("Evictions", self.evicted.len().to_string()),
            ("Moves per pod", format!("{:.2}", self.moves_per_pod())),
            ("Peak instances", self.peak_instances().to_string()),
            ("Instance-seconds", format!("{:.0}", self.instance_seconds())),
            ("Dead targets in use", self.dead_targets.len().to_string()),
            ("Changes left", self.differences.len().to_string()),
        ];
        for (name, figure) in figures {
            writeln!(out, "  {name:<20}{figure:>6}")?;
        }

        let names = self.workloads.keys().chain(self.balancers.keys());
        let width = names.map(String::len).fold("LOAD BALANCER".len(), usize::max);
        if !self.workloads.is_empty() {
            let title = "WORKLOAD";
            writeln!(out, "\n{title:width$}  REPLICAS  LOWEST READY  ALLOWED")?;
        }
        for (name, figures) in &self.workloads {
            writeln!(
                out,
                "{name:width$}  {:>8}  {:>12}  {:>7}",
                figures.replicas, figures.lowest_ready, figures.lowest_allowed
            )?;
        }
        if !self.balancers.is_empty() {
            let title = "LOAD BALANCER";
            writeln!(out, "\n{title:width$}   TARGETS  LOWEST HEALTHY")?;
        }
        for (name, figures) in &self.balancers {
            writeln!(
                out,
                "{name:width$}  {:>8}  {:>14}",
                figures.healthy_at_start, figures.lowest_healthy
            )?;
        }
        Ok(())
    }
}
