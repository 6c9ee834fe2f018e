//! New instances that do not come, or are of no use.

use roll::Outcome;
use simulation::{Image, request, span};

use crate::shop::{OLD_NODES, shop, web};
use crate::verdict::*;

#[test]
fn an_instance_that_is_launched_outdated_stops_the_roll() {
    let mut world = shop(web(3)).build();
    world.meddle(|account| account.launch_with_version("web", Some(1)));

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &[&world.instance_id("web-4")]);
    assert_eq!(replaced(&world), ["web-4"]);
    assert_eq!(world.nodes_of("web"), OLD_NODES);
    assert_no_harm(&mut world);
}

#[test]
fn an_image_that_never_joins_drains_nothing_and_ends_at_the_deadline() {
    let mut world = shop(web(3).new_image(Image::NeverJoins)).build();

    let report = world.roll(request().node_ready_timeout("10m"));

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &[&world.instance_id("web-4")]);
    assert!((span("10m")..span("13m")).contains(&took(&report)), "{:#}", took(&report));
    assert!(world.cordons().is_empty() && world.evictions().is_empty());
    assert_eq!(world.nodes_of("web"), OLD_NODES);
    assert_no_harm(&mut world);
}

#[test]
fn one_dud_among_ten_new_instances_is_replaced_alone() {
    let mut world = shop(web(10)).build();
    world.make_duds("web", 4, 1);

    let report = world.roll(request().max_surge(10).canary(0));

    assert_rolled(&world, &report, 10);
    assert!(world.termination_of("web-15").is_some_and(|it| it.by_roll));
    assert_eq!(world.terminations().len(), 11);
    assert_no_harm(&mut world);
}

#[test]
fn when_every_launch_fails_the_report_gives_the_words_of_aws_and_sizes_go_back() {
    for message in [
        "We currently do not have sufficient m5.large capacity",
        "You are not authorized to use launch template",
    ] {
        let mut world = shop(web(3).max_size(3)).build();
        world.meddle(|account| account.fail_launches("web", Some(message)));

        let report = world.roll(request());

        assert_ended(&world, &report, Outcome::Failed, 1);
        assert_summary_names(&report, &["web", message]);
        assert!(world.cordons().is_empty() && world.terminations().is_empty());
        assert_eq!((world.group("web").desired, world.group("web").max), (3, 3));
        assert_no_harm(&mut world);
    }
}

#[test]
fn a_kubelet_that_is_newer_than_the_api_server_stops_the_roll_before_any_drain() {
    let mut world = shop(web(3).new_image(Image::NewerKubelet)).build();

    let report = world.roll(request());

    assert_ended(&world, &report, Outcome::Failed, 1);
    assert_summary_names(&report, &["web-4", "v1.34.1", "v1.33.4"]);
    assert!(world.evictions().is_empty());
    assert_eq!(world.nodes_of("web"), OLD_NODES);
    assert_no_harm(&mut world);
}
