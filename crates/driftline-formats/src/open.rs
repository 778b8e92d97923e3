//! Finds what a file is, and opens it: containers first, then the format, then the encoding.

use std::sync::Arc;

use bytes::Bytes;
use driftline_core::ignored::left_out_warning;
use driftline_core::sections::SectionRule;
use driftline_core::source::{Setting, Source};
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result};
use encoding_rs::{Encoding, UTF_8};

use crate::annotated::{Annotated, Notes};
use crate::blocking::damaged;
use crate::container::{self, Member, Unpacked};
use crate::content_hash::hash_of_bytes;
use crate::delimited::DelimitedSource;
use crate::format::{self, Format};
use crate::sections::Sections;
use crate::text::{Content, Origin, Text};
use crate::workbook::{self, Sheet};
use crate::workbook_kind::Kind;
use crate::{Blob, Context, columnar, encoding, json};

/// The tables in one file.
#[derive(Debug)]
pub struct OpenedFile {
    pub sources: Vec<Arc<dyn Source>>,
    /// The [`content_hash`](crate::content_hash()), where opening the file gave it. If not, the profile's hash is that.
    pub hash: Option<String>,
}

/// Reads as much of a file as it takes to know its columns.
pub async fn open(name: &str, blob: Arc<dyn Blob>, options: &ReadOptions, context: &Context) -> Result<OpenedFile> {
    open_sections(name, blob, options, &[], context).await
}

/// Reads a file through, and gives each of its members a source for each of `rules`, in order. The
/// hash is always set. With no rules, this is [`open`].
pub async fn open_sections(
    name: &str,
    blob: Arc<dyn Blob>,
    options: &ReadOptions,
    rules: &[SectionRule],
    context: &Context,
) -> Result<OpenedFile> {
    options.check()?;
    let format = Format::declared(options)?;
    let encoding = encoding::declared(options)?;
    let opener = Opener { format, encoding, options, rules, context };
    opener.open_file(name, blob).await.map_err(|error| error.in_file(name))
}

fn into_source(table: Annotated) -> Arc<dyn Source> {
    Arc::new(table)
}

struct Opener<'a> {
    format: Option<Format>,
    encoding: Option<&'static Encoding>,
    options: &'a ReadOptions,
    rules: &'a [SectionRule],
    context: &'a Context,
}

impl Opener<'_> {
    async fn open_file(&self, name: &str, blob: Arc<dyn Blob>) -> Result<OpenedFile> {
        let content = Content::new(self.context.keep_if_small(blob).await?).await?;
        if let Some(unpacked) = container::unpack(name, &content.blob, &content.head, self.context).await? {
            return self.open_members(name, unpacked).await;
        }
        if content.head.len() < 4 && format::is_named_as_packed(name) {
            return Err(damaged("the file", format!("it has {} byte(s)", content.head.len())));
        }
        let blob = Arc::clone(&content.blob);
        let tables = self.open_tables(name, content).await?;
        let is_derived = tables.iter().any(|table| table.notes.is_derived);
        let hash = if is_derived { Some(hash_of_bytes(&blob, self.context).await?) } else { None };
        Ok(OpenedFile { sources: tables.into_iter().map(into_source).collect(), hash })
    }

    async fn open_members(&self, name: &str, unpacked: Unpacked) -> Result<OpenedFile> {
        let mut tables = Vec::new();
        for Member { path, content } in unpacked.members {
            let name = format!("{name}{path}");
            let opened = self.open_tables(&name, Content::new(content.blob).await?).await;
            tables.extend(opened.map_err(|error| error.in_file(&name))?);
        }
        if let Some(warning) = left_out_warning(unpacked.left_out.iter().map(|path| format!("{name}{path}")).collect())
        {
            if tables.is_empty() {
                // An archive with no data is an empty file, which can carry the warning.
                tables = self.open_tables(name, Content::new(Arc::new(Bytes::new())).await?).await?;
            }
            if let Some(first) = tables.first_mut() {
                first.notes.warnings.push(warning);
            }
        }
        tables.iter_mut().for_each(|table| table.notes.is_derived = true);
        Ok(OpenedFile { sources: tables.into_iter().map(into_source).collect(), hash: Some(unpacked.hash) })
    }

    async fn open_sheets(&self, name: &str, blob: &Arc<dyn Blob>, kind: Option<Kind>) -> Result<Vec<Annotated>> {
        let mut tables = Vec::new();
        for Sheet { path, text, options, notes } in
            workbook::read_sheets(blob, kind, self.options, self.context).await?
        {
            let name = format!("{name}{path}");
            let source = DelimitedSource::open(&name, text, &options, self.context).await;
            tables.push(Annotated { source: Arc::new(source.map_err(|error| error.in_file(&name))?), notes });
        }
        Ok(tables)
    }

    async fn open_tables(&self, name: &str, mut content: Content) -> Result<Vec<Annotated>> {
        let Self { options, rules, context, .. } = *self;
        let known = self.format.or_else(|| Format::of_binary(name, &content.head));
        let mut notes = Notes::default();
        if known.is_none_or(Format::is_text) {
            content = self.as_utf8(content, &mut notes).await?;
        }
        let sections = Sections { name, rules, context };
        let has_sections = !rules.is_empty();
        let source: Arc<dyn Source> = match known.map_or_else(|| Format::of_text(name, &content.head), Ok)? {
            Format::Json | Format::Parquet | Format::Arrow if has_sections => {
                return Err(Error::new(
                    ErrorCode::UnsupportedFile,
                    "only text and workbooks have sections, and this is JSON, Parquet or Arrow",
                )
                .with_hint(format!(
                    "leave it out with {}; if it is lines of text, give {}",
                    Opt::Exclude,
                    Opt::ReadAs.with("csv")
                )));
            }
            Format::Workbook(kind) if has_sections => return sections.of_workbook(&content.blob, kind, options).await,
            Format::Json => json::open(name, content.blob, options, context).await?,
            Format::Parquet => columnar::open_parquet(name, content.blob, options, context).await?,
            Format::Arrow => columnar::open_ipc(name, content.blob, options, context).await?,
            Format::Workbook(kind) => return self.open_sheets(name, &content.blob, kind).await,
            format @ (Format::Csv | Format::Tsv) => {
                let mut options = options.clone();
                if self.format == Some(Format::Tsv) {
                    options.delimiter.get_or_insert("\t".into());
                }
                let text = Text { content, origin: Origin::File { named_for_tabs: format == Format::Tsv } };
                if has_sections {
                    return sections.of_text(text, &options, &notes).await;
                }
                Arc::new(DelimitedSource::open(name, text, &options, context).await?)
            }
        };
        Ok(vec![Annotated { source, notes }])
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
