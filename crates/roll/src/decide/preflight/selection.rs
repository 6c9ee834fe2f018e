//! Which of the cluster's groups a request is about.

use crate::decide::prelude::*;

const MANAGED_TAG: &str = "eks:nodegroup-name";

/// `owned`: every group that is tagged for the cluster.
pub fn select<'g>(
    request: &Request,
    owned: impl Iterator<Item = &'g Group>,
    out: &mut Decision,
) -> std::result::Result<Vec<Group>, Mistake> {
    let owned: BTreeMap<_, _> = owned.map(|group| (&group.name, group)).collect();
    for (field, names) in [("groups", &request.groups), ("excludeGroups", &request.exclude_groups)]
    {
        if let Some(name) = names.iter().find(|name| !owned.contains_key(name)).cloned() {
            let distance = |it: &&GroupName| strsim::levenshtein(it.as_str(), name.as_str());
            let nearest = owned.into_keys().min_by_key(distance).cloned();
            return Err(Mistake::Group { field, name, nearest });
        }
    }
    let is_asked = |name: &GroupName| {
        !request.exclude_groups.contains(name)
            && (request.groups.is_empty() || request.groups.contains(name))
    };
    let mut selected = Vec::new();
    for group in owned.into_values().filter(|it| is_asked(&it.name)) {
        let tag = request.excluding_tag(&group.tags);
        let managed = group.tags.contains_key(MANAGED_TAG).then_some(Concern::Managed);
        match managed.or(tag.cloned().map(Concern::ExcludedTag)) {
            Some(concern) => out.find(Weight::Skipped, Subject::Group(group.name.clone()), concern),
            None => selected.push(group.clone()),
        }
    }
    Ok(selected)
}
