//! From text to a syntax tree.
//!
//! The grammar is our own: sqlparser has no `PIVOT … ON`, `ASOF JOIN … ON`, `COLUMNS(* …)` or list comprehension, groups
//! `^` and `IS DISTINCT FROM` otherwise than DuckDB does, and does not keep an expression's text for its header.

pub(crate) mod ast;
mod calls;
mod operands;
mod operators;
mod pivots;
mod queries;
mod sources;
mod statements;
mod tokens;
mod types;

use std::collections::HashMap;

use self::ast::{Expr, Name, Statement};
pub use self::tokens::{Token, TokenKind, tokens};
use self::tokens::{value_at, with_values};
use crate::{Fault, Result};

/// Trees are copied, planned and run by recursion, on a stack of fixed size.
pub(crate) const MOST_LEVELS: usize = 1000;
const MOST_NESTED_QUERIES: usize = 100;
const MOST_TABLES: usize = 1000;
pub(crate) const SHORTER: &str =
    "write a list as IN (…), put its values in a file and join that, or work in several steps";

/// These end an expression, and so are no alias unless `AS` comes before them.
const RESERVED: [&str; 61] = [
    "and",
    "anti",
    "as",
    "asc",
    "asof",
    "between",
    "by",
    "case",
    "collate",
    "connect",
    "cross",
    "desc",
    "else",
    "end",
    "except",
    "fetch",
    "for",
    "from",
    "full",
    "glob",
    "group",
    "having",
    "ilike",
    "in",
    "inner",
    "intersect",
    "into",
    "is",
    "isnull",
    "join",
    "lateral",
    "left",
    "like",
    "limit",
    "natural",
    "not",
    "notnull",
    "offset",
    "on",
    "or",
    "order",
    "pivot",
    "positional",
    "prewhere",
    "qualify",
    "right",
    "select",
    "semi",
    "similar",
    "tablesample",
    "then",
    "to",
    "union",
    "unpivot",
    "using",
    "when",
    "where",
    "window",
    "with",
    "true",
    "false",
];
const QUERY_STARTS: [&str; 10] =
    ["select", "with", "from", "values", "pivot", "unpivot", "describe", "summarize", "pivot_wider", "pivot_longer"];

/// Makes a text fit to be shown, by hiding any password in it.
pub(crate) type Mask = fn(&str) -> String;

pub(crate) struct Parsed {
    pub statement: Statement,
    /// The tables in single quotes.
    pub quoted_tables: Vec<Name>,
}

pub(crate) fn parse_statement(sql: &str, mask: Mask, parameters: &[(usize, String)]) -> Result<Parsed> {
    let mut parser = Parser::new(sql, mask, parameters)?;
    let statement = parser.statement()?;
    parser.eat(";");
    parser.expect_end()?;
    Ok(Parsed { statement, quoted_tables: parser.quoted_tables })
}

pub(crate) fn parse_expression(sql: &str) -> Result<Expr> {
    let mut parser = Parser::new(sql, str::to_owned, &[])?;
    let item = parser.item()?;
    parser.expect_end().map(|()| item.expr)
}

pub(crate) fn too_deep() -> Fault {
    Fault::past_limit(MOST_LEVELS, format!("an expression is deeper than the limit of {MOST_LEVELS} operations"))
        .with_hint(SHORTER)
}

struct Parser<'a> {
    sql: &'a str,
    mask: Mask,
    parameters: &'a [(usize, String)],
    /// The last is of the kind `End`.
    tokens: Vec<Token>,
    at: usize,
    /// For each `(`, the position of its `)`.
    closers: HashMap<usize, usize>,
    /// How often each name is written, in lower case.
    name_counts: HashMap<String, usize>,
    depth: usize,
    query_depth: usize,
    /// The height of the tallest expression in the present subquery.
    tallest: usize,
    tables: usize,
    /// An `IN` ends the expression, as in `position(a IN b)`.
    stops_at_in: bool,
    quoted_tables: Vec<Name>,
}

impl<'a> Parser<'a> {
    fn new(sql: &'a str, mask: Mask, parameters: &'a [(usize, String)]) -> Result<Self> {
        let (tokens, fault) = tokens(sql);
        if let Some(fault) = fault {
            return Err(fault);
        }
        let mut tokens = with_values(tokens, parameters);
        let mut closers = HashMap::new();
        let mut name_counts = HashMap::new();
        let mut open = Vec::new();
        for (at, token) in tokens.iter().enumerate() {
            if token.is_name() {
                *name_counts.entry(token.text.to_lowercase()).or_default() += 1;
            } else if token.is("(") {
                open.push(at);
            } else if token.is(")") {
                closers.extend(open.pop().map(|opener| (opener, at)));
            }
            if open.len() > MOST_LEVELS {
                return Err(too_deep().at(token.start));
            }
        }
        let end = tokens.last().map_or(0, |last| last.end);
        tokens.push(Token { kind: TokenKind::End, text: String::new(), start: end, end });
        Ok(Self {
            sql,
            mask,
            parameters,
            tokens,
            at: 0,
            closers,
            name_counts,
            depth: 0,
            query_depth: 0,
            tallest: 0,
            tables: 0,
            stops_at_in: false,
            quoted_tables: Vec::new(),
        })
    }

    fn token(&self, at: usize) -> &Token {
        &self.tokens[at.min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &Token {
        self.token(self.at)
    }

    fn ahead(&self, by: usize) -> &Token {
        self.token(self.at + by)
    }

    fn place(&self) -> usize {
        self.peek().start
    }

    fn next(&mut self) -> Token {
        let token = self.peek().clone();
        self.at += 1;
        token
    }

    /// Whether these keywords or symbols, parted by spaces, come next.
    fn sees(&self, words: &str) -> bool {
        words.split(' ').enumerate().all(|(by, word)| self.ahead(by).is(word))
    }

    fn eat(&mut self, words: &str) -> bool {
        let is_there = self.sees(words);
        if is_there {
            self.at += words.split(' ').count();
        }
        is_there
    }

    fn expect(&mut self, words: &str) -> Result<()> {
        if self.eat(words) { Ok(()) } else { Err(self.expected(&format!("`{}`", words.to_uppercase()))) }
    }

    fn expect_end(&self) -> Result<()> {
        if self.peek().kind == TokenKind::End { Ok(()) } else { Err(self.expected("the end of the statement")) }
    }

    fn expected(&self, what: &str) -> Fault {
        let found = match self.peek().kind {
            TokenKind::End => "the statement ends".into(),
            _ => format!("found `{}`", self.written(self.at, self.at + 1)),
        };
        let fault = Fault::invalid(format!("expected {what}, but {found}")).at(self.place());
        if let Some((word, keyword)) = self.misspelt_keyword() {
            return fault.with_hint(format!("is `{word}` meant to be {}?", keyword.to_uppercase()));
        } else if self.is_reserved() && what.contains("name") {
            return fault.with_hint("a name that is a keyword goes in double quotes");
        }
        fault
    }

    /// The last word, which may have been taken for an alias, or the next.
    fn misspelt_keyword(&self) -> Option<(&str, &str)> {
        let keywords = ["select", "from", "where", "group", "order", "having", "limit", "join", "union", "qualify"];
        let mut words = [self.at.saturating_sub(1), self.at].into_iter().map(|at| self.token(at));
        words.find_map(|word| {
            let is_near = |keyword: &&str| strsim::damerau_levenshtein(keyword, &word.text.to_lowercase()) == 1;
            Some((word.text.as_str(), keywords.into_iter().find(is_near).filter(|_| word.kind == TokenKind::Word)?))
        })
    }

    fn refuse<T>(&self, clause: &str, instead: &str) -> Result<T> {
        Err(Fault::unsupported(format!("{clause} is not supported")).with_hint(instead).at(self.place()))
    }

    fn is_reserved(&self) -> bool {
        RESERVED.iter().any(|word| self.peek().is(word))
    }

    /// Any word will do, a keyword too.
    fn name(&mut self) -> Result<Name> {
        if !self.peek().is_name() && self.peek().kind != TokenKind::Text {
            return Err(self.expected("a name"));
        }
        let token = self.next();
        Ok(Name { text: token.text, place: token.start })
    }

    fn path(&mut self) -> Result<Vec<Name>> {
        let mut parts = vec![self.name()?];
        while self.eat(".") {
            parts.push(self.name()?);
        }
        Ok(parts)
    }

    fn optional_alias(&mut self) -> Result<Option<Name>> {
        let is_there = self.eat("as") || (self.peek().is_name() && !self.is_reserved());
        is_there.then(|| self.name()).transpose()
    }

    /// One or more, parted by commas. A comma may follow the last.
    fn list<T>(&mut self, mut one: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut all = vec![one(self)?];
        while self.eat(",") && !self.ends_list() {
            all.push(one(self)?);
        }
        Ok(all)
    }

    fn ends_list(&self) -> bool {
        let ends = [
            ")",
            "]",
            "}",
            ";",
            "from",
            "where",
            "group by",
            "having",
            "qualify",
            "order by",
            "limit",
            "union",
            "intersect",
            "except",
            "into",
            "using",
        ];
        self.peek().kind == TokenKind::End || ends.iter().any(|words| self.sees(words))
    }

    /// A list up to this closing symbol, which may be empty.
    fn list_until<T>(&mut self, close: &str, one: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let stopped_at_in = std::mem::take(&mut self.stops_at_in);
        let all = if self.sees(close) { Vec::new() } else { self.list(one)? };
        self.stops_at_in = stopped_at_in;
        self.expect(close).map(|()| all)
    }

    /// A list in brackets, or a single one without them.
    fn one_or_list<T>(&mut self, mut one: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if self.eat("(") { self.list_until(")", one) } else { Ok(vec![one(self)?]) }
    }

    fn in_brackets<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect("(")?;
        let stopped_at_in = std::mem::take(&mut self.stops_at_in);
        let found = inner(self)?;
        self.stops_at_in = stopped_at_in;
        self.expect(")").map(|()| found)
    }

    /// Whether a query in brackets comes next, and not an expression or a join that begins with one.
    fn sees_subquery(&self) -> bool {
        let mut at = self.at;
        while self.token(at).is("(") {
            at += 1;
            if QUERY_STARTS.iter().any(|word| self.token(at).is(word)) {
                return ![",", ")", "."].iter().any(|symbol| self.token(at + 1).is(symbol));
            }
            let Some(closer) = self.closers.get(&at) else { return false };
            let continuations = [")", "union", "intersect", "except", "order", "limit", "offset"];
            if !continuations.iter().any(|word| self.token(closer + 1).is(word)) {
                return false;
            }
        }
        false
    }

    /// The text of these tokens on one line, without comments and passwords.
    fn written(&self, first: usize, end: usize) -> String {
        let mut text = String::new();
        for at in first..end {
            let token = self.token(at);
            if at > first && self.token(at - 1).end < token.start {
                text.push(' ');
            }
            match (self.mask)(&token.text) {
                _ if at > first && self.token(at - 1).start == token.start => {}
                shown if shown != token.text && value_at(self.parameters, token.start).is_none() => {
                    text += &format!("'{shown}'")
                }
                _ => text += &self.sql[token.start..token.end],
            }
        }
        text
    }

    fn count_table(&mut self) -> Result<()> {
        self.tables += 1;
        if self.tables <= MOST_TABLES {
            return Ok(());
        }
        Err(Fault::past_limit(
            MOST_TABLES,
            format!("the query joins or unites more than the limit of {MOST_TABLES} tables"),
        )
        .with_hint("read many files as one table, by their folder or a glob, and write rows as VALUES")
        .at(self.place()))
    }
}
