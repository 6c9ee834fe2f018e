//! The runs of one case, and their medians.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Value, json};

use crate::results;

pub struct Runs {
    part: &'static str,
    case: &'static str,
    pub wanted: usize,
    /// For the scale part, instead of the pinned one.
    pub etcd: Option<PathBuf>,
    kept: Vec<Value>,
}

impl Runs {
    pub fn new(
        part: &'static str,
        case: &'static str,
        wanted: usize,
        etcd: Option<PathBuf>,
    ) -> Self {
        Self { part, case, wanted, etcd, kept: Vec::new() }
    }

    pub fn done(&self) -> usize {
        self.kept.len()
    }

    pub fn are_done(&self) -> bool {
        self.done() >= self.wanted
    }

    pub fn repeat(&mut self, mut run: impl FnMut() -> Result<Value>) -> Result<()> {
        while !self.are_done() {
            self.keep(run()?)?;
        }
        Ok(())
    }

    /// Stores each run at once, since a later one may fail. The medians come with the last.
    pub fn keep(&mut self, figures: Value) -> Result<()> {
        self.kept.push(figures);
        eprintln!("  run {} of {} is done", self.done(), self.wanted);
        let mut stored = if self.are_done() { medians(&self.kept) } else { json!({}) };
        stored["runs"] = json!(self.kept);
        results::keep_figures(self.part, self.case, Some(stored))
    }
}

/// A count over all runs of a case, for what a median must not hide.
pub fn total(case: &Value, count: impl Fn(&Value) -> Option<f64>) -> Option<f64> {
    case["runs"].as_array()?.iter().map(count).sum()
}

/// Each number is its median. Lists and text are those of the run with the median `seconds`.
fn medians(runs: &[Value]) -> Value {
    let seconds = |run: &Value| run["seconds"].as_f64().unwrap_or_default();
    let mut runs: Vec<&Value> = runs.iter().collect();
    runs.sort_by(|a, b| seconds(a).total_cmp(&seconds(b)));
    runs.get(runs.len() / 2).map(|typical| merge(typical, &runs)).unwrap_or_default()
}

fn merge(typical: &Value, all: &[&Value]) -> Value {
    match typical {
        Value::Object(fields) => {
            let merged = fields.iter().map(|(name, field)| {
                let all: Vec<&Value> = all.iter().map(|run| &run[name]).collect();
                (name.clone(), merge(field, &all))
            });
            Value::Object(merged.collect())
        }
        Value::Number(_) if all.iter().any(|other| *other != typical) => {
            let mut numbers: Vec<f64> = all.iter().filter_map(|it| it.as_f64()).collect();
            numbers.sort_by(f64::total_cmp);
            json!(f64::midpoint(numbers[(numbers.len() - 1) / 2], numbers[numbers.len() / 2]))
        }
        _ => typical.clone(),
    }
}

#[cfg(test)]
mod tests;
