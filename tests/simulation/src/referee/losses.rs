//! Data and unfinished work: lost only as the request allows, and then named (promise 9).

use roll::Report;
use roll::model::NodeName;

use super::{Referee, View};
use crate::Evicted;
use crate::agenda::seconds;
use crate::cluster::Victim;
use crate::world::Caller;

impl Referee {
    pub(super) fn check_volumes(&mut self, view: View<'_>, caller: &Caller, node: &str) {
        let volumes = view.cluster.volumes_on(node);
        if !volumes.is_empty()
            && !caller.terms.of(view.group_of(&NodeName::new(node))).delete_local_volumes
        {
            self.blow(
                "promise 9: we terminated the only copy of a volume",
                format!("{volumes:?} on {node}"),
            );
        }
        self.losses.extend(volumes);
    }

    pub(super) fn note_cut_short(
        &mut self,
        view: View<'_>,
        caller: &Caller,
        victim: &Victim,
        evicted: &Evicted,
    ) {
        let spec = &view.cluster.apps[victim.app].spec;
        if !victim.was_running || (spec.runs_for.is_none() && spec.pin.is_none()) {
            return;
        }
        // The time counts from the drain's start, which a failed step can put before the cordon.
        let cordoned_at = self.cordons.get(&NodeName::new(&evicted.node));
        let is_early = cordoned_at.is_some_and(|at| {
            let is_sure =
                self.stumbled_at.is_none_or(|it| it + seconds(30) < *at) && !self.refused_a_mark;
            is_sure
                && evicted.at + seconds(15)
                    < *at
                        + caller
                            .terms
                            .of(view.group_of(&NodeName::new(&evicted.node)))
                            .drain_timeout
        });
        if spec.runs_for.is_some() && is_early {
            self.blow("promise 3: a run-once pod got no time to finish", evicted.pod.to_string());
        }
        self.losses.push(evicted.pod.to_string());
    }

    pub(super) fn hear_losses(&mut self, report: &Report) {
        for note in &report.lost {
            if !self.admitted_losses.contains(note) {
                self.admitted_losses.push(note.clone());
            }
        }
    }

    pub(super) fn check_losses_are_named(&mut self) {
        let is_named =
            |name: &String| self.admitted_losses.iter().any(|it| it.subject.contains(name));
        let hidden = self.losses.iter().find(|name| !is_named(name)).cloned();
        if let Some(name) = hidden.filter(|_| !self.has_amnesia) {
            self.blow("promise 9: no report names what was lost", name);
        }
        self.losses.clear();
    }
}
