//! Finds what a file is, and opens it: containers first, then the format, then the encoding.

use std::sync::Arc;

use driftline_core::source::{Setting, Source};
use driftline_core::{ErrorKind, ReadOptions, Result};
use encoding_rs::{Encoding, UTF_8};

use crate::annotated::{Annotated, Notes};
use crate::blocking::damaged;
use crate::container::{self, Member};
use crate::delimited::DelimitedSource;
use crate::format::{self, Format};
use crate::text::{Content, Origin, Text};
use crate::{Blob, Context, columnar, encoding, hash, json, workbook};

/// The tables in one file.
#[derive(Debug)]
pub struct OpenedFile {
    pub sources: Vec<Arc<dyn Source>>,
    /// The [`content_hash`], where opening the file gave it. If not, the profile's hash is that.
    pub hash: Option<String>,
}

/// Reads as much of a file as it takes to know its columns.
pub async fn open(name: &str, blob: Arc<dyn Blob>, options: &ReadOptions, context: &Context) -> Result<OpenedFile> {
    let opener =
        Opener { format: Format::declared(options)?, encoding: encoding::declared(options)?, options, context };
    opener.open_file(name, blob).await.map_err(|error| error.in_file(name))
}

/// The hash of a file's content, whether or not it can be read as a table. Compression makes no
/// difference to it, and nor do read options.
pub async fn content_hash(blob: Arc<dyn Blob>, context: &Context) -> Result<String> {
    let content = Content::new(context.keep_if_small(blob).await?).await?;
    match container::unpack("", &content.blob, &content.head, context).await {
        Ok(Some(unpacked)) => Ok(unpacked.hash),
        Err(error) if error.kind() != ErrorKind::Data => Err(error),
        // A container that cannot be unpacked is known by its own bytes.
        Ok(None) | Err(_) => hash::of_blob(&content.blob, context).await,
    }
}

struct Opener<'a> {
    format: Option<Format>,
    encoding: Option<&'static Encoding>,
    options: &'a ReadOptions,
    context: &'a Context,
}

impl Opener<'_> {
    async fn open_file(&self, name: &str, blob: Arc<dyn Blob>) -> Result<OpenedFile> {
        let content = Content::new(self.context.keep_if_small(blob).await?).await?;
        if let Some(unpacked) = container::unpack(name, &content.blob, &content.head, self.context).await? {
            let mut sources = Vec::new();
            for member in unpacked.members {
                let name = format!("{name}{}", member.path);
                sources.push(self.open_member(&name, member).await.map_err(|error| error.in_file(&name))?);
            }
            return Ok(OpenedFile { sources, hash: Some(unpacked.hash) });
        }
        if content.head.len() < 4 && format::is_named_as_packed(name) {
            return Err(damaged("the file", format!("it has {} byte(s)", content.head.len())));
        }
        let blob = Arc::clone(&content.blob);
        let table = self.open_table(name, content).await?;
        let hash = if table.notes.is_derived { Some(hash::of_blob(&blob, self.context).await?) } else { None };
        Ok(OpenedFile { sources: vec![Arc::new(table)], hash })
    }

    async fn open_member(&self, name: &str, member: Member) -> Result<Arc<dyn Source>> {
        let mut table = self.open_table(name, Content::new(member.content.blob).await?).await?;
        table.notes.is_derived = true;
        Ok(Arc::new(table))
    }

    async fn open_table(&self, name: &str, mut content: Content) -> Result<Annotated> {
        let Self { options, context, .. } = *self;
        let (known, mut notes) = (self.format.or_else(|| Format::of_binary(name, &content.head)), Notes::default());
        if known.is_none_or(Format::is_text) {
            content = self.as_utf8(content, &mut notes).await?;
        }
        let source: Arc<dyn Source> = match known.map_or_else(|| Format::of_text(name, &content.head), Ok)? {
            Format::Json => json::open(name, content.blob, options, context).await?,
            Format::Parquet => columnar::open_parquet(name, content.blob, options, context).await?,
            Format::Arrow => columnar::open_ipc(name, content.blob, options, context).await?,
            Format::Workbook(kind) => {
                let sheet = workbook::read_sheet(&content.blob, kind, options, context).await?;
                notes = sheet.notes;
                Arc::new(DelimitedSource::open(name, sheet.text, &sheet.options, context).await?)
            }
            format @ (Format::Csv | Format::Tsv) => {
                let mut options = options.clone();
                if self.format == Some(Format::Tsv) {
                    options.delimiter.get_or_insert("\t".into());
                }
                let text = Text { content, origin: Origin::File { named_for_tabs: format == Format::Tsv } };
                Arc::new(DelimitedSource::open(name, text, &options, context).await?)
            }
        };
        Ok(Annotated { source, notes })
    }

    async fn as_utf8(&self, content: Content, notes: &mut Notes) -> Result<Content> {
        let encoding = encoding::marked(&content.head)?.or(self.encoding).unwrap_or(UTF_8);
        notes.settings.push(Setting::new("encoding", encoding.name().to_lowercase(), self.encoding == Some(encoding)));
        // The readers check UTF-8 as they go.
        if encoding == UTF_8 {
            return Ok(content);
        }
        notes.is_derived = true;
        Content::new(encoding::transcode(&content.blob, encoding, self.context).await?).await
    }
}
