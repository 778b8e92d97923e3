//! Puts one table's new rows in.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use driftline_core::census::Census;
use driftline_core::names::{loose, normalize};
use driftline_core::target::{Run, TableChange};
use driftline_core::{Column, Error, ErrorCode, Result, Type, audit};
use driftline_db::{LiveColumn, Warehouse};
use driftline_ddl::spec::BeforeMerge;
use driftline_ddl::{Definition, TableName};

use super::counts::Counts;
use super::effect::{Effect, Removed, Staging};
use crate::inserter::Inserter;
use crate::merge::{ARRIVAL, Merge, MergedColumn, Origin};
use crate::plan::is_filled;
use crate::relations::Relations;
use crate::spool::{Rows, Spool};

pub(super) struct TableLoad<'a> {
    pub database: &'a Arc<dyn Warehouse>,
    pub relations: &'a Relations,
    /// The table that takes the rows, which for a recreated one may have another name as yet.
    pub table: TableName,
    pub change: &'a TableChange,
    pub effect: &'a Effect,
    pub spool: &'a Spool,
    /// The live column for each of the change's.
    pub live: Vec<LiveColumn>,
    pub agreed: &'a [Column],
    /// A column that the sources lack is then left to the database, which may have a default for it.
    pub is_foreign: bool,
    pub merge_order: Option<&'a str>,
    pub load_id: u64,
    pub counts: &'a Counts,
}

impl TableLoad<'_> {
    pub(super) async fn fill(&self) -> Result<()> {
        let mut rows = self.spool.rows(&self.change.written.data)?;
        let (new, restored) = self.new_and_restored();
        let Some(staging) = &self.effect.merge else {
            self.append(&new, &mut rows, None).await?;
            let mut moves = Census::default();
            self.append(&restored, &mut rows, Some(&mut moves)).await?;
            self.counts.get().moves.include(&moves);
            return Ok(());
        };
        for (at, run) in new.iter().chain(&restored).enumerate() {
            if at > 0 {
                self.database.execute(&format!("DELETE FROM {}", staging.stage)).await?;
            }
            self.merge(staging, run, &mut rows, at < new.len()).await?;
        }
        Ok(())
    }

    /// Fills the table that lists the rows to delete.
    pub(super) async fn list_deletes(&self) -> Result<()> {
        let Some((listed, deleted)) = self.effect.listed.as_ref().zip(self.change.deleted.as_ref()) else {
            return Ok(());
        };
        let stage = &listed.staging.stage;
        let mut columns: Vec<LiveColumn> = deleted.columns.iter().map(|(at, _)| self.live[*at].clone()).collect();
        columns.push(arrival_column(stage));
        let mut inserter = Inserter::new(self.database, stage, columns)?;
        let mut numbers = 0..;
        for batch in self.spool.batches(&deleted.data)? {
            let batch = batch?;
            let numbers: ArrayRef =
                Arc::new(Int64Array::from_iter_values(numbers.by_ref().take(batch.num_rows()).collect::<Vec<_>>()));
            inserter.write(&[batch.columns(), &[numbers]].concat()).await?;
        }
        inserter.finish().await?;
        if let BeforeMerge::Analyze = stage.dialect().spec().dml().before_merge {
            self.database.execute(&format!("ANALYZE {stage}")).await?;
        }
        Ok(())
    }

    /// The runs of the load's own rows, and of those that an undoing brings back.
    fn new_and_restored(&self) -> (Vec<Run>, Vec<Run>) {
        let all: u64 = self.change.runs.iter().map(|run| run.rows).sum();
        let mut left = all.saturating_sub(self.change.restored);
        let mut new = Vec::new();
        let mut restored = Vec::new();
        for run in &self.change.runs {
            let own = run.rows.min(left);
            left -= own;
            new.extend((own > 0).then(|| Run { rows: own, ..run.clone() }));
            restored.extend((own < run.rows).then(|| Run { rows: run.rows - own, ..run.clone() }));
        }
        (new, restored)
    }

    async fn append(&self, runs: &[Run], rows: &mut Rows, mut census: Option<&mut Census>) -> Result<()> {
        for runs in runs.chunk_by(|one, other| self.written(one) == self.written(other)) {
            let count = runs.iter().map(|run| run.rows).sum();
            self.insert(&self.table, &self.written(&runs[0])?, count, rows, census.as_deref_mut()).await?;
        }
        Ok(())
    }

    fn place_of(&self, column: &str) -> Option<usize> {
        self.change.columns.iter().position(|known| known.name == column)
    }

    /// A foreign key needs an index, and Driftline makes none but a primary key's.
    pub(super) fn may_be_referred_to(&self) -> bool {
        self.is_foreign || self.live.iter().any(|column| column.definition.primary_key)
    }

    fn name_of(&self, column: &str) -> Option<&str> {
        Some(&self.live[self.place_of(column)?].definition.name)
    }

    /// A contract may spell a name as its header does.
    fn name_like(&self, written: &str) -> Option<&str> {
        let wanted = loose(&normalize(written));
        let alike = self.change.columns.iter().find(|column| loose(&column.name) == wanted);
        self.name_of(written).or_else(|| self.name_of(&alike?.name))
    }

    /// Whether the column is sent nothing, rather than nulls, where the sources lack it.
    fn is_left_to_database(&self, at: usize) -> bool {
        self.is_foreign || self.live[at].is_generated || self.live[at].definition.fills_nulls
    }

    /// The positions of the columns that get values.
    fn written(&self, run: &Run) -> Result<Vec<usize>> {
        let is_left = |at: &usize| run.lacking.contains(at) && !is_filled(&self.change.columns[*at], self.agreed);
        let places: Vec<usize> =
            (0..self.live.len()).filter(|at| !(self.is_left_to_database(*at) && is_left(at))).collect();
        match places.iter().find(|at| self.live[**at].is_generated) {
            Some(at) => Err(Error::new(
                ErrorCode::TargetCannotChange,
                format!(
                    "the database computes the column `{}`, and the source has values for it",
                    self.live[*at].definition.name
                ),
            )
            .in_file(&self.table)
            .with_column(&self.live[*at].definition.name)
            .with_hint("leave the column out of the source, or make it an ordinary one")),
            None => Ok(places),
        }
    }

    /// `census` learns whose rows they are, if their columns tell.
    async fn insert(
        &self,
        table: &TableName,
        places: &[usize],
        count: u64,
        rows: &mut Rows,
        mut census: Option<&mut Census>,
    ) -> Result<()> {
        let audited = self.place_of(audit::LOAD_ID).zip(self.place_of(audit::SOURCE_FILE));
        let mut columns: Vec<_> = places.iter().map(|at| self.live[*at].clone()).collect();
        let is_numbered = *table != self.table;
        if is_numbered {
            columns.push(arrival_column(table));
        }
        let mut inserter = Inserter::new(self.database, table, columns)?;
        let mut done = 0;
        while done < count {
            let batch = rows.take(count - done)?;
            if let Some((census, (loads, files))) = census.as_deref_mut().zip(audited) {
                census.observe(batch.column(loads), batch.column(files))?;
            }
            let mut arrays: Vec<_> = places.iter().map(|at| Arc::clone(batch.column(*at))).collect();
            if is_numbered {
                let numbers = (done..).take(batch.num_rows()).map(u64::cast_signed);
                arrays.push(Arc::new(Int64Array::from_iter_values(numbers)));
            }
            inserter.write(&arrays).await?;
            done += batch.num_rows() as u64;
        }
        inserter.finish().await
    }

    async fn merge(&self, staging: &Staging, run: &Run, rows: &mut Rows, is_new: bool) -> Result<()> {
        let places = self.written(run)?;
        let columns = &self.change.columns;
        let name = |at: usize| self.live[at].definition.name.as_str();
        let is_replacement = matches!(self.effect.removed, Removed::Unmatched);
        let order = self.merge_order.filter(|_| !is_replacement).and_then(|order| self.name_like(order));
        let is_key = |at: usize| staging.key.iter().any(|key| key.name == name(at));
        let is_given = |at: usize| !run.lacking.contains(&at) || order == Some(name(at));
        let among = |is_meant: &dyn Fn(usize) -> bool| -> Vec<usize> {
            places.iter().copied().filter(|at| is_meant(*at)).collect()
        };
        let names = |is_meant: &dyn Fn(usize) -> bool| among(is_meant).into_iter().map(name).collect();
        let compared = |at: usize| MergedColumn::new(&columns[at].ty, &self.live[at].definition);
        let retired = match &self.effect.removed {
            Removed::Retired(retired) => Some(retired),
            _ => None,
        };
        let merge = Merge {
            table: &self.table,
            own_rows: self.relations.own_rows(&self.table),
            stage: &staging.stage,
            key: among(&is_key).into_iter().map(compared).collect(),
            order: among(&|at| order == Some(name(at))).pop().map(compared),
            inserted: names(&|_| true),
            updated: names(&|at| !is_key(at) && is_given(at)),
            filled: names(&|at| !is_key(at) && !is_given(at) && is_filled(&columns[at], self.agreed)),
            retired: retired.map(|retired| {
                let dialect = self.table.dialect();
                retired.conditions(dialect, &dialect.quote(self.table.name())).join(" OR ")
            }),
            origin: self.name_of(audit::LOAD_ID).map(|load_column| Origin {
                load_id: self.load_id,
                load_column,
                file_column: self.name_of(audit::SOURCE_FILE),
            }),
            is_foreign: self.is_foreign,
            has_source_key: !self.agreed.iter().any(|column| column.key),
            is_replacement,
            overrides_conflict_policy: false,
        };
        if merge.key.len() < staging.key.len() {
            let key: Vec<&str> = staging.key.iter().map(|column| column.name.as_str()).collect();
            let cause = format!("the rows lack a part of the key ({})", key.join(", "));
            return Err(Error::new(ErrorCode::ColumnRemoved, cause)
                .in_file(&self.table)
                .with_hint("give each source all of the key's columns"));
        }
        let mut staged = Census::default();
        self.insert(&staging.stage, &places, run.rows, rows, Some(&mut staged)).await?;
        let found = merge.run(&**self.database, run.rows).await?;
        if !is_replacement && !self.change.is_counted {
            let mut counted = self.counts.get();
            counted.moves.include(found.moves.as_ref().unwrap_or(&staged));
            if is_new {
                counted.moves.exclude(&staged);
                counted.matched.include(found.matched);
            }
        }
        Ok(())
    }
}

fn arrival_column(stage: &TableName) -> LiveColumn {
    let definition = Definition::new(stage.dialect().fold(ARRIVAL), "BIGINT", Type::Int64);
    LiveColumn { definition, is_generated: false, limit: None }
}
