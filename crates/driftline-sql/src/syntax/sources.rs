//! The `FROM` clause.

use super::ast::{Alias, Body, Expr, Join, JoinCondition, JoinKind, Kind, Limit, Query, Source};
use super::{Parser, TokenKind};
use crate::Result;

/// The longer spellings come first.
const JOIN_KINDS: [(&str, JoinKind); 15] = [
    ("left semi", JoinKind::Semi),
    ("left anti", JoinKind::Anti),
    ("right semi", JoinKind::RightSemi),
    ("right anti", JoinKind::RightAnti),
    ("left outer", JoinKind::Left),
    ("right outer", JoinKind::Right),
    ("full outer", JoinKind::Full),
    ("left", JoinKind::Left),
    ("right", JoinKind::Right),
    ("full", JoinKind::Full),
    ("inner", JoinKind::Inner),
    ("semi", JoinKind::Semi),
    ("anti", JoinKind::Anti),
    ("positional", JoinKind::Positional),
    ("cross", JoinKind::Inner),
];

impl Parser<'_> {
    pub(super) fn sources(&mut self) -> Result<Source> {
        let mut left = self.joins()?;
        while self.eat(",") && !self.ends_list() {
            let place = self.place();
            let right = self.joins()?;
            let join =
                Join { left, right, kind: JoinKind::Inner, is_asof: false, condition: JoinCondition::None, place };
            left = Source::Join(join.into());
        }
        Ok(left)
    }

    #[recursive::recursive]
    pub(super) fn joins(&mut self) -> Result<Source> {
        let mut left = self.aliased_table()?;
        loop {
            let place = self.place();
            let start = self.at;
            let is_natural = self.eat("natural");
            let is_asof = self.eat("asof");
            let needs_condition = !self.sees("cross") && !self.sees("positional");
            let kind = JOIN_KINDS.into_iter().find(|(words, _)| self.eat(words)).map_or(JoinKind::Inner, |it| it.1);
            if self.at == start && !self.sees("join") {
                return Ok(left);
            }
            self.expect("join")?;
            let right = self.aliased_table()?;
            let condition = match (is_natural, needs_condition) {
                (true, _) => JoinCondition::Natural,
                (_, true) => self.join_condition()?,
                _ => JoinCondition::None,
            };
            left = Source::Join(Join { left, right, kind, is_asof, condition, place }.into());
        }
    }

    fn join_condition(&mut self) -> Result<JoinCondition> {
        if self.eat("on") {
            Ok(JoinCondition::On(self.expr()?))
        } else if self.eat("using") {
            Ok(JoinCondition::Using(self.one_or_list(Self::name)?))
        } else {
            Err(self.expected("`ON` or `USING`").with_hint("CROSS JOIN pairs each row with every other"))
        }
    }

    fn aliased_table(&mut self) -> Result<Source> {
        if self.peek().is_name() && self.ahead(1).is(":") {
            let name = self.name()?;
            self.at += 1;
            return Ok(Source::Aliased(self.table()?.into(), Alias { name, columns: Vec::new() }));
        }
        let mut source = self.table()?;
        loop {
            if let Some(name) = self.optional_alias()? {
                let columns = if self.eat("(") { self.list_until(")", Self::name)? } else { Vec::new() };
                source = Source::Aliased(source.into(), Alias { name, columns });
            }
            let place = self.place();
            source = if self.eat("pivot") {
                self.pivot_clause(source, place)?
            } else if self.eat("unpivot") {
                self.unpivot_clause(source, place)?
            } else if self.eat("tablesample") {
                Source::Sample(source.into(), self.sample_size()?)
            } else {
                return Ok(source);
            };
            self.count_table()?;
        }
    }

    pub(super) fn table(&mut self) -> Result<Source> {
        self.count_table()?;
        self.eat("lateral");
        let place = self.place();
        if self.sees_subquery() {
            return Ok(Source::Query(self.in_brackets(Self::query)?.into()));
        } else if self.sees("(") {
            return self.in_brackets(Self::joins);
        } else if self.eat("values") {
            let mut rows = Vec::new();
            while self.sees("(") && (rows.is_empty() || self.token(self.at - 1).is(",")) {
                rows.push(self.in_brackets(|parser| parser.list(Self::expr))?);
                self.at += usize::from(self.sees(", ("));
            }
            return Ok(Source::Query(Query::of(Body::Values(rows)).into()));
        } else if self.peek().is_name() && self.ahead(1).is("(") {
            let Kind::Call(call) = self.call(None)?.kind else { return Err(self.expected("a table before this")) };
            return Ok(Source::Function { call, place, has_ordinality: self.eat("with ordinality") });
        } else if self.is_reserved() || !(self.peek().is_name() || self.peek().kind == TokenKind::Text) {
            return Err(self.expected("a table's name, or a path in single quotes"));
        }
        let is_quoted = self.peek().kind == TokenKind::Text;
        let parts = self.path()?;
        if let (true, [path]) = (is_quoted, &parts[..]) {
            self.quoted_tables.push(path.clone());
        }
        Ok(Source::Table { parts, is_quoted })
    }

    /// Every method gives each row the same chance, so its name is passed over.
    pub(super) fn sample_size(&mut self) -> Result<Limit> {
        let is_method = |parser: &Self| ["reservoir", "bernoulli", "system"].iter().any(|word| parser.sees(word));
        self.at += usize::from(is_method(self));
        let has_brackets = self.eat("(");
        if self.peek().kind != TokenKind::Number {
            return Err(self.expected("a number of rows, or a percentage"));
        }
        let number = self.next();
        let is_percent = self.eat("%") || self.eat("percent");
        self.eat("rows");
        if has_brackets {
            self.expect(")")?;
        } else if self.eat("(") {
            self.at += usize::from(is_method(self));
            if !self.sees(",") {
                self.expect(")")?;
            }
        }
        if self.sees("repeatable") || (self.sees(",") && self.ahead(1).kind == TokenKind::Number) {
            return self.refuse("a seed for a sample", "for the same rows each time, write WHERE hash(id) % 10 = 0");
        }
        Ok(Limit { count: Expr::new(Kind::Number(number.text), number.start), is_percent })
    }
}
