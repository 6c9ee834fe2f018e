//! Finds which of many selectors take a pod, without trying each.

use std::collections::BTreeMap;

use super::{Operator, Pod, Requirement, Selector};

/// A label that a pod must have to be selected, where the selector asks for one.
type Clue<'a> = Option<(&'a str, &'a str)>;
/// Each with the number that the caller knows it by.
type Selectors<'a> = Vec<(usize, &'a Selector)>;

pub struct SelectorIndex<'a> {
    by_namespace: BTreeMap<&'a str, BTreeMap<Clue<'a>, Selectors<'a>>>,
}

impl<'a> SelectorIndex<'a> {
    /// Each selector comes with a number and its namespace.
    pub fn new(selectors: &[(usize, &'a str, &'a Selector)]) -> Self {
        let mut uses: BTreeMap<Clue<'a>, usize> = BTreeMap::new();
        for clue in selectors.iter().flat_map(|it| listing(it.2)).flat_map(clues) {
            *uses.entry(clue).or_default() += 1;
        }
        let mut index = Self { by_namespace: BTreeMap::new() };
        for &(number, namespace, selector) in selectors {
            // A label such as `component: server` would narrow nothing.
            let rarest = listing(selector)
                .min_by_key(|&it| clues(it).map(|clue| uses[&clue]).sum::<usize>());
            let by_clue = index.by_namespace.entry(namespace).or_default();
            for clue in rarest.map_or_else(|| vec![None], |it| clues(it).collect()) {
                by_clue.entry(clue).or_default().push((number, selector));
            }
        }
        index
    }

    /// The numbers of those that select the pod, in order.
    pub fn selecting(&self, pod: &Pod) -> Vec<usize> {
        let Some(by_clue) = self.by_namespace.get(pod.id.namespace.as_str()) else {
            return Vec::new();
        };
        let mut numbers = Vec::new();
        for clue in pod.labels.iter().map(Some).chain([None]) {
            let candidates = by_clue.get(&clue).into_iter().flatten();
            numbers.extend(candidates.filter(|it| it.1.matches(&pod.labels)).map(|it| it.0));
        }
        numbers.sort_unstable();
        // A requirement may list one value twice.
        numbers.dedup();
        numbers
    }
}

/// The requirements that list the values that they accept.
fn listing(selector: &Selector) -> impl Iterator<Item = &Requirement> {
    selector.0.iter().filter(|it| it.operator == Operator::In)
}

fn clues(requirement: &Requirement) -> impl Iterator<Item = Clue<'_>> {
    requirement.values.iter().map(move |value| Some((requirement.key.as_str(), value.as_str())))
}

#[cfg(test)]
mod tests;
