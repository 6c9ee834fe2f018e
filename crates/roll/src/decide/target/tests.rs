use super::*;
use crate::decide::tests::*;
use crate::render;

const X86: &str = "m7i.large";
const ARM: &str = "m7g.large";

fn template(name: &str, version: &str) -> TemplateRef {
    TemplateRef { id: format!("lt-{name}"), name: name.to_owned(), version: version.to_owned() }
}

fn launched(name: &str, version: &str) -> Source {
    Source::Template(template(name, version))
}

fn configuration(name: &str) -> Source {
    Source::Configuration(name.to_owned())
}

/// `$Latest` is version 7, `deleted` does not exist, and `ssm` names its image by a parameter.
fn target(source: Source, overrides: Vec<Override>) -> Target {
    let group = Group { source, overrides, ..Group::default() };
    let version = |template: &TemplateRef| TemplateVersion {
        image_floats: false,
        digest: String::new(),
        id: template.id.clone(),
        name: template.name.clone(),
        number: template.version.parse().unwrap_or(7),
        ssm_image: (template.name == "ssm").then(|| "ami-new".to_owned()),
    };
    let versions: BTreeMap<_, _> = templates(&group)
        .map(|it| (it.clone(), (it.name != "deleted").then(|| version(it))))
        .collect();
    target_of(&group, &versions)
}

fn latest(name: &str, overrides: Vec<Override>) -> Target {
    target(launched(name, "$Latest"), overrides)
}

fn of_type(instance_type: &str) -> Override {
    Override { instance_type: Some(instance_type.to_owned()), ..Override::default() }
}

fn with_template(instance_type: &str, name: &str) -> Override {
    Override { template: Some(template(name, "$Latest")), ..of_type(instance_type) }
}

/// Empty if the instance is up to date.
fn why(target: &Target, instance_type: &str, source: Source, image: Option<&str>) -> String {
    let instance = Instance {
        id: InstanceId::new("i-1"),
        zone: Zone::new("eu-west-1a"),
        state: Lifecycle::InService,
        protected: false,
        instance_type: instance_type.to_owned(),
        source,
    };
    difference(target, &instance, image).as_ref().map(render::outdated).unwrap_or_default()
}

#[test]
fn an_instance_is_judged_by_the_template_and_version_that_a_launch_would_use() {
    let target = latest("web", Vec::new());
    let by_name = TemplateRef { id: String::new(), ..template("web", "7") };
    let namesake = TemplateRef { id: "lt-earlier".to_owned(), ..template("web", "7") };
    for (source, expected) in [
        (launched("web", "7"), ""),
        (Source::Template(by_name), ""),
        (launched("web", "6"), "launch template version 6 -> 7"),
        (launched("web", "10"), "launch template version 10 -> 7"),
        (launched("old", "7"), "launch template old -> web"),
        (Source::Template(namesake), "launch template web -> web"),
        (configuration("old"), "launch configuration old -> launch template web"),
        (Source::Unknown, "not launched from the group's template"),
    ] {
        assert_eq!(why(&target, X86, source, Some("ami-any")), expected);
    }
    assert!(!target.depends_on_image() && !target.is_missing());
}

#[test]
fn a_launch_configuration_is_compared_by_name() {
    let target = target(configuration("new"), Vec::new());
    for (source, expected) in [
        (configuration("new"), ""),
        (configuration("old"), "launch configuration old -> new"),
        (launched("web", "7"), "launch template web -> launch configuration new"),
    ] {
        assert_eq!(why(&target, X86, source, None), expected);
    }
}

#[test]
fn an_image_from_a_parameter_outdates_instances_of_the_same_version() {
    let target = latest("ssm", Vec::new());
    let judge = |image| why(&target, X86, launched("ssm", "7"), image);

    assert!(target.depends_on_image());
    assert_eq!(judge(Some("ami-old")), "image ami-old -> ami-new");
    assert_eq!(judge(Some("ami-new")), "");
    assert_eq!(judge(None), "");
}

#[test]
fn an_override_decides_for_its_own_instance_type_only() {
    let target = latest("web", vec![of_type(X86), with_template(ARM, "arm")]);

    assert_eq!(why(&target, X86, launched("web", "7"), None), "");
    assert_eq!(why(&target, X86, launched("arm", "7"), None), "launch template arm -> web");
    assert_eq!(why(&target, ARM, launched("arm", "7"), None), "");
    assert_eq!(why(&target, ARM, launched("arm", "6"), None), "launch template version 6 -> 7");
    assert_eq!(why(&target, ARM, launched("web", "7"), None), "launch template web -> arm");
}

#[test]
fn an_overrides_image_comes_before_the_templates() {
    let pinned = Override { image: Some("ami-arm".to_owned()), ..of_type(ARM) };
    let target = latest("ssm", vec![pinned]);
    let judge = |instance_type| why(&target, instance_type, launched("ssm", "7"), Some("ami-new"));

    assert_eq!(judge(ARM), "image ami-new -> ami-arm");
    assert_eq!(judge(X86), "");
}

#[test]
fn with_overrides_by_requirements_any_of_their_templates_will_do() {
    let arm = Override { instance_type: None, ..with_template(ARM, "arm") };
    let target = latest("web", vec![Override::default(), arm]);

    assert_eq!(why(&target, X86, launched("web", "7"), None), "");
    assert_eq!(why(&target, ARM, launched("arm", "7"), None), "");
    assert_ne!(why(&target, ARM, launched("arm", "6"), None), "");
}

#[test]
fn a_deleted_template_outdates_nothing() {
    let target = latest("deleted", Vec::new());

    assert!(target.is_missing());
    assert_eq!(why(&target, X86, launched("deleted", "1"), None), "");
    assert!(latest("web", vec![with_template(ARM, "deleted")]).is_missing());
}

#[test]
fn the_fingerprint_changes_only_with_what_a_launch_would_use() {
    let plain = latest("web", Vec::new()).fingerprint();

    assert_eq!(target(launched("web", "7"), Vec::new()).fingerprint(), plain);
    assert_eq!(latest("web", vec![of_type(X86), of_type(ARM)]).fingerprint(), plain);
    assert_ne!(target(launched("web", "8"), Vec::new()).fingerprint(), plain);
    assert_ne!(latest("web", vec![with_template(ARM, "arm")]).fingerprint(), plain);
}

#[test]
fn a_changed_template_is_followed_once_the_change_has_lasted() {
    fn changed(scene: &mut Scene, seconds: i64) {
        (scene.version, scene.record().tracked.differs_since) = (3, Some(ago(seconds)));
    }
    fn misborn(scene: &mut Scene, seconds: i64) {
        scene.member(1).new = true;
        scene.launched(1, ago(seconds));
    }
    let judge = |it: &mut Scene| {
        ask!(it, follow_targets());
        format!("{} {} {}", kind(&it.record().phase), it.view().to_replace(), it.said())
            .trim()
            .to_owned()
    };
    table(
        || Scene::new("on"),
        judge,
        &[
            (|_| {}, "Rolling 1"),
            (|it| changed(it, 14), "Rolling 1"),
            (|it| changed(it, 15), "Canary 2"),
            (
                |it| {
                    changed(it, 15);
                    it.version = 0;
                },
                "Rolling 1",
            ),
            (|it| misborn(it, 30), "Rolling 1 LaunchedOutdated"),
            (|it| misborn(it, 90), "Rolling 1"),
            (|it| it.refresh = Some("r-1".to_owned()), "Rolling 1 Refresh"),
        ],
    );
}
