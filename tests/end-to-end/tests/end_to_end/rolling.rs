//! Finding outdated nodes, and replacing them or failing to.

use aws_model::{Account, LaunchSource, MixedPolicy, Override, Version};
use sandbox::{Image, NodeGroup, Workload, World, node_name, version_created_event};
use serde_json::json;

use crate::rig::Test;
use crate::rig::calls::Since;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::scene::{GROUP, cart, ensure_rolled, ensure_unharmed, live_instances, shop, web};
use crate::rig::stack::{
    TRIGGER_ON, deploy, ended, ensure_executions, ensure_failed, notification, sweep,
};

const OLD_IMAGE: &str = "ami-00000000000000001";
const IMAGE_PARAMETER: &str = "/aws/service/eks/image";

#[test]
fn a_run_replaces_every_outdated_node_and_a_second_one_writes_nothing_to_aws() -> Test {
    let world = World::builder()
        .group(web(3).min_size(3).max_size(3))
        .workload(cart())
        .workload(Workload::deployment("shop/search").replicas(3))
        .workload(Workload::daemon_set("kube-system/log-agent"))
        .build()?;
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    let request = json!({"canary": 1, "bakeTime": "1s"});
    let report = noderoll(&world, &["run"], request)?.finish()?.ends(0, "rolled")?;

    assert_eq!(report["replaced"], 3, "{report:#}");
    let score = ensure_rolled(&world, &observer)?;
    assert_eq!(score.moved.len(), score.evicted.len(), "a pod left without an eviction\n{score}");
    assert!(score.evicted.len() >= 5, "{score}");

    let since = Since::now(&world)?;
    noderoll(&world, &["run"], json!({}))?.finish()?.ends(0, "nothingToDo")?;
    assert_eq!(since.aws_writes(), Vec::<String>::new());
    Ok(())
}

fn launch_configuration(name: &str, image: &str) -> LaunchSource {
    LaunchSource::Configuration { name: name.to_owned(), image: image.to_owned() }
}

fn give_each_group_its_own_kind_of_source(account: &mut Account) {
    account.quirks.page_size = Some(2);
    account.set_image_parameter(IMAGE_PARAMETER, OLD_IMAGE);
    let by_parameter = format!("resolve:ssm:{IMAGE_PARAMETER}");
    let parameter = account.add_launch_template("by-parameter", &by_parameter);
    let pinned = account.add_launch_template("by-number", OLD_IMAGE).at(Version::Number(1));
    let mixed = MixedPolicy {
        template: account.add_launch_template("shared", OLD_IMAGE),
        overrides: vec![Override {
            instance_type: Some("m7g.large".to_owned()),
            template: Some(account.add_launch_template("of-override", OLD_IMAGE)),
            ..Override::default()
        }],
        spot: false,
    };
    for (name, source) in [
        ("configured", launch_configuration("first", OLD_IMAGE)),
        ("mixed", LaunchSource::Mixed(mixed)),
        ("parameter", LaunchSource::Template(parameter)),
        ("pinned", LaunchSource::Template(pinned)),
    ] {
        account.edit_group(name, |group| group.source = source);
    }
}

#[test]
fn each_kind_of_launch_source_is_judged_rightly_when_aws_answers_in_small_pages() -> Test {
    let names = ["configured", "mixed", "parameter", "pinned"];
    let world = names
        .into_iter()
        .fold(World::builder(), |builder, name| builder.group(NodeGroup::new(name, 1).zones(1)))
        .workload(cart())
        .prepare_account(give_each_group_its_own_kind_of_source)
        .build()?;
    let image = world.register_image(Image::Good);
    let source = launch_configuration("second", &image);
    world.account().edit_group("configured", |group| group.source = source);
    world.account().set_image_parameter(IMAGE_PARAMETER, &image);
    world.publish_template_version_of("of-override", Image::Good)?;
    world.publish_template_version_of("by-number", Image::Good)?;
    let before = names.map(|name| live_instances(&world, name));
    let observer = world.observe()?;

    noderoll(&world, &["run"], json!({}))?.finish()?.ends(0, "rolled")?;

    ensure_unharmed(&observer)?;
    for (name, before) in names.into_iter().zip(before) {
        let was_kept = live_instances(&world, name) == before;
        assert_eq!(was_kept, name == "pinned", "whether group {name} kept its instance");
    }
    assert!(world.aws().calls().iter().any(|call| call.parameter("NextToken").is_some()));
    noderoll(&world, &["run"], json!({}))?.finish()?.ends(0, "nothingToDo")?;
    Ok(())
}

#[test]
fn new_nodes_that_never_join_end_either_kind_of_roll_with_no_eviction_and_no_surge_left() -> Test {
    let world = shop(2).build()?;
    world.publish_template_version_of(GROUP, Image::NeverJoins)?;
    let before = live_instances(&world, GROUP);
    let observer = world.observe()?;
    let request = json!({"canary": 1, "nodeReadyTimeout": "8s"});
    let reason = "has not joined";

    let run = noderoll(&world, &["run"], request.clone())?.finish()?;
    run.ends(1, "failed")?;
    run.fails_naming(reason)?;
    ensure_unharmed(&observer)?;

    // No trigger rolls to the version that has just failed.
    let version = world.publish_template_version_of(GROUP, Image::NeverJoins)?;
    let stack = deploy(&world, request, &[TRIGGER_ON])?;
    stack.put_event(&version_created_event(&version))?;
    ensure_failed(&ended(&stack, 0)?, "Failed", reason)?;
    let told = notification(&stack, "roll failed")?;
    assert!(told.message.contains("joined"), "{told:#?}");

    let score = ensure_unharmed(&observer)?;
    assert!(score.moved.is_empty() && score.peak_instances() > before.len(), "{score}");
    assert_eq!(live_instances(&world, GROUP), before);

    // The nodes are still outdated, but this target has had its attempt.
    sweep(&stack)?;
    ensure_executions(&stack, 1)?;
    Ok(())
}

#[test]
fn the_outdated_node_that_the_command_runs_on_is_left_and_reported() -> Test {
    let world = shop(2).build()?;
    world.publish_template_version(Image::Good)?;
    let own = world.outdated_instances().remove(0);
    let observer = world.observe()?;

    let run = noderoll(&world, &["run"], json!({}))?.env("NODE_NAME", node_name(&own)).finish()?;

    let report = run.ends(1, "incomplete")?;
    assert!(report["skipped"].to_string().contains(&node_name(&own)), "{report:#}");
    assert_eq!(world.outdated_instances(), [own]);
    ensure_unharmed(&observer)?;
    Ok(())
}
