//! Reads groups and nodes, and brings the journal up to date with them.

mod nodes;
mod pods;
mod targets;
mod view;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub(crate) use self::nodes::Nodes;
pub(crate) use self::view::{Machine, View};
use crate::journal::{GroupRecord, Losses, Member};
use crate::model::{Group, GroupName, InstanceId, Lifecycle};
use crate::pass::Pass;
use crate::report::Note;
use crate::timing::{PERSISTS, UNCLEAR_CALL, has_lasted};
use crate::{GroupQuery, InstanceQuery, Result};

impl Pass<'_> {
    /// Groups are read before nodes, so that a listed instance's node is never missed by age.
    pub async fn observe(&mut self) -> Result<()> {
        self.read_groups().await?;
        self.read_nodes().await?;
        self.absorb_nodes();
        Ok(())
    }

    pub async fn read_nodes(&mut self) -> Result<()> {
        self.nodes = Nodes::new(self.context.cluster.nodes().await?);
        let groups: Vec<_> = self.roll.groups.keys().cloned().collect();
        if self.nodes.has_anonymous() && !groups.is_empty() {
            let facts = self.context.cloud.instances(InstanceQuery::InGroups(&groups)).await?;
            self.nodes.match_by_address(&facts);
        }
        Ok(())
    }

    pub async fn read_groups(&mut self) -> Result<()> {
        let names: Vec<_> = self.roll.groups.keys().cloned().collect();
        if names.is_empty() {
            return Ok(());
        }
        // A reading is as old as the moment that it was asked for.
        let asked_at = self.now();
        let groups = self.context.cloud.groups(GroupQuery::Named(&names)).await?;
        self.readings = groups.into_iter().map(|group| (group.name.clone(), group)).collect();
        for name in names {
            self.absorb_group(&name, asked_at);
        }
        Ok(())
    }

    pub fn absorb_group(&mut self, name: &GroupName, read_at: Timestamp) {
        let Some(record) = self.roll.groups.get_mut(name) else { return };
        match self.readings.get(name) {
            Some(group) => {
                record.missing_since = None;
                absorb_instances(record, group, &mut self.roll.lost, read_at);
                let terminating = record.drains.values().any(|it| it.terminating_since.is_some());
                record.capacity.absorb(group, record.settings.own_max(group), terminating, read_at);
            }
            None if has_lasted(*record.missing_since.get_or_insert(read_at), PERSISTS, read_at) => {
                self.roll.groups.remove(name);
                self.roll.note_skipped(Note::new(format!("group {name}"), "was deleted"));
            }
            None => {}
        }
    }

    pub fn absorb_nodes(&mut self) {
        let now = self.now();
        let excluding = &self.request.exclude_node_labels;
        for record in self.roll.groups.values_mut() {
            // While its Node lingers, a member keeps us from lifting the cordon of a dying node.
            record.members.retain(|id, member| {
                let long_gone =
                    member.missing_since.is_some_and(|at| has_lasted(at, UNCLEAR_CALL, now));
                !(long_gone && member.gone) || self.nodes.of(id).is_some()
            });
            for (id, member) in &mut record.members {
                let Some(node) = self.nodes.of(id) else { continue };
                if let Some(drain) = record.drains.get_mut(id) {
                    drain.node = Some(node.name.clone());
                } else if !member.new && excluding.iter().any(|it| it.matches(&node.labels)) {
                    member.excluded = true;
                }
            }
        }
    }

    /// The groups that AWS lists.
    pub fn views(&self) -> Vec<View> {
        self.roll.groups.keys().filter_map(|name| self.view(name)).collect()
    }

    pub fn view(&self, name: &GroupName) -> Option<View> {
        Some(View::new(self, self.roll.groups.get(name)?, self.readings.get(name)?))
    }
}

fn absorb_instances(
    record: &mut GroupRecord,
    group: &Group,
    lost: &mut Losses,
    read_at: Timestamp,
) {
    let own_protection = record.settings.protected_new_before;
    for instance in &group.instances {
        let member = record.members.entry(instance.id.clone()).or_insert_with(|| Member {
            new: true,
            own_protection,
            unproven_since: Some(read_at),
            ..Member::default()
        });
        member.missing_since = None;
        match instance.state {
            Lifecycle::Terminating => record.note_gone(&instance.id, lost, read_at),
            Lifecycle::Aside => record.cancel_drain(&instance.id),
            Lifecycle::Pending | Lifecycle::InService => {}
        }
    }

    let listed: BTreeSet<&InstanceId> = group.instances.iter().map(|it| &it.id).collect();
    let vanished: Vec<_> = (record.members.iter_mut())
        .filter(|(id, _)| !listed.contains(id))
        .filter_map(|(id, member)| {
            let since = *member.missing_since.get_or_insert(read_at);
            (!member.gone && has_lasted(since, PERSISTS, read_at)).then(|| id.clone())
        })
        .collect();
    for instance in vanished {
        let is_ours = record.drains.get(&instance).is_some_and(|it| it.terminating_since.is_some());
        record.member(&instance).vanished = !is_ours;
        record.note_gone(&instance, lost, read_at);
    }

    for (id, drain) in &mut record.drains {
        let had_no_effect = |since| has_lasted(since, UNCLEAR_CALL, read_at) && listed.contains(id);
        if drain.terminating_since.is_some_and(had_no_effect) {
            drain.terminating_since = None;
        }
    }
}
