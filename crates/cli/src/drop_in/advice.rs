//! The report advises fields of the request, which the old tool's command line does not take.

use roll::request::FIELDS;
use roll::{Outcome, Report};

use crate::arguments::flag_name;

/// Says how to follow that advice. `noderoll run` gets its flags when the report is printed.
pub fn for_drop_in(mut report: Report) -> Report {
    if report.outcome == Outcome::Planned {
        let to_roll = "give the same request to `noderoll run`";
        report.next_step =
            report.next_step.map(|it| it.replace(to_roll, "run again without --plan or DRY_RUN"));
    }
    let findings = report.plan.iter().flat_map(|it| it.blockers.iter().chain(&it.warnings));
    let advice: Vec<&str> =
        findings.map(|it| it.fix.as_str()).chain(report.next_step.as_deref()).collect();
    // A name of one word, such as `window`, is as likely to be plain English.
    let names = FIELDS.iter().filter(|it| it.name.contains(char::is_uppercase));
    let advised = names.filter(|field| advice.iter().any(|it| it.contains(field.name)));
    let flags: Vec<_> = advised.map(|it| format!("--{}", flag_name(it))).collect();
    if !flags.is_empty() {
        let how = format!(
            "eks_rolling_update.py does not take these settings. Add {} to this command, which does the same roll: `noderoll run`.",
            flags.join(" or ")
        );
        report.next_step = Some(report.next_step.map_or(how.clone(), |it| format!("{it} {how}")));
    }
    report
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    fn next_step(outcome: Outcome, advice: &str) -> String {
        let report = Report::new("cli-1", "prod", outcome, String::new(), Timestamp::UNIX_EPOCH);
        for_drop_in(Report { next_step: Some(advice.to_owned()), ..report }).next_step.unwrap()
    }

    #[test]
    fn advice_that_names_a_field_gets_a_command_that_takes_it() {
        let advice = next_step(Outcome::Blocked, "Set evictBarePods; or set onBlocked.");
        assert!(
            advice.contains("Add --on-blocked or --evict-bare-pods to this command"),
            "{advice}"
        );
        assert_eq!(next_step(Outcome::Failed, "Wait for the window."), "Wait for the window.");
        assert_eq!(
            next_step(Outcome::Planned, "To roll, give the same request to `noderoll run`."),
            "To roll, run again without --plan or DRY_RUN."
        );
    }
}
