//! How a source's files changed over time, and why its columns have their types.
// For the program alone, and hidden from the documentation.
#![allow(missing_docs)]

mod changes;

use std::collections::BTreeMap;

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use chrono::NaiveDate;
use driftline_contract::explain::TypeExplainer;
use driftline_core::source::Offer;
use driftline_core::{Type, keyword_enum};
use driftline_store::dates_in_names;
use serde::Serialize;

use self::changes::{ChangeFinder, Seen};
use crate::inspect::{Inspection, ProfiledSource};
use crate::plan::{Receipt, StoredTable, TablePlan};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Timeline {
    /// By the dates in their names if they have any, and else by path.
    pub files: Vec<TimelineFile>,
    pub changes: Vec<Change>,
    pub columns: Vec<ColumnFacts>,
}

#[derive(Clone, Debug, Serialize)]
pub struct TimelineFile {
    pub file: String,
    pub date: Option<NaiveDate>,
    /// With the rejects.
    pub rows: u64,
    pub rejected: u64,
}

keyword_enum! {
    ChangeKind {
        Added = "added",
        Removed = "removed",
        Renamed = "renamed",
        Retyped = "retyped",
        Reordered = "reordered",
        Setting = "setting",
    }
}

/// How a file differs from the one before it.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub file: String,
    pub date: Option<NaiveDate>,
    pub kind: ChangeKind,
    /// The column, or the setting.
    pub name: Option<String>,
    pub from: Option<String>,
    pub to: Option<String>,
    /// The file's position in [`Timeline::files`].
    #[serde(skip)]
    pub at: usize,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct ColumnFacts {
    pub name: String,
    pub reason: String,
    /// From 0 to 1, where it is known without reading a typed source.
    pub null_share: Option<f64>,
    pub spoiled_by: Option<Counterexample>,
    /// The positions of the files that have it, each with the type of its own values, if it has any.
    #[serde(skip)]
    pub types: Vec<(usize, Option<Type>)>,
}

/// The first value that ruled out a narrower type.
#[derive(Clone, Debug, Serialize)]
pub struct Counterexample {
    #[serde(rename = "type")]
    pub ty: String,
    pub value: String,
    pub file: String,
    pub line: u64,
}

fn share(part: Option<u64>, whole: u64) -> Option<f64> {
    part.filter(|_| whole > 0).map(|part| part.min(whole) as f64 / whole as f64)
}

/// One table's sources, each with its position in the order of paths, and the date in its name.
pub(super) fn in_order_of_time(
    inspection: &Inspection,
    table: usize,
) -> Vec<(usize, &ProfiledSource, Option<NaiveDate>)> {
    let sources = || inspection.sources_of(table).map(|(_, own)| own);
    let dates = dates_in_names(&sources().map(|own| own.source.name()).collect::<Vec<_>>());
    let mut sources: Vec<_> = sources().zip(dates).enumerate().map(|(at, (own, date))| (at, own, date)).collect();
    sources.sort_by_key(|(.., date)| (date.is_none(), *date));
    sources
}

/// What the files so far have shown of one column.
struct ColumnSeen {
    explainer: TypeExplainer,
    /// As [`ColumnFacts::types`].
    types: Vec<(usize, Option<Type>)>,
    /// How many values it has, if every file tells.
    values: Option<u64>,
    is_from_folders: bool,
}

impl ColumnSeen {
    fn into_facts(self, table: &TablePlan, place: usize, rows: u64) -> ColumnFacts {
        let column = &table.columns[place];
        let is_derived = table.rules.is_derived(place);
        let is_agreed = table.sources.iter().any(|source| source.is_agreed(place));
        let reason = if is_derived {
            "the contract derives it".into()
        } else if is_agreed {
            "the contract gives it".into()
        } else if self.is_from_folders && table.sources.iter().all(|source| !source.places.contains(&Some(place))) {
            "it is in the folders' names".into()
        } else {
            self.explainer.reason(&column.ty)
        };
        let spoiled_by = self.explainer.counterexample(&column.ty).filter(|_| !is_agreed).map(|found| Counterexample {
            ty: found.narrower.to_string(),
            value: found.example.value.to_string(),
            file: found.file.into(),
            line: found.example.line,
        });
        let nulls = self.values.filter(|_| !is_derived).map(|values| rows.saturating_sub(values));
        ColumnFacts { name: column.name.clone(), reason, null_share: share(nulls, rows), spoiled_by, types: self.types }
    }
}

impl Timeline {
    pub(super) fn of_files(inspection: &Inspection, index: usize, table: &TablePlan, receipt: &Receipt) -> Self {
        let mut timeline = Self::default();
        let mut finder = ChangeFinder::new(&table.columns);
        let unseen = |_| ColumnSeen {
            explainer: TypeExplainer::default(),
            types: Vec::new(),
            values: Some(0),
            is_from_folders: false,
        };
        let mut columns: Vec<ColumnSeen> = table.columns.iter().map(unseen).collect();
        for (at, (source, own, date)) in in_order_of_time(inspection, index).into_iter().enumerate() {
            let judged = &table.sources[source];
            let rows = own.profile.rows();
            let mut shape = BTreeMap::new();
            for (position, column) in own.profile.columns.iter().enumerate() {
                let (Some(place), Some(reading)) = (judged.places[position], &judged.plan.columns[position]) else {
                    continue;
                };
                let seen = &mut columns[place];
                let ty = seen.explainer.add(judged.name(), &column.offer, reading);
                let values = match &column.offer {
                    Offer::Text(text) => Some(text.values + if reading.ty.is_textual() { text.markers } else { 0 }),
                    _ => own.source.nulls(position).map(|nulls| rows.saturating_sub(nulls)),
                };
                seen.values = seen.values.zip(values).map(|(before, values)| before + values);
                seen.types.push((at, ty.clone()));
                let is_declared = matches!(column.offer, Offer::Declared(_));
                shape.insert(place, Seen { position, header: &column.header, ty, is_declared });
            }
            for (place, value) in &judged.constants {
                let seen = &mut columns[*place];
                seen.values = seen.values.map(|before| before + if value.is_null(0) { 0 } else { rows });
                seen.types.push((at, Some(table.columns[*place].ty.clone())));
                seen.is_from_folders = true;
            }
            let file =
                TimelineFile { file: judged.name().into(), date, rows, rejected: receipt.rejected_in(judged.name()) };
            timeline.changes.extend(finder.next(at, &file, &own.profile, shape));
            timeline.files.push(file);
        }
        let rows = timeline.files.iter().map(|file| file.rows).sum();
        timeline.columns =
            columns.into_iter().enumerate().map(|(place, seen)| seen.into_facts(table, place, rows)).collect();
        timeline
    }

    /// From the statistics in its log.
    pub(super) fn of_lake(table: &StoredTable) -> Self {
        let statistics = table.files.statistics();
        let total =
            |counts: arrow::array::ArrayRef| counts.as_primitive_opt::<UInt64Type>()?.iter().sum::<Option<u64>>();
        let rows = total(statistics.row_counts()).unwrap_or(0);
        let facts = |column: &driftline_core::Column| ColumnFacts {
            name: column.name.clone(),
            reason: "the table stores it".into(),
            null_share: share(total(statistics.null_counts(&column.name)), rows),
            ..ColumnFacts::default()
        };
        Self { columns: table.columns.iter().map(facts).collect(), ..Self::default() }
    }
}
