use crate::model::{GroupName, InstanceId, NodeName, Zone};
use crate::report::{Finding, GroupPlan, NodePlan, Note, Outcome, Plan, Report};

fn shown(plan: Plan) -> String {
    let now = jiff::Timestamp::UNIX_EPOCH;
    let report = Report::new("cli-1", "prod", Outcome::Planned, super::verdict(&plan), now);
    Report { plan: Some(plan), ..report }.to_string()
}

fn group(name: &str, nodes: u32, reasons: &[&str]) -> GroupPlan {
    let surge = u32::from(!reasons.is_empty());
    let node = |(number, why): (usize, &&str)| NodePlan {
        instance: InstanceId::new(format!("i-{number}")),
        node: Some(NodeName::new(format!("{name}-{number}"))),
        zone: Zone::new("eu-west-1a"),
        why: (*why).to_owned(),
    };
    GroupPlan {
        name: GroupName::new(name),
        nodes,
        outdated: reasons.len() as u32,
        to_replace: reasons.len() as u32,
        surge,
        peak_instances: nodes + surge,
        replace: reasons.iter().enumerate().map(node).collect(),
        ..GroupPlan::default()
    }
}

fn plan(groups: Vec<GroupPlan>) -> Plan {
    Plan {
        cluster: "prod".to_owned(),
        nodes: groups.iter().map(|it| it.nodes).sum(),
        outdated: groups.iter().map(|it| it.outdated).sum(),
        peak_instances: groups.iter().map(|it| it.peak_instances).sum(),
        estimated_seconds: 800,
        groups,
        ..Plan::default()
    }
}

#[test]
fn a_plan_says_what_goes_and_why() {
    let mut plan = plan(vec![
        group("web", 8, &["launch template version 6 -> 7"; 2]),
        group("batch", 4, &["older than 30d", "new AMI", "new AMI"]),
        group("system", 2, &[]),
    ]);
    plan.groups[1].replace[0].node = None;
    plan.skipped = vec![Note::new("group gpu", "a managed node group")];
    plan.adopted = vec![Note::new("node web-0", "cordoned")];
    let effect = "has one replica and will be down while it moves";
    plan.warnings = vec![Finding::new("shop/admin", effect, "To avoid that, set surgeWorkloads")];
    assert_eq!(
        shown(plan),
        "\
prod: 5 of 14 nodes are outdated. Nothing blocks the roll.

GROUP   NODES  OUTDATED  SURGE  PEAK  WHY
web         8         2      1     9  launch template version 6 -> 7
batch       4         3      1     5  new AMI, and more
system      2         0      -     2  up to date

To replace in web:
  web-0  i-0  eu-west-1a
  web-1  i-1  eu-west-1a

To replace in batch:
  (no node)  i-0  eu-west-1a  older than 30d
  batch-1    i-1  eu-west-1a  new AMI
  batch-2    i-2  eu-west-1a  new AMI

The roll takes about 14m, and peaks at 16 instances.

Left alone:
  group gpu: a managed node group

Left by an earlier run, and undone by this one:
  node web-0: cordoned

Warning: shop/admin has one replica and will be down while it moves.
         To avoid that, set surgeWorkloads."
    );
}

#[test]
fn findings_with_one_effect_and_fix_are_folded() {
    let mut plan = plan(vec![group("web", 1, &["new AMI"])]);
    let bare = |pod| Finding::new(pod, "has no controller", "Set evictBarePods");
    let refresh = Finding::new("group web", "has an instance refresh running", "Cancel it");
    plan.blockers = vec![bare("pod shop/a"), refresh, bare("pod shop/b")];
    let text = shown(plan);
    assert!(text.starts_with("prod: the only node is outdated. 3 blockers stop the roll.\n"));
    let end = "
Blocker: each of these has no controller:
           pod shop/a
           pod shop/b
         Set evictBarePods.

Blocker: group web has an instance refresh running.
         Cancel it.";
    assert!(text.ends_with(end), "{text}");
}

#[test]
fn long_lists_are_cut_with_a_count_but_blockers_are_not() {
    let mut plan = plan(vec![group("web", 300, &["new AMI"; 300])]);
    plan.groups[0].replace.truncate(64);
    let findings = |kind: &str| -> Vec<Finding> {
        (0..12).map(|it| Finding::new(format!("{kind}-{it}"), "is stuck", "Free it")).collect()
    };
    plan.blockers = findings("blocked");
    plan.warnings = findings("warned");
    let text = shown(plan);
    assert!(text.contains("  web-9  i-9  eu-west-1a\n  and 290 more\n"), "{text}");
    assert!(text.contains("warned-9\n           and 2 more\n"), "{text}");
    assert!(text.contains("blocked-11\n"), "{text}");
}

#[test]
fn nodes_that_are_left_alone_are_not_counted_as_to_replace() {
    let mut plan = plan(vec![group("web", 4, &["new AMI"])]);
    plan.groups[0].outdated = 4;
    assert!(!shown(plan).contains(" more"));
}

#[test]
fn a_plan_with_nothing_to_do_says_so() {
    assert!(shown(plan(vec![group("web", 3, &[])])).starts_with("prod: no node is outdated."));
    assert!(shown(plan(Vec::new())).contains("no Auto Scaling group is tagged as owned by it"));
}
