//! A source that has been profiled and judged, ready to describe or to query.

use std::sync::Arc;

use datafusion::catalog::TableProvider;
use datafusion::prelude::SessionContext;
use driftline_contract::{Purpose, Warning};
use driftline_core::source::Setting;
use driftline_core::{Column, Drift, Error, Result, Type, keyword_enum};
use serde::Serialize;

use crate::feed::database::{LateWarnings, Queried};
use crate::feed::{Conformed, Feed, Intake};
use crate::plan::stored::{StoredTable, open_table};
use crate::plan::{FilesProvider, find_rejects, from_datafusion};
use crate::rows::Notes;
use crate::story::{Story, in_order_of_time};
use crate::{Engine, Rows, SourceOptions};

/// What a source holds. It serializes as the output of `schema --json`.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Schema {
    /// The section's name, if this is one of [`Self::sections`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The union of the files' columns, with types from every value.
    pub columns: Vec<Column>,
    /// How many files were read.
    pub files: u64,
    /// How many rows they have, rejects included. Not counted for a table of a lake or a database.
    pub rows: Option<u64>,
    /// The distinct ways in which the files are written.
    pub layouts: Vec<Layout>,
    /// Under a contract with sections, each one's schema. The source then has no columns of its own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<Schema>,
    /// How the files differ from the contract, if there is one.
    pub drift: Vec<Drift>,
    /// What was set aside, assumed or left in doubt.
    pub warnings: Vec<String>,
    #[doc(hidden)]
    pub story: Story,
    /// Why files were passed over, under [`crate::OnBadFile::Skip`].
    #[serde(skip)]
    pub refusal: Option<Error>,
    /// A section's table.
    #[serde(skip)]
    pub(crate) table: Option<String>,
    /// The columns as the contract has them.
    #[serde(skip)]
    pub(crate) agreed: Vec<Column>,
    /// The two parts of [`Self::warnings`].
    #[serde(skip)]
    file_warnings: Vec<String>,
    #[serde(skip)]
    column_warnings: Vec<Warning>,
    #[serde(skip)]
    pub(crate) late_warnings: LateWarnings,
}

impl Schema {
    /// Its warnings, without those about a column that is not used.
    pub(crate) fn warnings_for(&self, is_used: impl Fn(&str) -> bool) -> Vec<String> {
        let relevant = self.column_warnings.iter().filter(|warning| warning.column.as_deref().is_none_or(&is_used));
        self.file_warnings.iter().cloned().chain(Warning::texts(relevant)).collect()
    }
}

/// Files that have the same header and are read the same way.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Layout {
    /// The first of them.
    pub first_file: String,
    /// How many there are.
    pub files: u64,
    /// Their header, as written.
    pub headers: Vec<String>,
    /// Their delimiter, encoding and so on.
    pub settings: Vec<Setting>,
}

/// A folder of drops, a file or a lake table, as one table. It is of the files as they were when it
/// was opened, and fails if one changes before it is read.
#[derive(Clone, Debug)]
pub struct Table {
    engine: Engine,
    schema: Schema,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    /// With the database table that it reads, if it reads one.
    Files(Conformed, Option<Queried>),
    Lake(StoredTable),
}

keyword_enum! {
    /// One of the two outputs of a load.
    #[non_exhaustive]
    Branch {
        /// The rows that pass.
        Main = "main",
        /// The rows that do not.
        Reject = "reject",
    }
}

/// How much of a source is read to open it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    Headers,
    /// Every value, for the [`Story`] too.
    Values,
    /// Printed rows cannot be recalled, so for a query the rejects are counted too.
    Rejects,
}

impl Engine {
    /// The columns of one output of a load under a contract, from headers alone. A column that the contract does not name
    /// has no type yet, and is shown as text.
    pub async fn branch_schema(&self, source: &str, options: &SourceOptions, branch: Branch) -> Result<Schema> {
        let main = self.schema_at(source, options, Depth::Headers).await?;
        Ok(match branch {
            Branch::Main => main,
            Branch::Reject => Schema {
                columns: crate::rejects::columns()?,
                files: main.files,
                warnings: main.warnings,
                ..Schema::default()
            },
        })
    }

    /// Finds a source's columns, and their types from every value.
    pub async fn schema(&self, source: &str, options: &SourceOptions) -> Result<Schema> {
        self.schema_at(source, options, Depth::Values).await
    }

    async fn schema_at(&self, source: &str, options: &SourceOptions, depth: Depth) -> Result<Schema> {
        let feed = Feed::new(self, options).await?;
        let tables = self.monitor.unless_cancelled(feed.open(source, depth)).await?;
        let first = tables[0].schema.clone();
        if first.name.is_none() {
            return Ok(first);
        }
        let own = |Table { schema, .. }| Schema { drift: Vec::new(), warnings: Vec::new(), refusal: None, ..schema };
        let sections: Vec<Schema> = tables.into_iter().map(own).collect();
        let rows = sections.iter().map(|section| section.rows).sum();
        Ok(Schema {
            name: None,
            columns: Vec::new(),
            rows,
            layouts: Vec::new(),
            story: Story::default(),
            sections,
            ..first
        })
    }

    /// Opens a source for reading. Rejects refuse it, unless a contract or [`SourceOptions::max_reject_percent`] lets
    /// them be left out. They are then counted in its warnings.
    pub async fn open(&self, source: &str, options: &SourceOptions) -> Result<Table> {
        let feed = Feed::new(self, options).await?;
        self.monitor.unless_cancelled(feed.open_one(source)).await
    }
}

impl Table {
    /// Fails for a source with sections.
    pub(crate) fn only(mut tables: Vec<Self>, source: &str) -> Result<Self> {
        let table = tables.swap_remove(0);
        let Some(section) = &table.schema.name else { return Ok(table) };
        let hint = format!("give it as --source NAME={source}, and select from a section, such as `{section}`");
        Err(Error::wrong_call("under this contract it is a table for each section").in_file(source).with_hint(hint))
    }

    pub(crate) fn of_lake(engine: &Engine, table: StoredTable) -> Self {
        let schema =
            Schema { columns: table.columns.clone(), files: table.files.live.len() as u64, ..Schema::default() };
        Self { engine: engine.clone(), schema, content: Content::Lake(table) }
    }

    pub(crate) fn is_lake(&self) -> bool {
        matches!(self.content, Content::Lake(_))
    }

    /// Its columns, and what was found in opening it.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Streams its rows in the order of its files, with every batch in the one schema.
    pub async fn rows(&self) -> Result<Rows> {
        let frame = self.engine.session()?.read_table(self.provider(&[])).map_err(from_datafusion)?;
        let mut notes = Notes::default();
        notes.take_in(&self.schema, |_| true);
        Ok(Rows::of_frame(&self.engine, frame).await?.with_notes(notes))
    }

    /// Makes it a table of your own DataFusion session, which gets Driftline's operators, casts and functions too.
    pub fn register(&self, session: &SessionContext, name: &str) -> Result<()> {
        driftline_sql::install(session);
        session.register_table(name, self.provider(&[])).map(drop).map_err(from_datafusion)
    }

    /// Of `_source_file` and `_source_row`, those that it can add to its columns.
    pub(crate) fn hidden_columns(&self) -> Vec<&'static str> {
        match &self.content {
            Content::Files(table, _) => table.hidden_columns(),
            Content::Lake(_) => Vec::new(),
        }
    }

    /// The positions of the columns in which no file has a value. Another program may have filled one of a lake's.
    pub(crate) fn empty_columns(&self) -> Vec<usize> {
        let Content::Files(table, _) = &self.content else { return Vec::new() };
        let is_made =
            |place: &usize| table.defaults[*place].is_some() || table.derived.iter().any(|(own, _)| own == place);
        let is_empty = |place: &usize| table.columns[*place].annotations.untyped && table.columns[*place].ty == Type::TEXT;
        (0..table.columns.len()).filter(|place| is_empty(place) && !is_made(place)).collect()
    }

    pub(crate) fn provider(&self, hidden_columns: &[&str]) -> Arc<dyn TableProvider> {
        match &self.content {
            Content::Files(table, database) => {
                Arc::new(FilesProvider::new(&self.engine, table.clone(), hidden_columns).over(database.clone()))
            }
            Content::Lake(table) => Arc::new(table.clone()),
        }
    }
}

impl Feed {
    pub(crate) async fn open_one(&self, source: &str) -> Result<Table> {
        Table::only(self.open(source, Depth::Rejects).await?, source)
    }

    /// One table for each of [`Self::tables`].
    pub(crate) async fn open(&self, source: &str, depth: Depth) -> Result<Vec<Table>> {
        let engine = &self.engine;
        if let Some(table) = open_table(source).await? {
            let story = if depth == Depth::Values { Story::of_lake(&table) } else { Story::default() };
            let mut table = Table::of_lake(engine, table);
            table.schema.story = story;
            return Ok(vec![table]);
        }
        let mut warnings = Vec::new();
        let files = self.list(source, None, &mut warnings).await?;
        if files.is_empty() {
            warnings.push(format!("{source}: it holds no file to read, and no table with a committed load"));
        }
        let mut intake = Intake::new(self, Purpose::Query, &[]);
        intake.open(files, &[]).await?;
        intake.profile(depth == Depth::Headers).await?;
        let mut tables = if depth == Depth::Rejects {
            let threshold = self.max_reject_percent(Purpose::Query);
            let hint = "mend the file, or give a --max-reject-percent that lets the query leave them out";
            let (tables, receipt) = intake.validate(threshold, hint, &mut 0).await?;
            for (file, rejected) in &receipt.rejects {
                intake.warn(file, format!("{} row(s) were left out as rejects; {}", rejected.count, rejected.first()));
            }
            tables
        } else {
            intake.judge(&[])?
        };
        if let Some(refusal) = intake.refusal().filter(|_| depth != Depth::Headers && intake.files.is_empty()) {
            return Err(refusal);
        }
        warnings.extend(intake.file_warnings());
        let (are_files, mut stories) = (intake.files.iter().all(|file| file.file.table().is_none()), Vec::new());
        for (index, table) in tables.iter_mut().enumerate().filter(|_| are_files) {
            if depth == Depth::Values {
                table.find_repeats(engine).await?;
                let receipt = find_rejects(engine, table).await?;
                stories.push(Story::of_files(&intake, index, table, &receipt));
            }
        }
        let mut stories = stories.into_iter();
        let database = intake.files.first().and_then(|file| file.file.shared_table()).map(Queried::new);
        let describe = |(index, table): (usize, Conformed)| {
            let schema = Schema {
                name: self.sections().get(index).map(|section| section.rule.name.clone()),
                sections: Vec::new(),
                columns: table.columns.clone(),
                files: intake.files.len() as u64,
                rows: Some(table.sources.iter().flat_map(|source| &source.splits).map(|split| split.rows).sum())
                    .filter(|_| are_files),
                story: stories.next().unwrap_or_default(),
                layouts: layouts(&intake, index),
                drift: intake.drift(),
                warnings: warnings.iter().cloned().chain(Warning::texts(intake.column_warnings())).collect(),
                file_warnings: warnings.clone(),
                column_warnings: intake.column_warnings().into(),
                late_warnings: database.as_ref().map(Queried::late_warnings).unwrap_or_default(),
                refusal: intake.refusal(),
                table: self.sections().get(index).map(|section| section.table.clone()),
                agreed: self.tables()[index]
                    .iter()
                    .flat_map(|table| &table.columns)
                    .map(|rule| rule.column.clone())
                    .collect(),
            };
            Table { engine: engine.clone(), schema, content: Content::Files(table, database.clone()) }
        };
        Ok(tables.into_iter().enumerate().map(describe).collect())
    }
}

fn layouts(intake: &Intake, table: usize) -> Vec<Layout> {
    let mut layouts: Vec<Layout> = Vec::new();
    let mut positions = std::collections::HashMap::new();
    for (_, part, _) in in_order_of_time(intake, table) {
        let headers: Vec<&String> = part.profile.columns.iter().map(|column| &column.header).collect();
        let position = *positions.entry((headers, &part.profile.settings)).or_insert_with_key(|(headers, settings)| {
            let headers = headers.iter().copied().cloned().collect();
            layouts.push(Layout {
                first_file: part.source.name().into(),
                files: 0,
                headers,
                settings: settings.to_vec(),
            });
            layouts.len() - 1
        });
        layouts[position].files += 1;
    }
    layouts
}
