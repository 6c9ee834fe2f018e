use super::*;
use crate::decide::tests::*;

fn needs_cpu(pod: &mut Pod, amount: i64) {
    pod.needs.requests.insert("cpu".to_owned(), amount);
}

fn lack(scene: &mut Scene) -> String {
    let (view, mut known) = (scene.view(), scene.known());
    let lack = scene.ask_with(&mut known, |roll, input, _, known| {
        input.read_missing([name(1)].iter(), &mut known.pods)?;
        lack_of_room(roll, input, &view, &view.instances[0], known)
    });
    kinds(lack.unwrap())
}

#[test]
fn a_drain_starts_only_if_the_pods_have_somewhere_to_go() {
    table(
        || Scene::new("on").with(|it| it.cart(&[1, 1])),
        lack,
        &[
            (|_| {}, ""),
            (|it| needs_cpu(it.pod(0), 1001), "NoPlace"),
            (|it| it.cluster.pods.iter_mut().for_each(|pod| needs_cpu(pod, 600)), "Tight"),
            (
                |it| {
                    needs_cpu(it.pod(0), 1001);
                    it.pod(0).runs_once = true;
                },
                "",
            ),
            (
                |it| {
                    *it.pod(0).needs.node_selector = label(ZONE_LABEL, "a");
                    it.instance(2).zone = Zone::new("b");
                },
                "NoSpareInZone",
            ),
            (
                |it| {
                    it.record().phase = GroupPhase::Shrinking;
                    it.disruption().unschedulable = true;
                },
                "KeptForRoom",
            ),
            (
                |it| {
                    *it = Scene::new("o");
                    it.cart(&[1]);
                    it.request.defaults.max_surge = Count(0);
                },
                "",
            ),
        ],
    );
}

#[test]
fn all_pods_are_read_only_if_the_spares_do_not_do() {
    let reads_all = |it: &mut Scene| {
        lack(it);
        it.reads.contains(&Read::EveryPod())
    };
    table(
        || Scene::new("on").with(|it| it.cart(&[1])),
        reads_all,
        &[(|_| {}, false), (|it| needs_cpu(it.pod(0), 1001), true)],
    );
}
