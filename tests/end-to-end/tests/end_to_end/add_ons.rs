//! The common add-ons, at their defaults, under the default request.

use sandbox::{Image, Workload, World, add_ons};
use serde_json::json;

use crate::rig::Test;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::scene::{as_by_default, ensure_rolled, web};
use crate::rig::stack::{deploy, ensure_succeeded};

fn roll_both_ways(nodes: u32, workloads: Vec<Workload>) -> Test {
    let world = World::builder().group(web(nodes)).workloads(workloads).build()?;

    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;
    noderoll(&world, &["run"], as_by_default())?.finish()?.ends(0, "rolled")?;
    ensure_rolled(&world, &observer)?;

    let stack = deploy(&world, as_by_default(), &[])?;
    world.publish_template_version(Image::Good)?;
    ensure_succeeded(&stack.state_machine.run(&json!({}))?, "rolled")?;
    ensure_rolled(&world, &observer)?;
    Ok(())
}

#[test]
fn the_add_ons_roll_on_two_nodes_in_two_zones() -> Test {
    roll_both_ways(2, add_ons::for_two_nodes())
}

#[test]
fn the_add_ons_roll_on_three_nodes_in_three_zones() -> Test {
    roll_both_ways(3, add_ons::all())
}

#[test]
fn the_add_ons_roll_on_six_nodes_in_three_zones() -> Test {
    roll_both_ways(6, add_ons::all())
}
