//! A real Kubernetes control plane on loopback ports.

mod audit;
mod certificates;

use std::{
    fs,
    net::{Ipv4Addr, TcpStream},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tokio::runtime::Handle;

pub use self::audit::AuditedRequest;
use crate::{
    kubernetes::Kubernetes,
    process::{Daemon, free_port, isolated, run},
    tools,
};

/// The group to which the shipped RBAC grants its rights.
pub const PRODUCT_GROUP: &str = "noderoll";
pub const DISPATCH_GROUP: &str = "noderoll-dispatch";

const CONTROLLERS: &str = "--controllers=deployment,replicaset,statefulset,daemonset,job,\
                           disruption,garbagecollector,nodelifecycle";

/// Which control plane to start.
#[derive(Default)]
pub(crate) struct Setup {
    pub old_kubernetes: bool,
    pub api_server_only: bool,
    pub large: bool,
    /// Instead of the pinned one.
    pub etcd: Option<PathBuf>,
}

impl Setup {
    /// A folder among the tools.
    fn binaries(&self) -> &'static str {
        if self.old_kubernetes { "old-kubernetes/bin" } else { "bin" }
    }
}

pub(crate) struct ControlPlane {
    pub endpoint: String,
    /// PEM.
    pub certificate_authority: String,
    pub admin: Kubernetes,
    pub etcd_url: String,
    folder: PathBuf,
    _daemons: Vec<Daemon>,
}

impl ControlPlane {
    /// `token_webhook` is the URL that checks IAM tokens.
    pub fn start(
        folder: &Path,
        setup: &Setup,
        token_webhook: &str,
        runtime: &Handle,
    ) -> Result<Self> {
        let port = free_port()?;
        let endpoint = format!("https://127.0.0.1:{port}");
        let certificate_authority = certificates::write(folder)?;
        let cluster = json!({
            "server": endpoint,
            "certificate-authority-data": STANDARD.encode(&certificate_authority),
        });
        write_identities(folder, &cluster)?;
        let webhook = kubeconfig(&json!({"server": token_webhook}), &json!({}));
        fs::write(folder.join("webhook.json"), webhook)?;
        fs::write(folder.join("audit.json"), audit::policy().to_string())?;

        let (etcd, etcd_port) = start_etcd(folder, setup)?;
        let mut api_server = start_api_server(folder, setup, port, etcd_port)?;
        let admin = Kubernetes::connect(&folder.join("admin.kubeconfig"), runtime)?;
        api_server.wait_until_ready(|| admin.is_ready())?;

        let mut daemons = if setup.api_server_only {
            Vec::new()
        } else {
            start_controllers(folder, setup.binaries())?
        };
        daemons.extend([api_server, etcd]);

        let control_plane = Self {
            endpoint,
            certificate_authority,
            admin,
            etcd_url: format!("http://127.0.0.1:{etcd_port}"),
            folder: folder.to_owned(),
            _daemons: daemons,
        };
        run(control_plane
            .kubectl()?
            .args(["apply", "--validate=false", "--filename"])
            .arg(tools::checkout().join("infra/kubernetes/rbac.yaml")))?;
        // Each kind is cached in order, so the file's last Role and ClusterRole stand for all.
        for right in [
            json!({"verb": "create", "resource": "events", "namespace": "default"}),
            json!({"verb": "patch", "group": "apps", "resource": "deployments", "subresource": "scale"}),
        ] {
            let spec = json!({"groups": [PRODUCT_GROUP], "resourceAttributes": right});
            control_plane.admin.wait_for_access(&spec, true)?;
        }
        Ok(control_plane)
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.folder.join("admin.kubeconfig")
    }

    pub fn product_kubeconfig(&self) -> PathBuf {
        self.folder.join("product.kubeconfig")
    }

    pub fn kubectl(&self) -> Result<Command> {
        let mut command = isolated(&tools::tool("kubectl")?, &self.folder);
        command.env("KUBECONFIG", self.admin_kubeconfig());
        Ok(command)
    }

    pub fn audit_log(&self) -> Result<Vec<AuditedRequest>> {
        audit::read(&self.folder.join("audit.log"))
    }
}

fn kubeconfig(cluster: &Value, user: &Value) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "sandbox",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "sandbox", "user": user}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
    })
    .to_string()
}

fn write_identities(folder: &Path, cluster: &Value) -> Result<()> {
    let mut tokens = String::new();
    for (user, group) in [("admin", "system:masters"), ("product", PRODUCT_GROUP)] {
        let token = format!("{:032x}", fastrand::u128(..));
        tokens.push_str(&format!("{token},{user},{user},{group}\n"));
        let content = kubeconfig(cluster, &json!({"token": token}));
        fs::write(folder.join(format!("{user}.kubeconfig")), content)?;
    }
    Ok(fs::write(folder.join("tokens.csv"), tokens)?)
}

fn start_etcd(folder: &Path, setup: &Setup) -> Result<(Daemon, u16)> {
    let port = free_port()?;
    let clients = format!("http://127.0.0.1:{port}");
    let peers = format!("http://127.0.0.1:{}", free_port()?);
    let program = setup.etcd.clone().map_or_else(|| tools::tool("etcd"), Ok)?;
    let mut command = isolated(&program, folder);
    command
        .args(["--data-dir=etcd", "--unsafe-no-fsync", "--log-level=warn"])
        .arg("--quota-backend-bytes=8000000000")
        .arg(format!("--listen-client-urls={clients}"))
        .arg(format!("--advertise-client-urls={clients}"))
        .arg(format!("--listen-peer-urls={peers}"))
        .arg(format!("--initial-advertise-peer-urls={peers}"))
        .arg(format!("--initial-cluster=default={peers}"));
    let mut etcd = Daemon::start(&mut command, &folder.join("etcd.log"))?;
    etcd.wait_until_ready(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())?;
    Ok((etcd, port))
}

fn start_api_server(folder: &Path, setup: &Setup, port: u16, etcd_port: u16) -> Result<Daemon> {
    let mut command = isolated(&tools::tool_in(setup.binaries(), "kube-apiserver")?, folder);
    command
        .arg(format!("--secure-port={port}"))
        .arg(format!("--etcd-servers=http://127.0.0.1:{etcd_port}"))
        .args([
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--tls-cert-file=server.crt",
            "--tls-private-key-file=server.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--service-account-key-file=accounts.pub",
            "--service-account-signing-key-file=accounts.key",
            "--disable-admission-plugins=ServiceAccount",
            "--authorization-mode=RBAC",
            "--token-auth-file=tokens.csv",
            "--authentication-token-webhook-config-file=webhook.json",
            "--authentication-token-webhook-version=v1",
            "--authentication-token-webhook-cache-ttl=0s",
            "--audit-policy-file=audit.json",
            "--audit-log-path=audit.log",
        ]);
    if setup.api_server_only {
        // No controller would lift the `not-ready` taint.
        command.arg("--disable-admission-plugins=TaintNodesByCondition");
    }
    if setup.large {
        // It shares its cores with what is measured, so it collects garbage late, and does not
        // read all pods every five minutes to check its cache.
        command.envs([("GOGC", "300"), ("GOMEMLIMIT", "14GiB")]);
        command.arg("--feature-gates=DetectCacheInconsistency=false");
        // In megabytes. A rotation would hide requests from `audit_log`.
        command.arg("--audit-log-maxsize=10000");
    }
    Daemon::start(&mut command, &folder.join("kube-apiserver.log"))
}

fn start_controllers(folder: &Path, binaries: &str) -> Result<Vec<Daemon>> {
    let scheduler = start_controller(folder, binaries, "kube-scheduler", &[])?;
    // Stand-in kubelets send no heartbeats, which must not make their nodes NotReady.
    let flags = [
        CONTROLLERS,
        "--node-monitor-grace-period=1000h",
        "--node-startup-grace-period=1000h",
        "--node-eviction-rate=0",
        "--secondary-node-eviction-rate=0",
    ];
    let manager = start_controller(folder, binaries, "kube-controller-manager", &flags)?;
    Ok(vec![manager, scheduler])
}

fn start_controller(folder: &Path, binaries: &str, name: &str, flags: &[&str]) -> Result<Daemon> {
    let mut command = isolated(&tools::tool_in(binaries, name)?, folder);
    command.args(flags).args([
        "--kubeconfig=admin.kubeconfig",
        "--leader-elect=false",
        "--secure-port=0",
        // At their default rate, they would set the pace of a roll.
        "--kube-api-qps=500",
        "--kube-api-burst=1000",
    ]);
    Daemon::start(&mut command, &folder.join(format!("{name}.log")))
}
