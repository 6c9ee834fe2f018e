//! The plan's figures, from the same limits that the roll keeps to.

use crate::decide::policy::Limits;
use crate::decide::prelude::*;
use crate::decide::view::group_view;

/// A typical boot and drain.
const WAVE_SECONDS: u64 = 210;

pub fn summarise(
    roll: &Roll,
    input: &Input,
    groups: &[Group],
    words: fn(&Outdated) -> String,
    mut plan: Plan,
) -> Plan {
    let request = input.request;
    let (mut surges, mut waves) = (Vec::new(), Vec::new());
    for view in groups.iter().filter_map(|group| group_view(roll, input, &group.name)) {
        let going = view.to_replace();
        let limits = Limits::new(request, view.baseline, going > 0);
        let surge = limits.surge.min(going);
        let replace = view.instances.iter().filter(|it| it.is_to_replace()).map(|it| NodePlan {
            instance: it.id.clone(),
            node: it.node.as_ref().map(|node| node.name.clone()),
            zone: it.zone.clone(),
            why: it.outdated.as_ref().map(words).unwrap_or_default(),
        });
        let mut replace: Vec<_> = replace.collect();
        replace.sort_by(|a, b| (&a.node, &a.instance).cmp(&(&b.node, &b.instance)));
        let resting = view.live().max(view.baseline + limits.spare);
        let group = GroupPlan {
            name: view.name.clone(),
            nodes: view.live(),
            outdated: view.count(|it| it.outdated.is_some()),
            to_replace: going,
            surge,
            peak_instances: resting.max(view.baseline + limits.spare + surge),
            replace,
        };
        plan.nodes += group.nodes;
        plan.outdated += group.outdated;
        plan.peak_instances += resting;
        surges.push(group.peak_instances - resting);
        if going > 0 {
            waves.push((going, limits.surge + limits.unavailable));
        }
        plan.groups.push(group);
    }

    let side_by_side = request.max_parallel_groups.map_or(usize::MAX, |most| most as usize).max(1);
    surges.sort_unstable_by(|a, b| b.cmp(a));
    plan.peak_instances +=
        surges.iter().take(side_by_side).sum::<u32>().min(request.max_total_surge);

    let per_group: Vec<_> =
        waves.iter().map(|(nodes, width)| u64::from(nodes.div_ceil(*width))).collect();
    let in_turns =
        per_group.iter().sum::<u64>().div_ceil(side_by_side.min(per_group.len()).max(1) as u64);
    let all_nodes: u32 = waves.iter().map(|(nodes, _)| nodes).sum();
    let under_total =
        if request.max_total_surge == 0 { 0 } else { all_nodes.div_ceil(request.max_total_surge) };
    let longest =
        per_group.iter().copied().chain([in_turns, u64::from(under_total)]).max().unwrap_or(0);
    let canaries = if request.canary == 0 { 0 } else { per_group.len().min(2) as u64 };
    plan.estimated_seconds = longest * WAVE_SECONDS
        + canaries * (request.bake_time.as_secs().unsigned_abs() + WAVE_SECONDS / 2);
    plan
}
