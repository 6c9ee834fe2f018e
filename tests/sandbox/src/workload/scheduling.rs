//! What a workload asks of the scheduler.

use serde_json::{Value, json};

use super::{GROUP_LABEL, Workload};
use crate::stand_ins::HOSTNAME_LABEL;

impl Workload {
    /// Keeps its pods on one group's nodes.
    pub fn in_group(self, group: &str) -> Self {
        self.pod_spec(json!({"nodeSelector": {GROUP_LABEL: group}}))
    }

    /// Such as `{"cpu": "250m"}`, in place of 100m. A node has 4 cores and 16Gi.
    pub fn requests(mut self, requests: Value) -> Self {
        self.container["resources"]["requests"] = requests;
        self
    }

    pub fn host_port(mut self, port: u16) -> Self {
        self.container["ports"] = json!([{"containerPort": port, "hostPort": port}]);
        self
    }

    /// A required anti-affinity to its own pods, by hostname.
    pub fn one_per_node(self) -> Self {
        let term = json!({"labelSelector": self.selector(), "topologyKey": HOSTNAME_LABEL});
        let rule = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
        self.pod_spec(json!({"affinity": {"podAntiAffinity": rule}}))
    }

    /// A preferred anti-affinity to its own pods, by this node label.
    pub fn rather_apart(self, label: &str) -> Self {
        let term = json!({"labelSelector": self.selector(), "topologyKey": label});
        let weighted = json!({"weight": 100, "podAffinityTerm": term});
        let rule = json!({"preferredDuringSchedulingIgnoredDuringExecution": [weighted]});
        self.pod_spec(json!({"affinity": {"podAntiAffinity": rule}}))
    }

    /// A skew of at most one over this node label, or the pod stays Pending.
    pub fn hard_spread(self, label: &str) -> Self {
        self.spread(label, "DoNotSchedule")
    }

    /// The same as a wish.
    pub fn soft_spread(self, label: &str) -> Self {
        self.spread(label, "ScheduleAnyway")
    }

    fn spread(self, label: &str, otherwise: &str) -> Self {
        let constraint = json!({
            "labelSelector": self.selector(),
            "maxSkew": 1,
            "topologyKey": label,
            "whenUnsatisfiable": otherwise,
        });
        self.pod_spec(json!({"topologySpreadConstraints": [constraint]}))
    }
}
