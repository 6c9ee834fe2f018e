//! One pod's way from creation to removal.

use jiff::Timestamp;
use roll::model::{NodeName, Pod, PodId, Readiness, Uid};

use super::{AppKey, Change, Image, Kind, MemoryCluster, PodKey, Timer};
use crate::agenda::seconds;

pub(crate) struct PodState {
    pub pod: Pod,
    pub app: AppKey,
    /// Which replica it is. A successor takes over the slot, and with it the name or the volume.
    pub slot: u32,
    /// Set by the scheduler, a moment before the binding shows in `pod`.
    pub placed_on: Option<NodeName>,
    pub bound_at: Option<Timestamp>,
    /// Whether it has left the phase Pending.
    pub started: bool,
    pub started_at: Timestamp,
    /// Its containers do their job, whatever the others make of its readiness.
    pub works: bool,
    pub ready_since: Timestamp,
    pub revision: u32,
    /// The node that a DaemonSet's pod is for.
    pub aimed_at: Option<NodeName>,
    /// The latest warning Event about it.
    pub warning: Option<&'static str>,
    /// Whether it was placed on a node that was cordoned.
    pub ignored_cordon: bool,
}

impl MemoryCluster {
    pub(super) fn create_pod(&mut self, app: AppKey, slot: u32) -> PodKey {
        self.version += 1;
        let key = self.version;
        let owner = &mut self.apps[app];
        let (namespace, name) = owner.spec.namespace_and_name();
        let pod_name = match owner.spec.kind {
            Kind::StatefulSet => format!("{name}-{slot}"),
            Kind::Bare if slot == 0 => name.to_owned(),
            _ => format!("{name}-p{key:x}"),
        };
        let mut pod = owner.template.clone();
        pod.id = PodId { namespace: namespace.to_owned(), name: pod_name, uid: uid_of(key) };
        pod.created_at = self.now;
        if owner.spec.volume.is_some() || owner.spec.local_volume.is_some() {
            pod.claims.push(owner.claim(slot));
        }
        owner.pods.insert(key);
        owner.created += 1;
        self.pod_names.insert(pod.id.to_string(), key);
        let state = PodState {
            pod,
            app,
            slot,
            placed_on: None,
            bound_at: None,
            started: false,
            started_at: Timestamp::MAX,
            works: false,
            revision: owner.revision,
            aimed_at: None,
            warning: None,
            ready_since: Timestamp::MIN,
            ignored_cordon: false,
        };
        self.pods.insert(key, state);
        self.unplaced.insert(key);
        key
    }

    pub(super) fn place(&mut self, key: PodKey, name: &NodeName) {
        let (Some(state), Some(node)) = (self.pods.get_mut(&key), self.nodes.get_mut(name)) else {
            panic!("no node {name} to put a pod on");
        };
        let app = &mut self.apps[state.app];
        (state.placed_on, state.ignored_cordon) = (Some(name.clone()), node.node.unschedulable);
        // Someone lifted the cordon for a moment, and the pod would have come all the same.
        state.ignored_cordon |= node.uncordoned_by_others_at.is_some()
            && (app.spec.tolerates_cordon || app.spec.pin.is_some());
        node.residents.push((key, state.app));
        node.cpu_used += app.spec.cpu;
        node.gpus_used += app.spec.gpus;
        if app.spec.volume.is_some() {
            app.volume_zones.entry(state.slot).or_insert_with(|| node.spec.zone.clone());
        }
        if app.spec.local_volume.is_some() {
            app.disks.entry(state.slot).or_insert_with(|| name.clone());
        }
        if app.spec.tolerates_cordon {
            app.last_nodes.insert(state.slot, name.clone());
        }
        self.unplaced.remove(&key);
    }

    pub(super) fn bind(&mut self, key: PodKey) {
        let Some(state) = self.pods.get_mut(&key) else { return };
        state.pod.node = state.placed_on.clone();
        (state.bound_at, state.pod.trouble) = (Some(self.now), None);
        let startup = self.apps[state.app].spec.startup;
        self.later(startup, Timer::Start(key));
    }

    pub(super) fn start(&mut self, key: PodKey) {
        let Some(state) = self.pods.get_mut(&key) else { return };
        let Some(node) = state.placed_on.as_ref().and_then(|name| self.nodes.get(name)) else {
            return;
        };
        if !node.is_alive || state.pod.deletion_due.is_some() {
            return;
        }
        let app = &self.apps[state.app];
        let is_daemon = app.spec.kind == Kind::DaemonSet;
        if node.spec.image == if is_daemon { Image::DaemonsStuck } else { Image::PodsStuck } {
            state.warning =
                Some("FailedCreatePodSandBox: failed to assign an IP address to container");
            return;
        }
        let mut can_start = node.node.readiness == Readiness::Ready;
        if can_start && app.spec.volume.is_some() {
            let name = &node.node.name;
            can_start = node.has_csi_driver
                && *self.attachments.entry(app.volume(state.slot)).or_insert(name.clone()) == *name;
        }
        if !can_start {
            self.later(seconds(2), Timer::Start(key));
            return;
        }
        (state.started, state.pod.running, state.started_at) = (true, true, self.now);
        self.changes.push(Change::Started(state.app));
        let (runs_for, fails_after) = (app.spec.runs_for, node.spec.image.fails_after(is_daemon));
        for (time, timer) in [(runs_for, Timer::Finish(key)), (fails_after, Timer::Probe(key))] {
            if let Some(time) = time {
                self.later(time, timer);
            }
        }
        self.probe(key);
    }

    pub(super) fn finish(&mut self, key: PodKey) {
        let Some(state) = self.pods.get_mut(&key) else { return };
        if state.pod.ready && state.pod.deletion_due.is_none() {
            (state.pod.finished, state.pod.running) = (true, false);
            self.apps[state.app].completions += 1;
            self.halt(key);
            self.release(key);
        }
    }

    /// A graceful deletion, by anyone.
    pub(super) fn delete(&mut self, key: PodKey) {
        let Some(state) = self.pods.get_mut(&key) else { return };
        if state.pod.deletion_due.is_some() {
            return;
        }
        self.version += 1;
        if state.pod.node.is_none() || state.pod.finished {
            self.remove_pod(key);
            return;
        }
        let (app, spec) = (state.app, &self.apps[state.app].spec);
        state.pod.deletion_due = Some(self.now + spec.grace);
        let shutdown = if state.started { spec.shutdown } else { seconds(1) };
        self.later(shutdown, Timer::Stop(key));
        self.probe(key);
        self.wake_controller(app);
    }

    /// The kubelet's part in a deletion, which a dead one never does.
    pub(super) fn stop(&mut self, key: PodKey) {
        let Some(state) = self.pods.get(&key) else { return };
        let node = state.placed_on.as_ref().and_then(|name| self.nodes.get(name));
        if !node.is_some_and(|node| node.is_alive) {
            return;
        }
        match self.apps[state.app].spec.finalizer {
            Some(time) => {
                self.halt(key);
                self.later(time, Timer::Remove(key));
            }
            None => self.remove_pod(key),
        }
    }

    pub(super) fn remove_pod(&mut self, key: PodKey) {
        self.halt(key);
        if self.pods.get(&key).is_some_and(|state| !state.pod.finished) {
            self.release(key);
        }
        let Some(state) = self.pods.remove(&key) else { return };
        if let Some(node) = state.placed_on.as_ref().and_then(|name| self.nodes.get_mut(name)) {
            node.residents.retain(|(resident, _)| *resident != key);
        }
        self.pod_names.remove(&state.pod.id.to_string());
        self.unplaced.remove(&key);
        self.apps[state.app].pods.remove(&key);
        self.wake_controller(state.app);
        if let Some(node) = &state.placed_on {
            self.alert_storage_operators(node);
        }
    }

    fn halt(&mut self, key: PodKey) {
        let Some(state) = self.pods.get_mut(&key) else { return };
        if std::mem::replace(&mut state.pod.containers_stopped, true) {
            return;
        }
        let (app, slot) = (state.app, state.slot);
        if let (Some(time), Some(node)) = (self.apps[app].spec.volume, state.placed_on.clone()) {
            self.later(time, Timer::Detach(app, slot, node));
        }
        self.probe(key);
        if let Some(node) = self.pods[&key].placed_on.clone() {
            self.alert_storage_operators(&node);
        }
    }

    /// Gives the node back what the pod asked for.
    fn release(&mut self, key: PodKey) {
        let state = &self.pods[&key];
        if let Some(node) = state.placed_on.as_ref().and_then(|name| self.nodes.get_mut(name)) {
            node.cpu_used -= self.apps[state.app].spec.cpu;
            node.gpus_used -= self.apps[state.app].spec.gpus;
        }
        self.wake_scheduler();
    }

    pub(super) fn detach(&mut self, app: AppKey, slot: u32, node: &NodeName) {
        let volume = self.apps[app].volume(slot);
        let in_use = self
            .residents(node)
            .any(|it| it.app == app && it.slot == slot && !it.pod.containers_stopped);
        if !in_use && self.attachments.get(&volume) == Some(node) {
            self.attachments.remove(&volume);
        }
    }
}

fn uid_of(key: PodKey) -> Uid {
    Uid::new(format!("00000000-0000-4000-8000-{key:012x}"))
}
