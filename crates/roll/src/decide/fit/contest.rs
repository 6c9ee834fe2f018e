//! Whether pods that are scheduled at one time could take each other's last place.
//!
//! A packing shows that there is a way. The scheduler takes pods in any order and favours empty
//! nodes, so it need not find that way: a few small pods can leave no node for a large one.

use std::collections::BTreeMap;

use super::Outlook;
use super::node_index::{Mover, NodeIndex, PODS, demand};
use super::shape::{Shape, TermId};

impl<'a> NodeIndex<'a> {
    /// Whether each of the pods finds a node, wherever the others land first.
    pub fn is_sure(&self, pods: &[Mover<'_, 'a>]) -> bool {
        let mut shapes: Vec<(&Shape<'a>, usize)> = Vec::new();
        for (shape, _) in pods {
            match shapes.iter_mut().find(|(it, _)| std::ptr::eq(*it, *shape)) {
                Some((_, count)) => *count += 1,
                None => shapes.push((shape, 1)),
            }
        }
        let names = shapes.iter().flat_map(|(it, _)| it.model.needs.requests.keys());
        let mut heaviest: BTreeMap<&str, Vec<i64>> =
            names.map(|it| (it.as_str(), Vec::new())).collect();
        heaviest.insert(PODS, Vec::new());
        for (resource, sums) in &mut heaviest {
            sums.extend(pods.iter().map(|(_, pod)| demand(pod, resource)));
            sums.sort_unstable_by(|a, b| b.cmp(a));
            for index in 1..sums.len() {
                sums[index] = sums[index].saturating_add(sums[index - 1]);
            }
        }
        let has_spread = shapes.iter().any(|(it, _)| !it.spreads.is_empty());
        shapes.iter().all(|(shape, _)| {
            shape.model.needs.unmodelled || self.withstands(shape, &shapes, &heaviest)
        }) && (!has_spread || self.clone().pack(pods.to_vec(), false).is_empty())
    }

    /// `heaviest`: by resource, what the largest pod asks for, the largest two, and so on.
    fn withstands(
        &self,
        shape: &Shape<'a>,
        all: &[(&Shape<'a>, usize)],
        heaviest: &BTreeMap<&str, Vec<i64>>,
    ) -> bool {
        let (mut rivals, mut enemies) = (0, 0);
        for &(other, count) in all {
            let count = count - usize::from(std::ptr::eq(other, shape));
            let mut clashes = clashing_terms(shape, other).peekable();
            let ports = || other.model.needs.host_ports.iter();
            let is_enemy = clashes.peek().is_some()
                || shape
                    .model
                    .needs
                    .host_ports
                    .iter()
                    .any(|it| ports().any(|port| port.clashes_with(it)));
            // Such a one closes a whole zone.
            if count > 0 && clashes.any(|id| !self.terms.entry(id).term.is_per_node()) {
                return false;
            }
            *if is_enemy { &mut enemies } else { &mut rivals } += count;
        }
        // For each node that would take the pod, the fewest others that would fill it.
        let fillers = |site: usize| {
            let needed = heaviest.iter().filter_map(|(resource, sums)| {
                let slack = self
                    .slack(site, shape.model, resource)
                    .filter(|_| demand(shape.model, resource) > 0)?;
                Some(sums.partition_point(|sum| *sum <= slack) + 1)
            });
            needed.min().unwrap_or(usize::MAX).min(rivals + 1)
        };
        let open =
            self.obstacles(shape, Outlook::Cautious, 0).enumerate().filter(|(_, it)| it.is_none());
        let mut defences: Vec<_> =
            open.take(enemies + rivals + 1).map(|(site, _)| fillers(site)).collect();
        // An enemy closes a node by itself, at worst the roomiest.
        defences.sort_unstable();
        defences.iter().rev().skip(enemies).sum::<usize>() > rivals
    }
}

/// The anti-affinity terms by which either keeps the other away.
fn clashing_terms<'s>(one: &'s Shape<'s>, other: &'s Shape<'s>) -> impl Iterator<Item = TermId> {
    let own = one.shuns.iter().filter(|id| other.selected_by.contains(id));
    own.chain(other.shuns.iter().filter(|id| one.selected_by.contains(id))).copied()
}
