//! What the pods and volumes of one outdated node have against the roll, and what it does to them.

use super::cluster_index::ClusterIndex;
use crate::decide::pods::{budget_block, budgets_of, must_leave, outlasts_budget, own_block};
use crate::decide::prelude::*;
use crate::decide::replicas::can_add_replica;
use crate::decide::volumes::local_volumes;
use crate::decide::workloads::members;
use crate::decide::workloads::owners::OwnerChain;

/// The kinds whose pods a budget can count against a scale, custom ones aside.
const SCALABLE: [&str; 3] = ["ReplicaSet", "StatefulSet", "ReplicationController"];

type Concerns = Vec<(Subject, Concern)>;

/// Returns the blockers and the warnings.
pub fn review_node(
    roll: &Roll,
    input: &Input,
    settings: &GroupSettings,
    node: &Node,
    cluster: &ClusterIndex,
) -> (Concerns, Concerns) {
    let (mut blockers, mut warnings) = (Vec::new(), Vec::new());
    for pod in cluster.on(node).iter().filter(|pod| must_leave(pod)) {
        if let Some(block) = check_pod(roll, input, settings, pod, node, cluster, &mut warnings) {
            blockers.push((Subject::Pod(pod.id.clone()), Concern::Blocks(block)));
        }
    }
    let disks = cluster.disks.near(node, cluster.on(node));
    for volume in local_volumes(&disks, node, cluster.on(node), &BTreeSet::new()) {
        let subject = Subject::Volume(volume.id());
        if settings.delete_local_volumes {
            warnings.push((subject.on(&node.name), Concern::VolumeWillBeDeleted));
        } else {
            blockers.push((subject, Concern::VolumeWouldBeLost));
        }
    }
    (blockers, warnings)
}

/// Returns what blocks the pod's node.
fn check_pod(
    roll: &Roll,
    input: &Input,
    settings: &GroupSettings,
    pod: &Pod,
    node: &Node,
    cluster: &ClusterIndex,
    warnings: &mut Concerns,
) -> Option<Block> {
    let budgets = &cluster.budgets_over(&[pod]);
    let chain = cluster.owners.chain_of(pod);
    let subject = match chain.as_ref().filter(|_| pod.has_successor()) {
        Some(chain) => Subject::Workload(chain.id.clone()),
        None => Subject::Pod(pod.id.clone()).on(&node.name),
    };
    let can_add = |it| can_add_replica(roll, pod, it, || Ok(&cluster.all.autoscaled)) == Ok(true);
    let can_add = chain.as_ref().is_some_and(can_add);
    let is_surging = chain.as_ref().is_some_and(|it| roll.is_scaling(&it.id));
    let serves = pod.ready || pod.is_starting(input.now());
    let surges = settings.surge_workloads && serves && (can_add || is_surging);
    let mut warn = |concern| warnings.push((subject.clone(), concern));
    if pod.runs_once {
        warn(Concern::RunsOnce);
    } else if pod.is_made_for_its_node() {
        warn(Concern::MadeForNode);
    } else if chain.as_ref().is_some_and(|it| cluster.is_single(it)) && pod.ready && !surges {
        let is_autoscaled = |id: &WorkloadId| chain.as_ref().is_some_and(|it| id.is_same(&it.id));
        warn(Concern::OneReplica(match can_add {
            true => Remedy::SurgeWorkloads,
            false if cluster.all.autoscaled.iter().any(is_autoscaled) => Remedy::MinReplicas,
            false => Remedy::SecondReplica,
        }));
    }
    if pod.has_empty_dir && settings.delete_empty_dir_data {
        warn(Concern::LosesEmptyDir);
    }
    if pod.controller.is_none() && settings.evict_bare_pods {
        warn(Concern::BarePod);
    }
    if !serves && pod.has_successor() {
        warn(Concern::Unhealthy(pod.trouble.clone().unwrap_or_default()));
    }
    let will_open = |budget: &Budget| {
        let mut covered = cluster.beside(pod).filter(|it| it.is_active() && budget.covers(it));
        outlasts_budget(pod) && covered.all(outlasts_budget)
    };
    for budget in budgets_of(pod, budgets).filter(|it| it.disruptions_allowed == 0) {
        if will_open(budget) {
            warn(Concern::BudgetWillOpen(budget.to_string()));
        } else if budget.operator_owned {
            warn(Concern::OperatorsBudget(budget.to_string()));
        } else if !budget.never_allows() {
            let (needs, has) = (budget.desired_healthy, budget.current_healthy);
            warn(Concern::BudgetShort { budget: budget.to_string(), needs, has });
        }
    }

    let by_budget = || match (budget_block(pod, budgets, surges)?, budgets_of(pod, budgets).next()?)
    {
        (Block::ClosedBudget(_) | Block::BudgetFails { .. }, budget) if will_open(budget) => None,
        (Block::BudgetFails { budget: name, .. }, budget) => {
            Some(Block::BudgetFails { budget: name, odd_pod: odd_pod(budget, pod, cluster) })
        }
        (Block::ClosedBudget(name), budget)
            if can_add && serves && budget.opens_with_two_replicas() =>
        {
            Some(Block::OnlyReplica(name))
        }
        (block, _) => Some(block),
    };
    let is_unmovable =
        pod.controller.as_ref().is_some_and(|it| cluster.unmovable.contains(&it.uid));
    own_block(pod, settings)
        .or_else(by_budget)
        .or_else(|| lasting_member_block(roll, input, pod, chain.as_ref()?, cluster))
        .or(is_unmovable.then_some(Block::Spread))
}

/// Only for a shortage that has lasted, and that the roll will not mend by taking a dead node.
fn lasting_member_block(
    roll: &Roll,
    input: &Input,
    pod: &Pod,
    chain: &OwnerChain,
    cluster: &ClusterIndex,
) -> Option<Block> {
    let is_member = pod.ready && pod.is_controlled_by("StatefulSet") && pod.has_successor();
    let set = chain.workload.as_ref().filter(|_| is_member)?;
    let is_on_dead_node = |it: &Pod| {
        let node = it.node.as_ref().and_then(|name| input.nodes.named(name));
        node.is_some_and(|node| node.readiness != Readiness::Ready)
    };
    let is_sick = |it: &Pod| members::is_long_sick(it, input.now()) && !is_on_dead_node(it);
    let fellows = cluster.fellow_members(pod);
    let pods = fellows.iter().copied();
    let is_ours = roll.disruptions.iter().any(|it| it.workload == chain.id && it.missing > 0);
    if is_ours || !pods.clone().any(is_sick) {
        return None;
    }
    members::block(pod, set, &members::sick(set, pods, |it| !is_sick(it)))
        .filter(|block| !matches!(block, Block::Updating(_)))
}

/// A pod of the budget whose owner has no scale.
fn odd_pod(budget: &Budget, pod: &Pod, cluster: &ClusterIndex) -> Option<PodId> {
    let is_odd =
        |it: &&Pod| budget.covers(it) && !SCALABLE.iter().any(|kind| it.is_controlled_by(kind));
    let odd = cluster.beside(pod).filter(is_odd).max_by_key(|it| it.runs_once);
    odd.map(|it| it.id.clone())
}
