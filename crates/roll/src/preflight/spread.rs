//! Finds the workloads whose hard spread no order of drains can keep (promise 7).
//!
//! Further spares might get such a node drained, but the group could then not shrink to its size.

use std::collections::{BTreeMap, BTreeSet};

use super::census::Census;
use super::fit_warning::successor;
use crate::drain::treatment::moves;
use crate::drain::{budgets_of, can_go_with_node};
use crate::fit::{Ends, Layout, Room};
use crate::model::{Needs, Node, Pod, Readiness, Uid, ZONE_LABEL};
use crate::pass::Pass;

impl Pass<'_> {
    /// Their controllers.
    pub(super) fn unmovable_spreads(&self, census: &Census<'_>) -> BTreeSet<Uid> {
        let views = self.views();
        let machines =
            views.iter().filter(|view| view.limits.surge > 0).flat_map(|it| &it.machines);
        let going: Vec<_> = machines
            .filter(|it| it.is_to_replace() && it.is_free())
            .filter_map(|it| it.node.as_deref())
            .collect();
        let by_zone: BTreeMap<_, _> =
            going.iter().map(|node| (node.labels.get(ZONE_LABEL), *node)).collect();
        let spares: Vec<_> = by_zone.into_values().map(successor).collect();

        let mut hosts: BTreeMap<&Uid, Vec<(&Node, Vec<&Pod>)>> = BTreeMap::new();
        for node in &going {
            let mut own: BTreeMap<&Uid, Vec<&Pod>> = BTreeMap::new();
            for pod in census.on(node).iter().filter(|pod| {
                moves(pod) && pod.ready && pod.has_successor() && !pod.needs.spreads.is_empty()
            }) {
                pod.controller.iter().for_each(|it| own.entry(&it.uid).or_default().push(pod));
            }
            own.into_iter()
                .for_each(|(uid, pods)| hosts.entry(uid).or_default().push((node, pods)));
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
                    .any(|spare| self.can_drain(node, pods, spare, census))
            })
        });
        hosts.into_keys().cloned().collect()
    }

    /// By the spread alone: the new template may offer more of all else.
    fn can_drain(&self, node: &Node, pods: &[&Pod], spare: &Node, census: &Census<'_>) -> bool {
        let bare = |pod: &&Pod| {
            let Needs { node_selector, node_terms, tolerations, spreads, unmodelled, .. } =
                pod.needs.clone();
            let needs = Needs {
                node_selector,
                node_terms,
                tolerations,
                spreads,
                unmodelled,
                ..Needs::default()
            };
            Pod { needs, claims: Vec::new(), ..(*pod).clone() }
        };
        let pods: Vec<_> = pods.iter().map(bare).collect();
        let pods: Vec<_> = pods.iter().collect();
        let Some(first) = pods.first().filter(|pod| !self.roll.may_have_borrowed_room(pod)) else {
            return true;
        };
        let is_counted =
            |pod: &&Pod| first.needs.spreads.iter().any(|it| it.term.selector.matches(&pod.labels));
        // Those that take no pods may be on their way in or out.
        let is_open = |it: &&Node| {
            it.name != node.name && it.readiness == Readiness::Ready && !it.unschedulable
        };
        let layout = Layout {
            nodes: self.nodes.all().map(|it| &**it).filter(is_open).chain([spare]).collect(),
            others: vec![node],
            running: census.beside(first).filter(is_counted).collect(),
            volumes: &[],
        };
        let mut room = Room::new(&pods, &[], &layout);
        let left = room.move_in_turn(&pods);
        let size = |pod: &Pod| {
            census
                .owners
                .workload_of(pod)
                .and_then(|it| census.sizes.get(&it).copied())
                .unwrap_or(0)
        };
        // A budget that is closed for good has its own finding.
        let budgets = census.budgets_beside(first);
        budgets_of(first, budgets).any(|it| it.never_allows())
            || can_go_with_node(
                &room,
                &left,
                &Ends { nodes: [&node.name].into(), may_take_zones: false },
                budgets,
                size,
            )
    }
}
