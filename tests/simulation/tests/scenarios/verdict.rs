//! How stories are judged. A failure shows the end of the world's trace.

use jiff::{SignedDuration, Timestamp};
use roll::report::{Finding, Note, Plan};
use roll::{Outcome, Report};
use simulation::World;

#[track_caller]
pub fn assert_ended(world: &World, report: &Report, outcome: Outcome, exit_code: u8) {
    let ending = (report.outcome, report.exit_code);
    assert_eq!(ending, (outcome, exit_code), "{report:#?}\n{}", world.recent_trace());
}

/// The roll succeeded, and the group `web` has so many nodes, none of them outdated.
#[track_caller]
pub fn assert_rolled(world: &World, report: &Report, size: usize) {
    assert_ended(world, report, Outcome::Rolled, 0);
    let (nodes, outdated) = (world.nodes_of("web"), world.outdated_nodes("web"));
    assert!(outdated.is_empty(), "still outdated: {outdated:?}\n{}", world.recent_trace());
    let sizes = (nodes.len(), world.group("web").desired as usize);
    assert_eq!(sizes, (size, size), "{nodes:?}\n{}", world.recent_trace());
}

/// The referee's verdict: every promise kept, everything put back and no pod lost.
#[track_caller]
pub fn assert_no_harm(world: &mut World) {
    world.assert_everything_put_back();
    world.assert_no_pod_lost();
}

/// The verdict on a run that must not have written anything, not even the journal.
#[track_caller]
pub fn assert_untouched(world: &mut World) {
    assert_no_harm(world);
    world.assert_nothing_written();
}

#[track_caller]
pub fn assert_only_the_roll_terminated(world: &World) {
    let others: Vec<_> = world.terminations().iter().filter(|it| !it.by_roll).collect();
    assert!(others.is_empty(), "{others:#?}\n{}", world.recent_trace());
}

#[track_caller]
pub fn assert_summary_names(report: &Report, names: &[&str]) {
    assert_one_names(vec![report.summary.clone()], names);
}

#[track_caller]
pub fn assert_a_note_names(notes: &[Note], names: &[&str]) {
    let texts = notes.iter().map(|it| format!("{} {}", it.subject, it.reason));
    assert_one_names(texts.collect(), names);
}

#[track_caller]
pub fn assert_a_finding_names(findings: &[Finding], names: &[&str]) {
    let texts = findings.iter().map(|it| format!("{} {}. {}", it.object, it.effect, it.fix));
    assert_one_names(texts.collect(), names);
}

#[track_caller]
fn assert_one_names(texts: Vec<String>, names: &[&str]) {
    let is_named = texts.iter().any(|text| names.iter().all(|name| text.contains(name)));
    assert!(is_named, "nothing names {names:?} in {texts:#?}");
}

#[track_caller]
pub fn plan_of(report: &Report) -> &Plan {
    report.plan.as_ref().unwrap_or_else(|| panic!("no plan in {report:#?}"))
}

/// The nodes that rolls terminated, sorted as text.
pub fn replaced(world: &World) -> Vec<String> {
    let mut nodes = world.terminated_nodes();
    nodes.sort();
    nodes
}

/// The nodes that rolls cordoned, in order.
pub fn cordoned(world: &World) -> Vec<String> {
    world.cordons().into_iter().map(|(_, node)| node).collect()
}

#[track_caller]
pub fn cordoned_at(world: &World, node: &str) -> Timestamp {
    let cordon = world.cordons().into_iter().find(|(_, name)| name == node);
    cordon.unwrap_or_else(|| panic!("{node} was never cordoned\n{}", world.recent_trace())).0
}

#[track_caller]
pub fn terminated_at(world: &World, node: &str) -> Timestamp {
    let termination = world.termination_of(node);
    termination.unwrap_or_else(|| panic!("{node} still runs\n{}", world.recent_trace())).at
}

pub fn took(report: &Report) -> SignedDuration {
    report.ended_at.duration_since(report.started_at)
}
