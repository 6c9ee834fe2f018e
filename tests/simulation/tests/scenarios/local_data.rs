//! What lives on one node alone: volumes, work under way, and pods that are made for it.

use roll::Outcome;
use simulation::{
    WorkloadSpec, World, deployment, request, span, stateful_set, storage_agent, workflow_step,
};

use crate::shop::{CART, shop, web};
use crate::verdict::*;

const DB: &str = "data/db";
const VOLUME: &str = "pv-data-data-db-0";
const STEP: &str = "ci/step";

fn beside_the_cart(workload: WorkloadSpec) -> World {
    shop(web(3)).workload(workload).build()
}

fn database() -> WorkloadSpec {
    stateful_set(DB).local_volume().on_node("web-1")
}

#[test]
fn a_local_volume_blocks_its_node_in_every_mode_with_or_without_its_pod() {
    let no_surge = request().max_surge(0).max_unavailable(1);
    for request in [request(), no_surge, request().on_blocked("force")] {
        for replicas in [1, 0] {
            let mut world = beside_the_cart(database());
            world.cluster_mut().scale(DB, replicas);
            world.run_for("1m");

            let report = world.roll(request.clone());

            assert_ended(&world, &report, Outcome::Blocked, 3);
            assert_a_finding_names(
                &plan_of(&report).blockers,
                &[VOLUME, "web-1", "deleteLocalVolumes"],
            );
            assert_untouched(&mut world);
        }
    }

    let mut world = beside_the_cart(database());
    let report = world.roll(request().on_blocked("skip"));
    assert_a_note_names(&report.skipped, &["web-1", VOLUME]);
    assert_eq!(world.outdated_nodes("web"), ["web-1"]);
}

#[test]
fn a_volume_that_appears_during_the_drain_keeps_its_node_alive() {
    let mut world = shop(web(1)).build();
    let run = world.start(request().on_blocked("force"));
    world.run_until(|world| world.waited_for("baking"));
    world.cluster_mut().add_workload(database());
    world.cluster_mut().scale(DB, 0);

    let report = world.finish(run);

    assert_summary_names(&report, &[VOLUME]);
    assert_eq!(world.outdated_nodes("web"), ["web-1"]);
}

#[test]
fn delete_local_volumes_gives_each_up_by_name() {
    let mut world = beside_the_cart(database());

    let planned = world.roll(request().delete_local_volumes(true).dry_run(true));
    let report = world.roll(request().delete_local_volumes(true));

    assert_a_finding_names(&plan_of(&planned).warnings, &[VOLUME, "web-1"]);
    assert_rolled(&world, &report, 3);
    assert_a_note_names(&report.lost, &[VOLUME, "web-1"]);
    assert_no_harm(&mut world);
}

#[test]
fn a_set_loses_its_next_local_volume_only_once_it_has_recovered_from_the_last() {
    let set = || stateful_set(DB).replicas(3);
    for (set, lost) in [(set().local_volume_with_cleanup(), 3), (set().local_volume(), 1)] {
        let mut world = beside_the_cart(set);

        let report = world.roll(request().delete_local_volumes(true).max_surge(3));

        assert_eq!(report.lost.len(), lost, "{report:#?}\n{}", world.recent_trace());
        assert_eq!(world.cluster().fewest_ready_pods(DB), 2);
    }
}

#[test]
fn a_workflows_pod_finishes_even_under_a_closed_budget() {
    let step = || workflow_step(STEP, "10m").on_node("web-1");
    for step in [step(), step().min_available(9999), step().with_node_name("web-1")] {
        let mut world = beside_the_cart(step);

        let planned = world.roll(request().dry_run(true));
        let report = world.roll(request());

        assert_a_finding_names(&plan_of(&planned).warnings, &[STEP, "drainTimeout"]);
        assert_rolled(&world, &report, 3);
        assert_eq!((world.cluster().completions(STEP), report.lost.len()), (1, 0));
        assert_eq!(cordoned(&world).last().unwrap(), "web-1");
    }
}

#[test]
fn a_run_once_pod_that_outlasts_the_drain_timeout_is_cut_short_by_name() {
    let mut world = beside_the_cart(workflow_step(STEP, "5h").on_node("web-1"));

    let report = world.roll(request());

    assert_rolled(&world, &report, 3);
    let evicted = world.evictions_of(STEP)[0];
    assert!(evicted.at >= cordoned_at(&world, "web-1") + span("14m59s"));
    assert_a_note_names(&report.lost, &[&evicted.pod.to_string()]);
}

#[test]
fn a_storage_agent_goes_last_once_its_operator_has_lifted_the_budget() {
    let mut world = beside_the_cart(storage_agent("storage/agent", "web-1"));

    let planned = world.roll(request().dry_run(true));
    let report = world.roll(request());

    assert_a_finding_names(&plan_of(&planned).warnings, &["storage/agent", "budget"]);
    assert_rolled(&world, &report, 3);
    let left: Vec<_> = world.evictions().iter().filter(|it| it.node == "web-1").collect();
    assert_eq!(
        left.iter().map(|it| it.workload.as_str()).collect::<Vec<_>>(),
        [CART, "storage/agent"]
    );
    world.assert_everything_put_back();
}

#[test]
fn a_pod_that_is_made_for_its_node_is_evicted_once_named_and_not_awaited() {
    let tool = || deployment("ops/tool");
    for tool in [tool().with_node_name("web-2"), tool().requires_hostname("web-2")] {
        let mut world = beside_the_cart(tool);

        let planned = world.roll(request().dry_run(true));
        let report = world.roll(request());

        assert_a_finding_names(&plan_of(&planned).warnings, &["ops/tool", "web-2"]);
        assert_rolled(&world, &report, 3);
        assert_eq!(world.evictions_of("ops/tool").len(), 1);
        assert_a_note_names(&report.lost, &["ops/tool", "web-2"]);
    }
}

#[test]
fn a_budget_that_cannot_be_computed_blocks_and_names_the_pod_that_is_why() {
    let api = deployment("shop/api").replicas(2).max_unavailable(1).with_finished_job();
    let mut world = beside_the_cart(api);

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Blocked, 3);
    assert_a_finding_names(&plan_of(&report).blockers, &["budget shop/api", "shop/api-migrate"]);
    assert_untouched(&mut world);
}
