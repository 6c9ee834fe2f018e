//! Chains the steps as the state machine does: Retry, Catch and Wait, with JSON in between.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use roll::{Caught, Error, Next, Outcome, Payload, Report, Request, Step, driver, retry, steps};

use super::executor::{Invocation, Process, context};
use super::{Caller, Event};
use crate::agenda::{millis, seconds, span};
use crate::cluster::Client;
use crate::referee::Terms;
use crate::{CLUSTER, Detail, RequestSpec, World};

const INVOCATION_TIME: SignedDuration = seconds(45);
const MOST_HISTORY_EVENTS: u64 = 25_000;
const LARGEST_PAYLOAD: usize = 256 * 1024;
/// More than a day's pause at the usual pace takes. Each instance adds to it.
const MOST_INVOCATIONS: usize = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunId(pub(crate) usize);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "run {}", self.0 + 1)
    }
}

pub(super) struct Run {
    pub roll_id: String,
    pub spec: RequestSpec,
    pub ended: bool,
    pub report: Option<Report>,
    pub interrupted: bool,
    payload: Payload,
    pub terms: Rc<Terms>,
    invocation_time: SignedDuration,
    /// The one invocation whose result counts.
    awaited: Option<u64>,
    retries: retry::Retries,
    was_retried: bool,
    took_lock: bool,
    invocations: usize,
    history_events: u64,
    pods_read_before_pass: Option<u64>,
    next_look_at_waits: Timestamp,
}

impl Run {
    pub fn is_holding(&self) -> bool {
        self.took_lock && !self.ended
    }
}

impl World {
    pub(super) fn start_run(
        &mut self,
        roll_id: String,
        spec: &RequestSpec,
        caught: Option<Caught>,
    ) -> RunId {
        let run = self.add_run(roll_id, spec, caught);
        if self.is_running(run) {
            self.agenda.add(self.now(), Event::Invoke(run));
        }
        run
    }

    /// Invokes nothing yet.
    pub(super) fn add_run(
        &mut self,
        roll_id: String,
        spec: &RequestSpec,
        caught: Option<Caught>,
    ) -> RunId {
        let run = RunId(self.runs.len());
        self.note(|| format!("{run} starts as {roll_id}: {spec}"));
        let parsed = spec.parse();
        let request = parsed.clone().unwrap_or_else(|_| Request::new(CLUSTER));
        let mut payload = Payload::new(roll_id.clone(), request.clone(), spec.options.clone());
        payload.caught = caught;
        self.runs.push(Run {
            roll_id: roll_id.clone(),
            spec: spec.clone(),
            ended: false,
            report: None,
            interrupted: false,
            payload,
            terms: Rc::new(Terms::new(request, &self.account)),
            invocation_time: INVOCATION_TIME,
            awaited: None,
            retries: retry::Retries::default(),
            was_retried: false,
            took_lock: false,
            invocations: 0,
            history_events: 1,
            pods_read_before_pass: None,
            next_look_at_waits: Timestamp::MIN,
        });
        // A deleted journal takes with it what the dead roll had moved.
        let takes_over = !self.hear_journal() && !self.referee.has_amnesia;
        self.cluster.note_unplaced(takes_over);
        let (referee, view) = self.judge();
        referee.run_starts(view);
        if let Err(error) = parsed {
            let report = Report::of_error(&roll_id, CLUSTER, &error, self.now());
            self.end_run(run, Some(report));
        }
        run
    }

    /// Hands a replayed run's stored payload to its next step, as after a stack's update.
    pub fn go_on(&mut self, id: RunId, payload: &serde_json::Value) {
        let run = &mut self.runs[id.0];
        run.payload = serde_json::from_value(payload.clone()).expect("a stored payload opens");
        run.took_lock = run.payload.locked;
        self.referee.stumbled(self.account.now());
        self.agenda.add(self.now(), Event::Invoke(id));
    }

    /// Redrives an execution that has ended, from this step and under the same roll id.
    pub fn redrive(&mut self, ended: RunId, from: Next) -> RunId {
        let earlier = &self.runs[ended.0];
        let (roll_id, spec) = (earlier.roll_id.clone(), earlier.spec.clone());
        let run = self.start_run(roll_id, &spec, None);
        let payload = &mut self.runs[run.0].payload;
        (payload.next, payload.locked) = (from, from != Next::Snapshot);
        run
    }

    /// How long each further invocation of the run has until its deadline; 45 s unless set.
    pub fn set_invocation_time(&mut self, run: RunId, time: &str) {
        self.runs[run.0].invocation_time = span(time);
    }

    pub(crate) fn running(&self) -> Vec<RunId> {
        (0..self.runs.len()).map(RunId).filter(|run| self.is_running(*run)).collect()
    }

    /// Whether every run and every invocation has ended.
    pub(crate) fn is_idle(&self) -> bool {
        self.invocations.is_empty() && self.runs.iter().all(|run| run.ended)
    }

    pub(super) fn invoke(&mut self, id: RunId) {
        let now = self.now();
        let run = &mut self.runs[id.0];
        if run.ended {
            return;
        }
        if std::mem::take(&mut run.interrupted) && run.payload.next.step() != Some(Step::Restore) {
            run.payload = run.payload.clone().catch(Caught::Abort("interrupted".to_owned()));
            run.retries = retry::Retries::default();
        }
        let step = run.payload.next.step().expect("a run that goes on has a next step");
        let json = serde_json::to_string(&run.payload).expect("a payload is JSON");
        let payload: Payload = serde_json::from_str(&json).expect("a payload reads back");

        let costs = &mut self.history.costs;
        costs.invocations += 1;
        costs.transitions += 1;
        costs.largest_payload_bytes = costs.largest_payload_bytes.max(json.len());
        if step == Step::ScaleUp || step == Step::Restore {
            costs.passes += 1;
            let read = self.cluster.pods_read;
            let in_pass = run.pods_read_before_pass.replace(read).map_or(0, |before| read - before);
            costs.most_pods_read_in_a_pass = costs.most_pods_read_in_a_pass.max(in_pass);
        }
        run.invocations += 1;
        run.history_events += if run.retries == retry::Retries::default() { 5 } else { 3 };
        costs.most_history_events = costs.most_history_events.max(run.history_events);
        if run.history_events > MOST_HISTORY_EVENTS || json.len() > LARGEST_PAYLOAD {
            let detail = format!("{} history events, {} bytes", run.history_events, json.len());
            self.referee.blow("a limit of Step Functions was passed", detail);
        }
        if run.invocations > MOST_INVOCATIONS + 100 * self.fleet.machines.len() {
            self.referee
                .blow("promise 6: a run does not end", format!("{id} goes round in circles"));
        }

        let invocation = costs.invocations;
        run.awaited = Some(invocation);
        let caller = Rc::new(Caller {
            invocation,
            run: id.0,
            step,
            since: now,
            terms: Rc::clone(&run.terms),
            journal_seen: Cell::new(None),
            has_claimed: Cell::new(false),
        });
        let client = Client(Process(Rc::clone(&self.mailbox)));
        let deadline = Some(now + run.invocation_time);
        let future =
            Box::pin(async move { steps::run(step, context(&client, deadline), payload).await });
        let started = Invocation { caller, future, woken: Arc::default(), loses_result: false };
        self.invocations.insert(invocation, started);
        self.note_at(Detail::Everything, || format!("#{invocation} {id} {step:?} begins"));
        self.proceed(invocation);
    }

    pub(super) fn step_returned(&mut self, caller: &Caller, result: roll::Result<Payload>) {
        let lasted = self.now().duration_since(caller.since);
        let costs = &mut self.history.costs;
        costs.longest_invocation = costs.longest_invocation.max(lasted);
        let mut payload = match result {
            Ok(payload) => payload,
            Err(error) => return self.step_failed(caller, &error),
        };
        self.mailbox.digest(|it| it.text(&serde_json::json!(payload).to_string()));
        let id = RunId(caller.run);
        let run = &mut self.runs[id.0];
        if run.awaited.take_if(|awaited| *awaited == caller.invocation).is_none() {
            return;
        }
        run.retries = retry::Retries::default();
        run.took_lock |= payload.locked;
        if payload.next.step().is_none() {
            let report = payload.report.expect("a payload that ends the roll has a report");
            return self.end_run(id, Some(report.capped()));
        }
        // A Choice follows every task.
        let waits = matches!(payload.next, Next::Wait | Next::WaitToRestore | Next::WaitToSnapshot);
        let states = 1 + u64::from(waits);
        run.history_events += 2 * states;
        self.history.costs.transitions += states;
        if payload.is_due_to_hand_over() {
            (payload.steps, run.history_events) = (0, 1);
            self.history.costs.hand_overs += 1;
        }
        let wait = seconds(if waits { i64::from(payload.wait_seconds) } else { 0 });
        let next = payload.next;
        run.payload = payload;

        self.note_at(Detail::Everything, || {
            format!("#{} returns {next:?} {wait:#}", caller.invocation)
        });
        let (referee, view) = self.judge();
        referee.step_succeeded(view, caller);
        if wait.is_positive() {
            self.look_at_waits(id);
        }
        self.agenda.add(self.now() + wait + millis(30), Event::Invoke(id));
    }

    pub(super) fn step_failed(&mut self, caller: &Caller, error: &Error) {
        let (id, now) = (RunId(caller.run), self.now());
        let run = &mut self.runs[id.0];
        if run.awaited.take_if(|awaited| *awaited == caller.invocation).is_none() {
            return;
        }
        run.was_retried = true;
        self.referee.stumbled(now);
        let mut delay = millis(30);
        if let Some(earlier) = run.retries.take(caller.step, error.class()) {
            delay += retry::delay(earlier, self.rng.f64());
        } else if caller.step == Step::Restore {
            let report = driver::give_up(&run.payload, &error.to_string(), now);
            return self.end_run(id, Some(report));
        } else {
            run.payload = run.payload.clone().catch(Caught::Error(error.to_string()));
            run.retries = retry::Retries::default();
        }
        self.note(|| format!("#{} {id} {:?} fails: {error}", caller.invocation, caller.step));
        self.agenda.add(now + delay, Event::Invoke(id));
    }

    /// With no report, the run was killed.
    pub(super) fn end_run(&mut self, id: RunId, report: Option<Report>) {
        let run = &mut self.runs[id.0];
        if std::mem::replace(&mut run.ended, true) {
            return;
        }
        run.awaited = None;
        run.report.clone_from(&report);
        let (took_lock, was_retried) = (run.took_lock, run.was_retried);
        let is_free = self.hear_journal();
        let Some(report) = report else {
            self.referee.stumbled(self.account.now());
            self.count("ending: killed");
            return self.note(|| format!("{id} is dead"));
        };
        self.count(ending_name(&report));
        self.note(|| {
            let (outcome, exit, left) = (report.outcome, report.exit_code, &report.left_behind);
            format!("{id} ends {outcome:?}, exit {exit}: {} Left behind: {left:?}", report.summary)
        });
        let is_over = is_free && self.runs.iter().all(|run| run.ended);
        let (referee, view) = self.judge();
        if !took_lock {
            referee.ended_without_lock(id.0, &report, was_retried);
        }
        referee.run_ends(view, id.0, &report, is_over);
    }

    /// Tells the referee what the journal says, and returns whether the lock is free.
    fn hear_journal(&mut self) -> bool {
        let Ok(status) = self.status() else { return false };
        let (referee, view) = self.judge();
        referee.heard(view, &status);
        status.running.is_none()
    }

    fn look_at_waits(&mut self, id: RunId) {
        let now = self.now();
        let run = &mut self.runs[id.0];
        if now < run.next_look_at_waits {
            return;
        }
        // Reading the journal is dear, so a seeded world takes samples.
        run.next_look_at_waits = now + self.referee.gap_between_looks;
        let Some(progress) = self.status().ok().and_then(|status| status.running) else { return };
        self.referee.waits(&progress, now);
        if self.history.detail > Detail::Silent {
            for it in progress.waits {
                self.note_at(Detail::Everything, || {
                    format!("    {}: {} (until {})", it.subject, it.reason, it.until)
                });
                self.history.waits.insert((it.subject.clone(), it.reason.clone()), it);
            }
        }
    }
}

fn ending_name(report: &Report) -> &'static str {
    match report.outcome {
        _ if report.exit_code == roll::report::EXIT_NEEDS_RESTORE => "ending: needs restore",
        Outcome::Rolled => "ending: rolled",
        Outcome::NothingToDo => "ending: nothing to do",
        Outcome::Planned => "ending: planned",
        Outcome::Restored => "ending: restored",
        Outcome::Incomplete => "ending: incomplete",
        Outcome::Failed => "ending: failed",
        Outcome::Aborted => "ending: aborted",
        Outcome::BadInput => "ending: bad input",
        Outcome::Blocked => "ending: blocked",
        Outcome::Locked => "ending: locked",
        Outcome::Continued => "ending: continued",
    }
}
