//! The pieces that give the rows of logged keys, and those that have the server read the log's own values back.

use driftline_core::Result;

use super::field::{FIRST_USER_OID, Field};
use super::pieces::Piece;
use super::sql::{literal, operator};
use crate::Logged;
use crate::logged::{Values, cells_of};

/// Of the values in one statement.
const BATCH_BYTES: usize = 512 << 10;

/// The versions, and then the rows of the keys. `fields` are all of the table's.
pub(super) fn pieces(whole: &Piece, fields: &[Field], selected: &[usize], changes: &Logged) -> Result<Vec<Piece>> {
    let versions = changes.versions.iter().map(|change| &change.values);
    let value =
        |at: usize| if changes.has_kept_values { cell_or_kept(whole, fields, at) } else { cell(&fields[at], at) };
    let mut pieces = selecting(whole, selected.iter().map(|at| (&fields[*at], value(*at))), versions);
    let key: Vec<&Field> = fields.iter().filter(|field| field.column.key).collect();
    for keys in batches(changes.keys.iter().map(|change| &change.values)) {
        let mut piece = whole.clone();
        piece.conditions.push(has_one_of(&key, &keys)?);
        pieces.push(piece);
    }
    Ok(pieces)
}

/// Each field has its position among a row's values.
pub(super) fn given<'a>(
    whole: &Piece,
    fields: impl Iterator<Item = (&'a Field, usize)>,
    rows: impl Iterator<Item = &'a Values>,
) -> Vec<Piece> {
    selecting(whole, fields.map(|(field, at)| (field, cell(field, at))), rows)
}

/// Each field has the SQL for its value.
fn selecting<'a>(
    whole: &Piece,
    fields: impl Iterator<Item = (&'a Field, String)>,
    rows: impl Iterator<Item = &'a Values>,
) -> Vec<Piece> {
    let list: Vec<String> = fields.map(|(field, value)| format!("{value} as {}", field.name)).collect();
    let piece = |rows: Vec<&str>| {
        Piece::whole(whole.guard.clone(), format!("(select {} from {}) as given", list.join(", "), elements(&rows)))
    };
    batches(rows).into_iter().map(piece).collect()
}

fn batches<'a>(rows: impl Iterator<Item = &'a Values>) -> Vec<Vec<&'a str>> {
    let mut batches: Vec<Vec<&str>> = Vec::new();
    let mut bytes = 0;
    for row in rows {
        bytes += row.len();
        match batches.last_mut() {
            Some(batch) if bytes <= BATCH_BYTES => batch.push(row),
            _ => {
                bytes = row.len();
                batches.push(vec![row]);
            }
        }
    }
    batches
}

fn elements(rows: &[&str]) -> String {
    let document = literal(&format!("[{}]", rows.join(",")));
    format!("pg_catalog.jsonb_array_elements({document}::pg_catalog.jsonb) as driftline_rows (driftline_row)")
}

fn type_name(field: &Field) -> &str {
    field.column.db_type.as_deref().unwrap_or("pg_catalog.text")
}

fn cell(field: &Field, at: usize) -> String {
    format!("(driftline_row {} {at})::{}", operator("->>"), type_name(field))
}

/// A large value that a version has kept is in the table's own row.
fn cell_or_kept(whole: &Piece, fields: &[Field], at: usize) -> String {
    let mut row = whole.clone();
    row.conditions.extend(fields.iter().enumerate().filter(|(_, field)| field.column.key).map(is_same));
    let is_kept = format!("(driftline_row {} {at}) {} 'true'", operator("->"), operator("="));
    format!(
        "case when {is_kept} then (select {} {}) else {} end",
        fields[at].name,
        row.rows(None),
        cell(&fields[at], at)
    )
}

/// An extension's type brings its own operator, and only that can use the index.
fn equals(field: &Field) -> String {
    if field.base_oid < FIRST_USER_OID { operator("=") } else { "=".into() }
}

/// Whether the column has the value at this position, in brackets.
fn is_same((at, field): (usize, &Field)) -> String {
    format!("({} {} {})", field.name, equals(field), cell(field, at))
}

/// In brackets.
fn has_one_of(key: &[&Field], keys: &[&str]) -> Result<String> {
    if let [only] = key
        && !only.is_array
    {
        let mut items = Vec::with_capacity(keys.len());
        for values in keys {
            let text = cells_of(values)?.pop().flatten().unwrap_or_default();
            items.push(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")));
        }
        let array = literal(&format!("{{{}}}", items.join(",")));
        return Ok(format!("({} {} any ({array}::{}[]))", only.name, equals(only), type_name(only)));
    }
    let conditions: Vec<String> = key.iter().copied().enumerate().map(is_same).collect();
    Ok(format!("(exists (select from {} where {}))", elements(keys), conditions.join(" and ")))
}
