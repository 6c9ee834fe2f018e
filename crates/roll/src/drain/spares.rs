//! Reads as much of the cluster as it takes to find pods a place, and no more.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::PodsByNode;
use crate::fit::{Ends, Layout};
use crate::journal::Purpose;
use crate::model::{Node, NodeName, Pod, PodTerm, Volume};
use crate::pass::Pass;
use crate::progress::Stage;
use crate::survey::View;
use crate::{PodQuery, Result};

/// Few enough that each is read by itself.
const FEW: usize = 6;

/// Which nodes are tried as destinations. The newest are the emptiest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Newest,
    /// As many as there may be spares.
    Spares,
    All,
}

/// Each part is read at most once a pass, and only when needed.
#[derive(Default)]
pub(super) struct Spares {
    volumes: Option<Vec<Volume>>,
    on_nodes: PodsByNode,
    /// The pods that a term selects, wherever they are.
    selected: Vec<(PodTerm, Vec<Pod>)>,
}

impl Spares {
    pub async fn volumes(&mut self, pass: &Pass<'_>) -> Result<&[Volume]> {
        if self.volumes.is_none() {
            self.volumes = Some(pass.context.cluster.volumes().await?);
        }
        Ok(self.volumes.as_deref().unwrap_or_default())
    }

    /// Where `pods` could go, when they leave their nodes. The spares come from `views`.
    pub async fn layout<'s>(
        &'s mut self,
        pass: &'s Pass<'_>,
        reach: Reach,
        views: &[&View],
        pods: &[&Pod],
    ) -> Result<Layout<'s>> {
        if pods.iter().any(|pod| !pod.claims.is_empty()) {
            self.volumes(pass).await?;
        }
        let mut closed = pass.dying_nodes();
        closed.extend(pass.roll.drains().filter_map(|it| it.node.as_ref()));
        closed.extend(pods.iter().filter_map(|pod| pod.node.as_ref()));
        let terms: Vec<_> = pods.iter().flat_map(|pod| far_reaching_terms(pod)).collect();
        let all = || pass.nodes.all().map(|node| &**node);

        if reach == Reach::All || terms.iter().any(|it| it.namespace_selector.is_some()) {
            let (others, nodes) = all().partition(|node| closed.contains(&node.name));
            let running = pass.read_every_pod().await?.iter().collect();
            return Ok(Layout {
                nodes,
                others,
                running,
                volumes: self.volumes.as_deref().unwrap_or_default(),
            });
        }

        let mut nodes: Vec<&Node> = Vec::new();
        for view in views {
            let free = view.machines.iter().filter(|it| it.is_free());
            let mut spares: Vec<_> = free
                .filter_map(|it| Some(&**pass.nodes.of(&it.id)?))
                .filter(|it| !closed.contains(&it.name))
                .collect();
            spares.sort_by_key(|node| Reverse(node.readiness_since));
            let most = (view.count(|it| it.draining) + view.room()) as usize + view.zones.len();
            nodes.extend(spares.into_iter().take(if reach == Reach::Newest {
                most.min(FEW)
            } else {
                most
            }));
        }
        pass.read_missing(nodes.iter().map(|node| &node.name), &mut self.on_nodes).await?;
        self.read_selected(pass, &terms).await?;

        let names: BTreeSet<_> = nodes.iter().map(|node| &node.name).collect();
        let on_spares = names.iter().filter_map(|name| self.on_nodes.get(*name));
        Ok(Layout {
            others: all().filter(|node| !terms.is_empty() && !names.contains(&node.name)).collect(),
            running: on_spares
                .chain(self.selected.iter().map(|(_, pods)| pods))
                .flatten()
                .collect(),
            nodes,
            volumes: self.volumes.as_deref().unwrap_or_default(),
        })
    }

    async fn read_selected(&mut self, pass: &Pass<'_>, terms: &[&PodTerm]) -> Result<()> {
        let mut unread: Vec<&PodTerm> = Vec::new();
        for term in terms {
            if !unread.contains(term) && self.selected.iter().all(|(it, _)| it != *term) {
                unread.push(term);
            }
        }
        let each = || {
            unread
                .iter()
                .flat_map(|term| term.namespaces.iter().map(move |namespace| (*term, namespace)))
        };
        let queries: Vec<_> = each()
            .map(|(term, namespace)| PodQuery::Matching { namespace, selector: &term.selector })
            .collect();
        let lists = pass.read_pods(&queries).await?;
        self.selected.extend(each().map(|(term, _)| term.clone()).zip(lists));
        Ok(())
    }
}

/// Those that the pods of one node cannot settle.
fn far_reaching_terms(pod: &Pod) -> impl Iterator<Item = &PodTerm> {
    let needs = &pod.needs;
    let shunned = needs.anti_affinity.iter().filter(|it| !it.is_per_node());
    needs.spreads.iter().map(|it| &it.term).chain(&needs.affinity).chain(shunned)
}

impl Pass<'_> {
    /// The nodes that will soon be gone, with `own` among them. A canary's is kept.
    pub(super) fn ends<'s>(&'s self, view: &View, own: &'s NodeName) -> Ends<'s> {
        let mut nodes = self.dying_nodes();
        for record in self.roll.groups.values() {
            let going = record
                .drains
                .values()
                .filter(|it| it.purpose != Purpose::Canary || record.stage != Stage::Canary);
            nodes.extend(going.filter_map(|it| it.node.as_ref()));
        }
        nodes.insert(own);
        Ends { nodes, may_take_zones: view.stage == Stage::Returning }
    }
}
