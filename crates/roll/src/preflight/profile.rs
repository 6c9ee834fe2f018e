//! What the old nodes' pods rely on, which a new node has to offer before it counts.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::census::Census;
use crate::journal::Profile;
use crate::survey::View;
use crate::usable::daemons::{self, daemon_name};

pub(super) fn complete_profile(
    profile: &mut Profile,
    view: &View,
    census: &Census<'_>,
    now: Timestamp,
) {
    let old = view.machines.iter().filter(|it| !it.new && !it.is_dead());
    let nodes: Vec<_> = old.filter_map(|it| it.node.as_deref()).collect();
    let drivers: BTreeMap<_, _> = (census.volumes.iter())
        .filter_map(|it| Some(((&it.claim_namespace, &it.claim_name), it.csi_driver.as_ref()?)))
        .collect();
    let with_pods = nodes.iter().map(|node| {
        let awaiting = census.awaiting_node.get(node.name.as_str()).into_iter().flatten();
        (*node, census.on(node).iter().chain(awaiting).copied().collect())
    });
    profile.failing_daemons =
        daemons::failing(&with_pods.collect::<Vec<_>>(), &census.daemon_sets, now);
    let mut daemons: BTreeMap<String, usize> = BTreeMap::new();
    for node in &nodes {
        for pod in census.on(node).iter().filter(|pod| pod.is_active()) {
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
                census.drivers.get(&node.name).is_some_and(|it| it.contains(*driver))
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
