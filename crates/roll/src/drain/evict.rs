//! Journals one round of evictions, and sends them.

use std::collections::BTreeSet;

use futures::future::join_all;

use super::round::{Round, Seat};
use super::spares::Spares;
use super::treatment::{Treatment, Turn, loss, may_return};
use super::{Flight, Resident, budgets_of};
use crate::context::batches;
use crate::journal::{Purpose, Returns};
use crate::model::{Budget, Pod};
use crate::pass::Pass;
use crate::reason::Reason;
use crate::report::Note;
use crate::survey::Machine;
use crate::timing::{CONTROLLER_REACTS, after, has_lasted};
use crate::workloads::{Tallies, is_starting};
use crate::{Error, Eviction, Result};

impl Pass<'_> {
    pub(super) async fn evict(
        &mut self,
        flights: &mut [Flight],
        budgets: &[Budget],
        tallies: &mut Tallies,
        spares: &mut Spares,
    ) -> Result<()> {
        let mut holds = Vec::new();
        let mut due = self.due_pods(flights, &mut holds);
        self.start_extra_replicas(flights, &due, tallies).await?;
        due.retain(|it| {
            let gate = flights[it.flight].gate.clone();
            gate.map(|reason| holds.push((it.flight, reason))).is_none()
        });
        // Owners are read only for pods that their budget would let go.
        let is_open = |pod: &Pod| budgets_of(pod, budgets).all(|it| it.disruptions_allowed > 0);
        let is_hopeful = |Seat { flight, pod }: &&Seat<'_>| {
            self.counts(&flights[*flight], pod)
                && (flights[*flight].forced || !pod.ready || is_open(pod))
        };
        let hopeful: Vec<_> = due.iter().filter(is_hopeful).map(|it| it.pod).collect();
        self.open_moves(tallies, &hopeful).await?;

        let mut round = self.pick(flights, &due, budgets, tallies, spares).await?;
        for (seat, returns) in &round.departures {
            self.note_departure(&flights[seat.flight], seat.pod, *returns, budgets, tallies);
        }
        for Seat { flight, pod } in &round.with_node {
            let drain = self.drain_of(&flights[*flight].group, &flights[*flight].instance);
            drain.into_iter().for_each(|it| it.with_node.extend([pod.id.uid.clone()]));
            self.again_in(1);
        }
        let accepted = self.send(flights, &mut round).await?;
        let mut progressed = self.progressed(flights, &round.queued, &accepted, budgets, tallies);
        for (flight, lack) in &round.short_of_room {
            let view = self.view(&flights[*flight].group).filter(|view| view.limits.surge > 0);
            let (now, timeout) = (self.now(), self.request.node_ready_timeout);
            let is_coming = |it: &Machine| {
                it.is_booting() && it.unproven_since.is_some_and(|at| !has_lasted(at, timeout, now))
            };
            progressed.extend(
                view.filter(|view| self.add_extra(view, lack) || view.count(is_coming) > 0)
                    .map(|_| *flight),
            );
        }

        holds.extend(round.holds);
        // What blocks a node says more than what is merely on its way out.
        holds.sort_by_key(|(_, reason)| {
            matches!(
                reason,
                Reason::ShuttingDown(_) | Reason::GoesLast(_) | Reason::GoesWithNode(_)
            )
        });
        for (flight, reason) in holds {
            flights[flight].holds.push(reason);
        }
        for flight in progressed {
            flights[flight].has_progressed = true;
        }
        Ok(())
    }

    /// The flights whose deadline starts over. Waiting in a queue that moves is progress too.
    fn progressed(
        &self,
        flights: &[Flight],
        queued: &[Seat<'_>],
        accepted: &[Seat<'_>],
        budgets: &[Budget],
        tallies: &Tallies,
    ) -> Vec<usize> {
        let now = self.now();
        // A controller that we cannot tell from the last may put pods past the cordon without end.
        let came_back = |seat: &&Seat<'_>| {
            let flight = &flights[seat.flight];
            let drain =
                self.roll.groups.get(&flight.group).and_then(|it| it.drains.get(&flight.instance));
            drain
                .and_then(|it| it.cordoned_at)
                .is_some_and(|at| seat.pod.created_at > after(at, CONTROLLER_REACTS))
        };
        let mut moving: BTreeSet<_> =
            accepted.iter().filter_map(|it| self.move_of(it.pod)).collect();
        let in_grace = |pod: &Pod| pod.deletion_due.is_some_and(|due| now < due);
        let moves = self.roll.moves.iter().enumerate();
        moving.extend(
            moves
                .filter(|(_, it)| it.missing > 0 && tallies.pods(&it.workload).iter().any(in_grace))
                .map(|(index, _)| index),
        );
        let spent: Vec<_> = budgets
            .iter()
            .filter(|budget| accepted.iter().any(|it| budget.covers(it.pod)))
            .collect();
        let is_moving = |seat: &&Seat<'_>| match self.move_of(seat.pod) {
            Some(index) if moving.contains(&index) => true,
            // Its own workload is whole, so it waits for others: of its owner, or in its way.
            index
                if index.is_none_or(|it| self.roll.moves[it].missing == 0)
                    && budgets_of(seat.pod, budgets).all(|it| it.disruptions_allowed > 0) =>
            {
                !accepted.is_empty()
            }
            _ => spent.iter().any(|budget| budget.covers(seat.pod)),
        };
        let accepted = accepted.iter().filter(|it| !came_back(it));
        queued.iter().filter(is_moving).chain(accepted).map(|it| it.flight).collect()
    }

    /// The pods whose own turn has come.
    fn due_pods<'p>(
        &self,
        flights: &'p [Flight],
        holds: &mut Vec<(usize, Reason)>,
    ) -> Vec<Seat<'p>> {
        let now = self.now();
        let may_follow = |it: &Resident| it.turn > Turn::First || !it.pod.needs.affinity.is_empty();
        let mut due = Vec::new();
        for (index, flight) in flights.iter().enumerate() {
            let first_turn = flight.pods.iter().map(|it| it.turn).min().unwrap_or(Turn::First);
            // Pods with affinity to a critical one have no place until it has moved.
            let is_awaited_elsewhere = flight.pods.iter().all(may_follow);
            for Resident { pod, treatment, turn } in &flight.pods {
                let id = pod.id.clone();
                let hold = match treatment {
                    Treatment::Leaving => Some(Reason::ShuttingDown(id)),
                    Treatment::Blocks(block) if !flight.forced => {
                        Some(Reason::PodBlocks { pod: id, why: block.to_string() })
                    }
                    Treatment::RunsOnce => Some(Reason::RunsOnce(id)),
                    _ if *turn == Turn::WithNode && (first_turn < *turn || flight.is_kept) => {
                        Some(Reason::GoesWithNode(id))
                    }
                    _ if first_turn < *turn
                        && !(*turn == Turn::Critical && is_awaited_elsewhere) =>
                    {
                        Some(Reason::GoesLast(id))
                    }
                    // It could turn ready between our list and the eviction, and go uncounted.
                    _ if flight.is_alive && pod.has_successor() && is_starting(pod, now) => {
                        Some(Reason::PodStarting { pod: id, trouble: String::new() })
                    }
                    _ => None,
                };
                match hold {
                    Some(reason) => holds.push((index, reason)),
                    None => due.push(Seat { flight: index, pod }),
                }
            }
        }
        // A set's unready members go first.
        due.sort_by_key(|it| it.pod.ready);
        due
    }

    fn note_departure(
        &mut self,
        flight: &Flight,
        pod: &Pod,
        returns: Returns,
        budgets: &[Budget],
        tallies: &Tallies,
    ) {
        let now = self.now();
        let (index, is_behind) = (
            self.move_of(pod).filter(|_| self.counts(flight, pod)),
            self.is_behind_sick_member(pod, tallies),
        );
        let Some(drain) = self.drain_of(&flight.group, &flight.instance) else { return };
        let is_watched = drain.purpose == Purpose::Canary && returns != Returns::Perhaps;
        if may_return(pod) {
            drain.returning_owners.extend(pod.controller.iter().map(|owner| owner.uid.clone()));
        }
        loss(pod, &flight.node).into_iter().for_each(|note| self.roll.lost.add(note));
        if is_behind && pod.ready {
            let reason =
                "was forced out, and is not made again until the members below it are ready";
            self.roll.lost.add(Note::new(format!("pod {}", pod.id), reason));
        }
        let Some(index) = index else { return };
        let it = &mut self.roll.moves[index];
        it.begin_eviction(pod, &flight.group, &flight.instance, now);
        // A sick member keeps its set from making this one again, and is not ours to mend.
        it.returns = it.returns.max(if is_behind { Returns::Perhaps } else { returns });
        // An extra replica is judged by the list itself.
        let is_surged = self.roll.scaled.iter().any(|scaled| scaled.workload == it.workload);
        it.budget = budgets_of(pod, budgets)
            .next()
            .filter(|_| !is_surged && !flight.forced)
            .map(|it| it.name.clone());
        if is_watched && !is_behind {
            it.awaited_by.insert(flight.group.clone());
            it.watched_by.insert(flight.group.clone());
        }
    }

    /// The eviction is known to have had no effect.
    fn retract_departure(&mut self, flight: &Flight, pod: &Pod) {
        if let Some(index) = self.move_of(pod) {
            self.roll.moves[index].retract_eviction(pod, &flight.instance);
        }
        loss(pod, &flight.node).iter().for_each(|note| self.roll.lost.retract(note));
    }

    /// Returns the departures that were accepted.
    async fn send<'p>(
        &mut self,
        flights: &[Flight],
        round: &mut Round<'p>,
    ) -> Result<Vec<Seat<'p>>> {
        let mut accepted = Vec::new();
        if round.departures.is_empty() {
            return Ok(accepted);
        }
        self.commit().await?;
        let cluster = self.context.cluster;
        for (index, batch) in batches(&round.departures).enumerate() {
            // One batch always goes, or slow reads would stop the roll for good.
            if index > 0 && self.context.out_of_time() {
                self.again_in(0);
                break;
            }
            self.fence().await?;
            let calls = batch.iter().map(|(Seat { flight, pod }, _)| async move {
                match cluster.evict(&pod.id).await? {
                    Eviction::Refused(_) if flights[*flight].forced => {
                        cluster.delete_pod(&pod.id).await.map(|()| Eviction::Accepted)
                    }
                    answer => Ok(answer),
                }
            });
            let mut failure = None;
            for (&(seat, _), answer) in batch.iter().zip(join_all(calls).await) {
                let Seat { flight, pod } = seat;
                match answer {
                    Ok(Eviction::Accepted | Eviction::Gone) => {
                        tracing::info!(pod = %pod.id, node = %flights[flight].node, "evicted");
                        round.holds.push((flight, Reason::ShuttingDown(pod.id.clone())));
                        accepted.push(seat);
                        if let Some(index) = self.move_of(pod) {
                            self.roll.moves[index].progress_at = self.context.now();
                        }
                    }
                    Ok(Eviction::Refused(message)) | Err(Error::Refused { cause: message, .. }) => {
                        round.holds.push((
                            flight,
                            Reason::EvictionRefused { pod: pod.id.clone(), message },
                        ));
                        round.queued.push(seat);
                        self.retract_departure(&flights[flight], pod);
                    }
                    Err(error) => {
                        if matches!(error, Error::Denied { .. }) {
                            self.retract_departure(&flights[flight], pod);
                        }
                        failure = Some(Error::least_clear(failure, error));
                    }
                }
            }
            failure.map_or(Ok(()), Err)?;
        }
        Ok(accepted)
    }
}
