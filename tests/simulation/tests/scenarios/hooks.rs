//! The operator's own checks, at each of the three points.

use roll::Outcome;
use roll::model::HookAnswer::{Fail, Proceed, Wait};
use serde_json::json;
use simulation::{Call, Fault, RequestSpec, deployment, request, span};

use crate::shop::{CART, OLD_NODES, shop, web};
use crate::verdict::*;

const POINTS: [&str; 3] = ["nodeUsable", "beforeDrain", "beforeTerminate"];

fn hooked(at: &str) -> RequestSpec {
    request().hooks(json!([{"at": at, "function": "check"}]))
}

#[test]
fn a_hook_holds_its_node_for_longer_than_any_other_timeout_and_its_words_are_shown() {
    for at in POINTS {
        let mut world = shop(web(3)).build();
        let until = world.now() + span("1h");
        world.answer_hooks(move |world, _, _| match world.now() < until {
            true => Wait("2 shards are moving".to_owned()),
            false => Proceed,
        });

        let report = world.roll(hooked(at).hook_timeout("2h"));

        assert_rolled(&world, &report, 3);
        assert!(terminated_at(&world, &world.terminated_nodes()[0]) > until);
        assert_eq!(world.cordons()[0].0 > until, at != "beforeTerminate", "{at}");
        assert!(world.waited_for("2 shards are moving"));
        assert_eq!(world.hook_calls().iter().filter(|it| it.answer == Proceed).count(), 3);
        assert!(world.hook_calls().len() < 400, "it is asked once a poll");
        assert_no_harm(&mut world);
    }
}

#[test]
fn a_hook_that_fails_or_never_lets_go_ends_the_roll_and_costs_no_old_node() {
    for at in POINTS {
        for answer in
            [Fail("the data is not safe".to_owned()), Wait("the data is not safe".to_owned())]
        {
            let mut world = shop(web(3)).build();
            let is_final = matches!(answer, Fail(_));
            world.answer_hooks(move |_, _, question| {
                let is_old = OLD_NODES.contains(&question.node.as_str());
                if is_old || at == "nodeUsable" { answer.clone() } else { Proceed }
            });

            let report = world.roll(hooked(at).hook_timeout("5m"));

            assert_ended(&world, &report, Outcome::Failed, 1);
            assert_summary_names(&report, &[at, "check", "the data is not safe"]);
            assert_eq!(report.summary.contains("in 5m"), !is_final, "{}", report.summary);
            assert_eq!(
                world.nodes_of("web"),
                OLD_NODES,
                "{at}: {report}\n{}",
                world.recent_trace()
            );
            assert_no_harm(&mut world);
        }
    }
}

#[test]
fn restore_takes_no_serving_node_past_a_hook_and_says_what_it_left() {
    let mut world = shop(web(3)).build();
    world.answer_hooks(|world, _, _| match world.evictions_of(CART).len() {
        0 => Proceed,
        _ => Fail("under-replicated".to_owned()),
    });
    world.when(|world| world.evictions().len() == 1, |world| _ = world.abort());

    let report = world.roll(hooked("beforeDrain"));

    assert_eq!(world.evictions().len(), 1, "{}", world.recent_trace());
    assert_eq!(world.nodes_of("web").len() == 4, !report.left_behind.is_empty(), "{report:#?}");
    world.assert_no_pod_lost();
    world.assert_promises_kept();
}

#[test]
fn a_drain_whose_spare_was_lost_during_the_hooks_wait_awaits_another() {
    let mut world = shop(web(3)).build();
    world.answer_hooks(|world, _, _| {
        if world.hook_calls().is_empty() {
            world.cluster_mut().make_unreachable("web-4");
            return Wait(String::new());
        }
        Proceed
    });

    let report = world.roll(hooked("beforeDrain").canary(0));

    assert_ne!(report.outcome, Outcome::Blocked);
    assert!(world.cordons().iter().all(|(at, node)| {
        !OLD_NODES.contains(&node.as_str()) || *at > world.hook_calls()[0].at + span("1m")
    }));
    assert_no_harm(&mut world);
}

#[test]
fn restore_does_not_take_the_dead_node_that_a_hook_has_refused() {
    let mut world = shop(web(3)).build();
    world.answer_hooks(|_, _, _| Fail("it holds the only copy".to_owned()));
    world.when(
        |world| world.nodes_of("web").len() == 4,
        |world| world.cluster_mut().make_unreachable("web-1"),
    );

    let report = world.roll(hooked("beforeDrain"));

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert!(world.hook_calls().iter().any(|it| it.question.node.as_str() == "web-1"));
    assert_eq!(world.termination_of("web-1"), None);
}

#[test]
fn the_next_roll_asks_again_about_a_node_that_was_found_unusable() {
    let mut world = shop(web(3)).build();
    world.answer_hooks(|_, _, _| Fail("the driver is missing".to_owned()));
    let request = hooked("nodeUsable").max_surge(0).max_unavailable(1).canary(0);

    for _ in 0..2 {
        let report = world.roll(request.clone());

        assert_ended(&world, &report, Outcome::Failed, 1);
        assert_a_note_names(&report.left_behind, &["has not passed its nodeUsable hook"]);
        assert_eq!(world.outdated_nodes("web").len(), 2);
    }
}

#[test]
fn restore_waits_for_each_surplus_nodes_hook_as_long_as_it_may_take() {
    let mut world = shop(web(2)).workload(deployment("shop/wide").replicas(12)).build();
    let run = world.start(request().max_surge(2).canary(0));
    world.run_until(|world| world.evictions().len() > 6);
    world.kill(run);
    world.answer_hooks(|world, _, question| {
        let first = world.hook_calls().iter().find(|it| it.question == *question);
        if first.is_some_and(|it| it.at + span("90m") < world.now()) {
            Proceed
        } else {
            Wait(String::new())
        }
    });
    let request =
        hooked("beforeDrain").hook_timeout("2h").pause_between_nodes("1s").poll_interval("2m");

    let report = world.roll(request.restore_only().take_over());

    assert_ended(&world, &report, Outcome::Restored, 0);
    assert!(took(&report) > span("3h"), "{report}");
    assert_no_harm(&mut world);
}

#[test]
fn a_hook_that_cannot_be_reached_lets_no_node_pass() {
    let mut world = shop(web(3)).build();
    world.inject(Fault::ErrorBefore, 1.0, |call| matches!(call, Call::AskHook { .. }));

    let report = world.roll(hooked("beforeDrain"));

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &["did not pass the beforeDrain hook check in 15m"]);
    assert!(world.evictions().is_empty());
    assert_no_harm(&mut world);
}

#[test]
fn a_pause_longer_than_the_hooks_timeout_fails_nothing_and_starts_no_drain() {
    let mut world = shop(web(3)).build();
    let until = world.now() + span("10m");
    world.answer_hooks(
        move |world, _, _| if world.now() < until { Wait(String::new()) } else { Proceed },
    );
    let run = world.start(hooked("beforeDrain"));
    world.run_until(|world| !world.hook_calls().is_empty());

    world.pause();
    world.run_for("1h");
    assert!(world.cordons().is_empty());
    world.resume();
    let report = world.finish(run);

    assert_rolled(&world, &report, 3);
    assert_no_harm(&mut world);
}

#[test]
fn a_plan_asks_no_hook_and_shows_no_commands_arguments() {
    let mut world = shop(web(3)).build();

    let hooks = json!([{"at": "beforeDrain", "command": ["./check", "--password=hunter2"]}]);

    let report = world.roll(request().hooks(hooks).dry_run(true));

    assert!(report.to_string().contains(r#"beforeDrain: command ["./check"]"#), "{report}");
    assert!(!json!(report).to_string().contains("hunter2"));
    assert!(world.hook_calls().is_empty());
    assert_untouched(&mut world);
}
