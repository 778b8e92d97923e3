//! Streams a split's rows as chunks.

use std::ops::Index;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use driftline_core::source::Split;
use driftline_core::{Column, Error, Result, Warning};
use futures::stream::BoxStream;
use mysql_async::Value;
use mysql_async::prelude::Queryable;
use tokio::sync::mpsc;

use super::builder::{Builder, Special, builder, original};
use super::connection::Connection;
use super::errors::{altered, explain_reading};
use super::selects::Selects;
use super::snapshot::release_reader;
use super::swaps::PlannedRead;
use super::types::Form;
use super::warnings::Warnings;
use super::{Source, filters};
use crate::special_value::count_special;
use crate::{Chunk, Narrowing, Original, Scan, SpecialValue, blocking};

/// How long a result that nobody wants is still read, since to stop it costs the connection and its snapshot.
const GRACE: Duration = Duration::from_secs(2);

/// Under these two modes, MySQL copies a `TIMESTAMP` to a temporary table by way of local time.
const COPY_INSTANTS: &str = "set @driftline_mode = @@sql_mode,
    sql_mode = replace(replace(@@sql_mode, 'NO_ZERO_IN_DATE', ''), 'NO_ZERO_DATE', '')";

#[derive(Debug)]
pub(super) struct MySqlScan {
    pub columns: Vec<Column>,
    pub selects: Selects,
    pub planned: PlannedRead,
    pub bytes: u64,
    pub warnings: Vec<Warning>,
    pub source: Arc<Source>,
}

#[async_trait]
impl Scan for MySqlScan {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn splits(&self) -> Vec<Split> {
        let count = self.selects.ranges.len() as u64;
        (0..count).map(|at| Split { start: at, end: at + 1, bytes: self.bytes / count, ..Split::default() }).collect()
    }

    async fn read(&self, split: &Split) -> Result<BoxStream<'static, Result<Chunk>>> {
        let select =
            self.selects.of_split(split.start as usize).ok_or_else(|| Error::internal("there is no such split"))?;
        let source = Arc::clone(&self.source);
        let mut reader = source.reader().await.map_err(|error| source.locate(error))?;
        let mut chunks = Chunks::new(&self.columns, &self.selects.checked());
        let planned = self.planned.clone();
        // Such a SELECT computes values that the server has limits for.
        let may_be_cut = planned.is_open_ended() || self.selects.has(&Form::Geometry);
        let is_materialized = self.selects.is_materialized();
        let (sender, receiver) = mpsc::channel(1);
        let task = tokio::spawn(async move {
            let abandoned = async {
                sender.closed().await;
                tokio::time::sleep(GRACE).await;
            };
            let read = async {
                if is_materialized {
                    reader.run(COPY_INSTANTS).await.map_err(explain_reading)?;
                }
                chunks.send_all(&mut reader, &select, &sender).await?;
                let warnings = Warnings::read(reader.driver().map_err(explain_reading)?).await;
                warnings.map_err(explain_reading)?.check_whole(may_be_cut)?;
                check_unswapped(&source, &mut reader, &planned).await
            };
            let outcome = tokio::select! {
                outcome = read => outcome,
                () = abandoned => return Ok(()),
            };
            // The rest of a result that was left midway is read first, which may take long.
            let restore = async {
                if !is_materialized || reader.run("set sql_mode = @driftline_mode").await.is_ok() {
                    release_reader(reader).await;
                }
            };
            let _ = tokio::time::timeout(5 * GRACE, restore).await;
            outcome.map_err(|error| source.locate(error))
        });
        Ok(blocking::received(receiver, task))
    }

    fn narrowed(&self, narrowing: &Narrowing) -> Arc<dyn Scan> {
        let Selects { fields, is_stored, .. } = &self.selects;
        let mut selects = self.selects.clone();
        selects.fields = narrowing.pick(fields);
        selects.limit_clause = narrowing.limit_clause();
        let more = narrowing
            .conditions(|at, test| filters::condition(self.columns.get(at)?, fields.get(at)?, *is_stored, test));
        selects.conditions.extend(more);
        Arc::new(Self {
            columns: narrowing.pick(&self.columns),
            selects,
            planned: self.planned.clone(),
            bytes: self.bytes,
            warnings: Vec::new(),
            source: Arc::clone(&self.source),
        })
    }

    fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }
}

pub(super) async fn check_unswapped(source: &Source, reader: &mut Connection, planned: &PlannedRead) -> Result<()> {
    let swapped = source.snapshot().await?.swaps.find_swapped(source, reader, planned).await?;
    match swapped {
        Some(table) => {
            Err(altered(format!("{table} is not the table that the snapshot saw")).with_field("table", table))
        }
        None => Ok(()),
    }
}

/// The chunk being filled.
pub(super) struct Chunks {
    columns: Vec<Column>,
    builders: Vec<Box<dyn Builder>>,
    checked: Vec<usize>,
    special_values: Vec<SpecialValue>,
    originals: Vec<Original>,
    rows: usize,
    bytes: usize,
}

impl Chunks {
    pub(super) fn new(columns: &[Column], checked: &[usize]) -> Self {
        let builders = columns.iter().map(builder).collect();
        Self {
            columns: columns.into(),
            builders,
            checked: checked.into(),
            special_values: Vec::new(),
            originals: Vec::new(),
            rows: 0,
            bytes: 0,
        }
    }

    async fn send_all(&mut self, reader: &mut Connection, select: &str, sender: &mpsc::Sender<Chunk>) -> Result<()> {
        let driver = reader.driver().map_err(explain_reading)?;
        let mut result = driver.exec_iter(select, ()).await.map_err(explain_reading)?;
        while let Some(row) = result.next().await.map_err(explain_reading)? {
            self.push(&row)?;
            if self.is_full() {
                let _ = sender.send(self.finish()).await;
            }
        }
        if self.rows > 0 {
            let _ = sender.send(self.finish()).await;
        }
        Ok(())
    }

    pub(super) fn is_full(&self) -> bool {
        self.rows == Chunk::ROWS || self.bytes >= Chunk::BYTES
    }

    pub(super) fn push(&mut self, row: &impl Index<usize, Output = Value>) -> Result<()> {
        for (at, builder) in self.builders.iter_mut().enumerate() {
            let value = &row[at];
            self.bytes += size_of::<i64>() + if let Value::Bytes(bytes) = value { bytes.len() } else { 0 };
            match builder.push(value) {
                Ok(()) => {}
                Err(Special::WrongType) => {
                    let Column { name, ty, .. } = &self.columns[at];
                    return Err(altered(format!("column `{name}` has a value that is not {ty}")).with_column(name));
                }
                Err(special) => {
                    count(&mut self.special_values, at, special);
                    let text = original(value, &self.columns[at].ty);
                    self.originals.push(Original { column: at, row: self.rows, text });
                }
            }
        }
        for (place, at) in (self.builders.len()..).zip(&self.checked) {
            if let Value::Bytes(digits) = &row[place] {
                let text = format!("X'{}'", String::from_utf8_lossy(digits));
                self.originals.push(Original { column: *at, row: self.rows, text });
                count(&mut self.special_values, *at, Special::NoSuchCharacter);
            }
        }
        self.rows += 1;
        Ok(())
    }

    pub(super) fn finish(&mut self) -> Chunk {
        self.rows = 0;
        self.bytes = 0;
        Chunk {
            columns: self.builders.iter_mut().map(|builder| builder.finish()).collect(),
            special_values: std::mem::take(&mut self.special_values),
            originals: std::mem::take(&mut self.originals),
        }
    }
}

fn count(counts: &mut Vec<SpecialValue>, column: usize, special: Special) {
    let (what, replacement) = special.describe();
    count_special(counts, column, what, replacement);
}
