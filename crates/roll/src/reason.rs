//! Why something waits. docs/runbook.md says what to do about each.

use crate::model::{Balancer, PodId, WorkloadId, Zone};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    #[error("the roll is paused; `noderoll resume` goes on")]
    Paused,
    #[error("the first canary has not passed yet")]
    FirstCanary,
    #[error("other groups use up maxParallelGroups")]
    Turn,
    #[error("other groups use up maxTotalSurge")]
    TotalSurge,
    #[error("AWS does not list the group; it may have been deleted")]
    GroupMissing,
    #[error("desired capacity reads {read} where {expected} is expected; seeing if that lasts")]
    CapacityDiffers { read: u32, expected: u32 },
    #[error("an earlier call has no known outcome; waiting for it to show")]
    UnclearCall,
    #[error("the group's launch template seems to have changed; seeing if that lasts")]
    TargetDiffers,
    #[error("{missing} instance(s) have not been launched")]
    NotLaunched { missing: u32 },
    #[error("{missing} instance(s) have not been launched; AWS says: {message}")]
    LaunchFails { missing: u32, message: String },
    #[error("only {usable} nodes are usable, and a drain needs more than {floor}")]
    NoRoom { usable: u32, floor: u32 },
    #[error("the next drain waits to see in which zones AWS launches")]
    ZonesUndecided,
    #[error("the canary is baking")]
    Baking,
    #[error("it is drained, and kept until the canary has baked")]
    KeptForBake,

    #[error("the instance is not InService yet")]
    NotInService,
    #[error("the instance has not joined the cluster")]
    NotJoined,
    #[error("the node is not Ready{0}")]
    NotReady(String),
    #[error("the node is cordoned")]
    Cordoned,
    #[error(
        "the node has the taint {0}, which the old nodes lack; if it is meant, set allowTaints"
    )]
    Tainted(String),
    #[error("the instance is not protected from scale-in yet")]
    Unprotected,
    #[error("the node does not offer {0}, which pods on the old nodes use")]
    Lacks(String),
    #[error("the pod of DaemonSet {name} is not ready{trouble}")]
    DaemonNotReady { name: String, trouble: String },
    #[error("DaemonSet {0} has no pod on the node; if one is Pending, it has no room there")]
    DaemonAbsent(String),
    #[error("the node has not been checked yet")]
    Unchecked,

    #[error("pod {pod} {why}")]
    PodBlocks { pod: PodId, why: String },
    #[error("pod {pod} would have no place: {why}")]
    NoPlace { pod: PodId, why: String },
    #[error("volume {0} is on the node's own disk, and deleteLocalVolumes is off")]
    LocalVolume(String),
    #[error("pod {0} waits until the pods that have just moved have their nodes")]
    AwaitsRoom(PodId),
    #[error("pod {0} has no place until the node is gone, and goes just before it")]
    GoesWithNode(PodId),
    #[error("it is kept while a moved pod of {0} has no node")]
    KeptForRoom(WorkloadId),
    #[error("pod {0} might not fit beside the other pods that move")]
    Tight(PodId),
    #[error("pod {pod} is tied to {zone}, which has no spare node")]
    NoSpareInZone { pod: PodId, zone: Zone },
    #[error("the cordon has not taken hold yet")]
    CordonSettling,
    #[error("pod {0} is shutting down")]
    ShuttingDown(PodId),
    #[error("pod {pod} is still starting{trouble}")]
    PodStarting { pod: PodId, trouble: String },
    #[error("pod {0} runs once, and gets time to finish")]
    RunsOnce(PodId),
    #[error("pod {0} goes after the node's other pods")]
    GoesLast(PodId),
    #[error("pod {pod} may not leave: budget {budget} needs {needs} ready pods and has {has}")]
    BudgetClosed { pod: PodId, budget: String, needs: u32, has: u32 },
    #[error("the eviction of pod {pod} was refused: {message}")]
    EvictionRefused { pod: PodId, message: String },
    #[error("pod {pod} waits its turn: {workload} is short of a replica that was moved")]
    Paced { pod: PodId, workload: WorkloadId },
    #[error("pod {pod} waits for the extra replica of {workload} to be ready{trouble}")]
    ExtraReplica { pod: PodId, workload: WorkloadId, trouble: String },
    #[error("pod {pod} cannot move without a gap: the extra replica of {workload} was taken away")]
    ExtraReplicaRemoved { pod: PodId, workload: WorkloadId },
    #[error("pod {0} waits its turn: many other workloads are being moved")]
    ManyMoving(PodId),
    #[error("{ready} of {wanted} pods are ready")]
    Replacing { ready: u32, wanted: u32 },
    #[error("{ready} of {wanted} pods are ready; {warning}")]
    Stalled { ready: u32, wanted: u32, warning: String },
    #[error("replacement pod {pod} is not ready: {trouble}")]
    ReplacementFails { pod: PodId, trouble: String },

    #[error("it is the last healthy target of {0}")]
    LastHealthyTarget(Balancer),
    #[error("{0} still sends it requests")]
    StillTarget(Balancer),
    #[error("{0} is draining its connections")]
    ConnectionsDraining(Balancer),
    #[error("volume {0} is still attached")]
    VolumeAttached(String),
    #[error("a Node without a providerID may be this instance, and EC2 does not give its address")]
    Unidentified,
    #[error("the instance is Pending, and its scale-in protection cannot be lifted yet")]
    ProtectionPending,
    #[error("waiting for AWS to show that the settings are back")]
    Verifying,
    #[error("{0}; trying again")]
    Retrying(String),
}

/// `": text"`, or nothing, for the variants whose detail is optional.
pub fn detail(text: &str) -> String {
    if text.is_empty() { String::new() } else { format!(": {text}") }
}
