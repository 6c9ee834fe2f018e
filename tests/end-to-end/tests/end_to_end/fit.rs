//! The fit check against the real scheduler, on seeded clusters that share one control plane.

mod pods;
mod sample;

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use roll::fit::{self, Fit, Layout};
use roll::model::Pod;
use roll::{Cluster, PodQuery};
use sandbox::{Kubernetes, Timings, World, wait_for, wait_until};
use serde_json::{Value, json};

use self::sample::{CLUSTER_KEY, Sample};
use crate::contract::adapter_for;

const CLUSTERS: u64 = 200;
const BATCHES: usize = 8;
const PATIENCE: Duration = Duration::from_secs(300);
/// Longer than the scheduler's first back-offs, after which one pod may follow another.
const QUIET: Duration = Duration::from_secs(4);
/// Each must be among the reasons given, or the samples do not put it to the test.
const OBSTACLES: [&str; 10] = [
    " cpu",
    " memory",
    pods::GPU,
    "cordoned",
    "untolerated taint",
    "node selector or affinity",
    "another zone than its volume",
    "its pod affinity",
    "its pod anti-affinity",
    "another pod's anti-affinity",
];

/// What the fit check said of one cluster.
struct Forecast {
    verdict: Fit,
    displaced: Vec<Pod>,
    /// Why, by `namespace/name`.
    homeless: BTreeMap<String, String>,
}

/// For each displaced pod, by `namespace/name`, the node that the scheduler chose.
type Placements = BTreeMap<String, Option<String>>;

#[test]
fn no_pod_said_to_have_no_place_is_placed_by_the_scheduler() -> Result<()> {
    // No pod needs to start, and the victim of a preemption goes at once.
    let timings = Timings {
        pod_start: Duration::from_secs(3600),
        pod_stop: Duration::ZERO,
        ..Timings::default()
    };
    let world = World::builder().timings(timings).build()?;
    let admin = world.kubernetes();
    let samples: Vec<Sample> = (0..CLUSTERS).map(Sample::draw).collect();
    create(admin, &samples)?;

    let forecasts = forecast(&world, &samples)?;
    in_batches(&samples, |sample| {
        for pod in &sample.displaced {
            let name = pod["metadata"]["name"].as_str().unwrap_or_default();
            let path = format!("/api/v1/namespaces/{}/pods/{name}", sample.name);
            admin.patch(&path, &json!({"spec": {"schedulingGates": null}}))?;
        }
        Ok(())
    })?;
    let placements = settled_placements(admin)?;

    let node_of = |pod: &Pod| placements[&pod.id.to_string()].as_deref();
    for (sample, forecast) in samples.iter().zip(&forecasts) {
        if let Fit::NoPlace(pod, _) = &forecast.verdict {
            assert!(forecast.homeless.contains_key(&pod.to_string()), "{pod} is not homeless");
        }
        for pod in &forecast.displaced {
            let Some(node) = node_of(pod) else { continue };
            assert!(node.starts_with(&sample.name), "{} left its cluster for {node}", pod.id);
            let why = forecast.homeless.get(&pod.id.to_string());
            assert!(why.is_none(), "{} went to {node}, despite {why:?}, in\n{sample}", pod.id);
        }
    }
    let residents = admin.list("/api/v1/pods?labelSelector=role%3Dresident")?;
    let survivors = residents.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
    let preempted = samples.iter().map(|it| it.residents.len()).sum::<usize>() - survivors.count();
    assert!(preempted > 0, "no sample made the scheduler preempt");
    assess(&forecasts, |pod| node_of(pod).is_some());
    Ok(())
}

fn in_batches(samples: &[Sample], work: impl Fn(&Sample) -> Result<()> + Sync) -> Result<()> {
    let work = &work;
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for batch in samples.chunks(samples.len().div_ceil(BATCHES)) {
            workers.push(scope.spawn(move || batch.iter().try_for_each(work)));
        }
        workers.into_iter().try_for_each(|worker| worker.join().expect("no worker panics"))
    })
}

fn create(admin: &Kubernetes, samples: &[Sample]) -> Result<()> {
    let create_all =
        |objects: &[Value]| objects.iter().try_for_each(|object| admin.create(object).map(drop));
    create_all(&pods::priority_classes())?;
    in_batches(samples, |sample| create_all(&sample.ground))?;
    in_batches(samples, |sample| {
        create_all(&sample.residents)?;
        create_all(&sample.displaced)
    })?;
    wait_until("the nodes to lose their first taint", PATIENCE, || {
        let is_new =
            |node: &Value| node["spec"].to_string().contains("node.kubernetes.io/not-ready");
        Ok(!admin.list("/api/v1/nodes")?.iter().any(is_new))
    })
}

/// Reads as the product does, while a gate still keeps the displaced pods from the scheduler.
fn forecast(world: &World, samples: &[Sample]) -> Result<Vec<Forecast>> {
    let (adapter, runtime) = (adapter_for(world)?, world.kubernetes());
    let nodes = runtime.block_on(adapter.nodes())?;
    let pods = runtime.block_on(adapter.pods(PodQuery::All))?;
    let volumes = runtime.block_on(adapter.volumes())?;
    let judge = |sample: &Sample| {
        let nodes: Vec<_> =
            nodes.iter().filter(|it| it.labels.get(CLUSTER_KEY) == Some(&sample.name)).collect();
        let own = pods.iter().filter(|pod| pod.id.namespace == sample.name);
        let (running, displaced): (Vec<&Pod>, Vec<&Pod>) = own.partition(|pod| pod.node.is_some());
        assert_eq!(displaced.len(), sample.displaced.len());
        let layout = Layout { nodes, others: Vec::new(), running, volumes: &volumes };
        let homeless = fit::homeless(&displaced, &layout);
        Forecast {
            verdict: fit::check(&displaced, &layout),
            homeless: homeless.into_iter().map(|(pod, why)| (pod.to_string(), why)).collect(),
            displaced: displaced.into_iter().cloned().collect(),
        }
    };
    Ok(samples.iter().map(judge).collect())
}

fn settled_placements(admin: &Kubernetes) -> Result<Placements> {
    let mut last = None;
    let mut changed_at = Instant::now();
    wait_for("the scheduler to have judged every pod", PATIENCE, || {
        thread::sleep(Duration::from_secs(1));
        let pods = admin.list("/api/v1/pods?labelSelector=role%3Ddisplaced")?;
        let seen: Option<Placements> = pods.iter().map(placement).collect();
        if seen != last {
            (last, changed_at) = (seen, Instant::now());
        }
        Ok(last.clone().filter(|_| changed_at.elapsed() >= QUIET))
    })
}

/// `None` until the scheduler has tried. A node at which it preempts counts as its choice.
fn placement(pod: &Value) -> Option<(String, Option<String>)> {
    let text = |pointer: &str| pod.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    let name = format!("{}/{}", text("/metadata/namespace")?, text("/metadata/name")?);
    let node = text("/spec/nodeName").or_else(|| text("/status/nominatedNodeName"));
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    let was_refused = conditions.any(|condition| condition["reason"] == "Unschedulable");
    (node.is_some() || was_refused).then_some((name, node))
}

/// Prints how often the check was too hopeful, and makes sure that the samples were varied.
fn assess(forecasts: &[Forecast], was_placed: impl Fn(&Pod) -> bool) {
    let pods: Vec<&Pod> = forecasts.iter().flat_map(|it| &it.displaced).collect();
    let reasons: Vec<&String> = forecasts.iter().flat_map(|it| it.homeless.values()).collect();
    let unplaced = pods.iter().filter(|pod| !was_placed(pod)).count();
    let unmodelled = pods.iter().filter(|pod| pod.needs.unmodelled && !was_placed(pod)).count();
    let fitting: Vec<&Forecast> = forecasts.iter().filter(|it| it.verdict == Fit::Fits).collect();
    let tight = forecasts.iter().filter(|it| matches!(it.verdict, Fit::Tight(_))).count();
    let hopeless = forecasts.len() - fitting.len() - tight;
    let missed = fitting.iter().filter(|it| !it.displaced.iter().all(&was_placed)).count();

    println!("{CLUSTERS} clusters: {} fit, {tight} tight, {hopeless} no place.", fitting.len());
    println!(
        "In {missed} of those that fit ({:.1}%), the scheduler left a pod unplaced.",
        100.0 * missed as f64 / fitting.len() as f64
    );
    println!(
        "Of {} pods, {unplaced} stayed unplaced: {} were said to have no place, and {unmodelled} \
         have an unmodelled constraint.",
        pods.len(),
        reasons.len()
    );
    assert!(fitting.len() >= 30 && hopeless >= 30, "both verdicts must be common");
    assert!(missed * 2 < fitting.len(), "most clusters that fit must have their pods placed");
    assert!(unmodelled > 0, "no pod with an unmodelled constraint stayed unplaced");
    for obstacle in OBSTACLES {
        assert!(reasons.iter().any(|why| why.contains(obstacle)), "no reason has {obstacle:?}");
    }
}
