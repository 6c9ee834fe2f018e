//! Descriptions of nodes, and of the images that they boot from.

use jiff::SignedDuration;
use roll::model::Labels;

use crate::zone;

/// How a node that boots from an image behaves. Times count from when it joins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Image {
    Good,
    NeverJoins,
    /// The node is Ready, and every pod on it but those of DaemonSets crashes.
    PodsCrash,
    /// Such pods run, and fail their probes.
    PodsUnready,
    /// Such pods stay in ContainerCreating, and only an Event says why.
    PodsStuck,
    /// Such pods fail their probes once they have run for this long.
    PodsFailAfter(SignedDuration),
    /// The pods of DaemonSets stay in ContainerCreating.
    DaemonsStuck,
    /// The pods of DaemonSets fail their probes once they have run for this long.
    DaemonsFailAfter(SignedDuration),
    /// Leaves pods only so many thousandths of a core.
    LessCpu(i64),
    /// The kubelet is newer than the API server.
    NewerKubelet,
    LateGpu(SignedDuration),
    LateCsiDriver(SignedDuration),
    /// Carries `example.com/starting:NoSchedule` for this long.
    StartupTaint(SignedDuration),
}

#[derive(Clone, Debug)]
pub struct NodeSpec {
    pub name: String,
    pub zone: String,
    pub provider_id: String,
    pub address: Option<String>,
    pub labels: Labels,
    /// In thousandths of a core.
    pub cpu: i64,
    pub gpus: i64,
    pub image: Image,
}

/// A node in zone `a` with 4 cores, which is no EC2 instance.
pub fn node(name: &str) -> NodeSpec {
    NodeSpec {
        name: name.to_owned(),
        zone: zone('a'),
        provider_id: String::new(),
        address: None,
        labels: Labels::new(),
        cpu: 4000,
        gpus: 0,
        image: Image::Good,
    }
}
