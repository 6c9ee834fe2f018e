//! Runs a command beside the test, and shows all that it printed when it disappoints.

use std::io::Write;
use std::os::unix::fs::symlink;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::{fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use sandbox::{CLUSTER, World, tools, wait_for, wait_until};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::PATIENCE;
use super::scene::quick;

/// The CLI with JSON output, and a request file that holds [`quick`] and `fields`.
pub fn noderoll(world: &World, args: &[&str], fields: Value) -> Result<Command> {
    let mut request = quick(fields);
    if request["cluster"].is_null() {
        request["cluster"] = json!(CLUSTER);
    }
    let (mut file, path) = NamedTempFile::with_prefix_in("request-", world.folder())?.keep()?;
    file.write_all(request.to_string().as_bytes())?;
    let mut command = world.noderoll(args)?;
    command.args(["--output", "json", "--request"]).arg(path);
    Ok(command)
}

/// The CLI under the name of eks-rolling-update, with a kubeconfig that has the shipped RBAC.
pub fn drop_in(world: &World) -> Result<Command> {
    let link = world.folder().join("eks_rolling_update.py");
    if !link.exists() {
        symlink(tools::built("noderoll")?, &link)?;
    }
    let mut command = world.command(link);
    command.args(["--cluster_name", CLUSTER]).env("KUBECONFIG", world.product_kubeconfig());
    Ok(command)
}

pub trait Launch {
    fn start(&mut self) -> Result<Running>;

    fn finish(&mut self) -> Result<Finished> {
        self.start()?.wait()
    }
}

impl Launch for Command {
    fn start(&mut self) -> Result<Running> {
        // Files, since a pipe that nobody reads would stall the command.
        let (stdout, stderr) = (NamedTempFile::new()?, NamedTempFile::new()?);
        self.stdin(Stdio::null()).stdout(stdout.reopen()?).stderr(stderr.reopen()?);
        let child = self.spawn().with_context(|| format!("starting {:?}", self.get_program()))?;
        Ok(Running { child, stdout, stderr })
    }
}

/// Killed when dropped.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    /// Fails at once if the command ends first. `what` completes "waiting for ...".
    pub fn until(&mut self, what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
        let waited = wait_until(what, PATIENCE, || {
            let has_ended = self.has_ended()?;
            let holds = holds()?;
            if has_ended && !holds {
                bail!("the command ended while waiting for {what}");
            }
            Ok(holds)
        });
        waited.with_context(|| self.printed().to_string())
    }

    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        ensure!(!self.has_ended()?, "the command has ended already\n{}", self.printed());
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    pub fn kill(mut self) -> Result<()> {
        ensure!(!self.has_ended()?, "the command has ended already\n{}", self.printed());
        Ok(self.child.kill()?)
    }

    pub fn wait(mut self) -> Result<Finished> {
        let status = wait_for("the command to end", PATIENCE, || Ok(self.child.try_wait()?));
        let status = status.with_context(|| self.printed().to_string())?;
        Ok(Finished { status, printed: self.printed() })
    }

    /// What it has printed there so far.
    pub fn stderr(&self) -> String {
        self.printed().stderr
    }

    fn printed(&self) -> Printed {
        let read = |file: &NamedTempFile| fs::read_to_string(file.path()).unwrap_or_default();
        Printed { stdout: read(&self.stdout), stderr: read(&self.stderr) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // Shown only if the test fails, when a later verdict may need it.
        eprintln!("{}", self.printed());
    }
}

struct Printed {
    stdout: String,
    stderr: String,
}

impl fmt::Display for Printed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "--- standard error\n{}--- standard output\n{}", self.stderr, self.stdout)
    }
}

pub struct Finished {
    status: ExitStatus,
    printed: Printed,
}

impl Finished {
    /// Returns standard output as JSON, or null if it is none.
    pub fn exits(&self, code: i32) -> Result<Value> {
        ensure!(self.status.code() == Some(code), "expected exit {code}, and got {self}");
        Ok(serde_json::from_str(&self.printed.stdout).unwrap_or_default())
    }

    pub fn stdout(&self) -> &str {
        &self.printed.stdout
    }

    /// Returns the report.
    pub fn ends(&self, code: i32, outcome: &str) -> Result<Value> {
        let report = self.exits(code)?;
        ensure!(report["outcome"] == outcome, "expected the outcome {outcome}, and got {self}");
        Ok(report)
    }

    /// For a failure whose result has to name its cause or its fix.
    pub fn fails_naming(&self, words: &str) -> Result<()> {
        let is_failure = self.status.code().is_some_and(|code| code != 0);
        let is_named = self.printed.stdout.contains(words);
        ensure!(is_failure && is_named, "expected a failure that names {words:?}, and got {self}");
        Ok(())
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}\n{}", self.status, self.printed)
    }
}
