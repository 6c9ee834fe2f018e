//! The Kubernetes objects that make up a workload.

use serde_json::{Value, json};

use super::{
    Kind, Workload,
    volumes::{Volumes, claim_spec},
};
use crate::{
    json::merge,
    kubernetes::path_of,
    stand_ins::{Machine, owned_by, role},
};

impl Workload {
    /// The custom resource that has to exist first.
    pub(crate) fn owner_manifest(&self) -> Option<Value> {
        let mut owner = self.installation(role::SUITE, json!({}));
        owner["metadata"]["name"] = json!(self.owner.as_ref()?);
        Some(owner)
    }

    /// In the order of creation. A `status` is what no controller here would set.
    pub(crate) fn manifests(&self, machines: &[Machine], owner: Option<&Value>) -> Vec<Value> {
        let mut objects = self.volumes_and_claims(machines);
        let mut controller = self.controller();
        merge(&mut controller["spec"], &self.spec_patch);
        if let Some(owner) = owner {
            controller["metadata"]["ownerReferences"] = owned_by(owner);
        }
        objects.push(controller);
        if let Some(budget) = &self.budget {
            let mut spec = budget.clone();
            spec["selector"] = self.selector();
            objects.push(self.object("policy/v1", "PodDisruptionBudget", spec));
        }
        if self.load_balanced {
            let spec = json!({
                "type": "LoadBalancer",
                "selector": {"app": self.name},
                "ports": [{"port": 80}],
            });
            objects.push(self.object("v1", "Service", spec));
        }
        objects
    }

    /// The API path of its Deployment, or whatever else it is.
    pub fn path(&self) -> String {
        path_of(&self.controller())
    }

    fn object(&self, api_version: &str, kind: &str, spec: Value) -> Value {
        json!({
            "apiVersion": api_version,
            "kind": kind,
            "metadata": {"namespace": self.namespace, "name": self.name},
            "spec": spec,
        })
    }

    pub(super) fn selector(&self) -> Value {
        json!({"matchLabels": {"app": self.name}})
    }

    fn template(&self) -> Value {
        let mut template = json!({
            "metadata": {"labels": {"app": self.name}},
            "spec": {"containers": [self.container]},
        });
        merge(&mut template, &self.template_patch);
        template
    }

    fn controller(&self) -> Value {
        let mut template = self.template();
        let mut spec =
            json!({"replicas": self.replicas, "selector": self.selector(), "template": template});
        match self.kind {
            Kind::Deployment => self.object("apps/v1", "Deployment", spec),
            Kind::Rollout => {
                spec["strategy"] = json!({"canary": {}});
                self.object("argoproj.io/v1alpha1", "Rollout", spec)
            }
            Kind::StatefulSet => {
                spec["serviceName"] = json!(self.name);
                spec["podManagementPolicy"] = json!("Parallel");
                if self.volumes != Volumes::None {
                    spec["volumeClaimTemplates"] =
                        json!([{"metadata": {"name": "data"}, "spec": claim_spec()}]);
                }
                self.object("apps/v1", "StatefulSet", spec)
            }
            Kind::DaemonSet => {
                let spec = json!({"selector": self.selector(), "template": template});
                self.object("apps/v1", "DaemonSet", spec)
            }
            Kind::Job => {
                template["spec"]["restartPolicy"] = json!("Never");
                let spec = json!({
                    "parallelism": self.replicas,
                    "completions": self.replicas,
                    "template": template,
                });
                self.object("batch/v1", "Job", spec)
            }
            Kind::PodSet => self.installation(role::POD_SET, spec),
            Kind::Workflow => self.installation(role::WORKFLOW, spec),
            Kind::StorageAgent => self.installation(role::STORAGE, spec),
            Kind::BarePod => {
                merge(&mut template, &self.object("v1", "Pod", json!({})));
                template
            }
        }
    }

    fn installation(&self, duty: &str, mut spec: Value) -> Value {
        spec["role"] = json!(duty);
        self.object("operator.example.com/v1", "Installation", spec)
    }
}
