use super::*;
use crate::decide::tests::*;

fn emptied() -> Scene {
    Scene::new("on").with(|it| _ = it.empty(1))
}

/// Runs the rules as Terminate does.
fn outcome(scene: &mut Scene) -> String {
    let (view, volumes) = (scene.view(), scene.cluster.volumes.clone());
    let all = decide!(scene, emptied_nodes());
    let Some(it) = all.first() else { return scene.said() };
    let attached = scene.ask(|_, input, _| attached_volumes(input, &all, &volumes));
    if decide!(scene, lingers(it, None, &attached))
        || ask!(scene, keeps_room(&view, it, &all), &mut None)
    {
        return scene.said();
    }
    match ask!(scene, terminate_if_empty(&view, it, &volumes)) {
        Some(Action::Terminate { decrement, .. }) => {
            assert!(scene.drain(1).is_terminating());
            format!("decrement={decrement}, to {}", scene.record().capacity.expected)
        }
        _ => kind(&scene.drain(1).phase),
    }
}

#[test]
fn an_emptied_instance_is_terminated_once_nothing_holds_it() {
    fn attach(scene: &mut Scene) {
        scene.cluster.volumes.push(Volume {
            name: "pv-1".to_owned(),
            claim_namespace: "shop".to_owned(),
            claim_name: "data".to_owned(),
            ..Volume::default()
        });
        scene.drain(1).claims.insert("shop/data".to_owned());
        scene.attachments.push(Attachment { node: name(1), volume: "pv-1".to_owned() });
    }
    table(
        emptied,
        outcome,
        &[
            (|_| {}, "decrement=true, to 1"),
            (|it| it.member(1).decrement_spent = true, "decrement=false, to 2"),
            (
                |it| {
                    *it = Scene::new("oon");
                    it.empty(1);
                },
                "decrement=false, to 3",
            ),
            (|it| it.cart(&[1]), "Evicting"),
            (|it| it.drain(1).phase.terminate(NOW), "UnclearCall"),
            (
                |it| {
                    (it.drain(1).purpose, it.record().phase) = (Purpose::Canary, GroupPhase::Canary)
                },
                "",
            ),
            (attach, "VolumeAttached"),
            (
                |it| {
                    attach(it);
                    it.drain(1).phase.empty(ago(360));
                },
                "decrement=true, to 1",
            ),
            (
                |it| {
                    it.cart(&[2, 2]);
                    it.disruption();
                },
                "KeptForRoom",
            ),
        ],
    );
}

#[test]
fn a_refused_termination_is_tried_until_the_drains_deadline() {
    let judge = |it: &mut Scene| {
        let all = decide!(it, emptied_nodes());
        decide!(it, wait_or_give_up(&all[0], Reason::Retrying(refused())));
        it.said()
    };
    table(
        || emptied().with(|it| it.drain(1).progress_at = ago(900)),
        judge,
        &[
            (|_| {}, "Retrying"),
            (|it| it.drain(1).phase.empty(ago(900)), "NodeBlocked"),
            (
                |it| {
                    it.drain(1).phase.empty(ago(900));
                    it.request.defaults.on_blocked = OnBlocked::Skip;
                },
                "NotTerminated",
            ),
        ],
    );
}

#[test]
fn the_next_pass_follows_at_once_only_if_the_termination_unlocks_something() {
    let wait = |it: &mut Scene| {
        let mut before = it.view();
        before.expected = 3;
        decide!(it, follow_up(&before));
        it.out.soonest
    };
    table(
        || Scene::new("oob"),
        wait,
        &[
            (|_| {}, None),
            (|it| it.record().capacity.expected = 2, Some(0)),
            (|it| *it = Scene::new("oon"), Some(0)),
            (|it| *it = Scene::new("nnb"), Some(0)),
        ],
    );
}
