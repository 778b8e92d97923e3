//! The files that a source names.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{RecordBatch, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::Schema;
use async_trait::async_trait;
use bytes::Bytes;
use driftline_contract::TableRules;
use driftline_core::ledger::Fingerprint;
use driftline_core::target::{LiveFile, TableFiles};
use driftline_core::{Error, Result};
use driftline_formats::{Blob, Context, Partition};
use driftline_store::{Filter, Location, SourceFile, storage_error};
use object_store::ObjectStoreExt;
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::Feed;
use super::database::{Reading, TableSource};
use super::replayed::Kept;
use crate::plan::stored;

/// One version of one file, or one reading of a database table.
#[derive(Clone, Debug)]
pub(crate) struct File {
    pub shown: String,
    pub canonical: String,
    pub version: String,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Bytes(Arc<dyn Blob>),
    Table(Arc<TableSource>),
    /// Those of each source that the file had.
    Rejects(Vec<Arc<Kept>>),
}

impl File {
    /// For bytes that have no path. The ledger knows them by their kind and their hash.
    pub(crate) async fn known_by_content(
        name: &str,
        kind: &str,
        blob: Arc<dyn Blob>,
        context: &Context,
    ) -> Result<Self> {
        let hash =
            driftline_formats::content_hash(Arc::clone(&blob), context).await.map_err(|error| error.in_file(name))?;
        Ok(Self {
            shown: name.into(),
            canonical: format!("{kind}:{hash}"),
            version: hash,
            content: Content::Bytes(blob),
        })
    }

    /// Of a table, what has been read so far.
    pub(crate) fn size(&self) -> u64 {
        match &self.content {
            Content::Bytes(blob) => blob.size(),
            Content::Table(table) => table.tally().bytes,
            Content::Rejects(sources) => sources.iter().map(|kept| kept.bytes()).sum(),
        }
    }

    pub(crate) fn table(&self) -> Option<&TableSource> {
        self.shared_table().map(Arc::as_ref)
    }

    pub(crate) fn shared_table(&self) -> Option<&Arc<TableSource>> {
        match &self.content {
            Content::Bytes(_) | Content::Rejects(_) => None,
            Content::Table(table) => Some(table),
        }
    }

    fn listed(&self) -> Option<&Listed> {
        let Content::Bytes(blob) = &self.content else { return None };
        (&**blob as &dyn Any).downcast_ref()
    }

    /// Whether it is one of the live files of a lake table.
    pub(crate) fn is_of_lake(&self) -> bool {
        self.listed().is_some_and(|listed| listed.is_of_lake)
    }

    /// `None` unless another process can find it.
    pub(crate) fn whereabouts(&self) -> Option<Whereabouts> {
        let Listed { file: listed, partition: None, .. } = self.listed()? else { return None };
        let Self { shown, canonical, version, .. } = self.clone();
        let root = Location::of(&SourceFile { canonical: canonical.clone(), ..listed.clone() }).ok()?.root();
        Some(Whereabouts { root, path: listed.path.to_string(), shown, canonical, size: listed.size, version })
    }

    pub(crate) fn fingerprint(&self, hash: &str) -> Fingerprint {
        Fingerprint {
            path: self.canonical.clone(),
            size: self.size(),
            version: self.version.clone(),
            hash: hash.into(),
        }
    }
}

/// One version of a file in a store, with no credentials.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Whereabouts {
    root: String,
    path: String,
    pub shown: String,
    canonical: String,
    pub size: u64,
    version: String,
}

impl Whereabouts {
    pub(crate) fn file(&self) -> Result<File> {
        let Self { root, path, shown, canonical, size, version } = self.clone();
        let Location { store, path, .. } = Location::under(&root, &path, &shown)?;
        Ok(SourceFile { store, path, shown, canonical, size, version }.into())
    }
}

impl From<SourceFile> for File {
    fn from(file: SourceFile) -> Self {
        Listed { file, partition: None, is_of_lake: false }.into()
    }
}

impl From<Listed> for File {
    fn from(mut listed: Listed) -> Self {
        let shown = listed.file.shown.clone();
        let canonical = std::mem::take(&mut listed.file.canonical);
        let version = listed.file.version.clone();
        Self { shown, canonical, version, content: Content::Bytes(Arc::new(listed)) }
    }
}

#[derive(Debug)]
struct Listed {
    file: SourceFile,
    partition: Option<Partition>,
    is_of_lake: bool,
}

#[async_trait]
impl Blob for Listed {
    fn size(&self) -> u64 {
        self.file.size
    }

    fn partition(&self) -> Option<&Partition> {
        self.partition.as_ref()
    }

    async fn read_exact(&self, range: Range<u64>) -> Result<Bytes> {
        self.file.read(range).await
    }
}

impl Feed {
    /// In path order, leaving out anything of the target's.
    pub(crate) async fn list(
        &self,
        source: &str,
        target: Option<Location>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<File>> {
        if let Some(table) = self.find_table(source).await? {
            return Ok(vec![table.open(self).await?.into_file(self, Reading::default())]);
        }
        if let Some(contract) = self.contract.as_ref().filter(|contract| contract.table_rules != TableRules::default())
        {
            return Err(Error::wrong_call(
                "`cursor`, `look_back`, `where` and `exclude_columns` are for database tables",
            )
            .in_file(&contract.origin)
            .with_hint("for files, leave columns out of `columns`, and set `added: ignore` under `drift`"));
        }
        if let Some(contract) =
            self.contract.as_ref().filter(|_| self.tables().iter().flatten().any(|table| table.columns.is_empty()))
        {
            let error = Error::wrong_call("the contract names no column").in_file(&contract.origin);
            return Err(error.with_hint("list them under `columns`, each with a name and a type"));
        }
        if source == "-" {
            let context = Context::new(self.engine.threads());
            return Ok(vec![self.engine.monitor.unless_cancelled(standard_input(&context)).await?]);
        }
        if let Some(table) = stored::open_table(source).await? {
            return live_files(source, table).await;
        }
        let filter = Filter { exclude: self.options.exclude.clone(), min_age: self.options.min_age, without: target };
        let listing = driftline_store::list(source, &filter).await?;
        warnings.extend(listing.warnings);
        if let Some(file) = listing.files.iter().find(|file| file.path.as_ref().ends_with(".parquet"))
            && driftline_lake::is_table(&Location::parse(&file.canonical)?.parent()).await.unwrap_or(false)
        {
            warnings.push(format!("{}: it is in a lake table, whose files include rows that have been replaced; name the table's folder to read the table", file.shown));
        }
        if listing.too_young > 0 {
            warnings.push(format!(
                "{} file(s) are younger than --min-age, and are left for the next run",
                listing.too_young
            ));
        }
        Ok(listing.files.into_iter().map(File::from).collect())
    }
}

async fn standard_input(context: &Context) -> Result<File> {
    const NAME: &str = "standard input";
    let blob = driftline_formats::spool(std::io::stdin(), context).await.map_err(|error| error.in_file(NAME))?;
    File::known_by_content(NAME, "stdin", blob, context).await
}

/// A lake table is a source of Parquet files like any other, but only its log says which.
async fn live_files(source: &str, table: stored::StoredTable) -> Result<Vec<File>> {
    let (folder, mut files) = (Location::parse(source)?, Vec::new());
    for live in &table.files.live {
        let name: Path = live.path.parts().skip(folder.path.parts().count()).collect();
        let file = folder.child(name.as_ref());
        let (canonical, Location { store, path, shown, .. }) = (file.canonical(), file);
        let version = store.head(&path).await.map_err(|error| storage_error(error, &shown))?.e_tag.unwrap_or_default();
        let partition = partition_of(live, &table.files).map_err(|error| error.in_file(&shown))?;
        let file = SourceFile { store, path, shown, canonical, size: live.bytes, version };
        files.push(Listed { file, partition, is_of_lake: true }.into());
    }
    files.sort_by(|a: &File, b| a.shown.cmp(&b.shown));
    Ok(files)
}

fn partition_of(file: &LiveFile, table: &TableFiles) -> Result<Option<Partition>> {
    if table.partition_columns.is_empty() {
        return Ok(None);
    }
    let (strictly, mut fields, mut values) = (CastOptions { safe: false, ..Default::default() }, vec![], vec![]);
    for (name, text) in table.partition_columns.iter().zip(&file.partition_values) {
        let field = table.stored_schema.field_with_name(name)?;
        values.push(cast_with_options(&StringArray::from(vec![text.as_deref()]), field.data_type(), &strictly)?);
        fields.push(field.clone());
    }
    let spelled = serde_json::to_string(&file.partition_values).map_err(Error::failed)?;
    Ok(Some(Partition { values: RecordBatch::try_new(Arc::new(Schema::new(fields)), values)?, spelled }))
}
