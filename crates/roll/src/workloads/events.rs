//! Finds words for a pod that waits with nothing in its status.

use super::Tallies;
use crate::model::{Pod, Uid};
use crate::pass::Pass;
use crate::reason::detail;
use crate::timing::{EVENTS_FIRST_READ, EVENTS_READ_AGAIN, has_lasted};

/// In one step. The API server goes through a namespace's Events for each.
const MOST_READS: u32 = 4;

impl Pass<'_> {
    /// `": why"` for an unready pod, or nothing.
    pub async fn why_unready(&self, pod: &Pod) -> String {
        let may_ask = has_lasted(pod.created_at, EVENTS_FIRST_READ, self.now())
            && self.event_reads.get() < MOST_READS;
        let warning = match &pod.trouble {
            None if may_ask => self.latest_warning(&pod.id.namespace, &pod.id.uid).await,
            trouble => trouble.clone(),
        };
        detail(&warning.unwrap_or_default())
    }

    /// The words are a help to the reader, so a failure to get them stops nothing.
    async fn latest_warning(&self, namespace: &str, object: &Uid) -> Option<String> {
        self.event_reads.set(self.event_reads.get() + 1);
        let warning = self.context.cluster.latest_warning(namespace, object).await;
        warning.inspect_err(|error| tracing::debug!(%error, "Events were not read")).ok()?
    }

    /// For the workloads that have waited longest.
    pub(super) async fn read_warnings(&mut self, tallies: &Tallies) {
        let now = self.now();
        let mut order: Vec<_> = (0..self.roll.moves.len()).collect();
        order.sort_by_key(|index| self.roll.moves[*index].progress_at);
        for index in order {
            let it = &self.roll.moves[index];
            let pods = tallies.pods(&it.workload);
            let is_stale = has_lasted(it.warning_read_at, EVENTS_READ_AGAIN, now)
                || now >= self.deadline_of(it);
            let is_silent = it.is_awaited()
                && has_lasted(it.progress_at, EVENTS_FIRST_READ, now)
                && it.replacements(pods).all(|pod| pod.trouble.is_none());
            if !(is_silent && is_stale && tallies.is_listed(&it.workload))
                || self.event_reads.get() >= MOST_READS
            {
                continue;
            }
            // A pod that cannot be made, as under a quota, leaves the Event with its controller.
            let (what, object) = match it.replacements(pods).next() {
                Some(pod) => (format!("pod {}", pod.id), Some(&pod.id.uid)),
                None => ("its controller".to_owned(), it.controllers.first()),
            };
            let Some(object) = object else { continue };
            let warning = self.latest_warning(&it.workload.namespace, object).await;
            let it = &mut self.roll.moves[index];
            it.warning = warning.map(|words| format!("the latest warning of {what} is {words}"));
            it.warning_read_at = now;
        }
    }
}
