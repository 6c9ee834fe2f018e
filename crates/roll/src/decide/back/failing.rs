//! Pods that fail on the nodes of a failed version hold nothing up: those nodes go first.

use crate::decide::pods::must_leave;
use crate::decide::prelude::*;
use crate::decide::view::{InstanceView, group_views};

pub fn find_broken_nodes(roll: &mut Roll, input: &Input, out: &mut Decision) -> Asked<()> {
    if !roll.has_failed_version() {
        return Ok(());
    }
    for view in group_views(roll, input) {
        let record = roll.group(&view.name);
        let is_open =
            |it: &&InstanceView| it.has_failed_version && it.is_to_replace() && !it.draining;
        let suspects: Vec<_> = view.instances.iter().filter(is_open).collect();
        // Nobody waits for such a node to prove itself.
        for it in suspects.iter().filter(|it| it.unproven_since.is_some()) {
            let member = record.member(&it.id);
            (member.phase, member.health) = (NodePhase::Checked, Health::Broken);
        }
        if suspects.is_empty()
            || !(record.is_active() || record.verdict == Verdict::Left)
            || !has_lasted(record.searched_at, FAILING_RECHECK, input.now())
        {
            continue;
        }
        let mut pods = PodsByNode::new();
        input.read_missing(
            suspects.iter().filter_map(|it| Some(&it.node.as_ref()?.name)),
            &mut pods,
        )?;
        record.searched_at = input.now();
        for (id, node) in suspects.iter().filter_map(|it| Some((&it.id, it.node.as_ref()?))) {
            let moving =
                || pods[&node.name].iter().filter(|pod| must_leave(pod) && pod.is_active());
            let member = record.member(id);
            if member.health != Health::Broken && moving().any(|pod| pod.is_failing(input.now())) {
                let serves = moving().any(|pod| pod.ready || may_be_standby(pod));
                member.health = if serves { Health::Ailing } else { Health::Broken };
                // Its turn cannot wait: the groups before it may need its workloads whole.
                if record.phase == GroupPhase::Queued {
                    record.enter(GroupPhase::Rolling, input.now());
                }
                out.again_in(0);
            }
        }
    }
    Ok(())
}

/// A member that runs and has never been ready may be so by design, and still count for a quorum.
pub fn may_be_standby(pod: &Pod) -> bool {
    !pod.is_controlled_by("ReplicaSet") && pod.running && !pod.relapsed && pod.trouble.is_none()
}

/// Those of a failed version that the roll is about to replace.
pub fn doomed_nodes(roll: &Roll, input: &Input) -> BTreeSet<NodeName> {
    if roll.is_restoring() || !roll.has_failed_version() {
        return BTreeSet::new();
    }
    let views = group_views(roll, input)
        .into_iter()
        .filter(|it| matches!(it.stage, Stage::Canary | Stage::Rolling));
    let doomed =
        views.flat_map(|it| it.instances).filter(|it| it.has_failed_version && it.is_to_replace());
    doomed.filter_map(|it| Some(it.node?.name.clone())).collect()
}

/// Under `keepFailedNode`, the first new node to be drained after the failure stays. Returns whether
/// this is the one.
pub fn keeps_node(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    group: &GroupName,
    instance: &InstanceId,
) -> bool {
    let record = roll.group(group);
    // One that was held for the canary has run no pod, and has nothing to show.
    let is_new = record.members.get(instance).is_some_and(|it| it.new && !it.is_early);
    let is_failed = record.verdict != Verdict::Left
        || record.drains.get(instance).is_some_and(|it| it.outdated);
    if !(input.request.of(group).keep_failed_node && record.may_keep_node && is_new && is_failed) {
        return false;
    }
    let was_outdated = record.drains.remove(instance).is_some_and(|it| it.outdated);
    record.replaced += u32::from(was_outdated);
    let member = record.member(instance);
    (member.health, member.phase, member.excluded) = (Health::Kept, NodePhase::Checked, true);
    record.may_keep_node = false;
    record.note_progress(input.now());
    out.again_in(0);
    true
}
