//! An account with far more target groups than its allowance of reads.

use std::collections::BTreeSet;

use aws_model::{Account, Balancer, BalancerKind};
use aws_wire::CallResult;
use sandbox::{Image, World};
use serde_json::json;

use crate::rig::Test;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::scene::{cart, ensure_rolled, web};

const IN_OUR_VPC: usize = 150;

fn add_2000_target_groups(account: &mut Account) {
    for number in 0..2_000 {
        let name = format!("{}-{number}", if number < IN_OUR_VPC { "a-near" } else { "far" });
        let mut it = Balancer::new(&name, BalancerKind::TargetGroup);
        if number >= IN_OUR_VPC {
            it.vpc = "vpc-0ffffffffffffffff".to_owned();
        }
        account.add_balancer(it);
    }
}

#[test]
fn reads_stay_in_the_clusters_vpc_and_under_the_limit() -> Test {
    let world = World::builder()
        .group(web(1))
        .workload(cart().load_balanced())
        .prepare_account(add_2000_target_groups)
        .build()?;
    world.publish_template_version(Image::Good)?;
    let observer = world.observe()?;

    noderoll(&world, &["run"], json!({}))?.finish()?.ends(0, "rolled")?;

    ensure_rolled(&world, &observer)?;
    let mut reads = world.aws().calls();
    reads.retain(|it| it.action.starts_with("elasticloadbalancing:Describe"));
    let refused = reads.iter().find(|it| it.result != CallResult::Succeeded);
    assert!(refused.is_none(), "{refused:?}");
    let read: BTreeSet<_> = reads.iter().filter_map(|it| it.parameter("TargetGroupArn")).collect();
    assert_eq!(read.iter().find(|it| it.contains("/far-")), None);
    assert_eq!(read.len(), IN_OUR_VPC + 1);
    Ok(())
}
