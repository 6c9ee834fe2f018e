//! Descriptions of workloads, from which the cluster makes its objects.

use jiff::SignedDuration;
use roll::model::Labels;

use super::nodes::{HOSTNAME, ZONE};
use crate::agenda::{seconds, span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Deployment,
    Rollout,
    Custom,
    StatefulSet,
    DaemonSet,
    Job,
    Bare,
    Mirror,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    MinAvailable(u32),
    MaxUnavailable(u32),
    MinAvailablePercent(u32),
    MaxUnavailablePercent(u32),
}

/// Which of a workload's working pods pass their readiness probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Probe {
    All,
    LeaderOnly,
    /// All of them if there are so many, and otherwise none.
    Quorum(u32),
}

/// How a pod is tied to the node that it first runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pin {
    NodeName,
    Hostname,
}

#[derive(Clone, Debug)]
pub struct WorkloadSpec {
    /// `namespace/name`.
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) replicas: u32,
    pub(crate) first_nodes: Vec<String>,
    pub(crate) cpu: i64,
    pub(crate) gpus: i64,
    pub(crate) node_selector: Labels,
    pub(crate) anti_affinity: bool,
    pub(crate) tolerates_cordon: bool,
    pub(crate) budgets: Vec<Limit>,
    /// How long after a cordon an operator moves the pod.
    pub(crate) operator: Option<SignedDuration>,
    pub(crate) webhook: bool,
    /// How long each pod's volume takes to detach.
    pub(crate) volume: Option<SignedDuration>,
    pub(crate) annotations: Labels,
    pub(crate) priority: i32,
    pub(crate) empty_dir: bool,
    pub(crate) startup: SignedDuration,
    pub(crate) shutdown: SignedDuration,
    pub(crate) grace: SignedDuration,
    pub(crate) finalizer: Option<SignedDuration>,
    pub(crate) runs_for: Option<SignedDuration>,
    pub(crate) crashing: u32,
    pub(crate) recreates: bool,
    pub(crate) autoscaled: bool,
    pub(crate) readable: bool,
    pub(crate) probe: Probe,
    pub(crate) unready: u32,
    pub(crate) ordered: bool,
    pub(crate) min_ready: SignedDuration,
    /// The name of a custom resource above it.
    pub(crate) owner: Option<String>,
    pub(crate) pin: Option<Pin>,
    pub(crate) lifts_budget: bool,
    /// Whether a controller frees the claim once the volume's node is gone.
    pub(crate) local_volume: Option<bool>,
    /// The topology key and the skew.
    pub(crate) spread: Option<(&'static str, u32)>,
    pub(crate) host_port: Option<u16>,
    pub(crate) budget_lag: Option<SignedDuration>,
    pub(crate) has_finished_job: bool,
}

fn workload(name: &str, kind: Kind) -> WorkloadSpec {
    assert!(name.contains('/'), "write the workload {name:?} as namespace/name");
    WorkloadSpec {
        name: name.to_owned(),
        kind,
        replicas: 1,
        first_nodes: Vec::new(),
        cpu: 100,
        gpus: 0,
        node_selector: Labels::new(),
        anti_affinity: false,
        tolerates_cordon: false,
        budgets: Vec::new(),
        operator: None,
        webhook: false,
        volume: None,
        annotations: Labels::new(),
        priority: 0,
        empty_dir: false,
        startup: seconds(5),
        shutdown: seconds(2),
        grace: seconds(30),
        finalizer: None,
        runs_for: None,
        crashing: 0,
        recreates: false,
        autoscaled: false,
        probe: Probe::All,
        unready: 0,
        ordered: false,
        min_ready: seconds(0),
        owner: None,
        pin: None,
        lifts_budget: false,
        local_volume: None,
        spread: None,
        host_port: None,
        budget_lag: None,
        has_finished_job: false,
        readable: !matches!(kind, Kind::Custom | Kind::Job | Kind::DaemonSet),
    }
}

/// Like every workload: one replica that asks for a tenth of a core, is ready in 5 s and stops in
/// 2 s of its 30 s of grace.
pub fn deployment(name: &str) -> WorkloadSpec {
    workload(name, Kind::Deployment)
}

/// An Argo Rollout, which owns its pods through a ReplicaSet.
pub fn rollout(name: &str) -> WorkloadSpec {
    workload(name, Kind::Rollout)
}

/// Of the kind `Widget`, which the roll may not read unless it is made `readable`.
pub fn custom_workload(name: &str) -> WorkloadSpec {
    workload(name, Kind::Custom)
}

/// Its pods are `<name>-0` and so on.
pub fn stateful_set(name: &str) -> WorkloadSpec {
    workload(name, Kind::StatefulSet)
}

pub fn daemon_set(name: &str) -> WorkloadSpec {
    workload(name, Kind::DaemonSet)
}

/// An evicted pod's successor starts from the beginning.
pub fn job(name: &str, runs_for: &str) -> WorkloadSpec {
    WorkloadSpec { runs_for: Some(span(runs_for)), ..workload(name, Kind::Job) }
}

/// A run-once pod of the kind `Widget`, as a workflow engine makes them.
pub fn workflow_step(name: &str, runs_for: &str) -> WorkloadSpec {
    WorkloadSpec { runs_for: Some(span(runs_for)), ..workload(name, Kind::Custom) }
}

/// A storage operator's pod for this node. Its budget has no owner, allows nothing, and is lifted
/// while the node is cordoned and holds no other pod that has to move.
pub fn storage_agent(name: &str, node: &str) -> WorkloadSpec {
    let agent = custom_workload(name).with_node_name(node).min_available(1);
    WorkloadSpec { lifts_budget: true, ..agent }
}

pub fn finished_pod(name: &str) -> WorkloadSpec {
    job(name, "0s")
}

/// The pod has exactly this name.
pub fn bare_pod(name: &str) -> WorkloadSpec {
    workload(name, Kind::Bare)
}

pub fn mirror_pod(name: &str) -> WorkloadSpec {
    workload(name, Kind::Mirror)
}

impl WorkloadSpec {
    pub fn replicas(self, replicas: u32) -> Self {
        Self { replicas, ..self }
    }

    /// Where the first pods run, in turn. Their successors go where the scheduler puts them.
    pub fn on_nodes(self, nodes: &[&str]) -> Self {
        Self { first_nodes: nodes.iter().map(|node| (*node).to_owned()).collect(), ..self }
    }

    pub fn on_node(self, node: &str) -> Self {
        self.on_nodes(&[node])
    }

    /// In thousandths of a core.
    pub fn cpu(self, cpu: i64) -> Self {
        Self { cpu, ..self }
    }

    pub fn gpus(self, gpus: i64) -> Self {
        Self { gpus, ..self }
    }

    pub fn node_selector(mut self, key: &str, value: &str) -> Self {
        self.node_selector.insert(key.to_owned(), value.to_owned());
        self
    }

    pub fn in_group(self, group: &str) -> Self {
        self.node_selector("group", group)
    }

    /// No two of its pods share a node.
    pub fn anti_affinity(self) -> Self {
        Self { anti_affinity: true, ..self }
    }

    /// Tolerates every taint, and goes back to the node that it left if it can.
    pub fn tolerates_cordon(self) -> Self {
        Self { tolerates_cordon: true, ..self }
    }

    /// Adds a budget. The first has the workload's name, the second `<name>-2`.
    pub fn min_available(mut self, count: u32) -> Self {
        self.budgets.push(Limit::MinAvailable(count));
        self
    }

    /// Adds a budget, as `min_available` does.
    pub fn max_unavailable(mut self, count: u32) -> Self {
        self.budgets.push(Limit::MaxUnavailable(count));
        self
    }

    /// An operator owns a budget that allows nothing, and moves a pod this long after a cordon.
    pub fn operator_budget(self, moves_after: &str) -> Self {
        Self { operator: Some(span(moves_after)), ..self }.max_unavailable(0)
    }

    /// A webhook refuses every eviction, and an operator moves a pod this long after a cordon.
    pub fn operator_webhook(self, moves_after: &str) -> Self {
        Self { operator: Some(span(moves_after)), webhook: true, ..self }
    }

    /// Each replica has a CSI volume, bound to the zone where it first runs.
    pub fn volume(self, detaches_in: &str) -> Self {
        Self { volume: Some(span(detaches_in)), ..self }
    }

    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.annotations.insert(key.to_owned(), value.to_owned());
        self
    }

    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    pub fn empty_dir(self) -> Self {
        Self { empty_dir: true, ..self }
    }

    pub fn startup_time(self, time: &str) -> Self {
        Self { startup: span(time), ..self }
    }

    /// Its pods have this grace period, and use all of it.
    pub fn shutdown_time(self, time: &str) -> Self {
        Self { shutdown: span(time), grace: span(time), ..self }
    }

    /// A finalizer keeps a stopped pod for this long, or until its node is gone.
    pub fn finalizer(self, time: &str) -> Self {
        Self { finalizer: Some(span(time)), ..self }
    }

    /// So many replicas crash from the start, as do their successors.
    pub fn crashing(self, crashing: u32) -> Self {
        Self { crashing, ..self }
    }

    /// `strategy: Recreate`.
    pub fn recreates(self) -> Self {
        Self { recreates: true, ..self }
    }

    /// A HorizontalPodAutoscaler targets it.
    pub fn autoscaled(self) -> Self {
        Self { autoscaled: true, ..self }
    }

    pub fn readable(self) -> Self {
        Self { readable: true, ..self }
    }

    /// Adds a budget, as `min_available` does.
    pub fn min_available_percent(mut self, percent: u32) -> Self {
        self.budgets.push(Limit::MinAvailablePercent(percent));
        self
    }

    /// Adds a budget, as `min_available` does.
    pub fn max_unavailable_percent(mut self, percent: u32) -> Self {
        self.budgets.push(Limit::MaxUnavailablePercent(percent));
        self
    }

    /// Its budgets' status follows the pods this late, evictions aside.
    pub fn budget_lags(self, time: &str) -> Self {
        Self { budget_lag: Some(span(time)), ..self }
    }

    /// The finished pod `<name>-migrate` of a Job has its labels. A Job has no scale, so only a
    /// count in `minAvailable` can be computed.
    pub fn with_finished_job(self) -> Self {
        Self { has_finished_job: true, ..self }
    }

    /// So many replicas run and fail their probes, as do their successors.
    pub fn unready(self, unready: u32) -> Self {
        Self { unready, ..self }
    }

    /// One pod is ready, and another takes over once that one has stopped.
    pub fn leader_only(self) -> Self {
        Self { probe: Probe::LeaderOnly, ..self }
    }

    /// No pod is ready unless so many work.
    pub fn quorum(self, members: u32) -> Self {
        Self { probe: Probe::Quorum(members), ..self }
    }

    /// `podManagementPolicy: OrderedReady`.
    pub fn ordered(self) -> Self {
        Self { ordered: true, ..self }
    }

    pub fn min_ready(self, time: &str) -> Self {
        Self { min_ready: span(time), ..self }
    }

    /// A custom resource of the kind `Stack`, which the roll may not read, owns it.
    pub fn owned_by(self, name: &str) -> Self {
        Self { owner: Some(name.to_owned()), ..self }
    }

    /// Its pods are created with this `nodeName`, for as long as the node exists.
    pub fn with_node_name(self, node: &str) -> Self {
        Self { pin: Some(Pin::NodeName), ..self.on_node(node) }
    }

    pub fn requires_hostname(self, node: &str) -> Self {
        Self { pin: Some(Pin::Hostname), ..self.on_node(node).node_selector(HOSTNAME, node) }
    }

    /// Each replica has a volume on the disk of the node where it first runs.
    pub fn local_volume(self) -> Self {
        Self { local_volume: Some(false), ..self }
    }

    /// The same, and a replica starts afresh elsewhere once that node is gone.
    pub fn local_volume_with_cleanup(self) -> Self {
        Self { local_volume: Some(true), ..self }
    }

    /// With `DoNotSchedule`.
    pub fn spread_over_zones(self, skew: u32) -> Self {
        Self { spread: Some((ZONE, skew)), ..self }
    }

    /// With `DoNotSchedule`.
    pub fn spread_over_nodes(self, skew: u32) -> Self {
        Self { spread: Some((HOSTNAME, skew)), ..self }
    }

    pub fn host_port(self, port: u16) -> Self {
        Self { host_port: Some(port), ..self }
    }

    /// Whether a pod that is evicted is meant to come back on another node.
    pub(crate) fn is_service(&self) -> bool {
        self.has_controller() && self.runs_for.is_none() && self.pin.is_none()
    }

    pub(crate) fn namespace_and_name(&self) -> (&str, &str) {
        self.name.split_once('/').unwrap_or(("default", &self.name))
    }

    pub(crate) fn stays_on_its_node(&self) -> bool {
        matches!(self.kind, Kind::DaemonSet | Kind::Mirror)
    }

    /// Whether a pod that goes is replaced.
    pub(crate) fn has_controller(&self) -> bool {
        self.kind != Kind::Bare && !self.stays_on_its_node()
    }

    /// Whether its pods could lack a place on a cluster that has plenty of nodes.
    pub(crate) fn is_picky(&self) -> bool {
        self.anti_affinity
            || self.spread.is_some()
            || self.host_port.is_some()
            || self.local_volume.is_some()
            || self.volume.is_some()
            || self.cpu > 100
            || self.gpus > 0
            || !self.node_selector.is_empty()
    }
}
