//! Finds words for a pod that waits with nothing in its status.

use super::listing::WorkloadPods;
use super::recovery::deadline_of;
use crate::decide::prelude::*;

/// Kubernetes' own words, or none.
pub fn why_unready(input: &Input, pod: &Pod) -> Asked<String> {
    let mut words = pod.trouble.clone();
    if words.is_none() && has_lasted(pod.created_at, EVENTS_FIRST_READ, input.now()) {
        words = input.warning(&pod.id.namespace, &pod.id.uid)?.flatten();
    }
    Ok(words.unwrap_or_default())
}

/// For the workloads that have waited longest.
pub fn read_warnings(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    workloads: &WorkloadPods,
) -> Asked<()> {
    let now = input.now();
    let mut order: Vec<_> = (0..roll.disruptions.len()).collect();
    order.sort_by_key(|index| roll.disruptions[*index].progress_at);
    for index in order {
        let it = &roll.disruptions[index];
        let pods = workloads.pods(&it.workload);
        let is_stale =
            has_lasted(it.warning_read_at, EVENTS_READ_AGAIN, now) || now >= deadline_of(input, it);
        let is_silent = it.is_awaited()
            && has_lasted(it.progress_at, EVENTS_FIRST_READ, now)
            && it.replacements(pods).all(|pod| pod.trouble.is_none());
        if !(is_silent && is_stale && workloads.is_listed(&it.workload)) {
            continue;
        }
        // A pod that cannot be made, as under a quota, leaves the Event with its controller.
        let pod = it.replacements(pods).next().map(|pod| pod.id.clone());
        let Some(object) = pod.as_ref().map(|it| &it.uid).or(it.controllers.first()) else {
            continue;
        };
        let Some(words) = input.warning(&it.workload.namespace, object)? else {
            break;
        };
        out.note(Notice::Warning { disruption: index, pod, words });
        roll.disruptions[index].warning_read_at = now;
    }
    Ok(())
}
