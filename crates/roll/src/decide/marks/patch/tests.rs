use super::*;

const ALL: Marks =
    Marks { taint: true, scale_down_disabled: true, cordon: true, balancer_label: true };
/// As nodes store it.
const ALL_RECORDED: &str =
    r#"{"taint":true,"scaleDownDisabled":true,"cordon":true,"balancerLabel":true}"#;

fn one(key: &str, value: &str) -> Labels {
    Labels::from([(key.to_owned(), value.to_owned())])
}

fn taint(key: &str) -> Taint {
    Taint {
        key: key.to_owned(),
        value: "true".to_owned(),
        effect: "NoSchedule".to_owned(),
        time_added: Some("2024-01-02T03:04:05Z".to_owned()),
    }
}

fn wanting(marks: Marks) -> Wanted {
    Wanted { marks, inherits_cordon: false }
}

/// The node as the API server leaves it after the patch.
fn patched(node: &Node, wanted: Wanted) -> Node {
    let mut node = node.clone();
    let Some(patch) = node_patch(&node, wanted) else { return node };
    for (map, changes) in
        [(&mut node.labels, patch.labels), (&mut node.annotations, patch.annotations)]
    {
        for (key, value) in changes {
            match value {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
    }
    node.taints = patch.taints.unwrap_or(node.taints);
    node.unschedulable = patch.unschedulable.unwrap_or(node.unschedulable);
    node
}

fn marked(node: &Node) -> Node {
    patched(node, wanting(ALL))
}

fn unmarked(node: &Node) -> Node {
    patched(node, Wanted::default())
}

fn every_choice_of_marks() -> impl Iterator<Item = Marks> {
    (0..16_u8).map(|bits| Marks {
        taint: bits & 1 != 0,
        scale_down_disabled: bits & 2 != 0,
        cordon: bits & 4 != 0,
        balancer_label: bits & 8 != 0,
    })
}

#[test]
fn one_patch_of_the_version_read_sets_the_marks_and_their_record() {
    let node = Node { resource_version: "41".to_owned(), ..Node::default() };
    assert_eq!(node_patch(&node, wanting(ALL)).unwrap().resource_version, "41");

    let node = marked(&node);
    assert!(node.unschedulable && is_marked(&node));
    assert_eq!(node.labels, one("node.kubernetes.io/exclude-from-external-load-balancers", "true"));
    assert_eq!(node.annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"], "true");
    assert_eq!(node.annotations["noderoll/marks"], ALL_RECORDED);
    let taints: Vec<_> = node.taints.iter().map(|it| format!("{}:{}", it.key, it.effect)).collect();
    assert_eq!(taints, ["noderoll/outdated:PreferNoSchedule"]);
}

#[test]
fn whatever_others_had_set_is_there_again_after_any_marks() {
    let plain = Node::default;
    for original in [
        plain(),
        Node { unschedulable: true, ..plain() },
        Node { labels: one(EXCLUDED_FROM_BALANCERS, "true"), ..plain() },
        Node { labels: one(EXCLUDED_FROM_BALANCERS, ""), ..plain() },
        Node { annotations: one(SCALE_DOWN_DISABLED, "true"), ..plain() },
        Node { annotations: one(SCALE_DOWN_DISABLED, "false"), ..plain() },
        Node { taints: vec![taint("gpu"), taint("dedicated")], ..plain() },
        Node { labels: one("team", "shop"), annotations: one("note", "keep"), ..plain() },
    ] {
        assert_eq!(node_patch(&original, Wanted::default()), None);
        for first in every_choice_of_marks() {
            for second in every_choice_of_marks() {
                let node = patched(&patched(&original, wanting(first)), wanting(second));
                assert_eq!(node_patch(&node, wanting(second)), None, "{first:?}, then {second:?}");
                assert_eq!(unmarked(&node), original, "{first:?}, then {second:?}");
            }
        }
    }
}

#[test]
fn what_others_changed_or_added_meanwhile_stays() {
    let mut node = marked(&Node::default());
    node.labels = one(EXCLUDED_FROM_BALANCERS, "karpenter");
    node.annotations.extend(one(SCALE_DOWN_DISABLED, "false"));
    node.taints.push(taint("gpu"));

    let theirs = Node {
        labels: one(EXCLUDED_FROM_BALANCERS, "karpenter"),
        annotations: one(SCALE_DOWN_DISABLED, "false"),
        taints: vec![taint("gpu")],
        ..Node::default()
    };
    assert_eq!(unmarked(&node), theirs);
    assert_eq!(unmarked(&marked(&node)), theirs);
}

#[test]
fn a_cordon_that_someone_lifted_is_set_again_and_is_then_ours() {
    let theirs = Node { unschedulable: true, ..Node::default() };
    let again = marked(&Node { unschedulable: false, ..marked(&theirs) });

    assert!(again.unschedulable);
    assert_eq!(unmarked(&again), Node::default());
}

#[test]
fn a_record_from_another_release_is_understood() {
    for record in [ALL_RECORDED, r#"{"cordon":true}"#, r#"{"cordon":true,"later":[1]}"#] {
        let annotations = one(ANNOTATION, record);
        let node = Node { unschedulable: true, annotations, ..Node::default() };
        assert_eq!(unmarked(&node), Node::default(), "{record}");
    }
}

#[test]
fn a_damaged_record_claims_nothing() {
    let cordoned = Node { unschedulable: true, ..Node::default() };
    let node = Node { annotations: one(ANNOTATION, "{cordon"), ..cordoned.clone() };

    assert_eq!(unmarked(&node), cordoned);
}

#[test]
fn the_predecessors_taint_goes_and_its_cordon_only_if_inherited() {
    let taints = vec![taint(PREDECESSOR_TAINT), taint("gpu")];
    let node = Node { unschedulable: true, taints, ..Node::default() };

    for inherits_cordon in [false, true] {
        let after = patched(&node, Wanted { marks: Marks::default(), inherits_cordon });
        assert_eq!(after.taints, [taint("gpu")]);
        assert_eq!(after.unschedulable, !inherits_cordon);
    }
}
