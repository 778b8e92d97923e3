//! A source's stored rejects as a source again, under their own lines.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::Int64Array;
use async_trait::async_trait;
use driftline_contract::Contract;
use driftline_core::ledger::KeptLayout;
use driftline_core::source::{Decoded, Naming, Offer, Profile, ReadRequest, RowText, Source, Split};
use driftline_core::{Error, ErrorCode, KeptReject, Opt, ReadOptions, RejectCode, Result, Totals, Type, command};
use driftline_formats::Context;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::de::IgnoredAny;

use super::store::{RejectStore, Spilled, batches};

pub(crate) fn load_again() -> String {
    format!("take the file out with {}, and load it again", command(format!("unload {}", Opt::File)))
}

/// Marks the split of the rejects that are not tried.
const HELD: u64 = u64::MAX;

/// The rejects of one source, in the order of their rows.
#[derive(Debug)]
pub(super) struct SourceRejects {
    pub layout: KeptLayout,
    pub store: RejectStore,
    pub tried: Vec<Spilled>,
    /// They stay rejects as they are.
    pub held: Vec<Spilled>,
}

pub(crate) fn layout_of(source_file: &str, profile: &Profile, is_merged: bool) -> KeptLayout {
    fn is_opaque(ty: &Type) -> bool {
        match ty {
            Type::List(item) => is_opaque(item),
            Type::Struct(fields) => fields.iter().any(|(_, ty)| is_opaque(ty)),
            _ => matches!(ty, Type::Binary | Type::Json),
        }
    }
    let has_header = profile.naming != Naming::Position;
    let is_delimited = profile.settings.iter().any(|it| it.name == "delimiter");
    let has_opaque =
        profile.columns.iter().any(|column| matches!(&column.offer, Offer::Declared(own) if is_opaque(&own.ty)));
    KeptLayout {
        source_file: source_file.into(),
        headers: profile.columns.iter().map(|column| column.header.clone()).collect(),
        has_header,
        settings: profile
            .settings
            .iter()
            .filter(|setting| ["delimiter", "quote", "escape"].contains(&setting.name.as_str()))
            .cloned()
            .collect(),
        is_opaque: has_opaque || !(has_header || is_delimited),
        is_merged,
    }
}

/// Whether a reject is worth trying again.
pub(super) fn can_pass(reject: &KeptReject, layout: &KeptLayout, contract: Option<&Contract>) -> bool {
    let is_unique_key = |name: &String| {
        let key: Vec<_> = contract.iter().flat_map(|it| &it.columns).filter(|rule| rule.column.key).collect();
        matches!(key[..], [rule] if rule.unique && rule.column.name == *name)
    };
    let is_hopeless = match reject.reason_code {
        // Out of its file, a repeated key would pass for an update.
        RejectCode::NotUnique => layout.is_merged && reject.column_name.as_ref().is_some_and(is_unique_key),
        // Out of its file, such a row might pass with the wrong values.
        RejectCode::BrokenQuote | RejectCode::CutOff | RejectCode::LostField => true,
        _ => false,
    };
    let is_object = |line: &str| serde_json::from_str::<BTreeMap<String, IgnoredAny>>(line).is_ok();
    let is_readable = !layout.settings.is_empty() || is_object(&reject.raw_line);
    !layout.is_opaque && !is_hopeless && is_readable
}

impl SourceRejects {
    pub(super) fn bytes(&self) -> u64 {
        self.tried.iter().map(Spilled::bytes).sum()
    }

    fn setting(&self, name: &str) -> Option<String> {
        self.layout.settings.iter().find(|setting| setting.name == name).map(|setting| setting.value.clone())
    }

    /// A reject as one line of JSON.
    fn json_record(&self, raw_line: &str, is_first: bool) -> String {
        let record = raw_line.trim().replace(['\r', '\n'], " ");
        if !is_first {
            return record;
        }
        // A key that only other rows had would seem to have been removed.
        let keys: BTreeMap<String, IgnoredAny> = serde_json::from_str(&record).unwrap_or_default();
        let absent = self.layout.headers.iter().filter(|header| !header.is_empty() && !keys.contains_key(*header));
        let members = absent.map(|header| format!("{}:null", serde_json::Value::from(header.as_str())));
        let own = (!keys.is_empty()).then(|| record[1..record.len() - 1].to_owned());
        format!("{{{}}}", own.into_iter().chain(members).collect::<Vec<_>>().join(","))
    }

    /// What comes before the rows.
    fn header(&self) -> String {
        let Some(delimiter) = self.setting("delimiter") else { return String::new() };
        let quote = self.setting("quote").filter(|quote| quote != "none").unwrap_or_default();
        let quoted = |header: &String| {
            if quote.is_empty() {
                header.clone()
            } else {
                format!("{quote}{}{quote}", header.replace(&quote, &quote.repeat(2)))
            }
        };
        let header = self
            .layout
            .has_header
            .then(|| self.layout.headers.iter().map(quoted).collect::<Vec<_>>().join(&delimiter) + "\n");
        header.unwrap_or_default()
    }

    /// `options` still say how values are read. How they are laid out is as it was.
    pub(super) async fn open(self: Arc<Self>, options: &ReadOptions, context: &Context) -> Result<Arc<dyn Source>> {
        let header = self.header();
        let is_json = self.setting("delimiter").is_none();
        let mut text = context.spool_writer();
        text.write(header.as_bytes())?;
        let mut starts = Vec::with_capacity(self.tried.len());
        let mut line = 1 + header.matches('\n').count() as u64;
        for batch in batches(&self.tried) {
            for reject in self.store.read(batch).await? {
                let record =
                    if is_json { self.json_record(&reject.raw_line, starts.is_empty()) } else { reject.raw_line };
                starts.push(line);
                line += 1 + record.matches('\n').count() as u64;
                text.write((record + "\n").as_bytes())?;
            }
        }
        let mut options = options.clone();
        options.delimiter = self.setting("delimiter");
        options.quote = self.setting("quote");
        options.escape = self.setting("escape");
        options.read_as = Some(if options.delimiter.is_some() { "csv" } else { "jsonl" }.into());
        options.header = Some(self.layout.has_header);
        options.skip = Some(0);
        options.totals = Some(Totals::Keep);
        options.encoding = None;
        options.sheet = None;
        options.range = None;
        options.records = options.delimiter.is_none().then(|| "$".into());
        let mut inner = None;
        if !self.tried.is_empty() {
            inner = driftline_formats::open(&self.layout.source_file, text.into_blob()?, &options, context)
                .await?
                .sources
                .pop();
        }
        Ok(Arc::new(Replayed { rejects: self, inner, starts: starts.into() }))
    }
}

#[derive(Debug)]
struct Replayed {
    rejects: Arc<SourceRejects>,
    inner: Option<Arc<dyn Source>>,
    /// For each reject that is tried, its line in the inner source.
    starts: Arc<[u64]>,
}

#[async_trait]
impl Source for Replayed {
    fn name(&self) -> &str {
        &self.rejects.layout.source_file
    }

    fn discover(&self) -> Option<Profile> {
        self.inner.as_ref()?.discover()
    }

    async fn profile(&self) -> Result<Profile> {
        let mut profile = match &self.inner {
            Some(inner) => inner.profile().await?,
            None => Profile::default(),
        };
        if profile.rows() != self.rejects.tried.len() as u64 {
            let error =
                Error::new(ErrorCode::DamagedFile, "its rejects do not read back as one row each").in_file(self.name());
            return Err(error.with_hint(load_again()));
        }
        let held = Split { start: HELD, rows: self.rejects.held.len() as u64, irregular: true, ..Split::default() };
        profile.splits.extend((held.rows > 0).then_some(held));
        profile.column_warnings.clear();
        profile.warnings = Vec::new();
        profile.final_line_end = None;
        profile.first_short_row = None;
        Ok(profile)
    }

    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        let Some(inner) = self.inner.as_ref().filter(|_| split.start != HELD) else {
            let store = self.rejects.store.clone();
            let as_decoded = move |batch: Vec<Spilled>| {
                let store = store.clone();
                async move {
                    let rejects = store.read(&batch).await?;
                    Ok(Decoded {
                        columns: Vec::new(),
                        lines: Int64Array::new_null(0),
                        rejects,
                        padded: Vec::new(),
                        text: None,
                    })
                }
            };
            let held: Vec<Vec<Spilled>> = batches(&self.rejects.held).into_iter().map(Vec::from).collect();
            return Ok(stream::iter(held).then(as_decoded).boxed());
        };
        let lines = Arc::new(Lines { rejects: Arc::clone(&self.rejects), starts: Arc::clone(&self.starts) });
        Ok(inner.read(split, request).await?.and_then(move |decoded| Arc::clone(&lines).restore(decoded)).boxed())
    }
}

#[derive(Debug)]
struct Lines {
    rejects: Arc<SourceRejects>,
    starts: Arc<[u64]>,
}

impl Lines {
    /// Gives rows their own lines again, and rejects their own text.
    async fn restore(self: Arc<Self>, mut decoded: Decoded) -> Result<Decoded> {
        if decoded.text.is_some() {
            decoded.text =
                Some(Arc::new(OriginalText { lines: Arc::clone(&self), inner_lines: decoded.lines.clone() }));
        }
        decoded.lines = self.originals(&decoded.lines);
        let wanted: Vec<Spilled> = decoded.rejects.iter().map(|reject| self.original(reject.row_number)).collect();
        for (reject, original) in decoded.rejects.iter_mut().zip(self.rejects.store.read(&wanted).await?) {
            reject.row_number = original.row_number;
            reject.raw_line = original.raw_line;
        }
        Ok(decoded)
    }

    fn original(&self, line: u64) -> Spilled {
        self.rejects.tried[self.starts.partition_point(|start| *start <= line).saturating_sub(1)]
    }

    fn originals(&self, lines: &Int64Array) -> Int64Array {
        lines.unary(|line| self.original(line.cast_unsigned()).row_number.cast_signed())
    }
}

/// The text that some rows had as rejects.
#[derive(Debug)]
struct OriginalText {
    lines: Arc<Lines>,
    inner_lines: Int64Array,
}

#[async_trait]
impl RowText for OriginalText {
    async fn raw_lines(&self, rows: &[usize]) -> Result<Vec<String>> {
        let original = |row: &usize| self.lines.original(self.inner_lines.value(*row).cast_unsigned());
        let wanted: Vec<Spilled> = rows.iter().map(original).collect();
        Ok(self.lines.rejects.store.read(&wanted).await?.into_iter().map(|reject| reject.raw_line).collect())
    }
}
