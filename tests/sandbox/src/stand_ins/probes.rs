//! Readiness that depends on a workload's other pods.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::{StandIns, State, nodes::Power, status::Health};
use crate::pod::{LEADER_ONLY, Pod, QUORUM};

const PROBE_PERIOD: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(super) enum Readiness {
    /// The pod that has run longest leads, and it alone is ready.
    LeaderOnly,
    /// All are ready while so many run, and none otherwise.
    Quorum(usize),
}

impl Readiness {
    pub fn of(pod: &Pod) -> Option<Self> {
        if pod.annotations.contains_key(LEADER_ONLY) {
            return Some(Self::LeaderOnly);
        }
        pod.annotations.get(QUORUM)?.parse().ok().map(Self::Quorum)
    }
}

impl State {
    /// `None` unless it is in a state to take part.
    fn member_since(&self, pod: &Pod) -> Option<Timestamp> {
        let report = self.last_report(pod)?;
        let takes_part = matches!(report.health, Health::Standby | Health::Ready)
            && !pod.terminating
            && self.power(pod.node.as_deref()?) == Power::On;
        takes_part.then_some(report.started)
    }

    fn change_of_health(&self, pod: &Pod, readiness: Readiness) -> Option<Health> {
        self.member_since(self.pods.get(&pod.uid)?)?;
        let peers = self.pods.values().filter(|peer| peer.workload == pod.workload);
        let members = peers.filter_map(|peer| Some((self.member_since(peer)?, &peer.uid)));
        let passes = match readiness {
            Readiness::LeaderOnly => members.min().is_some_and(|(_, uid)| *uid == pod.uid),
            Readiness::Quorum(needed) => members.count() >= needed,
        };
        let health = if passes { Health::Ready } else { Health::Standby };
        (self.last_report(pod)?.health != health).then_some(health)
    }
}

impl StandIns {
    pub(super) async fn follow_peers(
        &self,
        pod: &Pod,
        node: &str,
        readiness: Readiness,
    ) -> Result<()> {
        self.report_health(pod, Health::Standby).await?;
        while self.is_on_after(PROBE_PERIOD, node).await {
            let change = self.state().change_of_health(pod, readiness);
            if let Some(health) = change {
                self.report_health(pod, health).await?;
            }
        }
        Ok(())
    }
}
