//! Which groups roll, in what order, and at what pace.

use jiff::Timestamp;
use roll::Outcome;
use serde_json::json;
use simulation::{RequestSpec, World, deployment, group, request, span, stateful_set};

use crate::shop::{CART, shop, web};
use crate::verdict::*;

const GROUPS: [&str; 4] = ["system-7f3a", "web-a-91c2", "web-b-05de", "kafka-c4e8"];

fn cluster() -> World {
    let groups = GROUPS.map(|name| group(name).outdated_nodes(3).tag("role", &name[..3]));
    (groups.into_iter().fold(World::builder(), |it, group| it.group(group)))
        .workload(deployment("kube-system/dns").replicas(3).in_group(GROUPS[0]))
        .workload(deployment(CART).replicas(3).in_group(GROUPS[1]).startup_time("2m"))
        .workload(stateful_set("data/kafka").replicas(3).in_group(GROUPS[3]))
        .build()
}

fn in_order() -> RequestSpec {
    request().max_surge(3).overrides(json!([
        {"groups": ["system-*"], "order": -1, "maxSurge": 1},
        {"groups": ["kafka-*"], "order": 1, "pauseBetweenNodes": "20m"},
    ]))
}

/// Its first cordon and its last termination.
fn busy(world: &World, group: &str) -> (Timestamp, Timestamp) {
    let first = world.cordons().into_iter().find(|(_, node)| node.starts_with(group));
    let last = world.terminations().iter().rfind(|it| it.group == group);
    (first.unwrap().0, last.unwrap().at)
}

#[test]
fn groups_roll_in_their_order_each_within_its_own_limits() {
    let mut world = cluster();
    let planned = world.roll(in_order().dry_run(true));

    let report = world.roll(in_order());

    assert_ended(&world, &report, Outcome::Rolled, 0);
    let [system, a, b, kafka] = GROUPS.map(|it| busy(&world, it));
    assert!(system.1 < a.0.min(b.0) && a.1.max(b.1) < kafka.0);
    assert!(a.0 < b.1 && b.0 < a.1, "the web groups roll together");

    assert_eq!(GROUPS.map(|it| world.peak_instances(it)), [4, 6, 6, 4]);
    assert!(world.waited_for("has a lower order") && world.waited_for("pauseBetweenNodes"));
    assert_no_harm(&mut world);

    let plan = plan_of(&planned);
    assert_eq!(plan.groups.iter().map(|it| it.name.as_str()).collect::<Vec<_>>(), GROUPS);
    assert_eq!(json!(plan.groups[0].settings), json!({"order": -1, "maxSurge": 1}));
    let ratio = plan.estimated_seconds as f64 / took(&report).as_secs_f64();
    assert!((0.7..1.5).contains(&ratio), "the estimate is {ratio} of the time");
}

#[test]
fn patterns_and_tags_select_the_groups() {
    for (request, expected) in [
        (request().groups(["web-*"]), &GROUPS[1..3]),
        (request().exclude_groups(["web-*", "kafka-*", "gpu-*"]), &GROUPS[..1]),
        (request().group_tags(["role=web"]).exclude_groups(["*-a-*"]), &GROUPS[2..3]),
    ] {
        let mut world = cluster();

        let report = world.roll(request);

        assert_ended(&world, &report, Outcome::Rolled, 0);
        let rolled = GROUPS.into_iter().filter(|it| world.outdated_nodes(it).is_empty());
        assert_eq!(rolled.collect::<Vec<_>>(), expected);
        assert_eq!(world.terminations().len(), 3 * expected.len());
        assert_no_harm(&mut world);
    }
}

#[test]
fn only_instances_leaves_the_other_outdated_nodes_and_says_so() {
    let mut world = shop(web(2).current_nodes(1)).build();

    let report = world.roll(request().only_instances(["web-3"]));

    assert_ended(&world, &report, Outcome::Rolled, 0);
    assert_eq!(replaced(&world), ["web-3"]);
    assert_a_note_names(&report.skipped, &["web-1", "is outdated", "onlyInstances"]);
    assert_no_harm(&mut world);
}

#[test]
fn the_pause_begins_when_the_last_nodes_pods_are_ready_and_outlasts_every_timeout() {
    let db = stateful_set("data/db").replicas(3).anti_affinity().startup_time("4m");
    let mut world = World::builder().group(web(3)).workload(db).build();

    let report = world.roll(request().max_surge(3).pause_between_nodes("1h"));

    assert_rolled(&world, &report, 3);
    for pair in world.evictions().windows(2) {
        let gap = pair[1].at.duration_since(pair[0].at);
        assert!((span("64m")..span("70m")).contains(&gap), "{gap:#}");
    }
    assert!(took(&report) < span("2h30m"), "no pause follows the last node");
    assert_no_harm(&mut world);
}

#[test]
fn a_failure_in_one_order_leaves_the_later_ones_untouched() {
    let mut world = cluster();
    world.publish_image(GROUPS[0], simulation::Image::PodsCrash);

    let report = world.roll(in_order());

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert!(GROUPS[1..].iter().all(|it| world.desired_written(it).is_empty()));
    assert_no_harm(&mut world);
}
