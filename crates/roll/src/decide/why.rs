//! What rules have to say, as data. `render` has the words.

mod cause;
mod concern;
mod incident;
mod reason;
mod subject;

pub use self::{cause::*, concern::*, incident::*, reason::*, subject::*};
