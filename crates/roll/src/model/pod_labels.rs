//! A pod's labels.

use std::fmt;

use super::{Labelled, Labels, Shared};

pub(super) type Label = Shared<(String, String)>;

/// Sorted by key. Each is shared by itself, since a StatefulSet's pods have all but a few in common.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct PodLabels(pub(super) Shared<Vec<Label>>);

impl PodLabels {
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|label| {
            let (key, value) = &**label;
            (key.as_str(), value.as_str())
        })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(it, _)| *it == key).map(|(_, value)| value)
    }
}

impl From<Labels> for PodLabels {
    fn from(labels: Labels) -> Self {
        let labels: Vec<Label> = labels.into_iter().map(Shared::from).collect();
        Self(Shared::from(labels))
    }
}

impl Labelled for PodLabels {
    fn label(&self, key: &str) -> Option<&str> {
        self.get(key)
    }
}

impl fmt::Debug for PodLabels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
