//! What stands in a roll's way, found before anything is changed (promise 7).

pub mod autoscaler;
mod cluster_index;
mod disks;
pub mod enrol;
pub mod figures;
mod fit_warning;
pub mod leftovers;
pub mod lost_journal;
pub mod managed;
pub mod nodes;
pub mod own_node;
mod pod_findings;
mod profile;
pub mod receiver;
pub mod rights;
mod roles;
pub mod selection;
mod spread;

use self::rights::{check_permissions, permissions};
use crate::decide::prelude::*;
use crate::decide::view::{GroupView, group_view, group_views};

/// Kubernetes' own limits for one cluster.
pub const MOST_NODES: u64 = 5_000;
pub const MOST_PODS: u64 = 150_000;

/// Whether the rest of the preflight can read what it needs.
pub fn can_examine(roll: &Roll, input: &Input, out: &mut Decision) -> Asked<bool> {
    if !check_permissions(roll, input, out, &permissions(input.request))? {
        return Ok(false);
    }
    let size = *input.size()?;
    // A roll that is taken over is exempt, since its surge may be what passes the limit.
    let is_too_large = (size.nodes > MOST_NODES || size.pods > MOST_PODS) && roll.groups.is_empty();
    if is_too_large {
        let cluster = Subject::Cluster(input.request.cluster.clone());
        out.find(Weight::Blocker, cluster, Concern::TooLarge(size));
    }
    Ok(!is_too_large)
}

pub fn check_alarms(input: &Input) -> Asked<Vec<Notice>> {
    let names = &input.request.alarms;
    let alarms = if names.is_empty() { &[] } else { input.alarms(names.clone())?.as_slice() };
    if let Some(unknown) = names.iter().find(|name| alarms.iter().all(|it| it.name != **name)) {
        return Err(Mistake::Alarm(unknown.clone()).into());
    }
    let firing = alarms.iter().filter(|it| it.firing && !input.request.roll_back).cloned();
    let concerns = firing.map(|it| (Subject::Alarm(it.name), Concern::AlarmFiring(it.reason)));
    Ok(concerns.map(|(it, concern)| Notice::Found(Weight::Blocker, it, concern)).collect())
}

/// What makes a whole group unsafe to roll.
pub fn check_group(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    group: &Group,
    options: &Options,
) -> Asked<()> {
    let view = group_view(roll, input, &group.name);
    let Some(view) = view.filter(|view| view.to_replace() > 0 || view.role != Role::Rolls) else {
        return Ok(());
    };
    let refresh = input.running_refresh(group.name.clone())?;
    let mut refusals: Vec<_> = refresh.iter().cloned().map(Concern::Refreshing).collect();
    // A missing right to read activities shows now, and not when a launch has failed.
    input.launch_failure(group.name.clone(), input.now())?;
    match managed::refusal(roll.group(&group.name), input, group, options)? {
        // That is a reason to retire a group, and only a launch ends it in the one that takes the pods.
        Some(Concern::NotActive(status))
            if status == Nodegroup::DEGRADED && view.role != Role::Rolls =>
        {
            out.find(Weight::Warning, view.subject(), Concern::NotActive(status))
        }
        other => refusals.extend(other),
    }
    if view.is_retiring() {
        let kept = view.role.receiver().and_then(|it| input.groups.get(it)).map(|it| &it.balancers);
        let stranded =
            group.balancers.iter().filter(|it| kept.is_none_or(|kept| !kept.contains(it)));
        refusals.extend(stranded.cloned().map(Concern::OnlyOnOldGroup));
    }
    let record = roll.group(&group.name);
    let is_inherited =
        |process: &str| record.settings.inherited_suspensions.iter().any(|it| it == process);
    let needed = if view.is_retiring() { &["Terminate"][..] } else { &["Launch", "Terminate"] };
    let suspended = needed.iter().copied().filter(|it| group.suspended.contains(*it));
    refusals.extend(suspended.filter(|it| !is_inherited(it)).map(Concern::Suspended));
    refusals.extend((!group.counts_instances).then_some(Concern::Weighted));
    refusals.extend(group.has_warm_pool.then_some(Concern::WarmPool));
    if group.checks_balancers && !group.balancers.is_empty() && !view.role.receives() {
        out.find(Weight::Warning, view.subject(), Concern::ElbHealthChecks);
    }
    let skips = !refusals.is_empty()
        && view.role == Role::Rolls
        && input.request.of(&group.name).on_blocked == OnBlocked::Skip;
    record.members.values_mut().for_each(|member| member.blocked |= skips);
    let weight = if skips { Weight::Skipped } else { Weight::Blocker };
    refusals.into_iter().for_each(|it| out.find(weight, view.subject(), it));
    Ok(())
}

/// Whether the group is retiring, and has nodes or sizes left.
pub fn is_to_retire(input: &Input, view: &GroupView) -> bool {
    let is_open = |it: &Group| it.max > it.least_max() || it.desired > 0;
    view.role.empties() && (view.live() > 0 || input.groups.get(&view.name).is_some_and(is_open))
}

pub fn drop_untouched_groups(roll: &mut Roll, input: &Input, history: &mut History) {
    let views = group_views(roll, input);
    let retires = views.iter().any(|it| is_to_retire(input, it));
    for view in views {
        let record = roll.group(&view.name);
        record.remaining = view.count(|it| it.outdated.is_some());
        if view.to_replace() > 0 || record.has_changes() || (retires && view.role != Role::Rolls) {
            history.leftovers.remove(&view.name);
        } else {
            roll.outdated_elsewhere += view.count(|it| it.outdated.is_some());
            roll.groups.remove(&view.name);
        }
    }
}

#[cfg(test)]
mod tests;
