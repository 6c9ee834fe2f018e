//! One request rolls a system group, two web groups and a StatefulSet's group, each in its own way.

use aws_model::EventKind;
use sandbox::{Image, NodeGroup, Pod, Workload, World};
use serde_json::{Value, json};

use crate::rig::Test;
use crate::rig::cli::{Launch, noderoll};
use crate::rig::hook::Hook;
use crate::rig::scene::{cart, ensure_rolled, has_cordoned_node};
use crate::rig::stack::deploy;

const SET: &str = "data/store";

fn cluster() -> anyhow::Result<World> {
    let names =
        ["system", "web-a", "web-b", "store"].map(|it| format!("{it}-{:08x}", fastrand::u32(..)));
    let [system, a, b, store] = names.each_ref().map(String::as_str);
    let groups = [(system, 2), (a, 1), (b, 1), (store, 2)]
        .map(|(it, size)| NodeGroup::new(it, size).zones(1));
    (groups.into_iter().fold(World::builder(), |it, group| it.group(group)))
        .workload(Workload::deployment("kube-system/dns").replicas(2).in_group(system))
        .workload(cart().in_group(a))
        .workload(Workload::stateful_set(SET).replicas(2).one_per_node().in_group(store))
        .build()
}

#[test]
fn the_cli_rolls_each_group_in_its_turn() -> Test {
    let world = cluster()?;
    let hook = Hook::new(&world)?;
    roll_in_turns(&world, &[], &hook, hook.as_command("beforeDrain")?)
}

#[test]
fn the_stack_rolls_each_group_in_its_turn() -> Test {
    let world = cluster()?;
    let hook = Hook::new(&world)?;
    let stack = deploy(&world, json!({}), &[("HookFunctions", &Hook::arn())])?;
    let hooks = hook.as_function(&world, "beforeDrain")?;
    roll_in_turns(&world, &["--stack", &stack.name], &hook, hooks)
}

fn roll_in_turns(world: &World, route: &[&str], hook: &Hook, hooks: Value) -> Test {
    let command = |args: &[&str], fields: Value| noderoll(world, &[args, route].concat(), fields);
    world.publish_template_version(Image::Good)?;
    let (observer, events_before) = (world.observe()?, world.instance_events().len());
    let request = json!({"maxSurge": "100%", "overrides": [
        {"groups": ["system-*"], "order": -1, "maxSurge": 1},
        {"groups": ["store-*"], "order": 1, "pauseBetweenNodes": "1s", "hooks": hooks},
        {"groups": ["gpu-*"], "maxSurge": 1},
    ]});

    let unknown = if route.is_empty() { "command" } else { "function" };
    for (field, value, place) in [
        ("hooks", json!([{"at": "beforeDrain", unknown: "other"}]), format!("hooks[0].{unknown}")),
        ("hooks", json!([{"at": "later"}]), "hooks[0].at".to_owned()),
        ("order", json!("last"), "order".to_owned()),
    ] {
        let mut bad = request.clone();
        bad["overrides"][1][field] = value;
        let refused = command(&["run"], bad)?.finish()?;
        refused.exits(2)?;
        refused.fails_naming(&format!("overrides[1].{place}: "))?;
    }
    let plan = command(&["plan"], request.clone())?.finish()?.ends(0, "planned")?["plan"].take();
    let orders = plan["groups"].as_array().into_iter().flatten().map(|it| it["order"].clone());
    assert_eq!(orders.collect::<Value>(), json!([-1, 0, 0, 1]), "{plan:#}");
    assert!(plan["warnings"].to_string().contains("gpu-*"), "{plan:#}");

    let mut run = command(&["run"], request)?.start()?;
    let mut passed = Vec::new();
    for _ in 0..2 {
        let members = world.pods_of(SET);
        let waiting = || -> Vec<Value> {
            hook.questions().into_iter().filter(|it| !passed.contains(&it["node"])).collect()
        };
        run.until("the hook to be asked a third time", || Ok(waiting().len() > 2))?;
        let node = waiting()[0]["node"].clone();
        let name = node.as_str().unwrap_or_default();
        let member = members.iter().find(|it| it.node.as_deref() == Some(name));
        let stays =
            |it: &Pod| world.pods_of(SET).iter().any(|now| now.uid == it.uid && now.is_serving());
        assert!(member.is_some_and(stays), "{name} lost its member");
        assert!(!has_cordoned_node(world)?, "a drain began before the hook had said so");
        let status = command(&["status"], json!({}))?.finish()?.exits(0)?;
        assert!(
            status["running"]["waits"].to_string().contains("2 shards [2J are moving"),
            "{status:#}"
        );
        hook.let_pass(name)?;
        passed.push(node);
    }
    run.wait()?.ends(0, "rolled")?;

    ensure_rolled(world, &observer)?;
    let events = world.instance_events().split_off(events_before);
    let story = events.iter().filter_map(|it| match it.kind {
        EventKind::Launched => Some(format!("+{}", &it.instance.group[..3])),
        EventKind::Terminating { .. } => Some(format!("-{}", &it.instance.group[..3])),
        _ => None,
    });
    assert_eq!(
        story.collect::<Vec<_>>().join(" "),
        "+sys -sys +sys -sys +web +web -web -web +sto -sto +sto -sto"
    );
    Ok(())
}
