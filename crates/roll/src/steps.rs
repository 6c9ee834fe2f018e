//! The six steps. Each observes, does bounded work and returns, and is safe to run twice.

mod snapshot;

pub use self::snapshot::snapshot;
use crate::drain::{is_ready_to_terminate, opening};
use crate::journal::Purpose;
use crate::pass::Pass;
use crate::progress::Stage;
pub use crate::restore::restore;
use crate::survey::View;
use crate::{Context, Next, Payload, Result, Step};

/// The steps that may follow ScaleUp in a pass, in order.
const CHAIN: [(Step, Next); 3] = [
    (Step::ValidateNodes, Next::ValidateNodes),
    (Step::CordonAndDrain, Next::CordonAndDrain),
    (Step::Terminate, Next::Terminate),
];

pub async fn run(step: Step, context: Context<'_>, payload: Payload) -> Result<Payload> {
    match step {
        Step::Snapshot => snapshot(context, payload).await,
        Step::ScaleUp => scale_up(context, payload).await,
        Step::ValidateNodes => validate_nodes(context, payload).await,
        Step::CordonAndDrain => cordon_and_drain(context, payload).await,
        Step::Terminate => terminate(context, payload).await,
        Step::Restore => restore(context, payload).await,
    }
}

/// Holds each group at its level, protects its instances and marks its nodes.
pub async fn scale_up(context: Context<'_>, payload: Payload) -> Result<Payload> {
    in_pass(Step::ScaleUp, context, payload, async |pass| {
        pass.follow_targets().await?;
        pass.advance_stages();
        pass.see_if_over().await?;
        if pass.roll.ending.is_some() {
            return Ok(());
        }
        pass.apply_replicas().await?;
        pass.hold_levels().await?;
        pass.note_ties();
        pass.mark_nodes().await?;
        pass.rejoin_balancers().await
    })
    .await
}

/// Decides which new nodes are usable, and runs the canary and the alarms.
pub async fn validate_nodes(context: Context<'_>, payload: Payload) -> Result<Payload> {
    in_pass(Step::ValidateNodes, context, payload, async |pass| {
        pass.watch_alarms().await?;
        pass.validate().await
    })
    .await
}

/// Chooses nodes, cordons them, takes them out of load balancers and evicts their pods.
pub async fn cordon_and_drain(context: Context<'_>, payload: Payload) -> Result<Payload> {
    in_pass(Step::CordonAndDrain, context, payload, async |pass| pass.drain().await).await
}

/// Terminates the instances whose nodes are proven empty.
pub async fn terminate(context: Context<'_>, payload: Payload) -> Result<Payload> {
    in_pass(Step::Terminate, context, payload, async |pass| pass.terminate_emptied().await).await
}

async fn in_pass(
    step: Step,
    context: Context<'_>,
    mut payload: Payload,
    work: impl AsyncFnOnce(&mut Pass<'_>) -> Result<()>,
) -> Result<Payload> {
    let request = payload.request.clone();
    let mut pass = Pass::open(context, &request, &payload.roll_id).await?;
    let mut next = None;
    if pass.roll.ending.is_none() {
        let mut result = pass.observe().await;
        if result.is_ok() {
            result = work(&mut pass).await;
        }
        if result.is_ok() {
            next = next_with_work(&mut pass, step);
        }
        pass.close(step, result).await?;
    }

    payload.steps += 1;
    payload.wait_seconds = 0;
    payload.soonest = payload.soonest.into_iter().chain(pass.soonest).min();
    payload.next = match next {
        _ if pass.roll.ending.is_some() => Next::Restore,
        Some(next) => next,
        None => {
            payload.wait_seconds = request.wait_seconds(payload.soonest.take());
            if payload.wait_seconds == 0 { Next::ScaleUp } else { Next::Wait }
        }
    };
    Ok(payload)
}

/// Idle steps are skipped, and what they waited for is forgotten.
fn next_with_work(pass: &mut Pass<'_>, after: Step) -> Option<Next> {
    let views = pass.views();
    for (step, next) in CHAIN.into_iter().filter(|(step, _)| *step > after) {
        if has_work(pass, step, &views) {
            return Some(next);
        }
        pass.roll.waits.remove(&step);
    }
    None
}

fn has_work(pass: &Pass<'_>, step: Step, views: &[View]) -> bool {
    let roll = &pass.roll;
    let mut groups = views.iter().map(|view| (view, &roll.groups[&view.name]));
    match step {
        Step::ValidateNodes => {
            !pass.request.alarms.is_empty()
                || groups.any(|(view, record)| {
                    let is_busy = record.drains.values().any(|it| it.purpose != Purpose::Canary);
                    let has_unproven = view.count(|it| it.new && it.unproven_since.is_some()) > 0;
                    record.is_active()
                        && (view.stage == Stage::Canary
                            || !is_busy
                            || has_unproven
                            || !view.is_settled())
                })
        }
        Step::CordonAndDrain => {
            !roll.moves.is_empty()
                || roll.scaled.iter().any(|it| it.for_pod.is_some())
                || roll.drains().any(|it| it.emptied_at.is_none())
                || groups.any(|(view, record)| {
                    record.held_since.is_some() || opening(pass, view).is_some()
                })
        }
        Step::Terminate => groups.any(|(view, record)| {
            let is_due = |it| is_ready_to_terminate(it, view) || it.terminating_since.is_some();
            record.drains.values().any(is_due)
        }),
        Step::Snapshot | Step::ScaleUp | Step::Restore => true,
    }
}

impl crate::Request {
    /// The wait that a pass asked for, within `pollInterval`.
    pub(crate) fn wait_seconds(&self, soonest: Option<u32>) -> u32 {
        let poll = u32::try_from(self.poll_interval.as_secs()).unwrap_or(u32::MAX).max(1);
        soonest.unwrap_or(poll).min(poll)
    }
}
