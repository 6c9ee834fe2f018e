//! Keeps the roll off the node that runs it.

use super::enrol::is_named;
use crate::decide::prelude::*;
use crate::decide::view::group_views;

/// For a run that replaces nothing, and so has no other use for the list of pods.
pub fn find_own_nodes(
    roll: &mut Roll,
    input: &Input,
    _: &mut Decision,
    options: &Options,
) -> Asked<()> {
    if !options.own_names.is_empty() && !roll.groups.is_empty() {
        keep_own_nodes(roll, input, options, input.every_pod()?);
    }
    Ok(())
}

/// The node that runs this process is never drained. Returns it if it is outdated.
pub fn keep_own_nodes(
    roll: &mut Roll,
    input: &Input,
    options: &Options,
    pods: &[Pod],
) -> Vec<NodeName> {
    let own_pods = pods.iter().filter(|pod| options.own_names.contains(&pod.id.name));
    let hosts = own_pods.filter_map(|pod| Some(pod.node.as_ref()?.as_str()));
    let names: Vec<_> = options.own_names.iter().map(String::as_str).chain(hosts).collect();
    let mut outdated = Vec::new();
    for view in group_views(roll, input) {
        for instance in &view.instances {
            if names.iter().any(|name| is_named(input, &instance.id, name)) {
                roll.group(&view.name).pass_over(&instance.id);
                outdated.extend(instance.is_to_replace().then(|| instance.label()));
            }
        }
    }
    outdated
}
