use super::{Fit, Layout, is_tied_to_zone};
use crate::model::{
    HostPort, Labels, Node, NodeName, NodeTerm, Pod, PodId, PodTerm, Readiness, Resources,
    Selector, SpreadConstraint, Taint, Toleration, Volume, ZONE_LABEL,
};
use crate::render::explain;

pub(super) const HOST: &str = "kubernetes.io/hostname";

fn label(key: &str, value: &str) -> Labels {
    Labels::from([(key.to_owned(), value.to_owned())])
}

/// With 1000 thousandths of a core, in the zone that is its name's first letter.
pub(super) fn node(name: &str) -> Node {
    Node {
        name: NodeName::new(name),
        labels: label(HOST, name).into_iter().chain(label(ZONE_LABEL, &name[..1])).collect(),
        readiness: Readiness::Ready,
        allocatable: Resources::from([("cpu".to_owned(), 1_000), ("pods".to_owned(), 110)]),
        ..Node::default()
    }
}

/// Of the app that its name starts with.
pub(super) fn pod(name: &str, cpu: i64) -> Pod {
    let mut pod =
        Pod { labels: label("app", name.split('-').next().unwrap()).into(), ..Pod::default() };
    pod.id.namespace = "shop".to_owned();
    pod.id.name = name.to_owned();
    *pod.needs.requests = Resources::from([("cpu".to_owned(), cpu)]);
    pod
}

pub(super) fn on(node: &str, pod: Pod) -> Pod {
    Pod { node: Some(NodeName::new(node)), ..pod }
}

pub(super) fn term(app: &str, topology_key: &str) -> PodTerm {
    PodTerm {
        selector: Selector::from_labels(&label("app", app)),
        namespaces: vec!["shop".to_owned()],
        topology_key: topology_key.to_owned(),
        ..PodTerm::default()
    }
}

pub(super) fn shunning(term: PodTerm, mut pod: Pod) -> Pod {
    pod.needs.anti_affinity.push(term);
    pod
}

/// Over the pods of its own app, with a skew of one.
pub(super) fn spreading(topology_key: &str, mut pod: Pod) -> Pod {
    let term = term(pod.labels.get("app").unwrap(), topology_key);
    pod.needs.spreads.push(SpreadConstraint { term, max_skew: 1, ..SpreadConstraint::default() });
    pod
}

fn check(displaced: &[&Pod], nodes: &[&Node], running: &[&Pod], volumes: &[Volume]) -> Fit {
    super::check(
        displaced,
        &Layout { nodes: nodes.into(), others: Vec::new(), running: running.into(), volumes },
    )
}

fn unschedulable(
    displaced: &[&Pod],
    nodes: &[&Node],
    running: &[&Pod],
    volumes: &[Volume],
) -> Vec<(PodId, String)> {
    let layout =
        Layout { nodes: nodes.into(), others: Vec::new(), running: running.into(), volumes };
    super::unschedulable(displaced, &layout)
        .into_iter()
        .map(|(pod, why)| (pod, explain(&why)))
        .collect()
}

fn seeking(term: PodTerm, mut pod: Pod) -> Pod {
    pod.needs.affinity.push(term);
    pod
}

fn only(key: &str, value: &str) -> NodeTerm {
    NodeTerm { labels: Selector::from_labels(&label(key, value)), ..NodeTerm::default() }
}

fn volume(key: &str, value: &str) -> Volume {
    Volume {
        claim_namespace: "shop".to_owned(),
        claim_name: "data".to_owned(),
        node_terms: vec![only(key, value)],
        ..Volume::default()
    }
}

fn database(cpu: i64) -> Pod {
    Pod { claims: vec!["data".to_owned()], ..pod("db-0", cpu) }
}

pub(super) fn refs<T>(list: &[T]) -> Vec<&T> {
    list.iter().collect()
}

fn verdict(displaced: &[Pod], nodes: &[Node], running: &[Pod]) -> String {
    match check(&refs(displaced), &refs(nodes), &refs(running), &[volume(ZONE_LABEL, "a")]) {
        Fit::Fits => "fits".to_owned(),
        Fit::Tight(pod) => format!("tight: {}", pod.name),
        Fit::NoPlace(_, why) => explain(&why),
    }
}

#[test]
fn no_place_counts_the_nodes_by_reason() {
    let running = [on("a1", pod("web-1", 600)), on("a2", pod("web-2", 600))];
    let nodes = ["a1", "a2", "b1"].map(node);
    assert_eq!(
        verdict(&[database(500)], &nodes, &running),
        "2 nodes lack cpu, 1 is in another zone than its volume"
    );
    assert_eq!(verdict(&[database(400)], &nodes, &running), "fits");
    assert_eq!(verdict(&[database(400)], &[], &running), "there is no other node");
}

#[test]
fn unready_cordoned_tainted_and_full_nodes_take_nothing() {
    let mut nodes = ["a1", "a2", "a3", "a4"].map(node);
    nodes[0].readiness = Readiness::Unreachable;
    nodes[1].unschedulable = true;
    let taint = Taint { key: "gpu".into(), effect: "NoSchedule".into(), ..Taint::default() };
    nodes[2].taints.push(taint);
    nodes[3].allocatable.insert("pods".to_owned(), 1);
    let running = [on("a4", pod("web-1", 0))];
    let mut displaced = [pod("cart-1", 1)];
    assert_eq!(
        verdict(&displaced, &nodes, &running),
        "1 node is not ready, 1 is cordoned, 1 has the untolerated taint gpu, 1 has too many pods"
    );
    displaced[0].needs.tolerations.push(Toleration { any_value: true, ..Toleration::default() });
    assert_eq!(verdict(&displaced, &nodes, &running), "fits");
    assert_eq!(verdict(&displaced, &nodes[..2], &running), "tight: cart-1");
}

#[test]
fn selectors_and_node_affinity_must_match() {
    let mut displaced = [pod("web-1", 1), pod("web-2", 1)];
    *displaced[0].needs.node_selector = label(ZONE_LABEL, "b");
    displaced[1].needs.node_terms = vec![only(ZONE_LABEL, "c"), only(ZONE_LABEL, "b")];
    assert_eq!(verdict(&displaced, &[node("b1")], &[]), "fits");
    let why = "1 node does not match its node selector or affinity";
    assert_eq!(
        unschedulable(&refs(&displaced), &[&node("a1")], &[], &[]),
        displaced.each_ref().map(|pod| (pod.id.clone(), why.to_owned()))
    );
}

#[test]
fn pods_that_are_finished_leaving_or_elsewhere_take_no_room() {
    let running = [
        Pod { finished: true, ..on("a1", pod("job-1", 900)) },
        Pod { deletion_due: Some(jiff::Timestamp::UNIX_EPOCH), ..on("a1", pod("web-1", 900)) },
        on("gone", pod("web-2", 900)),
    ];
    assert_eq!(verdict(&[pod("cart-1", 900)], &[node("a1")], &running), "fits");
}

#[test]
fn a_pod_that_can_preempt_has_a_place() {
    let against = |priority| {
        let running = [Pod { priority, ..on("a1", pod("web-1", 900)) }];
        verdict(&[Pod { priority: 10, ..pod("cart-1", 900) }], &[node("a1")], &running)
    };
    assert_eq!([10, 0, -1].map(against), ["1 node lacks cpu", "tight: cart-1", "fits"]);
}

#[test]
fn anti_affinity_holds_in_both_directions_and_across_a_zone() {
    let nodes = ["a1", "a2"].map(node);
    let web = || on("a1", pod("web-1", 1));
    let cart = |key| [shunning(term("web", key), pod("cart-1", 1))];
    assert_eq!(verdict(&cart(HOST), &nodes, &[web()]), "fits");
    assert_eq!(verdict(&cart("absent"), &nodes[..1], &[web()]), "fits");
    assert_eq!(
        verdict(&cart(ZONE_LABEL), &nodes, &[web()]),
        "2 nodes are ruled out by its pod anti-affinity"
    );
    let running = [shunning(term("cart", ZONE_LABEL), web())];
    let mut displaced = [pod("cart-1", 1)];
    assert_eq!(
        verdict(&displaced, &nodes, &running),
        "2 nodes are ruled out by another pod's anti-affinity"
    );
    displaced[0].id.namespace = "other".to_owned();
    assert_eq!(verdict(&displaced, &nodes, &running), "fits");
}

#[test]
fn affinity_is_met_by_a_running_pod_a_displaced_one_or_the_pod_itself() {
    let nodes = [node("a1")];
    let cart = |app| seeking(term(app, HOST), pod("cart-1", 1));
    assert_eq!(verdict(&[cart("web")], &nodes, &[]), "1 node does not match its pod affinity");
    assert_eq!(verdict(&[cart("web")], &nodes, &[on("a1", pod("web-1", 1))]), "fits");
    assert_eq!(verdict(&[cart("web"), pod("web-1", 1)], &nodes, &[]), "tight: cart-1");
    assert_eq!(verdict(&[cart("cart")], &nodes, &[]), "fits");
}

#[test]
fn pods_that_fit_only_one_at_a_time_are_tight() {
    let nodes = [node("a1")];
    assert_eq!(verdict(&[pod("web-1", 600), pod("web-2", 600)], &nodes, &[]), "tight: web-2");
    let apart = ["web-1", "web-2"].map(|name| shunning(term("web", HOST), pod(name, 1)));
    assert_eq!(verdict(&apart, &nodes, &[]), "tight: web-2");
}

#[test]
fn the_most_constrained_and_the_largest_are_packed_first() {
    let nodes = ["a1", "b1"].map(node);
    assert_eq!(verdict(&[pod("web-1", 900), database(600)], &nodes, &[]), "fits");
    let sizes = [pod("s-1", 400), pod("s-2", 400), pod("l-1", 600), pod("l-2", 600)];
    assert_eq!(verdict(&sizes, &nodes, &[]), "fits");
}

#[test]
fn an_unmodelled_pod_is_never_refused() {
    let mut huge = pod("batch-1", 9_000);
    huge.needs.unmodelled = true;
    assert_eq!(verdict(&[huge], &[node("a1")], &[]), "fits");
}

#[test]
fn a_large_cluster_is_packed_to_its_last_place() {
    let nodes: Vec<Node> = (0..2_000).map(|it| node(&format!("a{it}"))).collect();
    let replica = |app: usize, copy: usize| {
        let app = format!("app{app}");
        shunning(term(&app, HOST), pod(&format!("{app}-{copy}"), 100))
    };
    let running: Vec<Pod> =
        (0..18_000).map(|it| on(&format!("a{}", it % 2_000), replica(it / 200, it))).collect();
    let displaced: Vec<Pod> = (0..2_001).map(|it| replica(1_000, it)).collect();
    assert_eq!(verdict(&displaced[..2_000], &nodes, &running), "fits");
    assert_eq!(verdict(&displaced, &nodes, &running), "tight: app1000-2000");
}

#[test]
fn volumes_and_selectors_tie_a_pod_to_its_zone() {
    for key in
        [ZONE_LABEL, "topology.ebs.csi.aws.com/zone", "failure-domain.beta.kubernetes.io/zone"]
    {
        assert!(is_tied_to_zone(&database(1), &[volume(key, "a")]));
        assert!(!is_tied_to_zone(&pod("web-1", 1), &[volume(key, "a")]));
    }
    assert!(!is_tied_to_zone(&database(1), &[volume("disk", "ssd")]));
    assert!(is_tied_to_zone(&shunning(term("web", ZONE_LABEL), pod("web-1", 1)), &[]));
    let mut web = pod("web-1", 1);
    web.needs.node_terms.push(only(ZONE_LABEL, "a"));
    assert!(is_tied_to_zone(&web, &[]));
    web.needs.node_terms.push(only("disk", "ssd"));
    assert!(!is_tied_to_zone(&web, &[]));
}

#[test]
fn a_pod_that_tolerates_everything_may_be_bound_to_a_node_that_is_not_ready() {
    let silent = Node { readiness: Readiness::Unreachable, ..node("a1") };
    let mut agent = pod("agent-1", 100);
    agent.needs.tolerations.push(Toleration { any_value: true, ..Toleration::default() });

    assert_eq!(check(&[&agent], &[&silent], &[], &[]), Fit::Tight(agent.id.clone()));
}

#[test]
fn room_that_another_displaced_pod_would_win_by_preemption_counts_as_a_place() {
    let resident = on("a1", pod("batch-1", 1_000));
    let (urgent, plain) = (Pod { priority: 10, ..pod("pay-1", 100) }, pod("cart-1", 100));

    assert_eq!(unschedulable(&[&urgent, &plain], &[&node("a1")], &[&resident], &[]), []);
    assert_eq!(unschedulable(&[&plain], &[&node("a1")], &[&resident], &[]).len(), 1);
}

#[test]
fn a_host_port_is_taken_once_for_each_protocol_and_address() {
    let listening = |name, protocol: &str, address: &str| {
        let mut pod = pod(name, 1);
        pod.needs.host_ports.push(HostPort {
            port: 80,
            protocol: protocol.into(),
            address: address.into(),
        });
        pod
    };
    let running = [on("a1", listening("web-1", "TCP", "10.0.0.1"))];
    let beside = |pod| verdict(&[pod], &[node("a1")], &running);
    assert_eq!(beside(listening("cart-1", "TCP", "")), "1 node has its host port 80 in use");
    assert_eq!(beside(listening("cart-1", "UDP", "")), "fits");
    assert_eq!(beside(listening("cart-1", "TCP", "10.0.0.2")), "fits");
}

#[test]
fn a_spread_counts_the_nodes_that_its_policies_say() {
    let mut nodes = ["a1", "b1"].map(node);
    nodes[1].unschedulable = true;
    let running = [on("a1", pod("web-1", 1))];
    let with = |change: fn(&mut Pod)| {
        let mut pod = spreading(ZONE_LABEL, pod("web-2", 1));
        change(&mut pod);
        verdict(&[pod], &nodes, &running) == "fits"
    };
    assert!(!with(|_| {}), "a cordoned node is a domain");
    assert!(with(|pod| pod.needs.spreads[0].honors_taints = true));
    assert!(with(|pod| pod.needs.spreads[0].max_skew = 2));
    assert!(with(|pod| *pod.needs.node_selector = label(ZONE_LABEL, "a")));
    assert!(!with(|pod| {
        *pod.needs.node_selector = label(ZONE_LABEL, "a");
        pod.needs.spreads[0].min_domains = 2;
    }));
}
