use super::settings::{plan_undo, verify_undo};
use super::*;
use crate::decide::capacity::REBALANCE;
use crate::decide::tests::*;

fn restoring() -> Scene {
    Scene::new("oo").with(|it| {
        it.restore();
        it.record().phase = GroupPhase::Done;
    })
}

#[test]
fn restore_calls_drains_off_and_blames_new_nodes_that_passed_no_canary() {
    let judge = |it: &mut Scene| {
        it.end(Outcome::Failed);
        decide!(it, begin_restoring());
        assert!(it.roll.is_restoring() && it.out.has_intent);
        (it.record().drains.len(), it.record().new_nodes_at_fault)
    };
    table(
        || Scene::new("on").with(|it| _ = it.drain(1)),
        judge,
        &[
            (|_| {}, (0, true)),
            (|it| it.record().canary.phase = CanaryPhase::Passed, (0, false)),
            (|it| it.end(Outcome::Rolled), (0, false)),
            (|it| it.drain(1).phase.terminate(NOW), (1, true)),
        ],
    );
}

#[test]
fn surplus_is_given_back_until_the_deadline() {
    let base = || {
        Scene::new("oon").with(|it| {
            it.restore();
            it.record().phase = GroupPhase::Shrinking;
        })
    };
    table(
        base,
        |it| decide!(it, has_surplus()),
        &[
            (|_| {}, true),
            (|it| it.record().capacity.baseline = 3, false),
            (|it| it.now = ago(-600), false),
            (|it| (it.now, it.record().terminated_at) = (ago(-600), NOW), true),
            (|it| stop_giving_back(&mut it.roll), false),
        ],
    );
}

#[test]
fn a_refusal_is_tried_again_until_the_deadline_and_a_denial_never() {
    for (result, now, expected) in [
        (Ok(()), NOW, "Done "),
        (Err(refused()), NOW, "Later Retrying"),
        (Err(refused()), ago(-600), "Never Refused"),
        (Err(denied()), NOW, "Never Denied"),
    ] {
        let mut scene = restoring().with(|it| it.now = now);
        let attempt = decide!(scene, judge_attempt(result)).unwrap();
        assert_eq!(format!("{} {}", kind(&attempt), scene.said()), expected);
    }
}

#[test]
fn only_settings_that_are_still_ours_go_back() {
    fn lifted(scene: &mut Scene, original: u32, written: u32) {
        scene.record().settings.lifted_max =
            Some(LiftedMax { original, written: [written].into() });
    }
    fn pending(scene: &mut Scene) {
        scene.record().settings.protecting = true;
        scene.group().instances.iter_mut().for_each(|it| it.protected = false);
        scene.instance(1).state = Lifecycle::Pending;
    }
    fn suspended(scene: &mut Scene) {
        scene.record().settings.suspended_rebalance = true;
        scene.group().suspended.insert(REBALANCE.to_owned());
    }
    let judge = |it: &mut Scene| {
        let view = it.view();
        let Some(undo) = decide!(it, plan_undo(&view)) else { return kind(&it.record().phase) };
        let changes = kinds(undo.safe_changes());
        decide!(it, verify_undo(&view, undo, !changes.is_empty()));
        let is_left = it.record().phase.leftover().map(|it| *it != Leftover::default());
        names(
            [changes, it.said()]
                .into_iter()
                .filter(|it| !it.is_empty())
                .chain(is_left.map(|it| format!("left={it}"))),
        )
    };
    table(
        restoring,
        judge,
        &[
            (|_| {}, "left=false"),
            (|it| it.record().settings.changed_at = ago(9), "Verifying"),
            (|it| lifted(it, 4, 10), "MaxSize Verifying"),
            (|it| lifted(it, 4, 5), "left=false"),
            (|it| lifted(it, 1, 10), "left=true"),
            (|it| it.record().settings.protecting = true, "Protection Verifying"),
            (
                |it| {
                    it.record().settings.protecting = true;
                    it.record().members.values_mut().for_each(|it| it.own_protection = true);
                },
                "left=false",
            ),
            (
                |it| {
                    it.record().settings.protecting = true;
                    (it.group().desired, it.record().capacity.expected) = (1, 1);
                },
                "Shrinking",
            ),
            (pending, "ProtectionPending"),
            (
                |it| {
                    pending(it);
                    it.now = ago(-900);
                },
                "ProtectionPending left=false",
            ),
            (suspended, "Resume Verifying"),
            (
                |it| {
                    suspended(it);
                    it.group().zones.push(Zone::new("b"));
                },
                "left=true",
            ),
            (
                |it| {
                    suspended(it);
                    it.now = ago(-900);
                },
                "Resume StillChanged left=false",
            ),
        ],
    );
}

#[test]
fn the_lock_is_kept_while_a_call_a_count_or_a_pod_is_on_its_way() {
    fn surge(scene: &mut Scene) {
        scene.roll.scaled.push(Scaled::planned(
            WorkloadId::default(),
            1,
            Some(&Uid::new("cart-0")),
            NOW,
        ));
    }
    let is_over = |it: &mut Scene| {
        !decide!(it, awaits_calls(None, NOW)) && decide!(it, is_finished(&[Attempt::Done(true)]))
    };
    table(
        restoring,
        is_over,
        &[
            (|_| {}, true),
            (|it| it.roll.calls_settle_at = ago(-1), false),
            (surge, false),
            (|it| _ = it.disruption(), false),
            (|it| it.disruption().troubled = true, true),
        ],
    );
    table(
        || restoring().with(surge),
        |it| spent_replicas(&it.roll).len(),
        &[(|_| {}, 1), (|it| _ = it.drain(1).surged.insert(Uid::new("cart-0")), 0)],
    );
}

#[test]
fn a_marked_node_is_a_stray_if_no_group_accounts_for_it_and_it_is_not_dying() {
    let base = || {
        restoring().with(|it| it.node(1, |node| node.annotations = label("noderoll/marks", "{}")))
    };
    table(
        base,
        |it| names(ask!(it, strays(&History::default()))),
        &[
            (|_| {}, ""),
            (|it| it.roll.groups.clear(), "web-1"),
            (
                |it| {
                    it.roll.groups.clear();
                    it.instance(1).state = Lifecycle::Terminating;
                },
                "",
            ),
        ],
    );
}

#[test]
fn the_outcome_says_no_more_than_was_done() {
    fn note() -> Note {
        Note::new("call", "is not allowed")
    }
    // With the exit code, and whether the originals stay in the journal.
    let judge = |it: &mut Scene| {
        it.end(Outcome::Rolled);
        let Score { outcome, exit_code, .. } = score(&it.roll);
        let report = Report::new("cli-1", "prod", outcome, String::new(), NOW);
        let is_kept = hand_over(&mut it.roll, &mut History::default(), &report);
        assert_eq!(it.roll.released, is_kept, "a roll whose last write fails still holds the lock");
        (outcome, exit_code, is_kept)
    };
    table(
        || Scene::new("nn"),
        judge,
        &[
            (|_| {}, (Outcome::Rolled, 0, false)),
            (|it| it.end(Outcome::Incomplete), (Outcome::Rolled, 0, false)),
            (|it| it.record().remaining = 1, (Outcome::Incomplete, 1, false)),
            (|it| _ = it.disruption(), (Outcome::Failed, 1, false)),
            (
                |it| {
                    it.record().phase = GroupPhase::Restored(Leftover {
                        zones_at_start: Some(BTreeMap::new()),
                        ..Leftover::default()
                    })
                },
                (Outcome::Rolled, 1, false),
            ),
            (|it| it.roll.unknown.push(note()), (Outcome::Rolled, 5, false)),
            (|it| it.roll.unfinished.push(note()), (Outcome::Rolled, 5, true)),
        ],
    );
}
