//! Elastic Load Balancing. The classic API and v2 share a signing name, and differ in version.

use aws_model::{
    ACCOUNT_ID, Account, ApiError, Balancer, BalancerKind, Owner, TargetHealth, TargetState,
};

use crate::{
    request::AwsRequest,
    xml::{members, node, optional, strings, text},
};

pub fn answer(account: &mut Account, request: &AwsRequest) -> Result<String, ApiError> {
    let is_classic = request.get("Version") == Some("2012-06-01");
    if !request.is_write() && !account.allows_balancer_read(is_classic) {
        return Err(crate::reply::throttled(request));
    }
    if is_classic { classic(account, request) } else { target_groups(account, request) }
}

fn target_groups(account: &mut Account, request: &AwsRequest) -> Result<String, ApiError> {
    let arn = request.required("TargetGroupArn");
    let targets = request.fields("Targets.member", ".Id");
    match request.operation.as_str() {
        "DescribeTargetGroups" => {
            let paging = request.paging("PageSize", "Marker")?;
            let page =
                account.describe_target_groups(&request.list("TargetGroupArns.member"), &paging)?;
            let groups = page.items.iter().map(|group| target_group(group, &account.region));
            Ok([members("TargetGroups", groups), optional("NextMarker", page.next_token)].concat())
        }
        "DescribeTargetGroupAttributes" => {
            let delay = account.balancer(arn?)?.deregistration_delay.as_secs();
            let attribute =
                [text("Key", "deregistration_delay.timeout_seconds"), text("Value", delay)];
            Ok(members("Attributes", [attribute.concat()]))
        }
        "DescribeTargetHealth" => {
            let group = account.balancer(arn?)?;
            let found = account.describe_target_health(&group.id, &targets)?;
            let described = found.iter().map(|target| {
                let registered = account.target_state(&group.id, &target.instance).is_some();
                target_health(target, group.port, registered)
            });
            Ok(members("TargetHealthDescriptions", described))
        }
        "RegisterTargets" => account.register_targets(arn?, &targets).map(|()| String::new()),
        "DeregisterTargets" => account.deregister_targets(arn?, &targets).map(|()| String::new()),
        _ => Err(request.unsupported()),
    }
}

fn target_group(group: &Balancer, region: &str) -> String {
    let target_type = if group.kind == BalancerKind::IpTargetGroup { "ip" } else { "instance" };
    let (kind, protocol) =
        if group.owner == Some(Owner::Network) { ("net", "TCP") } else { ("app", "HTTP") };
    let balancer = format!(
        "arn:aws:elasticloadbalancing:{region}:{ACCOUNT_ID}:loadbalancer/{kind}/{}/0000000000000001",
        group.name
    );
    [
        text("TargetGroupArn", &group.id),
        text("TargetGroupName", &group.name),
        text("Protocol", protocol),
        text("VpcId", &group.vpc),
        text("Port", group.port),
        text("TargetType", target_type),
        text("HealthCheckEnabled", true),
        strings("LoadBalancerArns", group.owner.map(|_| balancer)),
    ]
    .concat()
}

fn target_health(target: &TargetHealth, port: u16, registered: bool) -> String {
    let reason = match target.state {
        TargetState::Healthy => None,
        TargetState::Initial => Some("Elb.InitialHealthChecking"),
        TargetState::Unhealthy => Some("Target.FailedHealthChecks"),
        TargetState::Draining => Some("Target.DeregistrationInProgress"),
        TargetState::Unused if registered => Some("Target.InvalidState"),
        TargetState::Unused => Some("Target.NotRegistered"),
    };
    [
        node("Target", &[text("Id", &target.instance), text("Port", port)]),
        node("TargetHealth", &[text("State", target.state.as_str()), optional("Reason", reason)]),
    ]
    .concat()
}

fn classic(account: &mut Account, request: &AwsRequest) -> Result<String, ApiError> {
    if request.operation == "DescribeLoadBalancers" {
        let paging = request.paging("PageSize", "Marker")?;
        let page = account
            .describe_classic_load_balancers(&request.list("LoadBalancerNames.member"), &paging)?;
        let mut described = Vec::new();
        for Balancer { name, vpc, .. } in &page.items {
            described.push(
                [
                    text("LoadBalancerName", name),
                    text("VPCId", vpc),
                    registered_instances(account, name)?,
                ]
                .concat(),
            );
        }
        return Ok([
            members("LoadBalancerDescriptions", described),
            optional("NextMarker", page.next_token),
        ]
        .concat());
    }
    let name = request.required("LoadBalancerName")?;
    let instances = request.fields("Instances.member", ".InstanceId");
    match request.operation.as_str() {
        "DescribeInstanceHealth" => {
            let found = account.describe_target_health(name, &instances)?;
            Ok(members("InstanceStates", found.iter().map(instance_state)))
        }
        "DescribeLoadBalancerAttributes" => {
            let delay = account.balancer(name)?.deregistration_delay;
            let draining = [text("Enabled", !delay.is_zero()), text("Timeout", delay.as_secs())];
            Ok(node("LoadBalancerAttributes", &[node("ConnectionDraining", &draining)]))
        }
        "RegisterInstancesWithLoadBalancer" => {
            account.register_targets(name, &instances)?;
            registered_instances(account, name)
        }
        "DeregisterInstancesFromLoadBalancer" => {
            account.deregister_targets(name, &instances)?;
            registered_instances(account, name)
        }
        _ => Err(request.unsupported()),
    }
}

fn registered_instances(account: &Account, name: &str) -> Result<String, ApiError> {
    let targets = account.describe_target_health(name, &[])?;
    let staying = targets.iter().filter(|target| target.state != TargetState::Draining);
    Ok(members("Instances", staying.map(|target| text("InstanceId", &target.instance))))
}

fn instance_state(target: &TargetHealth) -> String {
    let (reason, description) = match target.state {
        TargetState::Healthy => ("N/A", "N/A"),
        TargetState::Draining => ("N/A", "Instance deregistration currently in progress."),
        TargetState::Initial => ("ELB", "Instance registration is still in progress."),
        TargetState::Unhealthy => (
            "Instance",
            "Instance has failed at least the UnhealthyThreshold number of health checks consecutively.",
        ),
        TargetState::Unused => {
            ("Instance", "Instance is not currently registered with the LoadBalancer.")
        }
    };
    [
        text("InstanceId", &target.instance),
        text("State", target.state.as_classic_str()),
        text("ReasonCode", reason),
        text("Description", description),
    ]
    .concat()
}
