//! Sends a message to a topic, or to a function.

use std::time::Duration;

use aws_sdk_lambda::primitives::Blob;
use futures::TryFutureExt;
use roll::{Error, Result};
use serde_json::Value;

use crate::Aws;
use crate::clients::single_attempt;
use crate::failure::{failed, has_code, incomplete, repeat};

/// SNS refuses a subject of 100 characters, or one with control characters.
const SUBJECT_LENGTH: usize = 99;
/// Just over the longest that a function may run.
const INVOKE_TIMEOUT: Duration = Duration::from_secs(15 * 60 + 10);

pub async fn publish(aws: &Aws, topic_arn: &str, subject: &str, message: &str) -> Result<()> {
    const ACTION: &str = "sns:Publish";
    let printable = subject.trim().chars().map(|it| if it.is_ascii_graphic() { it } else { ' ' });
    let subject: String = printable.take(SUBJECT_LENGTH).collect();
    let client = aws_sdk_sns::Client::new(&aws.write_config());
    let request = client.publish().topic_arn(topic_arn).subject(subject).message(message);
    repeat(ACTION, || request.clone().send().map_err(failed(ACTION))).await?;
    Ok(())
}

/// Waits for the function's reply. Sent once, since the function may start a roll.
pub async fn invoke(aws: &Aws, function_name: &str, input: &Value) -> Result<Value> {
    invoke_within(aws, function_name, input, INVOKE_TIMEOUT).await
}

pub(crate) async fn invoke_within(
    aws: &Aws,
    function_name: &str,
    input: &Value,
    timeout: Duration,
) -> Result<Value> {
    const ACTION: &str = "lambda:InvokeFunction";
    let client = aws_sdk_lambda::Client::new(&single_attempt(aws.sdk_config(), timeout));
    let payload = Blob::new(input.to_string().into_bytes());
    let reply = match client.invoke().function_name(function_name).payload(payload).send().await {
        Err(error) if has_code(&error, &["ResourceNotFoundException", "ValidationException"]) => {
            return Err(Error::BadInput(format!(
                "there is no function {function_name:?} in {}; check its name or its stack's, the \
                 region and the account",
                aws.region()
            )));
        }
        reply => reply.map_err(failed(ACTION))?,
    };
    let bytes = reply.payload.map(Blob::into_inner).unwrap_or_default();
    let output = serde_json::from_slice::<Value>(&bytes).ok();
    match reply.function_error {
        None => output.ok_or_else(|| incomplete(ACTION, "a result in JSON")),
        Some(kind) => {
            let message = output.as_ref().and_then(|it| it["errorMessage"].as_str());
            Err(Error::Unavailable {
                call: format!("the function {function_name}"),
                cause: message.unwrap_or(&kind).to_owned(),
            })
        }
    }
}
