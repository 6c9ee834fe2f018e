//! A storage operator like Longhorn's. Each node's agent has a closed budget with no owner, which
//! is lifted once the node is cordoned and no pod there could still need a volume.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use super::pod_of;
use crate::{
    kubernetes::path_of,
    stand_ins::{HOSTNAME_LABEL, StandIns, State, unless_overtaken},
};

/// Marks such a budget for the observer.
pub(crate) const LIFTED_BY_OPERATOR: &str = "sandbox/lifted-by-operator";
const NODE_LABEL: &str = "sandbox/agent-of";

#[derive(PartialEq, Eq)]
enum Need {
    Agent,
    Release,
}

impl State {
    fn storage_needs(&self) -> Vec<(String, Need)> {
        let mut needs = Vec::new();
        for (name, node) in &self.nodes {
            let pods = self.pods_on(name);
            let is_bare =
                pods.iter().all(|it| it.labels.contains_key(NODE_LABEL) || !it.is_movable());
            if node.ready && !node.cordoned {
                needs.push((name.clone(), Need::Agent));
            } else if node.cordoned && is_bare {
                needs.push((name.clone(), Need::Release));
            }
        }
        needs
    }
}

impl StandIns {
    /// `budgets` holds the paths of those that exist.
    pub(super) async fn tend_storage(
        &self,
        installation: &Value,
        budgets: &mut BTreeSet<String>,
    ) -> Result<()> {
        let needs = self.state().storage_needs();
        for (node, need) in needs {
            let agent = agent(installation, &node);
            let budget = budget(&agent);
            let path = path_of(&budget);
            if need == Need::Agent {
                if budgets.insert(path) {
                    unless_overtaken(self.api.create(&budget).await)?;
                }
                self.create_if_missing(&agent).await?;
            } else if budgets.remove(&path) {
                unless_overtaken(self.api.delete(&path, &json!({})).await)?;
            }
        }
        Ok(())
    }
}

fn agent(installation: &Value, node: &str) -> Value {
    let mut pod = pod_of(installation, node);
    pod["metadata"]["labels"][NODE_LABEL] = json!(node);
    if installation["spec"]["requireHostname"] == true {
        pod["spec"]["nodeSelector"][HOSTNAME_LABEL] = json!(node);
    } else {
        pod["spec"]["nodeName"] = json!(node);
    }
    pod
}

fn budget(agent: &Value) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {
            "namespace": agent["metadata"]["namespace"],
            "name": agent["metadata"]["name"],
            "annotations": {LIFTED_BY_OPERATOR: "true"},
        },
        "spec": {"minAvailable": 1, "selector": {"matchLabels": agent["metadata"]["labels"]}},
    })
}
