//! PersistentVolumes and their attachments.

use roll::model::{Attachment, NodeName, Volume};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Named;
use super::selector::NodeSelector;

/// Serves the older `awsElasticBlockStore` volumes too.
const EBS_DRIVER: &str = "ebs.csi.aws.com";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct VolumeObject {
    metadata: Named,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    claim_ref: Option<ClaimRef>,
    csi: Option<Csi>,
    aws_elastic_block_store: Option<IgnoredAny>,
    node_affinity: Affinity,
    local: Option<IgnoredAny>,
    host_path: Option<IgnoredAny>,
    persistent_volume_reclaim_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimRef {
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Csi {
    driver: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Affinity {
    required: NodeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

impl VolumeObject {
    pub(crate) fn into_model(self) -> Option<Volume> {
        let Self { metadata, spec, status } = self;
        let claim = match status.phase.as_str() {
            "Released" | "Failed" if spec.persistent_volume_reclaim_policy != "Retain" => {
                return None;
            }
            // It still names its old claim, whose name a new claim may have taken.
            "Released" | "Failed" => ClaimRef::default(),
            _ => spec.claim_ref?,
        };
        let migrated = spec.aws_elastic_block_store.map(|_| EBS_DRIVER.to_owned());
        Some(Volume {
            name: metadata.name,
            claim_namespace: claim.namespace,
            claim_name: claim.name,
            csi_driver: spec.csi.map(|it| it.driver).or(migrated),
            is_host_disk: spec.local.is_some() || spec.host_path.is_some(),
            node_terms: spec.node_affinity.required.into_model(),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct AttachmentObject {
    spec: AttachmentSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSpec {
    node_name: NodeName,
    source: AttachmentSource,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AttachmentSource {
    persistent_volume_name: Option<String>,
}

impl AttachmentObject {
    /// `None` for a volume that is written into a pod's spec.
    pub(crate) fn into_model(self) -> Option<Attachment> {
        let volume = self.spec.source.persistent_volume_name?;
        Some(Attachment { node: self.spec.node_name, volume })
    }
}

#[cfg(test)]
mod tests;
