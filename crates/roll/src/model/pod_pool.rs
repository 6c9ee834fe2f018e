//! Keeps one copy of what the pods of a list have in common.

use std::collections::HashSet;
use std::hash::Hash;

use super::pod_labels::Label;
use super::{Labels, Needs, NodeName, Owner, Pod, Resources, Shared, Toleration};

/// Give it each pod as it is read. The pods go on sharing after the pool is dropped.
#[derive(Default)]
pub struct PodPool {
    nodes: HashSet<NodeName>,
    label_sets: Pool<Vec<Label>>,
    labels: Pool<(String, String)>,
    /// Annotations and node selectors.
    maps: Pool<Labels>,
    controllers: Pool<Owner>,
    needs: Pool<Needs>,
    requests: Pool<Resources>,
    tolerations: Pool<Vec<Toleration>>,
}

impl PodPool {
    /// Returns an equal pod.
    pub fn share(&mut self, mut pod: Pod) -> Pod {
        if let Some(node) = &mut pod.node {
            if let Some(known) = self.nodes.get(&*node) {
                node.clone_from(known);
            } else {
                self.nodes.insert(node.clone());
            }
        }
        if let Some(controller) = &mut pod.controller {
            self.controllers.share(controller);
        }
        self.maps.share(&mut pod.annotations);
        self.label_sets.share_with(&mut pod.labels.0, |labels| {
            labels.iter_mut().for_each(|label| self.labels.share(label));
        });
        // Each pod of a DaemonSet names its own node, and has the rest in common.
        self.needs.share_with(&mut pod.needs, |needs| {
            self.requests.share(&mut needs.requests);
            self.maps.share(&mut needs.node_selector);
            self.tolerations.share(&mut needs.tolerations);
        });
        pod.claims.shrink_to_fit();
        pod.ephemeral_claims.shrink_to_fit();
        pod
    }
}

#[derive(Default)]
struct Pool<T>(HashSet<Shared<T>>);

impl<T: Clone + Eq + Hash> Pool<T> {
    fn share(&mut self, value: &mut Shared<T>) {
        self.share_with(value, |_| {});
    }

    /// `share_parts` is given a value that the pool has not seen yet.
    fn share_with(&mut self, value: &mut Shared<T>, share_parts: impl FnOnce(&mut T)) {
        if let Some(known) = self.0.get(&*value) {
            value.clone_from(known);
            return;
        }
        // A copy has no spare capacity.
        let mut copy = (**value).clone();
        share_parts(&mut copy);
        *value = Shared::from(copy);
        self.0.insert(Shared::clone(value));
    }
}

#[cfg(test)]
mod tests;
