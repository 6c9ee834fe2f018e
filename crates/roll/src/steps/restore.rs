//! The last step: puts back what we changed, releases the lock and writes the report (promise 5).

use super::capacity::{hold_levels, move_to, recount, take_back_replicas, validate};
use super::drain::cordon_and_drain;
use super::history::file_records;
use super::hooks::ask_hooks;
use super::nodes::{apply_marks, find_more_balancers, mark_nodes, rejoin_balancers};
use super::prelude::*;
use super::survey::{read_groups, read_nodes, read_owned_groups, survey};
use super::terminate::terminate_emptied;
use crate::decide::capacity::bounds;
use crate::decide::marks::patch::Wanted;
use crate::decide::preflight::lost_journal;
use crate::decide::restore::{Attempt, settings};
use crate::decide::start::Holding;
use crate::decide::workloads::recovery;

pub async fn restore(context: Context<'_>, mut payload: Payload) -> Result<Payload> {
    payload.steps += 1;
    payload.events.clear();
    let request = payload.request.clone();
    let unchanged = |error: Option<&Error>| {
        payload.clone().finish(render::without_lock(&payload, error, context.now()))
    };
    let (executor, found) = match Executor::load(context).await {
        Ok(loaded) => loaded,
        Err(error) if payload.locked => return Err(error),
        Err(_) => return Ok(unchanged(None)),
    };
    let is_lost = found.is_none();
    let roll = match start::judge_holding(&payload, found, executor.history.last_report.clone()) {
        Holding::Ours(roll) => *roll,
        Holding::Ended(report) => return Ok(payload.finish(*report)),
        Holding::JournalLost => after_lost_journal(&payload.roll_id, context.now()),
        Holding::NotOurs(error) => return Ok(unchanged(error.as_ref())),
    };

    payload.locked = true;
    let run = &mut Runner::new(context, &request, executor, roll);
    start::open_record(&mut run.roll, &payload);
    if is_lost {
        read_owned_groups(run).await?;
        let groups = lost_journal::groups_at_risk(&run.input());
        note_lost_journal(run, groups);
    }
    if payload.caught.is_none() && !payload.options.restore_only && goes_back(run).await? {
        return Ok(Payload { next: Next::ScaleUp, wait_seconds: 0, ..payload });
    }
    match put_back(run, payload.caught.as_ref()).await {
        Ok(Some(report)) => Ok(payload.finish(report)),
        Ok(None) => {
            run.close(Step::Restore, Ok(())).await?;
            payload.wait_seconds = request.wait_seconds(run.soonest);
            payload.next =
                if payload.wait_seconds == 0 { Next::Restore } else { Next::WaitToRestore };
            Ok(payload)
        }
        Err(error) => {
            run.roll.released |= error.class() == Class::Fatal;
            run.close(Step::Restore, Err(error)).await.map(|()| payload)
        }
    }
}

/// Whether the roll goes on, now backwards. It may have turned in a step whose reply was lost.
async fn goes_back(run: &mut Runner<'_>) -> Result<bool> {
    if back::has_suspect(&run.roll) {
        survey(run).await?;
        if ask!(run, back::turn_back()).await? {
            run.roll.waits.clear();
            run.close(Step::Restore, Ok(())).await?;
        }
    }
    Ok(run.roll.failure.is_some() && run.roll.phase.ending().is_none())
}

/// Nodes carry their own record, so their marks can still be undone. The rest is unknown.
fn after_lost_journal(roll_id: &str, now: Timestamp) -> Roll {
    let (id, calls_settle_at) = (roll_id.to_owned(), after(now, UNCLEAR_CALL));
    let mut roll = Roll { id, started_at: now, calls_settle_at, ..Roll::default() };
    roll.phase.end(render::ending(&Cause::JournalDeleted));
    roll
}

pub(super) fn note_lost_journal(run: &mut Runner<'_>, groups: Vec<GroupName>) {
    if !groups.is_empty() {
        run.executor.history.originals_lost.extend(groups);
        run.roll.unknown = vec![render::unknown_changes()];
    }
}

/// Returns the report once there is no more to do.
async fn put_back(run: &mut Runner<'_>, caught: Option<&Caught>) -> Result<Option<Report>> {
    if !run.roll.is_restoring() {
        run.roll.phase.end(render::ending(&Cause::of(caught)));
        decide!(run, restore::begin_restoring()).await?;
    }
    // First what is quick, since this process may be about to be killed.
    read_nodes(run).await?;
    attempt(run, mark_nodes).await?;
    let spent = restore::spent_replicas(&run.roll);
    attempt(run, async |run| take_back_replicas(run, spent).await).await?;
    read_groups(run).await?;
    decide!(run, track::absorb_nodes()).await?;
    ask!(run, managed::watch_nodegroups()).await?;
    attempt(run, async |run| ask!(run, retire::growth::keep_growth()).await).await?;
    attempt(run, rejoin_balancers).await?;
    if attempt(run, give_back).await? == Attempt::Never {
        restore::stop_giving_back(&mut run.roll);
    }
    for view in run.views().iter().filter(|view| view.stage == Stage::Done) {
        put_settings_back(run, view).await?;
    }
    let is_back = run.roll.groups.values().all(|record| record.phase.leftover().is_some());
    if is_back && finish(run).await? { release(run).await.map(Some) } else { Ok(None) }
}

/// One call that is denied or refused must not keep Restore from undoing the rest.
async fn attempt<'a, T>(
    run: &mut Runner<'a>,
    work: impl AsyncFnOnce(&mut Runner<'a>) -> Result<T>,
) -> Result<Attempt<T>> {
    let result = work(run).await;
    decide!(run, restore::judge_attempt(result)).await?
}

/// Surplus goes by the same drain and termination as an outdated node.
async fn give_back(run: &mut Runner<'_>) -> Result<()> {
    let has_surplus = decide!(run, restore::has_surplus()).await?;
    decide!(run, head_start::hold_early_instances()).await?;
    if !has_surplus {
        recount(run, &[]).await?;
        recovery::forget_recovered(&mut run.roll);
        return Ok(());
    }
    if decide!(run, hooks::are_overdue()).await? {
        return ask_hooks(run).await;
    }
    hold_levels(run).await?;
    validate(run).await?;
    cordon_and_drain(run).await?;
    terminate_emptied(run).await?;
    find_more_balancers(run).await?;
    ask_hooks(run).await
}

async fn put_settings_back(run: &mut Runner<'_>, view: &GroupView) -> Result<()> {
    let Some(undo) = decide!(run, settings::plan_undo(view)).await? else { return Ok(()) };
    if undo.is_exposed
        && attempt(run, async |run| move_to(run, view, view.live()).await).await? != Attempt::Never
    {
        return run.decide(|_, _, out| out.again_in(1)).await;
    }
    let mut has_changed = false;
    for change in undo.safe_changes() {
        if run.is_out_of_time() {
            return Ok(());
        }
        let action =
            bounds::action(&run.roll.groups[&view.name], &run.input(), &view.name, change.clone());
        has_changed |= attempt(run, async |run| run.act(action).await).await? != Attempt::Never;
        // A lower max size can lower desired capacity, so the next reading comes first.
        if has_changed && matches!(change, GroupChange::MaxSize(_) | GroupChange::Bounds(_)) {
            break;
        }
    }
    decide!(run, settings::verify_undo(view, undo, has_changed)).await
}

/// Takes the last marks off. Returns whether nothing is left to wait for.
async fn finish(run: &mut Runner<'_>) -> Result<bool> {
    let (now, strays) = (run.context.now(), stray_nodes(run).await?);
    let last = run.executor.history.last_report.as_ref().filter(|_| !strays.is_empty());
    let last_ended = last.map(|it| it.ended_at);
    if decide!(run, restore::awaits_calls(last_ended, now)).await? {
        return Ok(false);
    }
    let strays: Vec<_> = strays.into_iter().map(|name| (name, Wanted::default())).collect();
    let mut results = vec![apply_marks(run, &strays).await, mark_nodes(run).await];
    for (subject, error) in run.observed.refusals.clone() {
        let Error::Refused { call, cause } = error else { continue };
        let call = format!("{call} for {}", render::short_name(&subject));
        results.push(Err(Error::Refused { call, cause }));
    }
    let mut attempts = Vec::new();
    for result in results {
        attempts.push(attempt(run, async |_| result).await?);
    }
    decide!(run, restore::is_finished(&attempts)).await
}

pub(super) async fn stray_nodes(run: &mut Runner<'_>) -> Result<Vec<NodeName>> {
    if run.observed.nodes.all().next().is_none() {
        read_nodes(run).await?;
    }
    let history = &run.executor.history.clone();
    ask!(run, restore::strays(history)).await
}

async fn release(run: &mut Runner<'_>) -> Result<Report> {
    if lost_journal::needs_look(&run.roll, &run.executor.history) {
        read_owned_groups(run).await?;
        let found = run.with_history(lost_journal::lost_originals);
        render::renew_group_notes(&mut run.roll.unknown, &found);
    }
    let (roll, now) = (&mut run.roll, run.context.now());
    let report = render::final_report(roll, restore::score(roll), &run.request.cluster, now);
    roll.ledger.close(&report);
    let is_filed = file_records(run, true).await;
    let (roll, history) = (&mut run.roll, &mut run.executor.history);
    let is_kept = restore::hand_over(roll, history, &report);
    if !is_filed && !is_kept {
        roll.ledger.trim(evidence::MOST_UNFILED.1);
        history.unfiled.clone_from(&roll.ledger.records);
    }
    let written = run.executor.write(is_kept.then_some(roll)).await;
    if written.is_err() {
        // The roll goes on, and still holds them.
        run.executor.history.unfiled.clear();
    }
    written.map(|()| report)
}
