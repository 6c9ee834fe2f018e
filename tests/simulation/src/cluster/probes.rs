//! Which pods are ready.

use jiff::SignedDuration;

use super::{Change, Image, Kind, MemoryCluster, PodKey, Probe, Timer};

impl Image {
    /// How long a pod passes its probes on such a node, if not for good.
    pub(crate) fn fails_after(self, is_daemon: bool) -> Option<SignedDuration> {
        match self {
            Self::PodsCrash | Self::PodsUnready if !is_daemon => Some(SignedDuration::ZERO),
            Self::PodsFailAfter(time) if !is_daemon => Some(time),
            Self::DaemonsFailAfter(time) if is_daemon => Some(time),
            _ => None,
        }
    }
}

impl MemoryCluster {
    /// Brings the pod's readiness up to date, and that of the pods that depend on it.
    pub(super) fn probe(&mut self, key: PodKey) {
        let Some(state) = self.pods.get_mut(&key) else { return };
        let Some(node) = state.placed_on.as_ref().and_then(|name| self.nodes.get(name)) else {
            return;
        };
        let (index, image) = (state.app, node.spec.image);
        let spec = &self.apps[index].spec;
        let is_daemon = spec.kind == Kind::DaemonSet;
        let runs = state.started && node.is_alive && !state.pod.containers_stopped;
        let crashes = if is_daemon {
            spec.crashing > 0
        } else {
            state.slot < spec.crashing || image == Image::PodsCrash
        };
        let has_failed = runs
            && image.fails_after(is_daemon).is_some_and(|it| state.started_at + it <= self.now);
        state.works = runs && !crashes && !has_failed && state.slot >= spec.unready;
        state.pod.trouble = (runs && crashes).then(|| "CrashLoopBackOff".to_owned());

        let (works, probe) = (state.works, spec.probe);
        if probe == Probe::All {
            return self.set_ready(key, works);
        }
        let app = &mut self.apps[index];
        let is_member = |key: &&PodKey| self.pods[key].works && self.pods[key].pod.is_active();
        let members = app.pods.iter().filter(is_member).count() as u32;
        let keeps_lead = |key: &PodKey| self.pods.get(key).is_some_and(|it| it.works);
        app.leader = app.leader.filter(keeps_lead).or(app.pods.iter().find(is_member).copied());
        let leader = app.leader;
        for key in app.pods.clone() {
            let agrees = match probe {
                Probe::Quorum(needed) => members >= needed,
                _ => leader == Some(key),
            };
            self.set_ready(key, agrees && self.pods[&key].works);
        }
    }

    fn set_ready(&mut self, key: PodKey, ready: bool) {
        let Some(state) = self.pods.get_mut(&key) else { return };
        let Some(node) = state.placed_on.clone() else { return };
        if std::mem::replace(&mut state.pod.ready, ready) != ready {
            (state.pod.readiness_since, state.pod.relapsed) = (Some(self.now), !ready);
        }
        let (index, gained) = (state.app, ready && state.pod.deletion_due.is_none());
        let app = &mut self.apps[index];
        if !if gained { app.serving.insert(key) } else { app.serving.remove(&key) } {
            return;
        }
        *if gained { &mut state.ready_since } else { &mut app.last_loss } = self.now;
        app.fewest_serving = app.fewest_serving.min(app.serving.len());
        self.changes.push(Change::Serving { app: index, node, gained });
        let reconciles = (app.spec.ordered || app.is_updating).then_some(app.spec.min_ready);
        for (time, timer) in [
            (app.spec.budget_lag, Timer::SyncBudgets(index)),
            (reconciles, Timer::Reconcile(index)),
        ] {
            if let Some(time) = time {
                self.later(time, timer);
            }
        }
    }
}
