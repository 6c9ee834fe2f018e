//! Displaced pods that the scheduler cannot tell apart, so that each kind is judged once.

use crate::model::{NodeTerm, Pod};

pub(super) type TermId = usize;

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
