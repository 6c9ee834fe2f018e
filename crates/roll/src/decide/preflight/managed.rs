//! Managed node groups before a roll: whether one may be touched, and what a plan says of each.

use super::cluster_index::ClusterIndex;
use super::roles::lacks_settled_node;
use crate::decide::managed::{standing, take_back};
use crate::decide::pods::{budget_block, budgets_of, must_leave};
use crate::decide::prelude::*;

/// EKS fails its own update when a node takes longer than this to drain.
const EKS_DRAIN_SECONDS: u32 = 900;

/// Why the roll may not write to the group now.
pub fn refusal(
    record: &mut GroupRecord,
    input: &Input,
    group: &Group,
    options: &Options,
) -> Asked<Option<Concern>> {
    let Some(name) = group.nodegroup() else { return Ok(None) };
    if options.may_write_managed == Some(false) {
        return Ok(Some(Concern::StackLacksManaged));
    }
    let found = match standing(input, name)? {
        Err(denied) => return Ok(Some(Concern::Unreadable(denied.to_string()))),
        Ok(Some((_, Some(id)))) => return Ok(Some(Concern::EksUpdating(id))),
        Ok(found) => found.map(|(it, _)| it).unwrap_or_default(),
    };
    take_back(record, Some(group));
    if record.role.receives() && lacks_settled_node(input, group) {
        record.profile.taints.extend(found.taints);
    }
    // An update of its settings, which may be a dead roll's own, is over soon.
    let is_well = [Nodegroup::ACTIVE, Nodegroup::UPDATING].contains(&found.status.as_str());
    Ok((!is_well).then_some(Concern::NotActive(found.status)))
}

/// What a plan says of one managed group.
#[derive(Debug, PartialEq)]
pub struct Coverage {
    pub group: Group,
    pub found: Result<Option<Nodegroup>>,
    pub newest_release: Result<Option<String>>,
    /// What would fail EKS's own update.
    pub blockers: Vec<(Subject, Concern)>,
}

/// Without a look at their pods.
pub fn releases(input: &Input, groups: &[Group]) -> Asked<Vec<Coverage>> {
    let mut covered = Vec::new();
    for group in groups {
        let id = NodegroupId::new(&input.request.cluster, group.nodegroup().unwrap_or_default());
        let found = input.nodegroup(id, true)?.clone();
        let newest_release =
            match found.as_ref().ok().and_then(|it| it.as_ref()?.release_parameter()) {
                // With no route to SSM, each try takes its time.
                Some(_)
                    if let Some(error) = covered
                        .iter()
                        .find_map(|it: &Coverage| it.newest_release.clone().err()) =>
                {
                    Err(error)
                }
                Some(name) => input.parameter(name)?.clone(),
                None => Ok(None),
            };
        covered.push(Coverage {
            group: group.clone(),
            found,
            newest_release,
            blockers: Vec::new(),
        });
    }
    Ok(covered)
}

pub fn cover(input: &Input, groups: &[Group]) -> Asked<Vec<Coverage>> {
    let mut covered = releases(input, groups)?;
    if covered.is_empty() {
        return Ok(covered);
    }
    let cluster = ClusterIndex::new(input.inventory(false)?);
    for Coverage { group, blockers, .. } in &mut covered {
        let live = group.instances.iter().filter(|it| it.state.is_live());
        for node in live.filter_map(|it| input.nodes.of(&it.id)) {
            for pod in cluster.on(node).iter().filter(|pod| must_leave(pod)) {
                let subject = || Subject::Pod(pod.id.clone()).on(&node.name);
                blockers.extend(fails_update(pod, &cluster).map(|it| (subject(), it)));
            }
        }
    }
    Ok(covered)
}

/// EKS evicts whatever the budgets let it, and needs the node empty within 15 minutes.
fn fails_update(pod: &Pod, cluster: &ClusterIndex) -> Option<Concern> {
    let budgets = &cluster.budgets_over(&[pod]);
    let closed = || {
        let budget = budgets_of(pod, budgets).find(|it| it.disruptions_allowed == 0)?;
        let (needs, has) = (budget.desired_healthy, budget.current_healthy);
        Some(match budget.operator_owned {
            true => Concern::OperatorsBudget(budget.to_string()),
            false => Concern::BudgetShort { budget: budget.to_string(), needs, has },
        })
    };
    let returns = || {
        (pod.has_successor() && pod.needs.tolerates_cordon()).then_some(Concern::ToleratesCordon)
    };
    budget_block(pod, budgets, false)
        .map(Concern::Blocks)
        .or_else(closed)
        .or_else(returns)
        .or((pod.grace_seconds > EKS_DRAIN_SECONDS)
            .then_some(Concern::LongGrace(pod.grace_seconds)))
}
