use super::*;
use crate::decide::tests::*;

#[test]
fn draining_nodes_come_oldest_first_with_the_pods_that_have_to_leave() {
    let base = || {
        Scene::new("oon").with(|it| {
            it.cart(&[1, 1, 2]);
            it.drain(1);
            it.drain(2);
        })
    };
    let judge = |it: &mut Scene| {
        names(
            it.hosts()
                .iter()
                .map(|it| format!("{}:{}{}", it.node, it.pods.len(), kinds(&it.wait_reason))),
        )
    };
    table(
        base,
        judge,
        &[
            (|_| {}, "web-1:2 web-2:1"),
            (|it| it.drain(2).started_at = ago(61), "web-2:1 web-1:2"),
            (|it| it.pod(0).finished = true, "web-1:1 web-2:1"),
            (|it| _ = it.empty(1), "web-2:1"),
            (|it| it.drain(1).node = None, "web-2:1"),
            (|it| it.drain(1).phase.uncordon(), "web-1:2CordonSettling web-2:1"),
            (
                |it| _ = it.observed.refusals.insert(Subject::Node(name(2)), refused()),
                "web-1:2 web-2:1Retrying",
            ),
        ],
    );
}
