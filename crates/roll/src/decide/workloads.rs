//! The workloads that a roll disturbs: who owns a pod, how many may go, and whether they are back.

pub mod allowance;
pub mod events;
pub mod listing;
pub mod members;
pub mod owners;
pub mod recovery;
pub mod shortfalls;

#[cfg(test)]
mod tests;
