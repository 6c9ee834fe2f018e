//! Takes nodes out of service: chooses them, cordons them, moves their pods and proves them empty.

mod choose;
pub(crate) mod disks;
mod evict;
mod extra_replica;
mod opening;
mod pace;
mod place;
mod proof;
mod round;
mod settle;
mod spares;
mod terminate;
mod ties;
pub(crate) mod treatment;
mod vetting;

use std::collections::BTreeMap;

use futures::future::join_all;
use jiff::Timestamp;

pub(crate) use self::opening::{has_too_many_away, opening};
pub(crate) use self::place::can_go_with_node;
use self::spares::Spares;
pub(crate) use self::terminate::{is_kept, is_ready_to_terminate};
use self::treatment::{Treatment, Turn, treatment, turn};
use crate::capacity::Limits;
use crate::context::batches;
use crate::journal::{Drain, GroupRecord, Purpose};
use crate::model::{Budget, GroupName, InstanceId, NodeName, Pod, Readiness};
use crate::pass::Pass;
use crate::reason::Reason;
use crate::survey::Machine;
use crate::{PodQuery, Result};

/// The pods of the nodes that this pass has looked at.
type PodsByNode = BTreeMap<NodeName, Vec<Pod>>;

/// One node being drained, as this pass sees it.
pub(crate) struct Flight {
    pub group: GroupName,
    pub instance: InstanceId,
    pub node: NodeName,
    /// The pods that have to go, and have not.
    pub pods: Vec<Resident>,
    pub is_alive: bool,
    /// A canary's node, which outlives the bake.
    pub is_kept: bool,
    /// Its pods are deleted if need be, under `onBlocked: force`.
    pub forced: bool,
    /// Why no pod may be evicted yet.
    pub gate: Option<Reason>,
    /// Why each pod is still there; the first is shown.
    pub holds: Vec<Reason>,
    pub has_progressed: bool,
}

pub(crate) struct Resident {
    pub pod: Pod,
    treatment: Treatment,
    turn: Turn,
}

impl GroupRecord {
    pub fn start_drain(&mut self, machine: &Machine, purpose: Purpose, now: Timestamp) {
        let drain = Drain {
            purpose,
            outdated: machine.outdated.is_some() && !machine.new,
            node: machine.node.as_ref().map(|node| node.name.clone()),
            started_at: now,
            progress_at: now,
            // Someone else's cordon serves as well as ours.
            cordoned_at: machine.node.as_ref().filter(|node| node.unschedulable).map(|_| now),
            ..Drain::default()
        };
        self.drains.insert(machine.id.clone(), drain);
        self.held_since = None;
    }
}

impl Pass<'_> {
    /// Moves every node in flight as far as it can go, and starts those that there is room for.
    pub async fn drain(&mut self) -> Result<()> {
        // Moves take their list to be as new as this call.
        self.every_pod.take();
        let budgets = self.context.cluster.budgets().await?;
        let mut tallies = self.follow_moves(&budgets).await?;
        let (mut pods, mut spares) = (PodsByNode::new(), Spares::default());
        self.vet_groups(&mut pods, &mut tallies).await?;
        if self.roll.ending.is_some() && !self.roll.is_restoring() {
            return Ok(());
        }

        self.read_draining_pods(&mut pods).await?;

        let started = self.choose(&budgets, &mut pods, &mut spares, &mut tallies).await?;
        if !started.is_empty() {
            self.commit().await?;
        }
        self.mark_nodes().await?;
        // Pods may have arrived before the cordon.
        pods.retain(|name, _| started.iter().all(|(node, _)| node != name));
        let events: Vec<_> =
            started.iter().map(|(node, why)| (node, format!("draining: {why}"))).collect();
        for batch in batches(&events) {
            join_all(
                batch.iter().map(|(node, text)| self.tell(node, false, "NoderollDraining", text)),
            )
            .await;
        }
        self.read_draining_pods(&mut pods).await?;

        let mut flights = self.flights(pods);
        let still_there = |uid: &_| {
            flights
                .iter()
                .flat_map(|it| &it.pods)
                .any(|it| it.pod.id.uid == *uid && it.pod.is_active())
        };
        self.take_back_replicas(|it| it.for_pod.as_ref().is_none_or(still_there)).await?;
        self.leave_balancers(&mut flights).await?;
        self.evict(&mut flights, &budgets, &mut tallies, &mut spares).await?;
        for flight in flights {
            self.settle(flight).await;
        }
        self.close_moves();
        Ok(())
    }

    async fn read_draining_pods(&self, pods: &mut PodsByNode) -> Result<()> {
        let unemptied = self
            .roll
            .drains()
            .filter(|it| it.emptied_at.is_none() && it.terminating_since.is_none());
        self.read_missing(unemptied.filter_map(|it| it.node.as_ref()), pods).await
    }

    async fn read_missing<'n>(
        &self,
        nodes: impl Iterator<Item = &'n NodeName>,
        pods: &mut PodsByNode,
    ) -> Result<()> {
        let names: Vec<_> = nodes.filter(|name| !pods.contains_key(*name)).collect();
        let queries: Vec<_> = names.iter().map(|name| PodQuery::OnNode(name)).collect();
        let lists = self.read_pods(&queries).await?;
        pods.extend(names.into_iter().cloned().zip(lists));
        Ok(())
    }

    /// Oldest first, so that nodes which compete for a budget finish one after another.
    fn flights(&mut self, mut pods: PodsByNode) -> Vec<Flight> {
        let now = self.now();
        let mut flights = Vec::new();
        for (group, record) in &mut self.roll.groups {
            let (stage, limits) =
                (record.stage, Limits::new(self.request, record.capacity.baseline, false));
            for (instance, drain) in
                record.drains.iter_mut().filter(|(_, it)| it.emptied_at.is_none())
            {
                let Some(name) = drain.node.clone() else {
                    // Terminate proves that it never became a node.
                    drain.emptied_at = Some(now);
                    continue;
                };
                let Some(listed) = pods.remove(&name) else { continue };
                let node = self.nodes.named(&name).map(|node| &**node);
                drain.note_pods(&listed);
                let pods = (listed.into_iter())
                    .map(|pod| Resident {
                        treatment: treatment(&pod, node, drain, self.request, now),
                        turn: turn(&pod, drain),
                        pod,
                    })
                    .filter(|it| !matches!(it.treatment, Treatment::Stays | Treatment::Returned))
                    .collect();
                let refusal =
                    self.refusals.get(name.as_str()).map(|it| Reason::Retrying(it.to_string()));
                let is_cordoned = node.is_none() || drain.cordoned_at.is_some();
                let flight = Flight {
                    group: group.clone(),
                    instance: instance.clone(),
                    node: name,
                    pods,
                    is_alive: node.is_some_and(|it| it.readiness == Readiness::Ready),
                    is_kept: is_kept(drain, stage, limits),
                    forced: drain.forced,
                    gate: refusal.or((!is_cordoned).then_some(Reason::CordonSettling)),
                    holds: Vec::new(),
                    has_progressed: false,
                };
                flights.push((drain.started_at, flight));
            }
        }
        flights.sort_by_key(|(started_at, _)| *started_at);
        flights.into_iter().map(|(_, flight)| flight).collect()
    }

    pub fn drain_of(&mut self, group: &GroupName, instance: &InstanceId) -> Option<&mut Drain> {
        self.roll.groups.get_mut(group)?.drains.get_mut(instance)
    }
}

pub(crate) fn budgets_of<'b>(pod: &Pod, budgets: &'b [Budget]) -> impl Iterator<Item = &'b Budget> {
    budgets.iter().filter(|budget| budget.covers(pod))
}
