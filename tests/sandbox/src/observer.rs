//! Scores a run from outside, by what happened to pods, nodes and groups.

mod allowances;
mod disks;
mod replay;
mod score;
mod snapshot;

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use anyhow::Result;

pub use self::score::{BalancerScore, Score, Timeline, WorkloadScore};
use self::{allowances::Allowances, snapshot::Snapshot};
use crate::{
    pod::Pod,
    wait::wait_until,
    world::{NodeGroup, World},
};

/// Watches a world from [`World::observe`] on.
pub struct Observer<'world> {
    world: &'world World,
    start: Instant,
    allowances: Allowances,
    before: Snapshot,
    local_volumes: Vec<String>,
    /// The Auto Scaling group that takes over in a retirement.
    heir: Option<String>,
}

impl<'world> Observer<'world> {
    pub(crate) fn start(world: &'world World) -> Result<Self> {
        let allowances = Allowances::read(world.kubernetes())?;
        let before = Snapshot::take(world)?;
        let local_volumes = disks::local_volumes(world)?;
        catch_up(world)?;
        Ok(Self { world, start: Instant::now(), allowances, before, local_volumes, heir: None })
    }

    /// For a retirement: `group` has to end at zero, and `into` at any capacity. All else has to be
    /// as it was. Call it once for each retiring group.
    pub fn retiring(mut self, group: &NodeGroup, into: Option<&NodeGroup>) -> Self {
        let group = group.auto_scaling_name();
        let nodegroup = self.world.account().nodegroup_of(&group).map(|it| it.name.clone());
        self.before.retire(&group, nodegroup.as_deref());
        self.heir = into.map(NodeGroup::auto_scaling_name);
        if let Some(heir) = &self.heir {
            self.before.forget_capacity(heir);
        }
        self
    }

    /// The score so far. The observer goes on watching.
    pub fn score(&self) -> Result<Score> {
        let end = Instant::now();
        catch_up(self.world)?;
        let history = self.world.stand_ins.state().history.clone();
        let left = disks::local_volumes(self.world)?;
        let mut volumes_lost = self.local_volumes.clone();
        volumes_lost.retain(|volume| !left.contains(volume));
        let mut after = Snapshot::take(self.world)?;
        if let Some(heir) = &self.heir {
            after.forget_capacity(heir);
        }
        Ok(Score {
            volumes_lost,
            differences: self.before.differences(&after),
            ..replay::score(&history, self.start, end, &self.allowances)
        })
    }
}

/// Waits until the history holds every change that the API server and the account have made.
fn catch_up(world: &World) -> Result<()> {
    let looks = world.stand_ins.state().looks;
    let essence = |pod: &Pod| (pod.uid.clone(), pod.ready, pod.terminating);
    wait_until("the watch of pods", Duration::from_secs(60), || {
        let listed = world.kubernetes().list("/api/v1/pods")?;
        let listed: BTreeSet<_> = listed.iter().map(|pod| essence(&Pod::read(pod))).collect();
        let state = world.stand_ins.state();
        let watched: BTreeSet<_> = state.pods.values().map(|pod| essence(pod)).collect();
        Ok(listed == watched && state.looks > looks)
    })
}
