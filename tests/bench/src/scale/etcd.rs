//! The sandbox's etcd, through its JSON gateway.

use std::{fmt::Write, time::Duration};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use ureq::Agent;

/// etcd takes 128 operations and 1.5 MiB in one transaction.
const BATCH: usize = 100;

pub struct Entry {
    pub key: String,
    pub value: Vec<u8>,
}

pub struct Etcd {
    url: String,
    agent: Agent,
}

impl Etcd {
    pub fn new(url: &str) -> Self {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .proxy(None)
            .timeout_global(Some(Duration::from_secs(120)))
            .build();
        Self { url: url.to_owned(), agent: Agent::new_with_config(config) }
    }

    pub fn version(&self) -> Result<String> {
        let status = self.call("maintenance/status", "{}".to_owned())?;
        Ok(status["version"].as_str().context("etcd states no version")?.to_owned())
    }

    /// Removes a key, and returns what it held.
    pub fn take(&self, key: &str) -> Result<Vec<u8>> {
        let request = json!({"key": STANDARD.encode(key), "prev_kv": true});
        let reply = self.call("kv/deleterange", request.to_string())?;
        let value = reply["prev_kvs"][0]["value"].as_str();
        Ok(STANDARD.decode(value.with_context(|| format!("etcd has no {key}"))?)?)
    }

    pub fn put(&self, entries: &[Entry]) -> Result<()> {
        for batch in entries.chunks(BATCH) {
            let mut puts = String::new();
            for entry in batch {
                let (key, value) = (STANDARD.encode(&entry.key), STANDARD.encode(&entry.value));
                write!(puts, r#"{{"request_put":{{"key":"{key}","value":"{value}"}}}},"#)?;
            }
            self.call("kv/txn", format!(r#"{{"success":[{}]}}"#, puts.trim_end_matches(',')))?;
        }
        Ok(())
    }

    fn call(&self, action: &str, body: String) -> Result<Value> {
        let mut response = self.agent.post(format!("{}/v3/{action}", self.url)).send(body)?;
        let reply = response.body_mut().read_to_string()?;
        ensure!(response.status().is_success(), "etcd refused {action}: {reply}");
        Ok(serde_json::from_str(&reply)?)
    }
}
