//! One `SELECT` while it is bound, and the steps that its expressions call for.

use std::collections::{HashMap, HashSet};

use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{Expr, SortExpr, WindowFunctionDefinition};

use super::Binder;
use super::groups::Grouping;
use super::items::Source;
use super::scope::Scope;
use crate::plan::{Definition, JoinKind, Node, Rel, Var, dependent, names_in, ordering, replaced};
use crate::syntax::ast::{Name, Window};
use crate::tree::ExprMap;
use crate::value::types::INTEGER;
use crate::{Fault, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Clause {
    From,
    Where,
    GroupBy,
    Having,
    Select,
    Qualify,
    OrderBy,
    /// An aggregate's arguments.
    Aggregate,
    /// A window function's.
    Window,
    /// A contract's expression, which has no query around it.
    Row,
}

impl Clause {
    pub(super) fn refusal(self, what: &str) -> Fault {
        let (name, hint) = match self {
            Self::Where if what.contains("window") => ("WHERE", "write QUALIFY instead"),
            Self::Where if what.contains("aggregate") => ("WHERE", "write HAVING instead"),
            Self::Row => ("an expression of one row", "use only the row's own columns"),
            Self::From => ("FROM", ""),
            Self::Where => ("WHERE", ""),
            Self::GroupBy => ("GROUP BY", ""),
            Self::Having => ("HAVING", ""),
            Self::Select => ("SELECT", ""),
            Self::Qualify => ("QUALIFY", ""),
            Self::OrderBy => ("ORDER BY", ""),
            Self::Aggregate => ("the arguments of an aggregate", ""),
            Self::Window => ("the arguments of a window function", ""),
        };
        let hint = if hint.is_empty() { "work it out in a subquery, and use that subquery's column" } else { hint };
        Fault::invalid(format!("{what} cannot stand in {name}")).with_hint(hint)
    }
}

/// Something that must be done to the rows before an expression can be worked out.
#[derive(Clone, Debug)]
pub(super) enum Step {
    /// A value that differs each time, such as `random()`, so that all its uses agree.
    Define(Definition),
    Window(Definition),
    Unnest(Definition),
    /// A subquery that gives just one row.
    Attach(Rel),
    /// Whether a subquery has a row that passes the tests.
    Mark(Var, Rel, Vec<Expr>),
}

impl Step {
    pub(super) fn inputs(&self) -> Vec<&str> {
        match self {
            Self::Define((_, expr)) | Self::Window((_, expr)) | Self::Unnest((_, expr)) => names_in([expr]).collect(),
            Self::Attach(rel) => rel.free().iter().map(String::as_str).collect(),
            Self::Mark(_, rel, tests) => {
                let outer = names_in(tests).filter(|name| !rel.has_column(name));
                rel.free().iter().map(String::as_str).chain(outer).collect()
            }
        }
    }

    pub(super) fn outputs(&self) -> &[Var] {
        match self {
            Self::Define((var, _)) | Self::Window((var, _)) | Self::Unnest((var, _)) | Self::Mark(var, ..) => {
                std::slice::from_ref(var)
            }
            Self::Attach(rel) => rel.columns(),
        }
    }

    pub(super) fn replace(&mut self, replacements: &ExprMap<Expr>) -> Result<()> {
        let exprs = match self {
            Self::Define((_, expr)) | Self::Window((_, expr)) | Self::Unnest((_, expr)) => std::slice::from_mut(expr),
            Self::Mark(.., tests) => tests,
            Self::Attach(_) => &mut [],
        };
        exprs.iter_mut().try_for_each(|expr| replaced(std::mem::take(expr), replacements).map(|new| *expr = new))
    }
}

pub(super) struct Level<'a> {
    pub scope: Scope,
    pub clause: Clause,
    /// The rows of the `FROM`.
    pub input: Rel,
    /// By name in lower case. One is taken out while it is being bound.
    pub aliases: HashMap<String, Source<'a>>,
    pub windows: &'a [(Name, Window)],
    /// Each comes after those that it needs.
    pub steps: Vec<Step>,
    pub grouping: Grouping,
    /// For each column that is named, where it last was outside an aggregate.
    pub mentions: HashMap<String, usize>,
}

impl Level<'_> {
    pub(super) fn new(input: Rel, scope: Scope, clause: Clause) -> Self {
        Self {
            scope,
            clause,
            input,
            aliases: HashMap::new(),
            windows: &[],
            steps: Vec::new(),
            grouping: Grouping::default(),
            mentions: HashMap::new(),
        }
    }

    /// Takes out the steps that these expressions need.
    pub(super) fn take_steps_for<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Vec<Step> {
        if self.steps.is_empty() {
            return Vec::new();
        }
        self.take_steps_that_make(names_in(exprs).map(String::from).collect())
    }

    fn take_steps_that_make(&mut self, mut needed: HashSet<String>) -> Vec<Step> {
        self.steps.reverse();
        let is_needed = |step: &mut Step| {
            let is_needed = step.outputs().iter().any(|var| needed.contains(&*var.name));
            if is_needed {
                needed.extend(step.inputs().into_iter().map(String::from));
            }
            is_needed
        };
        let mut taken: Vec<Step> = self.steps.extract_if(.., is_needed).collect();
        self.steps.reverse();
        taken.reverse();
        taken
    }
}

impl<'a> Binder<'a> {
    pub(super) fn level(&mut self) -> &mut Level<'a> {
        if self.levels.is_empty() {
            self.levels.push(Level::new(Rel::one_row(), Scope::default(), Clause::Row));
        }
        let innermost = self.levels.len() - 1;
        &mut self.levels[innermost]
    }

    pub(super) fn within<T>(&mut self, level: Level<'a>, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.levels.len();
        self.levels.push(level);
        let bound = bind(self);
        self.levels.truncate(depth);
        bound
    }

    pub(super) fn in_clause<T>(&mut self, clause: Clause, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let before = std::mem::replace(&mut self.level().clause, clause);
        let bound = bind(self);
        self.level().clause = before;
        bound
    }

    /// `what` is as in "a subquery".
    pub(super) fn add_step(&mut self, step: Step, what: &str) -> Result<()> {
        if self.level().clause == Clause::Row {
            return Err(Clause::Row.refusal(what));
        } else if step.inputs().iter().any(|name| name.starts_with("parameter#")) {
            return Err(
                Fault::unsupported(format!("{what} cannot use a lambda's parameter")).with_hint("unnest the list")
            );
        }
        self.level().steps.push(step);
        Ok(())
    }

    /// The plan with the columns that these expressions need.
    pub(super) fn prepare<'e>(&mut self, rel: Rel, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Rel> {
        let steps = self.level().take_steps_for(exprs);
        self.apply(rel, steps)
    }

    /// Lists are unnested last, and side by side.
    pub(super) fn apply(&mut self, mut rel: Rel, steps: Vec<Step>) -> Result<Rel> {
        let mut waiting = steps;
        while !waiting.is_empty() {
            let mut lists = Vec::new();
            let mut windows = Vec::new();
            let mut later = Vec::new();
            let mut not_yet_made: HashSet<String> = HashSet::new();
            for step in waiting {
                let must_wait = step.inputs().iter().any(|name| not_yet_made.contains(*name));
                if must_wait || matches!(step, Step::Window(_) | Step::Unnest(_)) {
                    not_yet_made.extend(step.outputs().iter().map(|var| var.name.to_string()));
                }
                match step {
                    _ if must_wait => later.push(step),
                    Step::Window(call) => windows.push(call),
                    Step::Unnest(list) => lists.push(list),
                    Step::Define(definition) => rel = rel.extend(vec![definition]),
                    Step::Attach(row) => rel = dependent::attach(&mut self.vars, rel, row)?,
                    Step::Mark(mark, rows, tests) => {
                        rel = dependent::join(&mut self.vars, rel, rows, JoinKind::Mark(mark), tests)?
                    }
                }
                super::check_size(&rel)?;
            }
            if !windows.is_empty() {
                rel = self.windows_over(rel, windows)?;
                later.splice(..0, lists.into_iter().map(Step::Unnest));
            } else if !lists.is_empty() {
                rel = Rel::new(Node::Unnest { input: rel, lists, position: self.vars.fresh("position", INTEGER) });
            }
            waiting = later;
        }
        Ok(rel)
    }

    /// A window without an order has its rows as they come, which DataFusion must be told.
    fn windows_over(&mut self, rel: Rel, mut calls: Vec<Definition>) -> Result<Rel> {
        let mut unordered = Vec::new();
        for (_, call) in &mut calls {
            if let Expr::WindowFunction(call) = call
                && call.params.order_by.is_empty()
                && follows_row_order(call)
            {
                unordered.push(&mut call.params.order_by);
            }
        }
        let (rel, order) = if unordered.is_empty() { (rel, Vec::new()) } else { self.with_arrival(rel)? };
        unordered.into_iter().for_each(|keys| keys.clone_from(&order));
        self.vars.windows(rel, calls)
    }

    /// Keys for the order in which the rows come, which a sort would lose: that of an `ORDER BY`, or else of their files.
    pub(super) fn with_arrival(&mut self, rel: Rel) -> Result<(Rel, Vec<SortExpr>)> {
        let keys = ordering::sorted_by(&rel);
        if !keys.is_empty() || !ordering::has_file_order(&rel) {
            return Ok((rel, keys));
        }
        self.notes.needs_file_order = true;
        let (rel, number) = self.vars.number_rows(rel, Vec::new(), Vec::new())?;
        Ok((rel, vec![number.expr().sort(true, false)]))
    }
}

/// Whether it gives another result for rows in another order, if it has no order of its own.
fn follows_row_order(call: &WindowFunction) -> bool {
    let frame = &call.params.window_frame;
    let is_whole = frame.start_bound.is_unbounded() && frame.end_bound.is_unbounded();
    match &call.fun {
        WindowFunctionDefinition::WindowUDF(function) => {
            !function.name().contains("rank") && function.name() != "cume_dist"
        }
        WindowFunctionDefinition::AggregateUDF(function) => !is_whole || function.name().starts_with("gathered"),
    }
}
