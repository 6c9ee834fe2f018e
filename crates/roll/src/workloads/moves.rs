//! Awaits the replacements of evicted pods, and ends the roll when one is overdue (promise 8).

use jiff::{SignedDuration, Timestamp};

use super::Tallies;
use super::listing::MOST_MOVES;
use crate::Result;
use crate::journal::{Ending, Move, Purpose, Returns};
use crate::model::{Budget, GroupName, InstanceId, NodeName, Pod};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::reason::Reason;
use crate::request::format_duration;
use crate::timing::{BRIEFLY, CONTROLLER_REACTS, POD_STARTS, after, has_lasted};

impl Move {
    /// Its owner may want fewer by now. One that cannot be asked still wants them.
    fn follow_owner(&mut self, replicas: Option<u32>, pods: &[Pod], now: Timestamp) {
        let Some(replicas) = replicas else { return };
        let is_idle = pods.iter().all(|pod| pod.finished || (pod.ready && pod.is_active()))
            && self.evicting.is_empty()
            && has_lasted(self.progress_at, CONTROLLER_REACTS, now);
        if self.counts_pods() || Some(replicas) < self.replicas || replicas == 0 || is_idle {
            self.ready_before = self.ready_before.min(replicas);
            self.running_before = self.running_before.min(replicas);
        }
    }

    fn reason(&self) -> Reason {
        let (ready, wanted) = (self.ready_before.saturating_sub(self.missing), self.ready_before);
        match self.warning.clone() {
            Some(warning) => Reason::Stalled { ready, wanted, warning },
            None => Reason::Replacing { ready, wanted },
        }
    }
}

impl Pass<'_> {
    /// Brings every move up to date.
    pub async fn follow_moves(&mut self, budgets: &[Budget]) -> Result<Tallies> {
        let now = self.now();
        let mut tallies = self.tally(|it| !it.is_unchanged(budgets, now)).await?;
        let mut unexplained = Vec::new();
        for it in self.roll.moves.iter_mut().filter(|it| tallies.is_listed(&it.workload)) {
            let pods = tallies.pods(&it.workload);
            it.recount(pods, now);
            let is_coming = it.replacements(pods).any(|pod| super::is_starting(pod, now));
            if it.lacks(pods, now) > 0 && !is_coming {
                unexplained.push(it.workload.clone());
            }
        }
        tallies.owners.read_ids(self.context.cluster, unexplained.clone()).await?;

        let mut moves = std::mem::take(&mut self.roll.moves);
        for it in moves.iter_mut().filter(|it| tallies.is_listed(&it.workload)) {
            let pods = tallies.pods(&it.workload);
            if unexplained.contains(&it.workload) {
                it.follow_owner(
                    tallies.owners.lineage_of(it.workload.clone()).replicas(),
                    pods,
                    now,
                );
            }
            self.count(it, pods);
        }
        self.roll.moves = moves;

        self.read_warnings(&tallies).await;
        for index in 0..self.roll.moves.len() {
            self.await_replacements(index, &tallies);
        }
        Ok(tallies)
    }

    fn count(&self, it: &mut Move, pods: &[Pod]) {
        let now = self.now();
        let missing = it.lacks(pods, now);
        // A StatefulSet makes no replacement until the old pod is gone.
        let is_leaving = |pod: &Pod| {
            pod.deletion_due.is_some()
                && pod.node.as_ref().is_some_and(|node| self.is_draining(node))
        };
        it.unschedulable = missing > 0 && it.replacements(pods).any(Pod::is_unschedulable);
        it.unplaced = !it.arriving(pods, now).is_empty();
        // A drained node is a domain to the last, so keeping it would keep the pod Pending.
        let is_spread = |pod: &Pod| {
            pod.trouble.as_ref().is_some_and(|it| it.contains("topology spread"))
                && pod
                    .needs
                    .spreads
                    .iter()
                    .any(|it| it.term.is_per_node() || self.roll.is_restoring())
        };
        if it.replacements(pods).any(|pod| pod.is_unschedulable() && is_spread(pod)) {
            it.returns = it.returns.max(Returns::AfterTermination);
        }
        // The drains in its way have deadlines of their own.
        let is_behind_a_node = it.returns == Returns::AfterTermination
            && it.unschedulable
            && self.roll.drains().any(|it| it.purpose != Purpose::Canary || !it.is_drained());
        let is_drained = |node: &NodeName| {
            self.roll.drains().any(|it| it.node.as_ref() == Some(node) && it.is_drained())
        };
        // That pod goes only with its node, which a canary keeps until after the bake.
        let lingers = |pod: &Pod| is_leaving(pod) && pod.node.as_ref().is_some_and(is_drained);
        // A ReplicaSet does not wait for the old pod.
        let is_unmade = it.replacements(pods).next().is_none()
            && !pods.iter().any(|pod| pod.is_controlled_by("ReplicaSet"));
        let is_in_the_way = |pod: &Pod| is_leaving(pod) && (is_unmade || !lingers(pod));
        if missing < it.missing
            || it.missing == 0
            || pods.iter().any(is_in_the_way)
            || is_behind_a_node
        {
            it.progress_at = now;
        }
        // A pod that tolerates every taint may be sent to one terminated node after another.
        if missing > 0 && pods.iter().any(|pod| pod.deletion_due.is_some()) {
            let dying = self.dying_nodes();
            let astray =
                pods.iter().filter(|pod| pod.node.as_ref().is_some_and(|it| dying.contains(it)));
            let sent_at = astray.map(|pod| pod.created_at).filter(|at| *at <= now).max();
            it.progress_at = it.progress_at.max(sent_at.unwrap_or_default());
        }
        it.set_missing(missing);

        if pods.iter().any(lingers) && is_unmade && missing > it.warming(pods, now) {
            it.awaited_by.clear();
            it.watched_by.clear();
        }
        it.troubled = it.is_awaited() && it.failing(pods).is_some();
        // With every pod gone for good, and no fellows under an owner, the count protects nothing.
        let is_over = it.returns == Returns::Perhaps
            && it.owner.is_none()
            && it.evicting.is_empty()
            && pods.iter().all(|pod| pod.node.is_none());
        if missing == 0 || is_over {
            it.awaited_by.clear();
            it.rebase(pods, self.roll.most_owed(it));
            it.set_missing(it.lacks(pods, now));
        }
    }

    pub(super) fn deadline_of(&self, it: &Move) -> Timestamp {
        let warming = SignedDuration::from_secs(it.min_ready_seconds.into());
        after(it.progress_at, self.request.workload_timeout.saturating_add(warming))
    }

    /// Whether Restore should wait for it: the next roll knows nothing of these evictions.
    pub fn is_on_its_way(&self, it: &Move) -> bool {
        let is_hopeful = !it.troubled || it.returns == Returns::AfterTermination;
        it.returns != Returns::Perhaps && is_hopeful && self.now() < self.deadline_of(it)
    }

    fn await_replacements(&mut self, index: usize, tallies: &Tallies) {
        let (it, now) = (&self.roll.moves[index], self.now());
        if !it.is_awaited() {
            return;
        }
        let (workload, deadline) = (it.workload.clone(), self.deadline_of(it));
        let pods = tallies.pods(&workload);
        let reason =
            match it.failing(pods).filter(|(pod, _)| pod.trouble.is_some() || it.warning.is_none())
            {
                Some((pod, trouble)) => Reason::ReplacementFails { pod: pod.id.clone(), trouble },
                None => it.reason(),
            };
        let is_listed = tallies.is_listed(&workload);
        if now < deadline || !is_listed {
            let is_hopeful = !it.troubled || it.returns == Returns::AfterTermination;
            if is_hopeful && !has_lasted(it.progress_at, POD_STARTS, now) {
                self.again_in(BRIEFLY);
            }
            self.wait(&workload, &reason, deadline);
        } else if !self.roll.is_restoring() {
            let nodes = it.replacements(pods).filter_map(|pod| pod.node.as_ref());
            let mut groups: Vec<_> =
                nodes.filter_map(|node| Some(self.new_instance_at(node)?.0.clone())).collect();
            // Its other pods cannot leave their old nodes, so the new ones are the surplus.
            let origins = it.origins.iter().map(|it| it.group.clone());
            groups.extend(origins.filter(|it| self.roll.groups.contains_key(it)));
            groups.iter().for_each(|group| self.record(group).suspects = true);
            let timeout = format_duration(self.request.workload_timeout);
            self.roll.end(Ending::failed(
                format!("{workload} still lacks ready pods {timeout} after an eviction: {reason}"),
                "Fix that workload and run again; if it is only slow, raise workloadTimeout.",
            ));
        }
    }

    pub fn is_draining(&self, node: &NodeName) -> bool {
        self.roll.drains().any(|drain| drain.node.as_ref() == Some(node))
    }

    /// The node's group and instance, if this roll launched it.
    pub(super) fn new_instance_at(&self, node: &NodeName) -> Option<(&GroupName, &InstanceId)> {
        self.roll.groups.iter().find_map(|(group, record)| {
            let mut new = record.members.iter().filter(|(_, member)| member.new);
            new.find(|(id, _)| self.nodes.of(id).is_some_and(|it| it.name == *node))
                .map(|(id, _)| (group, id))
        })
    }

    /// Forgets the workloads that are whole, unless a canary still watches them.
    pub fn close_moves(&mut self) {
        let groups = &self.roll.groups;
        let has_room = self.roll.moves.len() < MOST_MOVES;
        let is_canary =
            |name: &GroupName| groups.get(name).is_some_and(|it| it.stage == Stage::Canary);
        self.roll.moves.retain_mut(|it| {
            it.watched_by.retain(is_canary);
            it.missing > 0 || !it.evicting.is_empty() || (!it.watched_by.is_empty() && has_room)
        });
    }
}
