//! Capacity as a level: what size each group should have now, whatever happened before.

pub mod bounds;
pub mod protection;
pub mod resize;

use crate::decide::prelude::*;
use crate::decide::view::{GroupView, InstanceView};
use crate::decide::zones;

pub const REBALANCE: &str = "AZRebalance";

/// The instances wanted on top of the goal while `to_replace` outdated ones are left, before
/// `maxTotalSurge` is applied.
pub fn surge_wanted(view: &GroupView, to_replace: u32, extras: u32) -> u32 {
    // An excluded node that takes no pods uses up a place in the surge.
    let idle = || view.count(|it| it.kept && !it.new && it.unusable.is_some());
    let surge = view.limits.surge;
    // With a head start it wants what it will want in its next stage.
    let stage = match (view.stage, view.head_start) {
        (Stage::Queued, HeadStart::Given) => Stage::Canary,
        (Stage::Canary, HeadStart::Given) => Stage::Rolling,
        (stage, _) => stage,
    };
    match stage {
        Stage::Queued | Stage::Returning | Stage::Done => 0,
        _ if view.role != Role::Rolls => {
            // Its owner may have lowered the max size since.
            let most = view.own_max.saturating_sub(view.baseline) + view.extras;
            view.role.intake().map_or(0, |it| it.surge.min(most))
        }
        _ if surge == 0 => 0,
        Stage::Canary | Stage::Rolling if to_replace == 0 => {
            let staying = view.per_zone(|it| !it.is_to_replace() && !it.draining);
            let most = (view.zones.len() as u32).saturating_sub(1);
            zones::overshoot(&staying, view.goal(), zones::allowed_gap(&view.zones_at_start))
                .min(most)
        }
        Stage::Canary => surge.min(view.limits.canary.min(to_replace) + idle()) + extras,
        Stage::Rolling => surge.min(to_replace + idle()) + extras,
    }
}

/// Whether terminating the instance should lower desired capacity, or bring a replacement.
pub fn should_decrement(view: &GroupView, instance: &InstanceView, frozen: bool) -> bool {
    let left = view.to_replace() - u32::from(instance.is_to_replace());
    let level = view.goal() + if frozen { 0 } else { surge_wanted(view, left, 0) };
    let level = if view.is_retiring() { 0 } else { level };
    // Below the live count, AWS is already waiting to pick a victim.
    view.expected > level && view.expected >= view.live()
}

#[cfg(test)]
mod tests;
