//! The words for why something waits. docs/runbook.md says what to do about each.

use super::{explain, volume};
use crate::decide::prelude::*;

pub(crate) fn reason(reason: &Reason) -> String {
    match reason {
        Reason::Paused => "the roll is paused; `noderoll resume` goes on".into(),
        Reason::FirstCanary => "the first canary has not passed yet".into(),
        Reason::FailedVersion => "it runs a version that has failed, and serves nobody".into(),
        Reason::Turn => "other groups use up maxParallelGroups".into(),
        Reason::EarlierGroup(name) => {
            format!("group {name} has a lower order, and is not done yet")
        }
        Reason::PauseBetweenNodes => {
            "the last node's pods are back, and pauseBetweenNodes runs".into()
        }
        Reason::Hook { hook, words } => {
            format!("the {hook} has not let it pass yet{}", detail(words))
        }
        Reason::FindingBalancers { left } => format!(
            "{left} load balancers have yet to be searched for the nodes, at the pace that AWS allows"
        ),
        Reason::NewConnections { balancer, .. } => format!(
            "it has left {balancer}, whose network load balancer still sends it new connections"
        ),
        Reason::AwaitsEks { status, refusal } if refusal.is_empty() => {
            format!("EKS has yet to change its min or max size; its status is {status}")
        }
        Reason::AwaitsEks { status, refusal } => format!(
            "EKS refuses to change its min or max size while its status is {status}: {refusal}"
        ),
        Reason::AwaitsReceiver(name) => {
            format!(
                "group {name}, which is to take its pods, has no usable node yet that is known to suit them"
            )
        }
        Reason::MinSize(min) => format!("its min size still reads {min}, so it cannot shrink"),
        Reason::MaxSize(max) => format!(
            "its max size still reads {max}, so an autoscaler could grow it for the next node's pods"
        ),
        Reason::OneAtATime => "with no group to retire into, nodes go one at a time".into(),
        Reason::KeptUntilReady(workload) => {
            format!("it is kept until the pods of {workload} are ready elsewhere")
        }
        Reason::TotalSurge => "other groups use up maxTotalSurge".into(),
        Reason::GroupMissing => "AWS does not list the group; it may have been deleted".into(),
        Reason::CapacityDiffers { read, expected } => format!(
            "desired capacity reads {read} where {expected} is expected; waiting to confirm"
        ),
        Reason::UnclearCall => {
            "an earlier call has no known outcome; waiting for it to show".into()
        }
        Reason::TargetDiffers => {
            "the group's launch template seems to have changed; waiting to confirm".into()
        }
        Reason::NotLaunched { missing } => format!("{missing} instance(s) have not been launched"),
        Reason::LaunchFails { missing, message } => {
            format!("{missing} instance(s) have not been launched; AWS says: {message}")
        }
        Reason::NoRoom { usable, floor } => {
            format!("only {usable} nodes are usable, and a drain needs more than {floor}")
        }
        Reason::ZonesUndecided => "the next drain waits to see in which zones AWS launches".into(),
        Reason::Baking => "the canary is baking".into(),
        Reason::HeldForCanary => {
            "it has joined early, and takes no pods until the canary has passed".into()
        }
        Reason::KeptForBake => "it is drained, and kept until the canary has baked".into(),
        Reason::NotInService => "the instance is not InService yet".into(),
        Reason::NotJoined => "the instance has not joined the cluster".into(),
        Reason::Cordoned => "the node is cordoned".into(),
        Reason::Tainted(name) => format!(
            "the node has the taint {name}, which the old nodes lack; if it is meant, set allowTaints"
        ),
        Reason::Unprotected => "the instance is not protected from scale-in yet".into(),
        Reason::Lacks(name) => {
            format!("the node does not offer {name}, which pods on the old nodes use")
        }
        Reason::DaemonAbsent(name) => format!(
            "DaemonSet {name} has no pod on the node; if one is Pending, it has no room there"
        ),
        Reason::Unchecked => "the node has not been checked yet".into(),
        Reason::AwaitsRoom(pod) => {
            format!("pod {pod} waits until the pods that have just moved have their nodes")
        }
        Reason::GoesWithNode(pod) => {
            format!("pod {pod} fits elsewhere only once the node is gone, and goes just before it")
        }
        Reason::KeptForRoom(workload) => {
            format!("it is kept while a moved pod of {workload} has no node")
        }
        Reason::Tight(pod) => format!("pod {pod} might not fit beside the other pods that move"),
        Reason::NoSpareInZone { pod, zone } => {
            format!("pod {pod} is tied to {zone}, which has no spare node")
        }
        Reason::CordonSettling => "waiting for the scheduler to see the cordon".into(),
        Reason::ShuttingDown(pod) => format!("pod {pod} is shutting down"),
        Reason::RunsOnce(pod) => format!("pod {pod} runs once, and gets time to finish"),
        Reason::GoesLast(pod) => format!("pod {pod} goes after the node's other pods"),
        Reason::BudgetClosed { pod, budget, needs, has } => format!(
            "pod {pod} may not leave: budget {budget} needs {needs} ready pods and has {has}"
        ),
        Reason::EvictionRefused { pod, message } => {
            format!("the eviction of pod {pod} was refused: {message}")
        }
        Reason::Paced { pod, workload } => {
            format!("pod {pod} waits its turn: {workload} is short of a replica that was moved")
        }
        Reason::ExtraReplicaRemoved { pod, workload } => format!(
            "pod {pod} cannot move without a gap: the extra replica of {workload} was taken away, as by a GitOps tool that syncs its replica count"
        ),
        Reason::ManyMoving(pod) => {
            format!("pod {pod} waits its turn: many other workloads are being moved")
        }
        Reason::Replacing { ready, wanted } => format!("{ready} of {wanted} pods are ready"),
        Reason::Stalled { ready, wanted, warning } => {
            format!("{ready} of {wanted} pods are ready; {warning}")
        }
        Reason::LastHealthyTarget(balancer) => {
            format!("it is the last healthy target of {balancer}")
        }
        Reason::StillTarget(balancer) => format!("{balancer} still sends it requests"),
        Reason::ConnectionsDraining(balancer) => format!("{balancer} is draining its connections"),
        Reason::VolumeAttached(name) => format!("volume {name} is still attached"),
        Reason::Unidentified => {
            "a Node without a providerID may be this instance, and EC2 does not give its address"
                .into()
        }
        Reason::ProtectionPending => {
            "the instance is Pending, and its scale-in protection cannot be lifted yet".into()
        }
        Reason::Verifying => "waiting for AWS to show that the settings are back".into(),
        Reason::Retrying(error) => format!("{error}; trying again"),
        Reason::NotReady(message) => format!("the node is not Ready{}", detail(message)),
        Reason::DaemonNotReady { name, trouble } => {
            format!("the pod of DaemonSet {name} is not ready{}", detail(trouble))
        }
        Reason::PodBlocks { pod, block: why } => format!("pod {pod} {}", block(why)),
        Reason::NoPlace { pod, why } => {
            format!("pod {pod} would not fit on any node: {}", explain(why))
        }
        Reason::LocalVolume(it) => format!(
            "volume {} is on the node's own disk, and deleteLocalVolumes is off",
            volume(it)
        ),
        Reason::PodStarting { pod, trouble } => {
            format!("pod {pod} is still starting{}", detail(trouble))
        }
        Reason::ExtraReplica { pod, workload, trouble } => format!(
            "pod {pod} waits for the extra replica of {workload} to be ready{}",
            detail(trouble)
        ),
        Reason::ReplacementFails { pod, trouble } => {
            let trouble = trouble.as_deref().unwrap_or("it was, and now fails its readiness probe");
            format!("replacement pod {pod} is not ready: {trouble}")
        }
    }
}

/// Goes on from the pod's name.
pub(crate) fn block(block: &Block) -> String {
    match block {
        Block::Annotated(key) => format!("has the annotation {key}, and may not be evicted"),
        Block::Bare => "has no controller, so nothing would bring it back".into(),
        Block::EmptyDir => "has emptyDir data, and deleteEmptyDirData is false".into(),
        Block::TwoBudgets(one, other) => {
            format!("is under two budgets, {one} and {other}, so Kubernetes refuses to evict it")
        }
        Block::ClosedBudget(budget) | Block::OnlyReplica(budget) => {
            format!("is under budget {budget}, which can never allow an eviction")
        }
        Block::BudgetFails { budget, odd_pod } => {
            let cause = |pod| format!(": it also covers pod {pod}, whose owner has no scale");
            let cause = odd_pod.as_ref().map(cause).unwrap_or_default();
            format!("is under budget {budget}, which Kubernetes cannot compute{cause}")
        }
        Block::NeededForMajority { set, sick } => {
            format!("is needed for the majority of {set}, whose member {sick} is not ready")
        }
        Block::BehindSickMember(sick) => {
            format!("would not be made again while member {sick} of its StatefulSet is not ready")
        }
        Block::Updating(set) => {
            format!("is a member of {set}, which is in a rolling update of its own")
        }
        Block::Spread => {
            "cannot move in any order of drains: a drained node still counts in its topology spread"
                .into()
        }
    }
}

/// What the pod's owner can do, whatever `onBlocked` says.
pub(crate) fn way_past(block: &Block) -> &'static str {
    match block {
        Block::Annotated(_) => "Wait for it to end or remove the annotation",
        Block::Bare => "Give it a controller, or set evictBarePods",
        Block::EmptyDir => "Set deleteEmptyDirData",
        Block::TwoBudgets(..) => "Change the budgets' selectors so that one matches",
        Block::ClosedBudget(_) => "Add a replica or loosen the budget",
        Block::OnlyReplica(_) => "Add a replica, loosen the budget or set surgeWorkloads",
        Block::BudgetFails { .. } => {
            "Delete or relabel the pods that have no scalable owner, or give the budget a count in minAvailable"
        }
        Block::NeededForMajority { .. } | Block::BehindSickMember(_) => "Mend that member first",
        Block::Updating(_) => "Wait for the update to end",
        Block::Spread => {
            "Give the constraint nodeTaintsPolicy: Honor or a larger maxSkew, or loosen the budget"
        }
    }
}

/// `": text"`, or nothing, for the variants whose detail is optional.
pub(crate) fn detail(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(": {text}") }
}
