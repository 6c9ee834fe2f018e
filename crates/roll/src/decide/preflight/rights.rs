//! The Kubernetes rights that a request needs, checked before the first change.

use crate::decide::prelude::*;

fn right(verb: &'static str, api_group: &'static str, resource: &'static str) -> Permission {
    Permission { verb, api_group, resource, namespace: None, name: None }
}

pub fn permissions(request: &Request) -> Vec<Permission> {
    let journal = |verb, name: Option<&str>| Permission {
        namespace: Some("noderoll".to_owned()),
        name: name.map(str::to_owned),
        ..right(verb, "", "configmaps")
    };
    let mut all = vec![
        right("get", "", "nodes"),
        right("list", "", "nodes"),
        right("patch", "", "nodes"),
        right("list", "", "pods"),
        right("create", "", "pods/eviction"),
        right("list", "", "persistentvolumes"),
        right("list", "policy", "poddisruptionbudgets"),
        right("list", "storage.k8s.io", "volumeattachments"),
        right("list", "storage.k8s.io", "csinodes"),
        journal("create", None),
        journal("get", Some(RECORD)),
        journal("update", Some(RECORD)),
    ];
    for resource in ["deployments", "replicasets", "statefulsets"] {
        all.extend([right("get", "apps", resource), right("list", "apps", resource)]);
    }
    let surges_workloads = request.has_any(|it| it.surge_workloads);
    let goes_back = request.roll_back || request.has_any(|it| it.on_failure == OnFailure::RollBack);
    if goes_back || request.has_any(|it| it.on_blocked == OnBlocked::Force) {
        all.push(right("delete", "", "pods"));
    }
    if surges_workloads {
        all.push(right("list", "autoscaling", "horizontalpodautoscalers"));
    }
    if surges_workloads || request.pause_autoscaler.is_some() {
        let only = request.pause_autoscaler.as_ref().filter(|_| !surges_workloads);
        all.extend(["get", "patch"].map(|verb| Permission {
            namespace: only.map(|it| it.namespace.clone()),
            name: only.map(|it| it.name.clone()),
            ..right(verb, "apps", "deployments/scale")
        }));
    }
    all
}

/// Needed only where `surgeWorkloads` meets a one-replica Rollout.
pub fn rollout_permissions() -> [Permission; 2] {
    ["get", "patch"].map(|verb| right(verb, "argoproj.io", "rollouts/scale"))
}

/// Returns whether the rest of the preflight can read what it needs.
pub fn check_permissions(
    _: &Roll,
    input: &Input,
    out: &mut Decision,
    needed: &[Permission],
) -> Asked<bool> {
    let allowed = input.allows(needed.to_vec())?;
    let mut can_read = true;
    for (permission, _) in needed.iter().zip(allowed).filter(|(_, allowed)| !**allowed) {
        let is_read = matches!(permission.verb, "get" | "list");
        can_read &= !is_read;
        // Whoever plans may well have fewer rights than whoever rolls.
        let is_needed = is_read || !input.request.dry_run;
        let weight = if is_needed { Weight::Blocker } else { Weight::Warning };
        out.find(weight, Subject::Permission(permission.clone()), Concern::MissingRight);
    }
    Ok(can_read)
}
