//! What `*` stands for. DataFusion has no hidden columns, and does not know the keys that [`super::joins`] makes.

use datafusion::sql::sqlparser::ast::{
    ExceptSelectItem, ExcludeSelectItem, Expr, Ident, SelectItem, WildcardAdditionalOptions,
};
use driftline_contract::choices_hint;
use driftline_core::{Error, Result};

use super::ast::{normalized, only_part, quoted};
use super::joins::Offered;
use super::keys::item_of;

/// The names after its `EXCEPT` or `EXCLUDE`.
fn left_out(star: &WildcardAdditionalOptions) -> Vec<String> {
    let excluded = match &star.opt_exclude {
        Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
        Some(ExcludeSelectItem::Multiple(names)) => names,
        None => &[],
    };
    let excepted = star.opt_except.iter().flat_map(|it| [&it.first_element].into_iter().chain(&it.additional_elements));
    let excluded = excluded.iter().map(|name| only_part(name).map_or_else(|| name.to_string(), normalized));
    excepted.map(normalized).chain(excluded).collect()
}

/// For the `*` of one table.
pub(super) fn leave_out(star: &mut WildcardAdditionalOptions, hidden: &[String]) {
    let already = left_out(star);
    for column in hidden.iter().filter(|name| !already.contains(name)).map(Ident::new) {
        match &mut star.opt_except {
            Some(except) => except.additional_elements.push(column),
            none => *none = Some(ExceptSelectItem { first_element: column, additional_elements: Vec::new() }),
        }
    }
}

/// For the `*` of several tables.
pub(super) fn spell_out(star: WildcardAdditionalOptions, columns: &[Offered]) -> Result<Vec<SelectItem>> {
    // DataFusion refuses these.
    if star.opt_ilike.is_some() || star.opt_rename.is_some() {
        return Ok(vec![SelectItem::Wildcard(star)]);
    }
    let (left_out, names) = (left_out(&star), columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>());
    let replaced = star.opt_replace.into_iter().flat_map(|replace| replace.items);
    let replaced: Vec<(String, Expr)> = replaced.map(|item| (normalized(&item.column_name), item.expr)).collect();
    if let Some(name) = left_out.iter().chain(replaced.iter().map(|it| &it.0)).find(|it| !names.contains(&it.as_str()))
    {
        return Err(Error::wrong_call(format!("there is no column `{name}`")).with_hint(choices_hint(name, &names)));
    }
    let shown = columns.iter().filter(|column| !column.is_hidden && !left_out.contains(&column.name));
    let item = |column: &Offered| match replaced.iter().find(|(name, _)| *name == column.name) {
        Some((name, value)) => SelectItem::ExprWithAlias { expr: value.clone(), alias: quoted(name) },
        None => item_of(column),
    };
    Ok(shown.map(item).collect())
}
