//! Going back from a version that has failed.
//!
//! A pin only changes the group's target. The nodes of the failed version are then outdated, and the
//! roll replaces them as it would any others.

pub mod failing;
pub mod pin;
pub mod versions;

use self::pin::{Pinning, plan_pin};
use crate::decide::prelude::*;
use crate::decide::target::retarget;
use crate::decide::view::group_view;

/// For a drain that cannot go on, since moved pods do not come back.
pub fn blame_failing_pods(roll: &mut Roll) {
    let groups: BTreeSet<_> = roll.disruptions.iter().flat_map(|it| it.fails_in.clone()).collect();
    let records = roll.groups.iter_mut().filter(|(name, _)| groups.contains(*name));
    records.for_each(|(_, it)| it.blame_new_nodes());
}

/// An alarm does not say which group set it off, so each that has a new node is blamed.
pub fn blame_all_new_nodes(roll: &mut Roll, input: &Input) {
    for record in roll.groups.values_mut() {
        if record.members.iter().any(|(id, it)| it.new && input.nodes.of(id).is_some()) {
            record.blame_new_nodes();
        }
    }
}

/// Whether the roll has failed, and not yet thought of going back.
pub fn has_suspect(roll: &Roll) -> bool {
    roll.phase.ends_as(Outcome::Failed)
        && !roll.is_restoring()
        && !roll.goes_back
        && roll.groups.values().any(|it| it.verdict == Verdict::Suspect)
}

/// Turns a failed roll round, under `onFailure: rollBack`. Returns whether it goes on.
pub fn turn_back(roll: &mut Roll, input: &Input, out: &mut Decision) -> Asked<bool> {
    // Groups that share the launch template launch the same, whether or not their turn had come.
    let suspects = roll.groups.values().filter(|it| it.verdict == Verdict::Suspect);
    let suspects: Vec<_> = suspects.map(|it| it.tracked.target.clone()).collect();
    for record in roll.groups.values_mut().filter(|it| suspects.contains(&it.tracked.target)) {
        record.blame_new_nodes();
    }

    let mut pins = BTreeMap::new();
    for (name, record) in roll.groups.iter().filter(|(_, it)| it.verdict == Verdict::Suspect) {
        let is_asked = input.request.of(name).on_failure == OnFailure::RollBack;
        let Some(group) = input.groups.get(name).filter(|_| is_asked) else { continue };
        match plan_pin(input, group, &record.memory.good, None)?.and_then(Pinning::if_any) {
            Ok(pin) if pin.from == record.tracked.target => _ = pins.insert(name.clone(), pin),
            Ok(_) => out.note(cannot_go_back(name, NoWayBack::Changed)),
            Err(why) => out.note(cannot_go_back(name, why)),
        }
    }
    if pins.is_empty() {
        return Ok(false);
    }

    let now = input.now();
    for name in roll.groups.keys().cloned().collect::<Vec<_>>() {
        match pins.remove(&name) {
            Some(pin) => go_back(roll, input, &name, pin),
            None => {
                let record = roll.group(&name);
                let remaining = record.remaining;
                record.new_nodes_at_fault |= record.stage() == Stage::Canary;
                record.leave_out(now);
                roll.outdated_elsewhere += remaining;
            }
        }
    }
    for it in &mut roll.disruptions {
        (it.progress_at, it.awaited_by, it.watched_by) = (now, BTreeSet::new(), BTreeSet::new());
    }
    roll.failure = roll.phase.turn_back();
    (roll.goes_back, out.has_intent) = (true, true);
    Ok(true)
}

fn cannot_go_back(group: &GroupName, why: NoWayBack) -> Notice {
    Notice::Skipped((Subject::Group(group.clone()), Incident::NoWayBack(why)))
}

/// Records the pin, and makes the good version the target, with no canary.
pub fn go_back(roll: &mut Roll, input: &Input, name: &GroupName, pin: Pinning) {
    let (record, now) = (roll.group(name), input.now());
    if !pin.swaps.is_empty() {
        record.memory.note_failed(&pin.from);
        record.memory.pin.clone_from(&pin.swaps);
    }
    record.memory.note_proven(&pin.to);
    retarget(record, pin.to, now);
    (record.swaps, record.verdict, record.canary.phase) =
        (pin.swaps, Verdict::Left, CanaryPhase::Passed);
    (record.replaced, record.new_nodes_at_fault) = (0, false);
    for member in record.members.values_mut() {
        member.due = member.due.filter(|it| *it == Due::Kept);
        (member.blocked, member.hooks.wait) = (false, None);
    }
    record.enter(GroupPhase::Rolling, now);
    let instances = group_view(roll, input, name).into_iter().flat_map(|it| it.instances);
    for instance in instances.filter(|it| it.outdated.is_none()) {
        roll.group(name).cancel_drain(&instance.id);
    }
}

pub fn pending_swaps(roll: &Roll, _: &Input, _: &mut Decision) -> Vec<(GroupName, Vec<Swap>)> {
    let pending = roll.groups.iter().filter(|(_, it)| !it.swaps.is_empty());
    pending.map(|(name, it)| (name.clone(), it.swaps.clone())).collect()
}

/// They are made once: if the owner writes the old version back, that stands.
pub fn note_swapped(record: &mut GroupRecord, reading: Option<&mut Group>, now: Timestamp) {
    let swaps = std::mem::take(&mut record.swaps);
    reading.into_iter().for_each(|it| *it = it.swapped(&swaps));
    if record.verdict != Verdict::Left {
        record.memory.pin.clear();
    }
    // An instance that AWS was about to launch is no proof that the group ignores its template.
    (record.tracked.since, record.tracked.differs_since) = (after(now, READ_LAG), None);
}

#[cfg(test)]
mod tests;
