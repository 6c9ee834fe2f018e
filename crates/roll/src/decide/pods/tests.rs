use super::*;
use crate::decide::tests::*;

fn one_pod() -> Scene {
    Scene::new("on").with(|it| it.cart(&[1]))
}

#[test]
fn each_kind_of_pod_has_its_treatment() {
    let judge = |it: &mut Scene| {
        let drain = it.drain(1).clone();
        match treatment(
            &it.cluster.pods[0],
            it.observed.nodes.named(&name(1)),
            &drain,
            &it.request.defaults,
            NOW,
        ) {
            Treatment::Blocks(block) => kind(&block),
            other => kind(&other),
        }
    };
    table(
        one_pod,
        judge,
        &[
            (|_| {}, "Evict"),
            (|it| it.pod(0).finished = true, "Stays"),
            (|it| *it.pod(0).annotations = label(MIRROR, ""), "Stays"),
            (|it| it.pod(0).deletion_due = Some(ago(60)), "Leaving"),
            (
                |it| (it.pod(0).deletion_due, it.pod(0).containers_stopped) = (Some(ago(-1)), true),
                "Leaving",
            ),
            (
                |it| (it.pod(0).deletion_due, it.pod(0).containers_stopped) = (Some(NOW), true),
                "Stays",
            ),
            (
                |it| {
                    it.pod(0).deletion_due = Some(NOW);
                    it.kill(1);
                },
                "Stays",
            ),
            (|it| *it.pod(0).annotations = label(DO_NOT_EVICT, "true"), "Annotated"),
            (|it| *it.pod(0).annotations = label(DO_NOT_DISRUPT, "False"), "Evict"),
            (|it| it.pod(0).controller = None, "Bare"),
            (
                |it| (it.pod(0).controller, it.request.defaults.evict_bare_pods) = (None, true),
                "Evict",
            ),
            (
                |it| {
                    (it.pod(0).has_empty_dir, it.request.defaults.delete_empty_dir_data) =
                        (true, false)
                },
                "EmptyDir",
            ),
            (|it| it.pod(0).runs_once = true, "RunsOnce"),
            (|it| (it.pod(0).runs_once, it.drain(1).started_at) = (true, ago(900)), "Evict"),
            (|it| _ = it.drain(1).returning_owners.insert(Uid::new("cart")), "Returned"),
        ],
    );
}

#[test]
fn pods_that_others_may_need_go_later_and_those_that_end_are_reported() {
    let judge = |it: &mut Scene| {
        let pod = it.pod(0).clone();
        format!("{:?} {}", turn(&pod, it.drain(1)), kinds(pod_loss(&pod, &name(1)).map(|it| it.1)))
    };
    table(
        one_pod,
        judge,
        &[
            (|_| {}, "First "),
            (|it| it.pod(0).priority = CRITICAL_PRIORITY, "Critical "),
            (|it| *it.pod(0).annotations = label(SAFE_TO_EVICT, "false"), "Critical "),
            (|it| _ = it.drain(1).with_node.insert(Uid::new("cart-0")), "WithNode "),
            (|it| it.pod(0).named_its_node = true, "MadeForNode EndedWithNode"),
            (|it| it.pod(0).runs_once = true, "First CutShort"),
            (|it| it.pod(0).controller = None, "First BarePodEnded"),
        ],
    );
}

#[test]
fn a_budget_blocks_only_if_it_can_never_open() {
    let judge = |it: &mut Scene| {
        kinds(budget_block(
            &it.cluster.pods[0],
            &it.cluster.budgets,
            it.request.defaults.surge_workloads,
        ))
    };
    table(
        one_pod,
        judge,
        &[
            (|it| _ = it.budget(1), ""),
            (|it| it.budget(1).disruptions_allowed = 0, ""),
            (|it| _ = it.budget(0), "ClosedBudget"),
            (|it| it.budget(0).operator_owned = true, ""),
            (
                |it| {
                    (it.budget(0).min_available, it.request.defaults.surge_workloads) =
                        (Some(1), true)
                },
                "",
            ),
            (|it| it.budget(1).sync_failed = true, "BudgetFails"),
            (
                |it| {
                    it.budget(1);
                    it.budget(1);
                },
                "TwoBudgets",
            ),
        ],
    );
}
