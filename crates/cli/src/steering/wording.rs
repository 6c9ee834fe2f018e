//! What `status`, `pause`, `resume` and `abort` answer.

use aws::dispatch::Standing;
use jiff::Timestamp;
use roll::render::printable;
use roll::report::{EXIT_NEEDS_RESTORE, Phase, Progress};
use roll::{Outcome, Report};
use serde_json::json;

use super::Order;
use crate::answer::Answer;
use crate::progress::frame::{self, Size};
use crate::progress::words;
use crate::suggestion::Destination;

pub fn status(standing: &Standing, destination: &Destination, now: Timestamp) -> Answer {
    let Standing { cluster, status, .. } = standing;
    let text = match (&status.running, &status.last_report) {
        (Some(progress), _) => format!(
            "{}\n\nRoll {} was last heard from {} ago.\n{}",
            frame::lines(cluster, progress, now, Size::UNLIMITED, destination).join("\n"),
            printable(&progress.roll_id),
            words::span(now.duration_since(progress.heartbeat)),
            next_step(progress.phase, destination),
        ),
        (None, _) if let Some(it) = &standing.starting => format!(
            "Roll {} is starting.\n{}",
            printable(&it.roll_id),
            words::how_to_follow(destination)
        ),
        (None, Some(report)) => last_roll(cluster, report, destination),
        (None, None) => nothing_runs(cluster),
    };
    let json = json!({"cluster": cluster, "running": status.running, "lastReport": status.last_report, "starting": standing.starting.as_ref().map(|it| &it.roll_id)});
    Answer::new(text, &json, 0)
}

/// `None` while there is more to see. `watched` is the roll that was running at the last look.
pub fn end_of_watch(
    standing: &Standing,
    watched: Option<&str>,
    destination: &Destination,
) -> Option<Answer> {
    let Standing { cluster, status, .. } = standing;
    let running = status.running.as_ref();
    let is_watched = |roll_id: &str| watched == Some(roll_id);
    let has_ended = |report: &Report| match running {
        None => is_watched(&report.roll_id),
        // The next roll has begun since the last look.
        Some(next) => is_watched(&report.roll_id) && !is_watched(&next.roll_id),
    };
    let report = match (running, &status.last_report) {
        (None, Some(report)) if watched.is_none() => {
            return Some(Answer::new(
                last_roll(cluster, report, destination),
                report,
                report.exit_code,
            ));
        }
        (_, Some(report)) if has_ended(report) => report.clone(),
        (Some(progress), _) if progress.phase == Phase::Abandoned => {
            return Some(abandoned(progress, cluster, destination));
        }
        (Some(_), _) => return None,
        (None, _) => {
            let (outcome, summary) = match watched {
                Some(roll_id) => (
                    Outcome::Failed,
                    format!("Roll {roll_id} has ended, and the journal holds no report of it."),
                ),
                None => (Outcome::NothingToDo, nothing_runs(cluster)),
            };
            Report::new(watched.unwrap_or(""), cluster, outcome, summary, Timestamp::now())
        }
    };
    Some(Answer::of_report(&report, destination))
}

pub fn told(
    order: Order,
    roll_id: Option<&str>,
    cluster: &str,
    destination: &Destination,
) -> Answer {
    let text = match (roll_id.map(printable), order) {
        (None, _) => nothing_runs(cluster),
        (Some(id), Order::Pause) => format!(
            "Roll {id} was told to pause. Nodes in flight finish first.\n{}",
            next_step(Phase::Paused, destination)
        ),
        (Some(id), Order::Resume) => {
            format!("Roll {id} was told to go on.\n{}", words::how_to_follow(destination))
        }
        (Some(id), Order::Abort) => format!(
            "Roll {id} was told to abort and put everything back.\n{}",
            next_step(Phase::Restoring, destination)
        ),
    };
    Answer::new(text, &json!({"cluster": cluster, "rollId": roll_id}), 0)
}

pub fn abandoned(progress: &Progress, cluster: &str, destination: &Destination) -> Answer {
    let Progress { roll_id, heartbeat, .. } = progress;
    let summary = format!(
        "Roll {roll_id} is abandoned: nothing has worked on it since {}, and its changes are \
         still in place.",
        words::moment(*heartbeat)
    );
    let report = Report {
        exit_code: EXIT_NEEDS_RESTORE,
        next_step: Some(next_step(Phase::Abandoned, destination)),
        started_at: progress.started_at,
        ..Report::new(roll_id, cluster, Outcome::Failed, summary, *heartbeat)
    };
    Answer::of_report(&report, destination)
}

fn last_roll(cluster: &str, report: &Report, destination: &Destination) -> String {
    format!(
        "{} The last one, {}, ended at {}:\n\n{}",
        nothing_runs(cluster),
        printable(&report.roll_id),
        words::moment(report.ended_at),
        destination.complete_report(report),
    )
}

fn nothing_runs(cluster: &str) -> String {
    format!("No roll is running on {}.", printable(cluster))
}

fn next_step(phase: Phase, destination: &Destination) -> String {
    match phase {
        Phase::Rolling => format!(
            "To hold it: {}\nTo end it:  {}",
            destination.command("pause"),
            destination.command("abort")
        ),
        Phase::Paused => format!("To go on: {}", destination.command("resume")),
        Phase::Restoring => words::how_to_follow(destination),
        Phase::Abandoned => destination.complete(
            "Undo it with `noderoll restore`, or go on by giving its request to `noderoll run`.",
        ),
    }
}
