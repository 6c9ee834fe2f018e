//! One group as decisions see it: the journal, AWS's reading and the nodes, joined.

use crate::decide::policy::Limits;
use crate::decide::prelude::*;
use crate::decide::target::{difference, runs_failed_version};

pub struct GroupView {
    pub name: GroupName,
    pub stage: Stage,
    pub role: Role,
    /// The group that a retiring one empties into, if AWS lists it.
    pub receiver: Option<Box<GroupView>>,
    pub limits: Limits,
    pub baseline: u32,
    pub expected: u32,
    pub min: u32,
    pub max: u32,
    /// The max size that its owner wants.
    pub own_max: u32,
    pub extras: u32,
    pub head_start: HeadStart,
    /// Why the desired capacity cannot be relied on right now.
    pub doubt: Option<Reason>,
    pub usable_at_start: u32,
    pub zones: Vec<Zone>,
    pub zones_at_start: BTreeMap<Zone, u32>,
    /// The instances that count toward desired capacity.
    pub instances: Vec<InstanceView>,
}

pub struct InstanceView {
    pub id: InstanceId,
    pub zone: Zone,
    pub protected: bool,
    pub node: Option<Rc<Node>>,
    pub new: bool,
    /// Held until a canary has passed.
    pub is_early: bool,
    /// Why. `None` for an excluded instance too.
    pub outdated: Option<Outdated>,
    pub has_failed_version: bool,
    pub health: Health,
    /// Excluded or blocked.
    pub kept: bool,
    pub unusable: Option<Reason>,
    pub unproven_since: Option<Timestamp>,
    pub order: DrainOrder,
    pub was_draining: bool,
    pub draining: bool,
}

impl InstanceView {
    pub fn is_to_replace(&self) -> bool {
        self.outdated.is_some() && !self.kept
    }

    /// Usable, and staying so.
    pub fn is_free(&self) -> bool {
        self.unusable.is_none() && !self.draining
    }

    /// Runs no pod that works.
    pub fn is_dead(&self) -> bool {
        self.node.as_ref().is_none_or(|node| node.readiness != Readiness::Ready)
    }

    pub fn has_been_dead(&self, duration: SignedDuration, now: Timestamp) -> bool {
        let since = self.node.as_ref().and_then(|node| node.readiness_since);
        self.is_dead() && since.is_none_or(|since| has_lasted(since, duration, now))
    }

    /// A replacement that is not usable yet.
    pub fn is_booting(&self) -> bool {
        // A stale reading may show it as Pending again.
        let is_pending = self.unusable == Some(Reason::NotInService);
        self.new && (self.unproven_since.is_some() || is_pending) && !self.draining
    }

    /// One that is no node goes by its id.
    pub fn label(&self) -> NodeName {
        self.node.as_ref().map_or_else(|| NodeName::new(self.id.as_str()), |it| it.name.clone())
    }
}

impl GroupView {
    fn new(roll: &Roll, input: &Input, record: &GroupRecord, group: &Group) -> Self {
        let settings = input.request.of(&group.name);
        let instances: Vec<_> = (group.instances.iter())
            .filter(|instance| instance.state.is_live())
            .filter_map(|instance| {
                let member = record.present(&instance.id)?;
                let node = input.nodes.of(&instance.id).cloned();
                let outdated =
                    difference(&record.tracked.target, instance, member.image.as_deref())
                        .filter(|_| !member.as_good_as_new)
                        .or_else(|| member.due.map(Outdated::Due))
                        .filter(|_| !member.excluded && !member.is_unexamined(input.now()));
                let outdated = match record.role {
                    Role::Rolls => outdated,
                    Role::Receives(_) => {
                        member.due.filter(|it| *it == Due::Kept).map(Outdated::Due)
                    }
                    _ => record.role.empties().then_some(Outdated::Retired),
                };
                let unusable = if instance.state == Lifecycle::InService {
                    (node.as_ref().filter(|_| member.is_early).map(|_| Reason::HeldForCanary))
                        .or_else(|| why_unusable(node.as_deref(), &record.profile, &settings))
                        .or(member.phase.unproven_since().map(|_| Reason::Unchecked))
                        .or(matches!(member.health, Health::Broken | Health::Kept)
                            .then_some(Reason::FailedVersion))
                } else {
                    Some(Reason::NotInService)
                };
                Some(InstanceView {
                    id: instance.id.clone(),
                    zone: instance.zone.clone(),
                    protected: instance.protected,
                    node,
                    new: member.new,
                    is_early: member.is_early,
                    outdated,
                    kept: member.excluded || member.blocked,
                    unusable,
                    unproven_since: member.phase.unproven_since(),
                    order: member.order,
                    was_draining: member.was_draining,
                    has_failed_version: runs_failed_version(record, instance),
                    health: member.health,
                    draining: record.drains.contains_key(&instance.id),
                })
            })
            .collect();
        let replaces = record.replaced > 0
            || instances.iter().any(InstanceView::is_to_replace)
            || (record.role.receives() && record.stage() == Stage::Rolling);
        let holds_spares = replaces && record.stage() != Stage::Queued && !roll.is_restoring();
        let Capacity { baseline, expected, .. } = record.capacity;
        let (limits, baseline) = match record.role.retirement() {
            // What it has is never surplus.
            Some(it) => (
                Limits::retiring(input.request, &group.name, it),
                expected.max(instances.len() as u32),
            ),
            None => (Limits::new(input.request, &group.name, baseline, holds_spares), baseline),
        };
        Self {
            name: group.name.clone(),
            stage: record.stage(),
            role: record.role.clone(),
            receiver: record
                .role
                .receiver()
                .and_then(|it| group_view(roll, input, it))
                .map(Box::new),
            limits,
            baseline,
            min: group.min,
            max: group.max,
            own_max: record.settings.own_max(group),
            extras: record.extras,
            head_start: record.canary.head_start,
            expected,
            doubt: doubt(&record.capacity, group.desired),
            usable_at_start: record.usable_at_start,
            zones: group.zones.clone(),
            zones_at_start: record.zones_at_start.clone(),
            instances,
        }
    }

    pub fn count(&self, matches: impl Fn(&InstanceView) -> bool) -> u32 {
        self.instances.iter().filter(|instance| matches(instance)).count() as u32
    }

    pub fn live(&self) -> u32 {
        self.instances.len() as u32
    }

    /// The group that the replacements come from.
    pub fn supplier(&self) -> &Self {
        self.receiver.as_deref().unwrap_or(self)
    }

    pub fn is_retiring(&self) -> bool {
        self.role.retirement().is_some()
    }

    /// Whether the group that takes its pods has nodes on their way.
    pub fn awaits_room(&self) -> bool {
        self.receiver.as_ref().is_some_and(|it| !it.is_settled())
    }

    pub fn free_nodes(&self) -> impl Iterator<Item = &Node> + Clone {
        self.instances.iter().filter(|it| it.is_free()).filter_map(|it| it.node.as_deref())
    }

    /// Outdated instances still to go, those being drained included.
    pub fn to_replace(&self) -> u32 {
        self.count(InstanceView::is_to_replace)
    }

    /// The size to hold once nothing is left to replace.
    pub fn goal(&self) -> u32 {
        self.baseline + self.limits.spare + self.count(|it| it.health == Health::Kept)
    }

    /// No drain of ours takes the usable nodes below this (promise 2).
    pub fn floor(&self) -> u32 {
        if self.is_retiring() {
            return 0;
        }
        // Nodes that were unusable at the start lower it only for as long as they are there.
        let unusable = self.count(|it| !it.new && it.unusable.is_some() && !it.draining);
        let short = unusable.min(self.baseline.saturating_sub(self.usable_at_start));
        (self.baseline + self.limits.spare).saturating_sub(short + self.limits.unavailable)
    }

    /// How many usable nodes may start to drain.
    pub fn room(&self) -> u32 {
        if self.is_retiring() {
            return self.limits.surge.saturating_sub(self.count(|it| it.draining));
        }
        self.count(InstanceView::is_free).saturating_sub(self.floor())
    }

    /// Everything that was asked for has been launched and found usable.
    pub fn is_settled(&self) -> bool {
        self.doubt.is_none()
            && self.live() >= self.expected
            && self.count(InstanceView::is_booting) == 0
    }

    /// Every zone of the group, empty ones too.
    pub fn per_zone(&self, matches: impl Fn(&InstanceView) -> bool) -> BTreeMap<Zone, u32> {
        let mut counts: BTreeMap<_, _> = self.zones.iter().map(|zone| (zone.clone(), 0)).collect();
        for instance in self.instances.iter().filter(|instance| matches(instance)) {
            counts.entry(instance.zone.clone()).and_modify(|count| *count += 1);
        }
        counts
    }

    /// Whether the group has shown that what it launches today becomes a usable node.
    pub fn is_proven(&self) -> bool {
        if self.is_retiring() {
            return self.role.relies_on_provisioner()
                || self.receiver.as_ref().is_some_and(|it| it.is_proven());
        }
        let is_current = |it: &InstanceView| it.outdated.is_none();
        self.is_settled()
            && self.count(|it| it.new && is_current(it) && !it.draining && it.is_dead()) == 0
            && self.count(|it| is_current(it) && it.is_free()) > 0
    }

    pub fn nodes_to_replace(&self) -> impl Iterator<Item = &Node> {
        self.instances.iter().filter(|it| it.is_to_replace()).filter_map(|it| it.node.as_deref())
    }

    pub fn instance(&self, id: &InstanceId) -> Option<&InstanceView> {
        self.instances.iter().find(|it| it.id == *id)
    }

    pub fn subject(&self) -> Subject {
        Subject::Group(self.name.clone())
    }
}

/// The groups that AWS lists.
pub fn group_views(roll: &Roll, input: &Input) -> Vec<GroupView> {
    roll.groups.keys().filter_map(|name| group_view(roll, input, name)).collect()
}

pub fn group_view(roll: &Roll, input: &Input, name: &GroupName) -> Option<GroupView> {
    Some(GroupView::new(roll, input, roll.groups.get(name)?, input.groups.get(name)?))
}

fn doubt(capacity: &Capacity, read: u32) -> Option<Reason> {
    let (expected, unclear) = (capacity.expected, capacity.unsure.map(|_| Reason::UnclearCall));
    unclear.or((read != expected).then_some(Reason::CapacityDiffers { read, expected }))
}

/// What can be told from the Node alone.
fn why_unusable(
    node: Option<&Node>,
    profile: &Profile,
    settings: &GroupSettings,
) -> Option<Reason> {
    let Some(node) = node else { return Some(Reason::NotJoined) };
    if node.readiness != Readiness::Ready {
        return Some(Reason::NotReady(node.readiness_message.clone()));
    }
    if node.unschedulable {
        return Some(Reason::Cordoned);
    }
    // The cordon's taint lags behind the cordon, in both directions.
    let is_known = |key: &String| {
        key == CORDON_TAINT || profile.taints.contains(key) || settings.allow_taints.contains(key)
    };
    let taint = node.taints.iter().find(|it| it.keeps_pods_off() && !is_known(&it.key))?;
    Some(Reason::Tainted(taint.key.clone()))
}

#[cfg(test)]
mod tests;
