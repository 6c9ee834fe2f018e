//! What makes an EKS cluster work.

use serde_json::{Value, json};

use crate::{
    stand_ins::{HOSTNAME_LABEL, ZONE_LABEL},
    workload::Workload,
};

/// The chart aws-vpc-cni, of aws/eks-charts.
pub fn vpc_cni() -> Vec<Workload> {
    let node = Workload::daemon_set("kube-system/aws-node")
        .requests(json!({"cpu": "50m"}))
        .requiring(&[linux(), usual_processor(), plain_ec2()])
        .tolerating_all()
        .node_critical()
        .host_network()
        .grace_seconds(10);
    vec![node]
}

/// CoreDNS, as eksctl-io/eksctl installs it.
pub fn core_dns() -> Vec<Workload> {
    let control_plane =
        json!({"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"});
    let server = Workload::deployment("kube-system/coredns")
        .replicas(2)
        .rolling_update(json!({"maxSurge": "25%", "maxUnavailable": 1}))
        .sized(100, 70)
        .requiring(&[linux(), usual_processor()])
        .rather_apart(HOSTNAME_LABEL)
        .soft_spread(ZONE_LABEL)
        .tolerating(json!([control_plane, critical_add_ons()]))
        .cluster_critical();
    vec![server]
}

/// The chart of kubernetes-sigs/aws-ebs-csi-driver.
pub fn ebs_csi_driver() -> Vec<Workload> {
    let agent = |name: &str| {
        Workload::daemon_set(name)
            .requiring(&[plain_ec2()])
            .tolerating_all()
            .node_critical()
            .scratch()
    };
    let wish = json!({"weight": 1, "preference": {"matchExpressions": [plain_ec2()]}});
    let wishes = json!({"preferredDuringSchedulingIgnoredDuringExecution": [wish]});
    let for_a_while =
        json!({"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300});
    let controller = Workload::deployment("kube-system/ebs-csi-controller")
        .replicas(2)
        .max_unavailable(1)
        .rolling_update(json!({"maxUnavailable": 1}))
        .sized(50, 192)
        .on_os("linux")
        .pod_spec(json!({"affinity": {"nodeAffinity": wishes}}))
        .rather_apart(HOSTNAME_LABEL)
        .tolerating(json!([critical_add_ons(), for_a_while]))
        .cluster_critical()
        .scratch();
    vec![
        agent("kube-system/ebs-csi-node").on_os("linux").sized(30, 104),
        agent("kube-system/ebs-csi-node-windows").on_os("windows").sized(30, 340),
        controller,
    ]
}

/// The chart aws-load-balancer-controller, of aws/eks-charts.
pub fn load_balancer_controller() -> Vec<Workload> {
    let controller = Workload::deployment("kube-system/aws-load-balancer-controller")
        .replicas(2)
        .best_effort()
        .rather_apart(HOSTNAME_LABEL)
        .cluster_critical()
        .grace_seconds(10);
    vec![controller]
}

/// The chart of aws/karpenter-provider-aws.
pub fn karpenter() -> Vec<Workload> {
    let controller = Workload::deployment("kube-system/karpenter")
        .replicas(2)
        .max_unavailable(1)
        .rolling_update(json!({"maxUnavailable": 1}))
        .best_effort()
        .on_os("linux")
        .requiring(&[json!({"key": "karpenter.sh/nodepool", "operator": "DoesNotExist"})])
        .one_per_node()
        .hard_spread(ZONE_LABEL)
        .tolerating(json!([critical_add_ons()]))
        .cluster_critical();
    vec![controller]
}

/// The chart cluster-autoscaler, of kubernetes/autoscaler.
pub fn cluster_autoscaler() -> Vec<Workload> {
    let autoscaler = Workload::deployment("kube-system/cluster-autoscaler");
    vec![autoscaler.max_unavailable(1).best_effort().cluster_critical()]
}

fn linux() -> Value {
    json!({"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]})
}

fn usual_processor() -> Value {
    json!({"key": "kubernetes.io/arch", "operator": "In", "values": ["amd64", "arm64"]})
}

fn plain_ec2() -> Value {
    let others = ["fargate", "auto", "hybrid"];
    json!({"key": "eks.amazonaws.com/compute-type", "operator": "NotIn", "values": others})
}

fn critical_add_ons() -> Value {
    json!({"key": "CriticalAddonsOnly", "operator": "Exists"})
}
