//! Makes a reject of each value that its column would cut, round or turn into null.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};
use driftline_core::source::{RowRule, Violation};
use driftline_core::{Column, RejectCode, Result, Type, audit};
use driftline_db::{Limit, Literal, LiveColumn, LiveTable, survives_as_double};
use driftline_ddl::spec::{Keeps, Nested};
use driftline_ddl::{Definition, Dialect};

use crate::inserter::as_stored;
use crate::plan::Plan;

#[derive(Debug)]
struct ColumnLimits {
    place: [usize; 1],
    name: String,
    definition: Definition,
    limit: Option<Limit>,
    dialect: Dialect,
    keeps: Keeps,
    /// The column holds less than the load's type does.
    is_narrower: bool,
}

pub(crate) fn rules(plan: &Plan, live: Option<&LiveTable>, columns: &[Column]) -> Vec<Arc<dyn RowRule>> {
    let limits = |(place, column): (usize, &Column)| {
        let definition = plan.table.columns[plan.places[place]].clone();
        let live = live.filter(|_| !plan.is_new).and_then(|live| live.columns.get(plan.places[place]));
        let limit = live.and_then(|live| limit(live, &definition, &column.ty));
        let is_narrower = !definition.holds.holds(&column.ty);
        ColumnLimits {
            place: [place],
            name: column.name.clone(),
            definition,
            limit,
            dialect: plan.table.dialect(),
            keeps: plan.table.dialect().spec().types().keeps,
            is_narrower,
        }
    };
    let own = columns.iter().enumerate().filter(|(_, column)| !audit::is_audit(&column.name));
    own.map(limits).filter(ColumnLimits::may_refuse).map(|limits| Arc::new(limits) as _).collect()
}

/// What limits values of `ty` in a column that is `live`, once it is as `planned`.
fn limit(live: &LiveColumn, planned: &Definition, ty: &Type) -> Option<Limit> {
    match &live.limit {
        // A struct has each key once.
        Some(Limit::Literal(Literal::Json { has_floats: false })) if matches!(ty, Type::Struct(_)) => None,
        limit if live.definition.sql_type == planned.sql_type => limit.clone(),
        _ if planned.sql_type.contains("UNSIGNED") => Some(Limit::Range(0..=i128::MAX)),
        _ if planned.sql_type.starts_with("CHAR(") => {
            let padded = if let Type::String(length) = planned.holds { length } else { None };
            Some(Limit::Literal(Literal::Spaceless { padded }))
        }
        _ => None,
    }
}

/// Whether a float of this size, shown with the column's places, gives the decimal back.
fn survives_as_float(unscaled: i128, holds: &Type, is_single: bool) -> bool {
    let places = holds.digits().map_or(0, |(_, places)| places);
    let number = format!("{unscaled}e-{places}");
    if !is_single {
        return survives_as_double(&number);
    }
    let shown = number.parse::<f64>().map(|double| format!("{:.*}", places as usize, f64::from(double as f32)));
    shown.is_ok_and(|shown| shown.replace('.', "").parse() == Ok(unscaled))
}

impl ColumnLimits {
    fn has_arrays(&self) -> bool {
        match self.dialect.spec().types().nested {
            Nested::Arrays { .. } => true,
            Nested::Text | Nested::Documents { .. } | Nested::Typed(_) => false,
        }
    }

    fn refuses(&self, number: f64) -> bool {
        (number.is_nan() && !self.keeps.nan) || (number.is_infinite() && !self.keeps.infinity)
    }

    fn may_refuse(&self) -> bool {
        let Definition { holds, most_bytes, .. } = &self.definition;
        self.is_narrower
            || self.limit.is_some()
            || most_bytes.is_some()
            || (holds.is_float() && !(self.keeps.nan && self.keeps.infinity))
            || (holds.is_textual() && !(self.keeps.nul && self.keeps.empty_text))
            || (matches!(holds, Type::List(_)) && self.has_arrays())
    }

    fn text_fault(&self, value: &[u8], is_text: bool) -> Option<String> {
        match (&self.limit, self.definition.most_bytes) {
            _ if is_text && !self.keeps.nul && value.contains(&0) => Some("it has a NUL character".into()),
            _ if value.is_empty() && !self.keeps.empty_text => Some("it is empty, which would become null".into()),
            (_, Some(most)) if value.len() > most as usize => Some(format!("it has more than {most} bytes")),
            (Some(Limit::OneOf(labels)), _) if !labels.iter().any(|label| label.as_bytes() == value) => {
                Some("it is none of the labels".into())
            }
            (Some(Limit::Length(bytes)), _) if value.len() < *bytes as usize => {
                Some(format!("it would be padded to {bytes} bytes"))
            }
            (Some(Limit::Literal(literal)), _) => literal.fault(str::from_utf8(value).ok()?),
            (Some(Limit::Letters(runs)), _) => {
                let run_of = |letter: &char| runs.get(runs.partition_point(|run| run.end() < letter));
                let is_missing = |letter: &char| run_of(letter).is_none_or(|run| !run.contains(letter));
                let missing = String::from_utf8_lossy(value).chars().find(is_missing)?;
                Some(format!("its code page has no `{missing}`"))
            }
            _ => None,
        }
    }

    fn number_fault(&self, unscaled: i128) -> Option<String> {
        match self.limit.as_ref()? {
            Limit::Range(range) if !range.contains(&unscaled) => Some("it is out of range".into()),
            Limit::Step(step) if unscaled % i128::from(*step) != 0 => Some("it would be rounded".into()),
            Limit::Float { is_single } if !survives_as_float(unscaled, &self.definition.holds, *is_single) => {
                Some("it would be rounded".into())
            }
            _ => None,
        }
    }

    /// The rows of an array of the column's own type that are at fault, each with why.
    fn faults(&self, values: &ArrayRef) -> Result<Vec<(usize, String)>> {
        fn found<T>(
            values: impl IntoIterator<Item = Option<T>>,
            fault: impl Fn(T) -> Option<String>,
        ) -> Vec<(usize, String)> {
            values.into_iter().enumerate().filter_map(|(row, value)| Some((row, fault(value?)?))).collect()
        }
        let has_only_nul_limit = !self.keeps.nul && self.limit.is_none() && self.definition.most_bytes.is_none();
        Ok(match values.data_type() {
            DataType::Utf8 if has_only_nul_limit && !values.as_string::<i32>().value_data().contains(&0) => Vec::new(),
            DataType::Utf8 => found(values.as_string::<i32>(), |text| self.text_fault(text.as_bytes(), true)),
            DataType::Binary => found(values.as_binary::<i32>(), |bytes| self.text_fault(bytes, false)),
            DataType::Float32 | DataType::Float64 => {
                found(cast(values, &DataType::Float64)?.as_primitive::<Float64Type>(), |number| {
                    self.refuses(number).then(|| format!("it is {number}"))
                })
            }
            // An array's limits are those of its items.
            DataType::List(_) if self.has_arrays() => {
                let lists = values.as_list::<i32>();
                let offsets = lists.value_offsets();
                let row_of = |item: usize| {
                    let row = offsets.partition_point(|start| *start as usize <= item).checked_sub(1)?;
                    (row < lists.len() && lists.is_valid(row)).then_some(row)
                };
                let items = self.faults(lists.values())?.into_iter();
                let mut rows: Vec<_> = items.filter_map(|(item, why)| Some((row_of(item)?, why))).collect();
                rows.dedup_by_key(|(row, _)| *row);
                rows
            }
            _ if self.limit.is_none() || values.data_type().is_nested() => Vec::new(),
            DataType::Decimal128(..) => {
                found(values.as_primitive::<Decimal128Type>(), |number| self.number_fault(number))
            }
            _ => {
                let counts = cast(values, &DataType::Int64)?;
                found(counts.as_primitive::<Int64Type>(), |count| self.number_fault(count.into()))
            }
        })
    }
}

impl RowRule for ColumnLimits {
    fn columns(&self) -> &[usize] {
        &self.place
    }

    fn violations(&self, values: &[ArrayRef]) -> Result<Vec<Violation>> {
        let mut misfits = Vec::new();
        let is_same = !self.is_narrower && *values[0].data_type() == self.definition.holds.to_arrow();
        let stored =
            if is_same { Arc::clone(&values[0]) } else { as_stored(&values[0], &self.definition.holds, &mut misfits)? };
        let faults = misfits.into_iter().map(|misfit| (misfit.row, misfit.reason)).chain(self.faults(&stored)?);
        let Self { dialect, definition, name, .. } = self;
        let violation = |(row, why)| Violation {
            row,
            column: name.clone(),
            code: RejectCode::TargetLimit,
            reason: format!("{dialect} cannot keep this value in a column of {}: {why}", definition.sql_type),
        };
        Ok(faults.map(violation).collect())
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::StringArray;

    use super::*;

    #[test]
    fn a_letter_that_the_code_page_lacks_is_a_reject() {
        let limits = ColumnLimits {
            place: [0],
            name: "city".into(),
            definition: Definition::new("city", "varchar(9)", Type::TEXT),
            limit: Some(Limit::Letters(vec!['\0'..='\x7f', '\u{a0}'..='ÿ', '€'..='€'])),
            dialect: Dialect::Mssql,
            keeps: Dialect::Mssql.spec().types().keeps,
            is_narrower: false,
        };
        let cities: ArrayRef = Arc::new(StringArray::from(vec!["Köln?", "Łódź", "€ÿ", "👍"]));
        let lacks = |row, letter| (row, format!("its code page has no `{letter}`"));
        assert_eq!(limits.faults(&cities).unwrap(), [lacks(1, 'Ł'), lacks(3, '👍')]);
    }
}
