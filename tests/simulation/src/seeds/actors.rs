//! Everyone else who acts while a roll runs. Whatever they break for a time, they mend in time.

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use roll::model::Node;

use super::story::{ALARM, Story, chance, lasting, pick};
use crate::agenda::seconds;
use crate::cluster::{EXCLUSION_LABEL, Kind, Probe};
use crate::{Call, Image, RequestSpec, RunId, World, zone};

pub(super) const LONGEST_NUISANCE: SignedDuration = seconds(240);

pub(super) struct Cue {
    rng: Rng,
    group: String,
    request: RequestSpec,
    watches_alarm: bool,
    calm_at: Timestamp,
}

/// Returns `None` if there was nothing to act on.
type Actor = fn(&mut World, &mut Cue) -> Option<()>;

macro_rules! actors {
    ($($name:literal => $actor:ident,)*) => {
        pub(super) const ALL: &[(&str, Actor)] = &[$(($name, $actor)),*];
    };
}

actors! {
    "actor: growth" => grow,
    "actor: shrinking" => shrink,
    "actor: stale write of desired" => write_stale_desired,
    "actor: stale write of min and max" => write_stale_bounds,
    "actor: new min or max" => change_bounds,
    "actor: more instances than desired" => lower_desired_under_protection,
    "actor: autoscaler" => autoscale,
    "actor: termination with decrement" => remove_instance,
    "actor: spot reclaim" => reclaim,
    "actor: zone without capacity" => exhaust_zone,
    "actor: quota error" => exceed_quota,
    "actor: dud instances" => launch_duds,
    "actor: new template version" => publish_image,
    "actor: owner's version applied again" => apply_owners_version,
    "actor: deleted group" => delete_group,
    "actor: manual uncordon" => uncordon,
    "actor: marks on a node" => mark_node,
    "actor: unreachable node" => cut_node_off,
    "actor: workload scaled" => scale_workload,
    "actor: pod crashes" => crash_pod,
    "actor: pod deleted" => delete_pod,
    "actor: hung controller" => hang_controller,
    "actor: StatefulSet update" => update_stateful_set,
    "actor: launches turn bad" => spoil_launches,
    "actor: instance refresh" => start_refresh,
    "actor: alarm" => raise_alarm,
    "actor: deleted journal" => delete_journal,
    "actor: second roll" => start_second_roll,
    "actor: abort" => abort,
    "actor: interrupt" => interrupt,
    "actor: stopped execution" => stop_execution,
    "actor: pause" => pause,
    "fault: API server away" => take_api_server_away,
    "fault: expired credentials" => expire_credentials,
    "fault: right withdrawn" => withdraw_right,
    "fault: lasting refusal" => refuse_calls,
}

/// Has one actor act: before the roll, at some time, or between a reading and a write of ours.
pub(super) fn cast(world: &mut World, rng: &mut Rng, story: &Story, calm_at: Timestamp) {
    // The first few write to the group, which is where rolls are most easily fooled.
    let (name, actor) = if chance(rng, 20) { pick(rng, &ALL[..5]) } else { pick(rng, ALL) };
    let mut cue = Cue {
        rng: rng.fork(),
        group: story.scene.groups[rng.usize(..story.scene.groups.len())].name.clone(),
        request: story.request.clone(),
        watches_alarm: story.watches_alarm,
        calm_at,
    };
    let mut act = move |world: &mut World| {
        let is_there = world.account.group(&cue.group).is_some_and(|group| !group.deleting);
        if is_there && actor(world, &mut cue).is_some() {
            world.count(name);
            world.note(|| format!("that was {name}"));
        }
    };
    match rng.u32(..10) {
        0 => act(world),
        1..=3 => {
            let mut left = rng.u32(..8 + 6 * story.nodes.min(8));
            let is_due = move |call: &Call| {
                left = left.saturating_sub(u32::from(call.is_action()));
                left == 0
            };
            world.before_call(is_due, act);
        }
        _ => {
            let time = calm_at.duration_since(world.now()).mul_f64(rng.f64());
            world.at(world.now() + time, act);
        }
    }
}

impl Cue {
    fn any<T: Clone>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| pick(&mut self.rng, choices))
    }

    fn instance(&mut self, world: &World) -> Option<String> {
        let nodes = world.nodes_of(&self.group);
        self.any(&nodes)
    }

    fn node(&mut self, world: &World, keep: impl Fn(&Node) -> bool) -> Option<String> {
        let nodes = world.cluster.nodes().filter(|node| keep(node));
        self.any(&nodes.map(|node| node.name.to_string()).collect::<Vec<_>>())
    }

    /// One that stays free to move whatever its size.
    fn workload(&mut self, world: &World) -> Option<String> {
        let specs = world.cluster.apps.iter().map(|app| &app.spec).filter(|spec| {
            matches!(spec.kind, Kind::Deployment | Kind::Rollout | Kind::StatefulSet)
                && spec.budgets.is_empty()
                && spec.crashing == 0
                && !spec.is_picky()
                && spec.is_service()
                && spec.unready == 0
                && spec.probe == Probe::All
        });
        self.any(&specs.map(|spec| spec.name.clone()).collect::<Vec<_>>())
    }

    fn run(&mut self, world: &World) -> Option<RunId> {
        self.any(&world.running())
    }

    fn a_while(&mut self) -> String {
        lasting(&mut self.rng, 10, LONGEST_NUISANCE.as_secs() as u32)
    }
}

fn grow(world: &mut World, cue: &mut Cue) -> Option<()> {
    let group = world.group(&cue.group);
    (group.desired < group.max).then(|| world.grow(&cue.group, cue.rng.u32(1..=2)))
}

fn shrink(world: &mut World, cue: &mut Cue) -> Option<()> {
    let smaller = (world.history.sizes[&cue.group].0 as u32).saturating_sub(cue.rng.u32(1..=2));
    (smaller > 0).then(|| world.set_desired(&cue.group, smaller))
}

/// Reads now, and writes the same value back once it has changed.
fn write_stale_desired(world: &mut World, cue: &mut Cue) -> Option<()> {
    let (name, calm_at) = (cue.group.clone(), cue.calm_at);
    let (first, found) = (world.history.sizes[&name].0 as u32, world.group(&name).desired);
    if found > first {
        world.set_desired(&name, cue.rng.u32(first..found));
        return Some(());
    }
    world.after(&lasting(&mut cue.rng, 5, 60), move |world| {
        if world.now() < calm_at && world.account.group(&name).is_some_and(|it| !it.deleting) {
            world.set_desired(&name, found);
        }
    });
    Some(())
}

/// Terraform, which knows only the sizes in its own state.
fn write_stale_bounds(world: &mut World, cue: &mut Cue) -> Option<()> {
    let (min, first) = (world.group(&cue.group).min, world.history.sizes[&cue.group].0 as u32);
    world.set_bounds(&cue.group, min, first.max(min));
    Some(())
}

fn change_bounds(world: &mut World, cue: &mut Cue) -> Option<()> {
    let group = world.group(&cue.group);
    let (min, max) = if cue.rng.bool() {
        (group.min, group.max + cue.rng.u32(1..=9))
    } else {
        (cue.rng.u32(0..=group.desired), group.max)
    };
    world.set_bounds(&cue.group, min, max);
    Some(())
}

fn lower_desired_under_protection(world: &mut World, cue: &mut Cue) -> Option<()> {
    let group = world.group(&cue.group);
    let running = group.live().filter(|it| !it.lifecycle.is_pending());
    let ids: Vec<String> = running.map(|it| it.id.clone()).take(50).collect();
    let desired = group.desired.checked_sub(1).filter(|desired| *desired > 0)?;
    // Mid-roll, nobody could tell this protection from the roll's own.
    if !world.is_idle() {
        return None;
    }
    world.meddle(|account| account.set_instance_protection(&cue.group, &ids, true)).ok()?;
    world.set_desired(&cue.group, desired);
    Some(())
}

fn autoscale(world: &mut World, cue: &mut Cue) -> Option<()> {
    world.autoscale_until(&cue.group, "30s", cue.calm_at);
    Some(())
}

fn remove_instance(world: &mut World, cue: &mut Cue) -> Option<()> {
    let node = cue.instance(world).filter(|_| world.group(&cue.group).desired > 1)?;
    world.terminate(&node, true).then_some(())
}

fn reclaim(world: &mut World, cue: &mut Cue) -> Option<()> {
    cue.instance(world).map(|node| world.reclaim(&node))
}

fn exhaust_zone(world: &mut World, cue: &mut Cue) -> Option<()> {
    let zone = zone(pick(&mut cue.rng, &['a', 'a', 'b', 'c']));
    world.note(|| format!("{zone} has no capacity"));
    world.account.set_zone_capacity(&zone, false);
    world.after(&cue.a_while(), move |world| world.account.set_zone_capacity(&zone, true));
    Some(())
}

fn exceed_quota(world: &mut World, cue: &mut Cue) -> Option<()> {
    let group = cue.group.clone();
    world.account.fail_launches(&group, Some("You have requested more vCPUs than your limit."));
    world.after(&cue.a_while(), move |world| {
        if world.account.group(&group).is_some() {
            world.account.fail_launches(&group, None);
        }
    });
    Some(())
}

fn launch_duds(world: &mut World, cue: &mut Cue) -> Option<()> {
    world.make_duds(&cue.group, cue.rng.u32(0..=2), cue.rng.u32(1..=2));
    Some(())
}

fn publish_image(world: &mut World, cue: &mut Cue) -> Option<()> {
    world.publish_image(&cue.group, Image::Good);
    Some(())
}

fn apply_owners_version(world: &mut World, cue: &mut Cue) -> Option<()> {
    world.apply_owners_version(&cue.group);
    Some(())
}

fn delete_group(world: &mut World, cue: &mut Cue) -> Option<()> {
    world.meddle(|account| account.delete_group(&cue.group));
    Some(())
}

fn uncordon(world: &mut World, cue: &mut Cue) -> Option<()> {
    let node = cue.node(world, |node| node.unschedulable)?;
    world.note(|| format!("someone uncordons {node}"));
    world.cluster.uncordon(&node);
    Some(())
}

fn mark_node(world: &mut World, cue: &mut Cue) -> Option<()> {
    let node = cue.node(world, |node| !node.unschedulable)?;
    let mark = cue.rng.u32(..6);
    world.note(|| format!("someone puts mark {mark} on {node}"));
    let cluster = &mut world.cluster;
    // A cordon that follows an uncordon could not be told from the roll's own.
    let was_uncordoned = cluster.nodes.values().any(|it| it.uncordoned_by_others_at.is_some());
    match mark {
        0 if !was_uncordoned => cluster.cordon(&node),
        1 => cluster.taint(&node, "example.com/inspect", "PreferNoSchedule"),
        2 => {
            cluster.annotate(&node, "cluster-autoscaler.kubernetes.io/scale-down-disabled", "true")
        }
        3 => cluster.label(&node, EXCLUSION_LABEL, "true"),
        4 => cluster.label(&node, "example.com/team", "shop"),
        _ => cluster.annotate(&node, "example.com/note", "keep"),
    }
    Some(())
}

fn cut_node_off(world: &mut World, cue: &mut Cue) -> Option<()> {
    let node = cue.instance(world).filter(|node| world.cluster.is_ready(node))?;
    world.note(|| format!("{node} becomes unreachable"));
    world.cluster.make_unreachable(&node);
    Some(())
}

fn scale_workload(world: &mut World, cue: &mut Cue) -> Option<()> {
    let (workload, replicas) = (cue.workload(world)?, cue.rng.u32(0..=5));
    world.note(|| format!("its owner scales {workload} to {replicas}"));
    world.cluster.scale(&workload, replicas);
    Some(())
}

fn crash_pod(world: &mut World, cue: &mut Cue) -> Option<()> {
    let workload = cue.workload(world)?;
    world.note(|| format!("a replica of {workload} crashes"));
    world.cluster.set_crashing(&workload, 1);
    world.after(&cue.a_while(), move |world| world.cluster.set_crashing(&workload, 0));
    Some(())
}

fn delete_pod(world: &mut World, cue: &mut Cue) -> Option<()> {
    let workload = cue.workload(world)?;
    let pod = cue.any(&world.cluster.pods_of(&workload))?.id.to_string();
    world.note(|| format!("someone deletes {pod}"));
    world.cluster.replace_pod(&pod);
    Some(())
}

fn hang_controller(world: &mut World, cue: &mut Cue) -> Option<()> {
    let services = world.cluster.apps.iter().filter(|app| app.spec.is_service());
    let workload = cue.any(&services.map(|app| app.spec.name.clone()).collect::<Vec<_>>())?;
    world.note(|| format!("the controller of {workload} hangs"));
    world.cluster.set_hung(&workload, true);
    world.after(&cue.a_while(), move |world| world.cluster.set_hung(&workload, false));
    Some(())
}

fn update_stateful_set(world: &mut World, cue: &mut Cue) -> Option<()> {
    let sets = world.cluster.apps.iter().filter(|app| app.spec.kind == Kind::StatefulSet);
    let set = cue.any(&sets.map(|app| app.spec.name.clone()).collect::<Vec<_>>())?;
    world.note(|| format!("its owner updates {set}"));
    world.cluster.update(&set);
    Some(())
}

fn spoil_launches(world: &mut World, cue: &mut Cue) -> Option<()> {
    let late = Image::PodsFailAfter(seconds(cue.rng.i64(10..=90)));
    let image = pick(&mut cue.rng, &[Image::PodsStuck, Image::PodsUnready, late]);
    world.spoil_launches(&cue.group, cue.rng.u32(0..=2), image);
    Some(())
}

fn start_refresh(world: &mut World, cue: &mut Cue) -> Option<()> {
    let group = cue.group.clone();
    world.start_refresh(&group);
    world.after(&cue.a_while(), move |world| {
        if world.account.group(&group).is_some() {
            world.end_refresh(&group);
        }
    });
    Some(())
}

fn raise_alarm(world: &mut World, cue: &mut Cue) -> Option<()> {
    cue.watches_alarm.then(|| {
        world.set_alarm(ALARM, true);
        world.after(&cue.a_while(), |world| world.set_alarm(ALARM, false));
    })
}

fn delete_journal(world: &mut World, cue: &mut Cue) -> Option<()> {
    cue.run(world).map(|_| world.delete_journal())
}

fn start_second_roll(world: &mut World, cue: &mut Cue) -> Option<()> {
    let request = cue.request.clone();
    world.start(if chance(&mut cue.rng, 30) { request.take_over() } else { request });
    Some(())
}

fn abort(world: &mut World, _: &mut Cue) -> Option<()> {
    world.abort().map(drop)
}

fn interrupt(world: &mut World, cue: &mut Cue) -> Option<()> {
    cue.run(world).map(|run| world.interrupt(run))
}

fn stop_execution(world: &mut World, cue: &mut Cue) -> Option<()> {
    let run = cue.run(world)?;
    world.stop(run);
    Some(())
}

fn pause(world: &mut World, cue: &mut Cue) -> Option<()> {
    world.pause()?;
    world.after(&cue.a_while(), |world| drop(world.resume()));
    Some(())
}

fn take_api_server_away(world: &mut World, cue: &mut Cue) -> Option<()> {
    world.take_api_server_away(&cue.a_while());
    Some(())
}

fn expire_credentials(world: &mut World, cue: &mut Cue) -> Option<()> {
    world.expire_credentials(&cue.a_while());
    Some(())
}

fn withdraw_right(world: &mut World, cue: &mut Cue) -> Option<()> {
    world.deny(pick(
        &mut cue.rng,
        &["change_group", "terminate", "patch_node", "evict", "set_registered"],
    ));
    Some(())
}

/// Until the faults stop: every call about one instance, or every call of one kind.
fn refuse_calls(world: &mut World, cue: &mut Cue) -> Option<()> {
    let name = cue.instance(world)?;
    let id = world.instance_id(&name);
    let kind = pick(
        &mut cue.rng,
        &["terminate", "change_group", "set_registered", "set_replicas", "one", "one"],
    );
    world.note(|| format!("calls are refused: {kind} ({name})"));
    world.refuse(move |call| match call {
        Call::Terminate { instance, .. } if kind == "one" => *instance == id,
        Call::PatchNode { node, .. } if kind == "one" => node.as_str() == name,
        _ => call.kind() == kind,
    });
    Some(())
}
