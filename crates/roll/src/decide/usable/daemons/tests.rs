use super::*;

const NOW: Timestamp = Timestamp::constant(10_000, 0);

fn node(ready_for: i64) -> Node {
    Node { readiness_since: Timestamp::from_second(10_000 - ready_for).ok(), ..Node::default() }
}

fn agent(ready: bool) -> Pod {
    let owner =
        Owner { kind: "DaemonSet".to_owned(), name: "agent".to_owned(), ..Owner::default() };
    Pod { ready, controller: Some(owner.into()), ..Pod::default() }
}

fn set(node_selector: Labels) -> [DaemonSet; 1] {
    [DaemonSet {
        name: "/agent".to_owned(),
        needs: Needs { node_selector: node_selector.into(), ..Needs::default() },
    }]
}

#[test]
fn a_daemon_set_is_excused_only_if_it_fails_on_most_settled_nodes() {
    let (old, young, well, sick) = (node(3600), node(20), agent(true), agent(false));
    let is_excused =
        |nodes: &[(&Node, Vec<&Pod>)]| !failing_daemons(nodes, &set(Labels::new()), NOW).is_empty();

    assert!(is_excused(&[(&old, vec![&sick]), (&old, vec![]), (&old, vec![&well])]));
    assert!(!is_excused(&[(&old, vec![&sick]), (&old, vec![&well])]));
    assert!(!is_excused(&[(&young, vec![&sick]), (&young, vec![&sick]), (&old, vec![&well])]));
    assert!(!is_excused(&[(&young, vec![])]));
}

#[test]
fn a_node_waits_for_each_daemon_set_that_belongs_on_it() {
    let (profile, node) = (Profile::default(), node(3600));
    let elsewhere = set([("gpu".to_owned(), "true".to_owned())].into());
    let absent = Some(Unready::Absent("/agent".to_owned()));

    assert_eq!(unready_daemon(&node, &[], &set(Labels::new()), &profile, NOW), absent);
    assert_eq!(unready_daemon(&node, &[], &elsewhere, &profile, NOW), None);
    assert_eq!(unready_daemon(&node, &[agent(false), agent(true)], &[], &profile, NOW), None);
    assert!(unready_daemon(&node, &[agent(false)], &[], &profile, NOW).is_some());
}
