use jiff::Timestamp;
use roll::report::Plan;
use serde_json::json;

use super::translation::{Translation, translate};
use super::*;
use crate::connection::{Login, Route};

type Pairs<'a> = &'a [(&'a str, &'a str)];

pub(super) fn variables(pairs: Pairs<'_>) -> Variables {
    Variables(pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect())
}

fn parse(line: &str) -> Result<Arguments, clap::Error> {
    Arguments::try_parse_from([NAME].into_iter().chain(line.split_whitespace()))
}

/// Only the files under /here exist.
fn try_with(pairs: Pairs<'_>) -> Result<Translation> {
    translate(&parse("-c prod").unwrap(), &variables(pairs), &|path| path.starts_with("/here"))
}

fn with(pairs: Pairs<'_>) -> Translation {
    try_with(pairs).unwrap()
}

/// The fields that differ from a run with nothing set, with null for one that is gone.
fn changes(pairs: Pairs<'_>) -> Value {
    let (plain, fields) = (with(&[]).fields, with(pairs).fields);
    let names = plain.keys().chain(fields.keys());
    let differing = names.filter(|name| plain.get(*name) != fields.get(*name));
    Value::Object(differing.map(|name| (name.clone(), json!(fields.get(name)))).collect())
}

fn assert_notice(pairs: Pairs<'_>, start: &str) {
    let notices = with(pairs).notices;
    assert!(notices.iter().any(|notice| notice.starts_with(start)), "{start}: {notices:?}");
}

fn assert_refused(pairs: Pairs<'_>, named: &str) {
    let result = try_with(pairs);
    assert!(matches!(&result, Err(Error::BadInput(text)) if text.contains(named)), "{result:?}");
}

#[test]
fn only_the_old_name_selects_the_drop_in() {
    assert!(is_called(&["/usr/local/bin/eks_rolling_update.py".into()]));
    assert!(!is_called(&["noderoll".into(), NAME.into()]));
}

#[test]
fn arguments_are_read_as_argparse_reads_them() {
    for line in ["-c prod -p", "-pcprod", "--cluster_name=prod --plan", "-c x --cluster prod --pl"]
    {
        let translation = translate(&parse(line).unwrap(), &variables(&[]), &|_| false).unwrap();
        assert_eq!(translation.fields["cluster"], "prod", "{line}");
        assert_eq!(translation.fields["dryRun"], true, "{line}");
    }
    for line in ["", "-p", "-c prod --plan true"] {
        assert_eq!(parse(line).unwrap_err().exit_code(), 2, "{line}");
    }
}

#[test]
fn with_nothing_set_groups_roll_one_by_one() {
    let translation = with(&[]);
    assert_eq!(
        Value::Object(translation.fields),
        json!({
            "cluster": "prod",
            "maxParallelGroups": 1,
            "excludeNodeLabels": ["spotinst.io/node-lifecycle"],
            "nodeReadyTimeout": "15m",
        })
    );
    assert_eq!(translation.options, roll::Options::default());
    assert!(translation.notices.is_empty());
}

#[test]
fn each_variable_sets_its_field() {
    let forced = json!({"onBlocked": "force", "evictBarePods": true});
    for (name, value, expected) in [
        ("DRY_RUN", "YES", json!({"dryRun": true})),
        ("DRY_RUN", "False", json!({})),
        ("RUN_MODE", "2", json!({"maxParallelGroups": null})),
        ("RUN_MODE", "3", json!({})),
        ("RUN_MODE", "4", json!({"maxNodeAge": "6d"})),
        ("ASG_NAMES", " web\tbatch ", json!({"groups": ["web", "batch"]})),
        ("ASG_NAMES", "", json!({})),
        ("BATCH_SIZE", "3", json!({"maxSurge": 3})),
        ("BATCH_SIZE", "0", json!({})),
        ("BETWEEN_NODES_WAIT", "0", json!({})),
        ("EXCLUDE_NODE_LABEL_KEYS", "a b/c", json!({"excludeNodeLabels": ["a", "b/c"]})),
        ("CLUSTER_HEALTH_WAIT", "480", json!({"nodeReadyTimeout": "20m"})),
        ("CLUSTER_HEALTH_RETRY", "2", json!({"nodeReadyTimeout": "27m"})),
        ("GLOBAL_MAX_RETRY", "30", json!({"nodeReadyTimeout": "31m30s"})),
        ("GLOBAL_HEALTH_WAIT", "30", json!({"nodeReadyTimeout": "19m30s"})),
        ("GLOBAL_HEALTH_WAIT", "1", json!({})),
        ("ENFORCED_DRAINING", "1", forced),
        ("K8S_AUTOSCALER_ENABLED", "on", json!({"pauseAutoscaler": "default/cluster-autoscaler"})),
    ] {
        assert_eq!(changes(&[(name, value)]), expected, "{name}={value}");
    }
}

#[test]
fn a_dry_run_in_mode_four_plans_by_age_and_says_that_templates_count_too() {
    let pairs = [("DRY_RUN", "true"), ("RUN_MODE", "4"), ("MAX_ALLOWABLE_NODE_AGE", "30")];
    assert_eq!(changes(&pairs), json!({"dryRun": true, "maxNodeAge": "30d"}));
    assert_notice(&pairs, "RUN_MODE 4");
}

#[test]
fn a_wait_between_nodes_beats_the_batch_size() {
    let pairs = [("BETWEEN_NODES_WAIT", "30"), ("BATCH_SIZE", "5")];
    assert_eq!(changes(&pairs), json!({"maxSurge": 1}));
    assert_notice(&pairs, "BETWEEN_NODES_WAIT");
}

#[test]
fn needless_variables_change_nothing_and_get_a_notice() {
    for name in [
        "TAINT_NODES",
        "ASG_USE_TERMINATION_POLICY",
        "INSTANCE_WAIT_FOR_STOPPING",
        "MAX_ALLOWABLE_NODE_AGE",
        "K8S_AUTOSCALER_REPLICAS",
    ] {
        assert_eq!(changes(&[(name, "1")]), json!({}));
        assert_notice(&[(name, "1")], &format!("{name} is ignored"));
    }
}

#[test]
fn a_bad_value_is_refused_by_the_name_of_its_variable() {
    for (name, value) in [
        ("DRY_RUN", "maybe"),
        ("DRY_RUN", ""),
        ("TAINT_NODES", "2"),
        ("K8S_PROXY_BYPASS", "never"),
        ("RUN_MODE", "5"),
        ("BATCH_SIZE", "-1"),
        ("BATCH_SIZE", "4000000000"),
        ("MAX_ALLOWABLE_NODE_AGE", "1.5"),
        ("GLOBAL_MAX_RETRY", "4000000000"),
        ("EXCLUDE_NODE_LABEL_KEYS", "a,b"),
    ] {
        assert_refused(&[(name, value)], name);
    }
}

#[test]
fn the_autoscaler_is_touched_only_when_that_is_enabled() {
    let settings = |enabled: &'static str| {
        [
            ("K8S_AUTOSCALER_ENABLED", enabled),
            ("K8S_AUTOSCALER_NAMESPACE", "kube-system"),
            ("K8S_AUTOSCALER_DEPLOYMENT", "scaler"),
            ("K8S_AUTOSCALER_REPLICAS", "3"),
        ]
    };
    assert_eq!(changes(&settings("false")), json!({}));
    assert_eq!(with(&settings("false")).options.predecessor.autoscaler_replicas, None);
    assert_eq!(changes(&settings("true")), json!({"pauseAutoscaler": "kube-system/scaler"}));
    assert_eq!(with(&settings("true")).options.predecessor.autoscaler_replicas, Some(3));
    assert_notice(&settings("true"), "K8S_AUTOSCALER_ENABLED is optional");
}

#[test]
fn custom_tag_keys_are_passed_on_for_adoption() {
    let pairs = [
        ("ASG_ORIG_CAPACITY_TAG", "a"),
        ("ASG_ORIG_MAX_CAPACITY_TAG", "b"),
        ("ASG_DESIRED_STATE_TAG", "c"),
    ];
    let tags = with(&pairs).options.predecessor;
    assert_eq!(
        [tags.original_capacity_tag, tags.original_max_tag, tags.desired_capacity_tag],
        ["a", "b", "c"]
    );
}

#[test]
fn each_drain_argument_is_translated_ignored_or_refused() {
    const DRAIN: &str = "EXTRA_DRAIN_ARGS";
    for (arguments, expected) in [
        ("--force", json!({"evictBarePods": true})),
        ("--force=false", json!({})),
        ("--timeout=300s", json!({"drainTimeout": "5m"})),
        ("--force --timeout 1h30m", json!({"evictBarePods": true, "drainTimeout": "1h30m"})),
        ("--delete-local-data", json!({"deleteEmptyDirData": true})),
        ("--delete-emptydir-data=false", json!({"deleteEmptyDirData": false})),
        ("--disable-eviction=true", json!({"onBlocked": "force"})),
    ] {
        assert_eq!(changes(&[(DRAIN, arguments)]), expected, "{arguments}");
    }
    assert_notice(&[(DRAIN, "--disable-eviction")], "--disable-eviction");
    for (flag, rest) in [
        ("--timeout", "=0"),
        ("--timeout", " 0s"),
        ("--ignore-daemonsets", ""),
        ("--grace-period", " -1"),
        ("--skip-wait-for-delete-timeout", "=60"),
    ] {
        let arguments = format!("{flag}{rest}");
        assert_eq!(changes(&[(DRAIN, arguments.as_str())]), json!({}));
        assert_notice(&[(DRAIN, arguments.as_str())], flag);
    }
    for arguments in ["--pod-selector=a", "--dry-run", "--timeout 300", "--timeout", "--force x"] {
        assert_refused(&[(DRAIN, arguments)], DRAIN);
    }
}

#[test]
fn the_kubeconfig_comes_before_the_service_account() {
    let login = |pairs: Pairs<'_>| with(pairs).access.login;
    let kubeconfig = |path: Option<&str>, context: Option<&str>| Login::Kubeconfig {
        path: path.map(Into::into),
        context: context.map(Into::into),
    };
    assert_eq!(login(&[("HOME", "/elsewhere")]), Login::ServiceAccount);
    assert_eq!(login(&[("HOME", "/here")]), kubeconfig(Some("/here/.kube/config"), None));
    assert_eq!(login(&[("KUBECONFIG", "/gone:/here/a")]), kubeconfig(None, None));
    assert_eq!(login(&[("KUBECONFIG", "/gone"), ("HOME", "/here")]), Login::ServiceAccount);
    assert_notice(&[("KUBECONFIG", "/gone")], "KUBECONFIG is ignored");

    let both = kubeconfig(Some("/here/a"), Some("admin"));
    assert_eq!(login(&[("KUBECONFIG", "/here/a"), ("K8S_CONTEXT", "admin")]), both);
    assert_eq!(login(&[("EXTRA_DRAIN_ARGS", "--kubeconfig /here/a --context=admin")]), both);
    assert_refused(&[("K8S_CONTEXT", "a"), ("EXTRA_DRAIN_ARGS", "--context b")], "K8S_CONTEXT");
    assert_refused(&[("KUBECONFIG", "a"), ("EXTRA_DRAIN_ARGS", "--kubeconfig b")], "KUBECONFIG");
}

#[test]
fn a_context_with_no_kubeconfig_gives_way_to_the_service_account() {
    let in_a_pod = [("K8S_CONTEXT", "admin"), ("HOME", "/elsewhere")];
    assert_eq!(with(&in_a_pod).access.login, Login::ServiceAccount);
    assert_notice(&in_a_pod, "K8S_CONTEXT is ignored");

    let for_kubectl = with(&[("EXTRA_DRAIN_ARGS", "--context admin"), ("HOME", "/elsewhere")]);
    assert!(matches!(for_kubectl.access.login, Login::Kubeconfig { .. }));
}

#[test]
fn the_cluster_is_reached_through_the_proxy_unless_that_is_bypassed() {
    let route = |pairs: Pairs<'_>| with(pairs).access.route;
    let (secure, plain) = ("http://127.0.0.1:1", "http://127.0.0.1:2");
    let proxy =
        |url: &str, no_proxy: &str| Route::Proxy { url: url.into(), no_proxy: no_proxy.into() };
    assert_eq!(route(&[("HTTPS_PROXY", secure), ("HTTP_PROXY", plain)]), proxy(secure, ""));
    assert_eq!(route(&[("HTTP_PROXY", plain), ("NO_PROXY", "a")]), proxy(plain, "a"));
    assert_eq!(route(&[("HTTPS_PROXY", secure), ("K8S_PROXY_BYPASS", "true")]), Route::Direct);
}

#[test]
fn a_plan_that_lists_blockers_still_exits_zero() {
    let denied =
        Report::new("cli-1", "prod", Outcome::Blocked, String::new(), Timestamp::UNIX_EPOCH);
    let listed = Report { plan: Some(Plan::default()), ..denied.clone() };
    assert_eq!(exit_code(&listed, true), 0);
    assert_eq!(exit_code(&listed, false), 3);
    assert_eq!(exit_code(&denied, true), 3);
}
