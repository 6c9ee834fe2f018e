//! Whether the pods of retiring groups can go where the request sends them (promise 7).
//!
//! Only real nodes tell, so an empty group is judged by its first, before any drain.

use std::collections::HashMap;

use super::cluster_index::ClusterIndex;
use crate::decide::fit::{self, Fit, Layout, Obstacles};
use crate::decide::placement::depends_on_fellows;
use crate::decide::prelude::*;
use crate::decide::retire::blanks::{Blanks, newest};
use crate::decide::retire::growth::most_surge;
use crate::decide::usable::daemons::{daemon_name, is_settled};
use crate::decide::usable::minor_version;
use crate::decide::view::{GroupView, group_views};

/// How many minor versions a kubelet may be behind the API server.
const MOST_SKEW: u32 = 3;

pub fn check_receiver(roll: &mut Roll, input: &Input, out: &mut Decision, cluster: &ClusterIndex) {
    let views = group_views(roll, input);
    let givers: Vec<_> =
        views.iter().filter(|it| it.role.empties() && it.to_replace() > 0).collect();
    let Some(first) = givers.first() else { return };
    let Some(into) = first.receiver.as_deref() else {
        let mut copies = Vec::new();
        let pods = bare(displaced(&givers, cluster), &mut copies);
        for (pod, why) in unschedulable(&pods, &elsewhere(&givers, input, cluster)) {
            // A provisioner adds room, but hardly another group's label or taint.
            if why
                .iter()
                .all(|(it, _)| matches!(it, fit::Obstacle::Selector | fit::Obstacle::Taint(_)))
                && !why.is_empty()
            {
                out.find(Weight::Warning, subject_of(pod, cluster), Concern::NeedsProvisioner(why));
            }
        }
        return out.find(Weight::Warning, first.subject(), Concern::NoReceiver);
    };
    inherit_profile(roll, into, cluster, out);
    match newest(into) {
        Some(model) => vet(roll, input, out, &givers, model, cluster),
        None if into.expected == 0 && most_surge(roll, into) == 0 => out.find(
            Weight::Blocker,
            into.subject(),
            Concern::TooSmall { max: into.own_max, may_add: 0 },
        ),
        None => out.find(Weight::Warning, into.subject(), Concern::JudgedByFirstNode),
    }
}

/// Ends the roll if the receiving group's first usable node does not suit the pods.
pub fn vet_first_node(roll: &mut Roll, input: &Input, out: &mut Decision) -> Asked<()> {
    if roll.groups.values().all(|it| it.role.intake().is_none_or(|it| it.is_vetted)) {
        return Ok(());
    }
    let views = group_views(roll, input);
    let givers: Vec<_> = views.iter().filter(|it| it.receiver.is_some()).collect();
    let Some(model) = givers.first().and_then(|it| newest(it.supplier())) else { return Ok(()) };
    let (mut found, mut vetted) = (Decision::default(), roll.clone());
    vet(
        &mut vetted,
        input,
        &mut found,
        &givers,
        model,
        &ClusterIndex::new(input.inventory(false)?),
    );
    let is_fault = |it: &Notice| matches!(it, Notice::Found(Weight::Blocker | Weight::Skipped, ..));
    // A young node may yet lose a startup taint, or get a label.
    if found.notices.iter().any(is_fault) && !is_settled(model, input.now()) {
        return Ok(());
    }
    *roll = vetted;
    for notice in found.notices {
        match notice {
            Notice::Found(Weight::Blocker, subject, concern) => {
                out.end(Cause::Unsuitable(Box::new((subject, concern))))
            }
            Notice::Found(Weight::Skipped, subject, concern) => {
                out.note(Notice::Skipped((subject, Incident::Found(concern))))
            }
            _ => {}
        }
    }
    Ok(())
}

/// New nodes have to offer what the pods use on the old ones.
fn inherit_profile(roll: &mut Roll, into: &GroupView, cluster: &ClusterIndex, out: &mut Decision) {
    let givers = roll.groups.values().filter(|it| it.role.receiver() == Some(&into.name));
    let profiles: Vec<_> = givers.map(|it| it.profile.clone()).collect();
    let (own, is_empty) = (&mut roll.group(&into.name).profile, newest(into).is_none());
    for Profile { csi_drivers, resources, failing_daemons, .. } in profiles {
        let has_driver = |name: &String| {
            into.free_nodes()
                .any(|it| cluster.all.drivers.get(&it.name).is_some_and(|all| all.contains(name)))
        };
        for name in csi_drivers.iter().filter(|it| !is_empty && !has_driver(it)) {
            out.find(Weight::Blocker, into.subject(), Concern::LacksDriver(name.clone()));
        }
        own.csi_drivers.extend(csi_drivers);
        // Where it has nodes, the pods that ask for more are named.
        own.resources.extend(resources.into_iter().filter(|name| {
            is_empty || into.free_nodes().any(|it| it.allocatable.contains_key(name))
        }));
        own.failing_daemons.extend(failing_daemons);
    }
}

fn vet(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    givers: &[&GroupView],
    model: &Node,
    cluster: &ClusterIndex,
) {
    let into = givers[0].supplier();
    check_kind(roll, out, givers, model);
    check_daemons(input, out, givers, model, cluster);
    let layout = elsewhere(givers, input, cluster);
    check_zones(out, givers, &layout, cluster);
    let mut copies = Vec::new();
    let mut pods = bare(displaced(givers, cluster), &mut copies);
    let (mut blanks, mut kinds) = (Blanks::default(), BTreeSet::new());
    for node in into
        .free_nodes()
        .filter(|it| kinds.insert((&it.allocatable, it.labels.get(ARCHITECTURE_LABEL))))
    {
        into.zones.iter().for_each(|zone| blanks.add(input, node, cluster.on(node), zone));
    }
    let alone = Layout { volumes: layout.volumes, ..Layout::default() };
    let (mut lost, mut verdicts) = (BTreeSet::new(), HashMap::new());
    for (pod, why) in unschedulable(&pods, &blanks.join(&alone, usize::MAX)) {
        let (subject, concern) =
            (subject_of(pod, cluster), Concern::NewGroupRefuses(into.name.clone(), why));
        // Pods that are alike fare alike, and each look goes through the whole cluster.
        let kind = (&pod.id.namespace, &pod.labels, &pod.needs, pod.priority, &pod.claims);
        if *verdicts.entry(kind).or_insert_with(|| fit::unschedulable(&[pod], &layout).is_empty()) {
            out.find(Weight::Warning, subject, Concern::GoesElsewhere(Box::new(concern)));
        } else {
            lost.extend(pod.node.clone());
            hold_node(roll, input, out, givers, pod, (subject, concern));
        }
    }
    pods.retain(|pod| !pod.node.as_ref().is_some_and(|it| lost.contains(it)));
    let nodes = || givers.iter().flat_map(|it| it.nodes_to_replace());
    let booting = into.count(|it| !it.new && it.unproven_since.is_some());
    let may_add = most_surge(roll, into).saturating_sub(
        into.live().saturating_sub(into.baseline + into.count(|it| it.is_booting())),
    );
    // A packing can fail where the pods in fact fit, as they show by running today.
    let is_no_smaller = |old: &Node| {
        ["cpu", "memory", "pods"]
            .iter()
            .all(|it| model.allocatable.get(*it) >= old.allocatable.get(*it))
    };
    let has_as_much = (may_add + into.count(|it| it.new && it.is_free())) as usize
        >= nodes().count()
        && nodes().all(is_no_smaller);
    let blanks = Blanks::next(input, into, model, cluster.on(model), may_add + booting);
    if !has_as_much && fit::check(&pods, &blanks.join(&layout, usize::MAX)) != Fit::Fits {
        out.find(
            Weight::Blocker,
            into.subject(),
            Concern::TooSmall { max: into.own_max, may_add: most_surge(roll, into) },
        );
    }
    let record = roll.group(&into.name);
    record.change_intake(|it| it.is_vetted = true);
    // One that was expected, and has come off, is a startup taint.
    record
        .profile
        .taints
        .retain(|key| into.free_nodes().any(|node| node.taints.iter().any(|it| it.key == *key)));
}

/// No drain moves a DaemonSet's pods, so it would end with the old group unnoticed.
fn check_daemons(
    input: &Input,
    out: &mut Decision,
    givers: &[&GroupView],
    model: &Node,
    cluster: &ClusterIndex,
) {
    let old = givers.iter().flat_map(|it| it.nodes_to_replace()).flat_map(|it| cluster.on(it));
    let running: BTreeSet<_> = old.filter_map(|pod| daemon_name(pod)).collect();
    let others = elsewhere(givers, input, cluster).nodes;
    let is_strict =
        givers.iter().any(|it| input.request.of(&it.name).on_blocked == OnBlocked::Fail);
    for set in cluster
        .all
        .daemon_sets
        .iter()
        .filter(|it| running.contains(&it.name) && !it.belongs_on(model))
    {
        let ends = !others.iter().any(|it| set.belongs_on(it));
        let weight = if ends && is_strict { Weight::Blocker } else { Weight::Warning };
        let group = givers[0].supplier().name.clone();
        out.find(
            weight,
            Subject::DaemonSet(set.name.clone()),
            Concern::LeftWithOldGroup { group, ends },
        );
    }
}

/// A zone counts for a spread until its last node is gone, which then may not be drained.
fn check_zones(out: &mut Decision, givers: &[&GroupView], layout: &Layout, cluster: &ClusterIndex) {
    let mut lasting: BTreeSet<_> =
        layout.nodes.iter().filter_map(|it| Some(Zone::new(it.labels.get(ZONE_LABEL)?))).collect();
    lasting.extend(givers[0].supplier().zones.iter().cloned());
    for it in givers.iter().flat_map(|it| &it.instances).filter(|it| !lasting.contains(&it.zone)) {
        let pods = it.node.iter().flat_map(|node| cluster.on(node));
        for pod in
            pods.filter(|pod| pod.needs.spreads.iter().any(|it| is_zone_key(&it.term.topology_key)))
        {
            out.find(
                Weight::Warning,
                subject_of(pod, cluster),
                Concern::SpreadLosesZone(it.zone.clone()),
            );
        }
    }
}

/// The kubelet's version, and the architecture: whether an image runs there shows only when it starts.
fn check_kind(roll: &Roll, out: &mut Decision, givers: &[&GroupView], model: &Node) {
    let (kubelet, server) = (&model.kubelet_version, &roll.server_version);
    let subject = givers[0].supplier().subject();
    if let Some(((_, own), (_, limit))) = minor_version(kubelet).zip(minor_version(server))
        && (own > limit || limit - own > MOST_SKEW)
    {
        out.find(
            Weight::Blocker,
            subject.clone(),
            Concern::Skew { kubelet: kubelet.clone(), server: server.clone() },
        );
    }
    let mut old = givers
        .iter()
        .flat_map(|it| it.nodes_to_replace())
        .filter_map(|it| it.labels.get(ARCHITECTURE_LABEL));
    if let Some(new) = model.labels.get(ARCHITECTURE_LABEL)
        && let Some(old) = old.find(|it| *it != new)
    {
        out.find(
            Weight::Warning,
            subject,
            Concern::OtherArchitecture { old: old.clone(), new: new.clone() },
        );
    }
}

/// Its node stays if the request says to skip such nodes. Otherwise nothing goes.
fn hold_node(
    roll: &mut Roll,
    input: &Input,
    out: &mut Decision,
    givers: &[&GroupView],
    pod: &Pod,
    why: (Subject, Concern),
) {
    let mut instances =
        givers.iter().flat_map(|view| view.instances.iter().map(move |it| (view, it)));
    match instances.find(|(_, it)| pod.node == Some(it.label())) {
        Some((view, it)) if input.request.of(&view.name).on_blocked == OnBlocked::Skip => {
            if roll.groups[&view.name].members.get(&it.id).is_some_and(|it| !it.blocked) {
                out.find(
                    Weight::Skipped,
                    Subject::Node(it.label()),
                    Concern::HeldBy(Box::new(why)),
                );
            }
            roll.group(&view.name).pass_over(&it.id);
        }
        _ => out.find(Weight::Blocker, why.0, why.1),
    }
}

fn displaced<'c>(givers: &[&GroupView], cluster: &ClusterIndex<'c>) -> Vec<&'c Pod> {
    let alive = givers
        .iter()
        .flat_map(|it| it.nodes_to_replace())
        .filter(|it| it.readiness == Readiness::Ready);
    alive
        .flat_map(|node| {
            cluster.on(node).iter().copied().filter(|pod| cluster.needs_place(pod, node))
        })
        .collect()
}

/// Without the terms that turn on where other pods will be by then. `copies` is to hold the pods
/// that had such terms.
fn bare<'p>(pods: Vec<&'p Pod>, copies: &'p mut Vec<Pod>) -> Vec<&'p Pod> {
    let mut pool = PodPool::default();
    for &pod in pods.iter().filter(|pod| depends_on_fellows(pod)) {
        let mut copy = pod.clone();
        (copy.needs.spreads, copy.needs.affinity) = Default::default();
        copies.push(pool.share(copy));
    }
    let mut copies = copies.iter();
    let bare = |pod: &'p Pod| if depends_on_fellows(pod) { copies.next() } else { Some(pod) };
    pods.into_iter().filter_map(bare).collect()
}

fn unschedulable<'p>(pods: &[&'p Pod], layout: &Layout) -> Vec<(&'p Pod, Obstacles)> {
    let by_id: BTreeMap<_, _> = pods.iter().map(|&pod| (&pod.id, pod)).collect();
    let found = fit::unschedulable(pods, layout);
    found.into_iter().filter_map(|(id, why)| Some((*by_id.get(&id)?, why))).collect()
}

/// The cluster without the retiring groups.
fn elsewhere<'c>(
    givers: &[&GroupView],
    input: &Input<'c>,
    cluster: &ClusterIndex<'c>,
) -> Layout<'c> {
    let going: BTreeSet<_> =
        givers.iter().flat_map(|it| &it.instances).map(|it| it.label()).collect();
    let nodes: Vec<_> = input.nodes.all().filter(|it| !going.contains(&it.name)).collect();
    let running = nodes.iter().flat_map(|it| cluster.on(it)).copied().collect();
    Layout { nodes, others: Vec::new(), running, volumes: &cluster.all.volumes }
}

fn subject_of(pod: &Pod, cluster: &ClusterIndex) -> Subject {
    let workload = cluster.owners.workload_of(pod).filter(|_| pod.claims.is_empty());
    workload.map_or(Subject::Pod(pod.id.clone()), Subject::Workload)
}
