//! The SQL of a merge.

use driftline_core::Type;
use driftline_ddl::TableName;
use driftline_ddl::spec::{StageSql, UpdateCount, UpdateSyntax};

use super::comparing::{comparison, constant, is_compared_locally, same_value};
use super::sqlite::microseconds;
use super::{ARRIVAL, Merge, MergedColumn};

/// The columns take their types and collations from the target, and the outer join frees them of its constraints.
pub(crate) fn create_stage(stage: &TableName, table: &TableName, columns: &[&str]) -> String {
    let dialect = table.dialect();
    let list: String = columns.iter().map(|name| format!("b.{}, ", dialect.quote(name))).collect();
    let number = dialect.identifier(&dialect.fold(ARRIVAL));
    let select = format!("SELECT {list}9000000000000000 AS {number}");
    let from = format!("FROM {table} a LEFT JOIN {table} b ON 1 = 0 WHERE 1 = 0");
    (dialect.spec().dml().create_stage)(&StageSql {
        stage: stage.parts(),
        select: &select,
        from: &from,
        number: &number,
    })
}

impl Merge<'_> {
    /// `None` if the rows have nothing but their key.
    pub(super) fn update(&self) -> Option<String> {
        let assignments = self.assignments();
        (!assignments.is_empty()).then(|| self.update_where(&assignments, &self.is_updated(false)))
    }

    fn update_where(&self, assignments: &[(String, String)], condition: &str) -> String {
        let stored = self.stored();
        let list = |prefix: &str| {
            assignments.iter().map(|(name, value)| format!("{prefix}{name} = {value}")).collect::<Vec<_>>().join(", ")
        };
        let set = list("");
        let table = &self.own_rows;
        let new = self.latest_rows();
        let same_key = self.same_key(&stored, "driftline_new");
        match self.dialect().spec().dml().update {
            UpdateSyntax::From => {
                format!("UPDATE{} {table} SET {set} FROM {new} WHERE {same_key} AND {condition}", self.on_conflict())
            }
            UpdateSyntax::Join => {
                format!("UPDATE {table} JOIN {new} ON {same_key} SET {} WHERE {condition}", list(&format!("{stored}.")))
            }
            UpdateSyntax::MergeWhere => format!(
                "MERGE INTO {table} {stored} USING {new} ON ({same_key}) WHEN MATCHED THEN UPDATE SET {set} WHERE {condition}"
            ),
            UpdateSyntax::MergeAnd => format!(
                "MERGE INTO {table} {stored} USING {new} ON ({same_key}) WHEN MATCHED AND {condition} THEN UPDATE SET {set}"
            ),
        }
    }

    /// For MySQL, which takes a `TIMESTAMP` that is set to itself through its local time. That repeats when clocks go
    /// back, so a stored value must be left alone, and not kept by `COALESCE`.
    pub(super) fn fill_nulls(&self, column: &str) -> String {
        let column = self.dialect().quote(column);
        let condition = format!("{}.{column} IS NULL AND {}", self.stored(), self.is_updated(false));
        let value = format!("driftline_new.{column}");
        self.update_where(&[(column, value)], &condition)
    }

    pub(super) fn insert(&self) -> String {
        let names: Vec<String> = self.inserted.iter().map(|name| self.dialect().quote(name)).collect();
        let values: Vec<String> = names.iter().map(|name| format!("driftline_new.{name}")).collect();
        format!(
            "INSERT{} INTO {} ({}) SELECT {} FROM {} WHERE {}",
            self.on_conflict(),
            self.table,
            names.join(", "),
            values.join(", "),
            self.latest_with_stored_rows(),
            self.is_new()
        )
    }

    fn on_conflict(&self) -> &str {
        if self.overrides_conflict_policy { " OR ABORT" } else { "" }
    }

    /// Not every UPDATE takes an alias, but each takes the table's bare name.
    pub(super) fn stored(&self) -> String {
        self.dialect().quote(self.table.name())
    }

    pub(super) fn name(&self, column: &MergedColumn) -> String {
        self.dialect().quote(&column.definition.name)
    }

    pub(super) fn same_key(&self, stored: &str, new: &str) -> String {
        let equal = |column: &MergedColumn| {
            let name = self.name(column);
            let new = column.collated(format!("{new}.{name}"));
            same_value(self.dialect(), column.definition, &format!("{stored}.{name}"), &new)
        };
        self.key.iter().map(equal).collect::<Vec<_>>().join(" AND ")
    }

    /// The key's columns, as they follow `GROUP BY`.
    pub(super) fn key_list(&self) -> String {
        self.key.iter().map(|column| column.collated(self.name(column))).collect::<Vec<_>>().join(", ")
    }

    pub(super) fn latest_with_stored_rows(&self) -> String {
        let stored = self.stored();
        format!(
            "{} LEFT JOIN {} {stored} ON {}",
            self.latest_rows(),
            self.own_rows,
            self.same_key(&stored, "driftline_new")
        )
    }

    pub(super) fn is_new(&self) -> String {
        format!("({}.{} IS NULL)", self.stored(), self.name(&self.key[0]))
    }

    /// Each column that an update sets, with its value.
    fn assignments(&self) -> Vec<(String, String)> {
        let quote = |name: &&str| self.dialect().quote(name);
        let updated = self.updated.iter().map(quote).map(|name| (name.clone(), format!("driftline_new.{name}")));
        let fill = |name: String| (name.clone(), format!("COALESCE({}.{name}, driftline_new.{name})", self.stored()));
        updated.chain(self.filled.iter().map(quote).map(fill)).collect()
    }

    /// The condition under which a stored row is updated. Not every system can tell whether two rows differ.
    pub(super) fn is_updated(&self, only_differing: bool) -> String {
        let mut condition =
            self.order.as_ref().map_or(constant(self.dialect(), true), |order| self.is_outranked(order));
        if let UpdateCount::Recheck { differ } = self.dialect().spec().dml().update_count
            && (only_differing || self.is_replacement)
        {
            let (names, values): (Vec<String>, Vec<String>) = self.assignments().into_iter().unzip();
            let old: Vec<String> = names.iter().map(|name| format!("{}.{name}", self.stored())).collect();
            condition += &format!(" AND {}", differ(&old.join(", "), &values.join(", ")));
        }
        condition
    }

    fn is_outranked(&self, order: &MergedColumn) -> String {
        let new = format!("driftline_new.{}", self.name(order));
        let old = format!("{}.{}", self.stored(), self.name(order));
        let is_as_great = if is_decimal_as_text(order) {
            let [size, up, down] = self.numerically(&new);
            let [old_size, old_up, old_down] = self.numerically(&old);
            format!("{size} > {old_size} OR ({size} = {old_size} AND {up} >= {old_up} AND {down} <= {old_down})")
        } else if self.dialect().spec().types().affinity.is_some() && order.ty.has_date() && self.is_foreign {
            format!("COALESCE({} >= {}, {new} >= {old})", microseconds(&new), microseconds(&old))
        } else if is_compared_locally(self.dialect(), order.definition) {
            format!("UNIX_TIMESTAMP({new}) >= UNIX_TIMESTAMP({old})")
        } else {
            format!("{new} {} {}", comparison(self.dialect(), order.definition, ">="), order.collated(old.clone()))
        };
        format!(
            "({old} IS NULL OR {is_as_great} OR {})",
            self.retired.clone().unwrap_or(constant(self.dialect(), false))
        )
    }

    /// What puts a decimal's text in the order of numbers: its count of whole digits with its sign, then the digits of
    /// a positive one, and then in reverse those of a negative one. A cast would round.
    fn numerically(&self, text: &str) -> [String; 3] {
        let [point, digits] = (self.dialect().spec().dml().point_and_digits)(text);
        let by_sign = |minus: &str, plus: &str| format!("CASE WHEN {text} LIKE '-%' THEN {minus} ELSE {plus} END");
        [by_sign(&format!("-{point}"), &point), by_sign("''", &digits), by_sign(&digits, "''")]
    }

    /// For each key, the staged row with the greatest order, and of those the last. Its alias is `driftline_new`.
    fn latest_rows(&self) -> String {
        let dialect = self.dialect();
        let order = self.order.as_ref().map_or(String::new(), |order| {
            let name = self.name(order);
            let greatest = if is_decimal_as_text(order) {
                let [size, up, down] = self.numerically(&name);
                format!("{size} DESC, {up} DESC, {down}")
            } else {
                format!("{} DESC", order.collated(name.clone()))
            };
            format!("CASE WHEN {name} IS NULL THEN 1 ELSE 0 END, {greatest}, ")
        });
        let arrival = dialect.quote(&dialect.fold(ARRIVAL));
        let schema = dialect.spec().names().search_path.map_or(String::new(), |path| format!("{}.", path.builtins));
        let rank =
            format!("{schema}ROW_NUMBER() OVER (PARTITION BY {} ORDER BY {order}{arrival} DESC)", self.key_list());
        let ranked = format!("SELECT s.*, {rank} AS driftline_rank FROM {} s", self.stage);
        format!("(SELECT * FROM ({ranked}) ranked WHERE driftline_rank {} 1) driftline_new", dialect.operator("="))
    }
}

fn is_decimal_as_text(column: &MergedColumn) -> bool {
    matches!((column.ty, &column.definition.holds), (Type::Decimal(..), Type::String(_)))
}
