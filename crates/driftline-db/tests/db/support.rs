//! Reads a database through the traits that the engine uses.

use std::sync::Arc;

use driftline_core::{Column, Result, Warning};
use driftline_db::{Address, Database, Relation, Selection, SpecialValue, Table};
use driftline_values::json_texts;
use futures::TryStreamExt;

pub(crate) async fn connect(url: &str) -> Result<Arc<dyn Database>> {
    driftline_db::connect(&Address::parse(url)?.unwrap(), 3).await
}

/// The table of this bare name.
pub(crate) async fn open(database: &Arc<dyn Database>, name: &str) -> Result<Arc<dyn Table>> {
    let listed = database.tables().await?.into_iter().find(|table| table.name == name).unwrap();
    database.open(&Relation::Table(listed)).await
}

pub(crate) fn everything(table: &Arc<dyn Table>) -> Selection {
    Selection { columns: (0..table.columns().len()).collect(), ..Selection::default() }
}

#[derive(Debug)]
pub(crate) struct Read {
    pub columns: Vec<Column>,
    /// Each value as JSON, with `|` between them.
    pub rows: Vec<String>,
    pub special_values: Vec<SpecialValue>,
    pub position: Option<String>,
    pub warnings: Vec<Warning>,
    pub splits: usize,
}

impl Read {
    pub(crate) fn types(&self) -> Vec<String> {
        self.columns.iter().map(|column| column.ty.to_string()).collect()
    }
}

pub(crate) async fn read(table: &Arc<dyn Table>, selection: &Selection) -> Result<Read> {
    let scan = table.scan(selection).await?;
    let splits = scan.splits();
    let mut rows = Vec::new();
    let mut special_values = Vec::new();
    for split in &splits {
        let mut chunks = scan.read(split).await?;
        while let Some(chunk) = chunks.try_next().await? {
            let mut texts = Vec::new();
            for (array, column) in chunk.columns.iter().zip(scan.columns()) {
                let mut misfits = Vec::new();
                texts.push(json_texts(&driftline_values::convert(array, &column.ty, &mut misfits)?, &mut misfits)?);
                assert!(misfits.is_empty(), "{}: {misfits:?}", column.name);
            }
            let row = |row: usize| texts.iter().map(move |texts| texts[row].as_deref().unwrap_or("null"));
            rows.extend((0..texts[0].len()).map(|at| row(at).collect::<Vec<_>>().join("|")));
            special_values.extend(chunk.special_values);
        }
    }
    let columns = scan.columns().to_vec();
    let position = scan.position();
    let warnings = scan.warnings();
    Ok(Read { columns, rows, special_values, position, warnings, splits: splits.len() })
}

/// All of a table, through a connection of its own.
pub(crate) async fn read_table(url: &str, name: &str) -> Result<Read> {
    let table = open(&connect(url).await?, name).await?;
    read(&table, &everything(&table)).await
}
