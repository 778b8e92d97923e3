//! Joins a subquery to the outer query whose columns it names.
//!
//! The method is that of Neumann and Kemper, "Unnesting Arbitrary Queries": the subquery is run once, for all distinct values
//! of those columns, which each of its steps carries along as keys. DataFusion's own rules take only some shapes, and give
//! wrong answers for others.

use datafusion::logical_expr::{BinaryExpr, Expr, Operator, SortExpr, binary_expr, lit, when};

use super::{Definition, JoinKind, Node, Rel, Var, Vars, names_in, ordering, replaced};
use crate::aggregates::is_count;
use crate::tree::ExprMap;
use crate::value::types::BOOLEAN;
use crate::{Fault, Result};

/// `tests` may name the columns of both.
#[recursive::recursive]
pub(crate) fn join(vars: &mut Vars, outer: Rel, mut inner: Rel, kind: JoinKind, mut tests: Vec<Expr>) -> Result<Rel> {
    // DataFusion's sort-merge join passes over a condition that names no column.
    for test in tests.iter_mut().filter(|test| kind != JoinKind::Inner && !test.any_column_refs()) {
        let passes = vars.fresh("passes", BOOLEAN);
        inner = inner.extend(vec![(passes.clone(), std::mem::replace(test, passes.expr()))]);
    }
    let references: Vec<Var> = match inner.free() {
        free if free.is_empty() => Vec::new(),
        free => outer.columns().iter().filter(|var| free.contains(&*var.name)).cloned().collect(),
    };
    if references.is_empty() {
        return Ok(outer.join(inner, kind, tests));
    }
    let mut lifted = Vec::new();
    if let Some(uncorrelated) = lift_tests(&inner, &references, &mut lifted) {
        return Ok(outer.join(uncorrelated, kind, [lifted, tests].concat()));
    }
    let one_row_each = kind == JoinKind::Left && tests.is_empty() && inner.is_one_row();
    if kind == JoinKind::Inner || one_row_each {
        if let Some(joined) = step_by_step(vars, &outer, &inner, &references)? {
            return Ok(joined.filter(tests));
        }
    } else if kind == JoinKind::Full {
        return Err(Fault::unsupported("a full join cannot be lateral").with_hint("write LEFT JOIN"));
    }
    let (outer, keyed) = with_keys(vars, outer, &inner, &references)?;
    tests.extend(same_keys(&references, &keyed.keys));
    Ok(outer.join(keyed.rel, kind, tests))
}

/// For a plan that gives just one row.
pub(crate) fn attach(vars: &mut Vars, outer: Rel, row: Rel) -> Result<Rel> {
    if row.free().iter().any(|name| outer.has_column(name)) {
        return join(vars, outer, row, JoinKind::Inner, Vec::new());
    }
    // DataFusion keeps the left side in memory, and passes the right side's batches on whole.
    Ok(row.join(outer, JoinKind::Inner, Vec::new()))
}

fn is_correlated(rel: &Rel, references: &[Var]) -> bool {
    references.iter().any(|reference| rel.free().contains(&*reference.name))
}

fn names_a_reference(expr: &Expr, references: &[Var]) -> bool {
    names_in([expr]).any(|name| references.iter().any(|reference| &*reference.name == name))
}

fn same_keys<'a>(ours: &'a [Var], theirs: &'a [Var]) -> impl Iterator<Item = Expr> + 'a {
    ours.iter().zip(theirs).map(|(ours, theirs)| binary_expr(ours.expr(), Operator::IsNotDistinctFrom, theirs.expr()))
}

/// The plan without its outer references, if they are all in tests that can as well be those of the join.
#[recursive::recursive]
fn lift_tests(rel: &Rel, references: &[Var], lifted: &mut Vec<Expr>) -> Option<Rel> {
    if !is_correlated(rel, references) {
        return Some(rel.clone());
    }
    let mut uncorrelated = |tests: &[Expr]| {
        let (correlated, uncorrelated): (Vec<Expr>, _) =
            tests.iter().cloned().partition(|test| names_a_reference(test, references));
        lifted.extend(correlated);
        uncorrelated
    };
    match rel.node() {
        Node::Filter { input, tests } => {
            let tests = uncorrelated(tests);
            Some(lift_tests(input, references, lifted)?.filter(tests))
        }
        Node::Join { left, right, kind: JoinKind::Inner, tests } => {
            let tests = uncorrelated(tests);
            Some(lift_tests(left, references, lifted)?.join(
                lift_tests(right, references, lifted)?,
                JoinKind::Inner,
                tests,
            ))
        }
        Node::Extend { input, definitions }
            if !definitions.iter().any(|(_, expr)| names_a_reference(expr, references)) =>
        {
            Some(lift_tests(input, references, lifted)?.extend(definitions.clone()))
        }
        Node::Sort { input, .. } => lift_tests(input, references, lifted),
        _ => None,
    }
}

/// A cross join, by doing the last step of `inner` after it.
fn step_by_step(vars: &mut Vars, outer: &Rel, inner: &Rel, references: &[Var]) -> Result<Option<Rel>> {
    let mut cross = |outer: Rel, inner: &Rel| match inner.node() {
        Node::OneRow => Ok(outer),
        _ if inner.is_one_row() => attach(vars, outer, inner.clone()),
        _ => join(vars, outer, inner.clone(), JoinKind::Inner, Vec::new()),
    };
    Ok(Some(match inner.node() {
        Node::Extend { input, definitions } => cross(outer.clone(), input)?.extend(definitions.clone()),
        Node::Filter { input, tests } => cross(outer.clone(), input)?.filter(tests.clone()),
        Node::Sort { input, .. } => cross(outer.clone(), input)?,
        Node::Unnest { input, lists, position } => Rel::new(Node::Unnest {
            input: cross(outer.clone(), input)?,
            lists: lists.clone(),
            position: position.clone(),
        }),
        Node::Join { left, right, kind: JoinKind::Inner, tests } if inner.is_one_row() => {
            let with_left = cross(outer.clone(), left)?;
            cross(with_left, right)?.filter(tests.clone())
        }
        Node::Aggregate { input, keys, calls } if keys.is_empty() => {
            let (outer, keyed) = with_keys(vars, outer.clone(), input, references)?;
            let calls = keyed.renamed_definitions(calls, references)?;
            let tests = same_keys(references, &keyed.keys).collect();
            with_empty_groups(vars, outer, keyed.rel, keyed.keys, calls, tests)?
        }
        _ => return Ok(None),
    }))
}

/// Each row of `wanted` with the aggregates of its group in `rows`, which are those of no rows if it has none.
pub(crate) fn with_empty_groups(
    vars: &mut Vars,
    wanted: Rel,
    rows: Rel,
    keys: Vec<Var>,
    mut calls: Vec<Definition>,
    tests: Vec<Expr>,
) -> Result<Rel> {
    let mut counts = Vec::new();
    for (var, _) in calls.iter_mut().filter(|(_, call)| is_count(call)) {
        let found = vars.fresh("count", var.ty.clone());
        let zero = lit(datafusion::common::ScalarValue::new_zero(&var.ty)?);
        let count = when(found.expr().is_null(), zero).otherwise(found.expr())?;
        counts.push((std::mem::replace(var, found), count));
    }
    Ok(wanted.join(rows.aggregate(keys, calls), JoinKind::Left, tests).extend(counts))
}

/// A plan's rows for every value of the outer references.
struct Keyed {
    rel: Rel,
    /// A column for each outer reference.
    keys: Vec<Var>,
}

impl Keyed {
    fn renamed(&self, expr: &Expr, references: &[Var]) -> Result<Expr> {
        let keys: ExprMap<Expr> =
            references.iter().zip(&self.keys).map(|(reference, key)| (reference.expr(), key.expr())).collect();
        replaced(expr.clone(), &keys)
    }

    fn renamed_tests(&self, tests: &[Expr], references: &[Var]) -> Result<Vec<Expr>> {
        tests.iter().map(|test| self.renamed(test, references)).collect()
    }

    fn renamed_definitions(&self, definitions: &[Definition], references: &[Var]) -> Result<Vec<Definition>> {
        definitions.iter().map(|(var, expr)| Ok((var.clone(), self.renamed(expr, references)?))).collect()
    }

    fn map(self, step: impl FnOnce(Rel) -> Rel) -> Self {
        Self { rel: step(self.rel), keys: self.keys }
    }
}

/// Gives the outer plan too, since that must give the same rows twice if the keys are taken from it.
fn with_keys(vars: &mut Vars, outer: Rel, inner: &Rel, references: &[Var]) -> Result<(Rel, Keyed)> {
    let source = source_of(&outer, references).clone();
    let mut decorrelator = Decorrelator { vars, source, references, has_read_source: false };
    let keyed = decorrelator.keyed(inner)?;
    if !decorrelator.has_read_source || decorrelator.source.is_repeatable() {
        return Ok((outer, keyed));
    }
    decorrelator.source = decorrelator.vars.repeatable(outer);
    let keyed = decorrelator.keyed(inner)?;
    Ok((decorrelator.source, keyed))
}

/// The least part of the plan that has all the references' values, so that a second subquery does not repeat the first.
fn source_of<'a>(mut rel: &'a Rel, references: &[Var]) -> &'a Rel {
    loop {
        let has_ties = |part: &&Rel| references.iter().all(|reference| part.has_column(&reference.name));
        let part = match rel.node() {
            Node::Extend { input, .. } | Node::Window { input, .. } | Node::Sort { input, .. } => Some(input),
            Node::Join { left, kind: JoinKind::Left | JoinKind::Mark(_), .. } => Some(left),
            Node::Join { left, right, kind: JoinKind::Inner, .. } if left.is_one_row() => Some(right),
            _ => None,
        };
        match part.filter(has_ties) {
            Some(part) => rel = part,
            None => return rel,
        }
    }
}

struct Decorrelator<'a> {
    vars: &'a mut Vars,
    source: Rel,
    references: &'a [Var],
    has_read_source: bool,
}

impl Decorrelator<'_> {
    fn fresh_keys(&mut self) -> Vec<Var> {
        self.references
            .iter()
            .map(|reference| self.vars.fresh(super::label_of(&reference.name), reference.ty.clone()))
            .collect()
    }

    /// The distinct values of the outer references.
    fn domain(&mut self) -> Keyed {
        self.has_read_source = true;
        let keys = self.fresh_keys();
        let copies = keys.iter().cloned().zip(self.references.iter().map(Var::expr)).collect();
        Keyed { rel: self.source.clone().extend(copies).aggregate(keys.clone(), Vec::new()), keys }
    }

    #[recursive::recursive]
    fn keyed(&mut self, rel: &Rel) -> Result<Keyed> {
        let references = self.references;
        if !is_correlated(rel, references) {
            let domain = self.domain();
            let is_one_row = matches!(rel.node(), Node::OneRow);
            return Ok(
                domain.map(|keys| if is_one_row { keys } else { keys.join(rel.clone(), JoinKind::Inner, Vec::new()) })
            );
        }
        Ok(match rel.node() {
            Node::Filter { input, tests } => {
                let keyed = self.by_equalities(input, tests).map_or_else(|| self.keyed(input), Ok)?;
                let tests = keyed.renamed_tests(tests, references)?;
                keyed.map(|rel| rel.filter(tests))
            }
            Node::Extend { input, definitions } => {
                let keyed = self.keyed(input)?;
                let definitions = keyed.renamed_definitions(definitions, references)?;
                keyed.map(|rel| rel.extend(definitions))
            }
            Node::Unnest { input, lists, position } => {
                let keyed = self.keyed(input)?;
                let lists = keyed.renamed_definitions(lists, references)?;
                keyed.map(|input| Rel::new(Node::Unnest { input, lists, position: position.clone() }))
            }
            Node::Sort { input, .. } => self.keyed(input)?,
            Node::Aggregate { input, keys, calls } => self.aggregate(input, keys, calls)?,
            Node::Window { input, calls } => {
                let keyed = self.keyed(input)?;
                let mut calls = keyed.renamed_definitions(calls, references)?;
                for (_, call) in &mut calls {
                    if let Expr::WindowFunction(call) = call {
                        call.params.partition_by.extend(keyed.keys.iter().map(Var::expr));
                    }
                }
                keyed.map(|rel| rel.window(calls))
            }
            Node::Limit { input, skip, fetch } => self.limit(input, *skip, *fetch)?,
            Node::Join { left, right, kind, tests } => self.join(left, right, kind, tests)?,
            Node::Union { branches, vars } => {
                let keys = self.fresh_keys();
                let branch = |(rel, given): &(Rel, Vec<Var>)| {
                    self.keyed(rel).map(|it| (it.rel, [&given[..], &it.keys].concat()))
                };
                let branches = branches.iter().map(branch).collect::<Result<_>>()?;
                Keyed { rel: Rel::new(Node::Union { branches, vars: [&vars[..], &keys].concat() }), keys }
            }
            Node::Recursive { .. } | Node::Scan { .. } | Node::OneRow => {
                return Err(Fault::unsupported("a recursive query cannot use its outer query's columns")
                    .with_hint("start it from all their values, and join it"));
            }
        })
    }

    /// Where each reference must equal a value of the plan's own, that is its key, and the outer plan is not reread.
    fn by_equalities(&mut self, input: &Rel, tests: &[Expr]) -> Option<Keyed> {
        let equal_to = |reference: &Var| {
            tests.iter().find_map(|test| {
                let Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right }) = test else { return None };
                let other = [(left, right), (right, left)].into_iter().find(|(side, _)| ***side == reference.expr())?.1;
                (!names_a_reference(other, self.references)).then(|| (**other).clone())
            })
        };
        // A zero equals a negative zero, but is not the same in every expression.
        let can_stand_in = !is_correlated(input, self.references)
            && self.references.iter().all(|reference| !reference.ty.is_floating());
        let values = self.references.iter().map(equal_to).collect::<Option<Vec<_>>>().filter(|_| can_stand_in)?;
        let keys = self.fresh_keys();
        Some(Keyed { rel: input.clone().extend(keys.iter().cloned().zip(values).collect()), keys })
    }

    fn aggregate(&mut self, input: &Rel, keys: &[Var], calls: &[Definition]) -> Result<Keyed> {
        let keyed = self.keyed(input)?;
        let calls = keyed.renamed_definitions(calls, self.references)?;
        if !keys.is_empty() {
            let keys = [keys, &keyed.keys].concat();
            return Ok(keyed.map(|rel| rel.aggregate(keys, calls)));
        }
        let domain = self.domain();
        let tests = same_keys(&domain.keys, &keyed.keys).collect();
        Ok(Keyed {
            rel: with_empty_groups(self.vars, domain.rel, keyed.rel, keyed.keys, calls, tests)?,
            keys: domain.keys,
        })
    }

    fn limit(&mut self, input: &Rel, skip: usize, fetch: Option<usize>) -> Result<Keyed> {
        let keyed = self.keyed(input)?;
        let rename = |key: SortExpr| Ok(key.with_expr(keyed.renamed(&key.expr, self.references)?));
        let order = ordering::sorted_by(input).into_iter().map(rename).collect::<Result<_>>()?;
        let (rel, number) = self.vars.number_rows(keyed.rel, keyed.keys.iter().map(Var::expr).collect(), order)?;
        let is_within = fetch.map(|fetch| number.expr().lt_eq(lit(skip.saturating_add(fetch) as u64)));
        let tests = [number.expr().gt(lit(skip as u64))].into_iter().chain(is_within).collect();
        Ok(Keyed { rel: rel.filter(tests), keys: keyed.keys })
    }

    fn join(&mut self, left: &Rel, right: &Rel, kind: &JoinKind, tests: &[Expr]) -> Result<Keyed> {
        let references = self.references;
        if *kind == JoinKind::Inner && !is_correlated(left, references) && is_correlated(right, references) {
            return self.join(right, left, kind, tests);
        }
        let ours = self.keyed(left)?;
        if *kind != JoinKind::Full && !is_correlated(right, references) {
            let tests = ours.renamed_tests(tests, references)?;
            return Ok(ours.map(|left| left.join(right.clone(), kind.clone(), tests)));
        }
        let theirs = self.keyed(right)?;
        let mut tests = ours.renamed_tests(tests, references)?;
        tests.extend(same_keys(&ours.keys, &theirs.keys));
        let joined = ours.map(|left| left.join(theirs.rel, kind.clone(), tests));
        if *kind != JoinKind::Full {
            return Ok(joined);
        }
        let keys = self.fresh_keys();
        let either = |(ours, theirs): (&Var, &Var)| when(ours.expr().is_null(), theirs.expr()).otherwise(ours.expr());
        let values = joined.keys.iter().zip(&theirs.keys).map(either).collect::<Result<Vec<_>, _>>()?;
        Ok(Keyed { rel: joined.rel.extend(keys.iter().cloned().zip(values).collect()), keys })
    }
}
