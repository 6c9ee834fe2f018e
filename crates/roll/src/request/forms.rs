//! JSON values as people and templates write them, and the words for refusing one.

use std::collections::BTreeSet;

use serde_json::Value;

/// The error goes on from a field's name, and has no full stop.
pub(super) type Parsed<T> = Result<T, String>;

/// Unlike null, these words override an earlier layer.
pub(super) const NONE: &str = "none";
pub(super) const ALL: &str = "all";

/// Above any cluster's size, and low enough that sums of counts cannot overflow.
pub(super) const MOST_COUNT: u32 = 100_000;

/// A user's text, escaped and cut short, for a message.
pub(super) fn quoted(text: &str) -> String {
    let start: String = text.chars().take(60).collect();
    let rest = if start.len() < text.len() { "..." } else { "" };
    format!("{start:?}{rest}")
}

pub(super) fn expected(form: &str, got: &Value) -> String {
    let got = match got {
        Value::String(text) => quoted(text),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "an object".to_owned(),
        other => other.to_string(),
    };
    format!("expected {form}, but got {got}")
}

pub(super) fn unknown_field(name: &str, known: &[&str]) -> String {
    let letters = |text: &str| -> String {
        let kept = text.chars().filter(|it| it.is_alphanumeric()).take(60);
        kept.map(|it| it.to_ascii_lowercase()).collect()
    };
    let given = letters(name);
    let name = quoted(name);
    if let Some(same) = known.iter().find(|it| letters(it) == given) {
        return format!("unknown field {name}; write it as {same}");
    }
    let likeness = |other: &str| {
        let other = letters(other);
        // One name inside another, as in `timeout`, says more than a few shared letters.
        let is_part = given.len() > 2 && (other.contains(&given) || given.contains(&other));
        strsim::jaro_winkler(&given, &other) + f64::from(u8::from(is_part))
    };
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("unknown field {name}; the nearest known one is {nearest}"),
        None => format!("unknown field {name}"),
    }
}

pub(super) fn is_word(value: &Value, word: &str) -> bool {
    value.as_str().is_some_and(|text| text.trim().eq_ignore_ascii_case(word))
}

/// For a word in camel case, which people also type as `roll-back` or `Roll Back`.
pub(super) fn is_compound(value: &Value, word: &str) -> bool {
    value.as_str().is_some_and(|text| text.replace(['-', '_', ' '], "").eq_ignore_ascii_case(word))
}

/// `None` for the word that turns a field off.
pub(super) fn unless<T>(
    word: &str,
    value: &Value,
    read: fn(&Value) -> Parsed<T>,
) -> Parsed<Option<T>> {
    if is_word(value, word) { Ok(None) } else { read(value).map(Some) }
}

pub(super) fn text(value: &Value) -> Parsed<&str> {
    match value {
        Value::String(text) if text.trim().is_empty() => Err(expected("a name", value)),
        Value::String(text) if text.trim().contains(char::is_control) => {
            Err(expected("text without control characters", value))
        }
        Value::String(text) => Ok(text.trim()),
        // YAML has already turned `010` or `no` into something else, so the name is lost.
        Value::Number(_) | Value::Bool(_) => Err(expected("a name in quotes", value)),
        _ => Err(expected("a name", value)),
    }
}

/// One name stands for a list of one. Repeats are dropped.
pub(super) fn list<T>(value: &Value, read: fn(&str) -> Parsed<T>) -> Parsed<Vec<T>> {
    let entries = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let mut seen = BTreeSet::new();
    let mut list = Vec::new();
    for entry in entries {
        let entry = text(entry)?;
        if seen.insert(entry) {
            list.push(read(entry)?);
        }
    }
    Ok(list)
}

/// A list of objects, or one for a list of one.
pub(super) fn objects<T>(value: &Value, read: fn(&Value) -> Parsed<T>) -> Parsed<Vec<T>> {
    each(value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice), read)
}

/// A problem starts with its entry's index.
pub(super) fn each<T>(entries: &[Value], read: fn(&Value) -> Parsed<T>) -> Parsed<Vec<T>> {
    let read = |(index, entry)| read(entry).map_err(|it| placed(&format!("[{index}]"), it));
    entries.iter().enumerate().map(read).collect()
}

/// For a field of an object in a list.
pub(super) fn in_field(name: &str, problem: String) -> String {
    placed(&format!(".{name}"), problem)
}

/// Builds a path from the inside out, as in `hooks[0].at: expected ...`.
pub(super) fn placed(place: &str, problem: String) -> String {
    let separator = if problem.starts_with(['[', '.']) { "" } else { ": " };
    format!("{place}{separator}{problem}")
}

pub(super) fn no_comma(text: &str) -> Parsed<()> {
    if text.contains(',') {
        return Err(format!(
            r#"{} has a comma; give each entry on its own, as in ["a", "b"]"#,
            quoted(text)
        ));
    }
    Ok(())
}

pub(super) fn switch(value: &Value) -> Parsed<bool> {
    match value {
        Value::Bool(switch) => Ok(*switch),
        _ if is_word(value, "true") => Ok(true),
        _ if is_word(value, "false") => Ok(false),
        _ => Err(expected("true or false", value)),
    }
}

pub(super) fn digits(text: &str) -> Option<u32> {
    text.bytes().all(|it| it.is_ascii_digit()).then(|| text.parse().ok())?
}

/// Reads `3`, `3.0` and `"3"`.
pub(super) fn whole_number(value: &Value) -> Option<u32> {
    let number = match value {
        Value::String(text) => digits(text.trim())?,
        // The cast saturates, and the bound below then refuses the number.
        _ => value.as_f64().filter(|it| *it >= 0.0 && it.fract() == 0.0)? as u32,
    };
    (number <= MOST_COUNT).then_some(number)
}

pub(super) fn integer(value: &Value) -> Parsed<i32> {
    let number =
        value.as_f64().or_else(|| value.as_str()?.trim().parse::<i32>().ok().map(f64::from));
    let number = number.filter(|it| it.fract() == 0.0 && it.abs() <= f64::from(MOST_COUNT));
    let form = format!("a whole number from -{MOST_COUNT} to {MOST_COUNT}");
    number.map(|it| it as i32).ok_or_else(|| expected(&form, value))
}

pub(super) fn count(value: &Value, least: u32) -> Parsed<u32> {
    whole_number(value)
        .filter(|count| *count >= least)
        .ok_or_else(|| expected(&format!("a whole number from {least} to {MOST_COUNT}"), value))
}
