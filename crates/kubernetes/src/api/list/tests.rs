use http::HeaderValue;
use roll::Error;
use serde_json::json;

use super::*;

fn reply(code: u16, is_protobuf: bool, body: &[u8]) -> Reply {
    Reply { action: "list pods".to_owned(), code, is_protobuf, body: body.to_vec().into() }
}

/// A text or a message, of under 128 bytes.
fn field(tag: u8, content: &[u8]) -> Vec<u8> {
    let mut bytes = vec![(tag << 3) | 2, u8::try_from(content.len()).unwrap()];
    bytes.extend(content);
    bytes
}

fn envelope(kind: &str, raw: &[u8]) -> Vec<u8> {
    let type_meta = [field(1, b"v1"), field(2, kind.as_bytes())].concat();
    [b"k8s\0".to_vec(), field(1, &type_meta), field(2, raw)].concat()
}

/// Its `deletionTimestamp` is Go's zero time.
fn one_pod_and_more_to_come() -> Vec<u8> {
    let pod = field(1, &[field(1, b"cart-0"), field(9, b"")].concat());
    envelope("PodList", &[field(1, &field(3, b"more")), field(2, &pod)].concat())
}

fn is_unreadable(is_protobuf: bool, body: &[u8]) -> bool {
    matches!(pod_page(&reply(200, is_protobuf, body)), Err(Error::Unavailable { .. }))
}

#[test]
fn a_page_in_protobuf_has_its_pods_and_the_way_to_the_next() {
    let mut page = pod_page(&reply(200, true, &one_pod_and_more_to_come())).unwrap();
    assert_eq!((page.items.len(), page.metadata.next.as_str()), (1, "more"));
    let pod = page.items.remove(0).into_model();
    assert_eq!((pod.id.name.as_str(), pod.deletion_due), ("cart-0", None));
}

#[test]
fn an_empty_list_is_read_in_either_form() {
    let in_protobuf = reply(200, true, &envelope("PodList", &field(1, b"")));
    let in_json = reply(200, false, br#"{"kind": "PodList", "metadata": {}, "items": []}"#);
    for empty in [in_protobuf, in_json] {
        assert!(pod_page(&empty).unwrap().items.is_empty());
    }
}

#[test]
fn a_page_that_is_cut_short_anywhere_is_no_list() {
    let whole = one_pod_and_more_to_come();
    for length in 0..whole.len() {
        assert!(is_unreadable(true, &whole[..length]), "{length} bytes");
    }
}

#[test]
fn nothing_else_passes_for_an_empty_list() {
    for body in [
        Vec::new(),
        b"<html>Please sign in</html>".to_vec(),
        b"{}".to_vec(),
        br#"{"kind": "Status", "metadata": {}, "status": "Success"}"#.to_vec(),
        br#"{"kind": "NodeList", "metadata": {}, "items": []}"#.to_vec(),
        envelope("Status", &field(1, b"")),
        envelope("NodeList", &field(1, b"")),
        envelope("PodList", b""),
    ] {
        assert!(is_unreadable(true, &body) && is_unreadable(false, &body), "{body:?}");
    }
}

#[test]
fn a_failure_means_the_same_in_protobuf_as_in_json() {
    for (code, reason, message) in [
        (401, "Unauthorized", "Unauthorized"),
        (403, "Forbidden", "pods is forbidden"),
        (404, "NotFound", "the server could not find the requested resource"),
        (410, "Expired", "The provided continue parameter is too old"),
        (429, "TooManyRequests", "storage is (re)initializing"),
        (500, "", "etcdserver:\nleader changed"),
    ] {
        let status = [field(3, message.as_bytes()), field(4, reason.as_bytes())].concat();
        let in_protobuf = reply(code, true, &envelope("Status", &status));
        let status = json!({ "kind": "Status", "message": message, "reason": reason });
        let in_json = reply(code, false, status.to_string().as_bytes());

        assert!(in_protobuf.failed_with(code));
        assert_eq!(in_protobuf.failure(), in_json.failure());
        assert_eq!(pod_page(&in_protobuf).err(), Some(in_json.check().unwrap_err()));
    }
    assert!(!reply(404, true, b"no such route").is_not_found());
}

#[test]
fn the_content_type_says_which_form_a_reply_has() {
    let is_protobuf = |text: &'static str| protobuf::is_named_by(&HeaderValue::from_static(text));
    assert!(is_protobuf("application/vnd.kubernetes.protobuf"));
    assert!(is_protobuf("Application/vnd.kubernetes.protobuf; charset=utf-8"));
    assert!(!is_protobuf("application/json") && !is_protobuf("text/html"));
}
