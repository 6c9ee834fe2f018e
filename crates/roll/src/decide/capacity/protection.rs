//! Keeps AWS from picking victims of its own while a roll runs.

use super::REBALANCE;
use crate::decide::action::Action;
use crate::decide::prelude::*;
use crate::decide::view::GroupView;

/// AWS's limit for one call.
const PROTECTION_BATCH: usize = 50;

/// The calls after which every running instance is protected. `None` for a group to leave alone.
pub fn protect_group(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
) -> Option<Vec<Action>> {
    if roll.is_restoring() && view.stage == Stage::Done {
        return None;
    }
    let (group, record) = (input.groups.get(&view.name)?, roll.groups.get_mut(&view.name)?);
    if !record.settings.protecting {
        // This reading is later than Snapshot's, and no protection in it can be ours yet.
        record.settings.protected_new_before |= group.protects_new_instances;
        for instance in group.instances.iter().filter(|it| it.protected) {
            record.member(&instance.id).own_protection = true;
        }
    }
    let mut changes = Vec::new();
    if !group.suspended.contains(REBALANCE) {
        record.settings.suspended_rebalance = true;
        changes.push(GroupChange::Suspend(REBALANCE.to_owned()));
    }
    if !group.protects_new_instances {
        changes.push(GroupChange::ProtectNewInstances(true));
    }
    let exposed: Vec<_> = (group.instances.iter())
        .filter(|it| it.state == Lifecycle::InService && !it.protected)
        .filter(|it| record.present(&it.id).is_some())
        .map(|it| it.id.clone())
        .collect();
    changes.extend(protection_calls(&exposed, true));
    changes.extend(resume_inherited(record, group));
    out.has_intent = !changes.is_empty();
    record.settings.protecting |= out.has_intent;
    Some(changes.into_iter().map(|it| Action::Change(view.name.clone(), it)).collect())
}

/// The processes that eks-rolling-update left suspended.
pub fn resume_inherited(record: &GroupRecord, group: &Group) -> Vec<GroupChange> {
    let inherited = record.settings.inherited_suspensions.iter().cloned();
    inherited.filter(|it| group.suspended.contains(it)).map(GroupChange::Resume).collect()
}

pub fn protection_calls(instances: &[InstanceId], protected: bool) -> Vec<GroupChange> {
    (instances.chunks(PROTECTION_BATCH))
        .map(|batch| GroupChange::Protection { instances: batch.to_vec(), protected })
        .collect()
}
