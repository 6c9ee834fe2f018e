//! What a wait, a note or a finding is about.

use crate::model::*;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Roll,
    OtherRoll(String),
    Cluster(String),
    Group(GroupName),
    /// By its index in the request.
    Override(usize),
    Workload(WorkloadId),
    Target(InstanceId, Balancer),
    Instance(InstanceId),
    Node(NodeName),
    Pod(PodId),
    Volume(VolumeId),
    DaemonSet(String),
    Alarm(String),
    Permission(Permission),
    Call(String),
    OnNode(Box<Subject>, NodeName),
}

impl Subject {
    pub fn on(self, node: &NodeName) -> Self {
        Self::OnNode(Box::new(self), node.clone())
    }
}
