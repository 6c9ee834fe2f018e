//! Waits for new nodes until `nodeReadyTimeout`, then replaces the duds or ends the roll.

use crate::Result;
use crate::drain::{has_too_many_away, is_kept, opening};
use crate::journal::{Ending, Purpose};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::reason::Reason;
use crate::request::format_duration;
use crate::survey::{Machine, View};
use crate::timing::{READ_LAG, after, has_lasted};

/// Per group, unless a tenth of it is more.
const MOST_DUDS: u32 = 3;

impl Pass<'_> {
    /// Says what the group's new capacity waits for, and acts when `nodeReadyTimeout` has passed.
    pub(super) async fn await_nodes(
        &mut self,
        view: &View,
        mut waiting: Vec<(String, Reason)>,
    ) -> Result<()> {
        let (now, timeout) = (self.now(), self.request.node_ready_timeout);
        let missing = view.expected.saturating_sub(view.live());
        if missing > 0 && view.doubt.is_none() {
            let changed_at = self.record(&view.name).capacity.changed_at;
            let failure = if has_lasted(changed_at, READ_LAG, now) {
                self.context.cloud.launch_failure(&view.name, self.roll.started_at).await?
            } else {
                None
            };
            let reason = match failure {
                Some(message) => Reason::LaunchFails { missing, message },
                None => Reason::NotLaunched { missing },
            };
            waiting.push((view.subject(), reason));
        }
        let has_own_deadline = self.has_other_deadline(view);
        let record = self.record(&view.name);
        if has_own_deadline {
            record.progress_at = now;
        }
        let deadline = after(record.progress_at, timeout);
        if waiting.is_empty() && !has_own_deadline && opening(self, view).is_none() {
            let reason =
                Reason::NoRoom { usable: view.count(Machine::is_free), floor: view.floor() };
            waiting.push((view.subject(), reason));
        }
        for (subject, reason) in &waiting {
            self.wait(subject, reason, deadline);
        }

        let overdue = now >= deadline;
        if self.is_frozen() || self.replace_duds(view, overdue) || !overdue {
            return Ok(());
        }
        let has_capacity = view.count(Machine::is_free) >= view.floor() + view.limits.unavailable;
        if view.stage == Stage::Returning {
            self.record(&view.name).enter(Stage::Done, now);
        } else if view.to_replace() == 0 && has_capacity {
            // Only an extra for the zones is missing.
            self.record(&view.name).enter(Stage::Returning, now);
        } else {
            self.record(&view.name).suspects = view.count(Machine::is_booting) > 0;
            let (subject, reason) =
                waiting.into_iter().next().unwrap_or((view.subject(), Reason::TotalSurge));
            self.roll.end(Ending::failed(
                format!(
                    "group {} got no usable new node in {}. {subject}: {reason}",
                    view.name,
                    format_duration(timeout)
                ),
                "Fix that and run again; if nodes are only slow, raise nodeReadyTimeout.",
            ));
        }
        self.again_in(0);
        Ok(())
    }

    /// Whether the group waits for something other than new nodes.
    fn has_other_deadline(&self, view: &View) -> bool {
        let Some(record) = self.roll.groups.get(&view.name) else { return false };

        self.is_frozen()
            || record
                .drains
                .values()
                .any(|it| !is_kept(it, view.stage, view.limits) || !it.is_drained())
            || record.held_since.is_some()
            || record.canary.bake_until.is_some()
            || self.roll.moves.iter().any(|it| it.troubled || it.awaited_by.contains(&view.name))
            || has_too_many_away(self, view)
    }

    /// One dud among good new instances is bad luck, and gets replaced.
    fn replace_duds(&mut self, view: &View, overdue: bool) -> bool {
        let (now, timeout) = (self.now(), self.request.node_ready_timeout);
        let has_good =
            view.count(|it| it.new && it.outdated.is_none() && it.unproven_since.is_none()) > 0;
        if view.stage == Stage::Returning {
            return false;
        }
        let is_dud = |machine: &&Machine| {
            let too_slow =
                machine.unproven_since.is_some_and(|since| has_lasted(since, timeout, now));
            let is_broken = machine.unusable.as_ref().is_some_and(|it| *it != Reason::Cordoned);
            let has_failed = if machine.new {
                has_good && is_broken && (too_slow || overdue)
            } else {
                // Up to date but long dead, it takes the place of a node that the roll needs.
                overdue
                    && view.count(Machine::is_booting) == 0
                    && machine.has_been_dead(timeout, now)
            };
            has_failed && !machine.kept && !machine.draining
        };
        let record = self.record(&view.name);
        let allowed = MOST_DUDS.max(view.baseline / 10).saturating_sub(record.duds_replaced);
        let duds: Vec<_> = view.machines.iter().filter(is_dud).take(allowed as usize).collect();
        for dud in &duds {
            tracing::warn!(instance = %dud.id, "replacing an instance that did not become usable");
            record.duds_replaced += 1;
            record.start_drain(dud, Purpose::Replace, now);
        }
        !duds.is_empty()
    }
}
