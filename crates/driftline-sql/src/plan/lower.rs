//! Makes DataFusion's plan of ours, with just the columns that are used.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::{Column, DFSchema, NullEquality, TableReference, UnnestOptions};
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{
    Aggregate, EmptyRelation, Expr, Filter, Join, JoinConstraint, JoinType, LogicalPlan, LogicalPlanBuilder, Operator,
    Projection, RecursiveQuery, Sort, Union, Unnest, Window, WindowFunctionDefinition, ident, lit,
};

use super::joins::JoinPlanner;
use super::opaque::opaque;
use super::spool::Spool;
use super::{Branch, Definition, JoinKind, Node, Origin, Rel, Scanned, Var, names_in};
use crate::Result;
use crate::aggregates::is_count;
use crate::value::arithmetic::flattened;
use crate::value::arrays::list_array;
use crate::value::conditions::joined;
use crate::value::kernel::{Kernel, unchanged};
use crate::value::types::{INTEGER, list_of};

#[derive(Debug)]
pub(crate) struct Lowered {
    /// Those to run first, in this order.
    pub shared: Vec<Shared>,
    /// Its columns are named by their positions.
    pub plan: LogicalPlan,
    /// The columns that are read, by the position of their table among those opened, and their own.
    pub used: BTreeSet<(usize, usize)>,
    /// The most columns or expressions that a step has.
    pub width: usize,
    /// About the most rows that a join holds in memory.
    pub most_held_rows: f64,
}

#[derive(Debug)]
pub(crate) struct Shared {
    pub plan: LogicalPlan,
    pub spool: Arc<Spool>,
    /// Which of the spool's columns the plan gives.
    pub positions: Vec<usize>,
}

/// With `always_sorts`, nothing that is computed is taken for constant or sorted, so no sort is left out.
pub(crate) fn lower(rel: &Rel, result: &[Var], always_sorts: bool, saves_memory: bool) -> Result<Lowered> {
    let mut lowering = Lowering { always_sorts, ..Lowering::default() };
    let mut joins = JoinPlanner::new(saves_memory);
    let plan = lowering.by_position(&joins.plan(rel), result)?;
    let mut shared = Vec::new();
    while let Some((_, (rel, spool, positions))) = lowering.shared.pop_last() {
        let vars: Vec<Var> = positions.iter().map(|position| rel.columns()[*position].clone()).collect();
        shared.push(Shared {
            plan: lowering.by_position(&joins.plan(&rel), &vars)?,
            spool,
            positions: positions.into_iter().collect(),
        });
    }
    shared.reverse();
    Ok(Lowered { shared, plan, used: lowering.used, width: lowering.width, most_held_rows: joins.most_held_rows })
}

type Needed<'a> = HashSet<&'a str>;

/// An expression, its name and its type.
type Output<'a> = (Expr, &'a str, &'a DataType);

#[derive(Default)]
struct Lowering {
    shared: BTreeMap<usize, (Rel, Arc<Spool>, BTreeSet<usize>)>,
    used: BTreeSet<(usize, usize)>,
    width: usize,
    always_sorts: bool,
}

fn with<'a>(needed: &Needed<'a>, exprs: impl IntoIterator<Item = &'a Expr>) -> Needed<'a> {
    needed.iter().copied().chain(names_in(exprs)).collect()
}

fn wanted<'a>(definitions: &'a [Definition], needed: &Needed) -> Vec<&'a Definition> {
    definitions.iter().filter(|(var, _)| needed.contains(&*var.name)).collect()
}

fn passed_on<'a>(input: &'a Rel, needed: &Needed) -> Vec<Output<'a>> {
    let kept = input.columns().iter().filter(|var| needed.contains(&*var.name));
    kept.map(|var| (var.expr(), &*var.name, &var.ty)).collect()
}

fn passed_on_opaque<'a>(input: &'a Rel, needed: &Needed) -> Vec<Output<'a>> {
    passed_on(input, needed).into_iter().map(|(column, name, ty)| (opaque(column, name, ty), name, ty)).collect()
}

fn is_of_aggregate(call: &Expr) -> bool {
    matches!(call, Expr::WindowFunction(call) if matches!(call.fun, WindowFunctionDefinition::AggregateUDF(_)))
}

fn named((var, expr): &Definition) -> Result<Expr> {
    Ok(flattened(expr.clone())?.alias(&*var.name))
}

fn condition(tests: &[Expr]) -> Result<Expr> {
    Ok(flattened(joined(tests.into(), Operator::And))?)
}

impl Lowering {
    /// DataFusion would look each column up by going through all of them.
    fn project(&mut self, input: LogicalPlan, outputs: Vec<Output>) -> Result<LogicalPlan> {
        self.width = self.width.max(outputs.len()).max(input.schema().fields().len());
        let fields: Vec<_> = outputs.iter().map(|(_, name, ty)| Field::new(*name, (*ty).clone(), true)).collect();
        let schema = DFSchema::try_from(Schema::new(fields))?;
        let with_name = |(expr, name, _): Output| match &expr {
            Expr::Column(column) if column.relation.is_none() && column.name == name => Ok(expr),
            _ => Ok(flattened(expr)?.alias(name)),
        };
        let exprs = outputs.into_iter().map(with_name).collect::<Result<_>>()?;
        Ok(LogicalPlan::Projection(Projection::try_new_with_schema(exprs, input.into(), schema.into())?))
    }

    fn by_position(&mut self, rel: &Rel, vars: &[Var]) -> Result<LogicalPlan> {
        let names: Vec<String> = (0..vars.len()).map(|position| position.to_string()).collect();
        self.renamed(rel, vars.iter().zip(names.iter().map(String::as_str)).collect())
    }

    fn renamed(&mut self, rel: &Rel, columns: Vec<(&Var, &str)>) -> Result<LogicalPlan> {
        let input = self.plan(rel, &columns.iter().map(|(var, _)| &*var.name).collect())?;
        self.project(input, columns.into_iter().map(|(var, name)| (var.expr(), name, &var.ty)).collect())
    }

    /// It has at least those of the `needed` columns that are the plan's own.
    #[recursive::recursive]
    fn plan<'a>(&mut self, rel: &'a Rel, needed: &Needed<'a>) -> Result<LogicalPlan> {
        Ok(match rel.node() {
            Node::Scan { table, vars } => self.scan(table, vars, needed)?,
            Node::OneRow => {
                LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: true, schema: DFSchema::empty().into() })
            }
            Node::Extend { input, definitions } => {
                let definitions = wanted(definitions, needed);
                let plan = self.plan(input, &with(needed, definitions.iter().map(|(_, expr)| expr)))?;
                if definitions.is_empty() {
                    return Ok(plan);
                }
                let mut outputs = passed_on(input, needed);
                for (var, expr) in definitions {
                    let expr = if self.always_sorts { opaque(expr.clone(), &var.name, &var.ty) } else { expr.clone() };
                    outputs.push((expr, &*var.name, &var.ty));
                }
                self.project(plan, outputs)?
            }
            Node::Filter { input, tests } => {
                LogicalPlan::Filter(Filter::try_new(condition(tests)?, self.plan(input, &with(needed, tests))?.into())?)
            }
            Node::Aggregate { input, keys, calls } => {
                let calls = wanted(calls, needed);
                if keys.is_empty() && calls.is_empty() {
                    return self.plan(&Rel::one_row(), &Needed::new());
                }
                self.width = self.width.max(calls.len());
                let keys_needed = keys.iter().map(|key| &*key.name).collect();
                let needed = with(&keys_needed, calls.iter().map(|(_, call)| call));
                let mut plan = self.plan(input, &needed)?;
                // DataFusion drops the keys that it believes others to determine, and is wrong about groups of joined groups.
                if !plan.schema().functional_dependencies().is_empty() {
                    plan = self.project(plan, passed_on(input, &needed))?;
                }
                let counts: Needed =
                    calls.iter().filter(|(_, call)| is_count(call)).map(|(var, _)| &*var.name).collect();
                let calls = calls.into_iter().map(named).collect::<Result<_>>()?;
                let groups = LogicalPlan::Aggregate(Aggregate::try_new(
                    plan.into(),
                    keys.iter().map(Var::expr).collect(),
                    calls,
                )?);
                // DataFusion would move a constant test beneath it, where that no longer leaves out the one row. None passes a limit.
                if keys.is_empty() {
                    LogicalPlanBuilder::from(groups).limit(0, Some(1))?.build()?
                } else {
                    // It takes a column without nulls for unique if that comes to stand where the key stood, and then sorts by no other.
                    self.with_opaque(groups, &counts)?
                }
            }
            Node::Window { input, calls } => self.window(input, wanted(calls, needed), needed)?,
            Node::Join { left, right, kind, tests } => self.join(left, right, kind, tests, needed)?,
            Node::Union { branches, vars } => self.union(branches, vars, needed)?,
            Node::Sort { input, keys } => {
                let plan = self.plan(input, &with(needed, keys.iter().map(|key| &key.expr)))?;
                LogicalPlan::Sort(Sort { expr: keys.clone(), input: plan.into(), fetch: None })
            }
            // DataFusion's sort panics if it is to keep no rows.
            Node::Limit { input, fetch: Some(0), .. } => {
                let schema = Arc::clone(self.plan(input, needed)?.schema());
                LogicalPlan::EmptyRelation(EmptyRelation { produce_one_row: false, schema })
            }
            Node::Limit { input, skip, fetch } => {
                LogicalPlanBuilder::from(self.plan(input, needed)?).limit(*skip, *fetch)?.build()?
            }
            Node::Unnest { input, lists, position } => self.unnest(input, lists, position, needed)?,
            Node::Recursive { name, first, step, is_distinct, vars } => {
                let names = || vars.iter().map(|var| &*var.name);
                // DataFusion wants the columns of both to have the same metadata, and a kernel's result has none.
                let mut bare = |(rel, given): &Branch| {
                    let plan = self.plan(rel, &given.iter().map(|var| &*var.name).collect())?;
                    let copy = |var: &Var| unchanged().function(var.ty.clone()).call(vec![var.expr()]);
                    self.project(
                        plan,
                        given.iter().zip(names()).map(|(var, name)| (copy(var), name, &var.ty)).collect(),
                    )
                };
                let first = bare(first)?;
                let step = bare(step)?;
                LogicalPlan::RecursiveQuery(RecursiveQuery::try_new(
                    name.clone(),
                    first.into(),
                    step.into(),
                    *is_distinct,
                )?)
            }
        })
    }

    fn scan(&mut self, table: &Scanned, vars: &[Var], needed: &Needed) -> Result<LogicalPlan> {
        let positions: Vec<usize> =
            (0..vars.len()).filter(|position| needed.contains(&*vars[*position].name)).collect();
        match &table.origin {
            Origin::Opened(table) => self.used.extend(positions.iter().map(|position| (*table, *position))),
            Origin::Shared { number, rel, spool } => {
                let entry =
                    self.shared.entry(*number).or_insert_with(|| (rel.clone(), Arc::clone(spool), BTreeSet::new()));
                entry.2.extend(&positions);
            }
            Origin::LastStep | Origin::Other => {}
        }
        let name = TableReference::bare(table.name.as_str());
        let schema = table.provider.schema();
        let source = provider_as_source(Arc::clone(&table.provider));
        let scan = LogicalPlanBuilder::scan(name.clone(), source, Some(positions.clone()))?.build()?;
        let output = |position: usize| {
            let column = Column::new(Some(name.clone()), schema.field(position).name());
            (Expr::Column(column), &*vars[position].name, &vars[position].ty)
        };
        self.project(scan, positions.into_iter().map(output).collect())
    }

    /// A step for each way to partition and order the rows.
    fn window<'a>(
        &mut self,
        input: &'a Rel,
        mut calls: Vec<&'a Definition>,
        needed: &Needed<'a>,
    ) -> Result<LogicalPlan> {
        let needed = with(needed, calls.iter().map(|(_, call)| call));
        let plan = self.plan(input, &needed)?;
        // DataFusion would work out what adjacent windows share beneath them all, though one may need another's result.
        let mut plan = self.project(plan, passed_on(input, &needed))?;
        let keys_of = |(_, call): &'a Definition| match call {
            Expr::WindowFunction(call) => Some((&call.params.partition_by, &call.params.order_by)),
            _ => None,
        };
        while let Some(keys) = calls.first().copied().map(keys_of) {
            let alike: Vec<_> = calls.extract_if(.., |call| keys_of(call) == keys).collect();
            let totals: Needed =
                alike.iter().filter(|(_, call)| is_of_aggregate(call)).map(|(var, _)| &*var.name).collect();
            // Over rows that are sorted the other way, DataFusion would turn the frame round, and subtract from a total.
            let order = keys.iter().flat_map(|(_, order)| order.iter().map(|key| &key.expr));
            let hidden = if self.always_sorts { needed.clone() } else { names_in(order).collect() };
            let rows = self.with_opaque(plan, &hidden)?;
            let windows = Window::try_new(alike.into_iter().map(named).collect::<Result<_>>()?, rows.into())?;
            // It also believes that some counts only grow, where they do not.
            plan = self.with_opaque(LogicalPlan::Window(windows), &totals)?;
        }
        Ok(plan)
    }

    fn with_opaque(&mut self, plan: LogicalPlan, names: &Needed) -> Result<LogicalPlan> {
        if names.is_empty() {
            return Ok(plan);
        }
        let schema = Arc::clone(plan.schema().inner());
        let mut outputs = Vec::new();
        for field in schema.fields() {
            let name = field.name().as_str();
            let value = if names.contains(name) { opaque(ident(name), name, field.data_type()) } else { ident(name) };
            outputs.push((value, name, field.data_type()));
        }
        self.project(plan, outputs)
    }

    fn join<'a>(
        &mut self,
        left: &'a Rel,
        right: &'a Rel,
        kind: &'a JoinKind,
        tests: &'a [Expr],
        needed: &Needed<'a>,
    ) -> Result<LogicalPlan> {
        let join_type = match kind {
            JoinKind::Inner => JoinType::Inner,
            JoinKind::Left => JoinType::Left,
            JoinKind::Full => JoinType::Full,
            JoinKind::Semi => JoinType::LeftSemi,
            JoinKind::Anti => JoinType::LeftAnti,
            JoinKind::Right => JoinType::Right,
            JoinKind::RightSemi => JoinType::RightSemi,
            JoinKind::RightAnti => JoinType::RightAnti,
            JoinKind::Mark(mark) if needed.contains(&*mark.name) => JoinType::LeftMark,
            JoinKind::Mark(_) => return self.plan(left, needed),
        };
        let inputs_needed = with(needed, tests);
        let mut side = |rel: &'a Rel| {
            let own = rel.columns().iter().map(|var| &*var.name).filter(|name| inputs_needed.contains(name)).collect();
            self.plan(rel, &own).map(Arc::new)
        };
        let filter = (!tests.is_empty() || join_type != JoinType::Inner).then(|| condition(tests)).transpose()?;
        let nulls = NullEquality::NullEqualsNothing;
        let ours = side(left)?;
        let mut theirs = side(right)?;
        // DataFusion panics on a mark join whose right side has no columns.
        if join_type == JoinType::LeftMark && theirs.schema().fields().is_empty() {
            theirs =
                self.project(Arc::unwrap_or_clone(theirs), vec![(lit(true), "present", &DataType::Boolean)])?.into();
        }
        let join = Join::try_new(ours, theirs, Vec::new(), filter, join_type, JoinConstraint::On, nulls, false)?;
        let outputs = match kind {
            JoinKind::Inner | JoinKind::Semi | JoinKind::Anti | JoinKind::RightSemi | JoinKind::RightAnti => {
                return Ok(LogicalPlan::Join(join));
            }
            JoinKind::Right => [passed_on_opaque(left, needed), passed_on(right, needed)].concat(),
            JoinKind::Left => [passed_on(left, needed), passed_on_opaque(right, needed)].concat(),
            JoinKind::Full => [passed_on_opaque(left, needed), passed_on_opaque(right, needed)].concat(),
            JoinKind::Mark(mark) => [passed_on(left, needed), vec![(ident("mark"), &*mark.name, &mark.ty)]].concat(),
        };
        self.project(LogicalPlan::Join(join), outputs)
    }

    fn union(&mut self, branches: &[Branch], vars: &[Var], needed: &Needed) -> Result<LogicalPlan> {
        let mut inputs = Vec::new();
        for (rel, given) in branches {
            let columns = given.iter().zip(vars.iter().map(|var| &*var.name)).filter(|(_, name)| needed.contains(name));
            inputs.push(Arc::new(self.renamed(rel, columns.collect())?));
        }
        let schema = Arc::clone(inputs[0].schema());
        Ok(if inputs.len() == 1 {
            Arc::unwrap_or_clone(inputs.remove(0))
        } else {
            LogicalPlan::Union(Union { inputs, schema })
        })
    }

    fn unnest<'a>(
        &mut self,
        input: &'a Rel,
        lists: &'a [Definition],
        position: &'a Var,
        needed: &Needed<'a>,
    ) -> Result<LogicalPlan> {
        let plan = self.plan(input, &with(needed, lists.iter().map(|(_, list)| list)))?;
        let mut lists = lists.to_vec();
        if needed.contains(&*position.name) {
            let numbers = positions_kernel().function(list_of(INTEGER));
            lists.push((position.clone(), numbers.call(lists.iter().map(|(_, list)| list.clone()).collect())));
        }
        let types: Vec<DataType> = lists.iter().map(|(item, _)| list_of(item.ty.clone())).collect();
        let mut outputs = passed_on(input, needed);
        outputs.extend(lists.iter().zip(&types).map(|((item, list), ty)| (list.clone(), &*item.name, ty)));
        let columns = lists.iter().map(|(item, _)| Column::new_unqualified(&*item.name)).collect();
        let options = UnnestOptions::new().with_preserve_nulls(false);
        Ok(LogicalPlan::Unnest(Unnest::try_new(self.project(plan, outputs)?.into(), columns, options)?))
    }
}

/// The numbers from 1 to the length of the longest of the lists.
fn positions_kernel() -> Kernel {
    let kernel = Kernel::new("positions", |arguments| {
        let lists = arguments.arrays()?;
        let length = |row: usize| {
            let lengths =
                lists.iter().filter(|lists| lists.is_valid(row)).map(|it| it.as_list::<i32>().value_length(row));
            lengths.max().unwrap_or(0) as usize
        };
        let offsets = OffsetBuffer::<i32>::from_lengths((0..arguments.rows).map(length));
        let numbers: Int64Array = offsets.lengths().flat_map(|length| 1..=length as i64).collect();
        list_array(offsets, Arc::new(numbers), None)
    });
    kernel.safe()
}
