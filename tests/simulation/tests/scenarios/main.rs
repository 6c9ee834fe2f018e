//! Situations that hurt users, one story each, judged by what happens to pods, nodes and groups.

mod adoption;
mod bad_launches;
mod balancers;
mod blocked_pods;
mod canary;
mod cost;
mod faults;
mod finding;
mod health;
mod journal;
mod lasting_refusals;
mod limits;
mod local_data;
mod operating;
mod other_writers;
mod pacing;
mod placement;
mod plans;
mod pod_kinds;
mod refusals;
mod rolling;
mod room;
mod shop;
mod stateful_sets;
mod upgrade;
mod verdict;
