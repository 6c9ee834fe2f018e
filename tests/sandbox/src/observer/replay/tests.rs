use serde_json::json;

use super::*;
use crate::observer::allowances::Replicated;

fn cart(number: usize) -> Pod {
    Pod {
        uid: number.to_string(),
        namespace: "shop".to_owned(),
        name: format!("cart-{number}"),
        node: Some("node-1".to_owned()),
        workload: "shop/cart".to_owned(),
        labels: BTreeMap::from([("app".to_owned(), "cart".to_owned())]),
        ready: true,
        ..Pod::default()
    }
}

fn ready(number: usize) -> Happening {
    Happening::PodSeen(Arc::new(cart(number)))
}

fn evicted(number: usize) -> Happening {
    Happening::PodSeen(Arc::new(Pod { terminating: true, evicted: true, ..cart(number) }))
}

/// Scores one happening a second, after three replicas have come up.
fn run(min_available: Option<usize>, happenings: Vec<Happening>) -> Score {
    let budget = min_available.map(|pods_needed| Budget {
        name: "shop/cart".to_owned(),
        namespace: "shop".to_owned(),
        selector: json!({"matchLabels": {"app": "cart"}}),
        pods_needed,
    });
    let deployment = Replicated { kind: "Deployment", replicas: 3 };
    let allowances = Allowances {
        budgets: budget.into_iter().collect(),
        workloads: BTreeMap::from([("shop/cart".to_owned(), deployment)]),
        owners: BTreeMap::new(),
    };
    let origin = Instant::now();
    let second = |count: usize| origin + Duration::from_secs(count as u64);
    let history: Vec<Entry> = (0..3)
        .map(ready)
        .chain(happenings)
        .enumerate()
        .map(|(index, happening)| Entry { at: second(index), happening })
        .collect();
    score(&history, second(3), second(history.len()), &allowances)
}

#[test]
fn pods_that_move_one_by_one_do_no_harm() {
    let score = run(Some(2), vec![evicted(0), ready(3), evicted(1), ready(4)]);

    assert_eq!(score.harm(), Vec::<String>::new());
    assert_eq!(score.evicted, ["shop/cart-0", "shop/cart-1"]);
    assert_eq!(score.workloads["shop/cart"].lowest_ready, 2);
}

#[test]
fn a_second_pod_that_leaves_too_early_breaks_the_budget() {
    let score = run(Some(2), vec![evicted(0), evicted(1), ready(3), ready(4)]);

    assert_eq!(score.budgets_broken, ["shop/cart needs 2 ready pods and had 1 once cart-1 left"]);
}

#[test]
fn without_a_budget_two_of_three_down_is_harm() {
    let score = run(None, vec![evicted(0), evicted(1), ready(3), ready(4)]);

    assert_eq!(score.harm(), ["shop/cart fell to 1 ready pods, below the 2 allowed"]);
}

#[test]
fn a_killed_pod_stays_dead_whatever_its_status_says() {
    let killed = Happening::PodKilled(Arc::new(cart(0)));

    let score = run(Some(2), vec![killed, ready(0), evicted(1)]);

    assert_eq!(score.pods_killed, ["shop/cart-0 on node-1"]);
    assert_eq!(score.budgets_broken.len(), 1);
}

#[test]
fn a_rest_runs_from_a_recovery_to_the_next_loss() {
    let idle = Happening::Fleet(Fleet::default());

    let score = run(None, vec![evicted(0), ready(3), idle, evicted(1)]);

    assert_eq!(score.workloads["shop/cart"].shortest_rest, Some(Duration::from_secs(2)));
}

#[test]
fn a_run_once_pod_is_cut_short_only_if_it_leaves_unfinished() {
    let step = |number, finished, terminating| {
        Happening::PodSeen(Arc::new(Pod { runs_once: true, finished, terminating, ..cart(number) }))
    };

    let score = run(None, vec![step(0, true, false), step(0, true, true), step(1, false, true)]);

    assert_eq!(score.cut_short, ["shop/cart-1"]);
}

#[test]
fn instance_seconds_follow_the_fleet() {
    let fleet = |instances| Happening::Fleet(Fleet { instances, ..Fleet::default() });

    let score = run(None, vec![fleet(3), fleet(5), fleet(4)]);

    assert_eq!(score.peak_instances(), 5);
    assert_eq!(score.instance_seconds(), 12.0);
}
