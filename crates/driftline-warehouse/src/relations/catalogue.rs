//! Reads foreign keys and inheritance from each system's catalogue.

use driftline_core::Result;
use driftline_db::Warehouse;
use driftline_ddl::{Dialect, TableName};

use super::{Action, ForeignKey, Inheritance, Relations};

impl Relations {
    /// Those of the whole database, or in MySQL of the server.
    pub(crate) async fn read(database: &dyn Warehouse) -> Result<Self> {
        let dialect = database.dialect();
        let mut relations = Self::default();
        let Some(queries) = dialect.spec().foreign_keys() else { return Ok(relations) };
        for row in database.query_own(queries.list).await? {
            let key = foreign_key(dialect, row)?;
            match relations.foreign_keys.last_mut() {
                Some(last) if last.name == key.name && last.child == key.child => {
                    last.columns.extend(key.columns);
                    last.operators.extend(key.operators);
                }
                _ => relations.foreign_keys.push(key),
            }
        }
        if let Some(inheritance) = queries.inheritance {
            for row in database.query_own(inheritance).await? {
                let [child_schema, child, parent_schema, parent, is_partition] = texts(row);
                let child = table_name(dialect, &child_schema, &child)?;
                let parent = table_name(dialect, &parent_schema, &parent)?;
                if is_partition == "1" {
                    relations.partitions.insert(child.to_string(), parent);
                } else {
                    relations.inheritance.push(Inheritance { child, parent });
                }
            }
        }
        if let Some(hidden) = queries.hidden
            && database.query_own(hidden.sees_all).await?.is_empty()
        {
            relations.hidden = Some(hidden);
        }
        Ok(relations)
    }
}

fn foreign_key(dialect: Dialect, row: Vec<Option<String>>) -> Result<ForeignKey> {
    let [name, child_schema, child, column, parent_schema, parent, parent_column, rules @ ..] = texts::<13>(row);
    let [on_delete, on_update, is_deferrable, is_deferred, may_alter, operator] = rules;
    Ok(ForeignKey {
        name,
        child: table_name(dialect, &child_schema, &child)?,
        parent: table_name(dialect, &parent_schema, &parent)?,
        columns: vec![(column, parent_column)],
        operators: vec![if operator.is_empty() { "=".into() } else { operator }],
        on_delete: action(&on_delete),
        on_update: action(&on_update),
        is_deferrable: is_deferrable == "1",
        is_deferred: is_deferred == "1",
        may_alter: may_alter == "1",
    })
}

/// PostgreSQL and Db2 give a letter, and the others words.
fn action(rule: &str) -> Action {
    match rule.to_ascii_uppercase().as_str() {
        "A" | "NO ACTION" | "NO_ACTION" => Action::Check,
        "R" | "RESTRICT" => Action::Restrict,
        _ => Action::Change,
    }
}

fn texts<const N: usize>(row: Vec<Option<String>>) -> [String; N] {
    let mut values = row.into_iter();
    std::array::from_fn(|_| values.next().flatten().unwrap_or_default())
}

fn table_name(dialect: Dialect, schema: &str, name: &str) -> Result<TableName> {
    TableName::parse(dialect, &format!("{}.{}", dialect.quote(schema), dialect.quote(name)))
}
