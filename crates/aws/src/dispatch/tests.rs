use serde_json::json;

use super::*;

#[test]
fn commands_keep_the_form_that_every_release_reads() {
    let order = |request, take_over| Order { request, take_over };
    for (command, form) in [
        (
            Command::Plan(order(json!({"canary": 0}), false)),
            json!({"command": "plan", "request": {"canary": 0}}),
        ),
        (
            Command::Start(order(json!({}), true)),
            json!({"command": "start", "request": {}, "takeOver": true}),
        ),
        (Command::Restore(Order::default()), json!({"command": "restore"})),
        (Command::Status, json!({"command": "status"})),
        (Command::Pause, json!({"command": "pause"})),
        (Command::Resume, json!({"command": "resume"})),
        (Command::Abort, json!({"command": "abort"})),
        (Command::Doctor, json!({"command": "doctor"})),
        (
            Command::Execution { execution: "arn".into() },
            json!({"command": "execution", "execution": "arn"}),
        ),
    ] {
        assert_eq!(json!(command), form);
        assert_eq!(Command::deserialize(&form).unwrap(), command);
    }
}

#[test]
fn answers_keep_the_form_that_every_release_reads() {
    let started = Launch::Started { execution: "arn".into(), roll_id: "start-1".into() };
    assert_eq!(json!(started), json!({"execution": "arn", "rollId": "start-1"}));
    assert_eq!(json!(Told { roll_id: None }), json!({"rollId": null}));
    let followed = Followed { execution: "arn".into(), running: true, report: None };
    assert_eq!(json!(followed), json!({"execution": "arn", "running": true, "report": null}));
}
