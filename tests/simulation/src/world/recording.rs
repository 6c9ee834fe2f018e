//! Replays what another release did, so that this one can be given its roll half done.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use roll::model::{Balancer, GroupName, InstanceId, NodeName, PodId, Taint, Uid, WorkloadId};
use roll::state::RECORD;
use roll::{Context, Error, Eviction, GroupChange, NodePatch, Patched, Result, Step};
use serde::Deserialize;

use super::executor::{Invocation, Process, context};
use super::{Caller, RunId};
use crate::agenda::{millis, seconds};
use crate::cluster::Client;
use crate::{RequestSpec, World};

/// A write that took effect.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Recorded {
    Journal(String),
    DesiredCapacity(GroupName, u32),
    MaxSize(GroupName, u32),
    ProtectNewInstances(GroupName, bool),
    Protection(GroupName, Vec<InstanceId>, bool),
    Suspend(GroupName, String),
    Resume(GroupName, String),
    Terminate {
        instance: InstanceId,
        decrement: bool,
    },
    SetRegistered(Balancer, InstanceId, bool),
    PatchNode {
        node: NodeName,
        labels: BTreeMap<String, Option<String>>,
        annotations: BTreeMap<String, Option<String>>,
        /// Each as key, value and effect.
        taints: Option<Vec<[String; 3]>>,
        unschedulable: Option<bool>,
    },
    Evict {
        namespace: String,
        name: String,
        uid: Uid,
    },
    SetReplicas {
        namespace: String,
        name: String,
        replicas: u32,
    },
}

impl Recorded {
    async fn send(self, Context { cloud, cluster, .. }: Context<'_>) -> Result<()> {
        let (group, change) = match self {
            Self::DesiredCapacity(group, to) => (group, GroupChange::DesiredCapacity(to)),
            Self::MaxSize(group, to) => (group, GroupChange::MaxSize(to)),
            Self::ProtectNewInstances(group, on) => (group, GroupChange::ProtectNewInstances(on)),
            Self::Protection(group, instances, protected) => {
                (group, GroupChange::Protection { instances, protected })
            }
            Self::Suspend(group, process) => (group, GroupChange::Suspend(process)),
            Self::Resume(group, process) => (group, GroupChange::Resume(process)),
            Self::Journal(text) => {
                return cluster.write_record(RECORD, &text, None).await.map(drop);
            }
            Self::Terminate { instance, decrement } => {
                return cloud.terminate(&instance, decrement).await.map(drop);
            }
            Self::SetRegistered(balancer, instance, on) => {
                return cloud.set_registered(&balancer, &instance, None, on).await;
            }
            Self::SetReplicas { namespace, name, replicas } => {
                return cluster
                    .set_replicas(&WorkloadId::deployment(&namespace, &name), replicas)
                    .await;
            }
            Self::PatchNode { node, labels, annotations, taints, unschedulable } => {
                let taint = |[key, value, effect]: [String; 3]| Taint {
                    key,
                    value,
                    effect,
                    time_added: None,
                };
                let taints = taints.map(|all| all.into_iter().map(taint).collect());
                let patch = NodePatch {
                    labels,
                    annotations,
                    taints,
                    unschedulable,
                    ..NodePatch::default()
                };
                return match cluster.patch_node(&node, &patch).await? {
                    Patched::Applied(_) => Ok(()),
                    other => Err(Error::BadInput(format!("{other:?}"))),
                };
            }
            Self::Evict { namespace, name, uid } => {
                return match cluster.evict(&PodId { namespace, name, uid }).await? {
                    Eviction::Accepted => Ok(()),
                    other => Err(Error::BadInput(format!("{other:?}"))),
                };
            }
        };
        cloud.change_group(&group, &change).await
    }
}

impl World {
    /// Makes the writes as a roll's own, each at its millisecond, and leaves that roll standing:
    /// [`World::kill`] ends it, and [`World::go_on`] continues it. The first is the journal.
    pub fn replay(&mut self, spec: &RequestSpec, writes: Vec<(i64, Recorded)>) -> RunId {
        let run = self.add_run("roll-1".to_owned(), spec, None);
        for (at, write) in writes {
            self.advance((self.history.start + millis(at)).max(self.now()), |_| false);
            self.history.costs.invocations += 1;
            let caller = Rc::new(Caller {
                invocation: self.history.costs.invocations,
                run: run.0,
                step: if matches!(write, Recorded::Journal(_)) {
                    Step::Snapshot
                } else {
                    Step::ScaleUp
                },
                since: self.now(),
                terms: Rc::clone(&self.runs[run.0].terms),
                journal_seen: Cell::new(None),
                has_claimed: Cell::new(true),
            });
            let (id, client) = (caller.invocation, Client(Process(Rc::clone(&self.mailbox))));
            let future = Box::pin(async move {
                let sent = write.clone().send(context(&client, None)).await;
                assert_eq!(sent, Ok(()), "the world is no longer the one that saw {write:?}");
                // Nobody awaits this invocation.
                Err(Error::NotInJournal)
            });
            self.invocations.insert(
                id,
                Invocation { caller, future, woken: Arc::default(), loses_result: false },
            );
            self.proceed(id);
            self.advance(self.now() + seconds(1), |world| world.invocations.is_empty());
            self.assert_promises_kept();
        }
        run
    }
}
