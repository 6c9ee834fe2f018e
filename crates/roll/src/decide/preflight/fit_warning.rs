//! Warns of pods that would not fit on any node if the new nodes are like the old.

use super::cluster_index::ClusterIndex;

use crate::decide::fit::{self, Layout};

use crate::decide::prelude::*;
use crate::decide::retire::blanks;
use crate::decide::view::{GroupView, group_views};

/// Only a warning: the new template may offer what the old one does not.
pub fn check_fit(roll: &Roll, input: &Input, out: &mut Decision, cluster: &ClusterIndex) {
    let mut views = group_views(roll, input);
    views.retain(|it| !it.is_retiring());
    let going = || views.iter().flat_map(GroupView::nodes_to_replace);
    let going_names: BTreeSet<_> = going().map(|node| &node.name).collect();
    let successors: Vec<_> = views.iter().flat_map(successors).collect();
    let staying: Vec<_> = input.nodes.all().filter(|it| !going_names.contains(&it.name)).collect();

    let mut daemons = Vec::new();
    for (old, new) in &successors {
        let bound = cluster.on(old).iter().filter(|pod| pod.is_node_bound());
        daemons.extend(bound.map(|pod| Pod { node: Some(new.name.clone()), ..(*pod).clone() }));
    }
    let running: Vec<_> =
        staying.iter().flat_map(|node| cluster.on(node)).copied().chain(&daemons).collect();
    let nodes: Vec<_> = successors.iter().map(|(_, new)| new).chain(staying).collect();
    let mut displaced = Vec::new();
    for node in going() {
        displaced.extend(cluster.on(node).iter().filter(|pod| cluster.needs_place(pod, node)));
    }
    let layout = Layout { nodes, others: Vec::new(), running, volumes: &cluster.all.volumes };
    for (pod, why) in fit::unschedulable(&displaced, &layout) {
        out.find(Weight::Warning, Subject::Pod(pod), Concern::WouldNotFit(why));
    }
}

/// For each kind of node that goes, an empty one like it under another name.
fn successors(view: &GroupView) -> Vec<(&Node, Node)> {
    let mut kinds = BTreeMap::new();
    for node in view.nodes_to_replace() {
        let labels: Vec<_> = node.labels.iter().filter(|(key, _)| *key != HOSTNAME_LABEL).collect();
        kinds.entry((labels, &node.allocatable)).or_insert(node);
    }
    kinds.into_values().map(|old| (old, successor(old))).collect()
}

pub fn successor(old: &Node) -> Node {
    blanks::successor(old, format!("after-{}", old.name))
}
