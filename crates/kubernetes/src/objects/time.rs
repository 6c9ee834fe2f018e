//! A time to the second, which may be unset.

use jiff::Timestamp;
use prost::Message;
use serde::Deserialize;

/// Go writes an unset time as `null` in JSON, and as an empty message in protobuf.
#[derive(Deserialize, Message)]
#[serde(from = "Option<Timestamp>")]
pub(super) struct Time {
    #[prost(int64, optional, tag = "1")]
    seconds: Option<i64>,
}

impl From<Option<Timestamp>> for Time {
    fn from(time: Option<Timestamp>) -> Self {
        Self { seconds: time.map(Timestamp::as_second) }
    }
}

impl Time {
    pub(super) fn get(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.seconds?).ok()
    }
}
