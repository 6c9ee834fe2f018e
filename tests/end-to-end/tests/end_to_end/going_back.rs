//! A bad image is undone: unattended through the stack, and with one command.

use anyhow::{Context, Result, ensure};
use aws_model::{ACCOUNT_ID, LaunchSource, MixedPolicy, Override, Version};
use sandbox::{Image, NodeGroup, Workload, World, version_created_event};
use serde_json::json;

use crate::rig::Test;
use crate::rig::calls::Since;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::scene::{CART, GROUP, ensure_rolled, serving, shop, web};
use crate::rig::stack::{
    TRIGGER_ON, deploy, during, ended, ensure_executions, ensure_failed, ensure_succeeded,
    notification, started, sweep,
};

const FIRST_IMAGE: &str = "ami-00000000000000001";

fn source(world: &World, group: &str) -> Result<LaunchSource> {
    Ok(world.account().group(group).context("the group is gone")?.source.clone())
}

fn ensure_first_image(world: &World, instances: usize) -> Result<()> {
    let account = world.account();
    let images: Vec<_> = account.groups().flat_map(|it| it.live()).map(|it| &it.image).collect();
    ensure!(images == vec![FIRST_IMAGE; instances], "the instances run {images:?}");
    Ok(())
}

#[test]
fn an_image_that_fails_after_a_third_of_the_nodes_is_undone_unattended() -> Test {
    let cart = Workload::deployment(CART).replicas(3).min_available(2).one_per_node();
    let world = World::builder().group(web(3).zones(1)).workload(cart).build()?;
    let request = json!({"onFailure": "rollBack", "maxSurge": 1, "workloadTimeout": "20s"});
    let role = format!("arn:aws:iam::{ACCOUNT_ID}:role/node");
    let owners = source(&world, GROUP)?;

    let stack = deploy(&world, request.clone(), &[])?;
    let doctor = noderoll(&world, &["doctor", "--stack", &stack.name], json!({}))?.finish()?;
    doctor.fails_naming("NodeRoles")?;
    world.publish_template_version(Image::Good)?;
    let since = Since::now(&world)?;
    ensure_failed(&stack.state_machine.run(&json!({}))?, "Blocked", "ec2:RunInstances")?;
    since.ensure_nothing_changed()?;

    let stack = deploy(&world, request, &[TRIGGER_ON, ("NodeRoles", &role)])?;
    let observer = world.observe()?;
    let bad = world.publish_template_version_of(GROUP, Image::Good)?;
    stack.put_event(&version_created_event(&bad))?;
    during(&stack, &started(&stack, 1)?.arn, "the first new node", || {
        Ok(world.machines().len() > 3)
    })?;
    world.redefine_image(&bad.image, Image::PodsUnready);

    ensure_failed(&ended(&stack, 1)?, "Failed", "Went back, and replaced")?;
    let told = notification(&stack, "roll failed")?;
    assert!(told.message.contains("version 1 in place of $Latest"), "{told:#?}");
    assert_eq!(serving(&world, CART), 3);
    let score = observer.score()?;
    assert!(score.harm_to_workloads().is_empty(), "{score}");
    world.account().set_desired_capacity(GROUP, 4)?;
    world.wait_until("the scale-up", |world| {
        world.account().group(GROUP).is_some_and(|it| it.capacity() == 4)
    })?;
    ensure_first_image(&world, 4)?;
    sweep(&stack)?;

    // Terraform writes the bad version back.
    let pinned = source(&world, GROUP)?;
    world.account().edit_group(GROUP, |group| group.source = owners.clone());
    sweep(&stack)?;
    let told = notification(&stack, "a failed version is back")?;
    assert!(told.message.contains("version 3 again"), "{told:#?}");
    sweep(&stack)?;
    assert!(stack.take_notifications()?.is_empty(), "the topic is told once");
    ensure_executions(&stack, 2)?;

    noderoll(&world, &["rollback", "--stack", &stack.name], json!({}))?
        .finish()?
        .ends(0, "rolled")?;
    assert_eq!(source(&world, GROUP)?, pinned);
    let fixed = world.publish_template_version_of(GROUP, Image::Good)?;
    stack.put_event(&version_created_event(&fixed))?;

    ensure_succeeded(&ended(&stack, 3)?, "rolled")?;
    assert_eq!((source(&world, GROUP)?, world.outdated_instances()), (owners, Vec::new()));
    assert_eq!(serving(&world, CART), 3);
    Ok(())
}

#[test]
fn one_command_undoes_a_roll_of_a_mixed_policy_and_of_a_launch_configuration() -> Test {
    let configuration = |name: &str, image: &str| LaunchSource::Configuration {
        name: name.to_owned(),
        image: image.to_owned(),
    };
    let old = configuration("legacy-1", FIRST_IMAGE);
    let first = old.clone();
    let world = shop(1)
        .group(NodeGroup::new("legacy", 1).zones(1))
        .prepare_account(move |account| {
            let template = account.add_launch_template("base", FIRST_IMAGE);
            account.edit_group("legacy", |group| group.source = first);
            account.edit_group(GROUP, |group| {
                let own = group.source.templates()[0].clone();
                let overrides = vec![Override {
                    instance_type: Some("m7g.large".to_owned()),
                    template: Some(own),
                    ..Override::default()
                }];
                group.source = LaunchSource::Mixed(MixedPolicy { template, overrides, spot: true });
            });
        })
        .build()?;
    let ask = |command: &str| noderoll(&world, &[command], json!({}))?.finish();
    let since = Since::now(&world)?;
    let refused = ask("rollback")?;
    refused.ends(3, "blocked")?;
    refused.fails_naming("no earlier version")?;
    since.ensure_nothing_changed()?;

    let LaunchSource::Mixed(mut policy) = source(&world, GROUP)? else { panic!("not mixed") };
    world.publish_template_version_of(GROUP, Image::Good)?;
    world.account().edit_group("legacy", |group| group.source = configuration("legacy-2", "ami-2"));
    ask("run")?.ends(0, "rolled")?;
    let observer = world.observe()?;

    let report = ask("rollback")?.ends(0, "rolled")?;

    assert_eq!((&report["replaced"], &report["groups"][1]["pinned"]), (&json!(2), &json!(true)));
    policy.overrides[0].template.iter_mut().for_each(|it| it.version = Version::Number(1));
    assert_eq!(
        (source(&world, GROUP)?, source(&world, "legacy")?),
        (LaunchSource::Mixed(policy), old)
    );
    ensure_first_image(&world, 2)?;
    let score = observer.score()?;
    assert!(score.harm_to_workloads().is_empty(), "{score}");
    let since = Since::now(&world)?;
    ask("rollback")?.ends(0, "nothingToDo")?;
    since.ensure_nothing_changed()?;
    Ok(())
}

#[test]
fn an_image_from_a_parameter_is_refused_by_name() -> Test {
    const PARAMETER: &str = "/images/web";
    let world = shop(1)
        .prepare_account(|account| {
            account.set_image_parameter(PARAMETER, FIRST_IMAGE);
            let template =
                account.add_launch_template("by-name", &format!("resolve:ssm:{PARAMETER}"));
            account.edit_group(GROUP, |group| group.source = LaunchSource::Template(template));
        })
        .build()?;
    let observer = world.observe()?;
    world.account().set_image_parameter(PARAMETER, "ami-2");
    noderoll(&world, &["run"], json!({}))?.finish()?.ends(0, "rolled")?;
    ensure_rolled(&world, &observer)?;
    let since = Since::now(&world)?;

    let refused = noderoll(&world, &["rollback"], json!({}))?.finish()?;

    refused.ends(3, "blocked")?;
    refused.fails_naming("resolve:ssm:")?;
    since.ensure_nothing_changed()?;

    // The documented way to a bad image in the sandbox.
    let publish = "ec2 create-launch-template-version --launch-template-name by-name --launch-template-data ImageId=ami-never-joins --endpoint-url";
    world.aws_cli(publish.split(' ').chain([world.aws().url().as_str()]))?;
    let failed = noderoll(&world, &["run"], json!({"nodeReadyTimeout": "10s"}))?.finish()?;
    assert_eq!(failed.ends(1, "failed")?["groups"][0]["suspect"], true);
    Ok(())
}
