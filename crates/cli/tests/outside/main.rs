//! The built binary, on terminals and pipes. None of this needs a cluster.

mod rig;

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rig::{Rig, text};
use rustix::io::ioctl_fionbio;

/// Follows the rig's roll to its end, which has exit code 1.
const WATCH: [&str; 4] = ["status", "--watch", "--stack", "ours"];
const HEADLINE: &str = "prod is rolling";
const BOLD: &str = "\x1b[1m";
/// CLICOLOR_FORCE is often set for a whole CI system, and NO_COLOR must still win.
const NO_COLOR: [(&str, &str); 2] = [("NO_COLOR", "1"), ("CLICOLOR_FORCE", "1")];

fn closed_pipe() -> Stdio {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    writer.into()
}

fn full_pipe() -> (PipeReader, PipeWriter) {
    let (reader, mut writer) = io::pipe().unwrap();
    ioctl_fionbio(&writer, true).unwrap();
    while writer.write_all(b"\n").is_ok() {}
    ioctl_fionbio(&writer, false).unwrap();
    (reader, writer)
}

#[test]
fn no_color_takes_the_styling_from_the_live_display_and_the_help() {
    for (arguments, words) in [(&WATCH[..], HEADLINE), (&["--help"][..], "Usage:")] {
        let shown = |variables: &[(&str, &str)]| {
            let rig = Rig::new();
            let mut command = rig.on_a_terminal(arguments);
            text(&command.envs(variables.iter().copied()).output().unwrap().stdout)
        };

        let (styled, plain) = (shown(&[]), shown(&NO_COLOR));

        assert!(styled.contains(words) && styled.contains(BOLD), "{styled:?}");
        assert!(plain.contains(words) && !plain.contains(BOLD), "{plain:?}");
    }
}

#[test]
fn a_pipe_gets_plain_lines_and_commands_that_can_be_pasted() {
    let rig = Rig::new();

    let output = rig.noderoll(&WATCH).args(["--region", "eu-west-2"]).output().unwrap();

    let (result, progress) = (text(&output.stdout), text(&output.stderr));
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(progress.ends_with("Z roll roll-1 is rolling\n"), "{progress:?}");
    assert!(result.contains("`noderoll run --stack ours --region eu-west-2`"), "{result}");
    assert!(!progress.contains('\x1b') && !result.contains('\x1b'), "{output:?}");
}

#[test]
fn a_watch_whose_progress_nobody_reads_still_gives_its_result() {
    let rig = Rig::new();

    let output = rig.noderoll(&WATCH).stderr(closed_pipe()).output().unwrap();

    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(text(&output.stdout).starts_with("It failed."), "{output:?}");
}

#[test]
fn a_stalled_reader_of_both_outputs_holds_up_only_the_result_and_loses_nothing() {
    let rig = Rig::new();
    let (mut reader, writer) = full_pipe();
    let stdout = writer.try_clone().unwrap();

    let mut watch = rig.noderoll(&WATCH).stdout(stdout).stderr(writer).spawn().unwrap();
    // The second look comes after the first one's progress.
    while rig.calls() < 2 && watch.try_wait().unwrap().is_none() {
        thread::sleep(Duration::from_millis(10));
    }
    let mut printed = String::new();
    reader.read_to_string(&mut printed).unwrap();

    assert_eq!(watch.wait().unwrap().code(), Some(1));
    assert!(printed.contains("Z roll roll-1 is rolling\nIt failed."), "{}", printed.trim());
}

#[test]
fn a_usage_error_on_a_full_pipe_still_gives_its_result() {
    let rig = Rig::new();
    let (_reader, writer) = full_pipe();

    let output = rig.noderoll(&["run", "--no-such", "-o", "json"]).stderr(writer).output().unwrap();

    assert_eq!(output.status.code(), Some(2), "{output:?}");
    assert!(text(&output.stdout).contains("--no-such"), "{output:?}");
}

#[test]
fn closed_pipes_change_no_exit_code() {
    let commands: [(&[&str], i32); 7] = [
        (&WATCH, 1),
        (&["--help"], 0),
        (&["completions", "bash"], 0),
        (&["schema", "request"], 0),
        (&["no-such-command"], 2),
        (&["run"], 2),
        (&["run", "--output", "json"], 2),
    ];
    for (arguments, code) in commands {
        let rig = Rig::new();
        let status =
            rig.noderoll(arguments).stdout(closed_pipe()).stderr(closed_pipe()).status().unwrap();
        assert_eq!(status.code(), Some(code), "{arguments:?}");
    }
}

#[test]
fn a_result_that_nobody_reads_brings_no_complaint() {
    let rig = Rig::new();

    let output = rig.noderoll(&["schema", "request"]).stdout(closed_pipe()).output().unwrap();

    assert_eq!(text(&output.stderr), "");
}

#[test]
fn the_drop_in_exits_two_on_a_bad_variable_before_it_calls_aws() {
    let rig = Rig::new();
    let mut drop_in = rig.noderoll(&["--cluster_name", "prod"]);

    let output = drop_in.arg0("eks_rolling_update.py").env("DRY_RUN", "maybe").output().unwrap();

    assert_eq!(output.status.code(), Some(2), "{output:?}");
    assert!(text(&output.stderr).contains("DRY_RUN"), "{output:?}");
    assert_eq!(rig.calls(), 0);
}
