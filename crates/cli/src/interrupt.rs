//! Ctrl-C and SIGTERM: the first asks the roll to abort, and the second leaves at once.

use std::sync::{Arc, OnceLock};
use std::{fs, process, thread};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use roll::report::EXIT_NEEDS_RESTORE;
use roll::{Clock, Outcome, Report};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::Notify;

use crate::answer::{Answer, Format};
use crate::progress::Live;
use crate::stderr;

#[derive(Default)]
pub struct Interrupt {
    reason: OnceLock<&'static str>,
    /// Holds one permit, so that one sleep is cut short and Restore's own waits are not.
    wake: Notify,
}

/// What the second signal prints.
pub struct Farewell {
    pub roll_id: String,
    pub cluster: String,
    pub next_step: String,
    pub format: Format,
}

impl Interrupt {
    pub fn listen(live: &Live, farewell: Farewell) -> Arc<Self> {
        let interrupt = Arc::new(Self::default());
        let (Ok(mut ctrl_c), Ok(mut sigterm)) =
            (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
        else {
            live.note("Signals cannot be caught here. To stop the roll, use `noderoll abort`.");
            return interrupt;
        };
        let (shared, live) = (Arc::clone(&interrupt), live.clone());
        tokio::spawn(async move {
            shared.raise(next_signal(&mut ctrl_c, &mut sigterm).await);
            live.note("Aborting, and putting everything back. Interrupt again to leave at once.");
            next_signal(&mut ctrl_c, &mut sigterm).await;
            // Standard output may be stalled too.
            thread::spawn(|| {
                thread::sleep(2 * stderr::PATIENCE);
                process::exit(EXIT_NEEDS_RESTORE.into());
            });
            live.close();
            let answer = Answer::of_report(&farewell.report(), live.destination());
            let code = answer.print(farewell.format);
            stderr::flush_before_exit();
            process::exit(code.into());
        });
        interrupt
    }

    /// For a roll in this process, which would otherwise die with everything in place.
    pub fn abort_when_terminal_closes(self: &Arc<Self>) {
        if would_die_of_hangup()
            && let Ok(mut hangup) = signal(SignalKind::hangup())
        {
            let shared = Arc::clone(self);
            tokio::spawn(async move {
                hangup.recv().await;
                shared.raise("SIGHUP");
            });
        }
    }

    fn raise(&self, reason: &'static str) {
        self.reason.get_or_init(|| reason);
        self.wake.notify_one();
    }

    pub fn reason(&self) -> Option<&'static str> {
        self.reason.get().copied()
    }

    /// For work that changes nothing, and so can simply be dropped.
    pub async fn raised(&self) -> &'static str {
        loop {
            if let Some(reason) = self.reason() {
                return reason;
            }
            self.wake.notified().await;
        }
    }
}

/// Not under `nohup`, where catching SIGHUP would undo the user's wish to go on.
fn would_die_of_hangup() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    ignored
        .and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok())
        .is_some_and(|it| it & 1 == 0)
}

async fn next_signal(ctrl_c: &mut Signal, sigterm: &mut Signal) -> &'static str {
    tokio::select! {
        _ = ctrl_c.recv() => "Ctrl-C",
        _ = sigterm.recv() => "SIGTERM",
    }
}

impl Farewell {
    fn report(&self) -> Report {
        let summary = "Left on a second interrupt, before everything was put back.".to_owned();
        Report {
            exit_code: EXIT_NEEDS_RESTORE,
            next_step: Some(self.next_step.clone()),
            ..Report::new(&self.roll_id, &self.cluster, Outcome::Aborted, summary, Timestamp::now())
        }
    }
}

#[async_trait(?Send)]
impl Clock for Interrupt {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    async fn sleep(&self, duration: SignedDuration) {
        let duration = std::time::Duration::try_from(duration).unwrap_or_default();
        let _ = tokio::time::timeout(duration, self.wake.notified()).await;
    }
}

#[cfg(test)]
mod tests;
