use super::deadline::await_nodes;
use super::*;
use crate::decide::tests::*;

#[test]
fn a_new_node_is_checked_once_it_offers_what_the_old_ones_did() {
    let judge = |it: &mut Scene| {
        let view = it.view();
        let waiting = ask!(it, prove_nodes(&view));
        names(
            [kind(&it.member(2).phase), kinds(waiting.iter().map(|(_, why)| why)), it.said()]
                .iter()
                .filter(|it| !it.is_empty()),
        )
    };
    table(
        || Scene::new("os"),
        judge,
        &[
            (|_| {}, "Checked"),
            (|it| it.kill(2), "Starting NotReady"),
            (|it| it.instance(2).protected = false, "Starting Unprotected"),
            (
                |it| {
                    it.instance(2).protected = false;
                    it.restore();
                },
                "Checked",
            ),
            (|it| _ = it.record().profile.csi_drivers.insert("ebs".to_owned()), "Starting Lacks"),
            (
                |it| _ = it.record().profile.resources.insert("nvidia.com/gpu".to_owned()),
                "Starting Lacks",
            ),
            (|it| it.cluster.daemon_sets.push(DaemonSet::default()), "Starting DaemonAbsent"),
            (
                |it| {
                    it.workload("DaemonSet", "cni", &[2]);
                    it.pod(0).ready = false;
                },
                "Starting DaemonNotReady",
            ),
            // The control plane has been upgraded to 1.34 meanwhile.
            (|it| it.node(2, |node| node.kubelet_version = "v1.34.2".to_owned()), "Checked"),
            (
                |it| it.node(2, |node| node.kubelet_version = "v1.35.0".to_owned()),
                "Starting KubeletTooNew",
            ),
        ],
    );
}

#[test]
fn a_group_waits_for_new_nodes_until_its_deadline() {
    fn overdue(scene: &mut Scene) {
        scene.record().progress_at = ago(900);
    }
    fn unlaunched(scene: &mut Scene) {
        scene.group().instances.pop();
    }
    let judge = |it: &mut Scene| {
        let view = it.view();
        ask!(it, await_nodes(&view, Vec::new()));
        it.said()
    };
    table(
        || Scene::new("oob"),
        judge,
        &[
            (|_| {}, "NoRoom"),
            (unlaunched, "NotLaunched"),
            (
                |it| {
                    unlaunched(it);
                    it.failure = Some("no capacity".to_owned());
                },
                "LaunchFails",
            ),
            (overdue, "NoUsableNode NoRoom"),
            (
                |it| {
                    overdue(it);
                    it.pause();
                },
                "",
            ),
            (
                |it| {
                    overdue(it);
                    it.drain(1);
                },
                "",
            ),
            (
                |it| {
                    *it = Scene::new("oonb");
                    overdue(it);
                },
                "NodeFailed",
            ),
            (
                |it| {
                    *it = Scene::new("oonb");
                    overdue(it);
                    it.record().failed_nodes_replaced = 3;
                },
                "NoUsableNode",
            ),
        ],
    );
}
