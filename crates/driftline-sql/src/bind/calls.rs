//! Calls of functions.

use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr as PlanExpr;

use super::errors::{no_list, no_such_function};
use super::level::{Clause, Step};
use super::{Binder, lambdas, windows};
use crate::functions::{self, Macro, Resolved, nested};
use crate::syntax::ast::{Call, Kind};
use crate::syntax::{MOST_LEVELS, SHORTER, too_deep};
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::types::{concrete, item_of};
use crate::{Fault, Result, aggregates, tree};

/// In one expression, once its macros and aliases are written out.
const MOST_PARTS: usize = 100_000;
/// These use each argument once, so they cannot make an expression grow faster than its text.
const LINEAR: [&str; 9] = ["+", "-", "*", "/", "and", "or", "not", "=", "||"];

/// The values of a call's arguments, and the names of those that have one.
pub(super) type Arguments = (Vec<Value>, Vec<Option<String>>);

impl<'a> Binder<'a> {
    pub(super) fn call(&mut self, call: &'a Call) -> Result<Value> {
        self.count_operations(1)?;
        let name = call.name.as_str();
        if call.over.is_some() {
            return self.window_call(call);
        } else if aggregates::exists(name) && name != "grouping" {
            return self.aggregate_call(call);
        } else if windows::NAMES.contains(&name) {
            return Err(Fault::invalid(format!("`{name}` is a window function")).with_hint("add OVER (ORDER BY …)"));
        }
        let has_clauses = call.is_distinct || call.filter.is_some() || !call.order.is_empty() || call.ignores_nulls;
        let value = match name {
            _ if has_clauses && functions::exists(name) => {
                return Err(Fault::invalid(format!(
                    "`{name}` is no aggregate, and takes no DISTINCT, ORDER BY or FILTER"
                )));
            }
            "grouping" | "grouping_id" => self.grouping_call(call)?,
            "unnest" | "unlist" => self.unnest_as_one(call)?,
            _ if lambdas::takes_lambda(name) => self.lambda_call(call)?,
            _ => {
                let (mut arguments, names) = self.arguments(call)?;
                if let Some(digest) = arguments.first_mut().filter(|_| encodes_digest(call)) {
                    *digest = functions::call("unhex", [digest.clone()])?;
                }
                self.scalar_call(name, &arguments, &names)?
            }
        };
        if !LINEAR.contains(&name) {
            check_size(&value.expr)?;
        }
        Ok(value)
    }

    pub(super) fn arguments(&mut self, call: &'a Call) -> Result<Arguments> {
        let takes_own_names = call.name == "struct_pack";
        let mut values = Vec::new();
        let mut names = Vec::new();
        for argument in &call.arguments {
            match &argument.value.kind {
                Kind::Unpacked(columns) => {
                    for item in self.expand_expr(columns)? {
                        values.push(self.source_value(&item.source)?);
                        names.push(takes_own_names.then_some(item.name));
                    }
                }
                kind => {
                    let own =
                        if let Kind::Path(parts) = kind { parts.last().filter(|_| takes_own_names) } else { None };
                    values.push(self.expr(&argument.value)?);
                    names.push(argument.name.clone().or_else(|| own.map(|name| name.text.clone())));
                }
            }
        }
        Ok((values, names))
    }

    pub(crate) fn scalar_call(&mut self, name: &str, arguments: &[Value], names: &[Option<String>]) -> Result<Value> {
        match (name, arguments) {
            ("now", []) => {
                let micros = Some(self.context.now.timestamp_micros());
                return Ok(Value::literal(ScalarValue::TimestampMicrosecond(micros, Some("UTC".into()))));
            }
            (
                "list_aggregate" | "list_aggr" | "array_aggregate" | "array_aggr" | "aggregate",
                [list, function, more @ ..],
            ) => {
                return self.list_aggregate(list, function, more);
            }
            (_, [document, path])
                if name.starts_with("json_")
                    && let Some(path) = nested::respelled(path, document)? =>
            {
                return self.scalar_call(name, &[document.clone(), path], names);
            }
            _ => {}
        }
        let value = match functions::resolve(&functions::Call { name, arguments, names })? {
            Some(Resolved::Value(value)) => value,
            Some(Resolved::Macro(definition)) => self.expand_macro(definition, arguments)?,
            None => return Err(no_such_function(name)),
        };
        let makes_json = ["to_json", "cast to json", "json", "json_extract"].contains(&name);
        let json_of = arguments.first().filter(|_| makes_json).and_then(nested::keyed_type).cloned();
        let value = Value { json_of, ..value };
        let is_hoisted = self.lambda_depth == 0 && self.level().clause != Clause::Row;
        if !(is_hoisted && value.expr.is_volatile_node()) {
            return Ok(value);
        }
        let definition = self.vars.define(name, value)?;
        let value = definition.0.value();
        self.add_step(Step::Define(definition), name).map(|()| value)
    }

    fn expand_macro(&mut self, definition: &'static Macro, arguments: &[Value]) -> Result<Value> {
        let parameters = definition.parameters.iter().map(|name| (*name).to_owned()).zip(arguments.iter().cloned());
        let locals = std::mem::replace(&mut self.locals, parameters.collect());
        let value = self.in_other_text(|binder| binder.expr(definition.body()?));
        self.locals = locals;
        value
    }

    fn list_aggregate(&mut self, list: &Value, function: &Value, more: &[Value]) -> Result<Value> {
        let name = function.constant_text().map(str::to_lowercase).filter(|name| aggregates::exists(name));
        let name =
            name.ok_or_else(|| Fault::invalid("the second argument must name an aggregate").with_hint("write 'sum'"))?;
        if list.ty.is_null() {
            return Ok(Value::null());
        }
        aggregates::over_lists::aggregate(list, &name, more, &mut self.vars.types)?.ok_or_else(|| no_list(list))
    }

    fn unnest_as_one(&mut self, call: &'a Call) -> Result<Value> {
        match <[_; 1]>::try_from(self.unnest(call)?) {
            Ok([(None, value)]) => Ok(value),
            _ => Err(Fault::invalid("a struct can be unnested only as a whole column of a result")
                .with_hint("name its fields, as in buyer.city")),
        }
    }

    /// One value for a list, or one with its name for each field of a struct.
    pub(super) fn unnest(&mut self, call: &'a Call) -> Result<Vec<(Option<String>, Value)>> {
        let (arguments, names) = self.arguments(call)?;
        let mut depth = 1;
        for (name, value) in names.iter().zip(&arguments).skip(1) {
            depth = match (name.as_deref(), value.constant(), value.constant_integer()) {
                (Some("recursive"), Some(ScalarValue::Boolean(Some(goes_on))), _) => {
                    if *goes_on {
                        i64::MAX
                    } else {
                        1
                    }
                }
                (Some("max_depth"), _, Some(depth @ 1..)) => depth,
                _ => {
                    return Err(Fault::invalid(
                        "`unnest` takes one list or struct, and `recursive := true` or `max_depth := 2`",
                    ));
                }
            };
        }
        let mut value =
            arguments.into_iter().next().ok_or_else(|| Fault::invalid("`unnest` takes a list or a struct"))?;
        if value.ty.is_null() {
            value = coerce(value, &crate::value::types::list_of(arrow::datatypes::DataType::Null))?;
        } else if item_of(&value.ty).is_none() && nested::fields_of(&value).is_none() {
            return Err(no_list(&value));
        }
        while depth > 0 && item_of(&value.ty).is_some() {
            let clause = self.level().clause;
            if !matches!(clause, Clause::Select | Clause::GroupBy | Clause::OrderBy) {
                return Err(clause.refusal("`unnest`"));
            }
            let (item, list) = self.item_of_list(value)?;
            self.add_step(Step::Unnest(list), "`unnest`")?;
            value = item;
            depth -= 1;
        }
        let mut columns = Vec::new();
        spread(None, value, depth, &mut columns);
        Ok(columns)
    }

    /// A column for a list's items, and what is to be unnested into it.
    pub(super) fn item_of_list(&mut self, list: Value) -> Result<(Value, crate::plan::Definition)> {
        let ty = concrete(&list.ty);
        let item = self.vars.fresh("unnest", item_of(&ty).ok_or_else(|| no_list(&list))?.clone());
        let is_untyped = item_of(&list.ty).is_some_and(|item| item.is_null());
        let value = if is_untyped { Value::null() } else { item.value().taken_from([&list]) };
        Ok((value, (item, coerce(list, &ty)?.expr)))
    }
}

fn spread(name: Option<String>, value: Value, depth: i64, columns: &mut Vec<(Option<String>, Value)>) {
    match nested::fields_of(&value).filter(|_| depth > 0) {
        Some(fields) => fields.into_iter().for_each(|(name, field)| spread(Some(name), field, depth - 1, columns)),
        None => columns.push((name, value)),
    }
}

pub(crate) fn check_size(expr: &PlanExpr) -> Result<()> {
    let mut waiting = vec![(expr, 1)];
    let mut parts = 0;
    while let Some((expr, level)) = waiting.pop() {
        parts += usize::from(expr.as_literal().is_none());
        if level > 3 * MOST_LEVELS {
            return Err(too_deep());
        } else if parts > MOST_PARTS {
            let cause =
                format!("with all that it names written out, an expression is past the limit of {MOST_PARTS} parts");
            return Err(Fault::past_limit(MOST_PARTS, cause).with_hint(SHORTER));
        }
        tree::for_each_child(expr, &mut |child| waiting.push((child, level + 1)));
    }
    Ok(())
}

/// `encode(sha256(x), 'hex')` is DataFusion's idiom, and means the digest's bytes rather than its digits.
fn encodes_digest(call: &Call) -> bool {
    let [digest, _] = &call.arguments[..] else { return false };
    call.name == "encode" && matches!(&digest.value.kind, Kind::Call(inner) if inner.name == "sha256")
}
