//! A real Prometheus on loopback, with one metric whose value a test sets.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use serde_json::json;
use ureq::Agent;

use crate::{
    process::{Daemon, free_port, isolated},
    tools,
};

pub struct Prometheus {
    pub url: String,
    rules: PathBuf,
    daemon: Daemon,
}

impl Prometheus {
    /// It has no metric yet.
    pub fn start(folder: &Path) -> Result<Self> {
        let (settings, rules) = (folder.join("prometheus.json"), folder.join("rules.json"));
        fs::write(&rules, "{}")?;
        let global = json!({"evaluation_interval": "1s"});
        fs::write(&settings, json!({"global": global, "rule_files": [rules]}).to_string())?;
        let address = format!("127.0.0.1:{}", free_port()?);
        let mut command = isolated(&tools::tool("prometheus")?, folder);
        command.arg("--config.file").arg(settings);
        command.args(["--web.enable-lifecycle", "--web.listen-address", &address]);
        let daemon = Daemon::start(&mut command, &folder.join("prometheus.log"))?;
        Ok(Self { url: format!("http://{address}"), rules, daemon })
    }

    /// Queries see it within a second or two.
    pub fn set(&mut self, metric: &str, value: f64) -> Result<()> {
        let rule = json!({"record": metric, "expr": format!("vector({value})")});
        fs::write(&self.rules, json!({"groups": [{"name": "test", "rules": [rule]}]}).to_string())?;
        let agent = Agent::new_with_config(Agent::config_builder().proxy(None).build());
        let reload = format!("{}/-/reload", self.url);
        self.daemon.wait_until_ready(|| agent.post(&reload).send_empty().is_ok())
    }
}
