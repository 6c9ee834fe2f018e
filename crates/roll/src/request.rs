//! What the user asks for. One form serves the console, events and the CLI.

mod amount;
mod duration;
mod fields;
mod forms;
mod key_match;
mod names;
mod schema;
#[cfg(test)]
mod tests;
mod window;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::model::{Error, GroupName, Labels, Node, Result, WorkloadId};

pub use amount::Amount;
pub use duration::format_duration;
pub use fields::{FIELDS, Field, Kind};
pub use key_match::KeyMatch;
pub use schema::schema;
pub use window::Window;

/// Every payload carries the request, beside a report, within Step Functions' limit.
const MOST_BYTES: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub cluster: String,
    /// Empty means all.
    pub groups: Vec<GroupName>,
    pub exclude_groups: Vec<GroupName>,
    pub exclude_node_labels: Vec<KeyMatch>,
    pub exclude_tags: Vec<KeyMatch>,
    pub max_node_age: Option<SignedDuration>,
    pub instances: Vec<String>,
    pub replace_all: bool,
    pub dry_run: bool,
    pub max_surge: Amount,
    pub max_unavailable: Amount,
    pub max_total_surge: u32,
    /// `None` means all.
    pub max_parallel_groups: Option<u32>,
    pub spare_nodes: u32,
    pub canary: u32,
    pub bake_time: SignedDuration,
    pub poll_interval: SignedDuration,
    pub node_ready_timeout: SignedDuration,
    pub drain_timeout: SignedDuration,
    pub workload_timeout: SignedDuration,
    pub on_blocked: OnBlocked,
    pub delete_empty_dir_data: bool,
    pub evict_bare_pods: bool,
    pub delete_local_volumes: bool,
    pub allow_taints: Vec<String>,
    pub surge_workloads: bool,
    pub alarms: Vec<String>,
    pub window: Option<Window>,
    pub pause_autoscaler: Option<WorkloadId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnBlocked {
    Fail,
    Skip,
    Force,
}

impl OnBlocked {
    const ALL: [Self; 3] = [Self::Fail, Self::Skip, Self::Force];

    const fn name(self) -> &'static str {
        match self {
            Self::Fail => "fail",
            Self::Skip => "skip",
            Self::Force => "force",
        }
    }
}

impl Request {
    /// The defaults.
    pub fn new(cluster: &str) -> Self {
        Self {
            cluster: cluster.to_owned(),
            groups: Vec::new(),
            exclude_groups: Vec::new(),
            exclude_node_labels: Vec::new(),
            exclude_tags: Vec::new(),
            max_node_age: None,
            instances: Vec::new(),
            replace_all: false,
            dry_run: false,
            max_surge: Amount::Percent(25),
            max_unavailable: Amount::Count(0),
            max_total_surge: 50,
            max_parallel_groups: None,
            spare_nodes: 0,
            canary: 1,
            bake_time: SignedDuration::from_mins(2),
            poll_interval: SignedDuration::from_secs(10),
            node_ready_timeout: SignedDuration::from_mins(15),
            drain_timeout: SignedDuration::from_mins(15),
            workload_timeout: SignedDuration::from_mins(10),
            on_blocked: OnBlocked::Fail,
            delete_empty_dir_data: true,
            evict_bare_pods: false,
            delete_local_volumes: false,
            allow_taints: Vec::new(),
            surge_workloads: false,
            alarms: Vec::new(),
            window: None,
            pause_autoscaler: None,
        }
    }

    pub fn from_json(json: &Value) -> Result<Self> {
        Self::from_layers(&[json])
    }

    /// Later layers win, field by field. A null, as a field or as a layer, sets nothing.
    pub fn from_layers(layers: &[&Value]) -> Result<Self> {
        let mut request = Self::new("");
        for layer in layers {
            request.apply(layer).map_err(Error::BadInput)?;
        }
        request.check_as_a_whole().map_err(Error::BadInput)?;
        Ok(request)
    }

    pub(crate) fn excluding_label(&self, node: &Node) -> Option<&KeyMatch> {
        self.exclude_node_labels.iter().find(|it| it.matches(&node.labels))
    }

    pub(crate) fn excluding_tag(&self, tags: &Labels) -> Option<&KeyMatch> {
        self.exclude_tags.iter().find(|it| it.matches(tags))
    }

    pub fn closed_window(&self, now: Timestamp) -> Option<&Window> {
        self.window.as_ref().filter(|it| !it.is_open(now))
    }

    /// The wait that a pass asked for, within `pollInterval`.
    pub(crate) fn wait_seconds(&self, soonest: Option<u32>) -> u32 {
        let poll = u32::try_from(self.poll_interval.as_secs()).unwrap_or(u32::MAX).max(1);
        soonest.unwrap_or(poll).min(poll)
    }

    fn apply(&mut self, layer: &Value) -> forms::Parsed<()> {
        let entries = match layer {
            Value::Null => return Ok(()),
            Value::Object(entries) => entries,
            other => {
                let form = r#"a request that is an object, such as {"cluster": "prod"}"#;
                return Err(forms::expected(form, other));
            }
        };
        for (name, value) in entries {
            let Some(field) = FIELDS.iter().find(|field| field.name == name) else {
                let known: Vec<&str> = FIELDS.iter().map(|field| field.name).collect();
                return Err(forms::unknown_field(name, &known));
            };
            if !value.is_null() {
                (field.read)(self, value).map_err(|problem| format!("{name}: {problem}"))?;
            }
        }
        Ok(())
    }

    fn check_as_a_whole(&self) -> forms::Parsed<()> {
        if self.cluster.is_empty() {
            return Err("cluster is required: give the EKS cluster's name in the request, or \
                        with --cluster"
                .to_owned());
        }
        for (name, is_zero) in
            [("maxSurge", self.max_surge.is_zero()), ("maxTotalSurge", self.max_total_surge == 0)]
        {
            if is_zero && self.max_unavailable.is_zero() {
                return Err(format!(
                    "{name} and maxUnavailable are both zero, so no node could be replaced; \
                     raise one of them"
                ));
            }
        }
        let bytes = serde_json::to_vec(self).map_err(|error| error.to_string())?.len();
        if bytes > MOST_BYTES {
            let longest = FIELDS.iter().max_by_key(|field| (field.write)(self).to_string().len());
            return Err(format!(
                "the request takes {bytes} bytes, and the most is {MOST_BYTES}; shorten {}, or \
                 split the roll",
                longest.map_or("its lists", |field| field.name)
            ));
        }
        Ok(())
    }
}

/// Writes every field, and never a null, so that a stored request keeps its meaning whatever the
/// defaults are when it is read.
impl Serialize for Request {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(FIELDS.iter().map(|field| (field.name, (field.write)(self))))
    }
}

impl<'de> Deserialize<'de> for Request {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_json(&Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}
