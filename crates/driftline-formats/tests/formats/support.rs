//! Reads a file whole, with every column as text.

use std::sync::Arc;

use arrow::array::Array;
use arrow::util::display::array_value_to_string;
use bytes::Bytes;
use driftline_core::evidence::Evidence;
use driftline_core::source::{Offer, Profile, ReadPlan, ReadRequest, Reading, Source};
use driftline_core::{Error, ReadOptions, Reject, Result, Type};
use driftline_formats::{Blob, Context, open};
use futures::TryStreamExt;

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Table {
    pub name: String,
    pub profile: Profile,
    /// A null is an empty text.
    pub rows: Vec<Vec<String>>,
    pub lines: Vec<u64>,
    pub rejects: Vec<Reject>,
}

impl Table {
    /// The header and the rows, with `|` between values and ` / ` between rows.
    pub(crate) fn shown(&self) -> String {
        let header = self.profile.columns.iter().map(|column| column.header.clone()).collect();
        [&header].into_iter().chain(&self.rows).map(|row| row.join("|")).collect::<Vec<_>>().join(" / ")
    }

    pub(crate) fn warnings(&self) -> String {
        self.profile.warnings.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
    }

    pub(crate) fn setting(&self, name: &str) -> (&str, bool) {
        let setting = self.profile.settings.iter().find(|setting| setting.name == name).unwrap();
        (&setting.value, setting.declared)
    }

    pub(crate) fn evidence(&self, column: usize) -> &Evidence {
        let Offer::Text(evidence) = &self.profile.columns[column].offer else { panic!("the column is not text") };
        evidence
    }
}

/// Runs on one thread, so that work which blocked the runtime would hang.
pub(crate) fn run<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(future)
}

pub(crate) fn blob(content: impl AsRef<[u8]>) -> Arc<dyn Blob> {
    Arc::new(Bytes::copy_from_slice(content.as_ref()))
}

/// From the members of a JSON object.
pub(crate) fn options(members: &str) -> ReadOptions {
    serde_json::from_str(&format!("{{{members}}}")).unwrap()
}

pub(crate) async fn decode(source: &dyn Source, profile: Profile, plan: ReadPlan, wanted: &[usize]) -> Result<Table> {
    let request = ReadRequest::new(plan, wanted);
    let mut table = Table { name: source.name().into(), ..Table::default() };
    for split in &profile.splits {
        let mut batches = source.read(split, request.clone()).await?;
        while let Some(batch) = batches.try_next().await? {
            for (row, line) in batch.lines.values().iter().enumerate() {
                let value = |column: &Arc<dyn Array>| array_value_to_string(column, row).unwrap();
                table.rows.push(batch.columns.iter().map(value).collect());
                table.lines.push(line.cast_unsigned());
            }
            table.rejects.extend(batch.rejects);
        }
    }
    assert_eq!(profile.rows(), (table.rows.len() + table.rejects.len()) as u64, "every row is accounted for");
    Ok(Table { profile, ..table })
}

pub(crate) async fn tables(
    name: &str,
    blob: Arc<dyn Blob>,
    options: &ReadOptions,
    context: &Context,
) -> Result<Vec<Table>> {
    let mut tables = Vec::new();
    for source in open(name, blob, options, context).await?.sources {
        let profile = source.profile().await?;
        let all: Vec<usize> = (0..profile.columns.len()).collect();
        let plan =
            ReadPlan { columns: vec![Some(Reading::new("text", Type::String(None))); all.len()], pad_short_rows: true };
        tables.push(decode(source.as_ref(), profile, plan, &all).await?);
    }
    Ok(tables)
}

pub(crate) fn read_all(name: &str, content: impl AsRef<[u8]>, settings: &str) -> Result<Vec<Table>> {
    run(tables(name, blob(content), &options(settings), &Context::new(2)))
}

#[track_caller]
pub(crate) fn read(name: &str, content: impl AsRef<[u8]>, settings: &str) -> Table {
    let [table] = read_all(name, content, settings).unwrap().try_into().unwrap();
    table
}

#[track_caller]
pub(crate) fn refusal(name: &str, content: impl AsRef<[u8]>, settings: &str) -> Error {
    read_all(name, content, settings).map(|tables| tables.iter().map(Table::shown).collect::<Vec<_>>()).unwrap_err()
}

#[track_caller]
pub(crate) fn assert_refused(name: &str, content: impl AsRef<[u8]>, settings: &str, saying: &str) {
    let error = refusal(name, content, settings);
    assert_eq!(error.kind(), driftline_core::ErrorKind::Data, "{error}");
    assert!(error.file().is_some_and(|file| file.starts_with(name)), "{error}");
    assert!(error.with_remedy().contains(saying), "{}", error.with_remedy());
}
