//! A bad image is undone: by itself, or with one command.

use aws_model::{LaunchSource, Version};
use roll::{Outcome, Report};
use simulation::{
    Image, Launch, RequestSpec, World, deployment, group, request, span, stateful_set,
};

use crate::shop::{CART, OLD_NODES, shop, web};
use crate::verdict::*;

fn unattended() -> RequestSpec {
    request().on_failure("rollBack")
}

fn version(world: &World) -> Version {
    world.group("web").source.templates()[0].version
}

/// Every node runs what the first ones did, and so would the next.
#[track_caller]
fn assert_back(world: &mut World, report: &Report, size: usize) {
    let image = |world: &World, node: &String| world.instance(node).unwrap().image.clone();
    assert_no_harm(world);
    assert_eq!(world.nodes_of("web").len(), size, "{report}\n{}", world.recent_trace());
    world.grow("web", 1);
    world.run_for("2m");
    for node in world.nodes_of("web") {
        assert_eq!(image(world, &node), "ami-0", "{node}: {report}\n{}", world.recent_trace());
    }
    assert!(report.groups[0].pinned && !report.groups[0].suspect, "{report:#?}");
}

#[test]
fn a_failure_says_what_the_group_launches_and_how_to_go_back() {
    let mut world = shop(web(3).new_image(Image::PodsCrash)).build();

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_eq!(
        report.groups[0].launches.as_deref(),
        Some("launch template web version 2, the suspect")
    );
    assert!(
        report.next_step.unwrap().ends_with("`noderoll rollback --cluster prod --groups=web`.")
    );
    assert_eq!(version(&world), Version::Latest);

    let report = world.roll(request().roll_back(true).groups(["web"]));

    assert_ended(&world, &report, Outcome::Rolled, 0);
    assert_back(&mut world, &report, 3);
}

#[test]
fn each_kind_of_bad_image_and_of_group_goes_back_by_itself() {
    let images = [
        Image::NeverJoins,
        Image::PodsCrash,
        Image::PodsUnready,
        Image::PodsStuck,
        Image::NewerKubelet,
    ];
    let launches = [
        Launch::Default,
        Launch::Number,
        Launch::Configuration,
        Launch::MovedToTemplate,
        Launch::Latest,
    ];
    for (image, launch) in images.into_iter().zip(launches) {
        let mut world = shop(web(3).new_image(image).launch(launch)).build();

        // Shorter than the time for which a pod counts as starting.
        let report = world.roll(unattended().workload_timeout("30s"));

        assert_ended(&world, &report, Outcome::Failed, 1);
        assert_summary_names(&report, &["Went back"]);
        assert_eq!(world.nodes_of("web"), OLD_NODES, "{image:?}\n{}", world.recent_trace());
        assert_back(&mut world, &report, 3);
    }
}

#[test]
fn only_the_override_that_changed_is_pinned() {
    let mut world = shop(web(3).launch(Launch::MixedOverride)).build();
    let LaunchSource::Mixed(mut expected) = world.group("web").source.clone() else { panic!() };
    world.roll(request());

    let report = world.roll(request().roll_back(true));

    assert_ended(&world, &report, Outcome::Rolled, 0);
    expected.overrides[1].template.as_mut().unwrap().version = Version::Number(1);
    assert_eq!(world.group("web").source, LaunchSource::Mixed(expected));
}

#[test]
fn workloads_that_fail_late_get_their_pods_back_as_fast_as_nodes_boot() {
    let nodes = web(9).boot_time("1m").new_image(Image::PodsFailAfter(span("15m")));
    let mut world = World::builder()
        .group(nodes)
        .workload(deployment(CART).replicas(9).min_available(8).anti_affinity())
        .workload(stateful_set("data/db").replicas(3).max_unavailable(1))
        .build();
    let request = request().max_surge(2).canary(0);
    assert_eq!(world.roll(request.clone()).outcome, Outcome::Rolled);
    world.run_for("20m");
    let ready = |world: &World| world.cluster().pods_of(CART).iter().filter(|it| it.ready).count();
    assert_eq!(ready(&world), 0);

    let (began, run) = (world.now(), world.start(request.roll_back(true)));
    world.run_until(|world| ready(world) == 9 || !world.is_running(run));
    let took = world.now().duration_since(began);
    let report = world.finish(run);

    assert!(took < span("3m"), "{took:#}\n{}", world.recent_trace());
    assert_ended(&world, &report, Outcome::Rolled, 0);
    assert_back(&mut world, &report, 9);
}

#[test]
fn an_alarm_takes_the_group_back_though_it_goes_on_firing() {
    let mut world = shop(web(6)).build();
    world.set_alarm("errors", false);
    world.when(|world| world.terminations().len() == 3, |world| world.set_alarm("errors", true));

    let report = world.roll(unattended().alarms(["errors"]));

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &["alarm errors", "Went back"]);
    assert_back(&mut world, &report, 6);
}

#[test]
fn a_failure_that_is_not_the_new_nodes_blames_no_version() {
    let mut world = shop(web(3)).build();
    world.when(|world| world.terminations().len() == 1, |world| world.start_refresh("web"));

    let report = world.roll(unattended());

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert!(!report.groups[0].suspect && version(&world) == Version::Latest, "{report}");
}

#[test]
fn a_roll_that_succeeded_is_undone_once_and_the_pin_lifts_with_a_fix() {
    let mut world = shop(web(3)).group(group("batch").outdated_nodes(1)).build();
    world.roll(request().groups(["batch"]));
    world.roll(request());

    let report = world.roll(request().roll_back(true));

    assert_ended(&world, &report, Outcome::Rolled, 0);
    assert_a_note_names(&report.skipped, &["batch", "not changed by the last roll"]);
    assert_eq!(version(&world), Version::Number(1));
    let writes = world.writes().len();
    for again in [request().roll_back(true), request().triggered(), request()] {
        assert_eq!(world.roll(again).outcome, Outcome::NothingToDo);
    }
    assert_eq!(world.writes().len(), writes);
    let plan = world.roll(request().dry_run(true));
    assert_a_finding_names(
        &plan_of(&plan).warnings,
        &["pinned to launch template web version 1 in place of $Latest"],
    );

    world.publish_image("web", Image::Good);
    let report = world.roll(request().triggered());

    assert_rolled(&world, &report, 3);
    assert_eq!((version(&world), report.replaced), (Version::Latest, 3));
    assert_no_harm(&mut world);
}

#[test]
fn a_node_that_two_rolls_have_skipped_does_not_set_the_good_version() {
    let stuck = simulation::bare_pod("shop/debug").on_node("web-1");
    let mut world = shop(web(3)).workload(stuck).build();
    world.roll(request().on_blocked("skip"));
    world.publish_image("web", Image::Good);
    world.roll(request().on_blocked("skip"));

    world.roll(request().roll_back(true));

    assert_eq!(version(&world), Version::Number(2));
}

#[test]
fn a_bad_version_that_is_published_during_a_roll_by_age_is_undone_too() {
    let mut world = shop(web(0).current_nodes(3)).build();
    world.when(
        |world| world.terminations().len() == 1,
        |world| world.publish_image("web", Image::PodsCrash),
    );

    let report = world.roll(unattended().replace_all(true));

    assert_summary_names(&report, &["Went back"]);
    assert!(
        matches!(version(&world), Version::Number(_)) && world.outdated_nodes("web").is_empty()
    );
    assert_no_harm(&mut world);
}

#[test]
fn a_newer_version_with_no_node_does_not_hide_the_roll_that_is_to_be_undone() {
    let mut world = shop(web(3)).build();
    world.roll(request());
    world.publish_image("web", Image::Good);

    let report = world.roll(request().roll_back(true));

    assert_back(&mut world, &report, 3);
}

#[test]
fn no_trigger_rolls_to_a_failed_version_and_a_person_can() {
    let mut world = shop(web(3)).build();
    world.roll(request());
    world.roll(request().roll_back(true));
    world.apply_owners_version("web");

    let report = world.roll(request().triggered().replace_all(true));

    assert_ended(&world, &report, Outcome::NothingToDo, 0);
    assert_a_note_names(&plan_of(&report).skipped, &["web", "version 2, which has failed"]);
    let report = world.roll(request());
    assert_rolled(&world, &report, 3);
    assert_eq!(world.roll(request().triggered().replace_all(true)).replaced, 3);
}

#[test]
fn a_revert_outdates_no_good_node() {
    for request in [request(), unattended()] {
        let mut world = shop(web(3).new_image(Image::PodsCrash)).build();
        world.roll(request.clone());
        world.meddle(|account| account.create_launch_template_version("web", "ami-0").unwrap());

        let report = world.roll(request.clone().triggered());

        assert_eq!((report.exit_code, report.replaced), (0, 0), "{report}");
        assert_eq!(version(&world), Version::Latest);
        assert_eq!(world.roll(request).outcome, Outcome::NothingToDo);
        assert_eq!(world.nodes_of("web"), OLD_NODES);
    }
}

#[test]
fn where_no_number_brings_the_old_image_back_nothing_changes() {
    type Setting = fn(&mut World);
    let cases: [(Launch, Setting, &str); 5] = [
        (Launch::SsmImage, |_| {}, "resolve:ssm:"),
        (
            Launch::Default,
            |it| it.meddle(|it| it.delete_launch_template_version("web", 1).unwrap()),
            "has been deleted",
        ),
        (Launch::Configuration, |it| it.meddle(|it| it.configurations.clear()), "has been deleted"),
        (
            Launch::Latest,
            |it| it.meddle(|it| _ = it.deregistered_images.insert("ami-0".to_owned())),
            "ami-0",
        ),
        (Launch::Latest, |it| it.deny("launchable"), "ec2:RunInstances"),
    ];
    for (launch, setting, cause) in cases {
        let mut world = shop(web(3).launch(launch)).build();
        setting(&mut world);
        assert_a_finding_names(
            &plan_of(&world.roll(request().dry_run(true))).warnings,
            &["cannot go back", cause],
        );
        assert_eq!(world.roll(unattended()).outcome, Outcome::Blocked);
        world.assert_nothing_written();
        let report = world.roll(request());
        assert_rolled(&world, &report, 3);
        let writes = world.writes().len();

        let report = world.roll(request().roll_back(true));

        assert_ended(&world, &report, Outcome::Blocked, 3);
        assert_a_finding_names(&plan_of(&report).blockers, &["web", cause]);
        assert_eq!(world.writes().len(), writes);
    }
    let mut world = shop(web(0).current_nodes(3)).build();
    let report = world.roll(request().roll_back(true));
    assert_a_finding_names(&plan_of(&report).blockers, &["web", "no earlier version"]);
    assert_untouched(&mut world);
}

#[test]
fn a_version_that_the_owner_writes_while_the_group_goes_back_stands() {
    let mut world = shop(web(3).launch(Launch::Number).boot_time("2m")).build();
    world.roll(request());
    world.when(
        |world| version(world) == Version::Number(1),
        |world| world.after("20s", |world| world.apply_owners_version("web")),
    );

    let report = world.roll(request().roll_back(true));

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert!(report.groups[0].suspect && version(&world) == Version::Number(2), "{report}");
    assert_no_harm(&mut world);
}

#[test]
fn one_failed_node_is_kept_drained_until_the_next_roll_or_restore() {
    for first in [request(), unattended()] {
        for next in [request().restore_only(), request()] {
            let mut world = shop(web(3).new_image(Image::PodsCrash)).build();

            let report = world.roll(first.clone().keep_failed_node(true));

            assert_a_note_names(
                &report.left_behind,
                &["keeps the failed instance", &world.instance_id("web-4")],
            );
            world.run_for("5m");
            assert!(
                world.cluster().node("web-4").unwrap().unschedulable,
                "{}",
                world.recent_trace()
            );
            assert_eq!(world.cluster().pods_of(CART).iter().filter(|it| it.ready).count(), 3);

            world.publish_image("web", Image::Good);
            let report = world.roll(next);

            assert_eq!(
                (report.exit_code, world.nodes_of("web").len()),
                (0, 3),
                "{report}\n{}",
                world.recent_trace()
            );
            assert!(world.termination_of("web-4").is_some());
            assert_no_harm(&mut world);
        }
    }
}
