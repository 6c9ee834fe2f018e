//! Takes a node out of the load balancers that target it, without taking their last healthy target.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::context::read_all;
use crate::drain::Flight;
use crate::journal::Deregistered;
use crate::marks::EXCLUDED_FROM_BALANCERS;
use crate::model::{Balancer, BalancerTarget, GroupName, InstanceId, TargetHealth};
use crate::pass::Pass;
use crate::reason::Reason;
use crate::survey::View;
use crate::timing::{BALANCER_REACTS, CONNECTIONS_DRAIN, OTHER_TARGET_APPEARS, after, has_lasted};
use crate::{Error, Result};

const SERVING: [TargetHealth; 2] = [TargetHealth::Healthy, TargetHealth::Initial];
const REGISTERED: [TargetHealth; 3] =
    [TargetHealth::Healthy, TargetHealth::Initial, TargetHealth::Unhealthy];

/// How an instance's way out of its load balancers stands.
enum Left {
    At(Timestamp),
    /// This one cannot do without it; whether another target is warming up there.
    Needed(Balancer, bool),
    Refused(Reason),
}

#[derive(Default)]
pub(crate) struct Targets(Vec<(Balancer, Vec<BalancerTarget>)>);

impl Targets {
    fn of<'t>(
        &'t self,
        instance: &'t InstanceId,
    ) -> impl Iterator<Item = (&'t Balancer, &'t BalancerTarget)> {
        let all = self
            .0
            .iter()
            .flat_map(|(balancer, targets)| targets.iter().map(move |it| (balancer, it)));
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
            let has_other = |health| {
                targets.iter().any(|it| {
                    it.health == health
                        && it.instance != *instance
                        && !leaving.contains(&it.instance)
                })
            };
            let serves = targets
                .iter()
                .any(|it| it.instance == *instance && it.health == TargetHealth::Healthy);
            (serves && !has_other(TargetHealth::Healthy))
                .then(|| (balancer.clone(), has_other(TargetHealth::Initial)))
        })
    }
}

impl Pass<'_> {
    pub async fn read_targets(&self) -> Result<Targets> {
        let balancers = &self.roll.balancers;
        let targets = read_all(balancers.iter().map(|it| self.context.cloud.targets(it))).await?;
        Ok(Targets(balancers.iter().cloned().zip(targets).collect()))
    }

    /// Holds back each node's evictions until it gets no new requests.
    pub async fn leave_balancers(&mut self, flights: &mut [Flight]) -> Result<()> {
        let has_active = |flight: &Flight| flight.pods.iter().any(|it| it.pod.is_active());
        if self.roll.balancers.is_empty() || !flights.iter().any(has_active) {
            return Ok(());
        }
        let targets = self.read_targets().await?;
        for flight in flights.iter_mut().filter(|it| it.gate.is_none()) {
            let (group, instance, now) = (&flight.group, &flight.instance, self.now());
            flight.gate = match self.leave(group, instance, &targets).await? {
                Left::Refused(reason) => Some(reason),
                Left::Needed(balancer, other_is_warming) => {
                    let Some(drain) = self.drain_of(group, instance) else { continue };
                    let since = *drain.last_target_since.get_or_insert(now);
                    // With `externalTrafficPolicy: Local`, no other target turns healthy until a pod moves.
                    let is_hopeful =
                        other_is_warming || !has_lasted(since, OTHER_TARGET_APPEARS, now);
                    is_hopeful.then_some(Reason::LastHealthyTarget(balancer))
                }
                Left::At(left_at) => still_target(&targets, instance, &SERVING, left_at, now)
                    .map(|(reason, _)| reason),
            };
        }
        Ok(())
    }

    /// What the termination of an emptied node still waits for, and until when. For a refusal or a
    /// last target, the drain has the deadline.
    pub async fn finish_leaving_balancers(
        &mut self,
        group: &GroupName,
        instance: &InstanceId,
        targets: &Targets,
    ) -> Result<Option<(Reason, Timestamp)>> {
        if targets.of(instance).next().is_none() {
            return Ok(None);
        }
        let now = self.now();
        Ok(match self.leave(group, instance, targets).await? {
            Left::Refused(reason) => Some((reason, now)),
            Left::Needed(balancer, _) => Some((Reason::LastHealthyTarget(balancer), now)),
            // An unhealthy target may have connections yet, which drain once it is deregistered.
            Left::At(left_at) => still_target(targets, instance, &REGISTERED, left_at, now)
                .or_else(|| {
                    let until = after(left_at, CONNECTIONS_DRAIN);
                    let balancer =
                        targets.with(instance, TargetHealth::Draining).filter(|_| now < until)?;
                    Some((Reason::ConnectionsDraining(balancer), until))
                }),
        })
    }

    async fn leave(
        &mut self,
        group: &GroupName,
        instance: &InstanceId,
        targets: &Targets,
    ) -> Result<Left> {
        let now = self.now();
        let records = self.roll.groups.values();
        let leaving = records.flat_map(|record| {
            let left = record
                .drains
                .iter()
                .filter(|(_, it)| it.left_balancers_at.is_some())
                .map(|(id, _)| id);
            left.chain(record.members.iter().filter(|(_, it)| it.gone).map(|(id, _)| id))
        });
        let leaving: BTreeSet<_> = leaving.cloned().collect();
        let is_new = !leaving.contains(instance);
        // With no surge, a group's only instance gets a successor only once it has gone.
        let is_emptied = self.drain_of(group, instance).is_some_and(|it| it.emptied_at.is_some());
        let may_come = |(_, is_warming): &(Balancer, bool)| {
            let is_only = |view: View| view.limits.surge == 0 && view.expected <= 1;
            *is_warming || !is_emptied || !self.view(group).is_some_and(is_only)
        };
        if is_new
            && let Some((balancer, is_warming)) =
                targets.depends_on(instance, &leaving).filter(may_come)
        {
            return Ok(Left::Needed(balancer, is_warming));
        }
        let left_at = self.drain_of(group, instance).map_or(now, |it| {
            it.last_target_since = None;
            *it.left_balancers_at.get_or_insert(now)
        });

        // A controller's target groups follow the label; nobody but us deregisters from the group's own.
        let attached =
            self.readings.get(group).map(|it| it.balancers.as_slice()).unwrap_or_default();
        let registered: Vec<_> = (targets.of(instance))
            .filter(|(balancer, it)| attached.contains(balancer) && REGISTERED.contains(&it.health))
            .map(|(balancer, it)| Deregistered {
                balancer: balancer.clone(),
                instance: instance.clone(),
                port: it.port,
            })
            .collect();
        let node = self.nodes.of(instance).cloned();
        let is_unlabelled =
            node.as_ref().is_some_and(|it| !it.labels.contains_key(EXCLUDED_FROM_BALANCERS));
        if is_new || is_unlabelled || !registered.is_empty() {
            let unrecorded: Vec<_> = registered
                .iter()
                .filter(|it| !self.roll.deregistered.contains(it))
                .cloned()
                .collect();
            self.roll.deregistered.extend(unrecorded);
            self.commit().await?;
            self.mark_nodes().await?;
        }
        if let Some(error) = node.and_then(|it| self.refusals.get(it.name.as_str())) {
            return Ok(Left::Refused(Reason::Retrying(error.to_string())));
        }
        for target in registered {
            self.fence().await?;
            match self
                .context
                .cloud
                .set_registered(&target.balancer, instance, target.port, false)
                .await
            {
                // Surplus has to go all the same, and its group drains it at the termination.
                Err(Error::Denied { .. } | Error::Refused { .. }) if self.roll.is_restoring() => {
                    self.roll.balancers.retain(|it| *it != target.balancer);
                }
                Err(error @ Error::Refused { .. }) => {
                    return Ok(Left::Refused(Reason::Retrying(error.to_string())));
                }
                result => result?,
            }
        }
        Ok(Left::At(left_at))
    }

    /// Returns whether the target is in place.
    async fn register(&mut self, target: &Deregistered) -> Result<bool> {
        let (cloud, Deregistered { balancer, instance, port }) = (self.context.cloud, target);
        self.fence().await?;
        let result = cloud.set_registered(balancer, instance, *port, true).await;
        if let Err(Error::Denied { .. } | Error::Refused { .. }) = result {
            // What bars this call may have barred the deregistration too.
            let is_in_place = |it: &BalancerTarget| {
                it.instance == *instance && it.port == *port && REGISTERED.contains(&it.health)
            };
            if cloud.targets(balancer).await?.iter().any(is_in_place) {
                return Ok(true);
            }
        }
        self.unless_refused(format!("{instance} in {balancer}"), result)
    }

    /// Registers again the instances whose drain was called off.
    pub async fn rejoin_balancers(&mut self) -> Result<()> {
        for target in self.roll.deregistered.clone() {
            let record =
                self.roll.groups.values().find(|it| it.members.contains_key(&target.instance));
            if record.is_some_and(|it| {
                it.drains.get(&target.instance).is_some_and(|it| it.left_balancers_at.is_some())
            }) {
                continue;
            }
            let survives = record.is_some_and(|it| !it.members[&target.instance].gone);
            if survives && !self.register(&target).await? {
                continue;
            }
            // A late call from a superseded invocation could still take it out again.
            if !survives || self.now() >= self.roll.calm_at {
                self.roll.deregistered.retain(|it| *it != target);
            }
        }
        Ok(())
    }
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
