//! The columns that a `FROM` gives to its query.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};

use driftline_core::Column;
use driftline_core::names::{Spelling, match_columns};

use crate::names::is_same_name;
use crate::plan::Rel;
use crate::value::Value;
use crate::{Fault, Result};

/// Rows, and the names of their columns.
pub(super) type Rows = (Rel, Scope);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Visibility {
    Shown,
    /// It is no part of a `*`.
    Hidden,
    /// It is one side's own key after `USING`, and answers only with its table.
    Qualified,
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub table: Option<String>,
    pub name: String,
    pub value: Value,
    pub visibility: Visibility,
}

impl Entry {
    /// A file answers to its name without folders and extensions too.
    pub(super) fn is_of(&self, wanted: &str) -> bool {
        let Some(table) = &self.table else { return false };
        let stem = table.rsplit('/').find(|part| !part.is_empty()).and_then(|name| name.split('.').next());
        is_same_name(table, wanted) || stem.is_some_and(|stem| is_same_name(stem, wanted))
    }

    fn answers_to(&self, table: Option<&str>) -> bool {
        table.map_or(self.visibility != Visibility::Qualified, |table| self.is_of(table))
    }

    pub(super) fn header(&self) -> String {
        header_of(&self.name, &self.value)
    }
}

/// As the file has it, unless the query has renamed the column.
pub(super) fn header_of(name: &str, value: &Value) -> String {
    let origin = value.origin.as_ref().filter(|field| field.name() == name);
    origin.map_or_else(|| name.into(), |field| Column::from_field(field).original_name)
}

#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    entries: Vec<Entry>,
    /// By name and by header, in lower case.
    positions: OnceCell<HashMap<String, Vec<usize>>>,
    headers: OnceCell<Vec<String>>,
}

impl Scope {
    pub(super) fn new(entries: Vec<Entry>) -> Self {
        Self { entries, ..Self::default() }
    }

    /// A repeated name gets a number, as in DuckDB.
    pub(super) fn of_columns(table: Option<&str>, columns: Vec<(String, Value)>) -> Self {
        let names = distinct_names(columns.iter().map(|(name, _)| name.as_str()));
        let entry =
            |(name, (_, value))| Entry { table: table.map(String::from), name, value, visibility: Visibility::Shown };
        Self::new(names.into_iter().zip(columns).map(entry).collect())
    }

    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(super) fn into_entries(self) -> Vec<Entry> {
        self.entries
    }

    pub(super) fn shown(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.visibility == Visibility::Shown)
    }

    pub(super) fn of_table(&self, table: &str) -> Vec<&Entry> {
        self.entries.iter().filter(|entry| entry.visibility != Visibility::Hidden && entry.is_of(table)).collect()
    }

    fn headers(&self) -> &[String] {
        self.headers.get_or_init(|| self.entries.iter().map(Entry::header).collect())
    }

    /// By its name or its header, in any letter case, though the one that is written comes first.
    pub(super) fn position(&self, table: Option<&str>, name: &str) -> Result<Option<usize>> {
        let headers = self.headers();
        let positions = self.positions.get_or_init(|| {
            let mut positions: HashMap<String, Vec<usize>> = HashMap::new();
            for (position, (entry, header)) in self.entries.iter().zip(headers).enumerate() {
                for spelling in HashSet::from([entry.name.to_lowercase(), header.to_lowercase()]) {
                    positions.entry(spelling).or_default().push(position);
                }
            }
            positions
        });
        let mut found: Vec<usize> = positions.get(&name.to_lowercase()).cloned().unwrap_or_default();
        found.retain(|position| self.entries[*position].answers_to(table));
        // A name alone does not settle it: `Margin %` may have taken the name that `Margin` would have had.
        let has_name = |position: &usize| self.entries[*position].name == name;
        let has_header = |position: &usize| headers[*position] == name;
        if found.iter().any(|position| has_name(position) && has_header(position)) {
            found.retain(has_name);
        } else if found.iter().any(has_header) && !found.iter().any(has_name) {
            found.retain(has_header);
        }
        self.only(found, name)
    }

    /// By any other spelling that matches its header.
    pub(super) fn position_by_spelling(&self, table: Option<&str>, name: &str) -> Result<Option<usize>> {
        let headers = self.headers();
        let candidates: Vec<usize> = (0..self.entries.len()).filter(|at| self.entries[*at].answers_to(table)).collect();
        let known: Vec<Spelling> =
            candidates.iter().map(|at| Spelling::of_header(&headers[*at], &self.entries[*at].name)).collect();
        let Some(found) = match_columns(&known, &[Spelling::of_name(name)])[0] else { return Ok(None) };
        let entry = &self.entries[candidates[found]];
        if name.to_lowercase().strip_prefix("column").is_some_and(|number| entry.name == format!("column_{number}")) {
            return Err(Fault::no_column(
                name,
                format!("`{name}` may mean either of two columns, as DuckDB counts them from 0"),
            )
            .with_hint("columns without a header are column_1, column_2 and so on"));
        }
        let is_namesake = |position: &usize| self.entries[*position].name == entry.name;
        self.only(candidates.iter().copied().filter(is_namesake).collect(), &entry.name)
    }

    /// By either of those.
    pub(super) fn find(&self, table: Option<&str>, name: &str) -> Result<Option<usize>> {
        self.position(table, name)?.map_or_else(|| self.position_by_spelling(table, name), |found| Ok(Some(found)))
    }

    fn only(&self, found: Vec<usize>, name: &str) -> Result<Option<usize>> {
        if found.len() < 2 {
            return Ok(found.first().copied());
        }
        let tables: Vec<&str> = found.iter().filter_map(|position| self.entries[*position].table.as_deref()).collect();
        let hint = match tables[..] {
            _ if self.entries[found[0]].name != self.entries[found[1]].name => {
                let [first, second] = [found[0], found[1]].map(|position| &self.entries[position]);
                let spelled = |entry: &Entry| {
                    if entry.name == name { format!("\"{}\"", entry.header()) } else { entry.name.clone() }
                };
                format!("write {} or {}", spelled(first), spelled(second))
            }
            [first, second, ..] if first != second && !first.contains(['/', '.']) && !second.contains(['/', '.']) => {
                format!("write {first}.{name} or {second}.{name}")
            }
            _ => format!("give each table an alias, and write a.{name}"),
        };
        Err(Fault::no_column(name, format!("there is more than one column `{name}`")).with_hint(hint))
    }
}

pub(crate) fn distinct_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut taken = HashSet::new();
    let mut repeats: HashMap<&str, usize> = HashMap::new();
    let distinct = |name: &'a str| {
        let mut free = name.to_owned();
        while !taken.insert(free.clone()) {
            let count = repeats.entry(name).or_default();
            *count += 1;
            free = format!("{name}_{count}");
        }
        free
    };
    names.map(distinct).collect()
}
