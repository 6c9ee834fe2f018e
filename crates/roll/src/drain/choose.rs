//! Looks at the pods of the nodes that may go, and starts their drains or holds them back.

use super::disks::{describe, local_volumes};
use super::opening::{Opening, opening};
use super::place::{Known, depends_on_fellows};
use super::spares::Spares;
use super::treatment::{Block, budget_block, moves, outlasts_budget, own_block};
use super::{PodsByNode, budgets_of};
use crate::Result;

use crate::journal::{Purpose, Reluctance};
use crate::model::{Budget, InstanceId, NodeName, Pod};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::reason::Reason;
use crate::request::{OnBlocked, format_duration};
use crate::survey::{Machine, View};
use crate::timing::{BRIEFLY, SURPLUS_HELD, after};
use crate::workloads::Tallies;

/// Nodes whose pods are read in vain before a pass leaves the choice to the next.
const MOST_LOOKS: usize = 12;
/// Nodes compared to find the emptiest.
const EMPTIEST_OF: usize = 8;

/// What one pass has learnt while choosing.
struct Search<'s> {
    budgets: &'s [Budget],
    pods: &'s mut PodsByNode,
    spares: &'s mut Spares,
    tallies: &'s mut Tallies,
    held: Vec<(InstanceId, String, Reason)>,
    looks: usize,
}

impl Pass<'_> {
    /// Starts the drains that there is room for. Returns their nodes, and why each goes.
    pub(super) async fn choose(
        &mut self,
        budgets: &[Budget],
        pods: &mut PodsByNode,
        spares: &mut Spares,
        tallies: &mut Tallies,
    ) -> Result<Vec<(NodeName, String)>> {
        let mut started = Vec::new();
        let mut search = Search { budgets, pods, spares, tallies, held: Vec::new(), looks: 0 };
        for mut view in self.views() {
            (search.held, search.looks) = (Vec::new(), 0);
            // Most of those that there is room for will go, so they are read in one go.
            let likely = opening(self, &view)
                .into_iter()
                .flat_map(|it| it.machines)
                .take(view.room() as usize);
            self.read_missing(likely.filter_map(|it| Some(&it.node.as_ref()?.name)), search.pods)
                .await?;
            while !self.context.out_of_time() {
                let Some(opening) = opening(self, &view) else { break };
                let Some((id, reluctance)) = self.look(&view, &opening, &mut search).await? else {
                    break;
                };
                let (purpose, now) = (opening.purpose, self.now());
                let Some(machine) = view.machines.iter_mut().find(|it| it.id == id) else { break };
                let record = self.record(&view.name);
                let is_as_hoped = reluctance <= machine.reluctance && reluctance < Reluctance::Held;
                machine.reluctance = reluctance;
                record.member(&id).reluctance = reluctance;
                if is_as_hoped {
                    machine.draining = true;
                    record.start_drain(machine, purpose, now);
                    record.canary.chosen |= purpose == Purpose::Canary;
                    let why =
                        machine.outdated.clone().unwrap_or_else(|| "it is surplus".to_owned());
                    started.extend(machine.node.as_ref().map(|node| (node.name.clone(), why)));
                    self.again_in(BRIEFLY);
                }
            }
            self.handle_held(&view, std::mem::take(&mut search.held));
        }
        Ok(started)
    }

    /// Reads the pods of the most promising machine. `None` when there is no more to look at.
    async fn look(
        &mut self,
        view: &View,
        opening: &Opening<'_>,
        search: &mut Search<'_>,
    ) -> Result<Option<(InstanceId, Reluctance)>> {
        let is_held = |it: &Machine| search.held.iter().any(|(id, ..)| *id == it.id);
        let open: Vec<_> = opening.machines.iter().copied().filter(|it| !is_held(it)).collect();
        let Some(&best) = open.first() else { return Ok(None) };
        if search.looks >= MOST_LOOKS {
            if best.reluctance < Reluctance::Held {
                search.held.clear();
                self.again_in(0);
            }
            return Ok(None);
        }
        if best.node.is_none() {
            return Ok(Some((best.id.clone(), Reluctance::None)));
        }

        let is_surplus = opening.purpose == Purpose::Surplus;
        let rivals = open
            .into_iter()
            .filter(|it| it.reluctance == best.reluctance && (is_surplus || it.zone == best.zone));
        let contested = self.contested_budgets(search);
        let mut chosen: Option<(usize, &Machine, NodeName)> = None;
        for machine in rivals.take(if is_surplus { EMPTIEST_OF } else { 2 }) {
            let Some(node) = &machine.node else { continue };
            self.read_missing(std::iter::once(&node.name), search.pods).await?;
            let moving = search.pods[&node.name].iter().filter(|pod| moves(pod));
            let cost = match opening.purpose {
                Purpose::Surplus => moving.count(),
                // A canary with no pod to move would show nothing.
                Purpose::Canary => {
                    usize::from(moving.filter(|pod| pod.ready && pod.has_successor()).count() == 0)
                }
                Purpose::Replace => {
                    moving.filter(|pod| contested.iter().any(|it| it.covers(pod))).count()
                }
            };
            if chosen.as_ref().is_none_or(|(least, ..)| cost < *least) {
                chosen = Some((cost, machine, node.name.clone()));
            }
            if cost == 0 {
                break;
            }
        }
        let Some((_, machine, node)) = chosen else { return Ok(None) };

        let pods: Vec<_> = search.pods[&node].iter().filter(|pod| moves(pod)).collect();
        let may_force = self.request.on_blocked == OnBlocked::Force && !is_surplus;
        let needs_count = |pod: &&Pod| {
            pod.is_controlled_by("StatefulSet")
                || depends_on_fellows(pod)
                || self.roll.may_have_borrowed_room(pod)
        };
        let counted: Vec<_> =
            pods.iter().copied().filter(needs_count).filter(|_| !machine.is_dead()).collect();
        self.open_moves(search.tallies, &counted).await?;
        let blocked = self.blocked_pod(&pods, search.budgets, search.tallies);
        let reluctance = if blocked.is_some() {
            Reluctance::Closed
        } else {
            self.reluctance(&pods, search.budgets)
        };
        let mut disk = None;
        if let Some(object) =
            machine.node.as_ref().filter(|_| !self.may_delete_volumes(Some(machine)))
        {
            let all: Vec<_> = search.pods[&node].iter().collect();
            let volumes = local_volumes(
                search.spares.volumes(self).await?,
                object,
                &all,
                &Default::default(),
            );
            disk = volumes.first().map(|it| Reason::LocalVolume(describe(it)));
        }
        let hold = match disk.or(blocked.filter(|_| !may_force)) {
            None if !machine.is_dead() => {
                let known =
                    Known { pods: search.pods, budgets: search.budgets, tallies: search.tallies };
                self.lack_of_room(search.spares, view, machine, &known).await?
            }
            hold => hold,
        };
        if hold.is_some() || reluctance > machine.reluctance {
            search.looks += 1;
        }
        let reluctance = if hold.is_some() { Reluctance::Held } else { reluctance };
        search.held.extend(hold.map(|reason| (machine.id.clone(), node.to_string(), reason)));
        Ok(Some((machine.id.clone(), reluctance)))
    }

    fn contested_budgets<'b>(&self, search: &Search<'b>) -> Vec<&'b Budget> {
        let draining = self.roll.drains().filter_map(|drain| search.pods.get(drain.node.as_ref()?));
        let pods: Vec<_> = draining.flatten().collect();
        search.budgets.iter().filter(|budget| pods.iter().any(|pod| budget.covers(pod))).collect()
    }

    fn blocked_pod(&self, pods: &[&Pod], budgets: &[Budget], tallies: &Tallies) -> Option<Reason> {
        pods.iter().find_map(|pod| {
            let surges = self.request.surge_workloads && pod.is_controlled_by("ReplicaSet");
            let lasts = |block: &Block| {
                pod.ready && (!outlasts_budget(pod) || matches!(block, Block::TwoBudgets(..)))
            };
            // A member that we took is on its way back, and the pace sees to that.
            let is_own_doing =
                self.move_of(pod).is_some_and(|index| self.roll.moves[index].is_awaited());
            let block = own_block(pod, self.request)
                .or_else(|| budget_block(pod, budgets, surges).filter(lasts))
                .or_else(|| {
                    self.member_block(pod, tallies).filter(|_| pod.ready && !is_own_doing)
                })?;
            Some(Reason::PodBlocks { pod: pod.id.clone(), why: block.to_string() })
        })
    }

    fn reluctance(&self, pods: &[&Pod], budgets: &[Budget]) -> Reluctance {
        let is_ours = |budget: &Budget| {
            self.roll.moves.iter().any(|it| it.workload.namespace == budget.namespace)
        };
        let is_closed = |budget: &Budget| {
            budget.disruptions_allowed == 0 && !budget.never_allows() && !is_ours(budget)
        };
        if pods.iter().any(|pod| {
            pod.ready && !outlasts_budget(pod) && budgets_of(pod, budgets).any(is_closed)
        }) {
            Reluctance::Closed
        } else if pods.iter().any(|pod| pod.runs_once) {
            Reluctance::Job
        } else {
            Reluctance::None
        }
    }

    /// When every node that could go is held back: asks for an extra, waits, then gives up.
    fn handle_held(&mut self, view: &View, held: Vec<(InstanceId, String, Reason)>) {
        let (now, request) = (self.now(), self.request);
        let record = self.record(&view.name);
        let is_place =
            |reason: &Reason| !matches!(reason, Reason::PodBlocks { .. } | Reason::LocalVolume(_));
        let Some((_, _, reason)) =
            held.iter().find(|(.., reason)| is_place(reason)).or(held.first())
        else {
            record.held_since = None;
            return;
        };
        let timeout = match (view.stage, is_place(reason)) {
            (Stage::Returning, _) => SURPLUS_HELD,
            (_, true) => request.workload_timeout,
            (_, false) => request.drain_timeout,
        };
        let is_stuck = record.drains.is_empty() && view.is_settled();
        if is_stuck && is_place(reason) && self.add_extra(view, reason) {
            return;
        }
        let record = self.record(&view.name);
        record.held_since = is_stuck.then(|| record.held_since.unwrap_or(now));
        let deadline = after(record.held_since.unwrap_or(now), timeout);
        if now < deadline {
            for (_, label, reason) in &held {
                self.wait(label, reason, deadline);
            }
            return;
        }
        for (instance, label, reason) in &held {
            let problem =
                format!("could not be drained for {}: {reason}", format_duration(timeout));
            self.give_up_on(&view.name, instance, label, &problem);
        }
        self.again_in(0);
    }
}
