//! Pods, and how they are doing.

use jiff::SignedDuration;
use prost::Message;
use roll::model::{Labels, NodeName, POD_ANNOTATIONS, Pod, PodId, Uid};
use serde::Deserialize;

use super::needs::PodSpec;
use super::{Condition, Metadata, Present, Time};
use crate::failure::one_line;

/// A kubelet's first report of Ready=False comes this close to the pod's start, or closer.
const FIRST_REPORT: SignedDuration = SignedDuration::from_secs(2);
const MERELY_STARTING: [&str; 3] = ["", "ContainerCreating", "PodInitializing"];

#[derive(Deserialize, Message)]
#[serde(default)]
pub(crate) struct PodObject {
    #[prost(message, required, tag = "1")]
    metadata: Metadata,
    #[prost(message, required, tag = "2")]
    spec: PodSpec,
    #[prost(message, required, tag = "3")]
    status: Status,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    #[prost(string, tag = "1")]
    phase: String,
    #[prost(message, required, tag = "7")]
    start_time: Time,
    #[prost(message, repeated, tag = "2")]
    conditions: Vec<Condition>,
    #[prost(message, repeated, tag = "8")]
    container_statuses: Vec<ContainerStatus>,
    #[prost(message, repeated, tag = "10")]
    init_container_statuses: Vec<ContainerStatus>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct ContainerStatus {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(message, required, tag = "2")]
    state: State,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct State {
    #[prost(message, optional, tag = "2")]
    running: Option<Present>,
    #[prost(message, optional, tag = "1")]
    waiting: Option<Waiting>,
    #[prost(message, optional, tag = "3")]
    terminated: Option<Terminated>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct Waiting {
    #[prost(string, tag = "1")]
    reason: String,
    #[prost(string, tag = "2")]
    message: String,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    #[prost(string, tag = "3")]
    reason: String,
    #[prost(int32, tag = "1")]
    exit_code: i32,
}

impl PodObject {
    pub(crate) fn into_model(self) -> Pod {
        let Self { metadata, spec, status } = self;
        let controller = metadata.controller();
        let finished = matches!(status.phase.as_str(), "Succeeded" | "Failed");
        let ready = status.condition("Ready", "True").is_some();
        let is_fine_or_leaving = ready || finished || metadata.deletion_timestamp.get().is_some();
        let claims =
            spec.volumes.iter().filter_map(|it| it.source.persistent_volume_claim.as_ref());
        let claims = claims.map(|it| it.claim_name.clone()).collect();
        let ephemeral = spec.volumes.iter().filter(|it| it.source.ephemeral.is_some());
        let ephemeral_claims: Vec<_> =
            ephemeral.map(|it| format!("{}-{}", metadata.name, it.name)).collect();
        let readiness = status.conditions.iter().find(|it| it.kind == "Ready");
        let readiness_since = readiness.and_then(|it| it.last_transition_time.get());
        let changed_since_start = (readiness_since
            .zip(status.start_time.get().or(metadata.creation_timestamp.get())))
        .is_some_and(|(change, start)| change.duration_since(start) > FIRST_REPORT);
        let running = status.phase == "Running";
        // Collected anew, since a map that was emptied keeps its memory.
        let annotations = metadata.annotations.into_iter();
        let annotations = annotations.filter(|(key, _)| POD_ANNOTATIONS.contains(&key.as_str()));
        Pod {
            node: (!spec.node_name.is_empty()).then(|| NodeName::new(&spec.node_name)),
            created_at: metadata.creation_timestamp.get().unwrap_or_default(),
            running,
            readiness_since,
            relapsed: running && !ready && changed_since_start,
            grace_seconds: spec.termination_grace_period_seconds.clamp(0, u32::MAX.into()) as u32,
            runs_once: !matches!(spec.restart_policy.as_str(), "" | "Always"),
            named_its_node: metadata.managed_fields.iter().any(|it| it.has_node_name()),
            deletion_due: metadata.deletion_timestamp.get(),
            annotations: annotations.collect::<Labels>().into(),
            controller: controller.map(Into::into),
            finished,
            ready,
            containers_stopped: status.shows_stopped(&spec),
            trouble: if is_fine_or_leaving { None } else { status.trouble() },
            priority: spec.priority,
            has_empty_dir: spec.volumes.iter().any(|it| it.source.empty_dir.is_some())
                || !ephemeral_claims.is_empty(),
            claims,
            ephemeral_claims,
            needs: spec.into_needs(&metadata.namespace, &metadata.labels).into(),
            labels: metadata.labels.into(),
            id: PodId {
                namespace: metadata.namespace,
                name: metadata.name,
                uid: Uid::new(metadata.uid),
            },
        }
    }
}

impl Status {
    fn condition(&self, kind: &str, status: &str) -> Option<&Condition> {
        self.conditions.iter().find(|it| it.kind == kind && it.status == status)
    }

    fn states(&self) -> impl Iterator<Item = &State> {
        self.init_container_statuses.iter().chain(&self.container_statuses).map(|it| &it.state)
    }

    /// A container that has no status may be running.
    fn shows_stopped(&self, spec: &PodSpec) -> bool {
        let has_status = |name: &str| self.container_statuses.iter().any(|it| it.name == name);
        !spec.containers.is_empty()
            && spec.containers.iter().all(|it| has_status(&it.name))
            && self.states().all(|it| it.running.is_none())
    }

    fn trouble(&self) -> Option<String> {
        match self.condition("PodScheduled", "False") {
            Some(condition) => Some(words(&condition.reason, &condition.message)),
            None => self.states().find_map(State::trouble),
        }
    }
}

impl State {
    fn trouble(&self) -> Option<String> {
        match (&self.waiting, &self.terminated) {
            (Some(halt), _) if !MERELY_STARTING.contains(&halt.reason.as_str()) => {
                Some(words(&halt.reason, &halt.message))
            }
            // Its message is the container's own output, which is not ours to pass on.
            (_, Some(halt)) if halt.exit_code != 0 => {
                Some(words(&halt.reason, &format!("exit code {}", halt.exit_code)))
            }
            _ => None,
        }
    }
}

pub(super) fn words(reason: &str, message: &str) -> String {
    match (reason, message) {
        (only, "") | ("", only) => one_line(only),
        _ => one_line(&format!("{reason}: {message}")),
    }
}

#[cfg(test)]
mod tests;
