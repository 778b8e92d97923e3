//! From SQL to a plan that can only read the tables of its session.

use datafusion::config::Dialect;
use datafusion::execution::context::SQLOptions;
use datafusion::prelude::{DataFrame, SessionContext};
use datafusion::sql::parser::Statement;
use driftline_core::{Error, Result};

use super::from_datafusion;

pub(crate) fn parse_query(session: &SessionContext, query: &str) -> Result<Statement> {
    session.state().sql_to_statement(query, &Dialect::Generic).map_err(from_datafusion)
}

pub(crate) async fn plan_query(session: &SessionContext, statement: Statement) -> Result<DataFrame> {
    let state = session.state();
    let plan = state.statement_to_plan(statement).await.map_err(from_datafusion)?;
    let only_queries = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    only_queries
        .verify_plan(&plan)
        .map_err(|_| Error::wrong_call("only a query can be run").with_hint("-o FILE saves its result"))?;
    Ok(DataFrame::new(state, plan))
}

/// The name of the table, if the error is that there is no such table.
pub(crate) fn missing_table(error: &Error) -> Option<String> {
    Some(error.to_string().strip_prefix("table 'datafusion.public.")?.strip_suffix("' not found")?.into())
}
