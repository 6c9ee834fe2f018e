use jiff::Timestamp;

use crate::model::*;

fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
}

fn replica() -> Pod {
    let needs = Needs {
        requests: Resources::from([("cpu".to_owned(), 100)]).into(),
        node_selector: labels(&[("pool", "web")]).into(),
        tolerations: vec![Toleration::default()].into(),
        ..Needs::default()
    };
    Pod {
        node: Some(NodeName::new("a1")),
        labels: labels(&[("app", "cart")]).into(),
        annotations: labels(&[(SAFE_TO_EVICT, "true")]).into(),
        controller: Some(Owner { name: "cart".to_owned(), ..Owner::default() }.into()),
        needs: needs.into(),
        ..Pod::default()
    }
}

fn pooled(pods: [Pod; 2]) -> [Pod; 2] {
    let mut pool = PodPool::default();
    let shared = pods.clone().map(|pod| pool.share(pod));
    assert_eq!(shared, pods);
    shared
}

fn is_one<T>(one: &Shared<T>, other: &Shared<T>) -> bool {
    std::ptr::eq::<T>(&**one, &**other)
}

#[test]
fn replicas_hold_their_common_parts_once() {
    let [one, other] = pooled([replica(), replica()]);
    assert!(is_one(&one.labels.0, &other.labels.0));
    assert!(is_one(&one.annotations, &other.annotations));
    assert!(is_one(&one.needs, &other.needs));
    assert!(is_one(&one.controller.unwrap(), &other.controller.unwrap()));
    assert!(std::ptr::eq(one.node.unwrap().as_str(), other.node.unwrap().as_str()));
}

#[test]
fn pods_with_a_label_and_an_affinity_of_their_own_share_the_rest() {
    let [one, other] = pooled(["0", "1"].map(|own| {
        let mut pod =
            Pod { labels: labels(&[("app", "cart"), ("index", own)]).into(), ..replica() };
        let fields = Selector::from_labels(&labels(&[("metadata.name", own)]));
        pod.needs.node_terms.push(NodeTerm { fields, ..NodeTerm::default() });
        pod
    }));
    assert!(is_one(&one.labels.0[0], &other.labels.0[0]));
    assert!(is_one(&one.needs.requests, &other.needs.requests));
    assert!(is_one(&one.needs.node_selector, &other.needs.node_selector));
    assert!(is_one(&one.needs.tolerations, &other.needs.tolerations));
}

#[test]
fn a_write_to_one_pod_leaves_the_others_alone() {
    let [mut one, other] = pooled([replica(), replica()]);
    one.needs.requests.clear();
    assert!(one.needs.requests.is_empty());
    assert_eq!(other, replica());
}

#[test]
fn sharing_does_not_show_in_debug_output() {
    let plain = labels(&[("app", "cart"), ("tier", "web")]);
    assert_eq!(format!("{:?}", PodLabels::from(plain.clone())), format!("{plain:?}"));
    assert_eq!(format!("{:?}", Shared::from(plain.clone())), format!("{plain:?}"));
}

/// A handler may hold 150,000 of them.
#[test]
fn a_pod_stays_small() {
    // A timestamp may be larger in a debug build.
    let size = size_of::<Pod>() - size_of::<Timestamp>() - 2 * size_of::<Option<Timestamp>>();
    assert!(size <= 216, "{size} bytes");
}
