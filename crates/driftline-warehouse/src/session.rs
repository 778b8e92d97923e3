//! A warehouse's tables as a [`Target`].

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use driftline_core::ledger::{Attempt, Fingerprint};
use driftline_core::source::RowRule;
use driftline_core::target::{
    Commit, CommitOutcome, RejectFile, Run, Session, Sink, TableChange, Target, TargetState, WriteOptions,
};
use driftline_core::{Column, Error, Result};
use driftline_db::connect_warehouse;

use crate::books::{Books, Document};
use crate::commit::{Committing, swap};
use crate::memory::Memory;
use crate::plan::Plan;
use crate::spool::Spool;
use crate::standing::Standing;
use crate::{Destination, Terms, limits};

/// The target as it was last read, and whether its DDL can be rolled back.
type Seen = Arc<Mutex<Option<(Arc<Standing>, bool)>>>;

#[derive(Clone, Debug)]
pub struct WarehouseTarget {
    destination: Destination,
    terms: Terms,
    seen: Seen,
}

impl WarehouseTarget {
    pub fn new(destination: Destination, terms: Terms) -> Self {
        Self { destination, terms, seen: Seen::default() }
    }

    async fn books(&self, is_dry: bool) -> Result<Books> {
        Books::open(connect_warehouse(&self.destination.address, is_dry).await?, &self.destination.table).await
    }

    async fn read(&self, books: &Books) -> Result<Arc<Standing>> {
        let standing = Arc::new(Standing::read(books, &self.terms).await?);
        *self.seen.lock().unwrap_or_else(PoisonError::into_inner) =
            Some((Arc::clone(&standing), books.database.has_transactional_ddl()));
        Ok(standing)
    }

    fn plan(&self, index: usize, columns: &[Column], runs: &[Run]) -> Result<(Plan, Arc<Standing>)> {
        let seen = self.seen.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let (standing, can_undo) = seen.ok_or_else(|| Error::failed("the target has not been read"))?;
        Ok((Plan::new(&standing, &self.terms, index, columns, runs, can_undo)?, standing))
    }
}

#[async_trait]
impl Target for WarehouseTarget {
    async fn open(&self) -> Result<Box<dyn Session>> {
        let books = self.books(false).await?;
        if books.read::<Memory>(Document::Memory).await?.is_some_and(|memory| memory.is_swapping) {
            books.lock().await?;
            let memory = books.read::<Memory>(Document::Memory).await?.filter(|memory| memory.is_swapping);
            swap(&books, &memory.unwrap_or_default()).await?;
        }
        let standing = self.read(&books).await?;
        Ok(Box::new(WarehouseSession { target: self.clone(), books, standing, spool: Spool::default() }))
    }

    async fn peek(&self) -> Result<TargetState> {
        Ok(self.read(&self.books(true).await?).await?.state.clone())
    }

    fn rules(&self, table: usize, columns: &[Column]) -> Result<Vec<Arc<dyn RowRule>>> {
        let (plan, standing) = self.plan(table, columns, &[])?;
        Ok(limits::rules(&plan, standing.tables[table].live.as_ref(), columns))
    }

    fn statements(&self, _: &TargetState, tables: &[TableChange]) -> Result<Vec<String>> {
        let mut statements = Vec::new();
        for (index, change) in tables.iter().enumerate() {
            let (plan, standing) = self.plan(index, &change.columns, &change.runs)?;
            let table = &standing.tables[index];
            let swap = [format!("DROP TABLE {}", table.name), crate::plan::rename(&plan.table.name, &table.name)];
            statements.extend(
                table
                    .missing_schema
                    .clone()
                    .into_iter()
                    .chain(plan.statements)
                    .chain(swap.into_iter().filter(|_| plan.is_spare)),
            );
        }
        Ok(statements.into_iter().map(|statement| statement + ";").collect())
    }
}

struct WarehouseSession {
    target: WarehouseTarget,
    books: Books,
    standing: Arc<Standing>,
    spool: Spool,
}

#[async_trait]
impl Session for WarehouseSession {
    fn state(&self) -> &TargetState {
        &self.standing.state
    }

    async fn claim_load_id(&mut self) -> Result<u64> {
        self.books.claim_load_id().await
    }

    fn sink(&self, _: usize, _: &[Column], _: WriteOptions) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(self.spool.clone()))
    }

    async fn commit(&mut self, commit: &Commit) -> Result<CommitOutcome> {
        let Self { target, books, standing, spool } = self;
        let is_alone = books.lock().await?;
        let committing = Committing { books, terms: &target.terms, standing, spool, commit, is_alone };
        if standing.is_current(books).await? && committing.run().await? {
            return Ok(CommitOutcome::Committed);
        }
        *standing = target.read(books).await?;
        Ok(CommitOutcome::Conflict)
    }

    async fn refuse(&mut self, attempt: &Attempt, rejects: &[RejectFile]) -> Result<()> {
        let books = &self.books;
        // A commit that has announced its DDL must not lose its revision.
        books.lock().await?;
        let record = async {
            let revision = books.advance(None).await?.unwrap_or(0);
            let mut memory: Memory = books.read(Document::Memory).await?.unwrap_or_default();
            books.keep_rejects(attempt, &[], &mut memory, (&self.spool, rejects.iter().collect())).await?;
            books.write(Document::Memory, &memory).await?;
            books.record(attempt, revision, false).await
        };
        books.in_transaction(record).await
    }

    async fn note_sightings(&mut self, files: &[Fingerprint]) -> Result<()> {
        let earlier =
            self.standing.state.ledger.sightings().filter(|seen| files.iter().all(|file| file.path != seen.path));
        let all: Vec<&Fingerprint> = earlier.chain(files).collect();
        self.books.in_transaction(self.books.write(Document::Sightings, &all)).await
    }

    async fn close(self: Box<Self>) {}
}
