//! Queries and their clauses.

use std::sync::Arc;

use super::ast::{
    Alias, Body, Cte, Expr, GroupBy, Item, Kind, Limit, OrderKey, Query, Select, SetKind, SetOperator, Source,
};
use super::{MOST_NESTED_QUERIES, Parser, QUERY_STARTS, TokenKind};
use crate::{Fault, Result};

const MOST_GROUPING_SETS: usize = 4096;

/// Each set has positions in the keys of a `GROUP BY`.
type Sets = Vec<Vec<usize>>;

impl Parser<'_> {
    #[recursive::recursive]
    pub(super) fn query(&mut self) -> Result<Query> {
        self.query_depth += 1;
        if self.query_depth > MOST_NESTED_QUERIES {
            let cause = format!("queries lie within each other deeper than the limit of {MOST_NESTED_QUERIES}");
            return Err(Fault::past_limit(MOST_NESTED_QUERIES, cause)
                .with_hint("do a part first with CREATE TABLE … AS")
                .at(self.place()));
        }
        let with = if self.eat("with") { self.ctes()? } else { Vec::new() };
        let mut query = Query { with, ..self.union()? };
        if self.eat("order by") {
            query.order = self.order_keys()?;
        }
        self.limit_and_offset(&mut query)?;
        self.query_depth -= 1;
        Ok(query)
    }

    fn ctes(&mut self) -> Result<Vec<Cte>> {
        let may_recurse = self.eat("recursive");
        let mut ctes = Vec::new();
        loop {
            let name = self.name()?;
            let may_be_reused = self.name_counts.get(&name.text.to_lowercase()).is_some_and(|count| *count > 2);
            let columns = if self.eat("(") { self.list_until(")", Self::name)? } else { Vec::new() };
            self.expect("as")?;
            let _ = self.eat("materialized") || self.eat("not materialized");
            let query = Arc::new(self.in_brackets(Self::query)?);
            ctes.push(Cte { alias: Alias { name, columns }, query, may_recurse, may_be_reused });
            if !self.eat(",") || self.sees("select") || self.sees("from") {
                return Ok(ctes);
            }
        }
    }

    fn union(&mut self) -> Result<Query> {
        self.set_operations(&[("union", SetKind::Union), ("except", SetKind::Except)], |parser| {
            parser.set_operations(&[("intersect", SetKind::Intersect)], |parser| parser.body().map(Query::of))
        })
    }

    fn set_operations(&mut self, kinds: &[(&str, SetKind)], operand: fn(&mut Self) -> Result<Query>) -> Result<Query> {
        let mut left = operand(self)?;
        loop {
            let place = self.place();
            let Some(&(_, kind)) = kinds.iter().find(|(word, _)| self.eat(word)) else { return Ok(left) };
            let keeps_repeats = self.eat("all");
            self.eat("distinct");
            let operator =
                SetOperator { kind, keeps_repeats, is_by_name: kind == SetKind::Union && self.eat("by name") };
            let right = operand(self)?;
            match &mut left.body {
                Body::Set { operator: same, operands, .. } if *same == operator && kind == SetKind::Union => {
                    operands.push(right);
                }
                _ => left = Query::of(Body::Set { operator, operands: vec![left, right], place }),
            }
        }
    }

    fn body(&mut self) -> Result<Body> {
        let place = self.place();
        if self.sees("(") {
            Ok(Body::Nested(self.in_brackets(Self::query)?.into()))
        } else if self.eat("values") {
            self.count_table()?;
            Ok(Body::Values(self.list(|parser| parser.in_brackets(|parser| parser.list(Self::expr)))?))
        } else if self.eat("describe") || self.eat("desc") {
            Ok(Body::Describe(self.query_or_table()?.into()))
        } else if self.eat("summarize") || self.eat("summarise") {
            Ok(Body::Summarize(self.query_or_table()?.into()))
        } else if self.eat("pivot") || self.eat("pivot_wider") {
            Ok(Query::all_of(self.pivot_statement(place)?, place).body)
        } else if self.eat("unpivot") || self.eat("pivot_longer") {
            Ok(Query::all_of(self.unpivot_statement(place)?, place).body)
        } else if self.eat("table") {
            Ok(Query::all_of(self.table()?, place).body)
        } else if self.sees("select") || self.sees("from") {
            Ok(Body::Select(self.select()?.into()))
        } else {
            Err(self.expected("a query"))
        }
    }

    pub(super) fn query_or_table(&mut self) -> Result<Query> {
        let place = self.place();
        if self.sees("(") || self.sees("table") || QUERY_STARTS.iter().any(|word| self.sees(word)) {
            return self.query();
        }
        Ok(Query::all_of(self.table()?, place))
    }

    fn select(&mut self) -> Result<Select> {
        let mut select = Select { items: vec![Item::star(self.place())], ..Select::default() };
        if self.eat("from") {
            select.from = Some(self.sources()?);
        }
        if self.eat("select") {
            self.eat("all");
            if self.eat("distinct on") {
                select.distinct_on = self.in_brackets(|parser| parser.list(Self::expr))?;
            }
            select.is_distinct = self.eat("distinct");
            select.items = self.list(Self::item)?;
        }
        if select.from.is_none() {
            select.from = self.eat("from").then(|| self.sources()).transpose()?;
        }
        if select.from.is_none() {
            self.count_table()?;
        }
        self.sample_of(&mut select)?;
        self.refuse_foreign_clauses()?;
        select.filter = self.eat("where").then(|| self.expr()).transpose()?;
        select.group = self.eat("group by").then(|| self.group_by()).transpose()?;
        self.refuse_foreign_clauses()?;
        select.having = self.eat("having").then(|| self.expr()).transpose()?;
        self.named_windows(&mut select)?;
        select.qualify = self.eat("qualify").then(|| self.expr()).transpose()?;
        self.named_windows(&mut select)?;
        self.sample_of(&mut select)?;
        Ok(select)
    }

    fn refuse_foreign_clauses(&self) -> Result<()> {
        let clauses = [
            ("prewhere", "write WHERE"),
            ("connect by", "write WITH RECURSIVE"),
            ("with rollup", "write GROUP BY ROLLUP (a, b)"),
            ("with cube", "write GROUP BY CUBE (a, b)"),
        ];
        match clauses.into_iter().find(|(words, _)| self.sees(words)) {
            Some((words, instead)) => self.refuse(&words.to_uppercase(), instead),
            None => Ok(()),
        }
    }

    fn named_windows(&mut self, select: &mut Select) -> Result<()> {
        if self.eat("window") {
            select.windows.extend(self.list(|parser| {
                let name = parser.name()?;
                parser.expect("as")?;
                Ok((name, parser.window()?))
            })?);
        }
        Ok(())
    }

    fn sample_of(&mut self, select: &mut Select) -> Result<()> {
        if self.eat("using sample") {
            let size = self.sample_size()?;
            select.from = select.from.take().map(|from| Source::Sample(from.into(), size));
        }
        Ok(())
    }

    pub(super) fn item(&mut self) -> Result<Item> {
        let mut alias = None;
        if self.peek().is_name() && self.ahead(1).is(":") {
            alias = Some(self.name()?);
            self.at += 1;
        }
        let first = self.at;
        let expr = self.expr()?;
        let text = self.written(first, self.at);
        if alias.is_none() {
            alias = self.optional_alias()?;
        }
        Ok(Item { expr, alias, text })
    }

    fn group_by(&mut self) -> Result<GroupBy> {
        if self.eat("all") || self.eat("*") {
            return Ok(GroupBy::All);
        }
        let mut keys = Vec::new();
        let mut sets: Sets = vec![Vec::new()];
        for factor in self.list(|parser| parser.grouping_sets(&mut keys))? {
            self.check_set_count(sets.len() * factor.len())?;
            if let [only] = &factor[..] {
                sets.iter_mut().for_each(|set| set.extend(only));
            } else {
                sets = sets.iter().flat_map(|set| factor.iter().map(move |more| [&set[..], more].concat())).collect();
            }
        }
        Ok(GroupBy::Sets { keys, sets })
    }

    #[recursive::recursive]
    fn grouping_sets(&mut self, keys: &mut Vec<Expr>) -> Result<Sets> {
        if self.eat("grouping sets (") {
            let sets = self.list_until(")", |parser| parser.grouping_sets(keys))?.concat();
            return self.check_set_count(sets.len()).map(|()| sets);
        } else if self.eat("rollup (") {
            let parts = self.list_until(")", |parser| parser.grouping_set(keys))?;
            self.check_set_count(parts.len())?;
            return Ok((0..=parts.len()).rev().map(|count| parts[..count].concat()).collect());
        } else if !self.eat("cube (") {
            return Ok(vec![self.grouping_set(keys)?]);
        }
        let mut sets: Sets = vec![Vec::new()];
        for part in self.list_until(")", |parser| parser.grouping_set(keys))? {
            self.check_set_count(sets.len() * 2)?;
            sets = sets.into_iter().flat_map(|set| [[&set[..], &part].concat(), set]).collect();
        }
        Ok(sets)
    }

    fn grouping_set(&mut self, keys: &mut Vec<Expr>) -> Result<Vec<usize>> {
        let first = keys.len();
        if !self.eat("( )") {
            let key = self.expr()?;
            match key.arguments_of("row") {
                Some(parts) => keys.extend(parts.iter().map(|part| part.value.clone())),
                None => keys.push(key),
            }
        }
        Ok((first..keys.len()).collect())
    }

    fn check_set_count(&self, count: usize) -> Result<()> {
        if count <= MOST_GROUPING_SETS {
            return Ok(());
        }
        let cause = format!("there are more than the limit of {MOST_GROUPING_SETS} grouping sets");
        Err(Fault::past_limit(MOST_GROUPING_SETS, cause)
            .with_hint("list those that are needed in GROUPING SETS")
            .at(self.place()))
    }

    pub(super) fn order_keys(&mut self) -> Result<Vec<OrderKey>> {
        self.list(|parser| {
            let expr = (!parser.eat("all") && !parser.eat("*")).then(|| parser.expr()).transpose()?;
            let is_descending = !parser.eat("asc") && parser.eat("desc");
            let nulls_first = !parser.eat("nulls last") && parser.eat("nulls first");
            Ok(OrderKey { expr, is_descending, nulls_first })
        })
    }

    fn limit_and_offset(&mut self, query: &mut Query) -> Result<()> {
        loop {
            if query.limit.is_none() && self.eat("limit") {
                let count = if self.eat("all") { Expr::new(Kind::Null, self.place()) } else { self.expr()? };
                query.limit = Some(Limit { count, is_percent: self.eat("%") || self.eat("percent") });
            } else if query.offset.is_none() && self.eat("offset") {
                query.offset = Some(self.expr()?);
                let _ = self.eat("rows") || self.eat("row");
            } else if query.limit.is_none() && (self.eat("fetch first") || self.eat("fetch next")) {
                let one = Expr::new(Kind::Number("1".into()), self.place());
                let count = if self.peek().kind == TokenKind::Word { one } else { self.expr()? };
                let _ = self.eat("rows") || self.eat("row");
                self.expect("only")?;
                query.limit = Some(Limit { count, is_percent: false });
            } else {
                return Ok(());
            }
        }
    }
}
