//! Asks the hooks that nodes wait for.

use super::prelude::*;

/// The last thing that a step does, since each batch may take as long as a hook is given.
pub(super) async fn ask_hooks(run: &mut Runner<'_>) -> Result<()> {
    let began = run.context.now();
    loop {
        let mut questions = decide!(run, hooks::questions(began)).await?;
        if questions.is_empty() || run.is_out_of_time() {
            return decide!(run, hooks::await_hooks()).await;
        }
        questions.truncate(PARALLEL_CALLS);
        run.act_all(&questions).await?;
    }
}
