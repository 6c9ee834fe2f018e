use super::*;
use crate::decide::tests::*;

#[test]
fn a_drain_waits_until_its_deadline_and_then_does_as_the_request_says() {
    fn overdue(scene: &mut Scene, on_blocked: OnBlocked) {
        (scene.drain(1).progress_at, scene.request.defaults.on_blocked) = (ago(900), on_blocked);
    }
    let judge = |it: &mut Scene| {
        let mut host = it.hosts().remove(0);
        host.pod_waits.extend(host.pods.iter().map(|it| Reason::GoesLast(it.pod.id.clone())));
        if let Some(problem) = ask!(it, settle_drain(&host)) {
            decide!(it, give_up_on(&web(), &id(1), problem));
        }
        format!("{} {}", kinds(it.record().drains.values().map(|it| &it.phase)), it.said())
            .trim()
            .to_owned()
    };
    table(
        || {
            Scene::new("on").with(|it| {
                it.cart(&[1]);
                it.drain(1);
            })
        },
        judge,
        &[
            (|_| {}, "Evicting GoesLast"),
            (|it| it.cluster.pods.clear(), "Empty"),
            (
                |it| {
                    it.cluster.pods.clear();
                    it.drain(1).phase = DrainPhase::Evicting { cordoned: ago(1) };
                },
                "Evicting CordonSettling",
            ),
            (|it| overdue(it, OnBlocked::Fail), "NodeBlocked"),
            (|it| overdue(it, OnBlocked::Skip), "NoProgress"),
            (|it| overdue(it, OnBlocked::Force), "Evicting Forcing"),
            (
                |it| {
                    overdue(it, OnBlocked::Force);
                    it.drain(1).forced = true;
                },
                "NodeBlocked",
            ),
            (
                |it| {
                    overdue(it, OnBlocked::Fail);
                    it.drain(1).pods_left = Some(2);
                },
                "Evicting GoesLast",
            ),
            (
                |it| {
                    overdue(it, OnBlocked::Fail);
                    it.pod(0).deletion_due = Some(NOW);
                },
                "Evicting GoesLast",
            ),
        ],
    );
}

#[test]
fn an_extra_replica_that_fails_ends_the_roll_whatever_the_request_says() {
    let judge = |it: &mut Scene| {
        let (mut host, workload) = (it.hosts().remove(0), WorkloadId::deployment("shop", "cart"));
        let (pod, trouble) = (it.pod(0).id.clone(), "CrashLoopBackOff".to_owned());
        host.pod_waits.push(Reason::ExtraReplica { pod, workload, trouble });
        ask!(it, settle_drain(&host));
        format!("{} {}", it.said(), it.record().new_nodes_at_fault)
    };
    let overdue = || {
        Scene::new("on").with(|it| {
            it.cart(&[1]);
            it.drain(1).progress_at = ago(900);
        })
    };
    table(
        overdue,
        judge,
        &[
            (|_| {}, "ExtraReplicaFails true"),
            (|it| it.request.defaults.on_blocked = OnBlocked::Skip, "ExtraReplicaFails true"),
            (|it| it.drain(1).progress_at = NOW, "ExtraReplica false"),
            (Scene::restore, "Blocked false"),
        ],
    );
}
