//! The values of a block of records, filed by their path: a node for each key, and one for the
//! items of lists.

use std::collections::HashMap;

use driftline_values::Span;

/// The node of the records themselves. As no link leads to it, it also stands for no link.
pub(super) const ROOT: usize = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    /// A whole number, `true` or `false`.
    Bare,
    /// A number with a decimal point.
    Fraction,
    String,
    /// A string with a backslash in it.
    Escaped,
    List,
    Object,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Value {
    /// As written, but a string's quotes are left out.
    pub span: Span,
    /// The position of its list or object among the values of the parent node.
    pub owner: u32,
    pub kind: Kind,
}

#[derive(Debug, Default)]
pub(super) struct Node {
    pub values: Vec<Value>,
    pub key: String,
    /// The key as first written, with its quotes and the colon.
    pub written: Vec<u8>,
    /// In order of appearance.
    pub fields: Vec<usize>,
    pub item: usize,
    /// The field that came first in its last object.
    pub likely_first: usize,
    /// The field that last followed this one.
    pub likely_next: usize,
    parent: usize,
    by_key: HashMap<String, usize>,
}

/// A parent comes before its children.
#[derive(Debug)]
pub(super) struct Tree {
    pub nodes: Vec<Node>,
    pub keys: usize,
}

/// The size of a tree before a record.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark {
    records: usize,
    nodes: usize,
    keys: usize,
}

impl Tree {
    pub(super) fn new() -> Self {
        Self { nodes: vec![Node::default()], keys: 0 }
    }

    pub(super) fn records(&self) -> &[Value] {
        &self.nodes[ROOT].values
    }

    pub(super) fn field(&mut self, parent: usize, key: &str, written: &[u8]) -> usize {
        if let Some(known) = self.nodes[parent].by_key.get(key) {
            return *known;
        }
        let field = self.nodes.len();
        self.nodes.push(Node { key: key.into(), written: written.into(), parent, ..Node::default() });
        self.nodes[parent].by_key.insert(key.into(), field);
        self.nodes[parent].fields.push(field);
        self.keys += 1;
        field
    }

    pub(super) fn item(&mut self, parent: usize) -> usize {
        if self.nodes[parent].item == ROOT {
            self.nodes[parent].item = self.nodes.len();
            self.nodes.push(Node { parent, ..Node::default() });
        }
        self.nodes[parent].item
    }

    /// Drops the values and keeps the paths.
    pub(super) fn clear(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.values.clear());
    }

    pub(super) fn mark(&self) -> Mark {
        Mark { records: self.records().len(), nodes: self.nodes.len(), keys: self.keys }
    }

    /// Forgets the values and keys that came after `mark`, so that a bad record leaves no trace.
    pub(super) fn roll_back(&mut self, mark: Mark) {
        for gone in self.nodes.split_off(mark.nodes) {
            if let Some(parent) = self.nodes.get_mut(gone.parent).filter(|_| !gone.written.is_empty()) {
                parent.by_key.remove(&gone.key);
                parent.fields.pop();
            }
        }
        self.keys = mark.keys;
        self.nodes[ROOT].values.truncate(mark.records);
        for index in 0..self.nodes.len() {
            let owners = self.nodes[self.nodes[index].parent].values.len();
            let node = &mut self.nodes[index];
            while index != ROOT && node.values.pop_if(|value| value.owner as usize >= owners).is_some() {}
            for link in [&mut node.item, &mut node.likely_first, &mut node.likely_next] {
                if *link >= mark.nodes {
                    *link = ROOT;
                }
            }
        }
    }
}
