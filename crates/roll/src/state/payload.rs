//! What one step hands to the next. Running executions store it, so fields are only ever added.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::report::{Finding, Outcome, Report, RollEvent};
use crate::request::Request;

/// A step costs at most 9 history events, so this leaves room under 25,000 for 3,800 retries.
const STEPS_PER_EXECUTION: u32 = 1_500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Step {
    Snapshot,
    ScaleUp,
    ValidateNodes,
    CordonAndDrain,
    Terminate,
    Restore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Next {
    /// Only a new payload has this.
    Snapshot,
    /// Wait `waitSeconds`, then Snapshot.
    WaitToSnapshot,
    ScaleUp,
    ValidateNodes,
    CordonAndDrain,
    Terminate,
    /// Wait `waitSeconds`, then ScaleUp.
    Wait,
    Restore,
    /// Wait `waitSeconds`, then Restore.
    WaitToRestore,
    /// The payload has its report.
    Succeed,
    Fail,
}

impl Next {
    /// The step to run after any wait. `None` once the roll has ended.
    pub fn step(self) -> Option<Step> {
        match self {
            Self::Snapshot | Self::WaitToSnapshot => Some(Step::Snapshot),
            Self::ScaleUp | Self::Wait => Some(Step::ScaleUp),
            Self::ValidateNodes => Some(Step::ValidateNodes),
            Self::CordonAndDrain => Some(Step::CordonAndDrain),
            Self::Terminate => Some(Step::Terminate),
            Self::Restore | Self::WaitToRestore => Some(Step::Restore),
            Self::Succeed | Self::Fail => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Payload {
    pub roll_id: String,
    pub request: Request,
    #[serde(default)]
    pub options: Options,
    pub next: Next,
    #[serde(default)]
    pub wait_seconds: u32,
    /// By how much that was rounded up, for a driver in the same process. It never travels.
    #[serde(skip)]
    pub wait_excess: SignedDuration,
    /// The wait that this pass's steps have asked for so far.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soonest: Option<u32>,
    /// When the first thing is due that they wait for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub due_at: Option<Timestamp>,
    /// Steps run by this execution.
    #[serde(default)]
    pub steps: u32,
    /// Whether this roll is known to have taken the lock.
    #[serde(default)]
    pub locked: bool,
    /// Why Restore was reached, if not by a step's own choice.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caught: Option<Caught>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<Report>,
    /// The plan's, for a driver in the same process. They never travel.
    #[serde(skip)]
    pub warnings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub told: Told,
    /// When the calls to AWS so far will have been paid for, at the pace that the roll keeps.
    #[serde(default, skip_serializing_if = "is_default")]
    pub calls_paid_at: Timestamp,
    /// What the last step has to tell. They never travel.
    #[serde(skip)]
    pub events: Vec<RollEvent>,
}

/// The events that a roll has sent, so that each is sent once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Told {
    /// When it last got further. `None` until its start has been told.
    pub moved_at: Option<Timestamp>,
    pub replaced: u32,
    pub canary_passed: bool,
    pub paused: bool,
    pub waiting: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Caught {
    /// A step failed for good, with this message.
    Error(String),
    /// A signal, or a stopped execution: which, in words.
    Abort(String),
}

/// How this run was started, as opposed to what it is asked to do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Options {
    /// Replace the lock's holder, however recent its heartbeat.
    pub take_over: bool,
    /// Undo what an earlier roll left, and replace nothing.
    pub restore_only: bool,
    /// Names of the pod, node or instance that this process runs on. That node is left alone.
    pub own_names: Vec<String>,
    pub predecessor: Predecessor,
    /// Nobody asked for this roll, so it leaves a group alone whose target has failed.
    #[serde(skip_serializing_if = "is_default")]
    pub triggered: bool,
    /// Whether the role that rolls may pin a group, for a plan that another role makes.
    #[serde(skip_serializing_if = "is_default")]
    pub may_pin: Option<bool>,
    /// Whether the stack's role may write to managed node groups. `None` outside a stack.
    #[serde(skip_serializing_if = "is_default")]
    pub may_write_managed: Option<bool>,
    /// For the record: a trigger, or the caller's ARN.
    #[serde(skip_serializing_if = "is_default")]
    pub started_by: Option<String>,
}

/// How to recognise what a dead run of eks-rolling-update left.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Predecessor {
    pub original_capacity_tag: String,
    pub original_max_tag: String,
    pub desired_capacity_tag: String,
    /// What `pauseAutoscaler` goes back to, if it is found at zero.
    pub autoscaler_replicas: Option<u32>,
}

impl Default for Predecessor {
    fn default() -> Self {
        Self {
            original_capacity_tag: "eks-rolling-update:original_capacity".to_owned(),
            original_max_tag: "eks-rolling-update:original_max_capacity".to_owned(),
            desired_capacity_tag: "eks-rolling-update:desired_capacity".to_owned(),
            autoscaler_replicas: None,
        }
    }
}

impl Payload {
    pub fn new(roll_id: impl Into<String>, request: Request, options: Options) -> Self {
        Self {
            roll_id: roll_id.into(),
            request,
            options,
            next: Next::Snapshot,
            wait_seconds: 0,
            wait_excess: SignedDuration::ZERO,
            soonest: None,
            due_at: None,
            steps: 0,
            locked: false,
            caught: None,
            report: None,
            warnings: Vec::new(),
            told: Told::default(),
            calls_paid_at: Timestamp::default(),
            events: Vec::new(),
        }
    }

    /// Ends a pass, with the wait that its steps have asked for.
    pub(crate) fn end_pass(&mut self, now: Timestamp) -> Next {
        let most = SignedDuration::from_secs(self.request.wait_seconds(self.soonest.take()).into());
        let left = self.due_at.take().map_or(most, |at| at.duration_since(now));
        let wait = left.clamp(SignedDuration::ZERO, most);
        self.wait_seconds = wait.as_secs_f64().ceil() as u32;
        self.wait_excess = SignedDuration::from_secs(self.wait_seconds.into()) - wait;
        if self.wait_seconds == 0 { Next::ScaleUp } else { Next::Wait }
    }

    /// What a Catch does: sends the roll to Restore.
    pub fn catch(mut self, caught: Caught) -> Self {
        self.caught.get_or_insert(caught);
        self.next = Next::Restore;
        self.wait_seconds = 0;
        self
    }

    /// Whether a successor should go on from here, before the history runs out.
    pub fn is_due_to_hand_over(&self) -> bool {
        self.steps >= STEPS_PER_EXECUTION && self.next.step().is_some()
    }

    pub fn finish(mut self, report: Report) -> Self {
        // Nodes that were skipped on request, or left for the next window, are no failure.
        // Nor is a plan that names blockers: a failed execution would have no output to hold it.
        let is_plan = self.request.dry_run && report.plan.is_some();
        let succeeded = report.exit_code == 0 || report.outcome == Outcome::Incomplete || is_plan;
        self.next =
            if succeeded && report.left_behind.is_empty() { Next::Succeed } else { Next::Fail };
        self.wait_seconds = 0;
        self.report = Some(report);
        self
    }
}
