//! A lake table as a source: Parquet files like any other, but only its log says which.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::Schema;
use async_trait::async_trait;
use driftline_core::ledger::{Ledger, LedgerEntry};
use driftline_core::target::{LiveFile, TableFiles, TableState};
use driftline_core::{Error, Result, Warning};
use driftline_formats::Partition;
use driftline_store::{Location, SourceFile, storage_error};
use object_store::ObjectStoreExt;
use object_store::path::Path;

use super::{File, Input, Part, Wanted, would_repeat_rows};

struct LakeTable {
    folder: Location,
    files: Vec<Arc<dyn Part>>,
}

/// The lake table that `source` names, if it names one.
pub(crate) async fn table_at(source: &str) -> Result<Option<TableState>> {
    // What is wrong with a path is better said by listing it.
    let Ok(location) = Location::parse(source) else { return Ok(None) };
    driftline_lake::table_at(&location).await
}

pub(super) async fn open(wanted: &Wanted<'_>) -> Result<Option<Box<dyn Input>>> {
    let Some(TableState { columns: Some(_), files: Some(table), .. }) = table_at(wanted.source).await? else {
        return Ok(None);
    };
    let folder = Location::parse(wanted.source)?;
    let mut files: Vec<Arc<dyn Part>> = Vec::new();
    for live in &table.live {
        let name: Path = live.path.parts().skip(folder.path.parts().count()).collect();
        let file = folder.child(name.as_ref());
        let canonical = file.canonical();
        let Location { store, path, shown, .. } = file;
        let version = store.head(&path).await.map_err(|error| storage_error(error, &shown))?.e_tag.unwrap_or_default();
        let partition = partition_of(live, &table).map_err(|error| error.in_file(&shown))?;
        let file = SourceFile { store, path, shown, canonical, size: live.bytes, version };
        files.push(Arc::new(File::of_lake(file, partition)));
    }
    files.sort_by(|a, b| a.id().name.cmp(&b.id().name));
    Ok(Some(Box::new(LakeTable { folder, files })))
}

#[async_trait]
impl Input for LakeTable {
    async fn parts(&self, _: &Ledger, _: &mut Vec<Warning>) -> Result<Vec<Arc<dyn Part>>> {
        Ok(self.files.clone())
    }

    /// The ledger knows the table by its files, and a merge, a widening or a compaction moves old rows into new ones.
    fn check_append(&self, ledger: &Ledger) -> Result<()> {
        let folder = self.folder.canonical();
        let live: HashSet<&String> = self.files.iter().map(|file| &file.id().path).collect();
        let has_left = |entry: &&LedgerEntry| {
            let below = entry.file.path.strip_prefix(folder.trim_end_matches('/'));
            let is_inside = below.is_some_and(|below| below.starts_with(['/', '\\']));
            entry.rows_read > 0 && is_inside && !live.contains(&entry.file.path)
        };
        let Some(load) = ledger.entries().filter(has_left).map(|entry| entry.load_id).max() else { return Ok(()) };
        let cause = format!("it has been rewritten since load {load}, and appending it may repeat rows");
        Err(would_repeat_rows(cause).in_file(&self.folder.shown).with_field("load_id", load))
    }
}

fn partition_of(file: &LiveFile, table: &TableFiles) -> Result<Option<Partition>> {
    if table.partition_columns.is_empty() {
        return Ok(None);
    }
    let strictly = CastOptions { safe: false, ..Default::default() };
    let mut fields = Vec::new();
    let mut values = Vec::new();
    for (name, text) in table.partition_columns.iter().zip(&file.partition_values) {
        let field = table.stored_schema.field_with_name(name)?;
        values.push(cast_with_options(&StringArray::from(vec![text.as_deref()]), field.data_type(), &strictly)?);
        fields.push(field.clone());
    }
    let spelled = serde_json::to_string(&file.partition_values).map_err(Error::internal)?;
    Ok(Some(Partition { values: RecordBatch::try_new(Arc::new(Schema::new(fields)), values)?, spelled }))
}
