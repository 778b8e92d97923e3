//! What each type becomes, and how it is selected so that no driver rounds or shifts it.

use driftline_core::{Column, Type};
use driftline_ddl::Dialect::{self, Db2, Mssql, Mysql, Oracle, Postgres, Redshift, Snowflake, Sqlite};
use odbc_api::DataType;

use crate::postgres::locals::Locals;

/// A longer column is fetched a value at a time.
const LONGEST_BOUND: usize = 4000;
/// More than the characters of any number of 38 digits, or of any date and time.
const LONGEST_PRINTED: usize = 64;

/// A column as ODBC describes it.
#[derive(Clone, Debug)]
pub(crate) struct Described {
    pub name: String,
    pub data_type: DataType,
    /// The system's own name for the type, in lower case. It may be empty for a query's column.
    pub type_name: String,
    /// It is a query's, so the driver may have made its sizes up.
    pub is_computed: bool,
}

/// A column with the way to read it.
#[derive(Clone, Debug)]
pub(super) struct Field {
    /// Its quoted name.
    pub name: String,
    /// What is selected.
    pub value: String,
    /// The characters of the longest value, if that is known and short.
    pub longest: Option<usize>,
}

/// Whether each value has its column's declared type. That is not assumed of a system that is not listed here.
pub(super) fn enforces_types(dialect: Option<Dialect>) -> bool {
    matches!(dialect, Some(Postgres | Mysql | Mssql | Oracle | Db2 | Snowflake | Redshift))
}

impl Described {
    /// A query's column keeps its type's name only where that calls for another way to read it.
    pub(super) fn of_query(name: String, data_type: DataType, type_name: String, dialect: Option<Dialect>) -> Self {
        let is_needed = match dialect {
            Some(Postgres) => ["timestamptz", "timetz", "money", "oid"].contains(&type_name.as_str()),
            Some(Mysql) => type_name == "timestamp",
            Some(Oracle) => type_name.ends_with("time zone"),
            _ => false,
        };
        Self { name, data_type, type_name: if is_needed { type_name } else { String::new() }, is_computed: true }
    }

    pub(crate) fn column(&self, dialect: Option<Dialect>) -> Column {
        let (ty, measured) = self.ty(dialect);
        let mut column = Column::new(&self.name, ty);
        column.annotations.measured = measured;
        let sizes = match (&column.ty, measured) {
            _ if self.type_name.contains('(') => String::new(),
            (Type::String(Some(length)), _) => format!("({length})"),
            (Type::Decimal(precision, scale), false) if !self.type_name.contains("int") => {
                format!("({precision},{scale})")
            }
            _ => String::new(),
        };
        column.db_type = (!self.type_name.is_empty()).then(|| format!("{}{sizes}", self.type_name));
        column
    }

    /// The type, and whether only the values can settle it.
    fn ty(&self, dialect: Option<Dialect>) -> (Type, bool) {
        use DataType as D;
        const ANY_NUMBER: (Type, bool) = (Type::Decimal(38, 0), true);
        let name = self.type_name.as_str();
        // A query's column may be unsigned without saying so.
        let is_unsigned = name.contains("unsigned") || (name.is_empty() && dialect == Some(Mysql));
        let is_lax = !enforces_types(dialect);
        let ty = match (dialect, name, self.data_type) {
            (Some(Postgres), "bool", _) => Type::Boolean,
            (Some(Postgres), "json" | "jsonb", _) | (Some(Mysql), "json", _) => Type::Json,
            (Some(Postgres), "timestamptz", _) | (Some(Mysql), "timestamp", _) => Type::TimestampTz,
            // The driver would give it as a float.
            (Some(Postgres), "money", _) if self.is_computed => return ANY_NUMBER,
            (Some(Postgres), "timetz" | "money", _) => Type::TEXT,
            (Some(Postgres), "oid", _) => Type::Int64,
            (Some(Mysql), "enum" | "set", _) | (Some(Mssql), "geography" | "geometry" | "hierarchyid", _) => Type::TEXT,
            (Some(Mysql), "bit", _) if self.data_type != D::Bit => Type::Decimal(20, 0),
            (Some(Mssql), "datetimeoffset", _) => return (Type::TimestampTz, true),
            (Some(Oracle), _, _) if name.ends_with("time zone") => return (Type::TimestampTz, true),
            (Some(Mssql), _, D::Other { data_type, .. }) if data_type.0 == -154 => return (Type::Time, true),
            (Some(Db2), "decfloat", _) | (Some(Oracle), "number" | "float" | "", D::Float { .. } | D::Double) => {
                return ANY_NUMBER;
            }
            (Some(Sqlite), ..) if name.starts_with("numeric") || name.starts_with("decimal") => return ANY_NUMBER,
            (Some(Sqlite), _, D::TinyInt | D::SmallInt | D::Integer) => Type::Int64,
            (_, _, D::Numeric { precision, scale } | D::Decimal { precision, scale }) => {
                // These are the sizes that the drivers make up for a number that has none.
                let is_made_up = matches!((dialect, precision, scale), (Some(Postgres), 28, 6) | (Some(Oracle), 38, 0));
                let places = u32::try_from(scale).ok().filter(|_| precision > 0 && !is_made_up && !self.is_computed);
                match places.and_then(|places| Type::decimal((precision as u32).checked_sub(places)?, places)) {
                    Some(ty) => ty,
                    None => return ANY_NUMBER,
                }
            }
            (_, _, D::Bit) => Type::Boolean,
            (_, _, D::TinyInt) => Type::Int16,
            (_, _, D::SmallInt) if is_unsigned => Type::Int32,
            (_, _, D::SmallInt) => Type::Int16,
            (_, _, D::Integer) if is_unsigned => Type::Int64,
            (_, _, D::Integer) => Type::Int32,
            (_, _, D::BigInt) if is_unsigned => Type::Decimal(20, 0),
            (_, _, D::BigInt) => Type::Int64,
            (_, _, D::Real) => return (Type::Float32, false),
            (_, _, D::Float { .. } | D::Double) => return (Type::Float64, dialect == Some(Sqlite)),
            (_, _, D::Date) => Type::Date,
            (_, _, D::Time { .. }) => return (Type::Time, true),
            (_, _, D::Timestamp { precision }) => return (Type::Timestamp, precision > 6 || is_lax),
            (_, _, D::Binary { .. } | D::Varbinary { .. } | D::LongVarbinary { .. }) => return (Type::Binary, false),
            // Db2's BLOB.
            (Some(Db2), _, D::Other { data_type, .. }) if data_type.0 == -98 => Type::Binary,
            _ => return (Type::String(self.trusted_length(dialect)), false),
        };
        (ty, is_lax)
    }

    fn trusted_length(&self, dialect: Option<Dialect>) -> Option<u32> {
        use DataType as D;
        let (D::Char { length } | D::WChar { length } | D::Varchar { length } | D::WVarchar { length }) =
            self.data_type
        else {
            return None;
        };
        let length = u32::try_from(length?.get()).ok()?;
        let is_trusted = match dialect? {
            // psqlODBC says 255 of any type that it does not know, and of a varchar with no length.
            Postgres => ["varchar", "bpchar"].contains(&self.type_name.as_str()) && length != 255,
            Mysql => self.type_name.ends_with("char"),
            Mssql => self.type_name != "sql_variant",
            Oracle | Db2 => true,
            _ => false,
        };
        is_trusted.then_some(length)
    }

    /// An instant is selected as its date and time in UTC, whatever the session's zone.
    pub(super) fn field(&self, column: &Column, name: String, dialect: Option<Dialect>, locals: &Locals) -> Field {
        let ty = &column.ty;
        let is_moment = column.ty.has_date() || column.ty == Type::Time;
        let value = match (dialect, ty, self.type_name.as_str()) {
            // SQLite prints a float with 15 digits, and its driver ends text at a NUL.
            (Some(Sqlite), ..) if *ty != Type::Binary => format!(
                "case when typeof({name}) = 'real' and cast(cast({name} as text) as real) <> {name}
                      then printf('%!.17g', {name})
                      when typeof({name}) = 'text' and instr({name}, char(0)) then cast({name} as blob)
                      else {name} end"
            ),
            (Some(Postgres), Type::TimestampTz, _) => {
                format!("cast(pg_catalog.timezone('UTC', {name}) as varchar(64))")
            }
            // The driver drops a date's `BC`.
            (Some(Postgres), ..) if is_moment => format!("cast({name} as varchar(64))"),
            (Some(Postgres), Type::Decimal(..), _) if column.annotations.measured => {
                format!("cast(cast({name} as numeric) as pg_catalog.text)")
            }
            (_, _, "") => name.clone(),
            // A cast to text may be a user's function.
            (Some(Postgres), Type::String(None) | Type::Json, _) => {
                let text = format!("pg_catalog.concat({name})");
                let has_instants = self.type_name.contains("tstz") || self.type_name == "_timestamptz";
                let text = if has_instants { locals.spelled_our_way(&text) } else { text };
                format!("case when pg_catalog.num_nonnulls({name})::boolean then {text} end")
            }
            // Local time has an hour twice each year, and `unix_timestamp` does not pass through it.
            (Some(Mysql), Type::TimestampTz, _) => format!(
                "cast(if(cast({name} as char(4)) = '0000', '0000-00-00',
                         timestamp '1970-01-01 00:00:00' + interval unix_timestamp({name}) second) as char(64))"
            ),
            (Some(Mysql), ..) if is_moment => format!("cast({name} as char(64))"),
            (Some(Mysql), _, "bit") => format!("cast({name} as unsigned)"),
            // The server prints a FLOAT with six digits.
            (Some(Mysql), Type::Float32, _) => format!("{name} * 1e0"),
            (Some(Mssql), Type::TimestampTz, _) => {
                format!("convert(varchar(40), cast(switchoffset({name}, '+00:00') as datetime2(7)), 121)")
            }
            (Some(Mssql), _, "geography" | "geometry" | "hierarchyid") => format!("{name}.ToString()"),
            (Some(Mssql), _, "sql_variant") => variant_as_text(&name),
            (Some(Oracle), Type::TimestampTz, _) => {
                format!("to_char(sys_extract_utc({name}), 'YYYY-MM-DD HH24:MI:SS.FF9')")
            }
            (Some(Oracle), Type::Decimal(..), _) if column.annotations.measured => format!("to_char({name}, 'TM9')"),
            _ => name.clone(),
        };
        let longest = match ty {
            _ if !enforces_types(dialect) => None,
            Type::String(length) => length.map(|length| length as usize).filter(|length| *length <= LONGEST_BOUND),
            Type::Binary | Type::Json => None,
            Type::Decimal(..) if column.annotations.measured => None,
            _ => Some(LONGEST_PRINTED),
        };
        Field { name, value, longest }
    }
}

/// SQL Server's styles mean something else for each type. With none, a float has six digits and money two places.
fn variant_as_text(name: &str) -> String {
    let base = format!("cast(sql_variant_property({name}, 'BaseType') as sysname)");
    format!(
        "case when {base} in ('float', 'real') then convert(nvarchar(max), cast({name} as float), 3)
              when {base} in ('money', 'smallmoney') then convert(nvarchar(max), cast({name} as money), 2)
              when {base} in ('binary', 'varbinary') then convert(nvarchar(max), cast({name} as varbinary(8000)), 1)
              else convert(nvarchar(max), {name}, 121) end"
    )
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use super::*;

    #[test]
    fn the_types_of_systems_with_no_test_server_follow_their_documentation() {
        let other = |code| DataType::Other {
            data_type: odbc_api::sys::SqlDataType(code),
            column_size: None,
            decimal_digits: 7,
        };
        for (dialect, type_name, data_type, ty, is_measured) in [
            (Mssql, "datetimeoffset", other(-155), "timestamptz", true),
            (Mssql, "time", other(-154), "time", true),
            (Mssql, "datetime2", DataType::Timestamp { precision: 7 }, "timestamp", true),
            (Mssql, "money", DataType::Decimal { precision: 19, scale: 4 }, "decimal(19,4)", false),
            (Mssql, "nvarchar", DataType::WVarchar { length: None }, "string", false),
            (Mssql, "uniqueidentifier", other(-11), "string", false),
            (Oracle, "number", DataType::Double, "decimal(38,0)", true),
            (Oracle, "number", DataType::Decimal { precision: 5, scale: -2 }, "decimal(38,0)", true),
            (Oracle, "binary_double", DataType::Double, "float64", false),
            (Oracle, "date", DataType::Timestamp { precision: 0 }, "timestamp", false),
            (Db2, "decfloat", other(-360), "decimal(38,0)", true),
            (Db2, "blob", other(-98), "binary", false),
            (Db2, "varchar", DataType::Varchar { length: NonZeroUsize::new(8) }, "string(8)", false),
        ] {
            let described = Described { name: "c".into(), data_type, type_name: type_name.into(), is_computed: false };
            let column = described.column(Some(dialect));
            assert_eq!((column.ty.to_string().as_str(), column.annotations.measured), (ty, is_measured), "{type_name}");
        }
    }
}
