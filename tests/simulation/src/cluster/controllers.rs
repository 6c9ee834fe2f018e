//! The controllers and operators that keep workloads' pods.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use roll::model::{NodeName, Owner, Uid};

use super::{App, AppKey, Kind, MemoryCluster, Pin, PodKey, Timer, WorkloadSpec};
use crate::agenda::{millis, seconds};

impl MemoryCluster {
    /// Its pods are running at once, wherever there is a place for them.
    pub fn add_workload(&mut self, spec: WorkloadSpec) {
        let app = self.apps.len();
        let taken = self.app_names.insert(spec.name.clone(), app);
        assert!(taken.is_none(), "workload {} already exists", spec.name);
        let is_daemon_set = spec.kind == Kind::DaemonSet;
        let (count, named): (usize, Vec<NodeName>) = if is_daemon_set {
            (self.nodes.len(), self.nodes.keys().cloned().collect())
        } else {
            (spec.replicas as usize, spec.first_nodes.iter().map(NodeName::new).collect())
        };
        let is_finished = spec.runs_for.is_some_and(|time| time.is_zero());
        self.apps.push(App::new(spec));
        for slot in 0..count {
            let key = self.create_pod(app, slot as u32);
            let chosen = named.get(slot % named.len().max(1)).cloned();
            let chosen = chosen.filter(|node| !is_daemon_set || self.aim_daemon(key, node));
            if let Some(state) = self.pods.get_mut(&key) {
                state.pod.created_at = self.now - seconds(3600);
            }
            let Some(node) = chosen.or_else(|| self.find_place(key)) else { continue };
            self.place(key, &node);
            if let Some(state) = self.pods.get_mut(&key) {
                (state.pod.node, state.bound_at) = (Some(node), Some(Timestamp::MIN));
            }
            self.start(key);
            if is_finished {
                self.finish(key);
            }
        }
        let owner = &mut self.apps[app];
        for key in &owner.pods {
            let state = self.pods.get_mut(key).expect("a workload lists its own pods");
            (state.ready_since, state.pod.readiness_since) =
                (Timestamp::MIN, Some(state.pod.created_at + owner.spec.startup));
        }
        (owner.fewest_serving, owner.serving_at_start) = (owner.serving.len(), owner.serving.len());
        owner.unplaced_at_start = owner.pods.intersection(&self.unplaced).count();
        if owner.spec.has_finished_job {
            self.add_finished_job(app);
        }
        self.sync_budgets(app);
        self.schedule();
    }

    /// A roll owes no room to the pods that have no node as it begins. One that takes over
    /// still owes what the dead roll took, so there it holds only for workloads that others have hit.
    pub(crate) fn note_unplaced(&mut self, takes_over: bool) {
        for app in self.apps.iter_mut().filter(|it| !takes_over || it.disturbed_at > Timestamp::MIN)
        {
            let unplaced = app.pods.intersection(&self.unplaced);
            let hopeless = unplaced.filter(|key| self.pods[key].pod.trouble.is_some()).count();
            app.unplaced_at_start = app.unplaced_at_start.max(hopeless);
        }
    }

    fn add_finished_job(&mut self, app: AppKey) {
        let key = self.create_pod(app, u32::MAX);
        self.unplaced.remove(&key);
        self.apps[app].finished_job = Some(key);
        let name = format!("{}-migrate", self.apps[app].spec.namespace_and_name().1);
        let pod = &mut self.pods.get_mut(&key).expect("it was just made").pod;
        let (api_version, kind) = ("batch/v1".to_owned(), "Job".to_owned());
        pod.controller =
            Some(Owner { api_version, kind, uid: Uid::new(&name), name: name.clone() }.into());
        (pod.id.name, pod.finished, pod.runs_once) = (name, true, true);
    }

    pub(super) fn resize(&mut self, app: AppKey, replicas: u32) {
        self.version += 1;
        self.apps[app].replicas = replicas;
        self.wake_controller(app);
    }

    pub(super) fn wake_controller(&mut self, app: AppKey) {
        let state = &mut self.apps[app];
        if state.spec.has_controller() && !std::mem::replace(&mut state.controller_is_due, true) {
            self.later(millis(80), Timer::Reconcile(app));
        }
    }

    pub(super) fn reconcile(&mut self, app: AppKey) {
        self.apps[app].controller_is_due = false;
        let state = &self.apps[app];
        let own_node = state.spec.first_nodes.first().map(NodeName::new);
        let own_node = own_node.filter(|_| state.spec.pin == Some(Pin::NodeName));
        if state.is_hung || own_node.as_ref().is_some_and(|node| !self.nodes.contains_key(node)) {
            return;
        }
        let wanted = state.replicas.saturating_sub(state.completions) as usize;
        let is_stateful = state.spec.kind == Kind::StatefulSet;
        // A StatefulSet makes no namesake until the old pod object has gone.
        let counts = |key: &PodKey| is_stateful || self.pods[key].pod.is_active();
        let mut kept: Vec<PodKey> = state.pods.iter().copied().filter(counts).collect();
        let taken: BTreeSet<u32> = kept.iter().map(|key| self.pods[key].slot).collect();
        let mut surplus: Vec<PodKey> = Vec::new();
        if is_stateful {
            (surplus, kept) = kept.iter().partition(|key| self.pods[*key].slot as usize >= wanted);
        } else if kept.len() > wanted {
            kept.sort_by_key(|key| {
                let it = &self.pods[key];
                Reverse((it.pod.node.is_some(), it.started, it.pod.ready, Reverse(*key)))
            });
            surplus = kept.split_off(wanted);
        }
        for key in surplus {
            self.delete(key);
        }
        let free_slots = (0..u32::MAX).filter(|slot| !taken.contains(slot));
        for slot in free_slots.take(wanted.saturating_sub(kept.len())) {
            if self.apps[app].spec.ordered && !self.are_available(app, slot) {
                break;
            }
            let key = self.create_pod(app, slot);
            if let Some(node) = &own_node {
                self.place(key, node);
                self.bind(key);
            }
        }
        if self.apps[app].is_updating {
            self.update_a_member(app);
        }
        self.wake_scheduler();
    }

    /// Whether each of the first so many members has been ready for `minReadySeconds`.
    fn are_available(&self, app: AppKey, members: u32) -> bool {
        let app = &self.apps[app];
        let serving = app.serving.iter().map(|key| &self.pods[key]);
        let lasting = serving.filter(|it| it.ready_since + app.spec.min_ready <= self.now);
        lasting.filter(|it| it.slot < members).count() == members as usize
    }

    /// A StatefulSet's rolling update takes the next member the moment that the set is whole.
    fn update_a_member(&mut self, app: AppKey) {
        let state = &self.apps[app];
        let old = state.pods.iter().filter(|key| self.pods[key].revision != state.revision);
        match old.copied().max_by_key(|key| self.pods[key].slot) {
            None => self.apps[app].is_updating = false,
            Some(key) if self.are_available(app, state.replicas) => self.delete(key),
            Some(_) => {}
        }
    }

    pub(super) fn alert_operators(&mut self, node: &NodeName) {
        self.alert_storage_operators(node);
        for (key, app) in self.nodes[node].residents.clone() {
            if let Some(delay) = self.apps[app].spec.operator {
                self.later(delay, Timer::OperatorMove(key));
            }
        }
    }

    /// An operator moves one pod at a time off cordoned nodes.
    pub(super) fn operator_move(&mut self, key: PodKey) {
        let Some(state) = self.pods.get(&key).filter(|state| state.pod.is_active()) else { return };
        if !state.placed_on.as_ref().is_some_and(|node| self.is_cordoned(node.as_str())) {
            return;
        }
        let app = &mut self.apps[state.app];
        if state.pod.ready && app.serving.len() < app.replicas as usize {
            self.later(seconds(5), Timer::OperatorMove(key));
        } else {
            app.disturbed_at = self.now;
            self.delete(key);
        }
    }
}
