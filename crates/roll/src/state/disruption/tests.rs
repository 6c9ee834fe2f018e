use super::*;
use crate::model::{Uid, WorkloadId};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// One letter a pod: `r` is ready, `u` runs and is not, `p` is Pending, and `-` is gone.
fn pods(states: &str) -> Vec<Pod> {
    let pod = |(index, state): (usize, char)| {
        let mut pod = Pod { ready: state == 'r', running: state != 'p', ..Pod::default() };
        (pod.id.uid, pod.readiness_since) = (Uid::new(index.to_string()), Some(at(0)));
        pod
    };
    states.chars().enumerate().filter(|(_, state)| *state != '-').map(pod).collect()
}

fn counted(kind: &str, states: &str) -> Disruption {
    let workload = WorkloadId { kind: kind.to_owned(), ..WorkloadId::default() };
    let mut it = Disruption { workload, ..Disruption::default() };
    it.rebase(&pods(states), u32::MAX);
    it
}

#[test]
fn what_a_workload_lacks_is_a_matter_of_counts() {
    for (kind, before, after, lacks) in [
        ("Deployment", "rr", "r-p", 1),
        ("Deployment", "rr", "r-", 1),
        ("Deployment", "rr", "r-r", 0),
        ("Deployment", "ru", "-ru", 0),
        ("Deployment", "ru", "r-p", 0),
        ("StatefulSet", "ru", "r-p", 1),
        ("StatefulSet", "ru", "r-u", 0),
        ("StatefulSet", "rrr", "uu-p", 3),
    ] {
        assert_eq!(
            counted(kind, before).lacks(&pods(after), at(60)),
            lacks,
            "{kind} {before} {after}"
        );
    }
}

#[test]
fn a_pod_counts_once_it_has_been_ready_for_min_ready_seconds() {
    let it = Disruption { min_ready_seconds: 25, ..counted("StatefulSet", "r") };
    assert_eq!([25, 26].map(|second| it.lacks(&pods("r"), at(second))), [1, 0]);
}

#[test]
fn the_first_pod_to_have_left_is_the_first_back() {
    let mut it = counted("Deployment", "rrrr");
    for (pod, instance) in pods("rrr").iter().zip(["i-1", "i-2", "i-2"]) {
        it.begin_eviction(pod, &GroupName::new("web"), &InstanceId::new(instance), at(0));
    }
    let origins = |it: &Disruption| {
        it.origins.iter().map(|it| format!("{} x{}", it.instance, it.pods)).collect::<Vec<_>>()
    };
    assert_eq!(origins(&it), ["i-1 x1", "i-2 x2"]);

    it.set_missing(2);

    assert_eq!(origins(&it), ["i-2 x2"]);
}
