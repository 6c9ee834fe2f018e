//! What is often installed on top.

use serde_json::json;

use crate::{
    stand_ins::{HOSTNAME_LABEL, ZONE_LABEL},
    workload::Workload,
};

/// The HA install of argoproj/argo-cd. Its Redis needs three nodes.
///
/// Two slight wishes to keep away from pods labelled as part of Argo CD are left out, since no pod
/// has that label.
pub fn argo_cd() -> Vec<Workload> {
    let deployment = |name: &str| Workload::deployment(&format!("argocd/{name}")).best_effort();
    let set = |name: &str| {
        let set = Workload::stateful_set(&format!("argocd/{name}"));
        set.ordered().without_volumes().best_effort().scratch()
    };
    let pair = |name: &str| {
        let pair = deployment(name).replicas(2).on_os("linux").scratch();
        pair.one_per_node().rather_apart(ZONE_LABEL)
    };
    vec![
        deployment("applicationset-controller").on_os("linux").scratch(),
        deployment("dex-server").on_os("linux").scratch(),
        deployment("notifications-controller")
            .on_os("linux")
            .spec(json!({"strategy": {"type": "Recreate"}})),
        deployment("redis-ha-haproxy").replicas(3).one_per_node().scratch(),
        pair("repo-server"),
        pair("server"),
        set("application-controller").on_os("linux").rather_apart(HOSTNAME_LABEL),
        set("redis-ha-server").replicas(3).one_per_node().grace_seconds(60),
    ]
}

/// The manifests of prometheus-operator/kube-prometheus.
pub fn kube_prometheus() -> Vec<Workload> {
    let deployment =
        |name: &str| Workload::deployment(&format!("monitoring/{name}")).on_os("linux");
    // The manifests hold these two budgets, and leave their pods to the operator.
    let not_yet_made = |name: &str| Workload::stateful_set(name).without_volumes().replicas(0);
    vec![
        deployment("blackbox-exporter").sized(30, 60),
        deployment("grafana").sized(100, 100).scratch(),
        deployment("kube-state-metrics").sized(40, 230),
        deployment("prometheus-adapter")
            .replicas(2)
            .min_available(1)
            .rolling_update(json!({"maxSurge": 1, "maxUnavailable": 1}))
            .sized(102, 180)
            .scratch(),
        deployment("prometheus-operator").sized(110, 120),
        Workload::daemon_set("monitoring/node-exporter")
            .sized(112, 200)
            .on_os("linux")
            .tolerating_all()
            .cluster_critical()
            .host_network()
            .host_port(9100),
        not_yet_made("monitoring/alertmanager-main").max_unavailable(1),
        not_yet_made("monitoring/prometheus-k8s").min_available(1),
    ]
}

/// The charts of aws-containers/retail-store-sample-app.
pub fn retail_store() -> Vec<Workload> {
    let service = |name: &str, millicores: u32, mebibytes: u32| {
        Workload::deployment(&format!("retail-store/{name}"))
            .rolling_update(json!({"maxUnavailable": 1}))
            .sized(millicores, mebibytes)
            .scratch()
    };
    vec![
        service("carts", 256, 512),
        service("catalog", 256, 256),
        service("checkout", 128, 256),
        service("orders", 256, 512),
        service("ui", 128, 512),
    ]
}
