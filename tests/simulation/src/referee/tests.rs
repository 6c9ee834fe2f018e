//! The referee against a careless roll, which is played by hand.

use std::cell::Cell;
use std::rc::Rc;

use roll::{Request, Step};

use crate::world::Caller;
use crate::{CLUSTER, Call, World, deployment, group};

fn world() -> World {
    let cart = deployment("shop/cart").on_node("web-1");
    let mut world = World::builder().group(group("web").outdated_nodes(3)).workload(cart).build();
    let (referee, view) = world.judge();
    referee.run_starts(view);
    world
}

fn terminate(world: &mut World, node: &str, max_unavailable: u32) -> Option<&'static str> {
    let mut request = Request::new(CLUSTER);
    request.defaults.max_unavailable = roll::request::Amount::Count(max_unavailable);
    let caller = Caller {
        invocation: 1,
        run: 0,
        step: Step::Terminate,
        since: world.now(),
        terms: Rc::new(super::Terms::new(request, &world.account)),
        journal_seen: Cell::new(None),
        has_claimed: Cell::new(true),
    };
    let instance = world.instance_id(node);
    let call = Call::Terminate { instance: instance.clone(), decrement: true };
    let (referee, view) = world.judge();
    let before = referee.before_write(view, &caller, &call);
    world.account.terminate_instance_in_auto_scaling_group(&instance, true).unwrap();
    let (referee, view) = world.judge();
    referee.wrote(view, &caller, &call, &before);
    world.absorb(Some(&caller));
    world.violation().map(|violation| violation.kind)
}

#[test]
fn a_node_with_a_pod_may_not_be_terminated() {
    let kind = terminate(&mut world(), "web-1", 1);
    assert_eq!(kind, Some("promise 1: we terminated a node that held a pod"));
}

#[test]
fn an_empty_node_may_go_only_above_the_floor() {
    assert_eq!(terminate(&mut world(), "web-2", 1), None);
    let kind = terminate(&mut world(), "web-2", 0);
    assert_eq!(kind, Some("promise 2: usable nodes fell below the floor"));
}

#[test]
fn a_second_decrement_is_caught() {
    let mut world = world();
    terminate(&mut world, "web-2", 1);
    let kind = terminate(&mut world, "web-2", 1);
    assert_eq!(kind, Some("promise 4: desired capacity was decremented twice"));
}

#[test]
fn what_others_do_is_not_held_against_the_roll() {
    let mut world = world();
    world.reclaim("web-1");
    world.cluster_mut().cordon("web-2");
    world.set_bounds("web", 1, 7);
    world.assert_everything_put_back();
    assert_eq!(world.terminations()[0].pods_lost.len(), 1);
}
