//! The volumes that may be on a node's own disk, so that no node or pod is held against them all.

use crate::decide::prelude::*;

pub struct Disks<'c> {
    all: &'c [Volume],
    /// Positions in `all`.
    by_host: BTreeMap<&'c str, Vec<usize>>,
    by_claim: BTreeMap<(&'c str, &'c str), Vec<usize>>,
}

impl<'c> Disks<'c> {
    pub fn new(all: &'c [Volume]) -> Self {
        let mut disks = Self { all, by_host: BTreeMap::new(), by_claim: BTreeMap::new() };
        for (position, volume) in all.iter().enumerate().filter(|(_, it)| it.may_be_local()) {
            for host in volume.hosts() {
                disks.by_host.entry(host).or_default().push(position);
            }
            let claim = (volume.claim_namespace.as_str(), volume.claim_name.as_str());
            disks.by_claim.entry(claim).or_default().push(position);
        }
        disks
    }

    /// At least those that are stored on the node. `pods` are those on it.
    pub fn near(&self, node: &Node, pods: &[&Pod]) -> Vec<Volume> {
        let mut positions = self.claims_of(pods);
        for host in node.labels.values().map(String::as_str).chain([node.name.as_str()]) {
            positions.extend(self.by_host.get(host).into_iter().flatten().copied());
        }
        self.at(positions)
    }

    pub fn claimed_by(&self, pod: &Pod) -> Vec<Volume> {
        self.at(self.claims_of(&[pod]))
    }

    fn claims_of(&self, pods: &[&Pod]) -> BTreeSet<usize> {
        let mut positions = BTreeSet::new();
        for pod in pods {
            for claim in &pod.claims {
                let found = self.by_claim.get(&(pod.id.namespace.as_str(), claim.as_str()));
                positions.extend(found.into_iter().flatten().copied());
            }
        }
        positions
    }

    fn at(&self, positions: BTreeSet<usize>) -> Vec<Volume> {
        positions.into_iter().map(|it| self.all[it].clone()).collect()
    }
}
