//! A planned scan, whose splits are all read under one snapshot.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::source::Split;
use driftline_core::{Column, Error, Result, Warning};
use futures::stream::BoxStream;

use super::connection::Connection;
use super::field::Field;
use super::filters;
use super::measure::{Extent, measure};
use super::pieces::Piece;
use super::read::Projection;
use super::shared::SharedPlan;
use super::snapshot::{Reader, Snapshot};
use crate::{Chunk, Narrowing, Scan, Selection, SharedScan};

#[derive(Debug)]
pub(super) struct PgScan {
    pub reader: Arc<Reader>,
    pub snapshot: Arc<Snapshot>,
    pub fields: Vec<Field>,
    columns: Vec<Column>,
    pub pieces: Vec<Piece>,
    /// A view or a user's SQL may read any table, and need not give the same rows twice.
    pub is_open_ended: bool,
    pub position: Option<String>,
    /// As [`super::changes::Position::basis`], if all its rows have a place and a transaction.
    pub basis: Option<String>,
    pub warnings: Vec<Warning>,
    limit_clause: String,
}

impl PgScan {
    pub(super) fn new(reader: Arc<Reader>, snapshot: Arc<Snapshot>, fields: Vec<Field>) -> Self {
        Self {
            reader,
            snapshot,
            fields,
            columns: Vec::new(),
            pieces: Vec::new(),
            is_open_ended: false,
            position: None,
            basis: None,
            warnings: Vec::new(),
            limit_clause: String::new(),
        }
    }

    fn projection(&self) -> Projection {
        Projection::new(&self.fields, self.snapshot.locals(), self.is_open_ended, &self.limit_clause)
    }

    /// The last step of planning, once the pieces say which rows are read.
    pub(super) async fn settle_types(mut self, selection: &Selection) -> Result<Self> {
        let measured: &Vec<_> = &self.fields.iter().filter(|field| field.column.annotations.measured).collect();
        let server = &self.snapshot.server;
        let mut extents = vec![Extent::default(); measured.len()];
        for piece in if measured.is_empty() { &[] } else { self.pieces.as_slice() } {
            let work = |connection: Arc<Connection>| async move { measure(&connection, server, piece, measured).await };
            for (extent, found) in extents.iter_mut().zip(self.reader.run(&self.snapshot, work).await?) {
                *extent = extent.max(found);
            }
        }
        for (field, extent) in self.fields.iter_mut().filter(|field| field.column.annotations.measured).zip(extents) {
            let earlier = selection.earlier_types.get(&field.column.name);
            if let Some(warning) = extent.settle(field, self.is_open_ended, earlier) {
                self.warnings.push(warning);
            }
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
            self.pieces.get(split.first_line as usize).ok_or_else(|| Error::internal("no such split was planned"))?;
        let enter = |connection: Arc<Connection>| async move { piece.guard.enter(&connection).await };
        let (transaction, ()) = self.reader.begin(&self.snapshot, enter).await?;
        self.projection().read(transaction, piece, split).await
    }

    fn narrowed(&self, narrowing: &Narrowing) -> Arc<dyn Scan> {
        let locals = self.snapshot.locals();
        let conditions = narrowing.conditions(|at, test| filters::condition(self.fields.get(at)?, test, locals));
        let mut pieces = self.pieces.clone();
        for piece in &mut pieces {
            piece.conditions.extend_from_slice(&conditions);
        }
        Arc::new(Self {
            columns: narrowing.pick(&self.columns),
            pieces,
            is_open_ended: self.is_open_ended,
            limit_clause: narrowing.limit_clause(),
            ..Self::new(Arc::clone(&self.reader), Arc::clone(&self.snapshot), narrowing.pick(&self.fields))
        })
    }

    fn share(&self) -> Option<SharedScan> {
        let address = self.reader.connector.address.for_others()?;
        let plan = SharedPlan {
            snapshot: self.snapshot.exported.clone(),
            projection: self.projection(),
            pieces: self.pieces.clone(),
        };
        Some(SharedScan { address, plan: serde_json::to_string(&plan).ok()? })
    }

    fn position(&self) -> Option<String> {
        self.position.clone()
    }

    fn warnings(&self) -> Vec<Warning> {
        self.warnings.clone()
    }
}
