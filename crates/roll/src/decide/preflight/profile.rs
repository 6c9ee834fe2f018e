//! What the old nodes' pods rely on, which a new node has to offer before it counts.

use super::cluster_index::ClusterIndex;
use crate::decide::prelude::*;
use crate::decide::retire::blanks::is_lasting;
use crate::decide::usable::daemons::{daemon_name, failing_daemons};
use crate::decide::view::GroupView;

pub fn taint_profile<'n>(nodes: impl Iterator<Item = &'n Node>) -> Profile {
    let lasting = nodes.flat_map(|node| &node.taints).filter(|it| is_lasting(it)).map(|it| &it.key);
    Profile { taints: lasting.cloned().collect(), ..Profile::default() }
}

pub fn complete_profile(
    profile: &mut Profile,
    view: &GroupView,
    cluster: &ClusterIndex,
    now: Timestamp,
) {
    let old = view.instances.iter().filter(|it| !it.new && !it.is_dead());
    let nodes: Vec<_> = old.filter_map(|it| it.node.as_deref()).collect();
    let drivers = &cluster.claim_drivers;
    let with_pods = nodes.iter().map(|node| {
        let awaiting = cluster.awaiting_node.get(node.name.as_str()).into_iter().flatten();
        (*node, cluster.on(node).iter().chain(awaiting).copied().collect())
    });
    profile.failing_daemons =
        failing_daemons(&with_pods.collect::<Vec<_>>(), &cluster.all.daemon_sets, now);
    let mut daemons: BTreeMap<String, usize> = BTreeMap::new();
    for node in &nodes {
        for pod in cluster.on(node).iter().filter(|pod| pod.is_active()) {
            if let Some(name) = daemon_name(pod) {
                *daemons.entry(name).or_default() += 1;
            }
            // Extended resources have a domain; cpu, memory and storage have none.
            let extended = pod
                .needs
                .requests
                .iter()
                .filter(|(name, amount)| name.contains('/') && **amount > 0);
            profile.resources.extend(
                extended
                    .map(|(name, _)| name.clone())
                    .filter(|it| node.allocatable.contains_key(it)),
            );
            let used = pod
                .claims
                .iter()
                .filter_map(|claim| drivers.get(&(&pod.id.namespace, claim)).copied());
            let offered = |driver: &&String| {
                cluster.all.drivers.get(&node.name).is_some_and(|it| it.contains(*driver))
            };
            profile.csi_drivers.extend(used.filter(offered).cloned());
        }
    }
    profile.daemons = daemons
        .into_iter()
        .filter(|(_, count)| *count >= nodes.len())
        .map(|(name, _)| name)
        .collect();
}
