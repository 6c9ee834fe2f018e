//! Texts on their way to a reader, in order and in bounded memory.

use std::collections::VecDeque;
use std::io::{ErrorKind, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

/// What a text costs beyond its bytes, so that tiny ones are bounded too.
const OVERHEAD: usize = 64;
const RETRY: Duration = Duration::from_millis(10);

pub struct Queue {
    most_bytes: usize,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    texts: VecDeque<Box<[u8]>>,
    bytes: usize,
    /// They came just before the first of `texts`.
    dropped_lines: usize,
    is_writing: bool,
    written: u64,
}

impl State {
    fn pop(&mut self) -> Box<[u8]> {
        let Some(text) = self.texts.pop_front() else { return Box::default() };
        self.bytes -= text.len() + OVERHEAD;
        text
    }
}

impl Queue {
    pub const fn new(most_bytes: usize) -> Self {
        let texts = VecDeque::new();
        let state = State { texts, bytes: 0, dropped_lines: 0, is_writing: false, written: 0 };
        Self { most_bytes, state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Never waits for the reader. The oldest texts make room, since the last say how it ended.
    pub fn push(&self, text: Vec<u8>) {
        if text.is_empty() {
            return;
        }
        let mut state = self.state();
        state.bytes += text.len() + OVERHEAD;
        state.texts.push_back(text.into_boxed_slice());
        while state.bytes > self.most_bytes && state.texts.len() > 1 {
            let lines = state.pop().split_inclusive(|&byte| byte == b'\n').count();
            state.dropped_lines += lines;
        }
        self.changed.notify_all();
    }

    /// Waits for a text, and then for the reader. For one thread only.
    pub fn write_next(&self, output: &mut impl Write) {
        let waited = self.changed.wait_while(self.state(), |it| it.texts.is_empty());
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        let (dropped, text) = (mem::take(&mut state.dropped_lines), state.pop());
        state.is_writing = true;
        drop(state);

        if dropped > 0 {
            let lines = if dropped == 1 { "line" } else { "lines" };
            let notice = format!("Dropped {dropped} {lines} here: standard error was not read.\n");
            write_patiently(output, notice.as_bytes());
        }
        write_patiently(output, &text);

        let mut state = self.state();
        state.is_writing = false;
        state.written += 1;
        self.changed.notify_all();
    }

    /// False if something is still unwritten after `patience`.
    pub fn wait_until_written(&self, patience: Duration) -> bool {
        let is_busy = |it: &mut State| it.is_writing || !it.texts.is_empty();
        let waited = self.changed.wait_timeout_while(self.state(), patience, is_busy);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        !is_busy(&mut state)
    }

    /// In texts.
    pub fn waiting(&self) -> usize {
        self.state().texts.len()
    }

    /// In texts, since the start.
    pub fn written(&self) -> u64 {
        self.state().written
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Gives up only on a reader that has gone.
fn write_patiently(output: &mut impl Write, mut rest: &[u8]) {
    while !rest.is_empty() {
        match output.write(rest).map_err(|error| error.kind()) {
            // Another process that shares the pipe may have made it non-blocking.
            Err(ErrorKind::WouldBlock | ErrorKind::Interrupted) => thread::sleep(RETRY),
            Ok(0) | Err(_) => return,
            Ok(written) => rest = &rest[written..],
        }
    }
}

#[cfg(test)]
mod tests;
