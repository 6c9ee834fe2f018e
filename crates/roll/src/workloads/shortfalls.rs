//! What workloads lacked when the roll began, and so is not held against it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Owners, Tallies, is_starting};
use crate::journal::{Move, Roll, Shortfall};
use crate::model::{Pod, Uid};
use crate::pass::Pass;

/// Each takes some 150 bytes of the journal.
const MOST_SHORTFALLS: usize = 300;

pub(crate) fn shortfalls(pods: &[Pod], owners: &Owners, now: Timestamp) -> Vec<Shortfall> {
    let services = || pods.iter().filter(|pod| pod.is_active() && pod.has_successor());
    let mut found = BTreeMap::new();
    for pod in services().filter(|pod| !pod.ready && !is_starting(pod, now)) {
        let Some(workload) = owners.workload_of(pod) else { continue };
        let it =
            found.entry(workload.clone()).or_insert(Shortfall { workload, ..Shortfall::default() });
        it.unready += 1;
        it.unschedulable += u32::from(pod.is_unschedulable());
    }
    let namespaces: BTreeSet<_> = found.keys().map(|it| it.namespace.clone()).collect();
    for pod in services().filter(|pod| pod.node.is_some() && namespaces.contains(&pod.id.namespace))
    {
        if let Some(it) = owners.workload_of(pod).and_then(|id| found.get_mut(&id)) {
            it.placed += 1;
        }
    }
    let mut found: Vec<_> =
        found.into_values().filter(|it| it.placed > 0 || it.unschedulable > 0).collect();
    found.sort_by_key(|it| Reverse(it.unschedulable > 0));
    found.truncate(MOST_SHORTFALLS);
    found
}

impl Roll {
    pub(super) fn shortfall(&self, it: &Move) -> Option<&Shortfall> {
        self.shortfalls.iter().find(|shortfall| shortfall.workload == it.workload)
    }

    /// The most pods that the workload is owed. One that had no node may borrow a spare, and
    /// loses it again.
    pub(super) fn most_owed(&self, it: &Move) -> u32 {
        match self.shortfall(it).filter(|it| it.unschedulable > 0) {
            Some(short) => {
                short.placed.max(it.replicas.unwrap_or(0).saturating_sub(short.unschedulable))
            }
            None => u32::MAX,
        }
    }

    pub fn may_have_borrowed_room(&self, pod: &Pod) -> bool {
        self.shortfalls
            .iter()
            .any(|it| it.unschedulable > 0 && it.workload.namespace == pod.id.namespace)
    }
}

impl Pass<'_> {
    /// Those of the pods that are more than their workloads are owed, and so need no room.
    pub fn borrowers(&self, pods: &[&Pod], tallies: &Tallies) -> BTreeSet<Uid> {
        let mut spare = BTreeMap::new();
        let is_borrower = |pod: &&&Pod| {
            let Some(index) = self.move_of(pod).filter(|_| self.roll.may_have_borrowed_room(pod))
            else {
                return false;
            };
            let it = &self.roll.moves[index];
            let placed = || {
                it.staying(tallies.pods(&it.workload)).filter(|pod| pod.node.is_some()).count()
                    as u32
            };
            let spare = spare
                .entry(index)
                .or_insert_with(|| placed().saturating_sub(self.roll.most_owed(it)));
            spare.checked_sub(1).map(|left| *spare = left).is_some()
        };
        pods.iter().filter(is_borrower).map(|pod| pod.id.uid.clone()).collect()
    }
}
