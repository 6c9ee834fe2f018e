//! What a pod asks of the node that it runs on.

use super::*;

/// The one label that every namespace is known to have.
pub const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Needs {
    /// As the scheduler adds them up: containers, sidecars, init containers and overhead.
    pub requests: Shared<Resources>,
    pub node_selector: Shared<Labels>,
    /// Alternatives; none means any node.
    pub node_terms: Vec<NodeTerm>,
    pub tolerations: Shared<Vec<Toleration>>,
    /// Required terms only.
    pub affinity: Vec<PodTerm>,
    pub anti_affinity: Vec<PodTerm>,
    /// Those with `DoNotSchedule` only.
    pub spreads: Vec<SpreadConstraint>,
    pub host_ports: Vec<HostPort>,
    /// Has a hard constraint that is not modelled: another scheduler, a resource claim, or a pod
    /// term that selects namespaces by more than their names (such terms are left out above).
    pub unmodelled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodTerm {
    pub selector: Selector,
    /// The pod's own namespace, unless the term lists or selects others.
    pub namespaces: Vec<String>,
    /// Further namespaces, by [`NAMESPACE_LABEL`].
    pub namespace_selector: Option<Selector>,
    pub topology_key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct SpreadConstraint {
    /// The pods that count, `matchLabelKeys` included.
    pub term: PodTerm,
    pub max_skew: u32,
    pub min_domains: u32,
    /// `nodeAffinityPolicy: Ignore`.
    pub ignores_affinity: bool,
    /// `nodeTaintsPolicy: Honor`.
    pub honors_taints: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: u16,
    pub protocol: String,
    /// Empty for all of the node's addresses.
    pub address: String,
}

/// Empty strings stand for absent fields, as in Kubernetes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Toleration {
    pub key: String,
    /// `operator: Exists`.
    pub any_value: bool,
    pub value: String,
    pub effect: String,
}

impl Needs {
    pub fn tolerates_cordon(&self) -> bool {
        let (key, effect) = (CORDON_TAINT.to_owned(), "NoSchedule".to_owned());
        self.tolerates(&Taint { key, effect, ..Taint::default() })
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|it| {
            (it.key.is_empty() || it.key == taint.key)
                && (it.effect.is_empty() || it.effect == taint.effect)
                && (it.any_value || it.value == taint.value)
        })
    }

    pub fn untolerated<'n>(&self, node: &'n Node) -> Option<&'n Taint> {
        node.taints.iter().find(|it| it.keeps_pods_off() && !self.tolerates(it))
    }

    /// By the node selector and the node affinity.
    pub fn selects(&self, node: &Node) -> bool {
        self.node_selector.iter().all(|(key, value)| node.labels.get(key) == Some(value))
            && (self.node_terms.is_empty() || self.node_terms.iter().any(|it| it.matches(node)))
    }

    /// The node's name or hostname, if the pod can run on one alone.
    pub fn only_host(&self) -> Option<&str> {
        fn host_of(term: &NodeTerm) -> Option<&str> {
            let is_one = |it: &&Requirement| it.operator == Operator::In && it.values.len() == 1;
            let hostnames = term.labels.0.iter().filter(|it| it.key == HOSTNAME_LABEL);
            Some(hostnames.chain(&term.fields.0).find(is_one)?.values.first()?.as_str())
        }
        self.node_selector.get(HOSTNAME_LABEL).map(String::as_str).or_else(|| {
            let host = host_of(self.node_terms.first()?)?;
            self.node_terms.iter().all(|term| host_of(term) == Some(host)).then_some(host)
        })
    }
}

impl PodTerm {
    pub fn covers_namespace(&self, namespace: &str) -> bool {
        let labels = || Labels::from([(NAMESPACE_LABEL.to_owned(), namespace.to_owned())]);
        self.namespaces.iter().any(|it| it == namespace)
            || self.namespace_selector.as_ref().is_some_and(|it| it.matches(&labels()))
    }

    /// Whether each node is a domain of its own.
    pub fn is_per_node(&self) -> bool {
        self.topology_key == HOSTNAME_LABEL
    }
}

impl HostPort {
    pub fn clashes_with(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.address.is_empty()
                || other.address.is_empty()
                || self.address == other.address)
    }
}
