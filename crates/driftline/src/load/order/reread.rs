//! Finds the rows that standing files gave to some keys, by reading those files again.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray, new_null_array};
use driftline_contract::Purpose;
use driftline_core::ledger::LedgerEntry;
use driftline_core::{Error, ErrorCode, Opt, Result, arrow_schema, audit};
use futures::TryStreamExt;

use super::MergedTable;
use super::earlier::{Candidates, History, may_derive_from_kept};
use crate::input::File;
use crate::inspect::{Expected, Inspection, Inspector, Pass, StoredColumns};
use crate::load::transaction::own_columns;
use crate::plan::{TablePlan, compile, convert_exactly, read_columns};
use crate::request::{OnBadFile, Request};

/// The lines that are rejects, by the name of their source.
type Rejected = HashMap<String, HashSet<i64>>;

pub(super) async fn read_files(
    table: &MergedTable<'_>,
    history: &History,
    unread: &[&LedgerEntry],
    candidates: &mut Candidates<'_>,
) -> Result<()> {
    let ledger = &table.target.state().ledger;
    let mut done = HashSet::new();
    let mut rejects: Option<Vec<(u64, String, i64)>> = None;
    for entry in unread {
        // The rows of a replay are in the file of its content.
        let at_path = ledger.at_path(&entry.file.path);
        let same_content = || at_path.iter().filter(|other| other.merge_place() == entry.merge_place());
        let Some(content) = same_content().find(|other| !other.is_replay) else {
            return Err(gone(entry, "it cannot be read again"));
        };
        if !done.insert(content.key()) {
            continue;
        }
        let mut rejected = Rejected::new();
        if !content.layouts.is_empty() || !table.load.request.sections().is_empty() {
            if rejects.is_none() {
                let all = table.target.target.rejects().await?;
                rejects = Some(
                    all.map_ok(|it| (it.load_id, it.source_file, it.row_number.cast_signed())).try_collect().await?,
                );
            }
            let loads: HashSet<u64> = same_content().map(|entry| entry.load_id).collect();
            for (_, file, line) in rejects.iter().flatten().filter(|(load_id, ..)| loads.contains(load_id)) {
                rejected.entry(file.clone()).or_default().insert(*line);
            }
        }
        let plan = open(table, content).await?;
        add_rows(table, history, content, &plan, &rejected, candidates).await?;
    }
    Ok(())
}

fn gone(entry: &LedgerEntry, why: &str) -> Error {
    let name = entry.source_files.join(", ");
    let cause = format!("rows of {name}, from load {}, may have to come back, and {why}", entry.load_id);
    let hint = format!("put that file back as it was, or load the right files with {}", Opt::Mode.with("recreate"));
    Error::new(ErrorCode::CannotRestore, cause).with_field("load_id", entry.load_id).with_hint(hint)
}

/// As it was loaded, but for its checks: the target says which rows failed those.
async fn open(table: &MergedTable<'_>, entry: &LedgerEntry) -> Result<TablePlan> {
    if may_derive_from_kept(table, entry) {
        return Err(gone(entry, "what was derived for them depends on other files"));
    }
    let Some(file) = File::of_entry(entry).await? else { return Err(gone(entry, "the file is gone")) };
    let state = table.target.state();
    let mut request = Request::clone(&table.load.request);
    request.options.on_bad_file = OnBadFile::Fail;
    request.contract =
        request.contract.map(|contract| Arc::new(driftline_contract::Contract::clone(&contract).without_refusals()));
    let stored = |table| StoredColumns {
        columns: own_columns(table, &state.ledger.settings),
        keeps_rows: true,
        ..StoredColumns::default()
    };
    let tables = state.tables.iter().map(stored).collect();
    let expected = Expected { tables, remembered: state.ledger.read.clone(), merges: true, replaces: false };
    let inspector = Inspector::new(&request, Purpose::Load, expected);
    let mut inspection = Inspection::new(&request, None);
    let judging = async {
        inspector.open(vec![Arc::new(file)], &mut inspection).await?;
        inspector.profile(Pass::Values, &mut inspection).await?;
        inspector.judge(&mut inspection)
    };
    let judged = judging.await;
    if inspection.parts.iter().any(|part| part.hash.as_ref() != Some(&entry.file.hash)) {
        return Err(gone(entry, "the file has changed"));
    }
    let refused =
        |error: Error| if error.is_refusal() { gone(entry, "the file cannot be read as it was") } else { error };
    let mut plan = compile(judged.map_err(refused)?.swap_remove(table.index))?;
    plan.rules.keep_only_derivations_of(0..plan.columns.len());
    Ok(plan)
}

async fn add_rows(
    table: &MergedTable<'_>,
    history: &History,
    entry: &LedgerEntry,
    plan: &TablePlan,
    rejected: &Rejected,
    candidates: &mut Candidates<'_>,
) -> Result<()> {
    let loaded_at =
        history.position(entry.load_id).map(|position| history.attempts[position].loaded_at.timestamp_micros());
    let places: Vec<usize> = (0..plan.columns.len()).collect();
    let place_of: HashMap<&String, usize> = plan.columns.iter().map(|column| &column.name).zip(0..).collect();
    let order = table.load.order_column().and_then(|name| crate::input::database::position_of(name, &plan.columns));
    for source in plan.sources.iter() {
        let has = plan.given_by(source);
        let gives = |name: &String| {
            audit::is_audit(name) || place_of.get(name).is_some_and(|at| has[*at] || order == Some(*at))
        };
        let is_given: Arc<[bool]> = table.columns.iter().map(|column| gives(&column.name)).collect();
        let once_had = |name: &String| table.shape_of(entry).is_none_or(|shape| shape.contains(name));
        // Without the contract of that day, a derived or an aliased column may be missing.
        let is_in_doubt = table.shape_of(entry).is_some() || table.load.request.contract.is_none();
        if let Some(column) =
            table.columns.iter().find(|column| is_in_doubt && once_had(&column.name) && !gives(&column.name))
        {
            return Err(gone(entry, &format!("the file does not give the column `{}` now", column.name)));
        }
        let rejected = rejected.get(source.name());
        let mut batches = read_columns(&table.load.request.runtime, &plan.of_source(source), &places)?;
        while let Some(batch) = batches.try_next().await? {
            let rows = batch.num_rows();
            let mut arrays: Vec<ArrayRef> = Vec::new();
            for column in &table.columns {
                arrays.push(match (column.name.as_str(), place_of.get(&column.name)) {
                    (audit::LOAD_ID, _) => Arc::new(Int64Array::from_value(entry.load_id.cast_signed(), rows)),
                    (audit::LOADED_AT, _) => {
                        Arc::new(TimestampMicrosecondArray::from(vec![loaded_at; rows]).with_timezone("UTC"))
                    }
                    (audit::SOURCE_FILE, _) => Arc::new(StringArray::new_repeated(source.name(), rows)),
                    (audit::SOURCE_ROW, _) => Arc::clone(batch.column(places.len())),
                    (_, Some(place)) => convert_exactly(batch.column(*place), &column.ty)?,
                    (_, None) => new_null_array(&column.ty.to_arrow(), rows),
                });
            }
            let unless_rejected = |_: super::ranks::Owner, line: i64| {
                rejected.is_none_or(|lines| !lines.contains(&line)).then(|| Arc::clone(&is_given))
            };
            candidates.add(&RecordBatch::try_new(arrow_schema(&table.columns), arrays)?, unless_rejected)?;
        }
    }
    Ok(())
}
