//! The patch that sets a node's marks, with an annotation that says which of them are ours.

use serde::{Deserialize, Serialize};

use crate::decide::prelude::*;

const ANNOTATION: &str = "noderoll/marks";
const OUTDATED_TAINT: &str = "noderoll/outdated";
const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
pub const EXCLUDED_FROM_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
pub const PREDECESSOR_TAINT: &str = "eks-rolling-update";

/// Nodes store this, so fields are only ever added.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Marks {
    pub taint: bool,
    pub scale_down_disabled: bool,
    pub cordon: bool,
    pub balancer_label: bool,
}

/// The marks that a node should have.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wanted {
    pub marks: Marks,
    /// A cordon that has no record is eks-rolling-update's, and so ours.
    pub inherits_cordon: bool,
}

pub fn is_marked(node: &Node) -> bool {
    node.annotations.contains_key(ANNOTATION)
}

/// The patch that takes the node there. What others had set first stays theirs.
pub fn node_patch(node: &Node, wanted: Wanted) -> Option<NodePatch> {
    let recorded = node.annotations.get(ANNOTATION);
    let had: Marks = match recorded {
        Some(text) => serde_json::from_str(text).unwrap_or_default(),
        None => Marks { cordon: wanted.inherits_cordon, ..Marks::default() },
    };
    let want = wanted.marks;
    let mut patch = NodePatch::default();

    let cordon = want.cordon && (had.cordon || !node.unschedulable);
    if want.cordon != node.unschedulable && (want.cordon || had.cordon) {
        patch.unschedulable = Some(want.cordon);
    }

    let mut taints = node.taints.clone();
    taints.retain(|it| it.key != PREDECESSOR_TAINT && (want.taint || it.key != OUTDATED_TAINT));
    if want.taint && taints.iter().all(|it| it.key != OUTDATED_TAINT) {
        let (key, effect) = (OUTDATED_TAINT.to_owned(), "PreferNoSchedule".to_owned());
        taints.push(Taint { key, effect, ..Taint::default() });
    }
    patch.taints = (taints != node.taints).then_some(taints);

    let flag = |found: &Labels, changes: &mut BTreeMap<_, _>, key: &str, had, want| {
        let value = found.get(key).map(String::as_str);
        let is_ours = had && value == Some("true");
        if (want && value.is_none()) || (!want && is_ours) {
            changes.insert(key.to_owned(), want.then(|| "true".to_owned()));
        }
        want && (is_ours || value.is_none())
    };
    let ours = Marks {
        taint: want.taint,
        cordon,
        scale_down_disabled: flag(
            &node.annotations,
            &mut patch.annotations,
            SCALE_DOWN_DISABLED,
            had.scale_down_disabled,
            want.scale_down_disabled,
        ),
        balancer_label: flag(
            &node.labels,
            &mut patch.labels,
            EXCLUDED_FROM_BALANCERS,
            had.balancer_label,
            want.balancer_label,
        ),
    };
    let record = (ours != Marks::default()).then(|| serde_json::to_string(&ours).ok()).flatten();
    if record.as_ref() != recorded {
        patch.annotations.insert(ANNOTATION.to_owned(), record);
    }
    (patch != NodePatch::default())
        .then(|| NodePatch { resource_version: node.resource_version.clone(), ..patch })
}

#[cfg(test)]
mod tests;
