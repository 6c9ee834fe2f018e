//! The wording of all that a roll tells its users.

mod cause;
mod concern;
mod incident;
mod obstacle;
mod page;
mod plan;
mod reason;
mod report;
mod subject;
mod summary;

pub(crate) use self::cause::*;
pub(crate) use self::concern::*;
pub(crate) use self::incident::*;
pub use self::obstacle::*;
pub use self::page::*;
pub use self::plan::*;
pub(crate) use self::reason::*;
pub(crate) use self::subject::*;
pub use self::summary::*;
