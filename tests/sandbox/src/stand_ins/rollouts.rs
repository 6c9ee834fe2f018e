//! A controller for a custom resource shaped like an Argo Rollout. Each owns one ReplicaSet.

use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{StandIns, unless_overtaken};
use crate::{
    json::{count, text},
    kubernetes::{Change, path_of, status_code},
};

pub(crate) const ROLLOUTS: &str = "/apis/argoproj.io/v1alpha1/rollouts";
const HASH_LABEL: &str = "rollouts-pod-template-hash";
const HASH: &str = "5c7d9f";

impl StandIns {
    /// Installs the resource. A world without Rollouts does not know the kind, like most clusters.
    pub async fn start_rollout_controller(self: &Arc<Self>) -> Result<()> {
        self.define(&definition()).await?;

        let (sender, mut changed) = mpsc::unbounded_channel::<Value>();
        let owned = format!("/apis/apps/v1/replicasets?labelSelector={HASH_LABEL}");
        for path in [ROLLOUTS.to_owned(), owned] {
            let (api, sender) = (self.api.clone(), sender.clone());
            self.spawn(async move {
                let pass_on = |change: Change| {
                    if let Change::Present(object) = change {
                        let _ = sender.send(object);
                    }
                };
                api.watch(&path, pass_on).await
            });
        }
        let this = self.clone();
        self.spawn(async move {
            while let Some(object) = changed.recv().await {
                if object["kind"] == "Rollout" {
                    this.scale_replica_set(&object).await?;
                } else {
                    this.report_progress(&object).await?;
                }
            }
            Ok(())
        });
        Ok(())
    }

    async fn scale_replica_set(&self, rollout: &Value) -> Result<()> {
        let wanted = replica_set(rollout);
        let scale = json!({"spec": {"replicas": wanted["spec"]["replicas"]}});
        match self.api.patch(&path_of(&wanted), &scale).await {
            Err(error) if status_code(&error) == Some(404) => {
                unless_overtaken(self.api.create(&wanted).await)
            }
            patched => unless_overtaken(patched),
        }
    }

    async fn report_progress(&self, replica_set: &Value) -> Result<()> {
        let namespace = text(replica_set, "/metadata/namespace");
        let name = text(replica_set, "/metadata/ownerReferences/0/name");
        let path =
            format!("/apis/argoproj.io/v1alpha1/namespaces/{namespace}/rollouts/{name}/status");
        let status = json!({"status": {
            "replicas": count(replica_set, "/status/replicas"),
            "updatedReplicas": count(replica_set, "/status/replicas"),
            "readyReplicas": count(replica_set, "/status/readyReplicas"),
            "availableReplicas": count(replica_set, "/status/availableReplicas"),
            "selector": format!("app={name}"),
        }});
        unless_overtaken(self.api.patch(&path, &status).await)
    }
}

fn replica_set(rollout: &Value) -> Value {
    let name = text(rollout, "/metadata/name");
    let mut selector = rollout["spec"]["selector"].clone();
    selector["matchLabels"][HASH_LABEL] = json!(HASH);
    let mut template = rollout["spec"]["template"].clone();
    template["metadata"]["labels"][HASH_LABEL] = json!(HASH);
    json!({
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {
            "namespace": rollout["metadata"]["namespace"],
            "name": format!("{name}-{HASH}"),
            "labels": template["metadata"]["labels"],
            "ownerReferences": [{
                "apiVersion": rollout["apiVersion"],
                "kind": "Rollout",
                "name": name,
                "uid": rollout["metadata"]["uid"],
                "controller": true,
            }],
        },
        "spec": {
            "replicas": count(rollout, "/spec/replicas"),
            "selector": selector,
            "template": template,
        },
    })
}

fn definition() -> Value {
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "rollouts.argoproj.io"},
        "spec": {
            "group": "argoproj.io",
            "scope": "Namespaced",
            "names": {"kind": "Rollout", "plural": "rollouts"},
            "versions": [{
                "name": "v1alpha1",
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": anything},
                "subresources": {
                    "status": {},
                    "scale": {
                        "specReplicasPath": ".spec.replicas",
                        "statusReplicasPath": ".status.replicas",
                        "labelSelectorPath": ".status.selector",
                    },
                },
            }],
        },
    })
}
