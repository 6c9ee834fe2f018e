//! What a roll may have left when its journal was deleted. The originals went with it, so we say
//! what may be ours, and claim nothing.

use crate::capacity::REBALANCE;
use crate::marks::is_marked;
use crate::model::{Group, GroupName};
use crate::pass::Pass;
use crate::report::Note;
use crate::{GroupQuery, Result};

pub(crate) const FIX: &str = "Put back by hand what was not so before, and lower desired capacity only after draining. A roll takes what it finds for the originals";

impl Pass<'_> {
    /// For `restore`, which reads no other group than those of its journal.
    pub(crate) async fn read_owned_groups(&mut self) -> Result<()> {
        let owned = self.context.cloud.groups(GroupQuery::OwnedBy(&self.request.cluster)).await?;
        for group in owned {
            self.readings.entry(group.name.clone()).or_insert(group);
        }
        Ok(())
    }

    /// Every roll that ends leaves a report. Our marks on live nodes, with neither a roll nor a
    /// report, mean that the journal was deleted under one.
    pub(crate) fn look_for_lost_journal(&mut self) {
        let has_marks = |group: &&Group| {
            let live = group.instances.iter().filter(|it| it.state.is_live());
            live.filter_map(|it| self.nodes.of(&it.id)).any(|node| is_marked(node))
        };
        if self.store.history.last_report.is_none() {
            let marked =
                self.readings.values().filter(has_marks).map(|it| it.name.clone()).collect();
            self.note_lost_journal(marked);
        }
    }

    pub(crate) fn note_lost_journal(&mut self, groups: Vec<GroupName>) {
        if !groups.is_empty() {
            self.store.history.originals_lost.extend(groups);
            let unknown = "may still have a changed replica count, or lack a target, since a roll's journal was deleted";
            self.roll.unknown = vec![Note::new("workloads and load balancers", unknown)];
        }
    }

    /// A note for each such group that still shows a roll's settings. The others are forgotten.
    pub(crate) fn lost_originals(&mut self) -> Vec<Note> {
        let mut notes = Vec::new();
        self.store.history.originals_lost.retain(|name| {
            let note = self.readings.get(name).and_then(what_may_be_ours);
            note.map(|note| notes.push(note)).is_some()
        });
        notes
    }
}

fn what_may_be_ours(group: &Group) -> Option<Note> {
    let protected = group.instances.iter().filter(|it| it.protected && it.state.is_live()).count();
    let signs = [
        (protected > 0).then(|| format!("scale-in protection on {protected} instance(s)")),
        group.protects_new_instances.then(|| "protection for new instances".to_owned()),
        group.suspended.contains(REBALANCE).then(|| format!("{REBALANCE} suspended")),
    ];
    let signs: Vec<_> = signs.into_iter().flatten().collect();
    let (desired, max) = (group.desired, group.max);
    (!signs.is_empty()).then(|| {
        let reason = format!(
            "may keep these from a roll whose journal was deleted: a surge in its desired capacity of {desired}, a lifted max size of {max}, {}",
            signs.join(", ")
        );
        Note::new(format!("group {}", group.name), reason)
    })
}
