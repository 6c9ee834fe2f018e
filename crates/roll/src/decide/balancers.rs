//! Takes a node out of the load balancers that target it, without taking their last healthy target.

use crate::decide::draining::DrainingNode;
use crate::decide::marks::patch::EXCLUDED_FROM_BALANCERS;
use crate::decide::prelude::*;
use crate::decide::view::{GroupView, group_view};

const SERVING: [TargetHealth; 2] = [TargetHealth::Healthy, TargetHealth::Initial];
const REGISTERED: [TargetHealth; 3] =
    [TargetHealth::Healthy, TargetHealth::Initial, TargetHealth::Unhealthy];

/// How an instance's way out of its load balancers stands.
#[derive(Debug, PartialEq)]
pub enum Left {
    At(Timestamp),
    /// This one cannot do without it; whether another target is warming up there.
    Needed(Balancer, bool),
    Refused(Error),
}

#[derive(Default)]
pub struct Targets(Vec<(Balancer, Vec<BalancerTarget>)>);

impl Targets {
    fn of<'t>(
        &'t self,
        instance: &'t InstanceId,
    ) -> impl Iterator<Item = (&'t Balancer, &'t BalancerTarget)> {
        let all =
            self.0.iter().flat_map(|(balancer, all)| all.iter().map(move |it| (balancer, it)));
        all.filter(move |(_, target)| target.instance == *instance)
    }

    pub fn has(&self, instance: &InstanceId) -> bool {
        self.of(instance).next().is_some()
    }

    fn with(&self, instance: &InstanceId, health: TargetHealth) -> Option<Balancer> {
        self.of(instance).find(|(_, it)| it.health == health).map(|(balancer, _)| balancer.clone())
    }

    /// A balancer that only this instance serves, and whether another target is warming up there.
    fn depends_on(
        &self,
        instance: &InstanceId,
        leaving: &BTreeSet<InstanceId>,
    ) -> Option<(Balancer, bool)> {
        self.0.iter().find_map(|(balancer, targets)| {
            let with = |health| targets.iter().filter(move |it| it.health == health);
            let is_other = |id: &InstanceId| id != instance && !leaving.contains(id);
            let has_other = |health| with(health).any(|it| is_other(&it.instance));
            let serves = with(TargetHealth::Healthy).any(|it| it.instance == *instance);
            (serves && !has_other(TargetHealth::Healthy))
                .then(|| (balancer.clone(), has_other(TargetHealth::Initial)))
        })
    }
}

/// What it takes for an instance to leave its load balancers.
pub struct Exit {
    pub at: Timestamp,
    pub node: Option<NodeName>,
    /// Whether anything is still to be done, the node's label first.
    pub is_due: bool,
    pub registered: Vec<Deregistered>,
}

pub fn read_targets(roll: &Roll, input: &Input, _: &mut Decision) -> Asked<Targets> {
    let targets = input.targets(roll.balancers.clone())?.iter().cloned();
    Ok(Targets(roll.balancers.iter().cloned().zip(targets).collect()))
}

/// A node's evictions wait until it gets no new requests.
pub fn eviction_wait(
    roll: &mut Roll,
    host: &DrainingNode,
    left: Left,
    targets: &Targets,
    now: Timestamp,
) -> Option<Reason> {
    match left {
        Left::Refused(error) => Some(Reason::Retrying(error)),
        Left::Needed(balancer, other_is_warming) => {
            let traffic = &mut roll.drain_of(&host.group, &host.instance)?.traffic;
            let since = traffic.last_target_since().unwrap_or(now);
            *traffic = Traffic::LastTarget { since };
            // With `externalTrafficPolicy: Local`, no other target turns healthy until a pod moves.
            let is_hopeful = other_is_warming || !has_lasted(since, OTHER_TARGET_APPEARS, now);
            is_hopeful.then_some(Reason::LastHealthyTarget(balancer))
        }
        Left::At(at) => Some(still_target(targets, &host.instance, &SERVING, at, now)?.0),
    }
}

/// What the termination of an emptied node still waits for, and until when. For a refusal or a
/// last target, the drain has the deadline.
pub fn termination_wait(
    instance: &InstanceId,
    left: Left,
    targets: &Targets,
    now: Timestamp,
) -> Option<(Reason, Timestamp)> {
    match left {
        Left::Refused(error) => Some((Reason::Retrying(error), now)),
        Left::Needed(balancer, _) => Some((Reason::LastHealthyTarget(balancer), now)),
        // An unhealthy target may have connections yet, which drain once it is deregistered.
        Left::At(left_at) => {
            still_target(targets, instance, &REGISTERED, left_at, now).or_else(|| {
                let until = after(left_at, CONNECTIONS_DRAIN);
                let balancer =
                    targets.with(instance, TargetHealth::Draining).filter(|_| now < until)?;
                Some((Reason::ConnectionsDraining(balancer), until))
            })
        }
    }
}

/// `Err` while a load balancer cannot do without the instance.
pub fn leave(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    group: &GroupName,
    instance: &InstanceId,
    targets: &Targets,
) -> std::result::Result<Exit, Left> {
    let now = input.now();
    let records = roll.groups.values();
    let leaving = records.flat_map(|record| {
        let left = record.drains.iter().filter(|(_, it)| it.has_left()).map(|(id, _)| id);
        left.chain(record.members.iter().filter(|(_, it)| it.is_gone()).map(|(id, _)| id))
    });
    let leaving: BTreeSet<_> = leaving.cloned().collect();
    let is_new = !leaving.contains(instance);
    // With no surge, a group's only instance gets a successor only once it has gone.
    let is_emptied = roll.drain_of(group, instance).is_some_and(|it| it.is_emptied());
    let may_come = |(_, is_warming): &(Balancer, bool)| {
        let is_only = |view: GroupView| view.limits.surge == 0 && view.expected <= 1;
        *is_warming || !is_emptied || !group_view(roll, input, group).is_some_and(is_only)
    };
    if is_new
        && let Some((balancer, is_warming)) =
            targets.depends_on(instance, &leaving).filter(may_come)
    {
        return Err(Left::Needed(balancer, is_warming));
    }
    let drain = roll.drain_of(group, instance);
    let at = drain.as_ref().and_then(|it| it.traffic.left_at()).unwrap_or(now);
    drain.into_iter().for_each(|it| it.traffic = Traffic::Left { at });

    // A controller's target groups follow the label; nobody but us deregisters from the group's own.
    let attached = input.groups.get(group).map(|it| it.balancers.as_slice()).unwrap_or_default();
    let registered: Vec<_> = (targets.of(instance))
        .filter(|(balancer, it)| attached.contains(balancer) && REGISTERED.contains(&it.health))
        .map(|(balancer, it)| Deregistered {
            balancer: balancer.clone(),
            instance: instance.clone(),
            port: it.port,
        })
        .collect();
    let node = input.nodes.of(instance);
    let is_unlabelled = node.is_some_and(|it| !it.labels.contains_key(EXCLUDED_FROM_BALANCERS));
    out.has_intent = is_new || is_unlabelled || !registered.is_empty();
    for target in &registered {
        if !roll.deregistered.contains(target) {
            roll.deregistered.push(target.clone());
        }
    }
    Ok(Exit { at, node: node.map(|it| it.name.clone()), is_due: out.has_intent, registered })
}

fn still_target(
    targets: &Targets,
    instance: &InstanceId,
    states: &[TargetHealth],
    left_at: Timestamp,
    now: Timestamp,
) -> Option<(Reason, Timestamp)> {
    let until = after(left_at, BALANCER_REACTS);
    let balancer = states.iter().find_map(|health| targets.with(instance, *health));
    balancer.filter(|_| now < until).map(|balancer| (Reason::StillTarget(balancer), until))
}

/// The targets that we took out and whose drain is over, each with whether its instance survives.
pub fn called_off(roll: &Roll) -> Vec<(Deregistered, bool)> {
    let judge = |target: &Deregistered| {
        let record = roll.groups.values().find(|it| it.members.contains_key(&target.instance));
        let drain = record.and_then(|it| it.drains.get(&target.instance));
        let survives = record.is_some_and(|it| it.present(&target.instance).is_some());
        drain.is_none_or(|it| !it.has_left()).then(|| (target.clone(), survives))
    };
    roll.deregistered.iter().filter_map(judge).collect()
}

pub fn is_registered(input: &Input, target: &Deregistered) -> Asked<bool> {
    let mut all = input.targets(vec![target.balancer.clone()])?.iter().flatten();
    Ok(all.any(|it| {
        it.instance == target.instance && it.port == target.port && REGISTERED.contains(&it.health)
    }))
}

pub fn forget_target(roll: &mut Roll, target: &Deregistered, survives: bool, now: Timestamp) {
    // A late call from a superseded invocation could still take it out again.
    if !survives || now >= roll.calls_settle_at {
        roll.deregistered.retain(|it| it != target);
    }
}

/// Records those that target the roll's instances.
pub fn find_balancers(roll: &mut Roll, input: &Input, _: &mut Decision) -> Asked<()> {
    let groups: Vec<_> = roll.groups.keys().filter_map(|name| input.groups.get(name)).collect();
    let instances = groups.iter().flat_map(|group| &group.instances);
    let ours: BTreeSet<_> =
        instances.filter(|it| it.state != Lifecycle::Terminating).map(|it| &it.id).collect();
    let mut found: BTreeSet<_> = groups.iter().flat_map(|group| group.balancers.clone()).collect();
    found.extend(roll.balancers.iter().cloned());
    // Such a group would replace a deregistered instance undrained. AWS drains it at termination.
    let checked = groups.iter().filter(|group| group.checks_balancers);
    let left_to_aws: BTreeSet<_> = checked.flat_map(|group| &group.balancers).collect();
    let mut others = input.balancers()?.clone();
    // A plan has now shown that it may list them, and has no use for their targets.
    others.retain(|it| !found.contains(it) && !input.request.dry_run);
    let targets = input.targets(others.clone())?;
    for (balancer, targets) in others.into_iter().zip(targets) {
        if targets.iter().any(|it| ours.contains(&it.instance)) {
            found.insert(balancer);
        }
    }
    roll.balancers = found.into_iter().filter(|it| !left_to_aws.contains(it)).collect();
    Ok(())
}

#[cfg(test)]
mod tests;
