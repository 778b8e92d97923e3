//! A query's tests as conditions that leave out no row that passes them.

use tokio_postgres::types::Type as Pg;

use super::field::Field;
use super::locals::Locals;
use super::sql::{literal, operator};
use crate::narrowing::{is_sendable, list};
use crate::{Constant, Test};

const UUID_DASHES: [usize; 4] = [8, 13, 18, 23];
const UUID_LENGTH: usize = 36;

pub(super) fn condition(field: &Field, test: &Test, locals: &Locals) -> Option<String> {
    let name = &field.name;
    if field.is_array {
        return None;
    } else if field.labels.is_some() {
        let label = format!("pg_catalog.concat({name})");
        return of_nulls(name, test).or_else(|| of_text(&label, "text", test, locals));
    }
    let ty = Pg::from_oid(field.value_oid)?;
    match ty {
        Pg::BOOL => of_nulls(name, test).or_else(|| compared(name, "bool", test, Constant::digits)),
        Pg::INT2 | Pg::INT4 | Pg::INT8 => {
            of_nulls(name, test).or_else(|| compared(name, "int8", test, Constant::digits))
        }
        Pg::FLOAT4 | Pg::FLOAT8 => of_nulls(name, test).or_else(|| of_float(name, test)),
        // The scale of NaN and of the infinities is null.
        Pg::NUMERIC if matches!(test, Test::IsNull) => Some(format!("pg_catalog.scale({name}) is null")),
        Pg::NUMERIC => of_nulls(name, test).or_else(|| compared(name, "numeric", test, Constant::digits)),
        Pg::DATE | Pg::TIMESTAMP | Pg::TIMESTAMPTZ => of_moment(name, ty.name(), test),
        Pg::UUID => of_nulls(name, test).or_else(|| of_uuid(name, test)),
        // Bytes that are not UTF-8 are read as null.
        _ if matches!(test, Test::IsNull) && locals.encoding == "SQL_ASCII" => None,
        Pg::TEXT | Pg::VARCHAR | Pg::NAME => of_nulls(name, test).or_else(|| of_text(name, "text", test, locals)),
        // As text it would lose its padding.
        Pg::BPCHAR => of_nulls(name, test).or_else(|| of_text(name, "bpchar", test, locals)),
        Pg::BYTEA | Pg::TIME | Pg::JSON | Pg::JSONB => of_nulls(name, test),
        _ => None,
    }
}

fn of_nulls(name: &str, test: &Test) -> Option<String> {
    match test {
        Test::IsNull => Some(format!("{name} is null")),
        Test::IsNotNull => Some(format!("{name} is not null")),
        _ => None,
    }
}

/// With constants of the type `ty`, whose input `spell` gives.
fn compared(value: &str, ty: &str, test: &Test, spell: impl Fn(&Constant) -> Option<String>) -> Option<String> {
    let typed = |constant: &Constant| Some(format!("{}::pg_catalog.{ty}", literal(&spell(constant)?)));
    match test {
        Test::Compare(comparison, bound) => {
            Some(format!("{value} {} {}", operator(comparison.symbol()), typed(bound)?))
        }
        Test::Among(constants) => Some(match &constants[..] {
            [only] => format!("{value} {} {}", operator("="), typed(only)?),
            _ => format!("{value} {} any (array[{}])", operator("="), list(constants, typed)?),
        }),
        _ => None,
    }
}

/// Where a NaN and the two zeros stand is left to Driftline.
fn of_float(name: &str, test: &Test) -> Option<String> {
    let bound = |symbol: &str, bound: f64| format!("{name} {} '{bound:e}'::pg_catalog.float8", operator(symbol));
    let range = test.roughly(Constant::float, |least| Some(bound(">=", least)), |most| Some(bound("<=", most)))?;
    Some(format!("{range} or {}", bound("=", f64::NAN)))
}

/// A date, and a timestamp with no zone, pass over the offset.
fn of_moment(name: &str, ty: &str, test: &Test) -> Option<String> {
    if matches!(test, Test::IsNull) {
        let [below, from] = ["<", ">="].map(operator);
        let [first, last] = ["0001-01-01", "9999-12-31"].map(|day| format!("'{day} 00:00+00'::pg_catalog.{ty}"));
        return Some(format!("{name} is null or {name} {below} {first} or {name} {from} {last}"));
    }
    let spell = |constant: &Constant| Some(constant.moment()?.format("%F %T%.6f+00").to_string());
    of_nulls(name, test).or_else(|| compared(name, ty, test, spell))
}

/// Other text would fail the statement.
fn of_uuid(name: &str, test: &Test) -> Option<String> {
    let fits =
        |(at, byte): (usize, u8)| if UUID_DASHES.contains(&at) { byte == b'-' } else { byte.is_ascii_hexdigit() };
    let is_uuid = |text: &&str| text.len() == UUID_LENGTH && text.bytes().enumerate().all(fits);
    let Test::Among(_) = test else { return None };
    compared(name, "uuid", test, |constant| constant.text().filter(is_uuid).map(String::from))
}

/// The same text is equal under every collation. A character that the database's encoding lacks would fail the statement.
fn of_text(value: &str, ty: &str, test: &Test, locals: &Locals) -> Option<String> {
    let can_be_held = |text: &&str| text.is_ascii() || locals.encoding == "UTF8";
    match test {
        Test::Among(_) => compared(value, ty, test, |constant| constant.text().filter(can_be_held).map(String::from)),
        // Not every collation allows LIKE.
        Test::StartsWith(start) if is_sendable(start) && can_be_held(&start.as_str()) => Some(format!(
            "({value} collate pg_catalog.\"C\") {} {}::pg_catalog.text",
            operator("~~"),
            literal(&format!("{start}%"))
        )),
        _ => None,
    }
}
