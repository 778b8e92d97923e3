//! `replace_by`: of the files that have rows with the same values in some columns, only the last one's stay.

use std::collections::HashMap;

use arrow::array::BooleanArray;
use driftline_core::{Column, Error, ErrorCode, Opt, Result, audit};
use futures::TryStreamExt;

use super::outcome::Outcome;
use super::table::Table;
use crate::load::keys::Encoded;
use crate::load::stored::stored_rows;

struct Group {
    /// A source of the last part that has it.
    sender: usize,
    /// The greatest rank among its stored rows.
    stored_rank: Option<u32>,
}

pub(super) async fn replace(table: &mut Table<'_>, outcome: &mut Outcome) -> Result<()> {
    check_columns(table)?;
    let mut groups: HashMap<Box<[u8]>, Group> = HashMap::new();
    for held in table.held_rows()? {
        let held = held?;
        let keys = Encoded::new(&table.layout.key_in(&held.columns))?;
        for row in 0..held.lines.len() {
            match groups.get_mut(keys.get(row)) {
                Some(group) => group.sender = held.sender,
                None => drop(groups.insert(keys.get(row).into(), Group { sender: held.sender, stored_rank: None })),
            }
        }
        tokio::task::yield_now().await;
    }
    let stored = if table.has_stored_rows() { count_stored(table, &mut groups).await? } else { HashMap::new() };

    // A replayed row has the rank of its file's other rows, and joins those.
    let rank_of = |group: &Group| table.senders[group.sender].rank;
    let replaces = |group: &Group| group.stored_rank.is_some_and(|rank| rank < rank_of(group));
    for (key, group) in &groups {
        table.check_order(group.sender, group.stored_rank.unwrap_or(0))?;
        if replaces(group) {
            outcome.gone.push(key);
            outcome.flush_if_full().await?;
        }
    }
    for ((key, sender), rows) in stored {
        if replaces(&groups[&key]) {
            outcome.changes.removed += rows;
            outcome.count_move(sender, -rows.cast_signed());
        }
    }
    for held in table.held_rows()? {
        let held = held?;
        let keys = Encoded::new(&table.layout.key_in(&held.columns))?;
        let stays = |group: &Group| {
            table.senders[group.sender].unit == table.senders[held.sender].unit
                && group.stored_rank <= Some(rank_of(group))
        };
        let stays = (0..held.lines.len()).map(|row| stays(&groups[keys.get(row)]));
        outcome.write_batch(&held, &BooleanArray::new(stays.collect(), None)).await?;
    }
    Ok(())
}

/// A file that lacks one of the columns would replace the rows that have a null there.
fn check_columns(table: &Table) -> Result<()> {
    for (source, sender) in table.staged.plan.sources.iter().zip(&table.senders).filter(|(source, _)| source.rows() > 0)
    {
        if let Some(place) = table.layout.key.iter().find(|place| !sender.is_given[**place]) {
            let name = &table.layout.columns[*place].name;
            let error = Error::new(
                ErrorCode::ColumnRemoved,
                format!("it lacks the column `{name}`, which {} names", Opt::ReplaceBy),
            );
            return Err(error
                .in_file(source.name())
                .with_column(name)
                .with_hint("have it sent again with that column"));
        }
    }
    Ok(())
}

/// The stored rows of these groups, by group and sender.
async fn count_stored(
    table: &mut Table<'_>,
    groups: &mut HashMap<Box<[u8]>, Group>,
) -> Result<HashMap<(Box<[u8]>, usize), u64>> {
    let width = table.layout.key.len();
    let key = table.layout.key.iter().map(|place| table.layout.columns[*place].clone());
    let columns: Vec<Column> = key.chain([audit::LOAD_ID, audit::SOURCE_FILE].map(audit::column)).collect();
    let mut batches = stored_rows(&table.load().request.runtime, table.merged.target, 0, &columns).await?;
    let mut counts = HashMap::new();
    while let Some(batch) = batches.try_next().await? {
        let keys = Encoded::new(&batch.columns()[..width])?;
        for (row, sender) in table.senders_of(&batch).into_iter().enumerate() {
            if let Some((group, sender)) = groups.get_mut(keys.get(row)).zip(sender) {
                group.stored_rank = group.stored_rank.max(Some(table.senders[sender].rank));
                *counts.entry((keys.get(row).into(), sender)).or_default() += 1;
            }
        }
    }
    Ok(counts)
}
