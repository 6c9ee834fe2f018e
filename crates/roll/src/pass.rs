//! One invocation of a step: the journal, a reading of the world, and what is waited for.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;

use jiff::Timestamp;

use crate::journal::{GroupRecord, Roll, Store};
use crate::model::{Group, GroupName, NodeName, Pod};
use crate::progress::Wait;
use crate::reason::Reason;
use crate::survey::Nodes;
use crate::timing::{LEASE, SILENT_HOLDER, UNCLEAR_CALL, after, has_lasted};
use crate::{Context, Error, NodeEvent, Request, Result, Step};

/// Waits kept per step, so that the journal stays small.
const MOST_WAITS: usize = 100;

pub(crate) struct Pass<'a> {
    pub context: Context<'a>,
    pub request: &'a Request,
    pub store: Store,
    pub roll: Roll,
    pub readings: BTreeMap<GroupName, Group>,
    pub nodes: Nodes,
    /// Forgotten at each `commit` and `fence`, one of which comes before every change.
    pub every_pod: OnceCell<Vec<Pod>>,
    /// The seconds after which another pass is worth while, if sooner than `pollInterval`.
    pub soonest: Option<u32>,
    /// Changes that were refused, by the node, workload or target that they concern.
    pub refusals: BTreeMap<String, Error>,
    /// How often Events have been listed.
    pub event_reads: Cell<u32>,
    waits: Vec<Wait>,
    leased_at: Option<Timestamp>,
}

impl<'a> Pass<'a> {
    pub fn new(context: Context<'a>, request: &'a Request, store: Store, mut roll: Roll) -> Self {
        if roll.in_flight {
            roll.calm_at = roll.calm_at.max(after(roll.heartbeat, UNCLEAR_CALL));
        }
        Self {
            context,
            request,
            store,
            roll,
            readings: BTreeMap::new(),
            nodes: Nodes::default(),
            every_pod: OnceCell::new(),
            soonest: None,
            refusals: BTreeMap::new(),
            event_reads: Cell::new(0),
            waits: Vec::new(),
            leased_at: None,
        }
    }

    /// Fails unless the journal holds this very roll.
    pub async fn open(context: Context<'a>, request: &'a Request, roll_id: &str) -> Result<Self> {
        match Store::load(context.cluster).await? {
            (store, Some(roll)) if roll.id == roll_id => {
                Ok(Self::new(context, request, store, roll))
            }
            (_, Some(roll)) => Err(Error::NotHolder { holder: roll.id }),
            (_, None) => Err(Error::NotInJournal),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.context.now()
    }

    /// Writes down what we are about to do. It fails if anyone else has written since we read.
    pub async fn commit(&mut self) -> Result<()> {
        self.every_pod.take();
        self.roll.in_flight = true;
        self.save().await
    }

    /// Before a change that the journal already covers: makes sure that we still hold the lock.
    pub async fn fence(&mut self) -> Result<()> {
        self.every_pod.take();
        match self.leased_at {
            Some(at) if !has_lasted(at, LEASE, self.now()) => Ok(()),
            _ => self.commit().await,
        }
    }

    async fn save(&mut self) -> Result<()> {
        let now = self.now();
        self.roll.heartbeat = now;
        self.store.save(self.context.cluster, Some(&self.roll)).await?;
        self.leased_at = Some(now);
        Ok(())
    }

    /// Saves what the step learnt. That matters after an error too: calls may have been made.
    pub async fn close(&mut self, step: Step, result: Result<()>) -> Result<()> {
        let has_written = self.leased_at.is_some();
        match result {
            Ok(()) => {
                self.roll.in_flight = false;
                self.roll.waits.insert(step, std::mem::take(&mut self.waits));
                self.save().await
            }
            Err(error @ Error::Conflict(_)) => Err(error),
            Err(error) => {
                self.roll.in_flight = has_written && !error.had_no_effect();
                let retrying = Wait {
                    subject: "roll".to_owned(),
                    reason: error.to_string(),
                    until: after(self.now(), SILENT_HOLDER),
                };
                self.roll.waits.insert(step, vec![retrying]);
                if let Err(unsaved) = self.save().await {
                    tracing::debug!(%unsaved, "the journal was not saved after an error");
                }
                Err(error)
            }
        }
    }

    /// For a name that was taken from the journal in this pass.
    pub fn record(&mut self, group: &GroupName) -> &mut GroupRecord {
        self.roll.groups.get_mut(group).expect("the name was taken from the journal in this pass")
    }

    pub fn wait(&mut self, subject: impl ToString, reason: &Reason, until: Timestamp) {
        // These come first and by the hundred, and must leave room for the nodes' own.
        let is_routine = matches!(reason, Reason::Replacing { .. });
        if self.waits.len() < if is_routine { MOST_WAITS / 2 } else { MOST_WAITS } {
            self.waits.push(Wait {
                subject: subject.to_string(),
                reason: reason.to_string(),
                until,
            });
        }
    }

    /// A change that is refused holds up only its subject. Returns whether it was made.
    pub fn unless_refused(&mut self, subject: impl ToString, result: Result<()>) -> Result<bool> {
        match result {
            Err(error @ Error::Refused { .. }) => {
                tracing::warn!(subject = subject.to_string(), %error, "going on without it");
                self.refusals.insert(subject.to_string(), error);
                Ok(false)
            }
            other => other.map(|()| true),
        }
    }

    pub fn again_in(&mut self, seconds: u32) {
        self.soonest = Some(self.soonest.map_or(seconds, |sooner| sooner.min(seconds)));
    }

    pub fn again_at(&mut self, time: Timestamp) {
        let seconds = time.duration_since(self.now()).as_secs_f64().ceil();
        self.again_in((seconds as u32).max(1));
    }

    /// Paused, or outside the window: nodes in flight finish, and nothing new starts.
    pub fn is_frozen(&self) -> bool {
        !self.roll.is_restoring() && (self.roll.paused_since.is_some() || self.is_outside_window())
    }

    pub fn is_outside_window(&self) -> bool {
        self.request.window.as_ref().is_some_and(|window| !window.is_open(self.now()))
    }

    /// Tells the log and `kubectl describe node`. A lost event is no reason to stop.
    pub async fn tell(&self, node: &NodeName, warning: bool, reason: &'static str, text: &str) {
        tracing::info!(%node, reason, "{text}");
        let message = format!("Roll {}: {text}", self.roll.id);
        let event = NodeEvent { node: node.clone(), warning, reason, message };
        if let Err(error) = self.context.cluster.record_event(&event).await {
            tracing::debug!(%error, "an event was not recorded");
        }
    }
}
