//! Warns of pods that would have no place if the new nodes are like the old.

use std::collections::{BTreeMap, BTreeSet};

use super::census::Census;
use super::enrol::taint_profile;
use crate::drain::treatment::moves;
use crate::fit::{self, Layout};
use crate::marks::PREDECESSOR_TAINT;
use crate::model::{HOSTNAME_LABEL, Node, NodeName, Pod, Readiness};
use crate::pass::Pass;
use crate::plan::{Finding, Plan};
use crate::survey::View;

impl Pass<'_> {
    /// Only a warning: the new template may offer what the old one does not.
    pub(super) fn check_fit(&self, census: &Census<'_>, plan: &mut Plan) {
        let views = self.views();
        let going = || {
            views
                .iter()
                .flat_map(|it| &it.machines)
                .filter(|it| it.is_to_replace())
                .filter_map(|it| it.node.as_deref())
        };
        let going_names: BTreeSet<_> = going().map(|node| &node.name).collect();
        let successors: Vec<_> = views.iter().flat_map(successors).collect();
        let staying: Vec<_> = self
            .nodes
            .all()
            .map(|node| &**node)
            .filter(|it| !going_names.contains(&it.name))
            .collect();

        let daemons: Vec<_> = (successors.iter())
            .flat_map(|(old, new)| {
                census
                    .on(old)
                    .iter()
                    .filter(|pod| pod.is_node_bound())
                    .map(|pod| Pod { node: Some(new.name.clone()), ..(*pod).clone() })
            })
            .collect();
        let running: Vec<_> =
            staying.iter().flat_map(|node| census.on(node)).copied().chain(&daemons).collect();
        let nodes: Vec<_> = successors.iter().map(|(_, new)| new).chain(staying).collect();
        // The plan has other words for these.
        let has_local_volume = |pod: &Pod| {
            let node = pod
                .node
                .as_ref()
                .and_then(|it| self.nodes.named(it))
                .filter(|_| !pod.claims.is_empty());
            node.is_some_and(|node| {
                census
                    .volumes
                    .iter()
                    .any(|it| it.is_claimed_by(pod) && it.is_stored_on(node, &[pod]))
            })
        };
        let displaced: Vec<_> = going()
            .flat_map(|node| census.on(node))
            .copied()
            .filter(|pod| moves(pod) && pod.has_successor() && !has_local_volume(pod))
            .collect();
        let layout = Layout { nodes, others: Vec::new(), running, volumes: &census.volumes };
        for (pod, why) in fit::homeless(&displaced, &layout) {
            plan.warnings.push(Finding::new(
                format!("pod {pod}"),
                format!("would have no place if the new nodes are like the old: {why}"),
                "Its node waits for a place until workloadTimeout; add one, or loosen the pod's constraints",
            ));
        }
    }
}

/// For each kind of node that goes, an empty one like it under another name.
fn successors(view: &View) -> Vec<(&Node, Node)> {
    let mut kinds = BTreeMap::new();
    for node in
        view.machines.iter().filter(|it| it.is_to_replace()).filter_map(|it| it.node.as_deref())
    {
        let labels: Vec<_> = node.labels.iter().filter(|(key, _)| *key != HOSTNAME_LABEL).collect();
        kinds.entry((labels, &node.allocatable)).or_insert(node);
    }
    kinds.into_values().map(|old| (old, successor(old))).collect()
}

pub(super) fn successor(old: &Node) -> Node {
    let mut new = Node {
        name: NodeName::new(format!("after-{}", old.name)),
        unschedulable: false,
        readiness: Readiness::Ready,
        ..old.clone()
    };
    new.labels.insert(HOSTNAME_LABEL.to_owned(), new.name.to_string());
    let lasting = taint_profile(std::iter::once(old)).taints;
    new.taints.retain(|it| lasting.contains(&it.key) && it.key != PREDECESSOR_TAINT);
    new
}
