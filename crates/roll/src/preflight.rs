//! Looks at everything before anything is changed, for `plan` and for Snapshot alike (promise 7).

mod autoscaler;
mod census;
mod enrol;
mod fit_warning;
mod leftovers;
mod lost_journal;
mod own_node;
mod permissions;
mod pod_findings;
mod pods;
mod profile;
mod selection;
mod spread;
mod summary;

use std::collections::BTreeSet;

pub(crate) use self::lost_journal::FIX as LOST_JOURNAL_FIX;
pub use self::permissions::permissions;
pub use self::selection::{Selection, select_groups};
use crate::context::read_all;
use crate::model::{Group, Lifecycle};
use crate::pass::Pass;
use crate::plan::{Finding, Plan};
use crate::reason::detail;
use crate::report::Note;
use crate::{Error, GroupQuery, Options, Result};

/// Kubernetes' own limits for one cluster.
const MOST_NODES: u64 = 5_000;
const MOST_PODS: u64 = 150_000;

impl Pass<'_> {
    /// Fills the roll's record with the groups to roll, and returns the plan. It writes nothing.
    pub(crate) async fn examine(
        &mut self,
        options: &Options,
        unfinished: Option<&str>,
        is_running: bool,
    ) -> Result<Plan> {
        let mut plan = Plan { cluster: self.request.cluster.clone(), ..Plan::default() };
        match unfinished {
            Some(id) if is_running => plan.warnings.push(Finding::new(
                format!("roll {id}"),
                "is running, so another cannot start",
                "Watch it with `noderoll status`",
            )),
            Some(id) => plan
                .adopted
                .push(Note::new(format!("roll {id}"), "did not finish; its originals are kept")),
            None => {}
        }
        if !self.check_permissions(&permissions(self.request), &mut plan).await?
            || !self.check_size(&mut plan).await?
        {
            return Ok(plan);
        }

        let (cloud, cluster) = (self.context.cloud, self.context.cluster);
        let asked_at = self.now();
        let owned = cloud.groups(GroupQuery::OwnedBy(&self.request.cluster)).await?;
        self.readings = owned.iter().map(|group| (group.name.clone(), group.clone())).collect();
        let Selection { groups, skipped } = select_groups(self.request, owned)?;
        plan.skipped = skipped;
        let alarms = self.check_alarms().await?;
        self.enrol(&groups, options, asked_at, &mut plan).await?;

        if self.views().iter().any(|view| view.to_replace() > 0) {
            plan.blockers.extend(alarms);
            for group in &groups {
                self.refuse_by_name(group, &mut plan).await?;
            }
            self.roll.server_version = cluster.server_version().await?;
            self.check_pods(options, &mut plan).await?;
        } else if unfinished.is_some() || !plan.adopted.is_empty() {
            self.find_own_nodes(options).await?;
        }
        if unfinished.is_none() {
            self.look_for_lost_journal();
        }
        plan.warnings.extend(
            self.lost_originals()
                .into_iter()
                .map(|it| Finding::new(it.subject, it.reason, LOST_JOURNAL_FIX)),
        );
        self.summarise(&groups, &mut plan);
        self.drop_untouched_groups();
        if !self.roll.groups.is_empty() {
            self.plan_autoscaler_pause(options, &mut plan).await?;
            self.find_balancers().await?;
        }
        Ok(plan)
    }

    async fn check_size(&self, plan: &mut Plan) -> Result<bool> {
        let size = self.context.cluster.size().await?;
        // A roll that is taken over is exempt, since its surge may be what passes the limit.
        let is_within = size.nodes <= MOST_NODES && size.pods <= MOST_PODS;
        if !is_within && self.roll.groups.is_empty() {
            plan.blockers.push(Finding::new(
                format!("cluster {}", self.request.cluster),
                format!("has {} nodes and {} pods; the limit is {MOST_NODES} nodes and {MOST_PODS} pods", size.nodes, size.pods),
                "Use another tool for a cluster of this size",
            ));
            return Ok(false);
        }
        Ok(true)
    }

    async fn check_alarms(&self) -> Result<Vec<Finding>> {
        let names = &self.request.alarms;
        let alarms =
            if names.is_empty() { Vec::new() } else { self.context.cloud.alarms(names).await? };
        if let Some(unknown) = names.iter().find(|name| alarms.iter().all(|it| it.name != **name)) {
            return Err(Error::BadInput(format!(
                "alarms: CloudWatch has no alarm named {unknown:?} in this account and region; check the name"
            )));
        }
        let finding = |it: &crate::model::Alarm| {
            Finding::new(
                format!("alarm {}", it.name),
                format!("is already going off{}", detail(&it.reason)),
                "Wait until it is clear",
            )
        };
        Ok(alarms.iter().filter(|it| it.firing).map(finding).collect())
    }

    /// What makes a whole group unsafe to roll.
    async fn refuse_by_name(&mut self, group: &Group, plan: &mut Plan) -> Result<()> {
        let Some(view) = self.view(&group.name).filter(|view| view.to_replace() > 0) else {
            return Ok(());
        };
        let mut refusals = Vec::new();
        let mut refuse =
            |effect: String, fix: &str| refusals.push(Finding::new(view.subject(), effect, fix));
        if let Some(id) = self.context.cloud.running_refresh(&group.name).await? {
            refuse(
                format!("has a running instance refresh ({id})"),
                "Wait for it to end, or cancel it",
            );
        }
        // A missing right to read activities shows now, and not when a launch has failed.
        self.context.cloud.launch_failure(&group.name, self.now()).await?;
        let record = self.record(&group.name);
        for process in ["Launch", "Terminate"] {
            if group.suspended.contains(process)
                && !record.settings.inherited_suspensions.iter().any(|it| it == process)
            {
                refuse(
                    format!("has its {process} process suspended"),
                    "Resume it with `aws autoscaling resume-processes`",
                );
            }
        }
        if !group.counts_instances {
            refuse(
                "measures its capacity in weights, vCPUs or memory, not in instances".to_owned(),
                "Leave it out with excludeGroups",
            );
        }
        if group.has_warm_pool {
            refuse(
                "has a warm pool, which would hand back outdated instances".to_owned(),
                "Delete the warm pool, or leave the group out with excludeGroups",
            );
        }
        if group.checks_balancers && !group.balancers.is_empty() {
            plan.warnings.push(Finding::new(
                view.subject(),
                "goes by ELB health checks, so its nodes stay in its load balancers while their pods move",
                "AWS drains each at termination; with EC2 health checks they would leave first",
            ));
        }
        if refusals.is_empty() || self.request.on_blocked != crate::request::OnBlocked::Skip {
            plan.blockers.extend(refusals);
        } else {
            self.record(&group.name).members.values_mut().for_each(|member| member.blocked = true);
            plan.skipped.extend(refusals.into_iter().map(|it| Note::new(it.object, it.effect)));
        }
        Ok(())
    }

    fn drop_untouched_groups(&mut self) {
        for view in self.views() {
            let record = self.record(&view.name);
            record.remaining = view.count(|it| it.outdated.is_some());
            if view.to_replace() > 0 || record.has_changes() {
                self.store.history.leftovers.remove(&view.name);
            } else {
                self.roll.outdated_elsewhere += view.count(|it| it.outdated.is_some());
                self.roll.groups.remove(&view.name);
            }
        }
    }

    async fn find_balancers(&mut self) -> Result<()> {
        let groups: Vec<_> =
            self.roll.groups.keys().filter_map(|name| self.readings.get(name)).collect();
        let instances = groups.iter().flat_map(|group| &group.instances);
        let ours: BTreeSet<_> =
            instances.filter(|it| it.state != Lifecycle::Terminating).map(|it| &it.id).collect();
        let mut found: BTreeSet<_> =
            groups.iter().flat_map(|group| group.balancers.clone()).collect();
        found.extend(self.roll.balancers.iter().cloned());
        // Such a group would replace a deregistered instance undrained. AWS drains it at termination.
        let checked = groups.iter().filter(|group| group.checks_balancers);
        let left_to_aws: BTreeSet<_> = checked.flat_map(|group| &group.balancers).collect();
        let cloud = self.context.cloud;
        let mut others = cloud.balancers().await?;
        // A plan has now shown that it may list them, and has no use for their targets.
        others.retain(|it| !found.contains(it) && !self.request.dry_run);
        let targets = read_all(others.iter().map(|it| cloud.targets(it))).await?;
        for (balancer, targets) in others.into_iter().zip(targets) {
            if targets.iter().any(|it| ours.contains(&it.instance)) {
                found.insert(balancer);
            }
        }
        self.roll.balancers = found.into_iter().filter(|it| !left_to_aws.contains(it)).collect();
        Ok(())
    }
}
