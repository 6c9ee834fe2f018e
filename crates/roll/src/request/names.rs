//! What AWS and Kubernetes allow in a name.

use serde_json::Value;

use super::forms::{self, Parsed, quoted};
use crate::model::{GroupName, WorkloadId};

/// Starts with a letter or a digit, and goes on with those or with `others`.
fn is_name(text: &str, others: &str, longest: usize) -> bool {
    text.len() <= longest
        && text.starts_with(|it: char| it.is_ascii_alphanumeric())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || others.contains(it))
}

fn is_object_name(text: &str) -> bool {
    is_name(text, "-.", 253) && !text.contains(char::is_uppercase)
}

/// The key of a label or a taint.
pub(super) fn is_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_object_name(prefix) && is_name(name, "-_.", 63),
        None => is_name(text, "-_.", 63),
    }
}

pub(super) fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_name(text, "-_.", 63)
}

pub(super) fn cluster(value: &Value) -> Parsed<String> {
    let name = forms::text(value)?;
    if is_name(name, "-_", 100) {
        return Ok(name.to_owned());
    }
    let form = if name.starts_with("arn:") {
        "the cluster's name, which is the part of its ARN after cluster/"
    } else {
        "up to 100 letters, digits, - and _, starting with a letter or a digit"
    };
    Err(forms::expected(form, value))
}

pub(super) fn group(text: &str) -> Parsed<GroupName> {
    aws_name(text).map(GroupName::new)
}

/// `*` stands for any text, and nothing else is special.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    wildmatch::WildMatchPattern::<'*', '\0'>::new(pattern).matches(name)
}

pub(super) fn alarm(text: &str) -> Parsed<String> {
    aws_name(text).map(str::to_owned)
}

fn aws_name(text: &str) -> Parsed<&str> {
    if text.starts_with("arn:aws") {
        return Err(format!("{} is an ARN; give the name at its end", quoted(text)));
    }
    if text.chars().count() > 255 {
        return Err(format!("{} is too long; a name has at most 255 characters", quoted(text)));
    }
    Ok(text)
}

pub(super) fn instance(text: &str) -> Parsed<String> {
    forms::no_comma(text)?;
    if is_object_name(text) {
        return Ok(text.to_owned());
    }
    Err(format!("{} is neither an instance id, such as i-0abc, nor a node's name", quoted(text)))
}

pub(super) fn taint_key(text: &str) -> Parsed<String> {
    forms::no_comma(text)?;
    if is_key(text) {
        return Ok(text.to_owned());
    }
    Err(format!("{} is no taint key; give the key alone, with no value or effect", quoted(text)))
}

pub(super) fn deployment(value: &Value) -> Parsed<WorkloadId> {
    match value.as_str().and_then(|text| text.trim().split_once('/')) {
        Some((namespace, name)) if is_object_name(namespace) && is_object_name(name) => {
            Ok(WorkloadId::deployment(namespace, name))
        }
        _ => Err(forms::expected("namespace/name, such as kube-system/cluster-autoscaler", value)),
    }
}

pub(super) fn path_of(workload: &WorkloadId) -> String {
    format!("{}/{}", workload.namespace, workload.name)
}
