//! Window functions, and aggregates over frames.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::execution::SessionStateDefaults;
use datafusion::logical_expr::expr::{NullTreatment, WindowFunction};
use datafusion::logical_expr::{Expr as PlanExpr, SortExpr, WindowFrame, WindowFrameBound, WindowFrameUnits};

use super::Binder;
use super::aggregates::{Parts, options_of};
use super::errors::no_such_function;
use super::level::{Clause, Step};
use crate::aggregates::{self, Aggregation, OrderKey, Request, sliding};
use crate::functions::{self, mismatch};
use crate::syntax::ast::{self, Bound, Call, Expr, Frame, FrameUnits, Name, Window};
use crate::value::Value;
use crate::value::cast::{cast, coerce, in_own_type, type_of_all, unify};
use crate::value::compare::order_key;
use crate::value::conditions::{case, is_null};
use crate::value::intervals::{Interval, MICROS_PER_DAY};
use crate::value::types::{FLOAT, INTEGER, INTERVAL, TIME, TIMESTAMP, concrete, decimal, digits, has_date, is_number};
use crate::{Fault, Result};

pub(super) const NAMES: [&str; 9] =
    ["row_number", "rank", "dense_rank", "rank_dense", "percent_rank", "cume_dist", "ntile", "lag", "lead"];

const MORE_THAN_ALL_ROWS: u64 = 1 << 60;

/// A window whose names and values are bound.
#[derive(Clone)]
struct Over {
    partition: Vec<PlanExpr>,
    order: Vec<SortExpr>,
    frame: WindowFrame,
}

impl<'a> Binder<'a> {
    pub(super) fn window_call(&mut self, call: &'a Call) -> Result<Value> {
        let clause = self.level().clause;
        if !matches!(clause, Clause::Select | Clause::Qualify | Clause::OrderBy) {
            return Err(clause.refusal("a window function"));
        }
        let (parts, over) =
            self.in_clause(Clause::Window, |binder| Ok((binder.parts(call)?, binder.over(call.over.as_ref())?)))?;
        let name = call.name.as_str();
        let is_plain = parts.filter.is_none() && parts.order.is_empty() && !call.is_distinct;
        let picks_a_row = ["first", "last", "first_value", "last_value", "nth_value"].contains(&name);
        if NAMES.contains(&name) && !is_plain {
            return Err(Fault::unsupported(format!("`{name}` takes no DISTINCT, ORDER BY or FILTER in its brackets"))
                .with_hint("put the order in OVER (…)"));
        } else if NAMES.contains(&name) || (picks_a_row && is_plain) {
            let found = self.window_function(call, &parts.arguments, &over)?;
            return found
                .ok_or_else(|| mismatch(&functions::Call { name, arguments: &parts.arguments, names: &[] }, &[]));
        } else if !aggregates::exists(name) {
            let is_scalar = functions::exists(name);
            return Err(if is_scalar {
                Fault::invalid(format!("`{name}` is no aggregate, and takes no OVER"))
            } else {
                no_such_function(name)
            });
        }
        let run = &mut |aggregation: Aggregation| {
            let is_moving = !over.frame.start_bound.is_unbounded();
            let aggregation = if is_moving { sliding::over_moving_frames(aggregation)? } else { aggregation };
            let mut function = WindowFunction::new(aggregation.function, aggregation.arguments);
            function.params.distinct = aggregation.is_distinct;
            function.params.filter = aggregation.filter.map(Box::new);
            self.add_window(function, &over, aggregation.ty)
        };
        let Parts { arguments, filter, order } = parts;
        let Call { is_distinct, ignores_nulls, .. } = *call;
        Request { name, arguments, is_distinct, filter, order, ignores_nulls, is_over_frames: true, run }.answer()
    }

    fn add_window(&mut self, mut function: WindowFunction, over: &Over, ty: DataType) -> Result<Value> {
        function.params.partition_by.clone_from(&over.partition);
        function.params.order_by.clone_from(&over.order);
        function.params.window_frame = over.frame.clone();
        let call = PlanExpr::from(function);
        // Two calls that are written alike must break ties alike.
        for step in &self.level().steps {
            if let Step::Window((var, known)) = step
                && *known == call
            {
                return Ok(var.value());
            }
        }
        let var = self.vars.fresh("window", ty);
        self.add_step(Step::Window((var.clone(), call)), "a window function").map(|()| var.value())
    }

    fn builtin(
        &mut self,
        name: &str,
        arguments: Vec<Value>,
        ty: DataType,
        over: &Over,
        ignores_nulls: bool,
    ) -> Result<Value> {
        let function = SessionStateDefaults::default_window_functions().into_iter().find(|it| it.name() == name);
        let function = function.ok_or_else(|| no_such_function(name))?;
        let mut call = WindowFunction::new(Arc::clone(&function), arguments.into_iter().map(|it| it.expr).collect());
        call.params.null_treatment = ignores_nulls.then_some(NullTreatment::IgnoreNulls);
        let result = self.add_window(call, over, ty)?;
        if result.ty == DataType::UInt64 { cast(result, &INTEGER) } else { Ok(in_own_type(result)) }
    }

    fn window_function(&mut self, call: &Call, arguments: &[Value], over: &Over) -> Result<Option<Value>> {
        let skips = call.ignores_nulls;
        let typed = |value: &Value| coerce(value.clone(), &concrete(&value.ty));
        Ok(Some(match (call.name.as_str(), arguments) {
            (name @ ("row_number" | "rank" | "dense_rank"), []) => {
                self.builtin(name, Vec::new(), DataType::UInt64, over, false)?
            }
            ("rank_dense", []) => self.builtin("dense_rank", Vec::new(), DataType::UInt64, over, false)?,
            (name @ ("percent_rank" | "cume_dist"), []) => self.builtin(name, Vec::new(), FLOAT, over, false)?,
            ("ntile", [count]) => {
                self.builtin("ntile", vec![Value::literal(count_from(count, 1)?)], DataType::UInt64, over, false)?
            }
            (name @ ("first" | "last" | "first_value" | "last_value"), [value]) => {
                let name = if name.starts_with("first") { "first_value" } else { "last_value" };
                self.builtin(name, vec![typed(value)?], concrete(&value.ty), over, skips)?.taken_from([value])
            }
            ("nth_value", [value, position]) => {
                let arguments = vec![typed(value)?, Value::literal(count_from(position, 1)?)];
                self.builtin("nth_value", arguments, concrete(&value.ty), over, skips)?.taken_from([value])
            }
            (name @ ("lag" | "lead"), [value, rest @ ..]) if rest.len() <= 2 => {
                let distance = rest.first().map_or(Ok(1), |distance| count_from(distance, i64::MIN + 1))?;
                let name = if (name == "lag") == (distance >= 0) { "lag" } else { "lead" };
                let mut values = unify(vec![value.clone(), rest.get(1).cloned().unwrap_or_else(Value::null)])?;
                let default = values.remove(1);
                let value = typed(&values.remove(0))?;
                if distance == 0 {
                    return Ok(Some(value));
                }
                let mut shifted = |value: Value| {
                    let arguments = vec![value.clone(), Value::literal(distance.abs())];
                    Ok::<_, Fault>(self.builtin(name, arguments, value.ty.clone(), over, skips)?.taken_from([&value]))
                };
                let found = shifted(value)?;
                if default.is_null() {
                    return Ok(Some(found));
                }
                let presence = if skips { found.clone() } else { shifted(Value::literal(true))? };
                case(vec![(is_null(presence), default)], found)?
            }
            _ => return Ok(None),
        }))
    }

    fn over(&mut self, window: Option<&'a Window>) -> Result<Over> {
        let mut partition: &'a [Expr] = &[];
        let mut order: &'a [ast::OrderKey] = &[];
        let mut frame = None;
        let mut next = window;
        let mut named = self.level().windows;
        while let Some(window) = next {
            partition = if partition.is_empty() { &window.partition } else { partition };
            order = if order.is_empty() { &window.order } else { order };
            frame = frame.or(window.frame.as_ref());
            next = window.base.as_ref().map(|name| take_named(&mut named, name)).transpose()?;
        }
        let mut keys = Vec::new();
        for key in partition {
            keys.push(order_key(Value { doubt: None, ..self.expr(key)? })?.expr);
        }
        let mut values = order.iter().map(|key| self.key_value(key)).collect::<Result<Vec<_>>>()?;
        let frame = self.frame(frame, &mut values)?;
        let sort = |(value, key): (Value, &ast::OrderKey)| {
            Ok(OrderKey { value: order_key(value)?, options: options_of(key) }.to_sort())
        };
        Ok(Over { partition: keys, order: values.into_iter().zip(order).map(sort).collect::<Result<_>>()?, frame })
    }

    /// The key of a frame by `RANGE` is cast to the type in which its distances are measured.
    fn frame(&mut self, frame: Option<&'a Frame>, keys: &mut [Value]) -> Result<WindowFrame> {
        let Some(frame) = frame else {
            let default = Frame { units: FrameUnits::Range, start: Bound::Preceding(None), end: Bound::CurrentRow };
            return bounded(&default, [None, None], keys.is_empty());
        };
        let mut distances = [None, None];
        for (distance, bound) in distances.iter_mut().zip([&frame.start, &frame.end]) {
            if let Bound::Preceding(Some(expr)) | Bound::Following(Some(expr)) = bound {
                *distance = Some(self.expr(expr)?);
            }
        }
        let ty = match (frame.units, &mut *keys) {
            (FrameUnits::Rows | FrameUnits::Groups, _) => DataType::UInt64,
            _ if distances.iter().all(Option::is_none) => DataType::Null,
            (_, [key]) => measure_in(key, &distances)?,
            _ => return Err(Fault::invalid("a frame by RANGE with a distance needs just one key in its ORDER BY")),
        };
        let [start, end] =
            distances.map(|distance| distance.map(|distance| constant_distance(distance, &ty)).transpose());
        bounded(frame, [start?, end?], keys.is_empty())
    }
}

/// Only earlier windows are left to be named, so that none can be based on itself.
fn take_named<'a>(named: &mut &'a [(Name, Window)], name: &Name) -> Result<&'a Window> {
    let position = named.iter().position(|(known, _)| known.is(&name.text));
    let missing = || Fault::invalid(format!("there is no window `{}`", name.text)).at(name.place);
    let position = position.ok_or_else(|| missing().with_hint(format!("add WINDOW {} AS (…)", name.text)))?;
    let window = &named[position].1;
    *named = &named[..position];
    Ok(window)
}

fn count_from(value: &Value, least: i64) -> Result<i64> {
    let wanted = if least == 1 { "a constant whole number above zero" } else { "a constant whole number" };
    value
        .constant_integer()
        .filter(|count| *count >= least)
        .ok_or_else(|| Fault::unsupported(format!("the count must be {wanted}")))
}

/// Gives the type of the distances.
fn measure_in(key: &mut Value, distances: &[Option<Value>; 2]) -> Result<DataType> {
    key.refuse_if_in_doubt("ordered")?;
    let mut distances = distances.iter().flatten();
    let are_days = key.ty == DataType::Date32 && distances.clone().all(|distance| distance.ty.is_integer());
    if are_days {
        *key = functions::call("-", [key.clone(), Value::literal(ScalarValue::Date32(Some(0)))])?;
        return Ok(INTEGER);
    } else if has_date(&key.ty) && distances.all(|distance| !is_number(&distance.ty)) {
        *key = coerce(key.clone(), &TIMESTAMP)?;
        return Ok(INTERVAL);
    } else if key.ty == TIME {
        *key = functions::call("+", [Value::literal(ScalarValue::Date32(Some(0))), key.clone()])?;
        return Ok(INTERVAL);
    } else if !is_number(&key.ty) {
        return Err(Fault::invalid(format!("a frame by RANGE cannot measure this distance in {}", key.type_name())));
    }
    // It has room for the key and the distance together.
    let shared = type_of_all([&*key].into_iter().chain(distances))?;
    let ty = match digits(&shared) {
        _ if shared.is_integer() => INTEGER,
        Some((whole, places)) => decimal(whole + 1, places),
        None => FLOAT,
    };
    *key = coerce(key.clone(), &ty)?;
    Ok(ty)
}

fn constant_distance(distance: Value, ty: &DataType) -> Result<ScalarValue> {
    let wrong = || Fault::invalid("the distance in a frame must be a constant, and not negative");
    if *ty == DataType::UInt64 {
        return distance
            .constant_integer()
            .and_then(|count| u64::try_from(count).ok())
            .map(ScalarValue::from)
            .ok_or_else(wrong);
    }
    match coerce(distance, ty)?.constant().filter(|distance| !distance.is_null()).ok_or_else(wrong)? {
        ScalarValue::IntervalMonthDayNano(Some(length)) if Interval::from(*length).length() < 0 => Err(wrong()),
        // DataFusion compares intervals part by part, so hours become days.
        ScalarValue::IntervalMonthDayNano(Some(length)) => {
            let Interval { months, days, micros } = Interval::from(*length);
            let days = days + micros.div_euclid(MICROS_PER_DAY);
            let length = Interval { months, days, micros: micros.rem_euclid(MICROS_PER_DAY) };
            Ok(ScalarValue::IntervalMonthDayNano(Some(length.to_arrow()?)))
        }
        distance if *ty != INTERVAL && *distance < ScalarValue::new_zero(ty)? => Err(wrong()),
        distance => Ok(distance.clone()),
    }
}

fn is_further(distance: &ScalarValue, other: &ScalarValue) -> Result<bool> {
    let is_further = distance > other;
    if let [ScalarValue::IntervalMonthDayNano(Some(ours)), ScalarValue::IntervalMonthDayNano(Some(theirs))] =
        [distance, other]
    {
        let gap = Interval::from(*ours).plus(Interval::from(*theirs).times(-1)?)?;
        let with_months_of = |days: i64| Interval { months: 0, days: gap.days + gap.months * days, ..gap }.length() > 0;
        if [28, 31].into_iter().any(|days| with_months_of(days) != is_further) {
            return Err(Fault::unsupported("a frame's ends cannot be told apart in months and days")
                .with_hint("give both in days, or both in months"));
        }
    }
    Ok(is_further)
}

fn bounded(frame: &Frame, distances: [Option<ScalarValue>; 2], is_unordered: bool) -> Result<WindowFrame> {
    let unbounded = || ScalarValue::UInt64(None);
    if matches!(frame.start, Bound::Following(None))
        || matches!(frame.end, Bound::Preceding(None))
        || matches!(
            (&frame.start, &frame.end),
            (Bound::Following(_), Bound::Preceding(_) | Bound::CurrentRow) | (Bound::CurrentRow, Bound::Preceding(_))
        )
    {
        return Err(Fault::invalid("the frame ends before it begins"));
    }
    if is_unordered && frame.units != FrameUnits::Rows {
        if distances.iter().any(Option::is_some) {
            return Err(Fault::invalid("a frame by RANGE or GROUPS with a distance needs an ORDER BY"));
        }
        return Ok(WindowFrame::new(None));
    }
    let bound = |bound: &Bound, distance: Option<ScalarValue>| match bound {
        Bound::Preceding(_) => WindowFrameBound::Preceding(distance.unwrap_or_else(unbounded)),
        Bound::CurrentRow => WindowFrameBound::CurrentRow,
        Bound::Following(_) => WindowFrameBound::Following(distance.unwrap_or_else(unbounded)),
    };
    let units = match frame.units {
        FrameUnits::Rows => WindowFrameUnits::Rows,
        FrameUnits::Range => WindowFrameUnits::Range,
        FrameUnits::Groups => WindowFrameUnits::Groups,
    };
    let [start, end] = distances;
    let is_empty = match (&frame.start, &frame.end, &start, &end) {
        (Bound::Following(_), Bound::Following(_), Some(start), Some(end)) => is_further(start, end)?,
        (Bound::Preceding(_), Bound::Preceding(_), Some(start), Some(end)) => is_further(end, start)?,
        _ => false,
    };
    if is_empty {
        // DataFusion refuses such bounds.
        let before_all = || WindowFrameBound::Preceding(ScalarValue::from(MORE_THAN_ALL_ROWS));
        return Ok(WindowFrame::new_bounds(WindowFrameUnits::Rows, before_all(), before_all()));
    }
    Ok(WindowFrame::new_bounds(units, bound(&frame.start, start), bound(&frame.end, end)))
}
