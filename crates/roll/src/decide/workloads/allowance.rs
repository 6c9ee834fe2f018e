//! How many of a workload's pods may be away at a time (promise 3).

use crate::decide::prelude::*;

/// How many of a workload's `size` pods may be away at a time, with all the others ready.
pub fn most_away(pod: &Pod, budget: Option<&Budget>, size: u32) -> u32 {
    let allowed = budget.map(|it| it.expected_pods.saturating_sub(it.desired_healthy));
    if pod.is_controlled_by("StatefulSet") {
        allowed.unwrap_or(1).min(1)
    } else {
        allowed.unwrap_or(quarter(size))
    }
}

fn quarter(size: u32) -> u32 {
    (size / 4).max(1)
}

/// How many more of its pods may be evicted now, its budget aside.
pub fn allowance(own: &Disruption, has_budget: bool) -> u32 {
    let limit = match (own.is_stateful(), has_budget) {
        (true, _) => 1,
        (false, true) => u32::MAX,
        (false, false) => quarter(own.size()),
    };
    limit.saturating_sub(own.missing)
}

/// Whether its top-level owner may lose one more. `family` has each workload of that owner that
/// is being moved, and the pods that it is about to lose. The rest would only raise the limit.
pub fn suits_owner(own: &Disruption, has_budget: bool, family: &[(&Disruption, u32)]) -> bool {
    let away = |counts: fn(&Disruption) -> bool| -> u32 {
        family.iter().filter(|(it, _)| counts(it)).map(|(it, going)| it.missing + going).sum()
    };
    let size = family.iter().map(|(it, _)| it.size()).sum();
    (!own.is_stateful() || away(Disruption::is_stateful) == 0)
        && (has_budget || away(|it| it.budget.is_none()) < quarter(size))
}
