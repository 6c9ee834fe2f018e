//! Everything that happened to pods, instances and load balancers, in order.

use std::{sync::Arc, time::Instant};

use crate::pod::Pod;

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub at: Instant,
    pub happening: Happening,
}

#[derive(Clone, Debug)]
pub(crate) enum Happening {
    PodSeen(Arc<Pod>),
    PodGone(Arc<Pod>),
    /// Its instance lost power while it still had to move.
    PodKilled(Arc<Pod>),
    NodeCordoned,
    Fleet(Fleet),
    /// A load balancer's healthy targets on live instances changed.
    HealthyTargets {
        balancer: String,
        count: usize,
    },
    /// An instance lost power while a load balancer still sent it requests or held connections.
    DeadTarget {
        balancer: String,
        instance: String,
    },
    /// A stand-in failed, so the run proves nothing.
    Breakdown(String),
}

/// How many machines there are at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fleet {
    /// Instances that are booting or running, and so are paid for.
    pub instances: usize,
    pub ready_nodes: usize,
}
