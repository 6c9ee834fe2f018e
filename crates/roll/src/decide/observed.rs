//! What a step has read once, and every rule of it sees.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::decide::why::Subject;
use crate::model::{Error, Group, GroupName, InstanceFacts, InstanceId, Node, NodeName, Readiness};

pub type Groups = BTreeMap<GroupName, Group>;

#[derive(Default)]
pub struct Observed {
    pub groups: Groups,
    pub nodes: Nodes,
    /// Changes that were refused, by the node, workload or target that they concern.
    pub refusals: BTreeMap<Subject, Error>,
}

/// The cluster's nodes, by name and by instance.
#[derive(Default)]
pub struct Nodes {
    by_name: BTreeMap<NodeName, Rc<Node>>,
    by_instance: BTreeMap<InstanceId, NodeName>,
}

impl Nodes {
    pub fn new(mut nodes: Vec<Node>) -> Self {
        // Of two Nodes for one instance, the one that is Ready is the real one: it comes last.
        nodes.sort_by_key(|node| node.readiness == Readiness::Ready);
        let by_instance = nodes.iter().filter_map(|it| Some((it.instance()?, it.name.clone())));
        Self {
            by_instance: by_instance.collect(),
            by_name: nodes.into_iter().map(|node| (node.name.clone(), Rc::new(node))).collect(),
        }
    }

    /// Whether some Node has no providerID.
    pub fn has_anonymous(&self) -> bool {
        self.all().any(|node| node.provider_id.is_empty())
    }

    pub fn match_by_address(&mut self, facts: &[InstanceFacts]) {
        let by_address: BTreeMap<_, _> = (self.by_name.values())
            .filter(|node| node.provider_id.is_empty())
            .flat_map(|node| node.internal_addresses.iter().map(|address| (address, &node.name)))
            .collect();
        for instance in facts {
            if let Some(name) = instance.private_address.as_ref().and_then(|it| by_address.get(it))
            {
                self.by_instance.entry(instance.id.clone()).or_insert_with(|| (*name).clone());
            }
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &Node> {
        self.by_name.values().map(|node| &**node)
    }

    pub fn named(&self, name: &NodeName) -> Option<&Node> {
        self.by_name.get(name).map(|node| &**node)
    }

    pub fn of(&self, instance: &InstanceId) -> Option<&Rc<Node>> {
        self.by_name.get(self.by_instance.get(instance)?)
    }

    /// An instance that is no node goes by its id.
    pub fn label(&self, instance: &InstanceId) -> NodeName {
        self.of(instance).map_or_else(|| NodeName::new(instance.as_str()), |it| it.name.clone())
    }

    pub fn update(&mut self, name: &NodeName, node: Option<Node>) {
        match node {
            Some(node) => self.by_name.insert(name.clone(), Rc::new(node)),
            None => self.by_name.remove(name),
        };
    }
}
