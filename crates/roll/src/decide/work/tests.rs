use super::*;
use crate::decide::tests::*;

#[test]
fn only_steps_with_work_are_run() {
    let steps = |it: &mut Scene| {
        let all = [Step::ValidateNodes, Step::CordonAndDrain, Step::Terminate];
        kinds(all.into_iter().filter(|step| has_work(&it.roll, &it.input(), *step, &[it.view()])))
    };
    table(
        || Scene::new("oon"),
        steps,
        &[
            (|_| {}, "ValidateNodes CordonAndDrain"),
            (|it| *it = Scene::new("oob"), "ValidateNodes"),
            (|it| _ = it.drain(1), "CordonAndDrain"),
            (|it| _ = it.empty(1), "Terminate"),
            (
                |it| {
                    it.empty(1).purpose = Purpose::Canary;
                    it.record().phase = GroupPhase::Canary;
                },
                "ValidateNodes",
            ),
            (|it| it.record().phase = GroupPhase::Done, ""),
        ],
    );
}

#[test]
fn booting_instances_take_no_invocation_of_validate_nodes() {
    table(
        || Scene::new("oob"),
        |it| only_waits(&it.roll, &it.input(), &[it.view()]),
        &[
            (|_| {}, true),
            (|it| *it = Scene::new("oos"), false),
            (|it| it.request.alarms.push("errors".to_owned()), false),
            (
                |it| it.record().canary.phase = CanaryPhase::Baking { until: NOW, is_chosen: true },
                false,
            ),
        ],
    );
}
