//! An operator, whose custom resource the product has no right to read and which has no `scale`.

mod storage;

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use anyhow::Result;
use serde_json::{Value, json};
use tokio::time::sleep;

pub(crate) use self::storage::LIFTED_BY_OPERATOR;
use super::{StandIns, unless_overtaken};
use crate::{
    json::{count, items, qualified_name, text},
    kubernetes::status_code,
};

pub(crate) const INSTALLATIONS: &str = "/apis/operator.example.com/v1/installations";
const PERIOD: Duration = Duration::from_millis(200);

/// What the operator does for an Installation: the values of its `spec.role`.
pub(crate) mod role {
    /// Keeps `replicas` pods with fixed names.
    pub const POD_SET: &str = "podSet";
    /// Makes each of them once.
    pub const WORKFLOW: &str = "workflow";
    /// Keeps a pod on each node, under a budget of its own.
    pub const STORAGE: &str = "storage";
    /// Nothing: it only owns Deployments.
    pub const SUITE: &str = "suite";
}

impl StandIns {
    /// Installs the resource and starts its controller, unless that has been done.
    pub async fn start_operator(self: &Arc<Self>) -> Result<()> {
        let was_started = std::mem::replace(&mut self.state().has_operator, true);
        if !was_started {
            self.define(&definition()).await?;
            self.spawn(self.clone().operate());
        }
        Ok(())
    }

    async fn operate(self: Arc<Self>) -> Result<()> {
        let (mut steps_made, mut budgets) = (BTreeSet::new(), BTreeSet::new());
        loop {
            sleep(PERIOD).await;
            let hangs = self.state().operator_hangs;
            if hangs {
                continue;
            }
            let list = match self.api.get(INSTALLATIONS).await {
                // Its cache is still starting.
                Err(error) if status_code(&error) == Some(429) => continue,
                list => list?,
            };
            for installation in items(&list, "/items") {
                let duty = text(installation, "/spec/role");
                if duty == role::STORAGE {
                    self.tend_storage(installation, &mut budgets).await?;
                    continue;
                }
                for ordinal in 0..count(installation, "/spec/replicas") {
                    let pod = pod_of(installation, &ordinal.to_string());
                    if duty == role::POD_SET || steps_made.insert(qualified_name(&pod)) {
                        self.create_if_missing(&pod).await?;
                    }
                }
            }
        }
    }

    async fn create_if_missing(&self, pod: &Value) -> Result<()> {
        let name = qualified_name(pod);
        let exists = self.state().pods.values().any(|it| it.qualified_name() == name);
        if exists {
            return Ok(());
        }
        unless_overtaken(self.api.create(pod).await)
    }
}

/// The `ownerReferences` of what an Installation controls.
pub(crate) fn owned_by(installation: &Value) -> Value {
    json!([{
        "apiVersion": "operator.example.com/v1",
        "kind": "Installation",
        "name": installation["metadata"]["name"],
        "uid": installation["metadata"]["uid"],
        "controller": true,
    }])
}

fn pod_of(installation: &Value, suffix: &str) -> Value {
    let name = text(installation, "/metadata/name");
    let mut pod = installation["spec"]["template"].clone();
    pod["apiVersion"] = json!("v1");
    pod["kind"] = json!("Pod");
    pod["metadata"]["namespace"] = installation["metadata"]["namespace"].clone();
    pod["metadata"]["name"] = json!(format!("{name}-{suffix}"));
    pod["metadata"]["ownerReferences"] = owned_by(installation);
    pod
}

fn definition() -> Value {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "installations.operator.example.com"},
        "spec": {
            "group": "operator.example.com",
            "scope": "Namespaced",
            "names": {"kind": "Installation", "plural": "installations"},
            "versions": [{
                "name": "v1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": anything},
            }],
        },
    })
}
