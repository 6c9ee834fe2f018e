//! Which fields a writer of an object has set.

use bytes::Bytes;
use memchr::memmem;
use prost::Message;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

#[derive(Deserialize, Message)]
#[serde(default)]
pub(super) struct ManagedFields {
    #[serde(rename = "fieldsV1")]
    #[prost(message, required, tag = "7")]
    fields: Fields,
}

/// JSON, even within protobuf.
#[derive(Deserialize, Message)]
#[serde(from = "Box<RawValue>")]
struct Fields {
    #[prost(bytes = "bytes", tag = "1")]
    json: Bytes,
}

impl From<Box<RawValue>> for Fields {
    fn from(raw: Box<RawValue>) -> Self {
        Self { json: Bytes::from(Box::<str>::from(raw).into_string()) }
    }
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

impl ManagedFields {
    /// A binding is not recorded here, so a pod's `nodeName` shows only if its creator set it.
    pub(super) fn has_node_name(&self) -> bool {
        let json = &self.fields.json[..];
        // Few pods have it, and a search is much quicker than parsing.
        memmem::find(json, b"f:nodeName").is_some()
            && serde_json::from_slice::<SetFields>(json).is_ok_and(|it| it.spec.node_name.is_some())
    }
}
