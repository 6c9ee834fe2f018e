//! What a failed call to the cluster means, above all whether it may have taken effect.

use std::error::Error as StdError;
use std::iter::successors;

use hyper_util::client::legacy::Error as HttpError;
use kube::client::AuthError;
use kube::core::Status;
use roll::Error;
use serde_json::{Map, Value};

/// A proxy's error page can be long.
const PLAIN_TEXT_LENGTH: usize = 200;

/// The server's account of a failure.
pub(crate) fn read_status(code: u16, body: &[u8]) -> Status {
    let mut fields: Map<String, Value> = serde_json::from_slice(body).unwrap_or_default();
    // A webhook may put any word there, and kube knows two.
    fields.remove("status");
    let mut status =
        serde_json::from_value::<Status>(fields.into()).unwrap_or_default().with_code(code);
    if status.message.is_empty() {
        let text: String = String::from_utf8_lossy(body).chars().take(PLAIN_TEXT_LENGTH).collect();
        status.message = format!("HTTP {code} {text}");
    }
    // A webhook writes what it likes, and this ends up in terminals and logs.
    status.message = one_line(&status.message);
    for cause in status.details.iter_mut().flat_map(|it| &mut it.causes) {
        cause.message = one_line(&cause.message);
    }
    status
}

/// A webhook or a policy picks its own code, so only the words tell.
pub(crate) fn is_from_admission(status: &Status) -> bool {
    ["admission webhook \"", "failed calling webhook", "ValidatingAdmissionPolicy '"]
        .iter()
        .any(|words| status.message.contains(*words))
}

pub(crate) fn from_status(action: &str, status: Status) -> Error {
    let is_from_admission = is_from_admission(&status);
    let (call, cause) = (action.to_owned(), status.message);
    match status.code {
        _ if is_from_admission => Error::Refused { call, cause },
        403 => Error::Denied {
            action: call,
            cause: format!("{cause} (see infra/kubernetes/rbac.yaml)"),
        },
        429 => Error::Throttled { call },
        code if (400..500).contains(&code) && code != 408 => Error::Refused { call, cause },
        _ => Error::Unavailable { call, cause },
    }
}

pub(crate) fn rejected_login(endpoint: &str) -> Error {
    Error::Unauthenticated(format!(
        "the cluster at {endpoint} does not know our identity (401 Unauthorized). Give the IAM \
         role or user an EKS access entry, or a line in the aws-auth ConfigMap, with the group \
         that infra/kubernetes/rbac.yaml binds; with a kubeconfig, renew its credentials"
    ))
}

pub(crate) fn from_transport(action: &str, endpoint: &str, error: &kube::Error) -> Error {
    if let Some(error) = login_failure(error) {
        return error;
    }
    let cause = causes(error);
    if chain(error).any(|it| it.downcast_ref::<HttpError>().is_some_and(HttpError::is_connect)) {
        Error::Unreachable { endpoint: endpoint.to_owned(), cause }
    } else {
        Error::Unavailable { call: action.to_owned(), cause }
    }
}

/// A kubeconfig's user or a service account that yields no credentials.
pub(crate) fn login_failure(error: &kube::Error) -> Option<Error> {
    let cause = match chain(error).find_map(|it| it.downcast_ref::<AuthError>())? {
        // kube's own message has the command's standard output, which may hold a token.
        AuthError::AuthExecRun { out, .. } => {
            format!("its command failed: {}", one_line(&String::from_utf8_lossy(&out.stderr)))
        }
        other => other.to_string(),
    };
    Some(Error::Unauthenticated(format!(
        "the Kubernetes user gave no credentials: {cause}. Check it with `kubectl auth whoami`"
    )))
}

/// Without kube's outermost layer, which only repeats the next.
pub(crate) fn causes(error: &kube::Error) -> String {
    let layers: Vec<String> = chain(error).skip(1).map(|it| it.to_string()).collect();
    if layers.is_empty() { error.to_string() } else { layers.join(": ") }
}

fn chain(error: &kube::Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    let first: &(dyn StdError + 'static) = error;
    successors(Some(first), |&error| error.source())
}

pub(crate) fn one_line(text: &str) -> String {
    text.trim().replace(char::is_control, " ")
}
