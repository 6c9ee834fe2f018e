//! The envelope in which the API server sends protobuf, and the failures that come in it.

use bytes::Bytes;
use http::HeaderValue;
use prost::Message;
use serde_json::json;

const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";
pub(crate) const OR_JSON: &str = "application/vnd.kubernetes.protobuf, application/json";
const MAGIC: &[u8] = b"k8s\0";

/// Kubernetes' `runtime.Unknown`.
#[derive(Message)]
struct Envelope {
    #[prost(message, required, tag = "1")]
    type_meta: TypeMeta,
    #[prost(bytes = "bytes", tag = "2")]
    raw: Bytes,
}

#[derive(Message)]
struct TypeMeta {
    #[prost(string, tag = "2")]
    kind: String,
}

/// Without its details, which matter only for evictions, and those are JSON.
#[derive(Message)]
struct Status {
    #[prost(string, tag = "3")]
    message: String,
    #[prost(string, tag = "4")]
    reason: String,
}

pub(crate) fn is_named_by(content_type: &HeaderValue) -> bool {
    let media_type = content_type.to_str().ok().and_then(|it| it.split(';').next());
    media_type.is_some_and(|it| it.trim().eq_ignore_ascii_case(MEDIA_TYPE))
}

/// The object in the envelope, if it is of this kind. Its `Bytes` share the body's memory.
pub(crate) fn open<T: Message + Default>(kind: &str, body: &Bytes) -> Result<T, String> {
    if !body.starts_with(MAGIC) {
        return Err("it is not Kubernetes protobuf".to_owned());
    }
    let envelope = Envelope::decode(body.slice(MAGIC.len()..)).map_err(|it| it.to_string())?;
    if envelope.type_meta.kind != kind {
        return Err(format!("it is no {kind}"));
    }
    T::decode(envelope.raw).map_err(|it| it.to_string())
}

/// So that a failure is judged in one place, however it came.
pub(crate) fn status_as_json(body: &Bytes) -> Option<Vec<u8>> {
    let Status { message, reason } = open::<Status>("Status", body).ok()?;
    Some(json!({ "message": message, "reason": reason }).to_string().into_bytes())
}
