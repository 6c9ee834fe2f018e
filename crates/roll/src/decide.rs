//! Every rule, as a synchronous function of plain data. Nothing here calls, waits or words.
//!
//! A rule takes the `Roll`, which it may change; an `Input`, which says what has been read; and a
//! `Decision`, to which it adds waits, notices and an ending. It returns any `Action`s.

pub mod action;
pub mod answers;
pub mod back;
pub mod balancers;
pub mod canary;
pub mod candidates;
pub mod capacity;
pub mod choose;
pub mod cooldown;
pub mod decision;
pub mod draining;
pub mod due;
pub mod evict;
pub mod evidence;
pub mod fit;
pub mod head_start;
pub mod hooks;
pub mod input;
pub mod managed;
pub mod marks;
pub mod observed;
pub mod placement;
pub mod pods;
pub mod policy;
pub mod preflight;
pub mod prelude;
pub mod proof;
pub mod replicas;
pub mod restore;
pub mod retire;
pub mod rivals;
pub mod settle;
pub mod stages;
pub mod start;
pub mod target;
pub mod terminate;
pub mod track;
pub mod usable;
pub mod vetting;
pub mod view;
pub mod volumes;
pub mod why;
pub mod work;
pub mod workloads;
pub mod zones;

#[cfg(test)]
mod tests;
