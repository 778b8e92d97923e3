//! Turns stored rows into migrated ones, or finds the first that would lose a value or break a rule.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, Scalar, make_comparator, new_null_array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{SortOptions, is_null};
use arrow::datatypes::SchemaRef;
use arrow::util::display::array_value_to_string;
use driftline_core::source::RowRule;
use driftline_core::{Error, ErrorCode, NewNames, Opt, Result, Type, arrow_schema, audit};
use driftline_values::{convert, excerpt};

use super::origin::{evaluate, place_of};
use super::rescued::with_new_names;
use super::table::{EarlierValues, NewColumn, TableMigration};
use crate::plan::RowHash;

/// One reading of all of a table's rows, by any number of threads.
pub(super) struct Pass {
    table: Arc<TableMigration>,
    names: NewNames,
    schema: SchemaRef,
    of_target: Vec<Arc<dyn RowRule>>,
    rows: AtomicU64,
    /// For each column, the rows that its default or its derivation has given another value.
    changed: Vec<AtomicU64>,
    /// For each of [`TableMigration::unique`], the hashes of the values so far.
    seen: Vec<Mutex<HashSet<u128>>>,
}

impl Pass {
    pub(super) fn new(table: &Arc<TableMigration>, of_target: Vec<Arc<dyn RowRule>>) -> Self {
        Self {
            table: Arc::clone(table),
            names: table.names(),
            schema: arrow_schema(&table.new_columns()),
            of_target,
            rows: AtomicU64::default(),
            changed: table.columns.iter().map(|_| AtomicU64::default()).collect(),
            seen: table.unique.iter().map(|_| Mutex::default()).collect(),
        }
    }

    pub(super) fn rows(&self) -> u64 {
        self.rows.load(Ordering::Relaxed)
    }

    pub(super) fn changed(&self) -> Vec<u64> {
        self.changed.iter().map(|count| count.load(Ordering::Relaxed)).collect()
    }

    /// `batch` has [`TableMigration::read_columns`].
    pub(super) fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let table = &*self.table;
        let mut arrays = Vec::new();
        for (place, new) in table.columns.iter().enumerate() {
            arrays.push(match new.earlier_values {
                Some(_) => new_null_array(&new.column.ty.to_arrow(), batch.num_rows()),
                None => self.filled(place, self.joined(new, batch)?)?,
            });
        }
        self.derive(batch, &mut arrays)?;
        arrays.extend_from_slice(&batch.columns()[table.stored.len()..]);
        self.check(batch, &arrays)?;
        for (at, field) in self.schema.fields().iter().enumerate() {
            if field.name() == audit::RESCUED {
                arrays[at] = with_new_names(&arrays[at], &self.names, &table.dropped);
            } else if field.name() == audit::ROW_HASH {
                let own = table.columns.iter().map(|new| new.column.name.as_str()).zip(&arrays);
                arrays[at] = RowHash::of_columns(batch.num_rows(), own)?;
            }
        }
        self.rows.fetch_add(batch.num_rows() as u64, Ordering::Relaxed);
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), arrays)?)
    }

    /// The values of its sources, in its type.
    fn joined(&self, new: &NewColumn, batch: &RecordBatch) -> Result<ArrayRef> {
        let name = &new.column.name;
        let ty = &new.column.ty;
        let mut joined: Option<ArrayRef> = None;
        for (place, cast) in &new.sources {
            let old = &self.table.stored[*place];
            let mut misfits = Vec::new();
            let values = cast.apply(batch, *place, ty, &mut misfits)?;
            if let Some(misfit) = misfits.iter().min_by_key(|misfit| misfit.row) {
                let value = shown(batch.column(*place), misfit.row);
                let error = lost(&old.name, &misfit.reason, batch, misfit.row).with_field("value", value);
                return Err(error.with_field("expected", ty).with_hint(cast_remedy(&old.ty, new)));
            }
            let Some(earlier) = joined else {
                joined = Some(values);
                continue;
            };
            let differs = differences(&earlier, &values)?;
            if let Some(row) = differs.into_iter().find(|row| earlier.is_valid(*row) && values.is_valid(*row)) {
                let [one, other] = [&earlier, &values].map(|values| shown(values, row));
                let why = format!("one row has `{other}` there, and `{one}` in another column that becomes `{name}`");
                let hint = format!("keep the two apart, or give up one with {}", Opt::Drop);
                return Err(lost(&old.name, &why, batch, row).with_field("value", other).with_hint(hint));
            }
            joined = Some(zip(&is_null(&earlier)?, &values, &earlier)?);
        }
        Ok(joined.unwrap_or_else(|| new_null_array(&ty.to_arrow(), batch.num_rows())))
    }

    fn filled(&self, place: usize, values: ArrayRef) -> Result<ArrayRef> {
        let default = self.table.columns[place].default.as_ref();
        let Some(default) = default.filter(|_| values.null_count() > 0) else { return Ok(values) };
        self.changed[place].fetch_add(values.null_count() as u64, Ordering::Relaxed);
        Ok(zip(&is_null(&values)?, &Scalar::new(default), &values)?)
    }

    fn inputs(&self, places: &[usize], arrays: &[ArrayRef]) -> Vec<ArrayRef> {
        places.iter().map(|place| Arc::clone(&arrays[self.table.agreed_places[*place]])).collect()
    }

    fn derive(&self, batch: &RecordBatch, arrays: &mut [ArrayRef]) -> Result<()> {
        for derived in &self.table.agreed.rules.derived {
            let place = self.table.agreed_places[derived.place];
            let new = &self.table.columns[place];
            let name = &new.column.name;
            let inputs = self.inputs(&derived.expression.places, arrays);
            let what = format!("the derivation `{}`", derived.sql);
            let mut values = evaluate(&derived.expression, &new.column.ty, &inputs, batch, name, &what)?;

            let is_sent = new.earlier_values == Some(EarlierValues::Sent);
            let earlier = match new.sources.first() {
                Some((old, _)) if !is_sent => convert(batch.column(*old), &new.column.ty, &mut Vec::new())?,
                _ => self.joined(new, batch)?,
            };
            // SQL such as `now()` would give other values each time.
            let is_stored = |input: &ArrayRef| batch.columns().iter().any(|stored| Arc::ptr_eq(stored, input));
            if new.earlier_values == Some(EarlierValues::Current) && inputs.iter().all(is_stored) {
                values = zip(&is_null(&earlier)?, &values, &earlier)?;
            }
            let differs = differences(&earlier, &values)?;
            if let Some(row) = differs.iter().copied().find(|row| is_sent && earlier.is_valid(*row)) {
                let value = shown(&earlier, row);
                let why = format!("a file gave `{value}`, and {what} gives `{}`", shown(&values, row));
                let hint =
                    format!("derive it under another name, or give up the old values with {}", Opt::Drop.with(name));
                return Err(lost(name, &why, batch, row).with_field("value", value).with_hint(hint));
            }
            self.changed[place].fetch_add(differs.len() as u64, Ordering::Relaxed);
            arrays[place] = values;
        }
        Ok(())
    }

    /// A load would keep such a row as a reject, and a migration takes out no row.
    fn check(&self, batch: &RecordBatch, arrays: &[ArrayRef]) -> Result<()> {
        for (new, values) in self.table.columns.iter().zip(arrays).filter(|(new, _)| new.is_required) {
            if let Some(row) = values.nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid)) {
                let error = misfit(&new.column.name, "it is null, and the column is not nullable", batch, row);
                return Err(error.with_hint("give the column a `default` in the contract, or let it be null"));
            }
        }
        for check in &self.table.agreed.rules.checks {
            let what = format!("the check `{}`", check.sql);
            let inputs = self.inputs(&check.expression.places, arrays);
            let passes = evaluate(&check.expression, &Type::Boolean, &inputs, batch, &check.column, &what)?;
            if let Some(row) = passes.as_boolean().iter().position(|passes| passes == Some(false)) {
                let value = shown(&arrays[self.schema.index_of(&check.column)?], row);
                return Err(misfit(&check.column, &format!("`{value}` fails {what}"), batch, row)
                    .with_hint("unload the row's file, or migrate under a contract without that check"));
            }
        }
        for rule in &self.of_target {
            let inputs: Vec<ArrayRef> = rule.columns().iter().map(|place| Arc::clone(&arrays[*place])).collect();
            if let Some(violation) = rule.violations(&inputs)?.into_iter().min_by_key(|violation| violation.row) {
                let value = inputs.first().map(|values| shown(values, violation.row)).unwrap_or_default();
                let why = format!("`{value}`: {}", violation.reason);
                return Err(
                    lost(&violation.column, &why, batch, violation.row).with_hint("give it a type that holds it")
                );
            }
        }
        self.table
            .unique
            .iter()
            .zip(&self.seen)
            .try_for_each(|(places, seen)| self.check_unique(places, seen, batch, arrays))
    }

    fn check_unique(
        &self,
        places: &[usize],
        seen: &Mutex<HashSet<u128>>,
        batch: &RecordBatch,
        arrays: &[ArrayRef],
    ) -> Result<()> {
        let columns = || places.iter().map(|place| (self.table.columns[*place].column.name.as_str(), &arrays[*place]));
        let hashes = RowHash::of_columns(batch.num_rows(), columns())?;
        let mut seen = seen.lock().unwrap_or_else(PoisonError::into_inner);
        for row in (0..batch.num_rows()).filter(|row| columns().all(|(_, values)| values.is_valid(*row))) {
            if !seen.insert(u128::from_str_radix(hashes.as_string::<i32>().value(row), 16).map_err(Error::internal)?) {
                let (names, values): (Vec<_>, Vec<_>) =
                    columns().map(|(name, values)| (name, shown(values, row))).unzip();
                let why = format!("`{}` would be in two rows, and must be unique", values.join(", "));
                return Err(misfit(&names.join("`, `"), &why, batch, row)
                    .with_hint("unload one row's file, or keep a type that tells the two apart"));
            }
        }
        Ok(())
    }
}

/// The rows in which they are not the same, as a null and a value are not.
fn differences(one: &ArrayRef, other: &ArrayRef) -> Result<Vec<usize>> {
    let compare = make_comparator(one, other, SortOptions::default())?;
    Ok((0..one.len()).filter(|row| compare(*row, *row).is_ne()).collect())
}

fn shown(values: &ArrayRef, row: usize) -> String {
    let text = if values.is_null(row) { "null".into() } else { array_value_to_string(values, row).unwrap_or_default() };
    excerpt(text.as_bytes(), 60)
}

fn lost(column: &str, why: &str, batch: &RecordBatch, row: usize) -> Error {
    let cause = format!("a value of `{column}` would be lost: {why}{}", place_of(batch, row));
    Error::new(ErrorCode::ValueDoesNotFit, cause).with_column(column)
}

fn misfit(column: &str, why: &str, batch: &RecordBatch, row: usize) -> Error {
    let cause = format!("a stored row does not fit the contract: in `{column}`, {why}{}", place_of(batch, row));
    Error::new(ErrorCode::RowsDoNotFit, cause).with_column(column)
}

fn cast_remedy(from: &Type, new: &NewColumn) -> String {
    let otherwise = "a `derive` can convert the column under another name";
    match &new.column.ty {
        Type::TimestampTz if new.column.annotations.time_zone.is_none() => {
            format!("for values with no offset, name their zone, as in {}", Opt::TimeZone.with("Europe/London"))
        }
        Type::TimestampTz if from.has_date() => format!("with AT TIME ZONE, {otherwise}"),
        to if from.is_textual() && !to.is_textual() => {
            format!("{} takes such a value for a null, and {otherwise}", Opt::NullValues)
        }
        _ => format!("give it a type that holds the value, or {otherwise}"),
    }
}
