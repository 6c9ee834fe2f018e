//! Rolls that release 9e29a2e began, and that were killed in each phase.
//!
//! The fixtures stand for what users' clusters hold, so they are never written over.

use std::fs;
use std::path::Path;

use roll::Outcome;
use serde::Deserialize;
use serde_json::Value;
use simulation::{Recorded, RequestSpec, RunId, World, balancer, deployment, group, request};

use crate::shop::{shop, web};
use crate::verdict::*;

const PHASES: usize = 27;

/// One roll, from which each `Kill` takes the first writes.
#[derive(Deserialize)]
struct Recording {
    writes: Vec<(i64, Recorded)>,
    kills: Vec<Kill>,
}

#[derive(Deserialize)]
struct Kill {
    phase: String,
    /// In milliseconds, like the times of the writes.
    at: i64,
    writes: usize,
    /// The input of the step that was running.
    payload: Value,
    journal: Value,
}

/// The world and the request of the recordings.
fn scene() -> (World, RequestSpec) {
    let world = shop(web(3).max_size(3))
        .group(group("api").outdated_nodes(1))
        .workload(deployment("shop/mail").on_node("web-2"))
        .balancer(balancer("front").attached_to("web").drains_for("20s").healthy_after("10s"))
        .build();
    (world, request().max_surge(2).bake_time("30s").surge_workloads(true))
}

/// Returns the phases that were judged.
fn in_each_phase(judge: impl Fn(&mut World, RunId, RequestSpec, &Kill)) -> Vec<String> {
    let mut phases = Vec::new();
    for name in ["rolled", "paused", "aborted"] {
        let path =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/9e29a2e/{name}.json"));
        let Recording { writes, kills } =
            serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
        for kill in kills {
            println!("killed in phase: {}", kill.phase);
            let (mut world, request) = scene();
            let journal = (0, Recorded::Journal(kill.journal.to_string()));
            let run = world.replay(&request, [&[journal], &writes[..kill.writes]].concat());
            world.run_for(&format!("{}ms", (kill.at - world.elapsed().as_millis() as i64).max(0)));

            judge(&mut world, run, request, &kill);

            let sizes = ["web", "api"].map(|name| world.group(name).desired);
            assert_eq!((sizes, world.cluster().replicas("shop/mail")), ([3, 1], 1));
            assert_no_harm(&mut world);
            phases.push(kill.phase);
        }
    }
    phases
}

#[track_caller]
fn assert_nothing_is_outdated(world: &World) {
    let outdated = [world.outdated_nodes("web"), world.outdated_nodes("api")].concat();
    assert!(outdated.is_empty(), "{outdated:?}\n{}", world.recent_trace());
}

#[test]
fn an_execution_of_the_first_release_goes_on_to_its_end() {
    let phases = in_each_phase(|world, run, _, kill| {
        world.go_on(run, &kill.payload);
        world.after("1m", |world| drop(world.resume()));
        let report = world.finish(run);

        if kill.journal["roll"]["ending"]["outcome"] == "aborted" {
            assert_ended(world, &report, Outcome::Aborted, 1);
        } else {
            assert_ended(world, &report, Outcome::Rolled, 0);
            assert_eq!(report.replaced, 4);
            assert_nothing_is_outdated(world);
        }
    });
    assert_eq!(phases.len(), PHASES, "{phases:?}");
}

#[test]
fn a_dead_roll_of_the_first_release_is_finished() {
    in_each_phase(|world, run, request, _| {
        world.kill(run);
        let report = world.roll(request.take_over());

        assert_eq!(report.exit_code, 0, "{report:#?}\n{}", world.recent_trace());
        assert_nothing_is_outdated(world);
    });
}

#[test]
fn a_dead_roll_of_the_first_release_is_restored() {
    in_each_phase(|world, run, request, _| {
        world.kill(run);
        let report = world.roll(request.restore_only().take_over());

        assert_ended(world, &report, Outcome::Restored, 0);
    });
}
