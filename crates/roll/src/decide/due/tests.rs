use super::*;
use crate::decide::draining::draining_nodes;
use crate::decide::tests::*;

const MINUTE: Option<SignedDuration> = Some(SignedDuration::from_secs(60));

#[test]
fn what_is_due_is_looked_at_then_and_often_afterwards() {
    let waits = [-7, 0, 1, 2, 60].map(|since| {
        let mut out = Decision::default();
        look_when(&mut out, ago(since), NOW);
        out.soonest.unwrap()
    });

    assert_eq!(waits, [7, 1, 1, 2, 2]);
}

#[test]
fn a_boot_is_expected_to_take_as_long_as_the_quickest_did() {
    let base = || Scene::new("onb").with(|it| it.member(3).asked_at = Some(ago(55)));
    let wait = |it: &mut Scene| {
        let (view, mut out) = (it.view(), Decision::default());
        await_boots(&it.roll, &mut out, &view, NOW);
        out.soonest
    };
    fn booted(it: &mut Scene, seconds: i64) {
        it.member(2).asked_at = Some(ago(seconds));
        note_boot(it.record(), &id(2), &Node { readiness_since: Some(NOW), ..Node::default() });
    }
    table(
        base,
        wait,
        &[
            (|_| {}, None),
            (|it| [70, 60, 90].into_iter().for_each(|seconds| booted(it, seconds)), Some(5)),
            (|it| booted(it, 39), Some(8)),
            (|it| booted(it, -5), None),
            (
                |it| it.roll.groups.entry(GroupName::new("api")).or_default().boot_time = MINUTE,
                Some(5),
            ),
        ],
    );
    assert_eq!(boot_time(&base().roll, &web()), None);
}

#[test]
fn a_replacement_is_expected_to_start_as_quickly_as_its_quickest_fellow() {
    let mut scene = Scene::new("oon");
    scene.cart(&[2, 2, 3]);
    scene.pod(0).readiness_since = Some(ago(3580));
    scene.pod(1).readiness_since = Some(ago(5));
    (scene.pod(2).ready, scene.pod(2).created_at) = (false, ago(8));
    let pods = scene.cluster.pods.clone();
    let it = scene.disruption();

    expect_back(it, &pods, None);
    assert_eq!(it.back_at, ago(-12));
    expect_back(it, &pods[..2], Some(NOW));
    assert_eq!(it.back_at, ago(-20));
    expect_back(it, &pods[2..], None);
    assert_eq!(it.back_at, Timestamp::default());
}

#[test]
fn the_roll_looks_when_the_last_workload_is_due_back_or_the_last_of_a_canarys() {
    let base = || {
        Scene::new("oon").with(|it| {
            (it.disruption().back_at, it.disruption().progress_at) = (ago(-3), NOW);
            let later = Disruption { back_at: ago(-8), ..it.disruption().clone() };
            it.roll.disruptions.push(later);
        })
    };
    let wait = |it: &mut Scene| {
        let mut out = Decision::default();
        await_recovery(&it.roll, &mut out, NOW);
        out.soonest
    };
    table(
        base,
        wait,
        &[
            (|_| {}, Some(8)),
            (|it| _ = it.roll.disruptions[0].awaited_by.insert(web()), Some(3)),
            (|it| it.roll.disruptions[1].troubled = true, Some(3)),
            (|it| it.roll.disruptions.clear(), None),
        ],
    );
}

#[test]
fn a_drain_is_looked_at_when_its_next_pod_can_go_or_its_last_will_be_gone() {
    let base = || {
        Scene::new("oon").with(|it| {
            it.cart(&[1]);
            (it.drain(1).evicted_at, it.drain(1).empty_by) = (Some(ago(3)), Some(ago(-27)));
        })
    };
    let wait = |it: &mut Scene| {
        let pods = PodsByNode::from([(name(1), Rc::new(it.cluster.pods.clone()))]);
        let mut host = decide!(it, draining_nodes(pods)).remove(0);
        let leaving = it.cluster.pods.iter().filter(|pod| !pod.is_active());
        host.pod_waits = leaving.map(|pod| Reason::ShuttingDown(pod.id.clone())).collect();
        let mut out = Decision::default();
        await_drain(&it.roll, &mut out, &host, NOW);
        out.soonest.unwrap()
    };
    fn stops_in(it: &mut Scene, seconds: i64) {
        it.pod(0).deletion_due = Some(ago(-27));
        note_stop(&mut it.roll, Some(ago(seconds)), NOW);
    }
    table(
        base,
        wait,
        &[
            (|_| {}, 2),
            (|it| it.disruption().back_at = ago(-9), 9),
            (|it| it.roll.recovered_at = NOW, 1),
            (|it| it.pod(0).deletion_due = Some(ago(-27)), 2),
            (|it| stops_in(it, 10), 7),
            (|it| stops_in(it, 600), 27),
        ],
    );
}
