//! Whether a node can take pods.

pub(crate) mod daemons;
mod deadline;

use std::collections::BTreeSet;

use self::daemons::{Unready, is_newly_ready, unready_daemon};

use crate::journal::{Ending, Profile};
use crate::model::{CORDON_TAINT, GroupName, Node, Readiness};
use crate::pass::Pass;
use crate::reason::{Reason, detail};
use crate::survey::View;
use crate::timing::BRIEFLY;
use crate::{PodQuery, Request, Result};

/// What can be told from the Node alone.
pub(crate) fn obstacle(
    node: Option<&Node>,
    profile: &Profile,
    request: &Request,
) -> Option<Reason> {
    let Some(node) = node else { return Some(Reason::NotJoined) };
    if node.readiness != Readiness::Ready {
        return Some(Reason::NotReady(detail(&node.readiness_message)));
    }
    if node.unschedulable {
        return Some(Reason::Cordoned);
    }
    // The cordon's taint lags behind the cordon, in both directions.
    let is_known = |key: &String| {
        key == CORDON_TAINT || profile.taints.contains(key) || request.allow_taints.contains(key)
    };
    let taint = node.taints.iter().find(|it| it.keeps_pods_off() && !is_known(&it.key))?;
    Some(Reason::Tainted(taint.key.clone()))
}

/// What the pods on the old nodes use, and the node does not offer.
fn lacking<'p>(
    node: &Node,
    drivers: Option<&BTreeSet<String>>,
    profile: &'p Profile,
) -> Option<&'p String> {
    let no_driver =
        profile.csi_drivers.iter().find(|it| !drivers.is_some_and(|all| all.contains(*it)));
    no_driver
        .or(profile.resources.iter().find(|it| node.allocatable.get(*it).is_none_or(|n| *n <= 0)))
}

fn minor_version(version: &str) -> Option<(u32, u32)> {
    let mut parts = version.trim_start_matches('v').split(|it: char| !it.is_ascii_digit());
    Some((parts.next()?.parse().ok()?, parts.next()?.parse().ok()?))
}

impl Pass<'_> {
    pub async fn validate(&mut self) -> Result<()> {
        for view in self.views() {
            if !self.record(&view.name).is_active() {
                continue;
            }
            let waiting = self.prove_nodes(&view).await?;
            let Some(view) = self.view(&view.name) else { continue };
            self.bake(&view).await?;
            self.await_nodes(&view, waiting).await?;
        }
        Ok(())
    }

    /// Checks the nodes that are not proven yet. Returns what each of the others still waits for.
    async fn prove_nodes(&mut self, view: &View) -> Result<Vec<(String, Reason)>> {
        let unproven =
            view.machines.iter().filter(|it| it.unproven_since.is_some() && !it.draining);
        let (ready, not_ready): (Vec<_>, Vec<_>) =
            unproven.partition(|it| it.unusable == Some(Reason::Unchecked));
        let mut waiting: Vec<_> = (not_ready.iter())
            .filter(|machine| machine.new)
            .filter_map(|machine| Some((machine.label().to_owned(), machine.unusable.clone()?)))
            .collect();
        let ready: Vec<_> =
            ready.into_iter().filter_map(|it| Some((it, it.node.as_deref()?))).collect();
        if ready.is_empty() {
            return Ok(waiting);
        }

        let nodes: Vec<_> = ready.iter().map(|(_, node)| *node).collect();
        let shortcomings = self.shortcomings(&view.name, &nodes).await?;
        for ((machine, node), shortcoming) in ready.into_iter().zip(shortcomings) {
            if machine.new && !self.roll.is_restoring() && self.refuses_kubelet(view, node).await? {
                return Ok(waiting);
            }
            let (now, needs_protection) = (self.now(), !self.roll.is_restoring());
            let record = self.record(&view.name);
            let unprotected =
                (needs_protection && !machine.protected).then_some(Reason::Unprotected);
            match shortcoming.or(unprotected) {
                Some(reason) => {
                    if is_newly_ready(node, now) {
                        self.again_in(BRIEFLY);
                    }
                    waiting.push((machine.label().to_owned(), reason));
                }
                None => {
                    record.member(&machine.id).unproven_since = None;
                    record.note_progress(now);
                    self.again_in(0);
                }
            }
        }
        Ok(waiting)
    }

    /// For each Ready node, what it lacks of what the old ones offered.
    pub async fn shortcomings(
        &self,
        group: &GroupName,
        nodes: &[&Node],
    ) -> Result<Vec<Option<Reason>>> {
        let (cluster, profile) = (self.context.cluster, &self.roll.groups[group].profile);
        let queries: Vec<_> = nodes.iter().map(|node| PodQuery::OnNode(&node.name)).collect();
        let sets = cluster.daemon_sets().await?.unwrap_or_default();
        let pods = self.read_pods(&queries).await?;
        let drivers = if profile.csi_drivers.is_empty() {
            Default::default()
        } else {
            cluster.csi_drivers().await?
        };
        let mut found = Vec::new();
        for (node, pods) in nodes.iter().zip(&pods) {
            let lacking = lacking(node, drivers.get(&node.name), profile);
            found.push(match (lacking, unready_daemon(node, pods, &sets, profile, self.now())) {
                (Some(what), _) => Some(Reason::Lacks(what.clone())),
                (None, Some(Unready::Pod(name, pod))) => {
                    Some(Reason::DaemonNotReady { name, trouble: self.why_unready(pod).await })
                }
                (None, Some(Unready::Absent(name))) => Some(Reason::DaemonAbsent(name)),
                (None, None) => None,
            });
        }
        Ok(found)
    }

    /// Ends the roll if the kubelet is newer than the API server, which Kubernetes does not support.
    async fn refuses_kubelet(&mut self, view: &View, node: &Node) -> Result<bool> {
        let is_newer = |server: &str| {
            minor_version(&node.kubelet_version)
                .zip(minor_version(server))
                .is_some_and(|(a, b)| a > b)
        };
        if !is_newer(&self.roll.server_version) {
            return Ok(false);
        }
        // The control plane may have been upgraded since the start.
        self.roll.server_version = self.context.cluster.server_version().await?;
        if !is_newer(&self.roll.server_version) {
            return Ok(false);
        }
        self.record(&view.name).suspects = true;
        self.roll.end(Ending::failed(
            format!(
                "new node {} ({}) has kubelet {}, which is newer than the API server ({})",
                node.name, view.name, node.kubelet_version, self.roll.server_version
            ),
            "Upgrade the control plane first, or use an image for its version, then run again.",
        ));
        Ok(true)
    }
}
