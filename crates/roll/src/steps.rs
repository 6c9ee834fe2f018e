//! The six steps. Each observes, does bounded work and returns, and is safe to run twice.
//!
//! A step only puts rules and actions in order. What is decided is in `decide`.

/// Runs a rule that reads nothing, with the arguments that follow its first three.
macro_rules! decide {
    ($run:ident, $($rule:ident)::+($($argument:expr),*)) => {
        $run.decide(|roll, input, out| $($rule)::+(roll, input, out, $($argument),*))
    };
}

/// Likewise for one that may ask for readings. A memo becomes its last argument.
macro_rules! ask {
    ($run:ident, $($rule:ident)::+($($argument:expr),*)) => {
        $run.ask(|roll, input, out| $($rule)::+(roll, input, out, $($argument),*))
    };
    ($run:ident, $($rule:ident)::+($($argument:expr),*), $memo:expr) => {
        $run.ask_with($memo, |roll, input, out, it| $($rule)::+(roll, input, out, $($argument,)* it))
    };
}

mod capacity;
pub mod checkup;
pub mod control;
mod drain;
pub mod driver;
pub mod history;
mod hooks;
pub mod inventory;
mod nodes;
mod preflight;
mod prelude;
mod restore;
pub mod retry;
mod runner;
mod snapshot;
mod survey;
mod terminate;

pub use self::preflight::{Wanted, resolve_targets, select_groups, wanted_targets};
pub use self::restore::restore;
pub use self::snapshot::snapshot;
pub use crate::decide::preflight::rights::permissions;

use self::capacity::{apply_replicas, hold_levels, validate};
use self::drain::cordon_and_drain;
use self::hooks::ask_hooks;
use self::nodes::{find_more_balancers, mark_nodes, rejoin_balancers};
use self::prelude::*;
use self::survey::survey;
use self::terminate::terminate_emptied;
use crate::decide::back::failing;
use crate::decide::candidates::ties;
use crate::decide::preflight::receiver;

/// The steps that may follow ScaleUp in a pass, in order.
const CHAIN: [(Step, Next); 3] = [
    (Step::ValidateNodes, Next::ValidateNodes),
    (Step::CordonAndDrain, Next::CordonAndDrain),
    (Step::Terminate, Next::Terminate),
];

pub async fn run(step: Step, context: Context<'_>, payload: Payload) -> Result<Payload> {
    let cloud = &Paced::new(context, payload.calls_paid_at);
    let context = Context { cloud, ..context };
    let payload = match step {
        Step::Snapshot => snapshot(context, payload).await,
        Step::ScaleUp => in_pass(step, context, payload, scale_up).await,
        Step::ValidateNodes => in_pass(step, context, payload, validate_nodes).await,
        Step::CordonAndDrain => in_pass(step, context, payload, cordon_and_drain).await,
        Step::Terminate => in_pass(step, context, payload, terminate_emptied).await,
        Step::Restore => restore(context, payload).await,
    }?;
    Ok(Payload { calls_paid_at: cloud.paid_at.get(), ..payload })
}

/// Holds each group at its level, protects its instances, marks its nodes and asks their hooks.
async fn scale_up(run: &mut Runner<'_>) -> Result<()> {
    for (group, swaps) in decide!(run, back::pending_swaps()).await? {
        run.act(Action::Change(group, GroupChange::Launches(swaps))).await?;
    }
    ask!(run, managed::watch_nodegroups()).await?;
    ask!(run, target::follow_targets()).await?;
    ask!(run, failing::find_broken_nodes()).await?;
    ask!(run, retire::growth::keep_growth()).await?;
    ask!(run, receiver::vet_first_node()).await?;
    decide!(run, retire::watch_regrowth()).await?;
    decide!(run, stages::advance_stages()).await?;
    if decide!(run, head_start::hold_early_instances()).await? {
        // Calls to AWS may have to wait their turn, and these cordons cannot.
        mark_nodes(run).await?;
    }
    ask!(run, stages::see_if_over()).await?;
    if run.roll.phase.ending().is_some() {
        return Ok(());
    }
    if decide!(run, crate::decide::hooks::are_overdue()).await? {
        return ask_hooks(run).await;
    }
    apply_replicas(run).await?;
    ask!(run, retire::growth::grow()).await?;
    hold_levels(run).await?;
    decide!(run, ties::note_ties()).await?;
    mark_nodes(run).await?;
    rejoin_balancers(run).await?;
    find_more_balancers(run).await?;
    ask_hooks(run).await
}

/// Decides which new nodes are usable, and runs the canary and the alarms.
async fn validate_nodes(run: &mut Runner<'_>) -> Result<()> {
    ask!(run, canary::watch_alarms()).await?;
    validate(run).await
}

async fn in_pass(
    step: Step,
    context: Context<'_>,
    mut payload: Payload,
    work: impl AsyncFnOnce(&mut Runner<'_>) -> Result<()>,
) -> Result<Payload> {
    let request = payload.request.clone();
    let mut run = Runner::open(context, &request, &payload.roll_id).await?;
    start::open_record(&mut run.roll, &payload);
    let mut next = None;
    if run.roll.phase.ending().is_none() {
        let result = async {
            survey(&mut run).await?;
            work(&mut run).await?;
            next_with_work(&mut run, step).await
        };
        let result = result.await.map(|found| next = found);
        if result.is_ok()
            && evidence::is_filing_due(&run.roll.ledger, context.now())
            && !context.out_of_time()
        {
            history::file_records(&mut run, false).await;
        }
        run.close(step, result).await?;
    }

    let reached = evidence::milestones(&run.roll, &run.input(), &mut payload.told);
    payload.events = reached
        .into_iter()
        .map(|it| render::milestone(it, &run.roll, &payload, context.now()))
        .collect();
    payload.steps += 1;
    payload.wait_seconds = 0;
    payload.soonest = payload.soonest.into_iter().chain(run.soonest).min();
    payload.due_at = payload.due_at.into_iter().chain(run.due_at).min();
    payload.next = match next {
        _ if run.roll.phase.ending().is_some() => Next::Restore,
        Some(next) => next,
        None => payload.end_pass(context.now()),
    };
    Ok(payload)
}

/// Idle steps are skipped, and what they waited for is forgotten.
async fn next_with_work(run: &mut Runner<'_>, after: Step) -> Result<Option<Next>> {
    let mut views = run.views();
    for (step, next) in CHAIN.into_iter().filter(|(step, _)| *step > after) {
        if work::has_work(&run.roll, &run.input(), step, &views) {
            if step != Step::ValidateNodes || !work::only_waits(&run.roll, &run.input(), &views) {
                return Ok(Some(next));
            }
            // To say what the nodes wait for takes no invocation of its own.
            validate(run).await?;
            views = run.views();
        }
        run.roll.waits.remove(&step);
    }
    Ok(None)
}
