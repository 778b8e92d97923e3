//! The operations that only read.

use driftline_core::{Result, keyword_enum};

use super::Engine;
use crate::plan::checked_request;
use crate::query::{Depth, Rows, Schema, Script, SqlSession, Table, open_one, schema_of};
use crate::request::{RejectsOptions, SourceOptions};
use crate::target::{self, PastLoad};

keyword_enum! {
    /// One of the two outputs of a load.
    #[non_exhaustive]
    Branch {
        /// The rows that pass.
        Main = "main",
        /// The rows that do not.
        Reject = "reject",
    }
}

impl Engine {
    /// Runs a query, which statements such as `CREATE VIEW` may come before. A table is a quoted source, as in
    /// `from 'drops/*.csv'`, or one of the `sources`, which pair a name with a source. `options` apply to all sources
    /// that are files.
    pub async fn sql(&self, query: &str, sources: &[(String, String)], options: &SourceOptions) -> Result<Rows> {
        self.sql_session(sources, options).await?.only_result(Script::new(query, None)).await
    }

    /// As [`Self::sql`], for the query in a file.
    pub async fn sql_file(&self, path: &str, sources: &[(String, String)], options: &SourceOptions) -> Result<Rows> {
        self.sql_session(sources, options).await?.only_result(Script::read(path).await?).await
    }

    #[doc(hidden)]
    pub async fn sql_session(&self, sources: &[(String, String)], options: &SourceOptions) -> Result<SqlSession> {
        SqlSession::open(&self.begin(), sources, options).await
    }

    /// Opens a source for reading. Rejects refuse it, unless a contract or [`SourceOptions::max_reject_percent`] lets
    /// them be left out. They are then counted in its warnings.
    pub async fn open(&self, source: &str, options: &SourceOptions) -> Result<Table> {
        let runtime = self.begin();
        let request = checked_request(&runtime, options).await?;
        runtime.unless_cancelled(Box::pin(open_one(&request, source))).await
    }

    /// Finds a source's columns, and their types from every value.
    pub async fn schema(&self, source: &str, options: &SourceOptions) -> Result<Schema> {
        self.schema_at(source, options, Depth::Values).await
    }

    /// The columns of one output of a load under a contract, from headers alone. A column that the contract does not name
    /// has no type yet, and is shown as text.
    pub async fn branch_schema(&self, source: &str, options: &SourceOptions, branch: Branch) -> Result<Schema> {
        let main = self.schema_at(source, options, Depth::Headers).await?;
        Ok(match branch {
            Branch::Main => main,
            Branch::Reject => Schema {
                columns: target::reject_columns()?,
                files: main.files,
                warnings: main.warnings,
                warning_codes: main.warning_codes,
                ..Schema::default()
            },
        })
    }

    async fn schema_at(&self, source: &str, options: &SourceOptions, depth: Depth) -> Result<Schema> {
        let runtime = self.begin();
        let request = checked_request(&runtime, options).await?;
        runtime.unless_cancelled(Box::pin(schema_of(&request, source, depth))).await
    }

    /// A target's loads, oldest first. Those that found nothing new or failed leave no record. `table` is for a database.
    pub async fn history(&self, target: &str, table: Option<&str>) -> Result<Vec<PastLoad>> {
        self.begin().unless_cancelled(target::history(target, table)).await
    }

    /// The rejects that a target keeps, oldest load first.
    pub async fn rejects(&self, target: &str, options: &RejectsOptions) -> Result<Rows> {
        let runtime = self.begin();
        let (schema, batches) = runtime.unless_cancelled(target::rejects(target, options)).await?;
        Ok(Rows::new(&runtime, schema, batches))
    }
}
