//! The cluster's workloads, as the preflight's checks look them up.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Budget, DaemonSet, Node, NodeName, Pod, Uid, Volume, WorkloadId};
use crate::workloads::{Lineage, Owners};

pub(super) struct Census<'c> {
    pub by_node: BTreeMap<&'c NodeName, Vec<&'c Pod>>,
    pub by_namespace: BTreeMap<&'c str, Vec<&'c Pod>>,
    /// DaemonSet pods that have no room, by the name of their node.
    pub awaiting_node: BTreeMap<&'c str, Vec<&'c Pod>>,
    pub daemon_sets: Vec<DaemonSet>,
    /// The controllers whose pods no order of drains can move.
    pub unmovable: BTreeSet<Uid>,
    /// By namespace.
    pub budgets: BTreeMap<String, Vec<Budget>>,
    pub owners: Owners,
    /// Running pods, by workload.
    pub sizes: BTreeMap<WorkloadId, u32>,
    pub autoscaled: Vec<WorkloadId>,
    pub volumes: Vec<Volume>,
    /// Those that may be on a node's own disk.
    pub disks: Vec<Volume>,
    pub drivers: BTreeMap<NodeName, BTreeSet<String>>,
}

impl<'c> Census<'c> {
    /// An owner of a custom kind does not tell us its count, so its pods do.
    pub fn is_single(&self, lineage: &Lineage) -> bool {
        let size = lineage.replicas().or_else(|| self.sizes.get(&lineage.id).copied());
        size == Some(1)
    }

    pub fn budgets_beside(&self, pod: &Pod) -> &[Budget] {
        self.budgets.get(&pod.id.namespace).map_or(&[], Vec::as_slice)
    }

    /// The pods of its namespace.
    pub fn beside(&self, pod: &Pod) -> impl Iterator<Item = &'c Pod> + Clone + use<'_, 'c> {
        self.by_namespace.get(pod.id.namespace.as_str()).into_iter().flatten().copied()
    }

    pub fn on(&self, node: &Node) -> &[&'c Pod] {
        self.by_node.get(&node.name).map_or(&[], Vec::as_slice)
    }
}
