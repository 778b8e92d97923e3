//! Refuses a table some of whose rows a policy hides from this login. PostgreSQL is made to refuse it itself.

use driftline_core::{Error, ErrorCode, Opt, Result};
use driftline_ddl::Dialect;

use super::connection::Connection;

impl Connection {
    pub(super) fn check_no_policy(&self, schema: &str, name: &str) -> Result<()> {
        let Some(dialect) = self.dialect else { return Ok(()) };
        let table = self.qualified(schema, name);
        let schema = dialect.text(schema);
        let name = dialect.text(name);
        let (find, remedy) = match dialect {
            Dialect::Mssql => (
                format!(
                    "select 1 from sys.security_predicates p join sys.security_policies s on s.object_id = p.object_id
                     where s.is_enabled = 1 and p.predicate_type = 0 and p.target_object_id = object_id({})",
                    dialect.text(&table)
                ),
                "use a login that the policy's predicate lets see every row",
            ),
            Dialect::Oracle => (
                format!(
                    "select 1 from sys.all_policies
                     where object_owner = {schema} and object_name = {name} and sel = 'YES' and enable = 'YES'
                       and not exists (select 1 from sys.session_privs where privilege = 'EXEMPT ACCESS POLICY')"
                ),
                "GRANT the login EXEMPT ACCESS POLICY",
            ),
            Dialect::Db2 => (db2_permissions(&self.system, &schema, &name), "deactivate its row access control"),
            _ => return Ok(()),
        };
        if self.query_if_known(&find)?.is_empty() || (dialect == Dialect::Mssql && self.sees_all_rows(&table)?) {
            return Ok(());
        }
        Err(Error::new(
            ErrorCode::AccessDenied,
            format!("{table} has a row-level security policy, which can hide rows from this login"),
        )
        .with_field("table", &table)
        .with_hint(format!("{remedy}; or, to take just the rows that it sees, copy a query with {}", Opt::Queries)))
    }

    /// SQL Server exempts no login from a policy, but counts a table's rows apart from it.
    fn sees_all_rows(&self, table: &str) -> Result<bool> {
        let compare = format!(
            "select 1 where (select count_big(*) from {table})
                 >= (select sum(rows) from sys.partitions where object_id = object_id({}) and index_id in (0, 1))",
            Dialect::Mssql.text(table)
        );
        Ok(!self.query(&compare)?.is_empty())
    }
}

/// Db2 has one catalogue on IBM i, one on z/OS, and one elsewhere.
fn db2_permissions(system: &str, schema: &str, name: &str) -> String {
    // `B` stands for both rows and columns.
    const CONTROLS_ROWS: &str = "control in ('R', 'B')";
    match system {
        _ if system.contains("400") => format!(
            "select 1 from qsys2.syscontrols where table_schema = {schema} and table_name = {name}
               and control_type = 'R' and implicit = 'Y' and enable = 'Y'"
        ),
        "DB2" => {
            format!("select 1 from sysibm.systables where creator = {schema} and name = {name} and {CONTROLS_ROWS}")
        }
        _ => format!("select 1 from syscat.tables where tabschema = {schema} and tabname = {name} and {CONTROLS_ROWS}"),
    }
}
