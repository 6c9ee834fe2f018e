//! Fresh proof that nothing on an instance would be lost with it (promises 1 and 9).

use crate::decide::pods::{Treatment, budgets_of, pod_loss, treatment};
use crate::decide::policy::Policy;
use crate::decide::prelude::*;
use crate::decide::view::GroupView;
use crate::decide::volumes::local_volumes;
use crate::decide::workloads::allowance::allowance;
use crate::decide::workloads::listing::{WorkloadPods, count_workloads};
use crate::decide::workloads::members::member_block;

/// Only [`prove_empty`] makes one, from readings that were served for that very call. It cannot be
/// copied or stored.
#[derive(Debug, PartialEq)]
pub struct EmptyProof {
    instance: InstanceId,
}

impl EmptyProof {
    pub fn instance(&self) -> &InstanceId {
        &self.instance
    }
}

#[derive(Debug, PartialEq)]
pub enum Proof {
    /// With the volumes that the request gives up.
    Empty(EmptyProof, Vec<(Subject, Incident)>),
    /// Back to draining.
    NotEmpty,
    NotYet(Reason),
}

/// Any error leaves the instance alone: no answer is not proof.
pub fn prove_empty(
    roll: &mut Roll,
    input: &Input,
    view: &GroupView,
    instance: &InstanceId,
    drain: &Drain,
    volumes: &[Volume],
) -> Asked<Proof> {
    let empty = |loses| Proof::Empty(EmptyProof { instance: instance.clone() }, loses);
    let mut name = drain.node.clone();
    if name.is_none() {
        let facts = input.instances(vec![instance.clone()])?.last();
        let nodes = input.fresh_nodes(roll.groups.keys().cloned().collect())?;
        if nodes.of(instance).is_some() {
            return Ok(Proof::NotEmpty);
        }
        if nodes.has_anonymous() && facts.is_none_or(|it| it.private_address.is_none()) {
            return Ok(Proof::NotYet(Reason::Unidentified));
        }
        // eks-rolling-update deletes the Node first, and pods may still be bound to its name.
        name = facts.and_then(|it| it.private_dns_name.as_ref()).map(NodeName::new);
    }
    let Some(name) = name.filter(|it| !it.as_str().is_empty()) else {
        return Ok(empty(Vec::new()));
    };
    let node = input.node(name.clone())?.clone();
    if node.as_ref().is_some_and(|node| !node.unschedulable) && drain.node.is_some() {
        return Ok(Proof::NotEmpty);
    }

    let pods = input.last_look(name.clone())?;
    let (mut returned, settings) = (Vec::new(), input.request.of(&view.name));
    for pod in pods {
        match treatment(pod, node.as_ref(), drain, &settings, input.now()) {
            Treatment::Stays => {}
            Treatment::Returned => returned.push(pod),
            _ if drain.node.is_some() => return Ok(Proof::NotEmpty),
            _ => return Ok(Proof::NotYet(Reason::ShuttingDown(pod.id.clone()))),
        }
    }
    // The disk outlives the Node object.
    let is_unlabelled = node.is_none();
    let node = node.unwrap_or(Node { name, ..Node::default() });
    let pods: Vec<_> = pods.iter().collect();
    let mut local = local_volumes(volumes, &node, &pods, &drain.ephemeral_claims);
    let is_left_behind = |it: &&Volume| {
        let was_used =
            it.is_host_disk && it.node_terms.is_empty() && drain.claims.contains(&it.claim());
        let is_named =
            is_unlabelled && (it.names(node.name.as_str()) || it.names(instance.as_str()));
        (was_used || is_named)
            && !drain.ephemeral_claims.contains(&it.claim())
            && !local.contains(it)
    };
    let left_behind: Vec<_> = volumes.iter().filter(is_left_behind).collect();
    local.extend(left_behind);
    let is_new = view.instance(instance).is_some_and(|it| it.new);
    let may_delete = Policy::of(roll, input).may_delete_volumes(&view.name, is_new);
    if let Some(volume) = local.first().filter(|_| !may_delete) {
        return Ok(Proof::NotYet(Reason::LocalVolume(volume.id())));
    }
    let lost = |it: &&Volume| (Subject::Volume(it.id()), Incident::VolumeLost(node.name.clone()));
    let mut loses: Vec<_> = local.iter().map(lost).collect();
    let cut_short = returned.iter().filter(|pod| pod.runs_once);
    loses.extend(cut_short.filter_map(|pod| pod_loss(pod, &node.name)));

    returned.retain(|pod| pod.ready);
    let budgets = if returned.is_empty() { &[] } else { &input.budgets()?[..] };
    for pod in &returned {
        let going = |budget: &Budget| returned.iter().filter(|it| budget.covers(it)).count() as u32;
        if let Some(budget) = budgets_of(pod, budgets).find(|it| it.disruptions_allowed < going(it))
        {
            return Ok(Proof::NotYet(Reason::budget_closed(pod, budget, 0)));
        }
    }
    returned.retain(|pod| pod.has_successor());
    Ok(pace_returned(roll, input, &view.name, instance, &returned, budgets)?
        .map_or(empty(loses), Proof::NotYet))
}

/// Pods that go down with the node count like evicted ones (promise 3).
fn pace_returned(
    roll: &mut Roll,
    input: &Input,
    group: &GroupName,
    instance: &InstanceId,
    pods: &[&Pod],
    budgets: &[Budget],
) -> Asked<Option<Reason>> {
    if pods.is_empty() {
        return Ok(None);
    }
    let mut workloads = WorkloadPods::default();
    count_workloads(roll, input, &mut workloads, pods)?;
    for pod in pods {
        let Some(index) = roll.disruption_of(pod) else {
            return Ok(Some(Reason::ManyMoving(pod.id.clone())));
        };
        let it = &roll.disruptions[index];
        if it.evicting.contains_key(&pod.id.uid) {
            continue;
        }
        let going = pods.iter().filter(|other| roll.disruption_of(other) == Some(index)).count();
        let has_budget = budgets_of(pod, budgets).next().is_some();
        if it.missing > 0 || going as u32 > allowance(it, has_budget) {
            return Ok(Some(Reason::Paced { pod: pod.id.clone(), workload: it.workload.clone() }));
        }
        if let Some(block) = member_block(roll, pod, &workloads) {
            return Ok(Some(Reason::PodBlocks { pod: pod.id.clone(), block }));
        }
    }
    let now = input.now();
    for pod in pods {
        if let Some(it) = roll.disruption_mut(pod) {
            it.begin_eviction(pod, group, instance, now);
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests;
