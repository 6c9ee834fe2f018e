//! The `noderoll` command.

mod answer;
mod arguments;
mod commands;
mod connection;
mod doctor;
mod drop_in;
#[cfg(test)]
mod examples;
mod history;
mod hooks;
mod identity;
mod interrupt;
mod local;
mod nodes;
mod progress;
mod request_text;
mod retrying;
mod schema;
mod stack;
mod stderr;
mod steering;
mod suggestion;
mod table;

use std::ffi::OsString;
use std::{env, process};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

// The worker threads keep signals answered while this one is blocked, say on a full pipe.
#[tokio::main(worker_threads = 2)]
async fn main() {
    stderr::start();
    start_log();
    let words: Vec<OsString> = env::args_os().collect();
    let code = if drop_in::is_called(&words) {
        drop_in::run(&words).await
    } else {
        commands::run(&words).await
    };
    stderr::flush_before_exit();
    // Returning would wait for name lookups that nobody needs any more.
    process::exit(code.into());
}

/// Only our own crates log: the libraries' debug output can hold credentials.
fn start_log() {
    if let Some(level) = env::var("NODEROLL_LOG").ok().and_then(|it| it.parse::<Level>().ok()) {
        tracing_subscriber::registry()
            .with(tracing_subscriber::fmt::layer().with_ansi(false).with_writer(|| stderr::Writer))
            .with(Targets::new().with_target("noderoll", level))
            .init();
    }
}
