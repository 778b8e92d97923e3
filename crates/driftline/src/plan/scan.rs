//! The node that decodes splits into batches of a table's columns.
//!
//! Its input is a leaf whose rows are the splits. Rejects leave in batches of their own, marked in one more column.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int64Array, StringArray, StructArray, new_null_array};
use arrow::compute::nullif;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use driftline_core::source::{Decoded, Violation, ReadRequest, RowRule, Screen, Split};
use driftline_core::{Reject, Result, Type, audit};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};

use super::batches::{Layout, Piece};
use super::convert::convert_exactly;
use super::leaf::{from_rows, leaf, runs_of};
use super::{RowExpression, ScanSource, properties, single_input_node};
use crate::Engine;
use crate::feed::Conformed;
use crate::remote::{Carried, ScanTerms, Sources};

/// No column of a source can have this name, which has a control character.
pub(super) const REJECT: &str = "\u{1}reject";

/// What a column of the scan holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Output {
    /// The table's column at this position.
    Column(usize),
    /// `_source_file` as text, or as a dictionary, which costs next to nothing for each row.
    SourceFile {
        dictionary: bool,
    },
    SourceRow,
    /// Null, except in a reject. Without this column, rejects are left out.
    Reject,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Task {
    pub source: usize,
    pub split: Split,
}

pub(super) fn all_tasks(table: &Conformed) -> impl Iterator<Item = Task> {
    table
        .sources
        .iter()
        .enumerate()
        .flat_map(|(source, scanned)| scanned.splits.iter().map(move |&split| Task { source, split }))
}

fn reject_fields() -> Fields {
    ["raw_line", "column_name", "reason"].map(|name| Arc::new(Field::new(name, DataType::Utf8, true))).into()
}

/// The rejects in a batch of them, given its `_source_row` and reject columns.
pub(super) fn rejects_of(lines: &Int64Array, marks: &StructArray) -> impl Iterator<Item = Reject> {
    let texts = |index: usize| marks.column(index).as_string::<i32>().iter().map(|text| text.map(String::from));
    (lines.values().iter().zip(texts(0)).zip(texts(1)).zip(texts(2))).map(
        |(((line, raw_line), column_name), reason)| Reject {
            row_number: line.cast_unsigned(),
            raw_line: raw_line.unwrap_or_default(),
            column_name,
            reason: reason.unwrap_or_default(),
        },
    )
}

/// Scans `tasks` in runs of about equal size, each in the order of its rows. Without `most_runs`, the engine chooses.
pub(super) fn scan(
    engine: &Engine,
    table: &Conformed,
    outputs: Vec<Output>,
    tasks: &[Task],
    most_runs: Option<usize>,
) -> Result<Arc<dyn ExecutionPlan>> {
    let bytes = tasks.iter().map(|task| task.split.bytes).sum();
    engine.monitor.begin(crate::Phase::Reading, bytes);
    let terms = ScanTerms::of(table, &outputs)?;
    // An executor learns of a source with its first split.
    let with_sources = |run: Vec<&Task>| -> Result<Vec<(Task, Option<Carried>)>> {
        let firsts = run.chunk_by(|a, b| a.source == b.source).flat_map(|same| same.iter().zip(0..));
        let carried = |task: &Task| Carried::of(&table.sources[task.source]);
        firsts.map(|(task, at)| Ok((**task, if at == 0 && terms.is_some() { carried(task)? } else { None }))).collect()
    };
    let runs = runs_of(tasks, engine.partitions(bytes, most_runs), |task| task.split.bytes);
    let input = leaf(&runs.into_iter().map(with_sources).collect::<Result<Vec<_>>>()?)?;
    let sources = Sources::Here(Arc::clone(&table.sources));
    Ok(ScanExec::node(table, outputs, sources, terms, Arc::clone(&engine.monitor.done), input))
}

#[derive(Clone, Debug)]
pub(crate) struct ScanExec {
    input: Arc<dyn ExecutionPlan>,
    pub scanner: Arc<Scanner>,
    properties: Arc<PlanProperties>,
}

#[derive(Debug)]
pub(crate) struct Scanner {
    pub sources: Sources,
    /// `None` if it cannot run on a cluster.
    pub terms: Option<ScanTerms>,
    types: Vec<Type>,
    rules: Vec<Arc<dyn RowRule>>,
    derived: HashMap<usize, Arc<RowExpression>>,
    layout: Arc<Layout>,
    /// The positions of the table's columns that are outputs.
    shown: HashSet<usize>,
    /// Those, and the ones that rules look at.
    needed: HashSet<usize>,
    done: Arc<AtomicU64>,
}

impl ScanExec {
    pub(crate) fn node(
        table: &Conformed,
        outputs: Vec<Output>,
        sources: Sources,
        terms: Option<ScanTerms>,
        done: Arc<AtomicU64>,
        input: Arc<dyn ExecutionPlan>,
    ) -> Arc<dyn ExecutionPlan> {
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
        let scanner = Scanner {
            sources,
            terms,
            types: table.columns.iter().map(|column| column.ty.clone()).collect(),
            rules: table.rules.iter().map(|rule| rule.afresh().unwrap_or_else(|| Arc::clone(rule))).collect(),
            derived: table.derived.iter().cloned().collect(),
            layout: Arc::new(Layout::new(outputs, Arc::clone(&schema))),
            needed: shown.iter().chain(table.rules.iter().flat_map(|rule| rule.columns())).copied().collect(),
            shown,
            done,
        };
        Arc::new(Self { properties: properties(schema, &input), input, scanner: Arc::new(scanner) })
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "ScanExec: columns={}", self.scanner.layout.outputs.len())
    }
}

impl ExecutionPlan for ScanExec {
    single_input_node!("ScanExec");

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> datafusion::error::Result<SendableRecordBatchStream> {
        let (tasks, scanner) = (from_rows(self.input.execute(partition, context)?), Arc::clone(&self.scanner));
        let pieces = tasks.and_then(move |(task, carried)| Arc::clone(&scanner).read(task, carried)).try_flatten();
        let batches = Arc::clone(&self.scanner.layout).batches(pieces.boxed());
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(self.scanner.sources.way_to_fail()))))
    }
}

/// Which decoded array holds a column, by its position among the table's.
type Arrays = HashMap<usize, usize>;

/// Shows one source's decoded rows to the table's rules.
#[derive(Debug)]
struct RuleScreen {
    scanner: Arc<Scanner>,
    source: Arc<ScanSource>,
    arrays: Arrays,
}

impl Screen for RuleScreen {
    fn objections(&self, columns: &[ArrayRef], lines: &Int64Array, misfits: &[usize]) -> Result<Vec<Violation>> {
        let decoded = |place: usize| self.arrays.get(&place).map(|index| &columns[*index]);
        let values = |place: &usize| self.scanner.column(*place, &self.source, &decoded, lines);
        let mut objections: Vec<Violation> = Vec::new();
        for rule in &self.scanner.rules {
            let mut values = rule.columns().iter().map(values).collect::<Result<Vec<_>>>()?;
            // A rule that remembers values must not see those of rows that are rejects already.
            if misfits.len() + objections.len() > 0 && rule.afresh().is_some() {
                let mut is_reject = vec![false; lines.len()];
                misfits.iter().chain(objections.iter().map(|it| &it.row)).for_each(|row| is_reject[*row] = true);
                let is_reject = BooleanArray::from(is_reject);
                values = values.iter().map(|values| nullif(values, &is_reject)).collect::<Result<_, _>>()?;
            }
            objections.extend(rule.objections(self.source.name(), &values, lines)?);
        }
        Ok(objections)
    }
}

impl Scanner {
    async fn read(self: Arc<Self>, task: Task, carried: Option<Carried>) -> Result<BoxStream<'static, Result<Piece>>> {
        // Local reads never wait, so this is where a cancelled plan stops.
        tokio::task::yield_now().await;
        let scanned = self.sources.get(task.source, carried)?;
        let mut wanted = Vec::new();
        let mut arrays = Arrays::new();
        for (position, place) in scanned.places.iter().enumerate() {
            if let Some(place) = place.filter(|place| self.needed.contains(place)) {
                arrays.insert(place, wanted.len());
                wanted.push(position);
            }
        }
        let mut request = ReadRequest::new(Arc::clone(&scanned.plan), wanted);
        if !self.rules.is_empty() {
            let screen =
                RuleScreen { scanner: Arc::clone(&self), source: Arc::clone(&scanned), arrays: arrays.clone() };
            request.screen = Some(Arc::new(screen));
        }
        let decoded = scanned.source.read(&task.split, request).await?;
        self.done.fetch_add(task.split.bytes, Ordering::Relaxed);
        let constant = scanned.constants.iter().map(|(place, _)| place);
        let given = arrays.keys().chain(constant).chain(self.derived.keys()).filter(|place| self.shown.contains(place));
        let given: BTreeSet<usize> = given.copied().collect();
        let pieces = decoded.map(move |decoded| self.pieces(&scanned, &arrays, &given, decoded?));
        Ok(pieces.map_ok(|pieces| stream::iter(pieces).map(Ok)).try_flatten().boxed())
    }

    /// One of the table's columns in its type, from those that were decoded.
    fn column<'a>(
        &self,
        place: usize,
        scanned: &ScanSource,
        decoded: &dyn Fn(usize) -> Option<&'a ArrayRef>,
        lines: &Int64Array,
    ) -> Result<ArrayRef> {
        let ty = &self.types[place];
        let file = scanned.name();
        if let Some(expression) = self.derived.get(&place) {
            let inputs = expression.places.iter().map(|input| self.column(*input, scanned, decoded, lines));
            return expression.evaluate_as(ty, file, &inputs.collect::<Result<Vec<_>>>()?, lines);
        }
        match decoded(place) {
            Some(array) if *array.data_type() == ty.to_arrow() => Ok(Arc::clone(array)),
            Some(array) => convert_exactly(array, ty).map_err(|error| error.in_file(file)),
            None => {
                Ok(scanned.constant(place, lines.len()).unwrap_or_else(|| new_null_array(&ty.to_arrow(), lines.len())))
            }
        }
    }

    /// The rows, with the `given` columns of the table, and then the rejects.
    fn pieces(
        &self,
        scanned: &Arc<ScanSource>,
        arrays: &Arrays,
        given: &BTreeSet<usize>,
        decoded: Decoded,
    ) -> Result<Vec<Piece>> {
        let Decoded { columns, lines, rejects, padded } = decoded;
        if padded > 0 {
            scanned.padded.fetch_add(padded, Ordering::Relaxed);
        }
        let mut pieces = Vec::new();
        if !lines.is_empty() {
            let decoded = |place: usize| arrays.get(&place).map(|index| &columns[*index]);
            let column = |place: &usize| Ok((*place, self.column(*place, scanned, &decoded, &lines)?));
            let columns = given.iter().map(column).collect::<Result<_>>()?;
            pieces.push(Piece { source: Arc::clone(scanned), lines, columns, marks: None });
        }
        if !rejects.is_empty() && self.layout.outputs.contains(&Output::Reject) {
            let texts = |text: fn(&Reject) -> Option<&String>| {
                Arc::new(rejects.iter().map(text).collect::<StringArray>()) as ArrayRef
            };
            let fields =
                vec![texts(|r| Some(&r.raw_line)), texts(|r| r.column_name.as_ref()), texts(|r| Some(&r.reason))];
            let marks = Arc::new(StructArray::try_new(reject_fields(), fields, None)?);
            let lines = rejects.iter().map(|reject| reject.row_number.cast_signed()).collect();
            pieces.push(Piece { source: Arc::clone(scanned), lines, columns: Vec::new(), marks: Some(marks) });
        }
        Ok(pieces)
    }
}
