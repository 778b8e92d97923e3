//! Delimited text.
//!
//! `sniff` finds a file's [`Layout`] from its head. `profile` then has each `chunk` read in parallel and
//! folds them into exact splits, and `decode` turns a split into arrays. Both get records from the
//! `tokenizer`, and let `structure` say what each record is. A sketch is a profile that leaves most values
//! for `decode` to observe: see `sketch`.

mod cells;
mod chunk;
mod damage;
mod decode;
mod dialect;
mod dump;
mod lines;
mod profile;
mod rows;
mod sketch;
mod sniff;
mod structure;
mod tokenizer;

use std::sync::{Arc, PoisonError, RwLock};

use async_trait::async_trait;
use driftline_core::source::{Decoded, Naming, Offer, Profile, ReadRequest, Setting, Source, SourceColumn, Split};
use driftline_core::{Error, ErrorCode, ReadOptions, Result, Totals, Warning, WarningCode};
use driftline_values::Observer;
use futures::stream::{self, BoxStream, StreamExt};
use serde::{Deserialize, Serialize};

use self::damage::DamageDetector;
use self::dialect::Dialect;
pub(crate) use self::lines::Lines;
use self::sketch::{Sketch, SplitObserver};
use self::structure::{Preview, Structure};
pub(crate) use self::structure::{is_column_name, names_summary};
use crate::sketch::Pending;
use crate::text::{Grid, Routed, SectionShape, Text};
use crate::{Blob, Context};

/// Where a file's table is, and how it is written.
#[derive(Clone, Debug, Default)]
struct Layout {
    dialect: Dialect,
    /// The backslashes of the whole file have the last word on the dialect.
    dump_choice: Option<dump::Choice>,
    /// The text is a sheet's, or a section's.
    grid: Option<Arc<Grid>>,
    /// The text is [`Routed`].
    section: Option<SectionShape>,
    /// One for each field of a row. They are all empty if the file has no header.
    headers: Vec<String>,
    preview: Preview,
    damage: DamageDetector,
    /// A row with fewer fields is short. Only columns with no name come after these.
    needed_fields: usize,
    null_values: Vec<String>,
    totals: Option<Totals>,
    /// Where the rows start.
    start: u64,
    first_line: u64,
    naming: Naming,
    damaged_header: Option<String>,
    settings: Vec<Setting>,
    warnings: Vec<Warning>,
}

/// One delimited file, or one sheet.
#[derive(Debug)]
pub(crate) struct DelimitedSource {
    /// As its head shows it.
    sniffed: Arc<Table>,
    /// As its splits are read.
    current: RwLock<Arc<Table>>,
}

#[derive(Debug)]
struct Table {
    name: String,
    blob: Arc<dyn Blob>,
    layout: Layout,
    structure: Structure,
    context: Context,
    sketch: Pending<Sketch>,
}

/// What only the whole of a file shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Memo {
    /// It is a dump though its head did not say so, or the reverse.
    has_other_dialect: bool,
    structure: Structure,
}

impl Memo {
    /// Most files need none.
    fn encode(&self) -> Result<Option<String>> {
        if *self == Self::default() {
            return Ok(None);
        }
        serde_json::to_string(self).map(Some).map_err(|error| Error::wrap(ErrorCode::Internal, error))
    }
}

impl Layout {
    fn warn(&mut self, code: WarningCode, text: String) {
        self.warnings.push(Warning::new(code, text));
    }
}

impl DelimitedSource {
    fn new(name: &str, blob: Arc<dyn Blob>, layout: Layout, context: &Context) -> Self {
        let sniffed = Table::new(name, blob, layout, Structure::default(), context);
        Self { current: RwLock::new(Arc::clone(&sniffed)), sniffed }
    }

    fn table(&self) -> Arc<Table> {
        Arc::clone(&self.current.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn adopt(&self, table: Arc<Table>) {
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = table;
    }

    fn adopt_profiled(&self, profiled: Result<(Arc<Table>, Profile)>) -> Result<Profile> {
        let (table, profile) = profiled.map_err(|error| error.in_file(self.name()))?;
        self.adopt(table);
        Ok(profile)
    }

    pub(crate) async fn open(name: &str, text: Text, options: &ReadOptions, context: &Context) -> Result<Self> {
        let layout = sniff::sniff(&text, options, context).await?;
        Ok(Self::new(name, text.content.blob, layout, context))
    }

    /// The line of its first row, from 1.
    pub(crate) fn first_line(&self) -> u64 {
        self.sniffed.layout.first_line
    }

    /// Nothing is guessed or set aside in a section.
    pub(crate) fn of_section(name: &str, routed: Routed, context: &Context) -> Self {
        let Routed { blob, first_line, mut headers, naming, grid, shape } = routed;
        // For the record as written, which the profile does not show.
        headers.push(String::new());
        let layout = Layout {
            dialect: Dialect::of_sheet(false),
            grid: Some(Arc::new(grid)),
            section: Some(shape),
            needed_fields: headers.len(),
            headers,
            totals: Some(Totals::Keep),
            first_line,
            naming,
            ..Layout::default()
        };
        Self::new(name, blob, layout, context)
    }
}

impl Table {
    fn new(name: &str, blob: Arc<dyn Blob>, layout: Layout, structure: Structure, context: &Context) -> Arc<Self> {
        let context = context.clone();
        Arc::new(Self { name: name.into(), blob, layout, structure, context, sketch: Pending::default() })
    }

    fn revised(&self, memo: Memo) -> Arc<Self> {
        let mut layout = self.layout.clone();
        if let Some(choice) = self.layout.dump_choice.as_ref().filter(|_| memo.has_other_dialect) {
            layout.dialect = if layout.dialect.is_dump { choice.ordinary.clone() } else { choice.dump.clone() };
            sniff::restate(&mut layout.settings, &layout.dialect);
        }
        Self::new(&self.name, Arc::clone(&self.blob), layout, memo.structure, &self.context)
    }

    fn observers(&self) -> Vec<Observer> {
        let Context { tuning, float32, .. } = &self.context;
        vec![Observer::new(tuning.scanner.value_path(), *float32); self.layout.headers.len()]
    }

    fn outline(&self) -> Profile {
        let layout = &self.layout;
        let unread = |header: &String| SourceColumn { header: header.clone(), offer: Offer::Unread };
        let mut columns: Vec<_> = layout.headers.iter().map(unread).collect();
        columns.resize(layout.section.map_or(columns.len(), |section| section.columns), unread(&String::new()));
        Profile {
            columns,
            naming: layout.naming,
            allows_decimal_commas: (layout.section)
                .map_or(crate::text::allows_decimal_commas(&layout.dialect.delimiter), |section| {
                    section.allows_decimal_commas
                }),
            settings: layout.settings.clone(),
            damaged_header: layout.damaged_header.clone(),
            warnings: layout.warnings.clone(),
            ..Profile::default()
        }
    }
}

#[async_trait]
impl Source for DelimitedSource {
    fn name(&self) -> &str {
        &self.sniffed.name
    }

    fn discover(&self) -> Option<Profile> {
        Some(self.sniffed.outline())
    }

    async fn profile(&self) -> Result<Profile> {
        let table = self.table();
        match table.sketch.take() {
            Some(sketch) => sketch.complete(&table).await.map_err(|error| error.in_file(self.name())),
            None => self.adopt_profiled(profile::profile(&self.sniffed).await),
        }
    }

    async fn sketch(&self, sample_bytes: usize) -> Result<Option<Profile>> {
        if self.sniffed.layout.section.is_some() || self.sniffed.blob.size() <= 4 * sample_bytes as u64 {
            return Ok(None);
        }
        self.adopt_profiled(sketch::sketch(&self.sniffed, sample_bytes).await).map(Some)
    }

    fn recall(&self, memo: &str) -> Result<()> {
        self.adopt(
            self.sniffed.revised(serde_json::from_str(memo).map_err(|error| Error::wrap(ErrorCode::Internal, error))?),
        );
        Ok(())
    }

    async fn read(&self, split: &Split, request: ReadRequest) -> Result<BoxStream<'static, Result<Decoded>>> {
        let table = self.table();
        let text = table.blob.read(split.start..split.end).await?;
        let split_observer = table.sketch.get().and_then(|sketch| SplitObserver::of(sketch, &table, split));
        Ok(stream::iter(decode::SplitDecoder::new(table, text, split, request, split_observer)?).boxed())
    }
}
