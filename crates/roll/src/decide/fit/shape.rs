//! Displaced pods that the scheduler cannot tell apart, so that each kind is judged once.

use std::collections::HashMap;

use super::terms::{TermId, Terms};
use crate::model::{NodeTerm, Pod, Volume};

pub(super) struct Shape<'a> {
    /// The first of `pods`.
    pub model: &'a Pod,
    pub pods: Vec<&'a Pod>,
    /// The terms of each bound volume that only some nodes can reach.
    pub volumes: Vec<&'a [NodeTerm]>,
    /// Its affinity terms.
    pub seeks: Vec<TermId>,
    /// Its anti-affinity terms.
    pub shuns: Vec<TermId>,
    /// One for each of its spread constraints.
    pub spreads: Vec<TermId>,
    /// Anyone's terms that select it. Filled in once all terms are known.
    pub selected_by: Vec<TermId>,
}

impl Shape<'_> {
    /// Whether another pod's landing can open a node to it.
    pub fn depends_on_others(&self) -> bool {
        !self.spreads.is_empty() || !self.seeks.is_empty()
    }
}

pub(super) fn shapes_of<'a>(
    displaced: &[&'a Pod],
    volumes: &'a [Volume],
    terms: &mut Terms<'a>,
) -> Vec<Shape<'a>> {
    let mut reach: HashMap<(&str, &str), &'a [NodeTerm]> = HashMap::new();
    for volume in volumes {
        // A released volume can still name a claim that was made anew. Either may be the bound one.
        reach
            .entry((volume.claim_namespace.as_str(), volume.claim_name.as_str()))
            .and_modify(|terms| *terms = &[])
            .or_insert(volume.node_terms.as_slice());
    }
    let mut shapes: Vec<Shape<'a>> = Vec::new();
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for &pod in displaced.iter().filter(|pod| !pod.finished && !pod.is_node_bound()) {
        let namespace = pod.id.namespace.as_str();
        let volumes: Vec<&'a [NodeTerm]> = pod
            .claims
            .iter()
            .filter_map(|claim| reach.get(&(namespace, claim.as_str())).copied())
            .filter(|terms| !terms.is_empty())
            .collect();
        let key = (namespace, &pod.labels, &pod.needs.requests, pod.priority);
        let candidates = alike.entry(key).or_default();
        let same = candidates
            .iter()
            .copied()
            .find(|&it| shapes[it].model.needs == pod.needs && shapes[it].volumes == volumes);
        if let Some(same) = same {
            shapes[same].pods.push(pod);
            continue;
        }
        candidates.push(shapes.len());
        shapes.push(Shape {
            model: pod,
            pods: vec![pod],
            volumes,
            seeks: terms.register(&pod.needs.affinity),
            shuns: terms.register(&pod.needs.anti_affinity),
            spreads: pod.needs.spreads.iter().map(|it| terms.register_spread(&it.term)).collect(),
            selected_by: Vec::new(),
        });
    }
    shapes
}
