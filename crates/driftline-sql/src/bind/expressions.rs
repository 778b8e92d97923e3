//! Expressions other than calls.

use arrow::datatypes::{DataType, FieldRef};
use datafusion::common::ScalarValue;
use driftline_core::MAX_DECIMAL_DIGITS;

use super::Binder;
use super::level::{Clause, Level};
use super::scope::{Entry, Scope, Visibility};
use crate::functions::json::cast_json;
use crate::plan::Rel;
use crate::syntax::ast::{Expr, Kind, TypeName};
use crate::syntax::{MOST_LEVELS, too_deep};
use crate::value::cast::{cast, try_cast};
use crate::value::kernel::mark_place;
use crate::value::types::{TEXT, decimal};
use crate::value::{Value, from_text};
use crate::{Fault, Result};

impl<'a> Binder<'a> {
    /// An expression over these columns alone.
    pub(crate) fn row_expr(&mut self, expr: &'a Expr, columns: &[(FieldRef, Value)]) -> Result<Value> {
        let entry = |(field, value): &(FieldRef, Value)| {
            self.vars.types.insert(field.name().clone(), field.data_type().clone());
            Entry { table: None, name: field.name().clone(), value: value.clone(), visibility: Visibility::Shown }
        };
        let level = Level::new(Rel::one_row(), Scope::new(columns.iter().map(entry).collect()), Clause::Row);
        self.within(level, |binder| binder.expr(expr))
    }

    #[recursive::recursive]
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Result<Value> {
        // Aliases and macros can make it deeper than it is written.
        self.depth += 1;
        let value = if self.depth > 2 * MOST_LEVELS { Err(too_deep()) } else { self.of_kind(expr) };
        self.depth -= 1;
        let value = value.map_err(|fault| fault.at(expr.place))?;
        if !self.is_in_other_text {
            mark_place(&value.expr, expr.place);
        }
        Ok(value)
    }

    fn of_kind(&mut self, expr: &'a Expr) -> Result<Value> {
        match &expr.kind {
            Kind::Null => Ok(Value::null()),
            Kind::Boolean(truth) => Ok(Value::literal(*truth)),
            Kind::Number(digits) => number(digits),
            Kind::Text(text) => Ok(Value::literal(text.as_str())),
            Kind::Path(parts) => self.count_operations(1).and_then(|()| Ok(self.path(parts)?.1)),
            Kind::Position(number) => {
                let entry = number.checked_sub(1).and_then(|position| self.level().scope.shown().nth(position));
                entry
                    .map(|entry| entry.value.clone())
                    .ok_or_else(|| Fault::no_column(number, format!("there is no column #{number}")))
            }
            Kind::Columns(_) if let Some(column) = &self.starred => Ok(column.clone()),
            Kind::Star(_) | Kind::Columns(_) | Kind::Unpacked(_) => {
                Err(Fault::invalid("several columns cannot stand here")
                    .with_hint("f(COLUMNS(*)) calls f for each column, and f(*COLUMNS(*)) once with all"))
            }
            Kind::Cast { value, ty, is_try } => {
                let value = self.expr(value)?;
                self.cast(value, ty, *is_try)
            }
            Kind::Call(call) => self.call(call),
            Kind::Lambda { .. } => Err(Fault::invalid("a lambda cannot stand here")
                .with_hint("list_transform, list_filter, list_reduce and COLUMNS take one")),
            Kind::Subquery { query, test } => self.subquery(query, test),
        }
    }

    fn cast(&mut self, value: Value, to: &TypeName, is_try: bool) -> Result<Value> {
        if to.is_json && to.ty != TEXT {
            return cast_json(value, to, !is_try);
        } else if to.is_json {
            let json = self.scalar_call("cast to json", &[value], &[])?;
            return if is_try {
                Ok(crate::functions::lambdas::or_null(json, &self.vars.types)?.into_json())
            } else {
                Ok(json)
            };
        }
        let target = if value.is_document() { &to.ty } else { crate::value::types::innermost(&to.ty) };
        if value.is_json && *target != TEXT {
            return cast_json(value, to, !is_try);
        }
        if is_try { try_cast(value, &to.ty) } else { cast(value, &to.ty) }
    }
}

/// An integer, or a decimal with the places that are written. Past 38 digits, or with an exponent, it is a float.
fn number(text: &str) -> Result<Value> {
    if let Ok(integer) = text.parse::<i64>() {
        return Ok(Value::literal(integer));
    }
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let whole_digits = whole.trim_start_matches('-').trim_start_matches('0').len().max(1);
    if !text.contains(['e', 'E'])
        && whole_digits + fraction.len() <= usize::from(MAX_DECIMAL_DIGITS)
        && let Some(units) = from_text::units(text, fraction.len() as u8)
        && let DataType::Decimal128(digits, places) = decimal(whole_digits as u8, fraction.len() as u8)
    {
        return Ok(Value::literal(ScalarValue::Decimal128(Some(units.count), digits, places)));
    }
    text.parse::<f64>().map(Value::literal).map_err(|_| Fault::invalid(format!("`{text}` is no number")))
}
