//! An empty home, and on loopback a stack whose roll runs at the first look and has failed by the
//! second.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, thread};

use jiff::Timestamp;
use roll::report::{Phase, Progress, Status};
use roll::{Outcome, Report};
use serde_json::json;
use tempfile::TempDir;

const NODEROLL: &str = env!("CARGO_BIN_EXE_noderoll");

pub struct Rig {
    home: TempDir,
    address: SocketAddr,
    calls: Arc<AtomicUsize>,
}

impl Rig {
    pub fn new() -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let address = listener.local_addr().unwrap();
        let calls = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&calls);
        thread::spawn(move || {
            for stream in listener.incoming() {
                let is_first = counter.fetch_add(1, Ordering::SeqCst) == 0;
                reply(&stream.unwrap(), &if is_first { running() } else { failed() });
            }
        });
        Self { home: TempDir::new().unwrap(), address, calls }
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Ordering::SeqCst)
    }

    pub fn noderoll(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(NODEROLL);
        command.args(arguments);
        command
    }

    /// Standard output is all that the terminal was sent.
    pub fn on_a_terminal(&self, arguments: &[&str]) -> Command {
        let mut command = self.command("python3");
        command.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", NODEROLL]).args(arguments);
        command.env("TERM", "xterm").env("PATH", env::var_os("PATH").unwrap());
        command
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().current_dir(self.home.path()).stdin(Stdio::null());
        command.env("HOME", self.home.path());
        command.env("AWS_ENDPOINT_URL", format!("http://{}", self.address)).envs([
            ("AWS_ACCESS_KEY_ID", "dummy"),
            ("AWS_SECRET_ACCESS_KEY", "dummy"),
            ("AWS_REGION", "eu-west-1"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ]);
        command
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn running() -> Status {
    let progress = Progress {
        roll_id: "roll-1".to_owned(),
        phase: Phase::Rolling,
        finishing: false,
        started_at: Timestamp::now(),
        heartbeat: Timestamp::now(),
        ending: None,
        groups: Vec::new(),
        waits: Vec::new(),
    };
    Status { running: Some(progress), last_report: None }
}

fn failed() -> Status {
    let report = Report {
        next_step: Some("Try `noderoll run` again.".to_owned()),
        ..Report::new("roll-1", "prod", Outcome::Failed, "It failed.".to_owned(), Timestamp::now())
    };
    Status { running: None, last_report: Some(report) }
}

/// Answers one invocation of the dispatch function.
fn reply(mut stream: &TcpStream, status: &Status) {
    // Closing a connection with a request unread would reset it.
    let mut request = BufReader::new(stream);
    let mut length: usize = 0;
    for line in request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()) {
        if let Some(value) = line.to_ascii_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().unwrap();
        }
    }
    request.read_exact(&mut vec![0; length]).unwrap();

    let body = json!({"cluster": "prod", "status": status}).to_string();
    let length = body.len();
    write!(
        stream,
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n{body}"
    )
    .unwrap();
}
