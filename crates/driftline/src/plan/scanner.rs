//! Reads one split into the table's types, and parts its rows from its rejects.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, StringArray, StructArray};
use arrow::compute::FilterBuilder;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use driftline_core::source::{Decoded, ReadRequest, RowText, Split, Violation};
use driftline_core::{Error, Reject, Result, audit};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};

use super::batches::{Layout, Output, Piece};
use super::convert::convert_exactly;
use super::receipt::ReadCounter;
use super::repeats::Taken;
use super::rules::SourceRows;
use super::table::TablePlan;
use crate::inspect::JudgedSource;

/// The name of [`Output::Reject`]. No column of a source can have it, as it has a control character.
pub(super) const REJECT: &str = "\u{1}reject";

/// What all the partitions of a scan share.
#[derive(Debug)]
pub(super) struct Scanner {
    pub table: TablePlan,
    pub layout: Arc<Layout>,
    /// The positions of the table's columns that are outputs.
    shown: HashSet<usize>,
    /// Those, and the ones that rules look at.
    needed: HashSet<usize>,
    keeps_rejects: bool,
    taken: Taken,
    done: Arc<AtomicU64>,
}

impl Scanner {
    pub(super) fn new(table: TablePlan, outputs: Vec<Output>, done: Arc<AtomicU64>) -> Self {
        let field = |output: &Output| match *output {
            Output::Column(place) => table.columns[place].to_field(),
            Output::SourceFile { dictionary: true } => {
                Field::new_dictionary(audit::SOURCE_FILE, DataType::Int32, DataType::Utf8, true)
            }
            Output::SourceFile { dictionary: false } => audit::column(audit::SOURCE_FILE).to_field(),
            Output::SourceRow => audit::column(audit::SOURCE_ROW).to_field(),
            Output::Reject => Field::new_struct(REJECT, reject_fields(), true),
        };
        let schema = Arc::new(Schema::new(outputs.iter().map(field).collect::<Vec<_>>()));
        let place = |output: &Output| if let Output::Column(place) = output { Some(*place) } else { None };
        let shown: HashSet<usize> = outputs.iter().filter_map(place).collect();
        Self {
            needed: shown.iter().copied().chain(table.rules.inputs()).collect(),
            shown,
            keeps_rejects: outputs.contains(&Output::Reject),
            layout: Arc::new(Layout::new(outputs, schema)),
            table,
            taken: Taken::default(),
            done,
        }
    }

    pub(super) async fn read(
        self: Arc<Self>,
        source: usize,
        split: Split,
        counter: Arc<ReadCounter>,
    ) -> Result<BoxStream<'static, Result<Piece>>> {
        // Local reads never wait, so this is where a cancelled plan stops.
        tokio::task::yield_now().await;
        let source = Arc::clone(&self.table.sources[source]);
        let is_needed = |position: &usize| source.places[*position].is_some_and(|place| self.needed.contains(&place));
        let wanted: Arc<[usize]> = (0..source.places.len()).filter(is_needed).collect();
        let mut request = ReadRequest::new(Arc::clone(&source.plan), Arc::clone(&wanted));
        request.keeps_text = self.keeps_rejects && !self.table.rules.is_empty();
        let decoded = source.source.read(&split, request).await?;
        self.done.fetch_add(split.bytes, Ordering::Relaxed);

        let reader = Arc::new(SplitReader { scanner: self, source, wanted, counter });
        let pieces = decoded.and_then(move |decoded| Arc::clone(&reader).pieces(decoded));
        Ok(pieces.map_ok(|pieces| stream::iter(pieces).map(Ok)).try_flatten().boxed())
    }
}

struct SplitReader {
    scanner: Arc<Scanner>,
    source: Arc<JudgedSource>,
    /// The positions of the source's columns that are decoded.
    wanted: Arc<[usize]>,
    counter: Arc<ReadCounter>,
}

impl SplitReader {
    /// The rows that pass, and then the rejects.
    async fn pieces(self: Arc<Self>, decoded: Decoded) -> Result<Vec<Piece>> {
        let Decoded { columns, lines, mut rejects, mut padded, text } = decoded;
        let scanner = &self.scanner;
        let rows_read = lines.len() + rejects.len();
        let mut pieces = Vec::new();
        let mut losers = Vec::new();
        if !lines.is_empty() {
            let mut rows = self.in_table_types(columns, lines)?;
            losers = scanner.table.rules.meet_standing_rows(&mut rows)?;
            let violations = scanner.table.rules.apply(&mut rows, &scanner.taken)?;
            losers.retain(|row| !violations.contains_key(row));
            rows.columns.retain(|place, _| scanner.shown.contains(place));
            if !violations.is_empty() || !losers.is_empty() {
                padded.retain(|row| !violations.contains_key(row));
                let all_lines = rows.lines.clone();
                take_out(&mut rows, violations.keys().chain(&losers))?;
                if scanner.keeps_rejects && !violations.is_empty() {
                    rejects.extend(as_rejects(violations, &all_lines, text.as_deref()).await?);
                    rejects.sort_by_key(|reject| reject.row_number);
                }
            }
            if !rows.lines.is_empty() {
                pieces.push(self.piece(rows.lines, rows.columns.into_iter().collect(), None));
            }
        }
        self.counter.count(&self.source.source, rows_read, padded.len(), losers.len());
        if scanner.keeps_rejects && !rejects.is_empty() {
            let lines = rejects.iter().map(|reject| reject.row_number.cast_signed()).collect();
            pieces.push(self.piece(lines, Vec::new(), Some(as_marks(&rejects)?)));
        }
        Ok(pieces)
    }

    fn piece(&self, lines: Int64Array, columns: Vec<(usize, ArrayRef)>, marks: Option<ArrayRef>) -> Piece {
        Piece { source: Arc::clone(&self.source), lines, columns, marks }
    }

    fn in_table_types(&self, arrays: Vec<ArrayRef>, lines: Int64Array) -> Result<SourceRows<'_>> {
        let table = &self.scanner.table.columns;
        let mut columns = BTreeMap::new();
        for (place, _) in self.source.constants.iter().filter(|(place, _)| self.scanner.needed.contains(place)) {
            columns.extend(self.source.constant(*place, lines.len()).map(|values| (*place, values)));
        }
        for (place, mut array) in self.wanted.iter().filter_map(|position| self.source.places[*position]).zip(arrays) {
            let ty = &table[place].ty;
            if *array.data_type() != ty.to_arrow() {
                array = convert_exactly(&array, ty).map_err(|error| error.in_file(self.source.name()))?;
            }
            columns.insert(place, array);
        }
        Ok(SourceRows { source: self.source.name(), lines, columns, table })
    }
}

fn take_out<'a>(rows: &mut SourceRows, positions: impl Iterator<Item = &'a usize>) -> Result<()> {
    let mut passes = vec![true; rows.lines.len()];
    positions.for_each(|row| passes[*row] = false);
    let filter = FilterBuilder::new(&BooleanArray::from(passes)).optimize().build();
    for values in rows.columns.values_mut() {
        *values = filter.filter(values)?;
    }
    rows.lines = filter.filter(&rows.lines)?.as_primitive().clone();
    Ok(())
}

async fn as_rejects(
    violations: BTreeMap<usize, Violation>,
    lines: &Int64Array,
    text: Option<&dyn RowText>,
) -> Result<Vec<Reject>> {
    let text = text.ok_or_else(|| Error::internal("a source gave no text for its rows"))?;
    let raw_lines = text.raw_lines(&violations.keys().copied().collect::<Vec<_>>()).await?;
    let reject = |(Violation { row, column, code, reason }, raw_line)| Reject {
        row_number: lines.value(row).cast_unsigned(),
        raw_line,
        column_name: Some(column),
        code,
        reason,
    };
    Ok(violations.into_values().zip(raw_lines).map(reject).collect())
}

fn reject_fields() -> Fields {
    ["raw_line", "column_name", "code", "reason"].map(|name| Arc::new(Field::new(name, DataType::Utf8, true))).into()
}

fn as_marks(rejects: &[Reject]) -> Result<ArrayRef> {
    let texts =
        |text: fn(&Reject) -> Option<&str>| Arc::new(rejects.iter().map(text).collect::<StringArray>()) as ArrayRef;
    let fields = vec![
        texts(|reject| Some(&reject.raw_line)),
        texts(|reject| reject.column_name.as_deref()),
        texts(|reject| Some(reject.code.as_str())),
        texts(|reject| Some(&reject.reason)),
    ];
    Ok(Arc::new(StructArray::try_new(reject_fields(), fields, None)?))
}

/// The rejects in a batch of them, given its `_source_row` and [`REJECT`] columns.
pub(super) fn rejects_of(lines: &Int64Array, marks: &StructArray) -> Result<Vec<Reject>> {
    let [raw_lines, columns, codes, reasons] = [0, 1, 2, 3].map(|field| marks.column(field).as_string::<i32>());
    let reject = |(row, column): (usize, Option<&str>)| {
        Ok(Reject {
            row_number: lines.value(row).cast_unsigned(),
            raw_line: raw_lines.value(row).into(),
            column_name: column.map(String::from),
            code: codes.value(row).parse().map_err(Error::internal)?,
            reason: reasons.value(row).into(),
        })
    };
    columns.iter().enumerate().map(reject).collect()
}
