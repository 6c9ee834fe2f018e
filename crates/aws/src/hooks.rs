//! Hooks that are Lambda functions.

use async_trait::async_trait;
use roll::model::{HookAnswer, HookQuestion, Program};
use roll::{HOOK_ANSWERS, Hooks, Result};
use serde_json::{Value, json};

use crate::Aws;
use crate::messages::invoke_within;

#[async_trait(?Send)]
impl Hooks for Aws {
    async fn ask(&self, program: &Program, question: &HookQuestion) -> Result<HookAnswer> {
        let Program::Function(name) = program else {
            return Ok(HookAnswer::Fail("only the noderoll command runs a command".to_owned()));
        };
        let (input, time) = (json!(question), HOOK_ANSWERS.unsigned_abs());
        // The SDK's own timeout does not cover a reply that trickles.
        Ok(match tokio::time::timeout(time, invoke_within(self, name, &input, time * 2)).await {
            Ok(reply) => answer_in(&reply?),
            Err(_) => HookAnswer::Wait(format!("it gave no answer in {}s", time.as_secs())),
        })
    }
}

/// Nonsense counts as a wait, so that a mistake lets no node pass.
fn answer_in(reply: &Value) -> HookAnswer {
    let reason = match &reply["reason"] {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    match reply["answer"].as_str().map(|it| it.trim().to_ascii_lowercase()).as_deref() {
        Some("proceed") => HookAnswer::Proceed,
        Some("wait") => HookAnswer::Wait(reason),
        Some("fail") => HookAnswer::Fail(reason),
        _ => HookAnswer::Wait(r#"its reply has no "answer" of proceed, wait or fail"#.to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_proceed_lets_a_node_pass() {
        assert_eq!(answer_in(&json!({"answer": "Proceed"})), HookAnswer::Proceed);
        assert_eq!(
            answer_in(&json!({"answer": "wait", "reason": 3})),
            HookAnswer::Wait("3".into())
        );
        assert_eq!(
            answer_in(&json!({"answer": "fail", "reason": "red"})),
            HookAnswer::Fail("red".into())
        );
        for nonsense in [
            json!(null),
            json!("proceed"),
            json!(["proceed"]),
            json!({"answer": true}),
            json!({"statusCode": 200}),
        ] {
            assert!(
                matches!(answer_in(&nonsense), HookAnswer::Wait(it) if it.contains("no \"answer\""))
            );
        }
    }
}
