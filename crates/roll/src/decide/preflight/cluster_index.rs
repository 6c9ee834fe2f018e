//! The cluster's workloads, as the preflight's checks look them up.

use crate::decide::pods::must_leave;
use crate::decide::prelude::*;
use crate::decide::workloads::owners::{OwnerChain, Owners};

pub struct ClusterIndex<'c> {
    pub by_node: BTreeMap<&'c NodeName, Vec<&'c Pod>>,
    pub by_namespace: BTreeMap<&'c str, Vec<&'c Pod>>,
    /// DaemonSet pods that have no room, by the name of their node.
    pub awaiting_node: BTreeMap<&'c str, Vec<&'c Pod>>,
    pub all: &'c Inventory,
    /// The controllers whose pods no order of drains can move.
    pub unmovable: BTreeSet<Uid>,
    /// By namespace.
    pub budgets: BTreeMap<String, Vec<Budget>>,
    pub owners: Owners,
    /// Running pods, by workload.
    pub sizes: BTreeMap<WorkloadId, u32>,
    /// The volumes that may be on a node's own disk.
    pub disks: Vec<Volume>,
}

impl<'c> ClusterIndex<'c> {
    pub fn new(all: &'c Inventory) -> Self {
        let mut index = Self {
            by_node: BTreeMap::new(),
            by_namespace: BTreeMap::new(),
            awaiting_node: BTreeMap::new(),
            all,
            unmovable: BTreeSet::new(),
            budgets: BTreeMap::new(),
            owners: Owners::of(all.workloads.clone()),
            sizes: BTreeMap::new(),
            disks: all.volumes.iter().filter(|it| it.may_be_local()).cloned().collect(),
        };
        for pod in &all.pods {
            index.by_namespace.entry(&pod.id.namespace).or_default().push(pod);
            if let Some(node) = &pod.node {
                index.by_node.entry(node).or_default().push(pod);
                if let Some(workload) = index.owners.workload_of(pod).filter(|_| must_leave(pod)) {
                    *index.sizes.entry(workload).or_default() += 1;
                }
            } else if let Some(host) = pod.needs.only_host().filter(|_| pod.is_node_bound()) {
                index.awaiting_node.entry(host).or_default().push(pod);
            }
        }
        for budget in &all.budgets {
            index.budgets.entry(budget.namespace.clone()).or_default().push(budget.clone());
        }
        index
    }

    /// An owner of a custom kind does not tell us its count, so its pods do.
    pub fn is_single(&self, chain: &OwnerChain) -> bool {
        let size = chain.replicas().or_else(|| self.sizes.get(&chain.id).copied());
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
