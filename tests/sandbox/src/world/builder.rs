//! Describes a world, and starts it.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use anyhow::Result;
use aws_model::{Account, Timing};
use aws_wire::{AwsServer, Identity, Trail};
use jiff::Timestamp;
use tokio::time::sleep;

use super::{CLUSTER, NodeGroup, OPERATOR, REGION, World, lock, populate::populate};
use crate::{
    control_plane::{ControlPlane, Setup},
    folder::Folder,
    stand_ins::{LastLook, StandIns},
    timings::{Timings, signed},
    workload::Workload,
};

const TICK: Duration = Duration::from_millis(25);
/// Each look at the account goes through every instance.
const LARGE_TICK: Duration = Duration::from_millis(100);

type Preparation = Box<dyn FnOnce(&mut Account)>;

#[derive(Default)]
pub struct WorldBuilder {
    groups: Vec<NodeGroup>,
    workloads: Vec<Workload>,
    timings: Timings,
    setup: Setup,
    preparations: Vec<Preparation>,
}

impl WorldBuilder {
    pub fn group(mut self, group: NodeGroup) -> Self {
        self.groups.push(group);
        self
    }

    pub fn workload(mut self, workload: Workload) -> Self {
        self.workloads.push(workload);
        self
    }

    pub fn workloads(mut self, workloads: impl IntoIterator<Item = Workload>) -> Self {
        self.workloads.extend(workloads);
        self
    }

    pub fn timings(mut self, timings: Timings) -> Self {
        self.timings = timings;
        self
    }

    /// Runs the oldest control plane among the tools.
    pub fn old_kubernetes(mut self) -> Self {
        self.setup.old_kubernetes = true;
        self
    }

    /// Nodes come and go, but nothing schedules, runs, replaces or watches pods. For clusters too
    /// large for the controllers; it cannot have workloads or an observer.
    pub fn api_server_only(mut self) -> Self {
        self.setup.api_server_only = true;
        self
    }

    /// [`Self::api_server_only`], set up for thousands of nodes. The API server may take 11 GiB.
    pub fn large(mut self) -> Self {
        self.setup.large = true;
        self.api_server_only()
    }

    /// Runs this etcd, not the pinned one. The path must be absolute.
    pub fn etcd(mut self, program: PathBuf) -> Self {
        self.setup.etcd = Some(program);
        self
    }

    /// Changes the account once the groups exist, still empty: for quirks, another launch source,
    /// attached load balancers or further instances.
    pub fn prepare_account(mut self, prepare: impl FnOnce(&mut Account) + 'static) -> Self {
        self.preparations.push(Box::new(prepare));
        self
    }

    /// Returns once every node, pod and load balancer target is ready. No node is outdated yet.
    pub fn build(mut self) -> Result<World> {
        let folder = Folder::new()?;
        folder.keep(true);
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(3).enable_all().build()?;
        let account = Arc::new(Mutex::new(self.account()));
        let aws = runtime.block_on(AwsServer::start(account.clone()))?;
        let webhook = aws.authenticate_url(CLUSTER);
        let alone = self.setup.api_server_only;
        let control_plane =
            ControlPlane::start(folder.path(), &self.setup, &webhook, runtime.handle())?;
        let api = control_plane.admin.api.clone();
        let stand_ins = runtime.block_on(StandIns::start(api, self.timings, !alone))?;
        for group in &self.groups {
            group.set_kubelets(&mut lock(&account), &stand_ins);
        }
        let tick = if self.setup.large { LARGE_TICK } else { TICK };
        runtime.spawn(follow_account(account.clone(), stand_ins.clone(), tick));

        let world = World {
            emulator: OnceLock::new(),
            aws,
            runtime,
            control_plane,
            account,
            stand_ins,
            folder,
        };
        world.aws.add_cluster(world.cluster());
        world
            .aws
            .set_trails(vec![Trail { name: "management-events".to_owned(), is_logging: true }]);
        world.admit(Identity::new(OPERATOR));
        populate(&world, &self.workloads)?;
        world.folder.keep(false);
        Ok(world)
    }

    fn account(&mut self) -> Account {
        let mut account = Account::new(fastrand::u64(..), Timestamp::now());
        REGION.clone_into(&mut account.region);
        account.timing = Timing {
            pending: signed(self.timings.boot / 3),
            shutdown: signed(self.timings.shutdown),
            ..Timing::quick()
        };
        for group in &self.groups {
            group.create(&mut account);
        }
        for prepare in self.preparations.drain(..) {
            prepare(&mut account);
        }
        for group in &self.groups {
            group.seed(&mut account);
        }
        account
    }
}

async fn follow_account(account: Arc<Mutex<Account>>, stand_ins: Arc<StandIns>, tick: Duration) {
    let mut last = LastLook::default();
    loop {
        stand_ins.follow_account(&mut lock(&account), &mut last);
        sleep(tick).await;
    }
}
