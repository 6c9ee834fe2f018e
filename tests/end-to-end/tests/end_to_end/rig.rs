//! What the tests share: small worlds, ways to run the product, and verdicts.

pub mod calls;
pub mod cli;
pub mod hook;
pub mod proxy;
pub mod scene;
pub mod stack;

use std::time::Duration;

/// A limit that only a hang reaches, even on a busy machine.
pub const PATIENCE: Duration = Duration::from_secs(480);

/// What a test returns.
pub type Test = Result<(), Panic>;

/// Makes `?` panic, which names the line and has the sandbox keep its logs.
#[derive(Debug)]
pub enum Panic {}

impl<E: Into<anyhow::Error>> From<E> for Panic {
    #[track_caller]
    fn from(error: E) -> Self {
        let error: anyhow::Error = error.into();
        panic!("{error:#}")
    }
}
