use serde_json::json;

use super::autoscaler::plan_autoscaler_pause;
use super::enrol::{Found, enrol_groups, recall_leftovers};
use super::figures::summarise;
use super::leftovers::still_left;
use super::lost_journal::{groups_at_risk, lost_originals, marked_groups, needs_look};
use super::nodes::check_pods;
use super::own_node::find_own_nodes;
use super::selection::select;
use super::*;
use crate::decide::target::templates_of;
use crate::decide::tests::*;

fn request(scene: &mut Scene, fields: serde_json::Value) {
    scene.request = Request::from_layers(&[&json!({"cluster": "prod"}), &fields]).unwrap();
}

#[test]
fn a_missing_right_stops_the_roll_and_a_missing_read_the_preflight_too() {
    let judge = |it: &mut Scene| {
        let goes_on = ask!(it, can_examine());
        format!("{goes_on} {}", it.said().split(' ').next().unwrap())
    };
    table(
        || Scene::new("o"),
        judge,
        &[
            (|_| {}, "true "),
            (|it| it.denied_verbs.push("list"), "false Blocker:MissingRight"),
            (|it| it.denied_verbs.push("patch"), "true Blocker:MissingRight"),
            (
                |it| {
                    it.denied_verbs.push("patch");
                    it.request.dry_run = true;
                },
                "true Warning:MissingRight",
            ),
            (|it| it.denied_verbs.push("delete"), "true "),
            (
                |it| {
                    it.denied_verbs.push("delete");
                    it.request.defaults.on_blocked = OnBlocked::Force;
                },
                "true Blocker:MissingRight",
            ),
            (
                |it| {
                    *it = Scene::new(&"o".repeat(5_001));
                    it.roll.groups.clear();
                },
                "false Blocker:TooLarge",
            ),
        ],
    );
    let mut scene = Scene::new("o").with(|it| it.denied_verbs.push("patch"));
    assert!(ask!(scene, check_permissions(&rights::rollout_permissions())));
    assert_eq!(scene.said(), "Blocker:MissingRight");
}

#[test]
fn groups_are_selected_by_name_and_tag() {
    let judge = |it: &mut Scene| match it
        .decide(|_, input, out| select(input.request, input.groups.values(), out))
    {
        Ok(found) => names(found.groups.iter().map(|it| &it.name)) + &it.said(),
        Err(mistake) => kind(&mistake),
    };
    table(
        || Scene::new("o"),
        judge,
        &[
            (|_| {}, "web"),
            (|it| request(it, json!({"excludeGroups": ["web"]})), ""),
            (|it| request(it, json!({"groups": ["wbe"]})), "Group"),
            (|it| request(it, json!({"groups": ["w*b*"]})), "web"),
            (|it| request(it, json!({"groups": ["we?"]})), "Group"),
            (|it| request(it, json!({"groups": ["web-*"]})), "Group"),
            (|it| request(it, json!({"excludeGroups": ["*b"]})), ""),
            (|it| request(it, json!({"excludeGroups": ["gpu-*"]})), "web"),
            (
                |it| request(it, json!({"overrides": {"groups": "gpu-*"}})),
                "webWarning:MatchesNoGroup",
            ),
            (|it| request(it, json!({"groupTags": ["tier"]})), "GroupTags"),
            (
                |it| {
                    it.group().tags = label("tier", "front");
                    request(it, json!({"groupTags": ["tier=front"]}));
                },
                "web",
            ),
            (
                |it| {
                    let overrides = json!([{"groups": "w*", "maxSurge": 0}, {"groups": "*b", "maxUnavailable": 0}]);
                    request(it, json!({"maxUnavailable": 1, "overrides": overrides}));
                },
                "Settings",
            ),
            (|it| it.group().tags = label("eks:nodegroup-name", "web"), "Skipped:Managed"),
            (
                |it| {
                    it.group().tags = label("pin", "");
                    request(it, json!({"excludeTags": ["pin"]}));
                },
                "Skipped:ExcludedTag",
            ),
        ],
    );
}

#[test]
fn an_alarm_has_to_exist_and_be_clear() {
    fn alarm(scene: &mut Scene, firing: bool) {
        scene.alarms.push(Alarm { name: "errors".to_owned(), firing, reason: String::new() });
    }
    let judge = |it: &mut Scene| {
        it.try_ask(|_, input, _| check_alarms(input)).map_or_else(|it| kind(&it), kinds)
    };
    table(
        || Scene::new("o").with(|it| request(it, json!({"alarms": ["errors"]}))),
        judge,
        &[(|_| {}, "Alarm"), (|it| alarm(it, false), ""), (|it| alarm(it, true), "Found")],
    );
}

#[test]
fn a_group_is_recorded_with_what_is_due_and_what_others_left() {
    fn tags(scene: &mut Scene, values: [&str; 3]) {
        let Predecessor {
            original_capacity_tag: size,
            original_max_tag: max,
            desired_capacity_tag: desired,
            ..
        } = Predecessor::default();
        scene.group().tags =
            [size, max, desired].into_iter().zip(values.map(str::to_owned)).collect();
    }
    // The baseline, the nodes to replace, and the findings.
    let judge = |it: &mut Scene| {
        let (groups, facts) = (&[it.group().clone()], &it.facts.clone());
        let (versions, history, options) =
            (&it.versions(&templates_of(groups)), &History::default(), &Options::default());
        let found = Found {
            groups,
            into: None,
            versions,
            facts,
            history,
            options,
            asked_at: NOW,
            now: NOW,
        };
        match it.try_ask(|roll, input, out| enrol_groups(roll, input, out, &found)) {
            Ok(()) => format!("{} {} {}", it.view().baseline, it.view().to_replace(), it.said())
                .trim()
                .to_owned(),
            Err(mistake) => kind(&mistake),
        }
    };
    table(
        || Scene::new("onn").with(|it| it.roll.groups.clear()),
        judge,
        &[
            (|_| {}, "3 1"),
            (|it| *it = Scene::new("onn"), "1 1"),
            (|it| it.request.defaults.replace_all = true, "3 3"),
            (|it| request(it, json!({"instances": ["web-2"]})), "3 2"),
            (|it| request(it, json!({"instances": ["web-9"]})), "Instance"),
            (|it| request(it, json!({"onlyInstances": ["web-2"]})), "3 1 Skipped:NotNamed"),
            (|it| request(it, json!({"onlyInstances": ["web-9"]})), "Instance"),
            (
                |it| {
                    it.launched(2, ago(86_400));
                    it.launched(3, ago(86_399));
                    request(it, json!({"maxNodeAge": "1d"}));
                },
                "3 2",
            ),
            (
                |it| {
                    it.launched(1, NOW).tags = label("pin", "");
                    request(it, json!({"excludeTags": ["pin"]}));
                },
                "3 0 Skipped:ExcludedTag",
            ),
            (|it| it.instance(1).state = Lifecycle::Ignored, "3 0 Skipped:OutOfService"),
            (|it| it.version = 0, "3 0 Blocker:MissingTemplate"),
            (|it| tags(it, ["2", "4", "3"]), "2 1 Adopted:PredecessorLeft"),
            (|it| tags(it, ["two", "4", "3"]), "3 1 Blocker:BadTag Adopted:PredecessorLeft"),
        ],
    );
}

#[test]
fn surplus_that_a_roll_left_is_taken_over_unless_the_size_has_changed() {
    let baseline = |it: &mut Scene| {
        let leftover =
            Leftover { surplus: Some(Surplus { baseline: 2, desired: 3 }), ..Leftover::default() };
        let mut history = History { leftovers: [(web(), leftover)].into(), ..History::default() };
        let reported = still_left(&history, &it.observed.groups).len();
        it.decide(|roll, input, _| recall_leftovers(roll, input, &mut history, &[web()]));
        (it.view().baseline, reported)
    };
    table(
        || Scene::new("nnn"),
        baseline,
        &[(|_| {}, (2, 1)), (|it| it.group().desired = 4, (4, 0))],
    );
}

#[test]
fn a_group_that_cannot_be_rolled_safely_is_refused_or_skipped() {
    let judge = |it: &mut Scene| {
        let group = it.group().clone();
        ask!(it, check_group(&group, &Options::default()));
        it.said()
    };
    table(
        || Scene::new("o"),
        judge,
        &[
            (|_| {}, ""),
            (|it| it.refresh = Some("r-1".to_owned()), "Blocker:Refreshing"),
            (|it| _ = it.group().suspended.insert("Launch".to_owned()), "Blocker:Suspended"),
            (|it| it.group().counts_instances = false, "Blocker:Weighted"),
            (|it| it.group().has_warm_pool = true, "Blocker:WarmPool"),
            (
                |it| {
                    (it.group().has_warm_pool, it.request.defaults.on_blocked) =
                        (true, OnBlocked::Skip)
                },
                "Skipped:WarmPool",
            ),
            (
                |it| {
                    *it = Scene::new("n");
                    it.group().has_warm_pool = true;
                },
                "",
            ),
        ],
    );
}

#[test]
fn the_plan_names_each_pod_that_blocks_or_suffers() {
    fn single(scene: &mut Scene) {
        *scene = Scene::new("on");
        scene.cart(&[1]);
    }
    let judge = |it: &mut Scene| {
        ask!(it, check_pods(&Options::default()));
        it.said()
    };
    table(
        || Scene::new("on").with(|it| it.cart(&[1, 2])),
        judge,
        &[
            (|_| {}, ""),
            (|it| it.pod(0).controller = None, "Blocker:Blocks"),
            (
                |it| {
                    (it.pod(0).controller, it.request.defaults.on_blocked) = (None, OnBlocked::Skip)
                },
                "Skipped:HeldBy",
            ),
            (
                |it| {
                    (it.pod(0).controller, it.request.defaults.on_blocked) =
                        (None, OnBlocked::Force)
                },
                "Warning:Forced",
            ),
            (
                |it| (it.pod(0).controller, it.request.defaults.evict_bare_pods) = (None, true),
                "Warning:BarePod",
            ),
            (
                |it| {
                    it.local_volume();
                    it.request.defaults.on_blocked = OnBlocked::Force;
                },
                "Blocker:VolumeWouldBeLost",
            ),
            (
                |it| {
                    it.local_volume();
                    it.request.defaults.delete_local_volumes = true;
                },
                "Warning:VolumeWillBeDeleted",
            ),
            (|it| it.pod(0).runs_once = true, "Warning:RunsOnce"),
            (|it| it.pod(0).named_its_node = true, "Warning:MadeForNode"),
            (|it| it.pod(0).has_empty_dir = true, "Warning:LosesEmptyDir"),
            (|it| it.pod(0).ready = false, "Warning:Unhealthy"),
            (|it| *it.pod(0).needs.node_selector = label("gpu", "yes"), "Warning:WouldNotFit"),
            (|it| _ = it.budget(0), "Blocker:Blocks"),
            (|it| it.budget(0).operator_owned = true, "Warning:OperatorsBudget"),
            (|it| it.budget(1).disruptions_allowed = 0, "Warning:BudgetShort"),
            (
                |it| {
                    it.budget(0);
                    it.cluster.pods.iter_mut().for_each(|pod| pod.runs_once = true);
                },
                "Warning:RunsOnce Warning:BudgetWillOpen",
            ),
            (single, "Warning:OneReplica"),
            (
                |it| {
                    single(it);
                    it.request.defaults.surge_workloads = true;
                },
                "",
            ),
            (
                |it| {
                    it.workload("StatefulSet", "db", &[1, 2]);
                    it.pod(3).ready = false;
                },
                "Blocker:Blocks",
            ),
            (
                |it| {
                    it.workload("DaemonSet", "cni", &[1]);
                    it.pod(2).ready = false;
                },
                "Warning:DaemonSetFails",
            ),
        ],
    );
}

#[test]
fn a_spread_that_no_order_of_drains_can_keep_blocks_the_roll() {
    // Three pods on each of two nodes, and a budget that lets one go at a time.
    let base = || {
        Scene::new("oo").with(|it| {
            it.cart(&[1, 1, 1, 2, 2, 2]);
            let selector = Selector::from_labels(&label("app", "cart"));
            let term = PodTerm {
                selector,
                namespaces: vec!["shop".to_owned()],
                topology_key: HOSTNAME_LABEL.to_owned(),
                ..PodTerm::default()
            };
            let spread = SpreadConstraint { term, max_skew: 1, ..SpreadConstraint::default() };
            it.cluster.pods.iter_mut().for_each(|pod| pod.needs.spreads.push(spread.clone()));
        })
    };
    let is_blocked = |it: &mut Scene| {
        ask!(it, check_pods(&Options::default()));
        it.said().contains("Blocker")
    };
    fn loosen(scene: &mut Scene, edit: fn(&mut SpreadConstraint)) {
        scene.cluster.pods.iter_mut().for_each(|pod| edit(&mut pod.needs.spreads[0]));
    }
    table(
        || {
            base().with(|it| {
                it.cluster.pods.extend(it.cluster.pods.clone().into_iter().map(twin));
                it.budget(1);
            })
        },
        is_blocked,
        &[
            (|_| {}, true),
            (|it| loosen(it, |it| it.honors_taints = true), false),
            (|it| loosen(it, |it| it.max_skew = 6), false),
        ],
    );
}

fn twin(mut pod: Pod) -> Pod {
    pod.id.name.push('b');
    pod.id.uid = Uid::new(&pod.id.name);
    pod
}

#[test]
fn the_node_that_runs_this_process_is_left_alone() {
    for (own, expected) in [("i-1", true), ("web-1", true), ("cart-0", true), ("web-2", false)] {
        let mut scene = Scene::new("oo").with(|it| it.cart(&[1]));
        let options = Options { own_names: vec![own.to_owned()], ..Options::default() };
        ask!(scene, find_own_nodes(&options));
        assert_eq!(scene.member(1).blocked, expected, "{own}");
    }
}

#[test]
fn the_autoscaler_goes_back_to_the_count_that_it_was_found_at() {
    let base = || {
        Scene::new("o").with(|it| {
            it.cart(&[1, 1]);
            request(it, json!({"pauseAutoscaler": "shop/cart"}));
        })
    };
    let original = |it: &mut Scene| {
        let planned = it.try_ask(|roll, input, out| {
            plan_autoscaler_pause(roll, input, out, &Options::default())
        });
        planned.ok().map(|()| it.roll.scaled.iter().map(|it| it.original).sum::<u32>())
    };
    table(
        base,
        original,
        &[
            (|_| {}, Some(2)),
            (|it| it.cluster.workloads[1].replicas = Some(0), Some(0)),
            (|it| it.cluster.workloads.clear(), None),
        ],
    );

    let mut scene = base().with(|it| it.cluster.workloads[1].replicas = Some(0));
    let mut options = Options::default();
    options.predecessor.autoscaler_replicas = Some(3);
    ask!(scene, plan_autoscaler_pause(&options));
    assert_eq!(
        (scene.said().as_str(), scene.roll.scaled[0].original),
        ("Adopted:AutoscalerAtZero", 3)
    );
}

#[test]
fn the_plans_figures_follow_the_limits_and_idle_groups_drop_out() {
    // The nodes to replace, the peak, the seconds, and the groups that stay in the roll.
    let judge = |it: &mut Scene| {
        let groups = [it.group().clone()];
        let plan = summarise(&it.roll, &it.input(), &groups, kind, Plan::default());
        it.decide(|roll, input, _| drop_untouched_groups(roll, input, &mut History::default()));
        (
            plan.groups[0].to_replace,
            plan.peak_instances,
            plan.estimated_seconds,
            it.roll.groups.len(),
        )
    };
    table(
        || Scene::new("oooo"),
        judge,
        &[
            (|_| {}, (4, 5, 1065, 1)),
            (|it| it.set(json!({"maxSurge": 9, "pauseBetweenNodes": "100s"})), (4, 5, 1365, 1)),
            (
                |it| (it.request.defaults.max_surge, it.request.defaults.canary) = (Count(9), 0),
                (4, 8, 210, 1),
            ),
            (|it| *it = Scene::new("nn"), (0, 2, 0, 0)),
            (
                |it| {
                    *it = Scene::new("nn");
                    it.record().inherits = true;
                },
                (0, 2, 0, 1),
            ),
        ],
    );
}

#[test]
fn marks_with_no_roll_and_no_report_show_that_a_journal_was_deleted() {
    let base = || {
        Scene::new("o").with(|it| {
            it.node(1, |node| node.annotations = label("noderoll/marks", "{}"));
            it.end(Outcome::Restored);
        })
    };
    let judge = |it: &mut Scene| {
        let mut history = History::default();
        history.originals_lost = marked_groups(&it.input(), &history).into_iter().collect();
        assert_eq!(groups_at_risk(&it.input()), [web()]);
        (
            needs_look(&it.roll, &history),
            it.decide(|roll, input, _| lost_originals(roll, input, &mut history)).len(),
        )
    };
    table(
        base,
        judge,
        &[
            (|_| {}, (true, 1)),
            (|it| it.instance(1).protected = false, (true, 0)),
            (|it| it.node(1, |node| node.annotations.clear()), (false, 0)),
        ],
    );
}
