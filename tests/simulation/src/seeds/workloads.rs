//! Draws the pods of a world: every kind that a roll treats in its own way.

use fastrand::Rng;

use super::story::{chance, lasting, pick};
use crate::{
    GroupSpec, WorkloadSpec, bare_pod, custom_workload, daemon_set, deployment, finished_pod, job,
    mirror_pod, rollout, stateful_set, storage_agent, workflow_step,
};

pub(super) struct Drawn {
    pub workloads: Vec<WorkloadSpec>,
    /// Whether one of them may rightly keep its node from being drained.
    pub may_block: bool,
    pub has_local_volumes: bool,
}

/// Leaves room for the DaemonSet and a few small pods.
const NEARLY_FULL: i64 = 3000;

pub(super) fn draw(rng: &mut Rng, groups: &[GroupSpec], surges_workloads: bool) -> Drawn {
    let nodes: u32 = groups.iter().map(|group| group.outdated + group.current).sum();
    let mut drawn = Drawn { workloads: Vec::new(), may_block: false, has_local_volumes: false };
    if chance(rng, 40) {
        drawn.workloads.push(daemon_set("kube-system/agent").crashing(u32::from(chance(rng, 8))));
    }
    if nodes == 0 {
        return drawn;
    }
    let mut names = Vec::new();
    for group in groups {
        // An instance that is no node comes last.
        names
            .extend((1..=group.outdated - group.unjoined).map(|it| format!("{}-{it}", group.name)));
    }
    if chance(rng, 8) {
        let size = pick(rng, &[NEARLY_FULL, NEARLY_FULL / 2, NEARLY_FULL / 3]);
        let filler = deployment("shop/filler")
            .cpu(size)
            .replicas(nodes.min(9) * (NEARLY_FULL / size) as u32);
        drawn.workloads.push(if rng.bool() { filler.max_unavailable_percent(25) } else { filler });
    }
    if chance(rng, 5) {
        let part = |index| deployment(&format!("shop/part{index}")).replicas(2).owned_by("suite");
        drawn.workloads.extend((0..rng.u32(2..=4)).map(part));
    }
    if chance(rng, 4) {
        drawn.workloads.extend(
            names.iter().take(3).map(|node| storage_agent(&format!("storage/agent-{node}"), node)),
        );
    }
    if chance(rng, 2) {
        // After the others, so that it finds no room on full nodes.
        drawn.workloads.push(daemon_set("kube-system/shipper").cpu(900));
        drawn.may_block = true;
    }
    for index in 0..rng.u32(1..=2 + nodes / 4) {
        let name = format!("shop/app{index}");
        let most = if nodes > 4 && chance(rng, 15) { 10 } else { 4 };
        let replicas = rng.u32(1..=most);
        let spec = if chance(rng, 6) {
            drawn.may_block = true;
            blocker(rng, &name)
        } else if chance(rng, 35) {
            let spec = unkind(rng, &name, replicas, &names);
            drawn.has_local_volumes |= spec.local_volume.is_some();
            spec
        } else {
            ordinary(rng, &name, replicas, nodes, surges_workloads)
        };
        let spec = spec.startup_time(&lasting(rng, 1, 8));
        drawn.workloads.push(if chance(rng, 25) {
            spec.shutdown_time(&lasting(rng, 1, 20))
        } else {
            spec
        });
    }
    if let Some(group) = groups.iter().find(|group| group.gpus > 0 && group.outdated > 0) {
        drawn.workloads.push(deployment("shop/trainer").gpus(1).in_group(&group.name));
    }
    drawn
}

fn ordinary(rng: &mut Rng, name: &str, replicas: u32, nodes: u32, surges: bool) -> WorkloadSpec {
    let plain = deployment(name).replicas(replicas);
    let several = deployment(name).replicas(replicas.max(2));
    match rng.u32(..36) {
        0..=2 => several.min_available(replicas.max(2) - 1),
        3 | 4 => plain.max_unavailable(1),
        5 => rollout(name).replicas(replicas),
        6 => custom_workload(name).replicas(replicas),
        7 => custom_workload(name).replicas(replicas).readable(),
        8 | 9 => stateful_set(name).replicas(replicas),
        10 | 11 => stateful_set(name).replicas(replicas.min(3)).volume(&lasting(rng, 1, 20)),
        12 => job(name, &lasting(rng, 10, 200)),
        13 => finished_pod(name),
        14 => mirror_pod(name),
        15 => deployment(name).tolerates_cordon(),
        16 => plain.finalizer(&lasting(rng, 5, 90)),
        17 => stateful_set(name).replicas(2).operator_budget(&lasting(rng, 2, 15)),
        18 => stateful_set(name).replicas(2).operator_webhook(&lasting(rng, 2, 15)),
        19 => plain.annotation("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
        20 => plain.priority(2_000_000_000),
        21 => plain.empty_dir(),
        22 => deployment(name).replicas(replicas.min(nodes / 2).max(1)).anti_affinity(),
        23 => deployment(name).cpu(2500),
        24 => several.crashing(1),
        25 => deployment(name).recreates(),
        26 => deployment(name).autoscaled(),
        27 if surges => deployment(name).min_available(1),
        28 if surges => rollout(name),
        29 | 30 => deployment(name),
        _ => plain,
    }
}

fn unkind(rng: &mut Rng, name: &str, replicas: u32, nodes: &[String]) -> WorkloadSpec {
    let several = deployment(name).replicas(replicas.max(2));
    let set = stateful_set(name).replicas(replicas);
    let node = rng.choice(nodes);
    match (rng.u32(..22), node) {
        (0, _) => several.unready(1),
        (1, _) => several.leader_only(),
        (2, _) => stateful_set(name).replicas(3).quorum(rng.u32(2..=3)),
        (3, _) => custom_workload(name).replicas(3).quorum(3),
        (4 | 5, _) => set.ordered(),
        (6, _) => set.ordered().min_ready(&lasting(rng, 1, 25)),
        (7, _) => several.min_ready(&lasting(rng, 1, 25)),
        (8, _) => workflow_step(name, &lasting(rng, 10, 200)),
        (9, _) => workflow_step(name, &lasting(rng, 10, 60)).min_available(9999),
        (10, Some(node)) => deployment(name).with_node_name(node),
        (11, Some(node)) => deployment(name).requires_hostname(node),
        (12, _) => stateful_set(name).replicas(replicas.min(2)).local_volume(),
        (13, _) => set.local_volume_with_cleanup(),
        (14, _) => several.spread_over_zones(1).max_unavailable(1),
        (15, _) => deployment(name).replicas(2).spread_over_zones(1).anti_affinity(),
        (16, _) => deployment(name)
            .replicas((nodes.len() as u32 * rng.u32(1..=2)).clamp(2, 14))
            .spread_over_nodes(1)
            .max_unavailable(1),
        (17, _) => deployment(name).replicas(replicas.min(nodes.len() as u32 + 1)).host_port(8080),
        (18, _) => several.min_available_percent(50),
        (19, _) => several.max_unavailable_percent(rng.u32(1..=60)),
        (20, _) => several.max_unavailable(1).budget_lags(&lasting(rng, 1, 20)),
        _ => set.max_unavailable(2),
    }
}

fn blocker(rng: &mut Rng, name: &str) -> WorkloadSpec {
    let pair = deployment(name).replicas(2);
    match rng.u32(..9) {
        0 => bare_pod(name),
        4 => pair.max_unavailable(1).with_finished_job(),
        5 => stateful_set(name).replicas(rng.u32(2..=5)).ordered().crashing(1),
        6 => stateful_set(name).replicas(rng.u32(2..=5)).unready(1),
        7 => deployment(name).replicas(12).spread_over_nodes(1).max_unavailable(1),
        1 => pair.min_available(2),
        2 => pair.min_available(1).max_unavailable(1),
        3 => pair.min_available(1).crashing(1),
        _ => {
            let key = pick(rng, &["noderoll/do-not-evict", "karpenter.sh/do-not-disrupt"]);
            deployment(name).annotation(key, "true")
        }
    }
}
