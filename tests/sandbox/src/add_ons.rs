//! How common add-ons ask to be scheduled at their default settings.
//!
//! Each function stands for one chart or set of manifests. A pod has one container here, which
//! requests the sum of the real ones.

mod applications;
mod system;

use serde_json::{Value, json};

pub use self::{
    applications::{argo_cd, kube_prometheus, retail_store},
    system::{
        cluster_autoscaler, core_dns, ebs_csi_driver, karpenter, load_balancer_controller, vpc_cni,
    },
};
use crate::workload::Workload;

/// All but [`argo_cd`], which needs three nodes.
pub fn for_two_nodes() -> Vec<Workload> {
    [
        vpc_cni(),
        core_dns(),
        ebs_csi_driver(),
        load_balancer_controller(),
        karpenter(),
        cluster_autoscaler(),
        kube_prometheus(),
        retail_store(),
    ]
    .concat()
}

pub fn all() -> Vec<Workload> {
    [for_two_nodes(), argo_cd()].concat()
}

/// The settings that many charts share.
impl Workload {
    fn sized(self, millicores: u32, mebibytes: u32) -> Self {
        self.requests(json!({"cpu": format!("{millicores}m"), "memory": format!("{mebibytes}Mi")}))
    }

    fn best_effort(self) -> Self {
        self.requests(json!({}))
    }

    fn on_os(self, os: &str) -> Self {
        self.pod_spec(json!({"nodeSelector": {"kubernetes.io/os": os}}))
    }

    fn scratch(self) -> Self {
        self.pod_spec(json!({"volumes": [{"name": "scratch", "emptyDir": {}}]}))
    }

    fn cluster_critical(self) -> Self {
        self.pod_spec(json!({"priorityClassName": "system-cluster-critical"}))
    }

    fn node_critical(self) -> Self {
        self.pod_spec(json!({"priorityClassName": "system-node-critical"}))
    }

    fn tolerating(self, tolerations: Value) -> Self {
        self.pod_spec(json!({"tolerations": tolerations}))
    }

    fn tolerating_all(self) -> Self {
        self.tolerating(json!([{"operator": "Exists"}]))
    }

    fn host_network(self) -> Self {
        self.pod_spec(json!({"hostNetwork": true}))
    }

    fn grace_seconds(self, seconds: u32) -> Self {
        self.pod_spec(json!({"terminationGracePeriodSeconds": seconds}))
    }

    fn requiring(self, expressions: &[Value]) -> Self {
        let terms = json!({"nodeSelectorTerms": [{"matchExpressions": expressions}]});
        let rule = json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
        self.pod_spec(json!({"affinity": {"nodeAffinity": rule}}))
    }

    fn rolling_update(self, limits: Value) -> Self {
        self.spec(json!({"strategy": {"type": "RollingUpdate", "rollingUpdate": limits}}))
    }
}
