//! Puts a pipe that is always read in the place of standard error, and queues what arrives.

use std::io::{self, PipeReader, Read};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::ioctl_fionread;
use rustix::stdio::dup2_stderr;

/// Locked from a read until its bytes are queued, so that a flush misses none.
static PIPE: OnceLock<Option<Mutex<PipeReader>>> = OnceLock::new();

/// If it fails, standard error stays as it is.
pub fn start() {
    PIPE.get_or_init(|| redirect().ok().map(Mutex::new));
}

fn redirect() -> io::Result<PipeReader> {
    let (reader, writer) = io::pipe()?;
    let watched = reader.try_clone()?;
    thread::Builder::new().spawn(move || {
        let mut events = [PollFd::new(&watched, PollFlags::IN)];
        while !events[0].revents().contains(PollFlags::HUP) {
            // A signal ends the wait early, which does no harm.
            let _ = poll(&mut events, None);
            forward();
        }
    })?;
    dup2_stderr(&writer)?;
    Ok(reader)
}

/// Queues what has arrived, and waits for no more.
pub fn forward() {
    let Some(Some(pipe)) = PIPE.get() else { return };
    let mut pipe = pipe.lock().unwrap_or_else(PoisonError::into_inner);
    let arrived = ioctl_fionread(&*pipe).unwrap_or(0);
    let mut text = vec![0; usize::try_from(arrived).unwrap_or(0)];
    if pipe.read_exact(&mut text).is_ok() {
        super::push(text);
    }
}
