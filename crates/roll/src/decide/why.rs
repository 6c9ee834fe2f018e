//! What rules have to say, as data. `render` has the words.

mod cause;
mod concern;
mod incident;
mod reason;
mod subject;

pub use self::cause::*;
pub use self::concern::*;
pub use self::incident::*;
pub use self::reason::*;
pub use self::subject::*;
