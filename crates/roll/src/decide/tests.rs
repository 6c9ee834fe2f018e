//! A scene of plain data for table tests. It serves a rule's readings at once, and calls nothing.

use std::fmt::Debug;

use super::draining::{DrainingNode, draining_nodes, read_draining_pods};
use super::placement::Known;
pub use super::prelude::*;
use super::target::target_of;
use super::view::{GroupView, group_view, group_views};
pub use crate::request::Amount::Count;

pub const NOW: Timestamp = Timestamp::constant(100_000, 0);

/// What one row of a table changes in the scene.
pub type Edit = fn(&mut Scene);

/// Runs a rule that reads nothing, and returns its result.
macro_rules! decide {
    ($scene:ident, $rule:ident($($argument:expr),*)) => {
        $scene.decide(|roll, input, out| $rule(roll, input, out, $($argument),*))
    };
}

/// Likewise for one that asks for readings. A memo becomes its last argument.
macro_rules! ask {
    ($scene:ident, $rule:ident($($argument:expr),*)) => {
        $scene.ask(|roll, input, out| $rule(roll, input, out, $($argument),*))
    };
    ($scene:ident, $rule:ident($($argument:expr),*), $memo:expr) => {
        $scene.ask_with($memo, |roll, input, out, it| $rule(roll, input, out, $($argument,)* it)).unwrap()
    };
}

pub(crate) use {ask, decide};

/// Checks each row, and names the first that differs.
#[track_caller]
pub fn table<T: PartialEq<E> + Debug, E: Debug>(
    base: impl Fn() -> Scene,
    judge: impl Fn(&mut Scene) -> T,
    rows: &[(Edit, E)],
) {
    for (row, (edit, expected)) in rows.iter().enumerate() {
        let mut scene = base();
        edit(&mut scene);
        assert_eq!(judge(&mut scene), *expected, "row {}", row + 1);
    }
}

pub fn ago(seconds: i64) -> Timestamp {
    NOW - SignedDuration::from_secs(seconds)
}

pub fn web() -> GroupName {
    GroupName::new("web")
}

pub fn id(number: usize) -> InstanceId {
    InstanceId::new(format!("i-{number}"))
}

pub fn name(number: usize) -> NodeName {
    NodeName::new(format!("web-{number}"))
}

pub fn label(key: &str, value: &str) -> Labels {
    Labels::from([(key.to_owned(), value.to_owned())])
}

pub fn refused() -> Error {
    Error::Refused { call: "call".to_owned(), cause: "no".to_owned() }
}

pub fn denied() -> Error {
    Error::Denied { action: "call".to_owned(), cause: "no".to_owned() }
}

/// The name of an enum's variant.
pub fn kind(value: &impl Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphanumeric).collect()
}

pub fn kinds<T: Debug>(values: impl IntoIterator<Item = T>) -> String {
    values.into_iter().map(|it| kind(&it)).collect::<Vec<_>>().join(" ")
}

pub fn names<T: ToString>(values: impl IntoIterator<Item = T>) -> String {
    values.into_iter().map(|it| it.to_string()).collect::<Vec<_>>().join(" ")
}

pub fn template(version: &str) -> Source {
    Source::Template(TemplateRef { id: "lt-1".into(), name: "web".into(), version: version.into() })
}

pub struct Scene {
    pub request: Request,
    pub roll: Roll,
    pub observed: Observed,
    pub now: Timestamp,
    pub cluster: Inventory,
    /// The template's latest version.
    pub version: u64,
    pub image_floats: bool,
    /// Of the launch data, by version.
    pub digests: Vec<&'static str>,
    pub launchable: Launchable,
    pub facts: Vec<InstanceFacts>,
    pub alarms: Vec<Alarm>,
    pub balancers: Vec<ListedBalancer>,
    pub targets: Vec<BalancerTarget>,
    pub attachments: Vec<Attachment>,
    pub denied_verbs: Vec<&'static str>,
    /// The answers to reads of refreshes, activities and Events.
    pub refresh: Option<String>,
    pub failure: Option<String>,
    pub nodegroup: Result<Option<Nodegroup>>,
    pub version_update: Option<String>,
    /// What the last rule decided, and what it read.
    pub out: Decision,
    pub reads: Vec<Read>,
    nodes: Vec<Node>,
}

impl Scene {
    /// The group `web` as it rolls, with a surge of one. Each letter is an instance, `i-1` with the
    /// node `web-1` and so on: `o` is outdated, `n` is new, `s` is new and has not been checked,
    /// and `b` is new and no node yet. The baseline is the number of outdated ones, or else of all.
    pub fn new(instances: &str) -> Self {
        let zone = Zone::new("a");
        let size = instances.len() as u32;
        let mut group = Group {
            name: web(),
            max: 10,
            desired: size,
            zones: vec![zone.clone()],
            source: template("$Latest"),
            counts_instances: true,
            ..Group::default()
        };
        let mut record = GroupRecord::new(Target::default(), size, ago(60));
        let mut nodes = Vec::new();
        for (number, letter) in (1..).zip(instances.chars()) {
            let source = template(if letter == 'o' { "1" } else { "2" });
            let (state, instance_type) = (Lifecycle::InService, "m7i.large".to_owned());
            group.instances.push(Instance {
                id: id(number),
                zone: zone.clone(),
                state,
                protected: true,
                instance_type,
                source,
            });
            let member = record.member(&id(number));
            member.new = letter != 'o';
            if "sb".contains(letter) {
                member.phase = NodePhase::Starting { since: ago(60) };
            }
            nodes.extend((letter != 'b').then(|| Node {
                name: name(number),
                provider_id: format!("aws:///a/{}", id(number)),
                labels: label(HOSTNAME_LABEL, name(number).as_str()),
                readiness: Readiness::Ready,
                readiness_since: Some(ago(3600)),
                kubelet_version: "v1.33.1".to_owned(),
                allocatable: [("cpu".to_owned(), 1000)].into(),
                ..Node::default()
            }));
        }
        let old = instances.matches('o').count() as u32;
        record.capacity.baseline = if old > 0 { old } else { size };
        (record.phase, record.usable_at_start) = (GroupPhase::Rolling, record.capacity.baseline);
        let defaults = GroupSettings { max_surge: Count(1), ..GroupSettings::default() };
        let mut scene = Self {
            request: Request { defaults, ..Request::new("prod") },
            roll: Roll { server_version: "v1.33.4".to_owned(), ..Roll::default() },
            observed: Observed { nodes: Nodes::new(nodes.clone()), ..Observed::default() },
            now: NOW,
            cluster: Inventory::default(),
            version: 2,
            image_floats: false,
            digests: Vec::new(),
            launchable: Launchable::Yes,
            facts: Vec::new(),
            alarms: Vec::new(),
            balancers: Vec::new(),
            targets: Vec::new(),
            attachments: Vec::new(),
            denied_verbs: Vec::new(),
            refresh: None,
            failure: None,
            nodegroup: Ok(None),
            version_update: None,
            out: Decision::default(),
            reads: Vec::new(),
            nodes,
        };
        record.tracked.target =
            target_of(&group, &scene.versions(&super::target::templates_of([&group])));
        scene.roll.groups.insert(web(), record);
        scene.observed.groups.insert(web(), group);
        scene
    }

    pub fn with(mut self, edit: impl FnOnce(&mut Self)) -> Self {
        edit(&mut self);
        self
    }

    pub fn record(&mut self) -> &mut GroupRecord {
        self.roll.group(&web())
    }

    pub fn member(&mut self, number: usize) -> &mut Member {
        self.record().member(&id(number))
    }

    pub fn group(&mut self) -> &mut Group {
        self.observed.groups.get_mut(&web()).unwrap()
    }

    pub fn instance(&mut self, number: usize) -> &mut Instance {
        &mut self.group().instances[number - 1]
    }

    pub fn node(&mut self, number: usize, edit: impl FnOnce(&mut Node)) {
        edit(self.nodes.iter_mut().find(|it| it.name == name(number)).unwrap());
        self.observed.nodes = Nodes::new(self.nodes.clone());
    }

    /// Puts `web` under EKS, as `front`.
    pub fn manage(&mut self) {
        self.group().tags.extend(label("eks:nodegroup-name", "front"));
        let status = Nodegroup::ACTIVE.to_owned();
        self.record().managed = Some(Managed {
            name: "front".to_owned(),
            status: status.clone(),
            ..Managed::default()
        });
        self.nodegroup = Ok(Some(Nodegroup { status, ..Nodegroup::default() }));
    }

    pub fn kill(&mut self, number: usize) {
        self.node(number, |node| node.readiness = Readiness::Unreachable);
    }

    pub fn pause(&mut self) {
        self.roll.phase.pause(ago(10));
    }

    pub fn end(&mut self, outcome: Outcome) {
        self.roll.phase.end(Ending { outcome, cause: None, next_step: None });
    }

    /// With ten minutes to go.
    pub fn restore(&mut self) {
        self.end(Outcome::Aborted);
        self.roll.phase.restore(ago(-600));
    }

    /// Lays these fields over the request.
    pub fn set(&mut self, fields: serde_json::Value) {
        self.request = Request::from_layers(&[&serde_json::json!(self.request), &fields]).unwrap();
    }

    pub fn close_window(&mut self) {
        let window = serde_json::json!({"from": "10:00", "to": "11:00", "timeZone": "UTC"});
        let request = serde_json::json!({"cluster": "prod", "window": window});
        self.request.window = Request::from_json(&request).unwrap().window;
    }

    /// The node's drain. Unless it has one already, it was cordoned a minute ago.
    pub fn drain(&mut self, number: usize) -> &mut Drain {
        let node = self.observed.nodes.of(&id(number)).map(|it| it.name.clone());
        if node.is_some() && !self.record().drains.contains_key(&id(number)) {
            self.node(number, |node| node.unschedulable = true);
        }
        let (at, phase) = (ago(60), DrainPhase::Evicting { cordoned: ago(60) });
        let drain = Drain {
            node,
            outdated: true,
            started_at: at,
            progress_at: at,
            phase,
            ..Drain::default()
        };
        self.record().drains.entry(id(number)).or_insert(drain)
    }

    pub fn empty(&mut self, number: usize) -> &mut Drain {
        self.drain(number).phase.empty(ago(10));
        self.drain(number)
    }

    /// Adds a workload with a ready pod on each of the nodes: `cart-0`, `cart-1` and so on.
    pub fn workload(&mut self, kind: &str, name_of: &str, nodes: &[usize]) {
        let owner = |kind: &str| Owner {
            api_version: "apps/v1".to_owned(),
            kind: kind.to_owned(),
            name: name_of.to_owned(),
            uid: Uid::new(name_of),
        };
        let direct = owner(if kind == "Deployment" { "ReplicaSet" } else { kind });
        let selector = Some(Selector::from_labels(&label("app", name_of)));
        let top = Workload {
            id: owner(kind).in_namespace("shop"),
            replicas: Some(nodes.len() as u32),
            selector,
            ..Workload::default()
        };
        if kind == "Deployment" {
            let (id, controller) = (direct.in_namespace("shop"), Some(owner(kind)));
            self.cluster.workloads.push(Workload { id, controller, ..top.clone() });
        }
        self.cluster.workloads.push(top);
        for (index, node) in nodes.iter().enumerate() {
            let pod = format!("{name_of}-{index}");
            self.cluster.pods.push(Pod {
                id: PodId { namespace: "shop".to_owned(), uid: Uid::new(&pod), name: pod },
                node: Some(name(*node)),
                created_at: ago(3600),
                labels: label("app", name_of).into(),
                controller: Some(direct.clone().into()),
                running: true,
                ready: true,
                ..Pod::default()
            });
        }
    }

    pub fn cart(&mut self, nodes: &[usize]) {
        self.workload("Deployment", "cart", nodes);
    }

    /// In the order in which they were added.
    pub fn pod(&mut self, index: usize) -> &mut Pod {
        &mut self.cluster.pods[index]
    }

    /// Adds one over `cart`, whose pods are all ready.
    pub fn budget(&mut self, allowed: u32) -> &mut Budget {
        let pods = self.cluster.pods.len() as u32;
        self.cluster.budgets.push(Budget {
            namespace: "shop".to_owned(),
            name: format!("budget-{}", self.cluster.budgets.len()),
            selector: Some(Selector::from_labels(&label("app", "cart"))),
            disruptions_allowed: allowed,
            current_healthy: pods,
            desired_healthy: pods - allowed,
            expected_pods: pods,
            ..Budget::default()
        });
        self.cluster.budgets.last_mut().unwrap()
    }

    /// Gives the first pod a volume on its node's disk.
    pub fn local_volume(&mut self) {
        self.pod(0).claims.push("data".to_owned());
        self.cluster.volumes.push(Volume {
            name: "pv-1".to_owned(),
            claim_namespace: "shop".to_owned(),
            claim_name: "data".to_owned(),
            is_host_disk: true,
            ..Volume::default()
        });
    }

    /// Records that `cart` had three ready pods, and lacks one that was evicted from `i-1`.
    pub fn disruption(&mut self) -> &mut Disruption {
        if self.roll.disruptions.is_empty() {
            let mut it = Disruption {
                workload: WorkloadId::deployment("shop", "cart"),
                controllers: [Uid::new("cart")].into(),
                replicas: Some(3),
                ready_before: 3,
                running_before: 3,
                newest_before: ago(3600),
                progress_at: ago(60),
                ..Disruption::default()
            };
            it.add_missing(&web(), &id(1));
            self.roll.disruptions.push(it);
        }
        &mut self.roll.disruptions[0]
    }

    /// As many other workloads as the journal takes.
    pub fn disturb_many(&mut self) {
        let other = Disruption {
            workload: WorkloadId::deployment("other", "other"),
            ..Disruption::default()
        };
        self.roll.disruptions.resize(
            super::workloads::listing::MOST_DISRUPTIONS,
            Disruption { missing: 1, ..other },
        );
    }

    pub fn launched(&mut self, number: usize, at: Timestamp) -> &mut InstanceFacts {
        self.facts.push(InstanceFacts {
            id: id(number),
            launched_at: at,
            image: "ami-1".to_owned(),
            private_address: None,
            private_dns_name: None,
            tags: Labels::new(),
        });
        self.facts.last_mut().unwrap()
    }

    pub fn input(&self) -> Input<'_> {
        Input::new(&self.request, &self.observed, &[], self.now)
    }

    pub fn view(&self) -> GroupView {
        assert!(group_views(&self.roll, &self.input()).iter().any(|it| it.name == web()));
        group_view(&self.roll, &self.input(), &web()).unwrap()
    }

    pub fn known(&self) -> Known {
        Known { budgets: self.cluster.budgets.clone().into(), ..Known::default() }
    }

    pub fn hosts(&mut self) -> Vec<DrainingNode> {
        let (scene, mut pods) = (self, PodsByNode::new());
        ask!(scene, read_draining_pods(), &mut pods);
        decide!(scene, draining_nodes(pods))
    }

    /// The last rule's ending, waits and notices, each by its kind.
    pub fn said(&self) -> String {
        let notices = self.out.notices.iter().map(|notice| match notice {
            Notice::Node(_, news) => kind(news),
            Notice::Found(weight, _, concern) => format!("{weight:?}:{}", kind(concern)),
            Notice::Skipped((_, it)) | Notice::Lost((_, it)) | Notice::Unfinished((_, it)) => {
                kind(it)
            }
            other => kind(other),
        });
        let waits = self.out.waits.iter().map(|(_, reason, _)| kind(reason));
        names(self.out.end.iter().map(kind).chain(waits).chain(notices))
    }

    pub fn decide<T>(&mut self, rule: impl FnOnce(&mut Roll, &Input, &mut Decision) -> T) -> T {
        self.out = Decision::default();
        rule(
            &mut self.roll,
            &Input::new(&self.request, &self.observed, &[], self.now),
            &mut self.out,
        )
    }

    pub fn ask<T>(&mut self, rule: impl Fn(&mut Roll, &Input, &mut Decision) -> Asked<T>) -> T {
        self.try_ask(rule).unwrap()
    }

    pub fn try_ask<T>(
        &mut self,
        rule: impl Fn(&mut Roll, &Input, &mut Decision) -> Asked<T>,
    ) -> Result<T, Mistake> {
        self.ask_with(&mut (), |roll, input, out, ()| rule(roll, input, out))
    }

    pub fn ask_with<M: Clone, T>(
        &mut self,
        memo: &mut M,
        rule: impl Fn(&mut Roll, &Input, &mut Decision, &mut M) -> Asked<T>,
    ) -> Result<T, Mistake> {
        let mut readings = Vec::new();
        loop {
            let (mut roll, mut draft, mut out) =
                (self.roll.clone(), memo.clone(), Decision::default());
            let input = Input::new(&self.request, &self.observed, &readings, self.now);
            match rule(&mut roll, &input, &mut out, &mut draft) {
                Err(Undecided::Missing(read)) => {
                    let reading = self.serve(&read);
                    readings.push((read, reading, self.now));
                }
                Err(Undecided::BadInput(mistake)) => return Err(mistake),
                Ok(result) => {
                    (self.roll, *memo, self.out) = (roll, draft, out);
                    self.reads = readings.into_iter().map(|(read, ..)| read).collect();
                    return Ok(result);
                }
            }
        }
    }

    pub fn versions(&self, templates: &BTreeSet<TemplateRef>) -> Versions {
        let version = |it: &TemplateRef| {
            let number = it.version.parse().unwrap_or(self.version);
            TemplateVersion {
                id: it.id.clone(),
                name: it.name.clone(),
                number,
                ssm_image: None,
                image_floats: self.image_floats,
                digest: self
                    .digests
                    .get(number as usize)
                    .map_or(number.to_string(), |it| it.to_string()),
            }
        };
        templates.iter().map(|it| (it.clone(), (self.version > 0).then(|| version(it)))).collect()
    }

    fn serve(&self, read: &Read) -> Reading {
        let all = self.cluster.clone();
        let find = |id: &WorkloadId| all.workloads.iter().find(|it| it.id == *id).cloned();
        let owner =
            |id| find(id).map_or(WorkloadLookup::Gone, |it| WorkloadLookup::Found(it.into()));
        let size = ClusterSize { nodes: self.nodes.len() as u64, pods: all.pods.len() as u64 };
        match read {
            Read::OwnedGroups(_) => {
                Reading::OwnedGroups(self.observed.groups.values().cloned().collect())
            }
            Read::InstancesIn(_) => Reading::InstancesIn(self.facts.clone()),
            Read::Instances(_) => Reading::Instances(self.facts.clone()),
            Read::Versions(templates) => Reading::Versions(self.versions(templates)),
            Read::Refresh(_) => Reading::Refresh(self.refresh.clone()),
            Read::Nodegroup(..) => Reading::Nodegroup(self.nodegroup.clone()),
            Read::VersionUpdate(_) => Reading::VersionUpdate(Ok(self.version_update.clone())),
            Read::Parameter(name) => Reading::Parameter(Ok(Some(name.clone()))),
            Read::LaunchFailure(..) => Reading::LaunchFailure(self.failure.clone()),
            Read::Launchable(_) => Reading::Launchable(self.launchable.clone()),
            Read::Alarms(_) => Reading::Alarms(self.alarms.clone()),
            Read::Balancers(_) => Reading::Balancers(self.balancers.clone()),
            Read::Targets(of) => Reading::Targets(vec![self.targets.clone(); of.len()]),
            Read::Version() => Reading::Version("v1.34.0".to_owned()),
            Read::Size() => Reading::Size(size),
            Read::Rights(to) => {
                Reading::Rights(to.iter().map(|it| !self.denied_verbs.contains(&it.verb)).collect())
            }
            Read::Nodes(_) => Reading::Nodes(Nodes::new(self.nodes.clone())),
            Read::Node(name) => Reading::Node(self.observed.nodes.named(name).cloned()),
            Read::Drivers() => Reading::Drivers(all.drivers),
            Read::Pods(sets) => Reading::Pods(PodSet::split(sets, &all.pods)),
            Read::EveryPod() => Reading::EveryPod(all.pods.into()),
            Read::LastLook(node) => Reading::LastLook(
                PodSet::split(&[PodSet::OnNode(node.clone())], &all.pods)[0].to_vec(),
            ),
            Read::Warning(..) => Reading::Warning(Some(self.failure.clone())),
            Read::Budgets() => Reading::Budgets(all.budgets.into()),
            Read::Owners(ids) => Reading::Owners(ids.iter().map(owner).collect()),
            Read::DaemonSets() => Reading::DaemonSets(Some(all.daemon_sets)),
            Read::Autoscaled() => Reading::Autoscaled(all.autoscaled),
            Read::Replicas(id) => Reading::Replicas(find(id).and_then(|it| it.replicas)),
            Read::Volumes() => Reading::Volumes(all.volumes.into()),
            Read::Attachments() => Reading::Attachments(self.attachments.clone()),
            Read::Inventory(_) => Reading::Inventory(all),
        }
    }
}

#[test]
fn a_rule_takes_its_time_from_the_latest_reading_that_it_has_used() {
    let scene = Scene::new("o");
    let readings = [(Read::Version(), Reading::Version("v1".to_owned()), ago(-5))];
    let input = Input::new(&scene.request, &scene.observed, &readings, NOW);
    assert_eq!(input.size(), Err(Undecided::Missing(Read::Size())));
    assert_eq!(input.now(), NOW);
    assert_eq!((input.server_version(), input.now()), (Ok(&"v1".to_owned()), ago(-5)));
}
