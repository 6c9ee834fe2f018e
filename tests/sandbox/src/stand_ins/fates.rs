//! What becomes of a pod once a kubelet has it.

use std::time::Duration;

use anyhow::Result;

use super::{StandIns, State, nodes::Image, probes::Readiness, status::Health};
use crate::pod::{Pod, RUN_TIME, START_TIME};

/// How long a pod that fails late is ready.
const GOOD_SPELL: Duration = Duration::from_secs(5);

/// How a pod goes wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It takes this long to start, and is then well.
    SlowToStart(Duration),
    Crashes,
    /// It runs, and never passes its readiness probe.
    Unready,
    /// It stays in ContainerCreating. Only an Event, `FailedCreatePodSandBox`, says why.
    StuckCreating,
    /// It is ready for five seconds, then fails its probe for good. Its container keeps running.
    FailsLate,
}

impl Image {
    fn fate_of(self, pod: &Pod) -> Option<Fate> {
        let fate = match self {
            Self::Good | Self::NeverJoins | Self::LittleRoom => return None,
            Self::DaemonSetsNeverRun => {
                return (pod.owner_kind == "DaemonSet").then_some(Fate::StuckCreating);
            }
            Self::PodsCrash => Fate::Crashes,
            Self::PodsUnready => Fate::Unready,
            Self::PodsStuckCreating => Fate::StuckCreating,
            Self::PodsFailLate => Fate::FailsLate,
        };
        pod.is_movable().then_some(fate)
    }
}

impl State {
    fn fate_of(&self, pod: &Pod, node: &str) -> Option<Fate> {
        let by_image = self.hosts.get(node).and_then(|host| host.machine.image.fate_of(pod));
        by_image.or_else(|| {
            let name = pod.qualified_name();
            let found = self.fates.iter().find(|(prefix, _)| name.starts_with(prefix.as_str()));
            found.map(|(_, fate)| *fate)
        })
    }
}

impl StandIns {
    /// Starts a pod's containers, and returns when they have nothing more to tell.
    pub(super) async fn run_containers(&self, pod: &Pod, node: &str) -> Result<()> {
        let fate = self.state().fate_of(pod, node);
        let start_time = match fate {
            Some(Fate::SlowToStart(time)) => time,
            _ => pod.own_time(START_TIME).unwrap_or(self.timings.pod_start),
        };
        if !self.is_on_after(start_time, node).await {
            return Ok(());
        }
        match fate {
            None | Some(Fate::SlowToStart(_)) => self.run_well(pod, node).await,
            Some(Fate::Crashes) => self.crash(pod).await,
            Some(Fate::Unready) => self.fail_probe(pod).await,
            Some(Fate::StuckCreating) => {
                self.report_health(pod, Health::Creating).await?;
                let message = "Failed to create pod sandbox: failed to assign an IP address";
                self.warn(pod, "FailedCreatePodSandBox", message).await
            }
            Some(Fate::FailsLate) => {
                self.report_health(pod, Health::Ready).await?;
                if self.is_on_after(GOOD_SPELL, node).await {
                    self.fail_probe(pod).await?;
                }
                Ok(())
            }
        }
    }

    async fn run_well(&self, pod: &Pod, node: &str) -> Result<()> {
        if let Some(readiness) = Readiness::of(pod) {
            return self.follow_peers(pod, node, readiness).await;
        }
        self.report_health(pod, Health::Ready).await?;
        if let Some(run_time) = pod.own_time(RUN_TIME)
            && self.is_on_after(run_time, node).await
        {
            self.state().mark_stopped(pod);
            self.report_health(pod, Health::Completed).await?;
        }
        Ok(())
    }

    pub async fn crash(&self, pod: &Pod) -> Result<()> {
        self.report_health(pod, Health::Crashing).await
    }

    async fn fail_probe(&self, pod: &Pod) -> Result<()> {
        self.report_health(pod, Health::Unready).await?;
        let message = "Readiness probe failed: HTTP probe failed with statuscode: 503";
        self.warn(pod, "Unhealthy", message).await
    }
}
