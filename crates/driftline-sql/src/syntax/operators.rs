//! Expressions with operators, which bind as tightly as they do in DuckDB.

use super::ast::{Expr, Kind, Name, Test};
use super::{MOST_LEVELS, Parser, TokenKind, too_deep};
use crate::Result;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Lowest,
    Or,
    And,
    Not,
    Is,
    Comparison,
    Pattern,
    Other,
    Sum,
    Product,
    Power,
    Zone,
    Sign,
}

/// Each symbol, and the function that it stands for.
const SYMBOLS: [(&str, &str, Precedence); 35] = [
    ("=", "=", Precedence::Comparison),
    ("==", "=", Precedence::Comparison),
    ("<>", "<>", Precedence::Comparison),
    ("!=", "<>", Precedence::Comparison),
    ("<", "<", Precedence::Comparison),
    ("<=", "<=", Precedence::Comparison),
    (">", ">", Precedence::Comparison),
    (">=", ">=", Precedence::Comparison),
    ("+", "+", Precedence::Sum),
    ("-", "-", Precedence::Sum),
    ("*", "*", Precedence::Product),
    ("/", "/", Precedence::Product),
    ("//", "//", Precedence::Product),
    ("%", "%", Precedence::Product),
    ("^", "pow", Precedence::Power),
    ("**", "pow", Precedence::Power),
    ("||", "||", Precedence::Other),
    ("&", "&", Precedence::Other),
    ("|", "|", Precedence::Other),
    ("<<", "<<", Precedence::Other),
    (">>", ">>", Precedence::Other),
    ("->", "json_extract", Precedence::Other),
    ("->>", "json_extract_string", Precedence::Other),
    ("^@", "starts_with", Precedence::Other),
    ("@>", "list_has_all", Precedence::Other),
    ("<@", "<@", Precedence::Other),
    ("&&", "list_has_any", Precedence::Other),
    ("~", "regexp_matches", Precedence::Other),
    ("!~", "regexp_matches", Precedence::Other),
    ("~*", "~*", Precedence::Other),
    ("!~*", "~*", Precedence::Other),
    ("~~", "like", Precedence::Other),
    ("!~~", "like", Precedence::Other),
    ("~~*", "ilike", Precedence::Other),
    ("!~~*", "ilike", Precedence::Other),
];
const PATTERNS: [&str; 6] = ["between", "in", "like", "ilike", "similar", "glob"];
const OPPOSITES: [(&str, &str); 6] = [("=", "<>"), ("<>", "="), ("<", ">="), ("<=", ">"), (">", "<="), (">=", "<")];

impl Parser<'_> {
    pub(super) fn expr(&mut self) -> Result<Expr> {
        self.expr_above(Precedence::Lowest)
    }

    /// An expression that a following `IN` is no part of.
    pub(super) fn expr_before_in(&mut self) -> Result<Expr> {
        self.stops_at_in = true;
        let expr = self.expr();
        self.stops_at_in = false;
        expr
    }

    /// As far as its operators bind more tightly than `floor`.
    #[recursive::recursive]
    pub(super) fn expr_above(&mut self, floor: Precedence) -> Result<Expr> {
        self.depth += 1;
        if self.depth > MOST_LEVELS {
            return Err(too_deep().at(self.place()));
        }
        let mut expr = self.prefixed()?;
        self.check_height(&expr)?;
        while let Some(precedence) = self.next_precedence().filter(|precedence| *precedence > floor) {
            expr = self.infix(expr, precedence)?;
            self.check_height(&expr)?;
        }
        self.depth -= 1;
        Ok(expr)
    }

    pub(super) fn check_height(&mut self, expr: &Expr) -> Result<()> {
        self.tallest = self.tallest.max(expr.height);
        if expr.height > MOST_LEVELS { Err(too_deep().at(expr.place)) } else { Ok(()) }
    }

    fn prefixed(&mut self) -> Result<Expr> {
        let place = self.place();
        let prefixes = [
            ("not", "not", Precedence::Not),
            ("-", "negate", Precedence::Sign),
            ("+", "plus", Precedence::Sign),
            ("~", "bit_not", Precedence::Other),
            ("@", "abs", Precedence::Other),
        ];
        let Some((_, function, floor)) = prefixes.into_iter().find(|(symbol, ..)| self.eat(symbol)) else {
            return self.operand();
        };
        let operand = self.expr_above(floor)?;
        Ok(match &operand.kind {
            // The least integer has no positive counterpart.
            Kind::Number(digits) if function == "negate" && !digits.starts_with('-') => {
                Expr::new(Kind::Number(format!("-{digits}")), place)
            }
            _ => Expr::call(function, [operand], place),
        })
    }

    fn next_precedence(&self) -> Option<Precedence> {
        let token = self.peek();
        if token.kind == TokenKind::Symbol {
            let symbol = SYMBOLS.iter().find(|(symbol, ..)| token.is(symbol));
            let is_percent_sign = token.is("%") && self.follows_percentage(1);
            let postfix = token.is("!").then_some(Precedence::Other);
            return symbol.map(|(.., precedence)| *precedence).filter(|_| !is_percent_sign).or(postfix);
        }
        let keyword = if token.is("not") { self.ahead(1) } else { token };
        if token.is("or") {
            Some(Precedence::Or)
        } else if token.is("and") {
            Some(Precedence::And)
        } else if ["is", "isnull", "notnull", "not null"].iter().any(|words| self.sees(words)) {
            Some(Precedence::Is)
        } else if PATTERNS.iter().any(|word| keyword.is(word)) && !(self.stops_at_in && token.is("in")) {
            Some(Precedence::Pattern)
        } else {
            (self.sees("at time zone") || token.is("collate")).then_some(Precedence::Zone)
        }
    }

    fn follows_percentage(&self, by: usize) -> bool {
        let token = self.ahead(by);
        token.kind == TokenKind::End || [")", ";", "offset"].iter().any(|word| token.is(word))
    }

    fn infix(&mut self, left: Expr, precedence: Precedence) -> Result<Expr> {
        let place = self.place();
        match precedence {
            Precedence::Or => self.chain("or", left, precedence),
            Precedence::And => self.chain("and", left, precedence),
            Precedence::Is => self.is_test(left),
            Precedence::Pattern => self.pattern_test(left),
            Precedence::Zone if self.eat("at time zone") => {
                Ok(Expr::call("timezone", [self.expr_above(precedence)?, left], place))
            }
            Precedence::Zone => self.refuse("COLLATE", "compare or order by lower(…) or strip_accents(…)"),
            _ if self.eat("!") => Ok(Expr::call("factorial", [left], place)),
            _ => self.symbol(left, precedence),
        }
    }

    /// One node however long it is, so that thousands of `OR`s are not deep.
    fn chain(&mut self, word: &str, first: Expr, precedence: Precedence) -> Result<Expr> {
        let place = self.place();
        let mut terms = vec![first];
        while self.eat(word) {
            terms.push(self.expr_above(precedence)?);
        }
        Ok(Expr::call(word, terms, place))
    }

    fn symbol(&mut self, left: Expr, precedence: Precedence) -> Result<Expr> {
        let token = self.next();
        let function = SYMBOLS.iter().find(|(symbol, ..)| token.is(symbol)).map_or("", |(_, function, _)| function);
        if let Some(quantified) = self.quantified(&left, function, token.start)? {
            return Ok(quantified);
        }
        let call = Expr::call(function, [left, self.expr_above(precedence)?], token.start);
        Ok(negated_if(token.text.starts_with("!~"), call))
    }

    /// `ANY` or `ALL`, of a subquery or of a list.
    fn quantified(&mut self, left: &Expr, operator: &'static str, place: usize) -> Result<Option<Expr>> {
        let is_all = self.sees("all (");
        if !(is_all || self.sees("any (") || self.sees("some (")) {
            return Ok(None);
        }
        let opposite = OPPOSITES.iter().find(|(symbol, _)| *symbol == operator).map(|(_, opposite)| *opposite);
        self.at += 1;
        if let Some(opposite) = opposite.filter(|_| self.sees_subquery()) {
            let test = Test::Any { value: left.clone().into(), operator: if is_all { opposite } else { operator } };
            return Ok(Some(negated_if(is_all, self.subquery(test, place)?)));
        }
        let item = Name { text: "each item".into(), place };
        let test = Expr::call(operator, [left.clone(), Expr::new(Kind::Path(vec![item.clone()]), place)], place);
        let lambda = Expr::new(Kind::Lambda { parameters: vec![item], body: negated_if(is_all, test).into() }, place);
        let tests = Expr::call("list_transform", [self.in_brackets(Self::expr)?, lambda], place);
        // As in DuckDB, a list that is null has no items.
        let tests = Expr::call("coalesce", [tests, Expr::call("list_value", [], place)], place);
        Ok(Some(negated_if(is_all, Expr::call("is any true", [tests], place))))
    }

    fn is_test(&mut self, left: Expr) -> Result<Expr> {
        let place = self.place();
        if self.eat("isnull") {
            return Ok(Expr::call("is null", [left], place));
        } else if self.eat("notnull") || self.eat("not null") {
            return Ok(negated_if(true, Expr::call("is null", [left], place)));
        }
        self.expect("is")?;
        let is_negated = self.eat("not");
        let test = if self.eat("null") || self.eat("unknown") {
            Expr::call("is null", [left], place)
        } else if self.eat("true") {
            Expr::call("is true", [left], place)
        } else if self.eat("false") {
            Expr::call("is false", [left], place)
        } else if self.eat("distinct from") {
            Expr::call("is distinct from", [left, self.expr_above(Precedence::Is)?], place)
        } else {
            return Err(self.expected("NULL, TRUE, FALSE or DISTINCT FROM"));
        };
        Ok(negated_if(is_negated, test))
    }

    fn pattern_test(&mut self, left: Expr) -> Result<Expr> {
        let is_negated = self.eat("not");
        let keyword = self.next();
        let place = keyword.start;
        let test = if keyword.is("between") {
            let low = self.expr_above(Precedence::Pattern)?;
            self.expect("and")?;
            Expr::call("between", [left, low, self.expr_above(Precedence::Pattern)?], place)
        } else if keyword.is("in") {
            self.membership(left, place)?
        } else {
            let names = [("like", "like"), ("ilike", "ilike"), ("glob", "glob")];
            let function = names.into_iter().find(|(word, _)| keyword.is(word)).map_or("similar to", |(_, name)| name);
            if keyword.is("similar") {
                self.expect("to")?;
            }
            if let Some(quantified) = self.quantified(&left, function, place)? {
                return Ok(negated_if(is_negated, quantified));
            }
            let pattern = self.expr_above(Precedence::Pattern)?;
            let escape = self.eat("escape").then(|| self.expr_above(Precedence::Pattern)).transpose()?;
            Expr::call(function, [left, pattern].into_iter().chain(escape), place)
        };
        Ok(negated_if(is_negated, test))
    }

    fn membership(&mut self, value: Expr, place: usize) -> Result<Expr> {
        if self.sees_subquery() {
            self.subquery(Test::Any { value: value.into(), operator: "=" }, place)
        } else if self.eat("(") {
            Ok(Expr::call("in", [value].into_iter().chain(self.list_until(")", Self::expr)?), place))
        } else {
            Ok(Expr::call("contains", [self.expr_above(Precedence::Pattern)?, value], place))
        }
    }
}

fn negated_if(is_negated: bool, test: Expr) -> Expr {
    let place = test.place;
    if is_negated { Expr::call("not", [test], place) } else { test }
}
