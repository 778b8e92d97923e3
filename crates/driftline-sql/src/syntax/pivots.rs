//! `PIVOT` and `UNPIVOT`, as statements and as clauses of a table.

use super::Parser;
use super::ast::{Item, Pivot, PivotKey, PivotValues, Source, Unpivot};
use crate::Result;

impl Parser<'_> {
    pub(super) fn pivot_statement(&mut self, place: usize) -> Result<Source> {
        let source = self.joins()?;
        let on = if self.eat("on") { self.list(Self::pivot_key)? } else { Vec::new() };
        let using = if self.eat("using") { self.list(Self::item)? } else { Vec::new() };
        Ok(Source::Pivot(Pivot { source, on, using, group: self.pivot_groups()?, place }.into()))
    }

    pub(super) fn pivot_clause(&mut self, source: Source, place: usize) -> Result<Source> {
        self.in_brackets(|parser| {
            let using = parser.list(Self::item)?;
            parser.expect("for")?;
            let mut on = vec![parser.pivot_key()?];
            while !parser.sees(")") && !parser.sees("group by") {
                parser.eat(",");
                on.push(parser.pivot_key()?);
            }
            Ok(Source::Pivot(Pivot { source, on, using, group: parser.pivot_groups()?, place }.into()))
        })
    }

    fn pivot_groups(&mut self) -> Result<Option<Vec<Item>>> {
        self.eat("group by").then(|| self.list(Self::item)).transpose()
    }

    fn pivot_key(&mut self) -> Result<PivotKey> {
        let expr = self.expr_before_in()?;
        let values = if !self.eat("in") {
            PivotValues::Found
        } else if self.sees_subquery() {
            PivotValues::Query(self.in_brackets(Self::query)?.into())
        } else {
            PivotValues::Listed(self.in_brackets(|parser| parser.list(Self::item))?)
        };
        Ok(PivotKey { expr, values })
    }

    pub(super) fn unpivot_statement(&mut self, place: usize) -> Result<Source> {
        let source = self.joins()?;
        self.expect("on")?;
        let on = self.list(Self::item)?;
        let mut unpivot =
            Unpivot { source, on, name: "name".into(), values: vec!["value".into()], keeps_nulls: false, place };
        if self.eat("into") {
            self.expect("name")?;
            unpivot.name = self.name()?.text;
            if !self.eat("values") {
                self.expect("value")?;
            }
            let name = |parser: &mut Self| Ok(parser.name()?.text);
            unpivot.values = if self.sees("(") { self.one_or_list(name)? } else { self.list(name)? };
        }
        Ok(Source::Unpivot(unpivot.into()))
    }

    pub(super) fn unpivot_clause(&mut self, source: Source, place: usize) -> Result<Source> {
        let keeps_nulls = !self.eat("exclude nulls") && self.eat("include nulls");
        self.in_brackets(|parser| {
            let values = parser.one_or_list(|parser| Ok(parser.name()?.text))?;
            parser.expect("for")?;
            let name = parser.name()?.text;
            parser.expect("in")?;
            let on = parser.in_brackets(|parser| parser.list(Self::item))?;
            Ok(Source::Unpivot(Unpivot { source, on, name, values, keeps_nulls, place }.into()))
        })
    }
}
