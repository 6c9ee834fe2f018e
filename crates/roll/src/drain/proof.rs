//! Fresh proof that nothing on an instance would be lost with it (promises 1 and 9).

use super::budgets_of;
use super::disks::{self, describe, local_volumes};
use super::treatment::{Treatment, loss, treatment};
use crate::journal::Drain;
use crate::model::{Budget, GroupName, InstanceId, Node, NodeName, Pod, Volume};
use crate::pass::Pass;
use crate::reason::Reason;
use crate::report::Note;
use crate::survey::View;
use crate::workloads::Tallies;
use crate::{InstanceQuery, PodQuery, Result};

pub(super) enum Proof {
    /// With the volumes that the request gives up.
    Empty(Vec<Note>),
    /// Back to draining.
    NotEmpty,
    NotYet(Reason),
}

impl Pass<'_> {
    /// Any error leaves the instance alone: no answer is not proof.
    pub(super) async fn prove_empty(
        &mut self,
        view: &View,
        instance: &InstanceId,
        drain: &Drain,
        volumes: &[Volume],
    ) -> Result<Proof> {
        let cluster = self.context.cluster;
        let name = match &drain.node {
            Some(name) => Some(name.clone()),
            None => {
                // eks-rolling-update deletes the Node first, and pods may still be bound to its name.
                let facts = self
                    .context
                    .cloud
                    .instances(InstanceQuery::Ids(std::slice::from_ref(instance)))
                    .await?
                    .pop();
                self.read_nodes().await?;
                self.absorb_nodes();
                if self.nodes.of(instance).is_some() {
                    return Ok(Proof::NotEmpty);
                }
                if self.nodes.has_anonymous()
                    && facts.as_ref().is_none_or(|it| it.private_address.is_none())
                {
                    return Ok(Proof::NotYet(Reason::Unidentified));
                }
                facts
                    .and_then(|it| it.private_dns_name)
                    .filter(|it| !it.is_empty())
                    .map(NodeName::new)
            }
        };
        let Some(name) = name else { return Ok(Proof::Empty(Vec::new())) };
        let node = cluster.node(&name).await?;
        if node.as_ref().is_some_and(|node| !node.unschedulable) && drain.node.is_some() {
            return Ok(Proof::NotEmpty);
        }

        let pods = cluster.pods(PodQuery::OnNode(&name)).await?;
        let mut returned = Vec::new();
        for pod in &pods {
            match treatment(pod, node.as_ref(), drain, self.request, self.now()) {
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
        let machine = view.machines.iter().find(|it| it.id == *instance);
        if let Some(volume) = local.first().filter(|_| !self.may_delete_volumes(machine)) {
            return Ok(Proof::NotYet(Reason::LocalVolume(describe(volume))));
        }
        let mut loses: Vec<_> = local.iter().map(|it| disks::loss(it, &node)).collect();
        loses.extend(
            returned.iter().filter(|pod| pod.runs_once).filter_map(|pod| loss(pod, &node.name)),
        );

        returned.retain(|pod| pod.ready);
        let budgets = if returned.is_empty() { Vec::new() } else { cluster.budgets().await? };
        for pod in &returned {
            let going =
                |budget: &Budget| returned.iter().filter(|it| budget.covers(it)).count() as u32;
            if let Some(budget) =
                budgets_of(pod, &budgets).find(|it| it.disruptions_allowed < going(it))
            {
                let (needs, has) = (budget.desired_healthy, budget.current_healthy);
                return Ok(Proof::NotYet(Reason::BudgetClosed {
                    pod: pod.id.clone(),
                    budget: budget.to_string(),
                    needs,
                    has,
                }));
            }
        }
        returned.retain(|pod| pod.has_successor());
        Ok(self
            .pace_returned(&view.name, instance, &returned, &budgets)
            .await?
            .map_or(Proof::Empty(loses), Proof::NotYet))
    }

    /// Pods that go down with the node count like evicted ones (promise 3).
    async fn pace_returned(
        &mut self,
        group: &GroupName,
        instance: &InstanceId,
        pods: &[&Pod],
        budgets: &[Budget],
    ) -> Result<Option<Reason>> {
        if pods.is_empty() {
            return Ok(None);
        }
        let mut tallies = Tallies::default();
        self.open_moves(&mut tallies, pods).await?;
        for pod in pods {
            let Some(index) = self.move_of(pod) else {
                return Ok(Some(Reason::ManyMoving(pod.id.clone())));
            };
            let it = &self.roll.moves[index];
            if it.evicting.contains_key(&pod.id.uid) {
                continue;
            }
            let going = pods.iter().filter(|other| self.move_of(other) == Some(index)).count();
            let has_budget = budgets_of(pod, budgets).next().is_some();
            if it.missing > 0 || going as u32 > it.allowance(has_budget) {
                return Ok(Some(Reason::Paced {
                    pod: pod.id.clone(),
                    workload: it.workload.clone(),
                }));
            }
            if let Some(block) = self.member_block(pod, &tallies) {
                return Ok(Some(Reason::PodBlocks { pod: pod.id.clone(), why: block.to_string() }));
            }
        }
        let now = self.now();
        for pod in pods {
            if let Some(index) = self.move_of(pod) {
                self.roll.moves[index].begin_eviction(pod, group, instance, now);
            }
        }
        Ok(None)
    }
}
