use serde_json::json;

use super::*;
use crate::decide::tests::*;
use HookAnswer::{Fail, Proceed, Wait};

/// `i-1` has had its turn for a minute, and waits for the first of two hooks.
fn held() -> Scene {
    Scene::new("on").with(|it| {
        let hook = |name| json!({"at": "beforeDrain", "function": name});
        it.set(json!({"hooks": [hook("first"), hook("second")]}));
        it.drain(1).phase = DrainPhase::AwaitingHook;
        it.drain(1).hooks.wait = Some(HookWait::new(HookPoint::BeforeDrain, ago(60)));
        it.node(1, |node| node.unschedulable = false);
    })
}

fn wait(scene: &mut Scene) -> &mut HookWait {
    scene.drain(1).hooks.wait.as_mut().unwrap()
}

fn asked(scene: &mut Scene) -> Vec<(Hook, HookQuestion)> {
    let asked = decide!(scene, questions(NOW)).into_iter().map(|action| match action {
        Action::Ask(hook, question) => (hook, question),
        other => panic!("{other:?}"),
    });
    asked.collect()
}

fn answer(scene: &mut Scene, answer: HookAnswer) {
    let (hook, question) = asked(scene).remove(0);
    scene.decide(|roll, _, out| note_answer(roll, out, &hook, &question, answer, NOW));
}

#[test]
fn hooks_are_asked_one_after_the_other_and_once_a_poll() {
    table(
        held,
        |it| names(asked(it).into_iter().map(|(hook, _)| hook)),
        &[
            (|_| {}, "beforeDrain hook first"),
            (|it| answer(it, Proceed), "beforeDrain hook second"),
            (|it| answer(it, Wait(String::new())), ""),
            (|it| wait(it).answered_at = Some(ago(10)), "beforeDrain hook first"),
            (|it| answer(it, Fail(String::new())), ""),
            (Scene::pause, ""),
            (|it| it.drain(1).phase = DrainPhase::Chosen, ""),
        ],
    );
}

#[test]
fn a_drain_begins_only_when_every_hook_has_said_so() {
    fn pass_both(scene: &mut Scene) {
        answer(scene, Proceed);
        answer(scene, Proceed);
    }
    let judge = |it: &mut Scene| {
        ask!(it, release_drains(), &mut PodsByNode::new());
        kinds(it.record().drains.values().map(|it| &it.phase))
    };
    table(
        held,
        judge,
        &[
            (|_| {}, "AwaitingHook"),
            (|it| answer(it, Proceed), "AwaitingHook"),
            (pass_both, "Chosen"),
            (
                |it| {
                    pass_both(it);
                    it.set(json!({"hooks": {"at": "beforeDrain", "function": "third"}}));
                },
                "AwaitingHook",
            ),
            (
                |it| {
                    pass_both(it);
                    it.close_window();
                },
                "",
            ),
            (
                |it| {
                    pass_both(it);
                    it.kill(2);
                },
                "",
            ),
            (Scene::restore, "AwaitingHook"),
            (
                |it| {
                    it.restore();
                    it.member(1).new = true;
                },
                "Chosen",
            ),
            (
                |it| {
                    it.restore();
                    it.member(1).new = true;
                    it.cart(&[1]);
                },
                "AwaitingHook",
            ),
        ],
    );
}

#[test]
fn a_hook_that_fails_or_outlasts_its_timeout_ends_the_roll() {
    let judge = |it: &mut Scene| {
        decide!(it, await_hooks());
        it.said()
    };
    table(
        held,
        judge,
        &[
            (|it| wait(it).since = ago(899), "Hook"),
            (|it| wait(it).since = ago(900), "HookFailed"),
            (|it| answer(it, Fail("red".to_owned())), "HookFailed"),
            (
                |it| {
                    it.restore();
                    answer(it, Fail("red".to_owned()));
                },
                "HeldByHook",
            ),
        ],
    );
}

#[test]
fn a_hook_that_other_work_has_kept_from_being_asked_goes_first() {
    table(
        held,
        |it| decide!(it, are_overdue()),
        &[
            (|_| {}, false),
            (|it| wait(it).since = ago(70), true),
            (|it| (wait(it).since, wait(it).answered_at) = (ago(600), Some(ago(69))), false),
            (|it| (wait(it).since, wait(it).answered_at) = (ago(600), Some(ago(70))), true),
        ],
    );
}

#[test]
fn a_hooks_words_are_cut_and_lose_their_control_characters() {
    let mut scene = held();
    answer(&mut scene, Wait(format!(" a\u{1b}[2J\n{}", "é".repeat(500))));
    assert_eq!(wait(&mut scene).words, format!("a [2J {}...", "é".repeat(194)));
}

#[test]
fn only_a_new_node_is_asked_about_before_it_counts() {
    let mut scene = Scene::new("os");
    scene.set(json!({"hooks": {"at": "nodeUsable", "function": "check"}}));
    let counts =
        |it: &mut Scene, number| decide!(it, passes(&web(), &id(number), HookPoint::NodeUsable));
    assert!(counts(&mut scene, 1) && !counts(&mut scene, 2));
    answer(&mut scene, Proceed);
    assert!(counts(&mut scene, 2));
}
