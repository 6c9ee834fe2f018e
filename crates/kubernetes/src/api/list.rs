//! Follows the pages of lists.

use prost::Message;
use roll::Result;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::{Call, JSON, Reply};
use crate::objects::{PodObject, nullable};
use crate::path::with_parameter;
use crate::{Kubernetes, protobuf};

const PAGE: &str = "500";
/// How often a list starts over because the snapshot behind its pages has expired.
const LIST_RESTARTS: u32 = 3;
const POD_LIST: &str = "PodList";

/// `metadata` is required, so that some other JSON never passes for an empty list.
#[derive(Deserialize)]
#[serde(bound = "T: Deserialize<'de>")]
struct Page<T> {
    #[serde(default)]
    kind: String,
    metadata: PageMetadata,
    #[serde(default = "Vec::new", deserialize_with = "nullable")]
    items: Vec<T>,
}

#[derive(Deserialize, Message)]
#[serde(default, rename_all = "camelCase")]
struct PageMetadata {
    #[serde(rename = "continue")]
    #[prost(string, tag = "3")]
    next: String,
    #[prost(uint64, optional, tag = "4")]
    remaining_item_count: Option<u64>,
}

#[derive(Message)]
struct PodList {
    #[prost(message, optional, tag = "1")]
    metadata: Option<PageMetadata>,
    #[prost(message, repeated, tag = "2")]
    items: Vec<PodObject>,
}

/// An empty list proves that a node may be terminated, so nothing else may pass for one.
fn pod_page(reply: &Reply) -> Result<Page<PodObject>> {
    reply.check()?;
    let page = if reply.is_protobuf {
        let list: PodList =
            protobuf::open(POD_LIST, &reply.body).map_err(|why| reply.unreadable(why))?;
        // Go always writes it, and no bytes at all are a valid message.
        let metadata = list.metadata.ok_or_else(|| reply.unreadable("it is cut short"))?;
        Page { kind: POD_LIST.to_owned(), metadata, items: list.items }
    } else {
        reply.parse::<Page<PodObject>>()?
    };
    if page.kind == POD_LIST { Ok(page) } else { Err(reply.unreadable("it is no PodList")) }
}

impl Kubernetes {
    pub(crate) async fn list<Object: DeserializeOwned, T>(
        &self,
        resource: &str,
        path: &str,
        convert: impl Fn(Object) -> Option<T>,
    ) -> Result<Vec<T>> {
        self.follow(resource, path, JSON, Reply::parse::<Page<Object>>, convert).await
    }

    /// Asks for protobuf, which takes the server much less time to write.
    pub(crate) async fn list_pods<T>(
        &self,
        path: &str,
        convert: impl Fn(PodObject) -> Option<T>,
    ) -> Result<Vec<T>> {
        self.follow("pods", path, protobuf::OR_JSON, pod_page, convert).await
    }

    /// Converts each page before it asks for the next, so that only one is ever held.
    async fn follow<Object, T>(
        &self,
        resource: &str,
        path: &str,
        accept: &'static str,
        read: fn(&Reply) -> Result<Page<Object>>,
        convert: impl Fn(Object) -> Option<T>,
    ) -> Result<Vec<T>> {
        let first = with_parameter(path, "limit", PAGE);
        let mut next = first.clone();
        let mut items = Vec::new();
        let mut restarts = 0;
        loop {
            let mut reply = self.send(Call { accept, ..Call::page(resource, &next) }).await?;
            let mut page = read(&reply);
            if page.is_err() && reply.is_protobuf && reply.failure().is_none() {
                // Go stores text that is no UTF-8, and mends it only in JSON. One such annotation
                // must not stop every roll.
                reply = self.send(Call::page(resource, &next)).await?;
                page = read(&reply);
            }
            if reply.failed_with(410) && restarts < LIST_RESTARTS {
                restarts += 1;
                items.clear();
                next.clone_from(&first);
                continue;
            }
            let page = page?;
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

#[cfg(test)]
mod tests;
