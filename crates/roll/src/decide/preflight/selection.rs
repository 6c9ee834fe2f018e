//! Which of the cluster's groups a request is about.

use crate::decide::prelude::*;
use crate::request::matches_pattern;

const MANAGED_TAG: &str = "eks:nodegroup-name";

/// `owned`: every group that is tagged for the cluster.
pub fn select<'g>(
    request: &Request,
    owned: impl Iterator<Item = &'g Group>,
    out: &mut Decision,
) -> std::result::Result<Vec<Group>, Mistake> {
    let owned: BTreeMap<_, _> = owned.map(|group| (&group.name, group)).collect();
    // A group's own name is no pattern.
    let names = |entry: &GroupName, name: &GroupName| {
        entry == name
            || (!owned.contains_key(entry) && matches_pattern(entry.as_str(), name.as_str()))
    };
    let is_unknown = |entry: &&GroupName| !owned.keys().any(|name| names(entry, name));
    let nearest_to = |name: &GroupName| {
        let distance = |it: &&GroupName| strsim::levenshtein(it.as_str(), name.as_str());
        owned.keys().copied().min_by_key(distance).cloned()
    };
    // What a pattern excludes may well not exist today.
    let mut excluded = request.exclude_groups.iter().filter(|it| !it.as_str().contains('*'));
    let mistyped = (request.groups.iter().find(is_unknown).map(|it| ("groups", it)))
        .or(excluded.find(is_unknown).map(|it| ("excludeGroups", it)));
    if let Some((field, name)) = mistyped {
        return Err(Mistake::Group { field, name: name.clone(), nearest: nearest_to(name) });
    }
    for (index, it) in request.overrides.iter().enumerate() {
        for name in it.groups.iter().filter(is_unknown) {
            let concern = Concern::MatchesNoGroup { name: name.clone(), nearest: nearest_to(name) };
            out.find(Weight::Warning, Subject::Override(index), concern);
        }
    }

    let is_in = |list: &[GroupName], name| list.iter().any(|entry| names(entry, name));
    let mut asked: Vec<_> = owned.values().copied().collect();
    asked.retain(|it| request.groups.is_empty() || is_in(&request.groups, &it.name));
    asked.retain(|it| request.group_tags.iter().all(|tag| tag.matches(&it.tags)));
    if asked.is_empty() && !request.group_tags.is_empty() {
        return Err(Mistake::GroupTags(request.group_tags.clone()));
    }
    let mut selected = Vec::new();
    for group in asked.into_iter().filter(|it| !is_in(&request.exclude_groups, &it.name)) {
        let tag = request.of(&group.name).excluding_tag(&group.tags).cloned();
        let managed = group.tags.contains_key(MANAGED_TAG).then_some(Concern::Managed);
        match managed.or(tag.map(Concern::ExcludedTag)) {
            Some(concern) => out.find(Weight::Skipped, Subject::Group(group.name.clone()), concern),
            None => {
                request.check_group(&group.name).map_err(Mistake::Settings)?;
                selected.push(group.clone());
            }
        }
    }
    Ok(selected)
}
