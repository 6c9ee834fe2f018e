//! Nodes: how kubelets join, report and fall silent.

use jiff::Timestamp;
use roll::model::{Labels, Node, NodeName, Readiness, Resources, Taint};

use super::{AppKey, Change, Image, Kind, MemoryCluster, NodeSpec, PodKey, Timer};
use crate::agenda::{millis, seconds};

pub(crate) const EXCLUSION_LABEL: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
pub(super) const SERVER_VERSION: &str = "v1.33.4-eks-1a2b3c";
pub(super) const ZONE: &str = "topology.kubernetes.io/zone";
pub(super) const HOSTNAME: &str = "kubernetes.io/hostname";
pub(super) const GPU: &str = "nvidia.com/gpu";
const CORDON: &str = "node.kubernetes.io/unschedulable";
const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const STARTING: &str = "example.com/starting";

pub(crate) struct NodeState {
    pub node: Node,
    pub spec: NodeSpec,
    /// The labels, annotations, taints and cordon that it would have if no roll had touched it.
    pub untouched: Node,
    pub residents: Vec<(PodKey, AppKey)>,
    pub cpu_used: i64,
    pub gpus_used: i64,
    pub has_csi_driver: bool,
    pub is_booted: bool,
    pub is_alive: bool,
    pub joined_at: Timestamp,
    pub uncordoned_by_others_at: Option<Timestamp>,
}

impl NodeState {
    /// How the node differs from `untouched`.
    pub fn differences(&self) -> Vec<String> {
        let (found, wanted) = (&self.node, &self.untouched);
        let mut differences = Vec::new();
        if found.unschedulable != wanted.unschedulable {
            differences.push(format!("unschedulable is {}", found.unschedulable));
        }
        let maps = [(&found.labels, &wanted.labels), (&found.annotations, &wanted.annotations)];
        for (found, wanted) in maps {
            let keys = found.keys().chain(wanted.keys());
            let differing = keys.filter(|key| found.get(*key) != wanted.get(*key));
            differences.extend(differing.map(|key| format!("{key} is {:?}", found.get(key))));
        }
        for (these, those, word) in [(found, wanted, "remains"), (wanted, found, "is gone")] {
            let odd =
                these.taints.iter().filter(|it| it.key != CORDON && !those.taints.contains(it));
            differences.extend(odd.map(|taint| format!("taint {} {word}", taint.key)));
        }
        differences
    }
}

fn no_schedule(key: &str) -> Taint {
    Taint { key: key.to_owned(), effect: "NoSchedule".to_owned(), ..Taint::default() }
}

fn copy_changes(before: &Labels, after: &Labels, onto: &mut Labels) {
    onto.retain(|key, _| after.contains_key(key) || !before.contains_key(key));
    let changed = after.iter().filter(|(key, value)| before.get(*key) != Some(*value));
    onto.extend(changed.map(|(key, value)| (key.clone(), value.clone())));
}

impl MemoryCluster {
    /// Adds a node that has been Ready for long, whatever its image.
    pub fn add_node(&mut self, spec: NodeSpec) {
        let name = self.register(NodeSpec { image: Image::Good, ..spec }, Timestamp::MIN);
        self.turn_ready(&name);
        self.finish_boot(&name);
        let long_ago = Some(self.now - seconds(3600));
        self.change_node(&name, true, |node| node.readiness_since = long_ago);
    }

    /// A kubelet registers now, and reports Ready a few seconds later.
    pub fn join_node(&mut self, spec: NodeSpec) {
        let delay = match spec.image {
            Image::NeverJoins => return,
            Image::LateGpu(delay) | Image::LateCsiDriver(delay) | Image::StartupTaint(delay) => {
                delay
            }
            _ => seconds(0),
        };
        let name = self.register(spec, self.now);
        self.later(seconds(3), Timer::NodeReady(name.clone()));
        self.later(delay, Timer::FinishBoot(name));
    }

    /// The Node object goes, and its pods with it.
    pub fn remove_node(&mut self, name: &str) {
        let name = NodeName::new(name);
        let Some(state) = self.nodes.get(&name) else { return };
        for (key, _) in state.residents.clone() {
            self.remove_pod(key);
        }
        let mut waiting = self.unplaced.clone();
        waiting.retain(|key| self.pods[key].aimed_at.as_ref() == Some(&name));
        for key in waiting {
            self.remove_pod(key);
        }
        self.nodes.remove(&name);
        for app in self.apps.iter_mut().filter(|app| app.spec.local_volume == Some(true)) {
            app.disks.retain(|_, node| *node != name);
        }
        self.wake_scheduler();
        self.attachments.retain(|_, holder| *holder != name);
        self.changes.push(Change::Node(name));
    }

    fn register(&mut self, mut spec: NodeSpec, joined_at: Timestamp) -> NodeName {
        if let Image::LessCpu(cpu) = spec.image {
            spec.cpu = cpu;
        }
        let name = NodeName::new(&spec.name);
        let mut labels = spec.labels.clone();
        labels.insert(ZONE.to_owned(), spec.zone.clone());
        labels.insert(HOSTNAME.to_owned(), spec.name.clone());
        let mut taints = vec![no_schedule(NOT_READY)];
        if matches!(spec.image, Image::StartupTaint(_)) {
            taints.push(no_schedule(STARTING));
        }
        let mut allocatable = Resources::from([("cpu".to_owned(), spec.cpu)]);
        allocatable.insert("pods".to_owned(), 110);
        if spec.gpus > 0 && !matches!(spec.image, Image::LateGpu(_)) {
            allocatable.insert(GPU.to_owned(), spec.gpus);
        }
        let is_newer = spec.image == Image::NewerKubelet;
        let node = Node {
            name: name.clone(),
            resource_version: self.next_version(),
            provider_id: spec.provider_id.clone(),
            internal_addresses: spec.address.iter().cloned().collect(),
            labels,
            taints,
            readiness_since: Some(self.now),
            readiness_message: "container runtime network not ready".to_owned(),
            kubelet_version: if is_newer { "v1.34.1-eks-4d5e6f" } else { SERVER_VERSION }
                .to_owned(),
            allocatable,
            ..Node::default()
        };
        let state = NodeState {
            untouched: node.clone(),
            node,
            residents: Vec::new(),
            cpu_used: 0,
            gpus_used: 0,
            has_csi_driver: !matches!(spec.image, Image::LateCsiDriver(_)),
            is_booted: false,
            is_alive: true,
            joined_at,
            uncordoned_by_others_at: None,
            spec,
        };
        self.nodes.insert(name.clone(), state);
        for app in 0..self.apps.len() {
            if self.apps[app].spec.kind == Kind::DaemonSet && !self.apps[app].is_hung {
                let key = self.create_pod(app, u32::MAX);
                if self.aim_daemon(key, &name) {
                    self.place(key, &name);
                    self.bind(key);
                }
            }
        }
        name
    }

    /// Every write to a node passes here. A `lasting` one is not for a roll to undo.
    pub(super) fn change_node(
        &mut self,
        name: &NodeName,
        lasting: bool,
        edit: impl FnOnce(&mut Node),
    ) {
        let Some(state) = self.nodes.get_mut(name) else { return };
        let before = state.node.clone();
        edit(&mut state.node);
        let after = &mut state.node;
        if *after == before {
            return;
        }
        self.version += 1;
        after.resource_version = self.version.to_string();
        let cordon_changed = after.unschedulable != before.unschedulable;
        if lasting {
            let untouched = &mut state.untouched;
            copy_changes(&before.labels, &after.labels, &mut untouched.labels);
            copy_changes(&before.annotations, &after.annotations, &mut untouched.annotations);
            untouched.taints.retain(|it| after.taints.contains(it) || !before.taints.contains(it));
            let added = after.taints.iter().filter(|it| !before.taints.contains(it));
            untouched.taints.extend(added.cloned());
            if cordon_changed {
                untouched.unschedulable = after.unschedulable;
            }
        }
        if after.readiness != before.readiness
            || after.labels.get(EXCLUSION_LABEL) != before.labels.get(EXCLUSION_LABEL)
        {
            self.changes.push(Change::Node(name.clone()));
        }
        if after.unschedulable != after.taints.iter().any(|taint| taint.key == CORDON) {
            self.later(millis(60), Timer::SyncCordonTaint(name.clone()));
        }
        if cordon_changed {
            self.alert_operators(name);
        }
        self.wake_scheduler();
    }

    pub(super) fn sync_cordon_taint(&mut self, name: &NodeName) {
        let time_added = Some(self.now.to_string());
        self.change_node(name, false, |node| {
            if !node.unschedulable {
                node.taints.retain(|taint| taint.key != CORDON);
            } else if !node.taints.iter().any(|taint| taint.key == CORDON) {
                node.taints.push(Taint { time_added, ..no_schedule(CORDON) });
            }
        });
    }

    pub(super) fn turn_ready(&mut self, name: &NodeName) {
        let now = self.now;
        if self.nodes.get(name).is_some_and(|state| state.is_alive) {
            self.change_node(name, true, |node| {
                (node.readiness, node.readiness_since) = (Readiness::Ready, Some(now));
                node.readiness_message = "kubelet is posting ready status".to_owned();
                node.taints.retain(|taint| taint.key != NOT_READY);
            });
        }
    }

    pub(super) fn finish_boot(&mut self, name: &NodeName) {
        let Some(state) = self.nodes.get_mut(name).filter(|state| state.is_alive) else { return };
        (state.has_csi_driver, state.is_booted) = (true, true);
        let gpus = state.spec.gpus;
        self.change_node(name, true, |node| {
            node.taints.retain(|taint| taint.key != STARTING);
            if gpus > 0 {
                node.allocatable.insert(GPU.to_owned(), gpus);
            }
        });
    }

    pub(crate) fn silence_kubelet(&mut self, name: &NodeName) {
        let now = self.now;
        let Some(state) = self.nodes.get_mut(name).filter(|state| state.is_alive) else { return };
        state.is_alive = false;
        for (key, app) in state.residents.clone() {
            self.apps[app].disturbed_at = now;
            self.probe(key);
        }
        self.change_node(name, true, |node| {
            (node.readiness, node.readiness_since) = (Readiness::Unreachable, Some(now));
            node.readiness_message = "Kubelet stopped posting node status.".to_owned();
            node.taints.push(no_schedule(UNREACHABLE));
        });
        // The toleration that every pod gets by default.
        self.later(seconds(300), Timer::EvictUnreachable(name.clone()));
    }

    pub(super) fn evict_unreachable(&mut self, name: &NodeName) {
        let Some(state) = self.nodes.get(name) else { return };
        for (key, app) in state.residents.clone() {
            let spec = &self.apps[app].spec;
            if !spec.stays_on_its_node() && !spec.tolerates_cordon {
                self.delete(key);
            }
        }
    }
}
