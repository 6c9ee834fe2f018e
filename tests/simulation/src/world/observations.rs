//! What a test can see. Views of pods and nodes are on [`MemoryCluster`].

use aws_model::{Group, Instance, LaunchSource, TargetState};
use jiff::{SignedDuration, Timestamp};
use roll::Report;
use roll::model::NodeName;
use roll::report::Wait;

use crate::referee::View;
use crate::{Call, Costs, Evicted, MemoryCluster, RunId, Terminated, Violation, World, Write};

const RECENT_LINES: usize = 60;

impl World {
    pub fn now(&self) -> Timestamp {
        self.account.now()
    }

    /// Since the world began.
    pub fn elapsed(&self) -> SignedDuration {
        self.now().duration_since(self.history.start)
    }

    pub fn cluster(&self) -> &MemoryCluster {
        &self.cluster
    }

    pub fn group(&self, name: &str) -> &Group {
        self.account.group(name).unwrap_or_else(|| panic!("no group {name}"))
    }

    /// The instance that is, was or would have been this node. An id is returned as it is.
    pub fn instance_id(&self, node: &str) -> String {
        let known = self.fleet.instances.get(&NodeName::new(node));
        assert!(known.is_some() || node.starts_with("i-"), "no instance for node {node}");
        known.cloned().unwrap_or_else(|| node.to_owned())
    }

    pub fn instance(&self, node: &str) -> Option<&Instance> {
        self.account.instance(&self.instance_id(node))
    }

    /// The group's Pending and InService instances, by node name, whether or not they have joined.
    pub fn nodes_of(&self, group: &str) -> Vec<String> {
        self.named(group, |_| true)
    }

    /// Those of `nodes_of` that run another image than a launch would get now.
    pub fn outdated_nodes(&self, group: &str) -> Vec<String> {
        self.named(group, |instance| is_outdated(&self.account, instance))
    }

    pub fn is_running(&self, run: RunId) -> bool {
        !self.runs[run.0].ended
    }

    /// `None` while the run goes on, or if it was killed.
    pub fn report(&self, run: RunId) -> Option<&Report> {
        self.runs[run.0].report.as_ref()
    }

    /// Every write of every roll that took effect, in order.
    pub fn writes(&self) -> &[Write] {
        &self.history.writes
    }

    /// Each desired capacity that a roll has set on the group.
    pub fn desired_written(&self, name: &str) -> Vec<u32> {
        let calls = self.writes().iter().map(|write| &write.call);
        calls
            .filter(|call| matches!(call, Call::ChangeGroup { group, .. } if group == name))
            .filter_map(Call::desired_capacity)
            .collect()
    }

    /// When a roll cordoned which node.
    pub fn cordons(&self) -> Vec<(Timestamp, String)> {
        let cordon = |write: &Write| Some((write.at, write.call.cordons()?.to_string()));
        self.writes().iter().filter_map(cordon).collect()
    }

    /// Pods that a roll evicted or deleted.
    pub fn evictions(&self) -> &[Evicted] {
        &self.history.evictions
    }

    pub fn evictions_of(&self, workload: &str) -> Vec<&Evicted> {
        self.evictions().iter().filter(|evicted| evicted.workload == workload).collect()
    }

    /// By anyone, for any cause.
    pub fn terminations(&self) -> &[Terminated] {
        &self.history.terminations
    }

    pub fn termination_of(&self, node: &str) -> Option<&Terminated> {
        self.terminations().iter().find(|it| it.node == node || it.instance == node)
    }

    /// The nodes that a roll terminated, in order.
    pub fn terminated_nodes(&self) -> Vec<String> {
        self.terminations().iter().filter(|it| it.by_roll).map(|it| it.node.clone()).collect()
    }

    /// Every distinct wait that `status` has shown.
    pub fn waits(&self) -> Vec<&Wait> {
        self.history.waits.values().collect()
    }

    /// Whether the subject or the reason of any wait so far held this text.
    pub fn waited_for(&self, text: &str) -> bool {
        self.history.waits.keys().any(|(who, why)| who.contains(text) || why.contains(text))
    }

    /// The most Pending and InService instances that the group has had.
    pub fn peak_instances(&self, group: &str) -> usize {
        self.history.sizes[group].1
    }

    /// The most instances that there have been at once above the groups' first sizes.
    pub fn peak_total_surge(&self) -> usize {
        self.history.peak_total_surge
    }

    /// The most groups that have been above their first sizes at once.
    pub fn peak_surging_groups(&self) -> usize {
        self.history.peak_surging_groups
    }

    /// `None` if the node is neither registered nor draining.
    pub fn target_state(&self, balancer: &str, node: &str) -> Option<TargetState> {
        self.account.target_state(self.fleet.balancer_id(balancer), &self.instance_id(node))
    }

    pub fn fewest_healthy_targets(&self, balancer: &str) -> usize {
        self.fleet.balancer(balancer).fewest_healthy
    }

    pub fn costs(&self) -> &Costs {
        &self.history.costs
    }

    pub fn trace(&self) -> &[String] {
        &self.history.trace
    }

    /// The first promise that was broken.
    pub fn violation(&self) -> Option<&Violation> {
        self.referee.violation.as_ref()
    }

    /// How sizes, settings, marks, replica counts and registrations differ from what others want.
    pub fn leftovers(&self) -> Vec<String> {
        let view = View { account: &self.account, cluster: &self.cluster, fleet: &self.fleet };
        self.referee.leftovers(view).into_iter().map(|leftover| leftover.what).collect()
    }

    /// Lets two minutes pass, so that what AWS does late shows too. Excuses nothing.
    pub fn assert_everything_put_back(&mut self) {
        self.run_for("2m");
        let leftovers = self.leftovers();
        assert!(leftovers.is_empty(), "not put back: {leftovers:#?}\n{}", self.recent_trace());
    }

    /// Stricter than the referee: a pod that someone else's action killed counts too.
    pub fn assert_no_pod_lost(&self) {
        let lost: Vec<&String> = self.terminations().iter().flat_map(|it| &it.pods_lost).collect();
        assert!(lost.is_empty(), "pods died with their nodes: {lost:?}\n{}", self.recent_trace());
    }

    pub fn assert_never_evicted_ready_pods_of(&self, workload: &str) {
        let mut evicted = self.evictions_of(workload);
        evicted.retain(|it| it.was_ready);
        assert!(evicted.is_empty(), "evicted {evicted:#?}\n{}", self.recent_trace());
    }

    /// Not even the journal.
    pub fn assert_nothing_written(&self) {
        assert!(self.writes().is_empty(), "wrote {:#?}", self.writes());
    }

    pub fn assert_promises_kept(&self) {
        if let Some(violation) = self.violation() {
            panic!("{violation}\n{}", self.recent_trace());
        }
    }

    pub fn recent_trace(&self) -> String {
        self.trace()[self.trace().len().saturating_sub(RECENT_LINES)..].join("\n")
    }

    fn named(&self, group: &str, keep: impl Fn(&Instance) -> bool) -> Vec<String> {
        let live = self.account.group(group).into_iter().flat_map(Group::live);
        let mut names: Vec<String> = live
            .filter(|instance| keep(instance))
            .filter_map(|instance| self.fleet.machines.get(&instance.id))
            .map(|machine| machine.node.to_string())
            .collect();
        names.sort_by(|left, right| (left.len(), left).cmp(&(right.len(), right)));
        names
    }
}

pub(crate) fn is_outdated(account: &aws_model::Account, instance: &Instance) -> bool {
    wanted_image(account, instance).as_ref() != Some(&instance.image)
}

fn wanted_image(account: &aws_model::Account, instance: &Instance) -> Option<String> {
    let template = match &account.group(&instance.group)?.source {
        LaunchSource::Configuration { image, .. } => return Some(image.clone()),
        LaunchSource::Template(template) => template,
        LaunchSource::Mixed(policy) => policy
            .overrides
            .iter()
            .find(|entry| entry.instance_type.as_ref() == Some(&instance.instance_type))
            .and_then(|entry| entry.template.as_ref())
            .unwrap_or(&policy.template),
    };
    let found = account.launch_template(&template.id).ok()?;
    account.resolve_image(&found.version(template.version).ok()?.image).ok()
}
