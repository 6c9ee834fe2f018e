//! Commands that can reach this world and nothing else.

use std::{collections::BTreeMap, env, ffi::OsStr, path::Path, process::Command};

use anyhow::Result;
use aws_wire::{AccessEntry, Identity};

use super::{CLUSTER, OPERATOR, REGION, World};
use crate::{
    control_plane::PRODUCT_GROUP,
    process::{isolated, run},
    tools,
};

impl World {
    /// Makes AWS know an identity, and gives it an access entry with the shipped RBAC.
    pub fn admit(&self, identity: Identity) {
        self.admit_to(PRODUCT_GROUP, identity);
    }

    /// The same, in another Kubernetes group.
    pub fn admit_to(&self, group: &str, identity: Identity) {
        let entry = AccessEntry { user: identity.name.clone(), groups: vec![group.to_owned()] };
        self.aws.set_access_entry(CLUSTER, &identity.name, Some(entry));
        self.aws.add_identity(identity);
    }

    /// The variables with which an AWS client acts here as [`OPERATOR`]. There is no `KUBECONFIG`.
    pub fn environment(&self) -> BTreeMap<&'static str, String> {
        self.environment_of(&Identity::new(OPERATOR))
    }

    /// The same, for another identity.
    pub fn environment_of(&self, identity: &Identity) -> BTreeMap<&'static str, String> {
        BTreeMap::from([
            ("AWS_ACCESS_KEY_ID", identity.access_key.clone()),
            ("AWS_DEFAULT_REGION", REGION.to_owned()),
            ("AWS_EC2_METADATA_DISABLED", "true".to_owned()),
            ("AWS_ENDPOINT_URL", self.aws.url()),
            ("AWS_REGION", REGION.to_owned()),
            ("AWS_SECRET_ACCESS_KEY", identity.secret_key.clone()),
        ])
    }

    /// Any program, with nothing but [`Self::environment`], the tools on its `PATH`, and the
    /// world's folder as its home and working directory.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = isolated(program.as_ref(), self.folder());
        command.envs(self.environment());
        command
    }

    /// The debug build of the CLI, as a [`Self::command`].
    pub fn noderoll(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Command> {
        let mut command = self.command(tools::built("noderoll")?);
        command.args(args);
        Ok(command)
    }

    /// eks-rolling-update, with the old kubectl that its drains need.
    pub fn peer(&self) -> Result<Command> {
        let path = [tools::tools_folder().join("peer/bin"), "/usr/bin".into(), "/bin".into()];
        let mut command = self.command(tools::tool("eks_rolling_update.py")?);
        command.args(["--cluster_name", CLUSTER]).env("PATH", env::join_paths(path)?);
        // It deletes nodes, which noderoll's rights do not allow.
        command.env("KUBECONFIG", self.admin_kubeconfig());
        Ok(command)
    }

    /// Runs `kubectl` as the administrator, and returns what it printed.
    pub fn kubectl(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        run(self.control_plane.kubectl()?.args(args))
    }

    /// The bytes of all replies about pods so far, watches aside, by the API server's own count.
    /// It counts bodies as sent, after compression.
    pub fn pod_bytes_served(&self) -> Result<f64> {
        let mut bytes = 0.0;
        for line in self.kubectl(["get", "--raw", "/metrics"])?.lines() {
            if line.starts_with("apiserver_response_sizes_sum{")
                && line.contains(r#",resource="pods","#)
                && !line.contains(r#"verb="WATCH""#)
                && let Some((_, sum)) = line.rsplit_once(' ')
            {
                bytes += sum.parse::<f64>()?;
            }
        }
        Ok(bytes)
    }

    /// Runs the AWS CLI as [`OPERATOR`], and returns what it printed.
    pub fn aws_cli(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
        run(self.command(tools::tool("aws")?).args(args))
    }
}
