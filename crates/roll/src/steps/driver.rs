//! Runs the chain in one process, with the waits, retries and catches of the state machine.

pub use crate::render::give_up;

use std::hash::{DefaultHasher, Hash, Hasher};

use async_trait::async_trait;

use super::prelude::*;
use super::retry::Retries;

#[async_trait(?Send)]
pub trait Watcher {
    /// Why the roll should stop and restore, once it should.
    fn abort_requested(&self) -> Option<String>;
    async fn stepped(&self, step: Step, payload: &Payload);
    fn retrying(&self, step: Step, error: &Error, delay: SignedDuration);
}

pub async fn run(context: Context<'_>, mut payload: Payload, watcher: &dyn Watcher) -> Report {
    let mut seed = DefaultHasher::new();
    payload.roll_id.hash(&mut seed);
    let mut jitter = fastrand::Rng::with_seed(seed.finish());
    let mut retries = Retries::default();
    while let Some(mut step) = payload.next.step() {
        if let Some(why) = watcher.abort_requested().filter(|_| step != Step::Restore) {
            payload = payload.catch(Caught::Abort(why));
            (step, retries) = (Step::Restore, Retries::default());
        }
        match super::run(step, context, payload.clone()).await {
            Ok(next) => {
                (payload, retries) = (next, Retries::default());
                watcher.stepped(step, &payload).await;
                payload.warnings.clear();
                let wait = SignedDuration::from_secs(payload.wait_seconds.into());
                let wait = wait - std::mem::take(&mut payload.wait_excess);
                if wait.is_positive() {
                    context.clock.sleep(wait).await;
                }
            }
            Err(error) => {
                if let Some(earlier) = retries.take(step, error.class()) {
                    let delay = super::retry::delay(earlier, jitter.f64());
                    watcher.retrying(step, &error, delay);
                    context.clock.sleep(delay).await;
                } else if step == Step::Restore {
                    return give_up(&payload, &error.to_string(), context.now());
                } else {
                    payload = payload.catch(Caught::Error(error.to_string()));
                    retries = Retries::default();
                }
            }
        }
    }
    let report = payload.report.take();
    report.unwrap_or_else(|| give_up(&payload, "the roll ended without a report", context.now()))
}
