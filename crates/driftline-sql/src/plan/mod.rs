//! Plans before DataFusion has them.
//!
//! Every column has a name of its own, so no step drops or renames one, and a subquery is tied to its outer query just by
//! naming columns that it does not make. [`dependent`] turns such ties into joins, [`joins`] orders those, and [`lower`]
//! leaves out what is unused.

pub(crate) mod dependent;
mod estimate;
mod join_order;
mod joins;
pub(crate) mod lower;
mod narrowing;
pub(crate) mod opaque;
pub(crate) mod ordering;
pub(crate) mod spool;
mod vars;

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};

use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::logical_expr::{Expr, SortExpr, ident};

use self::estimate::Estimate;
use self::spool::Spool;
pub(crate) use self::vars::Vars;
use crate::Result;
use crate::tree::{self, ExprMap};
use crate::value::Value;

/// A column of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Var {
    pub name: Arc<str>,
    pub ty: DataType,
}

impl Var {
    pub(crate) fn expr(&self) -> Expr {
        ident(&*self.name)
    }

    pub(crate) fn value(&self) -> Value {
        Value::new(self.expr(), self.ty.clone())
    }
}

/// What a column was called before it got its number.
pub(crate) fn label_of(name: &str) -> &str {
    name.rsplit_once('#').map_or(name, |(label, _)| label)
}

pub(crate) type Definition = (Var, Expr);

#[derive(Debug)]
pub(crate) struct Scanned {
    pub name: String,
    pub provider: Arc<dyn TableProvider>,
    pub origin: Origin,
}

#[derive(Debug)]
pub(crate) enum Origin {
    /// The table at this position among those that the host has opened.
    Opened(usize),
    /// A plan that is run once, before the rest. It reads only those of lower numbers.
    Shared {
        number: usize,
        rel: Rel,
        spool: Arc<Spool>,
    },
    /// The rows that the last step of a recursion gave.
    LastStep,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    Full,
    Semi,
    Anti,
    /// Each left row, with whether it has a match.
    Mark(Var),
    /// These three have their sides turned round, which is only done once a plan is whole.
    Right,
    RightSemi,
    RightAnti,
}

/// A plan, and which of its columns it gives to a union or a recursion.
pub(crate) type Branch = (Rel, Vec<Var>);

#[derive(Clone, Debug)]
pub(crate) enum Node {
    /// A column for each of the table's.
    Scan {
        table: Arc<Scanned>,
        vars: Vec<Var>,
    },
    OneRow,
    Extend {
        input: Rel,
        definitions: Vec<Definition>,
    },
    Filter {
        input: Rel,
        tests: Vec<Expr>,
    },
    /// Without keys it gives one row, even for none.
    Aggregate {
        input: Rel,
        keys: Vec<Var>,
        calls: Vec<Definition>,
    },
    Window {
        input: Rel,
        calls: Vec<Definition>,
    },
    Join {
        left: Rel,
        right: Rel,
        kind: JoinKind,
        tests: Vec<Expr>,
    },
    Union {
        branches: Vec<Branch>,
        vars: Vec<Var>,
    },
    Sort {
        input: Rel,
        keys: Vec<SortExpr>,
    },
    Limit {
        input: Rel,
        skip: usize,
        fetch: Option<usize>,
    },
    /// The lists go side by side.
    Unnest {
        input: Rel,
        lists: Vec<Definition>,
        position: Var,
    },
    Recursive {
        name: String,
        first: Branch,
        step: Branch,
        is_distinct: bool,
        vars: Vec<Var>,
    },
}

#[derive(Clone, Debug)]
pub(crate) struct Rel(Arc<Properties>);

#[derive(Debug)]
struct Properties {
    node: Node,
    columns: Vec<Var>,
    free: BTreeSet<String>,
    is_repeatable: bool,
    has_join: bool,
    estimate: OnceLock<Option<Estimate>>,
    height: usize,
    size: usize,
}

impl Rel {
    pub(crate) fn new(node: Node) -> Self {
        let inputs = node.inputs();
        let mut free: BTreeSet<String> = inputs.iter().flat_map(|input| input.free()).cloned().collect();
        let exprs = node.exprs();
        if !exprs.is_empty() {
            let own: HashSet<&str> = inputs.iter().flat_map(|input| input.columns()).map(|var| &*var.name).collect();
            free.extend(names_in(exprs).filter(|name| !own.contains(name)).map(String::from));
        }
        // A recursion's step depends on the step before, as a subquery does on its outer query.
        if let Node::Scan { table, .. } = &node
            && matches!(table.origin, Origin::LastStep)
        {
            free.insert(table.name.clone());
        } else if let Node::Recursive { name, .. } = &node {
            free.remove(name);
        }
        Self(Arc::new(Properties {
            columns: node.columns(),
            free,
            is_repeatable: node.is_repeatable() && inputs.iter().all(|input| input.0.is_repeatable),
            has_join: matches!(node, Node::Join { .. }) || inputs.iter().any(|input| input.has_join()),
            estimate: OnceLock::new(),
            height: inputs.iter().map(|input| input.0.height + 1).max().unwrap_or(0),
            size: inputs.iter().fold(1, |size, input| input.0.size.saturating_add(size)),
            node,
        }))
    }

    pub(crate) fn one_row() -> Self {
        Self::new(Node::OneRow)
    }

    pub(crate) fn node(&self) -> &Node {
        &self.0.node
    }

    pub(crate) fn columns(&self) -> &[Var] {
        &self.0.columns
    }

    pub(crate) fn has_column(&self, name: &str) -> bool {
        self.columns().iter().any(|var| &*var.name == name)
    }

    /// The columns of outer queries that it names.
    pub(crate) fn free(&self) -> &BTreeSet<String> {
        &self.0.free
    }

    pub(crate) fn is_repeatable(&self) -> bool {
        self.0.is_repeatable
    }

    fn has_join(&self) -> bool {
        self.0.has_join
    }

    fn estimate(&self) -> Option<Estimate> {
        *self.0.estimate.get_or_init(|| estimate::estimate(self.node()))
    }

    pub(crate) fn height(&self) -> usize {
        self.0.height
    }

    /// How many steps it has, where one that is read twice counts twice.
    pub(crate) fn size(&self) -> usize {
        self.0.size
    }

    /// Whether it gives just one row, whatever its tables hold.
    pub(crate) fn is_one_row(&self) -> bool {
        match self.node() {
            Node::OneRow => true,
            Node::Aggregate { keys, .. } => keys.is_empty(),
            Node::Extend { input, .. } | Node::Sort { input, .. } | Node::Window { input, .. } => input.is_one_row(),
            Node::Join { left, right, kind: JoinKind::Inner, tests } => {
                tests.is_empty() && left.is_one_row() && right.is_one_row()
            }
            _ => false,
        }
    }

    pub(crate) fn extend(self, definitions: Vec<Definition>) -> Self {
        if definitions.is_empty() { self } else { Self::new(Node::Extend { input: self, definitions }) }
    }

    pub(crate) fn filter(self, tests: Vec<Expr>) -> Self {
        if tests.is_empty() {
            self
        } else {
            Self::new(Node::Filter { input: join_order::connected(self, &tests), tests })
        }
    }

    pub(crate) fn aggregate(self, keys: Vec<Var>, calls: Vec<Definition>) -> Self {
        if keys.is_empty() && calls.is_empty() {
            return Self::one_row();
        }
        let mut seen = HashSet::new();
        let keys = keys.into_iter().filter(|key| seen.insert(Arc::clone(&key.name))).collect();
        Self::new(Node::Aggregate { input: self, keys, calls })
    }

    pub(crate) fn window(self, calls: Vec<Definition>) -> Self {
        Self::new(Node::Window { input: self, calls })
    }

    pub(crate) fn join(self, right: Self, kind: JoinKind, tests: Vec<Expr>) -> Self {
        Self::new(Node::Join { left: self, right, kind, tests })
    }

    pub(crate) fn sort(self, keys: Vec<SortExpr>) -> Self {
        if keys.is_empty() { self } else { Self::new(Node::Sort { input: self, keys }) }
    }

    pub(crate) fn limit(self, skip: usize, fetch: Option<usize>) -> Self {
        if skip == 0 && fetch.is_none() { self } else { Self::new(Node::Limit { input: self, skip, fetch }) }
    }
}

impl Node {
    pub(crate) fn inputs(&self) -> Vec<&Rel> {
        match self {
            Self::Scan { .. } | Self::OneRow => Vec::new(),
            Self::Extend { input, .. }
            | Self::Filter { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Window { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. }
            | Self::Unnest { input, .. } => vec![input],
            Self::Join { left, right, .. } => vec![left, right],
            Self::Union { branches, .. } => branches.iter().map(|(rel, _)| rel).collect(),
            Self::Recursive { first, step, .. } => vec![&first.0, &step.0],
        }
    }

    fn with_inputs(&self, replace: &mut dyn FnMut(&Rel) -> Rel) -> Self {
        let mut node = self.clone();
        let inputs = match &mut node {
            Self::Scan { .. } | Self::OneRow => Vec::new(),
            Self::Extend { input, .. }
            | Self::Filter { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Window { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. }
            | Self::Unnest { input, .. } => vec![input],
            Self::Join { left, right, .. } => vec![left, right],
            Self::Union { branches, .. } => branches.iter_mut().map(|(rel, _)| rel).collect(),
            Self::Recursive { first, step, .. } => vec![&mut first.0, &mut step.0],
        };
        inputs.into_iter().for_each(|input| *input = replace(input));
        node
    }

    fn definitions(&self) -> &[Definition] {
        match self {
            Self::Extend { definitions, .. }
            | Self::Aggregate { calls: definitions, .. }
            | Self::Window { calls: definitions, .. }
            | Self::Unnest { lists: definitions, .. } => definitions,
            _ => &[],
        }
    }

    fn exprs(&self) -> Vec<&Expr> {
        match self {
            Self::Filter { tests, .. } | Self::Join { tests, .. } => tests.iter().collect(),
            Self::Sort { keys, .. } => keys.iter().map(|key| &key.expr).collect(),
            other => other.definitions().iter().map(|(_, expr)| expr).collect(),
        }
    }

    fn columns(&self) -> Vec<Var> {
        let mut columns = match self {
            Self::Scan { vars, .. } | Self::Union { vars, .. } | Self::Recursive { vars, .. } => vars.clone(),
            Self::Aggregate { keys, .. } => keys.clone(),
            Self::Join { left, kind: JoinKind::Semi | JoinKind::Anti | JoinKind::Mark(_), .. } => {
                left.columns().to_vec()
            }
            Self::Join { right, kind: JoinKind::RightSemi | JoinKind::RightAnti, .. } => right.columns().to_vec(),
            other => other.inputs().into_iter().flat_map(Rel::columns).cloned().collect(),
        };
        columns.extend(self.definitions().iter().map(|(var, _)| var.clone()));
        if let Self::Unnest { position: var, .. } | Self::Join { kind: JoinKind::Mark(var), .. } = self {
            columns.push(var.clone());
        }
        columns
    }

    /// Ties are broken, and floats are added, in the order in which threads happen to finish.
    fn is_repeatable(&self) -> bool {
        match self {
            Self::Limit { .. } | Self::Window { .. } => false,
            Self::Aggregate { calls, .. } => calls.iter().all(|(_, call)| crate::aggregates::is_repeatable(call)),
            other => other.exprs().into_iter().all(|expr| !expr.is_volatile()),
        }
    }
}

pub(crate) fn names_in<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> impl Iterator<Item = &'a str> {
    exprs.into_iter().flat_map(Expr::column_refs).map(|column| column.name.as_str())
}

/// With each of these parts replaced, the largest first.
pub(crate) fn replaced(expr: Expr, replacements: &ExprMap<Expr>) -> Result<Expr> {
    if replacements.is_empty() {
        return Ok(expr);
    }
    let mut replace = |part: Expr| {
        Ok(match replacements.get(&part) {
            Some(other) => Transformed::new(other.clone(), true, TreeNodeRecursion::Jump),
            None => Transformed::no(part),
        })
    };
    Ok(tree::transform_down(expr, &mut replace)?.data)
}
