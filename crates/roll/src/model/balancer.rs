//! Load balancers that have instances as their targets.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::InstanceId;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Balancer {
    /// By ARN.
    TargetGroup(String),
    /// By name.
    Classic(String),
}

impl fmt::Display for Balancer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TargetGroup(arn) => {
                write!(f, "target group {}", arn.split('/').nth(1).unwrap_or(arn))
            }
            Self::Classic(name) => write!(f, "load balancer {name}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedBalancer {
    pub balancer: Balancer,
    /// A target group of a network load balancer.
    pub is_network: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BalancerTarget {
    pub instance: InstanceId,
    pub port: Option<u16>,
    pub health: TargetHealth,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetHealth {
    Initial,
    /// Also a target with health checks off, since it gets requests.
    Healthy,
    Unhealthy,
    Draining,
    Unused,
}
