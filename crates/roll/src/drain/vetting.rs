//! What is looked at afresh before a group's next drain: rivals, exclusions and moved pods.

use std::cmp::Reverse;

use super::PodsByNode;
use super::opening::opening;
use crate::journal::{Ending, Purpose};
use crate::model::{GroupName, NodeName};
use crate::pass::Pass;
use crate::survey::View;
use crate::workloads::{Tallies, is_failing};
use crate::{InstanceQuery, Result};

/// Each costs a list of pods.
const MOST_REVISITED: usize = 50;

impl Pass<'_> {
    pub(super) async fn vet_groups(
        &mut self,
        pods: &mut PodsByNode,
        tallies: &mut Tallies,
    ) -> Result<()> {
        for view in self.views() {
            let Some(purpose) = opening(self, &view).map(|it| it.purpose) else { continue };
            self.spare_excluded(&view, purpose).await?;
            if !self.roll.is_restoring() {
                self.watch_for_refresh(&view.name).await?;
                self.revisit_new_nodes(&view, pods, tallies).await?;
            }
        }
        Ok(())
    }

    /// A refresh kills nodes undrained. It is not ours to cancel, so we leave the field.
    pub async fn watch_for_refresh(&mut self, group: &GroupName) -> Result<()> {
        if let Some(id) = self.context.cloud.running_refresh(group).await? {
            // So that Restore gives back new nodes, and drains no old one.
            self.record(group).suspects = true;
            self.roll.end(Ending::failed(
                format!("an instance refresh ({id}) has started in group {group}, and it drains no node"),
                "Cancel it with `aws autoscaling cancel-instance-refresh`, turn off what started it, then run again.",
            ));
        }
        Ok(())
    }

    /// Tags may have been set since the start, and `restore` has no preflight.
    async fn spare_excluded(&mut self, view: &View, purpose: Purpose) -> Result<()> {
        let request = self.request;
        let facts = match request.exclude_tags.as_slice() {
            [] => Vec::new(),
            _ => {
                self.context
                    .cloud
                    .instances(InstanceQuery::InGroups(std::slice::from_ref(&view.name)))
                    .await?
            }
        };
        let tagged = facts
            .iter()
            .filter(|facts| request.exclude_tags.iter().any(|it| it.matches(&facts.tags)));
        let labelled = view.machines.iter().filter(|machine| {
            machine.node.as_ref().is_some_and(|node| {
                request.exclude_node_labels.iter().any(|it| it.matches(&node.labels))
            })
        });
        let record = self.record(&view.name);
        for id in tagged.map(|it| &it.id).chain(labelled.map(|it| &it.id)) {
            match record.members.get_mut(id).filter(|_| !record.drains.contains_key(id)) {
                // A new node may have it from its template, and is still ours to prove.
                Some(member) if member.new => member.blocked |= purpose == Purpose::Surplus,
                Some(member) => member.excluded = true,
                None => {}
            }
        }
        Ok(())
    }

    /// A fault that takes its time shows first on the new nodes that have served longest. The
    /// middle one is another as the roll goes on, so each gets its look.
    async fn revisit_new_nodes(
        &mut self,
        view: &View,
        pods: &mut PodsByNode,
        tallies: &mut Tallies,
    ) -> Result<()> {
        let new = view.machines.iter().filter(|it| it.new && it.is_free());
        let mut nodes: Vec<_> = new.filter_map(|it| it.node.as_deref()).collect();
        nodes.sort_by_key(|node| Reverse(node.readiness_since));
        // The spares hold no moved pod yet.
        let serving = nodes.get(view.room() as usize..).unwrap_or_default();
        let sample = serving.last().into_iter().chain(serving.get(serving.len() / 2));
        let mut sample: Vec<_> = sample.map(|it| &it.name).collect();
        sample.dedup();
        self.count_failing_on(&sample, pods, tallies).await
    }

    /// Before a verdict: the new nodes' pods, whoever put them there.
    pub async fn revisit_all(&mut self, views: &[View]) -> Result<()> {
        let new = views.iter().flat_map(|view| &view.machines).filter(|it| it.new && !it.draining);
        let nodes: Vec<_> = new.filter_map(|it| Some(&it.node.as_ref()?.name)).collect();
        let stride = nodes.len().div_ceil(MOST_REVISITED).max(1);
        let sample: Vec<_> = nodes.into_iter().step_by(stride).collect();
        let mut tallies = self.tally(|_| false).await?;
        self.count_failing_on(&sample, &mut PodsByNode::new(), &mut tallies).await
    }

    async fn count_failing_on(
        &mut self,
        nodes: &[&NodeName],
        pods: &mut PodsByNode,
        tallies: &mut Tallies,
    ) -> Result<()> {
        self.read_missing(nodes.iter().copied(), pods).await?;
        let now = self.now();
        let failing = nodes.iter().flat_map(|name| &pods[*name]).filter(|pod| is_failing(pod, now));
        self.open_moves(tallies, &failing.collect::<Vec<_>>()).await
    }
}
