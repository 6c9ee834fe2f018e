//! The commands, their flags and their help.

mod field_flags;

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::PathBuf;

use clap::{Parser, Subcommand};
use clap_complete::Shell;
use roll::{Error, Result};

use crate::answer::{Answer, Format};
use crate::connection::{Access, Login, Route};
use crate::history::Question;
use crate::nodes::Filter;
use crate::request_text::{self, Fields};
use crate::schema::Schema;
use crate::stderr;
use crate::suggestion::Destination;
pub use field_flags::{FieldFlags, flag_name, flagged_fields};

const AFTER_HELP: &str = "\
Examples:
  noderoll doctor --cluster prod
  noderoll plan --cluster prod
  noderoll run --cluster prod --groups web --max-surge 2
  noderoll start --cluster prod --request roll.yaml --wait
  noderoll status --stack noderoll-prod --watch

Exit codes:
  0  Rolled, or nothing to do
  1  Failed or aborted, or outdated nodes remain
  2  Bad input
  3  Blocked by the preflight; nothing was changed
  4  Another roll holds the lock
  5  A change is still in place: run `noderoll restore`";

/// Replace the outdated nodes of an EKS cluster's Auto Scaling groups, without hurting workloads
#[derive(Debug, Parser)]
#[command(name = "noderoll", version, after_help = AFTER_HELP, max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// The EKS cluster's name
    #[arg(long, global = true, value_name = "NAME")]
    pub cluster: Option<String>,
    /// Work through this deployed stack, with AWS credentials alone
    #[arg(long, global = true, value_name = "NAME", value_parser = stack_name)]
    pub stack: Option<String>,
    /// A request in JSON or YAML, or - for standard input. Flags win over it
    #[arg(long, global = true, value_name = "FILE")]
    pub request: Option<PathBuf>,
    /// The form of the result
    #[arg(long, short, global = true, value_name = "FORMAT", value_enum, default_value = "text")]
    pub output: Format,

    /// The AWS region, if not the environment's or the profile's
    #[arg(long, global = true, value_name = "NAME", help_heading = "Access")]
    pub region: Option<String>,
    /// The AWS profile
    #[arg(long, global = true, value_name = "NAME", help_heading = "Access")]
    pub profile: Option<String>,
    /// Log in to the cluster by this kubeconfig, and not by an IAM token
    #[arg(long, global = true, value_name = "FILE", help_heading = "Access")]
    pub kubeconfig: Option<PathBuf>,
    /// Log in by this context of --kubeconfig, KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "NAME", help_heading = "Access")]
    pub context: Option<String>,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Show which nodes a roll would replace and what blocks it; change nothing
    #[command(after_help = "Examples:\n  noderoll plan --cluster prod --max-node-age 30d\n  \
        noderoll plan --cluster prod --check")]
    Plan {
        /// Exit with 1 if any node is outdated
        #[arg(long)]
        check: bool,
        #[command(flatten)]
        flags: FieldFlags,
    },
    /// Roll in this process; with --stack, the same as `start --wait`
    #[command(after_help = "Ctrl-C aborts and restores. A second one leaves at once.\n\n\
        Examples:\n  noderoll run --cluster prod --on-blocked skip\n  \
        noderoll run --request roll.yaml --output json")]
    Run {
        /// Replace the holder of the lock. Only for a roll that is known to be dead
        #[arg(long)]
        take_over: bool,
        #[command(flatten)]
        flags: FieldFlags,
    },
    /// Roll in the deployed stack, which is noderoll-<cluster> unless --stack is given
    #[command(after_help = "Example:\n  noderoll start --cluster prod --replace-all --wait")]
    Start {
        /// Follow the roll to its end, and exit with its code
        #[arg(long)]
        wait: bool,
        /// Replace the holder of the lock. Only for a roll that is known to be dead
        #[arg(long)]
        take_over: bool,
        #[command(flatten)]
        flags: FieldFlags,
    },
    /// Show what the running roll does and waits for, or else the last report
    #[command(after_help = "Example:\n  noderoll status --cluster prod --watch")]
    Status {
        /// Follow the roll to its end, and exit with its code
        #[arg(long)]
        watch: bool,
    },
    /// Let the nodes in flight finish, and start no others
    Pause,
    /// Go on with a paused roll
    Resume,
    /// End the running roll, and have it put everything back
    Abort,
    /// Undo what a dead roll left, and replace nothing
    #[command(after_help = "Example:\n  noderoll restore --cluster prod --take-over")]
    Restore {
        /// Replace the holder of the lock. Only for a roll that is known to be dead
        #[arg(long)]
        take_over: bool,
        #[command(flatten)]
        flags: FieldFlags,
    },
    /// Go back to the last good version: `run` with rollBack
    #[command(
        after_help = "Without --groups, it undoes the last roll. To look first, add --dry-run.\n\n\
        Example:\n  noderoll rollback --cluster prod --groups web"
    )]
    Rollback {
        /// Replace the holder of the lock. Only for a roll that is known to be dead
        #[arg(long)]
        take_over: bool,
        #[command(flatten)]
        flags: FieldFlags,
    },
    /// Empty groups into another, and leave them at zero: `run` with retire
    #[command(
        after_help = "To look first, add --dry-run. After a failure, the same command goes on.\n\n\
        Example:\n  noderoll retire web --into web-next --cluster prod"
    )]
    Retire {
        /// The groups to empty: Auto Scaling groups, or managed groups by their EKS names
        #[arg(required = true, value_name = "GROUP", value_delimiter = ',')]
        retiring: Vec<String>,
        /// The group that takes the pods. Without it they go to whatever else the cluster has or adds
        #[arg(long, value_name = "GROUP")]
        into: Option<String>,
        /// Replace the holder of the lock. Only for a roll that is known to be dead
        #[arg(long)]
        take_over: bool,
        #[command(flatten)]
        flags: FieldFlags,
    },
    /// List every node with its image, its age and why it is outdated
    #[command(after_help = "Examples:\n  noderoll nodes --cluster prod --output csv\n  \
        noderoll nodes --cluster prod --image 'al2023-*-v20260101' --older-than 30d")]
    Nodes {
        #[command(flatten)]
        filter: Filter,
        /// Count nodes that are older than this as outdated, as a roll would
        #[arg(long, value_name = "DURATION")]
        max_node_age: Option<String>,
    },
    /// List the last rolls, or what one did to each node
    #[command(after_help = "Examples:\n  noderoll history --cluster prod --since 30d\n  \
        noderoll history --cluster prod --instance i-0123456789abcdef0")]
    History {
        #[command(flatten)]
        question: Question,
    },
    /// Check credentials, access, rights and tags, and say how to fix each fault
    #[command(after_help = "Example:\n  noderoll doctor --cluster prod")]
    Doctor {
        #[command(flatten)]
        flags: FieldFlags,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(noderoll completions bash)")]
    Completions { shell: Shell },
    /// Print the JSON Schema of a request, a result or an event
    Schema { of: Schema },
}

impl Arguments {
    /// The request file's fields, with the flags laid over them.
    pub fn fields(&self) -> Result<Fields> {
        let mut fields = match &self.request {
            Some(path) => request_text::read(path)?,
            None => Fields::new(),
        };
        if let Some(cluster) = &self.cluster {
            fields.insert("cluster".to_owned(), cluster.as_str().into());
        }
        fields.extend(self.flags().cloned().unwrap_or_default());
        if matches!(self.command, Command::Plan { .. }) {
            fields.insert("dryRun".to_owned(), true.into());
        }
        if matches!(self.command, Command::Rollback { .. }) {
            fields.insert("rollBack".to_owned(), true.into());
        }
        if let Command::Retire { retiring, into, .. } = &self.command {
            fields
                .insert("retire".to_owned(), serde_json::json!({"groups": retiring, "into": into}));
        }
        if let Command::Nodes { max_node_age: Some(age), .. } = &self.command {
            fields.insert("maxNodeAge".to_owned(), age.as_str().into());
        }
        Ok(fields)
    }

    pub fn check_output(&self) -> Result<()> {
        let has_table = matches!(self.command, Command::Nodes { .. } | Command::History { .. });
        if self.output == Format::Csv && !has_table {
            let problem = "only nodes and history have --output csv; give text or json";
            return Err(Error::BadInput(problem.to_owned()));
        }
        Ok(())
    }

    /// `None` for a command that lacks the request's flags.
    pub fn flags(&self) -> Option<&Fields> {
        match &self.command {
            Command::Plan { flags, .. }
            | Command::Run { flags, .. }
            | Command::Start { flags, .. }
            | Command::Rollback { flags, .. }
            | Command::Retire { flags, .. }
            | Command::Restore { flags, .. }
            | Command::Doctor { flags } => Some(&flags.0),
            _ => None,
        }
    }

    pub fn access(&self) -> Result<Access> {
        let uses_stack = self.stack.is_some() || matches!(self.command, Command::Start { .. });
        let login = match (self.kubeconfig.clone(), self.context.clone()) {
            (None, None) => Login::IamToken,
            _ if uses_stack => {
                return Err(Error::BadInput(
                    "a stack reaches the cluster by its own role; drop --kubeconfig and --context"
                        .to_owned(),
                ));
            }
            (path, context) => Login::Kubeconfig { path, context },
        };
        let (region, profile) = (self.region.clone(), self.profile.clone());
        Ok(Access { region, profile, login, route: Route::FromEnvironment })
    }
}

fn stack_name(text: &str) -> Result<String, &'static str> {
    let is_name = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    is_name.then(|| text.to_owned()).ok_or("give the stack's name: letters, digits and hyphens")
}

/// What `--output` says in a command line that does not parse.
pub fn intended_format(words: &[OsString]) -> Format {
    let joined = ["--output=json", "-o=json", "-ojson"];
    let asks_for_json = words.iter().any(|word| joined.iter().any(|form| word == *form))
        || words
            .windows(2)
            .any(|pair| (pair[0] == "--output" || pair[0] == "-o") && pair[1] == "json");
    if asks_for_json { Format::Json } else { Format::Text }
}

/// Prints the help, the version or a usage error, and returns the exit code.
pub fn refuse(error: &clap::Error, format: Format) -> u8 {
    // clap styles it for a terminal, but would block on a full pipe.
    if error.use_stderr() && !io::stderr().is_terminal() {
        stderr::print(&error.to_string());
    } else {
        let _ = error.print();
    }
    if !error.use_stderr() {
        return 0;
    }
    let text = error.to_string();
    let cause = text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: ");
    let answer = Answer::of_error("", &Error::BadInput(cause.to_owned()), &Destination::default());
    if format == Format::Json { answer.print(format) } else { answer.exit_code }
}

#[cfg(test)]
mod tests;
