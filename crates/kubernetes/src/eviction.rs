//! Evicts and deletes pods, always on the condition of their UID.

use http::Method;
use kube::core::Status;
use roll::model::PodId;
use roll::{Eviction, Result};
use serde_json::json;

use crate::Kubernetes;
use crate::api::Call;
use crate::failure::is_from_admission;
use crate::objects::AnyObject;
use crate::path::{pods_in, segment};

pub(crate) async fn evict(cluster: &Kubernetes, pod: &PodId) -> Result<Eviction> {
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": { "namespace": pod.namespace, "name": pod.name },
        "deleteOptions": { "preconditions": { "uid": pod.uid } },
    });
    let path = format!("{}/eviction", path_of(pod)?);
    let reply = cluster.send(Call::write(Method::POST, "pods/eviction", &path, eviction)).await?;
    if reply.is_not_found() || (reply.failed_with(409) && is_gone(cluster, pod).await?) {
        return Ok(Eviction::Gone);
    }
    match reply.failure().as_ref().and_then(refusal) {
        Some(words) => Ok(Eviction::Refused(words)),
        None => reply.check().map(|()| Eviction::Accepted),
    }
}

/// The server's words, if the failure concerns this pod and not us or the server.
fn refusal(status: &Status) -> Option<String> {
    let message = &status.message;
    let mut causes = status.details.iter().flat_map(|it| &it.causes);
    let budget = causes.find(|it| it.reason == "DisruptionBudget");
    let concerns_the_pod = match status.code {
        // Anything but RBAC: a budget in a bad state, or a namespace that is being deleted.
        403 => status.reason == "Forbidden" && !message.contains("cannot create resource"),
        // Evictions that race for one budget.
        409 => true,
        429 => budget.is_some() || message.contains("disruption budget"),
        500 => message.contains("more than one PodDisruptionBudget"),
        _ => false,
    };
    (concerns_the_pod || is_from_admission(status)).then(|| match budget {
        Some(cause) => format!("{message} {}", cause.message),
        None => message.clone(),
    })
}

pub(crate) async fn delete(cluster: &Kubernetes, pod: &PodId) -> Result<()> {
    let options = json!({
        "apiVersion": "v1",
        "kind": "DeleteOptions",
        "preconditions": { "uid": pod.uid },
    });
    let reply = cluster.send(Call::write(Method::DELETE, "pods", &path_of(pod)?, options)).await?;
    if reply.is_not_found() || (reply.failed_with(409) && is_gone(cluster, pod).await?) {
        return Ok(());
    }
    reply.check()
}

/// A 409 may mean that a namesake has taken the pod's place, or any other conflict.
async fn is_gone(cluster: &Kubernetes, pod: &PodId) -> Result<bool> {
    let reply = cluster.send(Call::get("pods", &path_of(pod)?)).await?;
    Ok(reply
        .parse_if_found::<AnyObject>()?
        .is_none_or(|found| found.metadata.uid != pod.uid.as_str()))
}

fn path_of(pod: &PodId) -> Result<String> {
    Ok(format!("{}/{}", pods_in(&pod.namespace)?, segment(&pod.name)?))
}

#[cfg(test)]
mod tests;
