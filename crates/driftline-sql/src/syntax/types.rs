//! The names of types: DuckDB's, PostgreSQL's and Driftline's own.

use arrow::datatypes::DataType;
use driftline_contract::nearest;
use driftline_core::MAX_DECIMAL_DIGITS;

use super::Parser;
use super::ast::TypeName;
use crate::value::types::{DATE, INTERVAL, TEXT, TIME, TIMESTAMP, list_of, struct_of, timestamptz};
use crate::{Fault, Result};

const MOST_NESTED_TYPES: usize = 100;
/// What `decimal` alone is in DuckDB.
const PLAIN_DECIMAL: DataType = DataType::Decimal128(18, 3);
const SUGGESTED: [&str; 16] = [
    "boolean",
    "smallint",
    "integer",
    "bigint",
    "double",
    "decimal",
    "varchar",
    "text",
    "string",
    "blob",
    "date",
    "time",
    "timestamp",
    "timestamptz",
    "interval",
    "json",
];

impl Parser<'_> {
    pub(super) fn type_name(&mut self) -> Result<TypeName> {
        let is_json = self.sees("json") || self.sees("jsonb");
        let ty = self.data_type(0)?;
        Ok(TypeName { is_json: is_json && *crate::value::types::innermost(&ty) == TEXT, ty })
    }

    fn data_type(&mut self, mut depth: usize) -> Result<DataType> {
        let mut ty = if depth < MOST_NESTED_TYPES && (self.eat("struct (") || self.eat("row (")) {
            struct_of(self.list_until(")", |parser| Ok((parser.name()?.text, parser.data_type(depth + 1)?)))?)
        } else {
            self.scalar_type()?
        };
        while depth < MOST_NESTED_TYPES && self.eat("[ ]") {
            ty = list_of(ty);
            depth += 1;
        }
        Ok(ty)
    }

    fn scalar_type(&mut self) -> Result<DataType> {
        let place = self.place();
        if !self.peek().is_name() {
            return Err(self.expected("a type"));
        }
        let name = self.next().text.to_lowercase();
        let _ = self.eat("precision") || self.eat("varying");
        let sizes = if self.eat("(") { self.list_until(")", Self::whole_number)? } else { Vec::new() };
        let has_zone = self.eat("with time zone");
        self.eat("without time zone");
        Ok(match name.as_str() {
            "boolean" | "bool" | "logical" => DataType::Boolean,
            "tinyint" | "int1" => DataType::Int8,
            "smallint" | "int2" | "int16" | "short" => DataType::Int16,
            "integer" | "int" | "int4" | "int32" | "signed" => DataType::Int32,
            "bigint" | "int8" | "int64" | "long" => DataType::Int64,
            "hugeint" | "int128" => DataType::Decimal128(MAX_DECIMAL_DIGITS, 0),
            "utinyint" | "uint8" => DataType::UInt8,
            "usmallint" | "uint16" => DataType::UInt16,
            "uinteger" | "uint32" => DataType::UInt32,
            "ubigint" | "uint64" => DataType::UInt64,
            "float" if sizes.first().is_some_and(|bits| *bits > f32::MANTISSA_DIGITS as usize) => DataType::Float64,
            "real" | "float" | "float4" | "float32" => DataType::Float32,
            "double" | "float8" | "float64" => DataType::Float64,
            "decimal" | "numeric" | "dec" => decimal(&sizes).map_err(|fault| fault.at(place))?,
            "varchar" | "text" | "string" | "char" | "character" | "bpchar" | "nvarchar" | "uuid" | "json"
            | "jsonb" => TEXT,
            "blob" | "bytea" | "binary" | "varbinary" => DataType::Binary,
            "date" => DATE,
            "time" if !has_zone => TIME,
            "timestamp" | "datetime" | "timestamp_us" if sizes.first().is_none_or(|digits| *digits >= 6) => {
                if has_zone { timestamptz() } else { TIMESTAMP }
            }
            "timestamptz" if sizes.is_empty() => timestamptz(),
            "interval" => INTERVAL,
            _ => {
                let hint = match nearest(&name, SUGGESTED).filter(|known| *known != name) {
                    Some(known) => format!("did you mean `{known}`?"),
                    None => format!("the types are {}; times have microseconds", SUGGESTED.join(", ")),
                };
                return Err(Fault::invalid(format!("there is no type `{name}` here")).with_hint(hint).at(place));
            }
        })
    }
}

fn decimal(sizes: &[usize]) -> Result<DataType> {
    let fits = |digits: usize| (1..=usize::from(MAX_DECIMAL_DIGITS)).contains(&digits);
    match *sizes {
        [] => Ok(PLAIN_DECIMAL),
        [digits] if fits(digits) => Ok(DataType::Decimal128(digits as u8, 0)),
        [digits, places] if fits(digits) && places <= digits => Ok(DataType::Decimal128(digits as u8, places as i8)),
        _ => Err(Fault::invalid("a decimal has 1 to 38 digits, and no more places").with_hint("write decimal(18,2)")),
    }
}
