//! The memory through which values pass to and from a driver.
//!
//! Each value has an indicator, which gives its length or says that it is null. ODBC makes that 64 bits wide, but
//! IBM's `libdb2.so` reads and writes only 32, and takes an array of them to be packed. So buffers are bound by rows,
//! which puts each indicator at the same address for both, and only its first 32 bits are read.
#![allow(unsafe_code)]

use std::ptr;

use arrow::buffer::MutableBuffer;
use driftline_core::Result;
use odbc_api::handles::{AsStatementRef, SqlResult, SqlText, Statement, StatementImpl, StatementRef};
use odbc_api::sys::{
    CDataType, Desc, Len, ParamType, Pointer, SQLBindCol, SQLBindParameter, SQLColAttributeW, SQLGetData,
    SQLSetStmtAttr, SqlReturn, StatementAttribute,
};
use odbc_api::{CursorImpl, DataType};

use super::errors::explain;
use crate::errors::{database_failed, unreadable_table};

const NULL: i32 = -1;
const INDICATOR_BYTES: usize = size_of::<Len>();
const FIRST_PIECE_BYTES: usize = 1024;
const ROW_ERROR: u16 = 5;
/// `SQL_PARAM_ERROR`, `SQL_PARAM_SUCCESS_WITH_INFO`, which is how a cut value shows, and `SQL_PARAM_UNUSED`.
const NOT_TAKEN: [u16; 3] = [5, 6, 7];

/// The forms in which no driver changes a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Utf8,
    Utf16,
    Bytes,
    Double,
}

impl Form {
    fn c_type(self) -> CDataType {
        match self {
            Self::Utf8 => CDataType::Char,
            Self::Utf16 => CDataType::WChar,
            Self::Bytes => CDataType::Binary,
            Self::Double => CDataType::Double,
        }
    }

    /// The bytes of the zero with which a driver ends a value.
    fn terminator(self) -> usize {
        match self {
            Self::Utf8 => 1,
            Self::Utf16 => 2,
            Self::Bytes | Self::Double => 0,
        }
    }

    /// The length that an indicator gives, if it gives one. That of a double need not be set.
    fn length(self, indicator: i32) -> Option<usize> {
        if self == Self::Double { Some(size_of::<f64>()) } else { usize::try_from(indicator).ok() }
    }
}

fn check(outcome: SqlReturn, function: &'static str, statement: &StatementRef) -> Result<()> {
    match outcome {
        SqlReturn::SUCCESS | SqlReturn::SUCCESS_WITH_INFO => Ok(()),
        _ => SqlResult::Error { function }.into_result(statement).map_err(explain),
    }
}

/// Says whether there was anything to give.
fn found(outcome: SqlResult<()>, statement: &StatementRef) -> Result<bool> {
    outcome.on_success(|| true).on_no_data(|| false).into_result(statement).map_err(explain)
}

/// # Safety
///
/// A pointer must stay valid until the attribute is set again, or the statement is freed.
unsafe fn set(statement: &StatementRef, attribute: StatementAttribute, value: Pointer) -> Result<()> {
    // SAFETY: the handle is live while it is borrowed, and the caller answers for the value.
    check(unsafe { SQLSetStmtAttr(statement.as_sys(), attribute, value, 0) }, "SQLSetStmtAttr", statement)
}

/// Puts all of a value of the current row in `value`, and gives `false` for a null.
pub(super) fn get(statement: &StatementRef, column: u16, form: Form, value: &mut Vec<u8>) -> Result<bool> {
    let mut room = FIRST_PIECE_BYTES;
    let mut is_length_known = false;
    value.clear();
    loop {
        let start = value.len();
        let size = room + form.terminator();
        let mut indicator: Len = 0;
        value.resize(start + size, 0);
        let piece = value[start..].as_mut_ptr().cast();
        // SAFETY: the driver writes at most `size` bytes and an indicator, and keeps neither pointer.
        let outcome =
            unsafe { SQLGetData(statement.as_sys(), column, form.c_type(), piece, size as Len, &mut indicator) };
        if outcome == SqlReturn::NO_DATA {
            value.truncate(start);
            return Ok(true);
        }
        check(outcome, "SQLGetData", statement)?;
        if indicator as i32 == NULL {
            value.clear();
            return Ok(false);
        }
        let length = form.length(indicator as i32);
        value.truncate(start + length.map_or(room, |length| length.min(room)));
        room = match length {
            Some(length) if length <= room => return Ok(true),
            Some(_) if is_length_known => {
                return Err(unreadable_table(format!("the driver does not give all of a value in column {column}")));
            }
            Some(length) => length - room,
            None => value.len(),
        };
        is_length_known = length.is_some();
    }
}

/// The system's name for the type of a result's column, or nothing if the driver does not tell.
pub(super) fn type_name(statement: &StatementRef, column: u16) -> String {
    let mut name = [0_u16; 256];
    let size = size_of_val(&name) as i16;
    let mut length = 0;
    let mut number: Len = 0;
    // SAFETY: the driver writes at most `size` bytes and the two numbers, and keeps no pointer.
    let _ = unsafe {
        let name = name.as_mut_ptr().cast();
        SQLColAttributeW(statement.as_sys(), column, Desc::TypeName, name, size, &mut length, &mut number)
    };
    String::from_utf16_lossy(name.split(|unit| *unit == 0).next().unwrap_or_default())
}

/// Runs a statement that has no parameters, and gives [`row_counts`].
pub(super) fn execute(statement: &mut StatementRef, sql: &str) -> Result<Vec<u64>> {
    // SAFETY: nothing is bound to a new statement.
    found(unsafe { statement.exec_direct(&SqlText::new(sql)) }, statement)?;
    row_counts(statement)
}

/// The count of each result that has one. A driver may give an error only with a later result.
fn row_counts(statement: &mut StatementRef) -> Result<Vec<u64>> {
    let mut counts = Vec::new();
    loop {
        let count = statement.row_count().into_result(statement).ok().filter(|count| *count as i32 != -1);
        counts.extend(count.and_then(|count| u64::try_from(count).ok()));
        // SAFETY: whatever is bound to the statement outlives this call.
        if !found(unsafe { statement.more_results() }, statement)? {
            return Ok(counts);
        }
    }
}

/// A column's place in each row: its indicator, and then its value.
#[derive(Clone, Copy, Debug)]
struct Slot {
    form: Form,
    offset: usize,
    room: usize,
}

/// How the rows of a [`Block`] fill a statement's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Binding {
    /// It has those of one row, and is run for each.
    Array,
    /// It has those of all rows, and is run once.
    Flat,
}

/// Rows of values that have a bounded size.
pub(crate) struct Block {
    bytes: MutableBuffer,
    slots: Vec<Slot>,
    row_bytes: usize,
    rows: usize,
}

impl Block {
    /// `columns` gives the form of each, and the bytes of its longest value.
    pub(crate) fn new(columns: &[(Form, usize)], rows: usize) -> Self {
        let mut slots = Vec::new();
        let mut row_bytes = 0;
        for &(form, room) in columns {
            slots.push(Slot { form, offset: row_bytes, room });
            row_bytes += Self::row_bytes(&[(form, room)]);
        }
        Self { bytes: MutableBuffer::from_len_zeroed(row_bytes * rows), slots, row_bytes, rows }
    }

    pub(crate) fn row_bytes(columns: &[(Form, usize)]) -> usize {
        columns.iter().map(|(form, room)| INDICATOR_BYTES + (room + form.terminator()).next_multiple_of(8)).sum()
    }

    fn start(&self, row: usize, column: usize) -> usize {
        row * self.row_bytes + self.slots[column].offset
    }

    /// The addresses of a value and of its indicator, and the size of the value's buffer.
    fn addresses(&mut self, row: usize, column: usize) -> (Pointer, *mut Len, Len) {
        let Slot { form, room, .. } = self.slots[column];
        let indicator = self.bytes.as_mut_ptr().wrapping_add(self.start(row, column));
        (indicator.wrapping_add(INDICATOR_BYTES).cast(), indicator.cast(), (room + form.terminator()) as Len)
    }

    pub(super) fn get(&self, row: usize, column: usize) -> Result<Option<&[u8]>> {
        let Slot { form, room, .. } = self.slots[column];
        let cell = &self.bytes[self.start(row, column)..];
        let indicator = i32::from_ne_bytes([cell[0], cell[1], cell[2], cell[3]]);
        match form.length(indicator) {
            _ if indicator == NULL => Ok(None),
            Some(length) if length <= room => Ok(Some(&cell[INDICATOR_BYTES..][..length])),
            _ => Err(unreadable_table(format!("column {} has a longer value than its type allows", column + 1))
                .with_hint("copy a query that casts the column to a larger type")),
        }
    }

    /// The value must fit the column's room.
    pub(crate) fn set(&mut self, row: usize, column: usize, value: Option<&[u8]>) {
        let start = self.start(row, column);
        let (indicator, rest) = self.bytes[start..].split_at_mut(INDICATOR_BYTES);
        indicator.copy_from_slice(&value.map_or(NULL as Len, |value| value.len() as Len).to_ne_bytes());
        let value = value.unwrap_or_default();
        rest[..self.slots[column].room][..value.len()].copy_from_slice(value);
    }

    /// Fills the block until the result ends, and tells `take` each time how many rows it holds.
    pub(super) fn fetch(
        &mut self,
        mut cursor: CursorImpl<StatementImpl>,
        mut take: impl FnMut(&Self, usize) -> Result<()>,
    ) -> Result<()> {
        let mut statuses = vec![0_u16; self.rows];
        let mut fetched = 0_usize;
        let fetched = &raw mut fetched;
        let mut statement = cursor.as_stmt_ref();
        let mut fetch_all = || {
            // SAFETY: the driver writes at most `rows` rows and statuses, and only during a fetch. The statement is
            // freed before anything that is bound here.
            unsafe {
                set(&statement, StatementAttribute::RowBindType, ptr::without_provenance_mut(self.row_bytes))?;
                set(&statement, StatementAttribute::RowArraySize, ptr::without_provenance_mut(self.rows))?;
                set(&statement, StatementAttribute::RowsFetchedPtr, fetched.cast())?;
                set(&statement, StatementAttribute::RowStatusPtr, statuses.as_mut_ptr().cast())?;
                for column in 0..self.slots.len() {
                    let c_type = self.slots[column].form.c_type();
                    let (value, indicator, size) = self.addresses(0, column);
                    let bound = SQLBindCol(statement.as_sys(), column as u16 + 1, c_type, value, size, indicator);
                    check(bound, "SQLBindCol", &statement)?;
                }
                while found(statement.fetch(), &statement)? {
                    let rows = fetched.read().min(self.rows);
                    if statuses[..rows].contains(&ROW_ERROR) {
                        return check(SqlReturn::ERROR, "SQLFetch", &statement);
                    }
                    take(self, rows)?;
                }
            }
            Ok(())
        };
        let outcome = fetch_all();
        drop(cursor);
        outcome
    }

    /// Runs a prepared statement with all the rows, and gives the sum of its counts. It fails unless the driver says
    /// that each row went as it was: one may refuse some rows, and call that a success.
    pub(crate) fn send(&mut self, statement: &mut StatementRef, types: &[DataType], binding: Binding) -> Result<u64> {
        let (sets, rows_in_set) = match binding {
            Binding::Array => (self.rows, 1),
            Binding::Flat => (1, self.rows),
        };
        let mut statuses = vec![0_u16; sets];
        let mut send_all = || {
            // SAFETY: the driver reads `rows` rows and writes a status for each set. All pointers are taken back below.
            unsafe {
                if binding == Binding::Array {
                    set(statement, StatementAttribute::ParamBindType, ptr::without_provenance_mut(self.row_bytes))?;
                    set(statement, StatementAttribute::ParamsetSize, ptr::without_provenance_mut(sets))?;
                }
                set(statement, StatementAttribute::ParamStatusPtr, statuses.as_mut_ptr().cast())?;
                for at in 0..rows_in_set * types.len() {
                    let column = at % types.len();
                    let (value, indicator, size) = self.addresses(at / types.len(), column);
                    let bound = SQLBindParameter(
                        statement.as_sys(),
                        at as u16 + 1,
                        ParamType::Input,
                        self.slots[column].form.c_type(),
                        types[column].data_type(),
                        types[column].column_size().map_or(0, usize::from),
                        types[column].decimal_digits(),
                        value,
                        size,
                        indicator,
                    );
                    check(bound, "SQLBindParameter", statement)?;
                }
                found(statement.execute(), statement)?;
            }
            row_counts(statement)
        };
        let counts = send_all();
        let _ = statement.reset_parameters();
        // SAFETY: a null pointer is never followed.
        let _ = unsafe { set(statement, StatementAttribute::ParamStatusPtr, ptr::null_mut()) };
        let counts = counts?;
        match statuses.iter().filter(|status| NOT_TAKEN.contains(status)).count() {
            0 => Ok(counts.iter().sum()),
            refused => Err(database_failed(format!("the database refused or changed {refused} row(s) of a batch"))
                .with_hint("check the rows against the table's constraints and sizes")),
        }
    }
}
