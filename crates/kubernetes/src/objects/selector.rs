//! Label selectors and node selectors.

use prost::Message;
use roll::model::{Labels, NodeTerm, Operator, Requirement, Selector};
use serde::Deserialize;

use super::nullable;

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LabelSelector {
    #[prost(btree_map = "string, string", tag = "1")]
    match_labels: Labels,
    #[prost(message, repeated, tag = "2")]
    match_expressions: Vec<Expression>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct Expression {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    operator: String,
    #[prost(string, repeated, tag = "3")]
    values: Vec<String>,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeSelector {
    #[serde(deserialize_with = "nullable")]
    #[prost(message, repeated, tag = "1")]
    node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelectorTerm {
    #[prost(message, repeated, tag = "1")]
    match_expressions: Vec<Expression>,
    #[prost(message, repeated, tag = "2")]
    match_fields: Vec<Expression>,
}

impl LabelSelector {
    pub(super) fn into_model(self) -> Selector {
        let mut selector = Selector::from_labels(&self.match_labels);
        selector.0.extend(self.match_expressions.into_iter().map(requirement));
        selector
    }
}

impl NodeSelector {
    pub(super) fn into_model(self) -> Vec<NodeTerm> {
        let all_of = |it: Vec<Expression>| Selector(it.into_iter().map(requirement).collect());
        let term = |it: NodeSelectorTerm| NodeTerm {
            labels: all_of(it.match_expressions),
            fields: all_of(it.match_fields),
        };
        self.node_selector_terms.into_iter().map(term).collect()
    }
}

fn requirement(Expression { key, operator, values }: Expression) -> Requirement {
    let operator = match operator.as_str() {
        "In" => Operator::In,
        "NotIn" => Operator::NotIn,
        "Exists" => Operator::Exists,
        "DoesNotExist" => Operator::DoesNotExist,
        "Gt" => Operator::Gt,
        "Lt" => Operator::Lt,
        _ => return never_met(),
    };
    Requirement { key, operator, values }
}

pub(super) fn never_met() -> Requirement {
    Requirement { key: String::new(), operator: Operator::In, values: Vec::new() }
}
