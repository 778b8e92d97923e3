//! A scan that other processes read, under the snapshot that its own process holds.

use driftline_core::{Error, ErrorCode, Result};
use futures::stream::BoxStream;
use serde::{Deserialize, Serialize};

use super::connector::Connector;
use super::pieces::Piece;
use super::read::Projection;
use super::snapshot::Exported;
use crate::{Address, Chunk};

/// What [`crate::SharedScan`] holds, as JSON.
#[derive(Serialize, Deserialize)]
pub(super) struct SharedPlan {
    pub snapshot: Exported,
    pub projection: Projection,
    pub pieces: Vec<Piece>,
}

/// Reads the split at this position, on a connection of its own.
pub(crate) async fn read_shared(
    address: &Address,
    plan: &str,
    position: usize,
) -> Result<BoxStream<'static, Result<Chunk>>> {
    let plan: SharedPlan = serde_json::from_str(plan).map_err(|error| Error::wrap(ErrorCode::Internal, error))?;
    let split = Piece::all_splits(&plan.pieces).nth(position);
    let split = split.ok_or_else(|| Error::internal("no such split was planned"))?;
    let piece = &plan.pieces[split.first_line as usize];
    let transaction = plan.snapshot.join(&Connector::new(address)?).await?;
    piece.guard.enter(transaction.connection()).await?;
    plan.projection.read(transaction, piece, &split).await
}
