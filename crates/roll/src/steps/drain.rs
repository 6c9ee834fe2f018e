//! CordonAndDrain: chooses nodes, cordons them, takes them out of load balancers and evicts pods.

use super::capacity::{apply_replicas, recount, take_back_replicas};
use super::nodes::{leave_balancers, mark_nodes};
use super::prelude::*;
use crate::decide::choose::{Look, Search, Started};
use crate::decide::draining::DrainingNode;
use crate::decide::evict::{extra_replica, round};
use crate::decide::placement::Known;
use crate::decide::workloads::recovery;

/// Moves every draining node as far as it can go, and starts those that there is room for.
pub(super) async fn cordon_and_drain(run: &mut Runner<'_>) -> Result<()> {
    // A count takes its list to be as new as this call.
    run.observer.forget_pods();
    let budgets = run.read(|input| input.budgets().cloned()).await?;
    let known =
        &mut Known { workloads: recount(run, &budgets).await?, budgets, ..Known::default() };
    for view in &run.views() {
        ask!(run, vetting::vet_group(view), known).await?;
    }
    if matches!(run.roll.phase, RollPhase::Stopping { .. }) {
        return Ok(());
    }

    ask!(run, draining::read_draining_pods(), &mut known.pods).await?;
    let started = choose_nodes(run, known).await?;
    mark_nodes(run).await?;
    run.decide(|_, _, out| choose::announce(out, started, &mut known.pods)).await?;
    ask!(run, draining::read_draining_pods(), &mut known.pods).await?;
    let pods = std::mem::take(&mut known.pods);
    let mut hosts = decide!(run, draining::draining_nodes(pods)).await?;

    take_back_replicas(run, extra_replica::spent_replicas(&run.roll, &hosts)).await?;
    stop_traffic(run, &mut hosts).await?;
    evict_pods(run, &mut hosts, known).await?;
    for host in &hosts {
        if let Some(problem) = ask!(run, settle::settle_drain(host)).await? {
            decide!(run, settle::give_up_on(&host.group, &host.instance, problem)).await?;
        }
    }
    recovery::forget_recovered(&mut run.roll);
    Ok(())
}

async fn choose_nodes(run: &mut Runner<'_>, known: &mut Known) -> Result<Started> {
    let (mut started, mut is_first) = (Started::new(), true);
    for view in run.views() {
        ask!(run, choose::read_likely(&view), &mut known.pods).await?;
        let mut search = Search::new(view);
        // One node is always looked at, or slow reads would stop the roll for good.
        while is_first || !run.context.out_of_time() {
            let look = ask!(run, choose::look(&search), known).await?;
            is_first &= look == Look::NoMore;
            if !decide!(run, choose::start_or_hold(look, &mut search, &mut started)).await? {
                break;
            }
        }
        decide!(run, choose::handle_held(search)).await?;
    }
    started.extend(ask!(run, hooks::release_drains(), &mut known.pods).await?);
    run.decide(|_, _, out| out.has_intent = !started.is_empty()).await.map(|()| started)
}

/// Holds back each node's evictions until it gets no new requests.
async fn stop_traffic(run: &mut Runner<'_>, hosts: &mut [DrainingNode]) -> Result<()> {
    if run.roll.balancers.is_empty() || !hosts.iter().any(DrainingNode::has_active_pods) {
        return Ok(());
    }
    let targets = &ask!(run, balancers::read_targets()).await?;
    for host in hosts.iter_mut().filter(|it| it.wait_reason.is_none()) {
        let now = run.context.now();
        let left = leave_balancers(run, &host.group, &host.instance, targets).await?;
        host.wait_reason = balancers::eviction_wait(&mut run.roll, host, left, targets, now);
    }
    Ok(())
}

async fn evict_pods(
    run: &mut Runner<'_>,
    hosts: &mut [DrainingNode],
    known: &mut Known,
) -> Result<()> {
    let (due, mut waits) = evict::due_pods(&run.input(), hosts);
    ask!(run, extra_replica::plan_extra_replicas(&due), &mut known.workloads).await?;
    apply_replicas(run).await?;
    ask!(run, evict::count_hopeful(&due), known).await?;
    let round = ask!(run, round::pick(hosts, &due), known).await?;
    let actions = decide!(run, evict::intend_evictions(&round, known)).await?;
    let (mut effects, began) = (Vec::new(), run.context.now());
    for batch in actions.chunks(PARALLEL_CALLS) {
        // Or slow reads would stop the roll for good.
        if has_lasted(began, LEAST_EVICTING, run.context.now()) && run.is_out_of_time() {
            break;
        }
        effects.extend(run.act_all(batch).await?);
    }
    let (more, progressed) = decide!(run, evict::after_round(round, effects, known)).await?;
    waits.extend(more);
    evict::note_round(hosts, waits, &progressed);
    Ok(())
}
