//! Takes a node out of the load balancers that target it, without taking their last healthy target.

pub mod search;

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
        Left::At(at) => {
            let wait = still_target(targets, &host.instance, &SERVING, at, now);
            Some(wait.or_else(|| new_connections(roll, &host.group, &host.instance, now))?.0)
        }
    }
}

/// What the termination of an emptied node still waits for, and until when. For a refusal or a
/// last target, the drain has the deadline.
pub fn termination_wait(
    roll: &Roll,
    group: &GroupName,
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
            let wait = still_target(targets, instance, &REGISTERED, left_at, now);
            wait.or_else(|| new_connections(roll, group, instance, now)).or_else(|| {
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

    note_network_exit(roll, group, instance, targets, now);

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

/// Whether it is a target, or has just been one.
pub fn concerns(roll: &Roll, group: &GroupName, instance: &InstanceId, targets: &Targets) -> bool {
    targets.of(instance).next().is_some() || network_exit(roll, group, instance).is_some()
}

fn network_exit<'r>(
    roll: &'r Roll,
    group: &GroupName,
    instance: &InstanceId,
) -> Option<&'r NetworkExit> {
    roll.groups.get(group)?.members.get(instance)?.network_exit.as_ref()
}

/// With a short deregistration delay, the target is gone from the list long before its connections.
fn note_network_exit(
    roll: &mut Roll,
    group: &GroupName,
    instance: &InstanceId,
    targets: &Targets,
    now: Timestamp,
) {
    let with = |health| {
        let mut network =
            targets.of(instance).filter(|(it, _)| roll.network_balancers.contains(it));
        network.find(|(_, it)| it.health == health).map(|(balancer, _)| balancer.clone())
    };
    let (serving, draining) = (with(TargetHealth::Healthy), with(TargetHealth::Draining));
    let exit = &mut roll.group(group).member(instance).network_exit;
    *exit = match (serving, exit.take()) {
        (Some(balancer), _) => Some(NetworkExit { balancer, deregistered_at: None }),
        (None, Some(it)) => {
            Some(NetworkExit { deregistered_at: it.deregistered_at.or(Some(now)), ..it })
        }
        (None, None) => {
            draining.map(|balancer| NetworkExit { balancer, deregistered_at: Some(now) })
        }
    };
}

fn new_connections(
    roll: &Roll,
    group: &GroupName,
    instance: &InstanceId,
    now: Timestamp,
) -> Option<(Reason, Timestamp)> {
    let NetworkExit { balancer, deregistered_at } = network_exit(roll, group, instance)?.clone();
    let until = after(deregistered_at?, NEW_CONNECTIONS_END);
    (now < until).then_some((Reason::NewConnections { balancer, until }, until))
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

#[cfg(test)]
mod tests;
