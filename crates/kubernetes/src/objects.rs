//! The fields of Kubernetes objects that the model needs. All others are skipped unread, and any
//! may be missing.

mod event;
mod needs;
mod node;
mod pod;
mod selector;
mod volume;
mod workload;

use jiff::Timestamp;
use roll::model::{Labels, Owner, Uid};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

pub(crate) use event::EventObject;
pub(crate) use node::{CsiNodeObject, NodeObject, merge_patch};
pub(crate) use pod::PodObject;
pub(crate) use volume::{AttachmentObject, VolumeObject};
pub(crate) use workload::{AutoscalerObject, BudgetObject, DaemonSetObject, WorkloadObject};

#[derive(Deserialize)]
pub(crate) struct AnyObject {
    pub(crate) metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    namespace: String,
    name: String,
    pub(crate) uid: Uid,
    pub(crate) resource_version: String,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<Timestamp>,
    labels: Labels,
    annotations: Labels,
    owner_references: Vec<OwnerReference>,
    generation: u64,
    managed_fields: Vec<ManagedFields>,
}

/// A binding is not recorded here, so a pod's `nodeName` shows only if its creator set it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedFields {
    #[serde(rename = "fieldsV1")]
    fields: SetFields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SetFields {
    #[serde(rename = "f:spec")]
    spec: SetSpecFields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SetSpecFields {
    #[serde(rename = "f:nodeName")]
    node_name: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct OwnerReference {
    api_version: String,
    kind: String,
    name: String,
    uid: Uid,
    controller: bool,
}

impl Metadata {
    fn controller(&self) -> Option<Owner> {
        self.owner_references.iter().find(|it| it.controller).map(|it| Owner {
            api_version: it.api_version.clone(),
            kind: it.kind.clone(),
            name: it.name.clone(),
            uid: it.uid.clone(),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: String,
    message: String,
    last_transition_time: Option<Timestamp>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
}

/// Go writes an empty list as `null` where the field is required.
pub(crate) fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::<T>::deserialize(deserializer)?.unwrap_or_default())
}
