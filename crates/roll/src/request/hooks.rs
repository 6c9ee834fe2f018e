//! A hook, as the request gives it.

use serde_json::Value;

use super::forms::{self, Parsed};
use crate::model::{Hook, HookPoint, Program};

const KEYS: [&str; 3] = ["at", "function", "command"];

pub(super) fn read(value: &Value) -> Parsed<Hook> {
    let form = r#"an object such as {"at": "beforeDrain", "function": "check"}"#;
    let entries = value.as_object().ok_or_else(|| forms::expected(form, value))?;
    if entries.contains_key("timeout") {
        return Err(forms::in_field("timeout", "set hookTimeout beside hooks instead".to_owned()));
    }
    if let Some(name) = entries.keys().find(|it| !KEYS.contains(&it.as_str())) {
        return Err(forms::unknown_field(name, &KEYS));
    }
    let at = point(&value["at"]).map_err(|it| forms::in_field("at", it))?;
    let program = match (&value["function"], &value["command"]) {
        (Value::Null, Value::Null) => return Err("give a function or a command".to_owned()),
        (name, Value::Null) => function(name).map_err(|it| forms::in_field("function", it))?,
        (Value::Null, words) => command(words).map_err(|it| forms::in_field("command", it))?,
        _ => return Err("give a function or a command, not both".to_owned()),
    };
    Ok(Hook { at, program })
}

fn point(value: &Value) -> Parsed<HookPoint> {
    let point = HookPoint::ALL.into_iter().find(|it| forms::is_compound(value, it.name()));
    point.ok_or_else(|| forms::expected("nodeUsable, beforeDrain or beforeTerminate", value))
}

fn function(value: &Value) -> Parsed<Program> {
    let text = forms::text(value)?;
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "-_.:$".contains(it);
    let is_other_arn =
        text.starts_with("arn:") && !(text.contains(":lambda:") && text.contains(":function:"));
    if text.len() > 256 || !text.chars().all(is_plain) || is_other_arn {
        return Err(forms::expected("a Lambda function's name or ARN", value));
    }
    Ok(Program::Function(text.to_owned()))
}

fn command(value: &Value) -> Parsed<Program> {
    let form = r#"a list of words, such as ["./check", "--quick"], since no shell splits it"#;
    let words = match value {
        Value::Array(words) if !words.is_empty() => words.as_slice(),
        Value::String(word) if word.split_whitespace().count() == 1 => std::slice::from_ref(value),
        _ => return Err(forms::expected(form, value)),
    };
    // Arguments are passed on as they are, line ends and all.
    let mut words = forms::each(words, |word| match word.as_str() {
        Some(text) if !text.contains('\0') => Ok(text.to_owned()),
        _ => Err(forms::expected("a word in quotes", word)),
    })?;
    words[0] =
        forms::text(&words[0].as_str().into()).map_err(|it| format!("[0]: {it}"))?.to_owned();
    Ok(Program::Command(words))
}
