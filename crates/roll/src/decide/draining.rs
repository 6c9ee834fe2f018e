//! The nodes that are being drained, each with the pods that have yet to leave it.

use crate::decide::pods::{Treatment, Turn, is_member, note_pods, treatment, turn};
use crate::decide::policy::{Limits, is_kept};
use crate::decide::prelude::*;

/// One node being drained, as this step sees it.
pub struct DrainingNode {
    pub group: GroupName,
    pub instance: InstanceId,
    pub node: NodeName,
    /// The pods that have to go, and have not.
    pub pods: Vec<PodToMove>,
    pub started_at: Timestamp,
    pub is_alive: bool,
    /// A canary's node, which outlives the bake.
    pub is_kept: bool,
    /// Its pods are deleted if need be, under `onBlocked: force`.
    pub forced: bool,
    pub surges_workloads: bool,
    /// Why no pod may be evicted yet.
    pub wait_reason: Option<Reason>,
    /// Why each pod is still there; the first is shown.
    pub pod_waits: Vec<Reason>,
    pub has_progressed: bool,
}

pub struct PodToMove {
    pub pod: Pod,
    pub treatment: Treatment,
    pub turn: Turn,
}

#[derive(Clone, Copy)]
pub struct PodOnNode<'p> {
    pub host: &'p DrainingNode,
    pub pod: &'p Pod,
}

/// Why pods stay, each with the instance that it is on.
pub type PodWaits = Vec<(InstanceId, Reason)>;

impl PodOnNode<'_> {
    /// Whether the pod's eviction leaves its workload short of something.
    pub fn counts(self) -> bool {
        self.pod.ready || (self.pod.running && is_member(self.pod) && self.host.is_alive)
    }

    pub fn waits_for(self, reason: Reason) -> (InstanceId, Reason) {
        (self.host.instance.clone(), reason)
    }
}

impl DrainingNode {
    /// Whether it is shutting down, if only since this step.
    pub fn is_leaving(&self, pod: &Pod) -> bool {
        self.pod_waits.iter().any(|it| matches!(it, Reason::ShuttingDown(id) if *id == pod.id))
    }

    /// When the last grace period ends, once every pod is shutting down.
    pub fn empty_by(&self, now: Timestamp) -> Option<Timestamp> {
        let pods = || self.pods.iter().map(|it| &it.pod);
        let grace = |pod: &Pod| after(now, SignedDuration::from_secs(pod.grace_seconds.into()));
        let ends = pods().map(|pod| pod.deletion_due.unwrap_or_else(|| grace(pod)));
        ends.max().filter(|_| pods().all(|pod| self.is_leaving(pod)))
    }

    pub fn has_active_pods(&self) -> bool {
        self.pods.iter().any(|it| it.pod.is_active())
    }
}

pub fn read_draining_pods(
    roll: &Roll,
    input: &Input,
    _: &mut Decision,
    pods: &mut PodsByNode,
) -> Asked<()> {
    let unemptied = roll.drains().filter(|it| !it.is_emptied() && !it.is_terminating());
    input.read_missing(unemptied.filter_map(|it| it.node.as_ref()), pods)
}

/// Oldest first, so that nodes which compete for a budget finish one after another.
pub fn draining_nodes(
    roll: &mut Roll,
    input: &Input,
    _: &mut Decision,
    mut pods: PodsByNode,
) -> Vec<DrainingNode> {
    let now = input.now();
    let mut hosts = Vec::new();
    for (group, record) in &mut roll.groups {
        let (stage, settings) = (record.stage(), input.request.of(group));
        let limits = Limits::new(input.request, group, record.capacity.baseline, false);

        for (instance, drain) in record.drains.iter_mut().filter(|(_, it)| it.is_under_way()) {
            let Some(name) = drain.node.clone() else {
                // Terminate proves that it never became a node.
                drain.phase.empty(now);
                continue;
            };
            let Some(listed) = pods.remove(&name) else { continue };
            let node = input.nodes.named(&name);
            note_pods(drain, &listed);
            let pods = (Rc::unwrap_or_clone(listed).into_iter())
                .map(|pod| PodToMove {
                    treatment: treatment(&pod, node, drain, &settings, now),
                    turn: turn(&pod, drain),
                    pod,
                })
                .filter(|it| !matches!(it.treatment, Treatment::Stays | Treatment::Returned))
                .collect();
            let refusal =
                input.refusals.get(&Subject::Node(name.clone())).cloned().map(Reason::Retrying);
            let is_cordoned = node.is_none() || drain.phase.cordoned_at().is_some();
            hosts.push(DrainingNode {
                started_at: drain.started_at,
                group: group.clone(),
                instance: instance.clone(),
                node: name,
                pods,
                is_alive: node.is_some_and(|it| it.readiness == Readiness::Ready),
                is_kept: is_kept(drain, stage, limits),
                forced: drain.forced,
                surges_workloads: settings.surge_workloads,
                wait_reason: refusal.or((!is_cordoned).then_some(Reason::CordonSettling)),
                pod_waits: Vec::new(),
                has_progressed: false,
            });
        }
    }
    hosts.sort_by_key(|it| it.started_at);
    hosts
}

#[cfg(test)]
mod tests;
