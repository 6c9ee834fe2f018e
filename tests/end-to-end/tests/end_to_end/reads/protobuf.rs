//! Holds our protobuf tags against the real API server.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::{fs, thread};

use anyhow::{Context, Result};
use kubernetes::{Kubernetes, Proxy};
use roll::{Cluster, Error, PodQuery};
use sandbox::World;
use serde_json::{Value, json};

use super::read;

/// Between them they set every field that we read, each where it shows in the model.
const SAMPLES: &str = include_str!("pods.json");
const PODS: &str = "/api/v1/namespaces/default/pods";

pub fn gives_the_same_pods_as_json(world: &World, adapter: &Kubernetes) -> Result<()> {
    add_samples(world)?;
    let (pods, bytes) = read(world, adapter, PodQuery::All)?;
    let list = world.kubernetes().get("/api/v1/pods")?.to_string();
    // Neither is compressed, so JSON cannot have been sent, even on a second try.
    assert!(bytes < 0.8 * list.len() as f64, "{bytes} bytes, and {} as JSON", list.len());
    let leaving = pods.iter().find(|it| it.id.name == "leaving").context("no pod is leaving")?;
    assert!(leaving.deletion_due.is_some() && leaving.named_its_node);

    let in_json = ("application/json", list);
    let unreadable = ("application/vnd.kubernetes.protobuf", "k8s\0".to_owned());
    for replies in [vec![in_json.clone()], vec![unreadable, in_json]] {
        let server = serve(replies)?;
        let adapter = adapter_with(world, |config| {
            config["clusters"][0]["cluster"]["server"] = json!(server);
            config["users"][0]["user"] = json!({});
        })?;
        let from_json = world.kubernetes().block_on(adapter.pods(PodQuery::All))?;
        assert_eq!(pods.len(), from_json.len());
        for (pod, expected) in pods.iter().zip(&from_json) {
            assert_eq!(pod, expected);
        }
    }
    Ok(())
}

pub fn gives_the_words_of_a_refusal(world: &World) -> Result<()> {
    let adapter = adapter_with(world, |config| config["users"][0]["user"]["as"] = json!("other"))?;
    let refusal = world.kubernetes().block_on(adapter.pods(PodQuery::All)).unwrap_err();
    let words = r#"users "other" is forbidden"#;
    assert!(
        matches!(&refusal, Error::Denied { cause, .. } if cause.starts_with(words)),
        "{refusal}"
    );
    Ok(())
}

fn add_samples(world: &World) -> Result<()> {
    let admin = world.kubernetes();
    admin.create(&json!({
        "apiVersion": "node.k8s.io/v1",
        "kind": "RuntimeClass",
        "metadata": {"name": "heavy"},
        "handler": "heavy",
        "overhead": {"podFixed": {"cpu": "10m"}},
    }))?;
    for mut pod in serde_json::from_str::<Vec<Value>>(SAMPLES)? {
        pod["apiVersion"] = json!("v1");
        pod["kind"] = json!("Pod");
        pod["metadata"]["namespace"] = json!("default");
        admin.create(&pod)?;
        let name = pod["metadata"]["name"].as_str().context("a sample has no name")?;
        admin.patch(&format!("{PODS}/{name}/status"), &json!({"status": pod["status"]}))?;
    }
    admin.delete(&format!("{PODS}/leaving"))
}

/// The product's client, on a changed copy of its kubeconfig.
fn adapter_with(world: &World, change: impl FnOnce(&mut Value)) -> Result<Kubernetes> {
    let mut config: Value = serde_json::from_slice(&fs::read(world.product_kubeconfig())?)?;
    change(&mut config);
    let path = world.folder().join("changed.kubeconfig");
    fs::write(&path, config.to_string())?;
    let cluster = world.cluster();
    let adapter = world.kubernetes().block_on(Kubernetes::from_kubeconfig(
        Some(path.as_path()),
        None,
        &cluster.endpoint,
        cluster.certificate_authority.as_bytes(),
        &Proxy::none(),
    ))?;
    Ok(adapter)
}

/// The URL of a server that gives these content types and bodies in turn, whatever is asked.
fn serve(replies: Vec<(&'static str, String)>) -> Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || -> io::Result<()> {
        for (content_type, body) in replies {
            let (mut client, _) = listener.accept()?;
            for line in BufReader::new(&client).lines() {
                if line?.is_empty() {
                    break;
                }
            }
            let reply = format!(
                "HTTP/1.1 200 OK\r\ncontent-type: {content_type}\r\ncontent-length: {}\r\n\
                 connection: close\r\n\r\n{body}",
                body.len()
            );
            client.write_all(reply.as_bytes())?;
        }
        Ok(())
    });
    Ok(url)
}
