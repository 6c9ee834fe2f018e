//! What a group would launch today, whether an instance differs from it, and when that changes.

use crate::decide::prelude::*;
use crate::decide::rivals::watch_for_refresh;

/// EC2 gives launch times in whole seconds.
const LAUNCH_TIME_STEP: SignedDuration = SignedDuration::from_secs(1);

/// Each is read once, however many groups name it.
pub fn templates_of<'g>(groups: impl IntoIterator<Item = &'g Group>) -> BTreeSet<TemplateRef> {
    groups.into_iter().flat_map(templates).cloned().collect()
}

fn templates(group: &Group) -> impl Iterator<Item = &TemplateRef> {
    let overrides = group.overrides.iter().filter_map(|it| it.template.as_ref());
    // EKS owns the template of a managed group, and only its own update changes that.
    own_template(group).into_iter().chain(overrides).filter(|_| group.nodegroup().is_none())
}

fn own_template(group: &Group) -> Option<&TemplateRef> {
    match &group.source {
        Source::Template(template) => Some(template),
        Source::Configuration(_) | Source::Unknown => None,
    }
}

pub fn target_of(group: &Group, versions: &Versions) -> Target {
    if group.nodegroup().is_some() {
        return Target::default();
    }
    let launch = |template: Option<&TemplateRef>, image: Option<&String>| {
        let Some(Some(version)) = template.and_then(|it| versions.get(it)) else {
            return Launch::Missing;
        };
        Launch::Template {
            id: version.id.clone(),
            name: version.name.clone(),
            version: version.number,
            image: image.or(version.ssm_image.as_ref()).cloned(),
        }
    };
    let base = match &group.source {
        Source::Configuration(name) => Launch::Configuration(name.clone()),
        Source::Template(_) | Source::Unknown => launch(own_template(group), None),
    };
    let mut overrides: BTreeSet<_> = (group.overrides.iter())
        .map(|it| {
            let template = it.template.as_ref().or(own_template(group));
            (it.instance_type.clone(), launch(template, it.image.as_ref()))
        })
        .collect();
    // Adding an instance type to the policy is no change of target.
    let any_differs = overrides.iter().any(|(_, launch)| *launch != base);
    overrides.retain(|(kind, launch)| *launch != base || (kind.is_none() && any_differs));
    Target { base, overrides }
}

/// Why the instance is outdated. An image that is not known yet is not held against it.
pub fn difference(target: &Target, instance: &Instance, image: Option<&str>) -> Option<Outdated> {
    let applies =
        |kind: &Option<String>| kind.as_ref().is_none_or(|it| *it == instance.instance_type);
    let mut first = None;
    for (_, launch) in target.overrides.iter().filter(|(kind, _)| applies(kind)) {
        let difference = differs_from(launch, &instance.source, image)?;
        first.get_or_insert(difference);
    }
    first.or_else(|| differs_from(&target.base, &instance.source, image))
}

pub fn runs_failed_version(record: &GroupRecord, instance: &Instance) -> bool {
    let image = record.members.get(&instance.id).and_then(|it| it.image.as_deref());
    let runs = |it: &Target| {
        (image.is_some() || !it.depends_on_image()) && difference(it, instance, image).is_none()
    };
    // A target can fail by one override, and share the rest with a good one.
    record.memory.failed.iter().any(runs) && !record.memory.proven.as_ref().is_some_and(runs)
}

fn differs_from(launch: &Launch, source: &Source, actual_image: Option<&str>) -> Option<Outdated> {
    Some(match (launch, source) {
        (Launch::Missing, _) => return None,
        (_, Source::Unknown) => Outdated::Foreign,
        (Launch::Configuration(new), Source::Configuration(old)) if old == new => return None,
        (Launch::Configuration(new), Source::Configuration(old)) => {
            Outdated::Configuration(old.clone(), new.clone())
        }
        (Launch::Configuration(new), Source::Template(old)) => {
            Outdated::ToConfiguration(old.name.clone(), new.clone())
        }
        (Launch::Template { name, .. }, Source::Configuration(old)) => {
            Outdated::ToTemplate(old.clone(), name.clone())
        }
        (Launch::Template { id, name, version, image }, Source::Template(old)) => {
            let same = if old.id.is_empty() { old.name == *name } else { old.id == *id };
            if !same {
                Outdated::Template(old.name.clone(), name.clone())
            } else if old.version.parse() != Ok(*version) {
                Outdated::Version(old.version.clone(), *version)
            } else {
                let (old, new) =
                    actual_image.zip(image.as_deref()).filter(|(old, new)| old != new)?;
                Outdated::Image(old.to_owned(), new.to_owned())
            }
        }
    })
}

/// Groups in one pass. Each takes two calls, which must leave time for the rest of the step.
const MOST_RECHECKS: usize = 50;

/// Adopts a changed target, and ends a roll whose fresh instances are already outdated.
pub fn follow_targets(roll: &mut Roll, input: &Input, out: &mut Decision) -> Asked<()> {
    let launched = read_new_instances(roll, input)?;
    let now = input.now();
    let mut stale: Vec<_> =
        roll.groups.iter().map(|(name, it)| (it.tracked.checked_at, name)).collect();
    stale.retain(|(checked_at, _)| has_lasted(*checked_at, TARGET_RECHECK, now));
    stale.sort();
    stale.truncate(MOST_RECHECKS);
    let due: Vec<_> = (roll.groups.iter())
        .filter(|(name, record)| {
            record.tracked.differs_since.is_some()
                || stale.iter().any(|(_, it)| it == name)
                || launched.iter().any(|(group, ..)| group == *name)
        })
        .filter_map(|(name, _)| input.groups.get(name))
        .collect();
    let followed = due.iter().copied().filter(|it| roll.groups[&it.name].follows_template());
    let versions = input.versions(templates_of(followed))?;
    let is_triggered = roll.is_triggered;
    for group in due {
        let record = roll.group(&group.name);
        let is_due =
            record.is_active() && has_lasted(record.tracked.checked_at, TARGET_RECHECK, now);
        let target =
            if record.follows_template() { target_of(group, versions) } else { Target::default() };
        if !follow(record, group, target, is_triggered, now) {
            out.end(Cause::TargetChanged(group.name.clone()));
        }
        if is_due {
            watch_for_refresh(roll, input, out, &group.name)?;
        }
    }

    for (group, instance, launched_at) in launched {
        let tracked = &roll.group(&group).tracked;
        let is_fresh = launched_at.duration_since(tracked.since) > -LAUNCH_TIME_STEP;
        if is_fresh
            && tracked.differs_since.is_none()
            && let Some(why) = member_differs(roll, input, &group, &instance)
        {
            roll.group(&group).new_nodes_at_fault = true;
            out.end(Cause::LaunchedOutdated { group, instance, why });
        }
    }
    Ok(())
}

/// Asks EC2 about instances whose image matters or that look outdated while new, once each.
/// Returns the new ones that differ from the target.
fn read_new_instances(
    roll: &mut Roll,
    input: &Input,
) -> Asked<Vec<(GroupName, InstanceId, Timestamp)>> {
    let mut unknown = BTreeMap::new();
    for (name, record) in &roll.groups {
        let Some(group) = input.groups.get(name) else { continue };
        let target = &record.tracked.target;
        for instance in group.instances.iter().filter(|it| it.state.is_live()) {
            let Some(member) = record.members.get(&instance.id) else { continue };
            let looks_outdated = || member.new && difference(target, instance, None).is_some();
            if member.image.is_none() && (target.depends_on_image() || looks_outdated()) {
                unknown.insert(instance.id.clone(), name.clone());
            }
        }
    }
    if unknown.is_empty() {
        return Ok(Vec::new());
    }
    let ids: Vec<_> = unknown.keys().cloned().collect();
    let mut differing = Vec::new();
    for facts in input.instances(ids)? {
        let Some(group) = unknown.remove(&facts.id) else { continue };
        let member = roll.group(&group).member(&facts.id);
        member.image = Some(facts.image.clone());
        if member.new && member_differs(roll, input, &group, &facts.id).is_some() {
            differing.push((group, facts.id.clone(), facts.launched_at));
        }
    }
    Ok(differing)
}

fn member_differs(
    roll: &Roll,
    input: &Input,
    group: &GroupName,
    id: &InstanceId,
) -> Option<Outdated> {
    let record = roll.groups.get(group)?;
    let instance = input.groups.get(group)?.instances.iter().find(|it| it.id == *id)?;
    difference(&record.tracked.target, instance, record.members.get(id)?.image.as_deref())
}

/// Returns false for a change that this roll must not follow.
fn follow(
    record: &mut GroupRecord,
    group: &Group,
    target: Target,
    is_triggered: bool,
    now: Timestamp,
) -> bool {
    record.tracked.checked_at = now;
    // A deleted template shows as failed launches, with AWS's own words.
    if target == record.tracked.target || target.is_missing() {
        record.tracked.differs_since = None;
    } else if is_confirmed(&mut record.tracked.differs_since, now) {
        if record.verdict == Verdict::Left
            || (is_triggered && record.memory.failed.contains(&target))
        {
            // The report says what the group launches now.
            record.verdict = Verdict::Unchanged;
            if !record.memory.failed.contains(&target) {
                record.memory.pin.clear();
            }
            retarget(record, target, now);
            return false;
        }
        if record.verdict == Verdict::Unchanged {
            let mut good = record.tracked.target.sources();
            good.retain(|source| group.instances.iter().any(|it| it.source.is_same(source)));
            (record.memory.good, record.memory.left_at) = (good, now);
        }
        (record.verdict, record.memory.left_for) = (Verdict::OnTrial, Some(target.clone()));
        retarget(record, target, now);
    }
    true
}

/// A new target has to pass a canary of its own.
pub fn retarget(record: &mut GroupRecord, target: Target, now: Timestamp) {
    let checked_at = record.tracked.checked_at;
    record.tracked = TrackedTarget { target, since: now, differs_since: None, checked_at };
    record.cancel_drains(|drain| drain.purpose == Purpose::Canary || !drain.outdated);
    record.members.values_mut().for_each(|it| it.as_good_as_new = false);
    // What was launched early may run the new target, which no canary has tried.
    let is_ahead = record.canary.head_start != HeadStart::None;
    let head_start = if is_ahead { HeadStart::CalledOff } else { HeadStart::None };
    record.canary = Canary { head_start, ..Canary::default() };
    record.failed_nodes_replaced = 0;
    if record.is_active() {
        record.enter(GroupPhase::Canary, now);
    }
}

#[cfg(test)]
mod tests;
