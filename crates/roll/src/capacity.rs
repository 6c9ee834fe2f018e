//! Capacity as a level: what size each group should have now, whatever happened before.

mod ledger;
mod protection;
mod resize;
#[cfg(test)]
mod tests;
pub(crate) mod zones;

pub(crate) use self::protection::protection;
use crate::Request;
use crate::progress::Stage;
use crate::survey::{Machine, View};

pub(crate) const REBALANCE: &str = "AZRebalance";

/// The request's amounts, worked out for one group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    pub surge: u32,
    pub unavailable: u32,
    pub spare: u32,
    pub canary: u32,
}

impl Limits {
    pub fn new(request: &Request, baseline: u32, holds_spares: bool) -> Self {
        // A group on its way to zero may still hold pods that need a new node.
        let surge = request.max_surge.rounded_up(baseline.max(1)).min(request.max_total_surge);
        // A percentage may round down to nothing, and the roll has to move somehow.
        let unavailable = request.max_unavailable.rounded_down(baseline).max(u32::from(surge == 0));
        Self {
            surge,
            unavailable,
            spare: if holds_spares { request.spare_nodes } else { 0 },
            canary: request.canary.min(if surge > 0 { surge } else { unavailable }),
        }
    }
}

/// The instances wanted on top of the goal while `to_replace` outdated ones are left, before
/// `maxTotalSurge` is applied.
pub(crate) fn surge_wanted(view: &View, to_replace: u32, extras: u32) -> u32 {
    // An excluded node that takes no pods uses up a place in the surge.
    let idle = || view.count(|it| it.kept && !it.new && it.unusable.is_some());
    let surge = view.limits.surge;
    match view.stage {
        Stage::Queued | Stage::Returning | Stage::Done => 0,
        _ if surge == 0 => 0,
        Stage::Canary | Stage::Rolling if to_replace == 0 => {
            let staying = view.per_zone(|it| !it.is_to_replace() && !it.draining);
            let most = (view.zones.len() as u32).saturating_sub(1);
            zones::overshoot(&staying, view.goal(), zones::allowed_gap(&view.zones_at_start))
                .min(most)
        }
        Stage::Canary => view.limits.canary.min(to_replace) + extras,
        Stage::Rolling => surge.min(to_replace + idle()) + extras,
    }
}

/// Whether terminating the machine should lower desired capacity, or bring a replacement.
pub(crate) fn should_decrement(view: &View, machine: &Machine, frozen: bool) -> bool {
    let left = view.to_replace() - u32::from(machine.is_to_replace());
    let level = view.goal() + if frozen { 0 } else { surge_wanted(view, left, 0) };
    // Below the live count, AWS is already waiting to pick a victim.
    view.expected > level && view.expected >= view.live()
}
