//! Column types, their spellings and their Arrow forms.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, TimeUnit};
use serde::{Deserialize, Serialize};

/// The most digits that a decimal holds.
pub const MAX_DECIMAL_DIGITS: u8 = 38;

/// The type of a column. `Display` and `FromStr` use the spelling of contracts.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum Type {
    /// True or false.
    Boolean,
    /// A 16-bit integer.
    Int16,
    /// A 32-bit integer.
    Int32,
    /// A 64-bit integer.
    Int64,
    /// A 32-bit float.
    Float32,
    /// A 64-bit float.
    Float64,
    /// An exact number: its digits in all, and those after the point.
    Decimal(u8, u8),
    /// Text, with its greatest length in characters if it has one.
    String(Option<u32>),
    /// Bytes.
    Binary,
    /// A calendar day.
    Date,
    /// A time of day, in microseconds.
    Time,
    /// A date and time with no zone, in microseconds.
    Timestamp,
    /// An instant, in microseconds of UTC.
    TimestampTz,
    /// JSON text.
    Json,
    /// A list of one type.
    List(Box<Type>),
    /// Named fields.
    Struct(Vec<(String, Type)>),
    /// A list's item or a struct's field that has held only nulls. It takes the first type that arrives.
    Null,
}

#[doc(hidden)]
impl Type {
    pub const TEXT: Type = Type::String(None);

    pub fn to_arrow(&self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal(precision, scale) => DataType::Decimal128(*precision, scale.cast_signed()),
            Self::String(_) | Self::Json | Self::Null => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Time => DataType::Time64(TimeUnit::Microsecond),
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
            Self::TimestampTz => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
            Self::List(item) => DataType::List(Arc::new(Field::new("element", item.to_arrow(), true))),
            Self::Struct(fields) => {
                DataType::Struct(fields.iter().map(|(name, ty)| Field::new(name, ty.to_arrow(), true)).collect())
            }
        }
    }

    /// The type that holds an Arrow type's values. What has no counterpart is text.
    pub fn from_arrow(data_type: &DataType) -> Self {
        use DataType as D;
        match data_type {
            D::Boolean => Self::Boolean,
            D::Int8 | D::UInt8 | D::Int16 => Self::Int16,
            D::UInt16 | D::Int32 => Self::Int32,
            D::UInt32 | D::Int64 => Self::Int64,
            D::UInt64 => Self::Decimal(20, 0),
            D::Float16 | D::Float32 => Self::Float32,
            D::Float64 => Self::Float64,
            D::Decimal32(p, s) | D::Decimal64(p, s) | D::Decimal128(p, s) | D::Decimal256(p, s) => {
                let whole = (i32::from(*p) - i32::from(*s)).max(0);
                Self::decimal(whole.unsigned_abs(), (*s).max(0).unsigned_abs().into()).unwrap_or(Self::TEXT)
            }
            D::Binary | D::LargeBinary | D::BinaryView | D::FixedSizeBinary(_) => Self::Binary,
            D::Date32 | D::Date64 => Self::Date,
            D::Time32(_) | D::Time64(_) => Self::Time,
            D::Timestamp(_, None) => Self::Timestamp,
            D::Timestamp(_, Some(_)) => Self::TimestampTz,
            D::Dictionary(_, values) => Self::from_arrow(values),
            D::RunEndEncoded(_, values) => Self::from_arrow(values.data_type()),
            D::List(item)
            | D::LargeList(item)
            | D::ListView(item)
            | D::LargeListView(item)
            | D::FixedSizeList(item, _)
            | D::Map(item, _) => Self::List(Box::new(Self::from_arrow(item.data_type()))),
            D::Struct(fields) => {
                Self::Struct(fields.iter().map(|f| (f.name().clone(), Self::from_arrow(f.data_type()))).collect())
            }
            _ => Self::TEXT,
        }
    }

    /// The decimal with this many digits before and after the point, if there is one.
    pub fn decimal(whole_digits: u32, places: u32) -> Option<Self> {
        let precision = u8::try_from(whole_digits.saturating_add(places).max(1)).ok()?;
        (precision <= MAX_DECIMAL_DIGITS).then_some(Self::Decimal(precision, places as u8))
    }

    /// The digits before and after the point that an integer or decimal can need.
    pub fn digits(&self) -> Option<(u32, u32)> {
        match self {
            Self::Int16 => Some((5, 0)),
            Self::Int32 => Some((10, 0)),
            Self::Int64 => Some((19, 0)),
            Self::Decimal(precision, scale) => Some((u32::from(precision - scale), u32::from(*scale))),
            _ => None,
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int16 | Self::Int32 | Self::Int64)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float32 | Self::Float64)
    }

    pub fn has_float32(&self) -> bool {
        match self {
            Self::List(item) => item.has_float32(),
            Self::Struct(fields) => fields.iter().any(|(_, ty)| ty.has_float32()),
            _ => *self == Self::Float32,
        }
    }

    pub fn is_number(&self) -> bool {
        self.is_float() || self.digits().is_some()
    }

    pub fn has_date(&self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampTz)
    }

    /// Whether values are kept as they were written.
    pub fn is_textual(&self) -> bool {
        matches!(self, Self::String(_) | Self::Binary | Self::Json)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("boolean"),
            Self::Int16 => f.write_str("int16"),
            Self::Int32 => f.write_str("int32"),
            Self::Int64 => f.write_str("int64"),
            Self::Float32 => f.write_str("float32"),
            Self::Float64 => f.write_str("float64"),
            Self::Decimal(precision, scale) => write!(f, "decimal({precision},{scale})"),
            Self::String(None) => f.write_str("string"),
            Self::String(Some(length)) => write!(f, "string({length})"),
            Self::Binary => f.write_str("binary"),
            Self::Date => f.write_str("date"),
            Self::Time => f.write_str("time"),
            Self::Timestamp => f.write_str("timestamp"),
            Self::TimestampTz => f.write_str("timestamptz"),
            Self::Json => f.write_str("json"),
            Self::Null => f.write_str("null"),
            Self::List(item) => write!(f, "list<{item}>"),
            Self::Struct(fields) => {
                f.write_str("struct<")?;
                for (index, (name, ty)) in fields.iter().enumerate() {
                    let comma = if index == 0 { "" } else { ", " };
                    if !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
                        write!(f, "{comma}{name}: {ty}")?;
                    } else {
                        write!(f, "{comma}\"{}\": {ty}", name.replace('"', "\"\""))?;
                    }
                }
                f.write_str(">")
            }
        }
    }
}

impl FromStr for Type {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text, 0)
    }
}

impl From<Type> for String {
    fn from(ty: Type) -> Self {
        ty.to_string()
    }
}

impl TryFrom<String> for Type {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

fn parse(text: &str, depth: usize) -> Result<Type, String> {
    let text = text.trim();
    let Some((outer, inner)) = text.strip_suffix('>').and_then(|rest| rest.split_once('<')) else {
        return if depth > 0 && text == "null" { Ok(Type::Null) } else { parse_scalar(text) };
    };
    if depth > 100 {
        return Err("a type may nest at most 100 levels".into());
    }
    match outer.trim().to_ascii_lowercase().as_str() {
        "list" | "array" => Ok(Type::List(Box::new(parse(inner, depth + 1)?))),
        "struct" => {
            let fields = split_outside_brackets(inner, ',').into_iter().map(|field| {
                let [name, ty] = split_outside_brackets(field, ':')[..] else {
                    return Err(format!("`{}` is not a struct field: write `name: type`", field.trim()));
                };
                let name = name.trim();
                let quoted = name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
                Ok((quoted.map_or_else(|| name.into(), |name| name.replace("\"\"", "\"")), parse(ty, depth + 1)?))
            });
            fields.collect::<Result<_, _>>().map(Type::Struct)
        }
        _ => Err(format!("unknown type `{text}`")),
    }
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut quoted) = (0, false);
    text.split(|c| {
        match c {
            '"' => quoted = !quoted,
            '<' | '(' if !quoted => depth += 1,
            '>' | ')' if !quoted => depth -= 1,
            _ => {}
        }
        c == separator && depth == 0 && !quoted
    })
    .collect()
}

fn parse_scalar(text: &str) -> Result<Type, String> {
    let lower = text.to_ascii_lowercase();
    let (before, rest) = lower.split_once('(').unwrap_or((&lower, ")"));
    let (arguments, after) = rest.split_once(')').ok_or_else(|| format!("`{text}` lacks its closing bracket"))?;
    let name = before.split_whitespace().chain(after.split_whitespace()).collect::<Vec<_>>().join(" ");
    let sizes = arguments
        .split(',')
        .map(str::trim)
        .filter(|size| !size.is_empty() && *size != "max")
        .map(|size| size.parse::<u32>().map_err(|_| format!("`{size}` in `{text}` is not a size")))
        .collect::<Result<Vec<_>, _>>()?;
    Ok(match (name.as_str(), sizes.as_slice()) {
        ("boolean" | "bool", []) => Type::Boolean,
        ("int16" | "smallint" | "tinyint" | "int2" | "short", []) => Type::Int16,
        ("int32" | "int" | "integer" | "int4", []) => Type::Int32,
        ("int64" | "bigint" | "int8" | "long", []) => Type::Int64,
        ("float32" | "real" | "float4", []) => Type::Float32,
        ("float64" | "double" | "double precision" | "float" | "float8", []) => Type::Float64,
        ("decimal" | "numeric" | "number" | "dec", sizes) => {
            let decimal = match *sizes {
                [precision] if precision > 0 => Type::decimal(precision, 0),
                [precision, scale] if precision > 0 && scale <= precision => Type::decimal(precision - scale, scale),
                _ => None,
            };
            decimal.ok_or_else(|| format!("`{text}` needs 1 to 38 digits and no more places, as in decimal(18,2)"))?
        }
        (
            "string" | "text" | "varchar" | "nvarchar" | "varchar2" | "nvarchar2" | "char" | "nchar" | "character"
            | "character varying" | "clob" | "uuid",
            [] | [1..=u32::MAX],
        ) => Type::String(sizes.first().copied()),
        ("binary" | "varbinary" | "bytea" | "blob" | "bytes", [] | [_]) => Type::Binary,
        ("date", []) => Type::Date,
        ("time" | "time without time zone", [] | [_]) => Type::Time,
        ("timestamp" | "datetime" | "datetime2" | "timestamp_ntz" | "timestamp without time zone", [] | [_]) => {
            Type::Timestamp
        }
        ("timestamptz" | "timestamp_tz" | "datetimeoffset" | "timestamp with time zone", [] | [_]) => Type::TimestampTz,
        ("json" | "jsonb" | "variant", []) => Type::Json,
        _ => return Err(format!("unknown type `{text}`")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_come_back() {
        for text in ["int16", "decimal(18,2)", "string(8)", r#"list<struct<a: decimal(5,1), "b, c:""": list<date>>>"#] {
            assert_eq!(text.parse::<Type>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn sql_spellings_are_understood() {
        for (text, expected) in [
            ("VARCHAR (20)", "string(20)"),
            ("nvarchar(max)", "string"),
            ("Numeric(7)", "decimal(7,0)"),
            ("double  precision", "float64"),
            ("timestamp(3) with time zone", "timestamptz"),
        ] {
            assert_eq!(text.parse::<Type>().unwrap().to_string(), expected);
        }
    }

    #[test]
    fn impossible_types_are_errors() {
        for text in ["decimal(39,0)", "decimal(2,3)", "string(0)", "string(x)", "int64(", "struct<a>", "strng"] {
            assert!(text.parse::<Type>().is_err(), "{text}");
        }
    }
}
