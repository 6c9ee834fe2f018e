//! A load balancer whose targets are instances.

use aws_model::{Balancer, BalancerKind, Owner};

use crate::span;

#[derive(Clone, Debug)]
pub struct BalancerSpec {
    pub(crate) balancer: Balancer,
    pub(crate) group: Option<String>,
    pub(crate) local_to: Option<String>,
}

/// A target group that a controller fills with every node that lacks the exclusion label.
/// Targets turn healthy in 10 s, and drain for 30 s.
pub fn balancer(name: &str) -> BalancerSpec {
    let balancer = Balancer::new(name, BalancerKind::TargetGroup);
    BalancerSpec { balancer, group: None, local_to: None }.healthy_after("10s").drains_for("30s")
}

impl BalancerSpec {
    pub fn classic(mut self) -> Self {
        self.balancer.kind = BalancerKind::Classic;
        self
    }

    /// It sends a target that has left new connections for two more minutes.
    pub fn network(mut self) -> Self {
        self.balancer.owner = Some(Owner::Network);
        self
    }

    /// The group registers its instances, and no controller is involved.
    pub fn attached_to(mut self, group: &str) -> Self {
        self.group = Some(group.to_owned());
        self
    }

    /// `externalTrafficPolicy: Local`: only nodes with a ready pod of this workload pass health
    /// checks, those of the world's other balancers included.
    pub fn local_to(mut self, workload: &str) -> Self {
        self.local_to = Some(workload.to_owned());
        self
    }

    pub fn healthy_after(mut self, time: &str) -> Self {
        self.balancer.health_delay = span(time);
        self
    }

    pub fn drains_for(mut self, time: &str) -> Self {
        self.balancer.deregistration_delay = span(time);
        self
    }
}
