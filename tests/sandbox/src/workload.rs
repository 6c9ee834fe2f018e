//! The applications that a world starts with.

mod manifests;
mod scheduling;
mod volumes;

use std::time::Duration;

use serde_json::{Value, json};

use self::volumes::Volumes;
use crate::{
    json::merge,
    pod::{LEADER_ONLY, QUORUM, RUN_TIME, START_TIME, STOP_TIME},
};

/// The node label that names a node's Auto Scaling group.
pub const GROUP_LABEL: &str = "sandbox/group";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Deployment,
    DaemonSet,
    StatefulSet,
    Job,
    Rollout,
    BarePod,
    PodSet,
    Workflow,
    StorageAgent,
}

/// One application. Names are `namespace/name`, and its pods carry the label `app=<name>`.
#[derive(Clone, Debug)]
pub struct Workload {
    pub(crate) kind: Kind,
    pub(crate) namespace: String,
    name: String,
    pub(crate) replicas: usize,
    budget: Option<Value>,
    owner: Option<String>,
    volumes: Volumes,
    container: Value,
    spec_patch: Value,
    template_patch: Value,
    pub(crate) has_standbys: bool,
    pub(crate) load_balanced: bool,
}

impl Workload {
    fn new(kind: Kind, name: &str) -> Self {
        let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
        Self {
            kind,
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            replicas: 1,
            budget: None,
            owner: None,
            volumes: if kind == Kind::StatefulSet { Volumes::Zonal } else { Volumes::None },
            container: json!({
                "name": "main",
                "image": "application",
                "resources": {"requests": {"cpu": "100m"}},
            }),
            spec_patch: json!({}),
            template_patch: json!({}),
            has_standbys: false,
            load_balanced: false,
        }
    }

    pub fn deployment(name: &str) -> Self {
        Self::new(Kind::Deployment, name)
    }

    pub fn daemon_set(name: &str) -> Self {
        Self::new(Kind::DaemonSet, name)
    }

    /// Each replica has a volume of its own, bound to one zone; the zones take turns.
    pub fn stateful_set(name: &str) -> Self {
        Self::new(Kind::StatefulSet, name)
    }

    /// Its pods succeed after running for `run_time`.
    pub fn job(name: &str, run_time: Duration) -> Self {
        Self::new(Kind::Job, name).own_time(RUN_TIME, run_time)
    }

    /// A custom resource shaped like an Argo Rollout, with a `scale` subresource.
    pub fn rollout(name: &str) -> Self {
        Self::new(Kind::Rollout, name)
    }

    /// One pod with no controller.
    pub fn bare_pod(name: &str) -> Self {
        Self::new(Kind::BarePod, name)
    }

    /// A custom resource whose operator makes its pods itself, named `<name>-0` and so on.
    pub fn pod_set(name: &str) -> Self {
        Self::new(Kind::PodSet, name)
    }

    /// The same, but each pod is made once, is never restarted, and succeeds after `run_time`.
    pub fn workflow(name: &str, run_time: Duration) -> Self {
        let workflow = Self::new(Kind::Workflow, name).own_time(RUN_TIME, run_time);
        workflow.pod_spec(json!({"restartPolicy": "Never"}))
    }

    /// An operator's pod `<name>-<node>` on each node, created with the node's name. Each is under
    /// a closed budget with no owner, which goes once the node is cordoned and bare.
    pub fn storage_agent(name: &str) -> Self {
        Self::new(Kind::StorageAgent, name)
    }

    /// One unless set.
    pub fn replicas(mut self, replicas: usize) -> Self {
        self.replicas = replicas;
        self
    }

    /// Adds a disruption budget of the same name.
    pub fn min_available(mut self, pods: usize) -> Self {
        self.budget = Some(json!({"minAvailable": pods}));
        self
    }

    /// Adds a disruption budget of the same name.
    pub fn max_unavailable(mut self, pods: usize) -> Self {
        self.budget = Some(json!({"maxUnavailable": pods}));
        self
    }

    /// Adds a disruption budget of the same name. Kubernetes cannot compute it while it selects a
    /// pod whose owner has no scale, such as a Job's.
    pub fn max_unavailable_percent(mut self, percent: u32) -> Self {
        self.budget = Some(json!({"maxUnavailable": format!("{percent}%")}));
        self
    }

    /// Adds a Service of type LoadBalancer, which gets an instance-mode target group.
    pub fn load_balanced(mut self) -> Self {
        self.load_balanced = true;
        self
    }

    /// For a Deployment: a custom resource of this name, in its namespace, controls it.
    pub fn owned_by(mut self, owner: &str) -> Self {
        self.owner = Some(owner.to_owned());
        self
    }

    /// For a StatefulSet: it makes no pod while a lower one is unready, as is Kubernetes' default.
    pub fn ordered(self) -> Self {
        self.spec(json!({"podManagementPolicy": "OrderedReady"}))
    }

    /// For a storage agent: its pods select their node's hostname, and the scheduler binds them.
    pub fn requiring_hostname(self) -> Self {
        self.spec(json!({"requireHostname": true}))
    }

    /// Sets `minReadySeconds`.
    pub fn min_ready(self, time: Duration) -> Self {
        self.spec(json!({"minReadySeconds": time.as_secs()}))
    }

    /// Only the pod that has run longest is ready. When it leaves, the next takes over.
    pub fn leader_only(mut self) -> Self {
        self.has_standbys = true;
        self.annotated(LEADER_ONLY, "true")
    }

    /// Its pods are ready only while so many of them run.
    pub fn quorum(self, members: usize) -> Self {
        self.annotated(QUORUM, &members.to_string())
    }

    /// Overrides the world's `pod_start` for its pods.
    pub fn start_time(self, time: Duration) -> Self {
        self.own_time(START_TIME, time)
    }

    /// Overrides the world's `pod_stop` for its pods, and gives them the grace period for it.
    pub fn stop_time(self, time: Duration) -> Self {
        let grace = time.as_secs() + 30;
        self.own_time(STOP_TIME, time)
            .pod_template(json!({"spec": {"terminationGracePeriodSeconds": grace}}))
    }

    /// Merges anything else into the pod template, such as `{"spec": {"tolerations": [...]}}`.
    pub fn pod_template(mut self, patch: Value) -> Self {
        merge(&mut self.template_patch, &patch);
        self
    }

    pub(crate) fn pod_spec(self, patch: Value) -> Self {
        self.pod_template(json!({"spec": patch}))
    }

    /// Merges anything else into its own `spec`, such as a `strategy`.
    pub(crate) fn spec(mut self, patch: Value) -> Self {
        merge(&mut self.spec_patch, &patch);
        self
    }

    fn own_time(self, annotation: &str, time: Duration) -> Self {
        self.annotated(annotation, &time.as_millis().to_string())
    }

    fn annotated(self, key: &str, value: &str) -> Self {
        self.pod_template(json!({"metadata": {"annotations": {key: value}}}))
    }

    pub(crate) fn needs_operator(&self) -> bool {
        self.owner.is_some()
            || matches!(self.kind, Kind::PodSet | Kind::Workflow | Kind::StorageAgent)
    }

    pub(crate) fn qualified_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}
