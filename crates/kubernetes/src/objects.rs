//! The fields of Kubernetes objects that the model needs. All others are skipped unread, and any
//! may be missing.
//!
//! What a pod is made of is read from protobuf too, by the tags of Kubernetes' `generated.proto`.
//! There Go writes every field that is no pointer, so only a pointer may be an `Option` here.

mod event;
mod managed_fields;
mod needs;
mod node;
mod pod;
mod selector;
mod time;
mod volume;
mod workload;

use prost::Message;
use roll::model::{Labels, Owner, Uid};
use serde::{Deserialize, Deserializer};

use self::managed_fields::ManagedFields;
use self::time::Time;

pub(crate) use event::EventObject;
pub(crate) use node::{CsiNodeObject, NodeObject, merge_patch};
pub(crate) use pod::PodObject;
pub(crate) use volume::{AttachmentObject, VolumeObject};
pub(crate) use workload::{AutoscalerObject, BudgetObject, DaemonSetObject, WorkloadObject};

#[derive(Deserialize)]
pub(crate) struct AnyObject {
    pub(crate) metadata: Metadata,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "5")]
    pub(crate) uid: String,
    #[prost(string, tag = "6")]
    pub(crate) resource_version: String,
    #[prost(message, required, tag = "8")]
    creation_timestamp: Time,
    #[prost(message, required, tag = "9")]
    deletion_timestamp: Time,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: Labels,
    #[prost(btree_map = "string, string", tag = "12")]
    annotations: Labels,
    #[prost(message, repeated, tag = "13")]
    owner_references: Vec<OwnerReference>,
    #[prost(uint64, tag = "7")]
    generation: u64,
    #[prost(message, repeated, tag = "17")]
    managed_fields: Vec<ManagedFields>,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct OwnerReference {
    #[prost(string, tag = "5")]
    api_version: String,
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(string, tag = "4")]
    uid: String,
    #[prost(bool, tag = "6")]
    controller: bool,
}

impl Metadata {
    fn controller(&self) -> Option<Owner> {
        self.owner_references.iter().find(|it| it.controller).map(|it| Owner {
            api_version: it.api_version.clone(),
            kind: it.kind.clone(),
            name: it.name.clone(),
            uid: Uid::new(&it.uid),
        })
    }
}

/// The tags are those of a pod's condition.
#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Condition {
    #[serde(rename = "type")]
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "2")]
    status: String,
    #[prost(string, tag = "5")]
    reason: String,
    #[prost(string, tag = "6")]
    message: String,
    #[prost(message, required, tag = "4")]
    last_transition_time: Time,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: String,
}

/// An object of which it only matters that it is there.
#[derive(Deserialize, Message)]
struct Present {}

/// Go writes an empty list as `null` where the field is required.
pub(crate) fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::<T>::deserialize(deserializer)?.unwrap_or_default())
}
