//! Writes names and selectors into URLs, so that they stay text.

use kube::core::Expression;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use roll::model::{NodeName, Operator, Requirement, Selector, Uid};
use roll::{Error, Result};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// The server decodes a path before it splits it, so encoding alone is not enough.
pub(crate) fn segment(name: &str) -> Result<String> {
    if matches!(name, "" | "." | "..") || name.contains(['/', '%']) {
        return Err(Error::BadInput(format!(
            "{name:?} cannot name a Kubernetes object; use a name as kubectl shows it"
        )));
    }
    Ok(encoded(name))
}

fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

pub(crate) fn node(name: &NodeName) -> Result<String> {
    Ok(format!("/api/v1/nodes/{}", segment(name.as_str())?))
}

pub(crate) fn pods_in(namespace: &str) -> Result<String> {
    Ok(format!("/api/v1/namespaces/{}/pods", segment(namespace)?))
}

pub(crate) fn api_root(api_version: &str) -> Result<String> {
    Ok(match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group)?, segment(version)?),
        None => format!("/api/{}", segment(api_version)?),
    })
}

pub(crate) fn with_parameter(path: &str, name: &str, value: &str) -> String {
    let separator = if path.contains('?') { '&' } else { '?' };
    format!("{path}{separator}{name}={}", encoded(value))
}

fn field_value(text: &str) -> String {
    text.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=")
}

pub(crate) fn pods_on(node: &NodeName) -> String {
    let selector = format!("spec.nodeName={}", field_value(node.as_str()));
    with_parameter("/api/v1/pods", "fieldSelector", &selector)
}

pub(crate) fn warnings_about(namespace: &str, object: &Uid) -> Result<String> {
    let path = format!("/api/v1/namespaces/{}/events", segment(namespace)?);
    let selector = format!("type=Warning,involvedObject.uid={}", field_value(object.as_str()));
    Ok(with_parameter(&path, "fieldSelector", &selector))
}

/// Label selectors have no escapes, so a requirement that cannot be written safely is left out,
/// and the answer may hold more pods than the selector matches.
pub(crate) fn pods_narrowed_by(namespace: &str, selector: &Selector) -> Result<String> {
    let narrowed: kube::core::Selector = selector.0.iter().filter_map(expression).collect();
    Ok(with_parameter(&pods_in(namespace)?, "labelSelector", &narrowed.to_string()))
}

fn expression(Requirement { key, operator, values }: &Requirement) -> Option<Expression> {
    let is_plain = |text: &String| {
        !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it))
    };
    if !is_plain(key) || !values.iter().all(is_plain) {
        return None;
    }
    let (key, set) = (key.clone(), values.iter().cloned().collect());
    match operator {
        Operator::In if !values.is_empty() => Some(Expression::In(key, set)),
        Operator::NotIn if !values.is_empty() => Some(Expression::NotIn(key, set)),
        Operator::Exists => Some(Expression::Exists(key)),
        Operator::DoesNotExist => Some(Expression::DoesNotExist(key)),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
