//! The floor, the surge limits, zone balance and the arithmetic of desired capacity.

use aws_model::{Group, Instance, Lifecycle};
use jiff::Timestamp;
use roll::model::{HookPoint, Readiness};
use roll::request::{Amount, GroupSettings, OnBlocked};
use roll::{GroupChange, Step};

use super::books::{Book, Hold, MUDDLE, spread};
use super::{Before, READ_LAG, Referee, Terms, View};
use crate::agenda::seconds;
use crate::world::Caller;
use crate::{Call, Image};

/// Usable by the most generous reading. It counts toward the floor.
fn may_be_usable(view: View<'_>, instance: &Instance, settings: &GroupSettings) -> bool {
    instance.lifecycle == Lifecycle::InService
        && view.node_of(&instance.id).is_some_and(|state| {
            let node = &state.node;
            let is_starting = !state.is_booted
                && matches!(state.spec.image, Image::StartupTaint(_))
                && settings.allow_taints.is_empty();
            node.readiness == Readiness::Ready && !node.unschedulable && !is_starting
        })
}

/// Usable by the strictest reading, and for so long that no reading at this time could miss it.
pub(super) fn is_plainly_usable(view: View<'_>, instance: &Instance, at: Timestamp) -> bool {
    let in_service_at = view.fleet.machines.get(&instance.id).and_then(|it| it.in_service_at);
    instance.lifecycle == Lifecycle::InService
        && in_service_at.is_some_and(|since| since + seconds(60) < at)
        && view.node_of(&instance.id).is_some_and(|state| {
            let node = &state.node;
            let is_daemon = |app: usize| view.cluster.apps[app].spec.stays_on_its_node();
            node.readiness == Readiness::Ready
                && !node.unschedulable
                && state.is_booted
                && state.joined_at + seconds(60) < at
                && state.uncordoned_by_others_at.is_none()
                && state.spec.image != Image::NewerKubelet
                && node.taints.iter().all(|taint| taint.effect == "PreferNoSchedule")
                && !matches!(state.spec.image, Image::DaemonsFailAfter(_) | Image::LessCpu(_))
                && view.cluster.residents(&node.name).all(|it| it.pod.ready || !is_daemon(it.app))
        })
}

/// A pause between nodes allows one at a time.
fn widest(settings: &GroupSettings) -> u32 {
    if settings.pause_between_nodes.is_zero() { u32::MAX } else { 1 }
}

pub(super) fn surge(terms: &Terms, group: &str, size: u32) -> u32 {
    let surge = match terms.of(group).max_surge {
        Amount::Count(count) => count,
        Amount::Percent(percent) => (size.max(1) * percent).div_ceil(100),
    };
    surge.min(terms.request.max_total_surge).min(widest(terms.of(group)))
}

/// With no surge, a percentage that rounds to nothing still lets one node go.
pub(super) fn unavailable(terms: &Terms, group: &str, size: u32) -> u32 {
    let unavailable = match terms.of(group).max_unavailable {
        Amount::Count(count) => count,
        Amount::Percent(percent) => size * percent / 100,
    };
    unavailable.max(u32::from(surge(terms, group, size) == 0)).min(widest(terms.of(group)))
}

impl Referee {
    pub(super) fn wrote_to_group(
        &mut self,
        view: View<'_>,
        caller: &Caller,
        call: &Call,
        group: &Group,
        before: &Before,
    ) {
        let now = view.account.now();
        let is_excused = self.is_excused(view, caller, &group.name);
        let Some(book) = self.books.get_mut(&group.name) else { return };
        let raised = group.desired > before.desired;
        if raised && group.desired <= before.live {
            // Catching up with instances that AWS launched by itself is no surge.
            book.disturbed_at = now;
        }
        if matches!(call, Call::Terminate { decrement: true, .. })
            && group.desired == before.desired
        {
            // AWS accepted it for an instance that was already going, which then reads as growth.
            book.high += u32::from(is_excused);
        }
        let resizes = matches!(
            call,
            Call::LaunchInZone { .. }
                | Call::ChangeGroup { change: GroupChange::DesiredCapacity(_), .. }
        );
        if resizes || group.desired != before.desired {
            // Every reading since has shown the other's change, so this write builds on it.
            if book.wish.is_some_and(|wish| wish.at + READ_LAG <= caller.since) {
                book.grant_wish(view);
            } else if book.resized_at + MUDDLE >= now {
                book.low = book.low.min(group.desired);
            }
            // What a launch does to desired capacity shows only to later readings.
            let unclear =
                if matches!(call, Call::LaunchInZone { .. }) { MUDDLE / 2 } else { seconds(0) };
            (book.wish, book.resized_by_us_at) = (None, now + unclear);
        }
        if (raised || call.cordons().is_some()) && caller.step != Step::Restore {
            book.hold.get_or_insert(Hold { read_at: caller.since, since: now });
        }
        let mut exposes =
            group.desired < before.desired || matches!(call, Call::LaunchInZone { .. });
        let mut resumes = false;
        if let Some(max) = call.bounds().max {
            book.maxes_we_wrote.push(max);

            if book.max_set_at + READ_LAG >= caller.since {
                book.maxes.extend(&book.former_maxes);
            }
        }
        if let Call::ChangeGroup { change, .. } = call {
            match change {
                GroupChange::Protection { protected: false, .. } => {
                    (book.hold, exposes) = (None, true)
                }
                GroupChange::ProtectNewInstances(false) => book.hold = None,
                GroupChange::Resume(process) if process == "AZRebalance" => {
                    (book.hold, resumes) = (None, true);
                }
                GroupChange::Suspend(_) if book.hold.is_none() => {
                    // What the roll took for the start may be older or newer than what we saw.
                    let is_unsure =
                        self.open_since.is_some_and(|at| book.disturbed_at + READ_LAG >= at);
                    book.spread =
                        if is_unsure { usize::MAX } else { book.spread.max(spread(group)) };
                }
                _ => {}
            }
        }
        if exposes {
            book.exposed_by = (!is_excused).then(|| call.to_string());
        }
        if resumes
            && !is_excused
            && !book.is_updated_by_eks
            && !self.has_amnesia
            && spread(group) > book.spread.max(1)
        {
            let detail = format!("{} has {:?}", group.name, group.zone_counts());
            self.blow("promise 5: AZRebalance was resumed on a less even group", detail);
        }
        if let Call::Terminate { instance, .. } = call
            && group.desired < before.desired
            && !self.decremented.insert(instance.clone())
        {
            self.blow(
                "promise 4: desired capacity was decremented twice",
                format!("for {instance}"),
            );
        }
        if before.was_usable && !is_excused {
            self.check_floor(view, caller, call, group);
        }
        if raised {
            self.check_surge(view, &caller.terms, group);
        }
    }

    fn check_floor(&mut self, view: View<'_>, caller: &Caller, call: &Call, group: &Group) {
        let book = &self.books[&group.name];
        if book.is_adopted || book.is_retiring || self.has_amnesia {
            return;
        }
        let allowed = unavailable(&caller.terms, &group.name, book.high);
        let floor = book.low.min(book.usable_at_start).saturating_sub(allowed) as usize;
        // One that the roll saw launched counts only once its hooks have said so.
        let counts = |it: &Instance| {
            let is_new = view.fleet.machines.get(&it.id).is_some_and(|it| {
                self.acted_since.is_some_and(|at| it.launched_at > at) && caller.run == 0
            });
            !is_new || self.has_passed(caller, it, HookPoint::NodeUsable)
        };
        // Nor is it a loss when it goes.
        let cordoned = call.cordons().and_then(|it| view.instance_of(it));
        if cordoned.is_some_and(|it| !counts(it)) {
            return;
        }
        let usable = group
            .live()
            .filter(|it| may_be_usable(view, it, caller.terms.of(&group.name)))
            .filter(|it| counts(it));
        let usable = usable.take(floor).count();
        if usable < floor {
            let detail = format!("{call} left {} with {usable}, under {floor}", group.name);
            self.blow("promise 2: usable nodes fell below the floor", detail);
        }
    }

    fn check_surge(&mut self, view: View<'_>, terms: &Terms, raised: &Group) {
        let request = &terms.request;
        let Some(since) = self.open_since else { return };
        // With others at work, nobody can say which instances are surge.
        let is_plain = |book: &Book| !book.is_adopted && book.disturbed_at + READ_LAG < since;
        if self.has_amnesia || !self.notes.is_empty() || !self.books.values().all(is_plain) {
            return;
        }
        let extra = |group: &Group| {
            let book = self.books.get(&group.name);
            book.map_or(0, |book| {
                let settings = terms.of(&group.name);
                group.desired.saturating_sub(
                    book.high + settings.spare_nodes + u32::from(settings.keep_failed_node),
                )
            })
        };
        let total: u32 = view.account.groups().map(extra).sum();
        let surging = view.account.groups().filter(|group| extra(group) > 0).count() as u32;
        let for_zones = (raised.zones.len() as u32).saturating_sub(1);
        let givers = self.books.iter().filter(|(name, _)| terms.retires(name));
        let allowed = match terms.receiver() == Some(&raised.name) {
            true => {
                givers.map(|(name, book)| surge(terms, name, book.largest)).sum::<u32>() + for_zones
            }
            false => surge(terms, &raised.name, self.books[&raised.name].high) + for_zones,
        };
        // Pods with nowhere to go earn further spares, and a blocked group may keep its surplus.
        let never_skips = self.books.keys().all(|it| terms.of(it).on_blocked == OnBlocked::Fail);
        let is_simple = view.is_roomy() && never_skips;
        // Groups go back together after a failure, and one with failing pods waits for no turn.
        let mut pods =
            view.cluster.nodes.values().flat_map(|it| view.cluster.residents(&it.node.name));
        // From outside, a standby looks like one.
        let has_failing_pod = pods.any(|it| !it.works || !it.pod.ready);
        let is_urgent = !self.going_back.is_empty() && (!request.roll_back || has_failing_pod);
        let most_groups = request.max_parallel_groups.filter(|_| !is_urgent);
        let detail = if total > request.max_total_surge {
            format!("{total} extra instances in all")
        } else if is_simple && extra(raised) > allowed {
            format!("{} extra instances in {}", extra(raised), raised.name)
        } else if is_simple && most_groups.is_some_and(|most| surging > most) {
            format!("{surging} groups at once")
        } else {
            return;
        };
        self.blow("a surge limit was passed", detail);
    }
}
