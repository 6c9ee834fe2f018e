//! Checks the promises against what really happened, with none of the product's code.
//!
//! It blames a roll only for what the roll could have known. Whatever others did since the
//! invocation began, or just before that for AWS's lagging reads, is an excuse.

mod books;
mod canary;
mod capacity;
mod endings;
mod gates;
mod losses;
mod pace;
mod pods;
mod retiring;
mod terms;
mod turns;
mod versions;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use aws_model::{Account, Instance};
use jiff::{SignedDuration, Timestamp};
use roll::Step;
use roll::model::NodeName;
use roll::report::Note;

use self::books::Book;
use self::canary::Canary;
use self::pace::Away;
pub(crate) use self::terms::Terms;
use crate::agenda::seconds;
use crate::cluster::NodeState;
use crate::world::{Caller, Fleet};
use crate::{Asked, Call, MemoryCluster};

const READ_LAG: SignedDuration = seconds(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// The same words for every violation of one kind.
    pub kind: &'static str,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.kind, self.detail)
    }
}

/// The true state of the world.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    pub account: &'a Account,
    pub cluster: &'a MemoryCluster,
    pub fleet: &'a Fleet,
}

impl<'a> View<'a> {
    fn node_of(self, instance: &str) -> Option<&'a NodeState> {
        self.cluster.nodes.get(&self.fleet.machines.get(instance)?.node)
    }

    fn instance_of(self, node: &NodeName) -> Option<&'a Instance> {
        self.account.instance(self.fleet.instances.get(node)?)
    }

    /// Empty for a node that is in no group.
    fn group_of(self, node: &NodeName) -> &'a str {
        let machine = self.fleet.instances.get(node).and_then(|it| self.fleet.machines.get(it));
        machine.map_or("", |it| &it.group)
    }

    /// The instance that a call cordons, takes out of a load balancer or terminates.
    fn instance_in(self, call: &Call) -> Option<&'a Instance> {
        match call {
            Call::Terminate { instance, .. } | Call::SetRegistered { instance, .. } => {
                self.account.instance(instance)
            }
            Call::PatchNode { node, .. } => self.instance_of(node),
            _ => None,
        }
    }

    /// Whether every pod would fit on any node, with room to spare.
    pub fn is_roomy(self) -> bool {
        let apps = self.cluster.apps.iter().filter(|app| !app.spec.stays_on_its_node());
        let pods: usize = apps.clone().map(|app| app.replicas as usize).sum();
        apps.clone().all(|app| !app.spec.is_picky()) && pods <= 5 * self.cluster.nodes.len()
    }
}

/// How things stood just before a write.
pub(crate) struct Before {
    /// Only for a call that changes it.
    source: Option<aws_model::LaunchSource>,
    pub was_listed: bool,
    group: Option<String>,
    desired: u32,
    live: u32,
    was_usable: bool,
    serving: usize,
    cluster_version: u64,
    /// A load balancer whose last healthy target the write takes out.
    empties: Option<String>,
}

#[derive(Default)]
pub(crate) struct Referee {
    pub violation: Option<Violation>,
    pub sees_debris: bool,
    pub gap_between_looks: SignedDuration,
    books: BTreeMap<String, Book>,
    /// Since when rolls have been at work, or have had changes in place.
    open_since: Option<Timestamp>,
    /// Those published while a roll was open.
    new_versions: u32,
    acted_since: Option<Timestamp>,
    /// When a step last failed or a run last started, so that a call's outcome may be unclear.
    stumbled_at: Option<Timestamp>,
    /// By workload.
    away: BTreeMap<usize, Away>,
    /// By group.
    canaries: BTreeMap<String, Canary>,
    /// When a roll first cordoned each node.
    cordons: BTreeMap<NodeName, Timestamp>,
    /// Volumes and pods that a report has to name, and all that reports have said of such.
    losses: Vec<String>,
    admitted_losses: Vec<Note>,
    /// Since when an alarm has been firing, and an instance refresh of each group running.
    pub alarm_since: Option<Timestamp>,
    pub refreshes: BTreeMap<String, Timestamp>,
    /// Workloads whose owners changed the count between our reading and our write.
    contested_counts: BTreeSet<usize>,
    decremented: BTreeSet<String>,
    journal_writes: u64,
    last_journal_writer: Option<usize>,
    /// For each run that has written, its first write to anything but the journal.
    first_actions: BTreeMap<usize, Option<Call>>,
    /// Once the journal has been deleted, nobody can know the originals.
    pub has_amnesia: bool,
    /// The run that held the journal when it was deleted.
    robbed: Option<usize>,
    /// All that reports have named as left behind on purpose. Each is reported only once.
    notes: Vec<Note>,
    notes_were_cut: bool,
    unexplained_since: Option<Timestamp>,
    /// What each group's owner had set, and what we have put in its place.
    pins: BTreeMap<String, (aws_model::LaunchSource, aws_model::LaunchSource)>,
    /// The runs that have gone back, or were asked to.
    going_back: std::collections::BTreeSet<usize>,
    has_seen_failure: bool,
    /// By group, the images that a pin has left.
    left_images: BTreeSet<(String, String)>,
    /// The group that takes the pods of retiring ones.
    receiver: Option<String>,
    /// Every call that reached a hook.
    pub asked: Vec<Asked>,
    /// When a pod of each node was last evicted, or made up for, in this roll.
    moved_at: BTreeMap<NodeName, Timestamp>,
    /// A cordon may then come long after its drain began.
    pub refused_a_mark: bool,
}

impl Referee {
    /// Only the first violation counts, since the rest may follow from it.
    pub fn blow(&mut self, kind: &'static str, detail: String) {
        self.violation.get_or_insert(Violation { kind, detail });
    }

    pub fn read(&self, caller: &Caller, call: &Call) {
        if *call == Call::ReadCluster("read_record") && caller.journal_seen.get().is_none() {
            caller.journal_seen.set(Some(self.journal_writes));
        }
    }

    pub fn before_write(&self, view: View<'_>, caller: &Caller, call: &Call) -> Before {
        let instance = view.instance_in(call);
        let group = match call {
            Call::ChangeGroup { group, .. }
            | Call::LaunchInZone { group, .. }
            | Call::UpdateNodegroup { group, .. } => Some(group.clone()),
            _ => instance.map(|it| it.group.clone()),
        };
        let serving = match call {
            Call::SetReplicas { workload, .. } => view
                .cluster
                .find_app(workload)
                .map_or(0, |app| view.cluster.apps[app].serving.len()),
            _ => 0,
        };
        let takes_away = call.cordons().is_some() || matches!(call, Call::Terminate { .. });
        Before {
            source: group
                .as_ref()
                .filter(|_| {
                    matches!(call, Call::ChangeGroup { change: roll::GroupChange::Launches(_), .. })
                })
                .and_then(|it| Some(view.account.group(it)?.source.clone())),
            was_listed: instance.is_some_and(|it| it.lifecycle != aws_model::Lifecycle::Terminated),
            desired: group
                .as_ref()
                .and_then(|it| view.account.group(it))
                .map_or(0, |it| it.desired),
            live: group
                .as_ref()
                .and_then(|it| view.account.group(it))
                .map_or(0, |it| it.capacity()),
            group,
            was_usable: takes_away
                && instance.is_some_and(|it| {
                    capacity::is_plainly_usable(view, it, caller.since) && !self.is_broken(view, it)
                }),
            serving,
            cluster_version: view.cluster.version,
            empties: instance.and_then(|it| pods::balancer_emptied(view, call, it)),
        }
    }

    /// After a write that took effect.
    pub fn wrote(&mut self, view: View<'_>, caller: &Caller, call: &Call, before: &Before) {
        let first_action = self.first_actions.entry(caller.run).or_default();
        if call.is_action() {
            first_action.get_or_insert_with(|| call.clone());
            self.acted_since.get_or_insert(caller.since);
            self.unexplained_since = None;
        }
        if caller.terms.request.roll_back {
            self.going_back.insert(caller.run);
        }
        if caller.step == Step::Restore {
            self.moved_at.clear();
        }
        if call.changes_capacity() && !caller.has_claimed.get() {
            let detail = format!("#{} sent {call}", caller.invocation);
            self.blow("promise 4: capacity changed with no journal write before it", detail);
        }
        match call {
            Call::WriteRecord => self.wrote_journal(view, caller, before),
            Call::SetReplicas { workload, replicas } => {
                self.scaled(view, caller, workload, *replicas, before);
            }
            _ => {}
        }
        if let Some(instance) = view.instance_in(call) {
            self.check_turn(view, caller, call, instance);
            self.check_gates(view, caller, call, instance);
            self.check_one_by_one(view, caller, call, instance);
            self.check_canary(view, caller, call, instance, before);
        }
        if let Some(balancer) = &before.empties {
            self.emptied(view, caller, balancer);
        }
        if let Some(group) = before.group.as_ref().and_then(|name| view.account.group(name)) {
            before.source.iter().for_each(|it| self.repointed(view, caller, group, it));
            self.check_retiring(view, caller, call, group);
            self.wrote_to_group(view, caller, call, group, before);
        }
    }

    fn wrote_journal(&mut self, view: View<'_>, caller: &Caller, before: &Before) {
        let is_superseded =
            caller.journal_seen.get().is_some_and(|seen| seen != self.journal_writes);
        // Taking the lock is the one write that may start over from a newer reading.
        if is_superseded && caller.step != Step::Snapshot {
            let detail =
                format!("#{} wrote over what another invocation had written", caller.invocation);
            self.blow("promise 4: a superseded invocation went on", detail);
        }
        self.journal_writes += u64::from(view.cluster.version != before.cluster_version);
        caller.journal_seen.set(Some(self.journal_writes));
        caller.has_claimed.set(true);
        self.last_journal_writer = Some(caller.run);
        if caller.step == Step::Snapshot {
            // One that outlived its timeout makes a deleted journal anew, and nobody can tell.
            self.robbed.take_if(|run| *run == caller.run);
            self.note_start(view);
        }
    }

    /// Whether others changed a node, or anything in the group, too late for the caller to know.
    fn is_excused(&self, view: View<'_>, caller: &Caller, group: &str) -> bool {
        view.cluster.disturbed_at >= caller.since
            || self.books.get(group).is_none_or(|book| book.disturbed_at + READ_LAG >= caller.since)
    }
}
