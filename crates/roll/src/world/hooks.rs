//! Runs the operator's hooks.

use async_trait::async_trait;

use crate::model::{HookAnswer, HookQuestion, Program, Result};

#[async_trait(?Send)]
pub trait Hooks {
    /// Returns within [`HOOK_ANSWERS`](crate::HOOK_ANSWERS). An error counts as a wait.
    async fn ask(&self, program: &Program, question: &HookQuestion) -> Result<HookAnswer>;
}
