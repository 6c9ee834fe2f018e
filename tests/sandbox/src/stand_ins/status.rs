//! What a kubelet tells the API server about a pod.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{StandIns, State, unless_overtaken};
use crate::pod::Pod;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Creating,
    /// Runs, and fails its readiness probe.
    Unready,
    /// The same to see, but its peers may yet make it ready.
    Standby,
    Ready,
    Crashing,
    Completed,
    Killed,
}

/// The last that was told of a pod.
#[derive(Clone, Copy)]
pub(super) struct Report {
    pub health: Health,
    pub started: Timestamp,
    /// When it last turned ready or unready.
    transition: Timestamp,
}

impl Report {
    fn after(last: Option<Self>, health: Health, now: Timestamp) -> Self {
        let unchanged = last.filter(|it| (it.health == Health::Ready) == (health == Health::Ready));
        Self {
            health,
            started: last.map_or(now, |it| it.started),
            transition: unchanged.map_or(now, |it| it.transition),
        }
    }

    fn status(self, pod: &Pod) -> Value {
        let (phase, state) = match self.health {
            Health::Creating => ("Pending", json!({"waiting": {"reason": "ContainerCreating"}})),
            Health::Unready | Health::Standby | Health::Ready => {
                ("Running", json!({"running": {"startedAt": self.started.to_string()}}))
            }
            Health::Crashing => {
                let message = "back-off 10s restarting failed container";
                ("Running", json!({"waiting": {"reason": "CrashLoopBackOff", "message": message}}))
            }
            Health::Completed => {
                ("Succeeded", json!({"terminated": {"exitCode": 0, "reason": "Completed"}}))
            }
            Health::Killed => {
                ("Failed", json!({"terminated": {"exitCode": 143, "reason": "Error"}}))
            }
        };
        let (ready, started) = (self.health == Health::Ready, state["running"].is_object());
        let answer = if ready { "True" } else { "False" };
        let since = self.transition.to_string();
        let conditions = json!([
            {"type": "ContainersReady", "status": answer, "lastTransitionTime": since},
            {"type": "Ready", "status": answer, "lastTransitionTime": since},
            // A kubelet says so also of a pod that was created with its node's name.
            {"type": "PodScheduled", "status": "True"},
        ]);
        let containers: Vec<Value> = pod
            .containers
            .iter()
            .map(|name| json!({"name": name, "ready": ready, "started": started, "state": state}))
            .collect();
        json!({"phase": phase, "conditions": conditions, "containerStatuses": containers})
    }
}

impl State {
    pub(super) fn last_report(&self, pod: &Pod) -> Option<Report> {
        self.containers.get(&pod.uid)?.report
    }

    fn next_report(&mut self, pod: &Pod, health: Health) -> Report {
        let report = Report::after(self.last_report(pod), health, Timestamp::now());
        if let Some(containers) = self.containers.get_mut(&pod.uid) {
            containers.report = Some(report);
        }
        report
    }
}

impl StandIns {
    pub(super) async fn report_health(&self, pod: &Pod, health: Health) -> Result<()> {
        let report = self.state().next_report(pod, health);
        self.set_status(pod, report.status(pod)).await
    }

    pub(super) async fn set_status(&self, pod: &Pod, status: Value) -> Result<()> {
        let patch = json!({"metadata": {"uid": pod.uid}, "status": status});
        unless_overtaken(self.api.patch_status(&pod.path(), &patch).await)
    }

    /// Records a warning Event. Of some failures, a kubelet tells in no other way.
    pub(super) async fn warn(&self, pod: &Pod, reason: &str, message: &str) -> Result<()> {
        let now = Timestamp::now().to_string();
        let event = json!({
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"namespace": pod.namespace, "name": format!("{}.{}", pod.name, pod.uid)},
            "involvedObject": {
                "apiVersion": "v1",
                "kind": "Pod",
                "namespace": pod.namespace,
                "name": pod.name,
                "uid": pod.uid,
            },
            "type": "Warning",
            "reason": reason,
            "message": message,
            "source": {"component": "kubelet", "host": pod.node},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        unless_overtaken(self.api.create(&event).await)
    }
}

#[cfg(test)]
mod tests;
