//! One screen of progress: a headline, a bar per group, and the waits.

mod waits;

use console::{Alignment, measure_text_width, pad_str, truncate_str};
use jiff::Timestamp;
use roll::render::printable;
use roll::report::{GroupProgress, Progress, Stage};

use super::words;
use crate::suggestion::Destination;

#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

impl Size {
    /// For text that is printed once, and may wrap and scroll.
    pub const UNLIMITED: Self = Self { columns: usize::MAX, rows: usize::MAX };
}

/// The last row and column stay free: a line that wraps or scrolls away cannot be redrawn.
pub fn lines(
    cluster: &str,
    progress: &Progress,
    now: Timestamp,
    size: Size,
    destination: &Destination,
) -> Vec<String> {
    let (width, height) = (size.columns.saturating_sub(1), size.rows.saturating_sub(1));
    let total = |count: fn(&GroupProgress) -> u32| -> u64 {
        progress.groups.iter().map(|group| u64::from(count(group))).sum()
    };
    let mut lines = vec![format!(
        "{} is {}: {} of {} nodes replaced after {}",
        printable(cluster),
        words::phase(progress),
        total(|group| group.replaced),
        total(|group| group.outdated),
        words::span(now.duration_since(progress.started_at)),
    )];
    if let Some(why) = &progress.ending {
        lines.extend(wrap(&format!("Cause: {}", printable(why)), width).into_iter().take(3));
    }
    lines.push(String::new());

    // The waits, with a blank line and a heading, get up to half of the room.
    let room = height.saturating_sub(lines.len());
    let waits = |room| waits::lines(&progress.waits, now, width, room, destination);
    let for_waits = if progress.waits.is_empty() { 0 } else { waits(usize::MAX).len() + 1 };
    lines.extend(group_lines(&progress.groups, width, room - for_waits.min(room / 2), destination));
    if !progress.waits.is_empty() {
        lines.push(String::new());
        lines.extend(waits(height.saturating_sub(lines.len())));
    }
    lines.truncate(height);
    lines.iter().map(|line| clip(line.trim_end(), width)).collect()
}

fn group_lines(
    groups: &[GroupProgress],
    width: usize,
    room: usize,
    destination: &Destination,
) -> Vec<String> {
    let mut groups: Vec<&GroupProgress> = groups.iter().collect();
    if groups.len() > room {
        groups.sort_by_key(|group| (group.stage == Stage::Done, group.stage == Stage::Queued));
    }
    let name = |group: &GroupProgress| printable(group.name.as_str());
    let count = |group: &GroupProgress| format!("{}/{}", group.replaced, group.outdated);
    let name_width = widest(groups.iter().copied().map(name)).min(width / 4);
    let count_width = widest(groups.iter().copied().map(count));
    let bar_width = (width / 6).min(30);
    let lines = groups.into_iter().map(|group| {
        let (name, bar) = (cell(&name(group), name_width), bar(group, bar_width));
        format!("{name}  [{bar}]  {:>count_width$}  {}", count(group), words::activity(group))
    });
    let mut lines: Vec<String> = lines.collect();
    if lines.len() > room {
        let hidden = lines.split_off(room.saturating_sub(1)).len();
        lines.push(format!("and {hidden} more groups: {}", destination.command("status")));
    }
    lines
}

fn bar(group: &GroupProgress, width: usize) -> String {
    let done = (width * group.replaced as usize).checked_div(group.outdated as usize);
    let done = done.unwrap_or(width).min(width);
    format!("{}{}", "#".repeat(done), "-".repeat(width - done))
}

fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in roll::render::words(text) {
        match lines.last_mut() {
            Some(line) if measure_text_width(line) + measure_text_width(&word) < width => {
                line.push(' ');
                line.push_str(&word);
            }
            _ => lines.push(word),
        }
    }
    lines
}

fn widest(texts: impl Iterator<Item = String>) -> usize {
    texts.map(|text| measure_text_width(&text)).max().unwrap_or(0)
}

fn cell(text: &str, width: usize) -> String {
    pad_str(&clip(text, width), width, Alignment::Left, None).into_owned()
}

fn clip(text: &str, width: usize) -> String {
    truncate_str(text, width, if width > 3 { "..." } else { "" }).into_owned()
}
