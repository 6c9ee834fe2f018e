//! One group as decisions see it: the journal, AWS's reading and the nodes, joined.

use std::collections::BTreeMap;
use std::rc::Rc;

use jiff::{SignedDuration, Timestamp};

use crate::capacity::Limits;
use crate::journal::{Due, GroupRecord, Reluctance};
use crate::model::{Group, GroupName, InstanceId, Lifecycle, Node, Readiness, Zone};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::reason::Reason;
use crate::timing::has_lasted;
use crate::usable;

pub(crate) struct View {
    pub name: GroupName,
    pub stage: Stage,
    pub limits: Limits,
    pub baseline: u32,
    pub expected: u32,
    /// Why the desired capacity cannot be relied on right now.
    pub doubt: Option<Reason>,
    pub usable_at_start: u32,
    pub zones: Vec<Zone>,
    pub zones_at_start: BTreeMap<Zone, u32>,
    /// The instances that count toward desired capacity.
    pub machines: Vec<Machine>,
}

pub(crate) struct Machine {
    pub id: InstanceId,
    pub zone: Zone,
    pub protected: bool,
    pub node: Option<Rc<Node>>,
    pub new: bool,
    /// Why. `None` for an excluded instance too.
    pub outdated: Option<String>,
    /// Excluded or blocked.
    pub kept: bool,
    pub unusable: Option<Reason>,
    pub unproven_since: Option<Timestamp>,
    pub reluctance: Reluctance,
    pub was_draining: bool,
    pub draining: bool,
}

impl Machine {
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

    pub fn label(&self) -> &str {
        self.node.as_ref().map_or(self.id.as_str(), |node| node.name.as_str())
    }
}

impl View {
    pub fn new(pass: &Pass<'_>, record: &GroupRecord, group: &Group) -> Self {
        let machines: Vec<_> = (group.instances.iter())
            .filter(|instance| instance.state.is_live())
            .filter_map(|instance| {
                let member = record.members.get(&instance.id).filter(|member| !member.gone)?;
                let node = pass.nodes.of(&instance.id).cloned();
                let outdated = (record.aim.target.difference(instance, member.image.as_deref()))
                    .or_else(|| member.due.map(describe))
                    .filter(|_| !member.excluded && !member.is_unexamined(pass.now()));
                let unusable = if instance.state == Lifecycle::InService {
                    usable::obstacle(node.as_deref(), &record.profile, pass.request)
                        .or(member.unproven_since.map(|_| Reason::Unchecked))
                } else {
                    Some(Reason::NotInService)
                };
                Some(Machine {
                    id: instance.id.clone(),
                    zone: instance.zone.clone(),
                    protected: instance.protected,
                    node,
                    new: member.new,
                    outdated,
                    kept: member.excluded || member.blocked,
                    unusable,
                    unproven_since: member.unproven_since,
                    reluctance: member.reluctance,
                    was_draining: member.was_draining,
                    draining: record.drains.contains_key(&instance.id),
                })
            })
            .collect();
        let replaces = record.replaced > 0 || machines.iter().any(Machine::is_to_replace);
        let holds_spares = replaces && record.stage != Stage::Queued && !pass.roll.is_restoring();
        Self {
            name: group.name.clone(),
            stage: record.stage,
            limits: Limits::new(pass.request, record.capacity.baseline, holds_spares),
            baseline: record.capacity.baseline,
            expected: record.capacity.expected,
            doubt: record.capacity.doubt(group.desired),
            usable_at_start: record.usable_at_start,
            zones: group.zones.clone(),
            zones_at_start: record.zones_at_start.clone(),
            machines,
        }
    }

    pub fn count(&self, matches: impl Fn(&Machine) -> bool) -> u32 {
        self.machines.iter().filter(|machine| matches(machine)).count() as u32
    }

    pub fn live(&self) -> u32 {
        self.machines.len() as u32
    }

    /// Outdated instances still to go, those being drained included.
    pub fn to_replace(&self) -> u32 {
        self.count(Machine::is_to_replace)
    }

    /// The size to hold once nothing is left to replace.
    pub fn goal(&self) -> u32 {
        self.baseline + self.limits.spare
    }

    /// No drain of ours takes the usable nodes below this (promise 2).
    pub fn floor(&self) -> u32 {
        // Nodes that were unusable at the start lower it only for as long as they are there.
        let unusable = self.count(|it| !it.new && it.unusable.is_some() && !it.draining);
        let short = unusable.min(self.baseline.saturating_sub(self.usable_at_start));
        self.goal().saturating_sub(short + self.limits.unavailable)
    }

    /// How many usable nodes may start to drain.
    pub fn room(&self) -> u32 {
        self.count(Machine::is_free).saturating_sub(self.floor())
    }

    /// Everything that was asked for has been launched and found usable.
    pub fn is_settled(&self) -> bool {
        self.doubt.is_none() && self.live() >= self.expected && self.count(Machine::is_booting) == 0
    }

    /// Every zone of the group, empty ones too.
    pub fn per_zone(&self, matches: impl Fn(&Machine) -> bool) -> BTreeMap<Zone, u32> {
        let mut counts: BTreeMap<_, _> = self.zones.iter().map(|zone| (zone.clone(), 0)).collect();
        for machine in self.machines.iter().filter(|machine| matches(machine)) {
            counts.entry(machine.zone.clone()).and_modify(|count| *count += 1);
        }
        counts
    }

    pub fn subject(&self) -> String {
        format!("group {}", self.name)
    }
}

fn describe(due: Due) -> String {
    match due {
        Due::Age => "older than maxNodeAge",
        Due::Named => "named in instances",
        Due::All => "replaceAll",
    }
    .to_owned()
}
