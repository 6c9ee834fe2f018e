//! The stack's Lambda functions. Each runs this one binary, and `_HANDLER` says which it is.

mod chat;
mod clients;
mod cordon_and_drain;
#[cfg(test)]
mod definition;
mod dispatch;
mod events;
mod evidence;
mod invocation;
mod metrics;
mod names;
mod outcome;
mod reply;
mod restore;
mod scale_up;
mod snapshot;
mod stack;
mod starter;
mod task;
mod terminate;
mod validate_nodes;

use jiff::Timestamp;
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use roll::{Class, Error};
use serde_json::Value;
use tracing::Instrument;
use tracing_subscriber::EnvFilter;

use crate::clients::Clients;
use crate::invocation::Invocation;
use crate::stack::Stack;
use crate::task::Task;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    // Not adjustable: at lower levels the libraries log requests, which carry credentials.
    let filter = EnvFilter::new("warn,bootstrap=info,roll=info,noderoll_roll=info");
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_env_filter(filter)
        .init();

    let handler = stack::variable("_HANDLER")?;
    let clients = Clients::load(Stack::from_environment()?).await?;
    let (handler, clients) = (handler.as_str(), &clients);
    let service = service_fn(move |event: LambdaEvent<Value>| invoke(handler, clients, event));
    lambda_runtime::run(service).await
}

async fn invoke(
    handler: &str,
    clients: &Clients,
    event: LambdaEvent<Value>,
) -> Result<Value, Diagnostic> {
    let request = event.context.request_id.as_str();
    let roll = invocation::roll_id(&event.payload);
    let span = tracing::info_span!("invocation", handler, roll, request);
    let deadline = Timestamp::try_from(event.context.deadline()).ok().map(a_third_of_the_way_to);
    let handling = handle(handler, clients, event.payload, request, deadline);
    let result = handling.instrument(span.clone()).await;
    result.map_err(|error| {
        span.in_scope(|| tracing::warn!(%error, "the invocation failed"));
        if error.class() == Class::NoAccess {
            clients.disconnect();
        }
        // roll.asl.json retries by the error type.
        Diagnostic { error_type: error.class().name().to_owned(), error_message: error.to_string() }
    })
}

async fn handle(
    handler: &str,
    clients: &Clients,
    event: Value,
    request_id: &str,
    deadline: Option<Timestamp>,
) -> roll::Result<Value> {
    let clients = &clients.for_one_invocation().await?;
    if handler == "dispatch" {
        return dispatch::handle(clients, &event, request_id, deadline).await;
    }
    let task = Task { clients, invocation: Invocation::parse(event)?, deadline };
    match handler {
        "snapshot" => snapshot::handle(&task).await,
        "scale_up" => scale_up::handle(&task).await,
        "validate_nodes" => validate_nodes::handle(&task).await,
        "cordon_and_drain" => cordon_and_drain::handle(&task).await,
        "terminate" => terminate::handle(&task).await,
        "restore" => restore::handle(&task).await,
        other => Err(Error::BadInput(format!(
            "this build has no handler {other:?}; deploy the template and the zip of one release"
        ))),
    }
}

/// The rest is for calls that are under way, and for the last write of the journal.
fn a_third_of_the_way_to(limit: Timestamp) -> Timestamp {
    let now = Timestamp::now();
    now + limit.duration_since(now) / 3
}
