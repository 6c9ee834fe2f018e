//! What a command leaves on standard output, and its exit code.

use std::io::{self, Write};

use clap::ValueEnum;
use jiff::Timestamp;
use roll::{Error, Report};
use serde::Serialize;

use crate::stderr;
use crate::suggestion::Destination;
use crate::table::Table;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
}

#[derive(Debug)]
pub struct Answer {
    pub text: String,
    pub json: String,
    pub table: Option<Table>,
    pub exit_code: u8,
    /// The command never got to its work, so the text is no result and goes to standard error.
    is_error: bool,
}

impl Answer {
    pub fn new(text: String, json: &impl Serialize, exit_code: u8) -> Self {
        // Only maps with keys that are no strings can fail, and ours have none.
        let json = serde_json::to_string_pretty(json).unwrap_or_default();
        Self { text, json, table: None, exit_code, is_error: false }
    }

    pub fn with_table(self, table: Table) -> Self {
        Self { table: Some(table), ..self }
    }

    /// The same as text and as JSON.
    pub fn verbatim(text: String) -> Self {
        Self { json: text.clone(), text, table: None, exit_code: 0, is_error: false }
    }

    /// The text's commands are ready to paste. The JSON is the report as it is.
    pub fn of_report(report: &Report, destination: &Destination) -> Self {
        Self::new(destination.complete_report(report).to_string(), report, report.exit_code)
    }

    pub fn of_error(cluster: &str, error: &Error, destination: &Destination) -> Self {
        let report = Report::of_error("", cluster, error, Timestamp::now());
        Self { is_error: true, ..Self::of_report(&report, destination) }
    }

    /// Returns the exit code.
    pub fn print(&self, format: Format) -> u8 {
        match (format, &self.table) {
            (Format::Json, _) => print(&self.json),
            (Format::Text, _) if !self.is_error => print(&self.text),
            (Format::Csv, Some(table)) => {
                print(&table.csv);
                table.remarks.iter().for_each(|it| stderr::print(it));
            }
            _ => stderr::print(&self.text),
        }
        self.exit_code
    }
}

/// A reader that has gone away changes neither the roll nor its exit code.
fn print(text: &str) {
    stderr::flush_before_result();
    if let Err(error) = writeln!(io::stdout(), "{}", text.trim_end())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        stderr::print(&format!("The result could not be written: {error}"));
    }
}
