use super::*;

const PLENTY: Duration = Duration::from_secs(60);

async fn shell(script: &str, limit: Duration) -> HookAnswer {
    run(&["sh", "-c", script].map(str::to_owned), "{\"node\":\"web-1\"}\n", limit).await.unwrap()
}

#[tokio::test]
async fn the_exit_code_is_the_answer_and_the_last_line_its_reason() {
    let (wait, fail) =
        (|it: &str| HookAnswer::Wait(it.into()), |it: &str| HookAnswer::Fail(it.into()));
    for (script, expected) in [
        ("echo fine", HookAnswer::Proceed),
        ("cat; exit 75", wait(r#"{"node":"web-1"}"#)),
        (r"printf 'one\r\ntwo\r\n\r\n'; echo noise >&2; exit 75", wait("two")),
        ("yes | head -n 2000000; echo end; exit 75", wait("end")),
        (r"printf 'a\377'; exit 75", wait("a\u{fffd}")),
        ("echo red; exit 1", fail("red")),
        ("echo broken >&2; exit 2", fail("broken")),
        ("exit 3", fail("it ended with exit status: 3")),
        ("sleep 5 & echo left; exit 75", wait("left")),
    ] {
        assert_eq!(shell(script, PLENTY).await, expected, "{script}");
    }
    assert!(
        matches!(shell("kill -9 $$", PLENTY).await, HookAnswer::Fail(it) if it.contains("signal"))
    );
}

#[tokio::test]
async fn a_command_that_hangs_is_ended_with_all_that_it_started() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("pid");
    let script = format!("sleep 600 & echo $! > {}; wait", file.display());

    let answer = shell(&script, Duration::from_secs(2)).await;

    assert_eq!(answer, HookAnswer::Wait("it gave no answer in 2s".into()));
    let stat = format!("/proc/{}/stat", std::fs::read_to_string(file).unwrap().trim());
    let ended = async {
        while std::fs::read_to_string(&stat).is_ok_and(|it| !it.contains(") Z")) {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PLENTY, ended).await.expect("its child still runs");
}

#[test]
fn a_missing_program_is_refused_with_its_place() {
    let hook = |program| json!({"at": "beforeDrain", "command": [program]});
    let overrides = json!([{"groups": "db", "hooks": [hook("sh"), hook("./no-such-check")]}]);
    let request = Request::from_json(&json!({"cluster": "prod", "overrides": overrides})).unwrap();
    let message = check_commands(&request).unwrap_err().to_string();
    assert!(
        message.starts_with(r#"overrides[0].hooks[1].command: "./no-such-check""#),
        "{message}"
    );
}
