//! Arrow batches as an input: a caller's data frame, or a query's rows.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use driftline_core::{Error, ErrorCode, ReadOptions, Result};
use driftline_formats::{Blob, Context, Frame, OpenedFile};

use super::{File, Input, Listing, Part, PartId, Wanted, stream_names};
use crate::request::OpenSettings;

/// What the ledger's paths of data frames begin with.
const KIND: &str = "frame";

#[derive(Debug)]
struct FramePart {
    frame: Frame,
    /// Stands for it in the ledger. Its content is the digest of the rows.
    identity: File,
}

pub(super) async fn open(wanted: &Wanted<'_>) -> Result<Option<Box<dyn Input>>> {
    let Some(frame) = wanted.request.runtime.given.frames.get(wanted.source) else { return Ok(None) };
    let listing = if wanted.is_for_load {
        let (kind, name) = stream_names(&wanted.request.options, KIND, wanted.source);
        to_load(frame, &name, &kind).await?
    } else {
        known_by(0, frame, wanted.source, KIND).await?
    };
    Ok(Some(Box::new(listing)))
}

/// The ledger knows it by `kind` and by its rows, as it does standard input.
pub(crate) async fn to_load(frame: &Frame, name: &str, kind: &str) -> Result<Listing> {
    let digest = frame.digest(&Context::new(1)).await.map_err(|error| error.in_file(name))?;
    known_by(digest, frame, name, kind).await
}

async fn known_by(digest: u128, frame: &Frame, name: &str, kind: &str) -> Result<Listing> {
    let content = Arc::new(Bytes::from(format!("{digest:032x}")));
    let identity = File::known_by_content(name, kind, content, &Context::new(1)).await?;
    Ok(Listing::of(FramePart { frame: frame.clone(), identity }))
}

#[async_trait]
impl Part for FramePart {
    fn id(&self) -> &PartId {
        self.identity.id()
    }

    fn size(&self) -> u64 {
        self.frame.size()
    }

    async fn open(&self, _: &ReadOptions, settings: &OpenSettings) -> Result<OpenedFile> {
        let PartId { name, version, .. } = self.id();
        if !settings.sections.is_empty() {
            let error = Error::new(ErrorCode::UnsupportedFile, "only text and workbooks have sections");
            return Err(error.in_file(name).with_hint("give it a contract that has none"));
        }
        Ok(OpenedFile { sources: vec![self.frame.open(name, &settings.context).await?], hash: Some(version.clone()) })
    }

    fn bytes(&self) -> Option<&Arc<dyn Blob>> {
        self.identity.bytes()
    }

    fn stream(&self) -> Option<&str> {
        self.identity.stream()
    }
}
