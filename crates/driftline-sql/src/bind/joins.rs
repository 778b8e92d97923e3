//! Joins, and the columns that they give.

use datafusion::logical_expr::{Expr as PlanExpr, Operator};

use super::Binder;
use super::level::{Clause, Level, Step};
use super::scope::{Entry, Rows, Scope, Visibility};
use crate::plan::{self, Rel, dependent, ordering};
use crate::syntax::ast::{Expr, Join, JoinCondition, JoinKind, Name};
use crate::value::Value;
use crate::value::compare::compare;
use crate::value::conditions::coalesce;
use crate::{Fault, Result};

/// The positions of a key among the left columns, and among the right ones.
type Key = (usize, usize);

impl<'a> Binder<'a> {
    pub(super) fn join(&mut self, join: &'a Join) -> Result<Rows> {
        let (left, ours) = self.source(&join.left)?;
        let level = Level::new(left.clone(), ours, Clause::From);
        let ((right, theirs), ours) =
            self.within(level, |binder| Ok((binder.source(&join.right)?, std::mem::take(&mut binder.level().scope))))?;
        let keys = keys_of(&join.condition, &ours, &theirs)?;
        let mut tests = Vec::new();
        for (position, (our, their)) in keys.iter().enumerate() {
            let values = [&ours.entries()[*our].value, &theirs.entries()[*their].value];
            self.notes.named.extend(values.iter().flat_map(|value| &value.origin).map(|field| field.name().clone()));
            let operator = if join.is_asof && position + 1 == keys.len() { Operator::GtEq } else { Operator::Eq };
            tests.push(compare(values[0].clone(), operator, values[1].clone())?.expr);
        }
        let count = ours.entries().len();
        let mut scope = Scope::new([ours.into_entries(), theirs.into_entries()].concat());
        let rel = match &join.condition {
            JoinCondition::On(condition) => self.join_on(left, right, join, condition, &mut scope)?,
            _ => self.joined(left, right, join, tests)?,
        };
        super::check_size(&rel)?;
        self.columns_after(rel, scope.into_entries(), count, &keys, join.kind)
    }

    fn join_on(
        &mut self,
        mut left: Rel,
        mut right: Rel,
        join: &Join,
        condition: &'a Expr,
        scope: &mut Scope,
    ) -> Result<Rel> {
        let both = left.clone().join(right.clone(), plan::JoinKind::Inner, Vec::new());
        self.within(Level::new(both, std::mem::take(scope), Clause::From), |binder| {
            let tests = binder.tests(Some(condition))?;
            *scope = std::mem::take(&mut binder.level().scope);
            if join.kind == JoinKind::Inner && !join.is_asof && !binder.level().steps.is_empty() {
                let rel = binder.joined(left, right, join, Vec::new())?;
                return binder.filtered(rel, tests);
            }
            for step in std::mem::take(&mut binder.level().steps) {
                let needs = |side: &Rel| Step::inputs(&step).iter().any(|name| side.has_column(name));
                match (needs(&left), needs(&right)) {
                    (_, false) => left = binder.apply(left, vec![step])?,
                    (false, true) => right = binder.apply(right, vec![step])?,
                    (true, true) => {
                        return Err(Fault::unsupported(
                            "in an outer join's condition, a subquery can use the columns of only one side",
                        )
                        .with_hint("move it to WHERE, or into a LATERAL subquery"));
                    }
                }
            }
            binder.joined(left, right, join, tests)
        })
    }

    fn joined(&mut self, left: Rel, right: Rel, join: &Join, tests: Vec<PlanExpr>) -> Result<Rel> {
        let is_lateral = right.free().iter().any(|name| left.has_column(name));
        let takes_lateral = matches!(join.kind, JoinKind::Inner | JoinKind::Left | JoinKind::Semi | JoinKind::Anti);
        if is_lateral && (join.is_asof || !takes_lateral) {
            return Err(Fault::invalid("the right side of this kind of join cannot use the columns of the left")
                .with_hint("write LEFT JOIN"));
        }
        let (left, right, tests) = if join.is_asof { self.asof(left, right, tests)? } else { (left, right, tests) };
        let (outer, inner, kind) = match join.kind {
            JoinKind::Inner => (left, right, plan::JoinKind::Inner),
            JoinKind::Left => (left, right, plan::JoinKind::Left),
            JoinKind::Right => (right, left, plan::JoinKind::Left),
            JoinKind::Full => (left, right, plan::JoinKind::Full),
            JoinKind::Semi => (left, right, plan::JoinKind::Semi),
            JoinKind::Anti => (left, right, plan::JoinKind::Anti),
            JoinKind::RightSemi => (right, left, plan::JoinKind::Semi),
            JoinKind::RightAnti => (right, left, plan::JoinKind::Anti),
            JoinKind::Positional => return self.positional(left, right),
        };
        dependent::join(&mut self.vars, outer, inner, kind, tests)
    }

    fn positional(&mut self, left: Rel, right: Rel) -> Result<Rel> {
        self.notes.needs_file_order = true;
        let mut numbered = |rel: Rel| {
            let order = ordering::sorted_by(&rel);
            self.vars.number_rows(rel, Vec::new(), order)
        };
        let (left, ours) = numbered(left)?;
        let (right, theirs) = numbered(right)?;
        let joined = left.join(right, plan::JoinKind::Full, vec![ours.expr().eq(theirs.expr())]);
        Ok(joined.sort(vec![ours.expr().sort(true, false), theirs.expr().sort(true, false)]))
    }

    /// A shared key stands once, in its place on the left. The first `count` entries are the left side's.
    fn columns_after(
        &mut self,
        rel: Rel,
        mut entries: Vec<Entry>,
        count: usize,
        keys: &[Key],
        kind: JoinKind,
    ) -> Result<Rows> {
        match kind {
            JoinKind::Semi | JoinKind::Anti => return Ok((rel, Scope::new(entries.drain(..count).collect()))),
            JoinKind::RightSemi | JoinKind::RightAnti => return Ok((rel, Scope::new(entries.split_off(count)))),
            _ => {}
        }
        let shared = |(our, their): &Key| {
            let ours = entries[*our].value.clone();
            let theirs = entries[count + their].value.clone();
            let value: Value = match kind {
                JoinKind::Right => theirs,
                JoinKind::Full => coalesce(vec![ours, theirs])?,
                _ => ours,
            };
            Ok((entries[*our].name.clone(), value))
        };
        let shared = keys.iter().map(shared).collect::<Result<Vec<_>>>()?;
        let bound = self.with_columns(rel, shared)?;
        let mut inserted = Vec::new();
        for ((our, their), (name, value)) in keys.iter().zip(bound.columns) {
            inserted.push((*our, Entry { table: None, name, value, visibility: entries[*our].visibility }));
            entries[*our].visibility = Visibility::Qualified;
            entries[count + their].visibility = Visibility::Qualified;
        }
        inserted.sort_by_key(|(position, _)| std::cmp::Reverse(*position));
        inserted.into_iter().for_each(|(position, entry)| entries.insert(position, entry));
        Ok((bound.rel, Scope::new(entries)))
    }
}

fn keys_of(condition: &JoinCondition, left: &Scope, right: &Scope) -> Result<Vec<Key>> {
    let key = |name: &Name| Ok((position(left, name, "left")?, position(right, name, "right")?));
    let mut keys: Vec<Key> = match condition {
        JoinCondition::Using(names) => names.iter().map(key).collect::<Result<_>>()?,
        JoinCondition::Natural => {
            let mut keys = Vec::new();
            for entry in left.shown() {
                let is_shown = |position: usize| right.entries()[position].visibility == Visibility::Shown;
                let is_shared =
                    |text: &String| right.position(None, text).map_or(true, |found| found.is_some_and(is_shown));
                if let Some(text) = [entry.header(), entry.name.clone()].into_iter().find(is_shared) {
                    keys.push(key(&Name { text, place: 0 }).map_err(|fault: Fault| Fault { place: None, ..fault })?);
                }
            }
            keys
        }
        JoinCondition::None | JoinCondition::On(_) => Vec::new(),
    };
    let mut seen = std::collections::HashSet::new();
    keys.retain(|key| seen.insert(*key));
    Ok(keys)
}

fn position(scope: &Scope, key: &Name, side: &str) -> Result<usize> {
    let how_many = match scope.find(None, &key.text) {
        Ok(Some(position)) => return Ok(position),
        Ok(None) => "no",
        Err(_) => "more than one",
    };
    Err(Fault::no_column(&key.text, format!("there is {how_many} column `{}` on the {side} of a join", key.text))
        .with_hint("name the column of each side, as in JOIN … ON a.id = b.order_id")
        .at(key.place))
}
