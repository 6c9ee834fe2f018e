//! The cluster's workloads, as the preflight's checks look them up.

use super::disks::Disks;
use crate::decide::placement::needs_place;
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
    /// By their positions in the inventory.
    budgets: SelectorIndex<'c>,
    /// The pods of StatefulSets, by their controller.
    members: BTreeMap<&'c Uid, Vec<&'c Pod>>,
    pub owners: Owners,
    /// Running pods, by workload.
    pub sizes: BTreeMap<WorkloadId, u32>,
    pub disks: Disks<'c>,
    /// By a claim's namespace and name.
    pub claim_drivers: BTreeMap<(&'c String, &'c String), &'c String>,
}

impl<'c> ClusterIndex<'c> {
    pub fn new(all: &'c Inventory) -> Self {
        let budgets: Vec<_> = (all.budgets.iter().enumerate())
            .filter_map(|(position, it)| {
                Some((position, it.namespace.as_str(), it.selector.as_ref()?))
            })
            .collect();
        let claim_drivers = (all.volumes.iter())
            .filter_map(|it| Some(((&it.claim_namespace, &it.claim_name), it.csi_driver.as_ref()?)))
            .collect();
        let mut index = Self {
            by_node: BTreeMap::new(),
            by_namespace: BTreeMap::new(),
            awaiting_node: BTreeMap::new(),
            all,
            unmovable: BTreeSet::new(),
            budgets: SelectorIndex::new(&budgets),
            members: BTreeMap::new(),
            owners: Owners::of(owning_workloads(all)),
            sizes: BTreeMap::new(),
            disks: Disks::new(&all.volumes),
            claim_drivers,
        };
        for pod in &all.pods {
            index.by_namespace.entry(&pod.id.namespace).or_default().push(pod);
            if let Some(set) = pod.controller.as_ref().filter(|it| it.kind == "StatefulSet") {
                index.members.entry(&set.uid).or_default().push(pod);
            }
            if let Some(node) = &pod.node {
                index.by_node.entry(node).or_default().push(pod);
                if let Some(workload) = index.owners.workload_of(pod).filter(|_| must_leave(pod)) {
                    *index.sizes.entry(workload).or_default() += 1;
                }
            } else if let Some(host) = pod.needs.only_host().filter(|_| pod.is_node_bound()) {
                index.awaiting_node.entry(host).or_default().push(pod);
            }
        }
        index
    }

    /// An owner of a custom kind does not tell us its count, so its pods do.
    pub fn is_single(&self, chain: &OwnerChain) -> bool {
        let size = chain.replicas().or_else(|| self.sizes.get(&chain.id).copied());
        size == Some(1)
    }

    /// Those that cover any of the pods, in the order of their list.
    pub fn budgets_over(&self, pods: &[&Pod]) -> Vec<Budget> {
        let positions: BTreeSet<_> =
            pods.iter().flat_map(|pod| self.budgets.selecting(pod)).collect();
        positions.into_iter().map(|it| self.all.budgets[it].clone()).collect()
    }

    /// The pods of its StatefulSet.
    pub fn fellow_members(&self, pod: &Pod) -> Vec<&'c Pod> {
        let members = pod.controller.as_ref().and_then(|it| self.members.get(&it.uid));
        let is_fellow =
            |it: &&Pod| it.id.namespace == pod.id.namespace && it.controller == pod.controller;
        members.into_iter().flatten().copied().filter(is_fellow).collect()
    }

    pub fn needs_place(&self, pod: &Pod, node: &Node) -> bool {
        needs_place(pod, node, &self.disks.claimed_by(pod))
    }

    /// The pods of its namespace.
    pub fn beside(&self, pod: &Pod) -> impl Iterator<Item = &'c Pod> + Clone + use<'_, 'c> {
        self.by_namespace.get(pod.id.namespace.as_str()).into_iter().flatten().copied()
    }

    pub fn on(&self, node: &Node) -> &[&'c Pod] {
        self.by_node.get(&node.name).map_or(&[], Vec::as_slice)
    }
}

/// Leaves out those that own nothing, such as the ReplicaSets of a Deployment's past revisions.
fn owning_workloads(all: &Inventory) -> Vec<Workload> {
    let mut names: BTreeSet<&str> = BTreeSet::new();
    names.extend(all.pods.iter().filter_map(|it| Some(it.controller.as_ref()?.name.as_str())));
    names.extend(all.workloads.iter().filter_map(|it| Some(it.controller.as_ref()?.name.as_str())));
    all.workloads.iter().filter(|it| names.contains(it.id.name.as_str())).cloned().collect()
}
