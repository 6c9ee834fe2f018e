use super::*;
use crate::model::{HOSTNAME_LABEL, Labels, Selector, ZONE_LABEL};

const LABELS: [(&str, &str); 6] = [
    (HOSTNAME_LABEL, "short-name"),
    (ZONE_LABEL, "a"),
    ("topology.topolvm.io/node", "lvm-7"),
    ("example.com/disk-of", "web-1"),
    ("example.com/instance", "i-0abc"),
    ("eks.amazonaws.com/nodegroup", "web"),
];

fn labels(pairs: &[(&str, &str)]) -> Labels {
    pairs.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect()
}

fn node() -> Node {
    let provider_id = "aws:///a/i-0abc".to_owned();
    Node { name: NodeName::new("web-1"), labels: labels(&LABELS), provider_id, ..Node::default() }
}

fn volume(is_host_disk: bool, affinity: &[(&str, &str)]) -> Volume {
    let term = NodeTerm { labels: Selector::from_labels(&labels(affinity)), ..NodeTerm::default() };
    let node_terms = if affinity.is_empty() { Vec::new() } else { vec![term] };
    Volume { is_host_disk, node_terms, claim_name: "data".to_owned(), ..Volume::default() }
}

#[test]
fn affinity_to_a_host_makes_a_volume_local_and_affinity_to_a_zone_or_a_group_does_not() {
    let local = LABELS.map(|label| volume(false, &[label]).is_stored_on(&node(), &[]));
    assert_eq!(local, [true, false, true, true, true, false]);
    assert!(!volume(true, &[(HOSTNAME_LABEL, "web-2")]).is_stored_on(&node(), &[]));
}

#[test]
fn a_host_disk_that_names_no_host_is_where_its_pod_runs() {
    let pod = Pod { claims: vec!["data".to_owned()], ..Pod::default() };
    for affinity in [&[][..], &[(ZONE_LABEL, "a")]] {
        assert!(volume(true, affinity).is_stored_on(&node(), &[&pod]));
        assert!(!volume(true, affinity).is_stored_on(&node(), &[]));
        assert!(!volume(false, affinity).is_stored_on(&node(), &[&pod]));
    }
}

#[test]
fn a_volume_names_its_host_by_any_label_and_a_zonal_one_is_nobody_s_disk() {
    let by_driver = volume(false, &[("openebs.io/nodename", "web-1"), (ZONE_LABEL, "a")]);
    assert!(by_driver.names("web-1") && !by_driver.names("web-2") && by_driver.may_be_local());
    assert!(!volume(false, &[(ZONE_LABEL, "a")]).may_be_local());
}
