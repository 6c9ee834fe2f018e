//! The table of waits. When they do not all fit, each kind shows its most urgent ones, in full.

use jiff::Timestamp;
use roll::render::{fold, printable};
use roll::report::Wait;

use super::{cell, widest, wrap};
use crate::progress::words;
use crate::suggestion::Destination;

const LEFT_WIDTH: usize = "59m59s".len();

/// The lines of each wait whose reason has the same words, nearest deadline first.
type Kind = Vec<Vec<String>>;

pub fn lines(
    waits: &[Wait],
    now: Timestamp,
    width: usize,
    room: usize,
    destination: &Destination,
) -> Vec<String> {
    let mut waits = waits.to_vec();
    waits.sort_by_key(|wait| wait.until);
    let subject_width = widest(waits.iter().map(subject)).max("WAITING".len()).min(width / 3);
    let reason_width = width.saturating_sub(subject_width + LEFT_WIDTH + 4);
    let row = |subject: &str, left: &str, reason: &str| {
        format!("{}  {left:>LEFT_WIDTH$}  {reason}", cell(subject, subject_width))
    };
    let rows = |wait: &Wait| -> Vec<String> {
        let reason = destination.complete(&printable(&wait.reason));
        let mut parts = wrap(&reason, reason_width).into_iter();
        let left = words::span(wait.until.duration_since(now));
        let first = row(&subject(wait), &left, &parts.next().unwrap_or_default());
        [first].into_iter().chain(parts.map(|part| row("", "", &part))).collect()
    };
    let kinds: Vec<Kind> = (fold(&waits, |wait| without_names(&wait.reason)).into_iter())
        .map(|alike| alike.into_iter().map(rows).collect())
        .collect();

    let mut lines = vec![row("WAITING", "LEFT", "WHY")];
    if kinds.iter().flatten().map(Vec::len).sum::<usize>() < room {
        lines.extend(kinds.into_iter().flatten().flatten());
        return lines;
    }
    let mut shown = share_out(&kinds, room.saturating_sub(2));
    // The most urgent wait is shown even if the window cuts it off.
    shown.iter_mut().take(1).for_each(|count| *count = (*count).max(1));
    for (kind, count) in kinds.iter().zip(&shown).filter(|(_, count)| **count > 0) {
        lines.extend(kind[..*count].concat());
        if *count < kind.len() {
            lines.push(row("", "", &format!("(and {} more like it)", kind.len() - count)));
        }
    }
    lines.push(format!("All {} waits: {}", waits.len(), destination.command("status")));
    lines
}

/// How many waits of each kind fit, if the kinds take turns.
fn share_out(kinds: &[Kind], room: usize) -> Vec<usize> {
    let height = |shown: &[usize]| -> usize {
        let of_kind = |(kind, count): (&Kind, &usize)| {
            let has_rest = (1..kind.len()).contains(count);
            kind[..*count].iter().map(Vec::len).sum::<usize>() + usize::from(has_rest)
        };
        kinds.iter().zip(shown).map(of_kind).sum()
    };
    let mut shown = vec![0; kinds.len()];
    for turn in 0..room {
        for (index, kind) in kinds.iter().enumerate() {
            if shown[index] == turn && turn < kind.len() {
                shown[index] += 1;
                if height(&shown) > room {
                    shown[index] -= 1;
                }
            }
        }
    }
    shown
}

/// Pods, budgets and workloads have a slash in their names, and ids and counts a digit.
fn without_names(reason: &str) -> Vec<&str> {
    let is_name = |word: &str| word.contains(|c: char| c == '/' || c.is_ascii_digit());
    reason.split(' ').filter(|word| !is_name(word)).collect()
}

/// All nodes share the domain in `ip-10-0-3-17.eu-west-1.compute.internal`.
fn subject(wait: &Wait) -> String {
    let name = match wait.subject.split_once('.') {
        Some((host, domain)) if domain.ends_with(".internal") => host,
        _ => wait.subject.as_str(),
    };
    printable(name)
}
