//! Step 3: says whether the staged rows may be committed.

use std::collections::HashSet;

use driftline_contract::Purpose;
use driftline_core::ledger::RefusedFile;
use driftline_core::target::Mode;
use driftline_core::{Error, ErrorCode, Opt, Result, RowCounts, audit, command};

use super::round::Round;
use super::spec::Load;
use super::stage::{Staged, has_rescued, shape};
use super::transaction::Transaction;
use crate::input::Input;
use crate::inspect::Profiled;
use crate::plan::{Receipt, TablePlan, Threshold, refuse_failing_parts, warn_of_padding};

pub(super) enum Verified {
    Passed(RowCounts),
    /// Some were refused, so the others must be judged and written again.
    WithoutSomeParts,
    /// The table has turned out to need `_rescued`, so its rows must be written again.
    WithRescued,
    NothingNew,
}

pub(super) async fn verify(
    load: &Load,
    input: &dyn Input,
    target: &Transaction,
    round: &mut Round<'_>,
    staged: &Staged,
) -> Result<Verified> {
    let state = target.state();
    if !load.replaces(state) && is_known_after_reading(load, target, round, staged)? {
        return nothing_new(load, round).map(|()| Verified::NothingNew);
    }
    if has_rescued(&round.inspection) && !staged.tables[0].audit_columns.contains(&audit::RESCUED) {
        return Ok(Verified::WithRescued);
    }
    round.reporter.report.bytes = round.inspection.bytes();

    let mut receipt = Receipt::default();
    staged.tables.iter().for_each(|table| receipt.append(table.receipt.clone()));
    let plans: Vec<TablePlan> = staged.tables.iter().map(|table| table.plan.clone()).collect();
    let threshold = threshold(load, target);
    let refused = refuse_failing_parts(&load.request, &mut round.inspection, &plans, &receipt, &threshold).await?;
    if !refused.is_empty() {
        keep_rejects_of(&refused, receipt, round);
        return round.inspection.findings.check().map(|()| Verified::WithoutSomeParts);
    }
    warn_of_padding(&mut round.inspection, &receipt);

    let rows = counted(&receipt, round.inspection.rows())?;
    if rows.loaded == 0 && input.is_kept_as_rejects() {
        round.reporter.report.rows = rows;
        return Ok(Verified::NothingNew);
    }
    let has_rows = state.tables.iter().any(|table| table.has_rows);
    if rows.loaded == 0 && load.replaces(state) && has_rows && !load.options.allow_empty {
        return Err(Error::new(ErrorCode::EmptySource, "the source has no rows, and would empty this table")
            .in_file(&target.shown)
            .with_hint(format!("if that is meant, give {}", Opt::AllowEmpty)));
    }
    Ok(Verified::Passed(rows))
}

/// Fails if something new was required.
pub(super) fn nothing_new(load: &Load, round: &Round) -> Result<()> {
    if round.inspection.findings.refused == 0 { load.check_nothing_is_required() } else { Ok(()) }
}

/// Only reading a database table shows whether it has anything new. Such a part is its input's only one.
fn is_known_after_reading(load: &Load, target: &Transaction, round: &mut Round, staged: &Staged) -> Result<bool> {
    let [only] = &round.inspection.parts[..] else { return Ok(false) };
    if round.selection.is_reloading {
        return Ok(false);
    }
    let is_known = match only.part.is_known(target.state().ledger.at_path(&only.id().path), &load.options) {
        Ok(is_known) => is_known,
        Err(error) => return round.inspection.findings.refuse(&only.id().name, error).map(|()| true),
    };
    let stored = round.inspector.expected.tables[0].columns.iter().map(shape);
    let is_known =
        is_known && (load.mode() == Mode::Append || staged.tables[0].plan.columns.iter().map(shape).eq(stored));
    round.selection.skipped += u64::from(is_known);
    Ok(is_known)
}

fn threshold(load: &Load, target: &Transaction) -> Threshold {
    let mut hint = format!("{} sets the threshold", Opt::MaxRejectPercent);
    if !load.options.dry_run {
        hint = format!("{} lists them; {hint}", command(format!("rejects {}", target.shown)));
    }
    Threshold { percent: load.request.max_reject_percent(Purpose::Load), hint }
}

/// The target keeps the rejects of refused parts, and of the parts that those hold back.
fn keep_rejects_of(refused: &[Profiled], receipt: Receipt, round: &mut Round) {
    let held_back = round.inspection.parts.iter().filter(|_| !round.inspection.findings.skips_bad_parts);
    let as_file = |part: &Profiled| RefusedFile { path: part.id().path.clone(), source_files: part.source_files() };
    let files: Vec<RefusedFile> = refused.iter().chain(held_back).map(as_file).collect();
    let names: HashSet<&String> = files.iter().flat_map(|file| &file.source_files).collect();
    round.reporter.count_rejects_alone(names.iter().map(|name| receipt.rejected_in(name)).sum());
    for mut rejects in receipt.written.rejects {
        rejects.counts.retain(|name, _| names.contains(name));
        if !rejects.counts.is_empty() {
            round.refused.rejects.push(rejects);
        }
    }
    round.refused.files.extend(files);
}

/// Three counts must agree: the profiles', the decoders', and that of the rows and rejects which the writers took.
fn counted(receipt: &Receipt, profiled: u64) -> Result<RowCounts> {
    let mut rows = RowCounts::default();
    rows.read = receipt.rows_read;
    rows.loaded = receipt.rows_written + receipt.superseded.values().sum::<u64>();
    rows.rejected = receipt.rejected();
    let cause = if rows.read != profiled {
        format!("{profiled} row(s) were counted, but {} were read", rows.read)
    } else if rows.read != rows.loaded + rows.rejected {
        format!("{} row(s) were read, but {} were written and {} rejected", rows.read, rows.loaded, rows.rejected)
    } else {
        return Ok(rows);
    };
    Err(Error::new(ErrorCode::RowCountMismatch, cause).with_hint(format!("run the load again with {}", Opt::NoCache)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_that_is_lost_or_doubled_fails_the_load() {
        let check = |profiled, rows_read, rows_written| {
            counted(&Receipt { rows_read, rows_written, ..Receipt::default() }, profiled).map_err(|error| error.code())
        };
        assert_eq!(check(5, 5, 5).map(|rows| rows.read), Ok(5));
        for (profiled, read, written) in [(5, 4, 4), (5, 5, 4), (5, 5, 6), (5, 6, 5)] {
            assert_eq!(check(profiled, read, written), Err(ErrorCode::RowCountMismatch));
        }
    }
}
