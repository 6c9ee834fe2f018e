//! Picks the pods that leave in one round: those that their workloads can spare, and that have room.
//!
//! Room is checked before each eviction, since other pods take it while a drain goes on.

use std::collections::{BTreeMap, BTreeSet};

use super::Flight;
use super::disks::{describe, local_volumes};
use super::pace::Spent;
use super::place::zone_wanted;
use super::spares::{Reach, Spares};
use super::treatment::Turn;
use crate::Result;
use crate::capacity::should_decrement;
use crate::fit::Room;
use crate::journal::{Drain, Purpose, Returns};
use crate::model::{Budget, Pod, Uid};
use crate::pass::Pass;
use crate::reason::Reason;
use crate::survey::View;
use crate::workloads::Tallies;

/// A pod, and the index of its node's flight.
#[derive(Clone, Copy)]
pub(super) struct Seat<'p> {
    pub flight: usize,
    pub pod: &'p Pod,
}

/// What one pass decides, for all nodes in flight.
#[derive(Default)]
pub(super) struct Round<'p> {
    pub departures: Vec<(Seat<'p>, Returns)>,
    /// Pods that wait for others of their budget or workload, or for others to land.
    pub queued: Vec<Seat<'p>>,
    pub holds: Vec<(usize, Reason)>,
    /// Pods that are found to have no place until their node is gone.
    pub with_node: Vec<Seat<'p>>,
    /// Flights that one more instance could help, and why.
    pub short_of_room: Vec<(usize, Reason)>,
    /// Whether more destinations could change the round.
    is_crowded: bool,
    has_homeless: bool,
}

/// What the pods that are due ask of the cluster.
struct Demand<'d, 'p> {
    flights: &'p [Flight],
    due: &'d [Seat<'p>],
    budgets: &'d [Budget],
    tallies: &'d Tallies,
    views: &'d [View],
    needs_room: BTreeSet<&'p Uid>,
    /// Pods that had no node before the roll, and are owed none.
    borrowers: BTreeSet<Uid>,
    /// The local volume of each pod that has one.
    on_disk: BTreeMap<&'p Uid, String>,
}

impl Pass<'_> {
    pub(super) async fn pick<'p>(
        &self,
        flights: &'p [Flight],
        due: &[Seat<'p>],
        budgets: &[Budget],
        tallies: &Tallies,
        spares: &mut Spares,
    ) -> Result<Round<'p>> {
        let counted = due
            .iter()
            .filter(|it| it.pod.has_successor() && self.counts(&flights[it.flight], it.pod));
        let counted: Vec<_> = counted.filter(|it| flights[it.flight].is_alive).collect();
        let is_hopeful = |it: &&Seat<'_>| {
            self.hold(&flights[it.flight], it.pod, budgets, tallies, &mut Spent::default())
                .is_none()
        };
        let views = self.views();
        let mut demand = Demand {
            flights,
            due,
            budgets,
            tallies,
            views: &views,
            needs_room: BTreeSet::new(),
            borrowers: BTreeSet::new(),
            on_disk: BTreeMap::new(),
        };
        for Seat { flight, pod } in due.iter().filter(|it| !it.pod.claims.is_empty()) {
            let Some(node) = self.nodes.named(&flights[*flight].node) else { continue };
            let volumes =
                local_volumes(spares.volumes(self).await?, node, &[pod], &BTreeSet::new());
            let own = volumes.into_iter().find(|it| it.is_claimed_by(pod));
            demand.on_disk.extend(own.map(|it| (&pod.id.uid, describe(it))));
        }

        let mut leaving: Vec<_> = counted.iter().map(|it| it.pod).collect();
        demand.borrowers = self.borrowers(&leaving, tallies);

        let is_surged =
            |pod: &Pod| self.roll.scaled.iter().any(|it| it.for_pod.as_ref() == Some(&pod.id.uid));
        leaving.retain(|pod| {
            !demand.borrowers.contains(&pod.id.uid)
                && !is_surged(pod)
                && !demand.on_disk.contains_key(&pod.id.uid)
        });
        if leaving.is_empty() || !counted.iter().any(is_hopeful) {
            return Ok(self.pick_within(&demand, None));
        }
        demand.needs_room = leaving.iter().map(|pod| &pod.id.uid).collect();

        let mut arriving = self.arriving(tallies);
        // Until an extra replica has its place, the pod that it stands in for claims one for it.
        let is_unplaced = |pod: &&Pod| {
            let fellows = self.move_of(pod).map(|it| tallies.pods(&self.roll.moves[it].workload));
            fellows.is_some_and(|it| {
                it.iter().filter(|it| it.is_active() && it.node.is_some()).count() < 2
            })
        };
        arriving.extend(
            counted.iter().map(|it| it.pod).filter(|pod| is_surged(pod)).filter(is_unplaced),
        );
        let in_flight: Vec<_> =
            views.iter().filter(|view| flights.iter().any(|it| it.group == view.name)).collect();
        let mut reach = Reach::Newest;
        loop {
            let layout =
                spares.layout(self, reach, &in_flight, &[&leaving[..], &arriving].concat()).await?;
            let round =
                self.pick_within(&demand, Some(&mut Room::new(&leaving, &arriving, &layout)));
            reach = match reach {
                Reach::Newest if round.is_crowded || round.has_homeless => Reach::Spares,
                Reach::Spares if round.has_homeless => Reach::All,
                _ => return Ok(round),
            };
        }
    }

    fn pick_within<'s, 'p>(
        &'s self,
        demand: &Demand<'_, 'p>,
        mut room: Option<&mut Room<'s>>,
    ) -> Round<'p>
    where
        'p: 's,
    {
        let Demand { flights, budgets, tallies, .. } = *demand;
        let (mut round, mut spent) = (Round::default(), Spent::default());
        let mut homeless: BTreeMap<usize, Vec<(Seat<'p>, Reason)>> = BTreeMap::new();
        let mut going = Vec::new();
        // A borrower's successor would take the room of pods that are owed it.
        let is_contested = !demand.borrowers.is_empty()
            && (demand
                .due
                .iter()
                .any(|it| !demand.borrowers.contains(&it.pod.id.uid) && it.pod.ready)
                || !self.arriving(tallies).is_empty());
        for &seat in demand.due {
            let Seat { flight, pod } = seat;
            let lack = match (demand.on_disk.get(&pod.id.uid), &mut room) {
                (Some(volume), _) => Some(Reason::LocalVolume(volume.clone())),
                (None, Some(room)) if demand.needs_room.contains(&pod.id.uid) => {
                    room.why_no_place(pod).map(|why| Reason::NoPlace { pod: pod.id.clone(), why })
                }
                (None, _) => None,
            };
            if let Some(reason) = lack {
                round.has_homeless |= matches!(reason, Reason::NoPlace { .. });
                homeless.entry(flight).or_default().push((seat, reason));
            } else if demand.borrowers.contains(&pod.id.uid) && is_contested {
                round.holds.push((flight, Reason::GoesLast(pod.id.clone())));
                round.queued.push(seat);
            } else if let Some(reason) =
                self.hold(&flights[flight], pod, budgets, tallies, &mut spent)
            {
                round.holds.push((flight, reason));
                round.queued.push(seat);
            } else {
                going.push(seat);
            }
        }

        let claimants: Vec<_> = going
            .iter()
            .map(|it| it.pod)
            .filter(|pod| demand.needs_room.contains(&pod.id.uid))
            .collect();
        let admitted = room.as_ref().map(|room| room.admit(&claimants)).unwrap_or_default();
        for seat in going {
            if demand.needs_room.contains(&seat.pod.id.uid) && !admitted.contains(&seat.pod.id) {
                round.holds.push((seat.flight, Reason::AwaitsRoom(seat.pod.id.clone())));
                round.queued.push(seat);
                round.is_crowded = true;
            } else {
                round.departures.push((seat, Returns::AtOnce));
            }
        }
        for pods in homeless.into_values() {
            self.send_with_node(demand, room.as_deref_mut(), pods, &mut spent, &mut round);
        }
        round
    }

    /// For the pods of one node that have no place now. If the node's end would give them one,
    /// they go last, and all together: one that stayed would keep the others from theirs.
    fn send_with_node<'s, 'p>(
        &'s self,
        demand: &Demand<'_, 'p>,
        mut room: Option<&mut Room<'s>>,
        pods: Vec<(Seat<'p>, Reason)>,
        spent: &mut Spent,
        round: &mut Round<'p>,
    ) where
        'p: 's,
    {
        let Some(&(Seat { flight: index, .. }, _)) = pods.first() else { return };
        let flight = &demand.flights[index];
        let Some(view) = demand.views.iter().find(|it| it.name == flight.group) else { return };
        let machine = view.machines.iter().find(|it| it.id == flight.instance);
        let has_disk = |pod: &Pod| demand.on_disk.contains_key(&pod.id.uid);
        let placeless: Vec<_> =
            pods.iter().map(|(it, _)| it.pod).filter(|pod| !has_disk(pod)).collect();
        if placeless.len() < pods.len() && !self.may_delete_volumes(machine) {
            round.holds.extend(
                pods.into_iter().filter(|(it, _)| has_disk(it.pod)).map(|(_, why)| (index, why)),
            );
            return;
        }
        // Where others are about to land, a spread may open.
        let is_in_flux = !placeless.is_empty()
            && (room.as_ref().is_some_and(|it| it.has_arrivals())
                || round.departures.iter().any(|(it, returns)| {
                    *returns == Returns::AtOnce && demand.needs_room.contains(&it.pod.id.uid)
                }));
        if is_in_flux {
            round.queued.extend(pods.iter().map(|(seat, _)| *seat));
            round
                .holds
                .extend(placeless.iter().map(|pod| (index, Reason::AwaitsRoom(pod.id.clone()))));
            return;
        }

        let is_replaced_after = view.limits.surge == 0
            && machine.is_some_and(|it| !should_decrement(view, it, self.is_frozen()));
        let has_place_after = placeless.is_empty()
            || is_replaced_after
            || room
                .as_ref()
                .is_some_and(|it| it.fits_after(&placeless, &self.ends(view, &flight.node)));
        let is_last = |pod: &Pod| {
            flight.pods.iter().any(|it| it.pod.id == pod.id && it.turn == Turn::WithNode)
        };
        if has_place_after && !pods.iter().all(|(it, _)| is_last(it.pod)) {
            round.with_node.extend(pods.iter().map(|(seat, _)| *seat));
            round.holds.extend(
                pods.iter().map(|(it, _)| (index, Reason::GoesWithNode(it.pod.id.clone()))),
            );
            return;
        }
        if has_place_after {
            let mut trial = spent.clone();
            let mut holds = pods.iter().map(|(it, _)| {
                self.hold(flight, it.pod, demand.budgets, demand.tallies, &mut trial)
            });
            let Some((position, hold)) =
                holds.by_ref().enumerate().find_map(|(position, it)| Some((position, it?)))
            else {
                let returns =
                    |pod| if has_disk(pod) { Returns::Perhaps } else { Returns::AfterTermination };
                round.departures.extend(pods.iter().map(|(seat, _)| (*seat, returns(seat.pod))));
                *spent = trial;
                return;
            };
            // The first may only have to wait its turn.
            if position == 0 || placeless.is_empty() {
                round.queued.extend(pods.iter().map(|(seat, _)| *seat));
                round.holds.push((index, hold));
                return;
            }
        }

        let node = self.nodes.named(&flight.node);
        for (Seat { pod, .. }, lack) in pods.into_iter().filter(|(it, _)| !has_disk(it.pod)) {
            let zone = room
                .as_deref_mut()
                .zip(node)
                .and_then(|(room, node)| zone_wanted(room, pod, view, node));
            let is_freed_by_an_end = !pod.needs.spreads.is_empty() && self.has_node_ending();
            round
                .short_of_room
                .extend((!is_freed_by_an_end).then(|| (index, zone.unwrap_or(lack.clone()))));
            round.queued.push(Seat { flight: index, pod });
            round.holds.push((index, lack));
        }
    }

    fn has_node_ending(&self) -> bool {
        let is_ending = |it: &Drain| it.emptied_at.is_some() && it.purpose != Purpose::Canary;
        self.roll.drains().any(is_ending) || !self.dying_nodes().is_empty()
    }
}
