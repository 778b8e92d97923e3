//! A query's filters in the terms that a database is asked in. What cannot be put so is left out.

use chrono::DateTime;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::expr::InList;
use datafusion::logical_expr::utils::split_binary;
use datafusion::logical_expr::{BinaryExpr, Expr, Like, Operator};
use driftline_core::Type;
use driftline_db::{Comparison, Constant, Filter, Test};

/// These keep a statement within what every system parses. Oracle takes lists of up to 1000.
const MOST_LEVELS: usize = 8;
const MOST_TESTS: usize = 200;
const MOST_CONSTANTS: usize = 1000;
const LONGEST_TEXT: usize = 256;
const SECONDS_PER_DAY: i64 = 86_400;

/// Gives a column's position in the database's scan and its type, if the database has the values that the query sees.
type Finder<'a> = &'a dyn Fn(&str) -> Option<(usize, Type)>;

pub(super) struct Translator<'a> {
    find: Finder<'a>,
    tests: usize,
    constants: usize,
}

impl<'a> Translator<'a> {
    pub(super) fn new(find: Finder<'a>) -> Self {
        Self { find, tests: 0, constants: 0 }
    }

    /// A filter that passes at least the rows of which `expr` is true.
    pub(super) fn translate(&mut self, expr: &Expr) -> Option<Filter> {
        self.filter(expr, true, 0)
    }

    /// It passes at least the rows for which `expr` is `wanted`, and so not null.
    fn filter(&mut self, expr: &Expr, wanted: bool, level: usize) -> Option<Filter> {
        if level > MOST_LEVELS {
            return None;
        }
        match expr {
            Expr::Not(inner) => self.filter(inner, !wanted, level + 1),
            Expr::BinaryExpr(BinaryExpr { op: op @ (Operator::And | Operator::Or), .. }) => {
                let parts = split_binary(expr, *op).into_iter().map(|part| self.filter(part, wanted, level + 1));
                if (*op == Operator::And) == wanted {
                    Some(Filter::All(parts.flatten().collect()))
                } else {
                    parts.collect::<Option<_>>().map(Filter::Any)
                }
            }
            Expr::BinaryExpr(BinaryExpr { left, op, right }) => {
                let op = if wanted { *op } else { op.negate()? };
                match left.as_literal() {
                    Some(_) => self.comparison(right, op.swap()?, left),
                    None => self.comparison(left, op, right),
                }
            }
            Expr::InList(InList { expr, list, negated }) if *negated != wanted => self.among(expr, list),
            Expr::InList(InList { expr, list, .. }) => {
                Some(Filter::All(list.iter().filter_map(|it| self.comparison(expr, Operator::NotEq, it)).collect()))
            }
            Expr::IsNull(value) => self.test(value, if wanted { Test::IsNull } else { Test::IsNotNull }),
            Expr::IsNotNull(value) => self.test(value, if wanted { Test::IsNotNull } else { Test::IsNull }),
            Expr::Like(like) if like.negated != wanted => self.test(&like.expr, Test::StartsWith(start_of(like)?)),
            Expr::Column(_) => self.among(expr, &[Expr::Literal(wanted.into(), None)]),
            _ => None,
        }
    }

    fn comparison(&mut self, column: &Expr, operator: Operator, bound: &Expr) -> Option<Filter> {
        let comparison = match operator {
            Operator::Eq => return self.among(column, std::slice::from_ref(bound)),
            Operator::NotEq => Comparison::Differs,
            Operator::Lt => Comparison::Below,
            Operator::LtEq => Comparison::AtMost,
            Operator::Gt => Comparison::Above,
            Operator::GtEq => Comparison::AtLeast,
            _ => return None,
        };
        let (_, ty) = self.column(column)?;
        self.test(column, Test::Compare(comparison, constant(bound, &ty)?))
    }

    fn among(&mut self, column: &Expr, list: &[Expr]) -> Option<Filter> {
        let (_, ty) = self.column(column)?;
        if list.is_empty() || self.constants + list.len() > MOST_CONSTANTS {
            return None;
        }
        let constants = list.iter().map(|item| constant(item, &ty)).collect::<Option<_>>()?;
        self.constants += list.len();
        self.test(column, Test::Among(constants))
    }

    fn test(&mut self, column: &Expr, test: Test) -> Option<Filter> {
        let (at, _) = self.column(column)?;
        self.tests += 1;
        (self.tests <= MOST_TESTS).then_some(Filter::Column(at, test))
    }

    fn column(&self, expr: &Expr) -> Option<(usize, Type)> {
        (self.find)(&expr.try_as_col()?.name)
    }
}

/// What all text that matches starts with.
fn start_of(like: &Like) -> Option<String> {
    let pattern = like.pattern.as_literal()?.try_as_str()??;
    let start = pattern.split(['%', '_', '\\']).next()?;
    let is_plain = !like.case_insensitive && like.escape_char.is_none();
    (is_plain && (1..=LONGEST_TEXT).contains(&start.len())).then(|| start.into())
}

/// `None` unless it is a constant of the column's own type.
fn constant(expr: &Expr, ty: &Type) -> Option<Constant> {
    let value = expr.as_literal().filter(|value| value.data_type() == ty.to_arrow())?;
    let float = |float: f64| float.is_finite().then_some(Constant::Float(float));
    match value {
        ScalarValue::Boolean(truth) => truth.map(Constant::Truth),
        ScalarValue::Int16(Some(_)) | ScalarValue::Int32(Some(_)) | ScalarValue::Int64(Some(_)) => {
            Some(Constant::Number(value.to_string()))
        }
        ScalarValue::Decimal128(Some(units), _, places) => {
            Some(Constant::Number(decimal_digits(*units, usize::try_from(*places).ok()?)))
        }
        ScalarValue::Float32(Some(single)) => float((*single).into()),
        ScalarValue::Float64(Some(double)) => float(*double),
        ScalarValue::Date32(Some(days)) => {
            Some(Constant::Moment(DateTime::from_timestamp(i64::from(*days) * SECONDS_PER_DAY, 0)?.naive_utc()))
        }
        ScalarValue::TimestampMicrosecond(Some(micros), _) => {
            Some(Constant::Moment(DateTime::from_timestamp_micros(*micros)?.naive_utc()))
        }
        ScalarValue::Utf8(Some(text)) => (text.len() <= LONGEST_TEXT).then(|| Constant::Text(text.clone())),
        _ => None,
    }
}

fn decimal_digits(units: i128, places: usize) -> String {
    let mut digits = format!("{:0width$}", units.unsigned_abs(), width = places + 1);
    if places > 0 {
        digits.insert(digits.len() - places, '.');
    }
    if units < 0 { format!("-{digits}") } else { digits }
}
