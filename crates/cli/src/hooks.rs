//! Runs hooks that are commands, and hands the others to Lambda.

use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use async_trait::async_trait;
use aws::Aws;
use roll::model::{HookAnswer, HookQuestion, Program};
use roll::{Error, HOOK_ANSWERS, Hooks, Request, Result};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

/// `EX_TEMPFAIL`.
const NOT_YET: i32 = 75;
/// Of each output, only the end is kept.
const MOST_BYTES: usize = 64 * 1024;
/// Something that the command left running may keep its output open.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

pub struct LocalHooks(pub Aws);

#[async_trait(?Send)]
impl Hooks for LocalHooks {
    async fn ask(&self, program: &Program, question: &HookQuestion) -> Result<HookAnswer> {
        let Program::Command(words) = program else { return self.0.ask(program, question).await };
        let answer =
            run(words, &format!("{}\n", json!(question)), HOOK_ANSWERS.unsigned_abs()).await;
        Ok(answer.unwrap_or_else(|error| HookAnswer::Fail(format!("it cannot be run: {error}"))))
    }
}

/// Now, and not once the first node waits for it.
pub fn check_commands(request: &Request) -> Result<()> {
    for (place, hook) in request.placed_hooks() {
        if let Program::Command(words) = &hook.program
            && which::which(&words[0]).is_err()
        {
            return Err(Error::BadInput(format!(
                "{place}.command: {:?} is no program here; check its path, and that it is executable",
                words[0]
            )));
        }
    }
    Ok(())
}

async fn run(words: &[String], input: &str, limit: Duration) -> io::Result<HookAnswer> {
    let mut child = Command::new(&words[0])
        .args(&words[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // So that a Ctrl-C is no answer of its, and so that all it started can be ended.
        .process_group(0)
        .spawn()?;
    let group = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
    let (stdin, stdout, stderr) = (child.stdin.take(), child.stdout.take(), child.stderr.take());
    if let Some(mut stdin) = stdin {
        // It fits a pipe, and the command need not read it.
        let _ = stdin.write_all(input.as_bytes()).await;
    }
    let (mut said, mut complained) = (Vec::new(), Vec::new());
    let ended = {
        let reading =
            async { tokio::join!(keep_end(stdout, &mut said), keep_end(stderr, &mut complained)) };
        tokio::pin!(reading);
        timeout(limit, async {
            tokio::select! {
                status = child.wait() => {
                    tokio::select! { _ = reading => {}, () = sleep(LAST_OUTPUT) => {} }
                    status
                }
                _ = &mut reading => child.wait().await,
            }
        })
        .await
    };
    match ended {
        Ok(status) => Ok(answer_of(status?, &said, &complained)),
        Err(_) => {
            group.into_iter().for_each(|group| _ = kill_process_group(group, Signal::KILL));
            Ok(HookAnswer::Wait(format!("it gave no answer in {}s", limit.as_secs())))
        }
    }
}

async fn keep_end(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    while pipe.read_buf(kept).await.is_ok_and(|read| read > 0) {
        if kept.len() > 2 * MOST_BYTES {
            kept.drain(..kept.len() - MOST_BYTES);
        }
    }
}

fn answer_of(status: ExitStatus, said: &[u8], complained: &[u8]) -> HookAnswer {
    let reason = last_line(said).or_else(|| last_line(complained));
    match status.code() {
        Some(0) => HookAnswer::Proceed,
        Some(NOT_YET) => HookAnswer::Wait(reason.unwrap_or_default()),
        _ => HookAnswer::Fail(reason.unwrap_or_else(|| format!("it ended with {status}"))),
    }
}

fn last_line(output: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(output);
    text.lines().map(str::trim).rfind(|it| !it.is_empty()).map(str::to_owned)
}

#[cfg(test)]
mod tests;
