//! Changes single values of a YAML or JSON text, and leaves every other byte as it is.

use std::ops::Range;

use driftline_core::Result;
use serde_json::Value;
use serde_saphyr::granit_parser::{Event, Parser};

use super::flow;
use crate::contract::invalid;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

#[derive(Debug, Default)]
struct Node {
    /// A block collection's ends with its last value.
    span: Range<usize>,
    text: String,
    /// A mapping's keys and values alternate.
    children: Vec<Node>,
    is_flow: bool,
}

impl Node {
    fn get(&self, step: Step) -> Option<&Self> {
        match step {
            Step::Key(key) => self.children.chunks(2).find(|pair| pair[0].text == key)?.get(1),
            Step::Index(at) => self.children.get(at),
        }
    }
}

fn parse(text: &str) -> Option<Node> {
    let mut open = vec![Node::default()];
    for event in Parser::new_from_str(text) {
        let (event, span) = event.ok()?;
        let span = span.byte_range()?;
        let done = match event {
            Event::MappingStart { .. } | Event::SequenceStart { .. } => {
                let is_flow = !span.is_empty() && text[span.start..].starts_with(['{', '[']);
                open.push(Node { span, is_flow, ..Node::default() });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let mut node = open.pop()?;
                node.span.end = if node.is_flow { span.start + 1 } else { node.children.last()?.span.end };
                node
            }
            Event::Scalar { value, .. } => {
                let end = span.start + text[span.clone()].trim_end().len();
                Node { span: span.start..end, text: value.into(), ..Node::default() }
            }
            Event::Alias { .. } => Node { span, ..Node::default() },
            _ => continue,
        };
        open.last_mut()?.children.push(done);
    }
    open.pop()?.children.into_iter().next()
}

#[derive(Debug)]
pub(crate) struct Editor {
    pub text: String,
    is_json: bool,
}

impl Editor {
    pub(crate) fn new(text: &str) -> Self {
        Self { text: text.into(), is_json: serde_json::from_str::<Value>(text).is_ok() }
    }

    fn spell(&self, value: &Value) -> String {
        let list = |items: Vec<String>| items.join(", ");
        match value {
            _ if !self.is_json => flow(value),
            Value::Array(items) => format!("[{}]", list(items.iter().map(|item| self.spell(item)).collect())),
            Value::Object(keys) => {
                format!("{{{}}}", list(keys.iter().map(|(key, value)| self.pair(key, value)).collect()))
            }
            other => other.to_string(),
        }
    }

    fn pair(&self, key: &str, value: &Value) -> String {
        format!("{}: {}", self.spell(&key.into()), self.spell(value))
    }

    fn with<T>(&self, path: &[Step], work: impl FnOnce(&Node) -> Option<T>) -> Option<T> {
        work(path.iter().try_fold(&parse(&self.text)?, |node, step| node.get(*step))?)
    }

    /// The scalar there, or an empty text for a collection.
    pub(crate) fn get(&self, path: &[Step]) -> Option<String> {
        self.with(path, |node| Some(node.text.clone()))
    }

    /// Gives a key of the mapping at `path` this value.
    pub(crate) fn set(&mut self, path: &[Step], key: &str, value: &Value) -> Result<()> {
        let change = self.with(path, |map| match map.get(Step::Key(key)) {
            Some(old) => Some((old.span.clone(), self.spell(value))),
            None => self.addition(map, map.children.chunks(2).last()?.first(), self.pair(key, value)),
        });
        self.apply(change)
    }

    /// Adds an item to the list at `path`.
    pub(crate) fn push(&mut self, path: &[Step], value: &Value) -> Result<()> {
        self.apply(self.with(path, |list| self.addition(list, list.children.last(), self.spell(value))))
    }

    /// The new entry goes after the `last`, on a line of its own if that has one.
    fn addition(&self, parent: &Node, last: Option<&Node>, entry: String) -> Option<(Range<usize>, String)> {
        let text = &self.text;
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let Some(last) = last else { return parent.is_flow.then(|| (parent.span.end - 1..parent.span.end - 1, entry)) };
        let end = parent.children.last()?.span.end;
        let before = text[..last.span.start].rsplit('\n').next()?;
        if parent.is_flow {
            let gap = if before.trim().is_empty() { format!("{newline}{before}") } else { " ".into() };
            return Some((end..end, format!(",{gap}{entry}")));
        }
        let is_list = parent.children.last().is_some_and(|child| std::ptr::eq(child, last));
        let lead = match is_list {
            true => text[..last.span.start].rsplit('\n').find_map(|line| {
                Some(format!("{}- ", line.split_once('-').filter(|(indent, _)| indent.trim().is_empty())?.0))
            })?,
            false => " ".repeat(before.chars().count()),
        };
        let line_end = text[end..].find(['\r', '\n']).map_or(text.len(), |at| end + at);
        Some((line_end..line_end, format!("{newline}{lead}{entry}")))
    }

    fn apply(&mut self, change: Option<(Range<usize>, String)>) -> Result<()> {
        let (range, new) = change.ok_or_else(|| {
            invalid("the contract is written in a way that cannot be edited, such as with an alias")
                .with_hint("edit it by hand")
        })?;
        self.text.replace_range(range, &new);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Step::{Index, Key};
    use super::*;

    fn edited(text: &str) -> String {
        let mut editor = Editor::new(text);
        editor.set(&[Key("columns"), Index(0)], "type", &json!("decimal(9,2)")).unwrap();
        editor.set(&[Key("columns"), Index(0)], "optional", &json!(true)).unwrap();
        editor.push(&[Key("columns")], &json!({"name": "b"})).unwrap();
        editor.text
    }

    #[test]
    fn each_style_keeps_its_layout_and_comments() {
        assert_eq!(
            edited("# é\ncolumns:\n  - {name: a, type: int} # why\n\n# end\nx: 1"),
            "# é\ncolumns:\n  - {name: a, type: \"decimal(9,2)\", optional: true} # why\n  - {name: b}\n\n# end\nx: 1"
        );
        assert_eq!(
            edited("columns:\r\n- type: 'int'  # why\r\n  comment: |\r\n    text\r\n\r\nx: 1\r\n"),
            "columns:\r\n- type: \"decimal(9,2)\"  # why\r\n  comment: |\r\n    text\r\n  optional: true\r\n- {name: b}\r\n\r\nx: 1\r\n"
        );
        assert_eq!(
            edited("{\"columns\": [\n  {\"type\": \"int\"}\n]}"),
            "{\"columns\": [\n  {\"type\": \"decimal(9,2)\", \"optional\": true},\n  {\"name\": \"b\"}\n]}"
        );
    }
}
