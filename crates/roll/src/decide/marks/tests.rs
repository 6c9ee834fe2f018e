use super::*;
use crate::decide::tests::*;

fn uncordon(scene: &mut Scene) {
    scene.drain(1);
    scene.node(1, |node| node.unschedulable = false);
}

#[test]
fn a_node_has_the_marks_that_the_journal_calls_for() {
    // A letter each for the taint, the autoscaler's annotation, the cordon and the label.
    let judge = |it: &mut Scene| {
        let wanted = decide!(it, plan_marks()).wanted;
        let own = wanted.iter().find(|(node, _)| *node == name(1)).map(|(_, it)| it.marks);
        let marks = own.map(|it| [it.taint, it.scale_down_disabled, it.cordon, it.balancer_label]);
        marks
            .map(|marks| {
                "tacl"
                    .chars()
                    .zip(marks)
                    .map(|(letter, has)| if has { letter } else { '-' })
                    .collect()
            })
            .unwrap_or(String::new())
    };
    table(
        || Scene::new("on"),
        judge,
        &[
            (|_| {}, "ta--"),
            (uncordon, "tac-"),
            (
                |it| {
                    uncordon(it);
                    it.kill(2);
                },
                "ta--",
            ),
            (|it| it.drain(1).traffic = Traffic::Left { at: NOW }, "tacl"),
            (|it| it.member(1).excluded = true, "----"),
            (Scene::restore, "-a--"),
            (
                |it| {
                    it.restore();
                    it.record().phase = GroupPhase::Done;
                },
                "----",
            ),
            (|it| it.member(1).phase = NodePhase::Gone { maybe_detached: false }, ""),
        ],
    );
}

#[test]
fn a_node_that_has_refused_its_marks_is_not_asked_again() {
    let judge = |it: &mut Scene| {
        let marking = decide!(it, plan_marks());
        patches(&it.input(), &marking.wanted).len()
    };
    table(
        || Scene::new("on"),
        judge,
        &[
            (|_| {}, 2),
            (|it| _ = it.observed.refusals.insert(Subject::Node(name(1)), refused()), 1),
        ],
    );
}

#[test]
fn a_cordon_that_was_lifted_counts_from_when_it_is_set_again() {
    let judge = |it: &mut Scene| {
        let marking = decide!(it, plan_marks());
        it.node(1, |node| node.unschedulable = true);
        decide!(it, note_marks(&marking, true));
        it.drain(1).phase.clone()
    };
    table(
        || Scene::new("on").with(|it| _ = it.empty(1)),
        judge,
        &[
            (|_| {}, DrainPhase::Empty { cordoned: Some(ago(60)), since: ago(10) }),
            (uncordon, DrainPhase::Evicting { cordoned: NOW }),
        ],
    );
}
