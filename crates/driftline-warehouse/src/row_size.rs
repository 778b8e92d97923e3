//! Makes a reject of each row that would not fit a page of PostgreSQL or of InnoDB. Both move long values out of the
//! row and keep short ones in it, so that depends on the values.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Decimal128Type};
use driftline_core::source::{RowRule, Violation};
use driftline_core::{Column, RejectCode, Result, Type, audit};
use driftline_ddl::spec::RowFormat;
use driftline_ddl::{Definition, Dialect};

use crate::inserter::as_stored;
use crate::plan::Plan;

const POSTGRES_HEADER_BYTES: usize = 23;
/// A longer value is moved out of the row, and leaves a pointer.
const POSTGRES_KEPT_BYTES: usize = 23;
const POSTGRES_POINTER_BYTES: usize = 18;
const INNODB_KEPT_BYTES: usize = 40;
const INNODB_POINTER_BYTES: usize = 22;
/// A record's header and its transaction's marks, and the id that it has in a table with no key.
const INNODB_HEADER_BYTES: usize = 18;
const INNODB_ID_BYTES: usize = 6;

#[derive(Debug)]
struct RowSize {
    dialect: Dialect,
    format: RowFormat,
    most: usize,
    /// The positions of the load's own columns.
    places: Vec<usize>,
    /// In the table's order.
    fields: Vec<Field>,
    /// Without the bits for nulls.
    header: usize,
    null_bytes: usize,
}

#[derive(Debug)]
struct Field {
    name: String,
    definition: Definition,
    fixed_bytes: Option<usize>,
    /// Its position among the arrays. An audit column has none, and is counted at its largest.
    array: Option<usize>,
}

pub(crate) fn rule(plan: &Plan, most: usize, columns: &[Column]) -> Option<Arc<dyn RowRule>> {
    let dialect = plan.table.dialect();
    let format = dialect.spec().limits().row_format?;
    let mut order: Vec<usize> = (0..columns.len()).collect();
    order.sort_by_key(|place| plan.places[*place]);
    let mut places = Vec::new();
    let mut fields = Vec::new();
    for place in order {
        let name = columns[place].name.clone();
        let definition = plan.table.columns[plan.places[place]].clone();
        let array = (!audit::is_audit(&name)).then_some(places.len());
        if array.is_some() {
            places.push(place);
        }
        let fixed_bytes = definition.fixed_bytes(dialect).map(|bytes| bytes as usize);
        fields.push(Field { name, definition, fixed_bytes, array });
    }
    let all = &plan.table.columns;
    let (header, null_bits) = match format {
        RowFormat::Heap => (POSTGRES_HEADER_BYTES, all.len()),
        RowFormat::InnoDb => {
            let id = if all.iter().any(|column| column.primary_key) { 0 } else { INNODB_ID_BYTES };
            (INNODB_HEADER_BYTES + id, all.iter().filter(|column| column.nullable).count())
        }
    };
    let rule = RowSize { dialect, format, most, places, fields, header, null_bytes: null_bits.div_ceil(8) };
    let largest = rule.fields.iter().fold(0, |used, field| rule.append(used, field, rule.largest(field)));
    (rule.with_header(largest, true) > most).then(|| Arc::new(rule) as _)
}

impl RowSize {
    fn largest(&self, field: &Field) -> usize {
        field.fixed_bytes.unwrap_or_else(|| self.kept_bytes(field) + 1)
    }

    /// The longest value that stays in the row. In InnoDB, any of a column that cannot pass 255 bytes does.
    fn kept_bytes(&self, Field { definition, .. }: &Field) -> usize {
        match (self.format, definition.declared_bytes()) {
            (RowFormat::Heap, _) => POSTGRES_KEPT_BYTES,
            (RowFormat::InnoDb, Some(bytes @ ..256)) => bytes as usize,
            (RowFormat::InnoDb, _) => INNODB_KEPT_BYTES,
        }
    }

    fn stored_bytes(&self, field: &Field, length: usize) -> usize {
        if length <= self.kept_bytes(field) {
            return length + 1;
        }
        match self.format {
            RowFormat::Heap => POSTGRES_POINTER_BYTES,
            RowFormat::InnoDb => INNODB_POINTER_BYTES,
        }
    }

    /// PostgreSQL starts a value of a fixed size at a multiple of that size.
    fn append(&self, used: usize, field: &Field, bytes: usize) -> usize {
        match self.format {
            RowFormat::Heap => used.next_multiple_of(field.fixed_bytes.unwrap_or(1)) + bytes,
            RowFormat::InnoDb => used + bytes,
        }
    }

    fn with_header(&self, used: usize, has_nulls: bool) -> usize {
        match self.format {
            RowFormat::Heap => (self.header + usize::from(has_nulls) * self.null_bytes).next_multiple_of(8) + used,
            RowFormat::InnoDb => self.header + self.null_bytes + used,
        }
    }

    /// What each of the values takes, if it is not null.
    fn sizes(&self, field: &Field, values: &ArrayRef) -> Result<Vec<usize>> {
        if let Some(bytes) = field.fixed_bytes {
            return Ok(vec![bytes; values.len()]);
        }
        let stored = as_stored(values, &field.definition.holds, &mut Vec::new())?;
        let by_lengths =
            |lengths: &mut dyn Iterator<Item = usize>| lengths.map(|it| self.stored_bytes(field, it)).collect();
        let declared = field.definition.sql_type.to_ascii_lowercase();
        let is_as_long_as_its_text =
            ["char", "text", "json", "blob", "binary", "bytea"].iter().any(|it| declared.contains(it));
        Ok(match (stored.data_type(), &field.definition.holds) {
            (DataType::Decimal128(..), Type::Decimal(_, scale)) => {
                let numbers = stored.as_primitive::<Decimal128Type>().values();
                numbers.iter().map(|number| numeric_bytes(*number, *scale)).collect()
            }
            (DataType::Utf8, _) if is_as_long_as_its_text => {
                by_lengths(&mut stored.as_string::<i32>().offsets().lengths())
            }
            (DataType::Binary, _) => by_lengths(&mut stored.as_binary::<i32>().offsets().lengths()),
            (DataType::List(_) | DataType::Struct(_), _) => vec![self.stored_bytes(field, usize::MAX); values.len()],
            // The server parses it, to no less than this.
            _ => vec![1; values.len()],
        })
    }
}

/// A header, and two bytes for each group of four digits from the first that is not zero to the last.
fn numeric_bytes(unscaled: i128, scale: u8) -> usize {
    let Some(highest) = unscaled.unsigned_abs().checked_ilog10() else { return 3 };
    let lowest = (1..=highest).take_while(|zeros| unscaled % 10_i128.pow(*zeros) == 0).last().unwrap_or(0);
    let group = |digit: u32| (i64::from(digit) - i64::from(scale)).div_euclid(4);
    3 + 2 * (group(highest) - group(lowest) + 1) as usize
}

impl RowRule for RowSize {
    fn columns(&self) -> &[usize] {
        &self.places
    }

    fn violations(&self, values: &[ArrayRef]) -> Result<Vec<Violation>> {
        let rows = values.first().map_or(0, |column| column.len());
        let mut used = vec![0; rows];
        let mut has_nulls = vec![false; rows];
        // For each row, the first column that does not fit.
        let mut overflows: Vec<Option<&str>> = vec![None; rows];
        for field in &self.fields {
            let array = field.array.map(|at| &values[at]);
            let sizes = array.map(|array| self.sizes(field, array)).transpose()?;
            for row in 0..rows {
                if array.is_some_and(|array| array.is_null(row)) {
                    has_nulls[row] = true;
                } else {
                    used[row] =
                        self.append(used[row], field, sizes.as_ref().map_or(self.largest(field), |all| all[row]));
                }
                if self.with_header(used[row], has_nulls[row]) > self.most {
                    overflows[row].get_or_insert(&field.name);
                }
            }
        }
        let Self { dialect, most, .. } = self;
        let violation = |(row, column): (usize, Option<&str>)| {
            let bytes = self.with_header(used[row], has_nulls[row]);
            let reason = format!(
                "the row is too large for {dialect}: it takes {bytes} bytes of a page, and the limit is {most}; \
                 leave columns out, or load into a lake"
            );
            Some(Violation { row, column: column?.into(), code: RejectCode::TargetLimit, reason })
        };
        Ok(overflows.into_iter().enumerate().filter_map(violation).collect())
    }
}
