//! The size of the Lambda zip.

use std::fs;

use anyhow::{Context, Result};
use sandbox::tools;
use serde_json::{Value, json};

use crate::{
    Suite,
    runs::Runs,
    table::{Row, row, scaled},
};

pub fn suite() -> Suite {
    Suite { name: "package", cases: vec!["zip"], measure, report }
}

fn measure(_case: &str, runs: &mut Runs) -> Result<()> {
    let zip = tools::checkout().join("dist/noderoll-lambda.zip");
    let missing = || format!("{} is missing; run `make package`", zip.display());
    runs.repeat(|| Ok(json!({"zipBytes": fs::metadata(&zip).with_context(missing)?.len()})))
}

fn report(cases: &Value) -> Result<Vec<Row>> {
    Ok(vec![row("The zip", scaled(cases, "/zip/zipBytes", 1e6), "MB")])
}
