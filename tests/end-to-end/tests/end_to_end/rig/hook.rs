//! An operator's hook that the test answers for.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use aws_model::ACCOUNT_ID;
use sandbox::{REGION, World, tools};
use serde_json::{Value, json};

pub const FUNCTION: &str = "shards-settled";

pub struct Hook {
    folder: PathBuf,
}

impl Hook {
    pub fn new(world: &World) -> Result<Self> {
        let folder = world.folder().join("hook");
        fs::create_dir(&folder)?;
        let code = include_str!("hook.py").replace("the test's folder", &folder.to_string_lossy());
        fs::write(folder.join("hook.py"), code)?;
        Ok(Self { folder })
    }

    pub fn as_command(&self, at: &str) -> Result<Value> {
        Ok(json!([{"at": at, "command": [tools::tool("python")?, self.folder.join("hook.py")]}]))
    }

    /// Deploys it.
    pub fn as_function(&self, world: &World, at: &str) -> Result<Value> {
        let mut zip = world.command(tools::tool("python")?);
        zip.args(["-m", "zipfile", "-c", "hook.zip", "hook.py"]).current_dir(&self.folder);
        ensure!(zip.status()?.success(), "the hook could not be zipped");
        let (url, zip) = (world.emulator_url()?, self.folder.join("hook.zip"));
        let words = format!(
            "lambda create-function --endpoint-url {url} --function-name {FUNCTION} --timeout 300 \
             --runtime python3.12 --handler hook.handler --role arn:aws:iam::{ACCOUNT_ID}:role/hook"
        );
        world.aws_cli(
            words.split(' ').chain(["--zip-file", &format!("fileb://{}", zip.display())]),
        )?;
        Ok(json!([{"at": at, "function": FUNCTION}]))
    }

    pub fn arn() -> String {
        format!("arn:aws:lambda:{REGION}:{ACCOUNT_ID}:function:{FUNCTION}")
    }

    /// Those so far.
    pub fn questions(&self) -> Vec<Value> {
        let log = fs::read_to_string(self.folder.join("questions")).unwrap_or_default();
        log.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    pub fn let_pass(&self, node: &str) -> Result<()> {
        Ok(fs::write(self.folder.join(node), "")?)
    }

    pub fn hang(&self, hangs: bool) -> Result<()> {
        let file = self.folder.join("hang");
        Ok(if hangs { fs::write(file, "") } else { fs::remove_file(file) }?)
    }
}
