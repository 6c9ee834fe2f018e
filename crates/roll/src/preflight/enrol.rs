//! Records each selected group as it is found, and which of its instances are due.

use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::journal::{Due, GroupRecord, Member, Profile};
use crate::model::{Group, GroupName, InstanceFacts, InstanceId, Lifecycle, Node, Readiness};
use crate::pass::Pass;
use crate::plan::{Finding, Plan};
use crate::progress::Stage;
use crate::report::Note;
use crate::survey::{Machine, Nodes};
use crate::target::{self, Target};
use crate::timing::has_lasted;
use crate::usable::daemons::is_settled;
use crate::{Error, InstanceQuery, Options, Result};

/// Taints that say what state a node is in, not what it is for.
const PASSING_TAINTS: [&str; 4] = [
    "node.kubernetes.io/",
    "node.cloudprovider.kubernetes.io/",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
];

impl Pass<'_> {
    pub(super) async fn enrol(
        &mut self,
        groups: &[Group],
        options: &Options,
        read_at: Timestamp,
        plan: &mut Plan,
    ) -> Result<()> {
        let (cloud, now) = (self.context.cloud, self.now());
        let mut targets = target::resolve(cloud, groups).await?;
        let names: Vec<_> = groups.iter().map(|group| group.name.clone()).collect();
        let facts = if names.is_empty() {
            Vec::new()
        } else {
            cloud.instances(InstanceQuery::InGroups(&names)).await?
        };
        self.nodes = Nodes::new(self.context.cluster.nodes().await?);
        self.nodes.match_by_address(&facts);
        let facts: BTreeMap<_, _> = facts.into_iter().map(|it| (it.id.clone(), it)).collect();
        self.check_named_instances(groups)?;

        // Once nothing predates an interrupted `replaceAll`, the next one starts afresh.
        let live = || groups.iter().flat_map(|it| &it.instances).filter(|it| it.state.is_live());
        let oldest = live().filter_map(|it| Some(facts.get(&it.id)?.launched_at)).min();
        let interrupted = self
            .store
            .history
            .replace_all_before
            .filter(|at| oldest.is_some_and(|oldest| oldest <= *at));
        let cut_off = self.roll.replace_all_before.or(interrupted).unwrap_or(now);
        self.roll.replace_all_before = self.request.replace_all.then_some(cut_off);
        for name in self.roll.groups.keys().cloned().collect::<Vec<_>>() {
            self.absorb_group(&name, read_at);
            if let Some(record) = self.roll.groups.get_mut(&name).filter(|_| !names.contains(&name))
            {
                // An earlier roll's group that this request leaves out is only put back.
                record.cancel_drains();
                record.members.values_mut().for_each(|member| member.excluded |= !member.new);
                record.enter(Stage::Returning, now);
            }
        }

        for group in groups {
            let target = targets.remove(&group.name).unwrap_or_default();
            if target.is_missing() {
                plan.blockers.push(Finding::new(
                    format!("group {}", group.name),
                    "names a launch template or version that does not exist",
                    "Point it at one that does, or leave it out with excludeGroups",
                ));
            }
            let is_fresh = self.enrol_group(group, target, &facts);
            self.judge_members(group, &facts, plan);
            if is_fresh {
                self.adopt_predecessor(group, &options.predecessor, plan);
                self.note_starting_point(&group.name);
            }
        }

        self.roll.oldest_node_seconds =
            oldest.map(|at| now.duration_since(at).as_secs().max(0).unsigned_abs());
        Ok(())
    }

    fn check_named_instances(&self, groups: &[Group]) -> Result<()> {
        let instances = || groups.iter().flat_map(|group| &group.instances).map(|it| &it.id);
        // One that an earlier run of this roll has replaced is no mistake.
        let known =
            || instances().chain(self.roll.groups.values().flat_map(|it| it.members.keys()));
        let is_adopting = !self.roll.groups.is_empty();
        match self.request.instances.iter().find(|name| !known().any(|id| self.is_named(id, name)))
        {
            Some(unknown) if !is_adopting => Err(Error::BadInput(format!(
                "instances: {unknown:?} is no instance id or node name in the selected groups; `kubectl get nodes` lists the nodes"
            ))),
            _ => Ok(()),
        }
    }

    pub(super) fn is_named(&self, instance: &InstanceId, name: &str) -> bool {
        instance.as_str() == name
            || self.nodes.of(instance).is_some_and(|node| node.name.as_str() == name)
    }

    /// Returns false if an unfinished roll has recorded the group already: its originals stand.
    fn enrol_group(
        &mut self,
        group: &Group,
        target: Target,
        facts: &BTreeMap<InstanceId, InstanceFacts>,
    ) -> bool {
        let now = self.now();
        if let Some(record) = self.roll.groups.get_mut(&group.name) {
            record.suspects = false;
            if record.aim.target != target {
                record.retarget(target, now);
            }
            return false;
        }
        let mut record = self.first_record(group, target);
        for (id, member) in &mut record.members {
            let is_ready = self.nodes.of(id).is_some_and(|node| node.readiness == Readiness::Ready);
            let launched_at = facts.get(id).map_or(now, |it| it.launched_at);
            let is_booting =
                !is_ready && !has_lasted(launched_at, self.request.node_ready_timeout, now);
            member.unproven_since = (is_booting && !member.gone).then_some(launched_at);
        }
        self.roll.groups.insert(group.name.clone(), record);
        true
    }

    /// The group as found, with what an earlier roll had to leave.
    pub(crate) fn first_record(&self, group: &Group, target: Target) -> GroupRecord {
        let mut record = GroupRecord::new(target, group.desired, self.now());
        record.settings.protected_new_before = group.protects_new_instances;
        record.zones_at_start = group.zones.iter().map(|zone| (zone.clone(), 0)).collect();
        for instance in &group.instances {
            // A Pending instance gets its protection from the group, on entering service.
            let gets_protection =
                instance.state == Lifecycle::Pending && group.protects_new_instances;
            let member = Member {
                own_protection: instance.protected || gets_protection,
                gone: instance.state == Lifecycle::Terminating,
                ..Member::default()
            };
            record.members.insert(instance.id.clone(), member);
            if instance.state.is_live() {
                record.zones_at_start.entry(instance.zone.clone()).and_modify(|count| *count += 1);
            }
        }
        let nodes = || record.members.keys().filter_map(|id| Some(&**self.nodes.of(id)?));
        // A young node may have a startup taint yet.
        let has_settled = nodes().any(|node| is_settled(node, self.now()));
        record.profile =
            taint_profile(nodes().filter(|node| !has_settled || is_settled(node, self.now())));
        if let Some(leftover) = self.store.history.leftovers.get(&group.name) {
            record.take_over(leftover, group);
        }
        record
    }

    fn judge_members(
        &mut self,
        group: &Group,
        facts: &BTreeMap<InstanceId, InstanceFacts>,
        plan: &mut Plan,
    ) {
        let (request, now, cut_off) = (self.request, self.now(), self.roll.replace_all_before);
        for instance in &group.instances {
            let (id, facts) = (&instance.id, facts.get(&instance.id));
            let node = self.nodes.of(id).cloned();
            let subject = || {
                node.as_ref().map_or(format!("instance {id}"), |node| format!("node {}", node.name))
            };
            if instance.state == Lifecycle::Aside {
                plan.skipped
                    .push(Note::new(subject(), "is in Standby, or otherwise out of service"));
            }
            let label = node.as_ref().and_then(|node| {
                request.exclude_node_labels.iter().find(|it| it.matches(&node.labels))
            });
            let tag = facts
                .and_then(|facts| request.exclude_tags.iter().find(|it| it.matches(&facts.tags)));
            let excluded = label
                .map(|it| format!("has the excluded label {it}"))
                .or(tag.map(|it| format!("has the excluded tag {it}")));
            let is_named = request.instances.iter().any(|name| self.is_named(id, name));

            let record = self.record(&group.name);
            let needs_image = record.aim.target.depends_on_image();
            let member = record.member(id);
            let launched_at = facts.map(|it| it.launched_at);
            let is_old = launched_at
                .zip(request.max_node_age)
                .is_some_and(|(at, age)| has_lasted(at, age, now));
            // An instance that EC2 does not know yet was launched just now.
            let is_earlier = cut_off.is_some_and(|cut_off| {
                !member.new && launched_at.map_or(cut_off == now, |at| at <= cut_off)
            });
            member.due = [(is_named, Due::Named), (is_old, Due::Age), (is_earlier, Due::All)]
                .into_iter()
                .find_map(|(is, due)| is.then_some(due));
            member.image = facts.filter(|_| needs_image).map(|it| it.image.clone());
            member.excluded = excluded.is_some();
            if let Some(reason) = excluded.filter(|_| instance.state.is_live()) {
                record.cancel_drain(id);
                plan.skipped.push(Note::new(subject(), reason));
            }
        }
    }

    pub(crate) fn note_starting_point(&mut self, name: &GroupName) {
        if let Some(view) = self.view(name) {
            self.record(name).usable_at_start = view.count(Machine::is_free);
        }
    }
}

pub(super) fn taint_profile<'n>(nodes: impl Iterator<Item = &'n Node>) -> Profile {
    let keys =
        nodes.flat_map(|node| &node.taints).filter(|it| it.keeps_pods_off()).map(|it| &it.key);
    let lasting = keys.filter(|key| !PASSING_TAINTS.iter().any(|prefix| key.starts_with(prefix)));
    Profile { taints: lasting.cloned().collect(), ..Profile::default() }
}
