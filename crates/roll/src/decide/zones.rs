//! Keeps a group able to end as even as it began, since AZRebalance kills nodes undrained.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::Zone;

pub type Spread = BTreeMap<Zone, u32>;

/// Between the fullest zone and the emptiest.
pub fn gap(spread: &Spread) -> u32 {
    spread.values().max().unwrap_or(&0) - spread.values().min().unwrap_or(&0)
}

/// A gap of one is as even as most sizes can be.
pub fn allowed_gap(at_start: &Spread) -> u32 {
    gap(at_start).max(1)
}

/// The fewest launches after which `size` of the instances are spread within the gap.
fn launches_needed(spread: &Spread, size: u32, gap: u32) -> u32 {
    let zones = spread.len() as u32;
    if zones == 0 {
        return 0;
    }
    let launches = |emptiest: u32| {
        let lacking: u32 = spread.values().map(|count| emptiest.saturating_sub(*count)).sum();
        let kept: u32 = spread.values().map(|count| (*count).min(emptiest + gap)).sum();
        lacking.max(size.saturating_sub(kept))
    };
    (size.div_ceil(zones).saturating_sub(gap)..=size / zones).map(launches).min().unwrap_or(0)
}

/// How far above `size` the group has to grow before it can shrink to an even `size`. AWS puts each
/// launch in the emptiest zone.
pub fn overshoot(spread: &Spread, size: u32, gap: u32) -> u32 {
    match launches_needed(spread, size, gap) {
        0 => 0,
        launches => (spread.values().sum::<u32>() + launches).saturating_sub(size),
    }
}

/// `staying` after so many launches into `all`, if each tie falls to the zone where most stay.
pub fn after_worst_ties(all: &Spread, staying: &Spread, launches: u32) -> Spread {
    let mut counts: Vec<(u32, u32)> =
        all.values().copied().zip(staying.values().copied()).collect();
    for _ in 0..launches {
        if let Some((all, stay)) =
            counts.iter_mut().min_by_key(|(all, stay)| (*all, Reverse(*stay)))
        {
            (*all, *stay) = (*all + 1, *stay + 1);
        }
    }
    staying.keys().cloned().zip(counts.into_iter().map(|(_, stay)| stay)).collect()
}

/// Whether the zone can lose an instance with the group no further from an even `size`.
pub fn can_spare(spread: &Spread, zone: &Zone, size: u32, gap: u32) -> bool {
    launches_needed(&less_one(spread, zone), size, gap) <= launches_needed(spread, size, gap)
}

pub fn less_one(spread: &Spread, zone: &Zone) -> Spread {
    let mut fewer = spread.clone();
    fewer.entry(zone.clone()).and_modify(|count| *count = count.saturating_sub(1));
    fewer
}

#[cfg(test)]
mod tests;
