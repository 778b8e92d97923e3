//! A source's kept rejects as a source again, under their own lines.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use async_trait::async_trait;
use driftline_contract::Contract;
use driftline_core::ledger::KeptLayout;
use driftline_core::source::{Decoded, Naming, Violation, Offer, Profile, ReadRequest, Screen, Source, Split};
use driftline_core::{Error, KeptReject, ReadOptions, Result, Totals, Type};
use driftline_formats::{Context, is_beyond_mending};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::de::IgnoredAny;

use super::spilled::{RejectStore, Spilled, batches};
use super::unique::REPEATS;

pub(crate) const LOAD_AGAIN: &str = "take the file out with `driftline unload --file`, and load it again";

/// Marks the split of the rejects that are not tried.
const HELD: u64 = u64::MAX;

/// The rejects of one source, in the order of their rows.
#[derive(Debug)]
pub(crate) struct Kept {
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
    let (has_header, is_delimited) =
        (profile.naming != Naming::Position, profile.settings.iter().any(|it| it.name == "delimiter"));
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
pub(crate) fn can_pass(reject: &KeptReject, layout: &KeptLayout, contract: Option<&Contract>) -> bool {
    // Alone among rejects, a repeat would be its value's first row.
    let is_unique =
        |name: &String| contract.iter().flat_map(|it| &it.columns).any(|rule| rule.unique && rule.column.name == *name);
    let is_object = |line: &str| serde_json::from_str::<BTreeMap<String, IgnoredAny>>(line).is_ok();
    let is_repeat = reject.reason.starts_with(REPEATS) && reject.column_name.as_ref().is_some_and(is_unique);
    let is_readable = !layout.settings.is_empty() || is_object(&reject.raw_line);
    !layout.is_opaque && !is_repeat && is_readable && !is_beyond_mending(&reject.reason)
}

impl Kept {
    pub(crate) fn bytes(&self) -> u64 {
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
        (options.delimiter, options.quote, options.escape) =
            (self.setting("delimiter"), self.setting("quote"), self.setting("escape"));
        options.read_as = Some(if options.delimiter.is_some() { "csv" } else { "jsonl" }.into());
        (options.header, options.skip, options.totals) = (Some(self.layout.has_header), Some(0), Some(Totals::Keep));
        (options.encoding, options.sheet, options.range) = (None, None, None);
        options.records = options.delimiter.is_none().then(|| "$".into());
        let mut inner = None;
        if !self.tried.is_empty() {
            inner = driftline_formats::open(&self.layout.source_file, text.into_blob()?, &options, context)
                .await?
                .sources
                .pop();
        }
        Ok(Arc::new(Replayed { kept: self, inner, starts: starts.into() }))
    }
}

#[derive(Debug)]
struct Replayed {
    kept: Arc<Kept>,
    inner: Option<Arc<dyn Source>>,
    /// For each reject that is tried, its line in the inner source.
    starts: Arc<[u64]>,
}

#[async_trait]
impl Source for Replayed {
    fn name(&self) -> &str {
        &self.kept.layout.source_file
    }

    fn discover(&self) -> Option<Profile> {
        self.inner.as_ref()?.discover()
    }

    async fn profile(&self) -> Result<Profile> {
        let mut profile = match &self.inner {
            Some(inner) => inner.profile().await?,
            None => Profile::default(),
        };
        if profile.rows() != self.kept.tried.len() as u64 {
            let error = Error::data("its rejects do not read back as one row each").in_file(self.name());
            return Err(error.with_hint(LOAD_AGAIN));
        }
        let held = Split { start: HELD, rows: self.kept.held.len() as u64, irregular: true, ..Split::default() };
        profile.splits.extend((held.rows > 0).then_some(held));
        profile.column_warnings.clear();
        (profile.warnings, profile.final_line_end, profile.first_short_row) = (Vec::new(), None, None);
        Ok(profile)
    }

    async fn read(&self, split: &Split, mut request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        let Some(inner) = self.inner.as_ref().filter(|_| split.start != HELD) else {
            let store = self.kept.store.clone();
            let as_decoded = move |batch: Vec<Spilled>| {
                let store = store.clone();
                async move {
                    let rejects = store.read(&batch).await?;
                    Ok(Decoded { columns: Vec::new(), lines: Int64Array::new_null(0), rejects, padded: 0 })
                }
            };
            let held: Vec<Vec<Spilled>> = batches(&self.kept.held).into_iter().map(Vec::from).collect();
            return Ok(stream::iter(held).then(as_decoded).boxed());
        };
        let lines = Arc::new(Lines { kept: Arc::clone(&self.kept), starts: Arc::clone(&self.starts) });
        request.screen = request.screen.map(|screen| Arc::new(Renumbered { screen, lines: Arc::clone(&lines) }) as _);
        Ok(inner.read(split, request).await?.and_then(move |decoded| Arc::clone(&lines).restore(decoded)).boxed())
    }
}

#[derive(Debug)]
struct Lines {
    kept: Arc<Kept>,
    starts: Arc<[u64]>,
}

impl Lines {
    /// Gives rows their own lines again, and rejects their own text.
    async fn restore(self: Arc<Self>, mut decoded: Decoded) -> Result<Decoded> {
        decoded.lines = self.originals(&decoded.lines);
        let wanted: Vec<Spilled> = decoded.rejects.iter().map(|reject| self.original(reject.row_number)).collect();
        for (reject, original) in decoded.rejects.iter_mut().zip(self.kept.store.read(&wanted).await?) {
            reject.row_number = original.row_number;
            reject.raw_line = original.raw_line;
        }
        Ok(decoded)
    }

    fn original(&self, line: u64) -> Spilled {
        self.kept.tried[self.starts.partition_point(|start| *start <= line).saturating_sub(1)]
    }

    fn originals(&self, lines: &Int64Array) -> Int64Array {
        lines.unary(|line| self.original(line.cast_unsigned()).row_number.cast_signed())
    }
}

/// Shows rules the lines that the rows had.
#[derive(Debug)]
struct Renumbered {
    screen: Arc<dyn Screen>,
    lines: Arc<Lines>,
}

impl Screen for Renumbered {
    fn objections(&self, columns: &[ArrayRef], lines: &Int64Array, misfits: &[usize]) -> Result<Vec<Violation>> {
        self.screen.objections(columns, &self.lines.originals(lines), misfits)
    }
}
