//! Persistent volumes, and the nodes that hold them.

use super::{Node, NodeName, NodeTerm, Operator, Pod, Requirement};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Volume {
    pub name: String,
    /// Empty, like `claim_name`, for a volume that was released and is retained.
    pub claim_namespace: String,
    pub claim_name: String,
    pub csi_driver: Option<String>,
    /// Of the type `local` or `hostPath`.
    pub is_host_disk: bool,
    /// Alternatives; none means any node.
    pub node_terms: Vec<NodeTerm>,
}

/// A volume's name, and its claim as `namespace/name` unless it is retained.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VolumeId {
    pub name: String,
    pub claim: Option<String>,
}

impl Volume {
    pub fn id(&self) -> VolumeId {
        VolumeId {
            name: self.name.clone(),
            claim: (!self.claim_name.is_empty()).then(|| self.claim()),
        }
    }

    pub fn is_claimed_by(&self, pod: &Pod) -> bool {
        self.claim_namespace == pod.id.namespace && pod.claims.contains(&self.claim_name)
    }

    /// Its claim, as `namespace/name`.
    pub fn claim(&self) -> String {
        format!("{}/{}", self.claim_namespace, self.claim_name)
    }

    /// Whether its affinity asks for this host, by whatever label.
    pub fn names(&self, host: &str) -> bool {
        self.requirements().any(|it| it.values.iter().any(|value| value == host))
    }

    /// Whether any node's disk could hold it. Most volumes ask only for a zone.
    pub fn may_be_local(&self) -> bool {
        self.is_host_disk || self.requirements().any(|it| !is_wide(&it.key))
    }

    /// A node that its affinity pins it to has one of these as its name or as a label's value.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let narrow = self.requirements().filter(|it| !is_wide(&it.key));
        narrow.flat_map(|it| &it.values).map(String::as_str)
    }

    fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        let all =
            self.node_terms.iter().flat_map(|term| term.labels.0.iter().chain(&term.fields.0));
        all.filter(|it| it.operator == Operator::In)
    }

    /// Whether its data is on the node's own disk. `pods` are those on the node.
    pub fn is_stored_on(&self, node: &Node, pods: &[&Pod]) -> bool {
        let pins = |it: &Requirement| {
            it.operator == Operator::In
                && !is_wide(&it.key)
                && (self.is_host_disk || names_host(it, node))
        };
        let is_pinned = |term: &NodeTerm| {
            term.labels.0.iter().chain(&term.fields.0).any(pins) && term.matches(node)
        };
        self.node_terms.iter().any(is_pinned)
            || (self.is_host_disk && pods.iter().any(|pod| self.is_claimed_by(pod)))
    }
}

/// Storage drivers bring node labels of their own, such as `topology.topolvm.io/node`.
fn names_host(requirement: &Requirement, node: &Node) -> bool {
    const KEYS: [&str; 7] =
        ["hostname", "host", "node", "nodename", "node-name", "nodeid", "node-id"];
    let is_own = |value: &String| {
        value == node.name.as_str()
            || node.provider_id.rsplit_once('/').is_some_and(|(_, id)| id == value)
    };
    requirement.key.rsplit('/').next().is_some_and(|key| KEYS.contains(&key))
        || requirement.values.iter().any(is_own)
}

fn is_wide(key: &str) -> bool {
    is_zone_key(key) || key.ends_with("region")
}

/// Each CSI driver has a zone label of its own.
pub fn is_zone_key(key: &str) -> bool {
    matches!(key.rsplit('/').next(), Some("zone" | "zone-id"))
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attachment {
    pub node: NodeName,
    pub volume: String,
}

#[cfg(test)]
mod tests;
