//! The simulation guards how many pods a pass reads. This guards the bytes behind each such read.

mod protobuf;

use std::ops::Range;

use anyhow::Result;
use kubernetes::Kubernetes;
use roll::model::{NodeName, Pod, Selector};
use roll::{Cluster, PodQuery};
use sandbox::World;
use serde_json::json;

use crate::contract::adapter_for;

const NODES: usize = 20;
const PODS_PER_NODE: usize = 3;
const PAGE: usize = 500;

/// One test, since the API server is slow to start. Each part adds to the pods before it.
#[test]
fn pods_are_read_whole_and_in_few_bytes() -> Result<()> {
    let world = World::builder().api_server_only().build()?;
    let adapter = adapter_for(&world)?;
    only_the_pods_that_were_asked_for_are_sent(&world, &adapter)?;
    protobuf::gives_the_same_pods_as_json(&world, &adapter)?;
    protobuf::gives_the_words_of_a_refusal(&world)?;
    a_large_list_arrives_compressed_and_with_every_page(&world, &adapter)
}

fn add_pods(world: &World, indices: Range<usize>) -> Result<()> {
    for index in indices {
        let labels = json!({"app": format!("app-{}", index / PODS_PER_NODE)});
        world.kubernetes().create(&json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"namespace": "default", "name": format!("pod-{index}"), "labels": labels},
            "spec": {
                "nodeName": format!("node-{}", index % NODES),
                "containers": [{"name": "main", "image": "app"}],
            },
        }))?;
    }
    Ok(())
}

/// The pods, and the bytes that they took on the wire.
fn read(world: &World, adapter: &Kubernetes, query: PodQuery<'_>) -> Result<(Vec<Pod>, f64)> {
    let before = world.pod_bytes_served()?;
    let pods = world.kubernetes().block_on(adapter.pods(query))?;
    Ok((pods, world.pod_bytes_served()? - before))
}

fn only_the_pods_that_were_asked_for_are_sent(world: &World, adapter: &Kubernetes) -> Result<()> {
    add_pods(world, 0..NODES * PODS_PER_NODE)?;
    let (all, all_bytes) = read(world, adapter, PodQuery::All)?;
    let selector = Selector::from_labels(&[("app".to_owned(), "app-1".to_owned())].into());
    let of_workload =
        read(world, adapter, PodQuery::Matching { namespace: "default", selector: &selector })?;
    let on_node = read(world, adapter, PodQuery::OnNode(&NodeName::new("node-1")))?;
    let before = world.pod_bytes_served()?;
    let size = world.kubernetes().block_on(adapter.size())?;
    let counting_bytes = world.pod_bytes_served()? - before;

    assert_eq!((all.len(), size.pods), (NODES * PODS_PER_NODE, all.len() as u64));
    let share = 0.5 * all_bytes / NODES as f64..1.5 * all_bytes / NODES as f64;
    for (pods, bytes) in [of_workload, on_node] {
        assert_eq!(pods.len(), PODS_PER_NODE);
        assert!(share.contains(&bytes), "{bytes} bytes of {all_bytes}");
    }
    assert!(counting_bytes < share.end, "counting the pods took {counting_bytes} bytes");
    Ok(())
}

/// The API server compresses only a reply of over 128 KB, so one node's pods show the plain size.
fn a_large_list_arrives_compressed_and_with_every_page(
    world: &World,
    adapter: &Kubernetes,
) -> Result<()> {
    add_pods(world, NODES * PODS_PER_NODE..PAGE + 1)?;
    let (few, few_bytes) = read(world, adapter, PodQuery::OnNode(&NodeName::new("node-1")))?;
    let (all, all_bytes) = read(world, adapter, PodQuery::All)?;

    assert_eq!(all.iter().filter(|it| it.id.name.starts_with("pod-")).count(), PAGE + 1);
    let plain = few_bytes / few.len() as f64 * all.len() as f64;
    assert!(all_bytes < plain / 4.0, "{all_bytes} bytes, and {plain} without compression");
    Ok(())
}
