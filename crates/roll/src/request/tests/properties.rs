use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::parse;
use super::windows::berlin;
use crate::request::{FIELDS, Request, format_duration};

fn scalar() -> impl Strategy<Value = Value> {
    prop_oneof![
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        "[0-9]{1,20} ?(%|s|m|h|d|w|days|:00)?".prop_map(Value::from),
        "[a-c0-2=/,. -]{0,8}".prop_map(Value::from),
        prop::collection::vec(any::<char>(), 0..80)
            .prop_map(|text| Value::String(text.into_iter().collect())),
    ]
}

fn value() -> impl Strategy<Value = Value> {
    let window = (0..4_usize, scalar()).prop_map(|(key, value)| {
        let mut window = json!({"from": "22:00", "to": "04:00", "timeZone": "UTC"});
        window[["days", "from", "to", "timeZone"][key]] = value;
        window
    });
    prop_oneof![scalar(), prop::collection::vec(scalar(), 0..3).prop_map(Value::Array), window]
}

fn clock(quarter: u32) -> String {
    format!("{:02}:{:02}", quarter / 4 % 24, quarter % 4 * 15)
}

proptest! {
    #[test]
    fn any_value_survives_storage_or_is_refused_by_name(value in value()) {
        for field in FIELDS {
            match parse(json!({field.name: value})) {
                Ok(request) => prop_assert_eq!(Request::from_json(&json!(request)), Ok(request)),
                Err(error) => {
                    let message = error.to_string();
                    prop_assert!(message.contains(field.name), "{}", message);
                    prop_assert!(!message.contains(char::is_control), "{:?}", message);
                }
            }
        }
    }

    #[test]
    fn a_written_duration_reads_back(seconds in prop_oneof![0..4_000_i64, 0..315_360_000_i64]) {
        let duration = SignedDuration::from_secs(seconds);
        let request = parse(json!({"bakeTime": format_duration(duration)})).unwrap();
        prop_assert_eq!(request.defaults.bake_time, duration);
    }

    #[test]
    fn the_next_opening_is_the_first_open_moment(
        days in prop::sample::select(vec!["Sat", "Sun", "Mon-Fri"]),
        from in 0..16_u32,
        length in 1..96_u32,
        eve in prop::sample::select(vec!["2026-03-28T12:00:00Z", "2026-10-24T12:00:00Z"]),
        quarters in 0..96_i64,
    ) {
        let window = berlin(json!(days), &clock(from), &clock(from + length));
        let eve: Timestamp = eve.parse().unwrap();
        let after = |quarters: i64| eve + SignedDuration::from_mins(15 * quarters);
        let by_search = (quarters..2_000).map(after).find(|it| window.is_open(*it));
        prop_assert_eq!(window.next_opening(after(quarters)), by_search);
    }
}
