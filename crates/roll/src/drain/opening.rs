//! Which instances may start to drain, and in what order, before their pods are looked at.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::ties::Ties;
use crate::canary;
use crate::capacity::zones;
use crate::journal::{Purpose, Reluctance};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::survey::{Machine, View};
use crate::timing::{LONG_UNREACHABLE, has_lasted};

/// Instances that may start to drain now, best first.
pub(crate) struct Opening<'v> {
    pub purpose: Purpose,
    pub machines: Vec<&'v Machine>,
}

pub(crate) fn opening<'v>(pass: &Pass<'_>, view: &'v View) -> Option<Opening<'v>> {
    let record = pass.roll.groups.get(&view.name)?;
    // A baseline in doubt may be about to grow, and the floor with it.
    if pass.is_frozen() || view.doubt.is_some() || !record.is_active() {
        return None;
    }
    let opening = if view.stage == Stage::Returning {
        surplus(pass, view, record.suspects)
    } else if record.aim.differs_since.is_none() {
        outdated(pass, view, record.canary.chosen)
    } else {
        None
    };
    opening.filter(|it| !it.machines.is_empty())
}

fn outdated<'v>(pass: &Pass<'_>, view: &'v View, canary_chosen: bool) -> Option<Opening<'v>> {
    let waiting = || view.machines.iter().filter(|it| it.is_to_replace() && !it.draining);
    let replace = |machines| Some(Opening { purpose: Purpose::Replace, machines });
    // Many nodes that have only just gone silent are a partition, and their pods still serve.
    let is_alone = view.count(|it| !it.new && it.node.is_some() && it.is_dead()) == 1;
    let is_lost = |it: &&Machine| {
        it.is_dead() && (is_alone || it.has_been_dead(LONG_UNREACHABLE, pass.now()))
    };
    let mut dead: Vec<_> =
        waiting().filter(is_lost).filter(|it| it.reluctance < Reluctance::Held).collect();
    dead.sort_by_key(|it| it.reluctance);
    if !dead.is_empty() {
        return replace(dead);
    }
    if pass.roll.has_trouble() || has_too_many_away(pass, view) {
        return None;
    }

    let mut purpose = Purpose::Replace;
    if view.stage == Stage::Canary {
        let old = view.count(|it| (!it.new || it.outdated.is_some()) && !it.draining);
        let has_spare = view.live() > view.goal() || view.count(|it| it.new) > 0;
        let may_start = view.limits.surge == 0 || (has_spare && canary::is_proven(view));
        let chosen = pass
            .roll
            .groups
            .get(&view.name)?
            .drains
            .values()
            .filter(|it| it.purpose == Purpose::Canary);
        let is_choosing = !canary_chosen
            || chosen.clone().any(|it| it.cordoned_at.is_none() && it.pods_left.is_none());
        if may_start && is_choosing && (chosen.count() as u32) < view.limits.canary {
            purpose = Purpose::Canary;
        } else if canary_chosen || may_start || old <= view.goal() {
            return None;
        }
        // Otherwise the group is over its size already, and makes room for the canary.
    }
    // That room is made with nodes of a version that was dropped before it had proved itself.
    let is_unproven =
        |it: &Machine| view.stage == Stage::Canary && purpose == Purpose::Replace && it.new;
    let has_unproven = waiting().any(|it| is_unproven(it) && it.reluctance < Reluctance::Held);
    let waiting = || waiting().filter(move |it| !has_unproven || is_unproven(it));
    // They need no room, since the floor does not count them, but their pods need a place.
    let has_slot = view.count(|it| it.draining) < view.limits.surge + view.limits.unavailable;
    let mut unusable: Vec<_> = waiting().filter(|it| has_slot && it.unusable.is_some()).collect();
    unusable.sort_by_key(|it| it.reluctance);
    let usable_first =
        purpose == Purpose::Canary && view.room() > 0 && waiting().any(Machine::is_free);
    let is_ahead = |it: &&Machine| it.reluctance < Reluctance::Held;
    if !usable_first && (unusable.iter().any(is_ahead) || view.room() == 0) {
        return Some(Opening { purpose, machines: unusable });
    }
    if view.room() == 0 {
        return None;
    }

    // AWS launches into the emptiest zone, so a drain tends to bring its replacement to its own
    // zone. Take the zone with the fewest nodes that stay, and of those the fullest.
    let staying = view.per_zone(|it| !it.is_to_replace() || it.draining);
    let all = view.per_zone(|it| !it.draining);
    let mut machines: Vec<_> =
        waiting().filter(|it| it.is_free() || (has_slot && !usable_first)).collect();
    let ties = Ties::new(pass, view);
    ties.hold_back(&mut machines);
    machines.sort_by_key(|it| {
        let zone = &it.zone;
        (it.reluctance, ties.risky.contains(zone), staying.get(zone), Reverse(all.get(zone)))
    });
    Some(Opening { purpose, machines })
}

/// While moved pods do not come back, for any reason or none, no further node is taken (promise 8).
pub(crate) fn has_too_many_away(pass: &Pass<'_>, view: &View) -> bool {
    let origins = pass.roll.moves.iter().filter(|it| it.is_awaited()).flat_map(|it| &it.origins);
    let mut away: BTreeSet<_> =
        origins.filter(|it| it.group == view.name).map(|it| &it.instance).collect();
    let is_waiting = !away.is_empty();
    away.extend(view.machines.iter().filter(|it| it.draining && !it.is_dead()).map(|it| &it.id));
    is_waiting && away.len() as u32 >= 2 * (view.limits.surge + view.limits.unavailable)
}

fn surplus<'v>(pass: &Pass<'_>, view: &'v View, suspects: bool) -> Option<Opening<'v>> {
    let excess = view.count(|it| !it.draining).saturating_sub(view.goal());
    let most = 2 * (view.limits.surge + view.limits.unavailable);
    let is_paced = view.count(|it| it.draining) >= most.max(1) || has_too_many_away(pass, view);
    if excess == 0 || (is_paced && !pass.roll.is_restoring()) {
        return None;
    }
    let spread = view.per_zone(|it| !it.draining);
    let gap = zones::allowed_gap(&view.zones_at_start);
    let sparing: BTreeSet<_> =
        spread.keys().filter(|zone| zones::can_spare(&spread, zone, view.goal(), gap)).collect();
    let is_dud = |it: &Machine| {
        it.unproven_since
            .is_some_and(|at| has_lasted(at, pass.request.node_ready_timeout, pass.now()))
    };
    let is_doomed = |it: &Machine| {
        (suspects && it.new) || is_dud(it) || (it.is_dead() && it.unproven_since.is_none())
    };
    let unevens = |it: &Machine| spread.contains_key(&it.zone) && !sparing.contains(&it.zone);
    // Room that another group's drains have claimed comes back, and is worth a wait for the zones.
    let is_in_flux = !pass.roll.is_restoring()
        && pass.roll.groups.iter().any(|(name, it)| *name != view.name && !it.drains.is_empty());
    let rank = |it: &Machine| {
        let kind = match (it.unusable.is_some(), it.new || it.is_dead()) {
            (true, true) => 0,
            (false, _) => 1,
            // Somebody else's cordon or taint: only if nothing else can go.
            (true, false) => 2,
        };
        (
            !is_doomed(it),
            it.reluctance == Reluctance::Held && !is_in_flux,
            unevens(it),
            kind,
            it.reluctance,
            !it.was_draining,
            // Of suspects, those of the version that is on trial.
            it.outdated.is_none() != (suspects && it.new),
        )
    };
    let mut machines: Vec<_> = view.machines.iter().filter(|it| !it.draining && !it.kept).collect();
    if suspects && excess <= view.count(|it| it.new && !it.draining) {
        // No good node is given up for an unproven one that cannot go.
        machines.retain(|it| is_doomed(it) || (it.unusable.is_some() && view.room() == 0));
    }
    machines
        .sort_by_key(|it| (rank(it), Reverse(it.node.as_ref().map(|node| node.readiness_since))));

    let best = *machines.first()?;
    if best.unusable.is_none() && view.room() == 0 {
        // A booting instance is about to make room; otherwise an unusable one has to go.
        let is_coming = view.machines.iter().any(|it| it.is_booting() && !is_doomed(it));
        machines.retain(|it| it.unusable.is_some() && !is_coming);
    }
    let first = rank(machines.first()?);
    machines.retain(|it| rank(it) == first);
    Some(Opening { purpose: Purpose::Surplus, machines })
}
