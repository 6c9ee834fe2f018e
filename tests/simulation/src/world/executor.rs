//! Runs invocations on one thread. Each call is handed to the world, and is a point to yield at.

use std::cell::{Cell, RefCell};
use std::fmt::Debug;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Wake, Waker};

use async_trait::async_trait;
use futures::channel::oneshot;
use jiff::{SignedDuration, Timestamp};
use roll::{Clock, Context, Error, Payload, Result, Step};

use super::digest::{Digest, Digester};
use crate::cluster::{Client, Link};
use crate::referee::Terms;
use crate::{Call, MemoryCluster, World};

/// Between two calls of a step.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_secs(3);

/// The invocation that a call comes from.
pub(crate) struct Caller {
    pub invocation: u64,
    pub run: usize,
    pub step: Step,
    /// All that it has read of the world, it has read since then.
    pub since: Timestamp,
    pub terms: Rc<Terms>,
    /// The referee's count of journal writes when this invocation first read it or last wrote it.
    pub journal_seen: Cell<Option<u64>>,
    pub has_claimed: Cell<bool>,
}

pub(super) struct Invocation {
    pub caller: Rc<Caller>,
    pub future: Pin<Box<dyn Future<Output = Result<Payload>>>>,
    pub woken: Arc<Woken>,
    pub loses_result: bool,
}

/// Shared by the world and all invocations, of which only one is ever being polled.
pub(super) struct Mailbox {
    pub now: Cell<Timestamp>,
    pub sent: RefCell<Vec<(Call, Box<dyn Errand>)>>,
    /// Only on request, since it takes time.
    pub digester: RefCell<Option<Digester>>,
    pub pauses: RefCell<Vec<(SignedDuration, oneshot::Sender<()>)>>,
}

impl Mailbox {
    pub fn new(now: Timestamp) -> Self {
        let (sent, digester, pauses) = Default::default();
        Self { now: Cell::new(now), sent, digester, pauses }
    }

    pub fn digest(&self, add: impl FnOnce(&mut Digester)) {
        self.digester.borrow_mut().as_mut().map(add);
    }
}

/// A call's effect and the way back for its result, whatever the result's type.
pub(super) trait Errand {
    fn carry_out(&mut self, world: &mut World) -> Result<()>;
    /// With this error in place of the result, if one is given.
    fn answer(self: Box<Self>, error: Option<Error>);
}

struct TypedErrand<T, F> {
    effect: Option<F>,
    result: Option<Result<T>>,
    reply: oneshot::Sender<Result<T>>,
}

impl<T, F: FnOnce(&mut World) -> Result<T>> Errand for TypedErrand<T, F> {
    fn carry_out(&mut self, world: &mut World) -> Result<()> {
        let effect = self.effect.take().expect("a call lands once");
        self.result.insert(effect(world)).as_ref().map(|_| ()).map_err(Error::clone)
    }

    fn answer(self: Box<Self>, error: Option<Error>) {
        let Self { result, reply, .. } = *self;
        let result = error.map(Err).or(result).expect("a call has a result or an error");
        // The caller may have died, or lost interest.
        let _ = reply.send(result);
    }
}

/// The outside world, as an invocation reaches it.
pub(super) struct Process(pub Rc<Mailbox>);

impl Process {
    pub async fn call<T: 'static>(
        &self,
        call: Call,
        effect: impl FnOnce(&mut World) -> Result<T> + 'static,
    ) -> Result<T> {
        self.mention(&call);
        let (reply, answer) = oneshot::channel();
        let errand = TypedErrand { effect: Some(effect), result: None, reply };
        self.0.sent.borrow_mut().push((call, Box::new(errand)));
        answer.await.expect("every call of a living invocation is answered")
    }
}

impl Link for Process {
    async fn send<T: 'static>(
        &self,
        call: Call,
        effect: impl FnOnce(&mut MemoryCluster) -> Result<T> + 'static,
    ) -> Result<T> {
        self.call(call, move |world| effect(&mut world.cluster)).await
    }

    fn mention(&self, argument: &dyn Debug) {
        self.0.digest(|it| it.call(self.now(), argument));
    }

    fn mention_text(&self, text: &str) {
        self.0.digest(|it| it.text(text));
    }
}

#[async_trait(?Send)]
impl Clock for Process {
    fn now(&self) -> Timestamp {
        self.0.now.get()
    }

    async fn sleep(&self, duration: SignedDuration) {
        assert!(
            duration < LONGEST_PAUSE,
            "a step slept for {duration:#}, and only drivers may wait"
        );
        let (wake, woken) = oneshot::channel();
        self.0.pauses.borrow_mut().push((duration, wake));
        woken.await.expect("every pause of a living invocation ends");
    }
}

pub(super) fn context(client: &Client<Process>, deadline: Option<Timestamp>) -> Context<'_> {
    Context { cloud: &client.0, cluster: client, hooks: &client.0, clock: &client.0, deadline }
}

#[derive(Default)]
pub(super) struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Polls until the future is done, or waits for nothing but answers.
pub(super) fn poll<F: Future + ?Sized>(
    mut future: Pin<&mut F>,
    woken: &Arc<Woken>,
) -> Poll<F::Output> {
    let waker = Waker::from(Arc::clone(woken));
    loop {
        woken.0.store(false, Ordering::Relaxed);
        let state = future.as_mut().poll(&mut task::Context::from_waker(&waker));
        if state.is_ready() || !woken.0.load(Ordering::Relaxed) {
            return state;
        }
    }
}

impl World {
    pub(crate) fn begin_digest(&mut self) {
        self.mailbox.digester.replace(Some(Digester::default()));
    }

    pub(crate) fn digest(&self) -> Option<Digest> {
        self.mailbox.digester.borrow().as_ref().map(Digester::finish)
    }

    /// Runs a control command in no time, out of reach of faults and of the referee.
    pub(crate) fn at_once<T>(&mut self, command: impl AsyncFnOnce(Context<'_>) -> T) -> T {
        let client = Client(Process(Rc::clone(&self.mailbox)));
        let mut future = pin!(command(context(&client, None)));
        let woken = Arc::new(Woken::default());
        loop {
            let state = poll(future.as_mut(), &woken);
            let sent = self.mailbox.sent.take();
            if let Poll::Ready(output) = state {
                return output;
            }
            assert!(!sent.is_empty(), "a control command waits for something other than a call");
            for (_, mut errand) in sent {
                let error = errand.carry_out(self).err();
                errand.answer(error);
            }
        }
    }
}
