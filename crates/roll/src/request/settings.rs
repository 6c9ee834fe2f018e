//! The fields that can differ by group.

use jiff::SignedDuration;

use super::{Amount, KeyMatch, OnBlocked};
use crate::model::{Hook, HookPoint, Labels, Node};

/// Their names, as in JSON.
pub const BY_GROUP: [&str; 24] = [
    "excludeNodeLabels",
    "excludeTags",
    "maxNodeAge",
    "replaceAll",
    "order",
    "maxSurge",
    "maxUnavailable",
    "spareNodes",
    "canary",
    "bakeTime",
    "pauseBetweenNodes",
    "nodeReadyTimeout",
    "drainTimeout",
    "workloadTimeout",
    "onBlocked",
    "onFailure",
    "keepFailedNode",
    "deleteEmptyDirData",
    "evictBarePods",
    "deleteLocalVolumes",
    "allowTaints",
    "surgeWorkloads",
    "hooks",
    "hookTimeout",
];

#[derive(Clone, Debug, PartialEq)]
pub struct GroupSettings {
    pub exclude_node_labels: Vec<KeyMatch>,
    pub exclude_tags: Vec<KeyMatch>,
    pub max_node_age: Option<SignedDuration>,
    pub replace_all: bool,
    pub order: i32,
    pub max_surge: Amount,
    pub max_unavailable: Amount,
    pub spare_nodes: u32,
    pub canary: u32,
    pub bake_time: SignedDuration,
    pub pause_between_nodes: SignedDuration,
    pub node_ready_timeout: SignedDuration,
    pub drain_timeout: SignedDuration,
    pub workload_timeout: SignedDuration,
    pub on_blocked: OnBlocked,
    pub on_failure: OnFailure,
    pub keep_failed_node: bool,
    pub delete_empty_dir_data: bool,
    pub evict_bare_pods: bool,
    pub delete_local_volumes: bool,
    pub allow_taints: Vec<String>,
    pub surge_workloads: bool,
    pub hooks: Vec<Hook>,
    pub hook_timeout: SignedDuration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFailure {
    Stop,
    RollBack,
}

impl OnFailure {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Stop => "stop",
            Self::RollBack => "rollBack",
        }
    }
}

impl Default for GroupSettings {
    fn default() -> Self {
        Self {
            exclude_node_labels: Vec::new(),
            exclude_tags: Vec::new(),
            max_node_age: None,
            replace_all: false,
            order: 0,
            max_surge: Amount::Percent(25),
            max_unavailable: Amount::Count(0),
            spare_nodes: 0,
            canary: 1,
            bake_time: SignedDuration::from_mins(2),
            pause_between_nodes: SignedDuration::ZERO,
            node_ready_timeout: SignedDuration::from_mins(15),
            drain_timeout: SignedDuration::from_mins(15),
            workload_timeout: SignedDuration::from_mins(10),
            on_blocked: OnBlocked::Fail,
            on_failure: OnFailure::Stop,
            keep_failed_node: false,
            delete_empty_dir_data: true,
            evict_bare_pods: false,
            delete_local_volumes: false,
            allow_taints: Vec::new(),
            surge_workloads: false,
            hooks: Vec::new(),
            hook_timeout: SignedDuration::from_mins(15),
        }
    }
}

impl GroupSettings {
    pub fn excluding_label(&self, node: &Node) -> Option<&KeyMatch> {
        self.exclude_node_labels.iter().find(|it| it.matches(&node.labels))
    }

    pub fn excluding_tag(&self, tags: &Labels) -> Option<&KeyMatch> {
        self.exclude_tags.iter().find(|it| it.matches(tags))
    }

    /// Whether any hook has a say in a node's going.
    pub fn has_drain_hooks(&self) -> bool {
        self.hooks.iter().any(|it| it.at != HookPoint::NodeUsable)
    }

    pub fn is_one_at_a_time(&self) -> bool {
        self.pause_between_nodes.is_positive()
    }
}
