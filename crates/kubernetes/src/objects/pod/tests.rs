use roll::model::{DO_NOT_EVICT, Labels};
use serde_json::{Value, json};

use super::*;

const RUNNING: &str = r#"{
    "metadata": {"namespace": "shop", "name": "cart-0", "uid": "u-1",
        "creationTimestamp": "2025-01-02T03:04:05Z", "labels": {"app": "cart"},
        "annotations": {"noderoll/do-not-evict": "true", "checksum/config": "9f2c"},
        "ownerReferences": [{"kind": "Backup", "name": "nightly"},
            {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "cart", "controller": true}],
        "managedFields": [{"manager": "kubelet", "fieldsV1": {"f:status": {}}}]},
    "spec": {"nodeName": "ip-10-0-3-17", "priority": 1000, "schedulerName": "default-scheduler",
        "volumes": [{"name": "tmp", "emptyDir": {}},
            {"name": "data", "persistentVolumeClaim": {"claimName": "data-cart-0"}},
            {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {}}}],
        "initContainers": [
            {"name": "mesh", "restartPolicy": "Always",
                "resources": {"requests": {"cpu": "100m", "memory": "64Mi"}}},
            {"name": "migrate", "resources": {"requests": {"cpu": "1", "memory": "16Mi"}}}],
        "containers": [{"name": "app", "ports": [{"containerPort": 80}],
            "resources": {"requests": {"cpu": "250m", "memory": "128Mi"}}}],
        "overhead": {"cpu": "10m"},
        "tolerations": [{"key": "gpu", "operator": "Exists", "tolerationSeconds": 300}],
        "topologySpreadConstraints": [{"whenUnsatisfiable": "ScheduleAnyway"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [
            {"topologyKey": "kubernetes.io/hostname",
                "labelSelector": {"matchLabels": {"app": "cart"}}}]}}},
    "status": {"phase": "Running",
        "conditions": [{"type": "Ready", "status": "True", "lastProbeTime": null}],
        "containerStatuses": [{"name": "app", "state": {"running": {}}}]}}"#;

fn running() -> Pod {
    serde_json::from_str::<PodObject>(RUNNING).unwrap().into_model()
}

fn pod(spec: Value, status: Value) -> Pod {
    let object = json!({ "spec": spec, "status": status });
    serde_json::from_value::<PodObject>(object).unwrap().into_model()
}

fn with_state(state: Value) -> Pod {
    let status = json!({ "containerStatuses": [{ "name": "app", "state": state }] });
    pod(json!({ "containers": [{ "name": "app" }] }), status)
}

#[test]
fn a_running_pod_is_read() {
    let pod = running();
    assert_eq!(pod.id.to_string(), "shop/cart-0");
    assert_eq!(pod.node, Some(NodeName::new("ip-10-0-3-17")));
    assert!(pod.ready && pod.is_active() && pod.has_empty_dir && !pod.containers_stopped);
    assert!(pod.is_controlled_by("StatefulSet"));
    assert_eq!(*pod.annotations, Labels::from([(DO_NOT_EVICT.to_owned(), "true".to_owned())]));
    assert_eq!(pod.claims, ["data-cart-0"]);
    assert!(pod.needs.tolerations[0].any_value && !pod.needs.unmodelled);
    assert_eq!(pod.needs.anti_affinity[0].namespaces, ["shop"]);
    assert!(pod.needs.anti_affinity[0].selector.matches(&pod.labels));
}

#[test]
fn requests_add_up_as_in_the_scheduler() {
    let requests = running().needs.requests.clone();
    assert_eq!(requests["cpu"], 100 + 1000 + 10);
    assert_eq!(requests["memory"], (64 + 128) << 20);
}

#[test]
fn hard_constraints_that_we_do_not_model_are_flagged() {
    let across_namespaces = json!({ "requiredDuringSchedulingIgnoredDuringExecution": [
        { "topologyKey": "zone", "labelSelector": {}, "namespaceSelector": { "matchLabels": { "team": "shop" } } },
    ] });
    for spec in [
        json!({ "schedulerName": "volcano" }),
        json!({ "resourceClaims": [{ "name": "gpu" }] }),
        json!({ "affinity": { "podAffinity": across_namespaces } }),
    ] {
        let needs = pod(spec.clone(), json!({})).needs;
        assert!(needs.unmodelled && needs.affinity.is_empty(), "{spec}");
    }
}

#[test]
fn a_starting_pod_is_in_no_trouble_but_a_crashing_or_unschedulable_one_is() {
    let trouble = |state: Value| with_state(state).trouble;
    assert_eq!(trouble(json!({ "waiting": { "reason": "ContainerCreating" } })), None);
    let backing_off = json!({ "waiting": { "reason": "CrashLoopBackOff" } });
    assert_eq!(trouble(backing_off).unwrap(), "CrashLoopBackOff");
    let killed = json!({ "terminated": { "reason": "OOMKilled", "exitCode": 137 } });
    assert_eq!(trouble(killed).unwrap(), "OOMKilled: exit code 137");
    let unschedulable = json!({ "conditions": [{
        "type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "no room",
    }] });
    assert_eq!(pod(json!({}), unschedulable).trouble.unwrap(), "Unschedulable: no room");
}

#[test]
fn containers_count_as_stopped_only_on_the_kubelets_word() {
    assert!(with_state(json!({ "terminated": { "exitCode": 0 } })).containers_stopped);
    assert!(!pod(json!({ "containers": [{ "name": "app" }] }), json!({})).containers_stopped);
    assert!(!pod(json!({ "containers": null }), json!({})).containers_stopped);
}

#[test]
fn host_ports_and_hard_spread_are_read() {
    let spread = |when| {
        json!({
            "whenUnsatisfiable": when, "maxSkew": 2, "topologyKey": "zone", "labelSelector": {},
            "matchLabelKeys": ["version", "absent"], "nodeTaintsPolicy": "Honor",
        })
    };
    let object = json!({
        "metadata": { "labels": { "app": "cart", "version": "7" } },
        "spec": {
            "containers": [{ "ports": [{ "hostPort": 80, "hostIP": "0.0.0.0" }, {}] }],
            "topologySpreadConstraints": [spread("ScheduleAnyway"), spread("DoNotSchedule")],
        },
    });
    let needs = serde_json::from_value::<PodObject>(object).unwrap().into_model().needs;

    let [spread] = &needs.spreads[..] else { panic!("{needs:?}") };
    let version = Labels::from([("version".to_owned(), "7".to_owned())]);
    assert_eq!(spread.term.selector, roll::model::Selector::from_labels(&version));
    assert_eq!((spread.max_skew, spread.honors_taints, spread.ignores_affinity), (2, true, false));
    let ports: Vec<_> = needs.host_ports.iter().map(|it| (it.port, it.address.as_str())).collect();
    assert_eq!((ports, needs.unmodelled), (vec![(80, "")], false));
}

#[test]
fn a_pod_has_relapsed_only_if_its_readiness_changed_after_its_start() {
    let unready_since = |time: &str| {
        let ready = json!({ "type": "Ready", "status": "False", "lastTransitionTime": time });
        let status = json!({ "phase": "Running", "startTime": "2026-01-05T09:00:00Z", "conditions": [ready] });
        pod(json!({}), status).relapsed
    };
    assert!(!unready_since("2026-01-05T09:00:01Z") && unready_since("2026-01-05T09:00:20Z"));
}

#[test]
fn a_pod_is_made_for_its_node_by_its_creator_or_by_its_hostname() {
    let is_made_for_it = |set: Value, spec: Value| {
        let metadata = json!({ "managedFields": [{ "fieldsV1": { "f:spec": set } }] });
        let object = json!({ "metadata": metadata, "spec": spec });
        serde_json::from_value::<PodObject>(object).unwrap().into_model().is_made_for_its_node()
    };
    let named = json!({ "f:nodeName": {} });
    assert!(!is_made_for_it(json!({ "f:containers": {} }), json!({ "nodeName": "a" })));
    assert!(is_made_for_it(named.clone(), json!({ "nodeName": "a" })));
    assert!(is_made_for_it(
        json!({}),
        json!({ "nodeSelector": { "kubernetes.io/hostname": "a" } })
    ));
    assert!(!is_made_for_it(named, json!({ "nodeName": "a", "restartPolicy": "Never" })));
}

#[test]
fn a_generic_ephemeral_volume_counts_as_empty_dir() {
    let pod = pod(json!({ "volumes": [{ "name": "scratch", "ephemeral": {} }] }), json!({}));
    assert!(pod.has_empty_dir && pod.claims.is_empty());
    assert_eq!(pod.ephemeral_claims, [format!("{}-scratch", pod.id.name)]);
}
