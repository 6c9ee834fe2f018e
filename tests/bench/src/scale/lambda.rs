//! Runs the real `bootstrap`, one process for each handler, behind Lambda's Runtime API.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    net::Ipv4Addr,
    process::{Child, Stdio},
    sync::{Arc, mpsc},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use aws_model::ACCOUNT_ID;
use axum::{
    Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use jiff::Timestamp;
use sandbox::{CLUSTER, REGION, World, tools};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::{Mutex, mpsc as tasks},
};

use crate::results::proc_field;

pub const HANDLERS: [&str; 7] = [
    "snapshot",
    "scale_up",
    "validate_nodes",
    "cordon_and_drain",
    "terminate",
    "restore",
    "dispatch",
];
/// As in the stack.
const TIMEOUT: Duration = Duration::from_secs(120);
const ATTEMPTS: usize = 3;
/// The unit of processor time in /proc.
const TICKS_PER_SECOND: f64 = 100.0;

/// What a function posted: its result, or its error.
type Reply = Result<String, String>;

struct Mailbox {
    events: Mutex<tasks::UnboundedReceiver<String>>,
    replies: mpsc::Sender<Reply>,
}

struct Function {
    handler: &'static str,
    process: Child,
    events: tasks::UnboundedSender<String>,
    replies: mpsc::Receiver<Reply>,
    started: Instant,
    first_reply: Option<Duration>,
    times: Vec<f64>,
    cpu_times: Vec<f64>,
    errors: Vec<String>,
}

/// Each starts at its first invocation, and stays warm.
pub struct Functions<'world> {
    world: &'world World,
    warm: BTreeMap<&'static str, Function>,
}

impl<'world> Functions<'world> {
    pub fn new(world: &'world World) -> Self {
        Self { world, warm: BTreeMap::new() }
    }

    /// Retries an error, as the state machine would.
    pub fn invoke(&mut self, handler: &'static str, event: &Value) -> Result<Value> {
        let mut function = match self.warm.remove(handler) {
            Some(function) => function,
            None => Function::start(self.world, handler)?,
        };
        let reply = function.invoke(event).with_context(|| format!("invoking {handler}"));
        self.warm.insert(handler, function);
        reply
    }

    /// The most of any handler, and then each one's own.
    pub fn figures(&self) -> Result<Value> {
        let (mut handlers, mut longest, mut most_memory, mut errors) = (json!({}), 0.0, 0, 0);
        for (handler, function) in &self.warm {
            let slowest = function.times.iter().copied().fold(0.0, f64::max);
            let memory = function.peak_memory_bytes()?;
            handlers[*handler] = json!({
                "firstReplySeconds": function.first_reply.map(|time| time.as_secs_f64()),
                "longestSeconds": slowest,
                "totalSeconds": function.times.iter().sum::<f64>(),
                "totalCpuSeconds": function.cpu_times.iter().sum::<f64>(),
                "seconds": function.times,
                "cpuSeconds": function.cpu_times,
                "peakMemoryBytes": memory,
                "errorMessages": function.errors,
            });
            longest = slowest.max(longest);
            most_memory = memory.max(most_memory);
            errors += function.errors.len();
        }
        Ok(json!({
            "longestSeconds": longest,
            "peakMemoryBytes": most_memory,
            "errors": errors,
            "handlers": handlers,
        }))
    }
}

impl Function {
    fn start(world: &World, handler: &'static str) -> Result<Self> {
        let (events, event_queue) = tasks::unbounded_channel();
        let (reply_queue, replies) = mpsc::channel();
        let mailbox = Mailbox { events: Mutex::new(event_queue), replies: reply_queue };
        let router = Router::new()
            .route("/2018-06-01/runtime/invocation/next", get(next_event))
            .route("/2018-06-01/runtime/invocation/{id}/{kind}", post(take_reply))
            .with_state(Arc::new(mailbox));
        let address = world.kubernetes().block_on(async move {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
            let address = listener.local_addr()?;
            tokio::spawn(async move { axum::serve(listener, router).await });
            anyhow::Ok(address)
        })?;

        let log = File::create(world.folder().join(format!("{handler}.log")))?;
        let machine = format!("arn:aws:states:{REGION}:{ACCOUNT_ID}:stateMachine:noderoll");
        let mut command = world.command(tools::built("bootstrap")?);
        command
            .envs([
                ("_HANDLER", handler),
                ("AWS_LAMBDA_FUNCTION_NAME", handler),
                ("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", "1024"),
                ("AWS_LAMBDA_FUNCTION_VERSION", "$LATEST"),
                ("CLUSTER_NAME", CLUSTER),
                ("DEFAULT_REQUEST", "{}"),
            ])
            .env("AWS_LAMBDA_RUNTIME_API", address.to_string())
            .env("STATE_MACHINE_ARN", machine)
            .env("TOPIC_ARN", format!("arn:aws:sns:{REGION}:{ACCOUNT_ID}:noderoll"))
            .stdin(Stdio::null())
            .stdout(log.try_clone()?)
            .stderr(log);
        let started = Instant::now();
        Ok(Self {
            handler,
            process: command.spawn()?,
            events,
            replies,
            started,
            first_reply: None,
            times: Vec::new(),
            cpu_times: Vec::new(),
            errors: Vec::new(),
        })
    }

    fn invoke(&mut self, event: &Value) -> Result<Value> {
        for _ in 0..ATTEMPTS {
            let start = Instant::now();
            self.events.send(event.to_string())?;
            let reply = self.replies.recv_timeout(TIMEOUT);
            let since_start = self.started.elapsed();
            self.note_invocation(start.elapsed().as_secs_f64());
            let Ok(reply) = reply else {
                bail!("no reply in {TIMEOUT:?}; its exit status is {:?}", self.process.try_wait()?);
            };
            match reply {
                Ok(result) => {
                    self.first_reply.get_or_insert(since_start);
                    return Ok(serde_json::from_str(&result)?);
                }
                Err(error) => {
                    eprintln!("    it failed: {error}");
                    self.errors.push(error);
                }
            }
        }
        bail!("it kept failing: {}", self.errors.join("\n"))
    }

    /// A process that has died has no figures, and shows as NaN.
    fn note_invocation(&mut self, seconds: f64) {
        let cpu = self.cpu_seconds().unwrap_or(f64::NAN) - self.cpu_times.iter().sum::<f64>();
        let megabytes = self.peak_memory_bytes().map_or(f64::NAN, |bytes| bytes as f64 / 1e6);
        eprintln!(
            "    {:16} {seconds:6.1} s, {cpu:5.1} s of CPU, peak so far {megabytes:4.0} MB",
            self.handler
        );
        self.times.push(seconds);
        self.cpu_times.push(cpu);
    }

    /// Since the process started, in all its threads.
    fn cpu_seconds(&self) -> Option<f64> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.id())).ok()?;
        // After the name come eleven other fields, and then the user's and the system's time.
        let times = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
        let ticks: Option<f64> = times.map(|field| field.parse::<f64>().ok()).sum();
        Some(ticks? / TICKS_PER_SECOND)
    }

    fn peak_memory_bytes(&self) -> Result<u64> {
        let status = format!("/proc/{}/status", self.process.id());
        let peak =
            proc_field(&status, "VmHWM").context("peak memory is read from Linux's /proc")?;
        Ok(peak.trim_end_matches(" kB").parse::<u64>()? * 1024)
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

async fn next_event(State(mailbox): State<Arc<Mailbox>>) -> Response {
    let Some(event) = mailbox.events.lock().await.recv().await else {
        return StatusCode::GONE.into_response();
    };
    let now = Timestamp::now();
    let headers = [
        ("lambda-runtime-aws-request-id", now.as_microsecond().to_string()),
        ("lambda-runtime-deadline-ms", (now + TIMEOUT).as_millisecond().to_string()),
    ];
    (headers, event).into_response()
}

async fn take_reply(
    State(mailbox): State<Arc<Mailbox>>,
    Path((_id, kind)): Path<(String, String)>,
    body: String,
) -> StatusCode {
    let reply = if kind == "response" { Ok(body) } else { Err(body) };
    match mailbox.replies.send(reply) {
        Ok(()) => StatusCode::ACCEPTED,
        Err(_) => StatusCode::GONE,
    }
}
