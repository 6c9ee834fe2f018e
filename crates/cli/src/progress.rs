//! Shows a running roll on standard error: redrawn on a terminal, and line by line in a pipe.

mod changes;
pub mod frame;
mod screen;
pub mod words;

use std::env;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use console::Term;
use jiff::Timestamp;
use roll::render::printable;
use roll::report::Progress;

use crate::stderr;
use crate::suggestion::Destination;
use frame::Size;
use screen::Screen;

#[derive(Clone)]
pub struct Live {
    output: Arc<Mutex<Output>>,
    destination: Destination,
}

enum Output {
    Terminal(Screen),
    /// With what was last told.
    Pipe(Option<Box<Progress>>),
}

impl Live {
    pub fn on_standard_error(destination: Destination) -> Self {
        let redraws = Term::stderr().is_term() && !console::is_dumb();
        // `console` alone would let CLICOLOR_FORCE win over NO_COLOR.
        let is_styled = console::colors_enabled_stderr() && env::var_os("NO_COLOR").is_none();
        let output =
            if redraws { Output::Terminal(Screen::new(is_styled)) } else { Output::Pipe(None) };
        Self { output: Arc::new(Mutex::new(output)), destination }
    }

    /// Where the commands that we suggest must go.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    pub fn show(&self, cluster: &str, progress: &Progress) {
        let now = Timestamp::now();
        match &mut *self.output() {
            // Frames that nobody sees would pile up, and the next one shows the same.
            Output::Terminal(_) if stderr::is_behind() => {}
            Output::Terminal(screen) => {
                let (rows, columns) = Term::stderr().size();
                let size = Size { columns: columns.into(), rows: rows.into() };
                let lines = frame::lines(cluster, progress, now, size, &self.destination);
                stderr::write(screen.replace(lines));
            }
            Output::Pipe(told) => {
                for line in changes::lines(told.as_deref(), progress, &self.destination) {
                    print_stamped(now, &line);
                }
                *told = Some(Box::new(progress.clone()));
            }
        }
    }

    /// A line that stays, above the live display.
    pub fn note(&self, text: &str) {
        let text = self.destination.complete(&printable(text));
        match &*self.output() {
            Output::Terminal(screen) => stderr::write(screen.insert_above(&text)),
            Output::Pipe(_) => print_stamped(Timestamp::now(), &text),
        }
    }

    /// Makes way for the result.
    pub fn close(&self) {
        if let Output::Terminal(screen) = &mut *self.output() {
            stderr::write(screen.replace(Vec::new()));
        }
    }

    fn output(&self) -> MutexGuard<'_, Output> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn print_stamped(now: Timestamp, line: &str) {
    stderr::print(&format!("{} {line}", words::moment(now)));
}

#[cfg(test)]
pub mod tests;
