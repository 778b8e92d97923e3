//! What operators join: literals, names, brackets, and what follows them without a space.

use std::sync::Arc;

use arrow::datatypes::DataType;

use super::ast::{Argument, Call, Expr, Kind, Name, Star, Test, TypeName};
use super::operators::Precedence;
use super::{Parser, TokenKind};
use crate::Result;
use crate::value::intervals::is_unit;
use crate::value::types::INTERVAL;

/// No operand begins with these. Other keywords may be the names of columns.
const NO_OPERANDS: [&str; 18] = [
    "select",
    "from",
    "where",
    "having",
    "qualify",
    "union",
    "intersect",
    "except",
    "when",
    "then",
    "else",
    "and",
    "or",
    "as",
    "on",
    "join",
    "group by",
    "order by",
];

impl Parser<'_> {
    pub(super) fn operand(&mut self) -> Result<Expr> {
        let mut expr = self.primary()?;
        loop {
            let place = self.place();
            expr = if self.eat("::") {
                Expr::new(Kind::Cast { value: expr.into(), ty: self.type_name()?, is_try: false }, place)
            } else if self.eat("[") {
                self.subscript(expr, place)?
            } else if self.eat(".") {
                self.after_point(expr)?
            } else {
                return Ok(expr);
            };
            self.check_height(&expr)?;
        }
    }

    fn primary(&mut self) -> Result<Expr> {
        let place = self.place();
        let next = self.peek().kind;
        let kind = match next {
            TokenKind::Number => Kind::Number(self.next().text),
            TokenKind::Text => Kind::Text(self.next().text),
            TokenKind::HexText => return Ok(Expr::call("unhex", [Expr::text(self.next().text, place)], place)),
            TokenKind::Word => return self.after_word(),
            TokenKind::QuotedName if self.ahead(1).is("(") => return self.call(None),
            TokenKind::QuotedName => Kind::Path(vec![self.name()?]),
            _ if self.sees_subquery() => return self.subquery(Test::Value, place),
            _ if self.eat("(") => return self.bracketed(place),
            _ if self.eat("[") => return self.list_literal(place),
            _ if self.eat("{") => return self.struct_literal(place),
            _ if self.eat("* columns (") => {
                self.at -= 2;
                Kind::Unpacked(self.primary()?.into())
            }
            _ if self.eat("*") => return self.star(None, place),
            _ if self.eat("#") => Kind::Position(self.whole_number()?),
            _ => return Err(self.expected("an expression")),
        };
        Ok(Expr::new(kind, place))
    }

    pub(super) fn whole_number(&mut self) -> Result<usize> {
        let number = self.peek().text.parse().ok().filter(|_| self.peek().kind == TokenKind::Number);
        let number = number.ok_or_else(|| self.expected("a whole number"))?;
        self.at += 1;
        Ok(number)
    }

    fn after_word(&mut self) -> Result<Expr> {
        let place = self.place();
        let kind = if self.eat("null") {
            Kind::Null
        } else if self.eat("true") {
            Kind::Boolean(true)
        } else if self.eat("false") {
            Kind::Boolean(false)
        } else if NO_OPERANDS.iter().any(|words| self.sees(words)) {
            return Err(self.expected("an expression"));
        } else if self.eat("case") {
            return self.case(place);
        } else if self.eat("array [") {
            return self.list_literal(place);
        } else if self.eat("map {") {
            return self.map_literal(place);
        } else if self.sees_interval() {
            return self.interval();
        } else if let Some(ty) = self.type_before_text() {
            Kind::Cast { value: Expr::text(self.next().text, place).into(), ty, is_try: false }
        } else if self.ahead(1).is("(") {
            return self.call(None);
        } else {
            Kind::Path(vec![self.name()?])
        };
        Ok(Expr::new(kind, place))
    }

    /// As in `date '2031-03-09'`.
    fn type_before_text(&mut self) -> Option<TypeName> {
        let next = self.ahead(1);
        if next.kind != TokenKind::Text && !["with", "without", "precision"].iter().any(|word| next.is(word)) {
            return None;
        }
        let start = self.at;
        let ty = self.type_name().ok().filter(|_| self.peek().kind == TokenKind::Text);
        if ty.is_none() {
            self.at = start;
        }
        ty
    }

    fn sees_interval(&self) -> bool {
        let next = self.ahead(1);
        let has_unit = |by: usize| self.ahead(by).kind == TokenKind::Word && is_unit(&self.ahead(by).text);
        self.sees("interval")
            && (matches!(next.kind, TokenKind::Text | TokenKind::Number)
                || next.is("(")
                || (next.is_name() && has_unit(2) && !next.is("as") && !next.is("from"))
                || (next.is("-") && has_unit(3)))
    }

    fn interval(&mut self) -> Result<Expr> {
        let place = self.next().start;
        let length = if self.sees("-") { self.expr_above(Precedence::Sign)? } else { self.primary()? };
        if self.peek().kind == TokenKind::Word && is_unit(&self.peek().text) {
            return Ok(Expr::call("interval of", [length, Expr::text(self.next().text, place)], place));
        }
        let text =
            Kind::Cast { value: length.into(), ty: TypeName { ty: DataType::Utf8, is_json: false }, is_try: false };
        let value = Expr::new(text, place).into();
        Ok(Expr::new(Kind::Cast { value, ty: TypeName { ty: INTERVAL, is_json: false }, is_try: false }, place))
    }

    fn case(&mut self, place: usize) -> Result<Expr> {
        let subject = (!self.sees("when")).then(|| self.expr()).transpose()?;
        let function = if subject.is_some() { "case of" } else { "case" };
        let mut parts = Vec::from_iter(subject);
        self.expect("when")?;
        loop {
            parts.push(self.expr()?);
            self.expect("then")?;
            parts.push(self.expr()?);
            if !self.eat("when") {
                break;
            }
        }
        parts.push(if self.eat("else") { self.expr()? } else { Expr::new(Kind::Null, place) });
        self.expect("end")?;
        Ok(Expr::call(function, parts, place))
    }

    pub(super) fn subquery(&mut self, test: Test, place: usize) -> Result<Expr> {
        let tallest_outside = std::mem::take(&mut self.tallest);
        let query = Arc::new(self.in_brackets(Self::query)?);
        let mut expr = Expr::new(Kind::Subquery { query, test }, place);
        expr.height = expr.height.max(self.tallest + 1);
        self.tallest = tallest_outside.max(expr.height);
        Ok(expr)
    }

    fn bracketed(&mut self, place: usize) -> Result<Expr> {
        let mut parts = self.list_until(")", Self::expr)?;
        match parts.len() {
            0 => Err(self.expected("an expression in the brackets before this")),
            1 => Ok(parts.remove(0)),
            _ => Ok(Expr::call("row", parts, place)),
        }
    }

    fn list_literal(&mut self, place: usize) -> Result<Expr> {
        if self.eat("]") {
            return Ok(Expr::call("list_value", [], place));
        }
        let first = self.expr()?;
        if self.eat("for") {
            return self.comprehension(first, place);
        }
        let rest =
            if self.eat(",") { self.list_until("]", Self::expr)? } else { self.expect("]").map(|()| Vec::new())? };
        Ok(Expr::call("list_value", [first].into_iter().chain(rest), place))
    }

    /// `[body FOR x IN list IF condition]`
    fn comprehension(&mut self, body: Expr, place: usize) -> Result<Expr> {
        let parameters = self.list(Self::name)?;
        self.expect("in")?;
        let list = self.expr()?;
        let condition = self.eat("if").then(|| self.expr()).transpose()?;
        self.expect("]")?;
        let lambda = |body: Expr| Expr::new(Kind::Lambda { parameters: parameters.clone(), body: body.into() }, place);
        let lambdas = [body].into_iter().chain(condition).map(lambda);
        Ok(Expr::call("list comprehension", [list].into_iter().chain(lambdas), place))
    }

    fn struct_literal(&mut self, place: usize) -> Result<Expr> {
        let arguments = self.list_until("}", |parser| {
            let name = parser.name()?.text;
            parser.expect(":")?;
            Ok(Argument { name: Some(name), value: parser.expr()? })
        })?;
        Ok(Expr::new(Kind::Call(Call { name: "struct_pack".into(), arguments, ..Call::default() }.into()), place))
    }

    fn map_literal(&mut self, place: usize) -> Result<Expr> {
        let entries = self.list_until("}", |parser| {
            let key = parser.expr()?;
            parser.expect(":")?;
            Ok((key, parser.expr()?))
        })?;
        let (keys, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
        Ok(Expr::call("map", [keys, values].map(|items| Expr::call("list_value", items, place)), place))
    }

    fn subscript(&mut self, of: Expr, place: usize) -> Result<Expr> {
        let number = |digits: &str| Expr::new(Kind::Number(digits.into()), place);
        if self.eat("::") {
            let step = self.expr()?;
            self.expect("]")?;
            let ends = ["start of slice", "end of slice"].map(|name| Expr::call(name, [step.clone()], place));
            return Ok(Expr::call("array_slice", [of].into_iter().chain(ends).chain([step]), place));
        }
        let first = match (!self.sees(":")).then(|| self.expr()).transpose()? {
            Some(position) if self.eat("]") => return Ok(Expr::call("subscript", [of, position], place)),
            first => first,
        };
        self.expect(":")?;
        let is_open = self.sees("]") || self.sees(":") || self.sees("- :");
        let last = (!is_open).then(|| self.expr()).transpose()?;
        self.eat("-");
        let step = self.eat(":").then(|| self.expr()).transpose()?;
        self.expect("]")?;
        // With a step, which end an open bound is depends on its sign.
        let open = |name, usual| step.clone().map_or_else(|| number(usual), |step| Expr::call(name, [step], place));
        let first = first.unwrap_or_else(|| open("start of slice", "1"));
        let last = last.unwrap_or_else(|| open("end of slice", "-1"));
        Ok(Expr::call("array_slice", [of, first, last].into_iter().chain(step), place))
    }

    fn after_point(&mut self, mut of: Expr) -> Result<Expr> {
        let place = self.place();
        if self.eat("*") {
            return self.star(Some(of), place);
        } else if self.peek().is_name() && self.ahead(1).is("(") {
            return self.call(Some(of));
        }
        let name = self.name()?;
        if let Kind::Path(parts) = &mut of.kind {
            parts.push(name);
            return Ok(of);
        }
        Ok(Expr::call("field", [of, Expr::text(name.text, place)], place))
    }

    fn star(&mut self, of: Option<Expr>, place: usize) -> Result<Expr> {
        let mut star = Star { of, ..Star::default() };
        loop {
            if self.eat("exclude") || self.eat_except_of_star() {
                star.excluded.extend(self.one_or_list(Self::path)?);
            } else if self.eat("replace") {
                star.replaced.extend(self.one_or_list(|parser| {
                    let value = parser.expr()?;
                    Ok((parser.name_after_as()?, value))
                })?);
            } else if self.eat("rename") {
                star.renamed.extend(self.one_or_list(|parser| Ok((parser.path()?, parser.name_after_as()?)))?);
            } else {
                return Ok(Expr::new(Kind::Star(star.into()), place));
            }
        }
    }

    fn eat_except_of_star(&mut self) -> bool {
        if !self.eat("except") {
            return false;
        }
        let is_of_star = self.sees("(") && !self.sees_subquery();
        self.at -= usize::from(!is_of_star);
        is_of_star
    }

    fn name_after_as(&mut self) -> Result<Name> {
        self.expect("as")?;
        self.name()
    }
}
