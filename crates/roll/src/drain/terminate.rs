//! Terminates an emptied instance, once its connections and volumes are off and the proof holds.

use jiff::Timestamp;

use super::proof::Proof;
use crate::balancers::Targets;
use crate::capacity::{Limits, should_decrement};
use crate::journal::{Drain, Move, Purpose, Returns};
use crate::model::{GroupName, InstanceId, NodeName, Volume};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::reason::Reason;
use crate::survey::View;
use crate::timing::{BRIEFLY, UNCLEAR_CALL, VOLUMES_DETACH, after};
use crate::workloads::Tallies;
use crate::{Error, Result, Termination};

/// With a surge, the canary's old node is kept until the bake has passed.
pub(crate) fn is_kept(drain: &Drain, stage: Stage, limits: Limits) -> bool {
    drain.purpose == Purpose::Canary && stage == Stage::Canary && limits.surge > 0
}

pub(crate) fn is_ready_to_terminate(drain: &Drain, view: &View) -> bool {
    drain.emptied_at.is_some()
        && drain.terminating_since.is_none()
        && !is_kept(drain, view.stage, view.limits)
}

impl Pass<'_> {
    pub async fn terminate_emptied(&mut self) -> Result<()> {
        let mut ready = Vec::new();
        let mut unclear = Vec::new();
        for view in self.views() {
            let record = &self.roll.groups[&view.name];
            for (instance, drain) in &record.drains {
                if is_ready_to_terminate(drain, &view) {
                    ready.push((view.name.clone(), instance.clone(), drain.clone()));
                }
                unclear.extend(drain.terminating_since.map(|since| (instance.clone(), since)));
            }
        }
        for (instance, since) in unclear {
            self.wait(instance, &Reason::UnclearCall, after(since, UNCLEAR_CALL));
            self.again_in(BRIEFLY);
        }
        if ready.is_empty() {
            return Ok(());
        }

        let targets = self.read_targets().await?;
        let volumes = self.context.cluster.volumes().await?;
        let attached = self
            .attached_claims(&volumes, ready.iter().any(|(.., drain)| !drain.claims.is_empty()))
            .await?;
        let mut tallies = None;
        let emptied: Vec<_> = ready.iter().map(|(_, instance, _)| instance.clone()).collect();
        for (group, instance, drain) in ready {
            if self.context.out_of_time() {
                self.again_in(0);
                break;
            }
            let label = drain.node.as_ref().map_or(instance.to_string(), ToString::to_string);
            if let Some((reason, until)) =
                self.lingering(&group, &instance, &drain, &targets, &attached).await?
            {
                if matches!(reason, Reason::LastHealthyTarget(_) | Reason::Retrying(_)) {
                    self.wait_or_give_up(&group, &instance, &label, &reason, &drain);
                    continue;
                }
                self.wait(label, &reason, until);
                // That takes minutes, and each look costs a call per balancer.
                if !matches!(reason, Reason::ConnectionsDraining(_)) {
                    self.again_in(BRIEFLY);
                }
                continue;
            }
            let Some(view) = self.view(&group).filter(|view| view.doubt.is_none()) else {
                continue;
            };
            if let Some(reason) = self.keeps_room(&view, &instance, &emptied, &mut tallies).await? {
                self.wait_or_give_up(&group, &instance, &label, &reason, &drain);
                continue;
            }
            match self.prove_empty(&view, &instance, &drain, &volumes).await? {
                Proof::Empty(loses) => {
                    self.drain_of(&group, &instance)
                        .into_iter()
                        .for_each(|it| it.loses.clone_from(&loses));
                    match self.terminate(&view, &instance).await {
                        Err(error @ Error::Refused { .. }) => {
                            let reason = Reason::Retrying(error.to_string());
                            self.wait_or_give_up(&group, &instance, &label, &reason, &drain);
                        }
                        result => result?,
                    }
                }
                Proof::NotEmpty => {
                    self.drain_of(&group, &instance)
                        .into_iter()
                        .for_each(|it| it.emptied_at = None);
                    self.again_in(1);
                }
                Proof::NotYet(reason) => {
                    self.wait_or_give_up(&group, &instance, &label, &reason, &drain)
                }
            }
        }
        Ok(())
    }

    /// An instance that brings no replacement is not given back while a moved pod has no node: if
    /// that lasts, the node can still take it.
    async fn keeps_room(
        &mut self,
        view: &View,
        instance: &InstanceId,
        emptied: &[InstanceId],
        tallies: &mut Option<Tallies>,
    ) -> Result<Option<Reason>> {
        let machine = view.machines.iter().find(|it| it.id == *instance && !it.is_dead());
        if !machine.is_some_and(|it| should_decrement(view, it, self.is_frozen())) {
            return Ok(None);
        }
        let is_from = |it: &Move, instances: &[InstanceId]| {
            it.missing > 0
                && it.returns == Returns::AtOnce
                && it.origins.iter().any(|it| instances.contains(&it.instance))
        };
        if tallies.is_none() {
            *tallies = Some(self.tally(|it| is_from(it, emptied)).await?);
        }
        let now = self.now();
        let is_unplaced = |it: &&Move| match tallies
            .as_ref()
            .filter(|_| is_from(it, std::slice::from_ref(instance)))
        {
            Some(tallies) if tallies.is_listed(&it.workload) => {
                it.has_unplaced(tallies.pods(&it.workload), now)
            }
            _ => it.awaits_room(),
        };
        Ok(self
            .roll
            .moves
            .iter()
            .find(is_unplaced)
            .map(|it| Reason::KeptForRoom(it.workload.clone())))
    }

    fn wait_or_give_up(
        &mut self,
        group: &GroupName,
        instance: &InstanceId,
        label: &str,
        reason: &Reason,
        drain: &Drain,
    ) {
        let deadline =
            after(drain.emptied_at.unwrap_or(drain.progress_at), self.request.drain_timeout);
        if self.now() < deadline {
            self.wait(label, reason, deadline);
            if !matches!(reason, Reason::Retrying(_) | Reason::LocalVolume(_)) {
                self.again_in(BRIEFLY);
            }
        } else {
            self.give_up_on(group, instance, label, &format!("could not be terminated: {reason}"));
            self.again_in(0);
        }
    }

    /// Each attached volume: its node, its claim as `namespace/name`, and its own name.
    async fn attached_claims(
        &self,
        volumes: &[Volume],
        is_needed: bool,
    ) -> Result<Vec<(NodeName, String, String)>> {
        if !is_needed {
            return Ok(Vec::new());
        }
        let attachments = self.context.cluster.attachments().await?;
        let claims: std::collections::BTreeMap<_, _> =
            volumes.iter().map(|it| (&it.name, it.claim())).collect();
        Ok(attachments
            .into_iter()
            .filter_map(|it| Some((it.node, claims.get(&it.volume)?.clone(), it.volume)))
            .collect())
    }

    /// Connections and volumes that are still on their way off the instance.
    async fn lingering(
        &mut self,
        group: &GroupName,
        instance: &InstanceId,
        drain: &Drain,
        targets: &Targets,
        attached: &[(NodeName, String, String)],
    ) -> Result<Option<(Reason, Timestamp)>> {
        if let Some(wait) = self.finish_leaving_balancers(group, instance, targets).await? {
            return Ok(Some(wait));
        }
        // Past the deadline the termination itself detaches them.
        let until = after(drain.emptied_at.unwrap_or_default(), VOLUMES_DETACH);
        let volume = attached.iter().find(|(node, claim, _)| {
            drain.node.as_ref() == Some(node) && drain.claims.contains(claim)
        });
        Ok(volume
            .filter(|_| self.now() < until)
            .map(|(.., name)| (Reason::VolumeAttached(name.clone()), until)))
    }

    async fn terminate(&mut self, view: &View, instance: &InstanceId) -> Result<()> {
        // A reading that lacks the instance is too old to count it by.
        let Some(machine) = view.machines.iter().find(|it| it.id == *instance) else {
            return Ok(());
        };
        let (now, frozen, group) = (self.now(), self.is_frozen(), &view.name);
        let record = self.record(group);
        let was_spent = record.member(instance).decrement_spent;
        let changed_at = record.capacity.changed_at;
        let decrement = !was_spent && should_decrement(view, machine, frozen);
        record.member(instance).decrement_spent |= decrement;
        record.drains.entry(instance.clone()).and_modify(|it| it.terminating_since = Some(now));
        self.intend(group, view.expected - u32::from(decrement)).await?;

        let result = self.context.cloud.terminate(instance, decrement).await;
        let now = self.now();
        let Some(record) = self.roll.groups.get_mut(group) else { return result.map(drop) };
        match result {
            Ok(answer) => {
                if answer == Termination::AlreadyGone {
                    record.capacity.retract();
                }
                record.note_gone(instance, &mut self.roll.lost, now);
                self.confirm(group);
                tracing::info!(%instance, %group, decrement, "terminated");
                if let Some(node) = &machine.node {
                    self.tell(
                        &node.name,
                        false,
                        "NoderollTerminated",
                        &format!("empty, so {instance} is being terminated"),
                    )
                    .await;
                }
                self.again_in(0);
                Ok(())
            }
            Err(error) => {
                if error.had_no_effect() {
                    record.capacity.retract();
                    // Nothing has changed, so no deadline moves.
                    record.capacity.changed_at = changed_at;
                    record.member(instance).decrement_spent = was_spent;
                    record
                        .drains
                        .entry(instance.clone())
                        .and_modify(|it| it.terminating_since = None);
                }
                Err(error)
            }
        }
    }
}
