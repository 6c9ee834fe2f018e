//! Plain data: the parts of AWS and Kubernetes objects that decisions depend on, errors,
//! and fixed times.

mod alarm;
mod balancer;
mod calls;
mod error;
mod group;
mod hook;
mod names;
mod needs;
mod node;
mod nodegroup;
mod pod;
mod pod_labels;
mod pod_pool;
mod selector;
mod selector_index;
mod shared;
mod swap;
pub(crate) mod timing;
mod volume;
mod workload;

pub use self::{
    alarm::*, balancer::*, calls::*, error::*, group::*, hook::*, names::*, needs::*, node::*,
    nodegroup::*, pod::*, pod_labels::PodLabels, pod_pool::*, selector::*, selector_index::*,
    shared::*, swap::*, volume::*, workload::*,
};

pub type Labels = std::collections::BTreeMap<String, String>;
/// `cpu` in thousandths of a core; everything else in whole units, such as bytes.
pub type Resources = std::collections::BTreeMap<String, i64>;
