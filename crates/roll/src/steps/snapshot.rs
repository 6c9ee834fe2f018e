//! The first step: looks, refuses or takes the lock, and records the originals.

use crate::journal::{Ending, Roll, Store};
use crate::pass::Pass;
use crate::plan::{Finding, Plan};
use crate::request::format_duration;
use crate::timing::{READ_LAG, SILENT_HOLDER, after, has_lasted};
use crate::{Caught, Class, Context, Next, Outcome, Payload, Report, Result, Step};

pub async fn snapshot(context: Context<'_>, mut payload: Payload) -> Result<Payload> {
    payload.steps += 1;
    match begin(context, &payload).await {
        Ok(Begun::Locked(next, warnings)) => {
            Ok(Payload { next, warnings, locked: true, wait_seconds: 0, ..payload })
        }
        Ok(Begun::TooSoon(wait_seconds)) => {
            Ok(Payload { next: Next::WaitToSnapshot, wait_seconds, ..payload })
        }
        Ok(Begun::Ended(report)) => Ok(payload.finish(*report)),
        Err(error) if error.class() == Class::Fatal => {
            let report =
                Report::of_error(&payload.roll_id, &payload.request.cluster, &error, context.now());
            Ok(payload.finish(report))
        }
        Err(error) => Err(error),
    }
}

enum Begun {
    Locked(Next, Vec<Finding>),
    /// A reading could still show the last roll's changes, which would pass for originals.
    TooSoon(u32),
    Ended(Box<Report>),
}

async fn begin(context: Context<'_>, payload: &Payload) -> Result<Begun> {
    let Payload { roll_id, request, options, .. } = payload;
    let (store, found) = Store::load(context.cluster).await?;
    let now = context.now();
    let ended = |outcome, summary: String, next_step: Option<String>| Report {
        next_step,
        ..Report::new(roll_id, &request.cluster, outcome, summary, now)
    };

    let is_own = found.as_ref().is_some_and(|roll| roll.id == *roll_id);
    if is_own && !options.restore_only && !request.dry_run {
        // This step ran before, and its reply was lost.
        return Ok(Begun::Locked(Next::ScaleUp, Vec::new()));
    }
    if let Some(report) =
        store.history.last_report.as_ref().filter(|it| it.roll_id == *roll_id && !is_own)
    {
        return Ok(Begun::Ended(Box::new(report.clone())));
    }
    let holder =
        found.as_ref().filter(|roll| !is_own && !options.take_over && !roll.is_abandoned(now));
    if let Some(holder) = holder.filter(|_| !request.dry_run) {
        let silence = format_duration(now.duration_since(holder.heartbeat));
        let summary =
            format!("Roll {} holds the lock; it was last heard {silence} ago.", holder.id);
        let next_step = format!(
            "Watch it with `noderoll status`. If it is dead, use --take-over, or wait until {:.0}.",
            after(holder.heartbeat, SILENT_HOLDER)
        );
        return Ok(Begun::Ended(Box::new(ended(Outcome::Locked, summary, Some(next_step)))));
    }

    let unfinished = found.as_ref().map(|roll| roll.id.clone());
    let is_running = holder.is_some();
    let last_ended =
        store.history.last_report.as_ref().filter(|it| !it.groups.is_empty()).map(|it| it.ended_at);
    // A clock that is behind the last holder's must not stretch the wait.
    let lag = last_ended.map(|at| READ_LAG.as_secs() - now.duration_since(at).as_secs());
    let too_soon = lag
        .filter(|lag| *lag > 0 && payload.next != Next::WaitToSnapshot)
        .map(|lag| Begun::TooSoon(lag.min(READ_LAG.as_secs()) as u32));
    let mut pass = Pass::new(context, request, store, found.unwrap_or_default());
    pass.adopt(roll_id, options.restore_only && is_own);

    if options.restore_only && !request.dry_run {
        pass.recall_leftovers().await?;
        let has_strays = unfinished.is_none() && !pass.stray_nodes().await?.is_empty();
        if has_strays {
            pass.read_owned_groups().await?;
            pass.look_for_lost_journal();
        }
        let is_clean = pass.roll.groups.is_empty() && pass.store.history.originals_lost.is_empty();
        if unfinished.is_none() && is_clean && !has_strays {
            let summary = "Nothing of an earlier roll is left to undo.".to_owned();
            return Ok(Begun::Ended(Box::new(ended(Outcome::NothingToDo, summary, None))));
        }
        if let Some(wait) = too_soon.filter(|_| unfinished.is_none()) {
            return Ok(wait);
        }
        if !options.own_names.is_empty() {
            pass.observe().await?;
            pass.find_own_nodes(options).await?;
        }
        pass.roll.end(match &payload.caught {
            Some(Caught::Abort(why) | Caught::Error(why)) => Ending::aborted(why),
            None => Ending::plain(Outcome::Restored),
        });
        pass.close(Step::Snapshot, Ok(())).await?;
        return Ok(Begun::Locked(Next::Restore, Vec::new()));
    }

    let plan = pass.examine(options, unfinished.as_deref(), is_running).await?;
    if let Some((outcome, summary, next_step)) =
        reason_not_to_start(&pass, &plan, unfinished.is_some())
    {
        let report = Report {
            outdated: plan.outdated,
            oldest_node_seconds: pass.roll.oldest_node_seconds,
            plan: Some(plan),
            ..ended(outcome, summary, next_step)
        };
        return Ok(Begun::Ended(Box::new(report)));
    }
    if let Some(wait) = too_soon {
        return Ok(wait);
    }
    for note in plan.skipped {
        pass.roll.note_skipped(note);
    }
    pass.close(Step::Snapshot, Ok(())).await?;
    Ok(Begun::Locked(Next::ScaleUp, plan.warnings))
}

fn reason_not_to_start(
    pass: &Pass<'_>,
    plan: &Plan,
    has_debris: bool,
) -> Option<(Outcome, String, Option<String>)> {
    let request = pass.request;
    let has_work = plan.groups.iter().any(|group| !group.replace.is_empty());
    if let Some(first) = plan.blockers.first() {
        let debris = if has_debris {
            " To undo what the earlier roll left, run `noderoll restore`."
        } else {
            ""
        };
        let next_step = format!(
            "Nothing was changed. Start with {}: it {}. {}.{debris}",
            first.object, first.effect, first.fix
        );
        Some((Outcome::Blocked, plan.verdict(), Some(next_step)))
    } else if request.dry_run {
        let to_roll =
            if has_work { " To roll, give the same request to `noderoll run`." } else { "" };
        Some((Outcome::Planned, plan.verdict(), Some(format!("Nothing was changed.{to_roll}"))))
    } else if has_debris || !plan.adopted.is_empty() {
        None
    } else if plan.outdated == 0 {
        Some((Outcome::NothingToDo, plan.verdict(), None))
    } else if !has_work {
        let summary = format!(
            "{} outdated node(s) remain, and none of them can be replaced now.",
            plan.outdated
        );
        Some((
            Outcome::Incomplete,
            summary,
            Some("Nothing was changed. Clear what holds them, then run again.".to_owned()),
        ))
    } else {
        let window = request.window.as_ref().filter(|_| pass.is_outside_window())?;
        let summary =
            format!("{} outdated node(s) remain: the window ({window}) is closed.", plan.outdated);
        let opening = window
            .next_opening(pass.now())
            .map(|at| format!("Nothing was changed. Run again from {at:.0}."));
        Some((Outcome::Incomplete, summary, opening))
    }
}

impl Pass<'_> {
    /// Makes what the journal holds this roll's own: originals stay, deadlines start afresh.
    fn adopt(&mut self, roll_id: &str, continues: bool) {
        let now = self.now();
        let earlier = std::mem::take(&mut self.roll);
        if continues {
            self.roll =
                Roll { released: false, unfinished: Vec::new(), restore_until: None, ..earlier };
            return;
        }
        // A fresh reading could still show what was only just put back, so those originals stand too.
        let is_all_back =
            has_lasted(earlier.heartbeat, READ_LAG, now) && earlier.unfinished.is_empty();
        let Roll {
            calm_at,
            replace_all_before,
            canary_passed,
            mut groups,
            mut moves,
            shortfalls,
            unknown,
            lost,
            scaled,
            balancers,
            deregistered,
            ..
        } = earlier;
        groups.retain(|name, record| {
            let Some(leftover) = record.put_back.take().filter(|_| is_all_back) else {
                return true;
            };
            self.store.history.remember(name, leftover);
            false
        });
        for record in groups.values_mut() {
            record.replaced = 0;
            record.duds_replaced = 0;
            record.canary.bake_until = None;
            record.canary.relapses = 0;
            record.enter(record.stage, now);
            for drain in record.drains.values_mut() {
                (drain.progress_at, drain.forced) = (now, false);
                drain.left_balancers_at = drain.left_balancers_at.map(|_| now);
            }
            record.members.values_mut().for_each(|member| member.blocked = false);
        }
        moves.iter_mut().for_each(|it| it.progress_at = now);
        self.roll = Roll {
            id: roll_id.to_owned(),
            started_at: now,
            calm_at,
            replace_all_before,
            canary_passed,
            groups,
            moves,
            shortfalls,
            unknown,
            lost,
            scaled,
            balancers,
            deregistered,
            ..Roll::default()
        };
    }
}
