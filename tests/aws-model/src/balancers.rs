//! Target groups and classic load balancers. A target's state follows from the time.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use crate::{ACCOUNT_ID, Account, ApiError, Ec2State, Instance, Page, Paging};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BalancerKind {
    TargetGroup,
    /// Its targets are pods, so it takes no instances.
    IpTargetGroup,
    Classic,
}

/// That of every cluster.
pub const VPC: &str = "vpc-0a1b2c3d4e5f60718";
const NETWORK_LINGERS: SignedDuration = SignedDuration::from_mins(2);
/// An account's reads: 40 at once, then 10 a second.
const READ_GAP: SignedDuration = SignedDuration::from_millis(100);
const READS_AT_ONCE: i32 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    Application,
    Network,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Balancer {
    /// A target group's ARN or a classic one's name. Set by `Account::add_balancer`.
    pub id: String,
    pub name: String,
    pub kind: BalancerKind,
    pub port: u16,
    pub vpc: String,
    /// The kind of load balancer that a target group belongs to, if any.
    pub owner: Option<Owner>,
    /// How long a target must pass its check to count as healthy.
    pub health_delay: SignedDuration,
    pub deregistration_delay: SignedDuration,
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetState {
    Initial,
    Healthy,
    Unhealthy,
    Draining,
    Unused,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetHealth {
    pub instance: String,
    pub state: TargetState,
}

#[derive(Clone, Copy, Debug)]
enum Target {
    RegisteredAt(Timestamp),
    DrainingUntil(Timestamp),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Balancers {
    all: BTreeMap<String, (Balancer, BTreeMap<String, Target>)>,
    /// When an instance last began to pass its check; `None` while it fails.
    passing_since: BTreeMap<String, Option<Timestamp>>,
    /// When an instance last stopped being a healthy target of a network load balancer.
    left_network_at: BTreeMap<String, Timestamp>,
    /// When the reads so far will have been refilled; Classic's come second.
    refilled_at: [Timestamp; 2],
}

impl Balancer {
    pub fn new(name: &str, kind: BalancerKind) -> Self {
        Self {
            id: String::new(),
            name: name.to_owned(),
            kind,
            port: 30080,
            vpc: VPC.to_owned(),
            owner: Some(Owner::Application),
            health_delay: SignedDuration::from_secs(30),
            deregistration_delay: SignedDuration::from_secs(300),
            tags: BTreeMap::new(),
        }
    }
}

impl TargetState {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Initial => "initial",
            Self::Healthy => "healthy",
            Self::Unhealthy => "unhealthy",
            Self::Draining => "draining",
            Self::Unused => "unused",
        }
    }

    /// A classic load balancer calls a draining instance InService.
    pub fn as_classic_str(self) -> &'static str {
        match self {
            Self::Healthy | Self::Draining => "InService",
            Self::Initial | Self::Unhealthy | Self::Unused => "OutOfService",
        }
    }
}

impl Balancers {
    pub fn forget(&mut self, instance: &str) {
        self.passing_since.remove(instance);
        for (_, targets) in self.all.values_mut() {
            targets.remove(instance);
        }
    }

    fn register(&mut self, id: &str, instance: &str, at: Timestamp) {
        if let Some((_, targets)) = self.all.get_mut(id)
            && !matches!(targets.get(instance), Some(Target::RegisteredAt(_)))
        {
            targets.insert(instance.to_owned(), Target::RegisteredAt(at));
        }
    }

    /// Returns when the draining ends.
    fn deregister(&mut self, id: &str, instance: &str, now: Timestamp) -> Option<Timestamp> {
        let (balancer, targets) = self.all.get_mut(id)?;
        let target = targets.get_mut(instance)?;
        let until = match *target {
            Target::RegisteredAt(_) => now + balancer.deregistration_delay,
            Target::DrainingUntil(until) => until,
        };
        *target = Target::DrainingUntil(until);
        Some(until)
    }
}

/// `id` is a target group's ARN or a classic load balancer's name: the same methods serve both.
impl Account {
    /// Returns its id. Attach it by naming that in a group before seeding the group.
    pub fn add_balancer(&mut self, mut balancer: Balancer) -> String {
        let id = if balancer.kind == BalancerKind::Classic {
            balancer.name.clone()
        } else {
            let serial = self.next_serial();
            format!(
                "arn:aws:elasticloadbalancing:{}:{ACCOUNT_ID}:targetgroup/{}/{serial:016x}",
                self.region, balancer.name
            )
        };
        balancer.id = id.clone();
        self.balancers.all.insert(id.clone(), (balancer, BTreeMap::new()));
        id
    }

    /// Registers a target that has been there long enough to be healthy.
    pub fn seed_target(&mut self, id: &str, instance: &str) {
        assert!(self.balancers.all.contains_key(id), "no load balancer {id}");
        self.balancers.register(id, instance, Timestamp::MIN);
    }

    /// Instances pass until told otherwise.
    pub fn set_passes_health_check(&mut self, instance: &str, passes: bool) {
        let failing = self.balancers.passing_since.get(instance) == Some(&None);
        if passes == failing {
            self.balancers.passing_since.insert(instance.to_owned(), passes.then_some(self.now));
        }
    }

    pub fn balancers(&self) -> impl Iterator<Item = &Balancer> {
        self.balancers.all.values().map(|(balancer, _)| balancer)
    }

    pub fn balancer(&self, id: &str) -> Result<&Balancer, ApiError> {
        self.balancers.all.get(id).map(|(balancer, _)| balancer).ok_or_else(|| not_found(id))
    }

    /// `None` if the instance is neither registered nor draining.
    pub fn target_state(&self, id: &str, instance: &str) -> Option<TargetState> {
        let (balancer, targets) = self.balancers.all.get(id)?;
        let registered = match *targets.get(instance)? {
            Target::DrainingUntil(until) => {
                return (self.now < until).then_some(TargetState::Draining);
            }
            Target::RegisteredAt(at) => at,
        };
        let recent = |since: Timestamp| self.now.duration_since(since) < balancer.health_delay;
        let check = self.balancers.passing_since.get(instance);
        Some(if self.instance(instance)?.state != Ec2State::Running {
            TargetState::Unused
        } else if recent(registered) {
            TargetState::Initial
        } else if check.is_some_and(|since| since.is_none_or(recent)) {
            TargetState::Unhealthy
        } else {
            TargetState::Healthy
        })
    }

    /// From a network load balancer that it has left, however short the deregistration delay.
    pub fn gets_new_connections(&self, instance: &str) -> bool {
        self.balancers
            .left_network_at
            .get(instance)
            .is_some_and(|at| self.now < *at + NETWORK_LINGERS)
    }

    /// Takes one read out of the account's allowance. Returns whether there was one.
    pub fn allows_balancer_read(&mut self, classic: bool) -> bool {
        let refilled_at = &mut self.balancers.refilled_at[usize::from(classic)];
        let after = (*refilled_at).max(self.now) + READ_GAP;
        let is_allowed = after <= self.now + READ_GAP * READS_AT_ONCE;
        if is_allowed {
            *refilled_at = after;
        }
        is_allowed
    }

    pub fn describe_target_groups(
        &self,
        arns: &[String],
        paging: &Paging,
    ) -> Result<Page<Balancer>, ApiError> {
        self.describe_balancers(false, arns, paging)
    }

    pub fn describe_classic_load_balancers(
        &self,
        names: &[String],
        paging: &Paging,
    ) -> Result<Page<Balancer>, ApiError> {
        self.describe_balancers(true, names, paging)
    }

    /// No `instances` means all targets. One that is named and not registered is `Unused`.
    pub fn describe_target_health(
        &self,
        id: &str,
        instances: &[String],
    ) -> Result<Vec<TargetHealth>, ApiError> {
        let (_, targets) = self.balancers.all.get(id).ok_or_else(|| not_found(id))?;
        let health = |instance: &String, state| TargetHealth { instance: instance.clone(), state };
        Ok(if instances.is_empty() {
            targets
                .keys()
                .filter_map(|instance| Some(health(instance, self.target_state(id, instance)?)))
                .collect()
        } else {
            let state =
                |instance: &str| self.target_state(id, instance).unwrap_or(TargetState::Unused);
            instances.iter().map(|instance| health(instance, state(instance))).collect()
        })
    }

    pub fn register_targets(&mut self, id: &str, instances: &[String]) -> Result<(), ApiError> {
        let kind = self.balancer(id)?.kind;
        for instance in instances {
            let running =
                self.instance(instance).is_some_and(|found| found.state == Ec2State::Running);
            if !running || kind == BalancerKind::IpTargetGroup {
                let code =
                    if kind == BalancerKind::Classic { "InvalidInstance" } else { "InvalidTarget" };
                let message = format!(
                    "The following targets are not in a running state and cannot be registered: '{instance}'"
                );
                return Err(ApiError::new(400, code, message));
            }
        }
        for instance in instances {
            self.balancers.register(id, instance, self.now);
        }
        Ok(())
    }

    /// Succeeds for a target that is absent.
    pub fn deregister_targets(&mut self, id: &str, instances: &[String]) -> Result<(), ApiError> {
        self.balancer(id)?;
        for instance in instances {
            let is_network = self.balancer(id)?.owner == Some(Owner::Network);
            if is_network && self.target_state(id, instance) == Some(TargetState::Healthy) {
                self.balancers.left_network_at.insert(instance.clone(), self.now);
            }
            self.balancers.deregister(id, instance, self.now);
            let group = self.instance(instance).and_then(|it| self.group(&it.group));
            if group.is_some_and(|group| {
                let mut attached = group.target_groups.iter().chain(&group.classic_balancers);
                group.checks_balancers && attached.any(|it| it == id)
            }) {
                self.edit_instance(instance, |it| it.healthy = false);
            }
        }
        Ok(())
    }

    fn describe_balancers(
        &self,
        classic: bool,
        ids: &[String],
        paging: &Paging,
    ) -> Result<Page<Balancer>, ApiError> {
        for id in ids {
            self.balancer(id)?;
        }
        let found = self.balancers().filter(|balancer| {
            (balancer.kind == BalancerKind::Classic) == classic
                && (ids.is_empty() || ids.contains(&balancer.id))
        });
        let size = paging.size(400, 400, self.quirks.page_size)?;
        paging.by_key(found.cloned(), size, |balancer| balancer.id.as_str())
    }

    pub(crate) fn join_attached_balancers(&mut self, instance: &Instance, at: Timestamp) {
        if let Some(state) = self.groups.get(&instance.group)
            && state.group.runs("AddToLoadBalancer")
        {
            for id in state.group.target_groups.iter().chain(&state.group.classic_balancers) {
                self.balancers.register(id, &instance.id, at);
            }
        }
    }

    /// Returns how long the draining still takes.
    pub(crate) fn leave_attached_balancers(&mut self, instance: &Instance) -> SignedDuration {
        let mut end = self.now;
        if let Some(state) = self.groups.get(&instance.group) {
            for id in state.group.target_groups.iter().chain(&state.group.classic_balancers) {
                end = end.max(self.balancers.deregister(id, &instance.id, self.now).unwrap_or(end));
            }
        }
        end.duration_since(self.now)
    }
}

fn not_found(id: &str) -> ApiError {
    if id.starts_with("arn:") {
        ApiError::new(400, "TargetGroupNotFound", "One or more target groups not found")
    } else {
        ApiError::new(
            400,
            "LoadBalancerNotFound",
            format!("There is no ACTIVE Load Balancer named '{id}'"),
        )
    }
}
