//! `WITH`, and views.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema};
use datafusion::catalog::cte_worktable::CteWorkTable;

use super::sets::in_vars;
use super::{Binder, Bound, address_of};
use crate::plan::{Node, Origin, Rel, Scanned, Var, label_of};
use crate::syntax::ast::{Body, Cte, Name, Query, SetKind};
use crate::tree::ExprMap;
use crate::value::Value;
use crate::value::types::concrete;
use crate::{Fault, Result};

const MOST_NESTED_VIEWS: usize = 100;

pub(super) struct VisibleCte<'a> {
    cte: &'a Cte,
    /// How many queries lie around its definition.
    depth: usize,
    /// While its recursive step is bound, the rows of the step before, and how often they are named.
    last_step: Option<(Bound, usize)>,
}

impl<'a> Binder<'a> {
    pub(super) fn declare(&mut self, ctes: &'a [Cte]) -> Result<()> {
        for (position, cte) in ctes.iter().enumerate() {
            let name = &cte.alias.name;
            if ctes[..position].iter().any(|other| other.alias.name.is(&name.text)) {
                return Err(Fault::invalid(format!("WITH defines `{}` twice", name.text)).at(name.place));
            }
            self.ctes.push(VisibleCte { cte, depth: self.levels.len(), last_step: None });
        }
        Ok(())
    }

    pub(super) fn cte_names(&self) -> impl Iterator<Item = &str> {
        self.ctes.iter().map(|visible| visible.cte.alias.name.text.as_str())
    }

    /// It is bound anew for each use, and run anew unless that could give other rows.
    pub(super) fn cte(&mut self, name: &Name) -> Result<Option<Bound>> {
        let Some(position) = self.ctes.iter().rposition(|visible| visible.cte.alias.name.is(&name.text)) else {
            return Ok(None);
        };
        let VisibleCte { cte, depth, .. } = self.ctes[position];
        if let Some((rows, uses)) = &mut self.ctes[position].last_step {
            *uses += 1;
            return Ok(Some(rows.clone()));
        } else if let Some(shared) = self.shared_ctes.get(&address_of(cte)).cloned() {
            return Ok(Some(self.scanned_again(shared)));
        }
        let later_ctes = self.ctes.split_off(position);
        let inner_levels = self.levels.split_off(depth);
        let locals = std::mem::take(&mut self.locals);
        let bound = self.definition(cte);
        self.ctes.truncate(position);
        self.ctes.extend(later_ctes);
        self.levels.extend(inner_levels);
        self.locals = locals;

        let mut bound = bound?;
        if cte.may_be_reused && !bound.rel.is_repeatable() && bound.rel.free().is_empty() {
            bound.rel = self.vars.repeatable(crate::plan::ordering::in_its_order(bound.rel));
            self.shared_ctes.insert(address_of(cte), bound.clone());
        }
        Ok(Some(bound))
    }

    fn scanned_again(&mut self, mut bound: Bound) -> Bound {
        let Node::Scan { table, vars } = bound.rel.node() else { return bound };
        let fresh: Vec<Var> = vars.iter().map(|var| self.vars.fresh(label_of(&var.name), var.ty.clone())).collect();
        let renamed: ExprMap<_> = vars.iter().map(Var::expr).zip(fresh.iter().map(Var::expr)).collect();
        for (_, value) in &mut bound.columns {
            value.expr = renamed.get(&value.expr).unwrap_or(&value.expr).clone();
        }
        Bound { rel: Rel::new(Node::Scan { table: Arc::clone(table), vars: fresh }), columns: bound.columns }
    }

    fn definition(&mut self, cte: &'a Cte) -> Result<Bound> {
        if let Body::Set { operator, operands, place } = &cte.query.body
            && cte.may_recurse
            && operator.kind == SetKind::Union
            && !operator.is_by_name
            && let Some((step, firsts)) = operands.split_last()
        {
            self.declare(&cte.query.with)?;
            let first = if let [only] = firsts { self.query(only)? } else { self.set(*operator, firsts)? };
            let recursion = self.recursion(cte, renamed(first, &cte.alias.columns)?, step, !operator.keeps_repeats);
            if let Some(bound) = recursion.map_err(|fault| fault.at(*place))? {
                return Ok(bound);
            }
        }
        renamed(self.query(&cte.query)?, &cte.alias.columns)
    }

    /// `None` if the step does not name the query itself.
    fn recursion(&mut self, cte: &'a Cte, first: Bound, step: &'a Query, is_distinct: bool) -> Result<Option<Bound>> {
        let mut columns = first.columns.clone();
        for (_, value) in &mut columns {
            // A sum may grow with every step.
            let ty = match concrete(&value.ty) {
                arrow::datatypes::DataType::Decimal128(_, places) => {
                    crate::value::types::decimal(38, places.unsigned_abs())
                }
                other => other,
            };
            *value = Value { ty, origin: None, ..value.clone() };
        }
        let types: Vec<_> = columns.iter().map(|(_, value)| value.ty.clone()).collect();
        let mut fresh =
            || columns.iter().map(|(name, value)| self.vars.fresh(name, value.ty.clone())).collect::<Vec<_>>();
        let vars = fresh();
        let last = fresh();
        let name = format!("{} {}", cte.alias.name.text, self.vars.types.len());
        let fields: Vec<Field> = vars.iter().map(|var| Field::new(&*var.name, var.ty.clone(), true)).collect();
        let provider = Arc::new(CteWorkTable::new(&name, Schema::new(fields).into()));
        let table = Arc::new(Scanned { name: name.clone(), provider, origin: Origin::LastStep });
        let last_step =
            Bound { columns: in_vars(columns.clone(), &last), rel: Rel::new(Node::Scan { table, vars: last }) };

        self.ctes.push(VisibleCte { cte, depth: self.levels.len(), last_step: Some((last_step, 0)) });
        let step = self.query(step);
        let uses = self.ctes.pop().and_then(|visible| visible.last_step).map_or(0, |(_, uses)| uses);
        let step = step?;
        if uses == 0 {
            return Ok(None);
        } else if uses > 1 {
            return Err(Fault::unsupported("a recursive query can name itself only once"));
        } else if readings(&step.rel, &name) > 1 {
            return Err(Fault::unsupported("this step of a recursive query would read the step before more than once")
                .with_hint("write its subquery as a join"));
        } else if step.columns.len() != columns.len() {
            return Err(Fault::invalid(format!(
                "one side has {} columns, and the other {}",
                columns.len(),
                step.columns.len()
            )));
        } else if !cte.query.order.is_empty() || cte.query.limit.is_some() || cte.query.offset.is_some() {
            return Err(Fault::invalid("a recursive query takes no ORDER BY or LIMIT")
                .with_hint("put them in the query that reads it"));
        }
        let node = Node::Recursive {
            name,
            first: self.branch(first, &types)?,
            step: self.branch(step, &types)?,
            is_distinct,
            vars: vars.clone(),
        };
        Ok(Some(Bound { rel: Rel::new(node), columns: in_vars(columns, &vars) }))
    }

    pub(super) fn view(&mut self, name: &Name, query: &'a Query) -> Result<Bound> {
        if self.views.len() > MOST_NESTED_VIEWS {
            let cause = format!("views lie within each other deeper than the limit of {MOST_NESTED_VIEWS}");
            return Err(
                Fault::past_limit(MOST_NESTED_VIEWS, cause).with_hint("make a table of one with CREATE TABLE … AS")
            );
        }
        let ctes = std::mem::take(&mut self.ctes);
        let levels = std::mem::take(&mut self.levels);
        let locals = std::mem::take(&mut self.locals);
        self.views.push(name.text.to_lowercase());
        let bound = self.in_other_text(|binder| binder.query(query));
        self.views.pop();
        self.ctes = ctes;
        self.levels = levels;
        self.locals = locals;
        bound
    }
}

/// How often a plan reads the last step of this recursion.
#[recursive::recursive]
fn readings(rel: &Rel, recursion: &str) -> usize {
    match rel.node() {
        _ if !rel.free().contains(recursion) => 0,
        Node::Scan { .. } => 1,
        other => other.inputs().into_iter().map(|input| readings(input, recursion)).sum(),
    }
}

fn renamed(mut bound: Bound, names: &[Name]) -> Result<Bound> {
    if let Some(extra) = names.get(bound.columns.len()) {
        return Err(too_many_names(extra, bound.columns.len()));
    }
    bound.columns.iter_mut().zip(names).for_each(|((name, _), new)| name.clone_from(&new.text));
    Ok(bound)
}

pub(super) fn too_many_names(extra: &Name, count: usize) -> Fault {
    Fault::invalid(format!("there are more names than columns, of which there are {count}")).at(extra.place)
}
