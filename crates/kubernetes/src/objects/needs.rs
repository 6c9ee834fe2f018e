//! A pod's spec, and what it asks of a node.

use prost::Message;
use roll::model::{
    HostPort, Labels, NAMESPACE_LABEL, Needs, PodTerm, Resources, Selector, SpreadConstraint,
    Toleration,
};
use serde::Deserialize;

use super::selector::{LabelSelector, NodeSelector, never_met};
use super::{Present, nullable};
use crate::quantity::{Quantities, resources};

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodSpec {
    #[prost(string, tag = "10")]
    pub(super) node_name: String,
    #[prost(int32, tag = "25")]
    pub(super) priority: i32,
    #[prost(string, tag = "3")]
    pub(super) restart_policy: String,
    #[prost(int64, tag = "4")]
    pub(super) termination_grace_period_seconds: i64,
    #[prost(message, repeated, tag = "1")]
    pub(super) volumes: Vec<PodVolume>,
    #[serde(deserialize_with = "nullable")]
    #[prost(message, repeated, tag = "2")]
    pub(super) containers: Vec<Container>,
    #[prost(message, repeated, tag = "20")]
    init_containers: Vec<Container>,
    #[prost(message, required, tag = "40")]
    resources: Requirements,
    #[prost(btree_map = "string, message", tag = "32")]
    overhead: Quantities,
    #[prost(btree_map = "string, string", tag = "7")]
    node_selector: Labels,
    #[prost(message, required, tag = "18")]
    affinity: Affinity,
    #[prost(message, repeated, tag = "22")]
    tolerations: Vec<TolerationObject>,
    #[prost(string, tag = "19")]
    scheduler_name: String,
    #[prost(message, repeated, tag = "33")]
    topology_spread_constraints: Vec<Spread>,
    #[prost(message, repeated, tag = "39")]
    resource_claims: Vec<Present>,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodVolume {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[serde(flatten)]
    #[prost(message, required, tag = "2")]
    pub(super) source: VolumeSource,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct VolumeSource {
    #[prost(message, optional, tag = "2")]
    pub(super) empty_dir: Option<Present>,
    #[prost(message, optional, tag = "29")]
    pub(super) ephemeral: Option<Present>,
    #[prost(message, optional, tag = "10")]
    pub(super) persistent_volume_claim: Option<Claim>,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Claim {
    #[prost(string, tag = "1")]
    pub(super) claim_name: String,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(message, required, tag = "8")]
    resources: Requirements,
    #[prost(string, tag = "24")]
    restart_policy: String,
    #[prost(message, repeated, tag = "6")]
    ports: Vec<Port>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct Requirements {
    #[prost(btree_map = "string, message", tag = "2")]
    requests: Quantities,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    #[prost(int32, tag = "2")]
    host_port: i32,
    #[prost(string, tag = "4")]
    protocol: String,
    #[serde(rename = "hostIP")]
    #[prost(string, tag = "5")]
    host_ip: String,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    #[prost(message, required, tag = "1")]
    node_affinity: NodeAffinity,
    #[prost(message, required, tag = "2")]
    pod_affinity: PodAffinity,
    #[prost(message, required, tag = "3")]
    pod_anti_affinity: PodAffinity,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[prost(message, optional, tag = "1")]
    terms: Option<NodeSelector>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    #[serde(deserialize_with = "nullable")]
    #[prost(message, repeated, tag = "1")]
    terms: Vec<Term>,
}

/// The API server merges a term's `matchLabelKeys` into its selector.
#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    #[prost(message, optional, tag = "1")]
    label_selector: Option<LabelSelector>,
    #[prost(string, repeated, tag = "2")]
    namespaces: Vec<String>,
    #[prost(string, tag = "3")]
    topology_key: String,
    #[prost(message, optional, tag = "4")]
    namespace_selector: Option<LabelSelector>,
}

#[derive(Deserialize, Message)]
#[serde(default)]
struct TolerationObject {
    #[prost(string, tag = "1")]
    key: String,
    #[prost(string, tag = "2")]
    operator: String,
    #[prost(string, tag = "3")]
    value: String,
    #[prost(string, tag = "4")]
    effect: String,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct Spread {
    #[prost(string, tag = "3")]
    when_unsatisfiable: String,
    #[prost(message, optional, tag = "4")]
    label_selector: Option<LabelSelector>,
    #[prost(string, repeated, tag = "8")]
    match_label_keys: Vec<String>,
    #[prost(string, tag = "2")]
    topology_key: String,
    #[prost(uint32, tag = "1")]
    max_skew: u32,
    #[prost(uint32, tag = "5")]
    min_domains: u32,
    #[prost(string, tag = "6")]
    node_affinity_policy: String,
    #[prost(string, tag = "7")]
    node_taints_policy: String,
}

impl PodSpec {
    pub(super) fn into_needs(self, namespace: &str, labels: &Labels) -> Needs {
        let (requests, host_ports) = (self.requests(), self.host_ports());
        let mut unmodelled = !matches!(self.scheduler_name.as_str(), "" | "default-scheduler")
            || !self.resource_claims.is_empty();
        let mut terms = |required: PodAffinity| -> Vec<PodTerm> {
            let all = required.terms.into_iter().map(|it| it.into_model(namespace));
            all.inspect(|term| unmodelled |= term.is_none()).flatten().collect()
        };
        let spreads = self.topology_spread_constraints.into_iter();
        let spreads = spreads.filter(|it| it.when_unsatisfiable != "ScheduleAnyway");
        let toleration = |it: TolerationObject| Toleration {
            key: it.key,
            any_value: it.operator == "Exists",
            value: it.value,
            effect: it.effect,
        };
        Needs {
            requests: requests.into(),
            node_selector: self.node_selector.into(),
            node_terms: self.affinity.node_affinity.terms.unwrap_or_default().into_model(),
            tolerations: self.tolerations.into_iter().map(toleration).collect::<Vec<_>>().into(),
            affinity: terms(self.affinity.pod_affinity),
            anti_affinity: terms(self.affinity.pod_anti_affinity),
            spreads: spreads.map(|it| it.into_model(namespace, labels)).collect(),
            host_ports,
            unmodelled,
        }
    }

    /// The greater of what the pod needs while it starts, and while it runs.
    fn requests(&self) -> Resources {
        let mut running = Resources::new();
        let mut starting = Resources::new();
        for container in &self.init_containers {
            let mut own = resources(&container.resources.requests);
            if container.restart_policy == "Always" {
                combine(&mut running, &own, i64::saturating_add);
            } else {
                // It runs beside the sidecars that were started before it.
                combine(&mut own, &running, i64::saturating_add);
                combine(&mut starting, &own, i64::max);
            }
        }
        for container in &self.containers {
            combine(&mut running, &resources(&container.resources.requests), i64::saturating_add);
        }
        combine(&mut running, &starting, i64::max);
        // A request for the pod as a whole stands in for its containers'.
        running.extend(resources(&self.resources.requests));
        combine(&mut running, &resources(&self.overhead), i64::saturating_add);
        running
    }

    fn host_ports(&self) -> Vec<HostPort> {
        let sidecars = self.init_containers.iter().filter(|it| it.restart_policy == "Always");
        let ports = self.containers.iter().chain(sidecars).flat_map(|it| &it.ports);
        let host_port = |it: &Port| {
            Some(HostPort {
                port: u16::try_from(it.host_port).ok().filter(|port| *port != 0)?,
                protocol: it.protocol.clone(),
                address: if it.host_ip == "0.0.0.0" { String::new() } else { it.host_ip.clone() },
            })
        };
        ports.filter_map(host_port).collect()
    }
}

impl Term {
    /// `None` if it takes the labels of namespaces to judge it.
    fn into_model(mut self, own_namespace: &str) -> Option<PodTerm> {
        let namespace_selector = self.namespace_selector.map(LabelSelector::into_model);
        if namespace_selector.iter().flat_map(|it| &it.0).any(|it| it.key != NAMESPACE_LABEL) {
            return None;
        }
        if self.namespaces.is_empty() && namespace_selector.is_none() {
            self.namespaces.push(own_namespace.to_owned());
        }
        Some(PodTerm {
            selector: pod_selector(self.label_selector),
            namespaces: self.namespaces,
            namespace_selector,
            topology_key: self.topology_key,
        })
    }
}

impl Spread {
    fn into_model(self, namespace: &str, labels: &Labels) -> SpreadConstraint {
        let mut selector = pod_selector(self.label_selector);
        let mut shared = labels.clone();
        shared.retain(|key, _| self.match_label_keys.contains(key));
        selector.0.extend(Selector::from_labels(&shared).0);
        if selector.0.is_empty() {
            // The scheduler counts no pod for an empty selector.
            selector.0.push(never_met());
        }
        let (namespaces, topology_key) = (vec![namespace.to_owned()], self.topology_key);
        SpreadConstraint {
            term: PodTerm { selector, namespaces, namespace_selector: None, topology_key },
            max_skew: self.max_skew,
            min_domains: self.min_domains,
            ignores_affinity: self.node_affinity_policy == "Ignore",
            honors_taints: self.node_taints_policy == "Honor",
        }
    }
}

fn pod_selector(selector: Option<LabelSelector>) -> Selector {
    selector.map_or_else(|| Selector(vec![never_met()]), LabelSelector::into_model)
}

fn combine(totals: &mut Resources, amounts: &Resources, operation: fn(i64, i64) -> i64) {
    for (name, amount) in amounts {
        let total = totals.entry(name.clone()).or_default();
        *total = operation(*total, *amount);
    }
}
