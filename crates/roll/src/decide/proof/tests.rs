use super::*;
use crate::decide::tests::*;

fn proof(scene: &mut Scene) -> String {
    let (view, drain) = (scene.view(), scene.drain(1).clone());
    let volumes = scene.cluster.volumes.clone();
    match scene.ask(|roll, input, _| prove_empty(roll, input, &view, &id(1), &drain, &volumes)) {
        Proof::Empty(_, loses) => {
            format!("Empty {}", kinds(loses.iter().map(|it| &it.1))).trim().to_owned()
        }
        Proof::NotYet(reason) => kind(&reason),
        other => kind(&other),
    }
}

#[test]
fn a_node_is_empty_only_if_nothing_would_be_lost_with_it() {
    fn returned(scene: &mut Scene) {
        scene.drain(1).returning_owners.insert(Uid::new("cart"));
    }
    fn left_its_volume(scene: &mut Scene) {
        scene.local_volume();
        scene.pod(0).node = None;
        scene.drain(1).claims.insert("shop/data".to_owned());
    }
    table(
        || {
            Scene::new("on").with(|it| {
                it.cart(&[1, 2]);
                it.empty(1);
            })
        },
        proof,
        &[
            (|_| {}, "NotEmpty"),
            (|it| it.pod(0).deletion_due = Some(ago(60)), "NotEmpty"),
            (|it| it.pod(0).finished = true, "Empty"),
            (
                |it| {
                    it.cluster.pods.clear();
                    it.node(1, |node| node.unschedulable = false);
                },
                "NotEmpty",
            ),
            (left_its_volume, "LocalVolume"),
            (
                |it| {
                    left_its_volume(it);
                    it.request.defaults.delete_local_volumes = true;
                },
                "Empty VolumeLost",
            ),
            (returned, "Empty"),
            (
                |it| {
                    returned(it);
                    it.disturb_many();
                },
                "ManyMoving",
            ),
            (
                |it| {
                    returned(it);
                    it.budget(0);
                },
                "BudgetClosed",
            ),
            (
                |it| {
                    returned(it);
                    it.disruption();
                },
                "Paced",
            ),
            (
                |it| {
                    returned(it);
                    it.pod(0).runs_once = true;
                },
                "Empty CutShort",
            ),
        ],
    );
}

#[test]
fn an_instance_that_is_no_node_is_empty_unless_it_may_be_one_after_all() {
    table(
        || Scene::new("bn").with(|it| _ = it.empty(1)),
        proof,
        &[
            (|_| {}, "Empty"),
            (|it| it.node(2, |node| node.provider_id = "aws:///a/i-1".to_owned()), "NotEmpty"),
            (|it| it.node(2, |node| node.provider_id.clear()), "Unidentified"),
            (
                |it| {
                    it.cart(&[1]);
                    it.launched(1, NOW).private_dns_name = Some("web-1".to_owned());
                },
                "ShuttingDown",
            ),
        ],
    );
}

#[test]
fn the_proof_takes_its_own_look_at_the_node_and_its_pods() {
    let mut scene = Scene::new("on");
    assert_eq!(proof(&mut scene), "Empty");
    assert_eq!(scene.reads, [Read::Node(name(1)), Read::LastLook(name(1))]);
    let mut scene = Scene::new("bn");
    assert_eq!(proof(&mut scene), "Empty");
    assert_eq!(scene.reads, [Read::Instances(vec![id(1)]), Read::Nodes(vec![web()])]);
}
