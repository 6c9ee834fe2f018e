//! Which swaps bring the last good version back, or why none can.

use crate::decide::prelude::*;
use crate::decide::target::{target_of, templates_of};

#[derive(Debug, PartialEq)]
pub struct Pinning {
    /// Empty if the group launches the good version already.
    pub swaps: Vec<Swap>,
    pub from: Target,
    pub to: Target,
}

impl Pinning {
    /// For a group that has to launch something else.
    pub fn if_any(self) -> Result<Self, NoWayBack> {
        if self.swaps.is_empty() { Err(NoWayBack::SameVersion) } else { Ok(self) }
    }
}

/// `may_pin` stands in for a trial launch.
pub fn plan_pin(
    input: &Input,
    group: &Group,
    good: &[Source],
    may_pin: Option<bool>,
) -> Asked<Result<Pinning, NoWayBack>> {
    if good.is_empty() {
        return Ok(Err(NoWayBack::NothingKnown));
    }
    let versions = read_versions(input, group, good)?;
    let swaps = swaps_to(group, good, versions);
    for source in good {
        let is_wanted = swaps.is_empty() || swaps.iter().any(|it| it.to == *source);
        let why = match source.template().map(|it| versions.get(it).and_then(Option::as_ref)) {
            Some(None) => NoWayBack::Deleted(source.clone()),
            Some(Some(version)) if version.image_floats => NoWayBack::ImageFloats(source.clone()),
            None if group.is_mixed => NoWayBack::WouldDropPolicy(source.clone()),
            _ => continue,
        };
        if is_wanted {
            return Ok(Err(why));
        }
    }
    if let Some(why) = try_swaps(input, group, &swaps, may_pin)? {
        return Ok(Err(why));
    }
    let (from, to) = (target_of(group, versions), target_of(&group.swapped(&swaps), versions));
    Ok(Ok(Pinning { swaps, from, to }))
}

/// Those that the group names, and the good ones.
pub fn read_versions<'i>(input: &'i Input, group: &Group, good: &[Source]) -> Asked<&'i Versions> {
    let mut templates = templates_of([group]);
    templates.extend(good.iter().filter_map(Source::template).cloned());
    input.versions(templates)
}

/// One for each place that does not give a good version now.
pub fn swaps_to(group: &Group, good: &[Source], versions: &Versions) -> Vec<Swap> {
    let overrides = group.overrides.iter().filter_map(|it| {
        Some((
            Some(it.instance_type.clone().unwrap_or_default()),
            Source::Template(it.template.clone()?),
        ))
    });
    let places: Vec<_> = std::iter::once((None, group.source.clone())).chain(overrides).collect();
    // What the group no longer names anywhere was its own template or configuration.
    let replaced = good.iter().find(|it| places.iter().all(|(_, source)| !source.is_kin(it)));
    let mut swaps = Vec::new();
    for (of_override, from) in places.iter().cloned() {
        let to =
            good.iter().find(|it| it.is_kin(&from)).or(replaced.filter(|_| of_override.is_none()));
        let number =
            from.template().and_then(|it| Some(versions.get(it)?.as_ref()?.number.to_string()));
        let is_there = |to: &&Source| {
            to.is_kin(&from) && to.template().map(|it| &it.version) == number.as_ref()
        };
        if let Some(to) = to.filter(|it| !is_there(it)).cloned() {
            swaps.push(Swap { of_override, from, to });
        }
    }
    swaps.dedup();
    swaps
}

/// What keeps the group from being pointed at these versions.
pub fn try_swaps(
    input: &Input,
    group: &Group,
    swaps: &[Swap],
    may_pin: Option<bool>,
) -> Asked<Option<NoWayBack>> {
    for Swap { of_override, to, .. } in swaps {
        let launchable = match may_pin {
            Some(may_pin) => Launchable::presumed(may_pin),
            None => input.launchable(group.trial(to, of_override.as_deref()))?.clone(),
        };
        return Ok(Some(match launchable {
            Launchable::Yes => continue,
            Launchable::Gone => NoWayBack::Deleted(to.clone()),
            Launchable::ImageGone(image) => NoWayBack::ImageGone(to.clone(), image),
            Launchable::Denied(right) => NoWayBack::Denied(right),
        }));
    }
    Ok(None)
}
