//! Whether pods that must move have somewhere to go.
//!
//! "No place" must never be wrong, so every doubt counts in the pod's favour. The packing is the
//! cautious second look, and [`Room`] the last one, just before an eviction.

mod contest;
mod node_index;
mod obstacle;
mod room;
mod shape;
mod terms;

pub use self::obstacle::{Obstacle, Obstacles};
pub use self::room::Room;

use self::node_index::NodeIndex;
use crate::model::*;

/// The priority of a pod that is being deleted: it gives way to all.
const LEAVING: i32 = i32::MIN;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outlook {
    /// Whatever the scheduler might do: preempt, or use a cordoned node that the pod tolerates.
    Hopeful,
    /// Only pods of negative priority give way: holding room for others is what they are for.
    Cautious,
}

/// Nodes that are on their way out. Each stops being a domain once no pod of a spread is on it.
#[derive(Clone, Default)]
pub struct Ends<'a> {
    pub nodes: std::collections::BTreeSet<&'a NodeName>,
    /// Whether a zone may go with its last node. Its pods would never come back to it.
    pub may_take_zones: bool,
}

/// The cluster, as far as it has been read.
#[derive(Clone, Default)]
pub struct Layout<'a> {
    /// The possible destinations.
    pub nodes: Vec<&'a Node>,
    /// These take no pod, but are domains for a spread, and their pods count in their zones.
    pub others: Vec<&'a Node>,
    /// All that are on `nodes`, and those on `others` that matter.
    pub running: Vec<&'a Pod>,
    pub volumes: &'a [Volume],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fit {
    Fits,
    /// Each pod has a place alone, but packing them all left this one out, or left it only a
    /// cordoned node, a place that another workload's pod holds, or one beside a pod that moves too.
    Tight(PodId),
    /// This pod has no node even alone and with preemption, and why.
    NoPlace(PodId, Obstacles),
}

pub fn check(displaced: &[&Pod], layout: &Layout<'_>) -> Fit {
    let (mut node_index, shapes) = NodeIndex::survey(displaced, layout);
    for shape in &shapes {
        if let Some(why) = node_index.why_no_place(shape) {
            return Fit::NoPlace(shape.model.id.clone(), why);
        }
    }
    let pods = shapes.iter().flat_map(|shape| shape.pods.iter().map(move |pod| (shape, *pod)));
    // The scheduler puts a pod where it likes, and leaves no room for those that must follow it.
    let follower = shapes.iter().find(|shape| {
        !shape.model.needs.affinity.is_empty()
            && node_index.why_not(shape, Outlook::Cautious).is_some()
    });
    let left_out = node_index.pack(pods.collect(), false).first().copied();
    left_out.or(follower.map(|it| it.model)).map_or(Fit::Fits, |pod| Fit::Tight(pod.id.clone()))
}

/// Every pod that [`check`] could name as having no place, sorted.
pub fn unschedulable(displaced: &[&Pod], layout: &Layout<'_>) -> Vec<(PodId, Obstacles)> {
    let (node_index, shapes) = NodeIndex::survey(displaced, layout);
    let mut unschedulable = Vec::new();
    for shape in &shapes {
        if let Some(why) = node_index.why_no_place(shape) {
            unschedulable.extend(shape.pods.iter().map(|pod| (pod.id.clone(), why.clone())));
        }
    }
    unschedulable.sort();
    unschedulable
}

/// Whether a node in another zone might not do: by a bound volume, a node selector or affinity,
/// or a pod term between zones.
pub fn is_tied_to_zone(pod: &Pod, volumes: &[Volume]) -> bool {
    let needs = &pod.needs;
    needs.node_selector.keys().any(|key| is_zone_key(key))
        || names_zones(&needs.node_terms)
        || needs.affinity.iter().chain(&needs.anti_affinity).any(|it| is_zone_key(&it.topology_key))
        || (!pod.claims.is_empty()
            && volumes
                .iter()
                .any(|volume| volume.is_claimed_by(pod) && names_zones(&volume.node_terms)))
}

/// Terms are alternatives, so one that takes any zone frees the pod.
pub fn names_zones(terms: &[NodeTerm]) -> bool {
    let names_zone = |term: &NodeTerm| {
        term.labels
            .0
            .iter()
            .any(|it| is_zone_key(&it.key) && matches!(it.operator, Operator::In | Operator::NotIn))
    };
    !terms.is_empty() && terms.iter().all(names_zone)
}

#[cfg(test)]
mod tests;
