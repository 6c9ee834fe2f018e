//! The nodes and what runs on them, indexed so that judging a node never walks its pods.

mod shapes;
mod spread;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::obstacle::{Obstacle, Obstacles, count_obstacles};
use super::shape::Shape;
use super::terms::Terms;
use super::{Ends, LEAVING, Layout, Outlook, names_zones};
use crate::model::{HostPort, Node, NodeName, NodeTerm, Pod, Readiness};

pub(super) const PODS: &str = "pods";

/// A displaced pod, with its shape.
pub(super) type Mover<'s, 'a> = (&'s Shape<'a>, &'a Pod);

#[derive(Clone)]
pub(super) struct NodeIndex<'a> {
    /// The destinations come first.
    sites: Vec<Site<'a>>,
    destinations: usize,
    positions: HashMap<&'a NodeName, usize>,
    pub terms: Terms<'a>,
    /// Among the displaced pods.
    pub highest_priority: i32,
    pub ends: Ends<'a>,
    /// Nodes that the displaced pods leave, cordoned or not yet.
    sources: BTreeSet<usize>,
}

#[derive(Clone)]
struct Site<'a> {
    node: &'a Node,
    /// By resource, then by the priority of the pods that ask for it.
    used: BTreeMap<&'a str, BTreeMap<i32, i64>>,
    ports: Vec<(&'a HostPort, i32)>,
}

impl<'a> NodeIndex<'a> {
    /// With the displaced pods on no node.
    pub fn survey(displaced: &[&'a Pod], layout: &Layout<'a>) -> (Self, Vec<Shape<'a>>) {
        let mut terms = Terms::default();
        let mut shapes = shapes::shapes_of(displaced, layout.volumes, &mut terms);
        let nodes = || layout.nodes.iter().chain(&layout.others).copied();
        let mut sites: Vec<_> =
            nodes().map(|node| Site { node, used: BTreeMap::new(), ports: Vec::new() }).collect();
        let positions: HashMap<_, _> =
            nodes().enumerate().map(|(position, node)| (&node.name, position)).collect();
        let position = |pod: &Pod| positions.get(pod.node.as_ref()?).copied();

        // A pod may be in two of the lists that were read.
        let mut seen: HashSet<_> = displaced.iter().map(|pod| &pod.id).collect();
        let mut staying = Vec::new();
        for &pod in layout.running.iter().filter(|pod| !pod.finished && seen.insert(&pod.id)) {
            staying.extend(
                position(pod).map(|site| (pod, site, terms.register(&pod.needs.anti_affinity))),
            );
        }
        for (pod, site, shuns) in staying {
            let priority = if pod.is_active() { pod.priority } else { LEAVING };
            let selected_by = terms.selecting(pod);
            terms.note_pod((site, sites[site].node), priority, &selected_by, &shuns, 1);
            sites[site].take(pod, priority);
        }
        for shape in &mut shapes {
            shape.selected_by = terms.selecting(shape.model);
            terms.note_displaced(shape);
        }
        let highest_priority = displaced.iter().map(|pod| pod.priority).max().unwrap_or(0);
        let (destinations, ends) = (layout.nodes.len(), Ends::default());
        let sources = displaced.iter().filter_map(|pod| position(pod));
        let sources = sources.filter(|it| *it >= destinations).collect();
        (Self { sites, destinations, positions, terms, highest_priority, ends, sources }, shapes)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.sites.iter().map(|site| site.node)
    }

    /// Cordoned, or about to be.
    pub fn is_closed(&self, site: usize) -> bool {
        self.sites[site].node.unschedulable || self.sources.contains(&site)
    }

    pub fn why_no_place(&self, shape: &Shape<'a>) -> Option<Obstacles> {
        self.why_not(shape, Outlook::Hopeful)
    }

    pub fn why_not(&self, shape: &Shape<'a>, outlook: Outlook) -> Option<Obstacles> {
        if shape.model.needs.unmodelled {
            return None;
        }
        // Collecting stops at the first node without an obstacle.
        let obstacles: Option<Vec<_>> = self.obstacles(shape, outlook, 0).collect();
        Some(count_obstacles(&obstacles?))
    }

    /// One entry per destination, starting at `first`.
    pub fn obstacles(
        &self,
        shape: &Shape<'a>,
        outlook: Outlook,
        first: usize,
    ) -> impl Iterator<Item = Option<Obstacle<&'a str>>> {
        let spreads = self.open_domains(shape, outlook);
        self.sites[first..self.destinations].iter().map(move |site| {
            let closed = || spreads.iter().find(|it| !it.admit(site.node));
            self.obstacle(shape, site, outlook).or_else(|| Some(Obstacle::Spread(closed()?.key)))
        })
    }

    /// What the site would have left beside the pod. `None` for no limit.
    pub fn slack(&self, site: usize, pod: &Pod, resource: &str) -> Option<i64> {
        let free = self.sites[site].free(resource, pod.priority.min(0))?;
        Some(free.saturating_sub(demand(pod, resource)))
    }

    /// Counts a displaced pod on the node that it has yet to leave, or with -1 no longer.
    pub fn count_at_source(&mut self, (shape, pod): Mover<'_, 'a>, pods: i32) {
        if let Some(&site) = pod.node.as_ref().and_then(|name| self.positions.get(name)) {
            let at = (site, self.sites[site].node);
            self.terms.note_pod(at, pod.priority, &shape.selected_by, &shape.shuns, pods);
        }
    }

    /// First fit, with the most constrained and then the largest pods first. Returns those that
    /// are left out. `in_turn`: each is counted at its source until it has a place.
    pub fn pack(&mut self, mut pods: Vec<Mover<'_, 'a>>, in_turn: bool) -> Vec<&'a Pod> {
        self.sort(&mut pods);
        loop {
            let before = pods.len();
            // Only by a spread or an affinity can one pod open a node to the next of its shape.
            let mut cursor: Option<(&Pod, usize)> = None;
            pods.retain(|&(shape, pod)| {
                let is_same = |(model, _): &(&Pod, usize)| {
                    std::ptr::eq(*model, shape.model) && !shape.depends_on_others()
                };
                let first = cursor.filter(is_same).map_or(0, |(_, site)| site);
                self.count_at_source((shape, pod), -i32::from(in_turn));
                let ahead =
                    self.obstacles(shape, Outlook::Cautious, first).position(|it| it.is_none());
                cursor =
                    Some((shape.model, ahead.map_or(self.destinations, |ahead| first + ahead)));
                match ahead {
                    Some(ahead) => self.place(shape, first + ahead),
                    None => self.count_at_source((shape, pod), i32::from(in_turn)),
                }
                ahead.is_none() && !pod.needs.unmodelled
            });
            if pods.len() == before || !pods.iter().any(|(shape, _)| shape.depends_on_others()) {
                return pods.into_iter().map(|(_, pod)| pod).collect();
            }
        }
    }

    /// The most constrained first, and then the largest.
    pub fn sort(&self, pods: &mut [Mover<'_, 'a>]) {
        let mut choices = HashMap::new();
        pods.sort_by_cached_key(|(shape, _)| {
            let count =
                || self.obstacles(shape, Outlook::Cautious, 0).filter(Option::is_none).count();
            let choices = *choices.entry(std::ptr::from_ref(shape.model)).or_insert_with(count);
            let size = ["cpu", "memory"].map(|name| demand(shape.model, name));
            (choices, shape.shuns.is_empty(), Reverse(size), &shape.model.id)
        });
    }

    fn place(&mut self, shape: &Shape<'a>, site: usize) {
        let priority = shape.model.priority;
        self.sites[site].take(shape.model, priority);
        let at = (site, self.sites[site].node);
        self.terms.note_pod(at, priority, &shape.selected_by, &shape.shuns, 1);
    }

    fn obstacle(
        &self,
        shape: &Shape<'a>,
        site: &Site<'a>,
        outlook: Outlook,
    ) -> Option<Obstacle<&'a str>> {
        let (pod, node) = (shape.model, site.node);
        let needs = &pod.needs;
        let tolerates_all = || needs.tolerations.iter().any(|it| it.key.is_empty() && it.any_value);
        if node.readiness != Readiness::Ready && (outlook == Outlook::Cautious || !tolerates_all())
        {
            return Some(Obstacle::NotReady);
        }
        if node.unschedulable && (outlook == Outlook::Cautious || !needs.tolerates_cordon()) {
            return Some(Obstacle::Cordoned);
        }
        if let Some(taint) = needs.untolerated(node) {
            return Some(Obstacle::Taint(&taint.key));
        }
        if !needs.selects(node) {
            return Some(Obstacle::Selector);
        }
        let admits = |terms: &[NodeTerm]| terms.iter().any(|term| term.matches(node));
        if let Some(terms) = shape.volumes.iter().find(|terms| !admits(terms)) {
            let is_zonal = names_zones(terms);
            return Some(if is_zonal { Obstacle::VolumeZone } else { Obstacle::VolumeElsewhere });
        }
        let least_priority = match outlook {
            // Another displaced pod may preempt more than it needs, and leave the rest.
            Outlook::Hopeful => self.highest_priority,
            Outlook::Cautious => pod.priority.min(0),
        };
        site.shortage(pod, least_priority)
            .or_else(|| self.terms.obstacle(shape, node, outlook, least_priority))
    }
}

pub(super) fn demand(pod: &Pod, resource: &str) -> i64 {
    if resource == PODS { 1 } else { pod.needs.requests.get(resource).copied().unwrap_or(0) }
}

impl<'a> Site<'a> {
    fn take(&mut self, pod: &'a Pod, priority: i32) {
        let requests = pod.needs.requests.iter().map(|(name, amount)| (name.as_str(), *amount));
        for (name, amount) in requests.chain([(PODS, 1)]) {
            let used = self.used.entry(name).or_default().entry(priority).or_default();
            *used = used.saturating_add(amount);
        }
        self.ports.extend(pod.needs.host_ports.iter().map(|port| (port, priority)));
    }

    /// Pods below `least_priority` give way.
    fn free(&self, resource: &str, least_priority: i32) -> Option<i64> {
        let offered = *self.node.allocatable.get(resource)?;
        let levels = self.used.get(resource).into_iter().flat_map(|it| it.range(least_priority..));
        Some(levels.fold(offered, |free, (_, used)| free.saturating_sub(*used)))
    }

    fn shortage(&self, pod: &'a Pod, least_priority: i32) -> Option<Obstacle<&'a str>> {
        for (name, &amount) in pod.needs.requests.iter() {
            if amount > 0 && amount > self.free(name, least_priority).unwrap_or(0) {
                return Some(Obstacle::Lacks(name));
            }
        }
        let is_taken = |port: &&HostPort| {
            let mut firm = self.ports.iter().filter(|(_, priority)| *priority >= least_priority);
            firm.any(|(it, _)| it.clashes_with(port))
        };
        let taken =
            pod.needs.host_ports.iter().find(is_taken).map(|it| Obstacle::HostPort(it.port));
        let is_full = self.free(PODS, least_priority).is_some_and(|free| free < 1);
        is_full.then_some(Obstacle::TooManyPods).or(taken)
    }
}
