//! Reads a table's rows back, on a connection of their own.

mod census;
mod values;

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray, new_null_array};
use arrow::datatypes::SchemaRef;
use driftline_core::{Column, Error, ErrorCode, Result, Type, arrow_schema};
use driftline_db::{Address, Chunk, Listed, Relation, Selection, System, Texts, connect, connect_warehouse};
use driftline_ddl::{Definition, Dialect, TableName};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

pub(crate) use self::census::census;
use crate::snapshot::Snapshot;

/// One array for each column that is read.
type Arrays = BoxStream<'static, Result<Vec<ArrayRef>>>;

/// A column that is read.
#[derive(Clone)]
struct Read {
    live: Definition,
    /// The type that it stands for.
    meant: Type,
}

/// As [`driftline_core::target::Target::stored_rows`].
pub(crate) async fn rows(
    address: &Address,
    snapshot: &Snapshot,
    index: usize,
    wanted: &[Column],
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let (Some(live), Some(stored)) = (&snapshot.tables[index].live, &snapshot.state.tables[index].columns) else {
        return Ok(stream::empty().boxed());
    };
    let place_of = |wanted: &Column| stored.iter().position(|column| column.name == wanted.name);
    let mut places: Vec<usize> = wanted.iter().filter_map(place_of).collect();
    places.sort_unstable();
    places.dedup();
    if places.is_empty() {
        // Some column must count the rows.
        places.push(stored.iter().position(|column| column.ty.is_integer()).unwrap_or(0));
    }
    let read = |at: &usize| Read { live: live.columns[*at].definition.clone(), meant: stored[*at].ty.clone() };
    let shape = Shape {
        read: places.iter().map(read).collect(),
        wanted: wanted.iter().map(|it| places.binary_search(&place_of(it)?).ok()).zip(wanted.to_vec()).collect(),
        schema: arrow_schema(wanted),
    };
    let definitions: Vec<Definition> = shape.read.iter().map(|read| read.live.clone()).collect();
    let arrays = match address.system {
        System::Snowflake | System::Redshift => as_text(address, &live.name, &definitions).await?,
        _ => as_source(address, &live.name, &shape.read).await?,
    };
    let table = live.name.clone();
    Ok(arrays.map(move |arrays| shape.batch(&arrays?).map_err(|error| error.in_file(&table))).boxed())
}

/// How the arrays that are read become a batch.
struct Shape {
    read: Vec<Read>,
    /// Each with its position among those, if the table has it.
    wanted: Vec<(Option<usize>, Column)>,
    schema: SchemaRef,
}

impl Shape {
    fn batch(&self, arrays: &[ArrayRef]) -> Result<RecordBatch> {
        let count = arrays.first().map_or(0, |array| array.len());
        let column = |(at, Column { name, ty, .. }): &(Option<usize>, Column)| {
            let Some(at) = *at else { return Ok(new_null_array(&ty.to_arrow(), count)) };
            let values = values::as_meant(&arrays[at], &self.read[at].meant);
            values.and_then(|values| values::exactly(&values, ty)).map_err(|error| unreadable(name, error))
        };
        let columns = self.wanted.iter().map(column).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        Ok(RecordBatch::try_new_with_options(Arc::clone(&self.schema), columns, &options)?)
    }
}

fn unreadable(column: &str, why: impl std::fmt::Display) -> Error {
    let cause = format!("a stored value of the column `{column}` cannot be read back exactly: {why}");
    Error::new(ErrorCode::ValueDoesNotFit, cause).with_column(column).with_hint("mend the value in the table")
}

async fn as_text(address: &Address, table: &TableName, columns: &[Definition]) -> Result<Arrays> {
    let pages = connect_warehouse(address, true).await?.rows_as_text(table, columns).await?;
    let width = columns.len();
    let by_column = move |rows: &[Vec<Option<String>>]| {
        let texts = |at: usize| rows.iter().map(|row| row.get(at)?.as_deref()).collect::<StringArray>();
        Ok((0..width).map(|at| Arc::new(texts(at)) as ArrayRef).collect())
    };
    let cut = move |page: Texts| stream::iter(page.chunks(Chunk::ROWS).map(by_column).collect::<Vec<Result<_>>>());
    Ok(pages.map_ok(cut).try_flatten().boxed())
}

async fn as_source(address: &Address, name: &TableName, read: &[Read]) -> Result<Arrays> {
    let database = connect(address, 1).await?;
    let schema = name.schema().map(String::from).or_else(|| database.search_path().into_iter().next());
    let listed = Listed { schema: schema.unwrap_or_default(), name: name.name().into(), is_view: false, bytes: 0 };
    let table = database.open(&lists_as_json(address, name, read).unwrap_or(Relation::Table(listed))).await?;

    let place = |Read { live, .. }: &Read| {
        let gone = || Error::new(ErrorCode::CommitConflict, "someone changed it during the load");
        let found = table.columns().iter().position(|column| column.name == live.name);
        found.ok_or_else(|| gone().in_file(name).with_hint("run the command again"))
    };
    let columns: Vec<usize> = read.iter().map(place).collect::<Result<_>>()?;
    // SQLite would otherwise take some of them for numbers, and spell those anew.
    let is_text = |read: &&Read| matches!(read.meant, Type::String(_));
    let earlier_types = read.iter().filter(is_text).map(|read| (read.live.name.clone(), Type::TEXT)).collect();
    let scan = table.scan(&Selection { columns, earlier_types, ..Selection::default() }).await?;

    let names: Vec<String> = read.iter().map(|read| read.live.name.clone()).collect();
    let name = name.clone();
    let unchanged = move |chunk: Result<Chunk>| {
        let chunk = chunk?;
        let Some(special) = chunk.special_values.first() else { return Ok(chunk.columns) };
        Err(unreadable(&names[special.column], format!("it is a value {}", special.what)).in_file(&name))
    };
    // The state goes with the last split, and so does the snapshot, which in SQLite keeps writers out.
    let splits = stream::try_unfold((scan.splits().into_iter(), scan), |(mut splits, scan)| async move {
        let Some(split) = splits.next() else { return Ok::<_, Error>(None) };
        let chunks = scan.read(&split).await?;
        Ok(Some((chunks, (splits, scan))))
    });
    Ok(splits.try_flatten().map(unchanged).boxed())
}

/// Through ODBC, PostgreSQL's arrays would come in its own spelling.
fn lists_as_json(address: &Address, table: &TableName, read: &[Read]) -> Option<Relation> {
    let is_list = |read: &Read| matches!(read.meant, Type::List(_));
    if address.system != System::Odbc || table.dialect() != Dialect::Postgres || !read.iter().any(is_list) {
        return None;
    }
    let value = |read: &Read| {
        let name = table.dialect().quote(&read.live.name);
        if is_list(read) { format!("CAST(pg_catalog.to_json({name}) AS pg_catalog.text) AS {name}") } else { name }
    };
    Some(Relation::Query(format!("SELECT {} FROM {table}", read.iter().map(value).collect::<Vec<_>>().join(", "))))
}
