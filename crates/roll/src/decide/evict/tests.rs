use super::extra_replica::{plan_extra_replicas, spent_replicas};
use super::round::pick;
use super::*;
use crate::decide::tests::*;
use crate::decide::workloads::recovery::recount_workloads;

/// One round, as CordonAndDrain runs it: the pods that are evicted, then why the others stay.
fn round(scene: &mut Scene, effect: fn() -> Effect) -> String {
    let known = &mut scene.known();
    known.workloads = ask!(scene, recount_workloads(&known.budgets));
    let mut hosts = scene.hosts();
    let (due, mut waits) = due_pods(&scene.input(), &hosts);
    ask!(scene, plan_extra_replicas(&due), &mut known.workloads);
    ask!(scene, count_hopeful(&due), known);
    let round = ask!(scene, pick(&hosts, &due), known);
    let actions = decide!(scene, intend_evictions(&round, known));
    assert_eq!(scene.out.has_intent, !actions.is_empty());
    let evicted = names(round.departures.iter().map(|(it, _)| &it.pod.id.name));
    let effects = actions.iter().map(|_| effect()).collect();
    let (more, progressed) = decide!(scene, after_round(round, effects, known));
    waits.extend(more);
    note_round(&mut hosts, waits, &progressed);
    let reasons = hosts[0].pod_waits.iter().filter(|it| !matches!(it, Reason::ShuttingDown(_)));
    format!("{evicted} {}", kinds(reasons)).trim().to_owned()
}

fn evicted(scene: &mut Scene) -> String {
    round(scene, || Effect::Made)
}

fn draining(kind: &str, nodes: &[usize]) -> Scene {
    Scene::new("on").with(|it| {
        it.workload(kind, "cart", nodes);
        it.drain(1);
    })
}

#[test]
fn a_workload_loses_no_more_pods_than_it_can_spare() {
    table(
        || draining("Deployment", &[1, 1, 2]),
        evicted,
        &[
            (|_| {}, "cart-0 Paced"),
            (|it| *it = draining("Deployment", &[1, 1, 1, 2, 2, 2, 2, 2]), "cart-0 cart-1 Paced"),
            (|it| _ = it.budget(2), "cart-0 cart-1"),
            (|it| _ = it.budget(1), "cart-0 BudgetClosed"),
            (|it| _ = it.budget(0), "BudgetClosed BudgetClosed"),
            (
                |it| {
                    it.budget(0);
                    it.drain(1).forced = true;
                },
                "cart-0 Paced",
            ),
            (
                |it| {
                    it.disruption();
                    it.pod(2).ready = false;
                },
                "Paced Paced",
            ),
            (|it| it.pod(1).ready = false, "cart-1 cart-0"),
            (Scene::disturb_many, "ManyMoving ManyMoving"),
        ],
    );
}

#[test]
fn a_stateful_set_loses_one_member_at_a_time_and_keeps_its_majority() {
    table(
        || draining("StatefulSet", &[1, 1, 2]),
        evicted,
        &[
            (|it| _ = it.budget(2), "cart-0 Paced"),
            // On a new node it counts as one of ours that is not back yet.
            (|it| it.pod(2).ready = false, "Paced Paced"),
            (|it| (it.pod(2).ready, it.member(2).new) = (false, false), "PodBlocks PodBlocks"),
            (|it| it.cluster.workloads[0].is_updating = true, "PodBlocks PodBlocks"),
        ],
    );
}

#[test]
fn a_member_that_is_forced_out_behind_a_sick_one_is_reported_and_not_awaited() {
    let mut scene = draining("StatefulSet", &[2, 1, 2]).with(|it| {
        (it.pod(0).ready, it.member(2).new, it.drain(1).forced) = (false, false, true);
        it.cluster.workloads[0].is_ordered = true;
    });
    let (known, hosts) = (&mut scene.known(), scene.hosts());
    let (due, _) = due_pods(&scene.input(), &hosts);
    ask!(scene, count_hopeful(&due), known);
    let round = ask!(scene, pick(&hosts, &due), known);
    decide!(scene, intend_evictions(&round, known));
    assert_eq!(
        (scene.said().as_str(), scene.roll.awaited().count()),
        ("ForcedBehindSickMember Forced", 0)
    );
}

#[test]
fn a_pod_leaves_in_its_turn_and_only_with_a_place_to_go() {
    let base = || draining("Deployment", &[1]).with(|it| it.workload("Deployment", "dns", &[1]));
    table(
        base,
        evicted,
        &[
            (|_| {}, "cart-0 dns-0"),
            (|it| it.pod(1).priority = i32::MAX, "cart-0 GoesLast"),
            (|it| it.pod(1).runs_once = true, "cart-0 RunsOnce"),
            (|it| it.pod(1).controller = None, "cart-0 PodBlocks"),
            (|it| (it.pod(1).ready, it.pod(1).created_at) = (false, NOW), "cart-0 PodStarting"),
            (|it| it.drain(1).phase.uncordon(), "CordonSettling CordonSettling"),
            (|it| it.node(2, |node| node.unschedulable = true), "NoPlace NoPlace"),
            (
                |it| {
                    it.cluster
                        .pods
                        .iter_mut()
                        .for_each(|pod| *pod.needs.requests = [("cpu".to_owned(), 600)].into())
                },
                "cart-0 AwaitsRoom",
            ),
            (Scene::local_volume, "dns-0 LocalVolume"),
            (
                |it| {
                    it.local_volume();
                    it.request.defaults.delete_local_volumes = true;
                },
                "dns-0 GoesWithNode",
            ),
        ],
    );
    assert_eq!(
        round(&mut draining("Deployment", &[1]), || Effect::Refused(refused())),
        "cart-0 EvictionRefused"
    );
}

#[test]
fn the_only_replica_waits_for_an_extra_one_where_that_can_be_had() {
    fn second(scene: &mut Scene) {
        *scene = draining("Deployment", &[1, 2]);
        let planned = Scaled::planned(
            WorkloadId::deployment("shop", "cart"),
            1,
            Some(&Uid::new("cart-0")),
            NOW,
        );
        scene.roll.scaled.push(Scaled { state: Scaling::Applied, ..planned });
    }
    let base =
        || draining("Deployment", &[1]).with(|it| it.request.defaults.surge_workloads = true);
    table(
        base,
        evicted,
        &[
            (|_| {}, "ExtraReplica"),
            (second, "cart-0"),
            (
                |it| {
                    second(it);
                    it.pod(1).ready = false;
                },
                "ExtraReplica",
            ),
            (|it| _ = it.drain(1).surged.insert(Uid::new("cart-0")), "ExtraReplicaRemoved"),
            (|it| it.cluster.workloads[1].recreates = true, "cart-0"),
            (|it| it.cluster.autoscaled.push(WorkloadId::deployment("shop", "cart")), "cart-0"),
            (|it| it.request.defaults.surge_workloads = false, "cart-0"),
        ],
    );
    let spent = |it: &mut Scene| {
        let hosts = it.hosts();
        spent_replicas(&it.roll, &hosts).len()
    };
    table(
        || base().with(second),
        spent,
        &[(|_| {}, 0), (|it| it.pod(0).deletion_due = Some(NOW), 1)],
    );
}
