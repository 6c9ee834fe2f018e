//! A small EKS cluster on loopback, in which to run the product and judge it from outside.
//!
//! Kubernetes' control plane is real, and so are the product's binaries. AWS is `aws-model` behind
//! `aws-wire`, with an emulator for Step Functions, Lambda, EventBridge and CloudFormation.
//! Kubelets are stand-ins. Nothing here shares code with the product.
//!
//! Every call blocks, so use plain `#[test]` functions. A [`World`] stops all it started when it is
//! dropped, and keeps its logs if the test is failing.
//!
//! ```no_run
//! use sandbox::{CLUSTER, Image, NodeGroup, Workload, World};
//!
//! # fn main() -> anyhow::Result<()> {
//! let world = World::builder()
//!     .group(NodeGroup::new("web", 3))
//!     .workload(Workload::deployment("shop/cart").replicas(3).min_available(2))
//!     .build()?;
//! world.publish_template_version(Image::Good)?;
//! let observer = world.observe()?;
//!
//! let output = world.noderoll(["run", "--cluster", CLUSTER])?.output()?;
//!
//! assert!(output.status.success());
//! assert!(world.outdated_instances().is_empty());
//! assert_eq!(observer.score()?.harm(), Vec::<String>::new());
//! # Ok(())
//! # }
//! ```

pub mod add_ons;
mod control_plane;
mod emulator;
mod folder;
mod history;
mod json;
mod kubernetes;
mod observer;
mod pod;
mod process;
mod prometheus;
mod stand_ins;
mod timings;
pub mod tools;
mod wait;
mod workload;
mod world;

pub use control_plane::{AuditedRequest, DISPATCH_GROUP, PRODUCT_GROUP};
pub use emulator::{
    Execution, Notification, Stack, StateMachine, Terraform, cloud_trail_event, packaged_bootstrap,
    version_created_event,
};
pub use history::Fleet;
pub use kubernetes::Kubernetes;
pub use observer::{BalancerScore, Observer, Score, Timeline, WorkloadScore};
pub use pod::Pod;
pub use prometheus::Prometheus;
pub use stand_ins::{
    Fate, HOSTNAME_LABEL, Image, Machine, NODE_POOL_LABEL, NODEGROUP_LABEL, ZONE_LABEL, node_name,
};
pub use timings::Timings;
pub use wait::{wait_for, wait_until};
pub use workload::{GROUP_LABEL, Workload};
pub use world::{CLUSTER, NodeGroup, OPERATOR, REGION, World, WorldBuilder, ZONES};
