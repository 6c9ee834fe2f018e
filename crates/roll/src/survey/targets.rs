//! Follows each group's target through the roll.

use jiff::{SignedDuration, Timestamp};

use crate::journal::{Canary, Ending, GroupRecord, Purpose};
use crate::model::{GroupName, InstanceId};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::target::{self, Target};
use crate::timing::{PERSISTS, TARGET_RECHECK, has_lasted};
use crate::{InstanceQuery, Result};

/// EC2 gives launch times in whole seconds.
const LAUNCH_TIME_STEP: SignedDuration = SignedDuration::from_secs(1);

impl Pass<'_> {
    /// Adopts a changed target, and ends a roll whose fresh instances are outdated at birth.
    pub async fn follow_targets(&mut self) -> Result<()> {
        let launched = self.read_new_instances().await?;
        let now = self.now();
        let due: Vec<_> = (self.roll.groups.iter())
            .filter(|(name, record)| {
                record.aim.differs_since.is_some()
                    || has_lasted(record.aim.checked_at, TARGET_RECHECK, now)
                    || launched.iter().any(|(group, ..)| group == *name)
            })
            .filter_map(|(name, _)| self.readings.get(name).cloned())
            .collect();
        for (name, target) in target::resolve(self.context.cloud, &due).await? {
            let record = self.record(&name);
            let is_due =
                record.is_active() && has_lasted(record.aim.checked_at, TARGET_RECHECK, now);
            follow(record, target, now);
            if is_due {
                self.watch_for_refresh(&name).await?;
            }
        }

        for (group, instance, launched_at) in launched {
            let aim = &self.record(&group).aim;
            let is_fresh = launched_at.duration_since(aim.since) > -LAUNCH_TIME_STEP;
            if is_fresh
                && aim.differs_since.is_none()
                && let Some(why) = self.difference(&group, &instance)
            {
                self.record(&group).suspects = true;
                self.roll.end(Ending::failed(
                    format!("instance {instance} of group {group} was outdated at birth ({why})"),
                    "Make the group launch what its launch template says, then run again.",
                ));
            }
        }
        Ok(())
    }

    /// Asks EC2 about instances whose image matters or that look outdated while new, once each.
    /// Returns the new ones that differ from the target.
    async fn read_new_instances(&mut self) -> Result<Vec<(GroupName, InstanceId, Timestamp)>> {
        let mut unknown = std::collections::BTreeMap::new();
        for (name, record) in &self.roll.groups {
            let Some(group) = self.readings.get(name) else { continue };
            let target = &record.aim.target;
            for instance in group.instances.iter().filter(|it| it.state.is_live()) {
                let Some(member) = record.members.get(&instance.id) else { continue };
                let looks_stillborn = || member.new && target.difference(instance, None).is_some();
                if member.image.is_none() && (target.depends_on_image() || looks_stillborn()) {
                    unknown.insert(instance.id.clone(), name.clone());
                }
            }
        }
        if unknown.is_empty() {
            return Ok(Vec::new());
        }
        let ids: Vec<_> = unknown.keys().cloned().collect();
        let mut differing = Vec::new();
        for facts in self.context.cloud.instances(InstanceQuery::Ids(&ids)).await? {
            let Some(group) = unknown.remove(&facts.id) else { continue };
            let member = self.record(&group).member(&facts.id);
            member.image = Some(facts.image);
            if member.new && self.difference(&group, &facts.id).is_some() {
                differing.push((group, facts.id, facts.launched_at));
            }
        }
        Ok(differing)
    }

    fn difference(&self, group: &GroupName, id: &InstanceId) -> Option<String> {
        let record = self.roll.groups.get(group)?;
        let instance = self.readings.get(group)?.instances.iter().find(|it| it.id == *id)?;
        record.aim.target.difference(instance, record.members.get(id)?.image.as_deref())
    }
}

fn follow(record: &mut GroupRecord, target: Target, now: Timestamp) {
    record.aim.checked_at = now;
    // A deleted template shows as failed launches, with AWS's own words.
    if target == record.aim.target || target.is_missing() {
        record.aim.differs_since = None;
    } else if has_lasted(*record.aim.differs_since.get_or_insert(now), PERSISTS, now) {
        record.retarget(target, now);
    }
}

impl GroupRecord {
    /// A new target has to pass a canary of its own.
    pub fn retarget(&mut self, target: Target, now: Timestamp) {
        self.aim.target = target;
        self.aim.since = now;
        self.aim.differs_since = None;
        let kept: Vec<_> = (self.drains.iter())
            .filter(|(_, drain)| drain.purpose == Purpose::Canary || !drain.outdated)
            .map(|(id, _)| id.clone())
            .collect();
        for instance in kept {
            self.cancel_drain(&instance);
        }
        self.canary = Canary::default();
        self.duds_replaced = 0;
        if self.is_active() {
            self.enter(Stage::Canary, now);
        }
    }
}
