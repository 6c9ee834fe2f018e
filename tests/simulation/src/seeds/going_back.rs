//! What owners and operators do about a version that has failed, and what must come of it.

use fastrand::Rng;
use jiff::Timestamp;
use roll::GroupChange;

use super::story::{Story, chance};
use super::{follow_up, inject_faults, rest, see_out};
use crate::agenda::seconds;
use crate::{Call, Image, RunId, World};

pub(super) const SEEN: [&str; 4] = [
    "going back: after a failure",
    "going back: on request",
    "going back: pin lifted",
    "going back: owner's edit",
];

fn is_swap(call: &Call) -> bool {
    matches!(call, Call::ChangeGroup { change: GroupChange::Launches(_), .. })
}

fn swaps(world: &World) -> usize {
    world.writes().iter().filter(|it| is_swap(&it.call)).count()
}

/// The owner edits the version just before the pin, or while the group goes back.
pub(super) fn cast_owner(world: &mut World, rng: &mut Rng, story: &Story) {
    if story.goes_back && story.actors > 0 && rng.bool() {
        edit_around_next_swap(world, story);
    }
}

fn edit_around_next_swap(world: &mut World, story: &Story) {
    let group = story.scene.groups[world.rng.usize(..story.scene.groups.len())].name.clone();
    let (is_fix, delay) = (world.rng.bool(), seconds(world.rng.i64(-30..=90)));
    let edit = move |world: &mut World| {
        if world.account.group(&group).is_some_and(|it| !it.deleting) {
            world.count(SEEN[3]);
            if is_fix {
                world.publish_image(&group, Image::Good)
            } else {
                world.apply_owners_version(&group)
            }
        }
    };
    world.before_call(is_swap, move |world| {
        if delay.is_positive() { world.at(world.now() + delay, edit) } else { edit(world) }
    });
}

/// With nobody in its way, a roll that blames its new nodes ends on the old version.
pub(super) fn expect_good_version(world: &mut World, story: &Story, run: RunId) -> Option<()> {
    if swaps(world) > 0 {
        world.count(SEEN[0]);
    }
    let is_calm = story.goes_back && story.actors == 0 && !story.has_faults;
    let Some(report) = world.report(run).filter(|_| is_calm).cloned() else { return Some(()) };
    if report.groups.iter().any(|it| it.suspect) && swaps(world) == 0 {
        world.referee.blow("a failed version was not left", report.to_string());
    }
    world.violation().is_none().then_some(())
}

/// `noderoll rollback`, under faults of its own, and then a fixed version and its trigger.
pub(super) fn sequel(world: &mut World, story: &Story, calm_at: Timestamp) -> Option<()> {
    if !chance(&mut world.rng, if story.has_bad_image { 40 } else { 6 }) {
        return Some(());
    }
    let (mut rng, before) = (world.rng.fork(), swaps(world));
    if story.has_faults {
        inject_faults(world, &mut rng);
        world.after("3m", World::stop_faults);
    }
    if story.actors > 0 && rng.bool() {
        edit_around_next_swap(world, story);
    }
    world.start(story.request.clone().roll_back(true));
    settle(world, story, calm_at)?;
    let pinned = swaps(world);
    if pinned > before {
        world.count(SEEN[1]);
    }

    for group in &story.selected {
        if world.account.group(group).is_some_and(|it| !it.deleting) && rng.bool() {
            world.publish_image(group, Image::Good);
        }
    }
    rest(world, 30)?;
    world.start(story.request.clone().triggered());
    settle(world, story, calm_at)?;
    if swaps(world) > pinned {
        world.count(SEEN[2]);
    }
    Some(())
}

fn settle(world: &mut World, story: &Story, calm_at: Timestamp) -> Option<()> {
    for attempt in 0..4 {
        see_out(world, story, calm_at)?;
        if world.status().is_ok_and(|status| status.running.is_none()) {
            break;
        }
        world.stop_faults();
        follow_up(world, story, attempt > 0)?;
    }
    world.stop_faults();
    rest(world, 150)
}
