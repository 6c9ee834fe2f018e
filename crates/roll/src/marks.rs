//! Keeps our marks on nodes in step with the journal.

mod patch;

use std::rc::Rc;

use futures::future::join_all;

pub(crate) use self::patch::{EXCLUDED_FROM_BALANCERS, PREDECESSOR_TAINT, Wanted, is_marked};
use self::patch::{Marks, patch};
use crate::context::batches;
use crate::model::{Node, NodeName};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::survey::{Machine, Nodes};
use crate::{Cluster, Error, Patched, Result};

/// Kubelets and controllers write to nodes all the time.
const TRIES: usize = 5;

impl Pass<'_> {
    /// Gives every member's node the marks that the journal calls for. Returns whether all have
    /// them, or have refused them.
    pub async fn mark_nodes(&mut self) -> Result<bool> {
        self.reconsider_uncordoned();
        let wanted = self.wanted_marks();
        let unlabelled =
            self.draining_nodes(|node| !node.labels.contains_key(EXCLUDED_FROM_BALANCERS));
        let uncordoned = self.draining_nodes(|node| !node.unschedulable);
        let done = self.apply_marks(wanted).await;

        let now = self.now();
        for record in self.roll.groups.values_mut() {
            for drain in record.drains.values_mut() {
                let Some(node) = drain.node.as_ref().and_then(|it| self.nodes.named(it)) else {
                    continue;
                };
                if uncordoned.contains(&node.name) {
                    drain.cordoned_at = None;
                    drain.emptied_at = None;
                }
                if unlabelled.contains(&node.name) {
                    drain.left_balancers_at = drain.left_balancers_at.map(|_| now);
                }
                if node.unschedulable {
                    drain.cordoned_at.get_or_insert(now);
                }
            }
            if done == Ok(true) && self.refusals.is_empty() {
                record.members.values_mut().for_each(|member| member.inherited_cordon = false);
            }
        }
        done
    }

    /// Room that there was when a drain was journalled may be gone by the time of its cordon.
    fn reconsider_uncordoned(&mut self) {
        if self.draining_nodes(|node| !node.unschedulable).is_empty() {
            return;
        }
        for view in self.views() {
            let lacking = view.floor().saturating_sub(view.count(Machine::is_free));
            let serving = view.machines.iter().filter(|it| it.draining && it.unusable.is_none());
            for machine in serving.take(lacking as usize) {
                self.record(&view.name).cancel_drain(&machine.id);
            }
        }
    }

    fn draining_nodes(&self, matches: impl Fn(&Node) -> bool) -> Vec<NodeName> {
        let nodes = self.roll.drains().filter_map(|drain| self.nodes.named(drain.node.as_ref()?));
        nodes.filter(|node| matches(node)).map(|node| node.name.clone()).collect()
    }

    fn wanted_marks(&self) -> Vec<(NodeName, Wanted)> {
        let restoring = self.roll.is_restoring();
        let mut wanted = Vec::new();
        for (name, record) in &self.roll.groups {
            let view = self.view(name).filter(|_| !restoring);
            if view.is_none() && !restoring {
                continue;
            }
            let to_replace: std::collections::BTreeSet<_> = (view.iter())
                .flat_map(|view| &view.machines)
                .filter(|machine| machine.is_to_replace())
                .map(|machine| &machine.id)
                .collect();
            // A dying node stays cordoned, or pods would be scheduled onto it.
            for (id, member) in record.members.iter().filter(|(_, it)| !it.gone || it.vanished) {
                let Some(node) = self.nodes.of(id) else { continue };
                let drain = record.drains.get(id);
                let is_released =
                    member.excluded || member.gone || (restoring && record.stage == Stage::Done);
                let marks = Marks {
                    taint: to_replace.contains(id),
                    scale_down_disabled: !is_released,
                    // Restore undoes marks before it has read the group, and must add no cordon blindly.
                    cordon: drain.is_some()
                        && (node.unschedulable || self.readings.contains_key(name)),
                    balancer_label: drain.is_some_and(|drain| drain.left_balancers_at.is_some()),
                };
                wanted.push((
                    node.name.clone(),
                    Wanted { marks, inherits_cordon: member.inherited_cordon },
                ));
            }
        }
        // Cordons come first, should time run out.
        wanted.sort_by_key(|(name, it)| {
            self.nodes.named(name).map(|node| node.unschedulable == it.marks.cordon)
        });
        wanted
    }

    pub async fn apply_marks(&mut self, mut wanted: Vec<(NodeName, Wanted)>) -> Result<bool> {
        for _ in 0..TRIES {
            wanted.retain(|(name, it)| {
                !self.refusals.contains_key(name.as_str())
                    && self.nodes.named(name).is_some_and(|node| patch(node, *it).is_some())
            });
            if wanted.is_empty() {
                return Ok(true);
            }
            for batch in batches(&wanted) {
                if self.context.out_of_time() {
                    self.again_in(0);
                    return Ok(false);
                }
                self.fence().await?;
                let writes = batch.iter().filter_map(|(name, wanted)| {
                    Some(write(self.context.cluster, self.nodes.named(name)?.clone(), *wanted))
                });
                let mut failure: Option<Error> = None;
                let is_cordoned =
                    |nodes: &Nodes, name| nodes.named(name).map(|it| it.unschedulable);
                let mut freed: Vec<_> = batch.iter().filter(|(_, it)| !it.marks.cordon).collect();
                freed.retain(|(name, _)| is_cordoned(&self.nodes, name) == Some(true));
                for (name, result) in join_all(writes).await {
                    match result {
                        Ok(node) => self.nodes.update(&name, node),
                        Err(error) => {
                            if let Err(error) = self.unless_refused(&name, Err(error)) {
                                failure = Some(Error::least_clear(failure, error));
                            }
                        }
                    }
                }
                freed.retain(|(name, _)| is_cordoned(&self.nodes, name) == Some(false));
                let text = "its drain was called off, so it takes pods again";
                join_all(
                    freed
                        .iter()
                        .map(|(name, _)| self.tell(name, false, "NoderollUncordoned", text)),
                )
                .await;
                failure.map_or(Ok(()), Err)?;
            }
        }
        self.again_in(1);
        Ok(false)
    }
}

/// Returns the node as it is afterwards, patched or not.
async fn write(
    cluster: &dyn Cluster,
    node: Rc<Node>,
    wanted: Wanted,
) -> (NodeName, Result<Option<Node>>) {
    let Some(patch) = patch(&node, wanted) else {
        return (node.name.clone(), Ok(Some((*node).clone())));
    };
    let result = match cluster.patch_node(&node.name, &patch).await {
        Ok(Patched::Applied(node)) => Ok(Some(*node)),
        Ok(Patched::Conflict) => cluster.node(&node.name).await,
        Ok(Patched::Gone) => Ok(None),
        Err(error) => Err(error),
    };
    (node.name.clone(), result)
}
