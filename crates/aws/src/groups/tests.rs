use aws_sdk_autoscaling::types::builders::AutoScalingGroupBuilder;

use super::*;

fn web() -> AutoScalingGroupBuilder {
    sdk::AutoScalingGroup::builder()
        .auto_scaling_group_name("web")
        .min_size(1)
        .max_size(6)
        .desired_capacity(3)
}

fn template(id: &str) -> sdk::LaunchTemplateSpecification {
    sdk::LaunchTemplateSpecification::builder().launch_template_id(id).build()
}

fn mixed(weight: &str) -> Group {
    let entry = sdk::LaunchTemplateOverrides::builder()
        .instance_type("m7g.large")
        .weighted_capacity(weight)
        .launch_template_specification(template("lt-arm"))
        .build();
    let templates = sdk::LaunchTemplate::builder()
        .launch_template_specification(template("lt-main"))
        .overrides(entry)
        .build();
    let policy = sdk::MixedInstancesPolicy::builder().launch_template(templates).build();
    group(&web().mixed_instances_policy(policy).build()).unwrap()
}

#[test]
fn a_mixed_policy_gives_its_templates_and_an_absent_version_is_the_default() {
    let expected =
        |id: &str| TemplateRef { id: id.into(), name: String::new(), version: "$Default".into() };
    let found = mixed("1");
    assert_eq!(found.source, Source::Template(expected("lt-main")));
    assert_eq!(found.overrides[0].template, Some(expected("lt-arm")));
}

#[test]
fn weights_and_vcpus_are_no_count_of_instances() {
    assert!(mixed("1").counts_instances);
    assert!(!mixed("2").counts_instances);
    assert!(!group(&web().desired_capacity_type("vcpu").build()).unwrap().counts_instances);
}

#[test]
fn a_group_without_a_desired_capacity_is_not_read_as_empty() {
    assert_eq!(group(&web().set_desired_capacity(None).build()), None);
}

#[test]
fn a_state_that_is_new_to_us_leaves_the_instance_aside() {
    let listed = sdk::Instance::builder()
        .instance_id("i-1")
        .lifecycle_state(sdk::LifecycleState::from("Hibernating"))
        .build();
    let found = instance(&listed).unwrap();
    assert_eq!((found.state, found.source), (Lifecycle::Ignored, Source::Unknown));
}
