//! The scalar functions and operators, by name. Those of DataFusion that are not redefined here keep their names.

pub(crate) mod borrowed;
mod choices;
mod dates;
pub(crate) mod json;
pub(crate) mod lambdas;
mod library;
mod lists;
pub(crate) mod nested;
mod numbers;
mod operators;
mod overloads;
mod text;

use std::sync::LazyLock;

pub(crate) use self::library::{Library, Macro};
use crate::value::Value;
use crate::{Fault, Result};

/// The functions whose result is the text of an argument, or near enough to sort as wrongly.
const KEEP_THE_TEXT: [&str; 11] =
    ["array_extract", "btrim", "lcase", "list_extract", "lower", "ltrim", "replace", "rtrim", "trim", "ucase", "upper"];

pub(crate) static LIBRARY: LazyLock<Library> = LazyLock::new(|| {
    let mut library = Library::default();
    operators::define(&mut library);
    choices::define(&mut library);
    text::define(&mut library);
    numbers::define(&mut library);
    dates::define(&mut library);
    nested::define(&mut library);
    lists::define(&mut library);
    json::define(&mut library);
    library
});

/// A call whose arguments are bound.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call<'a> {
    /// As it is written, which may be an alias.
    pub name: &'a str,
    pub arguments: &'a [Value],
    /// For arguments such as `recursive := true`. It may be shorter than `arguments`.
    pub names: &'a [Option<String>],
}

impl Call<'_> {
    pub(crate) fn name_of(&self, position: usize) -> Option<&str> {
        self.names.get(position)?.as_deref()
    }

    pub(crate) fn has_names(&self) -> bool {
        self.names.iter().any(Option::is_some)
    }
}

pub(crate) enum Resolved {
    Value(Value),
    /// Its body is SQL, which is for the caller to bind.
    Macro(&'static Macro),
}

pub(crate) fn exists(name: &str) -> bool {
    LIBRARY.find(name).is_some() || borrowed::exists(name)
}

/// `None` if there is no function of this name.
pub(crate) fn resolve(call: &Call) -> Result<Option<Resolved>> {
    let value = match LIBRARY.find(call.name) {
        None if borrowed::exists(call.name) && !call.has_names() => borrowed::call(call.name, call.arguments.into())?,
        None => return Ok(None),
        Some(function) => match function.apply(call)? {
            Some(Resolved::Value(value)) => value,
            Some(other) => return Ok(Some(other)),
            None => return Err(mismatch(call, &function.usages)),
        },
    };
    let keeps_doubt = KEEP_THE_TEXT.contains(&call.name) || value.ty.is_nested();
    let inherited = call.arguments.iter().find_map(|argument| argument.doubt.clone().filter(|_| keeps_doubt));
    let is_field = ["field", "subscript", "struct_extract"].contains(&call.name);
    let doubt = if is_field { value.doubt } else { value.doubt.or(inherited) };
    let is_unsigned = call.arguments.iter().any(|argument| argument.is_unsigned);
    Ok(Some(Resolved::Value(Value { doubt, is_unsigned, ..value })))
}

/// For a function that is defined in terms of another, which is no macro.
pub(crate) fn call(name: &str, arguments: impl AsRef<[Value]>) -> Result<Value> {
    call_with(name, arguments.as_ref())
}

fn call_with(name: &str, arguments: &[Value]) -> Result<Value> {
    match resolve(&Call { name, arguments, names: &[] })? {
        Some(Resolved::Value(value)) => Ok(value),
        _ => Err(Fault::invalid(format!("there is no function `{name}`"))),
    }
}

/// Says that a function does not take these arguments.
pub(crate) fn mismatch(call: &Call, usages: &[&str]) -> Fault {
    if let Err(refusal) = call.arguments.iter().try_for_each(|argument| argument.refuse_if_in_doubt("computed with")) {
        return refusal;
    }
    let described = call.arguments.iter().enumerate().map(|(position, argument)| match call.name_of(position) {
        Some(name) => format!("{name} := {}", argument.type_name()),
        None => argument.type_name(),
    });
    let described: Vec<String> = described.collect();
    let fault = Fault::invalid(format!("`{}` does not take ({})", call.name, described.join(", ")));
    let usages: Vec<&str> = usages.iter().copied().filter(|usage| usage.contains('(')).collect();
    if usages.is_empty() {
        return fault.with_hint("cast a value to another type, as in x::double or x::text");
    }
    fault.with_hint(format!("write {}, with a cast if a value has another type", usages.join(" or ")))
}
