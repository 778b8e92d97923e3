//! Whole rows as records that sort by key, and then by when they came. Each value is encoded by itself, so that a row
//! can take values from another.

use arrow::array::{ArrayRef, AsArray, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::TimestampMicrosecondType;
use driftline_core::{Column, Result, Type, audit};

use crate::input::database::position_of;
use crate::load::json;
use crate::load::keys::{Encoded, Sorted, Sorter};

/// Stands for a null among times. It is less than any.
pub(super) const NO_TIME: i64 = i64::MIN;

/// Of two rows of a key, the one for which this is greater is the later: its `merge_order`, its rank and its line.
pub(super) type Priority<'a> = (&'a [u8], u32, i64);

/// The table's columns, and the cells that a row has for them.
pub(super) struct Layout {
    pub columns: Vec<Column>,
    pub key: Vec<usize>,
    pub order: Option<usize>,
    /// After a cell for each column comes one for each of these, with its JSON in one spelling.
    respelled: Vec<usize>,
    /// The cells by which two rows differ.
    compared: Vec<usize>,
    nulls: Vec<Vec<u8>>,
}

impl Layout {
    /// The first `own` columns are not audit columns.
    pub(super) fn new(
        columns: Vec<Column>,
        own: usize,
        key: Vec<usize>,
        order: Option<&str>,
        may_respell: bool,
    ) -> Result<Self> {
        let is_value = |place: &usize| *place < own || columns[*place].name == audit::RESCUED;
        let (respelled, mut compared): (Vec<usize>, Vec<usize>) =
            (0..columns.len()).filter(is_value).partition(|place| may_respell && columns[*place].ty == Type::Json);
        compared.extend(columns.len()..columns.len() + respelled.len());
        let null = |column: &Column| Ok(Encoded::new(&[new_null_array(&column.ty.to_arrow(), 1)])?.get(0).to_vec());
        let nulls = columns.iter().map(null).collect::<Result<_>>()?;
        Ok(Self { order: order.and_then(|name| position_of(name, &columns)), columns, key, respelled, compared, nulls })
    }

    pub(super) fn key_in(&self, columns: &[ArrayRef]) -> Vec<ArrayRef> {
        self.key.iter().map(|place| columns[*place].clone()).collect()
    }

    pub(super) fn cells(&self, columns: &[ArrayRef]) -> Result<Vec<Encoded>> {
        let respelled = self.respelled.iter().map(|place| json::canonical(&columns[*place]));
        columns.iter().cloned().chain(respelled).map(|values| Encoded::new(&[values])).collect()
    }

    pub(super) fn has_timed_order(&self) -> bool {
        self.order.is_some_and(|place| self.columns[place].ty.has_date())
    }

    pub(super) fn is_null(&self, row: &Row, place: usize) -> bool {
        row.cells[place] == self.nulls[place]
    }

    pub(super) fn are_alike(&self, one: &Row, other: &Row) -> bool {
        self.compared.iter().all(|cell| one.cells[*cell] == other.cells[*cell])
    }

    pub(super) fn take_value<'a>(&self, row: &mut Row<'a>, from: &Row<'a>, place: usize) {
        let respelled = self.respelled.iter().position(|own| *own == place).map(|at| self.columns.len() + at);
        for cell in respelled.into_iter().chain([place]) {
            row.cells[cell] = from.cells[cell];
        }
    }
}

/// Dates and times as microseconds. One with no zone is taken to be in UTC.
pub(super) fn times(values: &ArrayRef) -> Result<Vec<i64>> {
    let moments = cast(values, &Type::Timestamp.to_arrow())?;
    Ok(moments.as_primitive::<TimestampMicrosecondType>().iter().map(|time| time.unwrap_or(NO_TIME)).collect())
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Stored,
    Put,
    /// Its last cell is its `merge_order` as text.
    Delete,
    /// A row as a log has it, from before the one that was read. Its line is its place in the log.
    LoggedPut,
    /// The rest have no cells.
    LoggedDelete,
    /// The log says that the key has changed.
    Changed,
    /// The file has the key, if only in a reject.
    Present,
}

const KINDS: [Kind; 7] =
    [Kind::Stored, Kind::Put, Kind::Delete, Kind::LoggedPut, Kind::LoggedDelete, Kind::Changed, Kind::Present];

#[derive(Clone, Debug, Default)]
pub(super) struct Row<'a> {
    pub key: &'a [u8],
    pub kind: Kind,
    pub sender: usize,
    pub line: i64,
    /// Of a stored row, its `_valid_from`. Of a new one, that of its commit or of its `merge_order`.
    pub time: i64,
    pub valid_to: i64,
    pub deleted_at: i64,
    /// As tombstones have it, if it is needed.
    pub key_hash: u64,
    pub cells: Vec<&'a [u8]>,
}

impl<'a> Row<'a> {
    pub(super) fn new(key: &'a [u8], kind: Kind, sender: usize) -> Self {
        Self { key, kind, sender, time: NO_TIME, valid_to: NO_TIME, deleted_at: NO_TIME, ..Self::default() }
    }

    pub(super) fn is_current(&self) -> bool {
        self.valid_to == NO_TIME && self.deleted_at == NO_TIME
    }

    pub(super) fn parse(record: &'a [u8]) -> Self {
        let key = key_of(record);
        let mut rest = &record[key.len() + 1..record.len() - 4];
        let mut take = |length: usize| rest.split_off(..length).unwrap_or_default();
        let [sender, _, kind, line, time, valid_to, deleted_at, key_hash, count] =
            [4, 6, 1, 8, 8, 8, 8, 8, 2].map(|length| number(take(length)));
        let cells = (0..count).map(|_| {
            let length = number(take(4));
            take(length as usize)
        });
        let [line, time, valid_to, deleted_at] = [line, time, valid_to, deleted_at].map(u64::cast_signed);
        let kind = KINDS[kind as usize];
        Self { key, kind, sender: sender as usize, line, time, valid_to, deleted_at, key_hash, cells: cells.collect() }
    }
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn key_of(record: &[u8]) -> &[u8] {
    &record[..number(&record[record.len() - 4..]) as usize]
}

pub(super) struct Events {
    sorter: Sorter,
    count: u64,
    record: Vec<u8>,
}

impl Events {
    pub(super) fn new(memory: usize) -> Self {
        Self { sorter: Sorter::new(memory), count: 0, record: Vec::new() }
    }

    /// A key's stored rows come first, and its new ones by their sources and then as they were pushed.
    pub(super) fn push(&mut self, row: &Row) -> Result<()> {
        let record = &mut self.record;
        record.clear();
        record.extend_from_slice(row.key);
        record.push(u8::from(row.kind != Kind::Stored));
        record.extend_from_slice(&(row.sender as u32).to_be_bytes());
        record.extend_from_slice(&self.count.to_be_bytes()[2..]);
        record.push(row.kind as u8);
        for number in [row.line, row.time, row.valid_to, row.deleted_at, row.key_hash.cast_signed()] {
            record.extend_from_slice(&number.to_be_bytes());
        }
        record.extend_from_slice(&(row.cells.len() as u16).to_be_bytes());
        for cell in &row.cells {
            record.extend_from_slice(&(cell.len() as u32).to_be_bytes());
            record.extend_from_slice(cell);
        }
        self.count += 1;
        self.sorter.push(&[record, &(row.key.len() as u32).to_be_bytes()])
    }

    pub(super) fn finish(self) -> Result<ByKey> {
        let mut sorted = self.sorter.finish()?;
        let mut next = Vec::new();
        let has_next = sorted.next(&mut next)?;
        Ok(ByKey { sorted, records: Vec::new(), next, has_next })
    }
}

pub(super) struct ByKey {
    sorted: Sorted,
    /// Kept for their room.
    records: Vec<Vec<u8>>,
    next: Vec<u8>,
    has_next: bool,
}

impl ByKey {
    /// All the records of the next key.
    pub(super) fn next_key(&mut self) -> Result<Option<&[Vec<u8>]>> {
        let mut count = 0;
        while self.has_next && (count == 0 || key_of(&self.next) == key_of(&self.records[0])) {
            if count == self.records.len() {
                self.records.push(Vec::new());
            }
            std::mem::swap(&mut self.records[count], &mut self.next);
            count += 1;
            self.has_next = self.sorted.next(&mut self.next)?;
        }
        Ok((count > 0).then(|| &self.records[..count]))
    }
}
