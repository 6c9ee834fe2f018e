//! Sends calls to the API server, each with a time limit.

mod list;

use std::fmt::Display;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, Request};
use kube::client::Body;
use kube::core::Status;
use roll::{Error, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::failure::{from_status, from_transport, is_from_admission, read_status, rejected_login};
use crate::path::with_parameter;
use crate::{Kubernetes, protobuf};

/// The steps count on a write taking effect within this time, or never.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
const JSON: &str = "application/json";
/// The server also takes the name of our field manager from this.
const AGENT: &str = concat!("noderoll/", env!("CARGO_PKG_VERSION"));

pub(crate) struct Call {
    /// The verb and the resource, as RBAC names them.
    action: String,
    method: Method,
    path: String,
    accept: &'static str,
    body: Option<Value>,
    timeout: Duration,
}

impl Call {
    pub(crate) fn get(resource: &str, path: &str) -> Self {
        Self {
            action: format!("get {resource}"),
            method: Method::GET,
            path: path.to_owned(),
            accept: JSON,
            body: None,
            timeout: CALL_TIMEOUT,
        }
    }

    fn page(resource: &str, path: &str) -> Self {
        let action = format!("list {resource}");
        Self { action, timeout: PAGE_TIMEOUT, ..Self::get(resource, path) }
    }

    /// A PATCH is a merge patch.
    pub(crate) fn write(method: Method, resource: &str, path: &str, body: Value) -> Self {
        let verb = match method.as_str() {
            "POST" => "create",
            "PUT" => "update",
            "PATCH" => "patch",
            _ => "delete",
        };
        Self {
            action: format!("{verb} {resource}"),
            method,
            // The server gives up when we do, even if a proxy hides that we have hung up.
            path: with_parameter(path, "timeout", &format!("{}s", CALL_TIMEOUT.as_secs())),
            accept: JSON,
            body: Some(body),
            timeout: CALL_TIMEOUT,
        }
    }

    fn request(&self, token: Option<&str>) -> Result<Request<Body>, http::Error> {
        let mut request = Request::builder()
            .method(self.method.clone())
            .uri(self.path.as_str())
            .header(ACCEPT, self.accept)
            .header(USER_AGENT, AGENT);
        if let Some(token) = token {
            let mut value = HeaderValue::from_str(&format!("Bearer {token}"))?;
            value.set_sensitive(true);
            request = request.header(AUTHORIZATION, value);
        }
        let Some(body) = &self.body else {
            return request.body(Body::empty());
        };
        let is_patch = self.method == Method::PATCH;
        let kind = if is_patch { "application/merge-patch+json" } else { JSON };
        request.header(CONTENT_TYPE, kind).body(Body::from(body.to_string().into_bytes()))
    }
}

/// Any answer of the server's but a rejected login.
pub(crate) struct Reply {
    action: String,
    code: u16,
    is_protobuf: bool,
    body: Bytes,
}

impl Reply {
    /// `None` after a success.
    pub(crate) fn failure(&self) -> Option<Status> {
        if (200..300).contains(&self.code) {
            return None;
        }
        let json = if self.is_protobuf { protobuf::status_as_json(&self.body) } else { None };
        Some(read_status(self.code, json.as_deref().unwrap_or(&self.body[..])))
    }

    pub(crate) fn failed_with(&self, code: u16) -> bool {
        self.code == code && self.failure().is_some_and(|it| !is_from_admission(&it))
    }

    /// The API server itself said that there is no such object. A proxy's 404 proves nothing.
    pub(crate) fn is_not_found(&self) -> bool {
        self.failed_with(404) && self.failure().is_some_and(|it| it.reason == "NotFound")
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.failure().map_or(Ok(()), |status| Err(from_status(&self.action, status)))
    }

    pub(crate) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        self.check()?;
        serde_json::from_slice(&self.body).map_err(|error| self.unreadable(error))
    }

    fn unreadable(&self, why: impl Display) -> Error {
        let cause = format!("the reply could not be read: {why}");
        Error::Unavailable { call: self.action.clone(), cause }
    }

    pub(crate) fn parse_if_found<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        if self.is_not_found() { Ok(None) } else { self.parse().map(Some) }
    }
}

impl Kubernetes {
    pub(crate) async fn send(&self, call: Call) -> Result<Reply> {
        let mut reply = self.send_once(&call).await?;
        if reply.failed_with(401) {
            // A token dies early if its credentials do.
            if let Some(tokens) = &self.tokens {
                tokens.discard();
            }
            reply = self.send_once(&call).await?;
        }
        if reply.failed_with(401) {
            return Err(rejected_login(&self.endpoint));
        }
        Ok(reply)
    }

    async fn send_once(&self, call: &Call) -> Result<Reply> {
        let token = match &self.tokens {
            Some(tokens) => Some(tokens.token().await?),
            None => None,
        };
        let action = call.action.clone();
        let request = call
            .request(token.as_deref())
            .map_err(|error| Error::Refused { call: action.clone(), cause: error.to_string() })?;
        let outcome = tokio::time::timeout(call.timeout, self.exchange(&action, request)).await;
        match outcome {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(error)) => Err(from_transport(&action, &self.endpoint, &error)),
            Err(_) => {
                let seconds = call.timeout.as_secs();
                let cause = format!("no answer from {} within {seconds}s", self.endpoint);
                Err(Error::Unavailable { call: action, cause })
            }
        }
    }

    /// kube asks for gzip and inflates it, unless a kubeconfig has `disable-compression`.
    async fn exchange(&self, action: &str, request: Request<Body>) -> Result<Reply, kube::Error> {
        let response = self.client.send(request).await?;
        let code = response.status().as_u16();
        let is_protobuf = response.headers().get(CONTENT_TYPE).is_some_and(protobuf::is_named_by);
        let body = response.into_body().collect_bytes().await?;
        Ok(Reply { action: action.to_owned(), code, is_protobuf, body })
    }
}
