use jiff::Timestamp;

use crate::model::GroupName;
use crate::render::{printable, verdict};
use crate::report::{GroupReport, Note, Outcome, Plan, Report};

fn report(outcome: Outcome, summary: &str) -> Report {
    Report::new("cli-1", "prod", outcome, summary.to_owned(), Timestamp::UNIX_EPOCH)
}

#[test]
fn a_failure_has_its_verdict_first_and_its_next_step_last() {
    let summary = "Roll failed: ip-10-0-3-17 (web) did not drain; no progress for 15m. Budget \
                   shop/cart needs 2 ready pods and has 2.";
    let next_step = "Fix the pod that is not ready, and then put the rest back with \
                     `noderoll restore --cluster prod`.";
    let report = Report {
        groups: vec![GroupReport {
            name: GroupName::new("web"),
            outdated: 11,
            replaced: 4,
            ..GroupReport::default()
        }],
        skipped: (0..12).map(|it| Note::new(format!("n{it}"), "excluded by label")).collect(),
        left_behind: vec![Note::new("group web", "AZRebalance stays suspended")],
        omitted: 3,
        next_step: Some(next_step.to_owned()),
        ..report(Outcome::Failed, summary)
    };
    assert_eq!(
        report.to_string(),
        "\
Roll failed: ip-10-0-3-17 (web) did not drain; no progress for 15m. Budget
shop/cart needs 2 ready pods and has 2.

GROUP  OUTDATED  REPLACED
web          11         4

Left alone:
  n0, n1, n2, n3, n4, n5, n6, n7, n8, n9 and 2 more: excluded by label

Not put back:
  group web: AZRebalance stays suspended

3 more entries were cut to keep this report small.

Fix the pod that is not ready, and then put the rest back with
`noderoll restore --cluster prod`."
    );
}

#[test]
fn a_report_with_a_plan_says_nothing_twice() {
    let skipped = vec![Note::new("group gpu", "excluded")];
    let plan = Plan { cluster: "prod".to_owned(), skipped: skipped.clone(), ..Plan::default() };
    let mut report = report(Outcome::NothingToDo, &verdict(&plan));
    report.skipped = skipped;
    report.plan = Some(plan);
    assert_eq!(
        report.to_string(),
        "prod: nothing to replace, but for what is left alone.\n\nLeft alone:\n  group gpu: excluded"
    );
}

#[test]
fn outside_text_cannot_steer_the_terminal() {
    let text = "a\u{1b}[2J\nb\u{202e}é";
    assert_eq!(printable(text), r"a\u{1b}[2J b\u{202e}é");
    let mut report = report(Outcome::Failed, text);
    report.groups = vec![GroupReport {
        name: GroupName::new(text),
        outdated: 1,
        replaced: 0,
        ..GroupReport::default()
    }];
    report.skipped = vec![Note::new(text, text)];
    report.next_step = Some(text.to_owned());
    assert_eq!(report.to_string().matches(&printable(text)).count(), 5);
}
