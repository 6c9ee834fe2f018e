//! Brings the roll up to date with a reading of its groups and nodes.

use crate::decide::prelude::*;

pub fn absorb_group(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    name: &GroupName,
    read_at: Timestamp,
) {
    let Some(record) = roll.groups.get_mut(name) else { return };
    match input.groups.get(name) {
        Some(group) => {
            record.missing_since = None;
            absorb_instances(record, group, &mut roll.lost, &mut roll.ledger, read_at);
            let terminating = record.drains.values().any(|it| it.is_terminating());
            record.capacity.absorb(group, record.settings.own_max(group), terminating, read_at);
        }
        None if is_confirmed(&mut record.missing_since, read_at) => {
            roll.groups.remove(name);
            out.note(Notice::Skipped((Subject::Group(name.clone()), Incident::GroupDeleted)));
        }
        None => {}
    }
}

pub fn absorb_nodes(roll: &mut Roll, input: &Input, _: &mut Decision) {
    let (now, is_restoring) = (input.now(), roll.is_restoring());
    for (name, record) in &mut roll.groups {
        // Only Restore may pass the hooks by, and a roll may have taken its drains over.
        record.cancel_drains(|it| it.skips_hooks && !is_restoring);
        let settings = input.request.of(name);
        // While its Node lingers, a member keeps us from lifting the cordon of a dying node.
        record.members.retain(|id, member| {
            let long_gone =
                member.missing_since.is_some_and(|at| has_lasted(at, UNCLEAR_CALL, now));
            !(long_gone && member.is_gone()) || input.nodes.of(id).is_some()
        });
        for (id, member) in &mut record.members {
            let Some(node) = input.nodes.of(id) else { continue };
            if let Some(drain) = record.drains.get_mut(id) {
                // No hook was asked while it was no node.
                if drain.node.is_none() && settings.has_drain_hooks() {
                    if drain.is_terminating() {
                        continue;
                    }
                    drain.phase = DrainPhase::AwaitingHook;
                }
                drain.node = Some(node.name.clone());
            } else if !member.new && settings.excluding_label(node).is_some() {
                member.excluded = true;
            }
        }
    }
}

fn absorb_instances(
    record: &mut GroupRecord,
    group: &Group,
    lost: &mut Losses,
    ledger: &mut Ledger,
    read_at: Timestamp,
) {
    let own_protection = record.settings.protected_new_before;
    let has_head_start = record.canary.head_start == HeadStart::Given;
    let changed_at = record.capacity.changed_at;
    let asked_at = if has_lasted(changed_at, LAUNCH_SHOWS, read_at) { read_at } else { changed_at };
    for instance in &group.instances {
        if !record.members.contains_key(&instance.id) && instance.state.is_live() {
            ledger.note_added(&group.name, &instance.id, None, read_at);
        }
        let member = record.members.entry(instance.id.clone()).or_insert_with(|| Member {
            new: true,
            own_protection,
            phase: NodePhase::Starting { since: read_at },
            asked_at: Some(asked_at),
            is_early: has_head_start && instance.state.is_live(),
            ..Member::default()
        });
        member.missing_since = None;
        match instance.state {
            Lifecycle::Terminating => {
                record.note_gone(&group.name, &instance.id, (lost, ledger), read_at)
            }
            Lifecycle::Ignored => record.cancel_drain(&instance.id),
            Lifecycle::Pending | Lifecycle::InService => {}
        }
    }

    let listed: BTreeSet<&InstanceId> = group.instances.iter().map(|it| &it.id).collect();
    let mut vanished = Vec::new();
    for (id, member) in record.members.iter_mut().filter(|(id, _)| !listed.contains(id)) {
        if is_confirmed(&mut member.missing_since, read_at) && !member.is_gone() {
            vanished.push(id.clone());
        }
    }
    for instance in vanished {
        let is_ours = record.drains.get(&instance).is_some_and(|it| it.is_terminating());
        record.member(&instance).phase = NodePhase::Gone { maybe_detached: !is_ours };
        record.note_gone(&group.name, &instance, (lost, ledger), read_at);
    }

    for (id, drain) in &mut record.drains {
        let had_no_effect = |since| has_lasted(since, UNCLEAR_CALL, read_at) && listed.contains(id);
        if drain.phase.terminating_since().is_some_and(had_no_effect) {
            drain.phase.retract_termination();
        }
    }
}

#[cfg(test)]
mod tests;
