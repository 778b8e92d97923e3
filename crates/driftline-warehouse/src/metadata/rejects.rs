//! `_driftline_rejects`: writing, retiring and reading a target's rows in it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray, TimestampMicrosecondArray};
use driftline_core::ledger::{Attempt, LedgerEntry};
use driftline_core::target::RejectFile;
use driftline_core::{Column, Error, ErrorCode, KeptReject, RejectCode, Result};
use driftline_db::LiveTable;
use driftline_ddl::Table;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::Metadata;
use super::tables::{REASON_CODE, REASON_CODE_TYPE};
use crate::inserter::Inserter;
use crate::manifest::Manifest;
use crate::spool::Spool;
use crate::sql::{MOST_LISTED, number};

const PAGE_ROWS: usize = 4096;
/// Every table of rejects begins with these many columns.
const FIRST_COLUMNS: usize = 10;

impl Metadata {
    /// Gives a table of rejects the column `reason_code` if it lacks it. It is called outside a transaction, which the DDL
    /// might commit. It is no error if this login may not, the table is busy or another load has just done it: rejects are
    /// written to the columns that there are, and a code that is missing is told from the reason.
    pub(crate) async fn add_reason_code(&mut self) -> Result<()> {
        let Some(tables) = self.tables.as_ref().filter(|tables| tables.reason_code().is_none()) else { return Ok(()) };
        let column = Column::new(REASON_CODE, REASON_CODE_TYPE);
        let add = self.add_without_waiting(&tables.rejects, &column);
        // A timeout may be one that only a transaction can have.
        let added =
            if self.dialect().spec().ddl().is_transactional { self.in_transaction(add).await } else { add.await };
        if let Err(error) = added {
            tracing::debug!(table = %tables.rejects.name, %error, "the column {REASON_CODE} was not added");
        }
        let described = self.database.describe(&tables.rejects.name).await?;
        if let (Some(tables), Some(rejects)) = (&mut self.tables, described) {
            tables.rejects = rejects;
        }
        Ok(())
    }

    async fn add_without_waiting(&self, live: &LiveTable, column: &Column) -> Result<()> {
        let columns = live.columns.iter().map(|column| column.definition.clone()).collect();
        let mut table = Table { name: live.name.clone(), columns, comment: None, revision: 0 };
        let statements = table.add_column(column, &[])?;
        let add = async {
            for statement in &statements {
                self.database.execute(statement).await?;
            }
            Ok(())
        };
        let Some(timeout) = self.dialect().spec().ddl().lock_timeout else { return add.await };
        self.database.execute(timeout.set).await?;
        let added: Result<()> = add.await;
        added.and(self.database.execute(timeout.reset).await.map(drop))
    }

    /// Within a transaction. Retires the rejects of `retired` and of earlier tries at the attempt's files, and adds its own.
    pub(crate) async fn keep_rejects(
        &self,
        attempt: &Attempt,
        retired: &[&LedgerEntry],
        manifest: &mut Manifest,
        spool: &Spool,
        files: &[&RejectFile],
    ) -> Result<()> {
        let table = &self.tables()?.rejects;
        let loaded = attempt.loaded.iter().filter(|entry| !entry.is_replay).map(|entry| &entry.file.path);
        let tried: HashSet<&String> = loaded.chain(attempt.refused.iter().map(|file| &file.path)).collect();
        let superseded: Vec<_> = manifest.refused.extract_if(.., |(_, file)| tried.contains(&file.path)).collect();
        manifest.refused.extend(attempt.refused.iter().map(|file| (attempt.load_id, file.clone())));
        let mut gone: HashMap<u64, Vec<String>> = HashMap::new();
        let superseded = superseded.iter().map(|(load_id, file)| (*load_id, &file.source_files));
        for (load_id, names) in retired.iter().map(|entry| (entry.load_id, &entry.source_files)).chain(superseded) {
            gone.entry(load_id).or_default().extend(names.iter().map(|name| self.dialect().text(name)));
        }
        for (load_id, names) in gone {
            for names in names.chunks(MOST_LISTED) {
                let load = self.column("load_id");
                let file = self.column("source_file");
                let condition =
                    format!("{} AND {load} = {load_id} AND {file} IN ({})", self.is_of_target(), names.join(", "));
                self.database.execute_own(&format!("DELETE FROM {} WHERE {condition}", table.name)).await?;
            }
        }
        self.insert_rejects(spool, files).await
    }

    async fn insert_rejects(&self, spool: &Spool, files: &[&RejectFile]) -> Result<()> {
        let tables = self.tables()?;
        let first = tables.rejects.columns.iter().take(FIRST_COLUMNS);
        let columns = first.chain(tables.reject_number()).chain(tables.reason_code()).cloned().collect();
        let mut inserter = Inserter::new(&self.database, &tables.rejects.name, columns)?;
        let mut written = 0;
        for file in files {
            let mut rejects = spool.rejects(file)?;
            while let page = rejects.by_ref().take(PAGE_ROWS).collect::<Result<Vec<_>>>()?
                && !page.is_empty()
            {
                let mut columns = self.as_columns(&page).to_vec();
                if tables.reject_number().is_some() {
                    columns.push(Arc::new(Int64Array::from_iter_values((written + 1..).take(page.len()))));
                }
                if tables.reason_code().is_some() {
                    columns.push(Arc::new(StringArray::from_iter_values(
                        page.iter().map(|reject| reject.reason_code.as_str()),
                    )));
                }
                inserter.write(&columns).await?;
                written += page.len() as i64;
            }
        }
        inserter.finish().await
    }

    /// Not every system keeps a NUL, so it is shown as `␀`, and such a line is kept as a JSON string too.
    fn as_columns(&self, rejects: &[KeptReject]) -> [ArrayRef; FIRST_COLUMNS] {
        let texts = |text: &dyn Fn(&KeptReject) -> Option<String>| {
            Arc::new(rejects.iter().map(|reject| Some(text(reject)?.replace('\0', "␀"))).collect::<StringArray>())
                as ArrayRef
        };
        let numbers = |number: fn(&KeptReject) -> u64| {
            Arc::new(rejects.iter().map(|reject| number(reject).cast_signed()).collect::<Int64Array>()) as ArrayRef
        };
        let times = TimestampMicrosecondArray::from_iter_values(
            rejects.iter().map(|reject| reject.loaded_at.timestamp_micros()),
        );
        [
            texts(&|reject| Some(reject.job.clone())),
            numbers(|reject| reject.load_id),
            Arc::new(times.with_timezone("UTC")),
            texts(&|reject| Some(reject.source_file.clone())),
            numbers(|reject| reject.row_number),
            texts(&|reject| Some(reject.raw_line.clone())),
            texts(&|reject| reject.column_name.clone()),
            texts(&|reject| Some(reject.reason.clone())),
            texts(&|_| Some(self.table_key.clone())),
            texts(&|reject| {
                reject.raw_line.contains('\0').then(|| serde_json::Value::from(reject.raw_line.as_str()).to_string())
            }),
        ]
    }

    /// Conditions that each take about a page of one load's rejects, in order.
    async fn pages(&self) -> Result<Vec<(u64, String)>> {
        let Some(tables) = &self.tables else { return Ok(Vec::new()) };
        let [load, file, row] = ["load_id", "source_file", "row_number"].map(|name| self.column(name));
        let select = format!(
            "SELECT {load}, {file}, MIN({row}), MAX({row}), COUNT(*) FROM {} WHERE {} GROUP BY {load}, {file}",
            tables.rejects.name,
            self.is_of_target()
        );
        let mut groups = self.database.query_own(&select).await?;
        groups.sort_by_key(|group| (number(group.first()), group.get(1).cloned()));
        let mut pages = Vec::new();
        for group in groups {
            let [load_id, _, first, last, count] = [0, 1, 2, 3, 4].map(|at| number(group.get(at)).unwrap_or(0));
            let name = self.dialect().text(group.get(1).and_then(Option::as_deref).unwrap_or_default());
            let step = (last - first + 1).div_ceil(count.div_ceil(PAGE_ROWS as u64).max(1));
            let page = |from| {
                (
                    load_id,
                    format!("{load} = {load_id} AND {file} = {name} AND {row} BETWEEN {from} AND {}", from + step - 1),
                )
            };
            pages.extend((first..=last).step_by(step as usize).map(page));
        }
        Ok(pages)
    }

    async fn page(&self, attempt: &Attempt, condition: &str) -> Result<Vec<KeptReject>> {
        let tables = self.tables()?;
        let mut names = vec!["source_file", "row_number", "raw_line", "column_name", "reason", "raw_json"];
        if tables.reason_code().is_some() {
            names.push(REASON_CODE);
        }
        let list: Vec<String> = names.into_iter().map(|name| self.column(name)).collect();
        let select = format!(
            "SELECT {} FROM {} WHERE {} AND {condition} ORDER BY {}",
            list.join(", "),
            tables.rejects.name,
            self.is_of_target(),
            self.column("row_number")
        );
        let reject = |row: Vec<Option<String>>| {
            let mut values = row.into_iter();
            let [source_file, row_number, raw_line, column_name, reason, raw_json, code] =
                std::array::from_fn(|_| values.next().flatten());
            let exact = raw_json.map(|json| serde_json::from_str(&json)).transpose();
            let exact = exact.map_err(|error| Error::wrap(ErrorCode::DamagedTarget, error))?;
            let reason = reason.unwrap_or_default();
            // A later release may have codes that this one lacks.
            let code = code.and_then(|code| code.parse().ok());
            Ok(KeptReject {
                job: attempt.job.clone(),
                load_id: attempt.load_id,
                loaded_at: attempt.loaded_at,
                source_file: source_file.unwrap_or_default(),
                row_number: number(Some(&row_number)).unwrap_or(0),
                raw_line: exact.or(raw_line).unwrap_or_default(),
                reason_code: code.unwrap_or_else(|| RejectCode::of_stored_reason(&reason, column_name.is_some())),
                column_name,
                reason,
            })
        };
        self.database.query_own(&select).await?.into_iter().map(reject).collect()
    }

    /// The rejects that stand, oldest load first.
    pub(crate) async fn into_rejects(self) -> Result<BoxStream<'static, Result<KeptReject>>> {
        let pages = self.pages().await?;
        let attempts: HashMap<u64, Attempt> =
            self.history().await?.into_iter().map(|attempt| (attempt.load_id, attempt)).collect();
        let shared = Arc::new((self, attempts));
        let read = move |(load_id, condition): (u64, String)| {
            let shared = Arc::clone(&shared);
            async move {
                let (metadata, attempts) = &*shared;
                let unknown = Attempt { load_id, ..Attempt::default() };
                metadata.page(attempts.get(&load_id).unwrap_or(&unknown), &condition).await
            }
        };
        Ok(stream::iter(pages).then(read).map_ok(|page| stream::iter(page).map(Ok)).try_flatten().boxed())
    }
}
