//! The last step: puts back what we changed, releases the lock and writes the report (promise 5).

mod ending;
mod settings;

use jiff::SignedDuration;

use crate::journal::{Ending, Roll, Store};
use crate::marks::{Wanted, is_marked};
use crate::model::{Lifecycle, NodeName};
use crate::pass::Pass;
use crate::preflight::{LOST_JOURNAL_FIX, select_groups};
use crate::progress::Stage;
use crate::reason::Reason;
use crate::report::Note;
use crate::timing::{BRIEFLY, LONGEST_PAUSE, READ_LAG, UNCLEAR_CALL, after};
use crate::{
    Caught, Class, Context, Error, GroupQuery, Next, Outcome, Payload, Report, Result, Step,
};

#[derive(PartialEq, Eq)]
enum Attempt<T> {
    Done(T),
    Later,
    /// The report will say so.
    Never,
}

pub async fn restore(context: Context<'_>, mut payload: Payload) -> Result<Payload> {
    payload.steps += 1;
    let request = payload.request.clone();
    let unchanged = |payload: &Payload, error: Option<&Error>| {
        ending::without_lock(payload, error, context.now())
    };
    let (store, found) = match Store::load(context.cluster).await {
        Ok(loaded) => loaded,
        Err(error) if payload.locked => return Err(error),
        Err(_) => return Ok(payload.clone().finish(unchanged(&payload, None))),
    };
    let last_report = store.history.last_report.clone();
    let is_lost = found.is_none();
    let roll = match (found, last_report) {
        (Some(roll), _) if roll.id == payload.roll_id => roll,
        // This step ran before and its reply was lost, or the execution was redriven.
        (_, Some(report)) if report.roll_id == payload.roll_id => return Ok(payload.finish(report)),
        (None, None) if payload.locked => after_lost_journal(&payload.roll_id, context),
        (other, _) => {
            let error =
                other.map_or(Error::NotInJournal, |roll| Error::NotHolder { holder: roll.id });
            let report = unchanged(&payload, Some(&error).filter(|_| payload.locked));
            return Ok(payload.finish(report));
        }
    };

    payload.locked = true;
    let mut pass = Pass::new(context, &request, store, roll);
    if is_lost {
        pass.read_owned_groups().await?;
        let selection = select_groups(&request, pass.readings.values().cloned().collect());
        let groups = selection.map_or(pass.readings.values().cloned().collect(), |it| it.groups);
        pass.note_lost_journal(groups.into_iter().map(|it| it.name).collect());
    }
    match pass.put_back(payload.caught.as_ref()).await {
        Ok(Some(report)) => Ok(payload.finish(report)),
        Ok(None) => {
            pass.close(Step::Restore, Ok(())).await?;
            payload.wait_seconds = request.wait_seconds(pass.soonest);
            payload.next =
                if payload.wait_seconds == 0 { Next::Restore } else { Next::WaitToRestore };
            Ok(payload)
        }
        Err(error) => {
            pass.roll.released |= error.class() == Class::Fatal;
            pass.close(Step::Restore, Err(error)).await.map(|()| payload)
        }
    }
}

/// Nodes carry their own record, so their marks can still be undone. The rest is unknown.
fn after_lost_journal(roll_id: &str, context: Context<'_>) -> Roll {
    let now = context.now();

    Roll {
        id: roll_id.to_owned(),
        started_at: now,
        calm_at: after(now, UNCLEAR_CALL),
        ending: Some(Ending::failed(
            "its journal was deleted, and the originals with it",
            &format!("{LOST_JOURNAL_FIX}."),
        )),
        ..Roll::default()
    }
}

impl Pass<'_> {
    /// Returns the report once there is no more to do.
    async fn put_back(&mut self, caught: Option<&Caught>) -> Result<Option<Report>> {
        if !self.roll.is_restoring() {
            self.begin_restoring(caught).await?;
        }

        // First what is quick, since this process may be about to be killed.
        self.read_nodes().await?;
        let marked = self.mark_nodes().await;
        self.attempt(marked)?;
        let drains: Vec<_> = self.roll.drains().flat_map(|it| it.surged.clone()).collect();
        let taken = self
            .take_back_replicas(|it| it.for_pod.as_ref().is_some_and(|pod| drains.contains(pod)))
            .await;
        self.attempt(taken)?;
        self.read_groups().await?;
        self.absorb_nodes();
        let rejoined = self.rejoin_balancers().await;
        self.attempt(rejoined)?;

        let given = self.give_back().await;
        if self.attempt(given)? == Attempt::Never {
            self.stop_giving_back();
        }
        for view in self.views().iter().filter(|view| view.stage == Stage::Done) {
            self.put_settings_back(view).await?;
        }
        if self.roll.groups.values().any(|record| record.put_back.is_none()) {
            return Ok(None);
        }
        self.finish().await
    }

    async fn begin_restoring(&mut self, caught: Option<&Caught>) -> Result<()> {
        self.roll.end(match caught {
            Some(Caught::Abort(why)) => Ending::aborted(why),
            Some(Caught::Error(message)) => Ending::failed(message, "Fix that, then run again."),
            None => Ending::plain(Outcome::Restored),
        });
        let now = self.now();
        let is_rolled = self.roll.ending.as_ref().is_some_and(|it| it.outcome == Outcome::Rolled);
        let has_canary = self.request.canary > 0 && !is_rolled;
        for record in self.roll.groups.values_mut() {
            // However the roll ends, nodes that have passed no canary are unproven.
            record.suspects |=
                record.stage == Stage::Canary || (has_canary && !record.canary.passed);
            record.cancel_drains();
            record.put_back = None;
            record.enter(Stage::Returning, now);
        }
        self.roll.paused_since = None;
        self.roll.waits.clear();
        self.roll.restore_until = Some(after(now, self.patience()));
        self.commit().await
    }

    /// How long Restore goes on without a termination.
    fn patience(&self) -> SignedDuration {
        self.request.node_ready_timeout.saturating_add(self.request.drain_timeout)
    }

    pub(crate) fn restore_deadline(&self) -> jiff::Timestamp {
        let terminated =
            self.roll.groups.values().map(|it| after(it.terminated_at, self.request.drain_timeout));
        let until = self.roll.restore_until.unwrap_or_default();
        // Others can keep adding surplus, and must not keep Restore going for ever.
        terminated.max().unwrap_or(until).clamp(until, after(until, LONGEST_PAUSE))
    }

    /// Surplus goes by the same drain and termination as an outdated node.
    async fn give_back(&mut self) -> Result<()> {
        self.advance_stages();
        if self.now() >= self.restore_deadline() {
            self.stop_giving_back();
        }
        if self
            .roll
            .groups
            .values()
            .all(|record| record.stage == Stage::Done && record.drains.is_empty())
        {
            self.follow_moves(&[]).await?;
            self.close_moves();
            return Ok(());
        }
        self.hold_levels().await?;
        self.validate().await?;
        self.drain().await?;
        self.terminate_emptied().await
    }

    fn stop_giving_back(&mut self) {
        for record in self.roll.groups.values_mut() {
            record.cancel_drains();
            record.stage = Stage::Done;
        }
    }

    /// One call that is denied or refused must not keep Restore from undoing the rest.
    fn attempt<T>(&mut self, result: Result<T>) -> Result<Attempt<T>> {
        let (subject, reason) = match result {
            Err(Error::Denied { action, cause }) => {
                (action, format!("is needed to put things back, and is not allowed: {cause}"))
            }
            Err(error @ Error::Refused { .. }) if self.now() < self.restore_deadline() => {
                self.wait("roll", &Reason::Retrying(error.to_string()), self.restore_deadline());
                self.again_in(BRIEFLY);
                return Ok(Attempt::Later);
            }
            Err(Error::Refused { call, cause }) => {
                (call, format!("is needed to put things back, and was refused: {cause}"))
            }
            other => return other.map(Attempt::Done),
        };
        if self.roll.unfinished.iter().all(|it| it.subject != subject) {
            self.roll.unfinished.push(Note::new(subject, reason));
        }
        Ok(Attempt::Never)
    }

    async fn finish(&mut self) -> Result<Option<Report>> {
        let now = self.now();
        // A roll right before this one may have terminated an instance that still reads as live.
        let last_ended =
            self.store.history.last_report.as_ref().map(|it| after(it.ended_at, READ_LAG));
        let strays = self.stray_nodes().await?;
        let calm_at =
            self.roll.calm_at.max(last_ended.filter(|_| !strays.is_empty()).unwrap_or_default());
        if now < calm_at {
            self.wait("roll", &Reason::UnclearCall, calm_at);
            self.again_at(calm_at);
            return Ok(None);
        }
        let unmarked = self
            .apply_marks(strays.into_iter().map(|name| (name, Wanted::default())).collect())
            .await;
        let marked = self.mark_nodes().await;
        let mut attempts = vec![self.attempt(unmarked)?, self.attempt(marked)?];
        for (subject, error) in self.refusals.clone() {
            let Error::Refused { call, cause } = error else { continue };
            attempts.push(
                self.attempt(Err(Error::Refused { call: format!("{call} for {subject}"), cause }))?,
            );
        }
        let is_marking =
            attempts.iter().any(|it| matches!(it, Attempt::Done(false) | Attempt::Later));
        let is_undoing = !(self.roll.scaled.is_empty() && self.roll.deregistered.is_empty())
            && self.roll.unfinished.is_empty();
        let is_moving = self.roll.moves.iter().any(|it| self.is_on_its_way(it));
        if is_marking || is_undoing || is_moving {
            self.again_in(BRIEFLY);
            return Ok(None);
        }
        let is_asked = self.roll.ending.as_ref().is_some_and(|it| it.outcome == Outcome::Restored);
        if !self.store.history.originals_lost.is_empty()
            && (is_asked || !self.roll.unknown.is_empty())
        {
            self.read_owned_groups().await?;
            let mut notes = self.lost_originals();
            notes
                .extend(self.roll.unknown.drain(..).filter(|it| !it.subject.starts_with("group ")));
            self.roll.unknown = notes;
        }
        self.release().await.map(Some)
    }

    /// Nodes with our marks that no group of this roll accounts for, dying ones aside.
    pub(crate) async fn stray_nodes(&mut self) -> Result<Vec<NodeName>> {
        if self.nodes.all().next().is_none() {
            self.read_nodes().await?;
        }
        let members = self.roll.groups.values().flat_map(|record| record.members.keys());
        let known: std::collections::BTreeSet<_> =
            members.filter_map(|id| Some(&self.nodes.of(id)?.name)).collect();
        let mut strays: Vec<_> = self
            .nodes
            .all()
            .filter(|node| is_marked(node) && !known.contains(&node.name))
            .collect();
        if !strays.is_empty() {
            let groups =
                self.context.cloud.groups(GroupQuery::OwnedBy(&self.request.cluster)).await?;
            let dying = groups
                .iter()
                .flat_map(|it| &it.instances)
                .filter(|it| it.state == Lifecycle::Terminating);
            let dying: Vec<_> = dying.map(|it| Some(it.id.clone())).collect();
            strays.retain(|node| !dying.contains(&node.instance()));
        }
        Ok(strays.into_iter().map(|node| node.name.clone()).collect())
    }
}
