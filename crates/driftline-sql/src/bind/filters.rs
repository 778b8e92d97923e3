//! `WHERE`, and the other clauses that hold a condition.

use std::collections::HashSet;

use datafusion::logical_expr::Expr as PlanExpr;

use super::Binder;
use super::level::{Clause, Step};
use crate::Result;
use crate::plan::{JoinKind, Rel, dependent, names_in};
use crate::syntax::ast::Expr;
use crate::value::conditions::{conjuncts, truth};

impl<'a> Binder<'a> {
    /// The tests that a condition joins by `AND`.
    pub(super) fn tests(&mut self, condition: Option<&'a Expr>) -> Result<Vec<PlanExpr>> {
        Ok(self.conditions(condition)?.into_iter().flat_map(conjuncts).collect())
    }

    /// It is left whole, as it may be a key of the groups. With `COLUMNS(…)`, there is one for each column.
    pub(super) fn conditions(&mut self, condition: Option<&'a Expr>) -> Result<Vec<PlanExpr>> {
        let Some(condition) = condition else { return Ok(Vec::new()) };
        let mut tests = Vec::new();
        for item in self.expand_expr(condition)? {
            let test = truth(self.source_value(&item.source)?).map_err(|fault| fault.at(condition.place))?;
            tests.push(test.expr);
        }
        Ok(tests)
    }

    pub(super) fn filter(&mut self, rel: Rel, condition: &'a Expr) -> Result<Rel> {
        let parts = match condition.arguments_of("and") {
            Some(parts) => parts.iter().map(|part| &part.value).collect(),
            None => vec![condition],
        };
        let mut tests = Vec::new();
        let mut matchings = Vec::new();
        self.in_clause(Clause::Where, |binder| {
            for part in parts {
                match binder.as_matching(part).map_err(|fault| fault.at(part.place))? {
                    Some(matching) => matchings.push(matching),
                    None => tests.extend(binder.tests(Some(part))?),
                }
            }
            Ok(())
        })?;
        let mut rel = self.filtered(rel, tests)?;
        for ((rows, tests), is_wanted) in matchings {
            let outer = self.prepare(rel, &tests)?;
            rel = dependent::join(
                &mut self.vars,
                outer,
                rows,
                if is_wanted { JoinKind::Semi } else { JoinKind::Anti },
                tests,
            )?;
            super::check_size(&rel)?;
        }
        Ok(rel)
    }

    /// The tests that need no subquery come first, so that subqueries are run for fewer rows.
    pub(super) fn filtered(&mut self, rel: Rel, tests: Vec<PlanExpr>) -> Result<Rel> {
        let steps = self.level().take_steps_for(&tests);
        let pending: HashSet<&str> = steps.iter().flat_map(Step::outputs).map(|var| &*var.name).collect();
        let (later, first) = tests.into_iter().partition(|test| names_in([test]).any(|name| pending.contains(name)));
        Ok(self.apply(rel.filter(first), steps)?.filter(later))
    }
}
