//! What the pods and volumes of one outdated node have against the roll, and what it does to them.

use std::collections::BTreeSet;

use super::census::Census;
use crate::drain::budgets_of;
use crate::drain::disks::{describe, local_volumes};
use crate::drain::treatment::{Block, budget_block, moves, outlasts_budget, own_block};
use crate::model::{Budget, Node, Pod, Readiness};
use crate::pass::Pass;
use crate::plan::Finding;
use crate::reason::detail;
use crate::workloads::{Lineage, is_starting, members};

/// The kinds whose pods a budget can count against a scale, custom ones aside.
const SCALABLE: [&str; 3] = ["ReplicaSet", "StatefulSet", "ReplicationController"];

#[derive(Default)]
pub(super) struct Findings {
    /// Each with whether `onBlocked: force` gets past it.
    pub blockers: Vec<(Finding, bool)>,
    pub warnings: Vec<Finding>,
}

impl Pass<'_> {
    pub(super) fn findings(&self, node: &Node, census: &Census<'_>) -> Findings {
        let mut found = Findings::default();
        for pod in census.on(node).iter().filter(|pod| moves(pod)) {
            if let Some(block) = self.check_pod(pod, node, census, &mut found.warnings) {
                let finding = Finding::new(format!("pod {}", pod.id), &block, block.fix());
                found.blockers.push((finding, block != Block::Spread));
            }
        }
        for volume in local_volumes(&census.disks, node, census.on(node), &BTreeSet::new()) {
            let object = format!("volume {}", describe(volume));
            if self.request.delete_local_volumes {
                let fix = "Its pod is not awaited, and may need its claim deleted. To keep it, unset deleteLocalVolumes";
                found.warnings.push(Finding::new(
                    format!("{object} on {}", node.name),
                    "will be deleted with its node",
                    fix,
                ));
            } else {
                let fix =
                    "Move its data, or set deleteLocalVolumes to give it up, or onBlocked: skip";
                found.blockers.push((
                    Finding::new(object, "is on the node's own disk, and would be lost", fix),
                    false,
                ));
            }
        }
        found
    }

    /// Returns what blocks the pod's node.
    fn check_pod(
        &self,
        pod: &Pod,
        node: &Node,
        census: &Census<'_>,
        warnings: &mut Vec<Finding>,
    ) -> Option<Block> {
        let (request, budgets) = (self.request, census.budgets_beside(pod));
        let lineage = census.owners.lineage(pod);
        let object = match lineage.as_ref().filter(|_| pod.has_successor()) {
            Some(lineage) => lineage.id.to_string(),
            None => format!("pod {} on {}", pod.id, node.name),
        };
        let can_surge = lineage.as_ref().is_some_and(|it| {
            it.can_surge(pod) && !census.autoscaled.iter().any(|id| id.is_same(&it.id))
        });
        let is_surging = lineage
            .as_ref()
            .is_some_and(|it| self.roll.scaled.iter().any(|scaled| scaled.workload == it.id));
        let serves = pod.ready || is_starting(pod, self.now());
        let surges = request.surge_workloads && serves && (can_surge || is_surging);
        let mut warn = |effect: &str, fix: &str| warnings.push(Finding::new(&object, effect, fix));

        if pod.runs_once {
            warn(
                "runs once, and will be cut short unless it finishes within drainTimeout",
                "Its node goes last. To give it longer, raise drainTimeout",
            );
        } else if pod.is_made_for_its_node() {
            warn(
                "is made for its node, and ends with it",
                "It goes after the node's other pods, and no successor is awaited",
            );
        } else if lineage.as_ref().is_some_and(|it| census.is_single(it)) && pod.ready && !surges {
            let fix = if can_surge {
                "To avoid that, set surgeWorkloads"
            } else {
                "To avoid that, give it a second replica"
            };
            warn("has one replica and will be down while it moves", fix);
        }
        if pod.has_empty_dir && request.delete_empty_dir_data {
            warn("will lose its emptyDir data", "To refuse that, set deleteEmptyDirData to false");
        }
        if pod.controller.is_none() && request.evict_bare_pods {
            warn("has no controller, and will not come back", "To keep it, unset evictBarePods");
        }
        if !serves && pod.has_successor() {
            let effect = format!(
                "is already unhealthy{}",
                detail(pod.trouble.as_deref().unwrap_or_default())
            );
            warn(&effect, "The roll does not wait for it to recover");
        }
        let will_open = |budget: &Budget| {
            outlasts_budget(pod)
                && census
                    .beside(pod)
                    .filter(|it| it.is_active() && budget.covers(it))
                    .all(outlasts_budget)
        };
        for budget in budgets_of(pod, budgets).filter(|it| it.disruptions_allowed == 0) {
            if will_open(budget) {
                warn(
                    &format!("is under budget {budget}, which is closed"),
                    "Its node is cordoned, and it gets until drainTimeout to finish or be let go",
                );
            } else if budget.operator_owned {
                warn(
                    &format!("is under budget {budget}, which an operator keeps closed"),
                    "Its node is cordoned, and the operator gets until drainTimeout to move the pod",
                );
            } else if !budget.never_allows() {
                let effect = format!(
                    "is under budget {budget}, which needs {} ready pods and has {}",
                    budget.desired_healthy, budget.current_healthy
                );
                warn(&effect, "Its nodes go last, and wait until drainTimeout for it to recover");
            }
        }

        let by_budget =
            || match (budget_block(pod, budgets, surges)?, budgets_of(pod, budgets).next()?) {
                (Block::ClosedBudget(_) | Block::BudgetFails { .. }, budget)
                    if will_open(budget) =>
                {
                    None
                }
                (Block::BudgetFails { budget: name, .. }, budget) => Some(Block::BudgetFails {
                    budget: name,
                    cause: why_it_fails(budget, pod, census),
                }),
                (block, _) => Some(block),
            };
        let is_unmovable =
            pod.controller.as_ref().is_some_and(|it| census.unmovable.contains(&it.uid));
        own_block(pod, request)
            .or_else(by_budget)
            .or_else(|| self.lasting_member_block(pod, lineage.as_ref()?, census))
            .or(is_unmovable.then_some(Block::Spread))
    }

    /// Only for a shortage that has lasted, and that the roll will not mend by taking a dead node.
    fn lasting_member_block(
        &self,
        pod: &Pod,
        lineage: &Lineage,
        census: &Census<'_>,
    ) -> Option<Block> {
        let set = lineage
            .workload
            .as_ref()
            .filter(|_| pod.ready && pod.is_controlled_by("StatefulSet") && pod.has_successor())?;
        let is_on_dead_node = |it: &Pod| {
            it.node
                .as_ref()
                .and_then(|name| self.nodes.named(name))
                .is_some_and(|node| node.readiness != Readiness::Ready)
        };
        let is_sick = |it: &Pod| members::is_long_sick(it, self.now()) && !is_on_dead_node(it);
        let pods = census.beside(pod).filter(|it| it.controller == pod.controller);
        let is_ours = self.roll.moves.iter().any(|it| it.workload == lineage.id && it.missing > 0);
        if is_ours || !pods.clone().any(is_sick) {
            return None;
        }
        members::block(pod, set, &members::sick(set, pods, |it| !is_sick(it)))
            .filter(|block| !matches!(block, Block::Updating(_)))
    }
}

fn why_it_fails(budget: &Budget, pod: &Pod, census: &Census<'_>) -> String {
    let is_odd =
        |it: &&Pod| budget.covers(it) && !SCALABLE.iter().any(|kind| it.is_controlled_by(kind));
    let odd = census.beside(pod).filter(is_odd).max_by_key(|it| it.runs_once);
    odd.map(|it| format!(": it also covers pod {}, whose owner has no scale", it.id))
        .unwrap_or_default()
}
