//! The kubelet's care of its pods and their volumes: one task for each pod that has a node.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use serde_json::json;
use tokio::{
    sync::{OwnedMutexGuard, watch},
    time::sleep,
};

use super::{
    CSI_DRIVER, StandIns, State,
    nodes::Power,
    status::{Health, Report},
    unless_overtaken,
};
use crate::{
    history::Happening,
    json::text,
    kubernetes::{Change, path_of},
    pod::{Pod, STOP_TIME},
};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Wanted,
    Terminating,
    Gone,
}

pub(super) struct Containers {
    stage: watch::Sender<Stage>,
    /// Set before the API server is told, so that a late watch event never counts as a kill.
    stopped: bool,
    pub report: Option<Report>,
}

struct Attachment {
    path: String,
    _volume: OwnedMutexGuard<()>,
}

impl State {
    pub(super) fn has_stopped(&self, pod: &Pod) -> bool {
        let containers = self.containers.get(&pod.uid);
        containers.is_some_and(|containers| containers.stopped)
    }

    pub(super) fn mark_stopped(&mut self, pod: &Pod) {
        if let Some(containers) = self.containers.get_mut(&pod.uid) {
            containers.stopped = true;
        }
    }
}

impl StandIns {
    pub(super) async fn watch_pods(self: Arc<Self>) -> Result<()> {
        let follow = |change: Change| match change {
            Change::Present(object) => self.pod_seen(Arc::new(Pod::read(&object))),
            Change::Deleted(object) => self.pod_gone(Arc::new(Pod::read(&object))),
        };
        self.api.watch("/api/v1/pods", follow).await
    }

    fn pod_seen(self: &Arc<Self>, pod: Arc<Pod>) {
        let mut state = self.state();
        let before = state.pods.insert(pod.uid.clone(), pod.clone());
        state.record(Happening::PodSeen(pod.clone()));
        let Some(node) = pod.node.clone() else { return };
        let power = state.power(&node);
        let containers = state.containers.entry(pod.uid.clone()).or_insert_with(|| {
            let (stage, updates) = watch::channel(Stage::Wanted);
            if power == Power::Removed {
                self.spawn(self.clone().end(pod.clone()));
            } else {
                self.spawn(self.clone().tend(pod.clone(), node, updates));
            }
            Containers { stage, stopped: false, report: None }
        });
        if pod.terminating {
            containers.stage.send_replace(Stage::Terminating);
        } else if before.is_some_and(|before| before.ready && !pod.ready)
            && power == Power::On
            && !containers.stopped
            && containers.report.is_some_and(|last| last.health == Health::Ready)
        {
            // The node lifecycle controller does this on a stale view of a node that just booted.
            let this = self.clone();
            self.spawn(async move { this.report_health(&pod, Health::Ready).await });
        }
    }

    fn pod_gone(&self, pod: Arc<Pod>) {
        let mut state = self.state();
        state.pods.remove(&pod.uid);
        if let Some(containers) = state.containers.remove(&pod.uid) {
            containers.stage.send_replace(Stage::Gone);
        }
        state.record(Happening::PodGone(pod));
    }

    async fn tend(
        self: Arc<Self>,
        pod: Arc<Pod>,
        node: String,
        mut stage: watch::Receiver<Stage>,
    ) -> Result<()> {
        let mut attachments = Vec::new();
        tokio::select! {
            biased;
            () = reached(&mut stage, Stage::Terminating) => {}
            started = self.run(&pod, &node, &mut attachments) => started?,
        }
        reached(&mut stage, Stage::Terminating).await;

        let has_stopped = self.state().has_stopped(&pod);
        if !has_stopped {
            sleep(pod.own_time(STOP_TIME).unwrap_or(self.timings.pod_stop)).await;
        }
        let latest = self.state().pods.get(&pod.uid).cloned();
        let power = self.state().power(&node);
        match latest {
            Some(latest) if power == Power::On => self.clone().end(latest).await?,
            _ => reached(&mut stage, Stage::Gone).await,
        }

        for attachment in attachments {
            sleep(self.timings.volume_detach).await;
            unless_overtaken(self.api.delete(&attachment.path, &json!({})).await)?;
        }
        Ok(())
    }

    async fn run(&self, pod: &Pod, node: &str, attachments: &mut Vec<Attachment>) -> Result<()> {
        if pod.finished {
            return Ok(());
        }
        for claim in &pod.claims {
            self.attach(pod, claim, node, attachments).await?;
        }
        self.run_containers(pod, node).await
    }

    pub(super) async fn is_on_after(&self, time: Duration, node: &str) -> bool {
        sleep(time).await;
        self.state().power(node) == Power::On
    }

    async fn attach(
        &self,
        pod: &Pod,
        claim: &str,
        node: &str,
        attachments: &mut Vec<Attachment>,
    ) -> Result<()> {
        let namespace = &pod.namespace;
        let path = format!("/api/v1/namespaces/{namespace}/persistentvolumeclaims/{claim}");
        let volume = text(&self.api.get(&path).await?, "/spec/volumeName");
        let source = self.api.get(&format!("/api/v1/persistentvolumes/{volume}")).await;
        // A node's own disk is only mounted.
        if source.is_ok_and(|it| it["spec"]["local"].is_object()) {
            return Ok(());
        }
        let object = json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "VolumeAttachment",
            "metadata": {"name": format!("csi-{}-{claim}", pod.uid)},
            "spec": {
                "attacher": CSI_DRIVER,
                "nodeName": node,
                "source": {"persistentVolumeName": volume},
            },
        });
        let path = path_of(&object);
        let turn = self.state().volumes.entry(volume).or_default().clone();
        let held = turn.lock_owned().await;
        // Noted first: the pod's deletion may cancel this function at any call.
        attachments.push(Attachment { path: path.clone(), _volume: held });
        self.api.create(&object).await?;
        let attached = json!({"status": {"attached": true}});
        self.api.patch_status(&path, &attached).await
    }

    /// Confirms that a pod's containers have stopped.
    pub(super) async fn end(self: Arc<Self>, pod: Arc<Pod>) -> Result<()> {
        self.state().mark_stopped(&pod);
        // Only a pod that a finalizer holds stays long enough for its last status to be read.
        if pod.has_finalizers && !pod.finished {
            self.report_health(&pod, Health::Killed).await?;
        }
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}});
        unless_overtaken(self.api.delete(&pod.path(), &options).await)
    }
}

async fn reached(stage: &mut watch::Receiver<Stage>, wanted: Stage) {
    // The sender goes away only with the pod, which is the last stage.
    let _ = stage.wait_for(|now| *now >= wanted).await;
}
