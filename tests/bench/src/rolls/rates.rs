//! How fast a simulated roll makes its calls. A paged list is one call.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use serde_json::{Value, json};
use simulation::{Call, World};

const WINDOW_SECONDS: f64 = 10.0;

/// The second at which a call arrived, and its kind.
type Arrival = (f64, &'static str);

#[derive(Default)]
pub struct Log {
    pub aws: Vec<Arrival>,
    pub cluster: Vec<Arrival>,
}

pub fn log_calls(world: &mut World) -> Rc<RefCell<Log>> {
    let log: Rc<RefCell<Log>> = Rc::default();
    let arrived: Rc<RefCell<Vec<(bool, &'static str)>>> = Rc::default();
    let (written, undated) = (Rc::clone(&log), Rc::clone(&arrived));
    let note = move |call: &Call| {
        arrived.borrow_mut().push((call.is_aws(), call.kind()));
        // A hook that never matches is shown every call.
        false
    };
    world.before_call(note, |_| {});
    // The hook cannot see the clock. This runs after it, before the clock moves on.
    world.watch(move |world| {
        for (is_aws, kind) in undated.take() {
            let mut log = written.borrow_mut();
            let calls = if is_aws { &mut log.aws } else { &mut log.cluster };
            calls.push((world.elapsed().as_secs_f64(), kind));
        }
    });
    log
}

/// Calls a second: over the whole roll, and in its busiest window.
pub fn figures(calls: &[Arrival], seconds: f64) -> Value {
    let window = busiest(calls);
    let mut kinds: BTreeMap<&str, usize> = BTreeMap::new();
    for &(_, kind) in window {
        *kinds.entry(kind).or_default() += 1;
    }
    json!({
        "mean": calls.len() as f64 / seconds,
        "peak": window.len() as f64 / WINDOW_SECONDS,
        "peakWindow": window.first().map(|(at, _)| format!("from second {at:.0}: {kinds:?}")),
    })
}

/// Some busiest window begins with a call, so each call is tried as the beginning.
fn busiest(calls: &[Arrival]) -> &[Arrival] {
    let windows = calls.iter().enumerate().map(|(first, (start, _))| {
        &calls[first..calls.partition_point(|(at, _)| *at < start + WINDOW_SECONDS)]
    });
    windows.max_by_key(|window| window.len()).unwrap_or_default()
}

#[cfg(test)]
mod tests;
