//! Reads the cluster's pods for the preflight, and decides what becomes of the nodes that they block.

use std::collections::{BTreeMap, BTreeSet};

use super::census::Census;
use super::permissions::rollout_permissions;
use super::pod_findings::Findings;
use super::profile::complete_profile;
use crate::drain::treatment::moves;
use crate::journal::Reluctance;

use crate::pass::Pass;
use crate::plan::{Finding, Plan};
use crate::report::Note;
use crate::request::OnBlocked;
use crate::survey::View;
use crate::workloads::{Owners, shortfalls};
use crate::{Options, PodQuery, Result};

impl Pass<'_> {
    pub(super) async fn check_pods(&mut self, options: &Options, plan: &mut Plan) -> Result<()> {
        let cluster = self.context.cluster;
        let autoscaled = async {
            if self.request.surge_workloads { cluster.autoscaled().await } else { Ok(Vec::new()) }
        };
        let (pods, budgets, workloads, autoscaled, volumes, drivers, daemon_sets) = futures::try_join!(
            cluster.pods(PodQuery::All),
            cluster.budgets(),
            cluster.workloads(),
            autoscaled,
            cluster.volumes(),
            cluster.csi_drivers(),
            cluster.daemon_sets(),
        )?;
        let owners = Owners::of(workloads);
        let mut census = Census {
            by_node: BTreeMap::new(),
            by_namespace: BTreeMap::new(),
            awaiting_node: BTreeMap::new(),
            daemon_sets: daemon_sets.unwrap_or_default(),
            unmovable: BTreeSet::new(),
            budgets: BTreeMap::new(),
            owners,
            sizes: BTreeMap::new(),
            autoscaled,
            disks: volumes.iter().filter(|it| it.may_be_local()).cloned().collect(),
            volumes,
            drivers,
        };
        for pod in &pods {
            census.by_namespace.entry(&pod.id.namespace).or_default().push(pod);
            let Some(node) = &pod.node else {
                let host = pod.needs.only_host().filter(|_| pod.is_node_bound());
                host.into_iter()
                    .for_each(|host| census.awaiting_node.entry(host).or_default().push(pod));
                continue;
            };
            census.by_node.entry(node).or_default().push(pod);
            if let Some(workload) = census.owners.workload_of(pod).filter(|_| moves(pod)) {
                *census.sizes.entry(workload).or_default() += 1;
            }
        }
        // A roll that is taken over would find its own evictions among them.
        if self.roll.groups.values().all(|it| !it.settings.protecting) {
            self.roll.shortfalls = shortfalls(&pods, &census.owners, self.now());
        }
        for budget in budgets {
            census.budgets.entry(budget.namespace.clone()).or_default().push(budget);
        }

        plan.skipped.extend(self.keep_own_nodes(options, &pods));
        census.unmovable = self.unmovable_spreads(&census);
        let now = self.now();
        for view in self.views() {
            let record = self.record(&view.name);
            if record.profile.daemons.is_empty() && record.profile.resources.is_empty() {
                complete_profile(&mut record.profile, &view, &census, now);
            }
            for name in record.profile.failing_daemons.iter().filter(|_| view.to_replace() > 0) {
                let effect = format!("fails on most of the old nodes of {}", view.subject());
                plan.warnings.push(Finding::new(
                    format!("DaemonSet {name}"),
                    effect,
                    "New nodes count as usable without it",
                ));
            }
            self.check_nodes(&view, &census, plan);
        }
        self.check_fit(&census, plan);
        if self.request.surge_workloads
            && census.sizes.iter().any(|(it, size)| it.kind == "Rollout" && *size == 1)
        {
            self.check_permissions(&rollout_permissions(), plan).await?;
        }
        for findings in [&mut plan.blockers, &mut plan.warnings] {
            let mut seen = BTreeSet::new();
            findings.retain(|finding| seen.insert(finding.clone()));
        }
        Ok(())
    }

    fn check_nodes(&mut self, view: &View, census: &Census<'_>, plan: &mut Plan) {
        for machine in view.machines.iter().filter(|it| it.is_to_replace()) {
            let Some(node) = &machine.node else { continue };
            let Findings { blockers, mut warnings } = self.findings(node, census);
            let mut skipped = None;
            for (finding, yields_to_force) in blockers {
                match self.request.on_blocked {
                    OnBlocked::Skip => {
                        skipped = Some(format!("{} {}", finding.object, finding.effect))
                    }
                    OnBlocked::Force if yields_to_force => warnings.push(Finding {
                        effect: format!("{}; it will be deleted at drainTimeout", finding.effect),
                        ..finding
                    }),
                    OnBlocked::Fail | OnBlocked::Force => {
                        plan.blockers.push(Finding {
                            object: format!("{} on {}", finding.object, node.name),
                            ..finding
                        });
                    }
                }
            }
            let record = self.record(&view.name);
            if let Some(reason) = skipped {
                record.cancel_drain(&machine.id);
                record.member(&machine.id).blocked = true;
                plan.skipped.push(Note::new(format!("node {}", node.name), reason));
                continue;
            }
            plan.warnings.extend(warnings);
            if census.on(node).iter().any(|pod| moves(pod) && pod.runs_once) {
                record.member(&machine.id).reluctance = Reluctance::Job;
            }
        }
    }
}
