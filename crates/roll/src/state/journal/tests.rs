mod sample;

use std::fs;
use std::path::Path;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::model::{Class, Hook, HookPoint, Program};

fn sample() -> Value {
    serde_json::to_value(sample::journal()).unwrap()
}

/// Returns the message.
#[track_caller]
fn refused(text: &str) -> String {
    let error = Journal::parse(text).expect_err(text);
    assert!(matches!(error, Error::JournalUnreadable { .. }), "{error:?}");
    assert_eq!(error.class(), Class::Fatal);
    error.to_string()
}

/// The paths of the fields that show nothing of their form.
fn blanks(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().flat_map(|(key, field)| blanks(field, &format!("{path}/{key}"))).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().flat_map(|item| blanks(item, path)).collect()
        }
        Value::Null | Value::Object(_) | Value::Array(_) => vec![path.to_owned()],
        Value::Bool(_) | Value::Number(_) | Value::String(_) => Vec::new(),
    }
}

/// The file stands for what users' clusters hold, so it is never written over.
#[test]
fn generated_journal_fixture_is_read_and_written_back_unchanged() {
    let path =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/journal-{FORMAT}.json"));
    if std::env::var("NODEROLL_GENERATE").is_ok_and(|it| it == "1") && !path.exists() {
        let text = serde_json::to_string_pretty(&sample::journal()).unwrap();
        fs::write(&path, format!("{text}\n")).unwrap();
    }
    let text = fs::read_to_string(&path).expect("`make generate` writes a new format's fixture");
    let stored: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(json!(Journal::parse(&text).unwrap()), stored);
}

#[test]
fn format_1_opens_whole() {
    let text = include_str!("../../../fixtures/journal-1.json");

    let mut written = serde_json::to_value(Journal::parse(text).unwrap()).unwrap();
    // A report always has these fields, and the release that wrote the fixture did not know them.
    for (parent, fields) in [
        ("/lastReport", &["lost"][..]),
        ("/lastReport/plan", &["groupsNotSelected", "windowClosed"]),
        ("/lastReport/plan/groups/0", &["order", "leftAlone", "settings"]),
    ] {
        let parent = written.pointer_mut(parent).and_then(Value::as_object_mut).unwrap();
        fields.iter().for_each(|it| _ = parent.remove(*it).unwrap());
    }
    // The fixture has every field filled, also those that a later phase of the same thing ends.
    let mut expected: Value = serde_json::from_str(text).unwrap();
    let (web, id) = ("/roll/groups/web", "i-0a1b2c3d4e5f60718");
    for ended in
        ["/roll/pausedSince", &format!("{web}/putBack"), &format!("{web}/canary/bakeUntil")]
    {
        expected.pointer_mut(ended).unwrap().take();
    }
    for (list, ended) in [("members", "unprovenSince"), ("drains", "lastTargetSince")] {
        let fields = expected.pointer_mut(&format!("{web}/{list}/{id}")).unwrap();
        fields.as_object_mut().unwrap().remove(ended).unwrap();
    }
    assert_eq!(written, expected);
}

#[test]
fn a_journal_with_every_field_filled_survives_storage() {
    let stored = sample();
    // A roll that is restored is not paused, and a node that waits for its hook is not cordoned.
    assert_eq!(
        blanks(&stored, ""),
        ["/roll/groups/web/drains/i-0f/cordonedAt", "/roll/pausedSince"]
    );
    assert_eq!(Journal::parse(&stored.to_string()), Ok(sample::journal()));
}

#[test]
fn a_roll_that_an_older_release_would_misread_is_stored_as_format_2() {
    let format = |journal: Journal| {
        let text = Journal::text(journal.roll.as_ref(), &journal.history).unwrap();
        Journal::parse(&text).unwrap().format
    };
    assert_eq!(
        format(Journal::parse(include_str!("../../../fixtures/journal-1.json")).unwrap()),
        1
    );
    assert_eq!(format(sample::journal()), 2);
}

#[test]
fn a_hook_has_the_same_key_in_every_release() {
    let hook = Hook { at: HookPoint::BeforeDrain, program: Program::Function("check".to_owned()) };
    assert_eq!(hook.key(), 498_265_159);
}

#[test]
fn a_field_added_by_a_later_release_is_passed_over() {
    let mut stored = sample();
    stored["later"] = json!(1);
    stored["roll"]["groups"]["web"]["later"] = json!({"nested": true});
    assert_eq!(Journal::parse(&stored.to_string()), Ok(sample::journal()));
}

#[test]
fn a_newer_format_is_refused_whatever_it_holds() {
    let message = refused(&json!({"format": FORMAT + 1, "roll": "of another form"}).to_string());
    assert!(message.contains(&format!("has format {}", FORMAT + 1)), "{message}");
    assert!(message.contains("Use the release of noderoll that wrote it"), "{message}");
}

#[test]
fn a_damaged_journal_is_refused_with_instructions() {
    let whole = sample().to_string();
    let cut = &whole[..whole.len() / 2];
    for text in ["", "null", "{}", "format: 1", r#"{"format":"1"}"#, cut] {
        let message = refused(text);
        assert!(
            message.contains("is damaged") && message.contains("noderoll restore"),
            "{message}"
        );
    }
}

#[test]
fn a_lost_original_is_never_taken_for_zero() {
    for (parent, field) in [
        ("/roll", "groups"),
        ("/roll/groups/web/capacity", "baseline"),
        ("/roll/groups/web/settings", "protectedNewBefore"),
        ("/roll/groups/web/settings/liftedMax", "original"),
        ("/roll/scaled/0", "original"),
    ] {
        let mut stored = sample();
        stored.pointer_mut(parent).and_then(Value::as_object_mut).unwrap().remove(field).unwrap();
        assert!(refused(&stored.to_string()).contains(field), "{parent}/{field}");
    }
}

proptest! {
    #[test]
    fn an_edited_journal_survives_storage_or_is_refused_as_unreadable(
        place in any::<prop::sample::Index>(),
        removed in 0..4_usize,
        added in "[0-9]{0,3}|.{0,3}",
    ) {
        let whole = sample().to_string();
        let at = place.index(whole.chars().count());
        let rest = whole.chars().skip(at + removed);
        let text: String = whole.chars().take(at).chain(added.chars()).chain(rest).collect();
        match Journal::parse(&text) {
            Ok(journal) => {
                let stored = json!(journal).to_string();
                prop_assert_eq!(Journal::parse(&stored), Ok(journal));
            }
            Err(error) => {
                let is_unreadable = matches!(error, Error::JournalUnreadable { .. });
                prop_assert!(is_unreadable, "{}", error);
            }
        }
    }
}
