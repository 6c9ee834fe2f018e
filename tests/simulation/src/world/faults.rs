//! What can go wrong with a call.

use std::collections::BTreeSet;

use jiff::Timestamp;
use roll::Error;

use super::Action;
use crate::{Call, World, span};

type Refusal = Box<dyn Fn(&Call) -> bool>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A server error, and no effect. The caller cannot tell it from a lost reply.
    ErrorBefore,
    LostReply,
    /// The call takes effect seconds late, and the caller times out.
    LateEffect,
    /// Throttled even after the adapter's own retries.
    Throttled,
    /// The invocation dies before the call has its effect, and the step is retried.
    CrashBefore,
    CrashAfter,
    /// The whole run dies before the call has its effect.
    DieBefore,
    DieAfter,
    /// The invocation times out, stalls in this call for up to 10 s, and goes on beside its retry.
    TimeOut,
    /// The step's result is lost, so it runs again with the same input.
    RunTwice,
}

impl Fault {
    pub const ALL: [Self; 10] = [
        Self::ErrorBefore,
        Self::LostReply,
        Self::LateEffect,
        Self::Throttled,
        Self::CrashBefore,
        Self::CrashAfter,
        Self::DieBefore,
        Self::DieAfter,
        Self::TimeOut,
        Self::RunTwice,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ErrorBefore => "fault: error before the effect",
            Self::LostReply => "fault: lost reply",
            Self::LateEffect => "fault: late effect",
            Self::Throttled => "fault: throttling",
            Self::CrashBefore => "fault: invocation dies before the effect",
            Self::CrashAfter => "fault: invocation dies after the effect",
            Self::DieBefore => "fault: process dies before the effect",
            Self::DieAfter => "fault: process dies after the effect",
            Self::TimeOut => "fault: invocation outlives its timeout",
            Self::RunTwice => "fault: step runs twice",
        }
    }
}

type CallFilter = Box<dyn FnMut(&Call) -> bool>;

#[derive(Default)]
pub(super) struct Faults {
    once: Vec<(CallFilter, Fault)>,
    random: Vec<(CallFilter, Fault, f64)>,
    hooks: Vec<(CallFilter, Action)>,
    away_until: Option<Timestamp>,
    expired_until: Option<Timestamp>,
    denied: BTreeSet<&'static str>,
    refused: Vec<Refusal>,
}

impl World {
    /// Strikes once, at the next call that matches.
    pub fn fault_on(&mut self, filter: impl FnMut(&Call) -> bool + 'static, fault: Fault) {
        self.faults.once.push((Box::new(filter), fault));
    }

    /// Strikes once, at this call from now, counting from 1.
    pub fn fault_at_call(&mut self, number: u64, fault: Fault) {
        let mut seen = 0;
        let is_due = move |_: &Call| {
            seen += 1;
            seen >= number
        };
        self.fault_on(is_due, fault);
    }

    /// Strikes each call that matches with this chance, from 0 to 1, until `stop_faults`.
    pub fn inject(
        &mut self,
        fault: Fault,
        chance: f64,
        filter: impl FnMut(&Call) -> bool + 'static,
    ) {
        self.faults.random.push((Box::new(filter), fault, chance));
    }

    /// Acts once, between the sending of the next call that matches and its effect.
    pub fn before_call(
        &mut self,
        filter: impl FnMut(&Call) -> bool + 'static,
        action: impl FnOnce(&mut World) + 'static,
    ) {
        self.faults.hooks.push((Box::new(filter), Box::new(action)));
    }

    pub fn take_api_server_away(&mut self, time: &str) {
        self.note(|| format!("the API server is away for {time}"));
        self.faults.away_until = Some(self.now() + span(time));
    }

    /// AWS and the cluster both refuse the credentials for this long.
    pub fn expire_credentials(&mut self, time: &str) {
        self.note(|| format!("the credentials are expired for {time}"));
        self.faults.expired_until = Some(self.now() + span(time));
    }

    /// Withholds the right to calls of this [`Call::kind`]. For Kubernetes rights that the
    /// preflight asks about, see `MemoryCluster::withhold`.
    pub fn deny(&mut self, kind: &'static str) {
        self.note(|| format!("{kind} is denied"));
        self.faults.denied.insert(kind);
    }

    /// The server understands the calls that match, and refuses them.
    pub fn refuse(&mut self, filter: impl Fn(&Call) -> bool + 'static) {
        self.faults.refused.push(Box::new(filter));
    }

    /// Ends everything that the methods above began.
    pub fn stop_faults(&mut self) {
        self.note(|| "faults stop".to_owned());
        self.faults = Faults::default();
    }

    pub(super) fn pick_fault(&mut self, call: &Call) -> Option<Fault> {
        if let Some(index) = self.faults.once.iter_mut().position(|(filter, _)| filter(call)) {
            return Some(self.faults.once.remove(index).1);
        }
        for (filter, fault, chance) in &mut self.faults.random {
            if filter(call) && self.rng.f64() < *chance {
                return Some(*fault);
            }
        }
        None
    }

    pub(super) fn run_call_hooks(&mut self, call: &Call) {
        for (mut filter, action) in std::mem::take(&mut self.faults.hooks) {
            if filter(call) {
                action(self);
                self.absorb(None);
            } else {
                self.faults.hooks.push((filter, action));
            }
        }
    }

    /// The answer that an outage or a missing right gives to this call.
    pub(super) fn outage(&self, call: &Call) -> Option<Error> {
        let lasts = |until: Option<Timestamp>| until.is_some_and(|until| self.now() < until);
        if lasts(self.faults.away_until) && !call.is_aws() {
            let endpoint = "https://cluster.invalid".to_owned();
            Some(Error::Unreachable { endpoint, cause: "connection timed out".to_owned() })
        } else if lasts(self.faults.expired_until) {
            Some(Error::Unauthenticated("the credentials have expired; renew them".to_owned()))
        } else if self.faults.denied.contains(call.kind()) {
            let cause = "no policy allows it".to_owned();
            Some(Error::Denied { action: call.kind().to_owned(), cause })
        } else if self.faults.refused.iter().any(|filter| filter(call)) {
            let cause = if call.is_aws() {
                "ScalingActivityInProgress"
            } else {
                "a webhook denied the request"
            };
            Some(Error::Refused { call: call.kind().to_owned(), cause: cause.to_owned() })
        } else {
            None
        }
    }
}
