//! The words for versions, pins and going back.

use crate::decide::prelude::*;

pub(crate) fn source(source: &Source) -> String {
    match source {
        Source::Template(it) => format!("launch template {} version {}", it.name, it.version),
        Source::Configuration(name) => format!("launch configuration {name}"),
        Source::Unknown => "an unknown launch template".to_owned(),
    }
}

pub(crate) fn target(target: &Target) -> String {
    let words = target.launches().map(|launch| match launch {
        Launch::Configuration(name) => format!("launch configuration {name}"),
        Launch::Template { name, version, image, .. } => {
            let image = image.as_ref().map(|it| format!(" with {it}")).unwrap_or_default();
            format!("launch template {name} version {version}{image}")
        }
        Launch::Missing => "a launch template that does not exist".to_owned(),
    });
    words.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" and ")
}

/// Such as `launch template web version 6 in place of $Latest`.
pub(crate) fn pin(swaps: &[Swap]) -> String {
    let words = swaps.iter().map(|Swap { from, to, .. }| {
        let version = from.template().filter(|_| from.is_kin(to)).map(|it| it.version.clone());
        format!("{} in place of {}", source(to), version.unwrap_or_else(|| source(from)))
    });
    words.collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(" and ")
}

pub(crate) fn no_way_back(why: &NoWayBack) -> String {
    match why {
        NoWayBack::NothingKnown => "no earlier version is on record, and no ready node runs one".into(),
        NoWayBack::ImageFloats(it) => format!("{} names its image by resolve:ssm:, so it launches today's image too", source(it)),
        NoWayBack::SameVersion => "it names the last good version already, and no version number brings back an override's image".into(),
        NoWayBack::Deleted(it) => format!("{} has been deleted", source(it)),
        NoWayBack::ImageGone(it, image) => format!("the image {image} of {} no longer exists", source(it)),
        NoWayBack::WouldDropPolicy(it) => format!("{} would replace its mixed instances policy", source(it)),
        NoWayBack::Denied(right) => format!("the caller may not change its version, for want of {right}"),
        NoWayBack::Changed => "someone has changed its version since the failure, and theirs stands".into(),
    }
}

pub(crate) fn way_to_go_back(why: &NoWayBack) -> &'static str {
    match why {
        NoWayBack::Denied(_) => {
            "Allow ec2:RunInstances, iam:PassRole for the node role and ec2:DescribeImages; a stack needs its NodeRoles set"
        }
        NoWayBack::ImageFloats(_) => {
            "Publish a version with the good AMI's id, or the parameter's version (resolve:ssm:name:3), and roll to it"
        }
        _ => "Publish a version that launches a good image, and roll to it",
    }
}

/// What a group launches once the roll has ended, for the report.
pub(crate) fn launches(record: &GroupRecord) -> String {
    let (tracked, Memory { pin: swaps, failed, .. }) = (&record.tracked.target, &record.memory);
    match failed.last() {
        Some(left) if record.is_pin_pending() => {
            format!("{}, the suspect, unless the pin was made after all", target(left))
        }
        _ if failed.contains(tracked) => format!("{}, the suspect", target(tracked)),
        _ if !swaps.is_empty() => format!("{}, by a pin", pin(swaps)),
        _ => target(tracked),
    }
}

/// The command that takes these groups back.
pub fn rollback_command(cluster: &str, groups: &[&GroupName]) -> String {
    let flag = |it: &&GroupName| {
        format!(" --groups={}", shlex::try_quote(it.as_str()).unwrap_or_default())
    };
    format!(
        "`noderoll rollback --cluster {cluster}{}`",
        groups.iter().map(flag).collect::<String>()
    )
}
