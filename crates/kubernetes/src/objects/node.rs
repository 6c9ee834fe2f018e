//! Nodes, their CSI drivers, and patches of nodes.

use std::collections::BTreeSet;

use roll::NodePatch;
use roll::model::{Node, NodeName, Readiness, Taint};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Condition, Metadata, Named, nullable};
use crate::failure::one_line;
use crate::quantity::{Quantities, resources};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeObject {
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: String,
    unschedulable: bool,
    taints: Vec<TaintObject>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct TaintObject {
    key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    value: String,
    effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    time_added: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    allocatable: Quantities,
    conditions: Vec<Condition>,
    addresses: Vec<Address>,
    node_info: Info,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    #[serde(rename = "type")]
    kind: String,
    address: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Info {
    kubelet_version: String,
}

impl NodeObject {
    pub(crate) fn into_model(self) -> Node {
        let Self { metadata, spec, status } = self;
        let ready = status.conditions.into_iter().find(|it| it.kind == "Ready").unwrap_or_default();
        let internal = status.addresses.into_iter().filter(|it| it.kind == "InternalIP");
        let taint = |TaintObject { key, value, effect, time_added }: TaintObject| Taint {
            key,
            value,
            effect,
            time_added,
        };
        Node {
            name: NodeName::new(metadata.name),
            resource_version: metadata.resource_version,
            provider_id: spec.provider_id,
            internal_addresses: internal.map(|it| it.address).collect(),
            labels: metadata.labels,
            annotations: metadata.annotations,
            taints: spec.taints.into_iter().map(taint).collect(),
            unschedulable: spec.unschedulable,
            readiness: match ready.status.as_str() {
                "True" => Readiness::Ready,
                "Unknown" => Readiness::Unreachable,
                _ => Readiness::NotReady,
            },
            readiness_since: ready.last_transition_time.get(),
            readiness_message: one_line(&ready.message),
            kubelet_version: status.node_info.kubelet_version,
            allocatable: resources(&status.allocatable),
        }
    }
}

pub(crate) fn merge_patch(patch: &NodePatch) -> Value {
    let mut body = json!({ "metadata": { "resourceVersion": patch.resource_version } });
    if !patch.labels.is_empty() {
        body["metadata"]["labels"] = json!(patch.labels);
    }
    if !patch.annotations.is_empty() {
        body["metadata"]["annotations"] = json!(patch.annotations);
    }
    if let Some(taints) = patch.taints.clone() {
        let object = |Taint { key, value, effect, time_added }: Taint| TaintObject {
            key,
            value,
            effect,
            time_added,
        };
        let taints: Vec<TaintObject> = taints.into_iter().map(object).collect();
        body["spec"]["taints"] = json!(taints);
    }
    if let Some(unschedulable) = patch.unschedulable {
        body["spec"]["unschedulable"] = json!(unschedulable);
    }
    body
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct CsiNodeObject {
    metadata: Named,
    spec: CsiNodeSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CsiNodeSpec {
    #[serde(deserialize_with = "nullable")]
    drivers: Vec<Named>,
}

impl CsiNodeObject {
    pub(crate) fn into_model(self) -> (NodeName, BTreeSet<String>) {
        let drivers = self.spec.drivers.into_iter().map(|it| it.name).collect();
        (NodeName::new(self.metadata.name), drivers)
    }
}

#[cfg(test)]
mod tests;
