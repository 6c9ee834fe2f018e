//! Talks to a deployed stack, through its dispatch function.

use std::time::Duration;

use aws::Aws;
use jiff::Timestamp;
use roll::checkup::Check;
use roll::render::printable;
use roll::report::Status;
use roll::{Error, Outcome, Report, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::answer::{Answer, Format};
use crate::interrupt::{Farewell, Interrupt};
use crate::progress::{Live, words};
use crate::request_text::Fields;
use crate::retrying;

/// Each look is a Lambda invocation.
pub const POLL: Duration = Duration::from_secs(2);

pub struct Stack {
    aws: Aws,
    name: String,
    live: Live,
}

#[derive(Deserialize)]
pub struct Standing {
    pub cluster: String,
    pub status: Status,
}

#[derive(Deserialize)]
pub struct Checkup {
    pub cluster: String,
    pub checks: Vec<Check>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Told {
    roll_id: Option<String>,
}

#[derive(Deserialize)]
struct Planned {
    report: Report,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Launch {
    Refused { report: Box<Report> },
    Started { execution: String, roll_id: String },
}

#[derive(Deserialize)]
struct Execution {
    /// The last of its successors.
    execution: String,
    /// `None` while the roll goes on.
    report: Option<Report>,
}

impl Stack {
    pub fn new(aws: Aws, name: &str, live: &Live) -> Self {
        Self { aws, name: name.to_owned(), live: live.clone() }
    }

    async fn call<T: DeserializeOwned>(&self, command: &Value) -> Result<T> {
        let reply = aws::invoke(&self.aws, &format!("{}-dispatch", self.name), command).await?;
        serde_json::from_value(reply).map_err(|error| {
            Error::BadInput(format!(
                "the reply of stack {} was not understood ({error}); use the same version of \
                 noderoll as the stack",
                self.name
            ))
        })
    }

    pub async fn standing(&self) -> Result<Standing> {
        self.call(&json!({"command": "status"})).await
    }

    /// `pause`, `resume` or `abort`. Returns the id of the roll that was told.
    pub async fn tell(&self, order: &str) -> Result<Option<String>> {
        Ok(self.call::<Told>(&json!({"command": order})).await?.roll_id)
    }

    pub async fn checkup(&self) -> Result<Checkup> {
        self.call(&json!({"command": "doctor"})).await
    }

    pub async fn ensure_serves(&self, cluster: &str) -> Result<()> {
        let served = retrying::briefly(&self.live, || self.standing()).await?.cluster;
        if served == cluster {
            return Ok(());
        }
        Err(Error::BadInput(format!(
            "stack {} rolls the cluster {served}, not {cluster}; correct --stack or --cluster",
            self.name
        )))
    }

    pub async fn plan(&self, fields: &Fields) -> Result<Answer> {
        let command = json!({"command": "plan", "request": fields});
        let planned: Planned = retrying::briefly(&self.live, || self.call(&command)).await?;
        Ok(Answer::of_report(&planned.report, self.live.destination()))
    }

    /// Starts an execution that rolls or restores.
    pub async fn launch(&self, command: &Value, wait: bool, format: Format) -> Result<Answer> {
        let destination = self.live.destination();
        let cluster = command["request"]["cluster"].as_str().unwrap_or_default();
        // A call that may have started an execution is not sent again.
        let attempt = || async move {
            match self.call::<Launch>(command).await {
                Err(error) if error.had_no_effect() => Err(error),
                launch => Ok(launch),
            }
        };
        let (execution, roll_id) = match retrying::briefly(&self.live, attempt).await? {
            Ok(Launch::Started { execution, roll_id }) => (execution, roll_id),
            Ok(Launch::Refused { report }) => return Ok(Answer::of_report(&report, destination)),
            Err(error) => {
                let summary = format!("It is not known whether an execution started: {error}.");
                let report = self.unknown_ending("", cluster, summary);
                return Ok(Answer::of_report(&report, destination));
            }
        };

        let started = printable(&format!("Started roll {roll_id} as {execution}"));
        if !wait {
            let text = format!("{started}\n{}", words::how_to_follow(destination));
            return Ok(Answer::new(text, &json!({"execution": execution, "rollId": roll_id}), 0));
        }
        let next_step = destination.complete(
            "The stack goes on: see `noderoll status --watch`. If nothing restores, run \
             `noderoll restore --take-over`.",
        );
        let farewell =
            Farewell { roll_id: roll_id.clone(), cluster: cluster.to_owned(), next_step, format };
        let interrupt = Interrupt::listen(&self.live, farewell);
        self.live.note(&started);
        let report = self.follow(execution, &roll_id, &interrupt).await.unwrap_or_else(|error| {
            let summary = format!("Lost sight of the roll, which may still be running: {error}.");
            self.unknown_ending(&roll_id, cluster, summary)
        });
        Ok(Answer::of_report(&report, destination))
    }

    async fn follow(
        &self,
        mut arn: String,
        roll_id: &str,
        interrupt: &Interrupt,
    ) -> Result<Report> {
        let mut abort_was_sent = false;
        loop {
            let question = json!({"command": "execution", "execution": arn});
            let execution: Execution =
                retrying::patiently(&self.live, || self.call(&question)).await?;
            if let Some(report) = execution.report {
                return Ok(report);
            }
            arn = execution.execution;

            // If the cluster is out of reach, the execution will say so in its report.
            if let Ok(Standing { cluster, status }) = self.standing().await
                && let Some(progress) = status.running
                && progress.roll_id == roll_id
            {
                self.live.show(&cluster, &progress);
                // Only now that our roll holds the lock is an abort sure not to end another.
                if interrupt.reason().is_some() && !abort_was_sent {
                    retrying::patiently(&self.live, || self.tell("abort")).await?;
                    abort_was_sent = true;
                }
            }
            tokio::time::sleep(POLL).await;
        }
    }

    fn unknown_ending(&self, roll_id: &str, cluster: &str, summary: String) -> Report {
        Report {
            next_step: Some(
                self.live.destination().complete("Look with `noderoll status --watch`."),
            ),
            ..Report::new(roll_id, cluster, Outcome::Failed, summary, Timestamp::now())
        }
    }
}
