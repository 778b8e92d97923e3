//! The functions that take a lambda, and `try`, whose argument is not worked out beforehand either.

use super::Binder;
use super::errors::no_list;
use crate::functions::lambdas::{item_parameters, keep_if, or_null, parameter, reduce, transform};
use crate::functions::{self, nested};
use crate::syntax::ast::{Argument, Call, Expr, Kind};
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::conditions::{is_present, only_if};
use crate::value::types::{INTEGER, common, item_of, list_of};
use crate::{Fault, Result};

/// The first word of the name may be `list`, `array`, or left out.
fn verb_of(name: &str) -> &str {
    name.strip_prefix("list_").or_else(|| name.strip_prefix("array_")).unwrap_or(name)
}

pub(super) fn takes_lambda(name: &str) -> bool {
    ["transform", "apply", "filter", "reduce", "any_match", "list comprehension"].contains(&verb_of(name))
        || name == "try"
}

impl<'a> Binder<'a> {
    pub(super) fn lambda_call(&mut self, call: &'a Call) -> Result<Value> {
        let wrong = || {
            let example =
                if call.name == "try" { "try(a / b)".into() } else { format!("{}(list, lambda x: …)", call.name) };
            Fault::invalid(format!("`{}` does not take these arguments", call.name))
                .with_hint(format!("write {example}"))
        };
        let exprs: Vec<&Expr> = call.arguments.iter().map(|Argument { value, .. }| value).collect();
        let (first, rest) = exprs.split_first().ok_or_else(wrong)?;
        if call.name == "try" && rest.is_empty() {
            self.lambda_depth += 1;
            let value = self.expr(first);
            self.lambda_depth -= 1;
            return or_null(value?, &self.vars.types);
        }
        let list = self.expr(first)?;
        if list.ty.is_null() {
            return Ok(Value::null());
        }
        let parameters = item_parameters(&list, &mut self.vars.types).ok_or_else(|| no_list(&list))?;
        match (verb_of(&call.name), rest) {
            ("transform" | "apply" | "list comprehension" | "any_match", [lambda]) => {
                let body = self.body(lambda, &parameters)?;
                let results = transform(list, &parameters, body, &self.vars.types)?;
                if call.name.ends_with("any_match") { functions::call("is any true", [results]) } else { Ok(results) }
            }
            ("filter", [lambda]) => keep_if(list, &parameters, self.body(lambda, &parameters)?, &self.vars.types),
            ("list comprehension", [lambda, test]) => self.comprehension(list, &parameters, lambda, test),
            ("reduce", [lambda]) => self.reduce(list, lambda),
            ("reduce", [lambda, initial]) => {
                let initial = nested::list(vec![self.expr(initial)?])?;
                let whole = self.scalar_call("list_concat", &[initial, list.clone()], &[])?;
                self.reduce(only_if(is_present(list), whole)?, lambda)
            }
            _ => Err(wrong()),
        }
    }

    fn body(&mut self, lambda: &'a Expr, values: &[Value]) -> Result<Value> {
        let Kind::Lambda { parameters, body } = &lambda.kind else {
            return Err(Fault::invalid("a lambda is wanted here").with_hint("write lambda x: x + 1").at(lambda.place));
        };
        if parameters.len() > values.len() {
            return Err(Fault::invalid(format!("this lambda has at most {} parameters", values.len())).at(lambda.place));
        }
        let outside = self.locals.len();
        self.locals.extend(parameters.iter().map(|name| name.text.clone()).zip(values.iter().cloned()));
        self.lambda_depth += 1;
        let value = self.expr(body);
        self.lambda_depth -= 1;
        self.locals.truncate(outside);
        value
    }

    /// Each item keeps the position that it had before the test.
    fn comprehension(
        &mut self,
        list: Value,
        parameters: &[Value; 2],
        lambda: &'a Expr,
        test: &'a Expr,
    ) -> Result<Value> {
        let passes = self.body(test, parameters)?;
        let result = only_if(passes.clone(), self.body(lambda, parameters)?)?;
        let pair = nested::record(vec![("passes".into(), passes), ("result".into(), result)])?;
        let pairs = transform(list, parameters, pair, &self.vars.types)?;
        let parameters = item_parameters(&pairs, &mut self.vars.types).ok_or_else(|| no_list(&pairs))?;
        let field = |name: &str| functions::call("field", [parameters[0].clone(), Value::literal(name)]);
        let kept = keep_if(pairs, &parameters, field("passes")?, &self.vars.types)?;
        transform(kept, &parameters, field("result")?, &self.vars.types)
    }

    /// The result so far has the items' type, so the items are widened to what the lambda gives.
    fn reduce(&mut self, mut list: Value, lambda: &'a Expr) -> Result<Value> {
        let mut ty = item_of(&list.ty).ok_or_else(|| no_list(&list))?.clone();
        for is_last_try in [false, true] {
            if let arrow::datatypes::DataType::Decimal128(_, places) = ty {
                ty = arrow::datatypes::DataType::Decimal128(driftline_core::MAX_DECIMAL_DIGITS, places);
            }
            list = coerce(list, &list_of(ty.clone()))?;
            let parameters = [ty.clone(), ty.clone(), INTEGER].map(|ty| parameter(ty, &mut self.vars.types));
            let body = self.body(lambda, &parameters)?;
            match common(&ty, &body.ty) {
                Some(same) if same == ty => return reduce(list, &parameters, body, &self.vars.types),
                Some(wider) if !is_last_try => ty = wider,
                _ => break,
            }
        }
        Err(Fault::invalid("the lambda's result does not fit the type of the list's items")
            .with_hint("cast the list first, as in list::double[]"))
    }
}
