//! Progress for a log: one line for each thing that has changed.

use std::collections::BTreeSet;

use roll::render::printable;
use roll::report::Progress;

use super::words;
use crate::suggestion::Destination;

pub fn lines(before: Option<&Progress>, now: &Progress, destination: &Destination) -> Vec<String> {
    let before = before.filter(|before| before.roll_id == now.roll_id);
    let mut lines = Vec::new();

    if before.is_none_or(|before| before.phase != now.phase || before.ending != now.ending) {
        let why = now.ending.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        lines.push(format!("roll {} is {}{why}", now.roll_id, words::phase(now)));
    }
    for group in &now.groups {
        if before.is_none_or(|before| !before.groups.contains(group)) {
            let (name, activity) = (&group.name, words::activity(group));
            lines.push(format!(
                "{name}: {} of {} replaced; {activity}",
                group.replaced, group.outdated
            ));
        }
    }
    // A deadline moves with every sign of progress, which is no news in itself.
    let mut told: BTreeSet<(&String, &String)> = before
        .into_iter()
        .flat_map(|before| &before.waits)
        .map(|wait| (&wait.subject, &wait.reason))
        .collect();
    for wait in &now.waits {
        if told.insert((&wait.subject, &wait.reason)) {
            let (reason, until) = (destination.complete(&wait.reason), words::moment(wait.until));
            lines.push(format!("{}: {reason} (until {until})", wait.subject));
        }
    }
    lines.iter().map(|line| printable(line)).collect()
}
