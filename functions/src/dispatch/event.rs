//! Everything that can invoke dispatch, told apart.

#[cfg(test)]
mod tests;

use aws::dispatch::Command;
use jiff::Timestamp;
use roll::model::{Group, Source, TemplateRef};
use roll::{Error, Result};
use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, PartialEq)]
pub enum Event {
    Command(Command),
    Sweep,
    Schedule,
    Ended(Ended),
    Change(Change),
    Irrelevant,
}

#[derive(Debug, PartialEq)]
pub struct Ended {
    /// Its ARN.
    pub execution: String,
    pub succeeded: bool,
}

/// A call that may have changed what some group launches.
#[derive(Debug, PartialEq)]
pub struct Change {
    subject: Subject,
    pub time: Option<Timestamp>,
}

#[derive(Debug, PartialEq)]
enum Subject {
    /// `alias` now stands for another version of the template that has one of these ids or names.
    Template {
        known_as: Vec<String>,
        alias: &'static str,
    },
    Group(String),
}

impl Event {
    pub fn parse(event: &Value) -> Result<Self> {
        if event.get("command").is_some() {
            return Command::deserialize(event).map(Self::Command).map_err(|error| {
                Error::BadInput(format!(
                    "the stack cannot read this command ({error}); use the noderoll of its release"
                ))
            });
        }
        let parsed = match (event["trigger"].as_str(), event["source"].as_str()) {
            (Some("sweep"), _) => Some(Self::Sweep),
            (Some("schedule"), _) => Some(Self::Schedule),
            (None, Some("aws.states")) => ended(&event["detail"]).map(Self::Ended),
            (None, Some(_)) => subject(&event["detail"]).map(|subject| {
                let time = event["time"].as_str().and_then(|time| time.parse().ok());
                Self::Change(Change { subject, time })
            }),
            _ => {
                return Err(Error::BadInput(
                    r#"expected an EventBridge event, {"trigger": "sweep"}, {"trigger": "schedule"} or a command such as {"command": "status"}"#
                        .to_owned(),
                ));
            }
        };
        Ok(parsed.unwrap_or(Self::Irrelevant))
    }
}

fn ended(detail: &Value) -> Option<Ended> {
    let status = detail["status"].as_str().filter(|status| *status != "RUNNING")?;
    let execution = detail["executionArn"].as_str()?.to_owned();
    Some(Ended { execution, succeeded: status == "SUCCEEDED" })
}

fn subject(detail: &Value) -> Option<Subject> {
    if !detail["errorCode"].is_null() {
        return None;
    }
    let parameters = &detail["requestParameters"];
    let alias = match detail["eventName"].as_str()? {
        "CreateLaunchTemplateVersion" => "$Latest",
        "ModifyLaunchTemplate" => "$Default",
        "UpdateAutoScalingGroup" => {
            // A roll sends one of these only for a pin, which changes no wanted target.
            let sources = ["launchTemplate", "mixedInstancesPolicy", "launchConfigurationName"];
            let group = parameters["autoScalingGroupName"].as_str()?;
            let repointed = sources.into_iter().any(|key| !parameters[key].is_null());
            return repointed.then(|| Subject::Group(group.to_owned()));
        }
        _ => return None,
    };
    let mut known_as = template_names(parameters);
    known_as.extend(template_names(&detail["responseElements"]));
    Some(Subject::Template { known_as, alias })
}

/// At any depth and in any case: CloudTrail's nesting of EC2 calls is not documented.
fn template_names(value: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for (key, inner) in value.as_object().into_iter().flatten() {
        let key = key.to_ascii_lowercase();
        match inner.as_str() {
            Some(text) if key == "launchtemplateid" || key == "launchtemplatename" => {
                found.push(text.to_owned());
            }
            _ => found.extend(template_names(inner)),
        }
    }
    found
}

impl Change {
    pub fn concerns(&self, group: &Group) -> bool {
        let (known_as, alias) = match &self.subject {
            Subject::Group(name) => return group.name.as_str() == name.as_str(),
            Subject::Template { known_as, alias } => (known_as, *alias),
        };
        let follows = |template: &TemplateRef| {
            template.version == alias
                && (known_as.contains(&template.id) || known_as.contains(&template.name))
        };
        matches!(&group.source, Source::Template(template) if follows(template))
            || group.overrides.iter().filter_map(|it| it.template.as_ref()).any(follows)
    }
}
