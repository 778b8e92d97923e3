//! Reads splits, all under one snapshot.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::{Buf, Bytes};
use driftline_core::source::Split;
use driftline_core::{Column, Error, Result};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, future};
use serde::{Deserialize, Serialize};

use super::connection::{Connection, CopyOut};
use super::decode::{Decoder, Format};
use super::field::Field;
use super::measure::{Extent, measure};
use super::pieces::Piece;
use super::snapshot::{Reader, Snapshot, Transaction};
use super::{filters, guard};
use crate::{Chunk, Narrowing, Scan, Selection, SharedScan};

#[derive(Debug)]
pub(super) struct PgScan {
    reader: Arc<Reader>,
    pub snapshot: Arc<Snapshot>,
    pub fields: Vec<Field>,
    columns: Vec<Column>,
    pub pieces: Vec<Piece>,
    /// A view or a user's SQL may read any table, and need not give the same rows twice.
    pub is_open_ended: bool,
    pub position: Option<String>,
    pub warnings: Vec<String>,
    limit_clause: String,
}

impl PgScan {
    pub(super) fn new(reader: Arc<Reader>, snapshot: Arc<Snapshot>, fields: Vec<Field>) -> Self {
        let (columns, pieces, warnings, limit_clause) = Default::default();
        Self { reader, snapshot, fields, columns, pieces, is_open_ended: false, position: None, warnings, limit_clause }
    }

    fn selected(&self) -> Selected {
        let locals = self.is_open_ended.then(|| self.snapshot.locals());
        let list = |spell: &dyn Fn(&Field) -> String| self.fields.iter().map(spell).collect::<Vec<_>>().join(", ");
        Selected {
            names: list(&|field| field.name.clone()),
            values: list(&|field| field.expression(locals)),
            follows_settings: self.fields.iter().any(Field::follows_settings),
            formats: self.fields.iter().map(Field::wire_format).collect(),
            is_open_ended: self.is_open_ended,
            limit_clause: self.limit_clause.clone(),
        }
    }

    /// The last step of planning, once the pieces say which rows are read.
    pub(super) async fn settle_types(mut self, selection: &Selection) -> Result<Self> {
        let measured: &Vec<_> = &self.fields.iter().filter(|field| field.column.annotations.measured).collect();
        let (server, mut extents) = (&self.snapshot.server, vec![Extent::default(); measured.len()]);
        for piece in if measured.is_empty() { &[] } else { self.pieces.as_slice() } {
            let work = |connection: Arc<Connection>| async move { measure(&connection, server, piece, measured).await };
            for (extent, found) in extents.iter_mut().zip(self.reader.run(&self.snapshot, work).await?) {
                *extent = extent.max(found);
            }
        }
        for (field, extent) in self.fields.iter_mut().filter(|field| field.column.annotations.measured).zip(extents) {
            let earlier = selection.earlier_types.get(&field.column.name);
            self.warnings.extend(extent.settle(field, self.is_open_ended, earlier));
        }
        self.columns = self.fields.iter().map(|field| field.column.clone()).collect();
        Ok(self)
    }
}

#[async_trait]
impl Scan for PgScan {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn splits(&self) -> Vec<Split> {
        Piece::all_splits(&self.pieces).collect()
    }

    async fn read(&self, split: &Split) -> Result<BoxStream<'static, Result<Chunk>>> {
        let piece =
            self.pieces.get(split.first_line as usize).ok_or_else(|| Error::failed("no such split was planned"))?;
        let enter = |connection: Arc<Connection>| async move { piece.guard.enter(&connection).await };
        let (transaction, ()) = self.reader.begin(&self.snapshot, enter).await?;
        self.selected().read(transaction, piece, split).await
    }

    fn narrowed(&self, narrowing: &Narrowing) -> Arc<dyn Scan> {
        let locals = self.snapshot.locals();
        let conditions = narrowing.conditions(|at, test| filters::condition(self.fields.get(at)?, test, locals));
        let mut pieces = self.pieces.clone();
        pieces.iter_mut().for_each(|piece| piece.conditions.extend_from_slice(&conditions));
        Arc::new(Self {
            columns: narrowing.pick(&self.columns),
            pieces,
            is_open_ended: self.is_open_ended,
            limit_clause: narrowing.limit_clause(),
            ..Self::new(Arc::clone(&self.reader), Arc::clone(&self.snapshot), narrowing.pick(&self.fields))
        })
    }

    fn share(&self) -> Option<SharedScan> {
        Some(SharedScan {
            address: self.reader.connector.address.for_others()?,
            snapshot: self.snapshot.exported.clone(),
            selected: self.selected(),
            pieces: self.pieces.clone(),
        })
    }

    fn position(&self) -> Option<String> {
        self.position.clone()
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }
}

/// What is read of each row.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Selected {
    names: String,
    values: String,
    /// Some value is printed, and the settings say how.
    follows_settings: bool,
    formats: Vec<Format>,
    is_open_ended: bool,
    limit_clause: String,
}

impl Selected {
    /// The transaction has entered the piece's guard.
    pub(super) async fn read(
        &self,
        transaction: Transaction,
        piece: &Piece,
        split: &Split,
    ) -> Result<BoxStream<'static, Result<Chunk>>> {
        let connection = transaction.connection();
        let mut rows = piece.rows(Some(split)) + &self.limit_clause;
        let mut settings = String::new();
        if self.follows_settings && self.is_open_ended {
            // The offset keeps the user's expressions from being moved into ours, where the settings are switched.
            rows = format!("from (select {} {rows} offset 0) as fenced", self.names);
        } else if self.follows_settings {
            settings = connection.locals.our_spellings();
        }
        let set = async { if settings.is_empty() { Ok(()) } else { connection.execute(&settings).await } };
        let sql = format!("copy (select {} {rows}) to stdout (format binary)", self.values);
        let ((), copy) = future::try_join(set, connection.copy_out(&sql)).await?;
        let reading = Reading {
            copy,
            transaction,
            unread: Bytes::new(),
            decoder: Decoder::new(&self.formats),
            is_open_ended: self.is_open_ended,
        };
        let step = |reading: Option<Reading>| async move {
            let Some(reading) = reading else { return Ok(None) };
            let (chunk, reading) = reading.next_chunk().await?;
            Ok(chunk.map(|chunk| (chunk, reading)))
        };
        Ok(stream::try_unfold(Some(reading), step).boxed())
    }
}

struct Reading {
    transaction: Transaction,
    copy: CopyOut,
    unread: Bytes,
    decoder: Decoder,
    is_open_ended: bool,
}

impl Reading {
    /// With the last chunk it does not come back, and its connection is free.
    async fn next_chunk(mut self) -> Result<(Option<Chunk>, Option<Self>)> {
        let connection = self.transaction.connection();
        loop {
            let taken = self.decoder.feed(&self.unread).map_err(|error| connection.failed(error))?;
            self.unread.advance(taken);
            if self.decoder.is_full() {
                return Ok((self.decoder.take_chunk()?, Some(self)));
            }
            let Some(run) = connection.next_run(&mut self.copy).await? else { break };
            self.unread = run;
        }
        if !self.decoder.has_ended() {
            return Err(connection.failed("the server's rows stop short of their end mark"));
        }
        if self.is_open_ended {
            // The driver answers in order, and waits for as long as the last of the `COPY` might be wanted.
            drop(self.copy);
            guard::check_touched(connection).await?;
        }
        self.transaction.finish();
        Ok((self.decoder.take_chunk()?, None))
    }
}
