//! What an operator is told has to be true, and advice has to be of use.

use roll::Outcome;
use serde_json::json;
use simulation::{World, deployment, group, request};

use crate::shop::{shop, web};
use crate::verdict::*;

#[test]
fn nodes_that_were_not_looked_at_are_never_called_up_to_date() {
    let managed = || group("managed").outdated_nodes(2).tag("eks:nodegroup-name", "managed");
    let mut pinned = shop(web(1).current_nodes(2)).build();
    pinned.tag_instance("web-1", "pinned");
    for (mut world, request, left) in [
        (shop(web(0).current_nodes(3)).group(managed()).build(), request(), "1 group"),
        (shop(web(3)).build(), request().exclude_groups(["w*"]), "1 group"),
        (pinned, request().exclude_tags(["pinned"]), "1 node"),
    ] {
        for dry_run in [true, false] {
            let text = world.roll(request.clone().dry_run(dry_run)).to_string();
            assert!(text.contains(&format!("leaves {left} alone")), "{text}");
            assert!(!text.contains("no node is outdated"), "{text}");
        }
    }
}

#[test]
fn a_plan_says_that_the_window_is_closed() {
    let mut world = shop(web(3)).starting_at("2026-01-05T12:00:00Z").build();
    let window = json!({"from": "22:00", "to": "23:00", "timeZone": "UTC"});

    let text = world.roll(request().window(window).dry_run(true)).to_string();

    assert!(text.contains("The window is closed") && !text.contains("Nothing blocks"), "{text}");
}

#[test]
fn surge_workloads_is_not_advised_where_an_autoscaler_rules_it_out() {
    for is_on in [false, true] {
        let admin = deployment("shop/admin").autoscaled();
        let guarded = deployment("shop/guarded").autoscaled().min_available(1);
        let mut world = World::builder().group(web(3)).workload(admin).workload(guarded).build();

        let report = world.roll(request().surge_workloads(is_on).dry_run(true));

        assert_a_finding_names(&plan_of(&report).warnings, &["shop/admin", "minReplicas"]);
        assert!(!report.to_string().contains("set surgeWorkloads"), "{report}");
    }
}

#[test]
fn a_gitops_tool_that_takes_the_extra_replica_away_is_named() {
    const ADMIN: &str = "shop/admin";
    let admin = deployment(ADMIN).startup_time("1m");
    let mut world = World::builder().group(web(1)).workload(admin).build();
    world.every("20s", |world| {
        world.cluster_mut().scale(ADMIN, 1);
        true
    });

    let report = world.roll(request().surge_workloads(true));

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &[ADMIN, "GitOps"]);
    assert!(!world.evictions().iter().any(|it| it.was_ready));
}
