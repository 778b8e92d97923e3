//! `printf` and `format`: reading their templates.

use arrow::array::AsArray;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type};

use super::columns::{Row, Write, append, written};
use super::specifiers::{Align, Argument, Specifier};
use crate::functions::{Call, Library};
use crate::value::Value;
use crate::value::cast::{cast, coerce};
use crate::value::kernel::Kernel;
use crate::value::types::{FLOAT, INTEGER, TEXT, is_number};
use crate::{Fault, Result};

pub(super) fn define(library: &mut Library) {
    library.custom("printf(template, value, …)", |call| bind(call, printf));
    library.custom("format(template, value, …)", |call| bind(call, format));
    library.share(kernel("printf", printf));
    library.share(kernel("format", format));
}

fn kernel(name: &str, write: Write) -> Kernel {
    Kernel::new(name, move |arguments| written(arguments, arguments.values.len(), write))
}

fn bind(call: &Call, write: Write) -> Result<Option<Value>> {
    if !call.arguments.first().is_some_and(|template| template.ty == TEXT || template.ty.is_null()) {
        return Ok(None);
    }
    let fitted = |value: &Value| match &value.ty {
        DataType::Boolean | DataType::Decimal128(_, 0) => Ok(value.clone()),
        ty if ty.is_integer() => coerce(value.clone(), &INTEGER),
        ty if is_number(ty) => coerce(value.clone(), &FLOAT),
        _ => cast(value.clone(), &TEXT),
    };
    let arguments = call.arguments.iter().map(fitted).collect::<Result<Vec<_>>>()?;
    Ok(Some(kernel(call.name, write).call(arguments, TEXT)))
}

/// What is left of a template, and the values for it.
struct Template<'a> {
    row: Row<'a>,
    rest: &'a str,
    taken: usize,
}

impl<'a> Template<'a> {
    fn of(row: Row<'a>) -> Self {
        Self { row, rest: row.text(0), taken: 0 }
    }

    fn take_if(&mut self, test: impl Fn(char) -> bool) -> Option<char> {
        let first = self.rest.chars().next().filter(|first| test(*first))?;
        self.rest = &self.rest[first.len_utf8()..];
        Some(first)
    }

    fn take_any(&mut self, characters: &str) -> Option<char> {
        self.take_if(|first| characters.contains(first))
    }

    fn eat(&mut self, character: char) -> bool {
        self.take_if(|first| first == character).is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let count = self.rest.bytes().take_while(u8::is_ascii_digit).count();
        let (digits, rest) = self.rest.split_at(count);
        self.rest = rest;
        (count > 0).then(|| digits.parse().unwrap_or(usize::MAX))
    }

    /// Copies the text before the next of these marks, and takes the mark.
    fn copy_until(&mut self, marks: &[char], out: &mut String) -> Result<Option<char>> {
        let (text, rest) = self.rest.split_at(self.rest.find(marks).unwrap_or(self.rest.len()));
        append(out, text)?;
        self.rest = rest;
        Ok(self.take_if(|_| true))
    }

    /// The value at a position that counts from 1, or else the next.
    fn argument(&mut self, position: Option<usize>) -> Result<Argument<'a>> {
        self.taken += usize::from(position.is_none());
        let position = position.unwrap_or(self.taken);
        let Some((values, row)) = self.row.cell(position).filter(|_| position > 0) else {
            let cause = format!("the template `{}` asks for a value that is not given", self.row.text(0));
            return Err(Fault::failed(cause).with_hint("give one for each of its places"));
        };
        Ok(match values.data_type() {
            DataType::Boolean => Argument::Boolean(values.as_boolean().value(row)),
            DataType::Int64 => Argument::Integer(values.as_primitive::<Int64Type>().value(row).into()),
            DataType::Decimal128(..) => Argument::Integer(values.as_primitive::<Decimal128Type>().value(row)),
            DataType::Float64 => Argument::Float(values.as_primitive::<Float64Type>().value(row)),
            _ => Argument::Text(self.row.text(position)),
        })
    }

    /// A width or a precision that is given as a value.
    fn count_at(&mut self, position: Option<usize>) -> Result<usize> {
        let count = if let Argument::Integer(count) = self.argument(position)? { count.try_into().ok() } else { None };
        count.ok_or_else(|| Fault::failed("a width or a precision must be an integer that is not negative"))
    }

    fn malformed(&self, example: &str) -> Fault {
        Fault::failed(format!("the template `{}` is not valid", self.row.text(0))).with_hint(example)
    }
}

fn printf(row: Row, out: &mut String) -> Result<()> {
    let mut template = Template::of(row);
    while template.copy_until(&['%'], out)?.is_some() {
        if template.eat('%') {
            out.push('%');
            continue;
        }
        let start = template.rest;
        let position = template.number().filter(|_| template.eat('$'));
        if position.is_none() {
            template.rest = start;
        }
        let specifier = percent_specifier(&mut template)?;
        let argument = match (template.argument(position)?, specifier.kind) {
            (Argument::Integer(number), Some('u' | 'x' | 'X' | 'o')) if number < 0 => {
                Argument::Integer(i64::try_from(number).map_or(number, |number| number.cast_unsigned().into()))
            }
            (argument, _) => argument,
        };
        specifier.write(argument, out)?;
    }
    Ok(())
}

fn percent_specifier(template: &mut Template) -> Result<Specifier> {
    let count = |template: &mut Template| {
        if template.eat('*') { template.count_at(None).map(Some) } else { Ok(template.number()) }
    };
    let mut specifier = Specifier { align: Some(Align::Right), ..Specifier::default() };
    while let Some(flag) = template.take_any("-+ #0,'_") {
        match flag {
            '-' => specifier.align = Some(Align::Left),
            '+' | ' ' => specifier.sign = specifier.sign.max(Some(flag)),
            '#' => specifier.has_prefix = true,
            '0' => specifier.pads_with_zeros = true,
            _ => specifier.separator = Some(flag),
        }
    }
    specifier.pads_with_zeros &= specifier.align != Some(Align::Left);
    specifier.width = count(template)?.unwrap_or(0);
    if template.eat('.') {
        specifier.precision = count(template)?;
        if specifier.precision.is_none() && template.rest.starts_with('d') {
            specifier.separator = Some('.');
        }
        specifier.precision.get_or_insert(0);
    }
    while template.take_any("hlLjzt").is_some() {}
    let kind = template.take_any("diuxXobcsfFeEgG");
    specifier.kind = Some(kind.ok_or_else(|| template.malformed("write %s, %05d or %.2f, and %% for a percent sign"))?);
    Ok(specifier)
}

fn format(row: Row, out: &mut String) -> Result<()> {
    let mut template = Template::of(row);
    while let Some(brace) = template.copy_until(&['{', '}'], out)? {
        if template.eat(brace) {
            out.push(brace);
            continue;
        }
        let position = template.number().map(|index| index.saturating_add(1));
        let specifier = if template.eat(':') { brace_specifier(&mut template) } else { Specifier::default() };
        if brace == '}' || !template.eat('}') {
            return Err(template.malformed("write {}, {:>8} or {:,.2f}, and {{ or }} for a brace"));
        }
        specifier.write(template.argument(position)?, out)?;
    }
    Ok(())
}

fn brace_specifier(template: &mut Template) -> Specifier {
    let has_fill = template.rest.chars().nth(1).is_some_and(|second| "<>^".contains(second));
    let fill = template.take_if(|first| has_fill && first != '}');
    let align = template.take_any("<>^").map(|mark| match mark {
        '<' => Align::Left,
        '>' => Align::Right,
        _ => Align::Center,
    });
    let sign = template.take_any("+- ").filter(|sign| *sign != '-');
    let has_prefix = template.eat('#');
    let early_separator = separator(template);
    let pads_with_zeros = template.eat('0');
    let width = template.number().unwrap_or(0);
    let separator = early_separator.or_else(|| separator(template));
    let precision = template.eat('.').then(|| template.number().unwrap_or(0));
    let kind = template.take_any("dxXobcsfFeEgG");
    Specifier { fill, align, sign, has_prefix, pads_with_zeros, width, separator, precision, kind }
}

/// What parts the thousands: a `t` is followed by any character.
fn separator(template: &mut Template) -> Option<char> {
    if template.eat('t') { template.take_if(|_| true) } else { template.take_any(",_'") }
}
