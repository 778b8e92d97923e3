//! Tries changes of type on an empty temporary copy of a PostgreSQL table and its views, and rolls that back. Only the
//! server knows whether each check, default, index and view can do with the new type.

use driftline_core::{Error, Result};

use super::views::{Views, without_marks};
use crate::Warehouse;
use crate::target::alteration::{Alteration, Retyping, about};

/// The table's name as the server prints it in a query, with its schema and without.
const NAMES: &str = "select pg_catalog.quote_ident($schema) || '.' || pg_catalog.quote_ident($name),
                            pg_catalog.quote_ident($name)";
const COPY: &str = "pg_temp.driftline_rehearsal";

pub(super) async fn check(warehouse: &dyn Warehouse, alteration: Alteration<'_>, views: &Views) -> Result<()> {
    let Alteration { table, retypings, .. } = alteration;
    // If it fails with no change too, as it does for a login with no temporary tables, it tells nothing.
    if retypings.is_empty()
        || failure(warehouse, alteration, retypings, views).await?.is_none()
        || failure(warehouse, alteration, &[], views).await?.is_some()
    {
        return Ok(());
    }
    for (at, retyping) in retypings.iter().enumerate() {
        if let Some(why) = failure(warehouse, alteration, &retypings[..=at], views).await? {
            return Err(retyping.refusal(table, &why));
        }
    }
    Ok(())
}

/// What goes wrong with these of the changes.
async fn failure(
    warehouse: &dyn Warehouse,
    Alteration { table, .. }: Alteration<'_>,
    retypings: &[Retyping],
    views: &Views,
) -> Result<Option<String>> {
    let names: Vec<String> =
        warehouse.query_own(&about(NAMES, table, "")).await?.concat().into_iter().flatten().collect();
    let [name, bare_name] = names.as_slice() else { return Ok(None) };
    let mut steps = vec![(None, format!("CREATE TABLE {COPY} (LIKE {name} INCLUDING ALL)"))];
    let changes = retypings.iter().flat_map(|retyping| &retyping.statements);
    steps.extend(changes.map(|statement| (None, statement.replacen(&table.name.to_string(), COPY, 1))));
    let mut copies = vec![(name, bare_name, COPY.to_owned())];
    for (number, view) in views.0.iter().enumerate() {
        let query =
            copies.iter().fold(view.query.clone(), |query, (name, alias, copy)| redirect(&query, name, alias, copy));
        let copy = format!("{COPY}_{number}");
        steps.push((Some(&view.name), without_marks(&format!("CREATE VIEW {copy} AS {query}"))));
        copies.push((&view.name, &view.bare_name, copy));
    }

    warehouse.begin().await?;
    let mut failed: Option<(Option<&String>, Error)> = None;
    for (view, statement) in steps {
        if let Err(error) = warehouse.execute(&statement).await {
            failed = Some((view, error));
            break;
        }
    }
    warehouse.rollback().await?;
    match failed {
        Some((_, error)) if error.is_transient() => Err(error),
        Some((Some(view), error)) => Ok(Some(format!("the view {view} could not be made again: {}", error.marked()))),
        Some((None, error)) => {
            Ok(Some(format!("its checks, default, identity or indexes do not allow it: {}", error.marked())))
        }
        None => Ok(None),
    }
}

/// A query as the server prints it, reading `copy` in the place of `name`. Its keywords are in capitals, so any other
/// word that follows a relation is an alias.
fn redirect(query: &str, name: &str, alias: &str, copy: &str) -> String {
    let mut pieces = query.split(name);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |before, after| {
        let is_relation =
            before.ends_with([' ', '(']) && (after.is_empty() || after.starts_with([' ', '\n', ')', ',']));
        let has_alias =
            after.strip_prefix(' ').is_some_and(|word| word.starts_with(|c| matches!(c, 'a'..='z' | '_' | '"')));
        match (is_relation, has_alias) {
            (false, _) => format!("{before}{name}{after}"),
            (true, true) => format!("{before}{copy}{after}"),
            (true, false) => format!("{before}{copy} {alias}{after}"),
        }
    })
}
