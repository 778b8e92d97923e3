//! Refuses deletes that are more likely an accident of the source than its truth.

use driftline_core::{Error, ErrorCode, Opt, Result};
use driftline_db::Rows;

use super::outcome::Outcome;
use super::table::Table;

pub(super) fn check(table: &Table, outcome: &Outcome) -> Result<()> {
    let options = &table.load().options;
    let mirror = table.database.and_then(|database| database.mirror());
    let most = table.load().most_removed_percent();
    let mut rows = match (table.covered(), mirror.and_then(|mirror| mirror.earlier_state())) {
        (Rows::InBuckets(_), Some(earlier)) => earlier.rows.max(table.live_rows),
        _ => table.live_rows,
    };
    for (unit, counts) in table.units.iter().zip(&outcome.units) {
        let removed = counts.removed;
        let refuse = |code, cause: String, hint: String| {
            Err(Error::new(code, cause).in_file(&unit.name).with_field("rows", removed).with_hint(hint))
        };
        if removed > 0 && mirror.is_some() && options.deletes.is_none() && !table.load().is_snapshot {
            let [apply, mark, keep] = ["apply", "mark", "keep"].map(|answer| Opt::Deletes.with(answer));
            let cause = format!("it no longer has {removed} row(s) of the target, which may be kept as an archive");
            return refuse(
                ErrorCode::DeletesUndecided,
                cause,
                format!("{apply} takes them out, {mark} marks them, and {keep} leaves them"),
            );
        }
        let is_guarded = unit.is_complete && mirror.is_none_or(|mirror| mirror.is_guarded) && most < 100.0;
        let allow = Opt::MaxRemovedPercent.with(100);
        if is_guarded {
            table.load().check_removed_share(removed, rows).map_err(|error| error.in_file(&unit.name))?;
        }
        if is_guarded && unit.hides_keys && removed > 0 {
            let cause = format!(
                "it would delete {removed} row(s), but has rejects whose keys cannot be read, and may be theirs"
            );
            return refuse(
                ErrorCode::TooManyDeletes,
                cause,
                format!("mend those lines, or let the deletes stand with {allow}"),
            );
        }
        rows = (rows + counts.added).saturating_sub(removed);
    }
    Ok(())
}
