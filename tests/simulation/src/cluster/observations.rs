//! What a test sees of the cluster. Unknown workloads cause a panic.

use roll::model::{Node, NodeName, Pod, Readiness};

use super::MemoryCluster;

impl MemoryCluster {
    pub fn record(&self, name: &str) -> Option<&str> {
        self.records.get(name).map(|record| record.text.as_str())
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(&NodeName::new(name)).map(|state| &state.node)
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values().map(|state| &state.node)
    }

    pub fn is_ready(&self, node: &str) -> bool {
        self.node(node).is_some_and(|node| node.readiness == Readiness::Ready)
    }

    pub fn is_cordoned(&self, node: &str) -> bool {
        self.node(node).is_some_and(|node| node.unschedulable)
    }

    /// Whether the node holds no pod that would have to move.
    pub fn is_empty(&self, node: &str) -> bool {
        self.movable_pods(&NodeName::new(node)).next().is_none()
    }

    /// The oldest first, Terminating and finished ones included.
    pub fn pods_of(&self, workload: &str) -> Vec<&Pod> {
        self.apps[self.app_named(workload)].pods.iter().map(|key| &self.pods[key].pod).collect()
    }

    pub fn pods_on(&self, node: &str) -> Vec<&Pod> {
        let residents = self.residents(&NodeName::new(node));
        residents.map(|state| &state.pod).filter(|pod| pod.node.is_some()).collect()
    }

    pub fn replicas(&self, workload: &str) -> u32 {
        self.apps[self.app_named(workload)].replicas
    }

    /// Those that are ready and not being deleted.
    pub fn ready_pods(&self, workload: &str) -> usize {
        self.apps[self.app_named(workload)].serving.len()
    }

    /// The least that `ready_pods` has ever been.
    pub fn fewest_ready_pods(&self, workload: &str) -> usize {
        self.apps[self.app_named(workload)].fewest_serving
    }

    /// The first ones included.
    pub fn pods_created(&self, workload: &str) -> u32 {
        self.apps[self.app_named(workload)].created
    }

    /// How many of a Job's pods have run to their end.
    pub fn completions(&self, job: &str) -> u32 {
        self.apps[self.app_named(job)].completions
    }

    /// The local volumes whose data is on this node.
    pub fn volumes_on(&self, node: &str) -> Vec<String> {
        let disks = self.apps.iter().flat_map(|app| app.disks.iter().map(move |disk| (app, disk)));
        disks
            .filter(|(_, (_, holder))| holder.as_str() == node)
            .map(|(app, (slot, _))| app.volume(*slot))
            .collect()
    }

    pub fn has_unschedulable_pods(&self) -> bool {
        self.unplaced.iter().any(|key| self.pods[key].pod.trouble.is_some())
    }
}
