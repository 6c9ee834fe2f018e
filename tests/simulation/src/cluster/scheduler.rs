//! The scheduler. It shares nothing with the product's fit check, which it puts to the test.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use roll::model::{Labels, NodeName, NodeTerm, Selector};

use super::nodes::GPU;
use super::{MemoryCluster, NodeState, PodKey, PodState, Timer};
use crate::agenda::millis;

const PODS_PER_NODE: usize = 110;
/// Like the real one, it stops searching a large cluster once it has seen enough good nodes.
const ENOUGH_CANDIDATES: usize = 32;

impl MemoryCluster {
    pub(super) fn wake_scheduler(&mut self) {
        if !self.unplaced.is_empty() && !std::mem::replace(&mut self.scheduler_is_due, true) {
            self.later(millis(50), Timer::Schedule);
        }
    }

    pub(super) fn schedule(&mut self) {
        self.scheduler_is_due = false;
        let mut hopeless = BTreeSet::new();
        for key in self.unplaced.clone() {
            let state = &self.pods[&key];
            // Without volumes, all pods of one workload ask for the same.
            let shape =
                (state.app, state.pod.claims.first().map(|_| state.slot), state.aimed_at.clone());
            let found = if hopeless.contains(&shape) { None } else { self.find_place(key) };
            if let Some(node) = found {
                self.place(key, &node);
                // The binding lands even if the node has been cordoned in the meantime.
                let delay = millis(self.rng.i64(10..=900));
                self.later(delay, Timer::Bind(key));
            } else {
                hopeless.insert(shape);
                let message = self.why_unschedulable(&self.pods[&key]);
                self.pods.entry(key).and_modify(|it| it.pod.trouble = Some(message));
            }
        }
    }

    /// The real one names a spread only for nodes that pass the filters before it.
    fn why_unschedulable(&self, pod: &PodState) -> String {
        let is_spread = self.apps[pod.app].spec.spread.is_some()
            && self.nodes.values().any(|node| self.fits(pod, node));
        let cause =
            if is_spread { ": node(s) didn't match pod topology spread constraints" } else { "" };
        format!("0/{} nodes are available{cause}", self.nodes.len())
    }

    /// Ties a DaemonSet's pod to its node. Returns whether there is room for it.
    pub(super) fn aim_daemon(&mut self, key: PodKey, node: &NodeName) -> bool {
        let state = self.pods.get_mut(&key).expect("it was just made");
        let name = Labels::from([("metadata.name".to_owned(), node.to_string())]);
        let term = NodeTerm { fields: Selector::from_labels(&name), ..NodeTerm::default() };
        (state.pod.needs.node_terms, state.aimed_at) = (vec![term], Some(node.clone()));
        self.find_place(key).is_some()
    }

    /// The domains that the pod's spread allows. A cordoned node is a domain like any other.
    fn open_domains(&self, pod: &PodState) -> Option<(&'static str, BTreeSet<&String>)> {
        let spec = &self.apps[pod.app].spec;
        let (key, skew) = spec.spread?;
        let mut counts: BTreeMap<&String, u32> = BTreeMap::new();
        for state in self.nodes.values() {
            let labels = &state.node.labels;
            if spec.node_selector.iter().all(|(key, value)| labels.get(key) == Some(value)) {
                let own = state
                    .residents
                    .iter()
                    .filter(|(key, app)| *app == pod.app && self.pods[key].pod.is_active());
                *counts.entry(&labels[key]).or_default() += own.count() as u32;
            }
        }
        let least = counts.values().copied().min().unwrap_or(0);
        counts.retain(|_, count| *count + 1 - least <= skew);
        Some((key, counts.into_keys().collect()))
    }

    pub(super) fn find_place(&mut self, key: PodKey) -> Option<NodeName> {
        let pod = &self.pods[&key];
        let app = &self.apps[pod.app];
        if let Some(name) = &pod.aimed_at {
            let node = self.nodes.get(name)?;
            return (node.cpu_used + app.spec.cpu <= node.spec.cpu).then(|| name.clone());
        }
        let open = self.open_domains(pod);
        let is_open = |node: &NodeState| {
            open.as_ref().is_none_or(|(key, open)| open.contains(&node.node.labels[*key]))
        };
        let last = app.last_nodes.get(&pod.slot).and_then(|name| self.nodes.get(name));
        if let Some(last) = last.filter(|node| node.is_alive && self.fits(pod, node)) {
            return Some(last.node.name.clone());
        }
        let from_cursor =
            self.nodes.range::<NodeName, _>((Bound::Excluded(&self.cursor), Bound::Unbounded));
        let up_to_cursor =
            self.nodes.range::<NodeName, _>((Bound::Unbounded, Bound::Included(&self.cursor)));
        let mut best: Option<((bool, usize, usize), &NodeName)> = None;
        let mut good = 0;
        let mut stopped_at = None;
        for (name, node) in from_cursor.chain(up_to_cursor) {
            let is_shunned = !app.spec.tolerates_cordon && !node.node.taints.is_empty();
            if (is_shunned && good > 0) || !is_open(node) || !self.fits(pod, node) {
                continue;
            }
            let siblings = node.residents.iter().filter(|(_, app)| *app == pod.app).count();
            let candidate = ((is_shunned, siblings, node.residents.len()), name);
            if best.is_none_or(|best| candidate < best) {
                best = Some(candidate);
            }
            good += usize::from(!is_shunned);
            if good == ENOUGH_CANDIDATES {
                stopped_at = Some(name.clone());
                break;
            }
        }
        let chosen = best.map(|(_, name)| name.clone());
        if let Some(name) = stopped_at {
            self.cursor = name;
        }
        chosen
    }

    fn fits(&self, pod: &PodState, state: &NodeState) -> bool {
        let (app, node) = (&self.apps[pod.app], &state.node);
        let spec = &app.spec;
        let is_open =
            !node.unschedulable && node.taints.iter().all(|it| it.effect == "PreferNoSchedule");
        let gpus = || node.allocatable.get(GPU).copied().unwrap_or(0);
        (is_open || spec.tolerates_cordon)
            && state.residents.len() < PODS_PER_NODE
            && state.cpu_used + spec.cpu <= state.spec.cpu
            && (spec.gpus == 0 || state.gpus_used + spec.gpus <= gpus())
            && spec.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && app.volume_zones.get(&pod.slot).is_none_or(|zone| *zone == state.spec.zone)
            && app.disks.get(&pod.slot).is_none_or(|name| *name == node.name)
            && (spec.host_port.is_none()
                || state
                    .residents
                    .iter()
                    .all(|(_, app)| self.apps[*app].spec.host_port != spec.host_port))
            && (!spec.anti_affinity || state.residents.iter().all(|(_, app)| *app != pod.app))
    }
}
