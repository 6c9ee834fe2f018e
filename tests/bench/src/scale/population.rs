//! A large cluster's nodes and workloads, and the little that its controllers would do in a roll.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use sandbox::{World, wait_until};
use serde_json::{Value, json};

use super::{
    etcd::{Entry, Etcd},
    mould::Mould,
    nodes::{PATIENCE, add_nodes, is_ready},
};

/// There are as many Deployments as nodes, so this is also the number of pods on a node.
const REPLICAS: usize = 30;
const BUDGET: usize = 3;
const DEPLOYMENTS_PER_NAMESPACE: usize = 10;
/// If etcd gets far ahead of the API server's watch, it reads the backlog again and again.
const DEPLOYMENTS_AT_ONCE: usize = 100;

/// About 10 KB once the API server has added its defaults and managed fields.
const POD: &str = include_str!("pod.json");
// The placeholders in it.
const NAMESPACE: &str = "team-xxxx";
const SERVICE: &str = "service-xxxx";
const SERIAL: &str = "pzzzzzz";
const NODE: &str = "node-yyyyyyyyyyyyyyyyy";
const PROXY_ID: &str = "6d7fce9fee471194aa8b5b6e47267f036d7fce9fee471194aa8b5b6e47267f03";
const SERVER_ID: &str = "1dcca23355272056f04fe8bf20edfce01dcca23355272056f04fe8bf20edfce0";
const HASH: &str = "7d9f8c6b5d";

/// The nodes that take pods, by name: whether each is tainted, and how many pods it has.
type Places = BTreeMap<String, (bool, usize)>;

struct Moulds {
    deployment: Mould,
    replica_set: Mould,
    budget: Mould,
    pod: Mould,
}

/// One Deployment's names.
struct Service {
    namespace: String,
    name: String,
    deployment_uid: String,
    replica_set_uid: String,
    budget_uid: String,
}

pub struct Population<'world> {
    world: &'world World,
    etcd: Etcd,
    moulds: Moulds,
    /// By name: the number of the pod's service, and its node.
    pods: BTreeMap<String, (usize, String)>,
    pods_made: usize,
    /// The size of one pod, in compact JSON.
    pub pod_bytes: usize,
}

impl<'world> Population<'world> {
    pub fn load(world: &'world World, size: usize) -> Result<Self> {
        let nodes = add_nodes(world, size)?;
        let etcd = Etcd::new(world.etcd_url());
        let moulds = Moulds::make(world, &etcd)?;
        let pod_bytes = moulds.pod.object.to_string().len();
        let mut this = Self { world, etcd, moulds, pods: BTreeMap::new(), pods_made: 0, pod_bytes };
        for first in (0..size).step_by(DEPLOYMENTS_PER_NAMESPACE) {
            add_namespace(world, &Service::numbered(first).namespace)?;
            let mut entries = Vec::new();
            for number in first..size.min(first + DEPLOYMENTS_PER_NAMESPACE) {
                entries.extend(this.moulds.owners(&Service::numbered(number))?);
                for replica in 0..REPLICAS {
                    entries.push(this.new_pod(number, &nodes[(number + replica) % size])?);
                }
            }
            this.etcd.put(&entries)?;
            if first.is_multiple_of(DEPLOYMENTS_AT_ONCE) {
                this.await_cache()?;
            }
        }
        this.await_cache()?;
        Ok(this)
    }

    /// While loading, the last pod by name is the last that was stored.
    fn await_cache(&self) -> Result<()> {
        let (name, (number, _)) = self.pods.last_key_value().context("there are no pods")?;
        let namespace = Service::numbered(*number).namespace;
        let cached = format!("/api/v1/namespaces/{namespace}/pods/{name}?resourceVersion=0");
        wait_until("the API server's cache", PATIENCE, || {
            Ok(self.world.kubernetes().find(&cached)?.is_some())
        })
    }

    pub fn pods(&self) -> usize {
        self.pods.len()
    }

    /// Ends each evicted pod, puts a ready one on the emptiest good node, and refills its budget.
    pub fn replace_evicted_pods(&mut self) -> Result<()> {
        let mut evictions = self.world.audit_log()?;
        evictions.retain(|it| {
            it.subresource == "eviction"
                && it.is_write()
                && it.code == 201
                && self.pods.contains_key(&it.name)
        });
        if evictions.is_empty() {
            return Ok(());
        }
        let places = self.places()?;
        self.replace(evictions.into_iter().map(|it| it.name).collect(), places)
    }

    /// The same for every pod on a cordoned node, whatever its budget.
    pub fn empty_cordoned_nodes(&mut self) -> Result<()> {
        let places = self.places()?;
        let stranded = self.pods.iter().filter(|(_, (_, node))| !places.contains_key(node));
        let names = stranded.map(|(name, _)| name.clone()).collect();
        self.replace(names, places)
    }

    fn places(&self) -> Result<Places> {
        let mut places = Places::new();
        for node in self.world.kubernetes().list("/api/v1/nodes")? {
            if is_ready(&node) && node["spec"]["unschedulable"] != true {
                let name = node["metadata"]["name"].as_str().context("a node has no name")?;
                places.insert(name.to_owned(), (node["spec"]["taints"].is_array(), 0));
            }
        }
        for (_, node) in self.pods.values() {
            if let Some((_, pods)) = places.get_mut(node) {
                *pods += 1;
            }
        }
        Ok(places)
    }

    /// Pods go before their successors come, so their number never passes the product's limit.
    fn replace(&mut self, names: Vec<String>, mut places: Places) -> Result<()> {
        let (mut entries, mut services) = (Vec::new(), BTreeSet::new());
        for name in names {
            let Some((number, _)) = self.pods.remove(&name) else { continue };
            self.etcd.take(&self.moulds.pod.key(&Service::numbered(number).namespace, &name))?;
            let best = places.iter_mut().min_by_key(|(_, place)| **place);
            let (node, place) = best.context("no node can take a pod")?;
            place.1 += 1;
            entries.push(self.new_pod(number, node)?);
            services.insert(number);
        }
        for number in services {
            entries.push(self.moulds.full_budget(&Service::numbered(number))?);
        }
        self.etcd.put(&entries)
    }

    fn new_pod(&mut self, number: usize, node: &str) -> Result<Entry> {
        let Service { namespace, name: service, replica_set_uid, .. } = Service::numbered(number);
        self.pods_made += 1;
        let serial = format!("p{:06}", self.pods_made);
        // Random as in a real pod, or lists would compress too well.
        let uid = [8, 4, 4, 4, 12].map(random_hex).join("-");
        let (proxy, server) = (random_hex(PROXY_ID.len()), random_hex(SERVER_ID.len()));
        let name = format!("{service}-{HASH}-{serial}");
        let words: [&str; 8] =
            [&namespace, &service, &serial, node, &proxy, &server, &replica_set_uid, &uid];
        let entry = self.moulds.pod.cast(&namespace, &name, &words)?;
        self.pods.insert(name, (number, node.to_owned()));
        Ok(entry)
    }
}

impl Service {
    fn numbered(number: usize) -> Self {
        Self {
            namespace: format!("team-{:04}", number / DEPLOYMENTS_PER_NAMESPACE),
            name: format!("service-{number:04}"),
            deployment_uid: uid(1, number),
            replica_set_uid: uid(2, number),
            budget_uid: uid(3, number),
        }
    }
}

fn random_hex(length: usize) -> String {
    (0..length).map(|_| fastrand::digit(16)).collect()
}

fn uid(kind: u8, number: usize) -> String {
    format!("{kind:08}-0000-4000-8000-{number:012}")
}

impl Moulds {
    fn make(world: &World, etcd: &Etcd) -> Result<Self> {
        add_namespace(world, NAMESPACE)?;
        let mould = |object: &Value, placeholders: &[&str]| {
            Mould::make(world.kubernetes(), etcd, object, placeholders)
        };
        let mut pod: Value = serde_json::from_str(POD)?;
        let mut template =
            json!({"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]});
        template["spec"]["nodeName"] = Value::Null;
        let selector = json!({"matchLabels": {"app": SERVICE}});
        let metadata = json!({"namespace": NAMESPACE, "name": SERVICE});

        let mut owner = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": metadata,
            "spec": {"replicas": REPLICAS, "selector": selector, "template": template},
            "status": {
                "observedGeneration": 1,
                "replicas": REPLICAS,
                "readyReplicas": REPLICAS,
                "availableReplicas": REPLICAS,
            },
        });
        let deployment = mould(&owner, &[NAMESPACE, SERVICE])?;
        owner["kind"] = json!("ReplicaSet");
        owner["metadata"]["name"] = json!(format!("{SERVICE}-{HASH}"));
        owner["metadata"]["ownerReferences"] = references_to(&deployment.object);
        let replica_set = mould(&owner, &[NAMESPACE, SERVICE, deployment.uid()])?;
        pod["metadata"]["ownerReferences"] = references_to(&replica_set.object);
        let pod = mould(
            &pod,
            &[NAMESPACE, SERVICE, SERIAL, NODE, PROXY_ID, SERVER_ID, replica_set.uid()],
        )?;

        let budget = json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata,
            "spec": {"maxUnavailable": BUDGET, "selector": selector},
            "status": {
                "observedGeneration": 1,
                "expectedPods": REPLICAS,
                "currentHealthy": REPLICAS,
                "desiredHealthy": REPLICAS - BUDGET,
                "disruptionsAllowed": BUDGET,
            },
        });
        let budget = mould(&budget, &[NAMESPACE, SERVICE])?;
        Ok(Self { deployment, replica_set, budget, pod })
    }

    fn owners(&self, service: &Service) -> Result<[Entry; 3]> {
        let Service { namespace, name, deployment_uid, replica_set_uid, .. } = service;
        let words: [&str; 4] = [namespace, name, deployment_uid, replica_set_uid];
        Ok([
            self.deployment.cast(namespace, name, &words[..3])?,
            self.replica_set.cast(namespace, &format!("{name}-{HASH}"), &words)?,
            self.full_budget(service)?,
        ])
    }

    fn full_budget(&self, service: &Service) -> Result<Entry> {
        let Service { namespace, name, budget_uid, .. } = service;
        let words: [&str; 3] = [namespace, name, budget_uid];
        self.budget.cast(namespace, name, &words)
    }
}

fn references_to(owner: &Value) -> Value {
    json!([{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": true,
    }])
}

fn add_namespace(world: &World, name: &str) -> Result<()> {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    world.kubernetes().create(&namespace)?;
    Ok(())
}
