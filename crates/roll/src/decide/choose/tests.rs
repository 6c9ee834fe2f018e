use super::*;
use crate::decide::tests::*;

/// Runs the rules as CordonAndDrain does, and returns the nodes that start and what was said.
fn chosen(scene: &mut Scene) -> String {
    let (view, known, mut started) = (scene.view(), &mut scene.known(), Started::new());
    ask!(scene, read_likely(&view), &mut known.pods);
    let mut search = Search::new(view);
    loop {
        let found = ask!(scene, look(&search), known);
        if !decide!(scene, start_or_hold(found, &mut search, &mut started)) {
            break;
        }
    }
    decide!(scene, handle_held(search));
    let nodes = names(started.iter().map(|(node, _)| node));
    announce(&mut scene.out, started, &mut known.pods);
    format!("{nodes} {}", scene.said()).trim().to_owned()
}

#[test]
fn the_node_whose_pods_are_least_trouble_goes_first() {
    table(
        || Scene::new("oon").with(|it| it.cart(&[1, 3])),
        chosen,
        &[
            (|_| {}, "web-1 Draining"),
            (|it| it.pod(0).runs_once = true, "web-2 Draining"),
            (|it| it.pod(0).controller = None, "web-2 PodBlocks Draining"),
            (|it| it.budget(1).disruptions_allowed = 0, "web-2 Draining"),
            (
                |it| {
                    it.pod(0).node = Some(name(2));
                    it.record().phase = GroupPhase::Canary;
                },
                "web-2 Draining",
            ),
        ],
    );
}

#[test]
fn a_node_whose_pods_may_not_leave_is_held_until_the_deadline() {
    fn surging(scene: &mut Scene) {
        scene.budget(0).min_available = Some(1);
        scene.request.defaults.surge_workloads = true;
    }
    fn overdue(scene: &mut Scene) {
        scene.pod(0).controller = None;
        scene.record().held_since = Some(ago(900));
    }
    table(
        || Scene::new("on").with(|it| it.cart(&[1])),
        chosen,
        &[
            (|it| it.pod(0).controller = None, "PodBlocks"),
            (|it| _ = it.budget(0), "PodBlocks"),
            (surging, "web-1 Draining"),
            (
                |it| {
                    surging(it);
                    it.cluster.autoscaled.push(WorkloadId::deployment("shop", "cart"));
                },
                "PodBlocks",
            ),
            (
                |it| {
                    surging(it);
                    it.cluster.workloads[1].recreates = true;
                },
                "PodBlocks",
            ),
            (
                |it| {
                    it.budget(0);
                    it.request.defaults.on_blocked = OnBlocked::Force;
                },
                "web-1 Draining",
            ),
            (
                |it| {
                    it.local_volume();
                    it.request.defaults.on_blocked = OnBlocked::Force;
                },
                "LocalVolume",
            ),
            (
                |it| {
                    it.local_volume();
                    it.request.defaults.delete_local_volumes = true;
                },
                "web-1 Draining",
            ),
            (
                |it| {
                    *it.pod(0).needs.node_selector = label("gpu", "yes");
                    it.record().extras = 1;
                },
                "NoPlace",
            ),
            (overdue, "NodeBlocked"),
            (
                |it| {
                    overdue(it);
                    it.request.defaults.on_blocked = OnBlocked::Skip;
                },
                "NotStarted",
            ),
        ],
    );
}
