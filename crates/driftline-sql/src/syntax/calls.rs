//! Calls of functions, with the clauses of aggregates and windows.

use super::ast::{Argument, Bound, Call, Expr, Frame, FrameUnits, Kind, Name, Test, Window};
use super::operators::Precedence;
use super::{Parser, TokenKind};
use crate::Result;

/// Only in these is `x -> …` a lambda, and not a step into JSON.
const TAKE_LAMBDAS: [&str; 6] = ["transform", "apply", "filter", "reduce", "columns", "any_match"];

impl Parser<'_> {
    /// `subject` stands before a point, and is the first argument.
    pub(super) fn call(&mut self, subject: Option<Expr>) -> Result<Expr> {
        let Name { text, place } = self.name()?;
        let name = text.to_lowercase();
        if subject.is_none()
            && let Some(special) = self.special_form(&name, place)?
        {
            return Ok(special);
        }
        let mut call = Call { name, ..Call::default() };
        call.arguments.extend(subject.map(|value| Argument { name: None, value }));
        self.in_brackets(|parser| parser.inside_of_call(&mut call))?;
        self.clauses_of_call(&mut call)?;
        Ok(Expr::new(Kind::Call(call.into()), place))
    }

    fn special_form(&mut self, name: &str, place: usize) -> Result<Option<Expr>> {
        let kind = match name {
            "exists" => return self.subquery(Test::Exists, place).map(Some),
            "array" if self.sees_subquery() => return self.subquery(Test::List, place).map(Some),
            "cast" | "try_cast" => self.in_brackets(|parser| {
                let value = parser.expr()?.into();
                parser.expect("as")?;
                Ok(Kind::Cast { value, ty: parser.type_name()?, is_try: name == "try_cast" })
            })?,
            "columns" => Kind::Columns(self.in_brackets(|parser| parser.argument_value(name))?.into()),
            "unpack" => Kind::Unpacked(self.in_brackets(Self::expr)?.into()),
            "extract" => self.in_brackets(|parser| {
                let part = Expr::text(parser.name()?.text, place);
                parser.expect("from")?;
                Ok(Expr::call("date_part", [part, parser.expr()?], place).kind)
            })?,
            "position" => self.in_brackets(|parser| {
                let sought = parser.expr_before_in()?;
                if !parser.eat(",") {
                    parser.expect("in")?;
                }
                Ok(Expr::call("strpos", [parser.expr()?, sought], place).kind)
            })?,
            "trim" => self.in_brackets(|parser| parser.inside_of_trim(place))?.kind,
            _ => return Ok(None),
        };
        Ok(Some(Expr::new(kind, place)))
    }

    fn inside_of_trim(&mut self, place: usize) -> Result<Expr> {
        let sides = [("leading", "ltrim"), ("trailing", "rtrim"), ("both", "trim")];
        let function = sides.into_iter().find(|(side, _)| self.eat(side)).map_or("trim", |(_, function)| function);
        self.eat("from");
        let mut arguments = self.list(Self::expr)?;
        if self.eat("from") {
            arguments.insert(0, self.expr()?);
        }
        Ok(Expr::call(function, arguments, place))
    }

    fn inside_of_call(&mut self, call: &mut Call) -> Result<()> {
        call.is_distinct = self.eat("distinct");
        if !call.is_distinct && !self.sees("all )") {
            self.eat("all");
        }
        if !self.sees(")") && !self.sees("order by") {
            let arguments = self.list(|parser| parser.argument(&call.name))?;
            call.arguments.extend(arguments);
        }
        if ["substring", "substr", "overlay"].contains(&call.name.as_str()) {
            self.arguments_after_keywords(call)?;
        }
        self.null_treatment(call);
        if self.eat("order by") {
            call.order = self.order_keys()?;
        }
        self.null_treatment(call);
        Ok(())
    }

    /// As in `substring(text FROM 2 FOR 3)`.
    fn arguments_after_keywords(&mut self, call: &mut Call) -> Result<()> {
        if self.sees("for") {
            call.arguments.push(Argument { name: None, value: Expr::new(Kind::Number("1".into()), self.place()) });
        }
        for keyword in ["placing", "from", "for"] {
            if self.eat(keyword) {
                call.arguments.push(Argument { name: None, value: self.expr()? });
            }
        }
        Ok(())
    }

    fn null_treatment(&mut self, call: &mut Call) {
        call.ignores_nulls |= self.eat("ignore nulls");
        self.eat("respect nulls");
    }

    fn argument(&mut self, function: &str) -> Result<Argument> {
        let is_named = self.peek().is_name() && (self.ahead(1).is(":=") || self.ahead(1).is("=>"));
        let mut name = None;
        if is_named {
            name = Some(self.next().text);
            self.at += 1;
        }
        let value = self.argument_value(function)?;
        if function == "struct" && self.eat("as") {
            name = Some(self.name()?.text);
        }
        Ok(Argument { name, value })
    }

    fn argument_value(&mut self, function: &str) -> Result<Expr> {
        let place = self.place();
        let parameters = if self.sees("lambda") && self.ahead(1).is_name() {
            self.at += 1;
            let parameters = self.list(Self::name)?;
            self.expect(":").map(|()| parameters)?
        } else if self.sees_arrow_lambda() && TAKE_LAMBDAS.iter().any(|ending| function.ends_with(ending)) {
            let parameters = self.one_or_list(Self::name)?;
            self.expect("->").map(|()| parameters)?
        } else {
            return self.expr();
        };
        Ok(Expr::new(Kind::Lambda { parameters, body: self.expr()?.into() }, place))
    }

    fn sees_arrow_lambda(&self) -> bool {
        let after = self.closers.get(&self.at).map_or(self.at + 1, |closer| closer + 1);
        let is_step_into_json = self.token(after + 1).kind == TokenKind::Text && self.token(after + 2).is(",");
        (self.peek().is_name() || self.sees("(")) && self.token(after).is("->") && !is_step_into_json
    }

    fn clauses_of_call(&mut self, call: &mut Call) -> Result<()> {
        if self.eat("within group") {
            call.is_within_group = true;
            call.order = self.in_brackets(|parser| parser.expect("order by").and_then(|()| parser.order_keys()))?;
        }
        if self.sees("filter (") {
            self.at += 1;
            call.filter = Some(self.in_brackets(|parser| {
                parser.eat("where");
                parser.expr()
            })?);
        }
        // Without a window, the words belong to a call around this one.
        if self.ahead(2).is("over") {
            self.null_treatment(call);
        }
        if self.sees("over (") {
            self.at += 1;
            call.over = Some(self.window()?);
        } else if self.sees("over") && self.ahead(1).is_name() && !self.ahead(1).is("from") {
            self.at += 1;
            call.over = Some(Window { base: Some(self.name()?), ..Window::default() });
        }
        Ok(())
    }

    pub(super) fn window(&mut self) -> Result<Window> {
        self.in_brackets(|parser| {
            let mut window = Window::default();
            let clauses = ["partition by", "order by", "rows", "range", "groups", ")"];
            if !clauses.iter().any(|words| parser.sees(words)) {
                window.base = Some(parser.name()?);
            }
            if parser.eat("partition by") {
                window.partition = parser.list(Self::expr)?;
            }
            if parser.eat("order by") {
                window.order = parser.order_keys()?;
            }
            window.frame = parser.frame()?;
            Ok(window)
        })
    }

    fn frame(&mut self) -> Result<Option<Frame>> {
        let units = [("rows", FrameUnits::Rows), ("range", FrameUnits::Range), ("groups", FrameUnits::Groups)];
        let Some((_, units)) = units.into_iter().find(|(word, _)| self.eat(word)) else { return Ok(None) };
        let has_end = self.eat("between");
        let start = self.bound()?;
        let end = if has_end { self.expect("and").and_then(|()| self.bound())? } else { Bound::CurrentRow };
        if !self.eat("exclude no others") && self.sees("exclude") {
            return self.refuse("EXCLUDE in a frame", "take the row's own value off the result, or use two frames");
        }
        Ok(Some(Frame { units, start, end }))
    }

    fn bound(&mut self) -> Result<Bound> {
        if self.eat("current row") {
            return Ok(Bound::CurrentRow);
        }
        let distance = (!self.eat("unbounded")).then(|| self.expr_above(Precedence::And)).transpose()?;
        if self.eat("preceding") {
            Ok(Bound::Preceding(distance))
        } else {
            self.expect("following").map(|()| Bound::Following(distance))
        }
    }
}
