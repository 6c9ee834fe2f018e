//! Serves what a rule asks to read, in the cheapest way.

use std::collections::BTreeSet;
use std::rc::Rc;

use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;

use crate::decide::input::{Inventory, PodList, PodSet, Read, Reading, Versions};
use crate::decide::observed::{Groups, Nodes};
use crate::model::timing::{SLOW_LIST, SLOW_LIST_RECHECK, has_lasted};
use crate::model::{
    Error, Group, GroupName, GroupQuery, InstanceQuery, InstanceRefresh, PodQuery, Result,
    TemplateRef, Uid,
};
use crate::world::{Cloud, Cluster, Context, PARALLEL_CALLS};

/// Fewer lists than this are never worth joining.
const MANY_LISTS: usize = 8;
/// Likewise, where the API server goes through every pod for each.
const MANY_SLOW_LISTS: usize = 4;
/// One list of all pods reads at most so many times the pods of the nodes being drained.
const MOST_EXCESS: usize = 8;
/// In one step. The API server goes through a namespace's Events for each.
const MOST_EVENT_READS: u32 = 4;

pub(crate) struct Observer<'a> {
    context: Context<'a>,
    /// One list serves until our next change.
    every_pod: Option<PodList>,
    /// When a list of one node's pods last took long.
    pub slow_at: Option<Timestamp>,
    event_reads: u32,
}

/// How many nodes are being drained, and of how many. That decides how pods are best read.
pub(crate) type Extent = (usize, usize);

impl<'a> Observer<'a> {
    pub fn new(context: Context<'a>, slow_at: Option<Timestamp>) -> Self {
        let slow_at = slow_at.filter(|at| !has_lasted(*at, SLOW_LIST_RECHECK, context.now()));
        Self { context, every_pod: None, slow_at, event_reads: 0 }
    }

    pub fn forget_pods(&mut self) {
        self.every_pod = None;
    }

    pub async fn serve(&mut self, read: &Read, extent: Extent) -> Result<Reading> {
        let Context { cloud, cluster, .. } = self.context;
        Ok(match read {
            Read::OwnedGroups(name) => {
                Reading::OwnedGroups(cloud.groups(GroupQuery::OwnedBy(name)).await?)
            }
            Read::InstancesIn(groups) => {
                Reading::InstancesIn(cloud.instances(InstanceQuery::InGroups(groups)).await?)
            }
            Read::Instances(ids) => {
                Reading::Instances(cloud.instances(InstanceQuery::Ids(ids)).await?)
            }
            Read::Versions(templates) => Reading::Versions(versions(cloud, templates).await?),
            Read::Refresh(group) => Reading::Refresh(cloud.running_refresh(group).await?),
            Read::Nodegroup(id, true) => Reading::Nodegroup(cloud.nodegroup(id).await),
            Read::Nodegroup(id, false) => Reading::Nodegroup(or_denied(cloud.nodegroup(id).await)?),
            Read::VersionUpdate(id) => {
                Reading::VersionUpdate(or_denied(cloud.version_update(id).await)?)
            }
            Read::Parameter(name) => Reading::Parameter(cloud.parameter(name).await),
            Read::LaunchFailure(group, since) => {
                Reading::LaunchFailure(cloud.launch_failure(group, *since).await?)
            }
            Read::Launchable(trial) => Reading::Launchable(cloud.launchable(trial).await?),
            Read::Alarms(names) => Reading::Alarms(cloud.alarms(names).await?),
            Read::Balancers(name) => Reading::Balancers(cloud.balancers(name).await?),
            Read::Targets(of) => Reading::Targets(read_all(of, |it| cloud.targets(it)).await?),
            Read::Version() => Reading::Version(cluster.server_version().await?),
            Read::Size() => Reading::Size(cluster.size().await?),
            Read::Rights(to) => Reading::Rights(read_all(to, |it| cluster.allows(it)).await?),
            Read::Nodes(groups) => Reading::Nodes(nodes(self.context, groups).await?),
            Read::Node(name) => Reading::Node(cluster.node(name).await?),
            Read::Drivers() => Reading::Drivers(cluster.csi_drivers().await?),
            Read::Pods(sets) => Reading::Pods(self.pods(sets, extent).await?),
            Read::EveryPod() => Reading::EveryPod(self.every_pod().await?),
            Read::LastLook(node) => Reading::LastLook(cluster.pods(PodQuery::OnNode(node)).await?),
            Read::Warning(namespace, uid) => Reading::Warning(self.warning(namespace, uid).await),
            Read::Budgets() => Reading::Budgets(cluster.budgets().await?.into()),
            Read::Owners(ids) => Reading::Owners(read_all(ids, |it| cluster.workload(it)).await?),
            Read::DaemonSets() => Reading::DaemonSets(cluster.daemon_sets().await?),
            Read::Autoscaled() => Reading::Autoscaled(cluster.autoscaled().await?),
            Read::Replicas(workload) => Reading::Replicas(cluster.replicas(workload).await?),
            Read::Volumes() => Reading::Volumes(cluster.volumes().await?.into()),
            Read::Attachments() => Reading::Attachments(cluster.attachments().await?),
            Read::Inventory(all) => Reading::Inventory(inventory(cluster, *all).await?),
        })
    }

    /// One current list per set. They come from a single call when much of the cluster is being
    /// drained, or when the API server would go through every pod for each of them.
    async fn pods(&mut self, sets: &[PodSet], (draining, nodes): Extent) -> Result<Vec<PodList>> {
        let nodes_asked = sets.iter().filter(|it| matches!(it, PodSet::OnNode(_))).count();
        let is_much = draining.max(nodes_asked) * MOST_EXCESS >= nodes;
        let has_all = self.every_pod.is_some();
        // With so many drains, the step will need that list anyway.
        let fewest = if draining >= MANY_SLOW_LISTS { 1 } else { MANY_SLOW_LISTS };
        let is_joined = (sets.len() >= MANY_LISTS && (has_all || is_much))
            || (has_all && nodes_asked > 0)
            || (self.slow_at.is_some() && nodes_asked >= fewest);
        if !is_joined {
            let (probe, rest) = sets.split_at(usize::from(nodes_asked >= MANY_SLOW_LISTS));
            let (cluster, start) = (self.context.cluster, self.context.now());
            let mut lists = read_all(probe, |it| cluster.pods(it.query())).await?;
            if !has_lasted(start, SLOW_LIST, self.context.now()) {
                lists.extend(read_all(rest, |it| cluster.pods(it.query())).await?);
                let is_few = (1..MANY_SLOW_LISTS).contains(&sets.len()) && nodes_asked > 0;
                if is_few && has_lasted(start, SLOW_LIST, self.context.now()) {
                    self.slow_at = Some(start);
                }
                return Ok(lists.into_iter().map(Rc::new).collect());
            }
            self.slow_at = Some(start);
        }
        let all = self.every_pod().await?;
        Ok(PodSet::split(sets, &all))
    }

    async fn every_pod(&mut self) -> Result<PodList> {
        let pods = match self.every_pod.take() {
            Some(pods) => pods,
            None => Rc::new(self.context.cluster.pods(PodQuery::All).await?),
        };
        Ok(Rc::clone(self.every_pod.insert(pods)))
    }

    /// The words are a help to the reader, so a failure to get them stops nothing.
    async fn warning(&mut self, namespace: &str, object: &Uid) -> Option<Option<String>> {
        if self.event_reads >= MOST_EVENT_READS {
            return None;
        }
        self.event_reads += 1;
        let warning = self.context.cluster.latest_warning(namespace, object).await;
        let warning = warning.inspect_err(|error| tracing::debug!(%error, "Events were not read"));
        Some(warning.unwrap_or_default())
    }
}

pub(crate) async fn groups(context: Context<'_>, query: GroupQuery<'_>) -> Result<Groups> {
    Ok(context.cloud.groups(query).await?.into_iter().map(|it| (it.name.clone(), it)).collect())
}

/// A Node that has no providerID is matched to an instance of `groups` by its address.
pub(crate) async fn nodes(context: Context<'_>, groups: &[GroupName]) -> Result<Nodes> {
    let mut nodes = Nodes::new(context.cluster.nodes().await?);
    if nodes.has_anonymous() && !groups.is_empty() {
        nodes.match_by_address(&context.cloud.instances(InstanceQuery::InGroups(groups)).await?);
    }
    Ok(nodes)
}

pub(crate) async fn versions(
    cloud: &dyn Cloud,
    templates: &BTreeSet<TemplateRef>,
) -> Result<Versions> {
    let mut versions = Versions::new();
    for template in templates {
        versions.insert(template.clone(), cloud.template_version(template).await?);
    }
    Ok(versions)
}

/// One answer per group, so that a read that fails hides no other.
pub(crate) async fn last_refreshes(
    cloud: &dyn Cloud,
    groups: &[&Group],
) -> Vec<Result<Option<InstanceRefresh>>> {
    let reads = groups.iter().map(|group| cloud.last_refresh(&group.name));
    stream::iter(reads).buffered(PARALLEL_CALLS).collect().await
}

async fn inventory(cluster: &dyn Cluster, needs_autoscaled: bool) -> Result<Inventory> {
    let autoscaled = async {
        match cluster.autoscaled().await {
            // They only make the plan's advice better.
            Err(Error::Denied { .. }) if !needs_autoscaled => Ok(Vec::new()),
            other => other,
        }
    };
    let (pods, budgets, workloads, autoscaled, volumes, drivers, daemon_sets) = futures::try_join!(
        cluster.pods(PodQuery::All),
        cluster.budgets(),
        cluster.workloads(),
        autoscaled,
        cluster.volumes(),
        cluster.csi_drivers(),
        cluster.daemon_sets(),
    )?;
    let daemon_sets = daemon_sets.unwrap_or_default();
    Ok(Inventory { pods, budgets, workloads, autoscaled, volumes, drivers, daemon_sets })
}

/// A denial is for the rule to weigh. Any other error ends the step, which is tried again.
fn or_denied<T>(result: Result<T>) -> Result<Result<T>> {
    match result {
        Err(error) if !matches!(error, Error::Denied { .. }) => Err(error),
        answer => Ok(answer),
    }
}

/// Runs reads side by side, and keeps their order.
async fn read_all<'k, K, T, F: Future<Output = Result<T>>>(
    keys: &'k [K],
    read: impl Fn(&'k K) -> F,
) -> Result<Vec<T>> {
    stream::iter(keys.iter().map(read)).buffered(PARALLEL_CALLS).try_collect().await
}
