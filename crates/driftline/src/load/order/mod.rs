//! The merges that a target cannot decide by taking new rows after stored ones.
//!
//! - A late file, a replayed row or a restated file has a place before rows that are stored.
//! - A `derive` or a `check` needs a stored value that a file lacks.
//! - Rows are taken out, so those that they overwrote, or that lost to them, come back.
//!
//! The keys concerned are decided here, in memory. The scan then holds back the rows that lose, and fills in the values
//! that are kept, and the target merges the rest as ever.

mod earlier;
mod late;
mod leaders;
mod ranks;
mod reread;
mod restore;
mod unique;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::Int64Type;
use driftline_core::ledger::LedgerEntry;
use driftline_core::target::Mode;
use driftline_core::{Column, Error, Result, audit};
use futures::TryStreamExt;

use self::leaders::{Leaders, Rows};
pub(super) use self::ranks::{Owner, Ranks};
pub(super) use self::restore::Restored;
use super::places::{Places, SortKey, sort_key_of};
use super::spec::Load;
use super::stored::stored_rows;
use super::transaction::{Transaction, has_column};
use crate::input::database::position_of;
use crate::inspect::{Inspection, JudgedSource};
use crate::plan::{Encoded, MergeColumns, TablePlan, read_columns};

/// One table of a merge, and what it is merged into.
pub(crate) struct MergedTable<'a> {
    pub load: &'a Load,
    pub target: &'a Transaction,
    pub index: usize,
    /// The table's columns after the commit, audit columns included.
    pub columns: Vec<Column>,
    /// The entries whose rows are taken out.
    pub retired: &'a [&'a LedgerEntry],
}

/// One of a plan's sources, and its place.
pub(super) struct Arrival<'a> {
    place: SortKey<'a>,
    /// The position of its part.
    part: usize,
    /// It has not taken over the place of content that was loaded before.
    is_new: bool,
}

#[derive(Default)]
pub(super) struct Decided {
    pub restored: Option<Restored>,
    /// The positions of the parts that are refused, each with the name of a source.
    pub faults: Vec<(usize, String, Error)>,
}

/// For each source of a plan, if the load is a merge.
pub(super) fn arrivals<'a>(
    load: &Load,
    inspection: &'a Inspection,
    places: &'a Places,
    plan: &TablePlan,
) -> Vec<Arrival<'a>> {
    if load.mode() != Mode::Merge {
        return Vec::new();
    }
    let mut parts = HashMap::new();
    for (part, profiled) in inspection.parts.iter().enumerate() {
        parts.extend(profiled.sources.iter().map(|own| (own.source.name(), part)));
    }
    let arrival = |part: usize| {
        let path = &inspection.parts[part].id().path;
        Arrival { place: places.sort_key(load, path), part, is_new: !places.0.contains_key(path) }
    };
    plan.sources.iter().map(|source| arrival(parts[source.name()])).collect()
}

impl MergedTable<'_> {
    pub(super) fn needs_deciding(&self, plan: &TablePlan, arrivals: &[Arrival]) -> bool {
        let has_key = plan.columns.iter().any(|column| column.key);
        has_key && (!self.retired.is_empty() || self.special_sources(plan, arrivals).iter().any(Option::is_some))
    }

    /// Gives the plan's sources what they must know of the standing rows.
    pub(super) async fn decide(&self, plan: &mut TablePlan, arrivals: &[Arrival<'_>]) -> Result<Decided> {
        let mut decided = Decided::default();
        if !self.needs_deciding(plan, arrivals) {
            return Ok(decided);
        }
        let merge_columns = Arc::new(self.merge_columns(plan));
        let sources = plan.sources.iter().map(|source| source.name());
        let ranks = Ranks::new(self, arrivals.iter().map(|arrival| arrival.place).zip(sources));
        let restored = restore::rows_to_restore(self, &merge_columns, &ranks).await?;
        if arrivals.is_empty() {
            unique::check(self, plan, &ranks, restored.as_ref()).await?;
            decided.restored = restored;
            return Ok(decided);
        }

        let special = self.special_sources(plan, arrivals);
        let kept: BTreeSet<usize> = special.iter().flatten().flatten().copied().collect();
        let mut own_keys = Vec::new();
        for (source, lacking) in plan.sources.iter().zip(&special) {
            own_keys.push(if lacking.is_some() {
                self.keys_of(plan, source, &merge_columns).await?
            } else {
                HashSet::new()
            });
        }
        let wanted: HashSet<&Encoded> =
            own_keys.iter().flatten().chain(restored.iter().flat_map(|it| &it.keys)).collect();
        let mut leaders = Leaders::new(kept.into_iter().collect());
        if own_keys.iter().any(|keys| !keys.is_empty()) {
            self.offer_stored(&merge_columns, &ranks, &wanted, &mut leaders).await?;
        }
        let mut of_restored = None;
        if let Some(restored) = &restored {
            leaders.offer_standing(&Rows::of_table(&restored.rows), &merge_columns, &ranks, |_| true)?;
            of_restored =
                Some(Arc::new(leaders.for_scan(&merge_columns, restored.keys.iter(), u32::MAX, &[], false)?));
        }

        let mut taken = HashSet::new();
        for (position, source) in Arc::clone(&plan.sources).iter().enumerate() {
            let rank = ranks.of_new(position);
            let standing = match &special[position] {
                None => of_restored.clone(),
                Some(lacking) => {
                    let keys = &own_keys[position];
                    let later = keys.iter().filter_map(|key| leaders.rank_of(key)).filter(|other| *other > rank);
                    let owners = later.collect::<BTreeSet<u32>>().into_iter().map(|other| ranks.owner(other));
                    if let Some(error) = late::conflict(self, plan, source, &arrivals[position], owners) {
                        decided.faults.push((arrivals[position].part, source.name().into(), error));
                        continue;
                    }
                    Some(Arc::new(leaders.for_scan(
                        &merge_columns,
                        keys.iter(),
                        rank,
                        lacking,
                        !self.retired.is_empty(),
                    )?))
                }
            };
            plan.rules.standing.extend(standing.map(|standing| (source.name().to_owned(), standing)));
            let has_followers = restored.is_some() || special[position + 1..].iter().any(Option::is_some);
            if has_followers {
                self.offer_source(plan, source, &merge_columns, rank, &wanted, &mut leaders, &mut taken).await?;
            }
        }
        decided.restored = restored.map(|restored| restored.without(&taken)).transpose()?;
        unique::check(self, plan, &ranks, decided.restored.as_ref()).await?;
        Ok(decided)
    }

    fn merge_columns(&self, plan: &TablePlan) -> MergeColumns {
        let with_default = |place: usize| (place, plan.defaults[place].clone());
        let key = (0..plan.columns.len()).filter(|place| plan.columns[*place].key).map(with_default).collect();
        MergeColumns {
            key,
            order: self.load.order_column().and_then(|name| position_of(name, &plan.columns)).map(with_default),
        }
    }

    pub(super) fn standing_entries(&self) -> impl Iterator<Item = &LedgerEntry> {
        let retired: HashSet<_> = self.retired.iter().map(|entry| (entry.load_id, entry.file.path.as_str())).collect();
        let entries = self.target.state().ledger.entries();
        entries
            .filter(move |entry| entry.rows_read > 0 && !retired.contains(&(entry.load_id, entry.file.path.as_str())))
    }

    /// The names of the columns that an entry's file has, if the ledger says.
    pub(super) fn shape_of(&self, entry: &LedgerEntry) -> Option<&[String]> {
        self.target.state().ledger.settings.shapes.get(entry.shape?).map(Vec::as_slice)
    }

    fn was_ever_sent(&self, column: &String) -> bool {
        self.target.state().ledger.settings.shapes.iter().any(|shape| shape.contains(column))
    }

    /// For each source that the target cannot merge by itself, the columns whose standing values it needs.
    fn special_sources(&self, plan: &TablePlan, arrivals: &[Arrival]) -> Vec<Option<Vec<usize>>> {
        if arrivals.is_empty() {
            return Vec::new();
        }
        let state = self.target.state();
        let has_rows = state.tables[self.index].has_rows;
        let last = self.standing_entries().filter(|_| has_rows).map(|entry| sort_key_of(self.load, entry)).max();
        let was_sent = |column: &Column| {
            let is_ours = state.ledger.settings.shapes.is_empty() || self.was_ever_sent(&column.name);
            has_rows && has_column(&state.tables[self.index], &column.name) && (is_ours || self.retired.is_empty())
        };
        let mut may_have_values: Vec<bool> = plan.columns.iter().map(was_sent).collect();
        let order = self.load.order_column().and_then(|name| position_of(name, &plan.columns));
        let mut special = Vec::new();
        for (source, arrival) in plan.sources.iter().zip(arrivals) {
            let is_late = last.is_some_and(|last| arrival.place <= last);
            let mut lacking = Vec::new();
            if !self.retired.is_empty() || !plan.rules.is_empty() {
                let is_given = plan.sent_by(source);
                // The rows that are taken out must hand nothing on, so every value that is kept is filled in here.
                lacking = match self.retired {
                    [] => plan.rules.lacking_inputs(&plan.columns, &is_given),
                    _ => (0..is_given.len())
                        .filter(|place| !is_given[*place] && !plan.rules.is_derived(*place))
                        .collect(),
                };
                lacking.retain(|place| may_have_values[*place] && Some(*place) != order && !plan.columns[*place].key);
                source.given().for_each(|place| may_have_values[place] = true);
            }
            special.push((is_late || !lacking.is_empty()).then_some(lacking));
        }
        special
    }

    async fn keys_of(
        &self,
        plan: &TablePlan,
        source: &Arc<JudgedSource>,
        columns: &MergeColumns,
    ) -> Result<HashSet<Encoded>> {
        let mut plan = plan.of_source(source);
        // Checks come later, as they may need the values that these keys have.
        plan.rules.keep_only_derivations_of(columns.places());
        let places: Vec<usize> = columns.places().collect();
        let mut keys = HashSet::new();
        let mut batches = read_columns(&self.load.request.runtime, &plan, &places)?;
        while let Some(batch) = batches.try_next().await? {
            let encoded = Rows::of_places(&batch, &places).keys(columns)?;
            keys.extend((0..batch.num_rows()).map(|row| Encoded::from(encoded.key(row))));
        }
        Ok(keys)
    }

    /// These columns of the stored rows, and the audit columns that say whose they are.
    async fn read_stored(&self, places: &[usize], mut take: impl FnMut(&Rows) -> Result<()> + Send) -> Result<()> {
        let own = places.iter().map(|place| self.columns[*place].clone());
        let columns: Vec<Column> =
            own.chain([audit::LOAD_ID, audit::SOURCE_FILE, audit::SOURCE_ROW].map(audit::column)).collect();
        let mut batches = stored_rows(&self.load.request.runtime, self.target, self.index, &columns).await?;
        while let Some(batch) = batches.try_next().await? {
            take(&Rows::of_places(&batch, places))?;
        }
        Ok(())
    }

    async fn offer_stored(
        &self,
        columns: &MergeColumns,
        ranks: &Ranks<'_>,
        wanted: &HashSet<&Encoded>,
        leaders: &mut Leaders,
    ) -> Result<()> {
        let places = leaders.places_with(columns);
        let wanted: HashSet<&[u8]> = wanted.iter().map(|key| &key[..]).collect();
        self.read_stored(&places, |rows| leaders.offer_standing(rows, columns, ranks, |key| wanted.contains(key))).await
    }

    /// `taken` gets the keys that one of its rows has won.
    #[allow(clippy::too_many_arguments)]
    async fn offer_source(
        &self,
        plan: &TablePlan,
        source: &Arc<JudgedSource>,
        columns: &MergeColumns,
        rank: u32,
        wanted: &HashSet<&Encoded>,
        leaders: &mut Leaders,
        taken: &mut HashSet<Encoded>,
    ) -> Result<()> {
        let places = leaders.places_with(columns);
        let is_given = plan.sent_by(source);
        let mut batches = read_columns(&self.load.request.runtime, &plan.of_source(source), &places)?;
        while let Some(batch) = batches.try_next().await? {
            let rows = Rows::of_places(&batch, &places);
            let keys = rows.keys(columns)?;
            let lines = lines_of(&batch);
            let picked: Vec<usize> =
                (0..batch.num_rows()).filter(|row| wanted.contains(&Encoded::from(keys.key(*row)))).collect();
            let first = leaders.keep(&rows, &picked)?;
            for (at, row) in picked.into_iter().enumerate() {
                if leaders.offer(keys.key(row), keys.order(row), (rank, lines[row]), (first, at), &is_given) {
                    taken.insert(keys.key(row).into());
                }
            }
        }
        Ok(())
    }
}

/// The last column of what [`read_columns`] gives.
fn lines_of(batch: &RecordBatch) -> &[i64] {
    batch.column(batch.num_columns() - 1).as_primitive::<Int64Type>().values()
}
