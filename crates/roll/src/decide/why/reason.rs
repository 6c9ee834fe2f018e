//! Why something waits.

use jiff::Timestamp;

use crate::decide::fit::Obstacles;
use crate::model::*;
use crate::state::Due;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    Paused,
    FirstCanary,
    Turn,
    EarlierGroup(GroupName),
    PauseBetweenNodes,
    Hook {
        hook: Hook,
        words: String,
    },
    FindingBalancers {
        left: usize,
    },
    TotalSurge,
    GroupMissing,
    CapacityDiffers {
        read: u32,
        expected: u32,
    },
    UnclearCall,
    TargetDiffers,
    NotLaunched {
        missing: u32,
    },
    LaunchFails {
        missing: u32,
        message: String,
    },
    NoRoom {
        usable: u32,
        floor: u32,
    },
    ZonesUndecided,
    /// With EKS's words for the last refusal.
    AwaitsEks {
        status: String,
        refusal: String,
    },
    AwaitsReceiver(GroupName),
    MinSize(u32),
    MaxSize(u32),
    OneAtATime,
    KeptUntilReady(WorkloadId),
    Baking,
    KeptForBake,
    HeldForCanary,
    NotInService,
    NotJoined,
    NotReady(String),
    Cordoned,
    Tainted(String),
    Unprotected,
    Lacks(String),
    DaemonNotReady {
        name: String,
        trouble: String,
    },
    DaemonAbsent(String),
    Unchecked,
    FailedVersion,
    PodBlocks {
        pod: PodId,
        block: Block,
    },
    NoPlace {
        pod: PodId,
        why: Obstacles,
    },
    LocalVolume(VolumeId),
    AwaitsRoom(PodId),
    GoesWithNode(PodId),
    KeptForRoom(WorkloadId),
    Tight(PodId),
    NoSpareInZone {
        pod: PodId,
        zone: Zone,
    },
    CordonSettling,
    ShuttingDown(PodId),
    PodStarting {
        pod: PodId,
        trouble: String,
    },
    RunsOnce(PodId),
    GoesLast(PodId),
    BudgetClosed {
        pod: PodId,
        budget: String,
        needs: u32,
        has: u32,
    },
    EvictionRefused {
        pod: PodId,
        message: String,
    },
    Paced {
        pod: PodId,
        workload: WorkloadId,
    },
    ExtraReplica {
        pod: PodId,
        workload: WorkloadId,
        trouble: String,
    },
    ExtraReplicaRemoved {
        pod: PodId,
        workload: WorkloadId,
    },
    ManyMoving(PodId),
    Replacing {
        ready: u32,
        wanted: u32,
    },
    Stalled {
        ready: u32,
        wanted: u32,
        warning: String,
    },
    ReplacementFails {
        pod: PodId,
        trouble: Option<String>,
    },
    LastHealthyTarget(Balancer),
    StillTarget(Balancer),
    NewConnections {
        balancer: Balancer,
        until: Timestamp,
    },
    ConnectionsDraining(Balancer),
    VolumeAttached(String),
    Unidentified,
    ProtectionPending,
    Verifying,
    Retrying(Error),
}

impl Reason {
    /// `going`: its ready pods that are spoken for.
    pub fn budget_closed(pod: &Pod, budget: &Budget, going: u32) -> Self {
        let (needs, has) = (budget.desired_healthy, budget.current_healthy.saturating_sub(going));
        Self::BudgetClosed { pod: pod.id.clone(), budget: budget.to_string(), needs, has }
    }
}

/// Why a pod may not be evicted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Block {
    Annotated(&'static str),
    Bare,
    EmptyDir,
    TwoBudgets(String, String),
    ClosedBudget(String),
    /// Likewise, but `surgeWorkloads` would open it.
    OnlyReplica(String),
    BudgetFails {
        budget: String,
        odd_pod: Option<PodId>,
    },
    NeededForMajority {
        set: String,
        sick: String,
    },
    BehindSickMember(String),
    Updating(String),
    Spread,
}

/// Why an instance is to be replaced. Each pair is what it has, and what a launch would use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outdated {
    Foreign,
    Configuration(String, String),
    ToConfiguration(String, String),
    ToTemplate(String, String),
    Template(String, String),
    Version(String, u64),
    Image(String, String),
    Due(Due),
    /// Of a managed group, and the newest.
    Release(String, String),
    Retired,
}
