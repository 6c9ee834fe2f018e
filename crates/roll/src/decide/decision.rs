//! What a rule has to say, beside its changes to the roll and the actions that it returns.

use jiff::Timestamp;

use crate::decide::why::{Cause, Concern, Notice, Reason, Subject, Weight};
use crate::model::{Error, Result};

#[derive(Debug, Default, PartialEq)]
pub struct Decision {
    /// Each with its deadline (promise 6).
    pub waits: Vec<(Subject, Reason, Timestamp)>,
    pub notices: Vec<Notice>,
    pub end: Option<Cause>,
    /// The seconds after which another pass is worth while.
    pub soonest: Option<u32>,
    /// When something is due, however long the rest of this pass takes.
    pub due_at: Option<Timestamp>,
    /// The roll now holds an original or an intent, which is saved before any further call.
    pub has_intent: bool,
}

impl Decision {
    pub fn wait(&mut self, subject: Subject, reason: Reason, until: Timestamp) {
        self.waits.push((subject, reason, until));
    }

    pub fn note(&mut self, notice: Notice) {
        self.notices.push(notice);
    }

    pub fn find(&mut self, weight: Weight, subject: Subject, concern: Concern) {
        self.note(Notice::Found(weight, subject, concern));
    }

    /// The first cause stands.
    pub fn end(&mut self, cause: Cause) {
        self.end.get_or_insert(cause);
    }

    pub fn again_in(&mut self, seconds: u32) {
        self.soonest = Some(self.soonest.map_or(seconds, |sooner| sooner.min(seconds)));
    }

    pub fn again_at(&mut self, time: Timestamp, now: Timestamp) {
        self.again_in((time.duration_since(now).as_secs_f64().ceil() as u32).max(1));
        self.due_at = self.due_at.into_iter().chain((time > now).then_some(time)).min();
    }

    /// A change that is refused holds up only its subject. Any other error is handed back.
    pub fn go_on_without(&mut self, subject: Subject, error: Error) -> Result<()> {
        let Error::Refused { .. } = error else { return Err(error) };
        self.note(Notice::Refused(subject, error));
        Ok(())
    }
}
