//! How much disruption each budget and workload accepts, as of the start of a run.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::Value;

use crate::{
    json::{count, items, qualified_name, strings, text},
    kubernetes::Kubernetes,
    pod::Pod,
    stand_ins::{INSTALLATIONS, LIFTED_BY_OPERATOR, ROLLOUTS, role},
};

/// The kinds that keep a number of replicas, with their collections.
pub(super) const REPLICATED: [(&str, &str); 3] = [
    ("Deployment", "/apis/apps/v1/deployments"),
    ("StatefulSet", "/apis/apps/v1/statefulsets"),
    ("Rollout", ROLLOUTS),
];

pub(super) struct Allowances {
    pub budgets: Vec<Budget>,
    /// By `namespace/name`.
    pub workloads: BTreeMap<String, Replicated>,
    /// The top-level owner of each workload that has one. It is among `workloads` too.
    pub owners: BTreeMap<String, String>,
}

pub(super) struct Budget {
    pub name: String,
    pub namespace: String,
    pub selector: Value,
    pub pods_needed: usize,
}

pub(super) struct Replicated {
    pub kind: &'static str,
    pub replicas: usize,
}

impl Allowances {
    pub fn read(kubernetes: &Kubernetes) -> Result<Self> {
        let budgets = kubernetes
            .list("/apis/policy/v1/poddisruptionbudgets")?
            .iter()
            .filter(|budget| budget["metadata"]["annotations"][LIFTED_BY_OPERATOR].is_null())
            .map(|budget| Budget {
                name: qualified_name(budget),
                namespace: text(budget, "/metadata/namespace"),
                selector: budget["spec"]["selector"].clone(),
                pods_needed: count(budget, "/status/desiredHealthy"),
            })
            .collect();
        let mut this = Self { budgets, workloads: BTreeMap::new(), owners: BTreeMap::new() };
        for (kind, path) in REPLICATED {
            for object in kubernetes.list(path)? {
                this.add(kind, &object);
            }
        }
        for object in kubernetes.list(INSTALLATIONS)? {
            if object["spec"]["role"] == role::POD_SET {
                this.add("Installation", &object);
            }
        }
        Ok(this)
    }

    fn add(&mut self, kind: &'static str, object: &Value) {
        let (name, replicas) = (qualified_name(object), count(object, "/spec/replicas"));
        let owner = text(object, "/metadata/ownerReferences/0/name");
        // Pods under a budget go at its pace, not at their top-level owner's.
        if !owner.is_empty() && !self.budgets.iter().any(|budget| budget.name == name) {
            let owner = format!("{}/{owner}", text(object, "/metadata/namespace"));
            let empty = Replicated { kind: "Installation", replicas: 0 };
            self.workloads.entry(owner.clone()).or_insert(empty).replicas += replicas;
            self.owners.insert(name.clone(), owner);
        }
        self.workloads.insert(name, Replicated { kind, replicas });
    }

    /// A pod's own workload, and that one's owner.
    pub fn workloads_of(&self, pod: &Pod) -> Vec<String> {
        let mut names = vec![pod.workload.clone()];
        names.extend(self.owners.get(&pod.workload).cloned());
        names
    }
}

impl Budget {
    pub fn covers(&self, pod: &Pod) -> bool {
        if pod.namespace != self.namespace || self.selector.is_null() {
            return false;
        }
        let labels_match = strings(&self.selector, "/matchLabels")
            .iter()
            .all(|(key, value)| pod.labels.get(key) == Some(value));
        let holds = |expression: &Value| {
            let label = pod.labels.get(&text(expression, "/key"));
            let values = items(expression, "/values");
            let listed = label.is_some_and(|label| values.iter().any(|value| value == label));
            match expression["operator"].as_str() {
                Some("In") => listed,
                Some("NotIn") => !listed,
                Some("Exists") => label.is_some(),
                _ => label.is_none(),
            }
        };
        labels_match && items(&self.selector, "/matchExpressions").iter().all(holds)
    }
}

impl Replicated {
    /// How many replicas a roll may take down at once where no budget says.
    pub fn loss_without_budget(&self) -> usize {
        if self.kind == "StatefulSet" { 1 } else { (self.replicas / 4).max(1) }
    }
}
