//! Control totals: pairs of queries over one file's own rows, which must agree.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::util::display::array_value_to_string;
use datafusion::common::ScalarValue;
use driftline_contract::{Contract, Control};
use driftline_core::names::normalize;
use driftline_core::{Error, ErrorCode, ErrorKind, Result};
use driftline_sql::{RowScope, Session, Table, Tables};
use futures::{StreamExt, TryStreamExt, future};

use super::contract::without_rows;
use super::from_datafusion;
use super::provider::FilesProvider;
use super::table::TablePlan;
use crate::input::database::TableSource;
use crate::inspect::JudgedSource;
use crate::request::{Request, Runtime};

/// What a contract's SQL calls each table: its section's name, or else the dataset's.
fn table_names(contract: &Contract) -> Vec<String> {
    match &contract.sections[..] {
        [] => vec![normalize(&contract.dataset)],
        sections => sections.iter().map(|section| section.rule.name.to_lowercase()).collect(),
    }
}

fn with_controls(request: &Request) -> Option<&Contract> {
    request.contract.as_deref().filter(|contract| !contract.controls.is_empty())
}

/// These tables and no others. They have a runtime of their own, so that their scans are not shown as progress.
fn host_of(request: &Request, contract: &Contract, tables: impl Iterator<Item = TablePlan>) -> Tables {
    let runtime = Runtime::new(request.runtime.settings.clone());
    let offer = |(name, table): (String, TablePlan)| {
        let hidden = table.hidden_columns();
        Table {
            hidden_columns: hidden.len(),
            ..Table::new(&name, Arc::new(FilesProvider::new(&runtime, table, &hidden)))
        }
    };
    Tables { tables: table_names(contract).into_iter().zip(tables).map(offer).collect(), limits: runtime.limits() }
}

/// Plans each control against the contract's own columns, before any data is read.
pub(super) async fn check_sql(request: &Request) -> Result<()> {
    let Some(contract) = with_controls(request) else { return Ok(()) };
    let empty = request.tables().into_iter().flatten().map(without_rows);
    let host = host_of(request, contract, empty.collect::<Result<Vec<_>>>()?.into_iter());
    for control in &contract.controls {
        for query in [&control.actual, &control.expected] {
            let (cause, hint) = match Session::default().columns(query, &host).await {
                Ok(schema) if schema.fields().len() == 1 => continue,
                Ok(_) => ("it selects more than one column".into(), "each side of a control gives one value".into()),
                Err(fault) => {
                    let of_tables = format!("a control sees only the table(s) {}", table_names(contract).join(", "));
                    let own = fault.error.marked_hint().filter(|_| !fault.to_string().contains("no table"));
                    (fault.error.marked(), own.map_or(of_tables, String::from))
                }
            };
            let error = Error::new(ErrorCode::InvalidContract, format!("in the control `{}`, {cause}", control.name));
            return Err(contract.fault(error.at_line(control.line).with_hint(hint)));
        }
    }
    Ok(())
}

/// The controls that each source file fails. `database` is the one source of `tables`, if that is a database table.
pub(super) async fn failures(
    request: &Request,
    tables: &[TablePlan],
    database: Option<&TableSource>,
) -> Result<HashMap<String, Vec<Error>>> {
    let mut failures: HashMap<String, Vec<Error>> = HashMap::new();
    let has_rows = !database.is_some_and(TableSource::is_preview);
    let Some(contract) = with_controls(request).filter(|_| has_rows) else { return Ok(failures) };
    let mut files: BTreeMap<&str, Vec<Vec<Arc<JudgedSource>>>> = BTreeMap::new();
    for (index, table) in tables.iter().enumerate() {
        for source in table.sources.iter() {
            let mut own = JudgedSource::clone(source);
            if let Some(database) = database {
                own.source = Arc::new(database.apart());
            }
            files.entry(source.name()).or_insert_with(|| vec![Vec::new(); tables.len()])[index].push(Arc::new(own));
        }
    }
    for (file, sources) in files {
        let own =
            tables.iter().zip(sources).map(|(table, sources)| TablePlan { sources: sources.into(), ..table.clone() });
        let host = host_of(request, contract, own);
        for control in &contract.controls {
            if let Some(error) = failure(&host, control).await? {
                failures.entry(file.into()).or_default().push(error);
            }
        }
    }
    Ok(failures)
}

async fn failure(host: &Tables, control: &Control) -> Result<Option<Error>> {
    let actual = side(host, &control.actual).await?;
    let expected = side(host, &control.expected).await?;
    if let (Some(actual), Some(expected)) = (&actual.value, &expected.value)
        && RowScope::are_equal(actual, expected)
    {
        return Ok(None);
    }
    let cause = format!(
        "the control `{}` failed: actual is {}, and expected is {}",
        control.name, actual.shown, expected.shown
    );
    Ok(Some(
        Error::new(ErrorCode::ControlFailed, cause)
            .with_field("control", &control.name)
            .with_hint("rows may be missing, or rejected; ask the sender for the file again"),
    ))
}

/// What one query of a control gave.
struct Side {
    /// Its value, if it gave exactly one and that is not null.
    value: Option<ScalarValue>,
    shown: String,
}

async fn side(host: &Tables, query: &str) -> Result<Side> {
    let without_value = |shown: String| Ok(Side { value: None, shown });
    // Two rows are enough to tell that there is not just one.
    let first_batches = async {
        let batches = Session::default().query(query, host).await?.batches;
        batches.try_filter(|batch| future::ready(batch.num_rows() > 0)).take(2).try_collect::<Vec<RecordBatch>>().await
    };
    let batches = match first_batches.await.map_err(Error::from) {
        Ok(batches) => batches,
        // An error that names a file is in reading it. Any other, such as a failed cast, is in its values.
        Err(error) if error.file().is_some() || error.kind() != ErrorKind::Failed => return Err(error),
        Err(error) => return without_value(format!("an error ({error})")),
    };
    let mut rows = batches.iter().flat_map(|batch| (0..batch.num_rows()).map(move |row| (batch.column(0), row)));
    match (rows.next(), rows.next()) {
        (None, _) => without_value("no row".into()),
        (Some(_), Some(_)) => without_value("more than one row".into()),
        (Some((values, row)), None) => match ScalarValue::try_from_array(values, row).map_err(from_datafusion)? {
            value if value.is_null() => without_value("null".into()),
            value => Ok(Side { value: Some(value), shown: array_value_to_string(values, row)? }),
        },
    }
}
