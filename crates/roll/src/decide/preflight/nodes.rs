//! Goes through the cluster's pods, and decides what becomes of the nodes that they block.

use super::cluster_index::ClusterIndex;
use super::fit_warning::check_fit;
use super::own_node::keep_own_nodes;
use super::pod_findings::review_node;
use super::profile::complete_profile;
use super::receiver::check_receiver;
use super::rights::rollout_permissions;
use super::spread::unmovable_spreads;
use crate::decide::pods::must_leave;
use crate::decide::prelude::*;
use crate::decide::view::{GroupView, group_views};
use crate::decide::workloads::shortfalls::find_shortfalls;

/// Returns the further rights that the roll turns out to need.
pub fn check_pods(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    options: &Options,
) -> Asked<Vec<Permission>> {
    let surges_workloads = input.request.has_any(|it| it.surge_workloads);
    let all = input.inventory(surges_workloads)?;
    let mut cluster = ClusterIndex::new(all);
    // A roll that is taken over would find its own evictions among them.
    if roll.groups.values().all(|it| !it.settings.protecting) {
        roll.shortfalls = find_shortfalls(&all.pods, &cluster.owners, input.now());
    }
    for node in keep_own_nodes(roll, input, options, &all.pods) {
        out.find(Weight::Skipped, Subject::Node(node), Concern::RunsThisProcess);
    }
    cluster.unmovable = unmovable_spreads(roll, input, &cluster);
    let now = input.now();
    for view in group_views(roll, input) {
        let record = roll.group(&view.name);
        if record.profile.daemons.is_empty() && record.profile.resources.is_empty() {
            complete_profile(&mut record.profile, &view, &cluster, now);
        }
        for name in record.profile.failing_daemons.iter().filter(|_| view.to_replace() > 0) {
            let concern = Concern::DaemonSetFails(view.name.clone());
            out.find(Weight::Warning, Subject::DaemonSet(name.clone()), concern);
        }
        check_nodes(roll, input, out, &view, &cluster);
    }
    check_fit(roll, input, out, &cluster);
    check_receiver(roll, input, out, &cluster);
    let has_rollout = cluster.sizes.iter().any(|(it, size)| it.kind == "Rollout" && *size == 1);
    let surges_rollout = surges_workloads && has_rollout;
    Ok(rollout_permissions().into_iter().filter(|_| surges_rollout).collect())
}

fn check_nodes(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    view: &GroupView,
    cluster: &ClusterIndex,
) {
    let settings = &input.request.of(&view.name);
    // The plan gives each warning once, and a workload's pods would each repeat it.
    let mut given: BTreeMap<WorkloadId, Vec<Concern>> = BTreeMap::new();
    for instance in view.instances.iter().filter(|it| it.is_to_replace()) {
        let Some(node) = &instance.node else { continue };
        let (blockers, mut warnings) = review_node(roll, input, settings, node, cluster);
        let mut skipped = None;
        for (subject, concern) in blockers {
            match (settings.on_blocked, concern) {
                // Its sick fellow is about to get a good node.
                (
                    _,
                    Concern::Blocks(Block::NeededForMajority { .. } | Block::BehindSickMember(_)),
                ) if instance.has_failed_version => {}
                // One pod must not keep the group from being pinned.
                (OnBlocked::Fail, concern) if roll.goes_back => {
                    skipped = Some(Box::new((subject, concern)))
                }
                (OnBlocked::Skip, concern) => skipped = Some(Box::new((subject, concern))),
                (OnBlocked::Force, Concern::Blocks(block)) if block != Block::Spread => {
                    warnings.push((subject, Concern::Forced(block)))
                }
                (_, concern) => out.find(Weight::Blocker, subject.on(&node.name), concern),
            }
        }
        let record = roll.group(&view.name);
        if let Some(reason) = skipped {
            record.pass_over(&instance.id);
            out.find(Weight::Skipped, Subject::Node(node.name.clone()), Concern::HeldBy(reason));
            continue;
        }
        for (subject, concern) in warnings {
            if let Subject::Workload(id) = &subject {
                let known = given.entry(id.clone()).or_default();
                if known.contains(&concern) {
                    continue;
                }
                known.push(concern.clone());
            }
            out.find(Weight::Warning, subject, concern);
        }
        if cluster.on(node).iter().any(|pod| must_leave(pod) && pod.runs_once) {
            record.member(&instance.id).order = DrainOrder::HasJob;
        }
    }
}
