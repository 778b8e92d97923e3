//! A target that shows a real one's state, and keeps nothing.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::ledger::{Attempt, Fingerprint};
use driftline_core::target::{Commit, CommitOutcome, RejectFile, Session, Sink, TargetState, WriteOptions};
use driftline_core::{Column, Result};

use crate::plan::Nowhere;

pub(super) struct DryRun(pub TargetState);

#[async_trait]
impl Session for DryRun {
    fn state(&self) -> &TargetState {
        &self.0
    }

    async fn claim_load_id(&mut self) -> Result<u64> {
        Ok(0)
    }

    fn sink(&self, _: usize, _: &[Column], _: WriteOptions) -> Result<Arc<dyn Sink>> {
        Ok(Arc::new(Nowhere))
    }

    async fn commit(&mut self, _: &Commit) -> Result<CommitOutcome> {
        Ok(CommitOutcome::Committed)
    }

    async fn refuse(&mut self, _: &Attempt, _: &[RejectFile]) -> Result<()> {
        Ok(())
    }

    async fn note_sightings(&mut self, _: &[Fingerprint]) -> Result<()> {
        Ok(())
    }

    async fn close(self: Box<Self>) {}
}
