//! What happens to each kind of pod. docs/workloads.md tells the same to its owner.

use jiff::Timestamp;

use super::budgets_of;
use crate::Request;
use crate::journal::Drain;
use crate::model::{
    Budget, DO_NOT_DISRUPT, DO_NOT_EVICT, Node, NodeName, Pod, Readiness, SAFE_TO_EVICT,
};
use crate::report::Note;
use crate::timing::{LONG_UNREACHABLE, has_lasted};

/// That of `system-cluster-critical`.
const CRITICAL_PRIORITY: i32 = 2_000_000_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Treatment {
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
pub(crate) enum Turn {
    First,
    /// Others may depend on it.
    Critical,
    /// It has no place until the node is gone.
    WithNode,
    /// It may serve the node's other pods, as a storage agent does.
    MadeForNode,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Block {
    #[error("has the annotation {0}, and may not be evicted")]
    Annotated(&'static str),
    #[error("has no controller, so nothing would bring it back")]
    Bare,
    #[error("has emptyDir data, and deleteEmptyDirData is false")]
    EmptyDir,
    #[error("is under two budgets, {0} and {1}, so Kubernetes refuses to evict it")]
    TwoBudgets(String, String),
    #[error("is under budget {0}, which can never allow an eviction")]
    ClosedBudget(String),
    #[error("is under budget {budget}, which Kubernetes cannot compute{cause}")]
    BudgetFails { budget: String, cause: String },
    #[error("is needed for the majority of {set}, whose member {sick} is not ready")]
    NeededForMajority { set: String, sick: String },
    #[error("would not be made again while member {0} of its StatefulSet is not ready")]
    BehindSickMember(String),
    #[error("is a member of {0}, which is in a rolling update of its own")]
    Updating(String),
    #[error(
        "cannot move in any order of drains: a drained node still counts in its topology spread"
    )]
    Spread,
}

impl Block {
    pub fn fix(&self) -> &'static str {
        match self {
            Self::Annotated(_) => "Wait for it to end or remove the annotation, or set onBlocked",
            Self::Bare => "Give it a controller, or set evictBarePods or onBlocked",
            Self::EmptyDir => "Set deleteEmptyDirData or onBlocked",
            Self::TwoBudgets(..) => {
                "Change the budgets' selectors so that one matches, or set onBlocked"
            }
            Self::ClosedBudget(_) => {
                "Add a replica or loosen the budget, or set surgeWorkloads (for one replica under \
                 minAvailable: 1) or onBlocked"
            }
            Self::BudgetFails { .. } => {
                "Delete or relabel the pods that have no scalable owner, give the budget a count in minAvailable, or set onBlocked"
            }
            Self::NeededForMajority { .. } | Self::BehindSickMember(_) => {
                "Mend that member first, or set onBlocked"
            }
            Self::Updating(_) => "Wait for the update to end, or set onBlocked",
            Self::Spread => {
                "Give the constraint nodeTaintsPolicy: Honor or a larger maxSkew, loosen the budget, or set onBlocked: skip"
            }
        }
    }
}

/// Whether the pod has to leave before its node can go.
pub(crate) fn moves(pod: &Pod) -> bool {
    pod.is_active() && !pod.is_node_bound()
}

/// What the pod itself, or the request, has against an eviction.
pub(crate) fn own_block(pod: &Pod, request: &Request) -> Option<Block> {
    let is_set =
        |key: &&str| pod.annotations.get(*key).is_some_and(|it| !it.eq_ignore_ascii_case("false"));
    if let Some(key) = [DO_NOT_EVICT, DO_NOT_DISRUPT].into_iter().find(is_set) {
        Some(Block::Annotated(key))
    } else if pod.controller.is_none() && !request.evict_bare_pods {
        Some(Block::Bare)
    } else {
        (pod.has_empty_dir && !request.delete_empty_dir_data).then_some(Block::EmptyDir)
    }
}

/// `surges`: the pod would get an extra replica first.
pub(crate) fn budget_block(pod: &Pod, budgets: &[Budget], surges: bool) -> Option<Block> {
    let mut covering = budgets_of(pod, budgets);
    let first = covering.next()?;
    if let Some(second) = covering.next() {
        return Some(Block::TwoBudgets(first.to_string(), second.to_string()));
    }
    let opens = surges && first.opens_with_two_replicas();
    // An operator moves its pod when it sees the cordon.
    (first.never_allows() && !opens && !first.operator_owned).then(|| match first.sync_failed {
        true => Block::BudgetFails { budget: first.to_string(), cause: String::new() },
        false => Block::ClosedBudget(first.to_string()),
    })
}

/// A closed budget over such pods opens as they finish, or when their operator sees the cordon.
pub(crate) fn outlasts_budget(pod: &Pod) -> bool {
    pod.runs_once || pod.is_made_for_its_node()
}

pub(crate) fn turn(pod: &Pod, drain: &Drain) -> Turn {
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
pub(crate) fn loss(pod: &Pod, node: &NodeName) -> Option<Note> {
    let reason = if pod.runs_once {
        format!("runs once, and was cut short on node {node}")
    } else if pod.is_made_for_its_node() {
        format!("was made for node {node}, and has no place elsewhere")
    } else if pod.controller.is_none() {
        format!("had no controller, and ended on node {node}")
    } else {
        return None;
    };
    Some(Note::new(format!("pod {}", pod.id), reason))
}

/// Whether a successor could land on the cordoned node.
pub(super) fn may_return(pod: &Pod) -> bool {
    pod.needs.tolerates_cordon() || pod.named_its_node
}

/// `node` is `None` once the Node object is gone.
pub(crate) fn treatment(
    pod: &Pod,
    node: Option<&Node>,
    drain: &Drain,
    request: &Request,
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
    if let Some(block) = own_block(pod, request) {
        Treatment::Blocks(block)
    } else if drain.has_returned(pod) {
        Treatment::Returned
    } else if pod.runs_once
        && !is_silent
        && !has_lasted(drain.started_at, request.drain_timeout, now)
    {
        Treatment::RunsOnce
    } else {
        Treatment::Evict
    }
}

impl Drain {
    fn has_returned(&self, pod: &Pod) -> bool {
        self.was_evicted_from(pod) && !self.residents.contains(&pod.id.uid)
    }

    fn was_evicted_from(&self, pod: &Pod) -> bool {
        pod.controller.as_ref().is_some_and(|owner| self.returning_owners.contains(&owner.uid))
    }

    /// Remembers what later decisions need of pods that will be gone by then.
    pub fn note_pods(&mut self, pods: &[Pod]) {
        for pod in pods.iter().filter(|pod| !pod.is_node_bound() && !pod.finished) {
            if may_return(pod) && !self.was_evicted_from(pod) {
                self.residents.insert(pod.id.uid.clone());
            }
            let qualified = |claim: &String| format!("{}/{claim}", pod.id.namespace);
            self.claims.extend(pod.claims.iter().map(qualified));
            self.ephemeral_claims.extend(pod.ephemeral_claims.iter().map(qualified));
        }
    }
}
