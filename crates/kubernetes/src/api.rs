//! Sends calls to the API server, each with a time limit, and follows the pages of lists.

use std::time::Duration;

use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{HeaderValue, Method, Request};
use kube::client::Body;
use kube::core::Status;
use roll::{Error, Result};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

use crate::Kubernetes;
use crate::failure::{from_status, from_transport, is_from_admission, read_status, rejected_login};
use crate::objects::nullable;
use crate::path::with_parameter;

/// The steps count on a write taking effect within this time, or never.
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const PAGE_TIMEOUT: Duration = Duration::from_secs(30);
const PAGE: &str = "500";
/// How often a list starts over because the snapshot behind its pages has expired.
const LIST_RESTARTS: u32 = 3;
/// The server also takes the name of our field manager from this.
const AGENT: &str = concat!("noderoll/", env!("CARGO_PKG_VERSION"));

pub(crate) struct Call {
    /// The verb and the resource, as RBAC names them.
    action: String,
    method: Method,
    path: String,
    body: Option<Value>,
    timeout: Duration,
}

impl Call {
    pub(crate) fn get(resource: &str, path: &str) -> Self {
        Self {
            action: format!("get {resource}"),
            method: Method::GET,
            path: path.to_owned(),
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
            body: Some(body),
            timeout: CALL_TIMEOUT,
        }
    }

    fn request(&self, token: Option<&str>) -> Result<Request<Body>, http::Error> {
        let mut request = Request::builder()
            .method(self.method.clone())
            .uri(self.path.as_str())
            .header(ACCEPT, "application/json")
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
        let kind = if is_patch { "application/merge-patch+json" } else { "application/json" };
        request.header(CONTENT_TYPE, kind).body(Body::from(body.to_string().into_bytes()))
    }
}

/// Any answer of the server's but a rejected login.
pub(crate) struct Reply {
    action: String,
    code: u16,
    body: Vec<u8>,
}

impl Reply {
    /// `None` after a success.
    pub(crate) fn failure(&self) -> Option<Status> {
        (!(200..300).contains(&self.code)).then(|| read_status(self.code, &self.body))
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
        serde_json::from_slice(&self.body).map_err(|error| Error::Unavailable {
            call: self.action.clone(),
            cause: format!("the reply could not be read: {error}"),
        })
    }

    pub(crate) fn parse_if_found<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        if self.is_not_found() { Ok(None) } else { self.parse().map(Some) }
    }
}

/// `metadata` is required, so that some other JSON never passes for an empty list.
#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
struct Page<T> {
    metadata: PageMetadata,
    #[serde(default = "Vec::new", deserialize_with = "nullable")]
    items: Vec<T>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    #[serde(rename = "continue")]
    next: String,
    remaining_item_count: Option<u64>,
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
        match tokio::time::timeout(call.timeout, self.exchange(request)).await {
            Ok(Ok((code, body))) => Ok(Reply { action, code, body }),
            Ok(Err(error)) => Err(from_transport(&action, &self.endpoint, &error)),
            Err(_) => {
                let seconds = call.timeout.as_secs();
                let cause = format!("no answer from {} within {seconds}s", self.endpoint);
                Err(Error::Unavailable { call: action, cause })
            }
        }
    }

    async fn exchange(&self, request: Request<Body>) -> Result<(u16, Vec<u8>), kube::Error> {
        let response = self.client.send(request).await?;
        let code = response.status().as_u16();
        Ok((code, Vec::from(response.into_body().collect_bytes().await?)))
    }

    /// Converts each page before it asks for the next, so that only one is ever held.
    pub(crate) async fn list<Object: DeserializeOwned, T>(
        &self,
        resource: &str,
        path: &str,
        convert: impl Fn(Object) -> Option<T>,
    ) -> Result<Vec<T>> {
        let first = with_parameter(path, "limit", PAGE);
        let mut next = first.clone();
        let mut items = Vec::new();
        let mut restarts = 0;
        loop {
            let reply = self.send(Call::page(resource, &next)).await?;
            if reply.failed_with(410) && restarts < LIST_RESTARTS {
                restarts += 1;
                items.clear();
                next.clone_from(&first);
                continue;
            }
            let page: Page<Object> = reply.parse()?;
            items.extend(page.items.into_iter().filter_map(&convert));
            if page.metadata.next.is_empty() {
                return Ok(items);
            }
            next = with_parameter(&first, "continue", &page.metadata.next);
        }
    }

    /// Asks for a list's first item, which is enough to learn whether we may read it.
    pub(crate) async fn peek(&self, resource: &str, path: &str) -> Result<Reply> {
        self.send(Call::page(resource, &with_parameter(path, "limit", "1"))).await
    }

    pub(crate) async fn count(&self, resource: &str, path: &str) -> Result<u64> {
        let page: Page<IgnoredAny> = self.peek(resource, path).await?.parse()?;
        let listed = page.items.len() as u64;
        match page.metadata.remaining_item_count {
            Some(remaining) => Ok(listed.saturating_add(remaining)),
            None if page.metadata.next.is_empty() => Ok(listed),
            // The server is free to leave the count out.
            None => Ok(self.list(resource, path, |_: IgnoredAny| Some(())).await?.len() as u64),
        }
    }
}
