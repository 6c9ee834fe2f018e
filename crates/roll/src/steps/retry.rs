//! The retry policy. roll.asl.json states the same figures, and a test holds the two together.

use jiff::SignedDuration;

use crate::model::Class;
use crate::state::Step;

pub const INTERVAL_SECONDS: u32 = 1;
pub const BACKOFF_RATE: u32 = 2;
pub const MAX_DELAY_SECONDS: u32 = 20;

/// How often a step is retried after errors of one class.
pub fn max_retries(step: Step, class: Class) -> u32 {
    match (step, class) {
        (_, Class::Fatal) => 0,
        // Nothing has been changed yet, and a fault in the set-up should show within seconds.
        (Step::Snapshot, Class::NoAccess) => 1,
        (Step::Snapshot, Class::Retryable) => 6,
        // With jitter, about 7 minutes: an outage that ends before the lock goes stale is sat out.
        (Step::ScaleUp | Step::ValidateNodes | Step::CordonAndDrain | Step::Terminate, _) => 45,
        (Step::Restore, _) => 120,
    }
}

/// The retries that one run of a step has used. As in the state machine, each class has its own.
#[derive(Default, PartialEq, Eq)]
pub struct Retries(Vec<Class>);

impl Retries {
    /// Uses up one more, if there is one. Returns how many of its class came before.
    pub fn take(&mut self, step: Step, class: Class) -> Option<u32> {
        let used = self.0.iter().filter(|it| **it == class).count() as u32;
        (used < max_retries(step, class)).then(|| {
            self.0.push(class);
            used
        })
    }
}

/// The wait before a retry, counted from 0. `jitter` is a random number from 0 to 1.
pub fn delay(retry: u32, jitter: f64) -> SignedDuration {
    let ceiling = INTERVAL_SECONDS.saturating_mul(BACKOFF_RATE.saturating_pow(retry));
    SignedDuration::from_secs_f64(f64::from(ceiling.min(MAX_DELAY_SECONDS)) * jitter)
}

#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn one_class_of_error_does_not_use_up_the_retries_of_another() {
        let mut retries = Retries::default();
        let classes = [Class::Retryable, Class::NoAccess, Class::NoAccess, Class::Retryable];
        let taken = classes.map(|class| retries.take(Step::Snapshot, class));
        assert_eq!(taken, [Some(0), Some(0), None, Some(1)]);
    }
}
