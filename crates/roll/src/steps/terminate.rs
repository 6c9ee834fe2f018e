//! Terminate: ends the instances whose nodes are proven empty, one at a time.

use super::nodes::leave_balancers;
use super::prelude::*;

pub(super) async fn terminate_emptied(run: &mut Runner<'_>) -> Result<()> {
    let emptied = &decide!(run, terminate::emptied_nodes()).await?;
    if emptied.is_empty() {
        return Ok(());
    }
    let targets = &ask!(run, balancers::read_targets()).await?;
    let volumes = &run.read(|input| input.volumes().cloned()).await?;
    let attached = &run.read(|input| terminate::attached_volumes(input, emptied, volumes)).await?;
    let mut workloads = None;
    for it in emptied {
        if run.is_out_of_time() {
            break;
        }
        let mut traffic = None;
        if balancers::concerns(&run.roll, &it.group, &it.instance, targets) {
            let now = run.context.now();
            let left = leave_balancers(run, &it.group, &it.instance, targets).await?;
            traffic =
                balancers::termination_wait(&run.roll, &it.group, &it.instance, left, targets, now);
        }
        if decide!(run, terminate::lingers(it, traffic, attached)).await? {
            continue;
        }
        let Some(view) = &run.view(&it.group).filter(|view| view.doubt.is_none()) else { continue };
        // No other node's work comes between the proof and the call.
        if !ask!(run, terminate::keeps_room(view, it, emptied), &mut workloads).await?
            && let Some(action) =
                ask!(run, terminate::terminate_if_empty(view, it, volumes)).await?
        {
            match run.act(action).await? {
                Effect::Made => decide!(run, terminate::follow_up(view)).await?,
                Effect::Refused(error) => {
                    decide!(run, terminate::wait_or_give_up(it, Reason::Retrying(error))).await?
                }
            }
        }
    }
    Ok(())
}
