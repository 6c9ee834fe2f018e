//! What is stored: the journal, with the roll and its phases, and the payload between steps.

mod capacity;
mod disruption;
mod drain;
mod format;
mod group;
mod journal;
mod losses;
mod member;
mod payload;
mod roll;
mod target;
mod workload;

pub(crate) use self::capacity::*;
pub(crate) use self::disruption::*;
pub(crate) use self::drain::*;
pub(crate) use self::group::*;
pub use self::journal::*;
pub(crate) use self::losses::*;
pub(crate) use self::member::*;
pub use self::payload::*;
pub(crate) use self::roll::*;
pub use self::target::*;
pub(crate) use self::workload::*;

#[cfg(test)]
mod tests;
