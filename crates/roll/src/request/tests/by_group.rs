use serde_json::json;

use super::{nothing_at_its_default, parse, refusal};
use crate::model::GroupName;
use crate::request::{Amount, BY_GROUP, FIELDS, Request};

#[test]
fn later_overrides_win_field_by_field_and_a_list_is_replaced_whole() {
    let overrides = json!([
        {"groups": ["*"], "maxSurge": 2, "order": 1},
        {"groups": ["db-*", "cache"], "maxSurge": 1, "order": null, "hooks": []},
    ]);
    let hooks = json!({"at": "before-drain", "function": "check"});
    let request = parse(json!({"canary": 3, "hooks": hooks, "overrides": overrides})).unwrap();
    let of = |name: &str| {
        let it = request.of(&GroupName::new(name));
        (it.max_surge, it.order, it.canary, it.hooks.len())
    };
    assert_eq!(of("db-7f3a"), (Amount::Count(1), 1, 3, 0));
    assert_eq!(of("cache-7f3a"), (Amount::Count(2), 1, 3, 1));
}

#[test]
fn an_override_takes_exactly_the_fields_that_a_group_has() {
    let (values, web) = (nothing_at_its_default(), GroupName::new("web"));
    for field in FIELDS.iter().filter(|it| it.name != "groups") {
        let value = &values[field.name];
        let alone = parse(json!({field.name: value})).unwrap();
        let is_a_groups = alone.defaults != Request::new("").defaults;
        assert_eq!(BY_GROUP.contains(&field.name), is_a_groups, "{}", field.name);
        let overridden = parse(json!({"overrides": {"groups": "web", field.name: value}}));
        let settings = overridden.ok().map(|it| it.of(&web).into_owned());
        assert_eq!(settings, is_a_groups.then_some(alone.defaults), "{}", field.name);
    }
}

#[test]
fn a_bad_override_is_refused_with_its_place() {
    for (entry, expected) in [
        (json!("web"), "overrides[1]: expected an object"),
        (json!({"db-*": {"order": 1}}), "overrides[1]: expected an object such as"),
        (json!({"maxSurge": 1}), "overrides[1]: groups is required"),
        (json!({"groups": [1]}), "overrides[1].groups: "),
        (
            json!({"group": "a"}),
            r#"overrides[1]: unknown field "group"; the nearest known one is groups"#,
        ),
        (json!({"groups": "a", "order": 1.5}), "overrides[1].order: expected a whole number"),
        (json!({"groups": "a", "pauseBetweenNodes": 5}), "overrides[1].pauseBetweenNodes: "),
        (json!({"groups": "a", "alarms": "x"}), "overrides[1].alarms: it holds for the whole roll"),
        (
            json!({"groups": "a", "maxSurge": 0}),
            r#"overrides[1]: for "a", maxSurge and maxUnavailable"#,
        ),
        (
            json!({"groups": "a", "hooks": [{"at": "now"}]}),
            "overrides[1].hooks[0].at: expected nodeUsable",
        ),
    ] {
        let message = refusal(json!({"overrides": [{"groups": "web"}, entry]}));
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn a_bad_hook_is_refused_with_its_place() {
    let at = "beforeDrain";
    for (hook, expected) in [
        (json!("./check"), "hooks[0]: expected an object"),
        (json!({"function": "f"}), "hooks[0].at: expected"),
        (json!({"at": at}), "hooks[0]: give a function or a command"),
        (
            json!({"at": at, "function": "f", "command": "c"}),
            "hooks[0]: give a function or a command, not both",
        ),
        (json!({"at": at, "function": "../f"}), "hooks[0].function: expected a Lambda"),
        (json!({"at": at, "function": "arn:aws:sns:eu-west-1:1:f"}), "hooks[0].function: "),
        (
            json!({"at": at, "command": "check --quick"}),
            "hooks[0].command: expected a list of words",
        ),
        (json!({"at": at, "command": []}), "hooks[0].command: "),
        (json!({"at": at, "command": [""]}), "hooks[0].command[0]: "),
        (
            json!({"at": at, "command": ["sleep", 5]}),
            "hooks[0].command[1]: expected a word in quotes",
        ),
        (json!({"at": at, "timeout": "5m"}), "hooks[0].timeout: set hookTimeout"),
        (json!({"at": at, "comand": "c"}), r#"hooks[0]: unknown field "comand""#),
    ] {
        let message = refusal(json!({"hooks": [hook]}));
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn only_instances_cannot_be_widened() {
    for empty in [json!([]), json!(null)] {
        assert!(refusal(json!({"onlyInstances": empty})).starts_with("onlyInstances: it names no"));
    }
    for (field, value) in [("instances", json!("i-2")), ("replaceAll", json!(true))] {
        let message = refusal(json!({"onlyInstances": "i-1", field: value}));
        assert!(message.starts_with(&format!("{field} asks for more nodes")), "{message}");
    }
}
