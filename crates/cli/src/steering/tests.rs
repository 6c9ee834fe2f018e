use roll::report::{Progress, Status};
use roll::{Outcome, Report};

use super::*;
use crate::progress::tests::{now, prod, progress};

fn standing(running: Option<Progress>, last: Option<(&str, Outcome)>) -> Standing {
    let last_report =
        last.map(|(id, outcome)| Report::new(id, "prod", outcome, "It ended.".to_owned(), now()));
    Standing { cluster: "prod".to_owned(), status: Status { running, last_report }, starting: None }
}

fn exit_of_watch(standing: &Standing, watched: Option<&str>) -> Option<u8> {
    wording::end_of_watch(standing, watched, &prod()).map(|answer| answer.exit_code)
}

#[test]
fn status_lists_every_wait_and_ends_with_what_to_type() {
    let paused = Progress { phase: Phase::Paused, ..progress(300) };
    let waits = paused.waits.len();
    let text = wording::status(&standing(Some(paused), None), &prod(), now()).text;
    assert_eq!(text.matches("ip-10-0-").count(), waits);
    assert!(text.ends_with("To go on: noderoll resume --cluster prod"));
}

#[test]
fn status_shows_the_last_report_when_nothing_runs() {
    let answer = wording::status(&standing(None, Some(("cli-0", Outcome::Failed))), &prod(), now());
    assert_eq!(
        answer.text,
        "No roll is running on prod. The last one, cli-0, ended at 2026-03-02T09:00:00Z:\n\nIt ended."
    );
    assert_eq!(answer.exit_code, 0);
}

#[test]
fn a_watch_goes_on_while_a_roll_runs_and_ends_with_its_code() {
    let running = standing(Some(progress(3)), Some(("cli-0", Outcome::Rolled)));
    assert_eq!(exit_of_watch(&running, None), None);
    assert_eq!(exit_of_watch(&running, Some("cli-1")), None);
    assert_eq!(
        exit_of_watch(&standing(None, Some(("cli-1", Outcome::Aborted))), Some("cli-1")),
        Some(1)
    );
}

#[test]
fn a_watch_ends_with_its_own_roll_even_if_the_next_has_begun() {
    let next_has_begun = standing(Some(progress(3)), Some(("cli-0", Outcome::Rolled)));
    assert_eq!(exit_of_watch(&next_has_begun, Some("cli-0")), Some(0));
}

#[test]
fn an_older_success_does_not_pass_for_the_watched_rolls_result() {
    let older = standing(None, Some(("cli-0", Outcome::Rolled)));
    assert_eq!(exit_of_watch(&older, Some("cli-1")), Some(1));
    assert_eq!(exit_of_watch(&older, None), Some(0));
    assert_eq!(exit_of_watch(&standing(None, None), None), Some(0));
}

#[test]
fn an_abandoned_roll_is_not_waited_for() {
    let abandoned = standing(Some(Progress { phase: Phase::Abandoned, ..progress(3) }), None);
    let answer = wording::end_of_watch(&abandoned, None, &prod()).unwrap();
    assert_eq!(answer.exit_code, 5);
    assert!(answer.text.contains("noderoll restore --cluster prod"));
}

#[test]
fn the_next_step_of_the_last_report_is_ready_to_paste() {
    let mut standing = standing(None, Some(("cli-0", Outcome::Failed)));
    standing.status.last_report.as_mut().unwrap().next_step =
        Some("Run `noderoll restore`.".to_owned());
    let text = wording::status(&standing, &prod(), now()).text;
    assert!(text.ends_with("Run `noderoll restore --cluster prod`."), "{text}");
}
