use super::*;
use crate::decide::fit::tests::{HOST, node, on, pod, refs, shunning, spreading, term};
use crate::model::{Node, ZONE_LABEL};
use crate::render::explain;

fn layout<'a>(nodes: &'a [Node], others: &'a [Node], running: &'a [Pod]) -> Layout<'a> {
    Layout { nodes: refs(nodes), others: refs(others), running: refs(running), volumes: &[] }
}

fn admitted(pods: &[Pod], arriving: &[Pod], nodes: &[Node]) -> Vec<String> {
    let room = Room::new(&refs(pods), &refs(arriving), &layout(nodes, &[], &[]));
    room.admit(&refs(pods)).into_iter().map(|it| it.name.clone()).collect()
}

#[test]
fn small_pods_wait_while_they_could_take_a_large_ones_last_node() {
    let nodes = ["a1", "a2"].map(node);
    let pods = [pod("s-1", 200), pod("s-2", 200), pod("s-3", 200), pod("l-1", 900)];

    assert_eq!(admitted(&pods, &[], &nodes), ["l-1", "s-1"]);
    assert_eq!(admitted(&pods[..3], &[], &nodes), ["s-1", "s-2", "s-3"]);
    assert_eq!(admitted(&pods[..3], &pods[3..], &nodes), ["s-1"]);
    assert_eq!(admitted(&pods[..3], &[pod("huge-1", 5_000)], &nodes).len(), 3);
}

#[test]
fn equal_pods_may_fill_the_nodes_to_the_brim_at_once() {
    let pods: Vec<_> = (0..9).map(|it| pod(&format!("web-{it}"), 250)).collect();
    assert_eq!(admitted(&pods, &[], &["a1", "a2"].map(node)).len(), 8);
}

#[test]
fn pods_that_shun_each_other_go_together_only_with_a_node_each() {
    let apart = |key| ["web-1", "web-2", "web-3"].map(|it| shunning(term("web", key), pod(it, 1)));
    assert_eq!(admitted(&apart(HOST), &[], &["a1", "a2"].map(node)).len(), 2);
    assert_eq!(admitted(&apart(ZONE_LABEL), &[], &["a1", "b1"].map(node)).len(), 1);
}

#[test]
fn a_drained_node_keeps_the_last_pod_of_a_spread_from_a_place_until_it_is_gone() {
    let web = |node, name| on(node, spreading(HOST, pod(name, 1)));
    let (pods, running) =
        ([web("a1", "web-1"), web("a1", "web-2")], [web("a2", "web-3"), web("a2", "web-4")]);
    let (nodes, drained) = (["a2", "a3"].map(node), [node("a1")]);
    let mut room = Room::new(&refs(&pods), &[], &layout(&nodes, &drained, &running));
    assert_eq!(room.admit(&refs(&pods)).len(), 1);

    let left = room.move_in_turn(&refs(&pods));

    let why = "2 nodes are ruled out by its topology spread over kubernetes.io/hostname";
    assert_eq!(
        (left.len(), room.why_no_place(left[0]).as_ref().map(explain).as_deref()),
        (1, Some(why))
    );
    assert!(!room.fits_after(&left, &Ends::default()));
    assert!(
        room.fits_after(&left, &Ends { nodes: [&drained[0].name].into(), may_take_zones: false })
    );
}

#[test]
fn a_spread_over_zones_asks_for_a_spare_in_the_zone_and_not_for_the_zones_end() {
    let web = |node, name| on(node, spreading(ZONE_LABEL, pod(name, 1)));
    let (pods, running) = ([web("a1", "web-1")], [web("b1", "web-2")]);
    let (nodes, drained) = (["b1", "b2"].map(node), [node("a1")]);
    let mut room = Room::new(&refs(&pods), &[], &layout(&nodes, &drained, &running));

    assert!(room.why_no_place(&pods[0]).is_some());
    assert_eq!(room.open_zones(&pods[0]), Some(["a"].into()));
    let after = |may_take_zones| {
        room.fits_after(&refs(&pods), &Ends { nodes: [&drained[0].name].into(), may_take_zones })
    };
    assert_eq!([false, true].map(after), [false, true]);
}
