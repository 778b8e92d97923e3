//! A database table that queries read, each for the part that it needs.

use std::sync::{Arc, Mutex, PoisonError};

use driftline_core::Warning;
use driftline_db::Narrowing;

use super::TableSource;
use super::decoder::Decoder;

type Decoders = Arc<Mutex<Vec<Arc<Decoder>>>>;

#[derive(Clone, Debug)]
pub(crate) struct Queried {
    pub whole: Arc<TableSource>,
    /// Those of its queries' scans. `None` if opening it read all rows, and so has said what there is to say of them.
    decoders: Option<Decoders>,
}

/// What only reading a database's rows brings to light, such as a NaN that became null.
#[derive(Clone, Debug, Default)]
pub struct LateWarnings(Vec<Decoders>);

impl Queried {
    pub(crate) fn new(whole: &Arc<TableSource>) -> Self {
        Self { whole: Arc::clone(whole), decoders: (whole.tally().rows == 0).then(Decoders::default) }
    }

    /// `None` before the table has been profiled.
    pub(crate) fn narrowed(&self, narrowing: &Narrowing) -> Option<TableSource> {
        let part = self.whole.narrowed(narrowing)?;
        if let Some(decoders) = &self.decoders {
            decoders.lock().unwrap_or_else(PoisonError::into_inner).push(Arc::clone(&part.decoder));
        }
        Some(part)
    }

    pub(crate) fn late_warnings(&self) -> LateWarnings {
        LateWarnings(self.decoders.iter().cloned().collect())
    }
}

impl LateWarnings {
    pub(crate) fn include(&mut self, others: &Self) {
        self.0.extend_from_slice(&others.0);
    }

    /// Call it once the rows have been read. Each warning is given once.
    pub fn take(&self) -> Vec<String> {
        self.take_warnings().iter().map(Warning::to_string).collect()
    }

    pub(crate) fn take_warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        for decoders in &self.0 {
            let decoders = std::mem::take(&mut *decoders.lock().unwrap_or_else(PoisonError::into_inner));
            for warning in decoders.iter().flat_map(|decoder| decoder.warnings()) {
                if !warnings.contains(&warning) {
                    warnings.push(warning);
                }
            }
        }
        warnings
    }
}
