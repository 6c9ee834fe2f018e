//! A cluster that still has the RBAC of an earlier release.

use std::time::Duration;

use sandbox::{Fate, Image, PRODUCT_GROUP, Workload, World};
use serde_json::json;

use super::CLUSTER_ROLE;
use crate::rig::Test;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::scene::{ensure_rolled, web};

#[test]
fn a_roll_does_without_the_rights_to_list_events_and_daemon_sets() -> Test {
    let world = World::builder()
        .group(web(1))
        .workload(Workload::deployment("shop/admin"))
        .workload(Workload::daemon_set("kube-system/log-agent"))
        .build()?;
    let mut rules = world.kubernetes().get(CLUSTER_ROLE)?["rules"].take();
    if let Some(rules) = rules.as_array_mut() {
        rules.retain_mut(|rule| {
            rule["resources"].as_array_mut().is_none_or(|resources| {
                resources.retain(|it| !matches!(it.as_str(), Some("events" | "daemonsets")));
                !resources.is_empty()
            })
        });
    }
    world.kubernetes().patch(CLUSTER_ROLE, &json!({"rules": rules}))?;
    for (group, resource) in [("", "events"), ("apps", "daemonsets")] {
        let right = json!({"verb": "list", "group": group, "resource": resource});
        let review = json!({"groups": [PRODUCT_GROUP], "resourceAttributes": right});
        world.kubernetes().wait_for_access(&review, false)?;
    }
    // Slow enough for the roll to look for an Event that says why.
    world.set_fate("shop/admin", Fate::SlowToStart(Duration::from_secs(12)));
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    noderoll(&world, &["run"], json!({}))?.finish()?.ends(0, "rolled")?;

    ensure_rolled(&world, &observer)?;
    Ok(())
}
