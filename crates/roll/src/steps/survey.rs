//! Reads the groups and nodes that every rule sees, and brings the roll up to date with them.

use super::prelude::*;

/// Groups are read before nodes, so that a listed instance's node is never missed by age.
pub(super) async fn survey(run: &mut Runner<'_>) -> Result<()> {
    read_groups(run).await?;
    read_nodes(run).await?;
    decide!(run, track::absorb_nodes()).await
}

pub(super) async fn read_nodes(run: &mut Runner<'_>) -> Result<()> {
    let groups: Vec<_> = run.roll.groups.keys().cloned().collect();
    run.observed.nodes = observe::nodes(run.context, &groups).await?;
    Ok(())
}

pub(super) async fn read_groups(run: &mut Runner<'_>) -> Result<()> {
    let names: Vec<_> = run.roll.groups.keys().cloned().collect();
    // A reading is as old as the moment that it was asked for.
    let asked_at = run.context.now();
    if !names.is_empty() {
        run.observed.groups = observe::groups(run.context, GroupQuery::Named(&names)).await?;
    }
    for name in &names {
        decide!(run, track::absorb_group(name, asked_at)).await?;
    }
    Ok(())
}

/// Returns whether AWS lists it.
pub(super) async fn read_group_again(run: &mut Runner<'_>, name: &GroupName) -> Result<bool> {
    let asked_at = run.context.now();
    let found = observe::groups(run.context, GroupQuery::Named(std::slice::from_ref(name))).await?;
    if found.is_empty() {
        return Ok(false);
    }
    run.observed.groups.extend(found);
    decide!(run, track::absorb_group(name, asked_at)).await.map(|()| true)
}

/// Adds every group of the cluster to those that have been read.
pub(super) async fn read_owned_groups(run: &mut Runner<'_>) -> Result<()> {
    let mut groups =
        observe::groups(run.context, GroupQuery::OwnedBy(&run.request.cluster)).await?;
    groups.append(&mut run.observed.groups);
    run.observed.groups = groups;
    Ok(())
}
