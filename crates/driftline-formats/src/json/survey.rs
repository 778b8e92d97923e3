//! Gathers the evidence of every path.

use std::collections::{HashMap, HashSet};

use driftline_core::evidence::Evidence;
use driftline_core::names::field_name;
use driftline_values::{Observer, QuotedNumbers};

use super::File;
use super::texts::{Spelling, Texts};
use super::tree::{Kind, ROOT, Tree};

/// What the values at one path show, with each key as it was written.
#[derive(Debug, Default)]
pub(super) struct Summary {
    /// Has nothing under `nested`.
    pub evidence: Evidence,
    pub lists: u64,
    pub objects: u64,
    /// It shares an object with another key of the same normalized name.
    pub has_rival: bool,
    pub item: Option<Box<Summary>>,
    pub fields: Vec<(String, Summary)>,
}

impl Summary {
    /// Takes in later values, whose lines are counted from `line_offset`.
    pub(super) fn merge(&mut self, later: Self, line_offset: u64) {
        self.evidence.merge(&later.evidence, line_offset);
        self.lists += later.lists;
        self.objects += later.objects;
        self.has_rival |= later.has_rival;
        if let Some(item) = later.item {
            self.item.get_or_insert_default().merge(*item, line_offset);
        }
        let known: HashMap<&str, usize> = self.fields.iter().map(|(key, _)| key.as_str()).zip(0..).collect();
        let places: Vec<_> = later.fields.iter().map(|(key, _)| known.get(key.as_str()).copied()).collect();
        for ((key, theirs), place) in later.fields.into_iter().zip(places) {
            let place = place.unwrap_or_else(|| {
                self.fields.push((key, Self::default()));
                self.fields.len() - 1
            });
            self.fields[place].1.merge(theirs, line_offset);
        }
    }

    pub(super) fn count_keys(&self) -> usize {
        let nested = self.fields.iter().map(|(_, field)| field).chain(self.item.as_deref());
        self.fields.len() + nested.map(Self::count_keys).sum::<usize>()
    }
}

/// Looks at each block of one tree.
#[derive(Default)]
pub(super) struct Survey {
    /// One for each node.
    paths: Vec<PathSurvey>,
    texts: Texts,
}

#[derive(Default)]
struct PathSurvey {
    name: String,
    observer: Observer,
    quoted: QuotedNumbers,
    /// What the observer does not see.
    summary: Summary,
}

impl Survey {
    /// `lines` has the line of each record.
    pub(super) fn observe(&mut self, file: &File, text: &[u8], tree: &Tree, lines: &[u64]) {
        let context = &file.context;
        self.paths.extend(tree.nodes[self.paths.len()..].iter().map(|node| PathSurvey {
            name: field_name(&node.key),
            observer: Observer::new(context.tuning.scanner.value_path(), context.float32),
            ..PathSurvey::default()
        }));
        self.paths[ROOT].summary.objects += lines.len() as u64;
        self.observe_children(file, text, tree, ROOT, lines);
    }

    fn observe_children(&mut self, file: &File, text: &[u8], tree: &Tree, parent: usize, owner_lines: &[u64]) {
        self.find_rivals(tree, parent);
        let parent = &tree.nodes[parent];
        let mut lines = Vec::new();
        for &child in parent.fields.iter().chain([&parent.item]).filter(|child| **child != ROOT) {
            let values = &tree.nodes[child].values;
            let PathSurvey { observer, quoted, summary, .. } = &mut self.paths[child];
            lines.clear();
            lines.extend(values.iter().map(|value| owner_lines[value.owner as usize]));
            let kinds = values.iter().fold(0_u8, |kinds, value| kinds | 1 << value.kind as u8);
            let has = |kind: Kind| kinds & 1 << kind as u8 != 0;
            summary.evidence.native_fractions |= has(Kind::Fraction);
            self.texts.start(values.len());
            self.texts.place(text, values.iter().enumerate(), Spelling::ScalarsOnly);
            let cells = self.texts.cells(text, &file.null_values);
            let numbers_before = observer.number_readings();
            observer.observe(cells, &lines);
            if (has(Kind::String) || has(Kind::Escaped)) && observer.number_readings() > numbers_before {
                let strings =
                    values.iter().zip(cells.iter()).filter(|(it, _)| matches!(it.kind, Kind::String | Kind::Escaped));
                strings.for_each(|(_, string)| quoted.add_bytes(string));
            }
            if !has(Kind::List) && !has(Kind::Object) {
                continue;
            }
            for value in values.iter().filter(|value| matches!(value.kind, Kind::List | Kind::Object)) {
                *(if value.kind == Kind::List { &mut summary.lists } else { &mut summary.objects }) += 1;
                if value.span.len() > summary.evidence.longest as usize {
                    let length = String::from_utf8_lossy(value.span.of(text)).chars().count();
                    summary.evidence.longest = summary.evidence.longest.max(length as u32);
                }
            }
            self.observe_children(file, text, tree, child, &lines);
        }
    }

    fn find_rivals(&mut self, tree: &Tree, parent: usize) {
        let mut namesakes: HashMap<&str, Vec<usize>> = HashMap::new();
        for &field in tree.nodes[parent].fields.iter().filter(|field| !tree.nodes[**field].values.is_empty()) {
            namesakes.entry(&self.paths[field].name).or_default().push(field);
        }
        let share_an_object = |fields: &Vec<usize>| {
            let mut owners = HashSet::new();
            let mut values = fields.iter().flat_map(|field| &tree.nodes[*field].values);
            fields.len() > 1 && values.any(|value| !owners.insert(value.owner))
        };
        let rivals: Vec<usize> = namesakes.into_values().filter(share_an_object).flatten().collect();
        rivals.into_iter().for_each(|field| self.paths[field].summary.has_rival = true);
    }

    pub(super) fn finish(mut self, tree: &Tree) -> Summary {
        if self.paths.is_empty() { Summary::default() } else { self.summarize(tree, ROOT) }
    }

    fn summarize(&mut self, tree: &Tree, node: usize) -> Summary {
        let PathSurvey { observer, quoted, mut summary, .. } = std::mem::take(&mut self.paths[node]);
        let node = &tree.nodes[node];
        let containers = summary.lists + summary.objects;
        summary.evidence.merge(&observer.finish(), 0);
        quoted.add_to(&mut summary.evidence);
        summary.evidence.values += containers;
        // The observer was shown containers as nulls.
        summary.evidence.nulls = summary.evidence.nulls.saturating_sub(containers);
        summary.item = (node.item != ROOT).then(|| Box::new(self.summarize(tree, node.item)));
        let fields = node.fields.iter().map(|&field| (tree.nodes[field].key.clone(), self.summarize(tree, field)));
        Summary { fields: fields.collect(), ..summary }
    }
}
