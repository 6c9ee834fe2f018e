use super::*;
use crate::decide::tests::*;

#[test]
fn a_drain_has_room_only_above_the_floor() {
    table(
        || Scene::new("ooon"),
        |it| (it.view().floor(), it.view().room()),
        &[
            (|_| {}, (3, 1)),
            (|it| _ = it.drain(1), (3, 0)),
            (|it| it.member(4).phase = NodePhase::Starting { since: NOW }, (3, 0)),
            (|it| it.request.defaults.max_unavailable = Count(1), (2, 2)),
            (|it| it.request.defaults.spare_nodes = 1, (4, 0)),
            (|it| it.kill(1), (3, 0)),
            (
                |it| {
                    it.kill(1);
                    it.record().usable_at_start = 2;
                },
                (2, 1),
            ),
        ],
    );
}

#[test]
fn a_node_is_usable_once_nothing_keeps_pods_off_it() {
    fn taint(scene: &mut Scene) {
        scene.node(1, |it| it.taints.push(Taint { key: "cni".to_owned(), ..Taint::default() }));
    }
    table(
        || Scene::new("n"),
        |it| kinds(&it.view().instances[0].unusable),
        &[
            (|_| {}, ""),
            (|it| it.instance(1).state = Lifecycle::Pending, "NotInService"),
            (|it| *it = Scene::new("b"), "NotJoined"),
            (|it| *it = Scene::new("s"), "Unchecked"),
            (|it| it.kill(1), "NotReady"),
            (|it| it.node(1, |node| node.unschedulable = true), "Cordoned"),
            (taint, "Tainted"),
            (
                |it| {
                    taint(it);
                    it.request.defaults.allow_taints.push("cni".to_owned());
                },
                "",
            ),
        ],
    );
}

#[test]
fn desired_capacity_is_in_doubt_until_a_reading_shows_what_we_expect() {
    table(
        || Scene::new("oo"),
        |it| kinds(it.view().doubt),
        &[
            (|_| {}, ""),
            (|it| it.group().desired = 5, "CapacityDiffers"),
            (|it| it.record().capacity.intend(2, NOW), "UnclearCall"),
        ],
    );
}
