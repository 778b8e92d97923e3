//! Fitting types into the room that a system gives a key and a row.

use driftline_core::{Error, ErrorCode, Result, Type, audit};

use crate::definition::{CHAR_BYTES, SqlType};
use crate::spec::{DECIMAL_CHARS, KeyBytes, RowFormat, RowLimit, TIME_CHARS};
use crate::{Definition, Dialect, Table};

/// An unbounded column of a key of several gets no more, so that the others can still widen.
const SHARED_KEY_BYTES: u32 = 255 * CHAR_BYTES;
/// The most for a key's only column, which is Oracle's longest `VARCHAR2`.
const SOLE_KEY_BYTES: u32 = 4000;
/// The most that a value of a fixed size takes in any system.
const MOST_FIXED_BYTES: u32 = 22;
/// The most that a row of [`RowFormat::Heap`] takes, less the largest header.
const HEAP_ROW_BYTES: u32 = 8160 - 224;

impl RowLimit {
    fn size(&self, column: &Definition, dialect: Dialect) -> u32 {
        column.fixed_bytes(dialect).unwrap_or_else(|| (self.text)(column.declared_bytes()))
    }

    fn used(&self, table: &Table) -> u64 {
        let null_bits = table.columns.len().div_ceil(8) as u64;
        null_bits + table.columns.iter().map(|column| u64::from(self.size(column, table.dialect()))).sum::<u64>()
    }

    fn check(&self, table: &Table) -> Result<()> {
        match self.used(table) {
            used if used <= u64::from(self.bytes) => Ok(()),
            used => Err(table
                .too_wide(&format!("a row can take {used} bytes, and the limit is {}", self.bytes))
                .with_field("limit", self.bytes)),
        }
    }
}

impl Definition {
    /// What each value takes in a row, where that does not depend on the value. It is exact for MySQL and PostgreSQL,
    /// and elsewhere an upper bound.
    pub fn fixed_bytes(&self, dialect: Dialect) -> Option<u32> {
        let declared = self.sql_type.to_ascii_lowercase();
        let is = |names: &[&str]| names.iter().any(|name| declared.starts_with(name));
        let format = dialect.spec().limits().row_format;
        Some(match (&self.holds, format) {
            (_, Some(RowFormat::InnoDb)) if is(&["tinyint", "year", "enum(", "set("]) => 1,
            (_, Some(RowFormat::Heap)) if is(&["numeric"]) => return None,
            (ty @ Type::Decimal(..), _) if dialect.keeps_as_text(ty) => DECIMAL_CHARS * CHAR_BYTES + 1,
            (ty @ Type::Time, _) if dialect.keeps_as_text(ty) => TIME_CHARS * CHAR_BYTES,
            (ty, _) if ty.is_textual() || matches!(ty, Type::List(_) | Type::Struct(_) | Type::Null) => return None,
            (ty, Some(RowFormat::Heap)) => plain_bytes(ty),
            (ty, Some(RowFormat::InnoDb)) => innodb_bytes(ty),
            (_, None) => MOST_FIXED_BYTES,
        })
    }
}

fn plain_bytes(ty: &Type) -> u32 {
    match ty {
        Type::Boolean => 1,
        Type::Int16 => 2,
        Type::Int32 | Type::Float32 | Type::Date => 4,
        _ => 8,
    }
}

fn innodb_bytes(ty: &Type) -> u32 {
    match ty {
        Type::Date => 3,
        Type::Time => 6,
        // Nine digits go in four bytes, on each side of the point.
        Type::Decimal(precision, scale) => {
            [precision - scale, *scale].map(u32::from).iter().map(|digits| (digits * 4).div_ceil(9)).sum()
        }
        _ => plain_bytes(ty),
    }
}

impl Table {
    /// Makes the table fit its system by changing the types of the `free` columns, or says why it cannot.
    pub(crate) fn fit(&mut self, free: &[usize]) -> Result<()> {
        let limits = self.dialect().spec().limits();
        let count = self.columns.len();
        if count > limits.most_columns {
            let why = format!("it has {count} columns, and the limit is {}", limits.most_columns);
            return Err(self.too_wide(&why).with_field("limit", limits.most_columns));
        }
        self.fit_key(free)?;
        match limits.row_format {
            Some(RowFormat::Heap) => self.shrink_integers(free),
            Some(RowFormat::InnoDb) | None => {}
        }
        limits.rows.iter().try_for_each(|limit| self.fit_row(limit, free))
    }

    /// Checks the limits that only some servers have. MySQL, unlike MariaDB, refuses rows that might not fit a page.
    pub fn check_uncertain_limits(&self) -> Result<()> {
        let limits = self.dialect().spec().limits().rows;
        limits.iter().filter(|limit| !limit.is_certain).try_for_each(|limit| limit.check(self))
    }

    /// Where a row would not fit a page, whole numbers become `NUMERIC`, which takes 5 bytes for up to four digits.
    fn shrink_integers(&mut self, free: &[usize]) {
        let dialect = self.dialect();
        let used: u32 = self.columns.iter().map(|column| column.fixed_bytes(dialect).unwrap_or(5)).sum();
        if used <= HEAP_ROW_BYTES {
            return;
        }
        for index in free {
            let column = &mut self.columns[*index];
            if column.holds == Type::Int64 && !column.primary_key && !audit::is_audit(&column.name) {
                column.set_type(dialect.spec().types().sql_type(&Type::Decimal(19, 0)));
            }
        }
    }

    fn too_wide(&self, why: &str) -> Error {
        Error::new(ErrorCode::InvalidTarget, format!("{} cannot hold the table {}: {why}", self.dialect(), self.name))
            .with_field("table", &self.name)
            .with_hint("leave columns out with a contract and `added: ignore`, or load into a lake")
    }

    /// Moves text out of the row, the largest first.
    fn fit_row(&mut self, limit: &RowLimit, free: &[usize]) -> Result<()> {
        let dialect = self.dialect();
        let mut used = limit.used(self);
        let spare = if free.len() == self.columns.len() { limit.spare } else { 0 };
        let saving = |column: &Definition| limit.size(column, dialect).saturating_sub((limit.text)(None));
        let is_movable = |column: &Definition| matches!(column.holds, Type::String(_)) && !column.primary_key;
        let movable = free.iter().filter(|index| is_movable(&self.columns[**index]));
        let mut movable: Vec<_> = movable.map(|index| (saving(&self.columns[*index]), *index)).collect();
        movable.sort_unstable();
        while used > u64::from(limit.bytes - spare)
            && let Some((saving @ 1.., index)) = movable.pop()
        {
            self.columns[index].set_type(dialect.spec().types().text_type(None));
            used -= u64::from(saving);
        }
        if limit.is_certain { limit.check(self) } else { Ok(()) }
    }

    /// Shares what the key's bounded columns leave among its unbounded ones.
    fn fit_key(&mut self, free: &[usize]) -> Result<()> {
        let dialect = self.dialect();
        let key: Vec<usize> = (0..self.columns.len()).filter(|index| self.columns[*index].primary_key).collect();
        if !key.iter().any(|index| free.contains(index)) {
            return Ok(());
        }
        let names: Vec<&str> = key.iter().map(|index| self.columns[*index].name.as_str()).collect();
        let cause = format!("the key ({}) is too long for {dialect} to index", names.join(", "));
        let too_long = Error::new(ErrorCode::InvalidTarget, cause)
            .with_field("table", &self.name)
            .with_hint("give it fewer columns in the contract, or shorter ones");
        let limits = dialect.spec().limits();
        if key.len() > limits.most_key_columns {
            return Err(too_long);
        }
        let Some(KeyBytes { most, overhead, varbinary }) = limits.key_bytes else { return Ok(()) };
        let mut used = overhead * key.len() as u32;
        let mut unbounded = Vec::new();
        for &index in &key {
            let column = &self.columns[index];
            let bytes = match column.holds {
                Type::String(_) => column.declared_bytes(),
                _ => column.most_bytes.or(column.fixed_bytes(dialect)),
            };
            match bytes {
                Some(bytes) => used = used.saturating_add(bytes),
                None if free.contains(&index) => unbounded.push(index),
                None => {}
            }
        }
        let share = most.checked_sub(used).ok_or_else(|| too_long.clone())? / unbounded.len().max(1) as u32;
        let share = share.min(if key.len() > 1 { SHARED_KEY_BYTES } else { SOLE_KEY_BYTES });
        for index in unbounded {
            let column = &mut self.columns[index];
            if share < CHAR_BYTES {
                return Err(too_long);
            }
            column.set_type(match column.holds {
                Type::Binary => bounded_binary(varbinary, share),
                _ => dialect.spec().types().text_type(Some(share / CHAR_BYTES)),
            });
        }
        Ok(())
    }
}

fn bounded_binary((sql, most): (&str, u32), bytes: u32) -> SqlType {
    let bytes = bytes.min(most);
    SqlType { most_bytes: Some(bytes), ..SqlType::new(format!("{sql}({bytes})"), Type::Binary) }
}
