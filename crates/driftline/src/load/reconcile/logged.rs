//! The keys that a change log names. Where nothing old is kept, their rows go to the target without a look at the stored ones.

use arrow::array::{ArrayRef, BooleanArray};
use driftline_core::{Error, Result, Type};
use driftline_db::{Change, Logged};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};

use super::outcome::Outcome;
use super::table::Table;
use crate::load::keys::{Bits, Encoded, Entry, Origin, Place, Sorter};

/// The columns of the table's key, in the order of the changes.
pub(super) async fn logged_keys(
    table: &Table<'_>,
    changes: &[&Change],
) -> Result<BoxStream<'static, Result<Vec<ArrayRef>>>> {
    let lost = || Error::internal("a logged key is not the table's");
    let database = table.database.ok_or_else(lost)?;
    let places = &table.staged.plan.sources[0].places;
    let own_key = database.key();
    let find = |place: &usize| {
        let position = own_key.iter().position(|own| places[*own] == Some(*place)).ok_or_else(lost)?;
        Ok((position, table.layout.columns[*place].ty.clone()))
    };
    let columns: Vec<(usize, Type)> = table.layout.key.iter().map(find).collect::<Result<_>>()?;
    // A key that does not fit its column becomes null, and no stored row has that.
    let convert = move |arrays: Vec<ArrayRef>| -> Result<Vec<ArrayRef>> {
        columns
            .iter()
            .map(|(position, ty)| driftline_values::convert(&arrays[*position], ty, &mut Vec::new()))
            .collect()
    };
    Ok(database.keys_of(changes).await?.map(move |chunk| convert(chunk?.columns)).boxed())
}

/// A key is gone if it was deleted, or its row is a reject, and no row has come for it.
pub(super) async fn pass_on(table: &Table<'_>, logged: &Logged, outcome: &mut Outcome) -> Result<()> {
    let memory = table.load().request.runtime.memory();
    let mut sorter = Sorter::new(memory / 4);
    let mut push = |key: &[ArrayRef], origin: Origin, first: u64| {
        let keys = Encoded::new(key)?;
        (0..key[0].len()).try_for_each(|row| {
            let place = Place { file: 0, row: first + row as u64 };
            Entry { key: keys.get(row), origin, arrival: &[], place, shape: 0, value: &[] }.push_to(&mut sorter)
        })
    };
    let has_rejects = table.staged.receipt.rejected() > 0;
    let doubtful: Vec<&Change> = logged.keys.iter().filter(|change| change.was_deleted || has_rejects).collect();
    let mut batches = logged_keys(table, &doubtful).await?;
    while let Some(key) = batches.try_next().await? {
        if key.iter().all(|values| values.null_count() < values.len()) {
            push(&key, Origin::Stored, 0)?;
        }
    }
    let mut rows = 0;
    for held in table.held_rows()? {
        let held = held?;
        push(&table.layout.key_in(&held.columns), Origin::Staged, rows)?;
        rows += held.lines.len() as u64;
    }

    // Keys that the server takes for one bring their row twice.
    let mut repeats = Bits::default();
    let mut entries = sorter.finish()?;
    let mut record = Vec::new();
    let mut key = Vec::new();
    let mut last = None;
    loop {
        let entry = entries.next(&mut record)?.then(|| Entry::parse(&record));
        let is_same = entry.as_ref().is_some_and(|entry| entry.key == key);
        match (last, is_same) {
            (Some((Origin::Staged, row)), true) => repeats.insert(row),
            (Some((Origin::Staged, _)), false) => outcome.replaced.push(&key),
            (Some(_), false) => outcome.gone.push(&key),
            _ => {}
        }
        let Some(entry) = entry else { break };
        entry.key.clone_into(&mut key);
        last = Some((entry.origin, entry.place.row));
        outcome.flush_if_full().await?;
    }

    let mut first = 0;
    for held in table.held_rows()? {
        let held = held?;
        let end = first + held.lines.len() as u64;
        let stays = BooleanArray::new((first..end).map(|row| !repeats.contains(row)).collect(), None);
        outcome.write_batch(&held, &stays).await?;
        first = end;
    }
    Ok(())
}
