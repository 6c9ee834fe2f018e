//! What happens to each kind of pod. docs/workloads.md tells the same to its owner.

use crate::decide::prelude::*;

/// That of `system-cluster-critical`.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Treatment {
    /// Belongs to the node, has finished, or counts as gone.
    Stays,
    /// Came back past the cordon after an eviction, so it goes down with the node.
    Returned,
    Leaving,
    Blocks(Block),
    /// Gets until `drainTimeout` to finish.
    RunsOnce,
    Evict,
}

/// A pod goes once those of the earlier turns have left its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Turn {
    First,
    /// Others may depend on it.
    Critical,
    /// It has no place until the node is gone.
    WithNode,
    /// It may serve the node's other pods, as a storage agent does.
    MadeForNode,
}

/// Whether the pod has to leave before its node can go.
pub fn must_leave(pod: &Pod) -> bool {
    pod.is_active() && !pod.is_node_bound()
}

/// An operator's pod that was ready may be unready only for want of a quorum.
pub fn is_member(pod: &Pod) -> bool {
    pod.is_controlled_by("StatefulSet") || (pod.relapsed && !pod.is_controlled_by("ReplicaSet"))
}

/// What the pod itself, or the request, has against an eviction.
pub fn own_block(pod: &Pod, settings: &GroupSettings) -> Option<Block> {
    let is_set =
        |key: &&str| pod.annotations.get(*key).is_some_and(|it| !it.eq_ignore_ascii_case("false"));
    if let Some(key) = [DO_NOT_EVICT, DO_NOT_DISRUPT].into_iter().find(is_set) {
        Some(Block::Annotated(key))
    } else if pod.controller.is_none() && !settings.evict_bare_pods {
        Some(Block::Bare)
    } else {
        (pod.has_empty_dir && !settings.delete_empty_dir_data).then_some(Block::EmptyDir)
    }
}

/// `surges`: the pod would get an extra replica first.
pub fn budget_block(pod: &Pod, budgets: &[Budget], surges: bool) -> Option<Block> {
    let mut covering = budgets_of(pod, budgets);
    let first = covering.next()?;
    if let Some(second) = covering.next() {
        return Some(Block::TwoBudgets(first.to_string(), second.to_string()));
    }
    let opens = surges && first.opens_with_two_replicas();
    // An operator moves its pod when it sees the cordon.
    (first.never_allows() && !opens && !first.operator_owned).then(|| match first.sync_failed {
        true => Block::BudgetFails { budget: first.to_string(), odd_pod: None },
        false => Block::ClosedBudget(first.to_string()),
    })
}

/// A closed budget over such pods opens as they finish, or when their operator sees the cordon.
pub fn outlasts_budget(pod: &Pod) -> bool {
    pod.runs_once || pod.is_made_for_its_node()
}

pub fn turn(pod: &Pod, drain: &Drain) -> Turn {
    if pod.is_made_for_its_node() {
        Turn::MadeForNode
    } else if drain.with_node.contains(&pod.id.uid) {
        Turn::WithNode
    } else if pod.priority >= CRITICAL_PRIORITY
        || pod.annotations.get(SAFE_TO_EVICT).is_some_and(|it| it == "false")
    {
        Turn::Critical
    } else {
        Turn::First
    }
}

/// What the report says of a pod whose eviction ends it for good.
pub fn pod_loss(pod: &Pod, node: &NodeName) -> Option<(Subject, Incident)> {
    let incident = match pod {
        _ if pod.runs_once => Incident::CutShort,
        _ if pod.is_made_for_its_node() => Incident::EndedWithNode,
        Pod { controller: None, .. } => Incident::BarePodEnded,
        _ => return None,
    };
    Some((Subject::Pod(pod.id.clone()), incident(node.clone())))
}

/// Whether a successor could land on the cordoned node.
pub fn may_return(pod: &Pod) -> bool {
    pod.needs.tolerates_cordon() || pod.named_its_node
}

/// `node` is `None` once the Node object is gone.
pub fn treatment(
    pod: &Pod,
    node: Option<&Node>,
    drain: &Drain,
    settings: &GroupSettings,
    now: Timestamp,
) -> Treatment {
    if pod.finished || pod.is_node_bound() {
        return Treatment::Stays;
    }
    let is_silent = node.is_none_or(|node| {
        node.readiness == Readiness::Unreachable
            && node.readiness_since.is_some_and(|at| has_lasted(at, LONG_UNREACHABLE, now))
    });
    if let Some(due) = pod.deletion_due {
        let counts_as_gone = now >= due && (pod.containers_stopped || is_silent);
        return if counts_as_gone { Treatment::Stays } else { Treatment::Leaving };
    }
    if let Some(block) = own_block(pod, settings) {
        Treatment::Blocks(block)
    } else if has_returned(drain, pod) {
        Treatment::Returned
    } else if pod.runs_once
        && !is_silent
        && !has_lasted(drain.started_at, settings.drain_timeout, now)
    {
        Treatment::RunsOnce
    } else {
        Treatment::Evict
    }
}

fn has_returned(drain: &Drain, pod: &Pod) -> bool {
    was_evicted_from(drain, pod) && !drain.residents.contains(&pod.id.uid)
}

fn was_evicted_from(drain: &Drain, pod: &Pod) -> bool {
    pod.controller.as_ref().is_some_and(|owner| drain.returning_owners.contains(&owner.uid))
}

/// Remembers what later decisions need of pods that will be gone by then.
pub fn note_pods(drain: &mut Drain, pods: &[Pod]) {
    for pod in pods.iter().filter(|pod| !pod.is_node_bound() && !pod.finished) {
        if may_return(pod) && !was_evicted_from(drain, pod) {
            drain.residents.insert(pod.id.uid.clone());
        }
        let qualified = |claim: &String| format!("{}/{claim}", pod.id.namespace);
        drain.claims.extend(pod.claims.iter().map(qualified));
        drain.ephemeral_claims.extend(pod.ephemeral_claims.iter().map(qualified));
    }
}

pub fn budgets_of<'b>(pod: &Pod, budgets: &'b [Budget]) -> impl Iterator<Item = &'b Budget> {
    budgets.iter().filter(|budget| budget.covers(pod))
}

#[cfg(test)]
mod tests;
