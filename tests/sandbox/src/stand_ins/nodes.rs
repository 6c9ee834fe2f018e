//! The kubelet's care of its Node, and the cloud controller's removal of it.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{CSI_DRIVER, HOSTNAME_LABEL, StandIns, State, ZONE_LABEL, unless_overtaken};
use crate::{
    history::Happening,
    json::{has_condition, text},
    kubernetes::Change,
    pod::Pod,
};

const EXCLUSION_LABEL: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

/// What a machine image does once it is launched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Image {
    #[default]
    Good,
    /// The instance runs, but no node appears.
    NeverJoins,
    /// The node goes Ready and runs DaemonSets, but every other pod crashes on it.
    PodsCrash,
    /// The same, but they run and never turn ready.
    PodsUnready,
    /// The same, but they stay in ContainerCreating, and only an Event says why.
    PodsStuckCreating,
    /// The same, but they are ready for a few seconds and then no more.
    PodsFailLate,
    /// DaemonSets' pods stay in ContainerCreating on it, and all others run.
    DaemonSetsNeverRun,
    /// It reserves all but half a core, so a pod that asks for more has no room.
    LittleRoom,
}

impl Image {
    /// So that a user can publish a bad one with the `aws` command. Any other is good.
    pub(super) fn named(id: &str) -> Self {
        match id {
            "ami-never-joins" => Self::NeverJoins,
            "ami-pods-crash" => Self::PodsCrash,
            "ami-pods-unready" => Self::PodsUnready,
            "ami-fails-late" => Self::PodsFailLate,
            _ => Self::Good,
        }
    }
}

/// An instance, as its kubelet knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub instance: String,
    /// Unlike its DNS name in EC2, so that only the provider id links the two.
    pub node: String,
    /// Its Auto Scaling group; empty if it has none.
    pub group: String,
    pub zone: String,
    pub address: String,
    pub dns_name: String,
    pub instance_type: String,
    pub image: Image,
    pub kubelet_version: String,
    /// Those that say which group or pool it belongs to.
    pub labels: BTreeMap<String, String>,
    /// Those that it registers with: each key, and its `value:effect`.
    pub taints: Vec<(String, String)>,
}

/// How the kubelets of one group are set up.
#[derive(Clone, Debug)]
pub(crate) struct Kubelets {
    pub group_label: String,
    pub minors_behind: u32,
}

pub(super) struct Host {
    pub machine: Machine,
    pub power: Power,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Power {
    On,
    /// Running, but its kubelet does nothing.
    Unreachable,
    Off,
    Removed,
}

pub(super) struct Seen {
    pub ready: bool,
    pub cordoned: bool,
    pub excluded_from_balancers: bool,
}

impl State {
    /// A node that a test made by hand has no instance, and is always on.
    pub(super) fn power(&self, node: &str) -> Power {
        self.hosts.get(node).map_or(Power::On, |host| host.power)
    }

    pub(super) fn set_power(&mut self, node: &str, power: Power) {
        if let Some(host) = self.hosts.get_mut(node) {
            host.power = power;
        }
    }

    /// The machines that have power.
    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.hosts
            .values()
            .filter(|host| matches!(host.power, Power::On | Power::Unreachable))
            .map(|host| &host.machine)
    }

    pub(super) fn pods_on(&self, node: &str) -> Vec<Arc<Pod>> {
        let all = self.pods.values();
        all.filter(|pod| pod.node.as_deref() == Some(node)).cloned().collect()
    }
}

impl StandIns {
    pub(super) async fn watch_nodes(self: Arc<Self>) -> Result<()> {
        let follow = |change: Change| match change {
            Change::Present(node) => {
                let seen = Seen {
                    ready: has_condition(&node, "Ready"),
                    cordoned: node["spec"]["unschedulable"] == true,
                    excluded_from_balancers: node["metadata"]["labels"][EXCLUSION_LABEL]
                        .is_string(),
                };
                let name = text(&node, "/metadata/name");
                let mut state = self.state();
                if seen.cordoned && state.nodes.get(&name).is_none_or(|it| !it.cordoned) {
                    state.record(Happening::NodeCordoned);
                }
                state.nodes.insert(name, seen);
            }
            Change::Deleted(node) => {
                self.state().nodes.remove(&text(&node, "/metadata/name"));
            }
        };
        self.api.watch("/api/v1/nodes", follow).await
    }

    pub(super) fn power_on(self: &Arc<Self>, machine: Machine, boot: Duration) {
        let host = Host { machine: machine.clone(), power: Power::On };
        self.state().hosts.insert(machine.node.clone(), host);
        if machine.image != Image::NeverJoins {
            self.spawn(self.clone().join(machine, boot));
        }
    }

    async fn join(self: Arc<Self>, machine: Machine, boot: Duration) -> Result<()> {
        let ready_at = tokio::time::Instant::now() + boot;
        sleep(boot * 3 / 4).await;
        if self.state().power(&machine.node) != Power::On {
            return Ok(());
        }
        let node = self.api.create(&node_object(&machine)).await?;
        self.api.create(&csi_node(&machine, &node)).await?;
        tokio::time::sleep_until(ready_at).await;
        let power = self.state().power(&machine.node);
        match power {
            // The node lifecycle controller then lifts the `not-ready` taint.
            Power::On => self.report(&machine.node, "True", "KubeletReady").await,
            // The removal overtook the registration.
            Power::Removed => self.clone().remove(machine.node).await,
            Power::Unreachable | Power::Off => Ok(()),
        }
    }

    /// Cuts the power, and counts the pods that were still there.
    pub(super) fn power_off(self: &Arc<Self>, node: &str) {
        let mut state = self.state();
        let was_reachable = state.power(node) == Power::On;
        state.set_power(node, Power::Off);
        for pod in state.pods_on(node) {
            // No kubelet is left to confirm the end of a pod on an unreachable node.
            let given_up = !was_reachable && pod.terminating;
            if pod.is_movable() && !state.has_stopped(&pod) && !given_up {
                state.record(Happening::PodKilled(pod));
            }
        }
        drop(state);
        self.spawn(self.clone().fall_silent(node.to_owned()));
    }

    pub async fn make_unreachable(self: Arc<Self>, node: String) -> Result<()> {
        self.state().set_power(&node, Power::Unreachable);
        self.fall_silent(node).await
    }

    /// What Kubernetes concludes once heartbeats stop, without the wait.
    async fn fall_silent(self: Arc<Self>, node: String) -> Result<()> {
        self.report(&node, "Unknown", "NodeStatusUnknown").await?;
        let mut pods = self.state().pods_on(&node);
        pods.retain(|pod| pod.ready);
        for pod in &pods {
            let now = Timestamp::now().to_string();
            let unready = json!({"type": "Ready", "status": "False", "lastTransitionTime": now});
            self.set_status(pod, json!({"conditions": [unready]})).await?;
        }
        Ok(())
    }

    /// Deletes a terminated instance's Node, and then the pods left on it.
    pub(super) async fn remove(self: Arc<Self>, node: String) -> Result<()> {
        let path = format!("/api/v1/nodes/{node}");
        unless_overtaken(self.api.delete(&path, &json!({})).await)?;
        self.state().set_power(&node, Power::Removed);
        let pods = self.state().pods_on(&node);
        for pod in pods {
            self.clone().end(pod).await?;
        }
        Ok(())
    }

    async fn report(&self, node: &str, ready: &str, reason: &str) -> Result<()> {
        let patch = json!({"status": {"conditions": [ready_condition(ready, reason)]}});
        let path = format!("/api/v1/nodes/{node}");
        unless_overtaken(self.api.patch_status(&path, &patch).await)
    }
}

fn node_object(machine: &Machine) -> Value {
    let resources = json!({"cpu": "4", "memory": "16Gi", "pods": "110"});
    let mut allocatable = resources.clone();
    if machine.image == Image::LittleRoom {
        allocatable["cpu"] = json!("500m");
    }
    let mut node = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": machine.node, "labels": {
            "kubernetes.io/arch": "amd64",
            HOSTNAME_LABEL: machine.node,
            "kubernetes.io/os": "linux",
            "node.kubernetes.io/instance-type": machine.instance_type,
            ZONE_LABEL: machine.zone,
        }},
        "spec": {"providerID": format!("aws:///{}/{}", machine.zone, machine.instance)},
        "status": {
            "addresses": [
                {"type": "InternalIP", "address": machine.address},
                {"type": "InternalDNS", "address": machine.dns_name},
            ],
            "allocatable": allocatable,
            "capacity": resources,
            "conditions": [ready_condition("False", "KubeletNotReady")],
            "nodeInfo": {"kubeletVersion": machine.kubelet_version},
        },
    });
    for (key, value) in &machine.labels {
        node["metadata"]["labels"][key.as_str()] = json!(value);
    }
    if !machine.taints.is_empty() {
        let taints = machine.taints.iter().map(|(key, rest)| {
            let (value, effect) = rest.split_once(':').unwrap_or_default();
            json!({"key": key, "value": value, "effect": effect})
        });
        node["spec"]["taints"] = Value::Array(taints.collect());
    }
    node
}

fn ready_condition(status: &str, reason: &str) -> Value {
    let now = Timestamp::now().to_string();
    json!({
        "type": "Ready",
        "status": status,
        "reason": reason,
        "lastHeartbeatTime": now,
        "lastTransitionTime": now,
    })
}

fn csi_node(machine: &Machine, node: &Value) -> Value {
    let uid = &node["metadata"]["uid"];
    json!({
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSINode",
        "metadata": {
            "name": machine.node,
            "ownerReferences": [
                {"apiVersion": "v1", "kind": "Node", "name": machine.node, "uid": uid},
            ],
        },
        "spec": {"drivers": [{"name": CSI_DRIVER, "nodeID": machine.instance}]},
    })
}
