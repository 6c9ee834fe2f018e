//! The part of the simulation that is quick enough for every change.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::thread;

use roll::Outcome;
use roll::model::{HookAnswer, HookPoint};
use serde_json::json;
use simulation::{
    Detail, Fault, RequestSpec, World, daemon_set, deployment, group, request, seeds, stateful_set,
};

const FIXED_SEEDS: u64 = 500;

/// Spreads the cases over the machine's cores.
fn for_each<T: Sync>(cases: &[T], check: impl Fn(&T) + Sync) {
    let threads = thread::available_parallelism().map_or(1, usize::from);
    let check = &check;
    thread::scope(|scope| {
        for first in 0..threads {
            scope.spawn(move || cases.iter().skip(first).step_by(threads).for_each(check));
        }
    });
}

fn assert_passes(seed: u64) {
    if let Some(violation) = seeds::run(seed, Detail::Silent).violation {
        panic!("{}", seeds::explain(seed, &violation));
    }
}

#[test]
fn the_fixed_seeds_and_all_that_ever_failed_keep_the_promises() {
    let lines = include_str!("../failed-seeds.txt").lines();
    let failed = lines.map(|line| line.split('#').next().unwrap_or_default().trim());
    let failed = failed.filter(|seed| !seed.is_empty()).map(|seed| seed.parse::<u64>().unwrap());
    for_each(&failed.chain(0..FIXED_SEEDS).collect::<Vec<_>>(), |seed| assert_passes(*seed));
}

#[test]
fn a_seed_replays_exactly_however_much_is_traced() {
    for seed in 0..15 {
        let first = seeds::run(seed, Detail::Everything);
        assert!(!first.trace.is_empty());
        assert_eq!(first, seeds::run(seed, Detail::Everything), "seed {seed}");
        let silent = seeds::run(seed, Detail::Silent);
        assert_eq!((first.calls, first.tally), (silent.calls, silent.tally), "seed {seed}");
    }
}

#[test]
fn a_digest_is_the_same_for_the_same_story_alone() {
    let [first, again, other] = [1, 1, 2].map(|seed| seeds::run_digested(seed).digest.unwrap());
    assert_eq!(first, again);
    assert!(first.calls != other.calls && first.texts != other.texts);
}

fn six_nodes() -> World {
    World::builder()
        .group(group("web").outdated_nodes(6).max_size(6).boot_time("10s"))
        .workload(deployment("shop/cart").replicas(3).min_available(2).startup_time("1s"))
        .workload(stateful_set("shop/db").replicas(2).startup_time("1s"))
        .workload(daemon_set("kube-system/agent").startup_time("1s"))
        .build()
}

fn quick() -> RequestSpec {
    request().max_surge(3).bake_time("5s")
}

/// Each call of a run with each moment to die at. A read has no effect to come after.
fn deaths(mut world: World, request: RequestSpec) -> Vec<(u64, Fault)> {
    let writes = Rc::new(RefCell::new(Vec::new()));
    let log = Rc::clone(&writes);
    let never = move |call: &simulation::Call| {
        log.borrow_mut().push(call.is_write());
        false
    };
    world.fault_on(never, Fault::DieBefore);
    assert_eq!(world.roll(request).exit_code, 0);
    let mut deaths = Vec::new();
    for (number, is_write) in (1..).zip(writes.take()) {
        deaths.push((number, Fault::DieBefore));
        deaths.extend(is_write.then_some((number, Fault::DieAfter)));
    }
    deaths
}

/// Returns the outcome of the rerun.
fn die_and_rerun(world: &mut World, request: &RequestSpec, (call, fault): (u64, Fault)) -> Outcome {
    world.fault_at_call(call, fault);
    let run = world.start(request.clone());
    world.run_until(|world| !world.is_running(run));
    assert_eq!(world.report(run), None, "the run outlived {fault:?} at call {call}");

    let outcome = world.roll(request.clone().take_over()).outcome;
    world.assert_no_pod_lost();
    world.assert_everything_put_back();
    assert_eq!(world.nodes_of("web").len(), 6, "after {fault:?} at call {call}");
    outcome
}

#[test]
fn a_roll_that_dies_at_any_call_is_finished_by_the_next() {
    for_each(&deaths(six_nodes(), quick()), |death| {
        let mut world = six_nodes();
        let outcome = die_and_rerun(&mut world, &quick(), *death);
        assert!(
            matches!(outcome, Outcome::Rolled | Outcome::NothingToDo),
            "{death:?}: {outcome:?}"
        );
        assert_eq!(world.outdated_nodes("web"), Vec::<String>::new(), "{death:?}");
        assert!(world.peak_instances("web") <= 9, "{death:?} led to a second surge");
    });
}

/// The system group, and then `web` with a pause and a hook at each point that first says to wait.
fn in_turns() -> (World, RequestSpec) {
    let mut world = World::builder()
        .group(group("web").outdated_nodes(2).current_nodes(4).boot_time("10s"))
        .group(group("system-7f3a").outdated_nodes(1).boot_time("10s"))
        .workload(
            stateful_set("shop/db").replicas(2).on_nodes(&["web-1", "web-2"]).startup_time("1s"),
        )
        .build();
    world.answer_hooks(|world, _, question| {
        let is_first = world.hook_calls().iter().all(|it| it.question != *question);
        if is_first { HookAnswer::Wait("not yet".to_owned()) } else { HookAnswer::Proceed }
    });
    let hooks = HookPoint::ALL.map(|at| json!({"at": at, "function": "check"}));
    let web = json!({"groups": "w*", "order": 1, "pauseBetweenNodes": "40s", "hooks": hooks});
    (world, quick().overrides(json!([web])))
}

#[test]
fn order_pauses_and_hooks_hold_across_a_death_at_any_call() {
    let (world, request) = in_turns();
    for_each(&deaths(world, request.clone()), |death| {
        let (mut world, _) = in_turns();
        die_and_rerun(&mut world, &request, *death);
        // After an unclear call, a spare may be launched and given back.
        let is_old = |node: &str| ["system-7f3a-1", "web-1", "web-2"].contains(&node);
        let old = world.terminations().iter().filter(|it| is_old(&it.node));
        let order: Vec<_> = old.map(|it| it.group.as_str()).collect();
        assert_eq!(order, ["system-7f3a", "web", "web"], "{death:?}");
        let [first, second] = world.evictions() else {
            panic!("{death:?}: {:?}", world.evictions())
        };
        assert!(second.at.duration_since(first.at).as_secs() > 40, "{death:?}");
        let passed = world.hook_calls().iter().filter(|it| it.answer == HookAnswer::Proceed);
        let passed = passed.map(|it| &it.question).filter(|it| is_old(it.node.as_str()));
        let passed: BTreeSet<_> = passed.map(|it| (it.at, &it.node)).collect();
        assert_eq!(passed.len(), 4, "each old node passes two hooks: {death:?}");
    });
}

#[test]
fn a_roll_that_dies_at_any_call_of_going_back_is_taken_back_by_the_next() {
    let rolled = || {
        let cart = deployment("shop/cart").replicas(2).min_available(1).startup_time("1s");
        let web = group("web").outdated_nodes(1).current_nodes(5).boot_time("10s");
        let mut world = World::builder().group(web).workload(cart).build();
        world.roll(quick());
        world
    };
    let back = || quick().max_surge(6).roll_back(true);
    for_each(&deaths(rolled(), back()), |death| {
        let mut world = rolled();
        die_and_rerun(&mut world, &back(), *death);
        assert_eq!(world.group("web").source.templates()[0].version.to_string(), "1", "{death:?}");
        assert_eq!(world.outdated_nodes("web"), Vec::<String>::new(), "{death:?}");
    });
}

/// Past its canary, with surge, marks and a drain in place.
fn dead_roll() -> World {
    let mut world = six_nodes();
    let run = world.start(quick());
    world.run_until(|world| world.cordons().len() >= 2);
    world.kill(run);
    world.run_for("1s");
    world
}

#[test]
fn a_restore_that_dies_at_any_call_is_finished_by_the_next() {
    let restore = || quick().restore_only().take_over();
    for_each(&deaths(dead_roll(), restore()), |death| {
        let outcome = die_and_rerun(&mut dead_roll(), &restore(), *death);
        assert!(
            matches!(outcome, Outcome::Restored | Outcome::NothingToDo),
            "{death:?}: {outcome:?}"
        );
    });
}
