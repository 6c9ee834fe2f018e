//! Persistent volumes that would go with a node (promise 9).

use crate::decide::prelude::*;

/// The volumes on the node's own disk. Generic ephemeral ones are scratch space: those of `pods`,
/// and those that `ephemeral` names.
pub fn local_volumes<'v>(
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

/// The pod's own volume on the node's disk.
pub fn local_volume_of<'v>(volumes: &'v [Volume], node: &Node, pod: &Pod) -> Option<&'v Volume> {
    let volumes = if pod.claims.is_empty() { &[] } else { volumes };
    let local = local_volumes(volumes, node, &[pod], &BTreeSet::new());
    local.into_iter().find(|it| it.is_claimed_by(pod))
}
