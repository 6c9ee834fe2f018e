//! The JSON file into which every run merges its figures.

use std::{
    env,
    fs::{self, File},
    io::ErrorKind,
    path::PathBuf,
    thread,
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use sandbox::tools;
use serde_json::{Value, json};

use crate::table::Row;

/// For the contestants' logs.
pub fn folder() -> Result<PathBuf> {
    let folder = tools::target_folder().join("bench");
    fs::create_dir_all(&folder)?;
    Ok(folder)
}

pub fn file() -> PathBuf {
    tools::target_folder().join("bench.json")
}

/// A part's last figures, by case.
pub fn figures(part: &str) -> Result<Value> {
    Ok(read()?[part]["cases"].clone())
}

/// `None` forgets the case.
pub fn keep_figures(part: &str, case: &str, figures: Option<Value>) -> Result<()> {
    let stamped = figures.map(|mut figures| {
        figures["measuredAt"] = json!(format!("{:.0}", Timestamp::now()));
        figures["build"] = json!(tools::build_folder().file_name().and_then(|it| it.to_str()));
        figures
    });
    edit(|all| {
        all["hardware"] = hardware();
        all[part]["cases"][case] = stamped.unwrap_or_default();
    })
}

pub fn keep_table(part: &str, rows: &[Row]) -> Result<()> {
    edit(|all| all[part]["table"] = rows.iter().map(Row::to_json).collect())
}

fn read() -> Result<Value> {
    match fs::read(file()) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(json!({})),
        content => serde_json::from_slice(&content?)
            .with_context(|| format!("{} is damaged; delete it", file().display())),
    }
}

/// Parts may run side by side, each in its own process.
fn edit(change: impl FnOnce(&mut Value)) -> Result<()> {
    let folder = folder()?;
    let lock = File::create(folder.join("lock"))?;
    lock.lock()?;
    let mut all = read()?;
    change(&mut all);
    let fresh = folder.join("fresh.json");
    fs::write(&fresh, format!("{all:#}\n"))?;
    Ok(fs::rename(fresh, file())?)
}

fn hardware() -> Value {
    json!({
        "processor": proc_field("/proc/cpuinfo", "model name"),
        "cores": thread::available_parallelism().ok(),
        "memory": proc_field("/proc/meminfo", "MemTotal"),
        "system": format!("{} {}", env::consts::OS, env::consts::ARCH),
    })
}

/// The value on the first `name: value` line of a file under /proc.
pub fn proc_field(path: &str, name: &str) -> Option<String> {
    let text = fs::read_to_string(path).ok()?;
    let mut fields = text.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned())
}
