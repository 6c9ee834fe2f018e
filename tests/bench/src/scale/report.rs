//! The scale part's table.

use anyhow::Result;
use serde_json::Value;

use super::{CASES, Kind, STEADY_LARGE, STEADY_SMALL, lambda::HANDLERS};
use crate::{
    runs::total,
    table::{Row, ratio, row, scaled},
};

/// Of all its invocations together.
const SNAPSHOT: &str = "/handlers/snapshot/totalSeconds";
const POD_BYTES: &str = "/roll/mostPodBytes";
const PLAN: &str = "/planSeconds";
/// Half of the time that the stack allows.
const LONGEST_SECONDS: f64 = 60.0;
const MOST_MEGABYTES: f64 = 256.0;
const HANDFUL: f64 = 8.0;

pub fn rows(cases: &Value) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for case in &CASES {
        let figures = &cases[case.name];
        let figure = |pointer: &str, unit: f64| scaled(figures, pointer, unit);
        let etcd = figures["etcd"].as_str().map(|it| format!(", etcd {it}")).unwrap_or_default();
        let of = |measure: &str| format!("{}{etcd}: {measure}", case.name);
        let errors = total(figures, |run| run["errors"].as_f64());
        let errors = row(of("invocations that failed, in all runs"), errors, "").at_most(0.0);
        let pod_bytes = row(of("pod bytes in a pass, on the wire"), figure(POD_BYTES, 1e6), "MB");
        match case.kind {
            Kind::DefaultSurge => {
                let cold_start = figure("/handlers/dispatch/firstReplySeconds", 1e-3);
                rows.extend([
                    if case.nodes == 1_000 { pod_bytes.at_most(100.0) } else { pod_bytes },
                    row(of("peak memory of any handler"), figure("/peakMemoryBytes", 1e6), "MB")
                        .at_most(MOST_MEGABYTES),
                    row(of("longest invocation"), figure("/longestSeconds", 1.0), "s")
                        .at_most(LONGEST_SECONDS),
                    errors,
                    row(of("one pod, in JSON"), figure("/podBytes", 1e3), "KB"),
                    row(of("Snapshot, in all"), figure(SNAPSHOT, 1.0), "s"),
                    row(of("process start to first reply (history)"), cold_start, "ms"),
                ]);
                for handler in HANDLERS {
                    let own =
                        |name: &str, unit| figure(&format!("/handlers/{handler}/{name}"), unit);
                    rows.extend([
                        row(of(&format!("{handler}, longest")), own("longestSeconds", 1.0), "s"),
                        row(of(&format!("{handler}, memory")), own("peakMemoryBytes", 1e6), "MB"),
                    ]);
                }
            }
            Kind::Steady => rows.extend([
                row(of("plan"), figure(PLAN, 1.0), "s"),
                pod_bytes,
                row(of("AWS reads in a pass"), figure("/roll/mostAwsReads", 1.0), "")
                    .at_most(HANDFUL),
                row(of("AWS writes in a pass"), figure("/roll/mostAwsWrites", 1.0), ""),
                errors,
            ]),
            Kind::Kubectl => {
                let kubectl = figure("/kubectlSeconds", 1.0);
                rows.extend([
                    row(of("get pods -A -o json"), kubectl, "s"),
                    row(of("plan against that"), ratio(figure(PLAN, 1.0), kubectl), "x").under(1.0),
                ]);
            }
        }
    }
    let growth = |pointer: &str| {
        let figure = |case: &str| scaled(&cases[case], pointer, 1.0);
        ratio(figure(STEADY_LARGE), figure(STEADY_SMALL))
    };
    rows.extend([
        row("plan, at ten times the size", growth(PLAN), "x").at_most(12.0),
        row("Snapshot, at ten times the size", growth(SNAPSHOT), "x").at_most(12.0),
        row("Pod bytes in a steady pass, at ten times the size", growth(POD_BYTES), "x")
            .at_most(2.0),
    ]);
    Ok(rows)
}
