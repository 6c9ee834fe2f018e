//! The [`roll::Cluster`] trait on kube's HTTP client.
//!
//! Replies are read into slim structs, page by page, so that a large cluster fits in a Lambda.

mod api;
mod clock;
mod cluster;
mod connection;
mod eviction;
mod failure;
mod objects;
mod path;
mod protobuf;
mod proxy;
mod quantity;
mod records;
mod rights;
mod workloads;

pub use clock::SystemClock;
pub use connection::Kubernetes;
pub use proxy::Proxy;
