//! Label selectors and node selector terms.

use serde::{Deserialize, Serialize};

use super::{Labels, Node};

/// All of the requirements; none matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selector(pub Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Requirement {
    pub key: String,
    pub operator: Operator,
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

/// What a selector can match.
pub trait Labelled {
    fn label(&self, key: &str) -> Option<&str>;
}

impl Labelled for Labels {
    fn label(&self, key: &str) -> Option<&str> {
        self.get(key).map(String::as_str)
    }
}

impl Selector {
    pub fn from_labels(labels: &Labels) -> Self {
        let equals = |(key, value): (&String, &String)| Requirement {
            key: key.clone(),
            operator: Operator::In,
            values: vec![value.clone()],
        };
        Self(labels.iter().map(equals).collect())
    }

    pub fn matches(&self, labels: &impl Labelled) -> bool {
        self.0.iter().all(|it| it.accepts(labels.label(&it.key)))
    }
}

impl Requirement {
    fn accepts(&self, value: Option<&str>) -> bool {
        let listed = || value.is_some_and(|value| self.values.iter().any(|it| it == value));
        let numbers =
            || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        }
    }
}

/// One term of a required node affinity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeTerm {
    pub labels: Selector,
    /// `matchFields`, whose only key is `metadata.name`.
    pub fields: Selector,
}

impl NodeTerm {
    pub fn matches(&self, node: &Node) -> bool {
        let is_empty = self.labels.0.is_empty() && self.fields.0.is_empty();
        !is_empty
            && self.labels.matches(&node.labels)
            && self.fields.0.iter().all(|it| it.accepts(Some(node.name.as_str())))
    }
}
