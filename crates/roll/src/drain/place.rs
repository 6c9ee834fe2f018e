//! Before a drain: would the node's pods find a place on the nodes that really exist?

use super::disks::local_volumes;
use super::spares::{Reach, Spares};
use super::treatment::moves;
use super::{PodsByNode, budgets_of};
use crate::Result;
use crate::fit::{self, Ends, Fit, Room};
use crate::model::{Budget, Node, Pod, Zone};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::reason::Reason;
use crate::survey::{Machine, View};
use crate::workloads::{Tallies, most_away};

/// What a pass knows of the pods that might move.
pub(super) struct Known<'k> {
    pub pods: &'k PodsByNode,
    pub budgets: &'k [Budget],
    pub tallies: &'k Tallies,
}

impl Pass<'_> {
    /// Why the machine's pods have nowhere to go.
    pub(super) async fn lack_of_room(
        &self,
        spares: &mut Spares,
        view: &View,
        machine: &Machine,
        known: &Known<'_>,
    ) -> Result<Option<Reason>> {
        let is_replacing = view.stage != Stage::Returning;
        if !is_replacing
            && machine.unusable.is_none()
            && let Some(it) = self.roll.moves.iter().find(|it| it.awaits_room())
        {
            return Ok(Some(Reason::KeptForRoom(it.workload.clone())));
        }
        // With no surge the place comes after the termination, and the request has accepted that.
        let is_replaced_after =
            view.limits.surge == 0 && view.count(|it| !it.draining) <= view.goal();
        let Some(node) = machine.node.as_deref().filter(|_| !(is_replaced_after && is_replacing))
        else {
            return Ok(None);
        };

        let volumes = spares.volumes(self).await?;
        let draining = self.roll.drains().filter_map(|it| self.nodes.named(it.node.as_ref()?));
        let mut displaced = Vec::new();
        for node in draining.map(|it| &**it).chain([node]) {
            let pods = known.pods.get(&node.name).into_iter().flatten();
            let has_local_volume = |pod: &Pod| {
                !pod.claims.is_empty()
                    && local_volumes(volumes, node, &[pod], &Default::default())
                        .iter()
                        .any(|it| it.is_claimed_by(pod))
            };
            displaced.extend(
                pods.filter(|pod| moves(pod) && pod.has_successor() && !has_local_volume(pod)),
            );
        }
        let borrowers = self.borrowers(&displaced, known.tallies);
        displaced.retain(|pod| !borrowers.contains(&pod.id.uid));
        let own: Vec<_> =
            displaced.iter().copied().filter(|pod| pod.node.as_ref() == Some(&node.name)).collect();
        if own.is_empty() {
            return Ok(None);
        }
        if is_replacing
            && view.limits.surge > 0
            && !has_spare_in_zone(view, machine)
            && let Some(pod) = own.iter().find(|pod| fit::is_tied_to_zone(pod, volumes))
        {
            return Ok(Some(Reason::NoSpareInZone {
                pod: pod.id.clone(),
                zone: machine.zone.clone(),
            }));
        }

        displaced
            .extend(self.arriving(known.tallies).into_iter().filter(|pod| !pod.is_unschedulable()));
        let layout = spares.layout(self, Reach::Spares, &[view], &displaced).await?;
        if fit::check(&displaced, &layout) == Fit::Fits {
            return Ok(None);
        }
        let mut layout = spares.layout(self, Reach::All, &[view], &displaced).await?;
        let dying = self.dying_nodes();
        layout.others.retain(|it| !dying.contains(&it.name));
        // Pods already in flight may have no place through no fault of this node's.
        let fit = match fit::check(&displaced, &layout) {
            Fit::NoPlace(id, _) if own.iter().all(|pod| pod.id != id) => fit::check(&own, &layout),
            fit => fit,
        };
        let reason = match fit {
            Fit::Fits => return Ok(None),
            Fit::NoPlace(pod, why) => Reason::NoPlace { pod, why },
            Fit::Tight(pod) => Reason::Tight(pod),
        };
        if !displaced.iter().any(|pod| depends_on_fellows(pod)) {
            return Ok(Some(reason));
        }

        let mut room = Room::new(&displaced, &[], &layout);
        let mut left = room.move_in_turn(&displaced);
        left.retain(|pod| own.iter().any(|it| it.id == pod.id));
        let size = |pod: &Pod| self.move_of(pod).map_or(0, |index| self.roll.moves[index].size());
        if can_go_with_node(&room, &left, &self.ends(view, &node.name), known.budgets, size) {
            return Ok(None);
        }
        Ok(Some(
            left.first().and_then(|pod| zone_wanted(&mut room, pod, view, node)).unwrap_or(reason),
        ))
    }
}

/// Whether its place turns on where other pods are, and so on the order in which they move.
pub(super) fn depends_on_fellows(pod: &Pod) -> bool {
    !pod.needs.spreads.is_empty() || !pod.needs.affinity.is_empty()
}

/// Whether the pods that are `left` without a place may all be away at once, and have one as soon
/// as their node is gone. `size` gives the number of ready pods in a pod's workload.
pub(crate) fn can_go_with_node<'a>(
    room: &Room<'a>,
    left: &[&Pod],
    ends: &Ends<'a>,
    budgets: &[Budget],
    size: impl Fn(&Pod) -> u32,
) -> bool {
    let may_be_away = |pod: &&Pod| {
        let fellows = left.iter().filter(|it| it.controller == pod.controller).count() as u32;
        let budget = budgets_of(pod, budgets).next();
        let is_within = |budget: &Budget| {
            let covered = left.iter().filter(|it| budget.covers(it)).count() as u32;
            covered <= budget.expected_pods.saturating_sub(budget.desired_healthy)
        };
        fellows <= most_away(pod, budget, size(pod)) && budget.is_none_or(is_within)
    };
    left.iter().all(may_be_away) && room.fits_after(left, ends)
}

/// A spare in this zone is what the pod's spread asks for: its own, if that will do.
pub(super) fn zone_wanted(
    room: &mut Room<'_>,
    pod: &Pod,
    view: &View,
    node: &Node,
) -> Option<Reason> {
    let open = room.open_zones(pod)?;
    let own = node.labels.get(crate::model::ZONE_LABEL).map(Zone::new);
    let zone = own.iter().chain(&view.zones).find(|it| open.contains(it.as_str()))?;
    Some(Reason::NoSpareInZone { pod: pod.id.clone(), zone: zone.clone() })
}

/// Whether the zone keeps its share of usable nodes without this one.
fn has_spare_in_zone(view: &View, machine: &Machine) -> bool {
    let others = view.count(|it| it.zone == machine.zone && it.is_free() && it.id != machine.id);
    let share = view.floor() / (view.zones.len() as u32).max(1);
    others >= share.min(view.zones_at_start.get(&machine.zone).copied().unwrap_or(0)).max(1)
}
