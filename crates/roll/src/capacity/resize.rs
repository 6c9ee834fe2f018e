//! Moves desired capacity to the level.

use std::collections::BTreeSet;

use super::surge_wanted;
use crate::journal::LiftedMax;
use crate::model::{GroupName, Source, Zone};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::reason::Reason;
use crate::survey::View;
use crate::timing::{BRIEFLY, PERSISTS, UNCLEAR_CALL, after, has_lasted};
use crate::{Error, GroupChange, GroupQuery, Result};

impl Pass<'_> {
    /// Protects each group, then holds it at its level.
    pub async fn hold_levels(&mut self) -> Result<()> {
        let views = self.views();
        let held: Vec<_> = views.iter().map(|view| self.surge_held(view)).collect();
        let mut free = self.request.max_total_surge.saturating_sub(held.iter().sum());
        // What a group holds while it is not rolling is not freed, so waiting for it must time out.
        let is_idle = |view: &View| matches!(view.stage, Stage::Queued | Stage::Done);
        let stuck = views.iter().zip(&held).filter(|(view, _)| is_idle(view));
        let will_free = stuck.map(|(_, held)| held).sum::<u32>() < self.request.max_total_surge;

        for (view, held) in views.iter().zip(held) {
            if self.roll.is_restoring() && view.stage == Stage::Done {
                continue;
            }
            if !self.protect(&view.name).await? {
                continue;
            }
            let frozen = self.is_frozen();
            let (now, timeout) = (self.now(), self.request.node_ready_timeout);
            let record = self.record(&view.name);
            let wanted =
                if frozen { 0 } else { surge_wanted(view, view.to_replace(), record.extras) };
            let granted = wanted.min(held + free);
            free -= granted.saturating_sub(held);
            if wanted > 0 && granted == 0 {
                if will_free {
                    self.record(&view.name).progress_at = now;
                }
                let until = after(self.record(&view.name).progress_at, timeout);
                self.wait(view.subject(), &Reason::TotalSurge, until);
            }
            let level = view.goal() + granted;
            self.move_to(view, if frozen { view.expected } else { level }).await?;
        }
        Ok(())
    }

    /// Asks for one more instance, for a pod that has no place. Returns whether it did.
    pub fn add_extra(&mut self, view: &View, lack: &Reason) -> bool {
        let zone = match lack {
            Reason::NoSpareInZone { zone, .. } => Some(zone),
            _ => None,
        };
        // AWS breaks ties at random, so the other zones may have to draw level and then ahead.
        let most = zone.map_or(0, |_| 2 * (view.zones.len() as u32).saturating_sub(1)).max(1);
        let now = self.now();
        let record = self.record(&view.name);
        let has_its_surge =
            view.live() >= view.goal() + surge_wanted(view, view.to_replace(), record.extras);
        let adds = view.is_settled()
            && has_its_surge
            && view.stage != Stage::Returning
            && record.extras < most;
        if adds {
            record.extras += 1;
            record.zone_wanted = zone.cloned().or(record.zone_wanted.take());
            record.progress_at = now;
            self.again_in(0);
        }
        adds
    }

    fn surge_held(&self, view: &View) -> u32 {
        // Surplus that a waiting group had before we came is not our surge.
        if view.stage == Stage::Queued
            && view.count(|it| it.new) == 0
            && view.expected <= view.live()
        {
            return 0;
        }
        let at_most = self.roll.groups.get(&view.name).map_or(0, |it| it.capacity.at_most());
        at_most.max(view.live()).saturating_sub(view.goal())
    }

    pub async fn move_to(&mut self, view: &View, level: u32) -> Result<()> {
        if self.awaits_capacity(view) {
            return Ok(());
        }
        // Never below the live count: AWS would pick victims, and not drain them.
        let desired = level.max(view.live());
        let changed_at = self.record(&view.name).capacity.changed_at;
        if desired < view.expected && !has_lasted(changed_at, PERSISTS, self.now()) {
            // The instances may have been launched without showing yet.
            self.again_at(after(changed_at, PERSISTS));
            return Ok(());
        }
        if desired == view.expected {
            return Ok(());
        }

        // There is no compare-and-swap, so the reading is taken as late as can be.
        let Some(fresh) = self.read_again(&view.name).await? else { return Ok(()) };
        if self.awaits_capacity(&fresh)
            || (fresh.expected, fresh.live()) != (view.expected, view.live())
        {
            self.again_in(1);
            return Ok(());
        }
        self.lift_max(&view.name, desired).await?;
        let zone =
            self.record(&view.name).zone_wanted.take().filter(|_| desired == view.expected + 1);
        if let Some(zone) = zone
            && self.launch_in_zone(&view.name, &zone, desired).await?
        {
            return Ok(());
        }
        self.set_desired(&view.name, desired).await
    }

    /// Says why, if the group's desired capacity is in doubt.
    pub fn awaits_capacity(&mut self, view: &View) -> bool {
        let Some(reason) = &view.doubt else { return false };
        let capacity = &self.record(&view.name).capacity;
        let until = match capacity.differs_since.filter(|_| capacity.unsure.is_none()) {
            Some(since) => after(since.max(capacity.changed_at), PERSISTS),
            None => after(capacity.changed_at, UNCLEAR_CALL),
        };
        self.wait(view.subject(), reason, until);
        self.again_in(BRIEFLY);
        true
    }

    async fn read_again(&mut self, name: &GroupName) -> Result<Option<View>> {
        let asked_at = self.now();
        let query = GroupQuery::Named(std::slice::from_ref(name));
        let Some(group) = self.context.cloud.groups(query).await?.pop() else { return Ok(None) };
        self.readings.insert(name.clone(), group);
        self.absorb_group(name, asked_at);
        Ok(self.view(name))
    }

    async fn lift_max(&mut self, name: &GroupName, max: u32) -> Result<()> {
        let Some(found) = self.readings.get(name).map(|it| it.max).filter(|found| *found < max)
        else {
            return Ok(());
        };
        let lifted = (self.record(name).settings.lifted_max)
            .get_or_insert(LiftedMax { original: found, written: BTreeSet::new() });
        if !lifted.written.contains(&found) {
            // Its owner has set it since, so that is the value to go back to.
            lifted.original = found;
        }
        lifted.written.insert(max);
        self.commit().await?;
        self.change_setting(name, &GroupChange::MaxSize(max)).await?;
        Ok(())
    }

    async fn set_desired(&mut self, name: &GroupName, desired: u32) -> Result<()> {
        self.intend(name, desired).await?;
        tracing::info!(group = %name, desired, "setting desired capacity");
        let result =
            self.context.cloud.change_group(name, &GroupChange::DesiredCapacity(desired)).await;
        match &result {
            Ok(()) => self.confirm(name),
            Err(error) if error.had_no_effect() => self.record(name).capacity.retract(),
            Err(_) => {}
        }
        result
    }

    /// Returns false if the group does not allow it.
    async fn launch_in_zone(
        &mut self,
        name: &GroupName,
        zone: &Zone,
        desired: u32,
    ) -> Result<bool> {
        if !self.readings.get(name).is_some_and(|group| matches!(group.source, Source::Template(_)))
        {
            return Ok(false);
        }
        self.intend(name, desired).await?;
        let token = format!("noderoll-{}", self.now().as_millisecond());
        match self.context.cloud.launch_in_zone(name, zone, &token).await {
            // AWS does not document what this does to desired capacity, so the readings decide.
            Ok(()) => {
                self.again_in(1);
                Ok(true)
            }
            Err(error) if error.had_no_effect() => {
                self.record(name).capacity.retract();
                match error {
                    Error::Refused { .. } | Error::Denied { .. } => Ok(false),
                    other => Err(other),
                }
            }
            Err(error) => Err(error),
        }
    }

    /// Journals a change of desired capacity before the call that makes it.
    pub async fn intend(&mut self, name: &GroupName, desired: u32) -> Result<()> {
        let now = self.now();
        self.record(name).capacity.intend(desired, now);
        self.commit().await
    }

    /// The call succeeded, so the rest of this pass need not wait for a reading to show it.
    pub fn confirm(&mut self, name: &GroupName) {
        let now = self.now();
        let capacity = &mut self.record(name).capacity;
        capacity.confirm(now);
        let expected = capacity.expected;
        if let Some(group) = self.readings.get_mut(name) {
            group.desired = expected;
        }
    }
}
