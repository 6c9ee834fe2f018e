//! What an UpdateAutoScalingGroup makes the group launch.

use aws_model::{Account, ApiError, LaunchSource, MixedPolicy, Override, TemplateRef, Version};

use crate::request::AwsRequest;

/// A part of every mixed policy that no SDK knows yet.
pub(super) const LATER_FIELD: &str = "AddedAfterThisSdk";

/// AWS does not say that it keeps the parts of a policy that are left out, so here they are lost.
pub(super) fn new_source(
    account: &Account,
    request: &AwsRequest,
) -> Result<Option<LaunchSource>, ApiError> {
    const POLICY: &str = "MixedInstancesPolicy";
    if let Some(name) = request.get("LaunchConfigurationName") {
        return account.launch_configuration(name).map(Some);
    }
    let own =
        |place: &str| template(account, request, &format!("{place}.LaunchTemplateSpecification"));
    let Some(base) = own(&format!("{POLICY}.LaunchTemplate"))? else {
        return Ok(template(account, request, "LaunchTemplate")?.map(LaunchSource::Template));
    };
    request.required(&format!("{POLICY}.InstancesDistribution.{LATER_FIELD}"))?;
    let mut overrides = Vec::new();
    for place in (1..).map(|number| format!("{POLICY}.LaunchTemplate.Overrides.member.{number}")) {
        if !request.parameters.keys().any(|it| it.starts_with(&format!("{place}."))) {
            break;
        }
        overrides.push(Override {
            instance_type: request.parsed(&format!("{place}.InstanceType"))?,
            template: own(&place)?,
            image: request.parsed(&format!("{place}.ImageId"))?,
            weight: request.parsed(&format!("{place}.WeightedCapacity"))?,
        });
    }
    let on_demand =
        request.get(&format!("{POLICY}.InstancesDistribution.OnDemandPercentageAboveBaseCapacity"));
    let spot = on_demand.is_some_and(|it| it != "100");
    Ok(Some(LaunchSource::Mixed(MixedPolicy { template: base, overrides, spot })))
}

fn template(
    account: &Account,
    request: &AwsRequest,
    place: &str,
) -> Result<Option<TemplateRef>, ApiError> {
    let field = |name: &str| format!("{place}.{name}");
    let named = match (
        request.get(&field("LaunchTemplateId")),
        request.get(&field("LaunchTemplateName")),
    ) {
        (None, None) => return Ok(None),
        (Some(named), None) | (None, Some(named)) => named,
        _ => {
            return Err(ApiError::validation(
                "Give either launchTemplateId or launchTemplateName.",
            ));
        }
    };
    let template =
        account.launch_template(named).map_err(|error| ApiError::validation(error.message))?;
    Ok(Some(TemplateRef {
        id: template.id.clone(),
        name: template.name.clone(),
        version: request.parsed(&field("Version"))?.unwrap_or(Version::Default),
    }))
}
