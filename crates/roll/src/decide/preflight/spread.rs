//! Finds the workloads whose hard spread no order of drains can keep (promise 7).
//!
//! Further spares might get such a node drained, but the group could then not shrink to its size.

use super::cluster_index::ClusterIndex;
use super::fit_warning::successor;
use crate::decide::fit::{Ends, Layout, Room};
use crate::decide::placement::can_go_with_node;
use crate::decide::pods::{budgets_of, must_leave};
use crate::decide::prelude::*;
use crate::decide::view::group_views;
use crate::decide::workloads::shortfalls::may_have_borrowed_room;

/// Their controllers.
pub fn unmovable_spreads(roll: &Roll, input: &Input, cluster: &ClusterIndex) -> BTreeSet<Uid> {
    let views = group_views(roll, input);
    let instances = views.iter().filter(|view| view.limits.surge > 0).flat_map(|it| &it.instances);
    let going: Vec<_> = instances
        .filter(|it| it.is_to_replace() && it.is_free())
        .filter_map(|it| it.node.as_deref())
        .collect();
    let by_zone: BTreeMap<_, _> =
        going.iter().map(|node| (node.labels.get(ZONE_LABEL), *node)).collect();
    let spares: Vec<_> = by_zone.into_values().map(successor).collect();

    let mut hosts: BTreeMap<&Uid, Vec<(&Node, Vec<&Pod>)>> = BTreeMap::new();
    for node in &going {
        let mut own: BTreeMap<&Uid, Vec<&Pod>> = BTreeMap::new();
        for pod in cluster.on(node).iter().filter(|pod| {
            must_leave(pod) && pod.ready && pod.has_successor() && !pod.needs.spreads.is_empty()
        }) {
            pod.controller.iter().for_each(|it| own.entry(&it.uid).or_default().push(pod));
        }
        own.into_iter().for_each(|(uid, pods)| hosts.entry(uid).or_default().push((node, pods)));
    }
    hosts.retain(|_, hosts| {
        // Nodes of one zone with as many pods fare alike.
        let mut tried = BTreeSet::new();
        hosts.sort_by_key(|(_, pods)| pods.len());
        let mut distinct = hosts
            .iter()
            .filter(|(node, pods)| tried.insert((node.labels.get(ZONE_LABEL), pods.len())));
        !distinct.any(|(node, pods)| {
            std::iter::once(&successor(node))
                .chain(&spares)
                .any(|spare| can_drain(roll, input, node, pods, spare, cluster))
        })
    });
    hosts.into_keys().cloned().collect()
}

/// By the spread alone: the new template may offer more of all else.
fn can_drain(
    roll: &Roll,
    input: &Input,
    node: &Node,
    pods: &[&Pod],
    spare: &Node,
    cluster: &ClusterIndex,
) -> bool {
    let bare = |pod: &&Pod| {
        let mut pod = Pod { claims: Vec::new(), ..(*pod).clone() };
        let Needs { requests, affinity, anti_affinity, host_ports, .. } = &mut *pod.needs;
        (*requests, *affinity, *anti_affinity, *host_ports) = Default::default();
        pod
    };
    let pods: Vec<_> = pods.iter().map(bare).collect();
    let pods: Vec<_> = pods.iter().collect();
    let Some(first) = pods.first().filter(|pod| !may_have_borrowed_room(roll, pod)) else {
        return true;
    };
    let is_counted =
        |pod: &&Pod| first.needs.spreads.iter().any(|it| it.term.selector.matches(&pod.labels));
    // Those that take no pods may be on their way in or out.
    let is_open =
        |it: &&Node| it.name != node.name && it.readiness == Readiness::Ready && !it.unschedulable;
    let layout = Layout {
        nodes: input.nodes.all().filter(is_open).chain([spare]).collect(),
        others: vec![node],
        running: cluster.beside(first).filter(is_counted).collect(),
        volumes: &[],
    };
    let mut room = Room::new(&pods, &[], &layout);
    let left = room.move_in_turn(&pods);
    let size = |pod: &Pod| {
        cluster.owners.workload_of(pod).and_then(|it| cluster.sizes.get(&it).copied()).unwrap_or(0)
    };
    // A budget that is closed for good has its own finding.
    let budgets = &cluster.budgets_over(&pods);
    let ends = Ends { nodes: [&node.name].into(), may_take_zones: false };
    budgets_of(first, budgets).any(|it| it.never_allows())
        || can_go_with_node(&room, &left, &ends, budgets, size)
}
