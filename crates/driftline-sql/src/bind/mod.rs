//! From a syntax tree to a plan: what each name means, and what type each expression has, by DuckDB's rules.
//!
//! DataFusion's own planner has other rules for both, and takes time that grows with the square of a table's width.

mod aggregates;
mod asof;
mod calls;
mod ctes;
mod descriptions;
mod errors;
mod expressions;
mod filters;
mod grouping;
mod groups;
mod items;
mod joins;
mod lambdas;
mod level;
mod names;
mod order;
mod pivots;
mod queries;
mod scope;
mod selects;
mod sets;
mod sources;
mod subqueries;
mod table_functions;
mod windows;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use arrow::array::RecordBatch;
use chrono::{DateTime, Utc};

pub(crate) use self::calls::check_size as check_expr_size;
use self::ctes::VisibleCte;
use self::level::Level;
pub(crate) use self::scope::distinct_names;
use crate::plan::{Rel, Vars};
use crate::syntax::SHORTER;
use crate::syntax::ast::{Cte, Query};
use crate::value::Value;
use crate::{Fault, Result, Table, TableName};

/// Once every alias, view and `WITH` is written out.
const MOST_OPERATIONS: usize = 2_000_000;
const MOST_STEPS: usize = 20_000;
const MOST_STEPS_IN_A_ROW: usize = 3100;

/// The functions that are bound here, and not found by name: each one's section in the manual, usage and other names.
pub(crate) const SPECIAL_FORMS: [(&str, &str, &[&str]); 18] = [
    ("Aggregates", "grouping(key, …)", &["grouping_id"]),
    ("Conditions", "try(value)", &[]),
    ("Dates and times", "now()", &[]),
    ("Lists", "list_aggregate(list, name, …)", &["list_aggr", "array_aggregate", "array_aggr", "aggregate"]),
    ("Lists", "list_filter(list, lambda x: test)", &["array_filter", "filter"]),
    ("Lists", "list_reduce(list, lambda so_far, x: value[, first])", &["array_reduce", "reduce"]),
    ("Lists", "list_transform(list, lambda x: value)", &["list_apply", "array_transform", "array_apply", "apply"]),
    ("Lists", "unnest(list or struct[, recursive := true])", &["unlist"]),
    ("Windows", "cume_dist()", &[]),
    ("Windows", "dense_rank()", &["rank_dense"]),
    ("Windows", "first_value(value)", &["first"]),
    ("Windows", "lag(value[, distance[, default]])", &[]),
    ("Windows", "last_value(value)", &["last"]),
    ("Windows", "lead(value[, distance[, default]])", &[]),
    ("Windows", "ntile(count)", &[]),
    ("Windows", "percent_rank()", &[]),
    ("Windows", "rank()", &[]),
    ("Windows", "row_number()", &[]),
];

/// What a script has given a name.
#[derive(Clone, Debug)]
pub(crate) enum Defined {
    View(Arc<Query>),
    Table(Table),
}

/// What binding cannot find out by itself. It stops at the first thing that is missing, and is begun again with it.
#[derive(Debug)]
pub(crate) struct BindContext {
    /// By their names in lower case.
    pub defined: HashMap<String, Defined>,
    /// The names that the host has for tables.
    pub table_names: Vec<String>,
    /// `None` where the host has no such table.
    pub opened: Vec<(TableName, Option<Table>)>,
    /// The rows of the queries on which the plan's shape depends, in the order in which they are asked for.
    pub answers: Vec<RecordBatch>,
    pub now: DateTime<Utc>,
    /// Only steps that can spill are to be used.
    pub saves_memory: bool,
}

impl Default for BindContext {
    fn default() -> Self {
        Self {
            defined: HashMap::new(),
            table_names: Vec::new(),
            opened: Vec::new(),
            answers: Vec::new(),
            now: Utc::now(),
            saves_memory: false,
        }
    }
}

#[derive(Debug)]
pub(crate) enum Missing {
    /// With its place in the statement.
    Table(TableName, Option<usize>),
    Answer(Bound),
}

/// A query's plan, and its result's columns. Each is a column of the plan, or null.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub rel: Rel,
    pub columns: Vec<(String, Value)>,
}

/// What binding has come across.
#[derive(Debug, Default)]
pub(crate) struct Notes {
    /// The columns of tables that are named in so many words.
    pub named: BTreeSet<String>,
    /// The answer depends on the order of rows in their files.
    pub needs_file_order: bool,
    pub missing: Option<Missing>,
}

pub(crate) struct Binder<'a> {
    context: &'a BindContext,
    pub vars: Vars,
    pub notes: Notes,
    /// The innermost query is last.
    levels: Vec<Level<'a>>,
    /// The parameters of lambdas and macros.
    locals: Vec<(String, Value)>,
    /// How many lambdas or `try`s the present expression is within.
    lambda_depth: usize,
    /// The column for which a `COLUMNS(…)` now stands.
    starred: Option<Value>,
    ctes: Vec<VisibleCte<'a>>,
    /// Those that are run once, by their addresses.
    shared_ctes: HashMap<usize, Bound>,
    /// The views that are being read.
    pub views: Vec<String>,
    /// The present syntax is a view's or a macro's, so its places are not in the statement.
    is_in_other_text: bool,
    answers_taken: usize,
    depth: usize,
    operations: usize,
}

impl<'a> Binder<'a> {
    pub(crate) fn new(context: &'a BindContext) -> Self {
        Self {
            context,
            vars: Vars::default(),
            notes: Notes::default(),
            levels: Vec::new(),
            locals: Vec::new(),
            lambda_depth: 0,
            starred: None,
            ctes: Vec::new(),
            shared_ctes: HashMap::new(),
            views: Vec::new(),
            is_in_other_text: false,
            answers_taken: 0,
            depth: 0,
            operations: 0,
        }
    }

    fn in_other_text<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let was_in_other_text = std::mem::replace(&mut self.is_in_other_text, true);
        let bound = bind(self);
        self.is_in_other_text = was_in_other_text;
        bound.map_err(|fault| Fault { place: None, ..fault })
    }

    fn stop_for<T>(&mut self, missing: Missing) -> Result<T> {
        self.notes.missing.get_or_insert(missing);
        Err(Fault::invalid("this cannot be known here"))
    }

    /// The rows of a query that must be run before the plan can be made.
    fn ask(&mut self, query: Bound, what: &str) -> Result<&'a RecordBatch> {
        if !query.rel.free().is_empty() {
            return Err(Fault::unsupported(format!("{what} cannot depend on an outer query's columns")));
        }
        self.answers_taken += 1;
        self.context.answers.get(self.answers_taken - 1).map_or_else(|| self.stop_for(Missing::Answer(query)), Ok)
    }

    fn count_operations(&mut self, count: usize) -> Result<()> {
        self.operations += count;
        if self.operations > MOST_OPERATIONS { Err(too_large()) } else { Ok(()) }
    }
}

fn check_size(rel: &Rel) -> Result<()> {
    if rel.size() > MOST_STEPS || rel.height() > MOST_STEPS_IN_A_ROW { Err(too_large()) } else { Ok(()) }
}

fn too_large() -> Fault {
    Fault::unsupported("with its aliases, views and subqueries written out, the query is past the limit of its size")
        .with_hint(SHORTER)
}

fn address_of(cte: &Cte) -> usize {
    std::ptr::from_ref(cte).addr()
}
