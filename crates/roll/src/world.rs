//! The outside world, as one invocation of a step sees it.

mod cloud;
mod cluster;
mod hooks;
mod paced;

pub use self::cloud::Cloud;
pub use self::cluster::{Cluster, Tokens};
pub use self::hooks::Hooks;
pub(crate) use self::paced::Paced;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

/// Calls to the cluster that one step keeps open at a time.
pub(crate) const PARALLEL_CALLS: usize = 16;

#[async_trait(?Send)]
pub trait Clock {
    fn now(&self) -> Timestamp;
    /// For drivers. A step waits for nothing, and pauses only to space its calls to AWS.
    async fn sleep(&self, duration: SignedDuration);
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub cloud: &'a dyn Cloud,
    pub cluster: &'a dyn Cluster,
    pub hooks: &'a dyn Hooks,
    pub clock: &'a dyn Clock,
    /// After this time the step starts no further work, and leaves it to the next one.
    pub deadline: Option<Timestamp>,
}

impl Context<'_> {
    pub(crate) fn now(&self) -> Timestamp {
        self.clock.now()
    }

    pub(crate) fn out_of_time(&self) -> bool {
        self.deadline.is_some_and(|deadline| self.now() >= deadline)
    }
}
