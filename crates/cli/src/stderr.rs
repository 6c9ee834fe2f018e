//! Standard error, written by a thread of its own: a reader that stalls must not stall a roll.

mod queue;
mod relay;

use std::backtrace::{Backtrace, BacktraceStatus};
use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::sync::LazyLock;
use std::time::Duration;
use std::{panic, thread};

use queue::Queue;

/// How long a reader that takes nothing may hold up the result, or the exit.
pub const PATIENCE: Duration = Duration::from_secs(2);
/// How many times that a reader gets at the exit, as long as it keeps reading.
const LAST_ROUNDS: usize = 15;

const MOST_BYTES: usize = 4 * 1024 * 1024;
/// With more texts than this unwritten, another frame would be stale by the time it is seen.
const BEHIND: usize = 32;

static QUEUE: Queue = Queue::new(MOST_BYTES);
/// What standard error was at the start, once its thread runs.
static OUTPUT: LazyLock<Option<Metadata>> = LazyLock::new(|| start_writing().ok());

fn start_writing() -> io::Result<Metadata> {
    // A copy, so that a blocked write does not hold std's lock and the relay can take the original.
    let mut output = duplicate(io::stderr())?;
    let metadata = output.metadata()?;
    thread::Builder::new().spawn(move || {
        loop {
            QUEUE.write_next(&mut output);
        }
    })?;
    Ok(metadata)
}

fn duplicate(stream: impl AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

/// Starts the thread, and sends panics through it: std's own hook would block on a full pipe.
pub fn start() {
    LazyLock::force(&OUTPUT);
    panic::set_hook(Box::new(|panic| {
        print(&format!("noderoll {panic}"));
        let backtrace = Backtrace::capture();
        if backtrace.status() == BacktraceStatus::Captured {
            print(&backtrace.to_string());
        }
        QUEUE.wait_until_written(PATIENCE);
    }));
}

/// From now on, children that inherit standard error cannot block on a pipe or a socket.
/// A terminal stays theirs, since they may prompt on it. No `exec` may follow.
pub fn relay_children() {
    let kind = OUTPUT.as_ref().map(Metadata::file_type);
    if kind.is_some_and(|it| it.is_fifo() || it.is_socket()) {
        relay::start();
    }
}

/// For the log. It never blocks and never fails.
pub struct Writer;

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        push(bytes.to_vec());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// In one write, so that a screen does not flicker.
pub fn write(text: String) {
    push(text.into_bytes());
}

pub fn print(text: &str) {
    write(format!("{}\n", text.trim_end()));
}

fn push(text: Vec<u8>) {
    if OUTPUT.is_some() {
        QUEUE.push(text);
    }
}

pub fn is_behind() -> bool {
    QUEUE.waiting() > BEHIND
}

/// Lets what was said so far come before the result.
pub fn flush_before_result() {
    relay::forward();
    // After `2>&1` the result waits for the same reader, so giving up would only mix the two.
    while !QUEUE.wait_until_written(PATIENCE) && is_standard_output() {}
}

fn is_standard_output() -> bool {
    let identity = |it: &Metadata| (it.dev(), it.ino());
    let stdout = duplicate(io::stdout()).and_then(|it| it.metadata());
    stdout.is_ok_and(|it| OUTPUT.as_ref().map(identity) == Some(identity(&it)))
}

pub fn flush_before_exit() {
    relay::forward();
    for _ in 0..LAST_ROUNDS {
        let before = QUEUE.written();
        if QUEUE.wait_until_written(PATIENCE) || QUEUE.written() == before {
            return;
        }
    }
}
