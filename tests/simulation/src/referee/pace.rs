//! How many pods each workload is short of by a roll's doing (promises 3 and 8).

use std::collections::{BTreeSet, VecDeque};

use roll::Step;
use roll::model::NodeName;
use roll::request::OnBlocked;

use super::capacity::{surge, unavailable};
use super::{Referee, View};

use crate::cluster::{App, Kind, Probe, Victim};
use crate::world::Caller;
use crate::{Evicted, Image};

/// What a workload has lost to us, and not got back.
#[derive(Default)]
pub(super) struct Away {
    /// The node of each ready pod that no other has made up for, the earliest first.
    pub nodes: VecDeque<NodeName>,
    /// Members that were running, ready or not, and whose successors are not.
    members: usize,
    /// When the last of `nodes` was added.
    latest: jiff::Timestamp,
    /// When pods that were not ours to await turned ready.
    gains: Vec<jiff::Timestamp>,
    /// A roll waits for its pods to be back.
    is_awaited: bool,
}

/// The ready pods that it lacks, of those that it could have.
fn shortage(app: &App) -> usize {
    (app.replicas.min(app.owner_wants) as usize)
        .saturating_sub(app.unplaced_at_start + app.serving.len())
}

fn quarter(replicas: u32) -> usize {
    (replicas as usize / 4).max(1)
}

impl Referee {
    /// It has been ready for `minReadySeconds`.
    pub fn pod_turned_ready(&mut self, app: usize, now: jiff::Timestamp) {
        let away = self.away.entry(app).or_default();
        match away.nodes.pop_front() {
            Some(node) if away.is_awaited => {
                _ = self.moved_at.entry(node).and_modify(|at| *at = now)
            }
            Some(_) => {}
            None => away.gains.push(now),
        }
    }

    pub fn pod_started(&mut self, app: usize) {
        let away = self.away.entry(app).or_default();
        away.members = away.members.saturating_sub(1);
    }

    pub(super) fn check_pace(
        &mut self,
        view: View<'_>,
        caller: &Caller,
        victim: &Victim,
        evicted: &Evicted,
    ) {
        let app = &view.cluster.apps[victim.app];
        let (spec, pod) = (&app.spec, &evicted.pod);
        // A pod that healed too late for the roll to know was taken for broken.
        let was_ready = evicted.was_ready && victim.ready_since < caller.since;
        if !spec.is_service() || evicted.forced || !victim.was_running {
            return;
        }
        let is_stateful = spec.kind == Kind::StatefulSet;
        let allowed = if is_stateful { 1 } else { quarter(app.replicas) };
        let group = view.group_of(&NodeName::new(&evicted.node));
        let is_forcing =
            caller.terms.of(group).on_blocked == OnBlocked::Force && caller.step != Step::Restore;
        let is_paced = (is_stateful || spec.budgets.is_empty()) && app.scaled_at < caller.since;

        if is_forcing
            && spec.ordered
            && (0..victim.slot).any(|slot| !victim.serving.contains(&slot))
        {
            // The request has given it up, and the report has to say so.
            let was_known = was_ready && victim.last_loss < caller.since;
            return self.losses.extend(was_known.then(|| pod.to_string()));
        }
        let away = self.away.entry(victim.app).or_default();
        // Nothing shows that an operator's pod which was never ready is a member.
        if !is_stateful && !victim.has_served {
            return;
        }
        away.members = (away.members + 1).min(shortage(app));
        let has_members = is_stateful || matches!(spec.probe, Probe::Quorum(_));
        if is_paced
            && has_members
            && victim.was_working
            && away.members > allowed
            && (was_ready || !evicted.was_ready)
        {
            let detail = format!("with {pod}, {} members are away", away.members);
            return self.blow("promise 3: a set lost too many members at once", detail);
        }
        if !was_ready {
            return;
        }
        away.is_awaited = spec.local_volume.is_none() && app.unplaced_at_start == 0;
        if caller.step != Step::Restore && away.is_awaited {
            self.moved_at.insert(NodeName::new(&evicted.node), evicted.at);
        }
        // One that turned ready after the step had counted passes for the successor.
        away.gains.retain(|at| *at >= caller.since);
        if away.gains.pop().is_none() {
            away.nodes.push_back(NodeName::new(&evicted.node));
        }
        let lacking = (app.replicas as usize)
            .saturating_sub(app.unplaced_at_start + victim.serving.len() - 1);
        // A smaller size may have done away with a replacement that was warming up.
        let was_scaled = std::mem::replace(&mut away.latest, evicted.at) <= app.scaled_at;
        if spec.min_ready.is_zero() || was_scaled || app.unplaced_at_start > 0 {
            away.nodes.drain(..away.nodes.len().saturating_sub(lacking));
        }
        if is_paced && away.nodes.len() > allowed {
            let detail =
                format!("with {pod}, {} of {} replicas are down", away.nodes.len(), app.replicas);
            return self.blow("promise 3: a workload lost too many replicas at once", detail);
        }
        if is_stateful
            && !is_forcing
            && victim.last_loss < caller.since
            && app.scaled_at < caller.since
            && victim.slot < app.replicas
        {
            self.check_members(app, victim, evicted);
        }
        if spec.owner.is_some() && spec.budgets.is_empty() {
            self.check_owner(view, caller, app);
        }
        if caller.step != Step::Restore && !self.has_amnesia {
            self.check_spread_of_harm(view, caller, evicted);
        }
    }

    fn check_members(&mut self, app: &App, victim: &Victim, evicted: &Evicted) {
        let (ready, size) = (victim.serving.len() as u32, app.replicas);
        let detail = format!("{} went with {:?} of {size} ready", evicted.pod, victim.serving);
        if ready < size && ready - 1 <= size / 2 {
            self.blow("promise 3: a set that was short lost its majority", detail);
        } else if app.spec.ordered && (0..victim.slot).any(|slot| !victim.serving.contains(&slot)) {
            self.blow("promise 3: a member went that would not be made again", detail);
        }
    }

    pub(super) fn still_away<'r>(
        &'r self,
        view: View<'_>,
        app: usize,
    ) -> impl Iterator<Item = &'r NodeName> + use<'r> {
        // What it lacks once its owner has scaled it may be the owner's new pods.
        let away = self.away.get(&app).filter(|it| view.cluster.apps[app].scaled_at < it.latest);
        let nodes = away.into_iter().flat_map(|it| &it.nodes);
        nodes.rev().take(shortage(&view.cluster.apps[app]))
    }

    fn check_owner(&mut self, view: View<'_>, caller: &Caller, app: &App) {
        let family = || {
            view.cluster.apps.iter().enumerate().filter(|(_, it)| it.spec.owner == app.spec.owner)
        };
        let unguarded = family().filter(|(_, it)| it.spec.budgets.is_empty());
        let down: usize = unguarded.map(|(index, _)| self.still_away(view, index).count()).sum();
        let size: u32 = family().map(|(_, it)| it.replicas).sum();
        if down > quarter(size)
            && family()
                .all(|(_, it)| it.scaled_at < caller.since && it.replicas >= it.spec.replicas)
        {
            let detail = format!("{down} of the {size} pods of {:?}", app.spec.owner);
            self.blow("promise 3: an owner lost too many pods at once", detail);
        }
    }

    fn check_spread_of_harm(&mut self, view: View<'_>, caller: &Caller, evicted: &Evicted) {
        let group_of = |node: &NodeName| {
            view.fleet.machines.get(view.fleet.instances.get(node)?).map(|it| &it.group)
        };
        let Some(group) = group_of(&NodeName::new(&evicted.node)) else { return };
        // With the data gone, a pod has no way back.
        let apps =
            self.away.keys().filter(|app| view.cluster.apps[**app].spec.local_volume.is_none());
        // Pods that fail on the version being left do not hold up going back.
        let is_stranded = |app: usize| {
            let bad = view.cluster.nodes.values().filter(|it| it.spec.image != Image::Good);
            let mut pods = bad.flat_map(|it| view.cluster.residents(&it.node.name));
            !self.going_back.is_empty() && pods.any(|it| it.app == app && !it.works)
        };
        let nodes =
            apps.filter(|app| !is_stranded(**app)).flat_map(|app| self.still_away(view, *app));
        let nodes: BTreeSet<_> = nodes.filter(|node| group_of(node) == Some(group)).collect();
        let size = view.fleet.machines.values().filter(|it| it.group == *group).count() as u32;
        let size = size.min(self.books[group].largest);
        if nodes.len() as u32
            > 2 * (surge(&caller.terms, group, size) + unavailable(&caller.terms, group, size))
        {
            let detail = format!("the pods of {nodes:?} are away");
            self.blow("promise 8: the roll took nodes while pods did not come back", detail);
        }
    }

    pub(super) fn check_all_came_back(&mut self, view: View<'_>) {
        let is_short = |index: &usize| {
            let app = &view.cluster.apps[*index];
            app.spec.local_volume.is_none()
                && app.disturbed_at == jiff::Timestamp::MIN
                // A failed roll may have left it a pod with no place, which the next one does not owe it.
                && !(self.has_seen_failure && app.spec.spread.is_some())
                && self.still_away(view, *index).next().is_some()
        };
        if let Some(index) = self.away.keys().copied().find(is_short) {
            let name = view.cluster.apps[index].spec.name.clone();
            self.blow("promise 8: the roll succeeded with a workload down", name);
        }
    }
}
