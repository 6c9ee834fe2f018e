//! What a rule knows, and how it asks for more. Only groups and nodes are read unasked.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use jiff::Timestamp;

use crate::decide::observed::{Groups, Nodes, Observed};
use crate::decide::why::{Mistake, Subject};
use crate::model::*;
use crate::request::Request;

pub type Asked<T> = std::result::Result<T, Undecided>;
pub type PodList = Rc<Vec<Pod>>;
/// The pods of the nodes that a step has looked at.
pub type PodsByNode = BTreeMap<NodeName, PodList>;
/// `None` for a template or version that is gone.
pub type Versions = BTreeMap<TemplateRef, Option<TemplateVersion>>;

#[derive(Debug, PartialEq)]
pub enum Undecided {
    /// The rule runs again once this has been read.
    Missing(Read),
    BadInput(Mistake),
}

impl From<Mistake> for Undecided {
    fn from(mistake: Mistake) -> Self {
        Self::BadInput(mistake)
    }
}

pub struct Input<'a> {
    pub request: &'a Request,
    pub groups: &'a Groups,
    pub nodes: &'a Nodes,
    pub refusals: &'a BTreeMap<Subject, Error>,
    /// Served for this rule alone, each at its time.
    readings: &'a [(Read, Reading, Timestamp)],
    now: Cell<Timestamp>,
}

/// Each line gives a `Read`, its `Reading`, and the method by which a rule asks for it.
macro_rules! reads {
    ($($(#[$doc:meta])* $method:ident: $name:ident($($key:ident: $Key:ty),*) -> $Answer:ty;)*) => {
        #[derive(Debug, PartialEq)]
        pub(crate) enum Read { $($name($($Key),*)),* }

        pub(crate) enum Reading { $($name($Answer)),* }

        impl<'a> Input<'a> {$(
            $(#[$doc])*
            pub fn $method(&self, $($key: $Key),*) -> Asked<&'a $Answer> {
                match self.reading(Read::$name($($key),*))? {
                    Reading::$name(answer) => Ok(answer),
                    _ => unreachable!(),
                }
            }
        )*}
    };
}

reads! {
    owned_groups: OwnedGroups(cluster: String) -> Vec<Group>;
    instances_in: InstancesIn(groups: Vec<GroupName>) -> Vec<InstanceFacts>;
    instances: Instances(ids: Vec<InstanceId>) -> Vec<InstanceFacts>;
    versions: Versions(templates: BTreeSet<TemplateRef>) -> Versions;
    running_refresh: Refresh(group: GroupName) -> Option<String>;
    /// A denial is an answer. So is any other failure, if the caller can do without.
    nodegroup: Nodegroup(id: NodegroupId, is_optional: bool) -> Result<Option<Nodegroup>>;
    version_update: VersionUpdate(id: NodegroupId) -> Result<Option<String>>;
    parameter: Parameter(name: String) -> Result<Option<String>>;
    launch_failure: LaunchFailure(group: GroupName, since: Timestamp) -> Option<String>;
    launchable: Launchable(trial: Trial) -> Launchable;
    alarms: Alarms(names: Vec<String>) -> Vec<Alarm>;
    balancers: Balancers(cluster: String) -> Vec<ListedBalancer>;
    targets: Targets(of: Vec<Balancer>) -> Vec<Vec<BalancerTarget>>;
    server_version: Version() -> String;
    size: Size() -> ClusterSize;
    allows: Rights(to: Vec<Permission>) -> Vec<bool>;
    /// Never from an earlier list. Nodes are matched to the instances of these groups.
    fresh_nodes: Nodes(groups: Vec<GroupName>) -> Nodes;
    node: Node(name: NodeName) -> Option<Node>;
    csi_drivers: Drivers() -> BTreeMap<NodeName, BTreeSet<String>>;
    pod_lists: Pods(sets: Vec<PodSet>) -> Vec<PodList>;
    every_pod: EveryPod() -> PodList;
    /// Never from an earlier list.
    last_look: LastLook(node: NodeName) -> Vec<Pod>;
    /// `None` once the step has used up its reads of Events.
    latest_warning: Warning(namespace: String, object: Uid) -> Option<Option<String>>;
    budgets: Budgets() -> Rc<[Budget]>;
    owners: Owners(ids: Vec<WorkloadId>) -> Vec<WorkloadLookup>;
    daemon_sets: DaemonSets() -> Option<Vec<DaemonSet>>;
    autoscaled: Autoscaled() -> Vec<WorkloadId>;
    replicas: Replicas(workload: WorkloadId) -> Option<u32>;
    volumes: Volumes() -> Rc<[Volume]>;
    attachments: Attachments() -> Vec<Attachment>;
    inventory: Inventory(needs_autoscaled: bool) -> Inventory;
}

impl<'a> Input<'a> {
    pub fn new(
        request: &'a Request,
        observed: &'a Observed,
        readings: &'a [(Read, Reading, Timestamp)],
        now: Timestamp,
    ) -> Self {
        let Observed { groups, nodes, refusals } = observed;
        Self { request, groups, nodes, refusals, readings, now: Cell::new(now) }
    }

    /// When the latest reading came that the rule has taken so far.
    pub fn now(&self) -> Timestamp {
        self.now.get()
    }

    fn reading(&self, read: Read) -> Asked<&'a Reading> {
        let served = self.readings.iter().find(|(it, ..)| *it == read);
        let (_, reading, at) = served.ok_or(Undecided::Missing(read))?;
        self.now.set(self.now().max(*at));
        Ok(reading)
    }

    /// Kubernetes' latest warning about the object, unless the step may read no more Events.
    pub fn warning(&self, namespace: &str, object: &Uid) -> Asked<Option<Option<String>>> {
        let is_spent = self.readings.iter().any(|it| matches!(it.1, Reading::Warning(None)));
        let read = self.latest_warning(namespace.to_owned(), object.clone()).cloned();
        if is_spent { read.or(Ok(None)) } else { read }
    }

    /// One list per set.
    pub fn pods(&self, sets: impl Iterator<Item = PodSet>) -> Asked<&'a [PodList]> {
        let sets: Vec<_> = sets.collect();
        Ok(if sets.is_empty() { &[] } else { self.pod_lists(sets)? })
    }

    /// Adds the nodes that `pods` lacks.
    pub fn read_missing<'n>(
        &self,
        nodes: impl Iterator<Item = &'n NodeName>,
        pods: &mut PodsByNode,
    ) -> Asked<()> {
        let names: Vec<_> = nodes.filter(|name| !pods.contains_key(*name)).cloned().collect();
        let lists = self.pods(names.iter().cloned().map(PodSet::OnNode))?;
        pods.extend(names.into_iter().zip(lists.iter().cloned()));
        Ok(())
    }
}

#[derive(Debug, PartialEq)]
pub enum PodSet {
    OnNode(NodeName),
    /// In a namespace.
    Matching(String, Selector),
}

impl PodSet {
    pub fn query(&self) -> PodQuery<'_> {
        match self {
            Self::OnNode(name) => PodQuery::OnNode(name),
            Self::Matching(namespace, selector) => PodQuery::Matching { namespace, selector },
        }
    }

    /// One list per set, from a single pass over the pods.
    pub fn split(sets: &[Self], pods: &[Pod]) -> Vec<PodList> {
        let mut by_node: BTreeMap<&NodeName, Vec<usize>> = BTreeMap::new();
        let mut selectors = Vec::new();
        for (number, set) in sets.iter().enumerate() {
            match set {
                Self::OnNode(name) => by_node.entry(name).or_default().push(number),
                Self::Matching(namespace, it) => selectors.push((number, namespace.as_str(), it)),
            }
        }
        let index = SelectorIndex::new(&selectors);
        let mut lists: Vec<Vec<Pod>> = vec![Vec::new(); sets.len()];
        for pod in pods {
            let on_node = pod.node.as_ref().and_then(|name| by_node.get(name));
            for number in on_node.into_iter().flatten().copied().chain(index.selecting(pod)) {
                lists[number].push(pod.clone());
            }
        }
        lists.into_iter().map(Rc::new).collect()
    }
}

/// All that the preflight reads of the cluster's workloads.
#[derive(Clone, Default)]
pub struct Inventory {
    pub pods: Vec<Pod>,
    pub budgets: Vec<Budget>,
    pub workloads: Vec<Workload>,
    pub autoscaled: Vec<WorkloadId>,
    pub volumes: Vec<Volume>,
    pub drivers: BTreeMap<NodeName, BTreeSet<String>>,
    pub daemon_sets: Vec<DaemonSet>,
}
