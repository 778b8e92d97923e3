//! What a query's syntax tree names, and the one change that is made to it.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{
    ExceptSelectItem, Expr, Ident, ObjectName, Select, SelectItem, SelectItemQualifiedWildcardKind, TableFactor,
    VisitMut, VisitorMut, WildcardAdditionalOptions,
};

#[derive(Default)]
pub(super) struct Mentions {
    /// Tables in single quotes, which are sources.
    pub quoted_tables: BTreeSet<String>,
    pub bare_tables: BTreeSet<String>,
    pub columns: BTreeSet<String>,
}

pub(super) fn mentions(statement: &mut Statement) -> Mentions {
    let mut mentions = Mentions::default();
    visit(statement, &mut mentions);
    mentions
}

/// DataFusion has no hidden columns, so each `*` is told to leave out those of its tables.
pub(super) fn keep_out_of_wildcards(statement: &mut Statement, hidden: &HashMap<String, Vec<&str>>) {
    visit(statement, &mut Wildcards { hidden });
}

fn visit(statement: &mut Statement, visitor: &mut impl VisitorMut) {
    match statement {
        Statement::Statement(inner) => drop(inner.visit(visitor)),
        Statement::Explain(explain) => visit(&mut explain.statement, visitor),
        _ => {}
    }
}

fn normalized(ident: &Ident) -> String {
    if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_ascii_lowercase() }
}

fn only_part(name: &ObjectName) -> Option<&Ident> {
    let [part] = &name.0[..] else { return None };
    part.as_ident()
}

impl VisitorMut for Mentions {
    type Break = ();

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<()> {
        if let Some(ident) = only_part(name) {
            let tables = if ident.quote_style == Some('\'') { &mut self.quoted_tables } else { &mut self.bare_tables };
            tables.insert(normalized(ident));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        match expr {
            Expr::Identifier(column) => self.columns.extend([normalized(column)]),
            Expr::CompoundIdentifier(parts) => self.columns.extend(parts.last().map(normalized)),
            _ => {}
        }
        ControlFlow::Continue(())
    }
}

struct Wildcards<'a> {
    hidden: &'a HashMap<String, Vec<&'a str>>,
}

impl<'a> Wildcards<'a> {
    /// What a relation is called in its query, and its hidden columns.
    fn describe(&self, relation: &TableFactor) -> (Option<Ident>, &'a [&'a str]) {
        match relation {
            TableFactor::Table { name, alias, .. } => {
                let hidden = only_part(name).and_then(|name| self.hidden.get(&normalized(name)));
                (
                    alias.as_ref().map(|alias| &alias.name).or(only_part(name)).cloned(),
                    hidden.map_or(&[], Vec::as_slice),
                )
            }
            TableFactor::Derived { alias, .. } => (alias.as_ref().map(|alias| alias.name.clone()), &[]),
            _ => (None, &[]),
        }
    }
}

fn without(mut options: WildcardAdditionalOptions, hidden: &[&str]) -> WildcardAdditionalOptions {
    for column in hidden.iter().copied().map(Ident::new) {
        match &mut options.opt_except {
            Some(except) => except.additional_elements.push(column),
            none => *none = Some(ExceptSelectItem { first_element: column, additional_elements: Vec::new() }),
        }
    }
    options
}

impl VisitorMut for Wildcards<'_> {
    type Break = ();

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        // `from 'drops'` alone means all columns.
        if select.projection.is_empty() {
            select.projection.push(SelectItem::Wildcard(WildcardAdditionalOptions::default()));
        }
        let factors = select
            .from
            .iter()
            .flat_map(|from| std::iter::once(&from.relation).chain(from.joins.iter().map(|join| &join.relation)));
        let relations: Vec<_> = factors.map(|relation| self.describe(relation)).collect();
        let with_hidden: Vec<&[&str]> =
            relations.iter().map(|(_, hidden)| *hidden).filter(|hidden| !hidden.is_empty()).collect();
        if with_hidden.is_empty() {
            return ControlFlow::Continue(());
        }

        let qualified = |name: Ident, options| {
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(vec![name].into()), options)
        };
        let rewrite = |item: SelectItem| match item {
            SelectItem::Wildcard(options) => match with_hidden[..] {
                [hidden] => vec![SelectItem::Wildcard(without(options, hidden))],
                // An unqualified name would be ambiguous, so each table gets a wildcard of its own.
                _ => relations
                    .iter()
                    .filter_map(|(name, hidden)| Some(qualified(name.clone()?, without(options.clone(), hidden))))
                    .collect(),
            },
            SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), options) => {
                let is_it = |name: &Option<Ident>| name.as_ref().map(normalized) == only_part(&table).map(normalized);
                let hidden = relations.iter().find(|(name, _)| is_it(name)).map_or(&[][..], |(_, hidden)| hidden);
                vec![SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(table),
                    without(options, hidden),
                )]
            }
            other => vec![other],
        };
        select.projection = std::mem::take(&mut select.projection).into_iter().flat_map(rewrite).collect();
        ControlFlow::Continue(())
    }
}
