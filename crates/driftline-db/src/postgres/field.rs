//! How each of PostgreSQL's types is asked for, and what it becomes.

use driftline_core::{Column, Result, Type};
use tokio_postgres::types::Type as Pg;

use super::catalogue::{self, Attribute, Catalogue, Types, bare_default};
use super::decode::Format;
use super::locals::Locals;
use super::sql::{identifier, operator};
use crate::measure::UNSIZED;

/// Lesser numbers are those of the server's own types.
pub(super) const FIRST_USER_OID: u32 = 16_384;

/// A type's modifier counts the four bytes of a value's header.
const HEADER: i32 = 4;

/// What the server does to a value before it sends it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cast {
    None,
    To(&'static str),
    /// The type's own output, which a cast to `text` is not for all types.
    Print,
}

/// A column with the way to read it. For an array, `format` and `cast` are those of its items.
#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub column: Column,
    /// Its quoted name in our SQL.
    pub name: String,
    pub format: Format,
    pub cast: Cast,
    pub is_array: bool,
    /// It holds numerics whose declared size no decimal has.
    pub is_unsized: bool,
    /// Its type under any domains, as the server describes a result.
    pub base_oid: u32,
    /// The type of its values or items under any domains, with its modifier, and its labels if it is an enum.
    pub value_oid: u32,
    pub modifier: i32,
    pub labels: Option<Vec<String>>,
    /// Its own or its domain's, as SQL.
    pub default: Option<String>,
    /// If this changes, the column's values may all have, though no row was written.
    pub definition: String,
}

impl Field {
    /// Only a stored table enforces its constraints.
    fn new(attribute: &Attribute, types: &Types, money_places: u8, is_stored: bool) -> Self {
        let mut not_null = attribute.not_null;
        let mut default = attribute.default.as_ref();
        let domains = |oid| std::iter::successors(types.get(&oid), |entry| types.get(&entry.base?));
        let under_domains = |oid, modifier: i32| {
            domains(oid).fold((oid, modifier), |(oid, m), entry| (entry.base.unwrap_or(oid), m.max(entry.modifier)))
        };
        for domain in domains(attribute.type_oid).filter(|_| is_stored) {
            not_null |= domain.not_null;
            default = default.or(domain.default.as_ref());
        }
        let (base_oid, modifier) = under_domains(attribute.type_oid, attribute.modifier);
        let item = types.get(&base_oid).and_then(|entry| entry.item);
        let (oid, modifier) = item.map_or((base_oid, modifier), |item| under_domains(item, modifier));
        let labels = types.get(&oid).and_then(|entry| entry.labels.as_ref());
        let as_text = Scalar {
            ty: Type::TEXT,
            format: Format::Text,
            cast: if labels.is_some() { Cast::None } else { Cast::Print },
        };
        let Scalar { ty, format, cast } = scalar(oid, modifier, money_places).unwrap_or(as_text);
        let is_unsized = oid == Pg::NUMERIC.oid() && declared_decimal(modifier).is_none();

        let mut column = Column::new(&attribute.name, if item.is_some() { Type::List(Box::new(ty)) } else { ty });
        column.nullable = !(not_null && is_stored);
        column.key = attribute.is_key;
        column.db_type = Some(attribute.type_name.clone());
        column.default = default.and_then(|default| bare_default(default));
        column.comment.clone_from(&attribute.comment);
        column.annotations.measured = is_unsized || item.is_some();
        let definition = format!("{} {} {oid} {labels:?}", attribute.number, attribute.name);
        Self {
            column,
            name: identifier(&attribute.name),
            format,
            cast,
            is_array: item.is_some(),
            is_unsized,
            base_oid,
            value_oid: oid,
            modifier,
            labels: labels.cloned(),
            default: default.cloned(),
            definition,
        }
    }

    /// Sets the type of its values, or of its items.
    pub(crate) fn set_type(&mut self, ty: Type) {
        self.column.ty = if self.is_array { Type::List(Box::new(ty)) } else { ty };
    }

    pub(super) fn settle(&mut self, ty: Type, format: Format, cast: Cast) {
        self.set_type(ty);
        self.format = format;
        self.cast = cast;
    }

    /// Whether the server prints it in a way that its settings may change.
    pub(super) fn follows_settings(&self) -> bool {
        let plain = [Pg::INET, Pg::CIDR, Pg::MACADDR, Pg::BIT, Pg::VARBIT, Pg::TS_VECTOR, Pg::XML, Pg::TIMETZ];
        self.cast == Cast::Print && !plain.iter().any(|ty| ty.oid() == self.value_oid)
    }

    /// Whether a value may come to print otherwise while its row and [`Self::definition`] stay as they are: one of a
    /// user's composite or range, or the name of an object.
    pub(super) fn follows_catalogue(&self) -> bool {
        self.cast == Cast::Print
            && Pg::from_oid(self.value_oid).map_or(self.value_oid >= FIRST_USER_OID, |ty| ty.name().starts_with("reg"))
    }

    /// `locals` are given where the statement runs under the database's own spellings.
    pub(super) fn expression(&self, locals: Option<&Locals>) -> String {
        let name = &self.name;
        let brackets = if self.is_array { "[]" } else { "" };
        match self.cast {
            Cast::None => name.clone(),
            Cast::To(ty) => format!("{name}::pg_catalog.{ty}{brackets}"),
            Cast::Print => {
                let mut text = format!("pg_catalog.concat({name})");
                if let Some(locals) = locals.filter(|_| self.follows_settings()) {
                    text = locals.spelled_our_way(&text);
                }
                // `is not null` would fail for a composite with a field that is null.
                let is_present = format!("pg_catalog.num_nulls({name}) {} 0", operator("="));
                format!("case when {is_present} then {text}::pg_catalog.text{brackets} end")
            }
        }
    }

    pub(super) fn wire_format(&self) -> Format {
        if self.is_array { Format::List(Box::new(self.format.clone())) } else { self.format.clone() }
    }
}

pub(crate) async fn fields(
    connection: &impl Catalogue,
    attributes: &[Attribute],
    money_places: u8,
    is_stored: bool,
) -> Result<Vec<Field>> {
    let oids = attributes.iter().map(|column| column.type_oid);
    let unknown: Vec<_> = oids.filter(|oid| scalar(*oid, -1, 0).is_none()).collect();
    let types = catalogue::types(connection, &unknown).await?;
    Ok(attributes.iter().map(|attribute| Field::new(attribute, &types, money_places, is_stored)).collect())
}

/// What a built-in type becomes, and how it is sent.
struct Scalar {
    ty: Type,
    format: Format,
    cast: Cast,
}

fn scalar(oid: u32, modifier: i32, money_places: u8) -> Option<Scalar> {
    let sent = |ty, format| Scalar { ty, format, cast: Cast::None };
    let decimal = |ty: Type, cast| Scalar { format: Format::of_number(&ty), ty, cast };
    Some(match Pg::from_oid(oid)? {
        Pg::BOOL => sent(Type::Boolean, Format::Boolean),
        Pg::INT2 => sent(Type::Int16, Format::Int16),
        Pg::INT4 => sent(Type::Int32, Format::Int32),
        Pg::INT8 => sent(Type::Int64, Format::Int64),
        Pg::OID => Scalar { ty: Type::Int64, format: Format::Int64, cast: Cast::To("int8") },
        Pg::FLOAT4 => sent(Type::Float32, Format::Float32),
        Pg::FLOAT8 => sent(Type::Float64, Format::Float64),
        Pg::NUMERIC => decimal(declared_decimal(modifier).unwrap_or(UNSIZED), Cast::None),
        Pg::MONEY => decimal(Type::Decimal(19, money_places), Cast::To("numeric")),
        Pg::TEXT | Pg::NAME => sent(Type::TEXT, Format::Text),
        Pg::VARCHAR | Pg::BPCHAR => {
            sent(Type::String((modifier > HEADER).then(|| (modifier - HEADER).unsigned_abs())), Format::Text)
        }
        Pg::BYTEA => sent(Type::Binary, Format::Bytes),
        Pg::UUID => sent(Type::TEXT, Format::Uuid),
        Pg::JSON => sent(Type::Json, Format::Text),
        Pg::JSONB => sent(Type::Json, Format::Jsonb),
        Pg::DATE => sent(Type::Date, Format::Date),
        Pg::TIME => sent(Type::Time, Format::Time),
        Pg::TIMESTAMP => sent(Type::Timestamp, Format::Timestamp),
        Pg::TIMESTAMPTZ => sent(Type::TimestampTz, Format::Instant),
        _ => return None,
    })
}

/// A numeric's modifier holds the precision in its upper half, and the scale in its lowest 11 bits, with a sign.
pub(crate) fn precision_and_scale(modifier: i32) -> Option<(i32, i32)> {
    let packed = (modifier >= HEADER).then(|| modifier - HEADER)?;
    Some((packed >> 16, ((packed & 0x7ff) ^ 0x400) - 0x400))
}

fn declared_decimal(modifier: i32) -> Option<Type> {
    let (precision, scale) = precision_and_scale(modifier)?;
    Type::decimal((precision - scale).max(0).unsigned_abs(), scale.max(0).unsigned_abs())
}
