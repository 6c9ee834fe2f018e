//! Stands in for eks-rolling-update when the binary is called by that tool's name.

mod advice;
mod drain_arguments;
mod env_file;
mod translation;
mod variables;

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::{env, fs, io, process};

use clap::Parser;
use roll::render::printable;
use roll::{Error, Outcome, Report, Request, Result};
use serde_json::Value;

use crate::answer::{Answer, Format};
use crate::progress::Live;
use crate::stderr;
use crate::suggestion::Destination;
use crate::{local, request_text};
use variables::Variables;

const NAME: &str = "eks_rolling_update.py";

/// Replace outdated EKS nodes: noderoll, with the arguments and variables of eks-rolling-update
#[derive(Debug, Parser)]
#[command(
    name = NAME,
    version,
    infer_long_args = true,
    args_override_self = true,
    after_help = "Settings come from the environment and ./.env: see docs/from-eks-rolling-update.md."
)]
pub struct Arguments {
    /// The EKS cluster
    #[arg(short, long = "cluster_name", value_name = "NAME")]
    cluster_name: String,
    /// Show what would be replaced, and change nothing
    #[arg(short, long)]
    plan: bool,
}

pub fn is_called(words: &[OsString]) -> bool {
    words.first().is_some_and(|program| Path::new(program).ends_with(NAME))
}

/// Returns the exit code.
pub async fn run(words: &[OsString]) -> u8 {
    let arguments = match Arguments::try_parse_from(words) {
        Ok(arguments) => arguments,
        Err(error) => return crate::arguments::refuse(&error, Format::Text),
    };
    let answer = translate_and_run(&arguments, words).await.unwrap_or_else(|error| {
        Answer::of_error(&arguments.cluster_name, &error, &Destination::default())
    });
    answer.print(Format::Text)
}

/// Fails only on bad settings.
async fn translate_and_run(arguments: &Arguments, words: &[OsString]) -> Result<Answer> {
    let lossy = |text: OsString| text.to_string_lossy().into_owned();
    let variables =
        Variables(env::vars_os().map(|(name, value)| (lossy(name), lossy(value))).collect());
    restart_with_env_file(words, &variables)?;

    let translation = translation::translate(arguments, &variables, &|path| path.is_file())?;
    for notice in &translation.notices {
        stderr::print(&format!("Notice: {}.", printable(notice)));
    }
    let mut flags = translation.fields.clone();
    flags.remove("dryRun");
    let fields = Value::Object(translation.fields);
    let request = Request::from_json(&fields)?;
    stderr::print(&format!("The equivalent noderoll request: {}", printable(&fields.to_string())));

    let (cluster, dry_run) = (request.cluster.clone(), request.dry_run);
    let destination = Destination::cluster(&cluster, &translation.access);
    let live = Live::on_standard_error(destination.with_request(None, &flags));
    let ending =
        local::run(request, translation.options, &translation.access, Format::Text, &live).await;
    live.close();
    Ok(match ending {
        Ok(report) => {
            let report = Report { exit_code: exit_code(&report, dry_run), ..report };
            Answer::of_report(&advice::for_drop_in(report), live.destination())
        }
        Err(error) => Answer::of_error(&cluster, &error, live.destination()),
    })
}

/// Scripts written for the old tool expect 0 from any plan that could be made.
fn exit_code(report: &Report, dry_run: bool) -> u8 {
    let lists_blockers = report.outcome == Outcome::Blocked && report.plan.is_some();
    if dry_run && lists_blockers { 0 } else { report.exit_code }
}

/// The AWS SDK and kubeconfig plugins read the real environment, which a running process cannot
/// change safely. Returns only if `./.env` adds nothing to it, or on an error.
fn restart_with_env_file(words: &[OsString], variables: &Variables) -> Result<()> {
    let path = Path::new(".env");
    // A Python virtual environment often has this name too.
    if !path.is_file() {
        return Ok(());
    }
    let unusable = |error: io::Error| Error::BadInput(format!("./.env cannot be used: {error}"));
    let text = request_text::decode(&fs::read(path).map_err(unusable)?)
        .ok_or_else(|| Error::BadInput("./.env is not text; save it as UTF-8".to_owned()))?;
    let additions = env_file::additions(&text, variables)?;
    if additions.is_empty() {
        return Ok(());
    }
    let mut again = process::Command::new(env::current_exe().map_err(unusable)?);
    Err(unusable(again.arg0(NAME).args(words.iter().skip(1)).envs(additions).exec()))
}

#[cfg(test)]
mod tests;
