//! A schema as a warehouse's `CREATE TABLE`.

use driftline_core::Result;
use driftline_ddl::{Dialect, Rules, Table, TableName};

use super::schema::Schema;

impl Schema {
    /// The statements that make a table of these columns, or one for each section, with keys, defaults and comments.
    /// `table` is SQL, such as `stg.customers`. Each statement ends in a semicolon.
    pub fn ddl(&self, dialect: Dialect, table: &str) -> Result<Vec<String>> {
        let name = TableName::parse(dialect, table)?;
        let mut statements = Vec::new();
        for schema in if self.sections.is_empty() { std::slice::from_ref(self) } else { &self.sections } {
            let name = schema.table.as_ref().map_or(name.clone(), |section| name.with_suffix(&format!("_{section}")));
            let rules = Rules { primary_key: true, not_null: true, contract: &schema.agreed };
            statements.extend(Table::design(name, &schema.columns, rules)?.create());
        }
        Ok(statements.into_iter().map(|statement| statement + ";").collect())
    }
}
