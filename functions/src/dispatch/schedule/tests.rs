use jiff::{SignedDuration, Timestamp};
use roll::Request;
use roll::model::{
    Group, GroupName, Instance, InstanceFacts, InstanceId, Labels, Lifecycle, Source, Zone,
};
use roll::report::{Finding, GroupPlan, NodePlan, Plan};
use serde_json::json;

use super::{is_idle, overdue_groups};

/// For a group of one instance, under a maximum age of 7 days.
fn is_due(days: i64, state: Lifecycle, tag: &str) -> bool {
    let (id, now) = (InstanceId::new("i-1"), Timestamp::UNIX_EPOCH);
    let instance = Instance {
        id: id.clone(),
        zone: Zone::new("a"),
        state,
        protected: false,
        instance_type: "m5.large".to_owned(),
        source: Source::Unknown,
    };
    let group =
        Group { name: GroupName::new("web"), instances: vec![instance], ..Group::default() };
    let facts = InstanceFacts {
        id,
        launched_at: now - SignedDuration::from_hours(24 * days),
        image: "ami-1".to_owned(),
        private_address: None,
        private_dns_name: None,
        tags: Labels::from([(tag.to_owned(), "yes".to_owned())]),
    };
    let fields = json!({ "cluster": "prod", "maxNodeAge": "7d", "excludeTags": ["keep"] });
    !overdue_groups(&Request::from_json(&fields).unwrap(), &[group], &[facts], now).is_empty()
}

#[test]
fn a_group_is_due_only_with_a_node_past_the_age() {
    assert!(is_due(8, Lifecycle::InService, "team"));
    assert!(!is_due(6, Lifecycle::InService, "team"));
}

#[test]
fn old_instances_that_a_roll_would_leave_alone_start_none() {
    assert!(!is_due(8, Lifecycle::InService, "keep"));
    assert!(!is_due(8, Lifecycle::Terminating, "team"));
    assert!(!is_due(8, Lifecycle::Ignored, "team"));
}

#[test]
fn a_plan_is_idle_without_a_node_to_replace_or_a_blocker_to_report() {
    let replacing = |replace: Vec<NodePlan>| Plan {
        groups: vec![GroupPlan { replace, ..GroupPlan::default() }],
        ..Plan::default()
    };
    let node = NodePlan {
        instance: InstanceId::new("i-1"),
        node: None,
        zone: Zone::new("a"),
        why: "older than 7d".to_owned(),
    };
    assert!(is_idle(&replacing(Vec::new())));
    assert!(!is_idle(&replacing(vec![node])));
    let blockers = vec![Finding::new("group web", "is being refreshed", "Wait")];
    assert!(!is_idle(&Plan { blockers, ..Plan::default() }));
}
