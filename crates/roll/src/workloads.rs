//! The workloads that a roll disturbs: who owns a pod, pacing, and replica counts.

mod events;
mod listing;
pub(crate) mod members;
mod moves;
mod owners;
mod pace;
mod replicas;
mod shortfalls;

pub(crate) use self::listing::Tallies;
pub(crate) use self::owners::{Lineage, Owners};
pub(crate) use self::pace::{is_failing, is_starting, most_away};
pub(crate) use self::shortfalls::shortfalls;
