//! A target at one moment: its live tables, as Driftline's columns, and its ledger.

use std::sync::{Arc, Weak};

use driftline_core::ledger::{Fingerprint, Ledger};
use driftline_core::names::{first_free, name_columns};
use driftline_core::target::{TableState, TargetState};
use driftline_core::{Column, Error, ErrorCode, NameStyle, Opt, Result, Type};
use driftline_db::{LiveTable, Warehouse};
use driftline_ddl::spec::RowFormat;
use driftline_ddl::{Definition, Dialect, TableName};

use crate::LoadSpec;
use crate::manifest::{Manifest, StoredTable};
use crate::metadata::{Document, Metadata};
use crate::repair::repair;
use crate::sql::{first_row, number};

const POSTGRES_ROW_BYTES: usize = 8160;

#[derive(Debug)]
pub(crate) struct Snapshot {
    pub revision: u64,
    pub manifest: Manifest,
    /// With [`TargetState::tables`], whose columns are in the order of the live ones.
    pub tables: Vec<TableSnapshot>,
    pub state: TargetState,
    /// What a row may take in a page.
    pub most_row_bytes: Option<usize>,
    /// The session that read it, for as long as that lasts.
    pub session: Weak<dyn Warehouse>,
}

#[derive(Debug)]
pub(crate) struct TableSnapshot {
    pub name: TableName,
    pub live: Option<LiveTable>,
    /// The statement that makes its schema, if that is missing.
    pub missing_schema: Option<String>,
    /// The statements that make it what `live` says, after a change that was cut short.
    pub repair: Vec<String>,
}

pub(crate) fn table_of(metadata: &Metadata, section: &str) -> TableName {
    if section.is_empty() { metadata.table.clone() } else { metadata.table.with_suffix(&format!("_{section}")) }
}

impl Snapshot {
    /// Reads again if a load commits meanwhile.
    pub(crate) async fn read(metadata: &Metadata, spec: &LoadSpec) -> Result<Self> {
        loop {
            let snapshot = Self::read_once(metadata, spec).await?;
            if metadata.revision().await?.unwrap_or(0) == snapshot.revision {
                return Ok(snapshot);
            }
        }
    }

    /// As [`Self::read`], for a load, which first repairs the tables.
    pub(crate) async fn read_repaired(metadata: &Metadata, spec: &LoadSpec) -> Result<Self> {
        let snapshot = Self::read(metadata, spec).await?;
        let statements: Vec<&String> = snapshot.tables.iter().flat_map(|table| &table.repair).collect();
        if statements.is_empty() {
            return Ok(snapshot);
        }
        // The spare columns are named for the revision, which is raised so that no other load uses the same.
        let has_counters = metadata.revision().await?.is_some();
        if has_counters && metadata.in_transaction(metadata.advance(Some(snapshot.revision))).await?.is_none() {
            return Box::pin(Self::read_repaired(metadata, spec)).await;
        }
        for statement in statements {
            metadata.database.execute(statement).await?;
        }
        Self::read(metadata, spec).await
    }

    async fn read_once(metadata: &Metadata, spec: &LoadSpec) -> Result<Self> {
        let database = &*metadata.database;
        let revision = metadata.revision().await?.unwrap_or(0);
        let manifest: Manifest = metadata.read(Document::Manifest).await?.unwrap_or_default();
        let mut tables = Vec::new();
        let mut state = TargetState::default();
        for table in &spec.tables {
            let name = table_of(metadata, &table.key());
            let Some(mut live) = database.describe(&name).await? else {
                let missing_schema = if tables.is_empty() { database.missing_schema(&name).await? } else { None };
                tables.push(TableSnapshot { name, live: None, missing_schema, repair: Vec::new() });
                state.tables.push(TableState::default());
                continue;
            };
            if !live.is_transactional {
                let error = Error::new(
                    ErrorCode::UnsupportedTarget,
                    format!("{name} takes no part in transactions, so a load could be left half done"),
                );
                return Err(error
                    .with_field("table", &name)
                    .with_hint(format!("run ALTER TABLE {name} ENGINE = InnoDB")));
            }
            let recorded = manifest.tables.get(&table.key());
            let repair = repair(database, &mut live, recorded, revision).await?;
            state.tables.push(TableState {
                columns: Some(columns(&live, recorded, &table.agreed)),
                foreign: recorded.is_none_or(|recorded| recorded.foreign),
                has_rows: !database.query(&first_row(&live.name, "")).await?.is_empty(),
                files: None,
            });
            tables.push(TableSnapshot { name: live.name.clone(), live: Some(live), missing_schema: None, repair });
        }
        let most_row_bytes = most_row_bytes(database).await?;
        let session = Arc::downgrade(&metadata.database);
        let mut snapshot = Self { revision, manifest, tables, state, most_row_bytes, session };
        if snapshot.is_absent() {
            snapshot.check_no_other_tables(metadata).await?;
        } else {
            snapshot.state.ledger = ledger(metadata, snapshot.manifest.since).await?;
        }
        Ok(snapshot)
    }

    /// A target whose tables were dropped starts afresh.
    pub(crate) fn is_absent(&self) -> bool {
        self.tables.iter().all(|table| table.live.is_none())
    }

    /// To start afresh would take the ledger from tables that still need it.
    async fn check_no_other_tables(&self, metadata: &Metadata) -> Result<()> {
        for section in self.manifest.tables.keys() {
            if let Some(other) = metadata.database.describe(&table_of(metadata, section)).await? {
                let error = Error::new(
                    ErrorCode::InvalidTarget,
                    format!("the loads of {} have gone to {}", metadata.table, other.name),
                );
                return Err(
                    error.with_hint(format!("give the contract with the same sections, or another {}", Opt::Table))
                );
            }
        }
        Ok(())
    }

    /// Whether neither a load nor anyone else has changed the target since.
    pub(crate) async fn is_current(&self, metadata: &Metadata) -> Result<bool> {
        for table in &self.tables {
            if metadata.database.describe(&table.name).await? != table.live {
                return Ok(false);
            }
        }
        Ok(metadata.revision().await?.unwrap_or(0) == self.revision)
    }
}

async fn ledger(metadata: &Metadata, since: u64) -> Result<Ledger> {
    let mut ledger = Ledger::default();
    for attempt in metadata.commits(since).await? {
        ledger.apply(&attempt);
    }
    // Sightings only save work, so a load does without those that it cannot read.
    if let Ok(Some(sightings)) = metadata.read::<Vec<Fingerprint>>(Document::Sightings).await {
        for file in sightings {
            ledger.note_sighting(file);
        }
    }
    Ok(ledger)
}

/// The most bytes that a row takes in a page, where that is a limit that a table can pass.
async fn most_row_bytes(database: &dyn Warehouse) -> Result<Option<usize>> {
    Ok(match database.dialect().spec().limits().row_format {
        Some(RowFormat::Heap) => Some(POSTGRES_ROW_BYTES),
        Some(RowFormat::InnoDb) => {
            let page = number(database.query("select @@innodb_page_size").await?.concat().first());
            // Two rows must fit beside the page's own bytes, and a row's offsets have 14 bits.
            page.map(|bytes| (bytes as usize / 2).saturating_sub(67).min(16_382))
        }
        None => None,
    })
}

/// What was remembered of each live column holds for as long as its SQL type is the same.
fn columns(live: &LiveTable, recorded: Option<&StoredTable>, agreed: &[Column]) -> Vec<Column> {
    let dialect = live.name.dialect();
    let mut columns = Vec::<Column>::new();
    let db_names: Vec<&str> = live.columns.iter().map(|column| column.definition.name.as_str()).collect();
    for (live, plain_name) in
        live.columns.iter().map(|column| &column.definition).zip(name_columns(&db_names, NameStyle::Normalized))
    {
        let kept = recorded.and_then(|table| table.columns.iter().find(|kept| kept.db_name == live.name));
        let planned = recorded.and_then(|table| table.planned.iter().find(|kept| kept.db_name == live.name));
        let planned = planned
            .map(|planned| planned.column())
            .filter(|planned| stands_for(dialect, live, &planned.ty) || live.holds.holds(&planned.ty));
        let agreed = agreed.iter().find(|agreed| dialect.column_name(agreed).eq_ignore_ascii_case(&live.name));
        let mut column = match (kept, planned) {
            (Some(kept), _) if kept.sql_type == live.sql_type => kept.column(),
            (_, Some(planned)) => planned,
            (kept, None) => {
                let mut column = kept.map_or_else(|| Column::new(plain_name, Type::TEXT), |kept| kept.column());
                if kept.is_none() {
                    column.original_name = live.name.clone();
                    column.nullable = live.nullable;
                    column.key = live.primary_key;
                }
                let meant = agreed.map(|agreed| &agreed.ty).filter(|ty| stands_for(dialect, live, ty));
                column.ty = meant.unwrap_or(&live.holds).clone();
                column.annotations.untyped = false;
                column
            }
        };
        if let Some(agreed) =
            agreed.filter(|agreed| agreed.name != column.name && (kept.is_none() || agreed.db_name.is_some()))
        {
            column.name = agreed.name.clone();
            column.original_name = agreed.original_name.clone();
        }
        column.annotations.any_number = live.is_unsized;
        // What stood for a column's values need not be all that it takes.
        let is_foreign = recorded.is_none_or(|table| table.foreign);
        let takes_longer_text = matches!(column.ty, Type::String(_)) && live.holds.holds(&column.ty);
        if (live.is_unsized && !is_exact(&column.ty)) || (is_foreign && takes_longer_text) {
            column.ty = live.holds.clone();
        }
        column.name = first_free(&column.name, |name| columns.iter().any(|earlier| earlier.name == name));
        columns.push(column);
    }
    columns
}

/// Whether it is a whole number or a decimal, or a list of them.
fn is_exact(ty: &Type) -> bool {
    if let Type::List(item) = ty { is_exact(item) } else { ty.digits().is_some() }
}

/// Whether the column is how this system keeps a type that it lacks.
fn stands_for(dialect: Dialect, live: &Definition, ty: &Type) -> bool {
    let stand_ins = dialect.spec().types().stand_ins;
    match (ty, &live.holds) {
        (_, Type::String(_) | Type::Json) if dialect.keeps_as_text(ty) => true,
        (Type::List(_) | Type::Struct(_), Type::Json) => true,
        (Type::TimestampTz, Type::Timestamp) => stand_ins.instants,
        (Type::Boolean, holds) => holds.digits().is_some() && stand_ins.booleans,
        (_, Type::Decimal(_, 0)) => ty.is_integer() && live.holds.holds(ty) && stand_ins.integers,
        _ => false,
    }
}
