//! Drains after which the real scheduler may find no node for a pod.

use std::time::Duration;

use sandbox::{HOSTNAME_LABEL, Image, Workload, World, ZONE_LABEL};
use serde_json::json;

use crate::rig::Test;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::scene::{CART, as_by_default, cart, ensure_rolled, serving, web};

fn roll_a_spread(replicas: usize, label: &str) -> Test {
    let spread = cart().replicas(replicas).max_unavailable(1).hard_spread(label);
    let world = World::builder().group(web(3)).workload(spread).build()?;
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    noderoll(&world, &["run"], as_by_default())?.finish()?.ends(0, "rolled")?;

    let score = ensure_rolled(&world, &observer)?;
    assert_eq!(serving(&world, CART), replicas, "{score}");
    Ok(())
}

#[test]
fn a_hard_spread_over_zones_rolls_with_the_default_request() -> Test {
    roll_a_spread(3, ZONE_LABEL)
}

#[test]
fn a_hard_spread_over_hosts_rolls_with_the_default_request() -> Test {
    roll_a_spread(6, HOSTNAME_LABEL)
}

#[test]
fn a_large_pod_gets_a_node_though_small_ones_move_while_it_waits_its_turn() -> Test {
    const LARGE: &str = "data/large";
    let large = Workload::deployment(LARGE)
        .replicas(2)
        .max_unavailable(1)
        .requests(json!({"cpu": "3600m"}))
        .start_time(Duration::from_secs(5));
    let world = World::builder().group(web(3).zones(1)).workload(large).build()?;
    // None fits beside a large one, so they fill the third node.
    let small = Workload::deployment("shop/small").replicas(7).requests(json!({"cpu": "500m"}));
    world.start_workload(&small)?;
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    let request = json!({"maxSurge": "100%", "workloadTimeout": "25s"});
    noderoll(&world, &["run"], request)?.finish()?.ends(0, "rolled")?;

    let score = ensure_rolled(&world, &observer)?;
    assert_eq!((serving(&world, LARGE), serving(&world, "shop/small")), (2, 7), "{score}");
    Ok(())
}
