//! Ties instances to nodes: what AWS launches joins the cluster, and what it terminates leaves.

use std::collections::BTreeMap;

use aws_model::{Cause, Ec2State, EventKind, Instance};
use jiff::Timestamp;
use roll::model::NodeName;

use super::Caller;
use super::balancers::Wiring;
use crate::agenda::seconds;
use crate::cluster::Change;
use crate::{GroupSpec, Image, NodeSpec, Terminated, World};

#[derive(Default)]
pub(crate) struct Fleet {
    pub specs: BTreeMap<String, GroupSpec>,
    /// By instance id. Nothing is ever removed, here or from `instances`.
    pub machines: BTreeMap<String, Machine>,
    pub instances: BTreeMap<NodeName, String>,
    /// By AMI. Any other is good.
    pub images: BTreeMap<String, Image>,
    /// For each group, how many good launches are still to come, how many duds after them, and
    /// how those behave.
    pub duds: BTreeMap<String, (u32, u32, Image)>,
    pub balancers: Vec<Wiring>,
    born: BTreeMap<String, u32>,
    /// Terminating, and still running.
    leaving: Vec<String>,
}

pub(crate) struct Machine {
    pub group: String,
    pub node: NodeName,
    pub ami: String,
    /// `Timestamp::MIN` for one that was there from the start, as is `in_service_at`.
    pub launched_at: Timestamp,
    pub in_service_at: Option<Timestamp>,
}

impl World {
    pub(crate) fn adopt_instance(&mut self, instance: &Instance, joined: bool) {
        let spec = self.name_instance(instance, Timestamp::MIN, Some(Timestamp::MIN));
        self.account.set_passes_health_check(&instance.id, joined);
        if joined {
            self.cluster.add_node(spec);
        }
    }

    /// Passes on what has happened in AWS and in the cluster, by this caller's doing if any.
    pub(crate) fn absorb(&mut self, caller: Option<&Caller>) {
        for event in self.account.take_events() {
            let instance = &*event.instance;
            match event.kind {
                EventKind::Launched => self.launched(instance),
                EventKind::InService => {
                    if let Some(machine) = self.fleet.machines.get_mut(&instance.id) {
                        machine.in_service_at = Some(event.at);
                    }
                }
                EventKind::Terminating { cause } => self.terminating(instance, cause, caller),
                EventKind::Terminated => {
                    let node = self.fleet.machines[&instance.id].node.clone();
                    // The cloud controller takes a moment to notice.
                    let due = self.now() + seconds(5);
                    self.at(due, move |world| world.cluster.remove_node(node.as_str()));
                }
            }
        }
        self.power_off();
        for change in std::mem::take(&mut self.cluster.changes) {
            match change {
                Change::Node(node) => self.node_changed(node),
                Change::Serving { app, node, gained } => {
                    let min_ready = self.cluster.apps[app].spec.min_ready;
                    if gained && min_ready.is_zero() {
                        self.referee.pod_turned_ready(app, self.now());
                    } else if gained {
                        self.at(self.now() + min_ready, move |world| {
                            world.referee.pod_turned_ready(app, world.now())
                        });
                    }
                    let (referee, view) = self.judge();
                    referee.watch_canaries(view);
                    self.serving_changed(app, &node);
                }
                Change::Started(app) => self.referee.pod_started(app),
                Change::Evicted { victim, evicted } => {
                    if let Some(caller) = caller {
                        let (referee, view) = self.judge();
                        referee.evicted(view, caller, &victim, &evicted);
                    }
                    self.history.evictions.push(evicted);
                }
            }
        }
    }

    fn name_instance(
        &mut self,
        instance: &Instance,
        launched_at: Timestamp,
        in_service_at: Option<Timestamp>,
    ) -> NodeSpec {
        let (fleet, group) = (&mut self.fleet, &instance.group);
        let born = fleet.born.entry(group.clone()).or_default();
        *born += 1;
        let node = NodeName::new(format!("{group}-{born}"));
        fleet.instances.insert(node.clone(), instance.id.clone());
        let machine = Machine {
            ami: instance.image.clone(),
            group: group.clone(),
            node: node.clone(),
            launched_at,
            in_service_at,
        };
        fleet.machines.insert(instance.id.clone(), machine);

        let spec = fleet.specs.entry(group.clone()).or_insert_with(|| crate::group(group));
        let mut labels = roll::model::Labels::new();
        labels.insert("group".to_owned(), group.clone());
        NodeSpec {
            name: node.to_string(),
            zone: instance.zone.clone(),
            provider_id: if spec.provider_ids { instance.provider_id() } else { String::new() },
            address: Some(instance.private_ip.to_string()),
            labels,
            cpu: spec.cpu,
            gpus: spec.gpus,
            image: fleet.images.get(&instance.image).copied().unwrap_or(Image::Good),
        }
    }

    fn launched(&mut self, instance: &Instance) {
        let now = self.now();
        let mut spec = self.name_instance(instance, now, None);
        match self.fleet.duds.get_mut(&instance.group) {
            Some((good, ..)) if *good > 0 => *good -= 1,
            Some((_, duds, image)) if *duds > 0 => {
                *duds -= 1;
                spec.image = *image;
            }
            _ => {}
        }
        self.note(|| {
            format!(
                "AWS launches {} ({}) in {}, {:?}",
                spec.name, instance.id, spec.zone, spec.image
            )
        });
        self.account.set_passes_health_check(&instance.id, false);
        self.referee.launched(instance, now);
        self.measure_sizes();
        let id = instance.id.clone();
        let due = now + self.fleet.specs[&instance.group].boot_time;
        self.at(due, move |world| {
            if world.account.instance(&id).is_some_and(|it| !it.lifecycle.is_leaving()) {
                world.cluster.join_node(spec);
            }
        });
    }

    fn terminating(&mut self, instance: &Instance, cause: Cause, caller: Option<&Caller>) {
        let node = self.fleet.machines[&instance.id].node.clone();
        let caller = caller.filter(|_| cause == Cause::ApiCall);
        let running = self.cluster.movable_pods(&node).filter(|it| !it.pod.containers_stopped);
        let is_alive = self.cluster.nodes.get(&node).is_some_and(|state| state.is_alive);
        let terminated = Terminated {
            at: self.now(),
            instance: instance.id.clone(),
            node: node.to_string(),
            group: instance.group.clone(),
            cause,
            by_roll: caller.is_some(),
            pods_lost: running.filter(|_| is_alive).map(|it| it.pod.id.to_string()).collect(),
            volumes_attached: self.cluster.volumes_attached(&node),
        };
        self.note(|| {
            format!("AWS terminates {node} ({cause:?}), with pods {:?}", terminated.pods_lost)
        });
        let (referee, view) = self.judge();
        referee.terminating(view, caller, &terminated);
        self.history.terminations.push(terminated);
        self.fleet.leaving.push(instance.id.clone());
        self.measure_targets();
    }

    /// Hooks and draining keep a terminating instance running for a while.
    fn power_off(&mut self) {
        let (account, cluster, machines) = (&self.account, &mut self.cluster, &self.fleet.machines);
        self.fleet.leaving.retain(|id| {
            let runs = account.instance(id).is_some_and(|it| it.state == Ec2State::Running);
            if !runs {
                cluster.silence_kubelet(&machines[id].node);
            }
            runs
        });
    }
}
