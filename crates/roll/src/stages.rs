//! Moves groups from stage to stage, and sees when the roll is over.

use crate::capacity::surge_wanted;
use crate::drain::opening;
use crate::journal::{Ending, GroupRecord, Move, Purpose};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::reason::Reason;
use crate::survey::{Machine, View};
use crate::timing::{LONGEST_PAUSE, PERSISTS, after, has_lasted};
use crate::{Outcome, Result};

impl Pass<'_> {
    pub fn advance_stages(&mut self) {
        let views = self.views();
        for view in &views {
            self.advance(view);
        }
        if !self.roll.is_restoring() {
            self.admit(&views);
        }
        self.note_doubts();
    }

    fn advance(&mut self, view: &View) {
        let (now, restoring, has_canary) =
            (self.now(), self.roll.is_restoring(), self.request.canary > 0);
        let most_extras = self.request.max_total_surge;
        let is_stuck = view.stage == Stage::Returning
            && view.expected == view.live()
            && view.is_settled()
            && !self.is_frozen()
            && opening(self, view).is_none();
        let record = self.record(&view.name);
        record.remaining = view.count(|it| it.outdated.is_some());
        record.booting = view.count(Machine::is_booting);
        let has_work = view.to_replace() > 0 && !restoring;
        let is_idle = record.drains.is_empty() && view.doubt.is_none();
        let is_at_goal = is_idle && view.expected.max(view.live()) <= view.goal();
        // Without a surge, the last replacement is still to come after the last termination.
        let has_replacements = view.is_settled()
            && view.live() >= view.goal() + surge_wanted(view, 0, 0).min(most_extras);
        let next = match view.stage {
            Stage::Queued if !has_work => Stage::Returning,
            Stage::Canary if !has_canary || (!has_work && !record.canary.chosen) => Stage::Rolling,
            Stage::Rolling if !has_work && is_idle && has_replacements => Stage::Returning,
            Stage::Returning | Stage::Done if has_work => Stage::Queued,
            Stage::Returning if is_at_goal || (is_idle && is_stuck) => Stage::Done,
            _ => return,
        };
        record.enter(if next == Stage::Returning && is_at_goal { Stage::Done } else { next }, now);
        self.again_in(0);
    }

    /// One group's canary passes before the others start.
    fn admit(&mut self, views: &[View]) {
        for view in views {
            if self.record(&view.name).stage != Stage::Queued || self.is_frozen() {
                continue;
            }
            let records = || self.roll.groups.values();
            let active = records().filter(|it| it.is_active()).count() as u32;
            let held_by = if self.request.max_parallel_groups.is_some_and(|most| active >= most) {
                Some(Reason::Turn)
            } else {
                let has_leader = records().any(|it| it.stage == Stage::Canary);
                (has_leader && !self.roll.canary_passed).then_some(Reason::FirstCanary)
            };
            if let Some(reason) = held_by {
                // It lasts as long as the active groups make progress.
                let latest = records().map(|it| it.progress_at).max().unwrap_or(self.now());
                let until = after(latest, self.request.node_ready_timeout);
                self.wait(view.subject(), &reason, until);
                continue;
            }
            let (now, has_canary) = (self.now(), self.request.canary > 0);
            let record = self.record(&view.name);
            record.enter(
                if has_canary && !record.canary.passed { Stage::Canary } else { Stage::Rolling },
                now,
            );
        }
    }

    pub async fn see_if_over(&mut self) -> Result<()> {
        let is_done = |it: &GroupRecord| it.stage == Stage::Done && it.aim.differs_since.is_none();
        if self.roll.groups.values().all(is_done) && !self.roll.moves.iter().any(Move::is_awaited) {
            self.revisit_all(&self.views()).await?;
        }
        let pods_moving = self.roll.moves.iter().any(Move::is_awaited);
        if let Some(since) = self.roll.paused_since {
            if has_lasted(since, LONGEST_PAUSE, self.now()) {
                self.roll.end(Ending::aborted("it was paused for a day"));
            }
            self.wait("roll", &Reason::Paused, after(since, LONGEST_PAUSE));
        } else if !pods_moving && self.roll.groups.values().all(is_done) {
            self.roll.end(Ending::plain(Outcome::Rolled));
        } else if !pods_moving
            && self.is_outside_window()
            && self.roll.drains().all(|it| it.purpose == Purpose::Canary && it.is_drained())
        {
            let next_step = "The next roll inside the window goes on from here.";
            self.roll.end(Ending::because(Outcome::Incomplete, "the window closed", next_step));
        }
        Ok(())
    }

    fn note_doubts(&mut self) {
        let waits: Vec<_> = (self.roll.groups.iter())
            .filter_map(|(name, record)| {
                let missing = record.missing_since.map(|since| (Reason::GroupMissing, since));
                let (reason, since) =
                    missing.or(record.aim.differs_since.map(|it| (Reason::TargetDiffers, it)))?;
                Some((format!("group {name}"), reason, after(since, PERSISTS)))
            })
            .collect();
        for (subject, reason, until) in waits {
            self.wait(subject, &reason, until);
            self.again_at(until);
        }
    }
}
