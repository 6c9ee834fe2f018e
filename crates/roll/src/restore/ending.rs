//! Words the report, and releases the lock with it.

use jiff::Timestamp;

use crate::journal::{Ending, Leftover};
use crate::model::GroupName;
use crate::pass::Pass;
use crate::preflight::LOST_JOURNAL_FIX;
use crate::report::{EXIT_NEEDS_RESTORE, GroupReport, Note};
use crate::request::format_duration;
use crate::{Caught, Error, Outcome, Payload, Report, Result};

/// For a run that never took the lock, or has lost it.
pub(super) fn without_lock(payload: &Payload, lost: Option<&Error>, now: Timestamp) -> Report {
    let (outcome, summary) = match (lost, &payload.caught) {
        (Some(error @ Error::NotHolder { .. }), _) => {
            (Outcome::Locked, format!("This roll was taken over: {error}."))
        }
        (Some(_), _) => (
            Outcome::NothingToDo,
            "This roll has ended already, so nothing was changed.".to_owned(),
        ),
        (None, Some(Caught::Abort(why))) => {
            (Outcome::Aborted, format!("Roll aborted before it changed anything: {why}."))
        }
        (None, Some(Caught::Error(message))) => {
            (Outcome::Failed, format!("Roll failed before it changed anything: {message}."))
        }
        (None, None) => (Outcome::NothingToDo, "There is nothing to restore.".to_owned()),
    };
    Report::new(&payload.roll_id, &payload.request.cluster, outcome, summary, now)
}

impl Pass<'_> {
    pub(super) async fn release(&mut self) -> Result<Report> {
        let report = self.report();
        let history = &mut self.store.history;
        history.last_report = Some(report.clone().capped());
        let was_cut_short =
            self.roll.ending.as_ref().is_some_and(|it| it.outcome == Outcome::Incomplete);
        if self.roll.replace_all_before.is_some() {
            history.replace_all_before = self.roll.replace_all_before.filter(|_| was_cut_short);
        }

        if report.outcome == Outcome::Rolled && self.roll.unknown.is_empty() {
            // The plan has warned, and the roll has taken what it found for the originals.
            history.originals_lost.retain(|name| !self.roll.groups.contains_key(name));
        }
        if self.roll.unfinished.is_empty() {
            for (name, record) in &self.roll.groups {
                history.remember(name, record.put_back.clone().unwrap_or_default());
            }
            self.store.save(self.context.cluster, None).await?;
        } else {
            // The originals stay for a `restore` that has the missing right.
            self.roll.released = true;
            self.roll.in_flight = false;
            self.roll.groups.values_mut().for_each(|record| record.put_back = None);
            self.store.save(self.context.cluster, Some(&self.roll)).await?;
        }
        Ok(report)
    }

    fn report(&self) -> Report {
        let (roll, now) = (&self.roll, self.now());
        let groups: Vec<_> = (roll.groups.iter())
            .map(|(name, it)| GroupReport {
                name: name.clone(),
                outdated: it.replaced + it.remaining,
                replaced: it.replaced,
            })
            .collect();
        let replaced: u32 = groups.iter().map(|it| it.replaced).sum();
        let outdated = groups.iter().map(|it| it.outdated).sum::<u32>() + roll.outdated_elsewhere;
        let leftovers = roll
            .groups
            .iter()
            .flat_map(|(name, it)| it.put_back.iter().flat_map(|it| describe(name, it)));
        let left_behind: Vec<_> =
            roll.unfinished.iter().chain(&roll.unknown).cloned().chain(leftovers).collect();

        let Ending { outcome, cause, next_step } =
            roll.ending.clone().unwrap_or(Ending::plain(Outcome::Restored));
        let outcome = match outcome {
            Outcome::Rolled | Outcome::Incomplete if replaced < outdated => Outcome::Incomplete,
            Outcome::Incomplete => Outcome::Rolled,
            other => other,
        };
        // Giving back the surplus moves pods too.
        let (outcome, cause, next_step) = match roll.moves.iter().find(|it| it.is_awaited()) {
            Some(it) if outcome == Outcome::Rolled => (
                Outcome::Failed,
                Some(format!("{} still lacks ready pods after an eviction", it.workload)),
                Some("Find out why its new pods are not ready.".to_owned()),
            ),
            _ => (outcome, cause, next_step),
        };
        let cause = cause
            .map(|it| it.trim_end_matches('.').to_owned())
            .unwrap_or_else(|| "some were skipped".to_owned());
        let count = format!("{replaced} of {outdated} outdated nodes");
        let took = format_duration(jiff::SignedDuration::from_secs(
            now.duration_since(roll.started_at).as_secs(),
        ));
        let verdict = match outcome {
            Outcome::Rolled => format!("Replaced {count} in {took}."),
            Outcome::Incomplete => format!("Replaced {count} in {took}; {cause}."),
            Outcome::Aborted => format!("Roll aborted: {cause}. {count} were replaced."),
            Outcome::Restored if !roll.unknown.is_empty() => "Undid what was on record.".to_owned(),
            Outcome::Restored => "Undid what the earlier roll left.".to_owned(),
            _ => format!("Roll failed: {cause}. {count} were replaced."),
        };
        let state = match (left_behind.first(), outcome) {
            (Some(note), _) => {
                format!(" Not everything is put back: {} {}.", note.subject, note.reason)
            }
            (None, Outcome::Rolled | Outcome::Restored) => String::new(),
            (None, _) => " Everything else is put back.".to_owned(),
        };

        let needs_restore = !roll.unfinished.is_empty() || !roll.unknown.is_empty();
        let next_step = match (outcome, next_step) {
            _ if !roll.unfinished.is_empty() => {
                Some("Fix that, then run `noderoll restore`.".to_owned())
            }
            _ if !roll.unknown.is_empty() => Some(format!("{LOST_JOURNAL_FIX}.")),
            (Outcome::Rolled | Outcome::Restored, _) => left_behind.first().map(|_| {
                "The next roll takes that over; `noderoll restore` tries again now.".to_owned()
            }),
            (_, next_step) => {
                next_step.or(Some("Clear what holds the skipped nodes, then run again.".to_owned()))
            }
        };

        Report {
            exit_code: if needs_restore {
                EXIT_NEEDS_RESTORE
            } else {
                outcome.exit_code().max(u8::from(!left_behind.is_empty()))
            },
            next_step,
            started_at: roll.started_at,
            outdated,
            replaced,
            oldest_node_seconds: roll.oldest_node_seconds,
            groups,
            skipped: roll.skipped.clone(),
            lost: roll.lost.notes.clone(),
            omitted: roll.lost.omitted,
            left_behind,
            ..Report::new(&roll.id, &self.request.cluster, outcome, verdict + &state, now)
        }
    }
}

fn describe(group: &GroupName, leftover: &Leftover) -> Vec<Note> {
    let surplus = leftover.surplus.map(|it| {
        format!(
            "keeps a desired capacity of {} instead of {}, since no surplus node could be drained",
            it.desired, it.baseline
        )
    });
    let max = leftover
        .lifted_max
        .as_ref()
        .map(|it| format!("keeps its max size above {}, to fit its instances", it.original));
    let zones = (leftover.zones_at_start.as_ref())
        .map(|_| "keeps AZRebalance suspended, since its zones are less even than before and AWS would terminate nodes undrained".to_owned());
    [surplus, max, zones]
        .into_iter()
        .flatten()
        .map(|reason| Note::new(format!("group {group}"), reason))
        .collect()
}
