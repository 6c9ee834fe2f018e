//! Keeps our marks on nodes in step with the journal.

pub mod patch;

use self::patch::{EXCLUDED_FROM_BALANCERS, Marks, Wanted, node_patch};
use crate::decide::action::Action;
use crate::decide::prelude::*;
use crate::decide::view::{GroupView, InstanceView, group_view, group_views};

/// The marks to set, and the draining nodes that lack theirs until then.
pub struct Marking {
    pub wanted: Vec<(NodeName, Wanted)>,
    unlabelled: Vec<NodeName>,
    uncordoned: Vec<NodeName>,
}

pub fn plan_marks(roll: &mut Roll, input: &Input, _: &mut Decision) -> Marking {
    reconsider_uncordoned(roll, input);
    let lacks_label = |node: &Node| !node.labels.contains_key(EXCLUDED_FROM_BALANCERS);
    let unlabelled = draining_where(roll, input, lacks_label);
    let uncordoned = draining_where(roll, input, |node| !node.unschedulable);
    Marking { wanted: wanted_marks(roll, input), unlabelled, uncordoned }
}

/// For the nodes that lack their marks, and have not refused them.
pub fn patches(input: &Input, wanted: &[(NodeName, Wanted)]) -> Vec<Action> {
    let action = |(node, it): &(NodeName, Wanted)| {
        let patch = node_patch(input.nodes.named(node)?, *it)?;
        let is_refused = input.refusals.contains_key(&Subject::Node(node.clone()));
        let (node, wants_cordon) = (node.clone(), it.marks.cordon);
        (!is_refused).then_some(Action::Mark { node, patch, wants_cordon })
    };
    wanted.iter().filter_map(action).collect()
}

/// A mark that had to be set again counts from now.
pub fn note_marks(
    roll: &mut Roll,
    input: &Input,
    _: &mut Decision,
    before: &Marking,
    is_done: bool,
) {
    for record in roll.groups.values_mut() {
        for drain in record.drains.values_mut() {
            let Some(node) = drain.node.as_ref().and_then(|it| input.nodes.named(it)) else {
                continue;
            };
            if before.uncordoned.contains(&node.name) {
                drain.phase.uncordon();
            }
            if before.unlabelled.contains(&node.name) {
                drain.traffic.restart(input.now());
            }
            if node.unschedulable {
                drain.phase.cordon(input.now());
            }
        }
        if is_done && input.refusals.is_empty() {
            record.members.values_mut().for_each(|member| member.inherited_cordon = false);
        }
    }
}

/// Room that there was when a drain was journalled may be gone by the time of its cordon.
fn reconsider_uncordoned(roll: &mut Roll, input: &Input) {
    if draining_where(roll, input, |node| !node.unschedulable).is_empty() {
        return;
    }
    for view in group_views(roll, input) {
        let lacking = view.floor().saturating_sub(view.count(InstanceView::is_free));
        let serving = view.instances.iter().filter(|it| it.draining && it.unusable.is_none());
        for instance in serving.take(lacking as usize) {
            roll.group(&view.name).cancel_drain(&instance.id);
        }
    }
}

fn draining_where(roll: &Roll, input: &Input, matches: impl Fn(&Node) -> bool) -> Vec<NodeName> {
    let nodes = roll.drains().filter_map(|drain| input.nodes.named(drain.node.as_ref()?));
    nodes.filter(|node| matches(node)).map(|node| node.name.clone()).collect()
}

fn wanted_marks(roll: &Roll, input: &Input) -> Vec<(NodeName, Wanted)> {
    let restoring = roll.is_restoring();
    let mut wanted = Vec::new();
    for (name, record) in &roll.groups {
        let view = group_view(roll, input, name).filter(|_| !restoring);
        if view.is_none() && !restoring {
            continue;
        }
        let to_replace = view.iter().flat_map(GroupView::nodes_to_replace);
        let to_replace: BTreeSet<_> = to_replace.map(|node| &node.name).collect();
        // A dying node stays cordoned, or pods would be scheduled onto it.
        for (id, member) in record.members.iter().filter(|(_, it)| !it.is_terminating()) {
            let Some(node) = input.nodes.of(id) else { continue };
            let drain = record.drains.get(id);
            let is_kept = member.health == Health::Kept;
            let is_released = !is_kept
                && (member.excluded
                    || member.is_gone()
                    || (restoring && record.stage() == Stage::Done));
            // No pod may land on a kept node in the time before its drain.
            let is_parked = (is_kept || member.due == Some(Due::Kept)) && !is_released;
            let is_held = member.is_early && !is_released;
            let is_going = drain.is_some_and(|it| it.phase != DrainPhase::AwaitingHook);
            let marks = Marks {
                taint: to_replace.contains(&node.name),
                scale_down_disabled: !is_released,
                // Restore undoes marks before it has read the group, and must add no cordon blindly.
                cordon: (is_going && (node.unschedulable || input.groups.contains_key(name)))
                    || (is_parked && node.unschedulable)
                    || is_held,
                balancer_label: drain.is_some_and(|drain| drain.has_left()) || is_parked || is_held,
            };
            let inherits_cordon = member.inherited_cordon;
            wanted.push((node.name.clone(), Wanted { marks, inherits_cordon }));
        }
    }
    // Cordons come first, should time run out.
    wanted.sort_by_key(|(name, it)| {
        input.nodes.named(name).map(|node| node.unschedulable == it.marks.cordon)
    });
    wanted
}

#[cfg(test)]
mod tests;
