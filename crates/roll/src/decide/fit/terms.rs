//! Pod affinity, anti-affinity and spread: each distinct term once, with where its pods are.

use std::collections::{BTreeMap, HashMap};

use super::obstacle::Obstacle;
use super::shape::{Shape, TermId};
use super::{LEAVING, Outlook};
use crate::model::{Node, Operator, Pod, PodTerm};

/// A namespace, and a label, that a pod must have to be selected, where the term has such.
type Clue<'a> = (Option<&'a str>, Option<(&'a str, &'a str)>);

/// A number of pods, by priority.
#[derive(Clone, Default)]
pub(super) struct Tally(BTreeMap<i32, i32>);

impl Tally {
    fn add(&mut self, priority: i32, pods: i32) {
        *self.0.entry(priority).or_default() += pods;
    }

    pub fn at_or_above(&self, least: i32) -> i32 {
        self.0.range(least..).map(|(_, pods)| pods).sum()
    }
}

/// By the value of the topology key.
type Domains<'a> = HashMap<&'a str, Tally>;

#[derive(Clone, Default)]
pub(super) struct Terms<'a> {
    entries: Vec<Entry<'a>>,
    ids: HashMap<&'a PodTerm, TermId>,
    by_clue: HashMap<Clue<'a>, Vec<TermId>>,
}

#[derive(Clone)]
pub(super) struct Entry<'a> {
    pub term: &'a PodTerm,
    /// Where pods run that the term selects.
    selected: Domains<'a>,
    /// The same by site, for a spread: which nodes count differs from pod to pod.
    pub on_sites: Option<HashMap<usize, Tally>>,
    /// Where pods run that have the term as an anti-affinity.
    shunning: Domains<'a>,
    /// Pods that it selects which are on the move, and might land anywhere.
    pub displaced: i32,
}

impl<'a> Entry<'a> {
    fn domain(&self, node: &'a Node) -> Option<&'a str> {
        node.labels.get(&self.term.topology_key).map(String::as_str)
    }

    fn has(&self, domains: &Domains<'a>, node: &'a Node, least_priority: i32) -> bool {
        let tally = self.domain(node).and_then(|it| domains.get(it));
        tally.is_some_and(|it| it.at_or_above(least_priority) > 0)
    }
}

impl<'a> Terms<'a> {
    pub fn register(&mut self, terms: &'a [PodTerm]) -> Vec<TermId> {
        terms.iter().map(|term| self.id_of(term)).collect()
    }

    pub fn register_spread(&mut self, term: &'a PodTerm) -> TermId {
        let id = self.id_of(term);
        self.entries[id].on_sites.get_or_insert_default();
        id
    }

    pub fn entry(&self, id: TermId) -> &Entry<'a> {
        &self.entries[id]
    }

    fn id_of(&mut self, term: &'a PodTerm) -> TermId {
        let fresh = self.entries.len();
        let id = *self.ids.entry(term).or_insert(fresh);
        if id != fresh {
            return id;
        }
        let (selected, shunning) = (Domains::new(), Domains::new());
        self.entries.push(Entry { term, selected, on_sites: None, shunning, displaced: 0 });
        let labels: Vec<_> = match term.selector.0.iter().find(|it| it.operator == Operator::In) {
            Some(it) => {
                it.values.iter().map(|value| Some((it.key.as_str(), value.as_str()))).collect()
            }
            None => vec![None],
        };
        let namespaces: Vec<_> = match term.namespace_selector {
            Some(_) => vec![None],
            None => term.namespaces.iter().map(|it| Some(it.as_str())).collect(),
        };
        for namespace in namespaces {
            for &label in &labels {
                let ids = self.by_clue.entry((namespace, label)).or_default();
                // A list may name one value twice.
                ids.extend((ids.last() != Some(&id)).then_some(id));
            }
        }
        id
    }

    pub fn selecting(&self, pod: &'a Pod) -> Vec<TermId> {
        if self.entries.is_empty() {
            return Vec::new();
        }
        let namespace = pod.id.namespace.as_str();
        let labels = pod.labels.iter().map(Some);
        let clues =
            labels.chain([None]).flat_map(|label| [(Some(namespace), label), (None, label)]);
        let selects =
            |term: &PodTerm| term.selector.matches(&pod.labels) && term.covers_namespace(namespace);
        let ids = clues.filter_map(|clue| self.by_clue.get(&clue)).flatten().copied();
        ids.filter(|&id| selects(self.entries[id].term)).collect()
    }

    pub fn note_displaced(&mut self, shape: &Shape<'a>) {
        for &id in &shape.selected_by {
            self.entries[id].displaced += shape.pods.len() as i32;
        }
    }

    /// `pods` is 1 for a pod that comes to the site, and -1 for one that leaves it.
    pub fn note_pod(
        &mut self,
        (site, node): (usize, &'a Node),
        priority: i32,
        selected_by: &[TermId],
        shuns: &[TermId],
        pods: i32,
    ) {
        for &id in selected_by {
            let entry = &mut self.entries[id];
            let Some(domain) = entry.domain(node) else { continue };
            entry.selected.entry(domain).or_default().add(priority, pods);
            if let Some(sites) = &mut entry.on_sites {
                sites.entry(site).or_default().add(priority, pods);
            }
        }
        for &id in shuns {
            let entry = &mut self.entries[id];
            let Some(domain) = entry.domain(node) else { continue };
            entry.shunning.entry(domain).or_default().add(priority, pods);
        }
    }

    /// Pods below `least_priority` give way.
    pub fn obstacle(
        &self,
        shape: &Shape<'a>,
        node: &'a Node,
        outlook: Outlook,
        least_priority: i32,
    ) -> Option<Obstacle<&'a str>> {
        let is_met = |id: &TermId| {
            let entry = self.entry(*id);
            // The first of a set of pods that seek each other may go anywhere.
            let is_first = || {
                shape.selected_by.contains(id)
                    && entry.selected.values().all(|it| it.at_or_above(LEAVING + 1) == 0)
            };
            entry.domain(node).is_some()
                && match outlook {
                    Outlook::Hopeful => {
                        entry.displaced > 0 || entry.has(&entry.selected, node, LEAVING)
                    }
                    Outlook::Cautious => {
                        entry.has(&entry.selected, node, LEAVING + 1) || is_first()
                    }
                }
        };
        let entry = |id: &TermId| self.entry(*id);
        if shape.shuns.iter().map(entry).any(|it| it.has(&it.selected, node, least_priority)) {
            Some(Obstacle::AntiAffinity)
        } else if shape
            .selected_by
            .iter()
            .map(entry)
            .any(|it| it.has(&it.shunning, node, least_priority))
        {
            Some(Obstacle::Shunned)
        } else {
            (!shape.seeks.iter().all(is_met)).then_some(Obstacle::Affinity)
        }
    }
}
