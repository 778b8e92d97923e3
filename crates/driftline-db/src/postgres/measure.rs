//! Has the server find the types that are not declared: the digits of numerics, and the shape of arrays.

use driftline_core::{Result, Type, Warning};

use super::connection::Connection;
use super::decode::Format;
use super::field::{Cast, Field};
use super::pieces::Piece;
use super::snapshot::Server;
use super::sql::operator;
use crate::measure::{Digits, retyped};

/// The version that brought `min_scale`.
const MIN_SCALE: u32 = 13;

/// The greatest of each over a column's values, or `None` if it has none. Those of two pieces merge by `max`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Extent {
    whole: Option<i32>,
    places: Option<i32>,
    /// Without trailing zeros.
    needed_places: Option<i32>,
    /// 1 for an array that a list cannot stand for.
    not_a_list: Option<i32>,
}

impl Extent {
    pub(super) fn max(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            places: self.places.max(other.places),
            needed_places: self.needed_places.max(other.needed_places),
            not_a_list: self.not_a_list.max(other.not_a_list),
        }
    }

    /// Gives the field its type, and a warning if that is text. Values that `may_change` before they are read
    /// come as text, so that one that no longer fits is not lost. What was text in an `earlier` scan stays so.
    pub(super) fn settle(self, field: &mut Field, may_change: bool, earlier: Option<&Type>) -> Option<Warning> {
        let mut why = None;
        let was_text = earlier == Some(&Type::TEXT);
        let had_texts = earlier == Some(&Type::List(Box::new(Type::TEXT)));
        if self.not_a_list == Some(1) || (field.is_array && was_text) {
            field.is_array = false;
            field.settle(Type::TEXT, Format::Text, Cast::Print);
            why = Some("arrays with several dimensions or a lower bound other than 1");
        } else if field.is_unsized {
            let count = |digits: Option<i32>| digits.unwrap_or(0).unsigned_abs();
            let with = |places| Digits { whole: count(self.whole), places: count(places) }.to_type();
            let ty = match with(self.places) {
                _ if was_text || had_texts => Type::TEXT,
                ty if ty.is_number() => ty,
                _ => with(self.needed_places),
            };
            let (format, cast) = match Format::of_number(&ty) {
                Format::Text => (Format::Text, Cast::To("text")),
                _ if may_change => (Format::NumericText, Cast::To("text")),
                format => (format, Cast::None),
            };
            why = (!ty.is_number()).then_some("numbers that need more than 38 digits");
            field.settle(ty, format, cast);
            field.column.annotations.untyped = self.whole.is_none();
        }
        why.map(|why| retyped(format!("column `{}` is copied as text, as it holds {why}", field.column.name)))
    }
}

/// One extent for each of the fields.
pub(super) async fn measure(
    connection: &Connection,
    server: &Server,
    piece: &Piece,
    fields: &[&Field],
) -> Result<Vec<Extent>> {
    let needed = if server.version >= MIN_SCALE { "min_scale" } else { "scale" };
    let aggregates = fields.iter().map(|field| aggregates(field, needed)).collect::<Vec<_>>().join(", ");
    piece.guard.enter(connection).await?;
    let found: Vec<Option<i32>> =
        connection.value(&format!("array[{aggregates}]::pg_catalog.int4[] {}", piece.rows(None))).await?;
    let extent =
        |&[whole, places, needed_places, not_a_list]: &[_; 4]| Extent { whole, places, needed_places, not_a_list };
    Ok(found.as_chunks().0.iter().map(extent).collect())
}

/// The scale of NaN and of the infinities is null, which keeps them out.
fn aggregates(field: &Field, needed: &str) -> String {
    let name = &field.name;
    let greatest = |of: &dyn Fn(&str) -> String| match (field.is_unsized, field.is_array) {
        (false, _) => "null::pg_catalog.numeric".into(),
        (true, false) => format!("pg_catalog.max({})", of(name)),
        (true, true) => format!(
            "pg_catalog.max((select pg_catalog.max({}) from pg_catalog.unnest({name}) as items (item)))",
            of("item")
        ),
    };
    let size = greatest(&|x| format!("case when pg_catalog.scale({x}) is not null then pg_catalog.abs({x}) end"));
    let [places, needed] = ["scale", needed].map(|scale| greatest(&|x| format!("pg_catalog.{scale}({x})")));
    let differs = operator("<>");
    let not_a_list = match field.is_array {
        true => format!(
            "pg_catalog.max((pg_catalog.array_ndims({name}) {differs} 1
                             or pg_catalog.array_lower({name}, 1) {differs} 1)::pg_catalog.int4)"
        ),
        false => "null".into(),
    };
    let whole = format!("pg_catalog.length(pg_catalog.ltrim(pg_catalog.trunc({size})::pg_catalog.text, '0'))");
    format!("{whole}, {places}, {needed}, {not_a_list}")
}
