//! The fit check against the real scheduler, on seeded clusters that share one control plane.

mod pods;
mod sample;

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use roll::fit::{self, Fit, Layout, Room};
use roll::model::{Pod, PodId};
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
    unschedulable: BTreeMap<String, String>,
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

    let forecasts = survey(&world, &samples, forecast)?;
    let placements = release_as_a_drain_does(&world, &samples)?;

    let node_of = |pod: &Pod| placements[&pod.id.to_string()].as_deref();
    for (sample, forecast) in samples.iter().zip(&forecasts) {
        assert_eq!(forecast.displaced.len(), sample.displaced.len());
        if let Fit::NoPlace(pod, _) = &forecast.verdict {
            assert!(
                forecast.unschedulable.contains_key(&pod.to_string()),
                "{pod} is not unschedulable"
            );
        }
        for pod in &forecast.displaced {
            let Some(node) = node_of(pod) else { continue };
            assert!(node.starts_with(&sample.name), "{} left its cluster for {node}", pod.id);
            let why = forecast.unschedulable.get(&pod.id.to_string());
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

/// Reads as the product does. `look` gets each cluster, and its pods that have no node yet.
fn survey<T>(
    world: &World,
    samples: &[Sample],
    look: impl Fn(&[&Pod], &Layout<'_>) -> T,
) -> Result<Vec<T>> {
    let (adapter, runtime) = (adapter_for(world)?, world.kubernetes());
    let nodes = runtime.block_on(adapter.nodes())?;
    let pods = runtime.block_on(adapter.pods(PodQuery::All))?;
    let volumes = runtime.block_on(adapter.volumes())?;
    let judge = |sample: &Sample| {
        let nodes: Vec<_> =
            nodes.iter().filter(|it| it.labels.get(CLUSTER_KEY) == Some(&sample.name)).collect();
        let own = pods.iter().filter(|pod| pod.id.namespace == sample.name);
        let (running, displaced): (Vec<&Pod>, Vec<&Pod>) = own.partition(|pod| pod.node.is_some());
        look(&displaced, &Layout { nodes, others: Vec::new(), running, volumes: &volumes })
    };
    Ok(samples.iter().map(judge).collect())
}

/// While a gate still keeps the displaced pods from the scheduler.
fn forecast(displaced: &[&Pod], layout: &Layout<'_>) -> Forecast {
    let unschedulable = fit::unschedulable(displaced, layout);
    Forecast {
        verdict: fit::check(displaced, layout),
        unschedulable: unschedulable
            .into_iter()
            .map(|(pod, why)| (pod.to_string(), roll::render::explain(&why)))
            .collect(),
        displaced: displaced.iter().copied().cloned().collect(),
    }
}

/// Lifts the gates in the rounds in which a drain would evict, and then those of the pods that it
/// would have held back, so that the scheduler judges them too.
fn release_as_a_drain_does(world: &World, samples: &[Sample]) -> Result<Placements> {
    let (admin, mut released) = (world.kubernetes(), BTreeSet::new());
    loop {
        let rounds = survey(world, samples, |displaced, layout| {
            let mut gated = displaced.to_vec();
            gated.retain(|pod| !released.contains(&pod.id));
            let rest: Vec<PodId> = gated.iter().map(|pod| pod.id.clone()).collect();
            let mut room = Room::new(&gated, &[], layout);
            gated.retain(|pod| room.why_no_place(pod).is_none());
            (room.admit(&gated).into_iter().cloned().collect::<Vec<_>>(), rest)
        })?;
        let is_last = rounds.iter().all(|(admitted, _)| admitted.is_empty());
        for id in
            rounds.into_iter().flat_map(|(admitted, rest)| if is_last { rest } else { admitted })
        {
            let path = format!("/api/v1/namespaces/{}/pods/{}", id.namespace, id.name);
            admin.patch(&path, &json!({"spec": {"schedulingGates": null}}))?;
            released.insert(id);
        }
        let placements = settled_placements(admin)?;
        if is_last {
            return Ok(placements);
        }
    }
}

fn settled_placements(admin: &Kubernetes) -> Result<Placements> {
    let mut last = None;
    let mut changed_at = Instant::now();
    wait_for("the scheduler to have judged every pod", PATIENCE, || {
        thread::sleep(Duration::from_secs(1));
        let pods = admin.list("/api/v1/pods?labelSelector=role%3Ddisplaced")?;
        let released = pods.iter().filter(|pod| pod["spec"]["schedulingGates"].is_null());
        let seen: Option<Placements> = released.map(placement).collect();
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
    let reasons: Vec<&String> = forecasts.iter().flat_map(|it| it.unschedulable.values()).collect();
    let unplaced = pods.iter().filter(|pod| !was_placed(pod)).count();

    let fitting: Vec<&Forecast> = forecasts.iter().filter(|it| it.verdict == Fit::Fits).collect();
    let tight: Vec<_> = forecasts.iter().filter(|it| matches!(it.verdict, Fit::Tight(_))).collect();
    let missed_among =
        |them: &[&Forecast]| them.iter().filter(|it| !it.displaced.iter().all(&was_placed)).count();
    let hopeless = forecasts.len() - fitting.len() - tight.len();
    let missed = missed_among(&fitting);

    println!(
        "{CLUSTERS} clusters: {} fit, {} tight, {hopeless} no place.",
        fitting.len(),
        tight.len()
    );
    println!(
        "The scheduler left a pod unplaced in {missed} of those that fit ({:.1}%), and in {} of the tight.",
        100.0 * missed as f64 / fitting.len() as f64,
        missed_among(&tight)
    );
    println!(
        "Of {} pods, {unplaced} stayed unplaced, and {} were said to have no place.",
        pods.len(),
        reasons.len()
    );
    assert!(fitting.len() >= 30 && hopeless >= 30, "both verdicts must be common");
    assert!(
        missed * 20 <= fitting.len(),
        "at most 5% of the clusters that fit may leave a pod out"
    );
    for obstacle in OBSTACLES {
        assert!(reasons.iter().any(|why| why.contains(obstacle)), "no reason has {obstacle:?}");
    }
}
