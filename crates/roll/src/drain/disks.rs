//! Persistent volumes that would go with a node (promise 9).

use std::collections::BTreeSet;

use crate::model::{Node, Pod, Volume};
use crate::pass::Pass;
use crate::report::Note;
use crate::survey::Machine;

/// The volumes on the node's own disk. Generic ephemeral ones are scratch space: those of `pods`,
/// and those that `ephemeral` names.
pub(crate) fn local_volumes<'v>(
    volumes: &'v [Volume],
    node: &Node,
    pods: &[&Pod],
    ephemeral: &BTreeSet<String>,
) -> Vec<&'v Volume> {
    let is_scratch = |volume: &Volume| {
        let is_of = |pod: &&Pod| {
            pod.id.namespace == volume.claim_namespace
                && pod.ephemeral_claims.contains(&volume.claim_name)
        };
        pods.iter().any(is_of) || ephemeral.contains(&volume.claim())
    };
    volumes.iter().filter(|it| it.is_stored_on(node, pods) && !is_scratch(it)).collect()
}

/// Such as `pv-1 (claim shop/data)`.
pub(crate) fn describe(volume: &Volume) -> String {
    match volume.claim_name.as_str() {
        "" => format!("{} (retained)", volume.name),
        _ => format!("{} (claim {})", volume.name, volume.claim()),
    }
}

pub(super) fn loss(volume: &Volume, node: &Node) -> Note {
    Note::new(
        format!("volume {}", describe(volume)),
        format!("was on the disk of node {}, and went with it", node.name),
    )
}

impl Pass<'_> {
    /// Restore replaces nothing, so it has no reason to give up an old node's data.
    pub(super) fn may_delete_volumes(&self, machine: Option<&Machine>) -> bool {
        self.request.delete_local_volumes
            && (!self.roll.is_restoring() || machine.is_some_and(|it| it.new))
    }
}
