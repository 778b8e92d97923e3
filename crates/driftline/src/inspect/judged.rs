//! What the judge says: a table's columns, and how to read each of its sources into them.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array};
use driftline_contract::FilePlan;
use driftline_core::source::{ReadPlan, Source, Split};
use driftline_core::{Column, ReadOptions};
use serde::{Deserialize, Serialize};

use super::profiled::{Profiled, ProfiledSource};
use crate::input::SharedTable;
use crate::request::{FileAddress, OpenSettings};

#[derive(Debug)]
pub struct JudgedTable {
    pub columns: Vec<Column>,
    /// For each column, the one value that fills its nulls.
    pub defaults: Vec<Option<ArrayRef>>,
    /// The positions of the contract's columns.
    pub agreed: Vec<usize>,
    pub sources: Arc<[Arc<JudgedSource>]>,
    pub settings: Arc<OpenSettings>,
    /// Its position among the contract's tables.
    pub index: usize,
}

#[derive(Clone, Debug)]
pub struct JudgedSource {
    pub source: Arc<dyn Source>,
    pub splits: Vec<Split>,
    pub plan: Arc<ReadPlan>,
    /// For each of its columns, the position among the table's.
    pub places: Vec<Option<usize>>,
    /// The columns that have one value in all its rows, by position among the table's.
    pub constants: Vec<(usize, ArrayRef)>,
    /// Where an executor finds it, if there is a cluster and one can.
    pub origin: Option<Origin>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Origin {
    File { file: Box<FileAddress>, options: Box<ReadOptions>, position: usize, name: String, memo: Option<String> },
    Table(Arc<SharedTable>),
}

impl Origin {
    fn of(profiled: &Profiled, own: &ProfiledSource) -> Option<Self> {
        if let Some(table) = profiled.part.database_table() {
            return Some(Self::Table(SharedTable::of(table)?.into()));
        }
        Some(Self::File {
            file: Box::new(profiled.part.address()?),
            options: Box::new(profiled.options.clone()),
            position: profiled.sources.iter().position(|other| std::ptr::eq(other, own))?,
            name: own.source.name().into(),
            memo: own.profile.memo.clone(),
        })
    }
}

impl JudgedSource {
    pub(super) fn new(profiled: &Profiled, own: &ProfiledSource, plan: FilePlan, has_cluster: bool) -> Self {
        Self {
            source: Arc::clone(&own.source),
            splits: own.profile.splits.clone(),
            plan: plan.read,
            places: plan.places,
            constants: plan.constants,
            origin: if has_cluster { Origin::of(profiled, own) } else { None },
        }
    }

    pub(crate) fn name(&self) -> &str {
        self.source.name()
    }

    /// As its profile counted them, rejects included.
    pub(crate) fn rows(&self) -> u64 {
        self.splits.iter().map(|split| split.rows).sum()
    }

    /// The positions of the table's columns that it has, itself or by its folders.
    pub(crate) fn given(&self) -> impl Iterator<Item = usize> {
        self.places.iter().flatten().copied().chain(self.constants.iter().map(|(place, _)| *place))
    }

    /// Whether it reads this column of the table as a contract's type.
    pub(crate) fn is_agreed(&self, place: usize) -> bool {
        let position = self.places.iter().position(|own| *own == Some(place));
        position.and_then(|position| self.plan.columns[position].as_ref()).is_some_and(|reading| reading.declared)
    }

    /// Its one value for this column of the table, `count` times.
    pub(crate) fn constant(&self, place: usize, count: usize) -> Option<ArrayRef> {
        let (_, value) = self.constants.iter().find(|(own, _)| *own == place)?;
        arrow::compute::take(value, &Int32Array::from_value(0, count), None).ok()
    }
}
