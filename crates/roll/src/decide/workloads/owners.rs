//! Finds a pod's workload, and its top-level owner.

use crate::decide::prelude::*;

/// Owner references can form a loop.
const DEEPEST_CHAIN: usize = 6;

/// Owners read in this step.
#[derive(Clone, Default)]
pub struct Owners {
    known: BTreeMap<WorkloadId, WorkloadLookup>,
}

/// A pod's chain of owners, summed up.
pub struct OwnerChain {
    /// The pod's own Deployment, Rollout or StatefulSet, or else its top-level owner.
    pub id: WorkloadId,
    /// The top-level owner, if that is another.
    pub owner: Option<WorkloadId>,
    /// `None` if it cannot be read.
    pub workload: Option<Workload>,
    pub is_gone: bool,
}

impl OwnerChain {
    /// `None` if its kind does not say.
    pub fn replicas(&self) -> Option<u32> {
        if self.is_gone { Some(0) } else { self.workload.as_ref()?.replicas }
    }

    /// Selects at least the workload's pods; the whole namespace if nothing better is known.
    pub fn selector(&self, pod: &Pod) -> Selector {
        let own = self.workload.as_ref().and_then(|it| it.selector.clone());
        own.filter(|it| it.matches(&pod.labels)).unwrap_or_default()
    }
}

impl Owners {
    pub fn of(workloads: Vec<Workload>) -> Self {
        let found = |it: Workload| (it.id.clone(), WorkloadLookup::Found(Box::new(it)));
        Self { known: workloads.into_iter().map(found).collect() }
    }

    /// Reads the owners of these pods, a generation at a time.
    pub fn read<'p>(&mut self, input: &Input, pods: impl Iterator<Item = &'p Pod>) -> Asked<()> {
        let mut ids: Vec<_> = pods.filter_map(direct_owner).collect();
        for _ in 0..DEEPEST_CHAIN {
            self.read_ids(input, ids.clone())?;
            ids = ids.iter().filter_map(|id| self.parent(id)).collect();
        }
        Ok(())
    }

    pub fn read_ids(&mut self, input: &Input, mut ids: Vec<WorkloadId>) -> Asked<()> {
        // A Job's own count of pods is not one that it replaces pods up to.
        ids.retain(|id| !self.known.contains_key(id) && id.kind != "Job");
        ids.sort();
        ids.dedup();
        if !ids.is_empty() {
            let found = input.owners(ids.clone())?;
            self.known.extend(ids.into_iter().zip(found.iter().cloned()));
        }
        Ok(())
    }

    fn parent(&self, id: &WorkloadId) -> Option<WorkloadId> {
        let WorkloadLookup::Found(workload) = self.known.get(id)? else { return None };
        Some(workload.controller.as_ref()?.in_namespace(&id.namespace))
    }

    /// `None` for a bare pod.
    pub fn chain_of(&self, pod: &Pod) -> Option<OwnerChain> {
        self.workload_of(pod).map(|id| self.chain_from(id))
    }

    pub fn workload_of(&self, pod: &Pod) -> Option<WorkloadId> {
        let chain = || self.chain(direct_owner(pod));
        let keeps_replicas =
            |id: &WorkloadId| matches!(id.kind.as_str(), "Deployment" | "Rollout" | "StatefulSet");
        chain().find(keeps_replicas).or_else(|| chain().last())
    }

    fn chain(&self, first: Option<WorkloadId>) -> impl Iterator<Item = WorkloadId> {
        std::iter::successors(first, |id| self.parent(id)).take(DEEPEST_CHAIN)
    }

    pub fn chain_from(&self, id: WorkloadId) -> OwnerChain {
        let (workload, is_gone) = match self.known.get(&id) {
            Some(WorkloadLookup::Found(workload)) => (Some((**workload).clone()), false),
            Some(WorkloadLookup::Gone) => (None, true),
            Some(WorkloadLookup::Unreadable) | None => (None, false),
        };
        OwnerChain { owner: self.chain(self.parent(&id)).last(), id, workload, is_gone }
    }
}

fn direct_owner(pod: &Pod) -> Option<WorkloadId> {
    Some(pod.controller.as_ref()?.in_namespace(&pod.id.namespace))
}
