//! The public JSON: a plan, a running roll's progress, and how a roll ended.

mod ending;
mod plan;
mod progress;

pub use self::ending::*;
pub use self::plan::*;
pub use self::progress::*;
