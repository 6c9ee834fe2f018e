//! What forbids a drain: the exclusions, the window, an alarm and an instance refresh.

use aws_model::Instance;
use jiff::Timestamp;
use roll::Step;
use roll::request::{GroupSettings, KeyMatch};

use super::books::MUDDLE;
use super::{Referee, View};
use crate::Call;
use crate::agenda::seconds;
use crate::world::Caller;

/// The alarms are read in the step before the one that drains.
const ONE_STEP: jiff::SignedDuration = seconds(15);

pub(super) fn is_excluded(view: View<'_>, settings: &GroupSettings, instance: &Instance) -> bool {
    let matches = |entries: &[KeyMatch], found: &roll::model::Labels| {
        entries.iter().any(|KeyMatch { key, value }| {
            found.get(key).is_some_and(|it| value.as_ref().is_none_or(|value| it == value))
        })
    };
    matches(&settings.exclude_tags, &instance.tags)
        || view
            .node_of(&instance.id)
            .is_some_and(|it| matches(&settings.exclude_node_labels, &it.node.labels))
}

/// For the windows that these tests write: in UTC, and not across midnight.
fn is_outside_window(request: &serde_json::Value, time: Timestamp) -> bool {
    let (window, clock) = (&request["window"], time.strftime("%H:%M").to_string());
    let hours = window["from"].as_str().zip(window["to"].as_str());
    window["timeZone"] == "UTC"
        && hours.is_some_and(|(from, to)| from < to && !(from..to).contains(&clock.as_str()))
}

impl Referee {
    pub(super) fn check_gates(
        &mut self,
        view: View<'_>,
        caller: &Caller,
        call: &Call,
        instance: &Instance,
    ) {
        let (now, cordoned) = (view.account.now(), call.cordons());
        if cordoned.is_none() && !matches!(call, Call::Terminate { .. }) {
            return;
        }
        let request = &caller.terms.json;
        let is_old = view.fleet.machines[&instance.id].launched_at == Timestamp::MIN;
        if is_excluded(view, caller.terms.of(&instance.group), instance)
            && (is_old || caller.step == Step::Restore)
        {
            return self.blow("promise 5: an excluded node was not left alone", call.to_string());
        }
        let Some(node) = cordoned else { return };
        let is_first = !self.cordons.contains_key(node);
        self.cordons.entry(node.clone()).or_insert(now);
        // A drain may have been journalled in time, by a step that then failed.
        let is_late = self.stumbled_at.is_some_and(|at| now < at + MUDDLE) || self.refused_a_mark;
        let is_dud = view.fleet.machines[&instance.id].launched_at > Timestamp::MIN;
        if !is_first
            || is_late
            || is_dud
            || self.going_back.contains(&caller.run)
            || caller.step != Step::CordonAndDrain
        {
            return;
        }
        let has_alarm = !caller.terms.request.alarms.is_empty()
            && self.alarm_since.is_some_and(|at| at + ONE_STEP < caller.since);
        if is_outside_window(request, caller.since) && is_outside_window(request, now) {
            self.blow("a drain began outside the window", call.to_string());
        } else if has_alarm {
            self.blow("a drain began while an alarm was firing", call.to_string());
        } else if self
            .refreshes
            .get(&instance.group)
            .is_some_and(|at| *at + super::READ_LAG < caller.since)
        {
            self.blow("a drain began during an instance refresh", call.to_string());
        }
    }
}
