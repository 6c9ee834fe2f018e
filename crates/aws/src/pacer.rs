//! Spaces calls out, so that they stay under a service's limit.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::time::{Instant, sleep_until};

/// Load balancers allow an account 40 reads at once, and then 10 a second. The cluster's
/// controllers draw on that too, and each of our functions has a pacer of its own.
const AT_ONCE: u32 = 10;
const GAP: Duration = Duration::from_millis(200);

#[derive(Clone, Default)]
pub(crate) struct Pacer {
    /// When the calls so far will all have been paid for.
    paid_at: Arc<Mutex<Option<Instant>>>,
}

impl Pacer {
    pub async fn turn(&self) {
        sleep_until(self.next_turn(Instant::now())).await;
    }

    fn next_turn(&self, now: Instant) -> Instant {
        let mut paid_at = self.paid_at.lock().unwrap_or_else(PoisonError::into_inner);
        let due = paid_at.map_or(now, |at| at.max(now)) + GAP;
        *paid_at = Some(due);
        now + due.duration_since(now).saturating_sub(GAP * AT_ONCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ten_calls_go_at_once_and_then_five_a_second_until_a_rest() {
        let (pacer, start) = (Pacer::default(), Instant::now());
        let waits: Vec<_> = (0..20).map(|_| (pacer.next_turn(start) - start).as_millis()).collect();
        assert_eq!((waits[9], waits[10], waits[19]), (0, 200, 2000));
        let later = start + Duration::from_secs(60);
        assert_eq!((0..11).filter(|_| pacer.next_turn(later) == later).count(), 10);
    }
}
