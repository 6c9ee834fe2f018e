//! The real steps of a roll, run against the model of AWS and an in-memory cluster on a virtual
//! clock. A referee checks the promises after every call, and everything replays exactly.
//!
//! ```
//! use roll::Outcome;
//! use simulation::{World, deployment, group, request};
//!
//! let mut world = World::builder()
//!     .group(group("web").outdated_nodes(3))
//!     .workload(deployment("shop/cart").replicas(3).min_available(2))
//!     .build();
//!
//! let run = world.start(request().drain_timeout("5m"));
//! world.run_until(|world| world.terminations().len() == 1);
//! world.abort();
//!
//! assert_eq!(world.finish(run).outcome, Outcome::Aborted);
//! world.assert_everything_put_back();
//! ```
//!
//! - `scene` sets a world up: [`group`], [`balancer`], [`deployment`] and its kin, [`request`].
//! - `world` runs rolls and lets time pass; `world/levers.rs` and `world/faults.rs` get in their
//!   way; `world/observations.rs` says what happened.
//! - `cluster` is Kubernetes, with levers and views of its own, and works without a world.
//! - `referee` judges, and [`seeds`] makes worlds at random.
//!
//! Durations are written as in a request (`"90s"`), and workloads as `"namespace/name"`. The nodes
//! of a group `web` are `web-1`, `web-2` and so on, the outdated ones first; new ones count on.

mod agenda;
mod call;
mod cluster;
mod referee;
mod scene;
pub mod seeds;
mod world;

pub use agenda::span;
pub use call::Call;
pub use cluster::{
    Evicted, Image, MemoryCluster, NodeSpec, StandaloneCluster, WorkloadSpec, bare_pod,
    custom_workload, daemon_set, deployment, finished_pod, job, mirror_pod, node, rollout,
    stateful_set, storage_agent, workflow_step,
};
pub use referee::Violation;
pub use scene::{
    BalancerSpec, CLUSTER, GroupSpec, Launch, RequestSpec, WorldBuilder, balancer, group,
    production, request, zone,
};
pub use world::{Asked, Costs, Detail, Digest, Fault, Recorded, RunId, Terminated, World, Write};
