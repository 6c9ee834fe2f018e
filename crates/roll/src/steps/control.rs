//! Looks at a roll, or tells it something, from outside. The journal carries both.

use super::prelude::*;

/// A busy roll writes its journal several times a second.
const TRIES: usize = 20;

pub async fn status(context: Context<'_>) -> Result<Status> {
    let (executor, roll) = Executor::load(context).await?;
    let running = roll.map(|roll| {
        let phase = match roll.phase {
            _ if roll.is_abandoned(context.now()) => Phase::Abandoned,
            RollPhase::Stopping { .. } | RollPhase::Restoring { .. } => Phase::Restoring,
            RollPhase::Paused { .. } => Phase::Paused,
            RollPhase::Rolling => Phase::Rolling,
        };
        let groups = roll.groups.iter().map(|(name, record)| GroupProgress {
            name: name.clone(),
            stage: record.stage(),
            outdated: record.replaced + record.remaining,
            replaced: record.replaced,
            booting: record.booting,
            draining: record.drains.len() as u32,
        });
        Progress {
            phase,
            finishing: roll.phase.ends_as(Outcome::Rolled),
            groups: groups.collect(),
            roll_id: roll.id,
            started_at: roll.started_at,
            heartbeat: roll.heartbeat,
            ending: roll.phase.ending().and_then(|ending| ending.cause.clone()),
            waits: roll.waits.into_values().flatten().collect(),
        }
    });
    Ok(Status { running, last_report: executor.history.last_report })
}

/// Each of these returns the id of the roll that was told, or `None` if there is none.
pub async fn pause(context: Context<'_>) -> Result<Option<String>> {
    tell(context, |roll| roll.phase.pause(context.now())).await
}

pub async fn resume(context: Context<'_>) -> Result<Option<String>> {
    tell(context, |roll| roll.phase.resume()).await
}

pub async fn abort(context: Context<'_>) -> Result<Option<String>> {
    let cause = Cause::Aborted("`noderoll abort` was run".to_owned());
    tell(context, |roll| roll.phase.end(render::ending(&cause))).await
}

/// The holder's next write conflicts with this one, so it reads the news before it acts again.
async fn tell(context: Context<'_>, change: impl Fn(&mut Roll)) -> Result<Option<String>> {
    for _ in 0..TRIES {
        let (mut executor, Some(mut roll)) = Executor::load(context).await? else {
            return Ok(None);
        };
        change(&mut roll);
        match executor.write(Some(&roll)).await {
            Err(Error::Conflict(_)) => {}
            result => return result.map(|()| Some(roll.id)),
        }
    }
    Err(Error::Conflict("the journal".to_owned()))
}
