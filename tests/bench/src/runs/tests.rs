use serde_json::json;

use super::{medians, total};

#[test]
fn each_number_has_its_own_median_and_lists_come_from_the_middle_run() {
    let runs = [
        json!({"seconds": 9, "nodes": 30, "pass": {"bytes": 2}, "steps": [9]}),
        json!({"seconds": 1, "nodes": 30, "pass": {"bytes": 1}, "steps": [1]}),
        json!({"seconds": 4, "nodes": 30, "pass": {"bytes": 7}, "steps": [4]}),
    ];
    let expected = json!({"seconds": 4.0, "nodes": 30, "pass": {"bytes": 2.0}, "steps": [4]});
    assert_eq!(medians(&runs), expected);
    assert_eq!(medians(&runs[..2])["seconds"], 5.0);
}

#[test]
fn a_total_shows_what_only_one_run_saw() {
    let case = json!({"errors": 0, "runs": [{"errors": 0}, {"errors": 2}, {"errors": 0}]});
    assert_eq!(total(&case, |run| run["errors"].as_f64()), Some(2.0));
}
