//! The first step: looks, refuses or takes the lock, and records the originals.

use super::preflight::{examine, look_for_lost_journal};
use super::prelude::*;
use super::restore::stray_nodes;
use super::survey::{read_nodes, read_owned_groups, survey};
use crate::decide::preflight::{enrol, own_node};
use crate::decide::start::Lock;

pub async fn snapshot(context: Context<'_>, mut payload: Payload) -> Result<Payload> {
    payload.steps += 1;
    match begin(context, &payload).await {
        Err(error) if error.class() == Class::Fatal => {
            let report =
                Report::of_error(&payload.roll_id, &payload.request.cluster, &error, context.now());
            Ok(payload.finish(report))
        }
        other => other,
    }
}

async fn begin(context: Context<'_>, payload: &Payload) -> Result<Payload> {
    let locked = |next, warnings| Payload {
        next,
        warnings,
        locked: true,
        wait_seconds: 0,
        ..payload.clone()
    };
    let too_soon =
        |wait_seconds| Payload { next: Next::WaitToSnapshot, wait_seconds, ..payload.clone() };
    let finish = |report| Ok(payload.clone().finish(report));
    let Payload { roll_id, request, options, .. } = payload;
    let (executor, found) = Executor::load(context).await?;
    let now = context.now();
    let ended = |outcome, (summary, next_step)| Report {
        next_step,
        ..Report::new(roll_id, &request.cluster, outcome, summary, now)
    };
    let claim = match start::judge_lock(payload, found.as_ref(), &executor.history, now) {
        Lock::Ours => return Ok(locked(Next::ScaleUp, Vec::new())),
        Lock::Released(report) => return finish(report.clone()),
        Lock::Held(by) => return finish(ended(Outcome::Locked, render::locked_by(by, now))),
        Lock::Open(claim) => claim,
    };
    let has_debris = claim.unfinished.is_some();
    let run = &mut Runner::new(context, request, executor, found.unwrap_or_default());
    run.with_history(|roll, _, history| start::adopt(roll, history, payload, now));

    let (next, warnings) = if options.restore_only && !request.dry_run {
        if !has_work_to_undo(run, has_debris).await? {
            return finish(ended(Outcome::NothingToDo, render::nothing_to_undo()));
        }
        if let Some(wait) = claim.too_soon.filter(|_| !has_debris) {
            return Ok(too_soon(wait));
        }
        if !options.own_names.is_empty() {
            survey(run).await?;
            ask!(run, own_node::find_own_nodes(options)).await?;
        }
        let cause = match &payload.caught {
            Some(Caught::Abort(why) | Caught::Error(why)) => Cause::Aborted(why.clone()),
            None => Cause::Restored,
        };
        run.roll.phase.end(render::ending(&cause));
        (Next::Restore, Vec::new())
    } else {
        let plan = examine(run, options, &claim).await?;
        if let Some(why) = start::reason_not_to_start(&run.input(), &plan, has_debris) {
            let report = ended(why.outcome(), render::not_started(&why, &plan));
            let (outdated, oldest_node_seconds) = (plan.outdated, run.roll.oldest_node_seconds);
            return finish(Report { outdated, oldest_node_seconds, plan: Some(plan), ..report });
        }
        if let Some(wait) = claim.too_soon {
            return Ok(too_soon(wait));
        }
        plan.skipped.into_iter().for_each(|note| run.roll.note_skipped(note));
        (Next::ScaleUp, plan.warnings)
    };
    run.close(Step::Snapshot, Ok(())).await.map(|()| locked(next, warnings))
}

/// For `restore`, which also gives what was left on purpose another try.
async fn has_work_to_undo(run: &mut Runner<'_>, has_debris: bool) -> Result<bool> {
    let remembered = run.executor.history.leftovers.keys();
    let names: Vec<_> =
        remembered.filter(|name| !run.roll.groups.contains_key(*name)).cloned().collect();
    if !names.is_empty() {
        run.observed.groups = observe::groups(run.context, GroupQuery::Named(&names)).await?;
        read_nodes(run).await?;
        run.with_history(|roll, input, history| {
            enrol::recall_leftovers(roll, input, history, &names)
        });
    }
    let has_strays = !has_debris && !stray_nodes(run).await?.is_empty();
    if has_strays {
        read_owned_groups(run).await?;
        look_for_lost_journal(run);
    }
    let is_clean = run.roll.groups.is_empty() && run.executor.history.originals_lost.is_empty();
    Ok(has_debris || has_strays || !is_clean)
}
