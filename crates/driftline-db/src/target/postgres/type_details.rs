//! What a column's type says beyond its size: its collation, and what the server would drop from its values. It asks
//! in plain SQL, so that it serves ODBC too.

use std::collections::HashMap;

use driftline_core::{Result, Type};
use driftline_ddl::Dialect;
use tokio_postgres::types::{Kind, Type as Pg};

use crate::literal::MOST_PLACES;
use crate::postgres::field::precision_and_scale;
use crate::target::fraction_limit;
use crate::{Limit, Literal, LiveColumn, LiveTable, Unit, Warehouse};

/// A length counts the four bytes of a value's header.
const HEADER: i32 = 4;
const NAME_BYTES: u32 = 63;
/// Each field's bit in the upper half of an interval's modifier, the least field first.
const FIELDS: [(u32, Unit); 6] =
    [(12, Unit::Second), (11, Unit::Minute), (10, Unit::Hour), (3, Unit::Day), (1, Unit::Month), (2, Unit::Year)];

const COLUMNS: &str = "
    select a.attname, a.atttypid, a.atttypmod, t.typtype, t.typname, n.nspname, c.collname
    from pg_catalog.pg_attribute a join pg_catalog.pg_type t on t.oid = a.atttypid
    left join pg_catalog.pg_collation c on c.oid = a.attcollation and a.attcollation <> t.typcollation
    left join pg_catalog.pg_namespace n on n.oid = c.collnamespace
    where a.attnum > 0 and a.attrelid = $table::pg_catalog.regclass";

/// Each type that the table's types are made of, with what it is a part of. Multiranges came with version 14.
const PARTS: &str = "
    with recursive part (whole, kind, place, oid, modifier) as (
        select 0::pg_catalog.oid, 'table'::pg_catalog.text, 0, atttypid, atttypmod from pg_catalog.pg_attribute
        where attnum > 0 and attrelid = $table::pg_catalog.regclass
        union
        select t.oid, inside.* from part join pg_catalog.pg_type t on t.oid = part.oid, lateral (
            select 'domain'::pg_catalog.text, 0, t.typbasetype, t.typtypmod where t.typtype = 'd'
            union all
            select 'array', 0, t.typelem, -1 where t.typtype = 'b' and t.typcategory = 'A' and t.typdelim = ','
            union all
            select 'range', 0, r.rngsubtype, -1 from pg_catalog.pg_range r where t.typtype in ('r', 'm')
            and t.oid in (r.rngtypid, (pg_catalog.to_jsonb(r) ->> 'rngmultitypid')::pg_catalog.oid)
            union all
            select 'record', attnum, atttypid, atttypmod from pg_catalog.pg_attribute
            where attrelid = t.typrelid and attnum > 0 and not attisdropped
        ) inside
    )
    select whole, kind, oid, modifier from part where whole <> 0 order by place";

/// A type with its modifier.
type Typed = (u32, i32);

/// By a type, the kind of type that it is and those that it is made of.
#[derive(Default)]
struct Parts(HashMap<u32, (String, Vec<Typed>)>);

pub(in crate::target) async fn add(warehouse: &dyn Warehouse, found: Option<LiveTable>) -> Result<Option<LiveTable>> {
    let Some(mut table) = found else { return Ok(None) };
    let name = Dialect::Postgres.text(&table.name.to_string());
    let rows = warehouse.query_own(&COLUMNS.replace("$table", &name)).await?;
    let mut types = Vec::new();
    for row in rows {
        let [Some(name), oid, modifier, kind, Some(type_name), schema, collation] = row.as_slice() else { continue };
        let place = table.columns.iter().position(|column| column.definition.name == *name);
        let (Some(place), Some(ty)) = (place, typed(oid, modifier)) else { continue };
        let definition = &mut table.columns[place].definition;
        if let (Some(schema), Some(collation)) = (schema, collation) {
            let [schema, collation] = [schema, collation].map(|name| Dialect::Postgres.quote(name));
            definition.attributes = format!(" COLLATE {schema}.{collation}");
        }
        if kind.as_deref() == Some("d") {
            definition.fixed_by = Some(format!("it would lose the rules of its domain `{type_name}`"));
        }
        types.push((place, ty));
    }
    let is_simple = |oid: u32| Pg::from_oid(oid).is_some_and(|ty| *ty.kind() == Kind::Simple);
    let mut parts = Parts::default();
    if !types.iter().all(|(_, (oid, _))| is_simple(*oid)) {
        for row in warehouse.query_own(&PARTS.replace("$table", &name)).await? {
            if let [Some(whole), Some(kind), oid, modifier] = row.as_slice()
                && let Ok(whole) = whole.parse()
            {
                parts.0.entry(whole).or_insert_with(|| (kind.clone(), Vec::new())).1.extend(typed(oid, modifier));
            }
        }
    }
    types.into_iter().for_each(|(place, ty)| parts.describe(&mut table.columns[place], ty));
    Ok(Some(table))
}

fn typed(oid: &Option<String>, modifier: &Option<String>) -> Option<Typed> {
    Some((oid.as_ref()?.parse().ok()?, modifier.as_ref()?.parse().ok()?))
}

impl Parts {
    /// The one type that a domain, an array or a range is made of. An array's modifier is that of its items.
    fn inside(&self, (oid, modifier): Typed, wanted: &str) -> Option<Typed> {
        let (_, parts) = self.0.get(&oid).filter(|(kind, _)| kind == wanted)?;
        parts.first().map(|(oid, own)| (*oid, modifier.max(*own)))
    }

    fn under_domains(&self, ty: Typed) -> Typed {
        self.inside(ty, "domain").map_or(ty, |base| self.under_domains(base))
    }

    fn describe(&self, LiveColumn { definition, limit, .. }: &mut LiveColumn, ty: Typed) {
        let mut ty = self.under_domains(ty);
        let mut holds = &definition.holds;
        if let (Type::List(held), Some(item)) = (holds, self.inside(ty, "array")) {
            holds = held;
            if self.inside(item, "domain").is_some() {
                definition.fixed_by.get_or_insert_with(|| "it would lose the rules of its items' domain".into());
            }
            ty = self.under_domains(item);
        }
        match Pg::from_oid(ty.0) {
            Some(Pg::NUMERIC) => definition.is_unsized = ty.1 < 0 && holds.is_number(),
            Some(own @ (Pg::MONEY | Pg::OID)) => definition.fixed_by = Some(format!("it would cease to be {own}")),
            _ => {}
        }
        let found = match (self.literal(ty), holds) {
            (Literal::Any, _) | (Literal::Chars(_), Type::String(Some(_))) => None,
            (literal, Type::String(_) | Type::Json) => Some(Limit::Literal(literal)),
            (Literal::Moment { places, .. }, _) => fraction_limit(places),
            (Literal::Places(kept), Type::Decimal(_, scale)) if kept < i32::from(*scale) => {
                Some(Limit::Step(10_u64.saturating_pow((i32::from(*scale) - kept).unsigned_abs())))
            }
            _ => None,
        };
        *limit = limit.take().or(found);
    }

    fn literal(&self, ty: Typed) -> Literal {
        let ty = self.under_domains(ty);
        let within = |kind| self.inside(ty, kind).map(|part| self.literal(part)).filter(|part| *part != Literal::Any);
        if let Some(item) = within("array") {
            return Literal::Array(Box::new(item));
        } else if let Some(bound) = within("range") {
            return Literal::Range(Box::new(bound));
        }
        match self.0.get(&ty.0) {
            Some((kind, fields)) if kind == "record" => {
                Literal::Record(fields.iter().map(|field| self.literal(*field)).collect())
            }
            _ => scalar(ty),
        }
    }
}

fn scalar((oid, modifier): Typed) -> Literal {
    let length = (modifier >= HEADER).then(|| (modifier - HEADER).unsigned_abs());
    let places = (modifier & 0xffff).unsigned_abs().min(MOST_PLACES);
    match Pg::from_oid(oid) {
        Some(Pg::NUMERIC) => precision_and_scale(modifier).map_or(Literal::Any, |(_, scale)| Literal::Places(scale)),
        Some(Pg::VARCHAR) => length.map_or(Literal::Any, Literal::Chars),
        Some(Pg::BPCHAR) if length.is_some() => Literal::Spaceless { padded: length },
        Some(Pg::NAME) => Literal::Bytes(NAME_BYTES),
        Some(Pg::CHAR) => Literal::Bytes(1),
        Some(Pg::JSONB) => Literal::Json { has_floats: false },
        Some(Pg::DATE) => Literal::Date,
        Some(Pg::TIME | Pg::TIMESTAMP) => Literal::Moment { places, drops_zone: true },
        Some(Pg::TIMETZ | Pg::TIMESTAMPTZ) => Literal::Moment { places, drops_zone: false },
        Some(Pg::INTERVAL) if modifier < 0 => Literal::Moment { places, drops_zone: false },
        Some(Pg::INTERVAL) => {
            let least = FIELDS.iter().find(|(bit, _)| (modifier >> (16 + bit)) & 1 == 1);
            Literal::Interval { least: least.map_or(Unit::Second, |(_, unit)| *unit), places }
        }
        _ => Literal::Any,
    }
}
