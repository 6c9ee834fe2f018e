//! What a roll has deleted or cut short, for its report.

use serde::{Deserialize, Serialize};

use crate::report::Note;

/// The journal has to stay small however much goes.
const MOST_NOTES: usize = 300;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Losses {
    pub notes: Vec<Note>,
    pub omitted: u32,
}

impl Losses {
    pub fn add(&mut self, note: Note) {
        if self.notes.contains(&note) {
            return;
        }
        if self.notes.len() < MOST_NOTES {
            self.notes.push(note);
        } else {
            self.omitted += 1;
        }
    }

    /// It was noted before a call that had no effect.
    pub fn retract(&mut self, note: &Note) {
        match self.notes.iter().position(|it| it == note) {
            Some(index) => drop(self.notes.remove(index)),
            None => self.omitted = self.omitted.saturating_sub(1),
        }
    }
}
