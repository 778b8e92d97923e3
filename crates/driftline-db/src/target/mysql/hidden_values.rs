//! Labels and defaults that the catalogue does not show. It has three bytes for a character, and a `?` for any other.

use driftline_core::Result;
use driftline_ddl::{Dialect, TableName};

use crate::{Limit, Literal, LiveColumn, Warehouse};

const PROBE: &str = "_driftline_probe";

pub(super) async fn add(
    mysql: &dyn Warehouse,
    table: &TableName,
    column: &mut LiveColumn,
    is_mariadb: bool,
) -> Result<()> {
    let LiveColumn { definition, limit, .. } = column;
    let has_four_bytes = [" utf8mb4", " utf16", " utf32"].iter().any(|charset| definition.attributes.contains(charset));
    if !has_four_bytes {
        return Ok(());
    }
    let probe = Probe { mysql, table, column: Dialect::Mysql.quote(&definition.name), is_mariadb };
    match limit {
        Some(Limit::OneOf(labels)) => probe.labels(labels, |at| at as u64 + 1).await?,
        Some(Limit::Literal(Literal::Set(labels))) => probe.labels(labels, |at| 1 << at).await?,
        _ => {}
    }
    let Some(shown) = definition.default.as_mut().filter(|default| default.contains('?')) else { return Ok(()) };
    let found = if shown.starts_with('\'') { probe.default().await? } else { None };
    match found {
        Some(default) => *shown = Dialect::Mysql.text(&default),
        None => definition.fixed_by = Some("its default would have to be declared again, and cannot be read".into()),
    }
    Ok(())
}

/// Gets values of the column's own type without writing to its table. MariaDB gives a derived table the type, and in
/// MySQL it takes a temporary one.
struct Probe<'a> {
    mysql: &'a dyn Warehouse,
    table: &'a TableName,
    column: String,
    is_mariadb: bool,
}

impl Probe<'_> {
    /// `number` is what stands for the label at a position.
    async fn labels(&self, labels: &mut [String], number: fn(usize) -> u64) -> Result<()> {
        let Self { table, column, .. } = self;
        let doubtful: Vec<usize> = (0..labels.len()).filter(|at| labels[*at].contains('?')).collect();
        if doubtful.is_empty() {
            return Ok(());
        }
        let numbers: Vec<String> = doubtful.iter().map(|at| format!("select {} as n", number(*at))).collect();
        let numbers = numbers.join(" union all ");
        let found = if self.is_mariadb {
            self.values(&format!(
                "with recursive made (label, n) as (
                     select t.{column}, cast(0 as unsigned) from (select 1) one left join {table} t on false
                     union all select wanted.n, wanted.n from made, ({numbers}) wanted where made.n = 0
                 ) select label from made where n > 0 order by n"
            ))
            .await?
        } else {
            self.inserted(&numbers, &format!(" order by cast({column} as unsigned)")).await?
        };
        if found.len() == doubtful.len() {
            doubtful.into_iter().zip(found).for_each(|(at, label)| labels[at] = label);
        }
        Ok(())
    }

    async fn default(&self) -> Result<Option<String>> {
        let Self { table, column, .. } = self;
        let mut found = if self.is_mariadb {
            let empty = format!("(select {column} from {table} limit 0)");
            self.values(&format!("select default({column}) from (select 1) one left join {empty} t on true")).await?
        } else {
            self.inserted("values (default)", "").await?
        };
        Ok(found.pop())
    }

    /// What a column like this one holds after an insert of `rows`. Nothing if the login may not make such a table.
    async fn inserted(&self, rows: &str, order: &str) -> Result<Vec<String>> {
        let Self { mysql, table, column, .. } = self;
        let probe = table.beside(PROBE);
        match mysql.execute(&format!("create temporary table {probe} select {column} from {table} limit 0")).await {
            Err(error) if !error.is_transient() => return Ok(Vec::new()),
            created => created?,
        };
        mysql.execute(&format!("insert into {probe} ({column}) {rows}")).await?;
        let found = self.values(&format!("select {column} from {probe}{order}")).await?;
        mysql.execute(&format!("drop temporary table {probe}")).await?;
        Ok(found)
    }

    async fn values(&self, query: &str) -> Result<Vec<String>> {
        Ok(self.mysql.query(query).await?.into_iter().flatten().flatten().collect())
    }
}
