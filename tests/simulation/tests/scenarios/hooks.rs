//! The operator's own checks, at each of the three points.

use roll::Outcome;
use roll::model::HookAnswer::{Fail, Proceed, Wait};
use serde_json::json;
use simulation::{Call, Fault, RequestSpec, request, span};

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
