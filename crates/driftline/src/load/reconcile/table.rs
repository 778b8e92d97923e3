//! The table that is reconciled: its columns, the load's parts, and whose each row is.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use driftline_core::target::Deletes;
use driftline_core::{Column, Error, ErrorCode, Opt, Result, audit};
use driftline_db::Rows;
use driftline_warehouse::Spool;

use super::events::{Layout, Priority, Row};
use super::tombstones::KnownDeletes;
use crate::input::database::{TableSource, position_of};
use crate::load::order::{MergedTable, Owner, Ranks};
use crate::load::round::Round;
use crate::load::spec::Load;
use crate::load::stage::StagedTable;
use crate::request::Restated;

/// One part of the load.
pub(super) struct Unit {
    pub name: String,
    pub path: String,
    /// It has not taken over the place of content that was loaded before.
    pub is_new: bool,
    /// A key that it lacks is deleted.
    pub is_complete: bool,
    /// It comes before a snapshot that is loaded, so none of its rows counts.
    pub is_outdated: bool,
    /// It has rejects whose keys could not be read.
    pub hides_keys: bool,
}

/// A source of rows, stored or new.
pub(super) struct Sender {
    pub load_id: Option<u64>,
    /// As `_source_file` has it.
    pub file: Option<String>,
    pub rank: u32,
    /// The position of a new one's part.
    pub unit: usize,
    /// For each of the table's columns.
    pub is_given: Vec<bool>,
    /// The columns that it lacks, and whose stored values a rule would have had to see.
    pub unseen: Vec<usize>,
    /// Its rows are another database table's, and this one's cannot delete them.
    pub is_apart: bool,
}

/// Some of the rows that were held back, all of one source.
pub(super) struct Held {
    pub sender: usize,
    pub columns: Vec<ArrayRef>,
    pub lines: Int64Array,
}

pub(super) struct Table<'a> {
    pub merged: &'a MergedTable<'a>,
    pub staged: &'a StagedTable,
    held: &'a Spool,
    pub database: Option<&'a Arc<TableSource>>,
    pub layout: Layout,
    pub units: Vec<Unit>,
    /// First the plan's sources.
    pub senders: Vec<Sender>,
    stored_senders: HashMap<(Option<i64>, Option<String>), Option<usize>>,
    ranks: Ranks<'a>,
    pub deleted: KnownDeletes,
    /// The loads of the target's other sources.
    pub loads_apart: HashSet<u64>,
    /// A column that the source lacks becomes null, as in a full copy.
    pub is_whole: bool,
    /// In microseconds.
    pub now: i64,
    /// The current rows, before the load.
    pub live_rows: u64,
}

impl<'a> Table<'a> {
    pub(super) fn new(
        merged: &'a MergedTable,
        round: &'a Round,
        staged: &'a StagedTable,
        held: &'a Spool,
        is_replay: bool,
    ) -> Result<Self> {
        let MergedTable { load, target, .. } = merged;
        let plan = &staged.plan;
        let parts = &round.inspection.parts;
        let places = &round.selection.places;
        let mut units_by_source = HashMap::new();
        for (unit, part) in parts.iter().enumerate() {
            units_by_source.extend(part.sources.iter().map(|own| (own.source.name(), unit)));
        }
        let sources = || plan.sources.iter().map(|source| (units_by_source[source.name()], &**source));
        let ranks = Ranks::new(
            merged,
            sources().map(|(unit, source)| (places.sort_key(load, &parts[unit].id().path), source.name())),
        );
        let database =
            parts.first().and_then(|part| part.part.database_table()).filter(|table| table.mirror().is_some());
        let state = target.state();
        let is_only_source = database.is_some()
            && (load.owns_target || state.ledger.entries().all(|it| it.file.path == parts[0].id().path));
        let is_whole = is_only_source && !state.tables[0].foreign;

        let has_file = staged.audit_columns.contains(&audit::SOURCE_FILE);
        let sender = |(position, (unit, source))| {
            let mut is_given = plan.sent_by(source);
            let unseen = plan.rules.lacking_inputs(&plan.columns, &is_given);
            is_given.resize(merged.columns.len(), true);
            let file = has_file.then(|| source.name().to_owned());
            Sender {
                load_id: Some(target.stamp.load_id),
                file,
                rank: ranks.of_new(position),
                unit,
                is_given,
                unseen,
                is_apart: false,
            }
        };
        let senders = sources().enumerate().map(sender).collect();
        let layout = Layout::new(
            merged.columns.clone(),
            plan.columns.len(),
            key_of(load, &plan.columns)?,
            load.order_column(),
            state.tables[0].files.is_none(),
        )?;
        let mut table = Self {
            merged,
            staged,
            held,
            database,
            deleted: if load.replaces(state) {
                KnownDeletes::default()
            } else {
                KnownDeletes::of(merged, &ranks, &layout)?
            },
            layout,
            units: Vec::new(),
            senders,
            stored_senders: HashMap::new(),
            ranks,
            loads_apart: HashSet::new(),
            is_whole,
            now: database.and_then(|table| table.mirror()?.moment).unwrap_or(target.stamp.loaded_at.timestamp_micros()),
            live_rows: 0,
        };
        table.units = table.units_of(round, is_replay)?;
        Ok(table)
    }

    fn units_of(&self, round: &Round, is_replay: bool) -> Result<Vec<Unit>> {
        let load = self.load();
        let places = &round.selection.places;
        let standing = self.merged.standing_entries().filter(|_| !load.replaces(self.merged.target.state()));
        let last = standing.max_by_key(|entry| crate::load::places::sort_key_of(load, entry));
        let is_complete =
            self.database.map_or(load.is_snapshot && !is_replay, |table| !matches!(table.covered(), Rows::Logged(_)));
        let mut units = Vec::new();
        for (position, part) in round.inspection.parts.iter().enumerate() {
            let path = &part.id().path;
            let is_new = !places.0.contains_key(path);
            let is_later = |last: &&_| places.sort_key(load, path) < crate::load::places::sort_key_of(load, last);
            // Nothing shows which keys a later file left unchanged in a history, or what a later snapshot lacked.
            let needs_order = load.is_snapshot || (load.options.history && load.order_column().is_none());
            let later = last.filter(is_later).filter(|_| needs_order && self.database.is_none());
            let has_all = |shape: &[String]| self.staged.plan.columns.iter().all(|column| shape.contains(&column.name));
            let may_go_by_name =
                !load.keeps_old_rows() && later.and_then(|later| self.merged.shape_of(later)).is_none_or(has_all);
            let is_by_name = load.options.merge_order.as_deref() == Some(audit::SOURCE_FILE) && may_go_by_name;
            if let Some(later) = later.filter(|_| is_new && !is_by_name) {
                return Err(late_file(&part.id().name, &later.source_files.join(", "), may_go_by_name));
            }
            let later = later.filter(|_| load.is_snapshot);
            self.check_restates_all(position, &part.id().name, path)?;
            // A file of no bytes says nothing, whereas a header alone says that there is no row.
            let has_table = self
                .staged
                .plan
                .sources
                .iter()
                .zip(&self.senders)
                .any(|(source, it)| it.unit == position && source.given().next().is_some());
            let is_complete = is_complete && later.is_none() && has_table;
            units.push(Unit {
                name: part.id().name.clone(),
                path: path.clone(),
                is_new,
                is_complete,
                is_outdated: later.is_some(),
                hides_keys: false,
            });
        }
        Ok(units)
    }

    /// A snapshot that is sent again would keep the withdrawn values in a column that it lacks.
    fn check_restates_all(&self, unit: usize, name: &str, path: &str) -> Result<()> {
        let is_asked = self.load().options.restated == Some(Restated::Replace) && self.load().is_snapshot;
        if !is_asked || !self.has_stored_rows() || self.merged.target.state().ledger.at_path(path).is_empty() {
            return Ok(());
        }
        let lacking = |sender: &Sender| sender.is_given.iter().position(|is_given| !is_given);
        let Some(place) = self.senders.iter().filter(|sender| sender.unit == unit).find_map(lacking) else {
            return Ok(());
        };
        let cause = format!(
            "it lacks the column `{}`, whose earlier values cannot be brought back",
            self.layout.columns[place].name
        );
        let hint = format!("load just the right files with {}", Opt::Mode.with("replace"));
        Err(Error::new(ErrorCode::CannotRestore, cause).in_file(name).with_hint(hint))
    }

    /// The position of an audit column, if the table has it.
    pub(super) fn audit_place(&self, name: &str) -> Option<usize> {
        self.staged.audit_columns.iter().position(|own| *own == name).map(|at| self.staged.plan.columns.len() + at)
    }

    pub(super) fn load(&self) -> &'a Load {
        self.merged.load
    }

    pub(super) fn deletes(&self) -> Deletes {
        self.load().options.deletes.unwrap_or(Deletes::Apply)
    }

    pub(super) fn covered(&self) -> &'a Rows {
        self.database.map_or(&Rows::All, |table| table.covered())
    }

    pub(super) fn has_stored_rows(&self) -> bool {
        let state = self.merged.target.state();
        state.tables[0].has_rows && !self.load().replaces(state)
    }

    pub(super) fn unit_of(&self, row: &Row) -> usize {
        self.senders[row.sender].unit
    }

    pub(super) fn priority<'r>(&self, row: &Row<'r>) -> Priority<'r> {
        (self.layout.order.map_or(&[], |place| row.cells[place]), self.senders[row.sender].rank, row.line)
    }

    /// What a message calls the source of this rank.
    pub(super) fn name_of(&self, rank: u32) -> &str {
        match self.ranks.owner(rank) {
            Owner::Entry(_, name) => name,
            Owner::Unknown | Owner::None => "a loaded file",
        }
    }

    /// Refuses a new file that meets the rows of a later one, unless the options say what decides.
    pub(super) fn check_order(&self, sender: usize, later_rank: u32) -> Result<()> {
        let Sender { rank, unit, .. } = &self.senders[sender];
        if later_rank > *rank && self.units[*unit].is_new && self.load().options.merge_order.is_none() {
            return Err(late_file(&self.units[*unit].name, self.name_of(later_rank), !self.load().options.history));
        }
        Ok(())
    }

    /// For a row whose key has no other.
    pub(super) fn check_not_among_forgotten(&self, row: &Row) -> Result<()> {
        let Some(later) = self.deleted.forgotten.as_ref().filter(|later| later.priority() > self.priority(row)) else {
            return Ok(());
        };
        let cause =
            format!("its row is older than deletes in {}, which were too many to remember", self.name_of(later.rank));
        Err(self.too_late(row, cause).at_line(row.line.unsigned_abs()))
    }

    /// Refuses the file of a row that cannot take its place among the stored ones.
    pub(super) fn too_late(&self, row: &Row, cause: String) -> Error {
        let hint = format!(
            "load all the files with {}, or give {}",
            Opt::Mode.with("replace"),
            Opt::MergeOrder.with(audit::LOAD_ID)
        );
        Error::new(ErrorCode::LateFile, cause).in_file(&self.units[self.unit_of(row)].name).with_hint(hint)
    }

    /// In the order in which they came.
    pub(super) fn held_rows(&self) -> Result<impl Iterator<Item = Result<Held>> + Send + use<'a>> {
        let plan = &self.staged.plan;
        let positions: HashMap<&str, usize> = plan.sources.iter().map(|source| source.name()).zip(0..).collect();
        let width = self.layout.columns.len();
        let names = crate::load::holding::audit_columns(&self.staged.audit_columns);
        let [file, line] = [audit::SOURCE_FILE, audit::SOURCE_ROW]
            .map(|wanted| plan.columns.len() + names.iter().take_while(|name| **name != wanted).count());
        let by_source = move |batch: RecordBatch| -> Result<Vec<Held>> {
            let plain = |values: &ArrayRef| match values.data_type() {
                DataType::Dictionary(..) => cast(values, &DataType::Utf8),
                _ => Ok(Arc::clone(values)),
            };
            let columns: Vec<ArrayRef> = batch.columns().iter().map(plain).collect::<Result<_, _>>()?;
            let piece = |rows: std::ops::Range<usize>| Held {
                sender: positions[columns[file].as_string::<i32>().value(rows.start)],
                columns: columns[..width].iter().map(|values| values.slice(rows.start, rows.len())).collect(),
                lines: columns[line].as_primitive::<Int64Type>().slice(rows.start, rows.len()),
            };
            Ok(arrow::compute::partition(&columns[file..=file])?.ranges().into_iter().map(piece).collect())
        };
        let pieces = self.held.batches(&self.staged.receipt.written.data)?.map(move |batch| by_source(batch?));
        Ok(pieces
            .flat_map(|pieces| pieces.map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(Ok).collect())))
    }

    /// For each stored row, the position of its sender, unless it is retired.
    pub(super) fn senders_of(&mut self, batch: &RecordBatch) -> Vec<Option<usize>> {
        let loads = batch.column_by_name(audit::LOAD_ID).and_then(|loads| loads.as_primitive_opt::<Int64Type>());
        let files = batch.column_by_name(audit::SOURCE_FILE).and_then(|files| files.as_string_opt::<i32>());
        let mut last = None;
        let sender = |row: usize| {
            let load_id = loads.filter(|loads| loads.is_valid(row)).map(|loads| loads.value(row));
            let file = files.filter(|files| files.is_valid(row)).map(|files| files.value(row));
            match last {
                Some((known, sender)) if known == (load_id, file) => sender,
                _ => last.insert(((load_id, file), self.stored_sender(load_id, file))).1,
            }
        };
        (0..batch.num_rows()).map(sender).collect()
    }

    fn stored_sender(&mut self, load_id: Option<i64>, file: Option<&str>) -> Option<usize> {
        let Self { merged, staged, ranks, senders, loads_apart, .. } = self;
        *self.stored_senders.entry((load_id, file.map(String::from))).or_insert_with(|| {
            let rank = ranks.of_stored(load_id, file)?;
            let shape = if let Owner::Entry(entry, _) = ranks.owner(rank) { merged.shape_of(entry) } else { None };
            let has = |column: &Column| {
                staged.audit_columns.contains(&column.name.as_str())
                    || shape.is_none_or(|shape| shape.contains(&column.name))
            };
            let load_id = load_id.map(i64::cast_unsigned);
            let is_apart = load_id.is_some_and(|load_id| loads_apart.contains(&load_id));
            let is_given = merged.columns.iter().map(has).collect();
            senders.push(Sender {
                load_id,
                file: file.map(String::from),
                rank,
                unit: 0,
                is_given,
                unseen: Vec::new(),
                is_apart,
            });
            Some(senders.len() - 1)
        })
    }
}

/// The positions of the columns by which rows are matched.
fn key_of(load: &Load, columns: &[Column]) -> Result<Vec<usize>> {
    let find = |name: &String| {
        let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
        position_of(name, columns).ok_or_else(|| {
            let error = Error::new(
                ErrorCode::ColumnNotFound,
                format!("{} names `{name}`, which is not a column", Opt::ReplaceBy),
            );
            error.with_column(name).with_hint(driftline_contract::choices_hint(name, &names))
        })
    };
    let mut key: Vec<usize> = load.options.replace_by.iter().map(find).collect::<Result<_>>()?;
    key.extend((0..columns.len()).filter(|place| load.options.replace_by.is_empty() && columns[*place].key));
    key.sort_unstable();
    key.dedup();
    if key.is_empty() {
        let hint = format!("give a {} in which the key's columns have `key: true`", Opt::Contract);
        return Err(
            Error::new(ErrorCode::MissingKey, "versions and deletes need a key to match rows by").with_hint(hint)
        );
    }
    Ok(key)
}

fn late_file(name: &str, later: &str, may_go_by_name: bool) -> Error {
    let other = match may_go_by_name {
        true => format!("{} the later name", Opt::MergeOrder.with(audit::SOURCE_FILE)),
        false => format!("{} loads all the files again, in order", Opt::Mode.with("replace")),
    };
    let hint = format!("{} lets the last to arrive win, and {other}", Opt::MergeOrder.with(audit::LOAD_ID));
    let cause = format!("it sorts before {later}, which is loaded, and would overwrite what that did");
    Error::new(ErrorCode::LateFile, cause).in_file(name).with_hint(hint)
}
