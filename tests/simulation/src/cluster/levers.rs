//! What others do to the cluster. Unknown workloads cause a panic.

use roll::Record;
use roll::model::{Node, NodeName, Taint};

use super::MemoryCluster;

impl MemoryCluster {
    /// Someone else changes a node, if it exists. A roll must leave the change in place.
    pub fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Node)) {
        let (name, now) = (NodeName::new(name), self.now);
        self.disturbed_at = now;
        let was_cordoned = self.nodes.get(&name).is_some_and(|state| state.node.unschedulable);
        self.change_node(&name, !self.sees_debris, edit);
        if let Some(state) = self.nodes.get_mut(&name)
            && was_cordoned
            && !state.node.unschedulable
        {
            state.uncordoned_by_others_at = Some(now);
        }
    }

    pub fn cordon(&mut self, node: &str) {
        self.edit_node(node, |node| node.unschedulable = true);
    }

    pub fn uncordon(&mut self, node: &str) {
        self.edit_node(node, |node| node.unschedulable = false);
    }

    pub fn label(&mut self, node: &str, key: &str, value: &str) {
        self.edit_node(node, |node| drop(node.labels.insert(key.to_owned(), value.to_owned())));
    }

    pub fn annotate(&mut self, node: &str, key: &str, value: &str) {
        self.edit_node(node, |node| {
            drop(node.annotations.insert(key.to_owned(), value.to_owned()))
        });
    }

    pub fn taint(&mut self, node: &str, key: &str, effect: &str) {
        let taint = Taint { key: key.to_owned(), effect: effect.to_owned(), ..Taint::default() };
        self.edit_node(node, |node| {
            if !node.taints.contains(&taint) {
                node.taints.push(taint);
            }
        });
    }

    /// The kubelet falls silent for good. Pods that are deleted there stay Terminating.
    pub fn make_unreachable(&mut self, node: &str) {
        self.disturbed_at = self.now;
        self.silence_kubelet(&NodeName::new(node));
    }

    /// The workload's owner changes its replica count.
    pub fn scale(&mut self, workload: &str, replicas: u32) {
        let index = self.app_named(workload);
        let app = &mut self.apps[index];
        // Writing the count that is already there tells nobody anything.
        if app.replicas != replicas {
            if !self.sees_debris {
                (app.owner_wants, app.scaled_at, app.disturbed_at) = (replicas, self.now, self.now);
            }
            self.resize(index, replicas);
        }
    }

    /// From now on so many replicas crash, as do their successors. Zero heals them.
    pub fn set_crashing(&mut self, workload: &str, replicas: u32) {
        let index = self.app_named(workload);
        (self.apps[index].spec.crashing, self.apps[index].disturbed_at) = (replicas, self.now);
        for key in self.apps[index].pods.clone() {
            self.probe(key);
        }
    }

    /// Its controller makes no pods until this is called with `false`.
    pub fn set_hung(&mut self, workload: &str, is_hung: bool) {
        let index = self.app_named(workload);
        self.apps[index].is_hung = is_hung;
        self.wake_controller(index);
    }

    /// A StatefulSet begins a rolling update of its own.
    pub fn update(&mut self, workload: &str) {
        let index = self.app_named(workload);
        let app = &mut self.apps[index];
        (app.revision, app.is_updating, app.disturbed_at) = (app.revision + 1, true, self.now);
        self.wake_controller(index);
    }

    /// Someone else deletes `namespace/name` with no grace, and its successor is made at once.
    pub fn replace_pod(&mut self, name: &str) {
        if let Some(key) = self.pod_names.get(name).copied() {
            let app = self.pods[&key].app;
            self.apps[app].disturbed_at = self.now;
            self.remove_pod(key);
            if self.apps[app].spec.has_controller() {
                self.reconcile(app);
            }
        }
    }

    /// Takes a right away from the roll, such as `create` on `pods/eviction`.
    pub fn withhold(&mut self, verb: &str, resource: &str) {
        self.withheld.push((verb.to_owned(), resource.to_owned()));
    }

    /// Someone else writes a record, such as `journal`.
    pub fn set_record(&mut self, name: &str, text: &str) {
        let version = self.next_version();
        self.records.insert(name.to_owned(), Record { text: text.to_owned(), version });
    }

    /// Returns whether there was one.
    pub fn delete_record(&mut self, name: &str) -> bool {
        self.records.remove(name).is_some()
    }
}
