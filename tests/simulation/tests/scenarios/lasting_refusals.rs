//! Calls that keep being refused, rivals that come late, and what Restore may touch and claim.

use std::cell::Cell;
use std::rc::Rc;

use roll::Outcome;
use simulation::{Call, World, balancer, deployment, group, request, span};

use crate::shop::{OLD_NODES, shop, web};
use crate::verdict::*;

#[test]
fn an_instance_refresh_that_starts_in_mid_roll_ends_it_by_name() {
    let mut world = shop(web(6)).build();
    let run = world.start(request().max_surge(1));
    world.run_until(|world| world.terminations().len() == 2);

    world.start_refresh("web");
    let report = world.finish(run);

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &["instance refresh", &world.group("web").refreshes[0].id]);
    assert!(world.outdated_nodes("web").len() >= 3);
    assert_no_harm(&mut world);
}

#[test]
fn a_denied_deregistration_ends_the_roll_by_name_with_everything_put_back() {
    let front = balancer("front").attached_to("web");
    let mut world = shop(web(3)).group(group("workers").outdated_nodes(2)).balancer(front).build();
    world.deny("set_registered");

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &["set_registered"]);
    assert_eq!(world.nodes_of("web"), OLD_NODES);
    assert_no_harm(&mut world);
}

/// The second new instance never joins, and AWS refuses to terminate it while the flag is set.
fn with_a_stubborn_dud() -> (World, Rc<Cell<bool>>) {
    let slow = deployment("shop/slow").replicas(4).shutdown_time("4m");
    let mut world = World::builder().group(web(4)).workload(slow).build();
    world.make_duds("web", 1, 1);
    let refuses = Rc::new(Cell::new(true));
    let flag = Rc::clone(&refuses);
    world.when(
        |world| world.nodes_of("web").len() == 6,
        move |world| {
            let dud = world.instance_id("web-6");
            world.refuse(move |call| {
                flag.get() && matches!(call, Call::Terminate { instance, .. } if *instance == dud)
            });
        },
    );
    (world, refuses)
}

#[test]
fn a_refused_termination_holds_up_only_its_own_instance() {
    let (mut world, refuses) = with_a_stubborn_dud();
    let run = world.start(request().max_surge(2).canary(0).node_ready_timeout("2m"));

    world.run_until(|world| world.terminations().len() == 2 || !world.is_running(run));

    let is_named = |it: &&roll::report::Wait| {
        it.subject == world.instance_id("web-6") && it.reason.contains("ScalingActivityInProgress")
    };
    assert!(world.waits().iter().any(is_named), "{:#?}", world.waits());
    refuses.set(false);
    let report = world.finish(run);
    assert_rolled(&world, &report, 4);
    assert_no_harm(&mut world);
}

#[test]
fn a_refusal_that_never_ends_moves_no_deadline_of_restore() {
    let (mut world, _) = with_a_stubborn_dud();
    let run = world.start(request().max_surge(2).canary(0));
    world.run_until(|world| world.cluster().is_ready("web-5"));

    world.abort();
    let report = world.finish(run);

    assert_ended(&world, &report, Outcome::Aborted, 1);
    assert!(took(&report) < span("35m"), "{report:#?}");
    assert_a_note_names(&report.left_behind, &["group web", "5 instead of 4"]);
    assert_eq!(world.leftovers().len(), 1, "{:#?}", world.leftovers());
}

#[test]
fn a_node_that_may_not_be_patched_is_skipped_with_the_servers_words() {
    let mut world = shop(web(3)).build();
    world.refuse(|call| matches!(call, Call::PatchNode { node, .. } if node.as_str() == "web-2"));

    let report = world.roll(request().on_blocked("skip"));

    assert_a_note_names(&report.skipped, &["web-2", "webhook"]);
    assert_eq!(world.outdated_nodes("web"), ["web-2"]);
    assert_no_harm(&mut world);
}

/// Past its canary, with one spare that holds no pod.
fn dead_roll() -> World {
    let mut world = shop(web(3)).build();
    let run = world.start(request().canary(0));
    world.run_until(|world| world.cluster().is_ready("web-4"));
    world.kill(run);
    world.run_for("1m");
    world
}

#[test]
fn restore_spares_an_excluded_instance_though_it_is_the_emptiest() {
    let mut world =
        World::builder().group(web(2)).workload(deployment("shop/cart").replicas(2)).build();
    let run = world.start(request().canary(0));
    world.run_until(|world| world.nodes_of("web").len() == 3);
    world.kill(run);
    world.run_for("2m");
    for node in ["web-1", "web-3"] {
        world.tag_instance(node, "pinned");
    }

    let report =
        world.roll(request().restore_only().take_over().canary(0).exclude_tags(["pinned"]));

    assert_ended(&world, &report, Outcome::Restored, 0);
    assert_eq!(world.nodes_of("web"), ["web-1", "web-3"]);
}

#[test]
fn the_node_that_the_command_runs_on_survives_a_take_over_with_nothing_left_to_replace() {
    let mut world = World::builder().group(web(1)).build();
    let run = world.start(request().spare_nodes(1).canary(0));
    world.run_until(|world| world.terminations().len() == 1);
    world.kill(run);
    world.run_for("1m");

    let report = world.roll(request().take_over().running_on("web-3").running_on("web-2"));

    assert_eq!(world.nodes_of("web"), ["web-2", "web-3"], "{report:#?}");
}

#[test]
fn after_a_deleted_journal_nobody_claims_that_all_is_put_back() {
    const OURS: [&str; 5] =
        ["group web", "desired capacity", "max size", "protection", "AZRebalance"];
    let mut living = shop(web(3)).build();
    let run = living.start(request());
    living.run_until(|world| !world.cordons().is_empty());
    living.delete_journal();
    assert_a_note_names(&living.finish(run).left_behind, &OURS);
    let mut dead = dead_roll();
    dead.delete_journal();

    for mut world in [living, dead] {
        let planned = world.roll(request().dry_run(true));
        assert_a_finding_names(&plan_of(&planned).warnings, &OURS);
        for _ in 0..2 {
            let report = world.roll(request().restore_only());
            assert_ne!(report.exit_code, 0, "{report:#?}");
            assert_a_note_names(&report.left_behind, &OURS);
        }

        world.meddle(|account| {
            account.edit_group("web", |group| {
                group.suspended.clear();
                group.new_instances_protected = false;
            });
            let ids: Vec<_> = account.instances().map(|it| it.id.clone()).collect();
            account.set_instance_protection("web", &ids, false).unwrap();
        });
        world.run_for("1m");
        assert_eq!(world.roll(request().restore_only()).exit_code, 0);
    }
}
