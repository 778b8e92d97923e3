//! Ways into a query's syntax tree.

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, TableFactor, TableWithJoins, VisitMut,
    VisitorMut,
};

pub(crate) fn visit(statement: &mut Statement, visitor: &mut impl VisitorMut) {
    match statement {
        Statement::Statement(inner) => drop(inner.visit(visitor)),
        Statement::Explain(explain) => visit(&mut explain.statement, visitor),
        _ => {}
    }
}

pub(crate) fn normalized(ident: &Ident) -> String {
    if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_ascii_lowercase() }
}

pub(crate) fn quoted(name: &str) -> Ident {
    Ident::with_quote('"', name)
}

pub(super) fn binary(left: Expr, op: BinaryOperator, right: Expr) -> Expr {
    Expr::BinaryOp { left: left.into(), op, right: right.into() }
}

pub(crate) fn only_part(name: &ObjectName) -> Option<&Ident> {
    let [part] = &name.0[..] else { return None };
    part.as_ident()
}

/// Which sides of a join give the key of each of its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum KeyFrom {
    Both,
    Left,
    Right,
    Either,
    /// A semi or anti join, which has no columns of the other side.
    LeftAlone,
    RightAlone,
}

/// `None` for a join that has no condition, or that DataFusion does not know.
pub(crate) fn condition_of(join: &mut JoinOperator) -> Option<(&mut JoinConstraint, KeyFrom)> {
    Some(match join {
        JoinOperator::Join(on) | JoinOperator::Inner(on) => (on, KeyFrom::Both),
        JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (on, KeyFrom::Left),
        JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (on, KeyFrom::Right),
        JoinOperator::FullOuter(on) => (on, KeyFrom::Either),
        JoinOperator::LeftSemi(on) | JoinOperator::LeftAnti(on) => (on, KeyFrom::LeftAlone),
        JoinOperator::RightSemi(on) | JoinOperator::RightAnti(on) => (on, KeyFrom::RightAlone),
        _ => return None,
    })
}

/// The tables and the conditions of a `FROM`, those in brackets too, as they are written.
#[derive(Default)]
pub(crate) struct Parts<'a> {
    pub tables: Vec<&'a mut TableFactor>,
    pub conditions: Vec<(&'a mut JoinConstraint, KeyFrom)>,
}

impl<'a> Parts<'a> {
    pub(crate) fn of(from: &'a mut [TableWithJoins]) -> Self {
        let mut parts = Self::default();
        from.iter_mut().for_each(|chain| parts.add_chain(chain));
        parts
    }

    fn add_chain(&mut self, chain: &'a mut TableWithJoins) {
        self.add_table(&mut chain.relation);
        for Join { relation, join_operator, .. } in &mut chain.joins {
            self.add_table(relation);
            self.conditions.extend(condition_of(join_operator));
        }
    }

    fn add_table(&mut self, table: &'a mut TableFactor) {
        match table {
            TableFactor::NestedJoin { table_with_joins, alias: None } => self.add_chain(table_with_joins),
            _ => self.tables.push(table),
        }
    }
}
