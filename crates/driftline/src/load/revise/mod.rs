//! Step 4: works out what the commit adds to each table and takes out of it, and writes again the rows that must change.

mod merge;
mod remainder;
mod rewrite;

use std::collections::HashSet;
use std::sync::Arc;

use bytesize::ByteSize;
use driftline_core::census::Matched;
use driftline_core::ledger::LedgerEntry;
use driftline_core::target::{Removal, Run, TableChange};
use driftline_core::{Changes, Column, Result, Warning, WarningCode};

use self::merge::{Budget, Losers, Merge, Merged, forecast, without_keys};
use self::remainder::Remainder;
use self::rewrite::SMALL_FILE;
pub(super) use self::rewrite::{Piece, Rows, rewrite};
use super::census::{all_rows, rows_of_entries};
use super::matching::Matching;
use super::order::Restored;
use super::reconcile::Reconciled;
use super::report::Reporter;
use super::retired::Retired;
use super::spec::Load;
use super::stage::{Staged, StagedTable};
use super::stored::TableFile;
use super::transaction::Transaction;
use crate::plan::{Receipt, StoredTable, TablePlan};

/// The rows of the `retired` entries are taken out. The report gets its changes, but for what a warehouse's merge will find.
pub(super) async fn revise(
    load: &Load,
    target: &Transaction,
    staged: &Staged,
    reconciled: Option<&Reconciled>,
    retired: &[&LedgerEntry],
    reporter: &mut Reporter,
) -> Result<Vec<TableChange>> {
    let entries = retired;
    let retired = Arc::new(Retired::new(entries));
    let mut counts = Changes::default();
    let mut changes = Vec::new();
    for (index, table) in staged.tables.iter().enumerate() {
        let mut change = TableChange {
            columns: table.columns(),
            written: table.receipt.written.clone(),
            removed: Removal::Everything,
            runs: runs(&table.plan, &table.receipt),
            ..TableChange::default()
        };
        if let Some(reconciled) = reconciled {
            reconciled.apply_to(load, target, &mut change).await?;
            counts = reconciled.changes;
        } else {
            counts.inserted += table.receipt.rows_written;
            counts.superseded += table.receipt.superseded.values().sum::<u64>();
        }
        if load.replaces(target.state()) {
            counts.removed += all_rows(load, target, index).await?;
        } else {
            counts.removed += rows_of_entries(load, target, index, entries).await?;
            let (matched, warning) =
                revise_table(load, target, index, table, reconciled, &retired, &mut change).await?;
            matched.apply_to(&mut counts);
            reporter.warn(warning);
        }
        if let Some(restored) = &table.restored {
            bring_back(load, target, index, restored, &mut change).await?;
            counts.removed = counts.removed.saturating_sub(change.restored);
        }
        changes.push(change);
    }
    reporter.report.statements = target.target.statements(target.state(), &changes).await?;
    reporter.report.changes = counts;
    Ok(changes)
}

/// No other row has their keys, so they are added as they are.
async fn bring_back(
    load: &Load,
    target: &Transaction,
    index: usize,
    restored: &Restored,
    change: &mut TableChange,
) -> Result<()> {
    let rows = restored.rows.num_rows() as u64;
    if rows > 0 {
        let options = load.request.runtime.write_options(change.columns.len(), load.options.compression);
        let mut writer = target.session.sink(index, &change.columns, options)?.writer();
        writer.write(&restored.rows).await?;
        change.written.data.extend(writer.finish().await?.data);
        change.restored = rows;
        change.runs.push(Run { rows, lacking: restored.lacking.clone() });
    }
    Ok(())
}

/// Swaps each file that cannot stay as it is, stored or staged, for what remains of its rows.
async fn revise_table(
    load: &Load,
    target: &Transaction,
    index: usize,
    staged: &StagedTable,
    reconciled: Option<&Reconciled>,
    retired: &Arc<Retired>,
    change: &mut TableChange,
) -> Result<(Matched, Option<Warning>)> {
    let runtime = &load.request.runtime;
    let columns: Arc<[Column]> = change.columns.clone().into();
    let stored = StoredTable::of(&target.state().tables[index]);
    let widening = stored.as_ref().and_then(|stored| widening(stored, &columns));
    let mut options = runtime.write_options(columns.len(), load.options.compression);
    let mut threads = runtime.threads();
    let mut merged = Merged::default();
    if let Some(reconciled) = reconciled {
        let written = target.session.written_files(index, &columns, &change.written.data)?;
        if let Some((stored, files)) = stored.as_ref().zip(written) {
            let budget = Budget::of(runtime);
            threads = budget.threads;
            options.memory_per_writer = options.memory_per_writer.min(budget.writer);
            merged =
                without_keys(runtime, stored, StoredTable { columns: columns.to_vec(), files }, reconciled).await?;
        }
    } else if let Some(arrivals) = &staged.arrivals
        && let Some(files) = target.session.written_files(index, &staged.written_columns(), &change.written.data)?
    {
        let written = StoredTable { columns: staged.written_columns(), files };
        let merge = Merge::new(runtime, load.order_column(), arrivals, written, stored.as_ref(), retired)?;
        let budget = Budget::of(runtime);
        threads = budget.threads;
        options.memory_per_writer = options.memory_per_writer.min(budget.writer);
        merged = merge.run(staged.receipt.rows_written, budget).await.map_err(|error| error.in_file(&target.shown))?;
    } else if load.options.dry_run && staged.receipt.rows_written > 0 {
        let matching = Matching { load, target, index, plan: &staged.plan, retired };
        merged.matched = forecast(matching, load.order_column()).await?;
    }

    let mut pieces = Vec::from_iter(merged.filled);
    let remainder = |file: TableFile, losers: Losers, retired: Arc<Retired>| {
        (!losers.is_all()).then(|| Piece {
            bytes: file.live.bytes,
            partition: Some(file.live.partition_values.clone()),
            rows: Rows::Remaining(Remainder {
                file,
                columns: Arc::clone(&columns),
                lost: losers.into_rows(),
                retired,
                keeps_types: widening.is_none(),
            }),
        })
    };
    let mut losers = merged.stored.into_iter();
    let mut removed = Vec::new();
    for file in stored.map_or(Ok(Vec::new()), |stored| TableFile::all(runtime, stored))? {
        let losers = losers.next().unwrap_or_default();
        if widening.is_some() || retired.may_be_in(&file.live) || !losers.is_empty() {
            removed.push(file.live.path.clone());
            pieces.extend(remainder(file, losers, Arc::clone(retired)));
        }
    }
    tracing::info!(files = removed.len(), "stored files to be written again");
    change.removed = Removal::Files(removed);

    let carries_more = staged.arrivals.as_ref().is_some_and(|arrivals| !arrivals.carried().is_empty());
    let rewritten: HashSet<_> = pieces.iter().map(|piece| piece.partition.clone()).collect();
    let mut is_kept = Vec::new();
    for (file, losers) in merged.staged {
        // Were it kept, each update of a few rows would leave one more tiny file.
        let joins = file.live.bytes < SMALL_FILE
            && (rewritten.contains(&None) || rewritten.contains(&Some(file.live.partition_values.clone())));
        let stays = losers.is_empty() && !carries_more && !joins;
        is_kept.push(stays);
        if !stays {
            pieces.extend(remainder(file, losers, Arc::default()));
        }
    }
    let mut is_kept = is_kept.into_iter();
    change.written.data.retain(|_| is_kept.next().unwrap_or(true));

    if !pieces.is_empty() {
        let sink = target.session.sink(index, &columns, options)?;
        change.written.data.splice(..0, rewrite(pieces, &*sink, threads).await?);
    }
    Ok((merged.matched, widening))
}

/// A database table's rows are not counted beforehand, so the last source has those that are left.
fn runs(table: &TablePlan, receipt: &Receipt) -> Vec<Run> {
    let mut runs = Vec::<Run>::new();
    let mut left = receipt.rows_written;
    for (at, source) in table.sources.iter().enumerate() {
        let counted = source.rows().saturating_sub(receipt.unwritten_in(source.name()));
        let rows = if at + 1 == table.sources.len() { left } else { counted.min(left) };
        left -= rows;
        let is_given = table.given_by(source);
        let lacking: Vec<usize> = (0..is_given.len()).filter(|place| !is_given[*place]).collect();
        match runs.last_mut() {
            Some(run) if run.lacking == lacking => run.rows += rows,
            _ if rows > 0 => runs.push(Run { rows, lacking }),
            _ => {}
        }
    }
    runs
}

/// The warning, if new types mean that every stored file is written again.
fn widening(stored: &StoredTable, after: &[Column]) -> Option<Warning> {
    let is_retyped =
        |old: &&Column| after.iter().any(|new| new.name == old.name && new.ty.to_arrow() != old.ty.to_arrow());
    let retyped: Vec<String> = stored.columns.iter().filter(is_retyped).map(|old| format!("`{}`", old.name)).collect();
    let files = &stored.files.live;
    let size = ByteSize(files.iter().map(|file| file.bytes).sum()).display().si();
    (!retyped.is_empty() && !files.is_empty()).then(|| {
        let text =
            format!("the new type of {} rewrites the table's {} file(s), of {size}", retyped.join(", "), files.len());
        Warning::new(WarningCode::TableRewritten, text)
    })
}
