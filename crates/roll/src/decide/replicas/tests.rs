use super::*;
use crate::decide::tests::*;

/// An extra replica is planned for `cart`, whose count reads 1.
fn planned() -> Scene {
    Scene::new("on").with(|it| {
        it.cart(&[1]);
        let workload = WorkloadId::deployment("shop", "cart");
        it.roll.scaled.push(Scaled::planned(workload, 1, Some(&Uid::new("cart-0")), ago(5)));
    })
}

fn count(scene: &mut Scene, replicas: u32) {
    scene.cluster.workloads[1].replicas = Some(replicas);
}

#[test]
fn a_count_is_raised_only_from_its_original() {
    let judge = |it: &mut Scene| {
        decide!(it, intend_scaling());
        assert!(it.out.has_intent);
        format!(
            "{}/{}",
            kinds(ask!(it, next_scaling())),
            kinds(it.roll.scaled.iter().map(|it| it.state))
        )
    };
    table(
        planned,
        judge,
        &[
            (|_| {}, "Scale/Planned"),
            (|it| count(it, 2), "/Applied"),
            (|it| count(it, 5), "/"),
            (
                |it| {
                    _ = it.observed.refusals.insert(
                        Subject::Workload(WorkloadId::deployment("shop", "cart")),
                        refused(),
                    )
                },
                "/Planned",
            ),
        ],
    );
}

#[test]
fn a_count_goes_back_only_if_it_is_still_ours() {
    let judge = |it: &mut Scene| {
        let Some(scaled) = no_longer_needed(&it.roll, |_| false).pop() else {
            return "kept".to_owned();
        };
        let action = it.ask(|_, input, _| scale_back(input, &scaled));
        decide!(it, forget_scaling(&scaled));
        format!("{}/{}", kinds(action), kinds(it.roll.scaled.iter().map(|it| it.state)))
    };
    table(
        || planned().with(|it| count(it, 2)),
        judge,
        &[
            (|_| {}, "ScaleBack/"),
            (|it| count(it, 5), "/"),
            (|it| it.roll.calls_settle_at = ago(-1), "ScaleBack/TakenBack"),
            (|it| _ = it.disruption().evicting.insert(Uid::new("cart-0"), NOW), "kept"),
        ],
    );
}
