//! A StatefulSet's volumes, bound beforehand since nothing here provisions any.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Workload;
use crate::{
    json::merge,
    stand_ins::{CSI_DRIVER, HOSTNAME_LABEL, Machine, ZONE_LABEL},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Volumes {
    None,
    Zonal,
    Local,
}

impl Workload {
    /// For a StatefulSet: its pods can run anywhere.
    pub fn without_volumes(mut self) -> Self {
        self.volumes = Volumes::None;
        self
    }

    /// For a StatefulSet: each volume is a disk of one node; the nodes take turns.
    pub fn local_volumes(mut self) -> Self {
        self.volumes = Volumes::Local;
        self
    }

    /// The name of one replica's PersistentVolume.
    pub fn volume_name(&self, ordinal: usize) -> String {
        format!("{}-{}", self.namespace, self.claim_name(ordinal))
    }

    fn claim_name(&self, ordinal: usize) -> String {
        format!("data-{}-{ordinal}", self.name)
    }

    pub(super) fn volumes_and_claims(&self, machines: &[Machine]) -> Vec<Value> {
        let places: BTreeSet<&str> = match self.volumes {
            Volumes::None => BTreeSet::new(),
            Volumes::Zonal => machines.iter().map(|machine| machine.zone.as_str()).collect(),
            Volumes::Local => machines.iter().map(|machine| machine.node.as_str()).collect(),
        };
        let turns = (0..self.replicas).zip(places.iter().cycle());
        turns.flat_map(|(at, place)| [self.volume(at, place), self.claim(at)]).collect()
    }

    fn volume(&self, ordinal: usize, place: &str) -> Value {
        let name = self.volume_name(ordinal);
        let (label, source) = if self.volumes == Volumes::Local {
            (HOSTNAME_LABEL, json!({"local": {"path": "/mnt/disk"}}))
        } else {
            (ZONE_LABEL, json!({"csi": {"driver": CSI_DRIVER, "volumeHandle": name}}))
        };
        let mut spec = json!({
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "claimRef": {"namespace": self.namespace, "name": self.claim_name(ordinal)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [
                {"key": label, "operator": "In", "values": [place]},
            ]}]}},
        });
        merge(&mut spec, &source);
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": name},
            "spec": spec,
            "status": {"phase": "Bound"},
        })
    }

    fn claim(&self, ordinal: usize) -> Value {
        let mut spec = claim_spec();
        spec["volumeName"] = json!(self.volume_name(ordinal));
        json!({
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": {
                "namespace": self.namespace,
                "name": self.claim_name(ordinal),
                "annotations": {"pv.kubernetes.io/bind-completed": "yes"},
            },
            "spec": spec,
            "status": {"phase": "Bound"},
        })
    }
}

pub(super) fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}
