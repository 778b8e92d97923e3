//! Opens a source as one table, or as one for each section.

use std::collections::HashMap;

use driftline_contract::Purpose;
use driftline_core::ledger::Ledger;
use driftline_core::{Error, ErrorCode, Opt, Result, Warning, WarningCode};

use super::schema::{Layout, Schema};
use super::table::Table;
use super::timeline::{Timeline, in_order_of_time};
use crate::input::database::Queried;
use crate::input::{self, Wanted, table_at};
use crate::inspect::{Expected, Inspection, Inspector, Pass};
use crate::plan::{Receipt, StoredTable, TablePlan, Threshold, compile_all, find_rejects, find_repeats, validate};
use crate::request::Request;

/// How much of a source is read to open it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Depth {
    Headers,
    /// Every value, for the [`Timeline`] too.
    Values,
    /// Printed rows cannot be recalled, so for a query the rejects are counted too.
    Rejects,
}

pub(crate) async fn schema_of(request: &Request, source: &str, depth: Depth) -> Result<Schema> {
    let tables = open(request, source, depth).await?;
    Ok(Schema::of_sections(tables.iter().map(|table| table.schema().clone()).collect()))
}

pub(crate) async fn open_one(request: &Request, source: &str) -> Result<Table> {
    only(open(request, source, Depth::Rejects).await?, source)
}

/// Fails for a source with sections.
pub(super) fn only(mut tables: Vec<Table>, source: &str) -> Result<Table> {
    let table = tables.swap_remove(0);
    let Some(section) = &table.schema().name else { return Ok(table) };
    let named = Opt::Source.with(format!("NAME={source}"));
    let error = Error::new(ErrorCode::TableNotFound, "under this contract it is a table for each section");
    Err(error.in_file(source).with_hint(format!("give it as {named}, and select from a section, such as `{section}`")))
}

/// One table for each of [`Request::tables`].
pub(super) async fn open(request: &Request, source: &str, depth: Depth) -> Result<Vec<Table>> {
    let runtime = &request.runtime;
    if let Some(table) = table_at(source).await?.as_ref().and_then(StoredTable::of) {
        return Ok(of_lake(request, table, depth));
    }
    let input = input::open(&Wanted { source, request, target: None, archive: None, is_for_load: false }).await?;
    if let Some(table) = input.lake_table().as_ref().and_then(StoredTable::of) {
        return Ok(of_lake(request, table, depth));
    }
    let mut warnings = Vec::new();
    let parts = input.parts(&Ledger::default(), &mut warnings).await?;
    if parts.is_empty() {
        let text = "it holds no file to read, and no table with a committed load";
        warnings.push(Warning::new(WarningCode::NothingToRead, text).in_file(source));
    }
    let inspector = Inspector::new(request, Purpose::Query, Expected::default());
    let mut inspection = Inspection::new(request, None);
    inspector.open(parts, &mut inspection).await?;
    inspector.profile(if depth == Depth::Headers { Pass::Headers } else { Pass::Values }, &mut inspection).await?;
    let plans = match depth {
        Depth::Rejects => without_too_many_rejects(&inspector, &mut inspection).await?,
        Depth::Headers | Depth::Values => compile_all(inspector.judge(&mut inspection)?)?,
    };
    if let Some(refusal) =
        inspection.findings.refusal().filter(|_| depth != Depth::Headers && inspection.parts.is_empty())
    {
        return Err(refusal);
    }
    warnings.extend(inspection.file_warnings());

    let database = inspection.parts.first().and_then(|profiled| profiled.part.database_table()).map(Queried::new);
    let mut tables = Vec::new();
    for (index, mut plan) in plans.into_iter().enumerate() {
        let mut schema = describe(request, &inspection, index, &plan);
        schema.set_warnings(runtime, warnings.clone(), inspection.findings.column_warnings.clone());
        if let Some(database) = &database {
            schema.late_warnings = database.late_warnings();
        } else {
            schema.rows = Some(plan.sources.iter().map(|source| source.rows()).sum());
        }
        if depth == Depth::Values && database.is_none() {
            find_repeats(runtime, &mut plan).await?;
            schema.timeline = Timeline::of_files(&inspection, index, &plan, &find_rejects(runtime, &plan).await?);
        }
        tables.push(Table::of_sources(runtime, schema, plan, database.clone()));
    }
    Ok(tables)
}

fn of_lake(request: &Request, table: StoredTable, depth: Depth) -> Vec<Table> {
    let timeline = if depth == Depth::Values { Timeline::of_lake(&table) } else { Timeline::default() };
    vec![Table::of_lake(&request.runtime, table, timeline)]
}

async fn without_too_many_rejects(inspector: &Inspector<'_>, inspection: &mut Inspection) -> Result<Vec<TablePlan>> {
    let hint = format!("mend the file, or give a {} that lets the query leave them out", Opt::MaxRejectPercent);
    let threshold = Threshold { percent: inspector.request.max_reject_percent(Purpose::Query), hint };
    let mut receipt = Receipt::default();
    let plans = validate(inspector, inspection, &threshold, &mut receipt).await?;
    for (file, rejected) in &receipt.rejects {
        let text = format!("{} row(s) were left out as rejects; {}", rejected.count, rejected.first());
        inspection.findings.warn(Warning::new(WarningCode::RowsLeftOut, text).in_file(file));
    }
    Ok(plans)
}

fn describe(request: &Request, inspection: &Inspection, index: usize, plan: &TablePlan) -> Schema {
    let section = request.sections().get(index);
    let rules = request.tables()[index].into_iter().flat_map(|contract| &contract.columns);
    Schema {
        name: section.map(|section| section.rule.name.clone()),
        table: section.map(|section| section.table.clone()),
        columns: plan.columns.clone(),
        agreed: rules.map(|rule| rule.column.clone()).collect(),
        files: inspection.parts.len() as u64,
        layouts: layouts(inspection, index),
        drift: inspection.findings.drift(),
        refusal: inspection.findings.refusal(),
        ..Schema::default()
    }
}

fn layouts(inspection: &Inspection, table: usize) -> Vec<Layout> {
    let mut layouts: Vec<Layout> = Vec::new();
    let mut positions = HashMap::new();
    for (_, own, _) in in_order_of_time(inspection, table) {
        let headers: Vec<&String> = own.profile.columns.iter().map(|column| &column.header).collect();
        let position = *positions.entry((headers, &own.profile.settings)).or_insert_with_key(|(headers, settings)| {
            let headers = headers.iter().copied().cloned().collect();
            layouts.push(Layout {
                first_file: own.source.name().into(),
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
