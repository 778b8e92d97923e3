//! Whatever has rows to read. An [`Input`] lists [`Part`]s, and a part opens as `Source`s.

mod archive;
pub(crate) mod database;
mod files;
pub(crate) mod frame;
mod lake;
pub(crate) mod replay;
mod stdin;

use std::fmt::Debug;
use std::sync::Arc;

use async_trait::async_trait;
use driftline_contract::TableRules;
use driftline_core::ledger::{Attempt, Fingerprint, Ledger, LedgerEntry, MergePlace};
use driftline_core::target::TableState;
use driftline_core::{Error, ErrorCode, Opt, ReadOptions, Result, Warning};
use driftline_db::Address;
use driftline_formats::{Blob, OpenedFile};
use driftline_store::{Location, SourceFile};
use futures::FutureExt;
use futures::future::BoxFuture;

pub(crate) use self::archive::Archive;
pub use self::database::SharedTable;
use self::database::TableSource;
pub use self::files::File;
pub(crate) use self::lake::table_at;
use crate::request::{FileAddress, LoadOptions, OpenSettings, Request, SourceOptions};

/// Gives `None` for a source that is of another kind.
type Opener = for<'a> fn(&'a Wanted<'a>) -> BoxFuture<'a, Result<Option<Box<dyn Input>>>>;

/// The kinds of source that a caller can name, in the order in which they are asked. What none takes is files.
const KINDS: &[Opener] = &[
    |wanted| frame::open(wanted).boxed(),
    |wanted| database::open(wanted).boxed(),
    |wanted| stdin::open(wanted).boxed(),
    |wanted| lake::open(wanted).boxed(),
];

/// A source as the caller named it.
pub(crate) struct Wanted<'a> {
    pub source: &'a str,
    pub request: &'a Request,
    /// Where the rows go. Nothing there is read.
    pub target: Option<&'a Location>,
    /// Nor is anything here.
    pub archive: Option<&'a Location>,
    /// Only then must a ledger be able to tell its parts apart.
    pub is_for_load: bool,
}

/// Where an operation's rows come from.
#[async_trait]
pub(crate) trait Input: Send + Sync {
    /// In the order of their rows. A load asks again after each conflict, with the target's ledger as it then is.
    async fn parts(&self, ledger: &Ledger, warnings: &mut Vec<Warning>) -> Result<Vec<Arc<dyn Part>>>;

    /// For a load. Which parts it needs, and in what order their rows come, may depend on its mode.
    async fn parts_to_load(
        &self,
        _options: &LoadOptions,
        ledger: &Ledger,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Arc<dyn Part>>> {
        self.parts(ledger, warnings).await
    }

    /// For a snapshot: also the rows that the target has taken before, if any is new.
    async fn whole_parts(
        &self,
        options: &LoadOptions,
        ledger: &Ledger,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Arc<dyn Part>>> {
        self.parts_to_load(options, ledger, warnings).await
    }

    /// If it is a lake table or a part of one, that with the live files that it takes. A query can skip those by their
    /// statistics.
    fn lake_table(&self) -> Option<TableState> {
        None
    }

    /// Whether it still has the rows of an entry whose part it no longer lists, as a lake table has.
    fn has_rows_of(&self, _entry: &LedgerEntry) -> bool {
        false
    }

    /// The names of the files that are left for a later run, as they may still be being written.
    fn waiting(&self) -> &[String] {
        &[]
    }

    /// The target keeps its rows as rejects already, so a load in which none passes has nothing to record.
    fn is_kept_as_rejects(&self) -> bool {
        false
    }
}

/// What the ledger has one entry for: a file, one reading of a table, or a file's rejects.
#[async_trait]
pub trait Part: Debug + Send + Sync {
    fn id(&self) -> &PartId;

    /// In bytes. Of a table, what has been read so far.
    fn size(&self) -> u64;

    /// Reads as much as it takes to know its columns. It gives a source for each member, sheet or section.
    async fn open(&self, options: &ReadOptions, settings: &OpenSettings) -> Result<OpenedFile>;

    /// Its bytes, if the ledger knows it by their hash. Any other part is read, and then asked [`Self::is_known`].
    fn bytes(&self) -> Option<&Arc<dyn Blob>> {
        None
    }

    /// If it is a file in some store, as that was listed.
    fn stored_file(&self) -> Option<&SourceFile> {
        None
    }

    /// Where another process finds it.
    fn address(&self) -> Option<FileAddress> {
        None
    }

    /// It is what a lake table has gained, and so comes after all that the target has taken from that.
    fn is_slice_of_table(&self) -> bool {
        false
    }

    /// If it has no path of its own, as standard input has none: what the paths of all of its kind begin with.
    fn stream(&self) -> Option<&str> {
        None
    }

    /// If its rows belong to content that is loaded: the place of each such content.
    fn places(&self) -> &[MergePlace] {
        &[]
    }

    /// Whether of two of its rows, the later one came later.
    fn is_ordered(&self) -> bool {
        true
    }

    /// Whether its rows come from the lines of a named file, for `_source_file` and `_source_row`.
    fn has_lines(&self) -> bool {
        true
    }

    /// The table that it reads, to which a query can send its filters.
    fn database_table(&self) -> Option<&Arc<TableSource>> {
        None
    }

    /// Where no profile has counted its rows: those that have been read.
    fn rows_read(&self) -> Option<u64> {
        None
    }

    /// What reading it has brought to light.
    fn warnings(&self) -> Vec<Warning> {
        Vec::new()
    }

    /// Once it has been read: whether the target has its rows already. `earlier` are the entries of its path.
    fn is_known(&self, _earlier: &[LedgerEntry], _options: &LoadOptions) -> Result<bool> {
        Ok(false)
    }

    /// Adds its entry to a commit, with whatever else it wants the ledger to keep.
    fn record(&self, entry: LedgerEntry, _earlier: &[LedgerEntry], attempt: &mut Attempt) {
        attempt.loaded.push(entry);
    }
}

#[derive(Clone, Debug)]
pub struct PartId {
    /// What messages call it.
    pub name: String,
    /// What the ledger knows it by, however a caller spells it.
    pub path: String,
    /// It changes when the content may have.
    pub version: String,
}

impl dyn Part + '_ {
    pub(crate) fn fingerprint(&self, hash: &str) -> Fingerprint {
        let PartId { path, version, .. } = self.id().clone();
        Fingerprint { path, size: self.size(), version, hash: hash.into() }
    }
}

/// An input whose parts do not depend on the target.
#[derive(Default)]
pub(crate) struct Listing {
    pub parts: Vec<Arc<dyn Part>>,
    pub waiting: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Listing {
    pub(crate) fn of(part: impl Part + 'static) -> Self {
        Self { parts: vec![Arc::new(part)], ..Self::default() }
    }
}

#[async_trait]
impl Input for Listing {
    async fn parts(&self, _: &Ledger, warnings: &mut Vec<Warning>) -> Result<Vec<Arc<dyn Part>>> {
        warnings.extend_from_slice(&self.warnings);
        Ok(self.parts.clone())
    }

    fn waiting(&self) -> &[String] {
        &self.waiting
    }
}

pub(crate) async fn open(wanted: &Wanted<'_>) -> Result<Box<dyn Input>> {
    if Address::parse(wanted.source)?.is_none() {
        check_contract_for_files(wanted.request)?;
    }
    for open in KINDS {
        if let Some(input) = open(wanted).await? {
            return Ok(input);
        }
    }
    let listing = files::list(wanted).await?;
    Ok(match lake::around(wanted, &listing.files).await? {
        Some(table) => table,
        None => Box::new(files::input_of(listing)),
    })
}

/// All the parts of a source, for an operation that has no target.
pub(crate) async fn list(request: &Request, source: &str, warnings: &mut Vec<Warning>) -> Result<Vec<Arc<dyn Part>>> {
    open(&Wanted { source, request, target: None, archive: None, is_for_load: false })
        .await?
        .parts(&Ledger::default(), warnings)
        .await
}

/// What the ledger's paths begin with, and what messages call it, for a source that has no path of its own.
pub(crate) fn stream_names(options: &SourceOptions, kind: &str, usual_name: &str) -> (String, String) {
    match &options.source_name {
        // A colon ends the kind, so that no name is taken for the beginning of another.
        Some(name) => (format!("{kind} {}", name.replace('%', "%25").replace(':', "%3A")), name.clone()),
        None => (kind.into(), usual_name.into()),
    }
}

fn check_contract_for_files(request: &Request) -> Result<()> {
    let Some(contract) = &request.contract else { return Ok(()) };
    let invalid =
        |cause, hint| Err(Error::new(ErrorCode::InvalidContract, cause).in_file(&contract.origin).with_hint(hint));
    if contract.table_rules != TableRules::default() {
        return invalid(
            "`cursor`, `look_back`, `where` and `exclude_columns` are for database tables",
            "for files, leave columns out of `columns`, and set `added: ignore` under `drift`",
        );
    }
    if request.tables().iter().flatten().any(|table| table.columns.is_empty()) {
        return invalid("the contract names no column", "list them under `columns`, each with a name and a type");
    }
    Ok(())
}

/// For a table that has been loaded, and whose rows an append would bring again.
fn would_repeat_rows(cause: String) -> Error {
    Error::new(ErrorCode::RepeatedRows, cause).with_hint(format!(
        "{} swaps the rows, {} matches them by key, and {} keeps both",
        Opt::Mode.with("replace"),
        Opt::Mode.with("merge"),
        Opt::Restated.with("append")
    ))
}
