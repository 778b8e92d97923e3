//! The four ways to define a function.
//!
//! Each takes its usage, such as `left(text, count)`, which begins with its name and is shown in errors and in the manual.

use std::collections::{BTreeMap, HashMap};
use std::sync::OnceLock;

use arrow::datatypes::DataType;

use super::overloads::{self, Implementation, Typed};
use super::{Call, Resolved, borrowed};
use crate::Result;
use crate::syntax::ast::Expr;
use crate::syntax::parse_expression;
use crate::value::Value;
use crate::value::kernel::Kernel;
use crate::value::rows::{Overload, RowFunction};

/// Gives `None` for arguments that it does not take.
pub(crate) type Custom = fn(&Call) -> Result<Option<Value>>;

#[derive(Debug)]
pub(crate) struct Macro {
    pub parameters: Vec<&'static str>,
    sql: &'static str,
    body: OnceLock<Result<Expr>>,
}

impl Macro {
    pub(crate) fn body(&self) -> Result<&Expr> {
        self.body.get_or_init(|| parse_expression(self.sql)).as_ref().map_err(Clone::clone)
    }
}

#[derive(Debug, Default)]
pub(crate) struct Function {
    pub section: &'static str,
    pub usages: Vec<&'static str>,
    pub aliases: Vec<&'static str>,
    customs: Vec<Custom>,
    typed: Vec<Typed>,
    macros: Vec<Macro>,
    takes_names: bool,
}

impl Function {
    /// Custom forms are tried first, then the typed one that fits best, and then a macro with as many parameters.
    pub(super) fn apply(&'static self, call: &Call) -> Result<Option<Resolved>> {
        if call.has_names() && !self.takes_names {
            return Ok(None);
        }
        for custom in &self.customs {
            if let Some(value) = custom(call)? {
                return Ok(Some(Resolved::Value(value)));
            }
        }
        if let Some(typed) = overloads::best(&self.typed, call.arguments) {
            let arguments = overloads::fitted(call.arguments, &typed.parameters)?;
            return Ok(Some(Resolved::Value(match &typed.implementation {
                Implementation::Kernel(kernel, result) => kernel.call(arguments, result.clone()),
                Implementation::Borrowed(name) => borrowed::call(name, arguments)?,
            })));
        }
        Ok(self.macros.iter().find(|it| it.parameters.len() == call.arguments.len()).map(Resolved::Macro))
    }
}

#[derive(Debug, Default)]
pub(crate) struct Library {
    pub functions: BTreeMap<&'static str, Function>,
    aliases: HashMap<&'static str, &'static str>,
    section: &'static str,
    shared: Vec<Kernel>,
}

impl Library {
    /// The heading in the manual of the functions that follow. Without one they are not listed.
    pub(crate) fn section(&mut self, heading: &'static str) {
        self.section = heading;
    }

    /// A Rust function of one row. See [`crate::value::rows`].
    pub(crate) fn scalar<Parameters, R>(&mut self, usage: &'static str, function: impl RowFunction<Parameters, R>) {
        self.overload(usage, function.into_overload(""));
    }

    fn overload(&mut self, usage: &'static str, overload: Overload) {
        let name = format!("{}/{}", name_in(usage), self.entry(usage).typed.len());
        self.kernel_form(usage, &overload.parameters, overload.result, overload.kernel.named(&name));
    }

    /// A kernel of whole arrays, with fixed types.
    pub(crate) fn kernel_form(
        &mut self,
        usage: &'static str,
        parameters: &[DataType],
        result: DataType,
        kernel: Kernel,
    ) {
        let typed = Typed { parameters: parameters.into(), implementation: Implementation::Kernel(kernel, result) };
        self.entry(usage).typed.push(typed);
    }

    /// DataFusion's function, for the types for which it gives DuckDB's answer.
    pub(crate) fn borrowed(&mut self, usage: &'static str, parameters: &[DataType], its_name: &'static str) {
        let typed = Typed { parameters: parameters.into(), implementation: Implementation::Borrowed(its_name) };
        self.entry(usage).typed.push(typed);
    }

    /// SQL over the parameters that the usage names.
    pub(crate) fn in_sql(&mut self, usage: &'static str, sql: &'static str) {
        let parameters = usage.split(['(', ',', ')']).skip(1).map(str::trim).filter(|name| !name.is_empty()).collect();
        self.entry(usage).macros.push(Macro { parameters, sql, body: OnceLock::new() });
    }

    /// A function whose types depend on its arguments. It takes named ones if its usage has `:=`.
    pub(crate) fn custom(&mut self, usage: &'static str, bind: Custom) {
        let function = self.entry(usage);
        function.takes_names |= usage.contains(":=");
        function.customs.push(bind);
    }

    /// Lets another process find a custom form's kernel, which must have captured nothing of the call.
    pub(crate) fn share(&mut self, kernel: Kernel) {
        self.shared.push(kernel);
    }

    /// Other names for a function.
    pub(crate) fn alias(&mut self, name: &'static str, aliases: &[&'static str]) {
        self.aliases.extend(aliases.iter().map(|alias| (*alias, name)));
        self.functions.entry(name).or_default().aliases.extend(aliases);
    }

    fn entry(&mut self, usage: &'static str) -> &mut Function {
        let function = self.functions.entry(name_in(usage)).or_default();
        if function.section.is_empty() {
            function.section = self.section;
        }
        if !function.usages.contains(&usage) {
            function.usages.push(usage);
        }
        function
    }

    pub(crate) fn find(&self, name: &str) -> Option<&Function> {
        self.functions.get(self.aliases.get(name).copied().unwrap_or(name))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &'static str> {
        let listed = self.functions.iter().filter(|(_, function)| !function.section.is_empty());
        listed.flat_map(|(name, function)| [*name].into_iter().chain(function.aliases.iter().copied()))
    }

    pub(crate) fn kernel(&self, name: &str) -> Option<Kernel> {
        if let Some(kernel) = self.shared.iter().find(|kernel| kernel.name() == name) {
            return Some(kernel.clone());
        }
        self.functions.values().flat_map(|function| &function.typed).find_map(|typed| match &typed.implementation {
            Implementation::Kernel(kernel, _) if kernel.name() == name => Some(kernel.clone()),
            _ => None,
        })
    }
}

fn name_in(usage: &str) -> &str {
    usage.split('(').next().unwrap_or(usage)
}
