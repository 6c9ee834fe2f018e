//! Marks nodes, and takes them out of load balancers and back in.

use super::prelude::*;
use crate::decide::balancers::{Left, Targets, search};
use crate::decide::marks::patch::Wanted;

/// Kubelets and controllers write to nodes all the time.
const TRIES: usize = 5;

/// Gives every member's node the marks that the journal calls for. Returns whether all have
/// them, or have refused them.
pub(super) async fn mark_nodes(run: &mut Runner<'_>) -> Result<bool> {
    let marking = decide!(run, marks::plan_marks()).await?;
    let done = apply_marks(run, &marking.wanted).await;
    decide!(run, marks::note_marks(&marking, done == Ok(true))).await.and(done)
}

pub(super) async fn apply_marks(
    run: &mut Runner<'_>,
    wanted: &[(NodeName, Wanted)],
) -> Result<bool> {
    for _ in 0..TRIES {
        let actions = marks::patches(&run.input(), wanted);
        if actions.is_empty() {
            return Ok(true);
        }
        for batch in actions.chunks(PARALLEL_CALLS) {
            if run.is_out_of_time() {
                return Ok(false);
            }
            run.act_all(batch).await?;
        }
    }
    run.decide(|_, _, out| out.again_in(1)).await.map(|()| false)
}

pub(super) async fn leave_balancers(
    run: &mut Runner<'_>,
    group: &GroupName,
    instance: &InstanceId,
    targets: &Targets,
) -> Result<Left> {
    let exit = match decide!(run, balancers::leave(group, instance, targets)).await? {
        Ok(exit) => exit,
        Err(needed) => return Ok(needed),
    };
    if exit.is_due {
        mark_nodes(run).await?;
    }
    if let Some(error) = exit.node.and_then(|it| run.observed.refusals.get(&Subject::Node(it))) {
        return Ok(Left::Refused(error.clone()));
    }
    for target in exit.registered {
        if let Effect::Refused(error) = run.act(Action::Deregister(target)).await? {
            return Ok(Left::Refused(error));
        }
    }
    Ok(Left::At(exit.at))
}

pub(super) async fn find_more_balancers(run: &mut Runner<'_>) -> Result<()> {
    if run.roll.balancer_search.is_some() && !run.is_out_of_time() {
        ask!(run, search::find_more_balancers()).await?;
    }
    Ok(())
}

/// Registers again the instances whose drain was called off.
pub(super) async fn rejoin_balancers(run: &mut Runner<'_>) -> Result<()> {
    for (target, survives) in balancers::called_off(&run.roll) {
        if survives && let Effect::Refused(error) = run.act(Action::Register(target.clone())).await?
            // What bars this call may have barred the deregistration too.
            && !run.read(|input| balancers::is_registered(input, &target)).await?
        {
            let subject = Subject::Target(target.instance, target.balancer);
            run.decide(|_, _, out| out.go_on_without(subject, error)).await??;
            continue;
        }
        balancers::forget_target(&mut run.roll, &target, survives, run.context.now());
    }
    Ok(())
}
