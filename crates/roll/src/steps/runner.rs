//! Runs rules: serves what they ask to read, stores what they decide, and sends their actions.

use std::borrow::Cow;

use crate::decide::action::{Action, Effect};
use crate::decide::prelude::*;
use crate::decide::view::GroupView;
use crate::decide::{answers, view};
use crate::execute::Executor;
use crate::observe::Observer;
use crate::render;
use crate::world::Context;

/// Waits kept per step, so that the journal stays small.
const MOST_WAITS: usize = 100;

/// One invocation of a step. It knows no rule, and a new one needs no change here.
pub(super) struct Runner<'a> {
    pub context: Context<'a>,
    pub request: Cow<'a, Request>,
    pub roll: Roll,
    pub observed: Observed,
    pub observer: Observer<'a>,
    pub executor: Executor<'a>,
    /// The seconds after which another pass is worth while, if sooner than `pollInterval`.
    pub soonest: Option<u32>,
    pub due_at: Option<Timestamp>,
    /// With all that the preflight has found.
    pub plan: Plan,
    waits: Vec<Wait>,
}

impl<'a> Runner<'a> {
    pub fn new(
        context: Context<'a>,
        request: &'a Request,
        executor: Executor<'a>,
        mut roll: Roll,
    ) -> Self {
        if roll.in_flight {
            roll.calls_settle_at = roll.calls_settle_at.max(after(roll.heartbeat, UNCLEAR_CALL));
        }
        let (observed, observer) = (Observed::default(), Observer::new(context, roll.slow_list_at));
        let (soonest, due_at, plan, waits) = Default::default();
        let mut request = Cow::Borrowed(request);
        for (group, record) in &roll.groups {
            if let Some(it) = &record.managed {
                request.to_mut().nodegroups.insert(group.clone(), GroupName::new(&it.name));
            }
        }
        Self { context, request, roll, observed, observer, executor, soonest, due_at, plan, waits }
    }

    /// Fails unless the journal holds this very roll.
    pub async fn open(context: Context<'a>, request: &'a Request, roll_id: &str) -> Result<Self> {
        match Executor::load(context).await? {
            (executor, Some(roll)) if roll.id == roll_id => {
                Ok(Self::new(context, request, executor, roll))
            }
            (_, Some(roll)) => Err(Error::NotHolder { holder: roll.id }),
            (_, None) => Err(Error::NotInJournal),
        }
    }

    pub fn input(&self) -> Input<'_> {
        Input::new(&self.request, &self.observed, &[], self.context.now())
    }

    pub fn views(&self) -> Vec<GroupView> {
        view::group_views(&self.roll, &self.input())
    }

    pub fn view(&self, group: &GroupName) -> Option<GroupView> {
        view::group_view(&self.roll, &self.input(), group)
    }

    /// If so, the next pass follows at once.
    pub fn is_out_of_time(&mut self) -> bool {
        let is_out = self.context.out_of_time();
        self.soonest = is_out.then_some(0).or(self.soonest);
        is_out
    }

    /// Runs a rule that reads nothing.
    pub async fn decide<T>(
        &mut self,
        rule: impl FnOnce(&mut Roll, &Input, &mut Decision) -> T,
    ) -> Result<T> {
        let input = Input::new(&self.request, &self.observed, &[], self.context.now());
        let mut decision = Decision::default();
        let result = rule(&mut self.roll, &input, &mut decision);
        self.carry_out(decision).await.map(|()| result)
    }

    /// Likewise, for one that changes what outlives the roll.
    pub fn with_history<T>(
        &mut self,
        rule: impl FnOnce(&mut Roll, &Input, &mut History) -> T,
    ) -> T {
        let input = Input::new(&self.request, &self.observed, &[], self.context.now());
        rule(&mut self.roll, &input, &mut self.executor.history)
    }

    /// Runs a rule that needs nothing but readings.
    pub async fn read<T>(&mut self, rule: impl Fn(&Input) -> Asked<T>) -> Result<T> {
        self.ask(|_, input, _| rule(input)).await
    }

    /// Runs a rule that may ask for readings.
    pub async fn ask<T>(
        &mut self,
        rule: impl Fn(&mut Roll, &Input, &mut Decision) -> Asked<T>,
    ) -> Result<T> {
        self.ask_with(&mut (), |roll, input, out, ()| rule(roll, input, out)).await
    }

    /// Runs the rule on copies, again after each reading that it lacks, so nothing counts twice.
    /// Its readings go when it has decided: what later rules need, it leaves in `memo`.
    pub async fn ask_with<M: Clone, T>(
        &mut self,
        memo: &mut M,
        rule: impl Fn(&mut Roll, &Input, &mut Decision, &mut M) -> Asked<T>,
    ) -> Result<T> {
        let (began, mut readings) = (self.context.now(), Vec::new());
        loop {
            let (mut roll, mut draft) = (self.roll.clone(), memo.clone());
            let input = Input::new(&self.request, &self.observed, &readings, began);
            let mut decision = Decision::default();
            let result = match rule(&mut roll, &input, &mut decision, &mut draft) {
                Ok(result) => Ok(result),
                Err(Undecided::BadInput(it)) => Err(render::bad_input(&it, &self.request.cluster)),
                Err(Undecided::Missing(read)) => {
                    let extent = (roll.drains().count(), input.nodes.all().count());
                    match self.observer.serve(&read, extent).await {
                        Ok(reading) => {
                            readings.push((read, reading, self.context.now()));
                            continue;
                        }
                        Err(error) => Err(error),
                    }
                }
            };
            (self.roll, *memo) = (roll, draft);
            drop(readings);
            return self.carry_out(decision).await.and(result);
        }
    }

    pub async fn act(&mut self, action: Action) -> Result<Effect> {
        Ok(self.act_all(&[action]).await?.pop().unwrap_or(Effect::Made))
    }

    /// Sends the actions side by side. An error is returned only after every answer is taken in.
    pub async fn act_all(&mut self, actions: &[Action]) -> Result<Vec<Effect>> {
        self.observer.forget_pods();
        let answers = self.executor.send(&mut self.roll, actions).await?;
        let (now, mut out) = (self.context.now(), Decision::default());
        let (mut effects, mut failure) = (Vec::new(), None);
        for (action, answer) in actions.iter().zip(answers) {
            let Self { roll, observed, .. } = self;
            match answers::answered(roll, observed, &mut out, action, answer, now) {
                Ok(effect) => effects.push(effect),
                Err(error) => failure = Some(Error::least_clear(failure, error)),
            }
        }
        self.carry_out(out).await?;
        failure.map_or(Ok(effects), Err)
    }

    async fn carry_out(&mut self, decision: Decision) -> Result<()> {
        self.soonest = self.soonest.into_iter().chain(decision.soonest).min();
        self.due_at = self.due_at.into_iter().chain(decision.due_at).min();
        decision.end.into_iter().for_each(|cause| self.roll.phase.end(render::ending(&cause)));
        for (subject, reason, until) in decision.waits {
            // These come first and by the hundred, and must leave room for the nodes' own.
            let is_routine = matches!(reason, Reason::Replacing { .. });
            if self.waits.len() < if is_routine { MOST_WAITS / 2 } else { MOST_WAITS } {
                let (subject, reason) = (render::short_name(&subject), render::reason(&reason));
                self.waits.push(Wait { subject, reason, until });
            }
        }
        let events: Vec<_> = decision.notices.into_iter().filter_map(|it| self.store(it)).collect();
        if decision.has_intent {
            self.observer.forget_pods();
            self.executor.save(&mut self.roll, true).await?;
        }
        self.executor.tell(&events).await;
        Ok(())
    }

    /// The journal keeps text, so a new kind of notice needs no new format.
    fn store(&mut self, notice: Notice) -> Option<NodeEvent> {
        let roll = &mut self.roll;
        match notice {
            Notice::Node(node, news) => return Some(render::event(&roll.id, node, &news)),
            Notice::Found(weight, it, concern) => {
                render::add(&mut self.plan, weight, &it, &concern)
            }
            Notice::Skipped(it) => roll.note_skipped(render::note(&it)),
            Notice::Lost(it) => {
                roll.lost.add(render::note(&it));
                roll.ledger.note_incident(render::loss(&it));
            }
            Notice::Forced(pod, node) => roll.ledger.note_incident(render::forced(pod, node)),
            Notice::NotForced(pod, node) => {
                roll.ledger.retract_incident(&render::forced(pod, node))
            }
            Notice::NotLost(it) => {
                roll.lost.retract(&render::note(&it));
                roll.ledger.retract_incident(&render::loss(&it));
            }
            Notice::GoesWith(group, instance, why, losses) => {
                let drain = roll.drain_of(&group, &instance)?;
                (drain.why, drain.loses) =
                    (render::removal(&why), losses.iter().map(render::note).collect());
            }
            Notice::Unfinished(it) => {
                let note = render::note(&it);
                if roll.unfinished.iter().all(|it| it.subject != note.subject) {
                    roll.unfinished.push(note);
                }
            }
            Notice::Warning { disruption, pod, words } => {
                let warning = words.map(|words| render::latest_warning(pod.as_ref(), &words));
                roll.disruptions.get_mut(disruption)?.warning = warning;
            }
            Notice::Refused(subject, error) => {
                tracing::warn!(subject = render::short_name(&subject), %error, "going on without it");
                self.observed.refusals.insert(subject, error);
            }
            Notice::LaunchDenied(error) => {
                tracing::warn!(%error, "raising desired capacity instead");
                roll.launch_denied = Some(render::launch_denied(&error));
            }
            Notice::NodeFailed(instance) => {
                tracing::warn!(%instance, "replacing an instance that did not become usable")
            }
        }
        None
    }

    /// Saves what the step learnt. That matters after an error too: calls may have been made.
    pub async fn close(&mut self, step: Step, result: Result<()>) -> Result<()> {
        self.roll.slow_list_at = self.observer.slow_at;
        match result {
            Ok(()) => {
                self.roll.waits.insert(step, std::mem::take(&mut self.waits));
                self.executor.save(&mut self.roll, false).await
            }
            Err(error @ Error::Conflict(_)) => Err(error),
            Err(error) => {
                let (subject, reason) = (render::name(&Subject::Roll), error.to_string());
                let until = after(self.context.now(), SILENT_HOLDER);
                self.roll.waits.insert(step, vec![Wait { subject, reason, until }]);
                let in_flight = self.executor.has_saved() && !error.had_no_effect();
                if let Err(unsaved) = self.executor.save(&mut self.roll, in_flight).await {
                    tracing::debug!(%unsaved, "the journal was not saved after an error");
                }
                Err(error)
            }
        }
    }
}
