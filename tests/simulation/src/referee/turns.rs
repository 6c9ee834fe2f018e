//! Whose turn it is: the groups asked for, their order, the pause between nodes, and the hooks.

use aws_model::Instance;
use jiff::Timestamp;
use roll::Step;
use roll::model::{HookAnswer, HookPoint, Program};
use roll::request::OnBlocked;

use super::books::MUDDLE;
use super::gates::is_excluded;
use super::terms::texts;
use super::{READ_LAG, Referee, View};
use crate::Call;
use crate::world::{Caller, is_outdated};

impl Referee {
    /// Whether each hook at this point has said to go on with the instance.
    pub(super) fn has_passed(&self, caller: &Caller, instance: &Instance, at: HookPoint) -> bool {
        caller.terms.of(&instance.group).hooks.iter().filter(|it| it.at == at).all(|hook| {
            let name = match &hook.program {
                Program::Function(name) => name,
                Program::Command(words) => &words[0],
            };
            self.asked.iter().any(|it| {
                (&it.hook, it.question.at, it.question.instance.as_str())
                    == (name, at, instance.id.as_str())
                    && it.answer == HookAnswer::Proceed
            })
        })
    }

    /// Before a cordon, an eviction or a termination.
    pub(super) fn check_hooks(
        &mut self,
        view: View<'_>,
        caller: &Caller,
        instance: &Instance,
        at: HookPoint,
    ) {
        let Some(node) = view.node_of(&instance.id).filter(|it| it.joined_at < caller.since) else {
            return;
        };
        // Restore takes a dead node back unasked, and a new one that held no pod.
        let is_new = view.fleet.machines[&instance.id].launched_at > Timestamp::MIN;
        let may_be_idle = is_new || !node.is_alive || view.cluster.disturbed_at > Timestamp::MIN;
        // One that joins before the canary has passed is cordoned, and not for a drain.
        let is_idle = view.cluster.movable_pods(&node.node.name).next().is_none();
        let may_be_late = self.stumbled_at.is_some_and(|at| node.joined_at < at + MUDDLE)
            || caller.since < node.joined_at + MUDDLE;
        let has_canary = caller.terms.of(&instance.group).canary > 0;
        // It may have registered between two steps of a pass.
        let is_held = is_new
            && has_canary
            && match caller.step {
                Step::ScaleUp => is_idle || may_be_late,
                _ => at == HookPoint::BeforeDrain && is_idle && may_be_late,
            };
        if !(self.has_passed(caller, instance, at)
            || is_held
            || (caller.step == Step::Restore && may_be_idle))
        {
            self.blow(
                "a node passed a hook that had not said so",
                format!("{at:?} of {}", node.node.name),
            );
        }
    }

    pub(super) fn check_turn(
        &mut self,
        view: View<'_>,
        caller: &Caller,
        call: &Call,
        instance: &Instance,
    ) {
        let is_cordon = call.cordons().is_some();
        if matches!(call, Call::Terminate { .. }) {
            self.check_hooks(view, caller, instance, HookPoint::BeforeDrain);
            self.check_hooks(view, caller, instance, HookPoint::BeforeTerminate);
        } else if is_cordon {
            // An instance that joins while its termination is unclear must take no pod.
            let joined_at = view.node_of(&instance.id).map(|it| it.joined_at);
            if joined_at
                .zip(self.stumbled_at)
                .is_none_or(|(joined, at)| joined + MUDDLE < at || at + MUDDLE < joined)
            {
                self.check_hooks(view, caller, instance, HookPoint::BeforeDrain);
            }
        } else {
            return;
        }
        let machine = &view.fleet.machines[&instance.id];
        if caller.step == Step::Restore || machine.launched_at > Timestamp::MIN {
            return;
        }
        let only = || texts(&caller.terms.json["onlyInstances"]);
        let is_named = only().next().is_none()
            || only().any(|it| it == instance.id || it == machine.node.as_str());
        let is_selected =
            view.account.group(&instance.group).is_none_or(|it| caller.terms.selects(it));
        // A drain of a roll that died may be finished by one with another request.
        if !(is_named && is_selected) && is_cordon && caller.run == 0 {
            return self
                .blow("promise 5: a node went that the request leaves out", call.to_string());
        }
        // Dead nodes go out of turn, and others can make a group that was done outdated again.
        let is_calm = view.cluster.disturbed_at == Timestamp::MIN
            && self.new_versions == 0
            && !self.has_amnesia
            && !self.refused_a_mark
            && self.open_since.is_some_and(|since| {
                self.books.values().all(|it| !it.is_adopted && it.disturbed_at + READ_LAG < since)
            });
        if is_cordon && is_calm && !self.cordons.contains_key(&machine.node) {
            // A trigger passes over a group whose target has failed, and `rollBack` over others too.
            if !self.has_seen_failure && !caller.terms.request.roll_back {
                self.check_order(view, caller, instance);
            }
            // Pods that fail on a version that is being left hold nothing up.
            if !self.has_seen_failure && self.going_back.is_empty() {
                self.check_pause(view, caller, instance);
            }
        }
    }

    fn check_order(&mut self, view: View<'_>, caller: &Caller, instance: &Instance) {
        let order = caller.terms.of(&instance.group).order;
        let is_ahead = |it: &&aws_model::Group| {
            let settings = caller.terms.of(&it.name);
            settings.order < order
                && settings.on_blocked != OnBlocked::Skip
                && caller.terms.selects(it)
        };
        let is_due = |it: &Instance| {
            let is_due = match view.account.nodegroup_of(&it.group) {
                _ if caller.terms.request.retire.is_some() => caller.terms.retires(&it.group),
                Some(_) => view.fleet.machines[&it.id].launched_at == Timestamp::MIN,
                None => is_outdated(view.account, it),
            };
            is_due && !is_excluded(view, caller.terms.of(&it.group), it)
        };
        let mut ahead = view.account.groups().filter(is_ahead).flat_map(|it| it.live());
        if let Some(left) =
            ahead.find(|it| is_due(it)).filter(|_| caller.terms.request.only_instances.is_empty())
        {
            let detail =
                format!("{} began with {} of {} outdated", instance.group, left.id, left.group);
            self.blow("a group did not wait for those of a lower order", detail);
        }
    }

    fn check_pause(&mut self, view: View<'_>, caller: &Caller, instance: &Instance) {
        let (group, now) = (&instance.group, view.account.now());
        let pause = caller.terms.of(group).pause_between_nodes;
        if pause.is_zero() {
            return;
        }
        let others = view
            .account
            .group(group)
            .into_iter()
            .flat_map(|it| it.live())
            .filter(|it| it.id != instance.id);
        let is_going = |it: &Instance| {
            let is_old = view.fleet.machines[&it.id].launched_at == Timestamp::MIN;
            is_old && view.node_of(&it.id).is_some_and(|it| it.node.unschedulable)
        };
        let moves = self.moved_at.iter().filter(|(node, _)| view.group_of(node) == group);
        let last_move = moves.map(|(_, at)| *at).max();
        if let Some(other) = others.into_iter().find(|it| is_going(it)) {
            self.blow(
                "two nodes of a group with a pause drained at once",
                format!("{} and {}", instance.id, other.id),
            );
        } else if let Some(at) = last_move.filter(|at| now < *at + pause) {
            self.blow(
                "a drain began within pauseBetweenNodes",
                format!("a pod of {group} moved until {at}"),
            );
        }
    }
}
