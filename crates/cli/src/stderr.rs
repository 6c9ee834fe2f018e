//! Standard error, written by a thread of its own: a reader that stalls must not stall a roll.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

/// How long output that nobody reads may hold up the result, or the exit.
pub const PATIENCE: Duration = Duration::from_secs(2);

const MOST_UNWRITTEN: usize = 32;

static UNWRITTEN: AtomicUsize = AtomicUsize::new(0);
static QUEUE: LazyLock<mpsc::Sender<String>> = LazyLock::new(|| {
    let (queue, texts) = mpsc::channel::<String>();
    thread::spawn(move || {
        for text in texts {
            let _ = io::stderr().write_all(text.as_bytes());
            UNWRITTEN.fetch_sub(1, Ordering::SeqCst);
        }
    });
    queue
});

/// In one write, so that a screen does not flicker.
pub fn write(text: String) {
    UNWRITTEN.fetch_add(1, Ordering::SeqCst);
    let _ = QUEUE.send(text);
}

pub fn print(text: &str) {
    write(format!("{}\n", text.trim_end()));
}

pub fn is_behind() -> bool {
    UNWRITTEN.load(Ordering::SeqCst) > MOST_UNWRITTEN
}

pub fn flush() {
    let start = Instant::now();
    while UNWRITTEN.load(Ordering::SeqCst) > 0 && start.elapsed() < PATIENCE {
        thread::sleep(Duration::from_millis(1));
    }
}
