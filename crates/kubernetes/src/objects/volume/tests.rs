use roll::model::{Labels, Node, ZONE_LABEL};

use super::*;

const BOUND: &str = r#"{
    "metadata": {"name": "pvc-1"},
    "spec": {"claimRef": {"namespace": "shop", "name": "data-cart-0"},
        "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": "vol-1"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [
            {"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["c"]}]}]}}},
    "status": {"phase": "Bound"}}"#;

fn volume(json: &str) -> Option<Volume> {
    serde_json::from_str::<VolumeObject>(json).unwrap().into_model()
}

#[test]
fn a_bound_volume_ties_its_claim_to_a_zone() {
    let node_in = |zone: &str| Node {
        labels: Labels::from([(ZONE_LABEL.to_owned(), zone.to_owned())]),
        ..Node::default()
    };
    let volume = volume(BOUND).unwrap();
    assert_eq!(volume.claim_name, "data-cart-0");
    assert_eq!(volume.csi_driver.as_deref(), Some("ebs.csi.aws.com"));
    assert!(volume.node_terms[0].matches(&node_in("c")));
    assert!(!volume.node_terms[0].matches(&node_in("a")));
}

#[test]
fn released_and_unclaimed_volumes_are_left_out() {
    assert_eq!(volume(&BOUND.replace("Bound", "Released")), None);
    assert_eq!(volume(r#"{"metadata": {"name": "spare"}}"#), None);
}

#[test]
fn a_retained_host_disk_outlives_its_claim() {
    let retained = r#""local": {"path": "/mnt"}, "persistentVolumeReclaimPolicy": "Retain", "csi""#;
    let volume = volume(&BOUND.replace("Bound", "Released").replace(r#""csi""#, retained)).unwrap();
    assert_eq!((volume.is_host_disk, volume.claim_name.as_str()), (true, ""));
}
