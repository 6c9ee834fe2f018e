//! Dry runs, and each warning that they give.

use roll::Outcome;
use roll::report::Plan;
use simulation::{RequestSpec, WorkloadSpec, World, bare_pod, deployment, request, stateful_set};

use crate::shop::{CART, OLD_NODES, shop, web};
use crate::verdict::*;

#[track_caller]
fn assert_warns(workload: WorkloadSpec, request: RequestSpec, names: &[&str]) {
    let mut world = World::builder().group(web(3)).workload(workload).build();

    let report = world.roll(request.dry_run(true));

    assert_ended(&world, &report, Outcome::Planned, 0);
    assert_a_finding_names(&plan_of(&report).warnings, names);
    assert_untouched(&mut world);
}

/// Sorted as text.
fn named_nodes(plan: &Plan) -> Vec<&str> {
    let nodes = plan.groups.iter().flat_map(|group| &group.replace);
    let mut names: Vec<&str> = nodes.filter_map(|it| Some(it.node.as_ref()?.as_str())).collect();
    names.sort_unstable();
    names
}

#[test]
fn a_dry_run_writes_nothing_and_names_the_nodes_that_the_roll_then_replaces() {
    for request in [request(), request().max_surge("100%").canary(0)] {
        let mut world = shop(web(3).current_nodes(2)).build();

        let planned = world.roll(request.clone().dry_run(true));
        assert_ended(&world, &planned, Outcome::Planned, 0);
        assert_untouched(&mut world);
        let report = world.roll(request);

        let plan = plan_of(&planned);
        let named = named_nodes(plan);
        assert_eq!(named, OLD_NODES);
        assert!(plan.warnings.is_empty(), "{:#?}", plan.warnings);
        assert_rolled(&world, &report, 5);
        assert_eq!(replaced(&world), named);
        assert_eq!(world.peak_instances("web"), plan.peak_instances as usize);
        assert_no_harm(&mut world);
    }
}

#[test]
fn a_dry_run_by_age_writes_nothing_and_names_the_nodes_that_the_roll_then_replaces() {
    // The first node is young, and outdated by its template.
    let mut world = shop(web(1).current_nodes(3).ages(&["1d", "6d", "8d", "30d"])).build();
    let by_age = request().max_node_age("7d").max_parallel_groups(1);

    let planned = world.roll(by_age.clone().dry_run(true));
    assert_ended(&world, &planned, Outcome::Planned, 0);
    assert_untouched(&mut world);
    let report = world.roll(by_age);

    let named = named_nodes(plan_of(&planned));
    assert_eq!(named, ["web-1", "web-3", "web-4"]);
    assert_rolled(&world, &report, 4);
    assert_eq!(replaced(&world), named);
    assert_no_harm(&mut world);
}

#[test]
fn a_plan_warns_of_a_single_replica_that_cannot_be_surged() {
    assert_warns(stateful_set("data/db"), request().surge_workloads(true), &["data/db"]);
}

#[test]
fn a_plan_warns_of_empty_dir_data_that_will_be_lost() {
    assert_warns(deployment(CART).replicas(2).empty_dir(), request(), &[CART, "emptyDir"]);
}

#[test]
fn a_plan_warns_of_a_bare_pod_that_will_not_come_back() {
    assert_warns(bare_pod("ops/debug"), request().evict_bare_pods(true), &["ops/debug"]);
}

#[test]
fn a_plan_warns_of_a_workload_that_is_already_unhealthy() {
    assert_warns(deployment(CART).replicas(3).crashing(1), request(), &[CART, "CrashLoopBackOff"]);
}

#[test]
fn a_plan_warns_of_a_budget_that_is_closed_for_now() {
    let cart = deployment(CART).replicas(3).min_available(2).crashing(1);
    assert_warns(cart, request(), &["budget shop/cart"]);
}

#[test]
fn a_plan_warns_of_a_budget_that_an_operator_keeps_closed() {
    let database = stateful_set("data/db").replicas(3).operator_budget("1m");
    assert_warns(database, request(), &["budget data/db"]);
}

#[test]
fn a_plan_warns_of_a_pod_that_would_have_no_place() {
    let pinned = stateful_set("data/db").replicas(2);
    assert_warns(
        pinned.node_selector("kubernetes.io/hostname", "web-1"),
        request(),
        &["data/db-0"],
    );
}

#[test]
fn a_plan_warns_of_the_pods_that_force_would_delete() {
    let force = request().on_blocked("force");
    assert_warns(bare_pod("ops/debug"), force, &["ops/debug", "drainTimeout"]);
}

#[test]
fn a_plan_needs_no_right_to_write_and_warns_that_it_is_missing() {
    let mut world = shop(web(3)).build();
    world.cluster_mut().withhold("create", "pods/eviction");

    let report = world.roll(request().dry_run(true));

    assert_ended(&world, &report, Outcome::Planned, 0);
    assert_a_finding_names(&plan_of(&report).warnings, &["pods/eviction"]);
    assert_untouched(&mut world);
}

#[test]
fn a_plan_beside_a_running_roll_warns_of_it_and_does_not_disturb_it() {
    let mut world = shop(web(3)).build();
    let run = world.start(request());
    world.run_until(|world| !world.cordons().is_empty());

    let planned = world.roll(request().dry_run(true));
    let report = world.finish(run);

    assert_ended(&world, &planned, Outcome::Planned, 0);
    assert_a_finding_names(&plan_of(&planned).warnings, &["roll-1"]);
    assert!(world.writes().iter().all(|write| write.run == run));
    assert_rolled(&world, &report, 3);
    assert_no_harm(&mut world);
}

#[test]
fn a_plan_warns_of_the_only_pod_of_an_owner_whose_kind_it_cannot_read() {
    let lone = simulation::custom_workload("data/queue").replicas(1);
    assert_warns(lone, request(), &["data/queue", "one replica"]);
}
