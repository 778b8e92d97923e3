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

pub(crate) use self::library::{Call, Library, Macro};
use crate::value::Value;
use crate::value::kernel::Kernel;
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
    Ok(Some(Resolved::Value(Value { doubt, ..value })))
}

/// For a function that is defined in terms of another, which is no macro.
pub(crate) fn call(name: &str, arguments: impl IntoIterator<Item = Value>) -> Result<Value> {
    match resolve(&Call { name, arguments: &Vec::from_iter(arguments), names: &[] })? {
        Some(Resolved::Value(value)) => Ok(value),
        _ => Err(Fault::wrong(format!("there is no function `{name}`"))),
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
    let fault = Fault::wrong(format!("`{}` does not take ({})", call.name, described.join(", ")));
    let usages: Vec<&str> = usages.iter().copied().filter(|usage| usage.contains('(')).collect();
    if usages.is_empty() {
        return fault.with_hint("cast a value to another type, as in x::double or x::text");
    }
    fault.with_hint(format!("write {}, with a cast if a value has another type", usages.join(" or ")))
}

/// A kernel that its name says all about, so that another process can run it.
pub(crate) fn portable_kernel(name: &str) -> Option<Kernel> {
    use crate::value::{arithmetic, cast, compare, conditions};
    let operations = arithmetic::Operation::ALL.map(arithmetic::Operation::kernel);
    let others =
        [arithmetic::negation(), compare::key_kernel(), compare::bytes_kernel(), conditions::coalesce_kernel()];
    let mut general = operations.into_iter().chain(others).chain(cast::kernels()).chain(crate::plan::veil::kernels());
    general.find(|kernel| kernel.name() == name).or_else(|| LIBRARY.kernel(name))
}
