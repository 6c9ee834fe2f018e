//! Owners of pods, their budgets and their autoscalers.

use roll::model::{Budget, DaemonSet, Selector, Workload, WorkloadId};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::Metadata;
use super::needs::PodSpec;
use super::selector::LabelSelector;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct WorkloadObject {
    metadata: Metadata,
    /// A custom resource may have anything here.
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WorkloadSpec {
    replicas: Value,
    selector: Value,
    strategy: Value,
    min_ready_seconds: Value,
    pod_management_policy: Value,
    update_strategy: Value,
    ordinals: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StatefulSetStatus {
    observed_generation: u64,
    replicas: u32,
    updated_replicas: u32,
}

fn lenient<T: DeserializeOwned + Default>(raw: Option<Box<RawValue>>) -> T {
    raw.and_then(|it| serde_json::from_str(it.get()).ok()).unwrap_or_default()
}

impl WorkloadObject {
    /// Items of a list do not state their kind. `None` if the workload is being deleted.
    pub(crate) fn into_model(self, api_version: &str, kind: &str) -> Option<Workload> {
        let Self { metadata, spec, status } = self;
        if metadata.deletion_timestamp.get().is_some() {
            return None;
        }
        let spec: WorkloadSpec = lenient(spec);
        let is_stateful_set = kind == "StatefulSet";
        let is_updating = is_stateful_set && spec.update_strategy["type"] == "RollingUpdate" && {
            let status: StatefulSetStatus = lenient(status);
            let held_back = count(&spec.update_strategy["rollingUpdate"]["partition"]).unwrap_or(0);
            status.observed_generation < metadata.generation
                || status.updated_replicas < status.replicas.saturating_sub(held_back)
        };
        Some(Workload {
            min_ready_seconds: count(&spec.min_ready_seconds).unwrap_or(0),
            is_ordered: is_stateful_set && spec.pod_management_policy != "Parallel",
            first_ordinal: count(&spec.ordinals["start"]).unwrap_or(0),
            is_updating,
            controller: metadata.controller(),
            id: WorkloadId {
                namespace: metadata.namespace,
                name: metadata.name,
                kind: kind.to_owned(),
                api_version: api_version.to_owned(),
            },
            replicas: count(&spec.replicas),
            selector: label_selector(spec.selector),
            recreates: spec.strategy["type"].as_str() == Some("Recreate"),
        })
    }
}

fn count(value: &Value) -> Option<u32> {
    u32::try_from(value.as_u64()?).ok()
}

fn percent(value: &Value) -> Option<u32> {
    value.as_str()?.strip_suffix('%')?.parse().ok()
}

/// A selector of another form must not pass for an empty one, which matches every pod.
fn label_selector(value: Value) -> Option<Selector> {
    let selector = serde_json::from_value::<LabelSelector>(value).ok()?.into_model();
    (!selector.0.is_empty()).then_some(selector)
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct DaemonSetObject {
    metadata: Metadata,
    spec: DaemonSetSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DaemonSetSpec {
    template: PodTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PodTemplate {
    spec: PodSpec,
}

impl DaemonSetObject {
    /// `None` if it is being deleted.
    pub(crate) fn into_model(self) -> Option<DaemonSet> {
        let Self { metadata, spec } = self;
        metadata.deletion_timestamp.get().is_none().then(|| DaemonSet {
            name: format!("{}/{}", metadata.namespace, metadata.name),
            needs: spec.template.spec.into_needs(&metadata.namespace, &metadata.labels),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct BudgetObject {
    metadata: Metadata,
    spec: BudgetSpec,
    status: BudgetStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetSpec {
    selector: Option<LabelSelector>,
    min_available: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BudgetStatus {
    disruptions_allowed: i32,
    current_healthy: i32,
    desired_healthy: i32,
    expected_pods: i32,
    conditions: Option<Vec<BudgetCondition>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BudgetCondition {
    reason: String,
}

impl BudgetObject {
    pub(crate) fn into_model(self) -> Budget {
        let Self { metadata, spec, status } = self;
        let at_least_zero = |number: i32| u32::try_from(number).unwrap_or(0);
        Budget {
            namespace: metadata.namespace,
            name: metadata.name,
            selector: spec.selector.map(LabelSelector::into_model),
            operator_owned: !metadata.owner_references.is_empty(),
            min_available: count(&spec.min_available),
            min_available_percent: percent(&spec.min_available),
            sync_failed: status.conditions.iter().flatten().any(|it| it.reason == "SyncFailed"),
            disruptions_allowed: at_least_zero(status.disruptions_allowed),
            current_healthy: at_least_zero(status.current_healthy),
            desired_healthy: at_least_zero(status.desired_healthy),
            expected_pods: at_least_zero(status.expected_pods),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct AutoscalerObject {
    metadata: Metadata,
    spec: AutoscalerSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AutoscalerSpec {
    scale_target_ref: ScaleTarget,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScaleTarget {
    api_version: String,
    kind: String,
    name: String,
}

impl AutoscalerObject {
    pub(crate) fn into_target(self) -> WorkloadId {
        let ScaleTarget { mut api_version, kind, name } = self.spec.scale_target_ref;
        // The autoscaler goes by the group alone, so versions that are long gone still work.
        if api_version.starts_with("apps/") {
            api_version = "apps/v1".to_owned();
        }
        WorkloadId { namespace: self.metadata.namespace, name, kind, api_version }
    }
}

#[cfg(test)]
mod tests;
