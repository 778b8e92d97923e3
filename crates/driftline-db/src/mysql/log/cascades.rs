//! Finds the tables whose rows a foreign key or a MERGE table may have changed. The log does not show those.

use std::collections::{HashMap, HashSet};

use crate::mysql::catalogue::{self, Stored};
use crate::mysql::connection::Connection;
use crate::mysql::errors::code;
use crate::mysql::sql::{qualified, quote};

/// What may have been done to a table's rows.
#[derive(Clone, Debug)]
pub(super) struct Deeds {
    pub has_deletes: bool,
    pub has_updates: bool,
    /// The quoted names of the columns that were updated, if they are known.
    pub columns: Option<Vec<String>>,
}

impl Deeds {
    pub(super) const NONE: Self = Self { has_deletes: false, has_updates: false, columns: None };
    pub(super) const ANY: Self = Self { has_deletes: true, has_updates: true, columns: None };
}

/// By schema and name.
pub(super) type Name = (String, String);

/// The tables of `database`, or of all, that the deeds reach.
pub(super) async fn reached(
    connection: &mut Connection,
    database: Option<&str>,
    mut deeds: HashMap<Name, Deeds>,
) -> mysql_async::Result<HashSet<Name>> {
    let mut reached = HashSet::new();
    if deeds.is_empty() {
        return Ok(reached);
    }
    let tables = catalogue::stored(connection, database).await?;
    let name_of = |table: &Stored| (table.schema.clone(), table.name.clone());
    let of_engine =
        |engine: &str| Vec::from_iter(tables.iter().filter(|it| it.engine.eq_ignore_ascii_case(engine)).map(name_of));
    if of_engine("MRG_MyISAM").iter().any(|name| deeds.contains_key(name)) {
        reached.extend(of_engine("MyISAM"));
    }
    if !deeds.values().any(|deeds| deeds.has_deletes || deeds.has_updates) {
        return Ok(reached);
    }
    let known: Vec<Name> = tables.iter().map(name_of).collect();
    let mut keys = Vec::new();
    for table in tables {
        // `information_schema` hides foreign keys from a login that only reads.
        match connection.rows::<(String, Vec<u8>)>(&format!("show create table {}", table.quoted()), ()).await {
            Ok(rows) => {
                let definition =
                    rows.first().map(|(_, sql)| String::from_utf8_lossy(sql).replace('"', "`")).unwrap_or_default();
                let references = definition.lines().filter_map(|line| line.split_once(" REFERENCES "));
                for (_, key) in references.filter(|(_, key)| key.contains(" CASCADE") || key.contains(" SET ")) {
                    // Anything may cascade to a parent that cannot be looked at.
                    let is_known =
                        known.iter().any(|parent| key.contains(&parent.1) && follows(&table, key, parent, &Deeds::ANY));
                    keys.push((table.clone(), is_known.then(|| key.to_owned())));
                }
            }
            Err(error) if code(&error).is_some() => keys.push((table, None)),
            Err(error) => return Err(error),
        }
    }
    loop {
        let is_reached = |(child, key): &(Stored, Option<String>)| {
            key.as_ref().is_none_or(|key| deeds.iter().any(|(parent, deeds)| follows(child, key, parent, deeds)))
        };
        let Some(at) = keys.iter().position(is_reached) else { return Ok(reached) };
        let (Stored { schema, name, .. }, _) = keys.swap_remove(at);
        deeds.insert((schema.clone(), name.clone()), Deeds::ANY);
        reached.insert((schema, name));
    }
}

/// `key` is what follows `REFERENCES`.
fn follows(child: &Stored, key: &str, (schema, name): &Name, deeds: &Deeds) -> bool {
    let key = key.to_lowercase();
    let after =
        |name: String| key.strip_prefix(&name.to_lowercase().replace('"', "`")).filter(|rest| rest.starts_with(' '));
    let Some(rest) = after(qualified(schema, name)).or_else(|| after(quote(name)).filter(|_| child.schema == *schema))
    else {
        return false;
    };
    let acts_on =
        |event: &str| ["cascade", "set "].iter().any(|action| rest.contains(&format!(" on {event} {action}")));
    let is_referred_to = |column: &String| rest.contains(&column.to_lowercase().replace('"', "`"));
    let has_new_key =
        deeds.has_updates && deeds.columns.as_ref().is_none_or(|columns| columns.iter().any(is_referred_to));
    (deeds.has_deletes && acts_on("delete")) || (has_new_key && acts_on("update"))
}
