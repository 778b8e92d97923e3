//! Scans whose rows must come in order, as one split.

use std::sync::Arc;

use async_trait::async_trait;
use driftline_core::source::Split;
use driftline_core::{Column, Result, Warning};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use crate::{Chunk, Narrowing, Scan};

/// The rows that are at hand, and then those of each split of a scan.
#[derive(Debug)]
pub(crate) struct InOrder {
    pub first: Vec<Chunk>,
    pub rest: Arc<dyn Scan>,
}

#[async_trait]
impl Scan for InOrder {
    fn columns(&self) -> &[Column] {
        self.rest.columns()
    }

    fn splits(&self) -> Vec<Split> {
        vec![Split::default()]
    }

    async fn read(&self, _: &Split) -> Result<BoxStream<'static, Result<Chunk>>> {
        let rest = Arc::clone(&self.rest);
        let read = move |split: Split| {
            let rest = Arc::clone(&rest);
            async move { rest.read(&split).await }
        };
        let later = stream::iter(self.rest.splits()).then(read).try_flatten();
        Ok(stream::iter(self.first.clone()).map(Ok).chain(later).boxed())
    }

    fn narrowed(&self, narrowing: &Narrowing) -> Arc<dyn Scan> {
        let pick = |chunk: &Chunk| Chunk { columns: narrowing.pick(&chunk.columns), ..Chunk::default() };
        Arc::new(Self { first: self.first.iter().map(pick).collect(), rest: self.rest.narrowed(narrowing) })
    }

    fn warnings(&self) -> Vec<Warning> {
        self.rest.warnings()
    }
}
