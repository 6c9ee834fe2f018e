//! Target groups and Classic load balancers.

use std::error::Error as StdError;

use aws_sdk_elasticloadbalancing as classic;
use aws_sdk_elasticloadbalancingv2 as v2;
use aws_sdk_elasticloadbalancingv2::error::{ProvideErrorMetadata, SdkError};
use roll::Result;
use roll::model::{Balancer, BalancerTarget, InstanceId, ListedBalancer, TargetHealth};

use crate::Aws;
use crate::failure::{failed, has_code, repeat};

const PAGE: i32 = 400;
const BALANCER_GONE: [&str; 2] = ["TargetGroupNotFound", "LoadBalancerNotFound"];
const ALREADY_OUT: [&str; 4] =
    ["TargetGroupNotFound", "LoadBalancerNotFound", "InvalidTarget", "InvalidInstance"];

/// AWS cannot filter by VPC, and these lists are long only in pages.
pub(crate) async fn list(aws: &Aws, vpc: Option<&str>) -> Result<Vec<ListedBalancer>> {
    const GROUPS: &str = "elasticloadbalancing:DescribeTargetGroups";
    const CLASSIC: &str = "elasticloadbalancing:DescribeLoadBalancers";
    let is_near = |own: Option<&str>| own.zip(vpc).is_none_or(|(own, vpc)| own == vpc);
    let mut balancers = Vec::new();
    let request = aws.target_groups.describe_target_groups().page_size(PAGE);
    let mut pages = request.into_paginator().send();
    aws.target_group_reads.turn().await;
    while let Some(page) = pages.try_next().await.map_err(failed(GROUPS))? {
        balancers.extend(
            page.target_groups().iter().filter(|it| is_near(it.vpc_id())).filter_map(listed),
        );
        if page.next_marker.is_some() {
            aws.target_group_reads.turn().await;
        }
    }
    let mut pages = aws.classic.describe_load_balancers().page_size(PAGE).into_paginator().send();
    aws.classic_reads.turn().await;
    while let Some(page) = pages.try_next().await.map_err(failed(CLASSIC))? {
        let near = page.load_balancer_descriptions().iter().filter(|it| is_near(it.vpc_id()));
        let names = near.filter_map(|it| it.load_balancer_name.clone());
        balancers.extend(
            names.map(|it| ListedBalancer { balancer: Balancer::Classic(it), is_network: false }),
        );
        if page.next_marker.is_some() {
            aws.classic_reads.turn().await;
        }
    }
    Ok(balancers)
}

/// `None` for one that sends no instance a request.
fn listed(group: &v2::types::TargetGroup) -> Option<ListedBalancer> {
    let (arn, owners) = (group.target_group_arn.clone()?, group.load_balancer_arns());
    let is_network = owners.iter().any(|it| it.contains(":loadbalancer/net/"));
    (group.target_type().is_none_or(|it| it.as_str() == "instance") && !owners.is_empty())
        .then_some(ListedBalancer { balancer: Balancer::TargetGroup(arn), is_network })
}

pub(crate) async fn targets(aws: &Aws, arn: &str) -> Result<Vec<BalancerTarget>> {
    aws.target_group_reads.turn().await;
    let request = aws.target_groups.describe_target_health().target_group_arn(arn);
    let reply = match request.send().await {
        Err(error) if has_code(&error, &BALANCER_GONE) => return Ok(Vec::new()),
        reply => reply.map_err(failed("elasticloadbalancing:DescribeTargetHealth"))?,
    };
    Ok(reply.target_health_descriptions().iter().filter_map(target).collect())
}

fn target(description: &v2::types::TargetHealthDescription) -> Option<BalancerTarget> {
    let target = description.target()?;
    let state = description.target_health().and_then(|it| it.state());
    let reason = description.target_health().and_then(|it| it.reason());
    Some(BalancerTarget {
        instance: InstanceId::new(target.id()?),
        port: target.port().and_then(|it| u16::try_from(it).ok()),
        health: health(state.map_or("", |it| it.as_str()), reason.map_or("", |it| it.as_str())),
    })
}

fn health(state: &str, reason: &str) -> TargetHealth {
    match state {
        "initial" => TargetHealth::Initial,
        "healthy" => TargetHealth::Healthy,
        "unavailable" if reason != "Elb.InternalError" => TargetHealth::Healthy,
        "draining" | "unhealthy.draining" => TargetHealth::Draining,
        "unused" => TargetHealth::Unused,
        _ => TargetHealth::Unhealthy,
    }
}

pub(crate) async fn classic_targets(aws: &Aws, name: &str) -> Result<Vec<BalancerTarget>> {
    aws.classic_reads.turn().await;
    let request = aws.classic.describe_instance_health().load_balancer_name(name);
    let reply = match request.send().await {
        Err(error) if has_code(&error, &BALANCER_GONE) => return Ok(Vec::new()),
        reply => reply.map_err(failed("elasticloadbalancing:DescribeInstanceHealth"))?,
    };
    let targets = reply.instance_states().iter().filter_map(|it| {
        let description = it.description().unwrap_or_default();
        Some(BalancerTarget {
            instance: InstanceId::new(it.instance_id()?),
            port: None,
            health: classic_health(it.state().unwrap_or_default(), description),
        })
    });
    Ok(targets.collect())
}

/// A Classic load balancer has no state for draining; only its description tells.
fn classic_health(state: &str, description: &str) -> TargetHealth {
    let description = description.to_lowercase();
    if description.contains("deregistration") {
        TargetHealth::Draining
    } else if state == "InService" {
        TargetHealth::Healthy
    } else if description.contains("in progress") {
        TargetHealth::Initial
    } else if description.contains("not currently registered") {
        TargetHealth::Unused
    } else {
        TargetHealth::Unhealthy
    }
}

pub(crate) async fn set_registered(
    aws: &Aws,
    arn: &str,
    instance: &InstanceId,
    port: Option<u16>,
    registered: bool,
) -> Result<()> {
    let client = v2::Client::new(&aws.write_config());
    let target = v2::types::TargetDescription::builder().id(instance.as_str());
    let target = target.set_port(port.map(i32::from)).build();
    if registered {
        const ACTION: &str = "elasticloadbalancing:RegisterTargets";
        let request = client.register_targets().target_group_arn(arn).targets(target);
        repeat(ACTION, || done_unless_failed(ACTION, &BALANCER_GONE, request.clone().send())).await
    } else {
        const ACTION: &str = "elasticloadbalancing:DeregisterTargets";
        let request = client.deregister_targets().target_group_arn(arn).targets(target);
        repeat(ACTION, || done_unless_failed(ACTION, &ALREADY_OUT, request.clone().send())).await
    }
}

pub(crate) async fn set_classic_registered(
    aws: &Aws,
    name: &str,
    instance: &InstanceId,
    registered: bool,
) -> Result<()> {
    let client = classic::Client::new(&aws.write_config());
    let instance = classic::types::Instance::builder().instance_id(instance.as_str()).build();
    if registered {
        const ACTION: &str = "elasticloadbalancing:RegisterInstancesWithLoadBalancer";
        let request = client.register_instances_with_load_balancer();
        let request = request.load_balancer_name(name).instances(instance);
        repeat(ACTION, || done_unless_failed(ACTION, &BALANCER_GONE, request.clone().send())).await
    } else {
        const ACTION: &str = "elasticloadbalancing:DeregisterInstancesFromLoadBalancer";
        let request = client.deregister_instances_from_load_balancer();
        let request = request.load_balancer_name(name).instances(instance);
        repeat(ACTION, || done_unless_failed(ACTION, &ALREADY_OUT, request.clone().send())).await
    }
}

/// `nothing_to_do` lists the error codes that count as done.
async fn done_unless_failed<T, E>(
    action: &'static str,
    nothing_to_do: &[&str],
    call: impl Future<Output = Result<T, SdkError<E>>>,
) -> Result<()>
where
    E: ProvideErrorMetadata + StdError + 'static,
{
    match call.await {
        Err(error) if !has_code(&error, nothing_to_do) => Err(failed(action)(error)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests;
