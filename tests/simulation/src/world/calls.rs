//! A call's journey: sent, landed, answered, and struck by a fault on the way.

use std::rc::Rc;
use std::task::Poll;

use jiff::{SignedDuration, Timestamp};
use roll::Error;

use super::executor::{Errand, poll};
use super::{Caller, Event};
use crate::agenda::{millis, seconds};
use crate::{Call, Detail, Fault, RunId, World, Write};

/// By then a call has had its effect, if it ever will, and the adapter has given up on it.
const CALL_TIMEOUT: SignedDuration = seconds(10);

pub(super) struct Flight {
    caller: Rc<Caller>,
    call: Call,
    errand: Box<dyn Errand>,
    fault: Option<Fault>,
    sent_at: Timestamp,
    /// What the caller hears, if not the true result.
    error: Option<Error>,
}

fn unavailable(call: &Call, cause: &str) -> Error {
    Error::Unavailable { call: call.kind().to_owned(), cause: cause.to_owned() }
}

impl World {
    /// Lets the invocation run until it needs an answer, and sends its calls on their way.
    pub(super) fn proceed(&mut self, id: u64) {
        let Some(invocation) = self.invocations.get_mut(&id) else { return };
        let state = poll(invocation.future.as_mut(), &invocation.woken);
        let caller = Rc::clone(&invocation.caller);
        for (call, errand) in self.mailbox.sent.take() {
            if self.invocations.contains_key(&id) {
                self.send(&caller, call, errand);
            }
        }
        for (pause, wake) in self.mailbox.pauses.take() {
            self.at(self.now() + pause, move |world| {
                // The invocation may have died.
                let _ = wake.send(());
                world.proceed(id);
            });
        }
        if let Poll::Ready(result) = state
            && let Some(invocation) = self.invocations.remove(&id)
        {
            if invocation.loses_result {
                self.step_failed(&caller, &lost("its result was lost"));
            } else {
                self.step_returned(&caller, result);
            }
        }
    }

    fn send(&mut self, caller: &Rc<Caller>, call: Call, errand: Box<dyn Errand>) {
        *self.history.costs.calls.entry(call.kind()).or_default() += 1;
        let fault = self.pick_fault(&call);
        if let Some(fault) = fault {
            self.count(fault.name());
            self.note(|| format!("#{} {fault:?} strikes {call}", caller.invocation));
        }
        let mut travel = millis(self.rng.i64(2..=20));
        if call.kind() == "pods" {
            travel += self.pod_list_time;
        }
        if matches!(fault, Some(Fault::CrashBefore | Fault::DieBefore)) {
            self.referee.meant_to_write(&call);
        }
        match fault {
            Some(Fault::CrashBefore) => return self.crash(caller),
            Some(Fault::DieBefore) => return self.kill(RunId(caller.run)),
            Some(Fault::LateEffect) => travel = self.stall(CALL_TIMEOUT),
            Some(Fault::TimeOut) => {
                self.step_failed(caller, &lost("it timed out"));
                if self.rng.bool() {
                    travel = self.stall(CALL_TIMEOUT);
                }
            }
            Some(Fault::RunTwice) => {
                if let Some(invocation) = self.invocations.get_mut(&caller.invocation) {
                    invocation.loses_result = true;
                }
            }
            _ => {}
        }
        let sent_at = self.now();
        let flight =
            Flight { caller: Rc::clone(caller), call, errand, fault, sent_at, error: None };
        self.agenda.add(sent_at + travel, Event::Land(Box::new(flight)));
    }

    pub(super) fn land(&mut self, mut flight: Box<Flight>) {
        self.run_call_hooks(&flight.call);
        flight.error = match flight.fault {
            Some(Fault::ErrorBefore) => Some(unavailable(&flight.call, "503 Service Unavailable")),
            Some(Fault::Throttled) => {
                Some(Error::Throttled { call: flight.call.kind().to_owned() })
            }
            _ => self.outage(&flight.call),
        };
        if matches!(
            (&flight.call, &flight.error),
            (Call::PatchNode { .. }, Some(Error::Refused { .. } | Error::Denied { .. }))
        ) {
            self.referee.refused_a_mark = true;
        }
        if flight.error.is_none() {
            self.take_effect(&mut flight);
        }
        let left = CALL_TIMEOUT - self.now().duration_since(flight.sent_at);
        let mut travel = millis(self.rng.i64(2..=20));
        match flight.fault {
            Some(Fault::CrashAfter) => return self.crash(&flight.caller),
            Some(Fault::DieAfter) => return self.kill(RunId(flight.caller.run)),
            Some(Fault::LostReply) => {
                flight.error = Some(unavailable(&flight.call, "connection reset"));
            }
            Some(Fault::LateEffect) => {
                (flight.error, travel) = (Some(unavailable(&flight.call, "timed out")), left);
            }
            Some(Fault::TimeOut) => travel = self.stall(left),
            _ => {}
        }
        self.agenda.add(self.now() + travel, Event::Answer(flight));
    }

    pub(super) fn answer(&mut self, flight: Flight) {
        flight.errand.answer(flight.error);
        self.proceed(flight.caller.invocation);
    }

    fn take_effect(&mut self, flight: &mut Flight) {
        let (caller, call) = (&*flight.caller, &flight.call);
        if !call.is_write() {
            let result = flight.errand.carry_out(self);
            self.referee.read(caller, call);
            self.note_at(Detail::Everything, || {
                format!("#{} {call} {result:?}", caller.invocation)
            });
            return;
        }
        let (referee, view) = self.judge();
        let before = referee.before_write(view, caller, call);
        let version = self.cluster.version;
        let result = flight.errand.carry_out(self);
        let applied = result.is_ok()
            && match call {
                Call::Terminate { .. } => before.was_listed,
                Call::WriteRecord | Call::WriteHistory => true,
                _ => call.is_aws() || self.cluster.version != version,
            };

        let detail = if call.is_action() { Detail::Story } else { Detail::Everything };
        self.note_at(detail, || {
            let outcome = match &result {
                Err(error) => format!(": {error}"),
                Ok(()) if applied => String::new(),
                Ok(()) => ": no effect".to_owned(),
            };
            format!(
                "#{} {} {:?}: {call}{outcome}",
                caller.invocation,
                RunId(caller.run),
                caller.step
            )
        });
        if applied {
            let write = Write { at: self.now(), run: RunId(caller.run), call: call.clone() };
            self.history.writes.push(write);
            let (referee, view) = self.judge();
            referee.wrote(view, caller, call, &before);
            let bytes = self.cluster.record(roll::state::RECORD).map_or(0, str::len);
            let costs = &mut self.history.costs;
            costs.largest_journal_bytes = costs.largest_journal_bytes.max(bytes);
        }
        if matches!(call, Call::SetRegistered { .. }) {
            self.measure_targets();
        }
        self.absorb(Some(caller));
    }

    fn crash(&mut self, caller: &Caller) {
        self.invocations.remove(&caller.invocation);
        self.step_failed(caller, &lost("it crashed"));
    }

    fn stall(&mut self, most: SignedDuration) -> SignedDuration {
        millis(self.rng.i64(0..(most.as_millis() as i64).max(1)))
    }
}

/// How the state machine sees an invocation that never answered.
fn lost(cause: &str) -> Error {
    Error::Unavailable { call: "the invocation".to_owned(), cause: cause.to_owned() }
}
