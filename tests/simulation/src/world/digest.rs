//! Hashes all that the product does in a world, to show that a change of code changes none of it.

use std::fmt::{self, Debug};
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use serde_json::Value;

#[derive(Default)]
pub(crate) struct Digester {
    calls: DefaultHasher,
    texts: DefaultHasher,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Digest {
    /// Every call, with its time and arguments.
    pub calls: u64,
    /// Every journal, Event and payload, reports included. New wording changes only this.
    pub texts: u64,
}

impl Digester {
    pub fn call(&mut self, at: Timestamp, call: &dyn Debug) {
        (at, format!("{call:?}")).hash(&mut self.calls);
    }

    pub fn text(&mut self, text: &str) {
        // The order of keys means nothing.
        match serde_json::from_str::<Value>(text) {
            Ok(json) => json.hash(&mut self.texts),
            Err(_) => text.hash(&mut self.texts),
        }
    }

    pub fn finish(&self) -> Digest {
        Digest { calls: self.calls.finish(), texts: self.texts.finish() }
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x} {:016x}", self.calls, self.texts)
    }
}
