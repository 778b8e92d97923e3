//! Holds each part to the threshold of rejects and to the contract's controls, once its rows have been read.

use std::collections::{HashMap, HashSet};

use driftline_contract::Purpose;
use driftline_core::{Error, ErrorCode, Opt, Result, Warning, WarningCode};

use super::conform::find_rejects;
use super::contract::compile_all;
use super::controls;
use super::receipt::{Receipt, Rejected};
use super::table::TablePlan;
use super::unique::find_repeats;
use crate::inspect::{Inspection, Inspector, Profiled};
use crate::request::Request;

/// The greatest share of rejects that a file may have.
pub(crate) struct Threshold {
    pub percent: f64,
    /// What to do about one that has more.
    pub hint: String,
}

impl Threshold {
    fn refusal(&self, rejected: &Rejected, rows: u64) -> Option<Error> {
        let Self { percent, hint } = self;
        let count = rejected.count;
        if count as f64 * 100.0 <= percent * rows as f64 {
            return None;
        }
        let cause = format!("{count} of its {rows} row(s) are rejects, more than {percent}%; {}", rejected.first());
        let error = Error::new(ErrorCode::TooManyRejects, cause).with_field("rejects", count).with_field("rows", rows);
        Some(rejected.first_column.iter().fold(error.with_hint(hint), |error, column| error.with_column(column)))
    }
}

/// Judges the parts, and reads their rows without writing them, until all that are left pass. `receipt` is that of the
/// last reading, also after a refusal.
pub(crate) async fn validate(
    inspector: &Inspector<'_>,
    inspection: &mut Inspection,
    threshold: &Threshold,
    receipt: &mut Receipt,
) -> Result<Vec<TablePlan>> {
    let runtime = &inspector.request.runtime;
    loop {
        // A database's rows all have the right shape, and a query needs no count of them. But executors do not tell a
        // query of the special values that they meet.
        let is_database = inspection.parts.iter().all(|profiled| profiled.part.database_table().is_some());
        let leaves_rows_to_queries = inspector.purpose == Purpose::Query && is_database && runtime.cluster.is_none();
        let mut tables = compile_all(inspector.judge(inspection)?)?;
        *receipt = Receipt::default();
        for table in &mut tables {
            find_repeats(runtime, table).await?;
            if table.may_reject() || !leaves_rows_to_queries {
                receipt.append(find_rejects(runtime, table).await?);
            }
        }
        if refuse_failing_parts(inspector.request, inspection, &tables, receipt, threshold).await?.is_empty() {
            warn_of_padding(inspection, receipt);
            return Ok(tables);
        }
        inspection.findings.check()?;
    }
}

/// Takes out the parts that have too many rejects or fail a control, and gives them back.
pub(crate) async fn refuse_failing_parts(
    request: &Request,
    inspection: &mut Inspection,
    tables: &[TablePlan],
    receipt: &Receipt,
    threshold: &Threshold,
) -> Result<Vec<Profiled>> {
    let database = inspection.parts.first().and_then(|profiled| profiled.part.database_table());
    let mut failed_controls = controls::failures(request, tables, database.map(AsRef::as_ref)).await?;
    let mut refused = HashSet::new();
    for (position, part) in inspection.parts.iter().enumerate() {
        let mut rows_by_name: HashMap<&str, u64> = HashMap::new();
        for own in &part.sources {
            *rows_by_name.entry(own.source.name()).or_default() += part.rows_of(own);
        }
        for name in part.source_files() {
            let rows = rows_by_name.get(name.as_str()).copied().unwrap_or_default();
            // A mirror's changes are held to the share of its whole table, as a full copy would be.
            let rows = rows.max(database.map_or(0, |table| table.known_rows()));
            let too_many = receipt.rejects.get(&name).and_then(|rejected| threshold.refusal(rejected, rows));
            for fault in too_many.into_iter().chain(failed_controls.remove(&name).unwrap_or_default()) {
                inspection.findings.note_fault(&name, fault);
                refused.insert(position);
            }
        }
    }
    Ok(inspection.take_out(&refused))
}

pub(crate) fn warn_of_padding(inspection: &mut Inspection, receipt: &Receipt) {
    for own in inspection.parts.iter().flat_map(|part| &part.sources) {
        let name = own.source.name();
        if let (Some(count), Some(line)) = (receipt.padded.get(name), own.profile.first_short_row) {
            let remedy = Opt::ShortRows.with("reject");
            let text = format!(
                "{count} short row(s), from line {line} on, were padded with nulls; {remedy} keeps them as rejects"
            );
            inspection.findings.warn(Warning::new(WarningCode::RowsPadded, text).in_file(name));
        }
    }
}
