//! The statements around a query.

use super::ast::{Alias, Body, IfExists, Object, Query, Source, Statement};
use super::{Parser, TokenKind};
use crate::{Fault, Result};

const WRITING: [&str; 12] =
    ["insert", "update", "delete", "merge", "alter", "truncate", "set", "attach", "install", "load", "create", "drop"];

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Result<Statement> {
        let start = self.at;
        let statement = if self.eat("explain") {
            let runs = self.eat("analyze");
            Some(Statement::Explain { query: self.query()?.into(), runs })
        } else if self.eat("create") {
            self.create()?
        } else if self.eat("drop") {
            self.drop()?
        } else if self.eat("copy") {
            Some(self.copy()?)
        } else if self.eat("show tables") || self.eat("show all tables") {
            Some(Statement::ShowTables)
        } else if self.sees("show") && !self.ahead(2).is_name() && self.eat("show") {
            Some(Statement::Query(Query::of(Body::Describe(self.query_or_table()?.into())).into()))
        } else if self.eat("set timezone") || self.eat("set time zone") {
            let _ = self.eat("=") || self.eat("to");
            if !self.next().text.eq_ignore_ascii_case("utc") {
                return self.refuse("a zone other than UTC", "write seen AT TIME ZONE 'Europe/Paris'");
            }
            Some(Statement::Nothing)
        } else if WRITING.iter().any(|word| self.sees(word)) {
            None
        } else {
            Some(Statement::Query(self.query()?.into()))
        };
        statement.ok_or_else(|| {
            Fault::unsupported("only a query can be run")
                .with_hint("CREATE TABLE … AS names its result, and COPY … TO 'FILE' saves it")
                .at(self.token(start).start)
        })
    }

    fn object(&mut self) -> Option<Object> {
        if self.eat("table") { Some(Object::Table) } else { self.eat("view").then_some(Object::View) }
    }

    fn create(&mut self) -> Result<Option<Statement>> {
        let mut if_exists = if self.eat("or replace") { IfExists::Replace } else { IfExists::Refuse };
        let _ = self.eat("temporary") || self.eat("temp");
        let Some(object) = self.object() else { return Ok(None) };
        if self.eat("if not exists") {
            if_exists = IfExists::Keep;
        }
        if !self.peek().is_name() || self.ahead(1).is(".") {
            return Err(Fault::unsupported("the name of a table or a view is one word").at(self.place()));
        }
        let name = self.name()?;
        let has_columns = self.closers.get(&self.at).is_some_and(|closer| self.token(closer + 1).is("as"));
        let columns = if has_columns { self.one_or_list(Self::name)? } else { Vec::new() };
        if !self.eat("as") {
            return Ok(None);
        }
        let mut query = self.query()?;
        if has_columns {
            let renamed = Source::Aliased(Source::Query(query.into()).into(), Alias { name: name.clone(), columns });
            query = Query::all_of(renamed, name.place);
        }
        Ok(Some(Statement::Create { object, name, query: query.into(), if_exists }))
    }

    fn drop(&mut self) -> Result<Option<Statement>> {
        let Some(object) = self.object() else { return Ok(None) };
        let must_exist = !self.eat("if exists");
        Ok(Some(Statement::Drop { object, names: self.list(Self::name)?, must_exist }))
    }

    fn copy(&mut self) -> Result<Statement> {
        let query = self.query_or_table()?.into();
        if self.sees("from") {
            return self.refuse("COPY … FROM", "write CREATE TABLE t AS FROM 'FILE'");
        }
        self.expect("to")?;
        if self.peek().kind != TokenKind::Text {
            return Err(self.expected("a path in single quotes"));
        }
        let path = self.next().text;
        self.eat("with");
        let option = |parser: &mut Self| {
            let key = parser.name()?.text.to_lowercase();
            let has_value = !parser.sees(",") && !parser.sees(")");
            Ok((key, has_value.then(|| parser.next().text)))
        };
        let options = if self.eat("(") { self.list_until(")", option)? } else { Vec::new() };
        Ok(Statement::Copy { query, path, options })
    }
}
