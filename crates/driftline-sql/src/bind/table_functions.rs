//! Functions in a `FROM`.

use arrow::array::AsArray;
use datafusion::catalog::TableFunctionArgs;
use datafusion::common::ScalarValue;
use datafusion::execution::{SessionStateBuilder, SessionStateDefaults};
use datafusion::logical_expr::lit;

use super::level::{Clause, Level};
use super::scope::{Entry, Rows, Scope, Visibility};
use super::{Binder, Bound};
use crate::plan::{Node, Origin, Rel};
use crate::syntax::ast::{Argument, Call, Expr};
use crate::value::Value;
use crate::value::cast::{cast, coerce};
use crate::value::types::{INTEGER, TEXT, list_of};
use crate::{Fault, Result, Table, TableArgument, TableName};

/// Whether it makes a table of values, and does not open one.
pub(super) fn makes_values(name: &str) -> bool {
    ["unnest", "range", "generate_series", "json_each"].contains(&name)
}

fn is_series(name: &str) -> bool {
    ["range", "generate_series"].contains(&name)
}

impl<'a> Binder<'a> {
    pub(super) fn table_function(&mut self, call: &'a Call, place: usize, has_ordinality: bool) -> Result<Rows> {
        if makes_values(&call.name) {
            let level = Level::new(Rel::one_row(), Scope::default(), Clause::From);
            let (rel, scope) =
                self.within(level, |binder| binder.values_of(call, has_ordinality))?.into_rows(Some(&call.name));
            // It is DataFusion's name for a series.
            let mut entries = scope.into_entries();
            if is_series(&call.name) {
                entries.push(Entry { name: "value".into(), visibility: Visibility::Hidden, ..entries[0].clone() });
            }
            return Ok((rel, Scope::new(entries)));
        } else if has_ordinality {
            return Err(Fault::unsupported("WITH ORDINALITY numbers only a list or a series")
                .with_hint("select row_number() OVER ()"));
        }
        let arguments = call.arguments.iter().map(|argument| self.table_argument(argument)).collect::<Result<_>>()?;
        let name = TableName::Call { function: call.name.clone(), arguments };
        self.opened(name, place)?.ok_or_else(|| {
            Fault::invalid(format!("there is no table function `{}`", call.name))
                .with_hint("those are read, unnest, range, generate_series, json_each, as_of, history and rejects")
        })
    }

    fn values_of(&mut self, call: &'a Call, has_ordinality: bool) -> Result<Bound> {
        let (mut lists, names) = self.arguments(call)?;
        if lists.is_empty() || names.iter().any(Option::is_some) {
            return Err(Fault::invalid(format!("in FROM, `{}` takes one or more values without names", call.name)));
        }
        let mut names = vec![call.name.clone(); lists.len()];
        if call.name == "json_each" {
            (names, lists) = crate::functions::json::entries(&lists)?.into_iter().unzip();
        } else if is_series(&call.name) {
            if let Some(bounds) = lists.iter().map(Value::constant_integer).collect::<Option<Vec<_>>>()
                && !has_ordinality
            {
                return self.series(&call.name, &bounds);
            }
            lists = vec![self.scalar_call(&call.name, &lists, &[])?];
        }
        let input = self.prepare(Rel::one_row(), lists.iter().map(|list| &list.expr))?;
        let mut columns = Vec::new();
        let mut definitions = Vec::new();
        for (name, list) in names.into_iter().zip(lists) {
            let list = if list.ty.is_null() { coerce(list, &list_of(arrow::datatypes::DataType::Null))? } else { list };
            let (item, definition) = self.item_of_list(list)?;
            columns.push((name, item));
            definitions.push(definition);
        }
        let position = self.vars.fresh("position", INTEGER);
        if has_ordinality {
            columns.push(("ordinality".into(), position.value()));
        }
        Ok(Bound { rel: Rel::new(Node::Unnest { input, lists: definitions, position }), columns })
    }

    /// It is made as it is read, so it may be of any length.
    fn series(&mut self, name: &str, bounds: &[i64]) -> Result<Bound> {
        let function =
            SessionStateDefaults::default_table_functions().into_iter().find(|function| function.name() == name);
        let Some(function) = function.filter(|_| bounds.len() <= 3 && bounds.get(2) != Some(&0)) else {
            return Err(Fault::invalid(format!(
                "`{name}` takes an end, or a start, an end and a step that is not zero"
            )));
        };
        let bounds: Vec<_> = bounds.iter().copied().map(lit).collect();
        let state = SessionStateBuilder::new().build();
        let provider = function.create_table_provider_with_args(TableFunctionArgs::new(&bounds, &state))?;
        let (rel, scope) = self.scan(&Table::new(name, provider), Origin::Other)?;
        let column = |entry: Entry| (name.to_owned(), Value { origin: None, ..entry.value });
        Ok(Bound { rel, columns: scope.into_entries().into_iter().map(column).collect() })
    }

    fn table_argument(&mut self, argument: &'a Argument) -> Result<TableArgument> {
        let mut name = argument.name.as_deref();
        let mut expr: &Expr = &argument.value;
        if let Some([key, value]) = expr.arguments_of("=")
            && let Some(key) = key.value.bare_name()
        {
            name = Some(&key.text);
            expr = &value.value;
        }
        let name = name.map(str::to_lowercase);
        if let Some(word) = expr.bare_name() {
            return Ok(TableArgument { name, values: vec![word.text.clone()], is_word: true });
        }
        let value = self.constant(expr, "a table's argument")?;
        let ty = if matches!(value.ty, arrow::datatypes::DataType::List(_)) { list_of(TEXT) } else { TEXT };
        let texts = match cast(value, &ty)?.constant() {
            Some(ScalarValue::List(lists)) => lists.value(0),
            other => other.unwrap_or(&ScalarValue::Utf8(None)).to_array()?,
        };
        let values = texts.as_string::<i32>().iter().map(|text| text.map(String::from)).collect::<Option<_>>();
        let values = values.ok_or_else(|| Fault::invalid("a table's argument cannot be null").at(expr.place))?;
        Ok(TableArgument { name, values, is_word: false })
    }
}
