//! The syntax tree. Operators and the special forms of SQL are calls by name, so that few kinds of node remain.

use std::sync::Arc;

use arrow::datatypes::DataType;

use crate::names::is_same_name;

#[derive(Clone, Debug)]
pub(crate) struct Name {
    pub text: String,
    /// Like every place, an offset in bytes in the statement.
    pub place: usize,
}

impl Name {
    /// As in DuckDB, letter case does not count, even in quotes.
    pub(crate) fn is(&self, other: &str) -> bool {
        is_same_name(&self.text, other)
    }
}

#[derive(Debug)]
pub(crate) enum Statement {
    Query(Arc<Query>),
    Explain {
        query: Arc<Query>,
        runs: bool,
    },
    Create {
        object: Object,
        name: Name,
        query: Arc<Query>,
        if_exists: IfExists,
    },
    Drop {
        object: Object,
        names: Vec<Name>,
        must_exist: bool,
    },
    Copy {
        query: Arc<Query>,
        path: String,
        options: Vec<(String, Option<String>)>,
    },
    ShowTables,
    /// It asks for what holds already.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Object {
    Table,
    View,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IfExists {
    Refuse,
    Replace,
    Keep,
}

#[derive(Clone, Debug)]
pub(crate) struct Query {
    pub with: Vec<Cte>,
    pub body: Body,
    pub order: Vec<OrderKey>,
    pub limit: Option<Limit>,
    pub offset: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) struct Limit {
    pub count: Expr,
    pub is_percent: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Cte {
    pub alias: Alias,
    pub query: Arc<Query>,
    pub may_recurse: bool,
    /// Its name is written more than once beside its definition.
    pub may_be_reused: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Body {
    Select(Box<Select>),
    Values(Vec<Vec<Expr>>),
    Set { operator: SetOperator, operands: Vec<Query>, place: usize },
    Nested(Arc<Query>),
    Describe(Arc<Query>),
    Summarize(Arc<Query>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SetOperator {
    pub kind: SetKind,
    pub keeps_repeats: bool,
    pub is_by_name: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SetKind {
    Union,
    Intersect,
    Except,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Select {
    pub is_distinct: bool,
    pub distinct_on: Vec<Expr>,
    pub items: Vec<Item>,
    pub from: Option<Source>,
    pub filter: Option<Expr>,
    pub group: Option<GroupBy>,
    pub having: Option<Expr>,
    pub windows: Vec<(Name, Window)>,
    pub qualify: Option<Expr>,
}

#[derive(Clone, Debug)]
pub(crate) struct Item {
    pub expr: Expr,
    pub alias: Option<Name>,
    /// The expression as it is written.
    pub text: String,
}

#[derive(Clone, Debug)]
pub(crate) enum GroupBy {
    All,
    /// Each set has positions in `keys`.
    Sets {
        keys: Vec<Expr>,
        sets: Vec<Vec<usize>>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct OrderKey {
    /// `None` for `ALL`.
    pub expr: Option<Expr>,
    pub is_descending: bool,
    pub nulls_first: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Alias {
    pub name: Name,
    pub columns: Vec<Name>,
}

/// A part of a `FROM`.
#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// `is_quoted` if the first part is in single quotes.
    Table {
        parts: Vec<Name>,
        is_quoted: bool,
    },
    Function {
        call: Box<Call>,
        place: usize,
        has_ordinality: bool,
    },
    Query(Arc<Query>),
    Join(Box<Join>),
    Pivot(Box<Pivot>),
    Unpivot(Box<Unpivot>),
    Aliased(Box<Source>, Alias),
    Sample(Box<Source>, Limit),
}

#[derive(Clone, Debug)]
pub(crate) struct Join {
    pub left: Source,
    pub right: Source,
    pub kind: JoinKind,
    pub is_asof: bool,
    pub condition: JoinCondition,
    pub place: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Right,
    Full,
    Semi,
    Anti,
    RightSemi,
    RightAnti,
    Positional,
}

#[derive(Clone, Debug)]
pub(crate) enum JoinCondition {
    None,
    On(Expr),
    Using(Vec<Name>),
    Natural,
}

#[derive(Clone, Debug)]
pub(crate) struct Pivot {
    pub source: Source,
    pub on: Vec<PivotKey>,
    pub using: Vec<Item>,
    pub group: Option<Vec<Item>>,
    pub place: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct PivotKey {
    pub expr: Expr,
    pub values: PivotValues,
}

#[derive(Clone, Debug)]
pub(crate) enum PivotValues {
    Found,
    Listed(Vec<Item>),
    Query(Arc<Query>),
}

#[derive(Clone, Debug)]
pub(crate) struct Unpivot {
    pub source: Source,
    pub on: Vec<Item>,
    pub name: String,
    pub values: Vec<String>,
    pub keeps_nulls: bool,
    pub place: usize,
}

#[derive(Clone, Debug)]
pub(crate) struct Expr {
    pub kind: Kind,
    pub place: usize,
    /// The length of the longest chain of nodes beneath it.
    pub height: usize,
}

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Null,
    Boolean(bool),
    Number(String),
    Text(String),
    /// A column, with any table before it and any fields after it.
    Path(Vec<Name>),
    /// `#2`
    Position(usize),
    Star(Box<Star>),
    /// `COLUMNS(…)`, of a star, a pattern, a list of names or a lambda.
    Columns(Box<Expr>),
    /// `*COLUMNS(…)`, which gives several arguments.
    Unpacked(Box<Expr>),
    Cast {
        value: Box<Expr>,
        ty: TypeName,
        is_try: bool,
    },
    Call(Box<Call>),
    Lambda {
        parameters: Vec<Name>,
        body: Box<Expr>,
    },
    Subquery {
        query: Arc<Query>,
        test: Test,
    },
}

/// What is asked of a subquery.
#[derive(Clone, Debug)]
pub(crate) enum Test {
    Value,
    List,
    Exists,
    /// `IN` is `= ANY`, and `ALL` is the negation of an `ANY`.
    Any {
        value: Box<Expr>,
        operator: &'static str,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Star {
    /// A table or a struct.
    pub of: Option<Expr>,
    pub excluded: Vec<Vec<Name>>,
    pub replaced: Vec<(Name, Expr)>,
    pub renamed: Vec<(Vec<Name>, Name)>,
}

#[derive(Clone, Debug)]
pub(crate) struct TypeName {
    pub ty: DataType,
    pub is_json: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Call {
    /// In lower case.
    pub name: String,
    pub arguments: Vec<Argument>,
    pub is_distinct: bool,
    pub order: Vec<OrderKey>,
    pub is_within_group: bool,
    pub filter: Option<Expr>,
    pub ignores_nulls: bool,
    pub over: Option<Window>,
}

#[derive(Clone, Debug)]
pub(crate) struct Argument {
    pub name: Option<String>,
    pub value: Expr,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Window {
    pub base: Option<Name>,
    pub partition: Vec<Expr>,
    pub order: Vec<OrderKey>,
    pub frame: Option<Frame>,
}

#[derive(Clone, Debug)]
pub(crate) struct Frame {
    pub units: FrameUnits,
    pub start: Bound,
    pub end: Bound,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameUnits {
    Rows,
    Range,
    Groups,
}

/// `None` is unbounded.
#[derive(Clone, Debug)]
pub(crate) enum Bound {
    Preceding(Option<Expr>),
    CurrentRow,
    Following(Option<Expr>),
}

impl Query {
    pub(crate) fn of(body: Body) -> Self {
        Self { with: Vec::new(), body, order: Vec::new(), limit: None, offset: None }
    }

    /// `SELECT * FROM source`
    pub(crate) fn all_of(source: Source, place: usize) -> Self {
        let select = Select { items: vec![Item::star(place)], from: Some(source), ..Select::default() };
        Self::of(Body::Select(select.into()))
    }
}

impl Item {
    pub(crate) fn star(place: usize) -> Self {
        Self { expr: Expr::new(Kind::Star(Box::default()), place), alias: None, text: "*".into() }
    }
}

impl Expr {
    pub(crate) fn new(kind: Kind, place: usize) -> Self {
        let mut expr = Self { kind, place, height: 0 };
        expr.height = expr.children().iter().map(|child| child.height + 1).max().unwrap_or(0);
        expr
    }

    pub(crate) fn call(name: &str, arguments: impl IntoIterator<Item = Self>, place: usize) -> Self {
        let arguments = arguments.into_iter().map(|value| Argument { name: None, value }).collect();
        Self::new(Kind::Call(Call { name: name.into(), arguments, ..Call::default() }.into()), place)
    }

    pub(crate) fn text(text: impl Into<String>, place: usize) -> Self {
        Self::new(Kind::Text(text.into()), place)
    }

    /// The arguments, if it is a call of this name.
    pub(crate) fn arguments_of(&self, name: &str) -> Option<&[Argument]> {
        match &self.kind {
            Kind::Call(call) if call.name == name => Some(&call.arguments),
            _ => None,
        }
    }

    /// The name, if it is one word.
    pub(crate) fn bare_name(&self) -> Option<&Name> {
        match &self.kind {
            Kind::Path(parts) if parts.len() == 1 => parts.first(),
            _ => None,
        }
    }

    /// Without those inside a subquery.
    pub(crate) fn children(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Columns(inner) | Kind::Unpacked(inner) | Kind::Lambda { body: inner, .. } => vec![inner],
            Kind::Cast { value, .. } | Kind::Subquery { test: Test::Any { value, .. }, .. } => vec![value],
            Kind::Star(star) => star.of.iter().chain(star.replaced.iter().map(|(_, value)| value)).collect(),
            Kind::Call(call) => {
                let window = call.over.iter();
                let order = call.order.iter().chain(window.clone().flat_map(|window| &window.order));
                let arguments = call.arguments.iter().map(|argument| &argument.value);
                let keys = order.flat_map(|key| &key.expr).chain(window.flat_map(|window| &window.partition));
                arguments.chain(&call.filter).chain(keys).collect()
            }
            _ => Vec::new(),
        }
    }
}
