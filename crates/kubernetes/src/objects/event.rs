//! Events, which alone say why some pods do not start.

use jiff::Timestamp;
use serde::Deserialize;

use super::Metadata;
use super::pod::words;

/// The text ends up in the journal, once for each wait.
const LONGEST_MESSAGE: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EventObject {
    metadata: Metadata,
    reason: String,
    message: String,
    last_timestamp: Option<Timestamp>,
    series: Option<Series>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Series {
    last_observed_time: Option<Timestamp>,
}

impl EventObject {
    /// When it last occurred, and its words.
    pub(crate) fn into_model(self) -> (Option<Timestamp>, String) {
        let repeated = self.series.and_then(|it| it.last_observed_time);
        let message: String = self.message.chars().take(LONGEST_MESSAGE).collect();
        let last = repeated.or(self.last_timestamp).or(self.metadata.creation_timestamp.get());
        (last, words(&self.reason, &message))
    }
}
