//! When each kind of thing happened in a race, to show where the time over the floor goes.

use std::time::Duration;

use jiff::Timestamp;
use sandbox::{Score, World};
use serde_json::{Value, json};

/// All times are seconds since `start`.
pub fn of(world: &World, score: &Score, start: Timestamp, terminations: &[f64], end: f64) -> Value {
    let since = |at: Timestamp| at.duration_since(start).as_secs_f64();
    let seconds = |times: &[Duration]| span(times.iter().map(Duration::as_secs_f64));
    let launches: Vec<f64> = world.account().instances().map(|it| since(it.launch_time)).collect();
    let mut nodes_ready = Vec::new();
    for ((_, before), (at, after)) in score.fleet.iter().zip(score.fleet.iter().skip(1)) {
        nodes_ready.extend((before.ready_nodes..after.ready_nodes).map(|_| *at));
    }
    json!({
        "awsCalls": span(world.aws().calls().iter().map(|call| since(call.at))),
        "launches": span(launches),
        "nodesReady": seconds(&nodes_ready),
        "cordons": seconds(&score.timeline.cordons),
        "evictions": seconds(&score.timeline.evictions),
        "podsGone": seconds(&score.timeline.pods_gone),
        "podsReady": seconds(&score.timeline.pods_ready),
        "terminations": span(terminations.iter().copied()),
        "end": end,
    })
}

/// The first, the last, and each burst between them, which tells waves apart.
fn span(times: impl IntoIterator<Item = f64>) -> Value {
    let mut times: Vec<f64> = times.into_iter().filter(|time| *time >= 0.0).collect();
    times.sort_by(f64::total_cmp);
    let bursts: Vec<String> = times
        .chunk_by(|earlier, later| later - earlier < 0.5)
        .map(|burst| format!("{} at {:.2}-{:.2}", burst.len(), burst[0], burst[burst.len() - 1]))
        .collect();
    json!({"first": times.first(), "last": times.last(), "bursts": bursts})
}
