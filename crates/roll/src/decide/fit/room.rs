//! Room for pods that leave their nodes in turn, and not all at once.

use std::collections::{BTreeMap, BTreeSet};

use super::node_index::{Mover, NodeIndex};
use super::obstacle::Obstacles;
use super::shape::Shape;
use super::{Ends, Layout, Outlook};
use crate::model::{Pod, PodId, is_zone_key};

pub struct Room<'a> {
    /// With the pods that are to leave still on their nodes.
    node_index: NodeIndex<'a>,
    shapes: Vec<Shape<'a>>,
    shape_of: BTreeMap<&'a PodId, (usize, &'a Pod)>,
    arriving: Vec<&'a Pod>,
}

impl<'a> Room<'a> {
    /// `arriving` have been evicted, or succeed such pods, and have no new node yet.
    pub fn new(leaving: &[&'a Pod], arriving: &[&'a Pod], layout: &Layout<'a>) -> Self {
        let (mut node_index, shapes) = NodeIndex::survey(&[leaving, arriving].concat(), layout);
        let numbered = shapes.iter().enumerate();
        let pods = numbered
            .flat_map(|(index, it)| it.pods.iter().map(move |pod| (&pod.id, (index, *pod))));
        let shape_of: BTreeMap<_, _> = pods.collect();
        for (index, pod) in leaving.iter().filter_map(|pod| shape_of.get(&pod.id)) {
            node_index.count_at_source((&shapes[*index], pod), 1);
        }
        let mut room = Self { node_index, shapes, shape_of, arriving: Vec::new() };
        // One that has no place claims none.
        let fits = |it: &Mover<'_, 'a>| room.node_index.why_not(it.0, Outlook::Cautious).is_none();
        let placeable = room.movers(arriving).into_iter().filter(fits);
        room.arriving = placeable.map(|(_, pod)| pod).collect();
        room
    }

    fn movers(&self, pods: &[&Pod]) -> Vec<Mover<'_, 'a>> {
        let known = pods.iter().filter_map(|pod| self.shape_of.get(&pod.id));
        known.map(|(index, pod)| (&self.shapes[*index], *pod)).collect()
    }

    pub fn has_arrivals(&self) -> bool {
        !self.arriving.is_empty()
    }

    /// Looks at the nodes as they would be if the pod alone had left.
    fn without<T>(
        &mut self,
        pod: &Pod,
        look: impl FnOnce(&NodeIndex<'a>, &Shape<'a>) -> T,
    ) -> Option<T> {
        let &(index, pod) = self.shape_of.get(&pod.id)?;
        let shape = &self.shapes[index];
        self.node_index.count_at_source((shape, pod), -1);
        let seen = look(&self.node_index, shape);
        self.node_index.count_at_source((shape, pod), 1);
        Some(seen)
    }

    /// Why the pod's successor would find no node now.
    pub fn why_no_place(&mut self, pod: &Pod) -> Option<Obstacles> {
        self.without(pod, |node_index, shape| node_index.why_not(shape, Outlook::Cautious))?
    }

    /// The zones that the pod's spread would let it land in. `None` if it has no such spread.
    pub fn open_zones(&mut self, pod: &Pod) -> Option<BTreeSet<&'a str>> {
        let spreads = self
            .without(pod, |node_index, shape| node_index.open_domains(shape, Outlook::Cautious))?;
        spreads.into_iter().find(|it| is_zone_key(it.key)).map(|it| it.values)
    }

    /// As many of the pods as can go together with none losing its place, the hardest to place first.
    pub fn admit(&self, pods: &[&Pod]) -> BTreeSet<&'a PodId> {
        let (mut movers, arriving) = (self.movers(pods), self.movers(&self.arriving));
        let is_sure = |movers: &[Mover<'_, 'a>]| {
            let mut node_index = self.node_index.clone();
            movers.iter().for_each(|it| node_index.count_at_source(*it, -1));
            node_index.is_sure(&[movers, &arriving].concat())
        };
        if !is_sure(&movers) {
            self.node_index.sort(&mut movers);
            let counts: Vec<_> = (1..movers.len()).collect();
            movers.truncate(counts.partition_point(|count| is_sure(&movers[..*count])));
        }
        movers.into_iter().map(|(_, pod)| &pod.id).collect()
    }

    /// Moves the pods one at a time, for as long as any finds a place. Returns the rest.
    pub fn move_in_turn(&mut self, pods: &[&Pod]) -> Vec<&'a Pod> {
        let mut node_index = self.node_index.clone();
        let left = node_index.pack(self.movers(pods), true);
        self.node_index = node_index;
        left
    }

    /// Whether the pods would all find a node once they have left, and these nodes are gone.
    pub fn fits_after(&self, pods: &[&Pod], ends: &Ends<'a>) -> bool {
        let (mut node_index, movers) = (self.node_index.clone(), self.movers(pods));
        node_index.ends = ends.clone();
        movers.iter().for_each(|it| node_index.count_at_source(*it, -1));
        node_index.pack(movers, false).is_empty()
    }
}

#[cfg(test)]
mod tests;
