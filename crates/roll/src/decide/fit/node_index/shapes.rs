//! Sorts displaced pods into their shapes.

use super::{HashMap, NodeTerm, Pod, Shape, Terms};
use crate::model::Volume;

pub(super) fn shapes_of<'a>(
    displaced: &[&'a Pod],
    volumes: &'a [Volume],
    terms: &mut Terms<'a>,
) -> Vec<Shape<'a>> {
    let mut reach: HashMap<(&str, &str), &'a [NodeTerm]> = HashMap::new();
    for volume in volumes {
        // A released volume can still name a claim that was made anew. Either may be the bound one.
        let claim = (volume.claim_namespace.as_str(), volume.claim_name.as_str());
        reach.entry(claim).and_modify(|terms| *terms = &[]).or_insert(volume.node_terms.as_slice());
    }
    let mut shapes: Vec<Shape<'a>> = Vec::new();
    let mut alike = HashMap::<_, Vec<usize>>::new();
    for &pod in displaced.iter().filter(|pod| !pod.finished && !pod.is_node_bound()) {
        let namespace = pod.id.namespace.as_str();
        let bound = pod.claims.iter().filter_map(|it| reach.get(&(namespace, it.as_str())));
        let volumes: Vec<_> = bound.copied().filter(|terms| !terms.is_empty()).collect();
        let key = (namespace, &pod.labels, &pod.needs.requests, pod.priority);
        let candidates = alike.entry(key).or_default();
        let is_same = |it: &Shape| it.model.needs == pod.needs && it.volumes == volumes;
        if let Some(same) = candidates.iter().copied().find(|it| is_same(&shapes[*it])) {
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
