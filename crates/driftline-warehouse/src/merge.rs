//! The SQL that merges a staging table into its target.

use driftline_ddl::{Dialect, TableName};

/// The staging table's column for the order in which its rows came.
pub(crate) const ARRIVAL: &str = "_driftline_arrival";

/// Columns are named as the catalogue has them.
pub(crate) struct Merge<'a> {
    pub table: &'a TableName,
    pub stage: &'a TableName,
    pub key: Vec<&'a str>,
    pub order: Option<&'a str>,
    /// That column has decimals, which this system keeps as text.
    pub is_order_spelled: bool,
    /// What a new row gets.
    pub inserted: Vec<&'a str>,
    /// What a stored row gets, and what it gets only where it has a null.
    pub updated: Vec<&'a str>,
    pub filled: Vec<&'a str>,
    /// A condition for stored rows that give way whatever their order.
    pub retired: Option<String>,
}

/// The columns take their types and collations from the target, and the outer join frees them of its constraints.
pub(crate) fn create_stage(stage: &TableName, table: &TableName, columns: &[&str]) -> String {
    let dialect = table.dialect();
    let list: String = columns.iter().map(|name| format!("b.{}, ", dialect.quote(name))).collect();
    let list = format!("SELECT {list}9000000000000000 AS {}", dialect.quote(&dialect.fold(ARRIVAL)));
    let from = format!("FROM {table} a LEFT JOIN {table} b ON 1 = 0 WHERE 1 = 0");
    match dialect {
        Dialect::Mssql => format!("{list} INTO {stage} {from}"),
        Dialect::Db2 => format!("CREATE TABLE {stage} AS ({list} {from}) WITH NO DATA"),
        Dialect::Postgres => format!("CREATE UNLOGGED TABLE {stage} AS {list} {from}"),
        Dialect::Mysql => format!("CREATE TABLE {stage} ENGINE = InnoDB AS {list} {from}"),
        _ => format!("CREATE TABLE {stage} AS {list} {from}"),
    }
}

impl Merge<'_> {
    pub(crate) fn statements(&self) -> Vec<String> {
        let (table, dialect) = (self.table, self.table.dialect());
        // Not every UPDATE takes an alias, but each takes the table's bare name.
        let stored = dialect.quote(table.name());
        let same_key = self.each(&self.key, " AND ", |name| format!("{stored}.{name} = driftline_new.{name}"));
        let (new, first_key) =
            (format!("({}) driftline_new", self.winners()), self.each(&self.key[..1], "", str::to_owned));

        let owner = if dialect == Dialect::Mysql { format!("{stored}.") } else { String::new() };
        let set = [
            self.each(&self.updated, ", ", |name| format!("{owner}{name} = driftline_new.{name}")),
            self.each(&self.filled, ", ", |name| {
                format!("{owner}{name} = COALESCE({stored}.{name}, driftline_new.{name})")
            }),
        ];
        let set = set.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(", ");
        let wins = self.order.map_or("1 = 1".into(), |order| {
            let (order, retired) = (dialect.quote(order), self.retired.as_deref().unwrap_or("1 = 0"));
            let (new, old) = (format!("driftline_new.{order}"), format!("{stored}.{order}"));
            let is_as_great = if self.is_order_spelled {
                let ([size, up, down], [old_size, old_up, old_down]) = (self.numerically(&new), self.numerically(&old));
                format!("{size} > {old_size} OR ({size} = {old_size} AND {up} >= {old_up} AND {down} <= {old_down})")
            } else {
                format!("{new} >= {old}")
            };
            format!("({old} IS NULL OR {is_as_great} OR {retired})")
        });
        let update = match dialect {
            Dialect::Mysql => format!("UPDATE {table} JOIN {new} ON {same_key} SET {set} WHERE {wins}"),
            Dialect::Oracle => format!(
                "MERGE INTO {table} {stored} USING {new} ON ({same_key}) WHEN MATCHED THEN UPDATE SET {set} WHERE {wins}"
            ),
            Dialect::Db2 => format!(
                "MERGE INTO {table} {stored} USING {new} ON ({same_key}) WHEN MATCHED AND {wins} THEN UPDATE SET {set}"
            ),
            _ => format!("UPDATE {table} SET {set} FROM {new} WHERE {same_key} AND {wins}"),
        };
        let insert = format!(
            "INSERT INTO {table} ({}) SELECT {} FROM {new} LEFT JOIN {table} {stored} ON {same_key} WHERE {stored}.{first_key} IS NULL",
            self.each(&self.inserted, ", ", str::to_owned),
            self.each(&self.inserted, ", ", |name| format!("driftline_new.{name}")),
        );
        // Without statistics, PostgreSQL may take the new rows for a handful.
        let analyze = (dialect == Dialect::Postgres).then(|| format!("ANALYZE {}", self.stage));
        analyze.into_iter().chain((!set.is_empty()).then_some(update)).chain([insert]).collect()
    }

    fn each(&self, names: &[&str], separator: &str, spell: impl Fn(&str) -> String) -> String {
        names.iter().map(|name| spell(&self.table.dialect().quote(name))).collect::<Vec<_>>().join(separator)
    }

    /// What puts a decimal's text in the order of numbers: its count of whole digits with its sign, then the digits of
    /// a positive one, and then in reverse those of a negative one. A cast would round.
    fn numerically(&self, text: &str) -> [String; 3] {
        let (point, digits) = match self.table.dialect() {
            Dialect::Sqlite => (format!("INSTR({text} || '.', '.')"), format!("RTRIM(REPLACE({text}, '.', ''), '0')")),
            _ => (format!("POSITION('.' IN CONCAT({text}, '.'))"), format!("RPAD(REPLACE({text}, '.', ''), 40, '0')")),
        };
        let by_sign = |minus: &str, plus: &str| format!("CASE WHEN {text} LIKE '-%' THEN {minus} ELSE {plus} END");
        [by_sign(&format!("-{point}"), &point), by_sign("''", &digits), by_sign(&digits, "''")]
    }

    /// For each key, the staged row with the greatest order, and of those the last.
    fn winners(&self) -> String {
        let (dialect, key) = (self.table.dialect(), self.each(&self.key, ", ", str::to_owned));
        let order = self.each(self.order.as_slice(), "", |name| {
            let greatest = if self.is_order_spelled {
                let [size, up, down] = self.numerically(name);
                format!("{size} DESC, {up} DESC, {down}")
            } else {
                format!("{name} DESC")
            };
            format!("CASE WHEN {name} IS NULL THEN 1 ELSE 0 END, {greatest}, ")
        });
        let rank = format!(
            "ROW_NUMBER() OVER (PARTITION BY {key} ORDER BY {order}{} DESC)",
            dialect.quote(&dialect.fold(ARRIVAL))
        );
        format!(
            "SELECT * FROM (SELECT s.*, {rank} AS driftline_rank FROM {} s) ranked WHERE driftline_rank = 1",
            self.stage
        )
    }
}
