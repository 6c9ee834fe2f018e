use super::allowance::{allowance, most_away, suits_owner};
use super::events::read_warnings;
use super::listing::{WorkloadPods, borrowers, count_workloads};
use super::owners::Owners;
use super::recovery::{await_replacements, forget_recovered, recount_workloads};
use super::shortfalls::find_shortfalls;
use crate::decide::tests::*;

fn counted(kind: &str, ready_before: u32) -> Disruption {
    Disruption {
        workload: WorkloadId { kind: kind.to_owned(), ..WorkloadId::default() },
        ready_before,
        ..Disruption::default()
    }
}

#[test]
fn a_quarter_may_be_away_without_a_budget_and_one_member_of_a_set_with_any() {
    for (kind, size, has_budget, expected) in [
        ("Deployment", 3, false, 1),
        ("Deployment", 11, false, 2),
        ("Deployment", 3, true, u32::MAX),
        ("StatefulSet", 12, false, 1),
        ("StatefulSet", 12, true, 1),
    ] {
        assert_eq!(allowance(&counted(kind, size), has_budget), expected, "{kind} of {size}");
        let mut scene = Scene::new("o").with(|it| it.workload(kind, "cart", &[1]));
        let budget = Budget { expected_pods: u32::MAX, ..Budget::default() };
        assert_eq!(most_away(scene.pod(0), has_budget.then_some(&budget), size), expected);
    }
}

#[test]
fn an_owner_loses_a_quarter_of_its_pods_and_one_member_of_all_its_sets() {
    let (pair, set) = (counted("Deployment", 2), counted("StatefulSet", 8));
    let going = |first: u32| [(&pair, first), (&pair, 0), (&pair, 0), (&pair, 0)];
    assert_eq!([1, 2].map(|pods| suits_owner(&pair, false, &going(pods))), [true, false]);
    assert!(suits_owner(&pair, true, &going(2)), "a budget has the last word");
    assert!(!suits_owner(&set, true, &[(&set, 0), (&set, 1)]));
}

#[test]
fn a_pod_belongs_to_its_nearest_owner_that_keeps_replicas() {
    fn operator(scene: &mut Scene) {
        scene.cluster.workloads[1].controller =
            Some(Owner { kind: "Shop".to_owned(), ..Owner::default() });
    }
    let judge = |it: &mut Scene| {
        let chain = Owners::of(it.cluster.workloads.clone()).chain_of(it.pod(0));
        names(chain.into_iter().flat_map(|it| [Some(it.id), it.owner]).flatten().map(|it| it.kind))
    };
    table(
        || Scene::new("o").with(|it| it.cart(&[1])),
        judge,
        &[
            (|_| {}, "Deployment"),
            (operator, "Deployment Shop"),
            (|it| it.cluster.workloads.clear(), "ReplicaSet"),
            (|it| it.pod(0).controller = None, ""),
        ],
    );
}

#[test]
fn a_workload_is_awaited_until_it_has_as_many_ready_pods_as_before() {
    // The evicted pod's replacement is starting.
    let base = || {
        Scene::new("on").with(|it| {
            it.cart(&[1, 1, 2]);
            (it.pod(2).ready, it.pod(2).created_at) = (false, ago(50));
            it.disruption();
        })
    };
    let judge = |it: &mut Scene| {
        let pods = ask!(it, recount_workloads(&[]));
        ask!(it, read_warnings(&pods));
        if let Some(Notice::Warning { words, .. }) = it.out.notices.pop() {
            it.disruption().warning = words;
        }
        decide!(it, await_replacements(&pods));
        forget_recovered(&mut it.roll);
        format!("{} {}", it.roll.disruptions.len(), it.said()).trim().to_owned()
    };
    table(
        base,
        judge,
        &[
            (|_| {}, "1 Replacing"),
            (|it| it.pod(2).ready = true, "0"),
            (
                |it| {
                    it.cluster.pods.pop();
                    it.cluster.workloads[1].replicas = Some(2);
                },
                "0",
            ),
            (|it| it.pod(2).trouble = Some("CrashLoopBackOff".to_owned()), "1 ReplacementFails"),
            (|it| it.failure = Some("FailedMount".to_owned()), "1 Stalled"),
            (|it| it.disruption().progress_at = ago(600), "1 NotRecovered"),
            (
                |it| {
                    it.disruption().progress_at = ago(600);
                    it.restore();
                },
                "1",
            ),
            (
                |it| {
                    it.pod(2).ready = true;
                    it.disruption().watched_by.insert(web());
                    it.record().phase = GroupPhase::Canary;
                },
                "1",
            ),
        ],
    );
}

#[test]
fn what_a_workload_lacked_at_the_start_is_not_held_against_the_roll() {
    fn fail(scene: &mut Scene) {
        (scene.pod(1).ready, scene.pod(1).trouble) = (false, Some("fails".to_owned()));
    }
    // With what it lacked at the start, the pods that are missing now, and those that need no room.
    let judge = |it: &mut Scene| {
        it.roll.shortfalls =
            find_shortfalls(&it.cluster.pods, &Owners::of(it.cluster.workloads.clone()), NOW);
        fail(it);
        it.pod(1).node = Some(name(2));
        let (pod, mut listed) = (it.pod(0).clone(), WorkloadPods::default());
        it.ask_with(&mut listed, |roll, input, _, listed| {
            count_workloads(roll, input, listed, &[&pod])
        })
        .unwrap();
        (
            it.roll.shortfalls.len(),
            it.disruption().missing,
            borrowers(&it.roll, &[&pod], &listed).len(),
        )
    };
    table(
        || Scene::new("on").with(|it| it.cart(&[1, 2])),
        judge,
        &[
            (|_| {}, (0, 1, 0)),
            (fail, (1, 0, 0)),
            (
                |it| {
                    fail(it);
                    it.pod(1).node = None;
                },
                (1, 0, 1),
            ),
        ],
    );
}

#[test]
fn a_young_standby_counts_as_lacking_only_beside_an_older_one() {
    let lacking = |ages: [i64; 2]| {
        let mut scene = Scene::new("o").with(|it| it.cart(&[1, 1, 1]));
        for (index, age) in ages.into_iter().enumerate() {
            (scene.pod(index).ready, scene.pod(index).created_at) = (false, ago(age));
        }
        let owners = Owners::of(scene.cluster.workloads.clone());
        find_shortfalls(&scene.cluster.pods, &owners, NOW).first().map(|it| it.unready)
    };

    assert_eq!([lacking([600, 30]), lacking([30, 30])], [Some(2), None]);
}
