//! Chooses the order of joins, and which side of each is held in memory, by the [`Estimate`]s of their rows.
//!
//! Inner joins are taken apart into their tables and tests. The two parts whose join gives the fewest rows are then joined,
//! until one is left. The plain twin is the plan as it was written, which is kept wherever a table's size is unknown.

use std::collections::{BTreeSet, HashSet};

use datafusion::logical_expr::Expr;

use super::estimate::{Estimate, is_key};
use super::narrowing::{filtered_first, wanted_groups};
use super::{JoinKind, Node, Rel, Var, names_in};
use crate::value::arithmetic::can_fail_or_overflow;

/// The search takes time in line with the cube of their number.
const MOST_TABLES: usize = 32;
/// Up to here, a join with no key keeps its sides, and so the order in which its pairs come.
const MOST_HELD_WITHOUT_KEY: f64 = 100_000.0;

#[derive(Debug)]
pub(crate) struct JoinPlanner {
    /// Joins are to sort and merge, and so hold neither side.
    saves_memory: bool,
    /// A test further up can fail, and DataFusion may move it down to any join that has its columns.
    is_beneath_fallible: bool,
    /// The columns that tests name. A test that is moved down takes their definitions along.
    tested: HashSet<String>,
    /// The most rows that any join holds. It is infinite if that is unknown.
    pub most_held_rows: f64,
}

/// The tables of some inner joins, and all that their rows must pass.
#[derive(Default)]
struct Graph {
    tables: Vec<Rel>,
    tests: Vec<Expr>,
    /// Rows of which one must match, with the tests for that.
    matchings: Vec<(Rel, Vec<Expr>)>,
}

impl JoinPlanner {
    pub(crate) fn new(saves_memory: bool) -> Self {
        Self { saves_memory, is_beneath_fallible: false, tested: HashSet::new(), most_held_rows: 0.0 }
    }

    /// A plan with the same rows and columns, each in any order.
    #[recursive::recursive]
    pub(crate) fn plan(&mut self, rel: &Rel) -> Rel {
        if !rel.has_join() {
            return rel.clone();
        }
        if let Some(narrowed) = filtered_first(rel) {
            return self.plan(&narrowed);
        }
        let mut graph = Graph::default();
        graph.add(rel);
        let was_beneath_fallible = self.is_beneath_fallible;
        let links = graph.links(was_beneath_fallible);
        self.note_tests(rel.node(), &graph);
        let planned = match links {
            Some(links) => self.reordered(graph, links),
            None if let Node::Join { left, right, kind: JoinKind::Left, tests } = rel.node() => {
                let left = self.plan(left);
                let right = self.plan(&wanted_groups(&left, right, tests).unwrap_or_else(|| right.clone()));
                self.join(left, right, JoinKind::Left, tests.clone())
            }
            None => match rel.node().with_inputs(&mut |input| self.plan(input)) {
                Node::Join { left, right, kind, tests } => self.join(left, right, kind, tests),
                node => Rel::new(node),
            },
        };
        self.is_beneath_fallible = was_beneath_fallible;
        planned
    }

    /// Takes in what a step may send down to the joins beneath it.
    fn note_tests(&mut self, node: &Node, graph: &Graph) {
        let is_tested = |var: &Var| self.tested.contains(&*var.name);
        let own: Vec<Expr> = match node {
            Node::Join { tests, .. } | Node::Filter { tests, .. } => tests.clone(),
            Node::Extend { definitions, .. } => {
                definitions.iter().filter(|(var, _)| is_tested(var)).map(|(_, value)| value.clone()).collect()
            }
            Node::Union { branches, vars } => {
                let pairs = branches.iter().flat_map(|(_, given)| vars.iter().zip(given));
                pairs.filter(|(var, _)| is_tested(var)).map(|(_, given)| given.expr()).collect()
            }
            _ => Vec::new(),
        };
        for test in own.iter().chain(&graph.tests) {
            self.is_beneath_fallible |= can_fail_or_overflow(test);
            self.tested.extend(names_in([test]).map(String::from));
        }
    }

    fn reordered(&mut self, graph: Graph, mut links: Vec<(usize, usize)>) -> Rel {
        let Graph { tables, mut tests, matchings } = graph;
        let mut matchings: Vec<_> = matchings.into_iter().map(|(rows, tests)| (self.plan(&rows), tests)).collect();
        let mut parts = Vec::new();
        for table in &tables {
            let mut part = self.plan(table);
            let own = take_tests(&mut tests, &[&part]);
            if !own.is_empty() {
                part = Rel::new(Node::Filter { input: part, tests: own });
            }
            // A short list thins a table out at little cost. A long one is better met by the few rows that are left at the end.
            let mut at = 0;
            while let Some((rows, tests)) = matchings.get(at) {
                if rows_of(rows) < rows_of(&part) && tests.iter().all(|test| is_about(test, &[&part, rows])) {
                    let (rows, tests) = matchings.remove(at);
                    part = self.join(part, rows, JoinKind::Semi, tests);
                } else {
                    at += 1;
                }
            }
            parts.push(part);
        }

        let mut last = 0;
        while let Some(best) = cheapest(&links, &parts) {
            let (kept, gone) = links.remove(best);
            let own = take_tests(&mut tests, &[&parts[kept], &parts[gone]]);
            parts[kept] = self.join(parts[kept].clone(), parts[gone].clone(), JoinKind::Inner, own);
            let ends = links.iter_mut().flat_map(|(one, other)| [one, other]);
            ends.filter(|end| **end == gone).for_each(|end| *end = kept);
            last = kept;
        }
        let joined = parts.swap_remove(last);
        let joined = if tests.is_empty() { joined } else { Rel::new(Node::Filter { input: joined, tests }) };
        matchings.into_iter().fold(joined, |joined, (rows, tests)| self.join(joined, rows, JoinKind::Semi, tests))
    }

    /// DataFusion holds the left side, so the smaller one goes there.
    fn join(&mut self, left: Rel, right: Rel, kind: JoinKind, tests: Vec<Expr>) -> Rel {
        let has_key = tests.iter().any(|test| is_key(test, &left, &right));
        let is_right_smaller = left.estimate().is_some() && rows_of(&right) < rows_of(&left);
        // Without a key, a batch is made for each row that is held. Turning one row round keeps the other side's order.
        let is_right_slight = rows_of(&right) <= 1.0 || (is_right_smaller && rows_of(&left) > MOST_HELD_WITHOUT_KEY);
        let turned = match kind {
            JoinKind::Inner if !has_key && is_right_slight => Some(JoinKind::Inner),
            _ if !has_key || !is_right_smaller || self.saves_memory => None,
            JoinKind::Inner | JoinKind::Full => Some(kind.clone()),
            JoinKind::Left => Some(JoinKind::Right),
            JoinKind::Semi => Some(JoinKind::RightSemi),
            JoinKind::Anti => Some(JoinKind::RightAnti),
            _ => None,
        };
        let (held, streamed) = if turned.is_some() { (right, left) } else { (left, right) };
        self.most_held_rows = self.most_held_rows.max(rows_of(&held));
        held.join(streamed, turned.unwrap_or(kind), tests)
    }
}

impl Graph {
    /// A test such as `random() < 0.5` stays where it is, since it must be made once for each row there.
    #[recursive::recursive]
    fn add(&mut self, rel: &Rel) {
        let is_steady = |tests: &[Expr]| !tests.iter().any(Expr::is_volatile);
        match rel.node() {
            _ if self.tables.len() > MOST_TABLES => {}
            Node::Filter { input, tests } if is_steady(tests) => {
                self.add(input);
                self.tests.extend_from_slice(tests);
            }
            Node::Join { left, right, kind: JoinKind::Inner, tests } if is_steady(tests) => {
                self.add(left);
                self.add(right);
                self.tests.extend_from_slice(tests);
            }
            Node::Join { left, right, kind: JoinKind::Semi, tests }
                if is_steady(tests) && !tests.iter().any(can_fail_or_overflow) =>
            {
                self.add(left);
                self.matchings.push((right.clone(), tests.clone()));
            }
            _ => self.tables.push(rel.clone()),
        }
    }

    /// The pairs of tables that are joined by a key. `None` if the order is to stay as it was written.
    fn links(&self, is_beneath_fallible: bool) -> Option<Vec<(usize, usize)>> {
        let count = self.tables.len();
        if !(2..=MOST_TABLES).contains(&count) || self.tables.iter().any(|table| table.estimate().is_none()) {
            return None;
        }
        let mut links = Vec::new();
        let mut groups: Vec<usize> = (0..count).collect();
        for test in &self.tests {
            let owner = |name| self.tables.iter().position(|table| table.has_column(name));
            let owners = Vec::from_iter(names_in([test]).filter_map(owner).collect::<BTreeSet<_>>());
            // The joins before it may be what keeps from it the rows on which it fails.
            if (is_beneath_fallible || (owners.len() > 1 && can_fail_or_overflow(test)))
                && count + self.matchings.len() > 2
            {
                return None;
            }
            // An equality that closes a circle is seldom between keys, so it is no reason to join two tables early.
            if let [one, other] = owners[..]
                && groups[one] != groups[other]
                && is_key(test, &self.tables[one], &self.tables[other])
            {
                let (kept, gone) = (groups[one], groups[other]);
                groups.iter_mut().filter(|group| **group == gone).for_each(|group| *group = kept);
                links.push((one, other));
            }
        }
        (links.len() + 1 == count).then_some(links)
    }
}

/// The position of the link whose join gives the fewest rows.
fn cheapest(links: &[(usize, usize)], parts: &[Rel]) -> Option<usize> {
    let cost = |at: &usize| {
        let (one, other) = links[*at];
        let both = parts[one].estimate().zip(parts[other].estimate());
        both.map_or(f64::INFINITY, |(one, other)| Estimate::joined_by_key(one, other).rows)
    };
    (0..links.len()).min_by(|a, b| cost(a).total_cmp(&cost(b)))
}

fn rows_of(rel: &Rel) -> f64 {
    rel.estimate().map_or(f64::INFINITY, |estimate| estimate.rows)
}

fn is_about(test: &Expr, parts: &[&Rel]) -> bool {
    test.any_column_refs() && names_in([test]).all(|name| parts.iter().any(|part| part.has_column(name)))
}

fn take_tests(tests: &mut Vec<Expr>, parts: &[&Rel]) -> Vec<Expr> {
    tests.extract_if(.., |test| is_about(test, parts)).collect()
}
