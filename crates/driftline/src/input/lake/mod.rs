//! A lake table as a source. All the rows that it has gained since the last load are one part.

mod inside;
mod rows;
mod slice;

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::ledger::{Ledger, LedgerEntry, TableSlice};
use driftline_core::target::{Mode, TableState};
use driftline_core::{Error, Result, Warning, arrow_schema};
use driftline_formats::TableRows;
use driftline_lake::{LakeTable, News};
use driftline_store::Location;

use self::inside::Selection;
pub(super) use self::inside::around;
use self::rows::Reader;
use self::slice::Slice;
use super::{Input, Part, Wanted, would_repeat_rows};
use crate::request::{LoadOptions, Restated, Runtime};

struct LakeSource {
    table: LakeTable,
    /// The table's folder, or a path or a glob inside it.
    named: Location,
    selection: Selection,
    reader: Reader,
}

/// A table's rows that a target lacks.
struct NewRows {
    news: News,
    rows: TableRows,
}

async fn named_table(source: &str) -> Result<Option<LakeTable>> {
    // What is wrong with a path is better said by listing it. If that finds a table's files, `around` looks again.
    let Ok(folder) = Location::parse(source) else { return Ok(None) };
    if !driftline_lake::is_table(&folder).await.unwrap_or(false) {
        return Ok(None);
    }
    LakeTable::read(&folder).await.map(Some)
}

/// The lake table that `source` names, if it names one.
pub(crate) async fn table_at(source: &str) -> Result<Option<TableState>> {
    Ok(named_table(source).await?.map(|table| table.state))
}

pub(super) async fn open(wanted: &Wanted<'_>) -> Result<Option<Box<dyn Input>>> {
    let Some(table) = named_table(wanted.source).await? else { return Ok(None) };
    let named = table.folder.clone();
    Ok(Some(Box::new(LakeSource::new(table, named, Selection::default(), &wanted.request.runtime))))
}

#[async_trait]
impl Input for LakeSource {
    async fn parts(&self, ledger: &Ledger, _: &mut Vec<Warning>) -> Result<Vec<Arc<dyn Part>>> {
        Ok(self.new_rows(ledger, false).await?.map(|new| self.part(new)).into_iter().collect())
    }

    async fn parts_to_load(
        &self,
        options: &LoadOptions,
        ledger: &Ledger,
        _: &mut Vec<Warning>,
    ) -> Result<Vec<Arc<dyn Part>>> {
        let is_merge = options.mode() == Mode::Merge;
        let Some(mut new) = self.new_rows(ledger, is_merge).await? else { return Ok(Vec::new()) };
        let news = &new.news;
        // A key's last version may now be one that was merged before.
        if is_merge && (!news.is_latest || news.has_lost_rows && !news.was_only_merged) {
            let Some(mut all) = self.new_rows(&Ledger::default(), true).await? else { return Ok(Vec::new()) };
            all.news.slice = new.news.slice;
            new = all;
        } else if !is_merge && news.has_lost_rows && options.restated != Some(Restated::Append) {
            return Err(self.has_lost_rows(ledger));
        }
        if self.table.has_load_ids() {
            new.rows = self.reader.in_audit_order(new.rows).await?;
        }
        Ok(vec![self.part(new)])
    }

    async fn whole_parts(
        &self,
        options: &LoadOptions,
        ledger: &Ledger,
        _: &mut Vec<Warning>,
    ) -> Result<Vec<Arc<dyn Part>>> {
        let Some(new) = self.new_rows(ledger, false).await? else { return Ok(Vec::new()) };
        let mut all = match self.new_rows(&Ledger::default(), options.mode() == Mode::Merge).await? {
            Some(all) => NewRows { news: News { slice: new.news.slice, ..all.news }, rows: all.rows },
            // It has been emptied.
            None => new,
        };
        if self.table.has_load_ids() {
            all.rows = self.reader.in_audit_order(all.rows).await?;
        }
        Ok(vec![self.part(all)])
    }

    fn has_rows_of(&self, entry: &LedgerEntry) -> bool {
        let is_ours =
            |slice: &TableSlice| slice.table_id == self.table.id || slice.folder == self.table.folder.canonical();
        entry
            .slice
            .as_deref()
            .is_some_and(|slice| is_ours(slice) && slice.files.keys().any(|name| self.selection.takes(name)))
    }

    fn lake_table(&self) -> Option<TableState> {
        let mut state = self.table.state.clone();
        state.files.as_mut()?.live.retain(|file| self.selection.takes(&self.table.name_of(&file.path)));
        Some(state)
    }
}

impl LakeSource {
    fn new(table: LakeTable, named: Location, selection: Selection, runtime: &Runtime) -> Self {
        let reader = Reader::new(arrow_schema(table.state.columns.as_deref().unwrap_or_default()), runtime);
        Self { table, named, selection, reader }
    }

    async fn new_rows(&self, ledger: &Ledger, needs_order: bool) -> Result<Option<NewRows>> {
        let is_wanted = |name: &str| self.selection.takes(name);
        let Some(mut news) = self.table.news(ledger, &is_wanted, needs_order).await? else { return Ok(None) };
        let (rows, is_any_lost) = self.reader.new_rows(&news).await?;
        news.has_lost_rows |= is_any_lost;
        let is_only_rewritten = rows.rows() == 0 && !news.has_lost_rows && news.slice.files.values().any(|n| *n < 0);
        Ok((!is_only_rewritten).then_some(NewRows { news, rows }))
    }

    fn part(&self, new: NewRows) -> Arc<dyn Part> {
        Arc::new(Slice::new(&self.named, new.news, new.rows))
    }

    fn has_lost_rows(&self, ledger: &Ledger) -> Error {
        let folder = self.table.folder.canonical();
        let own = ledger.entries().filter(|entry| entry.file.path.starts_with(&folder));
        let load = own.map(|entry| entry.load_id).max();
        let since = load.map_or("it was last loaded".into(), |load| format!("load {load}"));
        let cause = format!("it has been rewritten since {since}: rows were updated or deleted, or may have been");
        let error = would_repeat_rows(cause).in_file(&self.named.shown);
        load.into_iter().fold(error, |error, load| error.with_field("load_id", load))
    }
}
