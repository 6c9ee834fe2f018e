//! Hard topology spread, counted as the scheduler counts it: a cordoned node is still a domain.

use std::collections::{BTreeMap, BTreeSet};

use super::{LEAVING, Node, NodeIndex, Outlook, Shape};

/// The domains in which one constraint lets a pod land.
pub struct OpenDomains<'a> {
    pub key: &'a str,
    pub values: BTreeSet<&'a str>,
}

impl OpenDomains<'_> {
    pub fn admit(&self, node: &Node) -> bool {
        node.labels.get(self.key).is_some_and(|it| self.values.contains(it.as_str()))
    }
}

impl<'a> NodeIndex<'a> {
    pub fn open_domains(&self, shape: &Shape<'a>, outlook: Outlook) -> Vec<OpenDomains<'a>> {
        let needs = &shape.model.needs;
        let has_keys = |node: &Node| {
            needs.spreads.iter().all(|it| node.labels.contains_key(&it.term.topology_key))
        };
        let mut all = Vec::new();
        for (spread, id) in needs.spreads.iter().zip(&shape.spreads) {
            let (entry, key) = (self.terms.entry(*id), spread.term.topology_key.as_str());
            let may_end = spread.term.is_per_node() || self.ends.may_take_zones;
            let least_priority = match outlook {
                Outlook::Hopeful => self.highest_priority,
                Outlook::Cautious => LEAVING + 1,
            };
            // For each domain, all its pods and those that would not be preempted.
            let mut counts: BTreeMap<&'a str, (i32, i32)> = BTreeMap::new();
            for (index, node) in self.nodes().enumerate() {
                let tally = entry.on_sites.as_ref().and_then(|it| it.get(&index));
                let [pods, firm] = [LEAVING + 1, least_priority]
                    .map(|it| tally.map_or(0, |tally| tally.at_or_above(it)));
                let is_tainted = || {
                    needs.untolerated(node).is_some()
                        || (self.is_closed(index) && !needs.tolerates_cordon())
                };
                let has_ended = may_end && pods == 0 && self.ends.nodes.contains(&node.name);
                if has_keys(node)
                    && (spread.ignores_affinity || needs.selects(node))
                    && !(spread.honors_taints && is_tainted())
                    && !has_ended
                {
                    let count = counts.entry(node.labels[key].as_str()).or_default();
                    *count = (count.0 + pods, count.1 + firm);
                }
            }
            let own = i32::from(shape.selected_by.contains(id));
            let mut least = counts.values().map(|(pods, _)| *pods).min().unwrap_or(0);
            if outlook == Outlook::Hopeful {
                least += entry.displaced - own;
            }
            if counts.len() < spread.min_domains as usize {
                least = 0;
            }
            counts.retain(|_, (_, firm)| {
                i64::from(*firm + own - least) <= i64::from(spread.max_skew)
            });
            all.push(OpenDomains { key, values: counts.into_keys().collect() });
        }
        all
    }
}
