//! Binds a query, with whatever must be opened or run for that, and then runs it.

mod engine;
mod ordered;
mod physical;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, StringArray};
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use driftline_core::{Column, ErrorCode, Type};
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};

use self::engine::Engine;
pub use self::ordered::{ReadAhead, in_order};
use crate::bind::{BindContext, Binder, Bound, Defined, Missing, Notes};
use crate::plan::Vars;
use crate::plan::lower::{Lowered, lower};
use crate::syntax::ast::{Name, Query};
use crate::value::Value;
use crate::value::cast::coerce;
use crate::value::types::concrete;
use crate::{Host, Result, TableName, Usage};

/// A query's rows.
pub struct Answer {
    pub schema: SchemaRef,
    pub batches: BoxStream<'static, Result<RecordBatch>>,
    pub usage: Usage,
    pub read_ahead: ReadAhead,
}

impl Answer {
    pub(crate) fn of_batch(batch: RecordBatch) -> Self {
        Self {
            schema: batch.schema(),
            batches: stream::iter([Ok(batch)]).boxed(),
            usage: Usage::default(),
            read_ahead: ReadAhead::default(),
        }
    }
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Answer").field("schema", &self.schema).finish_non_exhaustive()
    }
}

/// A query that is ready to run.
struct Planned {
    schema: SchemaRef,
    lowered: Lowered,
    usage: Usage,
    needs_file_order: bool,
}

/// What one attempt to bind a query came to.
enum Attempt {
    Whole(Planned),
    /// The plan depends on the rows of this query.
    Prerequisite(Planned),
    Table(TableName, Option<usize>),
}

/// One statement.
///
/// Its larger futures are boxed, as an `async fn` is compiled anew in each crate that awaits it, and inlined at each call.
pub(crate) struct Run<'a> {
    host: &'a dyn Host,
    context: BindContext,
    /// The same rows are to come in the same order each time.
    pub is_stable: bool,
    /// DataFusion has lost track of an order that a step needs.
    always_sorts: bool,
}

impl<'a> Run<'a> {
    pub(crate) fn new(host: &'a dyn Host, defined: HashMap<String, Defined>) -> Self {
        let saves_memory = host.limits().memory.is_some();
        let made = |(name, defined): (&String, &Defined)| match defined {
            Defined::Table(table) => Some((TableName::of_word(name), Some(table.clone()))),
            Defined::View(_) => None,
        };
        let opened = defined.iter().filter_map(made).collect();
        Self {
            host,
            context: BindContext {
                defined,
                opened,
                table_names: host.table_names(),
                saves_memory,
                ..BindContext::default()
            },
            is_stable: false,
            always_sorts: false,
        }
    }

    /// These are sure to be needed, so binding need not stop for each.
    pub(crate) async fn open_quoted(&mut self, path: &Name) -> Result<()> {
        self.open(TableName::Path { parts: vec![path.text.clone()], is_quoted: true }, Some(path.place)).await
    }

    async fn open(&mut self, name: TableName, place: Option<usize>) -> Result<()> {
        if self.context.opened.iter().all(|(known, _)| *known != name) {
            let table = self.host.open(&name).await.map_err(|error| crate::Fault { place, ..error.into() })?;
            self.context.opened.push((name, table));
        }
        Ok(())
    }

    /// `view` is the name that the query is to have.
    pub(crate) async fn columns(&mut self, query: &Query, view: Option<&Name>) -> Result<SchemaRef> {
        Ok(self.plan(query, view).await?.schema)
    }

    /// Joins by hashing and sets of distinct values are fastest, but cannot spill. So they are tried first, and if they use
    /// up the memory before the first row, the query is begun again without them.
    pub(crate) fn answer<'s>(&'s mut self, query: &'s Query) -> BoxFuture<'s, Result<Answer>> {
        async move {
            loop {
                match self.first_rows(query).await {
                    Err(fault) if fault.error.code() == ErrorCode::OutOfMemory && !self.context.saves_memory => {
                        tracing::debug!("the query ran out of memory, and begins again with steps that can spill");
                        self.context.saves_memory = true;
                    }
                    Err(fault) if fault.is_out_of_order && !self.always_sorts => {
                        tracing::debug!("the query's plan lost an order, and begins again with every sort kept");
                        self.always_sorts = true;
                    }
                    answer => return answer,
                }
            }
        }
        .boxed()
    }

    async fn first_rows(&mut self, query: &Query) -> Result<Answer> {
        let planned = self.plan(query, None).await?;
        let mut answer = self.start(planned).await?;
        let first = answer.batches.try_next().await?;
        // A stream that has ended must not be asked again.
        let batches = match first {
            Some(first) => stream::iter([Ok(first)]).chain(answer.batches).boxed(),
            None => stream::empty().boxed(),
        };
        Ok(Answer { batches, ..answer })
    }

    pub(crate) fn explain<'s>(&'s mut self, query: &'s Query, runs: bool) -> BoxFuture<'s, Result<Answer>> {
        self.explained(query, runs).boxed()
    }

    async fn explained(&mut self, query: &Query, runs: bool) -> Result<Answer> {
        let planned = self.plan(query, None).await?;
        let engine = self.engine(&planned)?;
        if runs {
            self.run_shared(&engine, &planned).await?;
        }
        let physical = engine.physical(planned.lowered.plan).await?;
        let shown = if runs {
            let mut batches = engine.execute(&physical, self.host)?;
            while batches.try_next().await?.is_some() {}
            DisplayableExecutionPlan::with_metrics(&*physical).indent(true).to_string()
        } else {
            DisplayableExecutionPlan::new(&*physical).indent(true).to_string()
        };
        let lines = StringArray::from(shown.lines().collect::<Vec<_>>());
        Ok(Answer::of_batch(RecordBatch::try_from_iter([("plan", Arc::new(lines) as _)])?))
    }

    fn plan<'s>(&'s mut self, query: &'s Query, view: Option<&'s Name>) -> BoxFuture<'s, Result<Planned>> {
        async move {
            loop {
                match self.attempt(query, view)? {
                    Attempt::Whole(planned) => return Ok(planned),
                    Attempt::Table(name, place) => self.open(name, place).await?,
                    Attempt::Prerequisite(planned) => {
                        let Answer { schema, batches, .. } = self.start(planned).await?;
                        let batches: Vec<RecordBatch> = batches.try_collect().await?;
                        self.context.answers.push(arrow::compute::concat_batches(&schema, &batches)?);
                    }
                }
            }
        }
        .boxed()
    }

    fn attempt(&self, query: &Query, view: Option<&Name>) -> Result<Attempt> {
        let mut binder = Binder::new(&self.context);
        binder.views.extend(view.map(|name| name.text.to_lowercase()));
        let bound =
            binder.statement(query).and_then(|it| if self.is_stable { binder.in_stable_order(it) } else { Ok(it) });
        Ok(match binder.notes.missing.take() {
            Some(Missing::Table(name, place)) => Attempt::Table(name, place),
            Some(Missing::Answer(query)) => {
                Attempt::Prerequisite(self.planned(query, &mut binder.vars, binder.notes)?)
            }
            None => Attempt::Whole(self.planned(bound?, &mut binder.vars, binder.notes)?),
        })
    }

    fn planned(&self, bound: Bound, vars: &mut Vars, notes: Notes) -> Result<Planned> {
        let fields: Vec<Field> = bound.columns.iter().map(|(name, value)| field_of(name, value)).collect();
        // A column that holds only nulls is not read, but is selected all the same.
        let untyped = bound.columns.iter().map(|(_, value)| value).filter(|value| value.ty.is_null());
        let unread: BTreeSet<&String> = untyped.filter_map(|value| Some(value.origin.as_ref()?.name())).collect();
        let values = bound.columns.iter().map(|(_, value)| coerce(value.clone(), &concrete(&value.ty)));
        let (rel, result) = vars.columns_for(bound.rel.clone(), values.collect::<Result<Vec<_>>>()?)?;
        let lowered = lower(&rel, &result, self.always_sorts, self.context.saves_memory)?;
        let used_of = |(position, (_, table)): (usize, &(TableName, Option<crate::Table>))| {
            let schema = table.as_ref()?.provider.schema();
            let mut used: BTreeSet<usize> =
                lowered.used.range((position, 0)..(position + 1, 0)).map(|it| it.1).collect();
            used.extend(unread.iter().filter_map(|name| schema.index_of(name).ok()));
            Some((schema, used))
        };
        let usage =
            Usage { tables: self.context.opened.iter().enumerate().filter_map(used_of).collect(), named: notes.named };
        Ok(Planned { schema: Schema::new(fields).into(), lowered, usage, needs_file_order: notes.needs_file_order })
    }

    fn engine(&self, planned: &Planned) -> Result<Engine> {
        self.host.approve(&planned.usage)?;
        let mut limits = self.host.limits();
        if planned.needs_file_order {
            limits.threads = 1;
        }
        Engine::new(self.host, limits, self.context.saves_memory, &planned.lowered, self.always_sorts)
    }

    fn run_shared<'s>(&'s self, engine: &'s Engine, planned: &'s Planned) -> BoxFuture<'s, Result<()>> {
        async move {
            for shared in &planned.lowered.shared {
                let plan = engine.physical(shared.plan.clone()).await?;
                shared.spool.fill(shared.positions.clone(), engine.execute(&plan, self.host)?).await?;
            }
            Ok(())
        }
        .boxed()
    }

    async fn start(&self, planned: Planned) -> Result<Answer> {
        let engine = self.engine(&planned)?;
        self.run_shared(&engine, &planned).await?;
        let Planned { schema, lowered, usage, .. } = planned;
        let plan = engine.physical(lowered.plan).await?;
        let named = Arc::clone(&schema);
        let with_names = move |batch: Result<RecordBatch>| {
            let (_, columns, rows) = batch?.into_parts();
            let rows = RecordBatchOptions::new().with_row_count(Some(rows));
            Ok(RecordBatch::try_new_with_options(Arc::clone(&named), columns, &rows)?)
        };
        let batches = engine.execute(&plan, self.host)?.map(with_names).boxed();
        Ok(Answer { schema, batches, usage, read_ahead: engine.read_ahead })
    }
}

/// A table's column keeps what is known of it, and text in doubt stays so in a table that is made of it.
fn field_of(name: &str, value: &Value) -> Field {
    let ty = concrete(&value.ty);
    if let Some(origin) = value.origin.as_ref().filter(|origin| *origin.data_type() == ty) {
        return origin.as_ref().clone().with_name(name).with_nullable(true);
    } else if !value.is_document() && value.doubt.is_none() {
        return Field::new(name, ty, true);
    }
    let mut column = Column::new(name, if value.is_document() { Type::Json } else { Type::from_arrow(&ty) });
    column.annotations.doubt = value.doubt.as_ref().and_then(|source| source.annotations.doubt.clone());
    column.to_field().with_data_type(ty)
}
