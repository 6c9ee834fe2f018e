//! Reaches AWS and the cluster from this process.

use std::path::PathBuf;

use aws::{Aws, ClusterAccess};
use kubernetes::{Kubernetes, Proxy};
use roll::{Clock, Context, Result};

use crate::hooks::LocalHooks;
use crate::progress::Live;
use crate::{retrying, stderr};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Access {
    pub region: Option<String>,
    pub profile: Option<String>,
    pub login: Login,
    pub route: Route,
}

/// Who the cluster takes us for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Login {
    #[default]
    IamToken,
    /// With no path, `KUBECONFIG` or `~/.kube/config`.
    Kubeconfig { path: Option<PathBuf>, context: Option<String> },
    /// The pod's service account if the pod runs in this cluster, and else an IAM token.
    ServiceAccount,
}

/// The way to the cluster. Calls to AWS follow the SDK's own proxy settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Route {
    #[default]
    FromEnvironment,
    Direct,
    Proxy {
        url: String,
        no_proxy: String,
    },
}

impl Access {
    pub async fn aws(&self) -> Result<Aws> {
        Aws::load(self.region.clone(), self.profile.clone()).await
    }

    pub async fn kubernetes(
        &self,
        aws: &Aws,
        cluster: &str,
        found: &ClusterAccess,
    ) -> Result<Kubernetes> {
        let proxy = match &self.route {
            Route::FromEnvironment => Proxy::from_environment(),
            Route::Direct => Proxy::none(),
            Route::Proxy { url, no_proxy } => Proxy::new(Some(url.clone()), no_proxy),
        };
        let (endpoint, authority) = (&found.endpoint, &found.certificate_authority);
        let by_token = || Kubernetes::connect(endpoint, authority, aws.tokens(cluster), &proxy);
        match &self.login {
            Login::IamToken => by_token(),
            Login::Kubeconfig { path, context } => {
                // kube lets an exec plugin inherit standard error, at every renewal of the token.
                stderr::relay_children();
                let (path, context) = (path.as_deref(), context.as_deref());
                Kubernetes::from_kubeconfig(path, context, endpoint, authority, &proxy).await
            }
            Login::ServiceAccount => {
                Kubernetes::from_service_account(authority, &proxy)?.map_or_else(by_token, Ok)
            }
        }
    }
}

pub struct Connection {
    aws: Aws,
    kubernetes: Kubernetes,
    hooks: LocalHooks,
}

impl Connection {
    pub async fn open(access: &Access, cluster: &str, live: &Live) -> Result<Self> {
        let aws = access.aws().await?;
        let found = retrying::briefly(live, || aws.describe_cluster(cluster)).await?;
        let kubernetes = access.kubernetes(&aws, cluster, &found).await?;
        Ok(Self::new(aws, kubernetes))
    }

    pub fn new(aws: Aws, kubernetes: Kubernetes) -> Self {
        Self { hooks: LocalHooks(aws.clone()), aws, kubernetes }
    }

    pub fn aws(&self) -> &Aws {
        &self.aws
    }

    pub fn context<'a>(&'a self, clock: &'a dyn Clock) -> Context<'a> {
        Context {
            cloud: &self.aws,
            cluster: &self.kubernetes,
            hooks: &self.hooks,
            clock,
            deadline: None,
        }
    }
}
