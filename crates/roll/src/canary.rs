//! The canary and the alarms: what has to stay healthy for the roll to go on.

use crate::Result;
use crate::journal::{Ending, Move, Purpose};
use crate::model::InstanceId;
use crate::pass::Pass;
use crate::progress::Stage;
use crate::reason::Reason;
use crate::survey::{Machine, View};
use crate::timing::after;

/// A bake starts over when its nodes or pods fail and recover, but only so often.
const MOST_RELAPSES: u32 = 3;

/// Whether the group has shown that what it launches today becomes a usable node.
pub(crate) fn is_proven(view: &View) -> bool {
    let new_ones_work =
        view.count(|it| it.new && it.outdated.is_none() && !it.draining && it.is_dead()) == 0;
    view.is_settled() && new_ones_work && view.count(|it| it.outdated.is_none() && it.is_free()) > 0
}

impl Pass<'_> {
    /// What shows that the group's new nodes do not work.
    async fn canary_fault(&mut self, view: &View, is_baking: bool) -> Result<Option<String>> {
        let troubled =
            self.roll.moves.iter().find(|it| it.troubled && it.watched_by.contains(&view.name));
        let new = || {
            view.machines.iter().filter(|it| {
                it.new && it.outdated.is_none() && it.unproven_since.is_none() && !it.draining
            })
        };
        // Someone's cordon is no fault of a node's, as long as another takes the pods.
        let is_broken = |it: &&Machine| {
            it.is_dead() || (is_baking && !it.is_free() && !new().any(Machine::is_free))
        };
        let broken = new().find(is_broken).map(|it| format!("node {}", it.label()));
        let fault = troubled.map(|it| it.workload.to_string()).or(broken);
        if fault.is_some() || !is_baking {
            return Ok(fault);
        }
        let (machines, nodes): (Vec<_>, Vec<_>) =
            new().filter_map(|it| Some((it, it.node.as_deref()?))).unzip();
        let shortcomings = self.shortcomings(&view.name, &nodes).await?;
        let Some((machine, why)) =
            machines.into_iter().zip(shortcomings).find_map(|(it, why)| Some((it, why?)))
        else {
            return Ok(None);
        };
        let now = self.now();
        self.record(&view.name).member(&machine.id).unproven_since = Some(now);
        self.again_in(0);
        Ok(Some(format!("node {} ({why})", machine.label())))
    }

    /// It passes if its nodes and the workloads that moved have been well for the whole bake.
    pub async fn bake(&mut self, view: &View) -> Result<()> {
        if view.stage != Stage::Canary || self.is_frozen() {
            return Ok(());
        }
        let (name, bake_time) = (&view.name, self.request.bake_time);
        let (now, bake_until) = (self.now(), self.record(name).canary.bake_until);
        if bake_until.is_some_and(|until| now >= until) {
            // The verdict takes a count of its own.
            self.follow_moves(&[]).await?;
            self.revisit_all(std::slice::from_ref(view)).await?;
            let is_from_here = |it: &&mut Move| {
                let is_new =
                    |id: &InstanceId| view.machines.iter().any(|it| it.new && it.id == *id);
                it.is_awaited() && it.origins.iter().any(|it| is_new(&it.instance))
            };
            for it in self.roll.moves.iter_mut().filter(is_from_here) {
                it.watched_by.insert(name.clone());
            }
        }
        let failing = self.canary_fault(view, bake_until.is_some()).await?;
        let is_short =
            self.roll.moves.iter().any(|it| it.is_awaited() && it.watched_by.contains(name));
        let pods_moving = self.roll.moves.iter().any(|it| it.awaited_by.contains(name));
        let record = self.record(name);

        if let Some(culprit) = failing {
            if record.canary.bake_until.take().is_some() {
                record.canary.relapses += 1;
            }
            if record.canary.relapses >= MOST_RELAPSES {
                self.roll.end(Ending::failed(
                    format!("the canary of group {name} is unstable: {culprit} failed {MOST_RELAPSES} times during the bake"),
                    "Fix the image or the workload, then run again.", ));
            }
            return Ok(());
        }
        if record.canary.bake_until.is_none() {
            let has_subject = view.count(|it| it.new && it.outdated.is_none()) > 0;
            if !has_subject && record.drains.is_empty() && view.is_settled() {
                // The group has shrunk, so the first canary brought no new node.
                record.canary.chosen = false;
            }
            let mut canaries = record.drains.values().filter(|it| it.purpose == Purpose::Canary);
            let is_drained = canaries.all(|it| it.is_drained() && view.limits.surge > 0);
            if !(record.canary.chosen && is_drained && !pods_moving && is_proven(view)) {
                return Ok(());
            }
        }
        let until = *record.canary.bake_until.get_or_insert(after(now, bake_time));
        if now < until {
            let kept: Vec<_> = (record.drains.values().filter(|it| it.purpose == Purpose::Canary))
                .filter_map(|it| it.node.clone())
                .collect();
            self.wait(view.subject(), &Reason::Baking, until);
            for node in kept {
                self.wait(node, &Reason::KeptForBake, until);
            }
            self.again_at(until);
            return Ok(());
        }
        // The workload has the deadline.
        if is_short {
            return Ok(());
        }
        record.canary.bake_until = None;
        (record.canary.chosen, record.canary.passed) = (true, true);
        record.enter(Stage::Rolling, now);
        self.roll.canary_passed = true;
        self.again_in(0);
        Ok(())
    }

    pub async fn watch_alarms(&mut self) -> Result<()> {
        if self.request.alarms.is_empty() {
            return Ok(());
        }
        let alarms = self.context.cloud.alarms(&self.request.alarms).await?;
        if let Some(alarm) = alarms.iter().find(|alarm| alarm.firing) {
            self.roll.end(Ending::failed(
                format!("alarm {} went off{}", alarm.name, crate::reason::detail(&alarm.reason)),
                "Find out why, and run again once it is clear.",
            ));
        }
        Ok(())
    }
}
