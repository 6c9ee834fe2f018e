//! What workloads lacked when the roll began, and so is not held against it.

use super::owners::Owners;
use crate::decide::prelude::*;

/// Each takes some 150 bytes of the journal.
const MOST_SHORTFALLS: usize = 300;

pub fn find_shortfalls(pods: &[Pod], owners: &Owners, now: Timestamp) -> Vec<Shortfall> {
    let services = || pods.iter().filter(|pod| pod.is_active() && pod.has_successor());
    let mut found = BTreeMap::new();
    for pod in services().filter(|pod| !pod.ready && !pod.is_starting(now)) {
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
            // Beside a standby, a young pod that runs unready is likely to be another.
            it.unready += u32::from(pod.running && pod.is_starting(now));
        }
    }
    let mut found: Vec<_> =
        found.into_values().filter(|it| it.placed > 0 || it.unschedulable > 0).collect();
    found.sort_by_key(|it| Reverse(it.unschedulable > 0));
    found.truncate(MOST_SHORTFALLS);
    found
}

pub fn shortfall<'r>(roll: &'r Roll, it: &Disruption) -> Option<&'r Shortfall> {
    roll.shortfalls.iter().find(|shortfall| shortfall.workload == it.workload)
}

/// The most pods that the workload is owed. One that had no node may borrow a spare, and
/// loses it again.
pub fn most_owed(roll: &Roll, it: &Disruption) -> u32 {
    match shortfall(roll, it).filter(|it| it.unschedulable > 0) {
        Some(short) => {
            short.placed.max(it.replicas.unwrap_or(0).saturating_sub(short.unschedulable))
        }
        None => u32::MAX,
    }
}

pub fn may_have_borrowed_room(roll: &Roll, pod: &Pod) -> bool {
    roll.shortfalls
        .iter()
        .any(|it| it.unschedulable > 0 && it.workload.namespace == pod.id.namespace)
}
