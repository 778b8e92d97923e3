//! What each of the database's types becomes, and how it is selected.

use driftline_core::{Column, Type};
use mysql_async::consts::{ColumnFlags, ColumnType};

const BINARY_CHARSET: u16 = 63;
/// More than clocks have gone back by in any zone since 1970.
pub(super) const CLOCK_CHANGE_SECONDS: i64 = 4 * 3600;

/// What more a column needs than to be selected by its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Plain,
    /// A signed or unsigned integer, by whose ranges a table can be split.
    Integer,
    Bits,
    /// A decimal declared with more than 38 digits.
    WideDecimal,
    /// A `TIME`, which is also a span of up to 838 hours either way.
    Span,
    /// A `TIMESTAMP`, which the server would give in the session's zone, where an hour can come twice.
    Instant,
    Geometry,
    /// Text in a character set that has bytes with no character, which the server turns into `?`.
    Legacy,
    /// A type of which Driftline knows only its text.
    Unknown,
}

/// A column with the way to read it.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    /// Its quoted name.
    pub sql: String,
    pub form: Form,
}

impl Field {
    pub(crate) fn value(&self) -> String {
        let name = &self.sql;
        match self.form {
            Form::Plain | Form::Integer | Form::WideDecimal | Form::Legacy => name.clone(),
            // A zero date gives 0 or null, depending on the server.
            Form::Instant => format!("if({name} is null, null, coalesce(unix_timestamp({name}), 0))"),
            Form::Bits => format!("cast({name} as unsigned)"),
            Form::Span | Form::Unknown => format!("cast({name} as char)"),
            // What follows an SRID has its longitude first. A column added to a filled table can hold empty values.
            Form::Geometry => format!(
                "case when length({name}) > 4
                     then coalesce(if(st_srid({name}) = 0, {text}, concat('SRID=', st_srid({name}), ';', {text})), hex({name}))
                     else hex({name}) end",
                text = format_args!("st_astext({name} /*!80001 , 'axis-order=long-lat' */)")
            ),
        }
    }

    /// A condition that is true of a value that does not survive the server's conversion to UTF-8.
    pub(crate) fn loss(&self) -> Option<String> {
        let others = |text: &str| format!("char_length(replace({text}, '?', ''))");
        let converted = format!("convert({} using utf8mb4)", self.sql);
        (self.form == Form::Legacy).then(|| format!("{} < {}", others(&converted), others(&self.sql)))
    }
}

/// `db_type` is spelled as in the catalogue: `int(10) unsigned`.
pub(crate) fn column(name: String, db_type: String, charset: Option<&str>) -> (Column, Form) {
    let base = db_type.split(['(', ' ']).next().unwrap_or_default();
    let sizes = db_type.split(['(', ')']).nth(1).unwrap_or_default();
    let mut sizes = sizes.split(',').map(|size| size.parse::<u32>().ok());
    let size = sizes.next().flatten();
    let places = sizes.next().flatten().unwrap_or(0);
    let is_unsigned = db_type.contains(" unsigned");
    let is_complete = |charset: &str| charset.starts_with("utf") || ["latin1", "ucs2"].contains(&charset);
    let text = if charset.is_none_or(is_complete) { Form::Plain } else { Form::Legacy };
    let (ty, form) = match (base, is_unsigned) {
        ("tinyint", _) | ("smallint", false) => (Type::Int16, Form::Integer),
        ("smallint" | "mediumint", _) | ("int", false) => (Type::Int32, Form::Integer),
        ("int", true) | ("bigint", false) => (Type::Int64, Form::Integer),
        ("bigint", true) => (Type::Decimal(20, 0), Form::Integer),
        ("year", _) => (Type::Int16, Form::Plain),
        ("bit", _) if size == Some(1) => (Type::Boolean, Form::Bits),
        ("bit", _) if size.is_some_and(|bits| bits < 64) => (Type::Int64, Form::Bits),
        ("bit", _) => (Type::Decimal(20, 0), Form::Bits),
        ("decimal", _) => match size.and_then(|digits| Type::decimal(digits.saturating_sub(places), places)) {
            Some(ty) => (ty, Form::Plain),
            None => (Type::Decimal(38, places.min(38) as u8), Form::WideDecimal),
        },
        ("float", _) => (Type::Float32, Form::Plain),
        ("double", _) => (Type::Float64, Form::Plain),
        ("date", _) => (Type::Date, Form::Plain),
        ("datetime", _) => (Type::Timestamp, Form::Plain),
        ("timestamp", _) => (Type::TimestampTz, Form::Instant),
        ("time", _) => (Type::Time, Form::Span),
        ("json", _) => (Type::Json, Form::Plain),
        ("char" | "varchar", _) => (Type::String(size.filter(|length| *length > 0)), text),
        ("tinytext" | "text" | "mediumtext" | "longtext", _) => (Type::TEXT, text),
        ("enum" | "set", _) => (Type::TEXT, Form::Plain),
        ("binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "vector", _) => {
            (Type::Binary, Form::Plain)
        }
        _ if ["geom", "point", "linestring", "polygon"].iter().any(|word| base.contains(word)) => {
            (Type::TEXT, Form::Geometry)
        }
        _ => (Type::TEXT, Form::Unknown),
    };
    let mut column = Column::new(name, ty);
    column.annotations.measured = matches!(form, Form::WideDecimal | Form::Span);
    column.db_type = Some(db_type);
    (column, form)
}

/// The type of a query's column, as the catalogue would spell it. Only a stored column's length can be relied on.
pub(crate) fn result_type(result: &mysql_async::Column, is_stored: bool) -> String {
    use ColumnType as T;
    let flags = result.flags();
    let length = result.column_length();
    let places = u32::from(result.decimals());
    let is_unsigned = flags.contains(ColumnFlags::UNSIGNED_FLAG);
    let integer = |name: &str| format!("{name}{}", if is_unsigned { " unsigned" } else { "" });
    match result.column_type() {
        T::MYSQL_TYPE_TINY => integer("tinyint"),
        T::MYSQL_TYPE_SHORT => integer("smallint"),
        T::MYSQL_TYPE_INT24 => integer("mediumint"),
        T::MYSQL_TYPE_LONG => integer("int"),
        T::MYSQL_TYPE_LONGLONG => integer("bigint"),
        T::MYSQL_TYPE_DECIMAL | T::MYSQL_TYPE_NEWDECIMAL => {
            // The length counts the sign and the point.
            let digits = length.saturating_sub(u32::from(!is_unsigned) + u32::from(places > 0));
            format!("decimal({digits},{places})")
        }
        T::MYSQL_TYPE_BIT => format!("bit({length})"),
        T::MYSQL_TYPE_YEAR => "year".into(),
        T::MYSQL_TYPE_FLOAT => "float".into(),
        T::MYSQL_TYPE_DOUBLE => "double".into(),
        T::MYSQL_TYPE_DATE | T::MYSQL_TYPE_NEWDATE => "date".into(),
        T::MYSQL_TYPE_DATETIME => "datetime".into(),
        T::MYSQL_TYPE_TIMESTAMP => "timestamp".into(),
        T::MYSQL_TYPE_TIME => "time".into(),
        T::MYSQL_TYPE_JSON => "json".into(),
        T::MYSQL_TYPE_GEOMETRY => "geometry".into(),
        T::MYSQL_TYPE_NULL => "text".into(),
        _ if result.character_set() == BINARY_CHARSET => "blob".into(),
        _ if flags.intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG) => "text".into(),
        // The length is in bytes of utf8mb4.
        T::MYSQL_TYPE_STRING | T::MYSQL_TYPE_VAR_STRING if is_stored => {
            format!("varchar({})", length / 4)
        }
        _ => "text".into(),
    }
}
