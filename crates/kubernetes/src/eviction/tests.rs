use roll::Error;

use super::*;
use crate::failure::{from_status, read_status};

const ACTION: &str = "create pods/eviction";

fn status(code: u16, reason: &str, message: &str) -> Status {
    let body = json!({ "kind": "Status", "reason": reason, "message": message, "code": code });
    read_status(code, body.to_string().as_bytes())
}

#[test]
fn a_budgets_refusal_names_the_budget() {
    let body = br#"{"kind": "Status", "reason": "TooManyRequests", "code": 429,
        "message": "Cannot evict pod as it would violate the pod's disruption budget.",
        "details": {"causes": [{"reason": "DisruptionBudget",
            "message": "The disruption budget cart needs 2 healthy pods and has 2 currently"}]}}"#;
    let words = refusal(&read_status(429, body)).unwrap();
    assert!(words.ends_with("cart needs 2 healthy pods and has 2 currently"), "{words}");
}

#[test]
fn lasting_refusals_keep_the_servers_words_whatever_their_code() {
    for (code, reason, message) in [
        (500, "", "This pod has more than one PodDisruptionBudget, which is not supported."),
        (403, "Forbidden", "poddisruptionbudget.policy \"cart\" is forbidden: pdb is negative"),
        (400, "", "admission webhook \"db.example.com\" denied the request: switching over"),
        (404, "NotFound", "admission webhook \"db.example.com\" denied the request: no standby"),
    ] {
        assert_eq!(refusal(&status(code, reason, message)).as_deref(), Some(message));
    }
}

#[test]
fn priority_and_fairness_is_throttling() {
    let busy = read_status(429, b"Too many requests, please try again later.\n");
    assert_eq!(refusal(&busy), None);
    assert_eq!(from_status(ACTION, busy), Error::Throttled { call: ACTION.to_owned() });
}

#[test]
fn a_missing_right_is_named() {
    let message = "pods \"a\" is forbidden: User \"u\" cannot create resource \"pods/eviction\"";
    let denied = status(403, "Forbidden", message);
    assert_eq!(refusal(&denied), None);
    assert!(
        matches!(from_status(ACTION, denied), Error::Denied { action, .. } if action == ACTION)
    );
}

#[test]
fn any_other_server_error_may_have_evicted_the_pod() {
    let broken = status(500, "InternalError", "etcdserver: request timed out");
    assert_eq!(refusal(&broken), None);
    assert!(!from_status(ACTION, broken).had_no_effect());
}

#[test]
fn a_webhooks_denial_is_read_whatever_it_calls_its_status() {
    let body =
        json!({"status": "Denied", "message": "admission webhook \"guard\" denied the request"});
    assert!(refusal(&read_status(403, body.to_string().as_bytes())).is_some());
}
