//! Measures the product, prints each figure beside its target, and keeps the figures as JSON.

mod evidence;
mod package;
mod race;
mod results;
mod rolls;
mod runs;
mod scale;
mod stopwatch;
mod table;

use std::{
    env,
    num::NonZeroUsize,
    panic::{self, AssertUnwindSafe},
    path::{self, PathBuf},
    process::ExitCode,
    time::Instant,
};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Parser, ValueEnum};
use sandbox::tools;
use serde_json::Value;

use crate::{runs::Runs, table::Row};

/// Measures noderoll on loopback. It fails if a measurement does, not if a target is missed.
#[derive(Parser)]
struct Arguments {
    /// What to measure [default: everything]
    parts: Vec<Part>,
    /// Measure only these cases, and keep the others' last figures
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    only: Vec<String>,
    /// Each figure is the median of so many runs; in simulation, of the seeds from 0
    #[arg(long, value_name = "N", default_value = "1")]
    runs: NonZeroUsize,
    /// The etcd for the scale part [default: the pinned one]
    #[arg(long, value_name = "FILE")]
    etcd: Option<PathBuf>,
    /// Measure nothing, and print the last figures
    #[arg(long, conflicts_with = "only")]
    show: bool,
    /// The folder of `noderoll` and `bootstrap` [default: this program's]
    #[arg(long, value_name = "FOLDER", env = "NODEROLL_BINARIES")]
    binaries: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// One roll by each tool, on a real control plane
    Race,
    /// Time, memory and reads, on a real API server with up to 150,000 pods
    Scale,
    /// Whole rolls of up to 5,000 nodes, in simulation
    Rolls,
    /// The list of 1,000 nodes, and the history of 50 rolls of 5,000
    Evidence,
    /// The size of the Lambda zip
    Package,
}

/// A part of the benchmark. Each case is measured and stored by itself.
struct Suite {
    name: &'static str,
    cases: Vec<&'static str>,
    measure: fn(&str, &mut Runs) -> Result<()>,
    /// Takes the figures by case, of which any may be missing.
    report: fn(&Value) -> Result<Vec<Row>>,
}

impl Part {
    fn suite(self) -> Suite {
        match self {
            Self::Race => race::suite(),
            Self::Scale => scale::suite(),
            Self::Rolls => rolls::suite(),
            Self::Evidence => evidence::suite(),
            Self::Package => package::suite(),
        }
    }
}

fn main() -> Result<ExitCode> {
    let Arguments { parts, only, runs, etcd, show, binaries } = Arguments::parse();
    let etcd = etcd.map(path::absolute).transpose()?;
    if let Some(etcd) = &etcd {
        ensure!(etcd.is_file(), "--etcd names {}, which is no file", etcd.display());
    }
    let parts = if parts.is_empty() { Part::value_variants() } else { parts.as_slice() };
    let mut suites: Vec<Suite> = parts.iter().map(|part| part.suite()).collect();
    // Of all parts, since `make bench` gives the same cases to two builds of this program.
    let known: Vec<&str> = Part::value_variants().iter().flat_map(|it| it.suite().cases).collect();
    for name in &only {
        ensure!(
            known.contains(&name.as_str()),
            "there is no case {name:?}; choose among {}",
            known.join(", ")
        );
    }
    for suite in &mut suites {
        let is_chosen = |case: &str| only.is_empty() || only.iter().any(|name| name == case);
        suite.cases.retain(|case| !show && is_chosen(case));
    }
    tools::use_build(match binaries {
        Some(folder) => path::absolute(folder)?,
        None => env::current_exe()?.parent().context("this program is in no folder")?.to_owned(),
    });

    let mut exit = ExitCode::SUCCESS;
    for suite in &suites {
        for &case in &suite.cases {
            let mut runs = Runs::new(suite.name, case, runs.get(), etcd.clone());
            if let Err(error) = measure(suite, case, &mut runs) {
                eprintln!("{} {case} failed: {error:#}", suite.name);
                exit = ExitCode::FAILURE;
            }
        }
        let rows = (suite.report)(&results::figures(suite.name)?)?;
        results::keep_table(suite.name, &rows)?;
        println!("\n{}", table::text(suite.name, &rows));
    }
    println!("The figures are in {}", results::file().display());
    Ok(exit)
}

fn measure(suite: &Suite, case: &str, runs: &mut Runs) -> Result<()> {
    eprintln!("Measuring {} {case}.", suite.name);
    // An old figure must not stand in for one that could not be measured.
    results::keep_figures(suite.name, case, None)?;
    let start = Instant::now();
    // The simulation panics at a broken promise, and the other cases are still worth having.
    panic::catch_unwind(AssertUnwindSafe(|| (suite.measure)(case, runs)))
        .map_err(|_| anyhow!("it panicked, as shown above"))??;
    eprintln!("That took {:.0?}.", start.elapsed());
    Ok(())
}
