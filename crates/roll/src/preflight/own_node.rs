//! Keeps the roll off the node that runs it.

use crate::model::Pod;
use crate::pass::Pass;
use crate::report::Note;
use crate::{Options, PodQuery, Result};

impl Pass<'_> {
    /// For a run that replaces nothing, and so has no other use for the list of pods.
    pub(crate) async fn find_own_nodes(&mut self, options: &Options) -> Result<()> {
        if !options.own_names.is_empty() && !self.roll.groups.is_empty() {
            let pods = self.context.cluster.pods(PodQuery::All).await?;
            self.keep_own_nodes(options, &pods);
        }
        Ok(())
    }

    /// The node that runs this process is never drained. Returns a note if it is outdated.
    pub(super) fn keep_own_nodes(&mut self, options: &Options, pods: &[Pod]) -> Vec<Note> {
        let own_pods = pods.iter().filter(|pod| options.own_names.contains(&pod.id.name));
        let hosts = own_pods.filter_map(|pod| Some(pod.node.as_ref()?.as_str()));
        let names: Vec<_> = options.own_names.iter().map(String::as_str).chain(hosts).collect();
        let mut notes = Vec::new();
        for view in self.views() {
            for machine in &view.machines {
                if names.iter().any(|name| self.is_named(&machine.id, name)) {
                    let record = self.record(&view.name);
                    record.cancel_drain(&machine.id);
                    record.member(&machine.id).blocked = true;
                    let note = Note::new(
                        format!("node {}", machine.label()),
                        "runs this very process; roll it from elsewhere",
                    );
                    notes.extend(machine.is_to_replace().then_some(note));
                }
            }
        }
        notes
    }
}
