//! Draws overrides, order, pauses and hooks, and plays the hooks.

use std::collections::BTreeMap;

use fastrand::Rng;
use jiff::Timestamp;
use roll::model::HookAnswer;
use serde_json::{Value, json};

use super::story::{chance, lasting, pick};
use crate::agenda::seconds;
use crate::{RequestSpec, World};

pub(super) const ANSWERS: [&str; 3] = ["hook: proceed", "hook: wait", "hook: fail"];

pub(super) struct Drawn {
    pub request: RequestSpec,
    /// No override takes a group's surge away.
    pub has_surge: bool,
    pub has_moody_hooks: bool,
}

pub(super) fn draw(rng: &mut Rng, mut request: RequestSpec, groups: &[&str]) -> Drawn {
    let (mut overrides, mut has_surge) = (Vec::new(), true);
    let mut has_hooks = chance(rng, 12);
    if has_hooks {
        request = request.hooks(hooks(rng));
    }
    if chance(rng, 6) {
        request = request.pause_between_nodes(lasting(rng, 1, 60));
    }
    for _ in 0..if chance(rng, 30) { rng.usize(1..=groups.len() + 1) } else { 0 } {
        let name = pick(rng, groups);
        let entry = pick(
            rng,
            &[
                name.to_owned(),
                format!("{}*", &name[..1]),
                format!("*{}", &name[1..]),
                "*a*".to_owned(),
            ],
        );
        let mut fields = json!({"groups": [entry]});
        if chance(rng, 60) {
            fields["order"] = json!(rng.i32(-1..=2));
        }
        for _ in 0..rng.u32(..3) {
            let (name, value) = match rng.u32(..10) {
                0 | 1 => {
                    let (surge, unavailable) = pick(rng, &[(1, 0), (1, 0), (3, 0), (2, 1), (0, 1)]);
                    has_surge &= surge > 0;
                    fields["maxUnavailable"] = json!(unavailable);
                    ("maxSurge", json!(surge))
                }
                2 | 3 => ("pauseBetweenNodes", json!(lasting(rng, 0, 60))),
                4 => ("canary", json!(rng.u32(..3))),
                5 => ("bakeTime", json!(lasting(rng, 0, 40))),
                6 => ("onBlocked", json!(pick(rng, &["fail", "skip", "force"]))),
                7 => pick(
                    rng,
                    &[
                        ("drainTimeout", json!("3m")),
                        ("spareNodes", json!(1)),
                        ("evictBarePods", json!(true)),
                    ],
                ),
                _ => {
                    has_hooks = true;
                    ("hooks", hooks(rng))
                }
            };
            fields[name] = value;
        }
        overrides.push(fields);
    }
    let request = request.overrides(overrides).hook_timeout("5m");
    Drawn { request, has_surge, has_moody_hooks: has_hooks && chance(rng, 35) }
}

fn hooks(rng: &mut Rng) -> Value {
    let points = ["nodeUsable", "beforeDrain", "beforeDrain", "beforeTerminate"];
    let count = rng.u32(1..=3);
    let hook = |index| json!({"at": pick(rng, &points), "function": format!("check-{index}")});
    (0..count).map(hook).collect()
}

/// Each makes a node wait for a while, at times longer than the roll's other deadlines.
pub(super) fn answer_hooks(world: &mut World, is_moody: bool, calm_at: Timestamp) {
    let mut verdicts = BTreeMap::new();
    world.answer_hooks(move |world, hook, question| {
        let (now, key) = (world.now(), (hook.to_owned(), question.at, question.instance.clone()));
        let (until, mood) = *verdicts.entry(key).or_insert_with(|| {
            let wait = pick(&mut world.rng, &[0, 0, 0, 0, 0, 10, 10, 30, 30, 250]);
            (now + seconds(wait), world.rng.u32(..8))
        });
        let is_troubled = is_moody && now < calm_at + seconds(120);
        let (name, answer) = match mood {
            0 if is_troubled => (ANSWERS[2], HookAnswer::Fail("the data is not safe".to_owned())),
            1 if is_troubled => (ANSWERS[1], HookAnswer::Wait("stuck".to_owned())),
            _ if now < until => (ANSWERS[1], HookAnswer::Wait("rebalancing".to_owned())),
            _ => (ANSWERS[0], HookAnswer::Proceed),
        };
        world.count(name);
        answer
    });
}
