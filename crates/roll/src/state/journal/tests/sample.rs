//! A journal with every field filled, which no single roll would write.

#![allow(clippy::needless_update, reason = "a field added with a default needs no entry here")]

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use crate::model::{
    Balancer, GroupName, HookPoint, InstanceId, Labels, NodeName, Selector, Source, Swap,
    TemplateRef, Uid, WorkloadId, Zone,
};
use crate::report::*;
use crate::state::*;

const TARGET_GROUP: &str =
    "arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/web/73e2d6bc24d8a067";

fn at(minute: i64) -> Timestamp {
    Timestamp::from_second(1_767_225_600 + 60 * minute).unwrap()
}

fn web() -> GroupName {
    GroupName::new("web")
}

fn instance() -> InstanceId {
    InstanceId::new("i-0a1b2c3d4e5f60718")
}

fn node() -> NodeName {
    NodeName::new("ip-10-0-3-17.eu-west-1.compute.internal")
}

fn uid(number: u32) -> Uid {
    Uid::new(format!("00000000-0000-4000-8000-{number:012}"))
}

fn zones() -> BTreeMap<Zone, u32> {
    [(Zone::new("eu-west-1a"), 2), (Zone::new("eu-west-1b"), 2)].into()
}

fn notes(subject: &str, reason: &str) -> Vec<Note> {
    vec![Note::new(subject, reason)]
}

pub(super) fn journal() -> Journal {
    let history = History {
        last_report: Some(report()),
        originals_lost: [web()].into(),
        leftovers: [(GroupName::new("batch"), leftover())].into(),
        replace_all_before: Some(at(-60)),
        versions: [(web(), memory())].into(),
        retiring: [(web(), retired().sizes)].into(),
        unfiled: vec![record()],
    };
    Journal { format: 2, roll: Some(roll()), history }
}

fn roll() -> Roll {
    let cart = WorkloadId::deployment("shop", "cart");
    let moving = Disruption {
        workload: cart.clone(),
        selector: Selector::from_labels(&Labels::from([("app".to_owned(), "cart".to_owned())])),
        controllers: [uid(1)].into(),
        replicas: Some(3),
        ready_before: 3,
        unready_before: [uid(2)].into(),
        evicting: [(uid(3), at(8))].into(),
        progress_at: at(8),
        budget: Some("cart".to_owned()),
        listed_at: at(8),
        missing: 1,
        stranded: true,
        fails_in: [web()].into(),
        troubled: true,
        awaited_by: [web()].into(),
        watched_by: [web()].into(),
        owner: Some(WorkloadId::deployment("shop", "suite")),
        min_ready_seconds: 5,
        running_before: 3,
        newest_before: at(-90),
        origins: vec![Origin { group: web(), instance: instance(), pods: 1 }],
        unplaced: true,
        unschedulable: true,
        returns: Returns::AfterTermination,
        warning: Some("FailedMount".to_owned()),
        warning_read_at: at(9),
        back_at: at(10),
        ..Default::default()
    };
    let scaled = |state| Scaled {
        workload: cart.clone(),
        original: 1,
        ours: 2,
        state,
        sent_at: at(9),
        for_pod: Some(uid(3)),
    };
    let wait = Wait {
        subject: node().to_string(),
        reason: "pod shop/cart-1 is shutting down".to_owned(),
        until: at(23),
    };
    let balancer = Balancer::TargetGroup(TARGET_GROUP.to_owned());
    Roll {
        ledger: Ledger {
            records: vec![record()],
            images: vec!["ami-0".to_owned()],
            filed_at: at(1),
        },
        id: "cli-20260101-000000".to_owned(),
        started_at: at(0),
        heartbeat: at(12),
        in_flight: true,
        calls_settle_at: at(13),
        released: true,
        phase: RollPhase::Restoring {
            ending: crate::render::ending(&crate::decide::why::Cause::Aborted(
                "interrupted".to_owned(),
            )),
            until: at(42),
        },
        unfinished: notes("group web", "autoscaling:ResumeProcesses is not allowed"),
        unknown: notes("group batch", "may still protect its instances"),
        replace_all_before: Some(at(-60)),
        oldest_node_seconds: Some(86_400),
        launch_denied: Some("A launch into a chosen zone was not allowed.".to_owned()),
        outdated_elsewhere: 1,
        server_version: "v1.33.4-eks-1a2b3c".to_owned(),
        canary_passed: true,
        is_triggered: true,
        goes_back: true,
        failure: Some(crate::render::ending(&crate::decide::why::Cause::PausedTooLong)),
        groups: [(web(), group())].into(),
        disruptions: vec![moving],
        shortfalls: vec![Shortfall {
            workload: cart.clone(),
            placed: 2,
            unready: 1,
            unschedulable: 1,
        }],
        scaled: [Scaling::Planned, Scaling::Applied, Scaling::TakenBack].map(scaled).into(),
        balancers: vec![balancer.clone(), Balancer::Classic("legacy".to_owned())],
        network_balancers: [balancer.clone()].into(),
        balancer_search: Some(balancer.clone()),
        deregistered: vec![Deregistered { balancer, instance: instance(), port: Some(30_080) }],
        skipped: notes("group spot", "has a warm pool"),
        lost: Losses { notes: notes("pod ci/build", "was cut short"), omitted: 1 },
        slow_list_at: Some(at(4)),
        recovered_at: at(9),
        stop_time: Some(jiff::SignedDuration::from_secs(30)),
        waits: [(Step::CordonAndDrain, vec![wait])].into(),
        ..Default::default()
    }
}

fn target() -> Target {
    let launch = |name: &str| {
        json!({"template": {
            "id": format!("lt-{name}"), "name": name, "version": 7, "image": "ami-0f1e2d3c",
        }})
    };
    let stored = json!({"base": launch("web"), "overrides": [["m7g.large", launch("arm")]]});
    serde_json::from_value(stored).unwrap()
}

fn group() -> GroupRecord {
    let names = |name: &str| [name.to_owned()];
    let held = Drain { phase: DrainPhase::AwaitingHook, ..drain() };
    GroupRecord {
        phase: GroupPhase::Restored(leftover()),
        role: Role::Retires(Retirement {
            into: retired().into,
            sizes: retired().sizes,
            gone: 1,
            regrown: 1,
            is_called_off: true,
        }),
        managed: Some(Managed {
            name: "front".to_owned(),
            status: "DEGRADED".to_owned(),
            busy_at: at(3),
            is_awaited: true,
            refusal: Some((at(2), "in use".to_owned())),
            left_to_eks: Some(leftover()),
        }),
        missing_since: Some(at(11)),
        tracked: TrackedTarget {
            target: target(),
            since: at(0),
            checked_at: at(11),
            differs_since: Some(at(11)),
            ..Default::default()
        },
        capacity: Capacity {
            baseline: 4,
            expected: 5,
            unsure: Some(6),
            changed_at: at(9),
            differs_since: Some(at(10)),
            ..Default::default()
        },
        settings: Settings {
            closes: true,
            lowered_min: Some(2),
            lifted_max: Some(LiftedMax { original: 4, written: [5, 6].into() }),
            protected_new_before: true,
            protecting: true,
            suspended_rebalance: true,
            inherited_suspensions: names("Launch").into(),
            inherited_tags: names("eks-rolling-update:original_capacity").into(),
            changed_at: at(1),
            ..Default::default()
        },
        inherits: true,
        usable_at_start: 3,
        zones_at_start: zones(),
        profile: Profile {
            taints: names("dedicated").into(),
            csi_drivers: names("ebs.csi.aws.com").into(),
            resources: names("nvidia.com/gpu").into(),
            daemons: names("kube-system/aws-node").into(),
            failing_daemons: names("logging/shipper").into(),
            ..Default::default()
        },
        members: [(instance(), member())].into(),
        drains: [(instance(), drain()), (InstanceId::new("i-0f"), held)].into(),
        canary: Canary {
            gone: 1,
            phase: CanaryPhase::Baking { until: at(6), is_chosen: true },
            relapses: 1,
            head_start: HeadStart::Given,
        },
        extras: 1,
        zone_wanted: Some(Zone::new("eu-west-1b")),
        held_since: Some(at(10)),
        failed_nodes_replaced: 1,
        new_nodes_at_fault: true,
        replaced: 1,
        remaining: 3,
        booting: 1,
        terminated_at: at(6),
        cooldown: Cooldown::Since(at(10)),
        memory: memory(),
        verdict: Verdict::Left,
        swaps: memory().pin,
        searched_at: at(11),
        may_keep_node: true,
        boot_time: Some(jiff::SignedDuration::from_secs(150)),
        ..GroupRecord::new(target(), 4, at(7))
    }
}

fn member() -> Member {
    Member {
        stays: true,
        image_number: Some(0),
        new: true,
        own_protection: true,
        due: Some(Due::Age),
        image: Some("ami-0a1b2c3d".to_owned()),
        excluded: true,
        blocked: true,
        order: DrainOrder::BudgetClosed,
        was_draining: true,
        decrement_spent: true,
        inherited_cordon: true,
        phase: NodePhase::Gone { maybe_detached: true },
        hooks: gate(HookPoint::NodeUsable),
        as_good_as_new: true,
        health: Health::Kept,
        network_exit: Some(NetworkExit {
            balancer: Balancer::TargetGroup(TARGET_GROUP.to_owned()),
            deregistered_at: Some(at(8)),
        }),
        missing_since: Some(at(11)),
        is_early: true,
        asked_at: Some(at(5)),
    }
}

fn drain() -> Drain {
    Drain {
        purpose: Purpose::Canary,
        outdated: true,
        node: Some(node()),
        started_at: at(7),
        progress_at: at(8),
        phase: DrainPhase::Terminating {
            since: at(9),
            back_to: DrainPhase::Empty { cordoned: Some(at(7)), since: at(9) }.into(),
        },
        pods_left: Some(1),
        forced: true,
        troubled: true,
        returning_owners: [uid(4)].into(),
        residents: [uid(5)].into(),
        surged: [uid(3)].into(),
        claims: ["shop/data-db-0".to_owned()].into(),
        ephemeral_claims: ["shop/cart-1-scratch".to_owned()].into(),
        with_node: [uid(6)].into(),
        parked: true,
        loses: notes("volume pv-1", "was on the disk of node web-1"),
        traffic: Traffic::Left { at: at(8) },
        hooks: gate(HookPoint::BeforeTerminate),
        skips_hooks: true,
        why: "surplus".to_owned(),
        evicted_at: Some(at(8)),
        empty_by: Some(at(9)),
    }
}

fn memory() -> Memory {
    let version = |it: &str| {
        Source::Template(TemplateRef {
            id: "lt-arm".into(),
            name: "arm".into(),
            version: it.into(),
        })
    };
    let pin = Swap {
        of_override: Some("m7g.large".to_owned()),
        from: version("$Latest"),
        to: version("6"),
    };
    Memory {
        good: vec![version("6")],
        left_for: Some(target()),
        left_at: at(0),
        proven: Some(target()),
        failed: vec![target()],
        pin: vec![pin],
    }
}

fn gate(point: HookPoint) -> Gate {
    let wait = HookWait {
        at: point,
        since: at(9),
        answered_at: Some(at(10)),
        words: "2 shards are moving".to_owned(),
        failed: true,
    };
    Gate { passed: [7].into(), wait: Some(wait) }
}

fn record() -> crate::report::RollRecord {
    let stored = crate::state::unpack(include_str!("../../../../fixtures/history-1.json"));
    stored.unwrap()[0].open()
}

fn retired() -> crate::report::Retired {
    crate::report::Retired {
        into: Some(GroupName::new("next")),
        sizes: crate::model::Sizes { min: 2, max: 9, desired: 4 },
    }
}

fn leftover() -> Leftover {
    Leftover {
        lowered_min: Some(2),
        is_held_by_eks: true,
        is_open: true,
        surplus: Some(Surplus { baseline: 4, desired: 5 }),
        lifted_max: Some(LiftedMax { original: 4, written: [5].into() }),
        zones_at_start: Some(zones()),
        kept_node: Some(instance()),
        unchecked: vec![instance()],
        ..Default::default()
    }
}

fn report() -> Report {
    let going = NodePlan {
        instance: instance(),
        node: Some(node()),
        zone: Zone::new("eu-west-1a"),
        why: "launch template version 6 -> 7".to_owned(),
    };
    let group = GroupPlan {
        name: web(),
        nodes: 4,
        outdated: 4,
        to_replace: 4,
        surge: 1,
        peak_instances: 5,
        replace: vec![going],
        order: -1,
        left_alone: 1,
        repoints: true,
        retired: Some(retired()),
        resizes: true,
        settings: [("order".to_owned(), json!(-1))].into_iter().collect(),
    };
    let plan = Plan {
        cluster: "prod".to_owned(),
        nodes: 4,
        outdated: 4,
        peak_instances: 5,
        estimated_seconds: 900,
        groups: vec![group],
        skipped: notes("group spot", "has a warm pool"),
        adopted: notes("group web", "has a raised max size"),
        blockers: vec![Finding::new("pod shop/debug", "has no controller", "Delete it")],
        warnings: vec![Finding::new("pod shop/admin-1", "has one replica", "Set surgeWorkloads")],
        ..Default::default()
    };
    let summary = "A node did not drain.".to_owned();
    Report {
        next_step: Some("Fix that and run again.".to_owned()),
        started_at: at(-60),
        outdated: 4,
        replaced: 1,
        oldest_node_seconds: Some(82_800),
        groups: vec![GroupReport {
            name: web(),
            outdated: 4,
            replaced: 1,
            launches: Some("launch template web version 7".to_owned()),
            suspect: true,
            pinned: true,
            retired: Some(retired()),
        }],
        skipped: notes("group spot", "has a warm pool"),
        left_behind: notes("group batch", "is one instance over its size"),
        lost: notes("volume pv-1", "was on the disk of node web-1"),
        plan: Some(plan),
        omitted: 2,
        ..Report::new("cli-20251231-230000", "prod", Outcome::Failed, summary, at(-30))
    }
}
