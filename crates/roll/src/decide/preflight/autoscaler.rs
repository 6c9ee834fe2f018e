//! Records the autoscaler's replica count, for `pauseAutoscaler`.

use crate::decide::prelude::*;

pub fn plan_autoscaler_pause(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    options: &Options,
) -> Asked<()> {
    let Some(workload) = input.request.pause_autoscaler.clone() else { return Ok(()) };
    let Some(found) = *input.replicas(workload.clone())? else {
        return Err(Mistake::Autoscaler(workload).into());
    };
    // An unfinished roll's record stands, unless it has been put back since.
    roll.scaled.retain(|it| {
        it.workload != workload || (it.state != Scaling::TakenBack && found == it.ours)
    });
    let original =
        if found == 0 { options.predecessor.autoscaler_replicas.unwrap_or(0) } else { found };
    if original > 0 && !roll.is_scaling(&workload) {
        if found == 0 {
            let subject = Subject::Workload(workload.clone());
            out.find(Weight::Adopted, subject, Concern::AutoscalerAtZero(original));
        }
        roll.scaled.push(Scaled::planned(workload, original, None, input.now()));
    }
    Ok(())
}
