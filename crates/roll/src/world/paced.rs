//! Spaces a roll's calls to AWS. The account's allowance is also the autoscaler's and the CNI's.

use std::cell::Cell;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};

use super::{Cloud, Context, PARALLEL_CALLS};
use crate::model::timing::{after, has_lasted};
use crate::model::*;

/// Together, under 100 calls in any 10 seconds.
const AT_ONCE: i32 = 35;
const GAP: SignedDuration = SignedDuration::from_millis(160);
/// Pauses must not cost an invocation its life, however many groups there are.
const LONGEST_PACING: SignedDuration = SignedDuration::from_secs(60);

pub(crate) struct Paced<'a> {
    inner: Context<'a>,
    began: Timestamp,
    /// When the calls so far will all have been paid for. One step hands it to the next.
    pub paid_at: Cell<Timestamp>,
}

/// Charges one call. Returns when all will be paid for, and how long this one has to wait.
fn charge(paid_at: Timestamp, now: Timestamp) -> (Timestamp, SignedDuration) {
    // Another machine's clock may have set it.
    let latest = after(now, GAP * (AT_ONCE + PARALLEL_CALLS as i32));
    let paid_at = after(paid_at.clamp(now, latest), GAP);
    (paid_at, paid_at.duration_since(now) - GAP * AT_ONCE)
}

impl<'a> Paced<'a> {
    pub fn new(inner: Context<'a>, paid_at: Timestamp) -> Self {
        Self { inner, began: inner.now(), paid_at: Cell::new(paid_at) }
    }

    async fn turn(&self) {
        let now = self.inner.now();
        let (paid_at, pause) = charge(self.paid_at.get(), now);
        self.paid_at.set(paid_at);
        let is_late = self.inner.deadline.is_some() && has_lasted(self.began, LONGEST_PACING, now);
        if pause.is_positive() && !is_late {
            self.inner.clock.sleep(pause).await;
        }
    }

    async fn read<T>(&self, call: impl Future<Output = T>) -> T {
        self.turn().await;
        call.await
    }

    /// Pauses afterwards: nothing may come between a change and the proof or the lease before it.
    async fn write<T>(&self, call: impl Future<Output = T>) -> T {
        let answer = call.await;
        self.turn().await;
        answer
    }

    /// Load balancers have an allowance of their own, and the adapter keeps to it.
    async fn unpaced<T>(&self, call: impl Future<Output = T>) -> T {
        call.await
    }
}

macro_rules! pace {
    ($($how:ident $method:ident($($name:ident: $Type:ty),*) -> $Answer:ty;)*) => {
        #[async_trait(?Send)]
        impl Cloud for Paced<'_> {$(
            async fn $method(&self, $($name: $Type),*) -> Result<$Answer> {
                self.$how(self.inner.cloud.$method($($name),*)).await
            }
        )*}
    };
}

pace! {
    read groups(query: GroupQuery<'_>) -> Vec<Group>;
    read instances(query: InstanceQuery<'_>) -> Vec<InstanceFacts>;
    read images(ids: &[String]) -> Vec<ImageFacts>;
    read template_version(template: &TemplateRef) -> Option<TemplateVersion>;
    read launchable(trial: &Trial) -> Launchable;
    read running_refresh(group: &GroupName) -> Option<String>;
    read last_refresh(group: &GroupName) -> Option<InstanceRefresh>;
    read launch_failure(group: &GroupName, since: Timestamp) -> Option<String>;
    read nodegroup(id: &NodegroupId) -> Option<Nodegroup>;
    read version_update(id: &NodegroupId) -> Option<String>;
    read parameter(name: &str) -> Option<String>;
    read alarms(names: &[String]) -> Vec<Alarm>;
    write change_group(group: &GroupName, change: &GroupChange) -> ();
    write set_nodegroup_bounds(id: &NodegroupId, bounds: Bounds) -> ();
    write terminate(instance: &InstanceId, decrement: bool) -> Termination;
    write launch_in_zone(group: &GroupName, zone: &Zone, token: &str) -> ();
    unpaced balancers(cluster: &str) -> Vec<ListedBalancer>;
    unpaced targets(balancer: &Balancer) -> Vec<BalancerTarget>;
    unpaced set_registered(of: &Balancer, id: &InstanceId, port: Option<u16>, is_on: bool) -> ();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_go_at_once_until_the_burst_is_spent_and_a_clock_that_is_ahead_costs_seconds() {
        let (mut now, mut paid_at, mut calls) = (Timestamp::default(), Timestamp::MIN, Vec::new());
        while calls.len() < 200 {
            let pause;
            (paid_at, pause) = charge(paid_at, now);
            now = after(now, pause.max(SignedDuration::ZERO));
            calls.push(now.as_millisecond());
        }

        assert_eq!((calls[34], calls[35], calls[97]), (0, 160, 10_080));
        assert_eq!(charge(Timestamp::MAX, now).1, SignedDuration::from_millis(2_720));
    }
}
