//! The requests of docs/recipes.md, as they stand there. The sandbox runs the metrics gate.

use roll::Outcome;
use roll::model::HookAnswer::{Proceed, Wait};
use serde_json::{Map, Value};
use simulation::{Image, RequestSpec, World, deployment, group, job, request, span, stateful_set};

use crate::verdict::*;

fn recipe(heading: &str) -> RequestSpec {
    let (_, section) = include_str!("../../../../docs/recipes.md").split_once(heading).unwrap();
    let block = section.split("```").nth(1).unwrap().trim_start_matches("json");
    let fields: Map<String, Value> = serde_json::from_str(block).unwrap();
    fields.into_iter().fold(request(), |it, (name, value)| it.set(&name, value))
}

#[test]
fn brokers_go_last_and_each_only_when_the_one_before_has_caught_up() {
    const KAFKA: &str = "data/kafka";
    let brokers = stateful_set(KAFKA).replicas(3).anti_affinity().volume("10s").startup_time("15m");
    let mut world = World::builder()
        .group(group("kafka-c4e8").outdated_nodes(3).zones(1))
        .group(group("system-7f3a").outdated_nodes(2))
        .group(group("web").outdated_nodes(2))
        .workload(brokers.in_group("kafka-c4e8"))
        .build();
    // A broker is ready long before its partitions are in sync.
    world.answer_hooks(|world, _, _| match world.evictions_of(KAFKA).last() {
        Some(it) if world.now() < it.at + span("1h") => Wait("12 partitions lag".to_owned()),
        _ => Proceed,
    });

    let report = world.roll(recipe("## Stateful groups"));

    assert_ended(&world, &report, Outcome::Rolled, 0);
    let order: String = world.terminations().iter().map(|it| &it.group[..1]).collect();
    assert_eq!(order, "sswwkkk");
    assert!(world.evictions_of(KAFKA).windows(2).all(|it| it[1].at >= it[0].at + span("1h")));
    assert_eq!(world.cluster().fewest_ready_pods(KAFKA), 2);
    assert_no_harm(&mut world);
}

#[test]
fn gpu_nodes_roll_with_no_extra_instance_and_training_finishes() {
    const GPU: &str = "gpu-2b9d";
    let nodes = group(GPU).outdated_nodes(3).gpus(1).new_image(Image::LateGpu(span("20m")));
    let mut world = World::builder()
        .group(nodes)
        .workload(job("ml/train", "4h").gpus(1))
        .workload(deployment("ml/serve").gpus(1))
        .build();

    let report = world.roll(recipe("## GPU groups"));

    assert_ended(&world, &report, Outcome::Rolled, 0);
    assert!(world.outdated_nodes(GPU).is_empty() && world.evictions_of("ml/train").is_empty());
    assert_eq!((world.peak_instances(GPU), world.hook_calls().len()), (3, 3));
    assert_no_harm(&mut world);
}
